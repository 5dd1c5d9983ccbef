//! Which values are live where. Nodes are numbered in block order, and such a number is called a moment.

use crate::cfg::Cfg;
use crate::{Block, Graph, Value};
use cranelift_entity::SecondaryMap;

/// From a value's definition to the last moment at which it is live, gaps included.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

pub struct Liveness {
    /// The values that are live at the start of each block, its parameters aside.
    pub live_in: SecondaryMap<Block, Vec<Value>>,
    /// The moment of each block's parameters. Its nodes and then its terminator follow.
    pub starts: SecondaryMap<Block, u32>,
    pub spans: SecondaryMap<Value, Span>,
}

impl Liveness {
    pub fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let mut starts = SecondaryMap::with_capacity(graph.blocks.len());
        let mut spans = SecondaryMap::<Value, Span>::with_capacity(graph.nodes.len());
        let mut distant_uses = Vec::new();
        let mut moment = 0;
        for &block in &cfg.order {
            let data = &graph[block];
            starts[block] = moment;
            data.params.iter().for_each(|&param| spans[param] = Span { start: moment, end: moment });
            let mut note_use = |spans: &mut SecondaryMap<Value, Span>, value: Value, moment| {
                spans[value].end = moment;
                if graph[value].block != block && !graph[value].op.is_floating() {
                    distant_uses.push((value, block));
                }
            };
            for &value in &data.nodes {
                moment += 1;
                graph[value].uses().for_each(|used| note_use(&mut spans, used, moment));
                spans[value] = Span { start: moment, end: moment };
            }
            data.terminator.uses().iter().for_each(|&used| note_use(&mut spans, used, moment + 1));
            moment += 2;
        }

        // Taken a value at a time, so that a block's list ends with that value if it has been there.
        distant_uses.sort_unstable();
        let mut live_in = SecondaryMap::<Block, Vec<Value>>::with_capacity(graph.blocks.len());
        let mut work = Vec::new();
        for (value, user) in distant_uses {
            work.push(user);
            while let Some(block) = work.pop() {
                if block == graph[value].block || live_in[block].last() == Some(&value) {
                    continue;
                }
                live_in[block].push(value);
                for &predecessor in &cfg.predecessors[block] {
                    let end = starts[predecessor] + graph[predecessor].nodes.len() as u32 + 1;
                    spans[value].end = spans[value].end.max(end);
                    work.push(predecessor);
                }
            }
        }
        Self { live_in, starts, spans }
    }
}
