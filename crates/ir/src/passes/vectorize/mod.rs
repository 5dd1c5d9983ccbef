//! Vectorization: a counted loop that does the same to consecutive elements of arrays gets a main loop over 128-bit
//! vectors.
//!
//! Floating-point sums stay scalar, since Java fixes their order.

use rustc_hash::FxHashMap;

use super::Context;
use super::loops::{Counted, LoopContext, for_each_loop};
use crate::graph::Args;
use crate::op::{Access, Binary, Condition, Location, Op, Relation, Type, Unary, basic_type};
use crate::{Element, Graph, Terminator, Value};

const VECTOR_BYTES: u32 = 16;
/// A small body handles this many vectors in each iteration.
const UNROLLING: i64 = 4;
const SMALL_BODY: usize = 16;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, vectorize)
}

/// What a value of the loop becomes.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The counter plus something invariant.
    Index,
    Lanes,
    /// A parameter that accumulates with this operation, or a step of that.
    Sum(Binary, Value),
}

struct Plan {
    /// The type of every element that the loop touches.
    element: Element,
    roles: FxHashMap<Value, Role>,
    /// Loads and stores, in order.
    accesses: Vec<Value>,
}

fn access_of(op: Op) -> Option<Access> {
    if let Op::Load(access) | Op::Store { access, .. } = op { Some(access) } else { None }
}

fn is_lanewise(op: Op, element: Element) -> bool {
    use Binary::*;
    let is_narrow = basic_type(element).size() < 4;
    match op {
        Op::Binary(op) if Type::from(element).is_float() => matches!(op, Add | Sub | Mul | Div),
        Op::Unary(op) if Type::from(element).is_float() => matches!(op, Unary::Negate | Unary::Abs | Unary::Sqrt),
        Op::Binary(Add | Sub | And | Or | Xor) | Op::Unary(Unary::Negate) => true,
        Op::Binary(Mul) => !matches!(element, Element::Byte | Element::Long),
        // Narrow lanes hold only the low bits of a result, which is not enough for these.
        Op::Binary(Shl | Ushr) => !is_narrow,
        Op::Binary(Shr | Min | Max) | Op::Unary(Unary::Abs) => element == Element::Int,
        Op::Unary(Unary::Narrow(to)) => to == element,
        _ => false,
    }
}

fn plan(cx: &LoopContext, counted: &Counted) -> Option<Plan> {
    let graph = &*cx.edit.graph;
    let element = cx
        .nodes()
        .find_map(|value| access_of(graph[value].op))
        .filter(|first| first.element != Element::Reference)?
        .element;
    let mut plan = Plan { element, roles: FxHashMap::default(), accesses: Vec::new() };
    let updates = graph[cx.shape.header].params.iter().zip(graph[counted.body].terminator.uses());
    for (&param, &update) in updates.clone() {
        let role = match graph[update].op {
            _ if cx.step_of(param) == Some(1) => Role::Index,
            Op::Binary(op) if op.commutes() && op != Binary::Mul && matches!(element, Element::Int | Element::Long) => {
                Role::Sum(op, param)
            }
            _ => return None,
        };
        plan.roles.insert(param, role);
    }
    for value in cx.nodes() {
        let node = &graph[value];
        let role = |index: usize| plan.roles.get(&node.args[index]).copied();
        let is_data = |index: usize| role(index).is_none_or(|role| role == Role::Lanes);
        let own = match node.op {
            op if let Some(access) = access_of(op) => {
                let is_consecutive = access == Access { location: Location::Element, element }
                    && role(0).is_none()
                    && role(1) == Some(Role::Index);
                if !is_consecutive || !(2..node.args.len()).all(is_data) {
                    return None;
                }
                plan.accesses.push(value);
                Role::Lanes
            }
            Op::Binary(Binary::Add | Binary::Sub) if (role(0), role(1)) == (Some(Role::Index), None) => Role::Index,
            Op::Binary(Binary::Add) if (role(0), role(1)) == (None, Some(Role::Index)) => Role::Index,
            op if !is_lanewise(op, element) || node.ty != element.into() => return None,
            Op::Binary(op) if op.is_shift() && role(1).is_some() => return None,
            _ if (0..node.args.len()).all(is_data) => Role::Lanes,
            Op::Binary(op) => match (role(0), role(1)) {
                (Some(sum @ Role::Sum(own, _)), _) if own == op && is_data(1) => sum,
                (_, Some(sum @ Role::Sum(own, _))) if own == op && is_data(0) => sum,
                _ => return None,
            },
            _ => return None,
        };
        plan.roles.insert(value, own);
    }
    updates.into_iter().all(|(param, update)| plan.roles.get(param) == plan.roles.get(update)).then_some(plan)
}

impl LoopContext<'_> {
    /// An index as it is in the first iteration.
    fn first_index(&mut self, index: Value) -> Value {
        let (op, args) = (self.edit.graph[index].op, self.edit.graph[index].args.clone());
        let Op::Binary(op) = op else { return self.initial(index) };
        if self.is_invariant(index) {
            return index;
        }
        let [left, right] = [0, 1].map(|arg| self.first_index(args[arg]));
        self.edit.binary(op, left, right)
    }

    /// `stop`, or the least `int` if two accesses overlap within a vector, so that the main loop is skipped.
    fn unless_overlapping(&mut self, plan: &Plan, lanes: i64, mut stop: Value) -> Value {
        for (index, &earlier) in plan.accesses.iter().enumerate() {
            for &later in &plan.accesses[index + 1..] {
                let [a, b] = [earlier, later].map(|access| self.edit.graph[access].args.clone());
                if a[1] == b[1] || a.len() == 2 && b.len() == 2 {
                    continue;
                }
                let [from, to] = [a[1], b[1]].map(|index| self.first_index(index));
                let gap = self.edit.binary(Binary::Sub, to, from);
                let (beyond, never) = (self.edit.binary_with(Binary::Add, gap, -1), self.edit.graph.int(i32::MIN));
                let is_near = self.edit.compared_with(Relation::Below, beyond, lanes - 1);
                let if_same = self.edit.select(is_near, never, stop);
                stop = self.edit.select(Condition::new(Relation::Equal, a[0], b[0]), if_same, stop);
            }
        }
        stop
    }
}

fn vectorize(cx: &mut LoopContext) -> bool {
    let Some(counted @ Counted { step: 1, .. }) = cx.as_straight_line() else { return false };
    let Some(plan) = plan(cx, &counted) else { return false };
    let nodes: Vec<_> = cx.nodes().collect();
    let (lanes, vector) = (i64::from(VECTOR_BYTES / basic_type(plan.element).size()), Type::Vector(plan.element));
    let is_long = nodes.len() <= SMALL_BODY && cx.average_trip_count() >= (4 * UNROLLING * lanes) as f32;
    let copies = if is_long { UNROLLING } else { 1 };
    if cx.average_trip_count() < (2 * lanes) as f32 {
        return false;
    }
    let stop = cx.stop_before(&counted, lanes * copies);
    let stop = cx.unless_overlapping(&plan, lanes, stop);

    let mut splats = FxHashMap::default();
    for &value in nodes.iter().filter(|value| plan.roles[value] != Role::Index) {
        let node = cx.edit.graph[value].clone();
        let data = match node.op {
            Op::Binary(op) if op.is_shift() => &node.args[..1],
            op => &node.args[if access_of(op).is_some() { 2 } else { 0 }..],
        };
        for &arg in data.iter().filter(|arg| !plan.roles.contains_key(arg)) {
            splats.insert(arg, cx.edit.unary(Unary::Splat, vector, arg));
        }
    }
    let params = cx.edit.graph[cx.shape.header].params.clone();
    let scalars: Args = params.iter().map(|&param| cx.initial(param)).collect();
    let initial = params.iter().zip(&scalars).map(|(param, &scalar)| match plan.roles[param] {
        Role::Sum(op, _) => {
            // Every lane may start from the sum so far, unless that would then count more than once.
            let start = if matches!(op, Binary::Add | Binary::Xor) {
                cx.edit.graph.integer(plan.element.into(), 0)
            } else {
                scalar
            };
            cx.edit.unary(Unary::Splat, vector, start)
        }
        _ => scalar,
    });
    let initial = initial.collect();
    let main_loop = cx.insert_main_loop(&counted, lanes * copies, initial, stop);
    let carried = cx.edit.graph[main_loop.header].params.clone();
    let mut values: FxHashMap<_, _> = params.iter().copied().zip(carried.iter().copied()).collect();
    let updates: Args = cx.edit.graph[counted.body].terminator.uses().into();
    let sums = || params.iter().zip(&updates).filter(|(param, _)| plan.roles[param] != Role::Index);
    for copy in 0..copies {
        for &value in &nodes {
            let widened = widen_node(cx, &plan, value, (copy * lanes) as i32, &values, &splats);
            values.insert(value, widened);
        }
        for (&param, update) in sums() {
            values.insert(param, values[update]);
        }
    }
    let next = params.iter().map(|param| match plan.roles[param] {
        Role::Index => cx.edit.binary_with(Binary::Add, values[param], lanes * copies),
        _ => values[param],
    });
    cx.edit.graph[main_loop.body].terminator = Terminator::Jump(main_loop.header, next.collect());
    cx.edit.block = main_loop.exit;
    for (index, param) in params.iter().enumerate() {
        if let Role::Sum(op, _) = plan.roles[param] {
            let folded = cx.edit.unary(Unary::Reduce(op), plan.element.into(), carried[index]);
            cx.edit.graph[main_loop.exit].terminator.jump_args()[index] = cx.edit.binary(op, folded, scalars[index]);
        }
    }
    true
}

type Values = FxHashMap<Value, Value>;

fn widen_node(
    cx: &mut LoopContext,
    plan: &Plan,
    value: Value,
    displacement: i32,
    values: &Values,
    splats: &Values,
) -> Value {
    let (mut node, vector) = (cx.edit.graph[value].clone(), Type::Vector(plan.element));
    cx.edit.position = node.position;
    let scalar = |arg: Value| values.get(&arg).copied().unwrap_or(arg);
    let lanes = |arg: Value| values.get(&arg).copied().unwrap_or_else(|| splats[&arg]);
    match &mut node.op {
        Op::Load(access) | Op::Store { access, .. } => {
            access.location = Location::Indexed { displacement };
            node.args[1] = cx.edit.unary(Unary::ZeroExtend, Type::Long, scalar(node.args[1]));
            for stored in &mut node.args[2..] {
                *stored = lanes(*stored);
            }
            cx.edit.append(node.op, if node.ty == Type::Void { Type::Void } else { vector }, &node.args)
        }
        &mut Op::Binary(op) if plan.roles[&value] == Role::Index => {
            cx.edit.binary(op, scalar(node.args[0]), scalar(node.args[1]))
        }
        Op::Binary(op) if op.is_shift() => cx.edit.append(node.op, vector, &[lanes(node.args[0]), node.args[1]]),
        Op::Unary(Unary::Narrow(_)) => lanes(node.args[0]),
        _ => cx.edit.append(node.op, vector, &node.args.iter().map(|&arg| lanes(arg)).collect::<Args>()),
    }
}
