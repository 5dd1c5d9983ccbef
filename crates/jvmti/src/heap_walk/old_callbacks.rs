//! The callbacks of the walks of JVMTI 1.0.

use std::ops::ControlFlow::{self, Break, Continue};

use davit_runtime::Obj;

use super::Walk;
use super::graph::{Kind, Source, Visitor};
use crate::method_ids;

// Values of `jvmtiIterationControl`.
const ABORT: i32 = 0;
const CONTINUE: i32 = 1;

pub type ObjectCallback = extern "C" fn(i64, i64, *mut i64, usize) -> i32;
pub type RootCallback = extern "C" fn(i32, i64, i64, *mut i64, usize) -> i32;
pub type StackCallback = extern "C" fn(i32, i64, i64, *mut i64, i64, i32, usize, i32, usize) -> i32;
pub type ReferenceCallback = extern "C" fn(i32, i64, i64, *mut i64, i64, i32, usize) -> i32;

/// Reports an object, if its tag suits `filter`, which is a `jvmtiHeapObjectFilter`.
pub fn iterate(walk: &mut Walk, object: Obj<'_>, filter: i32, callback: ObjectCallback) -> ControlFlow<()> {
    if filter & if walk.tags.get(object) == 0 { 2 } else { 1 } == 0 {
        return Continue(());
    }
    match walk.with_tag(object, |walk, tag| callback(walk.class_tag(object), object.size() as i64, tag, walk.user_data))
    {
        ABORT => Break(()),
        _ => Continue(()),
    }
}

pub struct Reporter<'t, 's> {
    pub walk: Walk<'t, 's>,
    pub root: Option<RootCallback>,
    pub stack: Option<StackCallback>,
    pub reference: Option<ReferenceCallback>,
}

impl Visitor for Reporter<'_, '_> {
    fn reference(&mut self, kind: Kind, source: Source<'_>, target: Obj<'_>) -> ControlFlow<(), bool> {
        // The kinds of root were numbered from one, and a superclass had no kind of its own.
        let kind = if kind == Kind::Superclass { Kind::Class as i32 } else { kind as i32 % 20 };
        let (class_tag, size, data) = (self.walk.class_tag(target), target.size() as i64, self.walk.user_data);
        let control = self.walk.with_tag(target, |walk, tag| match source {
            Source::Root => self.root.map(|callback| callback(kind, class_tag, size, tag, data)),
            Source::Stack(place) => self.stack.map(|callback| {
                let thread_tag = place.thread.map_or(0, |thread| walk.tags.get(thread));
                callback(
                    kind,
                    class_tag,
                    size,
                    tag,
                    thread_tag,
                    place.depth,
                    place.method.map_or(0, method_ids::of),
                    place.slot,
                    data,
                )
            }),
            Source::Object(holder, index) => {
                self.reference.map(|callback| callback(kind, class_tag, size, tag, walk.tags.get(holder), index, data))
            }
        });
        match control.unwrap_or(CONTINUE) {
            ABORT => Break(()),
            control => Continue(control == CONTINUE && self.reference.is_some()),
        }
    }
}
