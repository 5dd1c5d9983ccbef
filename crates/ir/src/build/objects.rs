//! Fields, arrays, allocation, type tests and monitors.

use super::frame::Monitor;
use super::{Builder, Step};
use crate::edit::Decision;
use crate::environment::FieldInfo;
use crate::graph::Known;
use crate::op::{
    Access, Atomic, Binary, Condition, Constant, Fault, Fence, Location, OnNull, Op, Reason, Relation, Type,
};
use crate::state::Resume;
use crate::{ClassId, Element, Value};

/// Up to this many rows of a new array, or elements of a clone, are made one by one.
pub(super) const FEW_ELEMENTS: i64 = 8;

impl FieldInfo {
    pub fn access(&self) -> Access {
        Access { location: Location::Field { id: self.id, offset: self.offset }, element: self.declared.element }
    }
}

impl Builder<'_> {
    pub(super) fn fence(&mut self, fence: Fence) {
        self.edit.append(Op::Fence(fence), Type::Void, &[]);
    }

    pub(super) fn mirror_of(&mut self, class: ClassId) -> Value {
        self.edit.graph.constant(Constant::Object(self.env.mirror(class)))
    }

    /// Whether the code can use `class` without asking for its initialization.
    pub(super) fn is_initialized(&self, class: ClassId) -> bool {
        // Whoever runs a static method has initialized its class, or is doing so. That says nothing of a superclass,
        // whose initializer may have initialized the subclass and be running still, in another thread. Nor does a
        // constructor say anything, since that of such a subclass may call it. If the class's own initializer fails,
        // the VM drops the code of its static methods.
        let root = &self.scopes[0].info;
        self.env.is_initialized(class) || root.is_static && root.holder == class
    }

    pub(super) fn load(&mut self, access: Access, address: &[Value], class: Option<ClassId>) -> Value {
        if let Some(constant) = self.edit.constant_load(access, address) {
            return constant;
        }
        let value = self.edit.append(Op::Load(access), access.element.into(), address);
        self.edit.graph[value].known = Known::instance_of(class);
        value
    }

    pub(super) fn load_field(&mut self, object: Value, field: FieldInfo) -> Value {
        if let Some(leaf) = field.loaded_by {
            let word = self.edit.append(Op::Leaf(leaf), Type::Long, &[object]);
            return self.edit.append(Op::Unary(crate::op::Unary::Reinterpret), Type::Reference, &[word]);
        }
        if field.is_polled {
            let offset = self.edit.graph.integer(Type::Long, field.offset.into());
            return self.load(
                Access { location: Location::Raw, element: field.declared.element },
                &[object, offset],
                field.declared.class,
            );
        }
        let value = self.load(field.access(), &[object], field.declared.class);
        if field.is_volatile && !self.edit.graph[value].op.is_floating() {
            self.fence(Fence::Acquire);
        }
        value
    }

    /// Stores the last of `args` at the address that the others make up.
    pub(super) fn store(&mut self, access: Access, args: &[Value], is_volatile: bool) {
        let marks_card = access.element == Element::Reference && !self.edit.graph.is_null(args[args.len() - 1]);
        if is_volatile {
            self.edit.append(Op::Atomic(Atomic::Exchange, access), Type::Void, args);
        } else {
            self.edit.append(Op::Store { access, marks_card }, Type::Void, args);
        }
    }

    /// The field that the current instruction names and the object that holds it, unless the instruction has been
    /// left to the runtime. An instance's reference lies `depth` slots down the stack.
    fn field_with_holder(
        &mut self,
        is_static: bool,
        depth: impl Fn(&FieldInfo) -> usize,
    ) -> Step<Option<(FieldInfo, Value)>> {
        match self.env.field_at(self.scope().method, self.scope().bci) {
            None => {
                self.unresolved()?;
                Ok(None)
            }
            Some(field) if !is_static => {
                let object = self.peek(depth(&field));
                self.check_not_null(object)?;
                Ok(Some((field, object)))
            }
            Some(field) if self.is_initialized(field.holder) => Ok(Some((field, self.mirror_of(field.holder)))),
            Some(_) => {
                self.perform_in_runtime()?;
                Ok(None)
            }
        }
    }

    pub(super) fn get_field(&mut self, is_static: bool) -> Step {
        if let Some((field, holder)) = self.field_with_holder(is_static, |_| 1)? {
            let value = self.load_field(holder, field);
            self.replace_operands(usize::from(!is_static), value);
        }
        Ok(())
    }

    pub(super) fn put_field(&mut self, is_static: bool) -> Step {
        if let Some((field, holder)) =
            self.field_with_holder(is_static, |field| field.declared.element.kind().slots() + 1)?
        {
            let element = field.declared.element;
            let value = self.pop(element.kind());
            let value = if element == Element::Boolean { self.edit.as_stored(element, value) } else { value };
            self.store(field.access(), &[holder, value], field.is_volatile);
            self.drop_slots(usize::from(!is_static));
            self.scope_mut().wrote_final_field |= field.is_final && !is_static;
        }
        Ok(())
    }

    pub(super) fn length_of(&mut self, array: Value) -> Step<Value> {
        self.check_not_null(array)?;
        Ok(self.edit.pure(Op::Length, Type::Int, &[array]))
    }

    fn check_index(&mut self, array: Value, index: Value) -> Step {
        let length = self.length_of(array)?;
        self.check(Condition::new(Relation::Below, index, length), Fault::IndexOutOfBounds)
    }

    pub(super) fn array_load(&mut self, element: Element) -> Step {
        let (array, index) = (self.peek(2), self.peek(1));
        self.check_index(array, index)?;
        let component = self.edit.known(array).class.and_then(|class| self.env.component(class));
        let class = component.filter(|&class| !self.mentions_interface(class));
        let value = self.load(Access { location: Location::Element, element }, &[array, index], class);
        self.replace_operands(2, value);
        Ok(())
    }

    /// The verifier lets any object pass for an interface, and so any array of objects for an array of them.
    fn mentions_interface(&self, class: ClassId) -> bool {
        self.env.class(class).is_interface
            || self.env.component(class).is_some_and(|inner| self.mentions_interface(inner))
    }

    /// Most arrays are of exactly their declared class, against which a value is cheap to test, or needs no test.
    fn check_store(&mut self, array: Value, value: Value) -> Step {
        let accepts = Condition::new(Relation::Accepts, array, value);
        if let Some(declared) = self.edit.known(array).class.filter(|&class| self.env.component(class).is_some())
            && !matches!(self.edit.decide(accepts), Decision::Always(_))
            && self.may_speculate(Reason::ArrayClass)
        {
            let is_declared = self.edit.has_class(array, declared);
            self.guard(is_declared, Reason::ArrayClass)?;
        }
        self.check(accepts, Fault::ArrayStore)
    }

    pub(super) fn array_store(&mut self, element: Element) -> Step {
        let slots = element.kind().slots();
        let (array, index, mut value) = (self.peek(slots + 2), self.peek(slots + 1), self.peek(slots));
        self.check_index(array, index)?;
        if element == Element::Reference {
            self.check_store(array, value)?;
        } else if element == Element::Byte && self.edit.as_stored(Element::Boolean, value) != value {
            let is_boolean = self.edit.has_class(array, self.env.primitive_array(Element::Boolean));
            let (low_bit, all_bits) = (self.edit.graph.int(1), self.edit.graph.int(-1));
            let mask = self.edit.select(is_boolean, low_bit, all_bits);
            value = self.edit.binary(Binary::And, value, mask);
        }
        self.store(Access { location: Location::Element, element }, &[array, index, value], false);
        self.drop_slots(slots + 2);
        Ok(())
    }

    pub(super) fn new_instance(&mut self, index: u16) -> Step {
        let Some(class) = self.env.class_at(self.scope().method, index) else { return self.unresolved() };
        if !self.env.class(class).is_plain || !self.is_initialized(class) {
            return self.perform_in_runtime();
        }
        let object = self.safepoint(Op::New(class), Type::Reference, &[], Resume::At);
        self.push(object);
        Ok(())
    }

    pub(super) fn new_array(&mut self, class: Option<ClassId>) -> Step {
        let Some(class) = class else { return self.unresolved() };
        let array = self.allocate_array(class, self.peek(1))?;
        self.replace_operands(1, array);
        Ok(())
    }

    pub(super) fn new_multi_array(&mut self, index: u16, dimensions: usize) -> Step {
        let class = self.env.class_at(self.scope().method, index);
        let rows = self.edit.graph.as_integer(self.peek(dimensions)).filter(|rows| (1..=FEW_ELEMENTS).contains(rows));
        let row_class = class.and_then(|class| self.env.component(class));
        let (Some(class), Some(row_class), Some(rows), 2) = (class, row_class, rows, dimensions) else {
            self.perform_in_runtime()?;
            let array = self.peek(1);
            self.edit.graph[array].known = class.map_or(Known::NON_NULL, Known::exactly);
            return Ok(());
        };
        let array = self.allocate_array(class, self.peek(2))?;
        for row in 0..rows as i32 {
            let (row, index) = (self.allocate_array(row_class, self.peek(1))?, self.edit.graph.int(row));
            self.store(
                Access { location: Location::Element, element: Element::Reference },
                &[array, index, row],
                false,
            );
        }
        self.replace_operands(2, array);
        Ok(())
    }

    pub(super) fn allocate_array(&mut self, class: ClassId, length: Value) -> Step<Value> {
        let is_negative = self.edit.compared_with(Relation::Less, length, 0);
        self.check(!is_negative, Fault::NegativeArraySize)?;
        Ok(self.safepoint(Op::NewArray(class), Type::Reference, &[length], Resume::At))
    }

    /// The type test of the current instruction, unless that has been left to the runtime.
    fn type_test(&mut self, index: u16, on_null: OnNull) -> Step<Option<Condition>> {
        let object = self.peek(1);
        if let Some(class) = self.env.class_at(self.scope().method, index) {
            return Ok(Some(self.edit.instance_of(object, class, on_null)));
        }
        // Null passes without resolving the class, so the instruction may be hot and yet unresolved.
        if self.scope().profile(0).is_some_and(|cell| cell & davit_layout::profile::NULL_SEEN != 0)
            && !self.keeps_failing(Reason::Unresolved)
        {
            let is_null = self.edit.is_null(object);
            self.guard(is_null, Reason::Unresolved)?;
            return Ok(Some(is_null.negated_if(on_null == OnNull::Fails)));
        }
        self.unresolved()?;
        Ok(None)
    }

    pub(super) fn check_cast(&mut self, index: u16) -> Step {
        if let Some(fits) = self.type_test(index, OnNull::Passes)? {
            self.check(fits, Fault::ClassCast)?;
        }
        Ok(())
    }

    pub(super) fn instance_of(&mut self, index: u16) -> Step {
        if let Some(is_instance) = self.type_test(index, OnNull::Fails)? {
            let result = self.edit.as_boolean(is_instance);
            self.replace_operands(1, result);
        }
        Ok(())
    }

    pub(super) fn monitor_enter(&mut self) -> Step {
        let object = self.peek(1);
        self.check_not_null(object)?;
        self.drop_slots(1);
        self.enter_monitor(object, Resume::After(None));
        Ok(())
    }

    pub(super) fn enter_monitor(&mut self, object: Value, resume: Resume) {
        let is_held = self.scopes.iter().flat_map(|scope| &scope.frame.monitors).any(|held| held.object == object);
        let elided = is_held && self.options.optimizes;
        self.frame().monitors.push(Monitor { object, elided });
        if !elided {
            self.safepoint(Op::Lock, Type::Void, &[object], resume);
        }
    }

    pub(super) fn monitor_exit(&mut self) -> Step {
        let own = usize::from(self.scope().info.is_synchronized);
        let Some(&newest) = self.frame().monitors[own..].last() else {
            return Err(self.deoptimize(Reason::UnstructuredLocking));
        };
        self.guard(Condition::new(Relation::Equal, self.peek(1), newest.object), Reason::UnstructuredLocking)?;
        self.drop_slots(1);
        self.exit_monitor();
        Ok(())
    }

    pub(super) fn exit_monitor(&mut self) {
        if let Some(Monitor { object, elided: false }) = self.frame().monitors.pop() {
            self.edit.append(Op::Unlock, Type::Void, &[object]);
        }
    }
}
