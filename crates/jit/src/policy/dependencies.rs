//! Which code assumes what, and the events that can make an assumption false.

use std::collections::BTreeMap;
use std::sync::Arc;

use davit_loader::KlassRef;
use davit_runtime::{Handle, Mutator};
use rustc_hash::FxHashMap;

use super::{invalidate, policy};
use crate::code::Code;
use crate::code::assumptions::{Assumption, Subject};

/// The code that assumes something about each subject, by its id.
#[derive(Default)]
pub struct Dependencies(FxHashMap<Subject, BTreeMap<u32, Arc<Code>>>);

impl Dependencies {
    pub fn add(&mut self, code: &Arc<Code>) {
        for assumption in &code.assumptions {
            self.0.entry(assumption.subject()).or_default().insert(code.id, code.clone());
        }
    }

    /// Stops checking what the code assumes.
    pub fn remove(&mut self, code: &Code) {
        for subject in code.assumptions.iter().map(Assumption::subject) {
            let Some(dependents) = self.0.get_mut(&subject) else { continue };
            dependents.remove(&code.id);
            if dependents.is_empty() {
                self.0.remove(&subject);
            }
        }
    }
}

/// Invalidates the code with an assumption about `subjects` that `is_broken`.
fn check(
    thread: &mut Mutator,
    subjects: impl Iterator<Item = Subject> + Clone,
    why: &str,
    is_broken: impl Fn(&Mutator, &Code, &Assumption) -> bool,
) {
    let find_broken = |thread: &Mutator| {
        let (dependencies, mut broken) = (policy().dependencies.lock(), Vec::new());
        for subject in subjects.clone() {
            for code in dependencies.0.get(&subject).into_iter().flat_map(BTreeMap::values) {
                if code.assumptions.iter().any(|it| it.subject() == subject && is_broken(thread, code, it)) {
                    broken.push(code.clone());
                }
            }
        }
        broken
    };
    if !find_broken(thread).is_empty() {
        invalidate::invalidate(thread, why, find_broken);
    }
}

pub fn check_new_class(thread: &mut Mutator, class: KlassRef) {
    if !class.access.is_abstract() && !class.is_interface() {
        check(thread, class.ancestry().map(Subject::Class), "a new subclass", |_, _, assumption| {
            !assumption.admits(class)
        });
    }
}

pub fn check_call_site(thread: &mut Mutator, call_site: Handle) {
    let subject = std::iter::once(Subject::CallSite(thread.identity_hash(thread.get(call_site))));
    check(thread, subject, "a call site changed", |thread, code, assumption| !assumption.holds(thread, code));
}

/// Code that is installed later needs no check, since its frames begin by reading the state.
pub fn check_closed_scope(thread: &mut Mutator, scope: KlassRef) {
    check(thread, scope.ancestry().map(Subject::Class), "a shared arena was closed", |_, _, assumption| {
        matches!(assumption, Assumption::ScopesStayOpen(_))
    });
}
