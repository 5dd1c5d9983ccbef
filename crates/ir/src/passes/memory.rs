//! Replaces a load by the value last read or written there, and drops stores that change nothing or are overwritten.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::Context;
use super::effects::{Effects, is_tracked};
use super::rewrite::{Outcome, Visitor, rewrite};
use crate::cfg::{Cfg, Loops};
use crate::edit::Editor;
use crate::environment::Writes;
use crate::op::{Access, Binary, Location, Op};
use crate::{Block, Graph, Value};

/// How many cells are remembered at once.
const CAPACITY: usize = 48;

#[derive(Clone, Copy, PartialEq)]
struct Cell {
    access: Access,
    object: Value,
    index: Option<Value>,
}

impl Cell {
    fn new(access: Access, args: &[Value]) -> Self {
        Self { access, object: args[0], index: (access.location == Location::Element).then(|| args[1]) }
    }

    fn may_be(self, other: Self, edit: &Editor) -> bool {
        let is_fresh = |object: Value| matches!(edit.graph[object].op, Op::New(_) | Op::NewArray(_));
        let is_older = |object: Value| is_fresh(object) || edit.graph[object].op.is_floating();
        let are_apart = |a, b| a != b && is_fresh(a) && is_older(b);
        let split = |index| match edit.graph.as_integer(index) {
            Some(constant) => (None, constant),
            None => {
                edit.as_binary_with_constant(Binary::Add, index).map_or((Some(index), 0), |(base, by)| (Some(base), by))
            }
        };
        let indices_differ =
            self.index.map(split).zip(other.index.map(split)).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1);
        self.access == other.access
            && !indices_differ
            && !are_apart(self.object, other.object)
            && !are_apart(other.object, self.object)
    }
}

type Contents = Vec<(Cell, Value)>;

struct Memory<'a> {
    loops: &'a Loops,
    contents: Contents,
    at_ends: SecondaryMap<Block, Contents>,
    /// The stores of this block that nothing can have read yet, and so are dead if they are overwritten.
    unread_stores: SmallVec<[(Cell, Value); 8]>,
}

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    let cfg = Cfg::new(graph);
    let (contents, at_ends, unread_stores) = Default::default();
    rewrite(graph, context.env, &cfg, &mut Memory { loops: &cfg.loops(), contents, at_ends, unread_stores });
    true
}

impl Memory<'_> {
    fn content(&self, cell: Cell) -> Option<Value> {
        self.contents.iter().find(|known| known.0 == cell).map(|known| known.1)
    }

    fn note(&mut self, cell: Cell, value: Value) {
        if self.contents.len() == CAPACITY {
            self.contents.remove(0);
        }
        self.contents.push((cell, value));
    }

    fn store(&mut self, edit: &mut Editor, store: Value, cell: Cell) -> Outcome {
        let stored = edit.graph[store].args[cell.access.address_args()];
        if self.content(cell) == Some(stored) {
            return Outcome::Remove;
        }
        if let Some(index) = self.unread_stores.iter().position(|earlier| earlier.0 == cell) {
            let overwritten = self.unread_stores.remove(index).1;
            edit.graph[edit.block].nodes.retain(|&value| value != overwritten);
        }
        self.unread_stores.push((cell, store));
        self.contents.retain(|known| !known.0.may_be(cell, edit));
        self.note(cell, stored);
        Outcome::Keep
    }
}

impl Visitor for Memory<'_> {
    fn enter(&mut self, edit: &mut Editor, predecessors: &[Block]) {
        let Some((&first, others)) = predecessors.split_first() else { return };
        self.contents.clone_from(&self.at_ends[first]);
        self.contents.retain(|known| others.iter().all(|&other| self.at_ends[other].contains(known)));
        if !self.contents.is_empty()
            && let Some(headed_loop) = self.loops.headed_by(edit.block)
        {
            let effects = Effects::of(edit.graph, &headed_loop.blocks);
            self.contents.retain(|known| effects.preserves(known.0.access));
        }
    }

    fn node(&mut self, edit: &mut Editor, value: Value) -> Outcome {
        let node = &edit.graph[value];
        match node.op {
            Op::Load(access) if is_tracked(access) => {
                let cell = Cell::new(access, &node.args);
                if let Some(content) = self.content(cell) {
                    return Outcome::Replace(edit.as_stored(access.element, content));
                }
                self.unread_stores.retain(|store| store.0.access != access);
                self.note(cell, value);
            }
            Op::Store { access, marks_card } if is_tracked(access) => {
                let cell = Cell::new(access, &node.args);
                let is_null = node.args.last().is_some_and(|&stored| edit.graph.is_null(stored));
                edit.graph[value].op = Op::Store { access, marks_card: marks_card && !is_null };
                return self.store(edit, value, cell);
            }
            op if op.is_pure() => {}
            op => {
                self.unread_stores.clear();
                match op.clobbers() {
                    Writes::Nothing => {}
                    Writes::Arrays => self.contents.retain(|known| known.0.index.is_none()),
                    Writes::Anything => self.contents.clear(),
                }
            }
        }
        Outcome::Keep
    }

    fn leave(&mut self, edit: &mut Editor) {
        self.unread_stores.clear();
        self.at_ends[edit.block] = std::mem::take(&mut self.contents);
    }
}
