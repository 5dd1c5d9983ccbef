//! What the VM shows of itself to the people who run it: heap dumps, thread dumps, deadlocks, counters and statistics.
//!
//! It only reads. Whatever looks at another thread does so through a safepoint's token, and nothing here runs Java
//! code. It uses `runtime` and the crates beneath that, and `jdk` calls it.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic if the stream cannot be written")]

pub mod census;
pub mod counters;
pub mod deadlock;
pub mod heap_dump;
mod out_of_memory;
pub mod statistics;
pub mod thread_dump;

use std::sync::atomic::AtomicBool;

use davit_gc::{Collection, CollectionKind};
use davit_runtime::{Mutator, Observer, World, vm};

use crate::heap_dump::Dumps;

/// Does what the flags ask for around collections, and when memory runs out.
#[derive(Default)]
struct FlagActions {
    dumps: Dumps,
    has_run_out: AtomicBool,
}

/// Comes before the first collection.
pub fn start() {
    davit_runtime::observe(Box::leak(Box::<FlagActions>::default()));
}

impl Observer for FlagActions {
    fn before_marking(&self, caller: &Mutator, world: &World, kind: CollectionKind) {
        if kind == CollectionKind::Full && vm().flags().manageable().heap_dump_before_full_gc {
            self.dumps.write_for_full_collection(caller, world);
        }
    }

    fn collected(&self, caller: &Mutator, world: &World, collection: &Collection) {
        if collection.kind == CollectionKind::Full && vm().flags().manageable().heap_dump_after_full_gc {
            self.dumps.write_for_full_collection(caller, world);
        }
    }

    fn out_of_memory(&self, thread: &mut Mutator, message: &str) {
        out_of_memory::act(thread, message, &self.has_run_out, &self.dumps);
    }
}
