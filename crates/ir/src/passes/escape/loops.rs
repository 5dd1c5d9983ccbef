//! Virtual objects in loops: the fields that change from one iteration to the next become parameters of the header.

use super::Escape;
use super::objects::{Object, ObjectState, Objects, Slot};
use crate::edit::Editor;
use crate::graph::Known;
use crate::op::Op;
use crate::passes::rewrite::Visitor;
use crate::{Block, Value};

/// What a loop's back edges have to agree with.
#[derive(Clone)]
pub(super) struct Header {
    /// The objects that are the same in every iteration.
    pub objects: Objects,
    /// The fields that its added parameters stand for, in order. Those of `carried` follow.
    varying: Vec<(Value, Slot)>,
    carried: Vec<Carried>,
}

/// A parameter that has been replaced by its fields, since each iteration passes on an object that nothing else refers
/// to.
#[derive(Clone)]
struct Carried {
    header: Block,
    index: usize,
    param: Value,
    origin: Value,
    slots: Vec<Slot>,
}

/// Takes the arguments for these parameters from the current block's jump.
fn take_args(edit: &mut Editor, carried: &[Carried]) -> Vec<Value> {
    let args = edit.graph[edit.block].terminator.jump_args();
    carried.iter().enumerate().map(|(taken, carried)| args.remove(carried.index - taken)).collect()
}

impl Escape<'_> {
    pub(super) fn enter_loop(&mut self, edit: &mut Editor, preheader: Block) {
        let (header, roots) = (edit.block, self.live_in(edit));
        let (mut varying, carried) = (Vec::new(), self.carried_into(edit, preheader, &roots));
        self.at_end(edit, preheader, |escape, edit| {
            let entering = take_args(edit, &carried);
            escape.materialize_terminator(edit);
            let live = escape.objects.reachable(roots.iter().copied());
            for &value in &live {
                if escape.plan.escapes_in_loop.contains(&(header, value)) {
                    escape.materialize(edit, value);
                }
            }
            let planned = escape.plan.varying.iter().filter(|field| field.0 == header && live.contains(&field.1));
            varying = planned.map(|field| (field.1, field.2)).collect();
            for &(value, slot) in &varying {
                if let Some(object) = escape.objects.as_virtual(value)
                    && let Some(content) = object.content(slot)
                {
                    escape.materialize(edit, content);
                }
            }
            varying.retain(|field| escape.objects.as_virtual(field.0).is_some());
            escape.pass_fields(edit, &varying);
            escape.pass_carried(edit, &carried, &entering);
            escape.objects.0.retain(|known| live.contains(&known.0));
        });
        self.objects = self.at_ends[preheader].clone();
        for &(value, slot) in &varying {
            let param = edit.graph.add_param(header, slot.ty());
            self.objects
                .as_virtual_mut(value)
                .expect("only virtual_object objects have varying fields")
                .set(slot, param);
        }
        let objects = self.objects.clone();
        for Carried { param, origin, slots, .. } in &carried {
            edit.graph[header].params.retain(|own| own != param);
            let class = edit.known(*origin).class.expect("an allocation has a class");
            edit.graph[*param].known = Known::exactly(class);
            let fields = slots.iter().map(|&slot| (slot, edit.graph.add_param(header, slot.ty())));
            let fields = fields.collect();
            self.objects.insert(*param, ObjectState::Virtual(Object::new(edit, *origin, class, None, fields)));
        }
        self.headers[header] = Some(Header { objects, varying, carried });
    }

    /// The parameters of the current header whose objects may stay virtual from one iteration to the next.
    fn carried_into(&self, edit: &Editor, preheader: Block, roots: &[Value]) -> Vec<Carried> {
        let (header, graph) = (edit.block, &*edit.graph);
        let mut carried = Vec::new();
        for (index, &param) in graph[header].params.iter().enumerate() {
            let may_be_new = |&from: &Block| {
                let op = self.original[self.original[from].terminator.uses()[index]].op;
                op.allocates() || op == Op::Parameter
            };
            if !self.cfg.predecessors[header][1..].iter().all(may_be_new) {
                continue;
            }
            let Some(entering) = self.mergeable_objects(edit, &[preheader], index, roots) else { continue };
            let first = self.at_ends[preheader].as_virtual(entering[0]);
            let Some(first) = first.filter(|first| first.length.is_none()) else { continue };
            let planned = self.plan.varying.iter().filter(|field| (field.0, field.1) == (header, param));
            let later = planned.map(|field| field.2).filter(|&slot| first.content(slot).is_none());
            let slots = first.fields.iter().map(|field| field.0).chain(later).collect();
            carried.push(Carried { header, index, param, origin: first.origin, slots });
        }
        carried
    }

    /// Adds the fields of `objects` to the current block's jump. If one cannot stand for its parameter, the plan
    /// records that, and the walk is repeated.
    fn pass_carried(&mut self, edit: &mut Editor, carried: &[Carried], objects: &[Value]) {
        for (carried, &value) in carried.iter().zip(objects) {
            self.pass_fields(edit, &carried.slots.iter().map(|&slot| (value, slot)).collect::<Vec<_>>());
        }
        for (Carried { header, param, origin, slots, .. }, &value) in carried.iter().zip(objects) {
            let is_alone = objects.iter().filter(|&&other| other == value).count() == 1;
            match self.objects.as_virtual(value) {
                Some(object) if is_alone && edit.graph[object.origin].op == edit.graph[*origin].op => {
                    for field in object.fields.iter().map(|field| (*header, *param, field.0)) {
                        if !slots.contains(&field.2) && !self.plan.varying.contains(&field) {
                            self.plan.varying.push(field);
                        }
                    }
                }
                _ => {
                    self.plan.kept.insert(*param);
                }
            }
        }
    }

    /// Adds these fields to the current block's jump.
    fn pass_fields(&mut self, edit: &mut Editor, fields: &[(Value, Slot)]) {
        for &(value, slot) in fields {
            // If the object has escaped meanwhile, the walk is repeated, so this copy of the graph need not be valid.
            let Some(object) = self.objects.as_virtual(value) else { continue };
            let content = object.content_or_zero(edit.graph, slot);
            let content = self.materialize(edit, content);
            edit.graph[edit.block].terminator.jump_args().push(content);
        }
    }

    pub(super) fn close_loop(&mut self, edit: &mut Editor, header: Block) {
        let Header { objects, varying, carried } =
            self.headers[header].clone().expect("a header precedes its back edges");
        let next = take_args(edit, &carried);
        self.materialize_terminator(edit);
        self.pass_fields(edit, &varying);
        self.pass_carried(edit, &carried, &next);
        let shared = next.iter().zip(&carried).filter(|(value, _)| objects.get(**value).is_some());
        self.plan.kept.extend(shared.map(|(_, carried)| carried.param));
        for (value, state) in &objects.0 {
            match (state, self.objects.get(*value)) {
                (ObjectState::Virtual(before), Some(ObjectState::Virtual(after))) => {
                    for &(slot, content) in &after.fields {
                        let is_changed =
                            before.content(slot).map(|old| self.current(old)) != Some(self.current(content));
                        if is_changed && !self.plan.varying.contains(&(header, *value, slot)) {
                            self.plan.varying.push((header, *value, slot));
                        }
                    }
                }
                (ObjectState::Virtual(_), Some(ObjectState::Materialized(_))) => {
                    self.plan.escapes_in_loop.insert((header, *value));
                }
                _ => {}
            }
        }
    }
}
