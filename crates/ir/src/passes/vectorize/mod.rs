//! Vectorization: a counted loop that does the same to consecutive elements gets a main loop over vectors, and is left
//! to do the remainder. The elements may be of several sizes, and may lie in arrays or in raw memory.
//!
//! The new blocks are linked in only once all of them have been made, so any step may give up.
//!
//! Floating-point sums stay scalar, since Java fixes their order. So do stores that only some iterations make, since
//! writing an old value back could undo another thread's store.

mod alignment;
mod body;
mod hazards;
mod widen;

use super::Context;
use super::loops::{Counted, LoopContext, for_each_loop};
use crate::edit::vectors::{PART_BYTES, size_of_lane};
use crate::{Element, Graph, Terminator};
use body::Body;

/// Larger loops are seldom made of nothing but what vectors can do.
const MAX_NODES: usize = 120;
const MAX_BLOCKS: usize = 16;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, |cx| {
        let is_small = cx.shape.blocks.len() <= MAX_BLOCKS && cx.nodes().count() <= MAX_NODES;
        let Some(counted) = cx.as_simple().filter(|_| is_small) else { return false };
        let known_blocks = cx.edit.graph.blocks.len();
        let is_done = vectorize(cx, &counted, context.choices.has_wide_vectors).is_some();
        if !is_done {
            cx.edit.graph.blocks.values_mut().skip(known_blocks).for_each(|data| *data = Default::default());
        }
        is_done
    })
}

/// How many iterations to do at once: enough to fill two parts with the smallest elements, which lowering may join into
/// 256 bits, or else one.
fn lanes_for(cx: &LoopContext, body: &Body) -> Option<usize> {
    let accessed = body.accesses.iter().filter_map(|&access| cx.edit.graph[access].op.access());
    let elements = accessed.map(|access| access.element).chain(body.sums.iter().map(|sum| sum.element));
    let sizes = elements.chain(body.converts_ints.then_some(Element::Int)).map(size_of_lane);
    let (smallest, largest) = (sizes.clone().min()?, sizes.max()?);
    let (in_part, iterations) = (PART_BYTES / smallest, cx.average_trip_count() as usize);
    if iterations >= 8 * in_part && largest <= 4 * smallest {
        return Some(2 * in_part);
    }
    (iterations >= 2 * in_part.max(4)).then_some(in_part)
}

fn vectorize(cx: &mut LoopContext, counted: &Counted, has_wide_vectors: bool) -> Option<()> {
    let body = Body::of(cx, counted)?;
    let (lanes, preheader) = (lanes_for(cx, &body)?, cx.shape.preheader);
    let checks = cx.add_block(preheader, cx.edit.graph[preheader].frequency);
    cx.edit.block = checks;
    let stop = cx.stop_before(counted, lanes as i64);
    let (stop, offsets) = hazards::stop_unless_unsafe(cx, counted, &body, lanes, stop);
    let starts = match alignment::store_to_align(cx, counted, &body, lanes).filter(|_| has_wide_vectors) {
        Some(store) => alignment::add_loop(cx, counted, &body, store, offsets[&store], stop),
        None => cx.edit.graph[preheader].terminator.uses().into(),
    };
    let (setup, starts) = (cx.edit.block, cx.edit.graph[cx.shape.header].params.iter().copied().zip(starts).collect());
    let main_loop = cx.add_main_loop(setup, lanes as i64);
    let counters = widen::fill(cx, &body, widen::Plan { setup, main_loop, starts: &starts, lanes, has_wide_vectors })?;
    cx.yield_to(&main_loop, counted, counters[&counted.counter], stop);
    cx.edit.graph[preheader].terminator = Terminator::Jump(checks, Default::default());
    Some(())
}
