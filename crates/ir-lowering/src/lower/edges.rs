//! Carries values from block to block. At a merge the busiest path decides where each value is, and the others adapt.

use cranelift_codegen::ir as clif;
use cranelift_entity::{EntitySet, SecondaryMap};
use davit_ir::cfg::{Cfg, Loop, Loops};
use davit_ir::op::Type;
use davit_ir::{Block, Graph, Terminator, Value};

use super::values::Holding;
use super::{Lowering, clif_type};

/// A block is cold if it runs less than this for each run of its loop's header, or of the method.
const COLD: f32 = 0.005;
/// A loop that calls this often for each turn gains nothing by keeping values in registers.
const FREQUENT_CALLS: f32 = 0.3;

/// A Cranelift block that is to jump to a block of the graph.
#[derive(Clone)]
struct Arrival {
    from: clif::Block,
    frequency: f32,
    args: Vec<clif::Value>,
    /// One for each value that is live into the block.
    holdings: Vec<Holding>,
}

/// Where a merge wants a live value.
#[derive(Clone, Copy)]
struct Wish {
    is_param: bool,
    stored: bool,
}

#[derive(Clone, Default)]
pub struct Edges {
    arrivals: Vec<Arrival>,
    /// For a loop header that has been lowered, what its back edges need.
    header: Option<(clif::Block, Vec<Wish>)>,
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
    fn arrival(&mut self, from: clif::Block, target: Block, args: Vec<clif::Value>) -> Arrival {
        let holdings = self.liveness.live_in[target].iter().map(|&value| self.values.holdings[value]).collect();
        Arrival { from, frequency: self.graph[self.block].frequency, args, holdings }
    }

    /// Gives the Cranelift block in which a branch's target will be lowered.
    pub(super) fn leave_by_branch(&mut self, target: Block) -> clif::Block {
        let source = std::mem::replace(&mut self.block, target);
        let block = self.new_block(false);
        self.block = source;
        self.edges[target].arrivals = vec![self.arrival(block, target, Vec::new())];
        block
    }

    pub(super) fn leave_by_jump(&mut self, target: Block, args: &[Value]) {
        let args = args.iter().map(|&arg| self.get(arg)).collect();
        let arrival = self.arrival(self.current_block(), target, args);
        match self.edges[target].header.clone() {
            Some((header, wishes)) => self.conform(arrival, target, header, &wishes),
            None => self.edges[target].arrivals.push(arrival),
        }
    }

    pub(super) fn enter_block(&mut self, block: Block) {
        let mut arrivals = std::mem::take(&mut self.edges[block].arrivals);
        let (live_in, params) = (&self.liveness.live_in[block], &self.graph[block].params);
        let heads = self.loops.headed_by(block);
        if let ([only], None) = (&arrivals[..], heads) {
            self.switch_to(only.from);
            live_in.iter().zip(&only.holdings).for_each(|(&value, &holding)| self.values.holdings[value] = holding);
            return params.iter().zip(&only.args).for_each(|(&param, &arg)| self.define(param, arg));
        }
        let wishes = match heads {
            Some(heads) => self.wishes_of_loop(heads, &mut arrivals[0]),
            None => (0..live_in.len()).map(|index| wish_of_merge(&arrivals, index)).collect(),
        };
        let merged = self.new_block(false);
        for &param in params {
            let register = self.add_param(merged, clif_type(self.graph[param].ty));
            self.define(param, register);
        }
        for (index, (&value, wish)) in live_in.iter().zip(&wishes).enumerate() {
            let common = arrivals[0].holdings[index].register;
            let register = match wish.is_param {
                true => Some(self.add_param(merged, clif_type(self.graph[value].ty))),
                false => common.filter(|_| arrivals.iter().all(|arrival| arrival.holdings[index].register == common)),
            };
            self.values.holdings[value] = Holding { register, stored: wish.stored };
        }
        arrivals.into_iter().for_each(|arrival| self.conform(arrival, block, merged, &wishes));
        self.edges[block].header = heads.map(|_| (merged, wishes));
        self.switch_to(merged);
    }

    /// Ends an arrival with the loads and stores that the merge asks for, and the jump.
    fn conform(&mut self, mut arrival: Arrival, target: Block, merged: clif::Block, wishes: &[Wish]) {
        self.switch_to(arrival.from);
        for ((&value, holding), wish) in self.liveness.live_in[target].iter().zip(arrival.holdings).zip(wishes) {
            if let (true, Holding { register: Some(register), stored: false }) = (wish.stored, holding) {
                self.write_slot(value, register);
            }
            if wish.is_param {
                arrival.args.push(holding.register.unwrap_or_else(|| self.read_slot(value)));
            }
        }
        self.jump(merged, &arrival.args);
    }

    /// Values that the loop does not compute with wait in their slots, so that they crowd out no others.
    fn wishes_of_loop(&mut self, heads: &Loop, entry: &mut Arrival) -> Vec<Wish> {
        let graph = self.graph;
        let (mut used, mut calls, mut has_safepoint) = (EntitySet::<Value>::new(), 0.0, false);
        for &block in &heads.blocks {
            let nodes = graph[block].nodes.iter().map(|&value| &graph[value]);
            has_safepoint |= nodes.clone().any(|node| node.op.is_safepoint());
            calls += if nodes.clone().any(|node| node.op.is_call()) { graph[block].frequency } else { 0.0 };
            if !self.is_cold[block] || self.is_cold[heads.header] {
                nodes
                    .flat_map(|node| &node.args)
                    .chain(graph[block].terminator.uses())
                    .for_each(|&value| _ = used.insert(value));
            }
        }
        let keeps_registers = calls < FREQUENT_CALLS * graph[heads.header].frequency;
        self.switch_to(entry.from);
        let live_in = self.liveness.live_in[heads.header].iter().zip(&mut entry.holdings);
        let wishes = live_in.map(|(&value, holding)| {
            let ty = graph[value].ty;
            if matches!(ty, Type::Vector(_)) {
                return Wish { is_param: false, stored: false };
            }
            let in_register = keeps_registers && used.contains(value);
            let is_reloaded = calls > 0.0 || has_safepoint && ty == Type::Reference;
            let stored = holding.stored || !in_register || is_reloaded;
            self.values.holdings[value] = *holding;
            if stored {
                self.store_on_side_path(value);
            }
            *holding = Holding { register: in_register.then(|| self.get(value)), stored };
            Wish { is_param: in_register && is_reloaded, stored }
        });
        wishes.collect()
    }
}

fn wish_of_merge(arrivals: &[Arrival], index: usize) -> Wish {
    let busiest = arrivals.iter().max_by(|a, b| a.frequency.total_cmp(&b.frequency)).expect("a merge has arrivals");
    let wanted = busiest.holdings[index];
    let mut all = arrivals.iter().map(|arrival| arrival.holdings[index]);
    if all.clone().all(|holding| holding.register == wanted.register) {
        return Wish { is_param: false, stored: all.all(|holding| holding.stored) };
    }
    // Loading it later costs the busiest path no more than loading it now would cost a path that is nearly as busy.
    let rivals_lack_it = arrivals
        .iter()
        .any(|other| other.holdings[index].register.is_none() && other.frequency * 4.0 > busiest.frequency);
    let is_param = wanted.register.is_some() && !(rivals_lack_it && wanted.stored);
    Wish { is_param, stored: !is_param || all.all(|holding| holding.stored) }
}
