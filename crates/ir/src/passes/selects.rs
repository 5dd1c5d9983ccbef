//! Turns a branch that only chooses between cheap values, and goes both ways, into conditional moves.

use super::Context;
use crate::cfg::Cfg;
use crate::graph::Args;
use crate::op::{Binary, Op, Relation, Unary};
use crate::{Block, Graph, Terminator};

/// A branch that goes one way less often than this is predicted well enough.
const MIN_SHARE: f32 = 0.12;
/// The most nodes and selections that may take a branch's place.
const MAX_WORK: usize = 5;

pub(super) fn run(graph: &mut Graph, _: Context) -> bool {
    let mut has_changed = false;
    for block in Cfg::new(graph).order.into_iter().rev() {
        has_changed |= convert(graph, block);
    }
    has_changed
}

fn is_cheap(op: Op) -> bool {
    matches!(op, Op::Binary(op) if !matches!(op, Binary::Div | Binary::Rem))
        || matches!(op, Op::Unary(Unary::Negate | Unary::Narrow(_) | Unary::ZeroExtend))
}

/// Replaces the branch that ends `block`, and returns whether it did.
fn convert(graph: &mut Graph, block: Block) -> bool {
    let Terminator::Branch(condition, arms) = graph[block].terminator else { return false };
    let [Terminator::Jump(merge, yes), Terminator::Jump(other, no)] = arms.map(|arm| graph[arm].terminator.clone())
    else {
        return false;
    };
    let frequencies = arms.map(|arm| graph[arm].frequency);
    let nodes: Vec<_> = arms.iter().flat_map(|&arm| &graph[arm].nodes).copied().collect();
    let choices = || yes.iter().zip(&no).filter(|(yes, no)| yes != no);
    // Of all choices between floating-point values, x86-64 has an instruction only for the lesser or the greater.
    let is_extreme = |pair| {
        condition.test.relation == Relation::Less
            && [condition.args, [condition.args[1], condition.args[0]]].contains(&pair)
    };
    // A flag that is only made of constants costs nothing to compute, however lopsided it is.
    let is_flag = nodes.is_empty()
        && yes.iter().zip(&no).all(|(&a, &b)| a == b || [a, b].iter().all(|&it| graph.as_integer(it).is_some()));
    let is_worthwhile = merge == other
        && !condition.test.relation.reads_class()
        && (is_flag || frequencies[0].min(frequencies[1]) >= MIN_SHARE * (frequencies[0] + frequencies[1]))
        && nodes.len() + choices().count() <= MAX_WORK
        && nodes.iter().all(|&value| is_cheap(graph[value].op))
        // A load through a selected reference has to wait for the comparison, where a branch would run ahead.
        && choices().all(|(&yes, &no)| graph[yes].ty.is_integer() || graph[yes].ty.is_float() && is_extreme([yes, no]));
    if !is_worthwhile {
        return false;
    }
    for &value in &nodes {
        graph[value].block = block;
    }
    graph[block].nodes.extend(nodes);
    let position = graph[block].nodes.last().map_or(Graph::START, |&last| graph[last].position);
    let [left, right] = condition.args;
    let mut args = Args::new();
    for (yes, no) in yes.into_iter().zip(no) {
        if yes == no {
            args.push(yes);
        } else {
            args.push(graph.append(
                block,
                position,
                Op::Select(condition.test),
                graph[yes].ty,
                &[left, right, yes, no],
            ));
        }
    }
    graph[block].terminator = Terminator::Jump(merge, args);
    true
}
