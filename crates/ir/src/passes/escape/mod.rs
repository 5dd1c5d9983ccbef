//! Partial escape analysis: an object stays virtual, as the values of its fields, until a path lets it escape. It is
//! materialized there.
//!
//! The walk is optimistic about loops. When it finds that it was wrong it adds to the [`Plan`], and starts again from
//! a copy of the graph.
//!
//! Invariants: every frame state that names a virtual object describes its fields, and no allocation moves to where a
//! handler or a lock would have to see its `OutOfMemoryError`.
//!
//! It may use the graph, the editor and [`rewrite`].

mod loops;
mod merges;
mod objects;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::Context;
use super::rewrite::{Outcome, Visitor, rewrite};
use crate::cfg::{Cfg, Loops};
use crate::edit::{Decision, Editor};
use crate::liveness::Liveness;
use crate::op::{Condition, Op, Relation};
use crate::{Block, Graph, Node, Terminator, Value};
use objects::{Object, ObjectState, Objects, Slot};

const MAX_ATTEMPTS: usize = 8;
/// Longer arrays stay on the heap.
const MAX_LENGTH: i64 = 16;

/// What earlier attempts have learnt.
#[derive(Default)]
struct Plan {
    /// Allocations and parameters that must not become virtual.
    kept: FxHashSet<Value>,
    /// Objects that escape within the loop at a header.
    escapes_in_loop: FxHashSet<(Block, Value)>,
    /// Fields that change within the loop at a header.
    varying: Vec<(Block, Value, Slot)>,
}

impl Plan {
    fn size(&self) -> usize {
        self.kept.len() + self.escapes_in_loop.len() + self.varying.len()
    }
}

struct Escape<'a> {
    original: &'a Graph,
    cfg: &'a Cfg,
    loops: &'a Loops,
    liveness: &'a Liveness,
    plan: &'a mut Plan,
    /// Whether the walk may be where a handler or a lock has to see an exception. An allocation that moves has no
    /// frame state, so it cannot move to such a place.
    may_catch: bool,
    elides_locks: bool,
    objects: Objects,
    at_ends: SecondaryMap<Block, Objects>,
    headers: SecondaryMap<Block, Option<loops::Header>>,
}

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    let cfg = Cfg::new(graph);
    let nodes = || cfg.order.iter().flat_map(|&block| &graph[block].nodes).map(|&value| &graph[value]);
    if !nodes().any(|node| node.op.allocates()) {
        return false;
    }
    let may_catch = nodes().any(catches);
    let (loops, liveness, mut plan) = (cfg.loops(), Liveness::new(graph, &cfg), Plan::default());
    for _ in 0..MAX_ATTEMPTS {
        let (mut attempt, known) = (graph.clone(), plan.size());
        let (objects, at_ends, headers) = Default::default();
        let mut escape = Escape {
            original: graph,
            cfg: &cfg,
            loops: &loops,
            liveness: &liveness,
            plan: &mut plan,
            may_catch,
            elides_locks: !context.choices.shows_locks,
            objects,
            at_ends,
            headers,
        };
        rewrite(&mut attempt, context.env, &cfg, &mut escape);
        if plan.size() == known {
            *graph = attempt;
            return true;
        }
    }
    false
}

fn catches(node: &Node) -> bool {
    node.state.as_ref().is_some_and(|state| state.catches)
}

impl Escape<'_> {
    /// The virtual object that an allocation starts out as, if the allocation can be removed.
    fn virtualize(&self, edit: &mut Editor, value: Value) -> Option<Object> {
        let node = &edit.graph[value];
        let (class, length) = match node.op {
            _ if self.plan.kept.contains(&value) => return None,
            Op::New(class) | Op::Box(class, _) | Op::Pack(class) => (class, None),
            Op::NewArray(class) => (
                class,
                Some(edit.graph.as_integer(node.args[0]).filter(|length| (0..=MAX_LENGTH).contains(length))? as u32),
            ),
            _ => return None,
        };
        let fields = match node.op {
            Op::Box(_, access) => vec![(Slot { access, index: 0 }, node.args[0])],
            Op::Pack(_) => {
                let element = edit.env.payload(class)?.element;
                node.args.iter().enumerate().map(|(index, &part)| (Slot::part(element, index), part)).collect()
            }
            _ => Vec::new(),
        };
        if !edit.env.class(class).is_replaceable {
            return None;
        }
        Some(Object::new(edit, value, class, length, fields))
    }

    /// Applies a node to a virtual object, if that can be done without materializing it.
    fn apply_to_virtual(&mut self, edit: &mut Editor, value: Value) -> Option<Outcome> {
        let (op, args) = (edit.graph[value].op, edit.graph[value].args.clone());
        let object = self.objects.as_virtual_mut(*args.first()?)?;
        let is_box = matches!(edit.graph[object.origin].op, Op::Box(..));
        let is_packed = matches!(edit.graph[object.origin].op, Op::Pack(_));
        match op {
            Op::Unpack(class, index) if edit.graph[object.origin].op == Op::Pack(class) => {
                Some(Outcome::Replace(object.content(Slot::part(edit.env.payload(class)?.element, index.into()))?))
            }
            _ if is_packed => None,
            Op::Length => Some(Outcome::Replace(edit.graph.int(object.length? as i32))),
            Op::Load(access) => {
                let content = object.content_or_zero(edit.graph, object.slot(edit.graph, access, &args)?);
                Some(Outcome::Replace(edit.as_stored(access.element, self.current(content))))
            }
            Op::Store { access, .. } if !is_box => {
                object.set(object.slot(edit.graph, access, &args)?, args[access.address_args()]);
                Some(Outcome::Remove)
            }
            Op::Lock | Op::Unlock if !is_box && self.elides_locks => Some(Outcome::Remove),
            _ => None,
        }
    }
}

impl Visitor for Escape<'_> {
    fn enter(&mut self, edit: &mut Editor, predecessors: &[Block]) {
        match *predecessors {
            [] => {}
            [preheader] if self.cfg.is_header(edit.block) => self.enter_loop(edit, preheader),
            [only] => self.objects = self.at_ends[only].clone(),
            _ => self.merge(edit, predecessors),
        }
    }

    fn current(&self, value: Value) -> Value {
        if let Some(&ObjectState::Materialized(materialized)) = self.objects.get(value) { materialized } else { value }
    }

    fn decide(&mut self, edit: &mut Editor, condition: Condition) -> Decision {
        // A box may turn out to be a preallocated one.
        let is_unique =
            |value| self.objects.as_virtual(value).is_some_and(|it| !matches!(edit.graph[it.origin].op, Op::Box(..)));
        let [left, right] = condition.args;
        if condition.test.relation == Relation::Equal && left != right && (is_unique(left) || is_unique(right)) {
            return Decision::Always(condition.test.negated);
        }
        edit.decide(condition)
    }

    fn node(&mut self, edit: &mut Editor, value: Value) -> Outcome {
        if let Some(object) = self.virtualize(edit, value) {
            self.objects.insert(value, ObjectState::Virtual(object));
            return Outcome::Remove;
        }
        if let Some(outcome) = self.apply_to_virtual(edit, value) {
            return outcome;
        }
        let anywhere = self.may_catch;
        self.may_catch = edit.graph[value].state.as_ref().map_or(anywhere, |state| state.catches);
        for index in 0..edit.graph[value].args.len() {
            edit.graph[value].args[index] = self.materialize(edit, edit.graph[value].args[index]);
        }
        self.may_catch = anywhere;
        self.describe_in_state(edit, value);
        Outcome::Keep
    }

    fn leave(&mut self, edit: &mut Editor) {
        let block = edit.block;
        match edit.graph[block].terminator {
            Terminator::Jump(header, _) if self.cfg.is_back_edge(block, header) => self.close_loop(edit, header),
            // The arguments stay virtual until the merge has seen all its predecessors.
            Terminator::Jump(..) => {}
            _ => self.materialize_terminator(edit),
        }
        self.at_ends[block] = std::mem::take(&mut self.objects);
    }
}
