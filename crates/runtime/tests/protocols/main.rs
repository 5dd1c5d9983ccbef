//! A model check of `src/protocol`, whose files are compiled here against `loom`.
//!
//! Each test explores its models with up to three preemptions, and then shows that every ordering in its files is needed:
//! made one step weaker, some model fails.

#![allow(dead_code, reason = "the runtime uses more of the protocols than the models do")]

#[path = "../../src/protocol/event.rs"]
mod event;
#[path = "../../src/protocol/monitor.rs"]
mod monitor;
#[path = "../../src/protocol/safepoint.rs"]
mod safepoint;
#[path = "../../src/protocol/thin_lock.rs"]
mod thin_lock;

mod locking;
mod primitives;
mod stopping;
mod weakening;

use loom::cell::UnsafeCell;

/// Memory that only the protocol guards. `loom` fails a model in which two accesses to it are not ordered.
#[derive(Default)]
struct Guarded(UnsafeCell<u32>);

// SAFETY: `loom` runs one thread at a time, and checks each access before it is made.
unsafe impl Sync for Guarded {}

impl Guarded {
    /// Adds one, and returns the sum.
    fn touch(&self) -> u32 {
        // SAFETY: `loom` has checked that no other access is under way.
        self.0.with_mut(|count| unsafe {
            *count += 1;
            *count
        })
    }
}

#[test]
fn safepoints_and_handshakes() {
    weakening::check(&["safepoint.rs"], stopping::MODELS);
}

#[test]
fn monitors() {
    weakening::check(&["monitor.rs", "thin_lock.rs"], locking::MODELS);
}
