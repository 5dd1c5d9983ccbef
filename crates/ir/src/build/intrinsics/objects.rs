//! Construction, identity hashes, reachability and the current thread.

use davit_layout::mark::HASH;
use davit_layout::object::MARK_OFFSET;

use super::{Expansion, gives};
use crate::build::Builder;
use crate::build::calls::{Call, Returns};
use crate::edit::Decision;
use crate::environment::{KnownField, MethodInfo};
use crate::op::{Access, Binary, ClassProperty, Condition, Location, Op, Reason, Relation, Type, Unary};
use crate::{Element, MethodId, Value};

/// `Object`'s constructor does nothing, except that it registers an object that has a finalizer (JLS 12.6.1).
pub(super) fn construct(builder: &mut Builder, method: MethodId, call: &Call) -> Returns {
    let has_finalizer = builder.edit.has_property(call.arguments[0], ClassProperty::Finalizer);
    if matches!(builder.edit.decide(has_finalizer), Decision::Depends(_)) && !builder.keeps_failing(Reason::Intrinsic) {
        let step = builder.guard(!has_finalizer, Reason::Intrinsic);
        return builder.returns_of(step.map(|()| None));
    }
    let mut returns = Returns::new();
    let [finalizable, plain] = builder.fork(has_finalizer, 0.5);
    builder.build_side_path(finalizable, |builder| returns = builder.call_without_inlining(method, call));
    if let Some(block) = plain {
        returns.push((block, None));
    }
    returns
}

/// Reads the hash from the Mark Word, and calls the method itself for an object that has none yet. Null's is zero.
pub(super) fn identity_hash(builder: &mut Builder, method: MethodId, call: &Call) -> Returns {
    let (object, mut returns) = (call.arguments[0], Returns::new());
    let is_null = builder.edit.is_null(object);
    let [null, other] = builder.fork(is_null, 0.001);
    if let Some(block) = null {
        returns.push((block, Some(builder.edit.graph.int(0))));
    }
    if builder.continue_in(other).is_err() {
        return returns;
    }
    let offset = builder.edit.graph.integer(Type::Long, MARK_OFFSET.into());
    let word = builder.load(Access { location: Location::Raw, element: Element::Long }, &[object, offset], None);
    let top = builder.edit.binary_with(Binary::Ushr, word, HASH.shift.into());
    let hash = builder.edit.unary(Unary::Convert, Type::Int, top);
    let has_no_hash = builder.edit.compared_with(Relation::Equal, hash, 0);
    let [unhashed, hashed] = builder.fork(has_no_hash, 0.004);
    builder.build_side_path(unhashed, |builder| returns.extend(builder.call_without_inlining(method, call)));
    if let Some(block) = hashed {
        returns.push((block, Some(hash)));
    }
    returns
}

pub(super) fn referent(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    gives(builder.load_field(args[0], builder.env.known_field(KnownField::Referent)))
}

pub(super) fn refers_to(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    let referent = builder.load_field(args[0], builder.env.known_field(KnownField::Referent));
    gives(builder.edit.as_boolean(Condition::new(Relation::Equal, referent, args[1])))
}

pub(super) fn keep_alive(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    builder.edit.append(Op::KeepAlive, Type::Void, args);
    Some(Ok(None))
}
