//! Carries values from block to block. At a merge the hottest path decides where each value is, and the others adapt.

use cranelift_codegen::ir as clif;
use cranelift_entity::{EntitySet, SecondaryMap};
use davit_ir::cfg::{Cfg, Loop, Loops};
use davit_ir::op::Type;
use davit_ir::{Block, Graph, Terminator, Value};

use super::values::ValueLocation;
use super::{Lowering, clif_type};

/// A block is cold if it runs less than this for each run of its loop's header, or of the method.
const COLD: f32 = 0.005;
/// A loop that calls this often for each iteration gains nothing by keeping values in registers.
const FREQUENT_CALLS: f32 = 0.3;

/// A Cranelift block that is to jump to a block of the graph.
#[derive(Clone)]
struct IncomingEdge {
    from: clif::Block,
    frequency: f32,
    args: Vec<clif::Value>,
    /// One for each value that is live into the block.
    locations: Vec<ValueLocation>,
}

/// Where a merge wants a live value: as a parameter of its block, in the value's slot, or both. With neither, every
/// edge already has the value in the same register.
#[derive(Clone, Copy)]
struct PreferredLocation {
    is_param: bool,
    stored: bool,
}

#[derive(Clone, Default)]
pub struct Edges {
    incoming: Vec<IncomingEdge>,
    /// For a loop header that has been lowered, what its back edges need.
    header: Option<(clif::Block, Vec<PreferredLocation>)>,
}

impl Edges {
    pub fn is_reached(&self) -> bool {
        !self.incoming.is_empty()
    }
}

pub fn cold_blocks(graph: &Graph, cfg: &Cfg, loops: &Loops) -> SecondaryMap<Block, bool> {
    let mut is_cold = SecondaryMap::with_capacity(graph.blocks.len());
    for &block in &cfg.order[1..] {
        let header = loops.innermost[block].map(|index| loops.all[index].header);
        let usual = header.map_or(1.0, |header| graph[header].frequency);
        is_cold[block] = match header {
            Some(header) if header == block => usual < COLD,
            _ => {
                let is_dead_end = matches!(graph[block].terminator, Terminator::Unreachable);
                is_dead_end || graph[block].frequency < COLD * usual || header.is_some_and(|header| is_cold[header])
            }
        };
    }
    is_cold
}

impl Lowering<'_> {
    fn incoming_edge(&mut self, from: clif::Block, target: Block, args: Vec<clif::Value>) -> IncomingEdge {
        let locations = self.liveness.live_in[target].iter().map(|&value| self.values.locations[value]).collect();
        IncomingEdge { from, frequency: self.graph[self.block].frequency, args, locations }
    }

    /// Gives the Cranelift block in which a branch's target will be lowered.
    pub(super) fn leave_by_branch(&mut self, target: Block) -> clif::Block {
        let source = std::mem::replace(&mut self.block, target);
        let block = self.new_block(false);
        self.block = source;
        self.edges[target].incoming = vec![self.incoming_edge(block, target, Vec::new())];
        block
    }

    pub(super) fn leave_by_jump(&mut self, target: Block, args: &[Value]) {
        let args = args.iter().map(|&arg| self.get(arg)).collect();
        let edge = self.incoming_edge(self.current_block(), target, args);
        match self.edges[target].header.clone() {
            Some((header, preferences)) => self.resolve_edge(edge, target, header, &preferences),
            None => self.edges[target].incoming.push(edge),
        }
    }

    pub(super) fn enter_block(&mut self, block: Block) {
        let mut incoming = std::mem::take(&mut self.edges[block].incoming);
        let (live_in, params) = (&self.liveness.live_in[block], &self.graph[block].params);
        let headed_loop = self.loops.headed_by(block);
        if let ([only], None) = (&incoming[..], headed_loop) {
            self.switch_to(only.from);
            for (&value, &location) in live_in.iter().zip(&only.locations) {
                self.values.locations[value] = location;
            }
            for (&param, &arg) in params.iter().zip(&only.args) {
                self.define(param, arg);
            }
            return;
        }
        let preferences = match headed_loop {
            Some(headed_loop) => self.preferences_of_loop(headed_loop, &mut incoming[0]),
            None => (0..live_in.len()).map(|index| preference_of_merge(&incoming, index)).collect(),
        };
        let merged = self.new_block(false);
        for &param in params {
            let register = self.add_param(merged, clif_type(self.graph[param].ty));
            self.define(param, register);
        }
        for (index, (&value, preferred)) in live_in.iter().zip(&preferences).enumerate() {
            let common = incoming[0].locations[index].register;
            let register = if preferred.is_param {
                Some(self.add_param(merged, clif_type(self.graph[value].ty)))
            } else if incoming.iter().all(|edge| edge.locations[index].register == common) {
                common
            } else {
                None
            };
            self.values.locations[value] = ValueLocation { register, stored: preferred.stored };
        }
        for edge in incoming {
            self.resolve_edge(edge, block, merged, &preferences);
        }
        if headed_loop.is_some() {
            self.edges[block].header = Some((merged, preferences));
        }
        self.switch_to(merged);
    }

    /// Ends an incoming edge with the loads and stores that the merge asks for, and the jump.
    fn resolve_edge(
        &mut self,
        mut edge: IncomingEdge,
        target: Block,
        merged: clif::Block,
        preferences: &[PreferredLocation],
    ) {
        self.switch_to(edge.from);
        for ((&value, location), preferred) in self.liveness.live_in[target].iter().zip(edge.locations).zip(preferences)
        {
            if preferred.stored
                && let ValueLocation { register: Some(register), stored: false } = location
            {
                self.write_slot(value, register);
            }
            if preferred.is_param {
                edge.args.push(location.register.unwrap_or_else(|| self.read_slot(value)));
            }
        }
        self.jump(merged, &edge.args);
    }

    /// Values that the loop does not compute with wait in their slots, so that they crowd out no others.
    fn preferences_of_loop(&mut self, headed_loop: &Loop, entry: &mut IncomingEdge) -> Vec<PreferredLocation> {
        let graph = self.graph;
        let (mut used, mut calls, mut has_safepoint) = (EntitySet::<Value>::new(), 0.0, false);
        for &block in &headed_loop.blocks {
            let nodes = graph[block].nodes.iter().map(|&value| &graph[value]);
            has_safepoint |= nodes.clone().any(|node| node.op.is_safepoint());
            calls += if nodes.clone().any(|node| node.op.is_call()) { graph[block].frequency } else { 0.0 };
            if !self.is_cold[block] || self.is_cold[headed_loop.header] {
                used.extend(nodes.flat_map(|node| &node.args).chain(graph[block].terminator.uses()).copied());
            }
        }
        let keeps_registers = calls < FREQUENT_CALLS * graph[headed_loop.header].frequency;
        self.switch_to(entry.from);
        let mut preferences = Vec::with_capacity(entry.locations.len());
        for (&value, location) in self.liveness.live_in[headed_loop.header].iter().zip(&mut entry.locations) {
            let ty = graph[value].ty;
            let in_register = keeps_registers && used.contains(value);
            let is_reloaded = calls > 0.0 || has_safepoint && ty == Type::Reference;
            let stored = location.stored || !in_register || is_reloaded;
            self.values.locations[value] = *location;
            if stored {
                self.store_on_side_path(value);
            }
            *location = ValueLocation { register: in_register.then(|| self.get(value)), stored };
            preferences.push(PreferredLocation { is_param: in_register && is_reloaded, stored });
        }
        preferences
    }
}

fn preference_of_merge(incoming: &[IncomingEdge], index: usize) -> PreferredLocation {
    let hottest = incoming.iter().max_by(|a, b| a.frequency.total_cmp(&b.frequency)).expect("a merge has predecessors");
    let wanted = hottest.locations[index];
    let mut all = incoming.iter().map(|edge| edge.locations[index]);
    if all.clone().all(|location| location.register == wanted.register) {
        return PreferredLocation { is_param: false, stored: all.all(|location| location.stored) };
    }
    // If an edge that is nearly as hot has the value only in its slot, one load after the merge is the cheaper choice.
    let is_spilled_on_hot_edge = incoming
        .iter()
        .any(|other| other.locations[index].register.is_none() && other.frequency * 4.0 > hottest.frequency);
    let is_param = wanted.register.is_some() && !(is_spilled_on_hot_edge && wanted.stored);
    PreferredLocation { is_param, stored: !is_param || all.all(|location| location.stored) }
}
