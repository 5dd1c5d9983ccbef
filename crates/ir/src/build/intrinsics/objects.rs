//! Construction, identity hashes, reachability and the current thread.

use davit_layout::mark::HASH;
use davit_layout::object::MARK_OFFSET;

use super::Expansion;
use crate::build::Builder;
use crate::build::calls::{Call, Returns};
use crate::edit::Decision;
use crate::environment::{FieldInfo, KnownField, MethodInfo};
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

/// A load is enough unless a cycle may be about to clear the reference, in which case it has set `discovered`.
pub(super) fn referent(builder: &mut Builder, _: MethodId, call: &Call) -> Returns {
    let (reference, field) = (call.arguments[0], builder.env.known_field(KnownField::Referent));
    let referent = builder.load_field(reference, FieldInfo { loaded_by: None, ..field });
    let link = builder.load_field(reference, builder.env.known_field(KnownField::Discovered));
    let is_plain = builder.edit.is_null(link);
    let [flagged, plain] = builder.fork(!is_plain, 0.001);
    let mut returns = Returns::new();
    builder.build_side_path(flagged, |builder| {
        let checked = builder.load_field(reference, field);
        returns.push((builder.edit.block, Some(checked)));
    });
    returns.extend(plain.map(|block| (block, Some(referent))));
    returns
}

/// A reference to an object that the caller holds is not about to be cleared, so only a test for null needs the leaf.
pub(super) fn refers_to(builder: &mut Builder, method: MethodId, call: &Call) -> Returns {
    let wanted = call.arguments[1];
    let mut returns = if builder.edit.known(wanted).non_null {
        let field = FieldInfo { loaded_by: None, ..builder.env.known_field(KnownField::Referent) };
        let referent = builder.load_field(call.arguments[0], field);
        vec![(builder.edit.block, Some(referent))]
    } else {
        referent(builder, method, call)
    };
    for (block, result) in &mut returns {
        builder.edit.block = *block;
        *result = result.map(|referent| builder.edit.as_boolean(Condition::new(Relation::Equal, referent, wanted)));
    }
    returns
}

pub(super) fn keep_alive(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    builder.edit.append(Op::KeepAlive, Type::Void, args);
    Some(Ok(None))
}
