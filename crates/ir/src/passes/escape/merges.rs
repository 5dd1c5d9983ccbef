//! Virtual objects where paths meet: fields that differ become parameters.

use smallvec::SmallVec;

use super::Escape;
use super::objects::{Object, ObjectState, Slot};
use crate::edit::Editor;
use crate::graph::Known;
use crate::op::Op;
use crate::{Block, Value};

/// The values that one object goes by on each path into a merge.
type Identities = SmallVec<[Value; 4]>;

impl Escape<'_> {
    /// Runs `act` with the editor and the tracked objects as they are at the end of `block`, which the walk has left.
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

    /// The objects that come in for a parameter, if they can become one virtual object: they are alike, and the
    /// parameter is the only way to them.
    pub(super) fn mergeable_objects(
        &self,
        edit: &Editor,
        predecessors: &[Block],
        index: usize,
        roots: &[Value],
    ) -> Option<Identities> {
        let args = |from: Block| edit.graph[from].terminator.uses();
        let kind = |from: Block| {
            let object = self.at_ends[from].as_virtual(args(from)[index])?;
            Some((edit.graph[object.origin].op, object.length))
        };
        let first = kind(predecessors[0])?;
        let is_alone = |from: Block| {
            let (objects, own) = (&self.at_ends[from], args(from)[index]);
            let other_args = args(from).iter().enumerate().filter(|arg| arg.0 != index).map(|arg| *arg.1);
            let contents = objects.as_virtual(own).into_iter().flat_map(|object| &object.fields).map(|field| field.1);
            !objects.reachable(roots.iter().copied().chain(other_args).chain(contents)).contains(&own)
        };
        let fits = !self.plan.kept.contains(&edit.graph[edit.block].params[index])
            && predecessors.iter().all(|&from| kind(from) == Some(first) && is_alone(from));
        fits.then(|| predecessors.iter().map(|&from| args(from)[index]).collect())
    }

    /// An object's slots, each with what it holds on each path; `None` unless the object is virtual on all.
    fn contents(
        &self,
        edit: &mut Editor,
        predecessors: &[Block],
        identities: &[Value],
    ) -> Option<Vec<(Slot, Identities)>> {
        let objects = predecessors.iter().zip(identities).map(|(&from, &value)| self.at_ends[from].as_virtual(value));
        let objects: SmallVec<[_; 4]> = objects.collect::<Option<_>>()?;
        let mut contents: Vec<(Slot, Identities)> = Vec::new();
        for &(slot, _) in objects.iter().flat_map(|object| &object.fields) {
            if contents.iter().all(|known| known.0 != slot) {
                contents.push((slot, objects.iter().map(|object| object.content_or_zero(edit.graph, slot)).collect()));
            }
        }
        Some(contents)
    }

    /// Materializes on each path whatever is virtual among `values`, and says whether there was any.
    fn materialize_on_paths(&mut self, edit: &mut Editor, predecessors: &[Block], values: &[Value]) -> bool {
        let mut has_allocated = false;
        for (&from, &value) in predecessors.iter().zip(values) {
            has_allocated |= self.at_ends[from].as_virtual(value).is_some();
            self.at_end(edit, from, |escape, edit| escape.materialize(edit, value));
        }
        has_allocated
    }

    /// The one value that comes in, or else a new parameter.
    fn join(&mut self, edit: &mut Editor, predecessors: &[Block], values: &[Value]) -> Value {
        let on_path = |(&from, &value)| {
            if let Some(&ObjectState::Materialized(materialized)) = self.at_ends[from].get(value) {
                materialized
            } else {
                value
            }
        };
        let values: Identities = predecessors.iter().zip(values).map(on_path).collect();
        if values.iter().all(|&value| value == values[0]) {
            return values[0];
        }
        let param = edit.graph.add_param(edit.block, edit.graph[values[0]].ty);
        edit.graph[param].known = edit.known_of_merge(predecessors.iter().copied().zip(values.iter().copied()));
        for (&from, value) in predecessors.iter().zip(values) {
            edit.graph[from].terminator.jump_args().push(value);
        }
        param
    }

    pub(super) fn merge(&mut self, edit: &mut Editor, predecessors: &[Block]) {
        if predecessors.iter().all(|&from| self.at_ends[from].0.is_empty()) {
            return;
        }
        let (block, roots) = (edit.block, self.live_in(edit));
        let mut tracked: Vec<(Value, Identities)> = Vec::new();
        for index in (0..edit.graph[block].params.len()).rev() {
            if let Some(identities) = self.mergeable_objects(edit, predecessors, index, &roots) {
                tracked.push((edit.graph[block].params[index], identities));
            }
        }
        for &(param, _) in &tracked {
            let index = edit.graph[block].params.iter().position(|&own| own == param).expect("a listed parameter");
            edit.graph.remove_param(block, index, predecessors);
        }
        let first = &self.at_ends[predecessors[0]];
        let inner = tracked.iter().filter_map(|object| first.as_virtual(object.1[0])).flat_map(|object| &object.fields);
        let common = first.reachable(roots.iter().copied().chain(inner.map(|field| field.1)));
        let is_everywhere = |&value: &Value| predecessors.iter().all(|&from| self.at_ends[from].get(value).is_some());
        tracked.extend(
            common.into_iter().filter(is_everywhere).map(|value| (value, predecessors.iter().map(|_| value).collect())),
        );
        for &from in predecessors {
            self.at_end(edit, from, Self::materialize_terminator);
        }
        let mut has_allocated = true;
        while has_allocated {
            has_allocated = false;
            for (_, identities) in &tracked {
                has_allocated |= self.reconcile(edit, predecessors, identities);
            }
        }
        for (value, identities) in tracked {
            let state = self.merged_state(edit, predecessors, value, &identities);
            self.objects.insert(value, state);
        }
    }

    /// Materializes what cannot stay virtual because of this object, and says whether there was any.
    fn reconcile(&mut self, edit: &mut Editor, predecessors: &[Block], identities: &[Value]) -> bool {
        let Some(contents) = self.contents(edit, predecessors, identities) else {
            return self.materialize_on_paths(edit, predecessors, identities);
        };
        let mut has_allocated = false;
        for (_, values) in &contents {
            if values.iter().any(|&value| value != values[0]) {
                has_allocated |= self.materialize_on_paths(edit, predecessors, values);
            }
        }
        has_allocated
    }

    fn merged_state(
        &mut self,
        edit: &mut Editor,
        predecessors: &[Block],
        value: Value,
        identities: &[Value],
    ) -> ObjectState {
        let Some(contents) = self.contents(edit, predecessors, identities) else {
            return ObjectState::Materialized(self.join(edit, predecessors, identities));
        };
        let first = self.at_ends[predecessors[0]].as_virtual(identities[0]).expect("it has contents").clone();
        let is_common = |values: &[Value]| values.iter().all(|&value| value == values[0]);
        let fields = contents.into_iter().map(|(slot, values)| {
            (slot, if is_common(&values) { values[0] } else { self.join(edit, predecessors, &values) })
        });
        let fields = fields.collect();
        if value == identities[0] {
            return ObjectState::Virtual(Object { fields, ..first });
        }
        let class = edit.known(first.origin).class.expect("an allocation has a class");
        edit.graph[value].known = Known::exactly(class);
        ObjectState::Virtual(Object::new(edit, first.origin, class, first.length, fields))
    }
}
