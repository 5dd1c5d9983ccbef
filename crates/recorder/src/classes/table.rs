//! What the recorder knows of classes, for as long as they are loaded.

use std::sync::LazyLock;

use davit_loader::KlassRef;
use davit_runtime::{Observer, World, observe};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::{FxHashMap, FxHashSet};

/// The JDK takes a type with an id below 500 for one of the VM's. The primitive types have those from here on.
pub const FIRST_PRIMITIVE_ID: u64 = 1000;
const FIRST_CLASS_ID: u64 = 1024;

#[derive(Default)]
pub struct Table {
    ids: FxHashMap<KlassRef, u64>,
    ids_given: u64,
    /// How many of the event classes that had an id are gone. When this changes, the JDK drops their types.
    pub unloaded_event_classes: u64,
    /// The event classes of which the JDK has yet to be told.
    pub(super) deferred: Vec<KlassRef>,
    /// The classes that have the JDK's code for recording.
    pub(super) instrumented: FxHashSet<KlassRef>,
}

struct Unloading;

static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(|| {
    observe(&Unloading);
    Mutex::default()
});

/// Its holder does not stop for a safepoint.
pub fn lock() -> MutexGuard<'static, Table> {
    TABLE.lock()
}

/// The number by which recordings know a class, and the type of its events. It is never used again.
pub fn id_of(class: KlassRef) -> u64 {
    let Table { ids, ids_given, .. } = &mut *lock();
    *ids.entry(class).or_insert_with(|| {
        *ids_given += 1;
        FIRST_CLASS_ID + *ids_given
    })
}

impl Observer for Unloading {
    fn forget_dead_classes(&self, _: &World) {
        let table = &mut *lock();
        let dead = table.ids.extract_if(|class, _| class.is_dead());
        table.unloaded_event_classes += dead.filter(|(class, _)| class.is_event).count() as u64;
        table.deferred.retain(|class| !class.is_dead());
        table.instrumented.retain(|class| !class.is_dead());
    }
}
