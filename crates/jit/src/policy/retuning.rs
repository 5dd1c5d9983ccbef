//! Changing the thresholds while the program runs.
//!
//! A method's limits only say when the policy looks at it next, and each look sets them anew. So it is enough to bring
//! forward those that are now too late.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use davit_loader::{KlassRef, MethodRef};
use davit_runtime::{Mutator, vm};

use super::policy;
use crate::options::settings;

/// Whether the limits that the loader gives new methods are out of date.
static HAS_CHANGED: AtomicBool = AtomicBool::new(false);

/// Reads the thresholds from the flags again. The mutator keeps classes from being unloaded meanwhile.
pub fn apply(_: &Mutator) {
    if settings().update_thresholds(&vm().options) {
        HAS_CHANGED.store(true, SeqCst);
        vm().classes.classes().into_iter().for_each(lower_limits);
    }
}

/// Comes before the first of the class's methods runs.
pub fn admit(class: KlassRef) {
    if HAS_CHANGED.load(SeqCst) {
        lower_limits(class);
    }
}

fn lower_limits(class: KlassRef) {
    let earliest = settings().earliest_thresholds();
    let mut records = policy().records.lock();
    for method in class.methods().map(MethodRef::runnable) {
        method.header.back_edge_limit.fetch_min(earliest.iterations, Relaxed);
        if records.get(method).is_some() {
            records.publish(method);
        } else {
            method.header.invocation_limit.fetch_min(earliest.next_look(0, 0), Relaxed);
        }
    }
}
