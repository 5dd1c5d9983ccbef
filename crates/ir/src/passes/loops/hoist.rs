//! Moves what does not change in a loop to before it. A check that moves becomes a guard at the loop's entry.
//!
//! A node that can fault moves only after its [protections](crate::protection) have. Where it has none but its place,
//! a new guard at the entry tests what it needs.

use cranelift_entity::EntitySet;

use super::{Entry, Site, for_each_loop};
use crate::edit::Decision;
use crate::op::{Condition, Failure, OnNull, Op, Reason, Relation, Type};
use crate::passes::Context;
use crate::passes::memory::Effects;
use crate::protection::{Precondition, Preconditions, Protection, preconditions};
use crate::validate::validate;
use crate::{Graph, Terminator, Value};

/// Nothing moves out of a block that runs in a smaller share of the turns.
const LEAST_SHARE: f32 = 0.1;

pub(in crate::passes) fn run(graph: &mut Graph, context: Context) -> bool {
    let has_changed = for_each_loop(graph, context, hoist);
    // The clean-up assigns protections anew, which would hide a node that has left its own behind.
    debug_assert_eq!(validate(graph, context.env), Ok(()), "after hoist:\n{graph}");
    has_changed
}

/// The values that tests which stay in the loop have looked at. A check of one of them that only some turns make is
/// likely to hold only in those turns, so a guard at the entry would fail.
#[derive(Default)]
struct Tested(EntitySet<Value>);

impl Tested {
    fn add(&mut self, graph: &Graph, condition: Condition) {
        let [left, right] = condition.args;
        let tells_of_type = condition.test.relation != Relation::Equal || graph[right].op.is_floating();
        if condition.test.relation != Relation::Accepts && (graph[left].ty != Type::Reference || tells_of_type) {
            [left, right].into_iter().for_each(|value| self.add_value(graph, value));
        }
    }

    fn add_value(&mut self, graph: &Graph, value: Value) {
        let node = &graph[value];
        if !node.op.is_floating() && self.0.insert(value) && matches!(node.op, Op::ClassOf | Op::Mirror | Op::Select(_))
        {
            node.args.iter().for_each(|&arg| self.add_value(graph, arg));
        }
    }

    fn covers(&self, graph: &Graph, value: Value) -> bool {
        self.0.contains(value) || graph[value].op == Op::ClassOf && self.0.contains(graph[value].args[0])
    }
}

fn hoist(site: &mut Site) -> Option<()> {
    let (shape, entry) = (site.shape, site.entry(Reason::HoistedCheck));
    let effects = Effects::of(site.edit.graph, &shape.blocks);
    let least =
        (site.edit.graph[shape.header].frequency * LEAST_SHARE).max(site.edit.graph[shape.preheader].frequency / 2.0);
    let (mut tested, mut has_changed) = (Tested::default(), false);
    for &block in &shape.blocks {
        let (is_busy, runs_every_turn) = (site.edit.graph[block].frequency >= least, site.runs_every_turn(block));
        for value in std::mem::take(&mut site.edit.graph[block].nodes) {
            if is_busy && site.gives_same_every_turn(value, &effects) {
                has_changed = true;
                let graph = &*site.edit.graph;
                let may_guard = runs_every_turn || !graph[value].args.iter().any(|&arg| tested.covers(graph, arg));
                if site.move_before_loop(value, entry.as_ref().filter(|_| may_guard)).is_some() {
                    continue;
                }
            }
            let graph = &mut *site.edit.graph;
            graph[block].nodes.push(value);
            if let (Op::Guard(..), Some(condition)) = (graph[value].op, graph[value].condition()) {
                tested.add(graph, condition);
            }
        }
        if let Terminator::Branch(condition, _) = site.edit.graph[block].terminator {
            tested.add(site.edit.graph, condition);
        }
    }
    has_changed.then_some(())
}

impl Site<'_> {
    fn gives_same_every_turn(&self, value: Value, effects: &Effects) -> bool {
        let node = &self.edit.graph[value];
        let depends_on_arguments_alone = match node.op {
            Op::Guard(..) => true,
            Op::Load(access) => effects.spare(access),
            Op::CurrentThread => !effects.anything,
            // These give a stand-in until the runtime has found the answer.
            Op::InterfaceTarget(_) | Op::Mirror => false,
            // Nothing says which classes have the index, and beside the call there is nothing to gain.
            Op::VirtualTarget(_) => false,
            op => op.is_pure(),
        };
        depends_on_arguments_alone && node.args.iter().all(|&arg| self.is_invariant(arg))
    }

    /// Moves an invariant node to the end of the preheader, if it is safe there. Guards need an `entry` to fall back on.
    fn move_before_loop(&mut self, value: Value, entry: Option<&Entry>) -> Option<()> {
        for precondition in self.untested_preconditions(value)? {
            self.require_precondition(entry?, precondition)?;
        }
        let node = &mut self.edit.graph[value];
        if let (Op::Guard(test, _), Some(condition)) = (node.op, node.condition()) {
            let Entry { position, state, reason } = entry?;
            node.op = Op::Guard(test, Failure::Deoptimize(*reason));
            (node.position, node.state) = (*position, Some(state.clone()));
            self.edit.learn(condition);
        }
        self.edit.graph[value].block = self.shape.preheader;
        self.edit.graph[self.shape.preheader].nodes.push(value);
        Some(())
    }

    /// What the node needs that only its place gives it. `None` if it depends on a test in the loop.
    fn untested_preconditions(&self, value: Value) -> Option<Preconditions> {
        let node = &self.edit.graph[value];
        let mut untested = Preconditions::new();
        for (index, precondition) in preconditions(node, self.context.env).into_iter().enumerate() {
            match node.protections.get(index).copied().unwrap_or(Protection::Place) {
                Protection::Guard(guard) if !self.is_invariant(guard) => return None,
                Protection::Branch(way) if self.members.contains(way) => return None,
                Protection::Place => untested.push(precondition),
                _ => {}
            }
        }
        Some(untested)
    }

    /// Guards the loop's entry with a precondition, unless that is certain to fail.
    fn require_precondition(&mut self, entry: &Entry, precondition: Precondition) -> Option<()> {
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
            return None;
        }
        self.require(entry, condition);
        Some(())
    }
}
