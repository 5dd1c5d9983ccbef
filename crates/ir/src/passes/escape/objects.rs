//! The objects that a path tracks, and their two ways back: allocation, and description in a frame state.

use davit_layout::object::ELEMENTS_OFFSET;
use smallvec::SmallVec;

use super::Escape;
use crate::edit::Editor;
use crate::op::{Access, Constant, Fence, Location, Op, Type, basic_type};
use crate::passes::rewrite::Visitor;
use crate::state::{Place, VirtualObject};
use crate::{ClassId, Element, Graph, Value};

/// A field, or the element at `index`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Slot {
    pub access: Access,
    pub index: u32,
}

impl Slot {
    fn offset(self) -> u32 {
        match self.access.location {
            Location::Field { offset, .. } => offset,
            _ => ELEMENTS_OFFSET + self.index * basic_type(self.access.element).size(),
        }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Object {
    /// An allocation that would make it.
    pub origin: Value,
    /// The [`Op::Virtual`] that frame states call it.
    pub name: Value,
    pub length: Option<u32>,
    /// The rest are zero.
    pub fields: Vec<(Slot, Value)>,
}

impl Object {
    pub fn new(
        graph: &mut Graph,
        origin: Value,
        class: ClassId,
        length: Option<u32>,
        fields: Vec<(Slot, Value)>,
    ) -> Self {
        let name =
            graph.create(Graph::ENTRY, Graph::START, Op::Virtual(graph.virtuals.len() as u32), Type::Reference, &[]);
        graph.virtuals.push(VirtualObject { class, length });
        Self { origin, name, length, fields }
    }

    pub fn slot(&self, graph: &Graph, access: Access, args: &[Value]) -> Option<Slot> {
        let index = match access.location {
            Location::Field { .. } => Some(0).filter(|_| self.length.is_none()),
            Location::Element => {
                u32::try_from(graph.as_integer(args[1])?).ok().filter(|&index| Some(index) < self.length)
            }
            _ => None,
        };
        Some(Slot { access, index: index? })
    }

    pub fn content(&self, slot: Slot) -> Option<Value> {
        self.fields.iter().find(|field| field.0 == slot).map(|field| field.1)
    }

    pub fn content_or_zero(&self, graph: &mut Graph, slot: Slot) -> Value {
        self.content(slot).unwrap_or_else(|| graph.constant(Constant::zero(slot.access.element.kind())))
    }

    pub fn set(&mut self, slot: Slot, value: Value) {
        self.fields.retain(|field| field.0 != slot);
        self.fields.push((slot, value));
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Form {
    Removed(Object),
    Real(Value),
}

/// Each under the value that the graph knew it by.
#[derive(Clone, Default)]
pub(super) struct Objects(pub Vec<(Value, Form)>);

impl Objects {
    pub fn get(&self, value: Value) -> Option<&Form> {
        self.0.iter().find(|known| known.0 == value).map(|known| &known.1)
    }

    pub fn removed(&self, value: Value) -> Option<&Object> {
        if let Form::Removed(object) = self.get(value)? { Some(object) } else { None }
    }

    pub fn removed_mut(&mut self, value: Value) -> Option<&mut Object> {
        if let Form::Removed(object) = &mut self.0.iter_mut().find(|known| known.0 == value)?.1 {
            Some(object)
        } else {
            None
        }
    }

    pub fn insert(&mut self, value: Value, form: Form) {
        self.0.retain(|known| known.0 != value);
        self.0.push((value, form));
    }

    /// The tracked objects that `roots` lead to.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Value>) -> SmallVec<[Value; 8]> {
        let (mut found, mut work): (SmallVec<[_; 8]>, Vec<_>) = (SmallVec::new(), roots.into_iter().collect());
        while let Some(value) = work.pop() {
            if self.get(value).is_some() && !found.contains(&value) {
                found.push(value);
                work.extend(self.removed(value).iter().flat_map(|object| &object.fields).map(|field| field.1));
            }
        }
        found
    }
}

impl Escape<'_> {
    /// Allocates the object here, if it has been removed so far, with all that it refers to.
    pub(super) fn realize(&mut self, edit: &mut Editor, value: Value) -> Value {
        if self.objects.removed(value).is_none() {
            return self.current(value);
        }
        let mut unfilled = Vec::new();
        let real = self.allocate(edit, value, &mut Vec::new(), &mut unfilled);
        unfilled.into_iter().for_each(|(object, slot, content)| store(edit, object, slot, self.current(content)));
        // The constructor's own fence has passed.
        edit.append(Op::Fence(Fence::StoreStore), Type::Void, &[]);
        real
    }

    /// Contents come first, so that each object is filled while it is the newest. A cycle leaves some `unfilled`.
    fn allocate(
        &mut self,
        edit: &mut Editor,
        value: Value,
        under_way: &mut Vec<Value>,
        unfilled: &mut Vec<(Value, Slot, Value)>,
    ) -> Value {
        let Some(object) = self.objects.removed(value).cloned() else { return self.current(value) };
        if self.may_catch || super::catches(&self.original[object.origin]) {
            self.plan.kept.insert(value);
        }
        under_way.push(value);
        for &(_, content) in &object.fields {
            if !under_way.contains(&content) {
                self.allocate(edit, content, under_way, unfilled);
            }
        }
        let origin = edit.graph[object.origin].clone();
        let real = edit.graph.append(edit.block, origin.position, origin.op, Type::Reference, &origin.args);
        self.objects.insert(value, Form::Real(real));
        for (slot, content) in object.fields {
            match origin.op {
                Op::Box(..) => edit.graph[real].args[0] = content,
                _ if self.objects.removed(content).is_some() => unfilled.push((real, slot, content)),
                _ => store(edit, real, slot, self.current(content)),
            }
        }
        real
    }

    pub(super) fn realize_terminator(&mut self, edit: &mut Editor) {
        let mut terminator = std::mem::take(&mut edit.graph[edit.block].terminator);
        terminator.uses_mut().iter_mut().for_each(|used| *used = self.realize(edit, *used));
        edit.graph[edit.block].terminator = terminator;
    }

    /// Puts the removed objects that a node's frame state names, and their fields, into that state.
    pub(super) fn describe_in_state(&mut self, edit: &mut Editor, node: Value) {
        let Some(mut state) = edit.graph[node].state.take() else { return };
        for value in self.objects.reachable(state.entries.iter().map(|entry| entry.1)) {
            let Some(removed) = self.objects.removed(value) else { continue };
            let Op::Virtual(object) = edit.graph[removed.name].op else { unreachable!("a name is virtual") };
            let place = |slot: Slot| Place::Field { object, offset: slot.offset(), element: slot.access.element };
            state.entries.extend(removed.fields.iter().map(|&(slot, content)| (place(slot), content)));
            if let Op::Box(..) = edit.graph[removed.origin].op {
                state.entries.push((Place::BoxCache { object }, edit.graph[removed.origin].args[1]));
            }
        }
        for (place, value) in &mut state.entries {
            if let (Place::Lock { elided, .. }, Some(_)) = (place, self.objects.removed(*value)) {
                *elided = true;
            }
            *value = self.objects.removed(*value).map_or(self.current(*value), |removed| removed.name);
        }
        edit.graph[node].state = Some(state);
    }
}

fn store(edit: &mut Editor, object: Value, Slot { access, index }: Slot, content: Value) {
    if edit.graph.as_constant(content) != Some(Constant::zero(access.element.kind())) {
        let index = (access.location == Location::Element).then(|| edit.graph.int(index as i32));
        let args: SmallVec<[_; 3]> = [Some(object), index, Some(content)].into_iter().flatten().collect();
        edit.append(Op::Store { access, marks_card: access.element == Element::Reference }, Type::Void, &args);
    }
}
