//! Removed objects where paths meet: fields that differ become parameters.

use smallvec::SmallVec;

use super::Escape;
use super::objects::{Form, Object, Slot};
use crate::edit::Editor;
use crate::graph::Known;
use crate::op::Op;
use crate::{Block, Value};

/// The values that one object goes by on each path into a merge.
type Identities = SmallVec<[Value; 4]>;

impl Escape<'_> {
    /// Acts as if at the end of a block that the walk has left.
    pub(super) fn at_end<R>(
        &mut self,
        edit: &mut Editor,
        block: Block,
        act: impl FnOnce(&mut Self, &mut Editor) -> R,
    ) -> R {
        let current = std::mem::replace(&mut edit.block, block);
        std::mem::swap(&mut self.objects, &mut self.at_ends[block]);
        let result = act(self, edit);
        std::mem::swap(&mut self.objects, &mut self.at_ends[block]);
        edit.block = current;
        result
    }

    /// The values that are needed from the current block on, the parameters that it still has aside.
    pub(super) fn live_in(&self, edit: &Editor) -> Vec<Value> {
        let pruned = self.original[edit.block].params.iter().filter(|&&param| edit.graph[param].op == Op::Alias);
        let mut live: Vec<_> =
            self.liveness.live_in[edit.block].iter().chain(pruned).map(|&value| edit.graph.resolve(value)).collect();
        // A back edge is compared with its header, so what that tracks must not be forgotten on the way.
        let around = std::iter::successors(self.loops.innermost[edit.block], |&inner| self.loops.all[inner].parent);
        let headers = around.filter_map(|index| self.headers[self.loops.all[index].header].as_ref());
        live.extend(headers.flat_map(|header| &header.objects.0).map(|known| known.0));
        live
    }

    /// The objects that come in for a parameter, if they can become one removed object: they are alike, and the
    /// parameter is the only way to them.
    pub(super) fn alike(
        &self,
        edit: &Editor,
        predecessors: &[Block],
        index: usize,
        roots: &[Value],
    ) -> Option<Identities> {
        let args = |from: Block| edit.graph[from].terminator.uses();
        let origin = |from: Block| Some(edit.graph[self.at_ends[from].removed(args(from)[index])?.origin].op);
        let first = origin(predecessors[0]).filter(|op| !matches!(op, Op::NewArray(_)))?;
        let is_alone = |from: Block| {
            let (objects, own) = (&self.at_ends[from], args(from)[index]);
            let other_args = args(from).iter().enumerate().filter(|arg| arg.0 != index).map(|arg| *arg.1);
            let contents = objects.removed(own).into_iter().flat_map(|object| &object.fields).map(|field| field.1);
            !objects.reachable(roots.iter().copied().chain(other_args).chain(contents)).contains(&own)
        };
        let fits = !self.plan.kept.contains(&edit.graph[edit.block].params[index])
            && predecessors.iter().all(|&from| origin(from) == Some(first) && is_alone(from));
        fits.then(|| predecessors.iter().map(|&from| args(from)[index]).collect())
    }

    /// An object's slots, each with what it holds on each path; `None` unless the object is removed on all.
    fn contents(
        &self,
        edit: &mut Editor,
        predecessors: &[Block],
        identities: &[Value],
    ) -> Option<Vec<(Slot, Identities)>> {
        let objects = predecessors.iter().zip(identities).map(|(&from, &value)| self.at_ends[from].removed(value));
        let objects: SmallVec<[_; 4]> = objects.collect::<Option<_>>()?;
        let mut contents: Vec<(Slot, Identities)> = Vec::new();
        for &(slot, _) in objects.iter().flat_map(|object| &object.fields) {
            if contents.iter().all(|known| known.0 != slot) {
                contents.push((slot, objects.iter().map(|object| object.content_or_zero(edit.graph, slot)).collect()));
            }
        }
        Some(contents)
    }

    /// Allocates on each path whatever is removed among `values`, and says whether there was any.
    fn realize_on_paths(&mut self, edit: &mut Editor, predecessors: &[Block], values: &[Value]) -> bool {
        predecessors.iter().zip(values).fold(false, |any, (&from, &value)| {
            let is_removed = self.at_ends[from].removed(value).is_some();
            self.at_end(edit, from, |escape, edit| escape.realize(edit, value));
            any | is_removed
        })
    }

    /// The one value that comes in, or else a new parameter.
    fn join(&mut self, edit: &mut Editor, predecessors: &[Block], values: &[Value]) -> Value {
        let on_path =
            |(&from, &value)| if let Some(&Form::Real(real)) = self.at_ends[from].get(value) { real } else { value };
        let values: Identities = predecessors.iter().zip(values).map(on_path).collect();
        if values.iter().all(|&value| value == values[0]) {
            return values[0];
        }
        let param = edit.graph.add_param(edit.block, edit.graph[values[0]].ty);
        edit.graph[param].known = edit.known_of_merge(predecessors.iter().copied().zip(values.iter().copied()));
        predecessors.iter().zip(values).for_each(|(&from, value)| edit.graph[from].terminator.jump_args().push(value));
        param
    }

    pub(super) fn merge(&mut self, edit: &mut Editor, predecessors: &[Block]) {
        if predecessors.iter().all(|&from| self.at_ends[from].0.is_empty()) {
            return;
        }
        let (block, roots) = (edit.block, self.live_in(edit));
        let mut tracked: Vec<(Value, Identities)> = Vec::new();
        for index in (0..edit.graph[block].params.len()).rev() {
            if let Some(identities) = self.alike(edit, predecessors, index, &roots) {
                tracked.push((edit.graph[block].params[index], identities));
            }
        }
        for &(param, _) in &tracked {
            let index = edit.graph[block].params.iter().position(|&own| own == param).expect("a listed parameter");
            edit.graph.remove_param(block, index, predecessors);
        }
        let first = &self.at_ends[predecessors[0]];
        let inner = tracked.iter().filter_map(|object| first.removed(object.1[0])).flat_map(|object| &object.fields);
        let common = first.reachable(roots.iter().copied().chain(inner.map(|field| field.1)));
        let is_everywhere = |&value: &Value| predecessors.iter().all(|&from| self.at_ends[from].get(value).is_some());
        tracked.extend(
            common.into_iter().filter(is_everywhere).map(|value| (value, predecessors.iter().map(|_| value).collect())),
        );
        predecessors.iter().for_each(|&from| self.at_end(edit, from, Self::realize_terminator));
        while tracked.iter().fold(false, |any, object| any | self.reconcile(edit, predecessors, &object.1)) {}
        for (value, identities) in tracked {
            let form = self.merged_form(edit, predecessors, value, &identities);
            self.objects.insert(value, form);
        }
    }

    /// Allocates what cannot stay removed because of this object, and says whether there was any.
    fn reconcile(&mut self, edit: &mut Editor, predecessors: &[Block], identities: &[Value]) -> bool {
        let Some(contents) = self.contents(edit, predecessors, identities) else {
            return self.realize_on_paths(edit, predecessors, identities);
        };
        let differing = contents.iter().filter(|(_, values)| values.iter().any(|&value| value != values[0]));
        differing.fold(false, |any, (_, values)| any | self.realize_on_paths(edit, predecessors, values))
    }

    fn merged_form(&mut self, edit: &mut Editor, predecessors: &[Block], value: Value, identities: &[Value]) -> Form {
        let Some(contents) = self.contents(edit, predecessors, identities) else {
            return Form::Real(self.join(edit, predecessors, identities));
        };
        let first = self.at_ends[predecessors[0]].removed(identities[0]).expect("it has contents").clone();
        let is_common = |values: &[Value]| values.iter().all(|&value| value == values[0]);
        let fields = contents.into_iter().map(|(slot, values)| {
            (slot, if is_common(&values) { values[0] } else { self.join(edit, predecessors, &values) })
        });
        let fields = fields.collect();
        if value == identities[0] {
            return Form::Removed(Object { fields, ..first });
        }
        let class = edit.known(first.origin).class.expect("an allocation has a class");
        edit.graph[value].known = Known::exactly(class);
        Form::Removed(Object::new(edit.graph, first.origin, class, None, fields))
    }
}
