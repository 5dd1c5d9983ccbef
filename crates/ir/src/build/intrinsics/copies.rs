//! `System.arraycopy` and `Object.clone`, where the types are known.

use davit_layout::object::MAX_UNPOLLED_ELEMENTS;

use super::Expansion;
use crate::build::objects::FEW_ELEMENTS;
use crate::build::{Builder, Step};
use crate::environment::MethodInfo;
use crate::op::{Access, Binary, Condition, Fence, Location, Op, Reason, Relation, Type};
use crate::state::Resume;
use crate::{ClassId, Element, Value};

/// An instance with more fields is cloned by the runtime.
const MAX_FIELDS: usize = 16;

pub(super) fn array_copy(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    if !builder.may_speculate(Reason::Intrinsic) {
        return None;
    }
    let element = builder.common_primitive(args[0], args[2])?;
    Some(builder.copy_array(element, args).map(|()| None))
}

pub(super) fn clone(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    if !builder.options.optimizes {
        return None;
    }
    let copy = builder.clone_object(args[0])?;
    if copy.is_ok() {
        builder.fence(Fence::StoreStore);
    }
    Some(copy.map(Some))
}

impl Builder<'_> {
    /// The type of the elements, if both arrays are known to be of one primitive type.
    fn common_primitive(&self, source: Value, target: Value) -> Option<Element> {
        let class = self.edit.known(source).class.filter(|&class| self.edit.known(target).class == Some(class))?;
        self.env.class(class).element.filter(|&element| element != Element::Reference)
    }

    /// Leaves a negative count to the method, and one that it must copy in slices.
    fn guard_unpolled(&mut self, count: Value) -> Step {
        let is_short = self.edit.compared_with(Relation::Below, count, MAX_UNPOLLED_ELEMENTS as i64 + 1);
        self.guard(is_short, Reason::Intrinsic)
    }

    fn copy_array(&mut self, element: Element, args: &[Value]) -> Step {
        let count = args[4];
        self.guard_unpolled(count)?;
        for (array, start) in [(args[0], args[1]), (args[2], args[3])] {
            let is_null = self.edit.is_null(array);
            self.guard(!is_null, Reason::Intrinsic)?;
            let is_negative = self.edit.compared_with(Relation::Less, start, 0);
            self.guard(!is_negative, Reason::Intrinsic)?;
            let (length, end) =
                (self.edit.pure(Op::Length, Type::Int, &[array]), self.edit.binary(Binary::Add, start, count));
            self.guard(!Condition::new(Relation::Below, length, end), Reason::Intrinsic)?;
        }
        self.edit.append(Op::CopyElements(element), Type::Void, args);
        Ok(())
    }

    fn clone_object(&mut self, original: Value) -> Option<Step<Value>> {
        let known = self.edit.known(original);
        let class = known.class?;
        Some(match self.env.class(class).element {
            Some(_) if !self.may_speculate(Reason::Intrinsic) => return None,
            Some(element) if known.exact || self.may_speculate(Reason::ArrayClass) => {
                self.clone_array(class, element, original)
            }
            Some(_) => return None,
            None => {
                let fields = self.env.cloned_fields(class).filter(|fields| fields.len() <= MAX_FIELDS)?;
                if !known.exact && !self.env.assume_no_subclass(class) {
                    return None;
                }
                let copy = self.safepoint(Op::New(class), Type::Reference, &[], Resume::At);
                for field in fields {
                    let content = self.load(field.access(), &[original], field.declared.class);
                    self.store(field.access(), &[copy, content], false);
                }
                Ok(copy)
            }
        })
    }

    fn clone_array(&mut self, class: ClassId, element: Element, original: Value) -> Step<Value> {
        let is_declared = self.edit.has_class(original, class);
        self.guard(is_declared, Reason::ArrayClass)?;
        let (length, zero) = (self.length_of(original)?, self.edit.graph.int(0));
        self.guard_unpolled(length)?;
        let copy = self.allocate_array(class, length)?;
        let Some(few) = self.edit.graph.as_integer(length).filter(|&length| length <= FEW_ELEMENTS) else {
            self.edit.append(Op::CopyElements(element), Type::Void, &[original, zero, copy, zero, length]);
            return Ok(copy);
        };
        let element = if element == Element::Boolean { Element::Byte } else { element };
        let access = Access { location: Location::Element, element };
        for index in 0..few as i32 {
            let index = self.edit.graph.int(index);
            let content = self.load(access, &[original, index], None);
            self.store(access, &[copy, index, content], false);
        }
        Ok(copy)
    }
}
