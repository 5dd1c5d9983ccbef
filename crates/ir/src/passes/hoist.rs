//! Loop-invariant code motion. A check that moves becomes a guard at the loop's entry.
//!
//! A node that can fault moves only after its [protections](crate::protection) have. Where it has none but its place,
//! a new guard at the entry tests what it needs.

use cranelift_entity::EntitySet;

use super::Context;
use super::effects::Effects;
use super::loops::{EntryState, LoopContext, for_each_loop};
use crate::edit::Decision;
use crate::op::{Condition, Failure, OnNull, Op, Reason, Relation, Type};
use crate::protection::{Precondition, Preconditions, Protection, preconditions};
use crate::validate::validate;
use crate::{Graph, Terminator, Value};

/// Nothing moves out of a block that runs in a smaller share of the iterations.
const MIN_SHARE: f32 = 0.1;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    let has_changed = for_each_loop(graph, context, hoist);
    // Validated here because the clean-up assigns new protections, which would hide a node that moved above its own.
    debug_assert_eq!(validate(graph, context.env), Ok(()), "after hoist:\n{graph}");
    has_changed
}

/// The values that tests which stay in the loop have looked at. A check of one of them that only some iterations make
/// is likely to hold only in those iterations, so a guard at the entry would fail.
#[derive(Default)]
struct Tested(EntitySet<Value>);

impl Tested {
    fn add(&mut self, graph: &Graph, condition: Condition) {
        let [left, right] = condition.args;
        let tells_of_type = condition.test.relation != Relation::Equal || graph[right].op.is_floating();
        if condition.test.relation != Relation::Accepts && (graph[left].ty != Type::Reference || tells_of_type) {
            for value in [left, right] {
                self.add_value(graph, value);
            }
        }
    }

    fn add_value(&mut self, graph: &Graph, value: Value) {
        let node = &graph[value];
        if !node.op.is_floating() && self.0.insert(value) && matches!(node.op, Op::ClassOf | Op::Mirror | Op::Select(_))
        {
            for &arg in &node.args {
                self.add_value(graph, arg);
            }
        }
    }

    fn covers(&self, graph: &Graph, value: Value) -> bool {
        self.0.contains(value) || graph[value].op == Op::ClassOf && self.0.contains(graph[value].args[0])
    }
}

fn hoist(cx: &mut LoopContext) -> bool {
    let (shape, entry) = (cx.shape, cx.entry_state(Reason::HoistedCheck));
    let effects = Effects::of(cx.edit.graph, &shape.blocks);
    let least = (cx.edit.graph[shape.header].frequency * MIN_SHARE).max(cx.edit.graph[shape.preheader].frequency / 2.0);
    let (mut tested, mut has_changed) = (Tested::default(), false);
    for &block in &shape.blocks {
        let (is_hot, runs_every_iteration) = (cx.edit.graph[block].frequency >= least, cx.runs_every_iteration(block));
        for value in std::mem::take(&mut cx.edit.graph[block].nodes) {
            if is_hot && cx.is_hoistable(value, &effects) {
                has_changed = true;
                let graph = &*cx.edit.graph;
                let may_guard = runs_every_iteration || !graph[value].args.iter().any(|&arg| tested.covers(graph, arg));
                let entry = if may_guard { entry.as_ref() } else { None };
                if cx.move_before_loop(value, entry) {
                    continue;
                }
            }
            let graph = &mut *cx.edit.graph;
            graph[block].nodes.push(value);
            if let (Op::Guard(..), Some(condition)) = (graph[value].op, graph[value].condition()) {
                tested.add(graph, condition);
            }
        }
        if let Terminator::Branch(condition, _) = cx.edit.graph[block].terminator {
            tested.add(cx.edit.graph, condition);
        }
    }
    has_changed
}

impl LoopContext<'_> {
    fn is_hoistable(&self, value: Value, effects: &Effects) -> bool {
        let node = &self.edit.graph[value];
        let depends_on_arguments_alone = match node.op {
            Op::Guard(..) => true,
            Op::Load(access) => effects.preserves(access),
            Op::CurrentThread => !effects.anything,
            // These give a stand-in until the runtime has found the answer.
            Op::InterfaceTarget(_) | Op::Mirror => false,
            // No precondition says which classes have this vtable index, and the call that follows costs far more.
            Op::VirtualTarget(_) => false,
            op => op.is_pure(),
        };
        depends_on_arguments_alone && node.args.iter().all(|&arg| self.is_invariant(arg))
    }

    /// Moves an invariant node to the end of the preheader if it is safe there, and returns whether it did. Without an
    /// `entry`, no guard can be moved or added.
    fn move_before_loop(&mut self, value: Value, entry: Option<&EntryState>) -> bool {
        let Some(untested) = self.untested_preconditions(value) else { return false };
        for precondition in untested {
            let Some(entry) = entry else { return false };
            if !self.guard_precondition(entry, precondition) {
                return false;
            }
        }
        let node = &mut self.edit.graph[value];
        if let (Op::Guard(test, _), Some(condition)) = (node.op, node.condition()) {
            let Some(EntryState { position, state, reason }) = entry else { return false };
            node.op = Op::Guard(test, Failure::Deoptimize(*reason));
            (node.position, node.state) = (*position, Some(state.clone()));
            self.edit.learn(condition);
        }
        self.edit.graph[value].block = self.shape.preheader;
        self.edit.graph[self.shape.preheader].nodes.push(value);
        true
    }

    /// The node's preconditions that no single test establishes. `None` if it depends on a test in the loop.
    fn untested_preconditions(&self, value: Value) -> Option<Preconditions> {
        let node = &self.edit.graph[value];
        let mut untested = Preconditions::new();
        for (index, precondition) in preconditions(node, self.edit.env).into_iter().enumerate() {
            match node.protections.get(index).copied().unwrap_or(Protection::Place) {
                Protection::Guard(guard) if !self.is_invariant(guard) => return None,
                Protection::Branch(arm) if self.members.contains(arm) => return None,
                Protection::Place => untested.push(precondition),
                _ => {}
            }
        }
        Some(untested)
    }

    /// Guards the loop's entry with a precondition, unless that is certain to fail. Returns whether it did.
    fn guard_precondition(&mut self, entry: &EntryState, precondition: Precondition) -> bool {
        self.edit.position = entry.position;
        let condition = match precondition {
            Precondition::NotNull(object) => !self.edit.is_null(object),
            Precondition::InstanceOf(object, class) => self.edit.instance_of(object, class, OnNull::Impossible),
            Precondition::Has(object, property) => self.edit.has_property(object, property),
            Precondition::InBounds { array, index } => {
                Condition::new(Relation::Below, index, self.edit.pure(Op::Length, Type::Int, &[array]))
            }
            Precondition::NotZero(divisor) => !self.edit.compared_with(Relation::Equal, divisor, 0),
        };
        if matches!(self.edit.decide(condition), Decision::Always(false)) {
            return false;
        }
        self.guard_entry(entry, condition);
        true
    }
}
