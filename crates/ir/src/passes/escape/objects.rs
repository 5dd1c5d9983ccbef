//! The objects that a path tracks, how a virtual one is materialized, and how a frame state describes it.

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
    /// The vector at this index among the arguments of an [`Op::Pack`].
    pub fn part(element: Element, index: usize) -> Self {
        Self { access: Access { location: Location::Part, element }, index: index as u32 }
    }

    pub fn ty(self) -> Type {
        if self.access.location == Location::Part {
            Type::Vector(self.access.element)
        } else {
            self.access.element.into()
        }
    }

    fn place_in(self, object: u32) -> Place {
        match self.access.location {
            Location::Part => Place::Part { object, index: self.index as u8 },
            _ => Place::Field { object, offset: self.offset(), element: self.access.element },
        }
    }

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
    /// The fields that have been written. All others are zero.
    pub fields: Vec<(Slot, Value)>,
}

impl Object {
    pub fn new(
        edit: &mut Editor,
        origin: Value,
        class: ClassId,
        length: Option<u32>,
        fields: Vec<(Slot, Value)>,
    ) -> Self {
        let graph = &mut *edit.graph;
        let payload = edit.env.payload(class).filter(|_| matches!(graph[origin].op, Op::Pack(_)));
        let name =
            graph.create(Graph::ENTRY, Graph::START, Op::Virtual(graph.virtuals.len() as u32), Type::Reference, &[]);
        graph.virtuals.push(VirtualObject { class, length, payload });
        Self { origin, name, length, fields }
    }

    pub fn slot(&self, graph: &Graph, access: Access, args: &[Value]) -> Option<Slot> {
        let index = match access.location {
            Location::Field { .. } if self.length.is_none() => 0,
            Location::Element => {
                u32::try_from(graph.as_integer(args[1])?).ok().filter(|&index| Some(index) < self.length)?
            }
            _ => return None,
        };
        Some(Slot { access, index })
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
pub(super) enum ObjectState {
    Virtual(Object),
    Materialized(Value),
}

/// The tracked objects, each keyed by its value in the original graph.
#[derive(Clone, Default)]
pub(super) struct Objects(pub Vec<(Value, ObjectState)>);

impl Objects {
    pub fn get(&self, value: Value) -> Option<&ObjectState> {
        self.0.iter().find(|known| known.0 == value).map(|known| &known.1)
    }

    pub fn as_virtual(&self, value: Value) -> Option<&Object> {
        if let ObjectState::Virtual(object) = self.get(value)? { Some(object) } else { None }
    }

    pub fn as_virtual_mut(&mut self, value: Value) -> Option<&mut Object> {
        if let ObjectState::Virtual(object) = &mut self.0.iter_mut().find(|known| known.0 == value)?.1 {
            Some(object)
        } else {
            None
        }
    }

    pub fn insert(&mut self, value: Value, state: ObjectState) {
        self.0.retain(|known| known.0 != value);
        self.0.push((value, state));
    }

    /// The tracked objects that `roots` lead to.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Value>) -> SmallVec<[Value; 8]> {
        let (mut found, mut work): (SmallVec<[_; 8]>, Vec<_>) = (SmallVec::new(), roots.into_iter().collect());
        while let Some(value) = work.pop() {
            if self.get(value).is_some() && !found.contains(&value) {
                found.push(value);
                work.extend(self.as_virtual(value).iter().flat_map(|object| &object.fields).map(|field| field.1));
            }
        }
        found
    }
}

impl Escape<'_> {
    /// Materializes the object here, if it has been virtual so far, with all that it refers to.
    pub(super) fn materialize(&mut self, edit: &mut Editor, value: Value) -> Value {
        if self.objects.as_virtual(value).is_none() {
            return self.current(value);
        }
        let mut unfilled = Vec::new();
        let materialized = self.allocate(edit, value, &mut Vec::new(), &mut unfilled);
        for (object, slot, content) in unfilled {
            store(edit, object, slot, self.current(content));
        }
        // The constructor's fence came before these stores, so they need one of their own.
        edit.append(Op::Fence(Fence::StoreStore), Type::Void, &[]);
        materialized
    }

    /// Contents come first, so that each object is filled while it is the newest. A cycle leaves some `unfilled`.
    fn allocate(
        &mut self,
        edit: &mut Editor,
        value: Value,
        under_way: &mut Vec<Value>,
        unfilled: &mut Vec<(Value, Slot, Value)>,
    ) -> Value {
        let Some(object) = self.objects.as_virtual(value).cloned() else { return self.current(value) };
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
        let materialized = edit.graph.append(edit.block, origin.position, origin.op, Type::Reference, &origin.args);
        self.objects.insert(value, ObjectState::Materialized(materialized));
        for (slot, content) in object.fields {
            match origin.op {
                Op::Box(..) | Op::Pack(_) => edit.graph[materialized].args[slot.index as usize] = content,
                _ if self.objects.as_virtual(content).is_some() => unfilled.push((materialized, slot, content)),
                _ => store(edit, materialized, slot, self.current(content)),
            }
        }
        materialized
    }

    pub(super) fn materialize_terminator(&mut self, edit: &mut Editor) {
        let mut terminator = std::mem::take(&mut edit.graph[edit.block].terminator);
        for used in terminator.uses_mut() {
            *used = self.materialize(edit, *used);
        }
        edit.graph[edit.block].terminator = terminator;
    }

    /// Puts the virtual objects that a node's frame state names, and their fields, into that state.
    pub(super) fn describe_in_state(&mut self, edit: &mut Editor, node: Value) {
        let Some(mut state) = edit.graph[node].state.take() else { return };
        for value in self.objects.reachable(state.entries.iter().map(|entry| entry.1)) {
            let Some(virtual_object) = self.objects.as_virtual(value) else { continue };
            let Op::Virtual(object) = edit.graph[virtual_object.name].op else { unreachable!("a name is virtual") };
            state.entries.extend(virtual_object.fields.iter().map(|&(slot, content)| (slot.place_in(object), content)));
            if let Op::Box(..) = edit.graph[virtual_object.origin].op {
                state.entries.push((Place::BoxCache { object }, edit.graph[virtual_object.origin].args[1]));
            }
        }
        for (place, value) in &mut state.entries {
            if let (Place::Lock { elided, .. }, Some(_)) = (place, self.objects.as_virtual(*value)) {
                *elided = true;
            }
            *value = self.objects.as_virtual(*value).map_or(self.current(*value), |virtual_object| virtual_object.name);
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
