//! Turns a branch that only chooses between cheap values, and goes both ways, into conditional moves.

use super::Context;
use crate::cfg::Cfg;
use crate::op::{Binary, Op, Type, Unary};
use crate::{Block, Graph, Terminator};

/// A branch that goes one way less often than this is predicted well enough.
const LEAST_SHARE: f32 = 0.12;
/// The most nodes and selections that may take a branch's place.
const MOST_WORK: usize = 5;

pub(super) fn run(graph: &mut Graph, _: Context) -> bool {
    Cfg::new(graph).order.into_iter().rev().fold(false, |any, block| any | convert(graph, block).is_some())
}

fn is_cheap(op: Op) -> bool {
    matches!(op, Op::Binary(op) if !matches!(op, Binary::Div | Binary::Rem))
        || matches!(op, Op::Unary(Unary::Negate | Unary::Narrow(_) | Unary::ZeroExtend))
}

fn convert(graph: &mut Graph, block: Block) -> Option<()> {
    let Terminator::Branch(condition, ways) = graph[block].terminator else { return None };
    let [Terminator::Jump(merge, yes), Terminator::Jump(other, no)] = ways.map(|way| graph[way].terminator.clone())
    else {
        return None;
    };
    let frequencies = ways.map(|way| graph[way].frequency);
    let nodes: Vec<_> = ways.iter().flat_map(|&way| &graph[way].nodes).copied().collect();
    let choices = || yes.iter().zip(&no).filter(|(yes, no)| yes != no).map(|pair| graph[*pair.0].ty);
    // A flag that is only made of constants costs nothing to compute, however lopsided it is.
    let is_flag = nodes.is_empty()
        && yes.iter().zip(&no).all(|(&a, &b)| a == b || [a, b].iter().all(|&it| graph.as_integer(it).is_some()));
    let is_worthwhile = merge == other
        && !condition.test.relation.reads_class()
        && (is_flag || frequencies[0].min(frequencies[1]) >= LEAST_SHARE * (frequencies[0] + frequencies[1]))
        && nodes.len() + choices().count() <= MOST_WORK
        && nodes.iter().all(|&value| is_cheap(graph[value].op))
        // A load through a selected reference has to wait for the comparison, where a branch would run ahead.
        && choices().all(|ty: Type| ty.is_integer());
    is_worthwhile.then_some(())?;
    nodes.iter().for_each(|&value| graph[value].block = block);
    graph[block].nodes.extend(nodes);
    let position = graph[block].nodes.last().map_or(Graph::START, |&last| graph[last].position);
    let [left, right] = condition.args;
    let args = yes.into_iter().zip(no).map(|(yes, no)| match yes == no {
        true => yes,
        false => graph.append(block, position, Op::Select(condition.test), graph[yes].ty, &[left, right, yes, no]),
    });
    graph[block].terminator = Terminator::Jump(merge, args.collect());
    Some(())
}
