//! Finds the classes that stored profiles name.
//!
//! They are the classes of receivers, so only those whose initialization has begun are listed. A class that is found is only
//! a guess, which the code tests.

use std::sync::LazyLock;

use davit_layout::BasicType;
use davit_loader::{KlassRef, LoaderRef};
use davit_runtime::{Mutator, vm};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ClassName {
    /// The key of the innermost class, or of the innermost array of primitives.
    key: u64,
    dimensions: u8,
}

/// Under its key and its loader, and with no loader the newest class of each key.
type Table = FxHashMap<(u64, Option<LoaderRef>), KlassRef>;

static CLASSES: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);

pub fn add(class: KlassRef) {
    if !class.access.is_abstract() {
        CLASSES.lock().extend([Some(class.loader), None].map(|loader| ((class.key.short(), loader), class)));
    }
}

pub fn forget_dead_classes() {
    CLASSES.lock().retain(|_, class| !class.is_dead());
}

impl ClassName {
    pub fn of(class: KlassRef) -> Self {
        let arrays = std::iter::successors(class.component, |component| component.component);
        Self { key: class.innermost().key.short(), dimensions: arrays.count() as u8 }
    }

    /// The class, which stays loaded for the thread's scope. Of several with one key, `loader`'s own is taken.
    pub fn find(self, thread: &Mutator, loader: LoaderRef) -> Option<KlassRef> {
        use BasicType::*;
        let listed =
            [Some(loader), None].into_iter().find_map(|loader| CLASSES.lock().get(&(self.key, loader)).copied());
        let mut arrays = [Boolean, Byte, Char, Short, Int, Long, Float, Double]
            .into_iter()
            .map(|element| vm().classes.primitive_array(element));
        let innermost = listed.or_else(|| arrays.find(|array| array.key.short() == self.key))?;
        thread.keep_loaded(innermost);
        (0..self.dimensions).try_fold(innermost, |component, _| component.array_type())
    }
}
