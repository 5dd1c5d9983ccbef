//! Has a counted loop that does nothing but count begin at its end.

use super::Context;
use super::loops::{LoopContext, for_each_loop};
use crate::graph::Args;
use crate::op::{Binary, Type, Unary};
use crate::strides::Strides;
use crate::{Graph, Terminator};

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, |cx| skip(cx).is_some())
}

fn skip(cx: &mut LoopContext) -> Option<()> {
    let counted = cx.counted().filter(|counted| cx.shape.blocks.len() == 2 && cx.cannot_wrap(counted))?;
    let (graph, strides) = (&*cx.edit.graph, Strides { graph: cx.edit.graph, blocks: &cx.shape.blocks });
    let is_idle = cx.nodes().all(|value| graph[value].op.is_pure() || Some(value) == cx.poll());
    if !is_idle || !matches!(graph[counted.body].terminator, Terminator::Jump(..)) {
        return None;
    }
    let params = graph[cx.shape.header].params.iter();
    let steps = params.map(|&param| Some((param, strides.of(param)?))).collect::<Option<Vec<_>>>()?;

    let distance = cx.distance(&counted);
    let rounded = cx.edit.binary_with(Binary::Add, distance, counted.step.abs() - 1);
    let positive = cx.edit.binary_with(Binary::Max, rounded, 0);
    let trips = cx.edit.binary_with(Binary::Div, positive, counted.step.abs());
    let last_values = steps.into_iter().map(|(param, step)| {
        let (first, mut travelled) = (cx.initial(param), cx.edit.binary_with(Binary::Mul, trips, step));
        if cx.edit.graph[param].ty == Type::Int {
            travelled = cx.edit.unary(Unary::Convert, Type::Int, travelled);
        }
        cx.edit.binary(Binary::Add, first, travelled)
    });
    let last_values: Args = last_values.collect();
    let graph = &mut *cx.edit.graph;
    *graph[cx.shape.preheader].terminator.jump_args() = last_values;
    let exit = *graph[cx.shape.header].terminator.successors().iter().find(|&&target| target != counted.body)?;
    graph[cx.shape.header].terminator = Terminator::Jump(exit, Args::new());
    graph[cx.shape.header].frequency = graph[cx.shape.preheader].frequency;
    Some(())
}
