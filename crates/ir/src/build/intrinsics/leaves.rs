//! Calls to leaves: native routines that stand in for a method, and neither collect nor throw.

use crate::build::Builder;
use crate::build::calls::{Call, Returns};
use crate::environment::{Leaf, Writes};
use crate::graph::Known;
use crate::op::{Op, Reason, Relation, Type, Unary};
use crate::{Kind, MethodId};

pub(super) fn call(builder: &mut Builder, leaf: Leaf, method: MethodId, call: &Call) -> Returns {
    let objects: Option<Vec<_>> =
        call.arguments.iter().map(|&argument| builder.edit.graph.as_object(argument)).collect();
    if let Some(objects) = objects
        && let Some(answer) = builder.env.constant_answer(leaf.id, &objects)
    {
        return vec![(builder.edit.block, Some(builder.edit.graph.int(answer)))];
    }
    let word = builder.edit.append(Op::Leaf(leaf), Type::Long, &call.arguments);
    let mut returns = Returns::new();
    let declined = builder.edit.compared_with(Relation::Equal, word, Leaf::DECLINED);
    // After a guard fails the interpreter makes the call again, which must not repeat what the leaf has written.
    let could_repeat = builder.options.fails_guards && leaf.writes != Writes::Nothing;
    if leaf.may_decline && !leaf.declines_regularly && !could_repeat && builder.may_speculate(Reason::Intrinsic) {
        if builder.guard(!declined, Reason::Intrinsic).is_err() {
            return returns;
        }
    } else if leaf.may_decline {
        let [declined, done] = builder.fork(declined, 0.005);
        builder.build_side_path(declined, |builder| returns = builder.call_without_inlining(method, call));
        builder.edit.block = done.expect("a leaf's result is unknown");
    }
    let result = call.result.map(|declared| match declared.element.kind() {
        Kind::Long => word,
        Kind::Int => builder.edit.unary(Unary::Convert, Type::Int, word),
        kind => {
            let value = builder.edit.append(Op::Unary(Unary::Reinterpret), kind.into(), &[word]);
            builder.edit.graph[value].known = Known::instance_of(declared.class);
            value
        }
    });
    returns.push((builder.edit.block, result));
    returns
}
