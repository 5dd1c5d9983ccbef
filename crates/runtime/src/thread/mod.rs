//! Threads and their stacks, and who may touch which part of them.
//!
//! | Type | Holds | Who may touch it |
//! | --- | --- | --- |
//! | [`ThreadShared`] | Status, the events that wake it, OS ids | Anyone |
//! | [`LockOwner`] | The number and the queue place by which monitors know a thread | Anyone |
//! | [`JavaStack`] | Frames, handles, held locks, the allocation buffer | Its runner, or the holder of a [`Stopped`] |
//! | [`OsThread`] | The `JNIEnv`, critical sections, which stack is mounted | That OS thread |
//!
//! An OS thread starts on a stack of its own, and may mount a [fiber]'s on top. It acts through a [`Mutator`] while it
//! may touch the heap, and through an [`InNative`] while it may not. Whatever can collect takes `&mut Mutator`, so no
//! object borrowed from one outlives a collection.
//!
//! Nothing here allocates in the heap or runs Java code. It uses `protocol`, `vm` and `object`.

mod contention;
pub mod fiber;
mod frame;
mod handle;
mod lock_owner;
mod mutator;
mod os_thread;
pub mod registry;
mod shared;
mod stack;
mod stop;
pub mod stub_support;
mod suspension;
pub(crate) mod tracing;
mod value;
mod walk;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use parking_lot::{Condvar, Mutex};

pub use self::contention::ContentionCounts;
pub use self::frame::{CompiledRun, Frame, FrameKind};
pub use self::handle::{Handle, HandleMark, Permanent};
pub use self::lock_owner::LockOwner;
pub(crate) use self::lock_owner::Wait;
pub use self::mutator::{InNative, Mutator, Result, Thrown};
pub use self::os_thread::OsThread;
pub use self::shared::{Status, ThreadShared};
pub(crate) use self::stack::{DeepHold, RESERVED_SLOTS};
pub use self::stack::{JavaStack, SLOTS_RESERVE, StackId};
pub use self::stop::{Stopped, World, has_ended};
pub use self::value::{Value, narrow};
pub(crate) use self::walk::{Activations, Tracer};
pub use self::walk::{CompiledFrames, InterpretedFrames, JavaFrame, is_privileged_call, is_transparent, shows_locals};
use crate::protocol::safepoint::Rendezvous;
pub(crate) use os_thread::Contest;

/// What all threads have in common.
struct Threads {
    /// A thread must be safe while it waits for this lock, since the holder may be waiting for it to stop.
    registry: Mutex<registry::Registry>,
    thread_ended: Condvar,
    rendezvous: Rendezvous,
    /// From then on, no stopped thread is released. It is set under the registry's lock.
    has_ended: AtomicBool,
    lock_owners: Mutex<lock_owner::Owners>,
    fibers: fiber::pool::Pool,
    times_contention: AtomicBool,
    interpreted_frames: &'static dyn InterpretedFrames,
    compiled_frames: &'static dyn CompiledFrames,
}

static THREADS: OnceLock<Threads> = OnceLock::new();

#[inline]
fn threads() -> &'static Threads {
    THREADS.get().expect("the VM has been started")
}

/// Comes before the first thread is attached.
pub(crate) fn start(interpreted_frames: &'static dyn InterpretedFrames, compiled_frames: &'static dyn CompiledFrames) {
    THREADS.get_or_init(|| Threads {
        registry: Mutex::default(),
        thread_ended: Condvar::new(),
        rendezvous: Rendezvous::default(),
        has_ended: AtomicBool::new(false),
        lock_owners: Mutex::default(),
        fibers: Default::default(),
        times_contention: AtomicBool::new(false),
        interpreted_frames,
        compiled_frames,
    });
}
