//! Redefining classes: all of them at one safepoint, or none.

use davit_loader::{KlassRef, Refusal, RevisionRef, Transformed, check_replacement};
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashSet;

use super::seams;
use crate::heap::{allocation, observers};
use crate::java_lang::mirror;
use crate::object::known::{self, KnownField};
use crate::recording;
use crate::thread::{Handle, Mutator, Thrown};
use crate::vm::vm;

/// The class library drops what it has cached of a class's members and annotations when this changes.
static REDEFINED_COUNT: KnownField<i32> = known::class::CLASS.field("classRedefinedCount");

/// The classes that are being changed, each with the lock owner of the thread that does so.
static CLAIMS: Mutex<Vec<(KlassRef, u32)>> = Mutex::new(Vec::new());
static RELEASED: Condvar = Condvar::new();

/// Keeps other threads from changing some classes, so that none undoes what it has not seen. The thread that has the
/// claim may make another meanwhile, as an agent does from within a transformation.
struct Claim {
    owner: u32,
    /// How many classes the thread had claimed before.
    earlier: usize,
}

impl Claim {
    fn take(thread: &mut Mutator, classes: FxHashSet<KlassRef>) -> Self {
        let owner = thread.lock_owner().index();
        thread.in_native(|| {
            let mut claims = CLAIMS.lock();
            RELEASED.wait_while(&mut claims, |all| all.iter().any(|(it, by)| *by != owner && classes.contains(it)));
            let earlier = claims.iter().filter(|&&(_, by)| by == owner).count();
            claims.extend(classes.into_iter().map(|klass| (klass, owner)));
            Self { owner, earlier }
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut seen = 0;
        CLAIMS.lock().retain(|&(_, by)| {
            seen += usize::from(by == self.owner);
            by != self.owner || seen <= self.earlier
        });
        RELEASED.notify_all();
    }
}

/// New revisions that have been checked, and that no class has yet. Handles of the current scope keep them.
pub struct Redefinitions<'s> {
    revisions: Vec<RevisionRef>,
    anchors: Vec<Handle<'s>>,
    _claim: Claim,
}

impl<'s> Redefinitions<'s> {
    /// Waits until no other thread is changing these classes. Their files may be read only after that.
    pub fn claiming(thread: &mut Mutator, classes: FxHashSet<KlassRef>) -> Self {
        Self { revisions: Vec::new(), anchors: Vec::new(), _claim: Claim::take(thread, classes) }
    }

    /// Checks and adds a new class file for `klass`. No exception is left pending.
    pub fn add(&mut self, thread: &mut Mutator<'s>, klass: KlassRef, mut file: Transformed) -> Result<(), Refusal> {
        if let Some(bytes) = recording::recorder().and_then(|recorder| recorder.instrument(thread, klass, &file.bytes))
        {
            file = Transformed { bytes, initial: file.initial.or(Some(file.bytes)) };
        }
        let replacement = check_replacement(thread, klass, file)?;
        let anchor = allocation::new_array(thread, known::object_array(), 1).map_err(|Thrown| {
            thread.take_exception();
            Refusal::OutOfMemory
        })?;
        thread.get(anchor).set_element(0, thread.load_root(klass.anchor()));
        // SAFETY: the anchor is new, and has just been given that of the class.
        self.revisions.push(unsafe { replacement.build(&vm().classes, thread.get(anchor).live()) }?);
        self.anchors.push(anchor);
        Ok(())
    }

    /// Makes each revision current. Frames that have begun go on in the old code, and every new call runs the new.
    pub fn install(self, thread: &mut Mutator) {
        let classes: Vec<_> = self.revisions.iter().map(|revision| revision.holder).collect();
        if classes.is_empty() {
            return;
        }
        seams().tiering.redefine(thread, &classes, &mut |thread, world| {
            for &revision in &self.revisions {
                // SAFETY: the world is stopped, the tiers give up their code next, and `self` is used up.
                unsafe { vm().classes.install_revision(revision) };
            }
            count_redefinition(thread, &classes);
            for observer in observers() {
                observer.classes_redefined(thread, world, &classes);
            }
        });
    }
}

/// Subtypes count it too, since they cache the members that they inherit.
fn count_redefinition(thread: &Mutator, classes: &[KlassRef]) {
    let (mut pending, mut seen) = (classes.to_vec(), FxHashSet::default());
    while let Some(klass) = pending.pop() {
        if seen.insert(klass) {
            pending.extend(klass.subtypes(usize::MAX));
            if let Some(class) = mirror::existing(thread, klass) {
                class.set(&REDEFINED_COUNT, class.get(&REDEFINED_COUNT).wrapping_add(1));
            }
        }
    }
}
