//! Walks of the heap, which show an agent each object or each reference while the world is stopped.
//!
//! The agent's callbacks run on the walking thread, which stays in the VM. They see tags and sizes, never objects. It
//! uses `error`, `tags`, `method_ids` and `threads`.

pub mod callbacks;
mod fields;
pub mod graph;
pub mod old_callbacks;

use davit_runtime::{Mutator, Obj, mirror};

pub use self::fields::FieldIndices;
use crate::tags::Tags;

/// What every walk needs. The environment's tags are locked throughout.
pub struct Walk<'t, 's> {
    pub caller: &'t Mutator<'s>,
    pub tags: &'t mut Tags,
    pub user_data: usize,
}

impl Walk<'_, '_> {
    fn class_tag(&self, object: Obj<'_>) -> i64 {
        mirror::existing(self.caller, object.klass()).map_or(0, |class| self.tags.get(class))
    }

    /// Lends an object's tag to a callback, which may change it.
    fn with_tag<R>(&mut self, object: Obj<'_>, callback: impl FnOnce(&mut Self, *mut i64) -> R) -> R {
        let earlier = self.tags.get(object);
        let mut tag = earlier;
        let result = callback(self, &raw mut tag);
        if tag != earlier {
            self.tags.set(self.caller, object, tag);
        }
        result
    }
}
