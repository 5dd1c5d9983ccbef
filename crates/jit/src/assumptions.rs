//! What optimized code assumes about the rest of the program, and the events that can make it false.
//!
//! Only a class whose initialization has begun can have instances, so the others do not count as subclasses yet.

use davit_ir::ObjectId;
use davit_loader::{KlassRef, MethodRef, State};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::{Handle, Reference, Thread};

use crate::code::Code;
use crate::{invalidate, jit};

pub static CALL_SITE: KnownClass = KnownClass::new("java/lang/invoke/CallSite");
static TARGET: KnownField<Reference> = CALL_SITE.field("target");

/// A hierarchy with more classes than this is not searched.
const SEARCH_LIMIT: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub enum Assumption {
    /// Every instance of `bound` has `target` at `index` in its vtable.
    UniqueTarget {
        bound: KlassRef,
        index: u32,
        target: MethodRef,
    },
    /// Every instance of the class is of exactly that class.
    NoSubclass(KlassRef),
    /// No other thread closes a memory scope of this class, so its state need not be read for each access.
    ScopesStayOpen(KlassRef),
    CallSiteTarget {
        site: ObjectId,
        target: ObjectId,
    },
}

/// The classes that instances of `bound` can have, unless there are too many to look at.
pub fn instantiable(bound: KlassRef) -> impl Iterator<Item = Option<KlassRef>> {
    let (mut work, mut seen) = (vec![bound], 0);
    let classes = std::iter::from_fn(move || {
        let class = work.pop()?;
        seen += 1;
        work.extend(class.subtypes());
        Some((seen <= SEARCH_LIMIT).then_some(class))
    });
    classes.filter(|class| {
        class.is_none_or(|class| class.state() >= State::BeingInitialized && !class.access.is_abstract())
    })
}

impl Assumption {
    /// The class under which the ledger lists it.
    pub fn subject(&self) -> KlassRef {
        match *self {
            Self::UniqueTarget { bound, .. } | Self::NoSubclass(bound) | Self::ScopesStayOpen(bound) => bound,
            Self::CallSiteTarget { .. } => CALL_SITE.get(),
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        if let Self::CallSiteTarget { site, target } = *self { Some([site, target]) } else { None }
            .into_iter()
            .flatten()
    }

    /// Whether it allows instances of a subclass of its subject.
    pub fn admits(&self, class: KlassRef) -> bool {
        match *self {
            Self::UniqueTarget { index, target, .. } => class.vtable()[index as usize] == target,
            Self::NoSubclass(only) => class == only,
            Self::ScopesStayOpen(_) | Self::CallSiteTarget { .. } => true,
        }
    }

    pub fn holds(&self, thread: &Thread, code: &Code) -> bool {
        let Self::CallSiteTarget { site, target } = *self else {
            return instantiable(self.subject()).all(|class| class.is_some_and(|class| self.admits(class)));
        };
        let object = |object| thread.load_root(Option::unwrap(code.objects[object]).root);
        object(site).and_then(|site| site.reference(&TARGET)) == object(target)
    }
}

/// Invalidates the code with an assumption about `subjects` that `is_broken`.
fn check(
    thread: &mut Thread,
    subjects: impl Iterator<Item = KlassRef> + Clone,
    why: &str,
    is_broken: impl Fn(&Thread, &Code, &Assumption) -> bool,
) {
    let victims = |thread: &Thread, ledger: &crate::ledger::Ledger| {
        let mut victims = Vec::new();
        for subject in subjects.clone() {
            let breaks =
                |code: &&Code| code.assumptions.iter().any(|it| it.subject() == subject && is_broken(thread, code, it));
            victims.extend(ledger.dependents.get(&subject).into_iter().flatten().copied().filter(breaks));
        }
        victims
    };
    if !victims(thread, &jit().ledger.lock()).is_empty() {
        invalidate::invalidate(thread, why, victims);
    }
}

pub fn check_new_class(thread: &mut Thread, class: KlassRef) {
    if !class.access.is_abstract() && !class.is_interface() {
        check(thread, class.ancestry(), "a new subclass", |_, _, assumption| !assumption.admits(class));
    }
}

pub fn check_call_site(thread: &mut Thread, _call_site: Handle) {
    let subject = std::iter::once(CALL_SITE.get());
    check(thread, subject, "a call site changed", |thread, code, assumption| {
        matches!(assumption, Assumption::CallSiteTarget { .. }) && !assumption.holds(thread, code)
    });
}

/// Code that is installed later needs no check, since its frames begin by reading the state.
pub fn check_closed_scope(thread: &mut Thread, scope: KlassRef) {
    check(thread, scope.ancestry(), "a shared arena was closed", |_, _, assumption| {
        matches!(assumption, Assumption::ScopesStayOpen(_))
    });
}
