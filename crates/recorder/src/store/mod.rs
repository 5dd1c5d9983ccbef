//! The way of events from the threads that commit them to a chunk.
//!
//! Java code writes into a buffer of its platform thread, and the VM straight into the one [`Store`], which also takes
//! over full buffers. From there the [`repository`] moves batches to a chunk, or keeps the newest in memory.
//!
//! An event names constants by their ids. Each constant is encoded when it is first named in an *epoch*, so nothing of
//! a class is needed once it is unloaded. An epoch ends with its chunk, while the world is stopped, and Java code then
//! writes anew any event that it had begun.
//!
//! Whoever holds the store's lock may touch the heap and does not stop for a safepoint, so a thread that has stopped the
//! world can take it too. It uses `format` and `classes`.

pub mod buffer;
pub mod constants;
pub mod repository;
pub mod stack_trace;
pub mod threads;
pub mod value;
pub mod writer;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use davit_runtime::{Mutator, Observer, World, observe};
use parking_lot::{Mutex, MutexGuard};

use self::buffer::Buffer;
use self::constants::Constants;
use crate::format::chunk::Batch;

/// What has yet to go to the repository.
#[derive(Default)]
pub struct Store {
    pub events: Vec<u8>,
    pub constants: Constants,
    buffers: Vec<Arc<Buffer>>,
    /// The size at which a thread that adds more takes a batch to the repository.
    limit: usize,
}

static STORE: LazyLock<Mutex<Store>> = LazyLock::new(|| {
    observe(&Unloading);
    Mutex::default()
});

static EPOCH: AtomicU64 = AtomicU64::new(1);

pub fn lock<'t>(_: &'t Mutator) -> MutexGuard<'t, Store> {
    STORE.lock()
}

/// It does not change while the caller has its mutator.
pub fn epoch(_: &Mutator) -> u64 {
    EPOCH.load(Relaxed)
}

struct Unloading;

impl Observer for Unloading {
    fn forget_dead_classes(&self, _: &World) {
        STORE.lock().constants.forget_addresses();
    }
}

impl Store {
    pub fn is_full(&self) -> bool {
        self.events.len() + self.constants.size() > self.limit
    }

    /// Takes over what Java code has committed, and drops the buffers of the threads that have ended.
    fn drain_buffers(&mut self) {
        self.buffers.retain_mut(|buffer| {
            let has_thread = Arc::get_mut(buffer).is_none();
            buffer.drain(&mut self.events);
            has_thread
        });
    }

    fn take_batch(&mut self) -> Batch {
        self.drain_buffers();
        let (pool_count, pools) = self.constants.take_pools();
        Batch { events: std::mem::take(&mut self.events), pool_count, pools }
    }
}

/// Returns the epoch's last batch. Later ones need none of the earlier constants.
fn end_epoch(thread: &mut Mutator) -> Batch {
    // A debugger may have suspended the thread that is waited for.
    let patience = Instant::now() + Duration::from_secs(1);
    loop {
        let batch = thread.stop_the_world_to("FlightRecorder", |thread, world| {
            if !writer::can_end_epoch(world) && Instant::now() < patience {
                return None;
            }
            let mut store = lock(thread);
            let batch = store.take_batch();
            store.constants.forget_all();
            EPOCH.fetch_add(1, Relaxed);
            writer::begin_epoch(thread, world, &store.buffers);
            Some(batch)
        });
        if let Some(batch) = batch {
            writer::empty_string_cache(thread);
            return batch;
        }
        thread.in_native(|| std::thread::sleep(Duration::from_micros(200)));
    }
}
