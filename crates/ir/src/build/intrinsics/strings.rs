//! Comparing strings.

use davit_layout::object::ELEMENTS_OFFSET;

use super::leaves;
use crate::build::calls::{Call, Returns};
use crate::build::{Builder, Step};
use crate::op::{Access, Binary, Condition, Location, Op, Reason, Relation, Type, Unary};
use crate::{Element, MethodId, Value};

const WORD_BYTES: i64 = 8;
const WORD: Access = Access { location: Location::RawData, element: Element::Long };

/// Compares the lengths, and up to two words of bytes. The leaf takes longer texts.
pub(super) fn equals(builder: &mut Builder, method: MethodId, call: &Call) -> Returns {
    let mut returns = Returns::new();
    let is_expanded = builder.options.optimizes && builder.may_speculate(Reason::Intrinsic);
    if !is_expanded || compare_if_short(builder, [call.arguments[0], call.arguments[1]], &mut returns).is_ok() {
        returns.extend(match builder.env.method(method).leaf {
            Some(leaf) => leaves::call(builder, leaf, method, call),
            None => builder.call_without_inlining(method, call),
        });
    }
    returns
}

/// Leaves the current path with the arrays of one length that are long or empty.
fn compare_if_short(builder: &mut Builder, arrays: [Value; 2], returns: &mut Returns) -> Step {
    for array in arrays {
        let is_null = builder.edit.is_null(array);
        builder.guard(!is_null, Reason::Intrinsic)?;
    }
    let [length, other_length] = arrays.map(|array| builder.edit.pure(Op::Length, Type::Int, &[array]));
    let [same, different] = builder.fork(Condition::new(Relation::Equal, length, other_length), 0.6);
    returns.extend(different.map(|block| (block, Some(builder.edit.graph.int(0)))));
    builder.continue_in(same)?;

    let last = builder.edit.binary_with(Binary::Add, length, -1);
    let is_short = builder.edit.compared_with(Relation::Below, last, 2 * WORD_BYTES);
    let [short, long] = builder.fork(is_short, 0.8);
    builder.build_side_path(short, |builder| {
        // An array is padded to whole words with zeros, which nothing overwrites.
        let last_word = builder.edit.binary_with(Binary::And, last, WORD_BYTES);
        let starts =
            [builder.edit.graph.integer(Type::Long, 0), builder.edit.unary(Unary::ZeroExtend, Type::Long, last_word)];
        let [first, second] = starts.map(|start| {
            let offset = builder.edit.binary_with(Binary::Add, start, ELEMENTS_OFFSET.into());
            let [left, right] = arrays.map(|array| builder.load(WORD, &[array, offset], None));
            builder.edit.binary(Binary::Xor, left, right)
        });
        let differences = builder.edit.binary(Binary::Or, first, second);
        let are_equal = builder.edit.compared_with(Relation::Equal, differences, 0);
        returns.push((builder.edit.block, Some(builder.edit.as_boolean(are_equal))));
    });
    builder.continue_in(long)
}
