//! What one iteration does, with its branches turned into selections.

use rustc_hash::FxHashMap;

use crate::edit::vectors::size_of_lane;
use crate::graph::Args;
use crate::op::{Binary, Location, Op, Type, Unary};
use crate::passes::loops::{Counted, LoopContext};
use crate::strides::Strides;
use crate::{Block, Element, Terminator, Value};

/// Each two of them may need a test for overlap.
const MAX_ACCESSES: usize = 16;
/// The most blocks on all the paths to one merge.
const MAX_PATH_BLOCKS: usize = 16;

/// A parameter into which each iteration combines something, and that nothing else in the loop looks at.
#[derive(Clone, Copy)]
pub struct Sum {
    pub param: Value,
    pub update: Value,
    pub op: Binary,
    pub element: Element,
}

pub struct Body {
    /// The loop's header, and a block that nothing leads to, with a copy of all that the loop does.
    pub blocks: [Block; 2],
    /// The loads and stores, in order.
    pub accesses: Vec<Value>,
    /// Whether their addresses fall.
    pub descends: bool,
    /// Whether it casts an `int` to another type, other than for an address.
    pub converts_ints: bool,
    /// The parameters that move in constant steps, and those steps.
    pub counters: Vec<(Value, i64)>,
    pub sums: Vec<Sum>,
}

/// The element that holds all of a value of this type.
pub fn element_of(ty: Type) -> Option<Element> {
    match ty {
        Type::Int => Some(Element::Int),
        Type::Long => Some(Element::Long),
        Type::Float => Some(Element::Float),
        Type::Double => Some(Element::Double),
        _ => None,
    }
}

impl Body {
    pub fn of(cx: &mut LoopContext, counted: &Counted) -> Option<Self> {
        // The loop that is left for the remainder keeps such an object.
        let is_needless =
            |value: Value| cx.edit.graph[value].op == Op::KeepAlive && cx.is_invariant(cx.edit.graph[value].args[0]);
        let is_plain = |value: Value| {
            let node = &cx.edit.graph[value];
            let is_primitive = node.op.access().is_some_and(|access| access.element != Element::Reference);
            let is_scalar = node.args.iter().all(|&arg| !matches!(cx.edit.graph[arg].ty, Type::Vector(_)));
            is_scalar
                && (node.op.is_pure() || is_needless(value) || is_primitive && cx.runs_every_iteration(node.block))
        };
        if !cx.nodes().all(is_plain) || !cx.nodes().any(|value| cx.edit.graph[value].op.access().is_some()) {
            return None;
        }
        let blocks = [cx.shape.header, flatten(cx, counted)?];
        let (graph, strides) = (&*cx.edit.graph, Strides { graph: cx.edit.graph, blocks: &blocks });
        let accesses: Vec<_> =
            graph[blocks[1]].nodes.iter().copied().filter(|&value| graph[value].op.access().is_some()).collect();
        if accesses.len() > MAX_ACCESSES {
            return None;
        }
        let descends = strides.of_address(&graph[accesses[0]])? < 0;
        for node in accesses.iter().map(|&access| &graph[access]) {
            let size = size_of_lane(node.op.access()?.element) as i64;
            if strides.of_address(node)? != if descends { -size } else { size } {
                return None;
            }
        }
        let is_raw = |&access: &Value| graph[access].op.access().is_some_and(|it| it.location != Location::Element);
        let converts_ints = graph[blocks[1]].nodes.iter().any(|&value| {
            let may_be_address = strides.of(value).is_some() && accesses.iter().any(is_raw);
            graph[value].op == Op::Unary(Unary::Convert)
                && graph[graph[value].args[0]].ty == Type::Int
                && !may_be_address
        });
        let mut body = Self { blocks, accesses, descends, converts_ints, counters: Vec::new(), sums: Vec::new() };
        for &param in &graph[blocks[0]].params {
            match strides.of(param) {
                Some(step) => body.counters.push((param, step)),
                None => body.sums.push(sum_of(strides, param)?),
            }
        }
        Some(body)
    }
}

/// Copies the loop's body into one block, which ends as the latch does.
fn flatten(cx: &mut LoopContext, counted: &Counted) -> Option<Block> {
    let (shape, mut copies) = (cx.shape, Copies::default());
    cx.edit.block = cx.add_block(shape.preheader, cx.edit.graph[counted.body].frequency);
    for &block in &shape.blocks[1..] {
        for (index, param) in cx.edit.graph[block].params.clone().into_iter().enumerate() {
            let mut budget = MAX_PATH_BLOCKS;
            let chosen = copies.passed_on(cx, cx.dominators.parent(block), block, index, &mut budget)?;
            copies.0.insert(param, chosen);
        }
        for value in cx.edit.graph[block].nodes.clone() {
            let node = &cx.edit.graph[value];
            let (op, ty, args) = (node.op, node.ty, copies.of_all(&node.args));
            cx.edit.position = node.position;
            copies
                .0
                .insert(value, if op.is_pure() { cx.edit.pure(op, ty, &args) } else { cx.edit.append(op, ty, &args) });
        }
    }
    let updates = copies.of_all(cx.edit.graph[shape.latches[0]].terminator.uses());
    cx.edit.graph[cx.edit.block].terminator = Terminator::Jump(shape.header, updates);
    Some(cx.edit.block)
}

#[derive(Default)]
struct Copies(FxHashMap<Value, Value>);

impl Copies {
    fn of(&self, value: Value) -> Value {
        self.0.get(&value).copied().unwrap_or(value)
    }

    fn of_all(&self, values: &[Value]) -> Args {
        values.iter().map(|&value| self.of(value)).collect()
    }

    /// What a parameter of `merge` gets on the paths from the end of a block, of which so many may be looked at.
    fn passed_on(
        &self,
        cx: &mut LoopContext,
        from: Block,
        merge: Block,
        index: usize,
        budget: &mut usize,
    ) -> Option<Value> {
        *budget = budget.checked_sub(1)?;
        match cx.edit.graph[from].terminator.clone() {
            Terminator::Jump(target, args) if target == merge => Some(self.of(args[index])),
            Terminator::Jump(target, _) if target == cx.shape.header => None,
            Terminator::Jump(target, _) => self.passed_on(cx, target, merge, index, budget),
            Terminator::Branch(mut condition, [yes, no]) => {
                condition.args = condition.args.map(|arg| self.of(arg));
                let yes = self.passed_on(cx, yes, merge, index, budget)?;
                let no = self.passed_on(cx, no, merge, index, budget)?;
                Some(cx.edit.select(condition, yes, no))
            }
            _ => None,
        }
    }
}

fn sum_of(strides: Strides, param: Value) -> Option<Sum> {
    let (graph, element) = (strides.graph, element_of(strides.graph[param].ty)?);
    let (mut partial_sums, mut combined_by) = (vec![param], None);
    for &value in &graph[strides.blocks[1]].nodes {
        let node = &graph[value];
        let is_sum: Vec<_> = node.args.iter().map(|arg| partial_sums.contains(arg)).collect();
        let op = match (node.op, &is_sum[..]) {
            _ if !is_sum.contains(&true) => continue,
            (Op::Select(_), [false, false, true, true]) => None,
            (Op::Binary(Binary::Sub), [true, false]) => Some(Binary::Add),
            (Op::Binary(op), [true, false] | [false, true]) if op.commutes() && op != Binary::MulHigh => Some(op),
            _ => return None,
        };
        if op.is_some_and(|op| *combined_by.get_or_insert(op) != op) {
            return None;
        }
        partial_sums.push(value);
    }
    let (op, update) = (combined_by?, strides.update_of(param)?);
    let is_associative = graph[param].ty.is_integer() || matches!(op, Binary::Min | Binary::Max);
    let mut others = graph[strides.blocks[0]].params.iter().filter(|&&other| other != param);
    let is_private = others.all(|&other| strides.update_of(other).is_some_and(|it| !partial_sums.contains(&it)));
    (is_associative && is_private && partial_sums.contains(&update)).then_some(Sum { param, update, op, element })
}
