//! Which values are live where. Nodes are numbered in block order, and such a number is called a program point.

use cranelift_entity::SecondaryMap;

use crate::cfg::Cfg;
use crate::{Block, Graph, Value};

/// From a value's definition to the last program point at which it is live, gaps included.
#[derive(Clone, Copy, Default)]
pub struct LiveRange {
    pub start: u32,
    pub end: u32,
}

pub struct Liveness {
    /// The values that are live at the start of each block, its parameters aside.
    pub live_in: SecondaryMap<Block, Vec<Value>>,
    /// The program point of each block's parameters. Its nodes and then its terminator follow.
    pub starts: SecondaryMap<Block, u32>,
    pub ranges: SecondaryMap<Value, LiveRange>,
}

impl Liveness {
    pub fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let mut starts = SecondaryMap::with_capacity(graph.blocks.len());
        let mut ranges = SecondaryMap::<Value, LiveRange>::with_capacity(graph.nodes.len());
        let mut distant_uses = Vec::new();
        let mut point = 0;
        for &block in &cfg.order {
            let data = &graph[block];
            starts[block] = point;
            for &param in &data.params {
                ranges[param] = LiveRange { start: point, end: point };
            }
            let mut note_use = |ranges: &mut SecondaryMap<Value, LiveRange>, value: Value, point| {
                ranges[value].end = point;
                if graph[value].block != block && !graph[value].op.is_floating() {
                    distant_uses.push((value, block));
                }
            };
            for &value in &data.nodes {
                point += 1;
                for used in graph[value].uses() {
                    note_use(&mut ranges, used, point);
                }
                ranges[value] = LiveRange { start: point, end: point };
            }
            for &used in data.terminator.uses() {
                note_use(&mut ranges, used, point + 1);
            }
            point += 2;
        }

        // Sorted by value, so the last entry of a block's list tells whether the current value has visited that block.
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
                    ranges[value].end = ranges[value].end.max(end);
                    work.push(predecessor);
                }
            }
        }
        Self { live_in, starts, ranges }
    }
}
