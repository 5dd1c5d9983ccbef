//! Reassociation: adds the terms of an integer sum in the order in which they are ready, so that a value that is carried
//! through a loop or through memory waits for one addition. A product such as `31 * hash` counts as a shift and a term.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::Context;
use crate::cfg::Cfg;
use crate::op::{Binary, Op, Type};
use crate::{Block, Graph, Value};

/// More terms at once would take too many registers.
const MAX_TERMS: usize = 6;
// In cycles.
const LOAD_LATENCY: u32 = 5;
const PRODUCT_LATENCY: u32 = 3;
const CARRIED_LATENCY: u32 = 20;

#[derive(Clone, Copy)]
struct Term {
    value: Value,
    shift: u32,
    is_negative: bool,
}

struct Sums<'a> {
    graph: &'a mut Graph,
    uses: SecondaryMap<Value, u32>,
    /// About when each value is ready, from the start of its block.
    ready: SecondaryMap<Value, u32>,
    /// The sums that are only a term of another.
    is_inner: SecondaryMap<Value, bool>,
}

fn is_sum(graph: &Graph, value: Value) -> bool {
    matches!(graph[value].op, Op::Binary(Binary::Add | Binary::Sub)) && graph[value].ty.is_integer()
}

pub(super) fn run(graph: &mut Graph, _: Context) -> bool {
    let (cfg, (uses, ready, is_inner)) = (Cfg::new(graph), Default::default());
    let mut sums = Sums { graph, uses, ready, is_inner };
    for data in cfg.order.iter().map(|&block| &sums.graph[block]) {
        let used = data.nodes.iter().flat_map(|&value| sums.graph[value].uses());
        used.chain(data.terminator.uses().iter().copied()).for_each(|value| sums.uses[value] += 1);
    }
    let mut has_changed = false;
    for &block in &cfg.order {
        for &param in sums.graph[block].params.iter().filter(|_| cfg.is_header(block)) {
            sums.ready[param] = CARRIED_LATENCY;
        }
        // Lowering looks for the sums of a loop over vectors as they were made.
        if !sums.graph[block].nodes.iter().any(|&value| matches!(sums.graph[value].ty, Type::Vector(_))) {
            has_changed |= sums.reorder_block(block);
        }
    }
    has_changed
}

impl Sums<'_> {
    fn is_private(&self, value: Value, block: Block) -> bool {
        self.uses[value] == 1 && self.graph[value].block == block
    }

    fn ready_in(&self, value: Value, block: Block) -> u32 {
        let node = &self.graph[value];
        if node.block == block || node.op == Op::Parameter { self.ready[value] } else { 0 }
    }

    fn reorder_block(&mut self, block: Block) -> bool {
        let (nodes, mut has_changed) = (std::mem::take(&mut self.graph[block].nodes), false);
        for &sum in nodes.iter().filter(|&&value| is_sum(self.graph, value)) {
            for &arg in &self.graph[sum].args {
                self.is_inner[arg] = self.is_private(arg, block);
            }
        }
        for value in nodes {
            if is_sum(self.graph, value) && !self.is_inner[value] {
                has_changed |= self.reorder(value, block);
            }
            self.append(value, block);
        }
        has_changed
    }

    fn append(&mut self, value: Value, block: Block) {
        let latency = match self.graph[value].op {
            Op::Load(_) => LOAD_LATENCY,
            Op::Binary(Binary::Mul) => PRODUCT_LATENCY,
            _ => 1,
        };
        let operands = self.graph[value].args.iter().map(|&arg| self.ready_in(arg, block)).max();
        self.ready[value] = operands.unwrap_or(0) + latency;
        self.graph[block].nodes.push(value);
    }

    fn collect(
        &self,
        value: Value,
        is_negative: bool,
        block: Block,
        terms: &mut SmallVec<[Term; 8]>,
        room: &mut usize,
    ) {
        let (node, term) = (&self.graph[value], |value, shift, is_negative| Term { value, shift, is_negative });
        let can_split = *room > 0 && self.is_inner[value];
        let factor = (node.op == Op::Binary(Binary::Mul)).then(|| self.graph.as_integer(node.args[1])).flatten();
        let power = |by: i64| factor.filter(|factor| (3..1 << 30).contains(factor) && (factor + by).count_ones() == 1);
        if can_split && is_sum(self.graph, value) {
            *room -= 1;
            self.collect(node.args[0], is_negative, block, terms, room);
            self.collect(node.args[1], is_negative != (node.op == Op::Binary(Binary::Sub)), block, terms, room);
        } else if can_split
            && self.ready_in(value, block) > PRODUCT_LATENCY
            && let Some((factor, by)) = [-1, 1].into_iter().find_map(|by| Some((power(by)?, by)))
        {
            *room -= 1;
            terms.push(term(node.args[0], (factor + by).ilog2(), is_negative));
            terms.push(term(node.args[0], 0, is_negative != (by == 1)));
        } else {
            terms.push(term(value, 0, is_negative));
        }
    }

    /// Gives a sum new operands if that has it ready sooner. The old ones are left for `dead-code`.
    fn reorder(&mut self, sum: Value, block: Block) -> bool {
        let (node, mut terms, mut room) = (self.graph[sum].clone(), SmallVec::new(), MAX_TERMS - 2);
        self.collect(node.args[0], false, block, &mut terms, &mut room);
        self.collect(node.args[1], node.op == Op::Binary(Binary::Sub), block, &mut terms, &mut room);
        let ready = |term: &Term| self.ready_in(term.value, block) + u32::from(term.shift > 0);
        terms.sort_by_key(ready);
        let Some(first) = terms.iter().position(|term| !term.is_negative) else { return false };
        terms[..=first].rotate_right(1);
        let new_time = terms[1..].iter().fold(ready(&terms[0]), |time, term| time.max(ready(term)) + 1);
        if node.args.iter().all(|&arg| self.ready_in(arg, block) < new_time) {
            return false;
        }
        let mut make = |op, args: &[Value], shift: Option<u32>| {
            let count = shift.map(|shift| self.graph.int(shift as i32));
            let args: SmallVec<[_; 2]> = args.iter().copied().chain(count).collect();
            let value = self.graph.create(block, node.position, Op::Binary(op), node.ty, &args);
            self.append(value, block);
            value
        };
        let (mut total, mut last) = (None, None);
        for (index, &Term { value, shift, is_negative }) in terms.iter().enumerate() {
            let operand = if shift > 0 { make(Binary::Shl, &[value], Some(shift)) } else { value };
            let op = if is_negative { Binary::Sub } else { Binary::Add };
            match total {
                None => total = Some(operand),
                Some(total) if index + 1 == terms.len() => last = Some((op, [total, operand])),
                Some(earlier) => total = Some(make(op, &[earlier, operand], None)),
            }
        }
        let (op, args) = last.expect("a sum has two terms");
        (self.graph[sum].op, self.graph[sum].args) = (Op::Binary(op), args[..].into());
        true
    }
}
