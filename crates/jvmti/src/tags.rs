//! The numbers that one environment has given to objects.
//!
//! Objects move, so the key is the identity hash, which tagging assigns. An object that has none is not tagged.

use davit_gc::Global;
use davit_runtime::{Mutator, Obj, vm};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Fewer buckets than this are not worth a sweep.
const MIN_SWEPT: usize = 1 << 12;

#[derive(Default)]
pub struct Tags {
    /// The roots are weak.
    buckets: FxHashMap<i32, SmallVec<[(Global, i64); 1]>>,
    buckets_after_sweep: usize,
    /// Whether the agent wants to be told of the tagged objects that die.
    pub keeps_freed: bool,
    freed: Vec<i64>,
}

impl Tags {
    /// Zero for no tag.
    pub fn get(&self, object: Obj<'_>) -> i64 {
        let bucket = object.existing_hash().and_then(|hash| self.buckets.get(&hash));
        let entry = bucket.and_then(|bucket| bucket.iter().find(|(root, _)| root.get() == Some(object.raw())));
        entry.map_or(0, |&(_, tag)| tag)
    }

    pub fn set(&mut self, thread: &Mutator, object: Obj<'_>, tag: i64) {
        if self.buckets.len() > 2 * self.buckets_after_sweep + MIN_SWEPT {
            self.sweep();
        }
        let bucket = self.buckets.entry(thread.identity_hash(object)).or_default();
        match (bucket.iter().position(|(root, _)| root.get() == Some(object.raw())), tag) {
            (None, 0) => {}
            (None, _) => bucket.push((Global::new(vm().heap.roots().weak(), Some(object.live())), tag)),
            (Some(index), 0) => _ = bucket.swap_remove(index),
            (Some(index), _) => bucket[index].1 = tag,
        }
    }

    /// Each tagged object that is alive.
    pub fn all<'t>(&self, thread: &'t Mutator) -> impl Iterator<Item = (Obj<'t>, i64)> {
        self.buckets.values().flatten().filter_map(|(root, tag)| Some((thread.load_root(root)?, *tag)))
    }

    fn sweep(&mut self) {
        self.buckets.retain(|_, bucket| {
            bucket.retain(|(root, tag)| {
                let is_alive = root.get().is_some();
                if !is_alive && self.keeps_freed {
                    self.freed.push(*tag);
                }
                is_alive
            });
            !bucket.is_empty()
        });
        self.buckets_after_sweep = self.buckets.len();
    }

    /// The tags of the objects that have died since this was last asked. The caller's state keeps collections away.
    pub fn take_freed(&mut self, _: &Mutator) -> Vec<i64> {
        self.sweep();
        std::mem::take(&mut self.freed)
    }
}
