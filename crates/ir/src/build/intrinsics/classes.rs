//! Reflection: an object's class, the caller's class, what a `Class` says of itself, and type tests and allocation by a constant `Class`.

use davit_classfile::AccessFlags;

use super::{Expansion, gives, leaves};
use crate::build::Builder;
use crate::build::calls::{Call, Returns};
use crate::environment::{KnownField, MethodInfo};
use crate::graph::Known;
use crate::op::{Binary, Condition, OnNull, Op, Reason, Relation, Type};
use crate::state::Resume;
use crate::{ClassId, MethodId, Value};

fn constant_class(builder: &Builder, mirror: Value) -> Option<ClassId> {
    builder.env.mirrored_class(builder.edit.graph.as_object(mirror)?)
}

/// An array class may have no mirror yet, and then the interpreter makes one.
pub(super) fn get_class(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    let bound = builder.edit.known(args[0]).class.map(|class| builder.env.class(class));
    let may_be_array = bound.is_none_or(|bound| bound.is_root || bound.is_interface || bound.element.is_some());
    if may_be_array && builder.keeps_failing(Reason::Intrinsic) {
        return None;
    }
    let mirror = builder.edit.pure(Op::Mirror, Type::Reference, &[args[0]]);
    if !may_be_array {
        builder.edit.refine(mirror, Known::NON_NULL);
    }
    let is_missing = builder.edit.is_null(mirror);
    builder.gives_if(!is_missing, mirror)
}

/// The class that called the current method, if that method is caller-sensitive and has been inlined.
pub(super) fn caller_class(builder: &mut Builder, _: &MethodInfo, _: &[Value]) -> Expansion {
    let (current, callers) = builder.scopes.split_last()?;
    if !current.info.is_caller_sensitive {
        return None;
    }
    let class = callers.iter().rfind(|caller| !caller.info.is_transparent)?.info.holder;
    gives(builder.mirror_of(class))
}

pub(super) fn is_instance(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    let class = constant_class(builder, args[0])?;
    let is_instance = builder.edit.instance_of(args[1], class, OnNull::Fails);
    gives(builder.edit.as_boolean(is_instance))
}

pub(super) fn cast(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    if !builder.may_speculate(Reason::Intrinsic) {
        return None;
    }
    let class = constant_class(builder, args[0])?;
    let fits = builder.edit.instance_of(args[1], class, OnNull::Passes);
    builder.gives_if(fits, args[1])
}

pub(super) fn new_array(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    if !builder.may_speculate(Reason::Intrinsic) {
        return None;
    }
    let class = builder.env.array_of(constant_class(builder, args[0])?)?;
    let is_negative = builder.edit.compared_with(Relation::Less, args[1], 0);
    if let Err(ended) = builder.guard(!is_negative, Reason::Intrinsic) {
        return Some(Err(ended));
    }
    Some(builder.allocate_array(class, args[1]).map(Some))
}

pub(super) fn allocate_instance(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    let class = constant_class(builder, args[1])?;
    if !builder.env.class(class).is_plain || !builder.env.is_initialized(class) {
        return None;
    }
    gives(builder.safepoint(Op::New(class), Type::Reference, &[], Resume::At))
}

/// A field of a `Class`, unless that is a constant. The method's leaf then gives the answer at compile time.
fn mirror_field(builder: &mut Builder, mirror: Value, field: KnownField) -> Option<Value> {
    builder.edit.graph.as_object(mirror).is_none().then(|| builder.load_field(mirror, builder.env.known_field(field)))
}

pub(super) fn modifiers(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    gives(mirror_field(builder, args[0], KnownField::MirrorModifiers)?)
}

pub(super) fn is_interface(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    let modifiers = mirror_field(builder, args[0], KnownField::MirrorModifiers)?;
    let flag = builder.edit.binary_with(Binary::And, modifiers, AccessFlags::INTERFACE.bits().into());
    let is_class = builder.edit.compared_with(Relation::Equal, flag, 0);
    gives(builder.edit.as_boolean(!is_class))
}

pub(super) fn is_primitive(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    let klass = mirror_field(builder, args[0], KnownField::MirroredKlass)?;
    let has_none = builder.edit.compared_with(Relation::Equal, klass, 0);
    gives(builder.edit.as_boolean(has_none))
}

pub(super) fn is_array(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    let component = mirror_field(builder, args[0], KnownField::MirrorComponent)?;
    let has_none = builder.edit.is_null(component);
    gives(builder.edit.as_boolean(!has_none))
}

/// Most such tests are of a class with itself. The leaf does the others.
pub(super) fn is_assignable_from(builder: &mut Builder, method: MethodId, call: &Call) -> Returns {
    let [same, different] = builder.fork(Condition::new(Relation::Equal, call.arguments[0], call.arguments[1]), 0.5);
    let mut returns: Returns = same.map(|block| (block, Some(builder.edit.graph.int(1)))).into_iter().collect();
    if builder.continue_in(different).is_ok() {
        returns.extend(match builder.env.method(method).leaf {
            Some(leaf) => leaves::call(builder, leaf, method, call),
            None => builder.call_without_inlining(method, call),
        });
    }
    returns
}
