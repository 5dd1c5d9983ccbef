//! Moves what does not change in a loop to before it. A check that moves becomes a guard at the loop's entry.

use cranelift_entity::EntitySet;

use super::{Site, for_each_loop};
use crate::op::{Binary, Condition, Op, Reason, Relation, Type};
use crate::passes::Context;
use crate::passes::memory::Effects;
use crate::{Graph, Node, Terminator, Value};

/// Nothing moves out of a block that runs in a smaller share of the turns.
const LEAST_SHARE: f32 = 0.1;

pub(in crate::passes) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, hoist)
}

/// The values that tests which stay in the loop have looked at. Those tests may be what makes a later node safe.
#[derive(Default)]
struct Tested {
    values: EntitySet<Value>,
    /// Whether one of them could be the bounds check of a constant index.
    has_constant_index: bool,
}

impl Tested {
    fn add(&mut self, graph: &Graph, condition: Condition) {
        let [left, right] = condition.args;
        self.has_constant_index |= graph.as_integer(left).is_some() && condition.test.relation != Relation::Equal;
        let tells_of_type = condition.test.relation != Relation::Equal || graph[right].op.is_floating();
        if condition.test.relation != Relation::Accepts && (graph[left].ty != Type::Reference || tells_of_type) {
            [left, right].into_iter().for_each(|value| self.add_value(graph, value));
        }
    }

    fn add_value(&mut self, graph: &Graph, value: Value) {
        let node = &graph[value];
        if !node.op.is_floating()
            && self.values.insert(value)
            && matches!(node.op, Op::ClassOf | Op::Mirror | Op::Select(_))
        {
            node.args.iter().for_each(|&arg| self.add_value(graph, arg));
        }
    }

    fn covers(&self, graph: &Graph, value: Value) -> bool {
        self.values.contains(value) || graph[value].op == Op::ClassOf && self.values.contains(graph[value].args[0])
    }
}

fn hoist(site: &mut Site) -> Option<()> {
    let (shape, entry) = (site.shape, site.entry(Reason::HoistedCheck));
    let effects = Effects::of(site.edit.graph, &shape.blocks);
    let least =
        (site.edit.graph[shape.header].frequency * LEAST_SHARE).max(site.edit.graph[shape.preheader].frequency / 2.0);
    let (mut tested, mut has_changed) = (Tested::default(), false);
    for &block in &shape.blocks {
        let is_busy = site.edit.graph[block].frequency >= least;
        for value in std::mem::take(&mut site.edit.graph[block].nodes) {
            let (graph, node) = (&*site.edit.graph, &site.edit.graph[value]);
            let is_invariant = node.args.iter().all(|&arg| site.is_invariant(arg));
            let is_safe = || !node.args.iter().any(|&arg| tested.covers(graph, arg));
            let moves = is_busy
                && is_invariant
                && match node.op {
                    Op::Guard(..) => entry.is_some() && (is_safe() || site.runs_every_turn(block) && !reads_heap(node)),
                    Op::Load(access) => {
                        effects.spare(access) && is_safe() && (node.args.len() == 1 || !tested.has_constant_index)
                    }
                    Op::Binary(Binary::Div | Binary::Rem)
                    | Op::Length
                    | Op::ClassOf
                    | Op::VirtualTarget(_)
                    | Op::Select(_) => is_safe(),
                    Op::CurrentThread => !effects.anything,
                    // These give a stand-in until the runtime has found the answer.
                    Op::InterfaceTarget(_) | Op::Mirror => false,
                    op => op.is_pure(),
                };
            has_changed |= moves;
            match (node.op, node.condition(), &entry) {
                (Op::Guard(..), Some(condition), Some(entry)) if moves => site.require(entry, condition),
                _ if moves => {
                    site.edit.graph[value].block = shape.preheader;
                    site.edit.graph[shape.preheader].nodes.push(value);
                }
                (op, condition, _) => {
                    if let (Op::Guard(..), Some(condition)) = (op, condition) {
                        tested.add(graph, condition);
                    }
                    site.edit.graph[block].nodes.push(value);
                }
            }
        }
        if let Terminator::Branch(condition, _) = site.edit.graph[block].terminator {
            tested.add(site.edit.graph, condition);
        }
    }
    has_changed.then_some(())
}

fn reads_heap(node: &Node) -> bool {
    node.condition()
        .is_some_and(|condition| matches!(condition.test.relation, Relation::InstanceOf(_) | Relation::Accepts))
}
