//! Makes one ordering of a protocol weaker than its source says, to show that the models would notice.

use std::collections::BTreeSet;
use std::panic::Location;
use std::process::Command;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::{LazyLock, Mutex};

const VARIABLE: &str = "DAVIT_WEAKENED_ORDERING";

/// The weakening of this process, as in `safepoint.rs:21 Relaxed`.
static WEAKENING: LazyLock<Option<String>> = LazyLock::new(|| std::env::var(VARIABLE).ok());
/// Each weakening that the models have come across.
static POSSIBLE: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// The ordering to use where the source has `written`. `partial` is the strongest short of `SeqCst` that suits there.
#[track_caller]
pub fn chosen(written: Ordering, partial: Ordering) -> Ordering {
    let place = Location::caller();
    let Some((_, file)) = place.file().split_once("src/protocol/") else { return written };
    let one_step_weaker: &[Ordering] = match written {
        Relaxed => &[],
        SeqCst => &[partial],
        AcqRel => &[Acquire, Release],
        _ => &[Relaxed],
    };
    for &weaker in one_step_weaker {
        let name = format!("{file}:{} {weaker:?}", place.line());
        if WEAKENING.as_ref() == Some(&name) {
            return weaker;
        }
        POSSIBLE.lock().unwrap().insert(name);
    }
    written
}

/// Runs the models, and then has the same test run them again with each ordering of these files weakened in turn.
/// Each such run has a process of its own, since a model that fails may abort.
pub fn check(files: &[&str], models: &[fn()]) {
    for &model in models {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(3);
        builder.check(model);
    }
    if WEAKENING.is_some() {
        return;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let is_ours = |name: &&String| files.iter().any(|file| name.starts_with(file));
    let weakenings: Vec<_> = POSSIBLE.lock().unwrap().iter().filter(is_ours).cloned().collect();
    assert!(!weakenings.is_empty(), "the models reach no ordering of {files:?}");
    let goes_unnoticed = |weakening: &&String| {
        let mut run = Command::new(std::env::current_exe().unwrap());
        run.args(["--exact", &test])
            .env(VARIABLE, weakening)
            .env("RUST_BACKTRACE", "0")
            .output()
            .unwrap()
            .status
            .success()
    };
    let unnoticed: Vec<_> = weakenings.iter().filter(goes_unnoticed).collect();
    assert!(unnoticed.is_empty(), "of {} weakenings, no model fails with {unnoticed:?}", weakenings.len());
}
