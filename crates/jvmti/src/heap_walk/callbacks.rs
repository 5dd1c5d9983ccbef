//! The callbacks of `FollowReferences` and `IterateThroughHeap`, with their filters.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ptr;

use davit_layout::BasicType;
use davit_layout::object::ELEMENTS_OFFSET;
use davit_loader::KlassRef;
use davit_runtime::known::{string, thread};
use davit_runtime::{Obj, strings};

use super::graph::{Kind, Source, Visitor};
use super::{FieldIndices, Walk};
use crate::method_ids;

const VISIT_OBJECTS: i32 = 0x100;
const VISIT_ABORT: i32 = 0x8000;

/// A `jvmtiHeapReferenceInfo`, each of whose fields starts a word of its own.
type Info = [i64; 8];

/// The start of a `jvmtiHeapCallbacks`. Nearly all take the class's tag, the size and the tag's address.
#[repr(C)]
pub struct Callbacks {
    object: Option<extern "C" fn(i64, i64, *mut i64, i32, usize) -> i32>,
    reference: Option<extern "C" fn(Kind, *const Info, i64, i64, i64, *mut i64, *mut i64, i32, usize) -> i32>,
    primitive_field: Option<extern "C" fn(Kind, *const Info, i64, *mut i64, u64, i32, usize) -> i32>,
    primitive_array: Option<extern "C" fn(i64, i64, *mut i64, i32, i32, *const u8, usize) -> i32>,
    string: Option<extern "C" fn(i64, i64, *mut i64, *const u16, i32, usize) -> i32>,
}

/// Which objects are reported. The others are walked through all the same.
#[derive(Clone, Copy)]
pub struct Filter {
    /// The `JVMTI_HEAP_FILTER` bits, each of which leaves objects out.
    pub bits: i32,
    /// Instances of its subclasses are left out too.
    pub class: Option<KlassRef>,
}

pub struct Reporter<'t, 's> {
    pub walk: Walk<'t, 's>,
    pub callbacks: &'t Callbacks,
    pub filter: Filter,
    pub fields: FieldIndices,
}

fn go_on(control: i32) -> ControlFlow<()> {
    if control & VISIT_ABORT == 0 { Continue(()) } else { Break(()) }
}

/// A `jvmtiPrimitiveType`, which is the letter of a descriptor.
fn type_code(primitive: BasicType) -> i32 {
    b"ZBCSIJFD"[primitive as usize].into()
}

fn length_of(object: Obj<'_>) -> i32 {
    object.element_type().map_or(-1, |_| object.length() as i32)
}

fn info(words: &[i64]) -> Info {
    std::array::from_fn(|index| words.get(index).copied().unwrap_or(0))
}

impl Reporter<'_, '_> {
    fn admits(&self, object: Obj<'_>) -> bool {
        let own = if self.walk.tags.get(object) == 0 { 0x8 } else { 0x4 };
        let of_class = if self.walk.class_tag(object) == 0 { 0x20 } else { 0x10 };
        self.filter.class.is_none_or(|class| class == object.klass()) && self.filter.bits & (own | of_class) == 0
    }

    /// Reports an object of an iteration, and then its primitive values.
    pub fn iterate(&mut self, object: Obj<'_>) -> ControlFlow<()> {
        if !self.admits(object) {
            return Continue(());
        }
        if let Some(callback) = self.callbacks.object {
            go_on(self.walk.with_tag(object, |walk, tag| {
                callback(walk.class_tag(object), object.size() as i64, tag, length_of(object), walk.user_data)
            }))?;
        }
        self.primitives(object)
    }

    fn primitives(&mut self, object: Obj<'_>) -> ControlFlow<()> {
        let (class_tag, size, user_data) = (self.walk.class_tag(object), object.size() as i64, self.walk.user_data);
        if let Some(callback) = self.callbacks.primitive_field {
            for &(field, index) in self.fields.of(object).iter().filter(|(it, _)| it.basic_type != BasicType::Reference)
            {
                let kind = if field.access.is_static() { Kind::StaticField } else { Kind::Field };
                // SAFETY: the field lies in the object.
                let value = unsafe { object.read_slot(field.offset as usize, field.basic_type) };
                let (info, code) = (info(&[index.into()]), type_code(field.basic_type));
                go_on(
                    self.walk.with_tag(object, |_, tag| callback(kind, &info, class_tag, tag, value, code, user_data)),
                )?;
            }
        }
        if let Some(callback) = self.callbacks.string.filter(|_| string::CLASS.is_instance(object)) {
            let units: Vec<_> = strings::units(object).collect();
            let (units, count) = (units.as_ptr(), units.len() as i32);
            go_on(self.walk.with_tag(object, |_, tag| callback(class_tag, size, tag, units, count, user_data)))?;
        }
        let element = object.element_type().filter(|&element| element != BasicType::Reference);
        if let Some((callback, element)) = self.callbacks.primitive_array.zip(element) {
            let (count, code, elements) =
                (length_of(object), type_code(element), object.raw().field(ELEMENTS_OFFSET as usize));
            go_on(
                self.walk.with_tag(object, |_, tag| callback(class_tag, size, tag, count, code, elements, user_data)),
            )?;
        }
        Continue(())
    }

    fn describe(&self, kind: Kind, source: Source<'_>) -> Option<Info> {
        match source {
            Source::Root | Source::Object(_, -1) => None,
            Source::Object(_, index) => Some(info(&[index.into()])),
            Source::Stack(place) => {
                let (tag, id) = place.thread.map_or((0, 0), |it| (self.walk.tags.get(it), it.get(&thread::ID)));
                let method = place.method.map_or(0, |method| method_ids::of(method) as i64);
                let words = [tag, id, place.depth.into(), method, place.location, place.slot.into()];
                Some(info(&words[..if kind == Kind::StackLocal { 6 } else { 4 }]))
            }
        }
    }
}

impl Visitor for Reporter<'_, '_> {
    fn reference(&mut self, kind: Kind, source: Source<'_>, target: Obj<'_>) -> ControlFlow<(), bool> {
        let Some(callback) = self.callbacks.reference.filter(|_| self.admits(target)) else { return Continue(true) };
        let info = self.describe(kind, source);
        let info = info.as_ref().map_or(ptr::null(), ptr::from_ref);
        let call = |walk: &mut Walk, tag, holder_class_tag, holder_tag| {
            let (class_tag, size) = (walk.class_tag(target), target.size() as i64);
            callback(kind, info, class_tag, holder_class_tag, size, tag, holder_tag, length_of(target), walk.user_data)
        };
        let control = self.walk.with_tag(target, |walk, tag| match source {
            Source::Object(holder, _) => {
                let class_tag = walk.class_tag(holder);
                if holder == target {
                    call(walk, tag, class_tag, tag)
                } else {
                    walk.with_tag(holder, |walk, holder_tag| call(walk, tag, class_tag, holder_tag))
                }
            }
            Source::Root | Source::Stack(_) => call(walk, tag, 0, ptr::null_mut()),
        });
        go_on(control)?;
        Continue(control & VISIT_OBJECTS != 0)
    }

    fn object(&mut self, object: Obj<'_>) -> ControlFlow<()> {
        if self.admits(object) { self.primitives(object) } else { Continue(()) }
    }
}
