//! The fields that JDK 17 keeps in `java.lang.Thread`, and later releases in its `holder`.

use super::known::thread::CLASS;
use super::known::{FieldValue, KnownClass, KnownField};
use super::{Obj, Primitive, Reference};
use crate::vm::release;

static HOLDER_CLASS: KnownClass = KnownClass::new("java/lang/Thread$FieldHolder");
static HOLDER: KnownField<Reference> = CLASS.field("holder");

pub static STATUS: ThreadField<i32> = ThreadField::new("threadStatus");
pub static DAEMON: ThreadField<bool> = ThreadField::new("daemon");
pub static PRIORITY: ThreadField<i32> = ThreadField::new("priority");
pub static STACK_SIZE: ThreadField<i64> = ThreadField::new("stackSize");
pub static GROUP: ThreadField<Reference> = ThreadField::new("group");

/// A thread with no holder, which is virtual or not yet constructed, reads as zero and ignores writes.
pub struct ThreadField<T> {
    direct: KnownField<T>,
    held: KnownField<T>,
}

impl<T: FieldValue> ThreadField<T> {
    const fn new(name: &'static str) -> Self {
        Self { direct: CLASS.field(name), held: HOLDER_CLASS.field(name) }
    }

    fn locate<'t>(&self, thread: Obj<'t>) -> Option<(Obj<'t>, &KnownField<T>)> {
        if release::VIRTUAL_THREADS.holds() {
            Some((thread.reference(&HOLDER)?, &self.held))
        } else {
            Some((thread, &self.direct))
        }
    }
}

impl<T: Primitive + Default> ThreadField<T> {
    pub fn get(&self, thread: Obj<'_>) -> T {
        self.locate(thread).map(|(holder, field)| holder.get(field)).unwrap_or_default()
    }

    pub fn set(&self, thread: Obj<'_>, value: T) {
        if let Some((holder, field)) = self.locate(thread) {
            holder.set(field, value);
        }
    }
}

impl ThreadField<Reference> {
    pub fn reference<'t>(&self, thread: Obj<'t>) -> Option<Obj<'t>> {
        self.locate(thread).and_then(|(holder, field)| holder.reference(field))
    }
}
