//! The versions of a method, one for each [revision](crate::Revision) of its class.
//!
//! The first version is the method's *identity*. Vtables, resolved constants, handles and ids name only that, and a call
//! of it is passed on to the current version. A frame names the version that it runs.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use davit_classfile::ConstantPool;

use crate::pointer::Pointer;
use crate::{Config, Method, MethodRef, RevisionRef, Symbol};

bitflags::bitflags! {
    /// What agents have done to a method. It changes only before the class is published, or while the world is stopped.
    #[derive(Clone, Copy)]
    pub(crate) struct History: u8 {
        /// The method is the start of a [`RevisedMethod`].
        const REVISED = 1;
        const REPLACED = 1 << 1;
        const DELETED = 1 << 2;
        const ALTERED = 1 << 3;
        /// The class file that was loaded already had other code than the JDK's.
        const ALTERED_WHEN_LOADED = 1 << 4;
    }
}

/// A method of a later revision. The others are no larger for what only these need.
#[repr(C)]
pub(crate) struct RevisedMethod {
    pub method: Method,
    pub revision: RevisionRef,
    /// Compressed. It is the method itself until its revision is installed.
    pub identity: AtomicU32,
    /// Successive versions with equivalent code have the same number. That of an original is zero.
    pub generation: AtomicU32,
}

impl Method {
    #[inline]
    pub(crate) fn has(&self, history: History) -> bool {
        self.header.history.load(Acquire) & history.bits() != 0
    }

    pub(crate) fn record(&self, history: History, is_set: bool) {
        let mut all = History::from_bits_retain(self.header.history.load(Relaxed));
        all.set(history, is_set);
        self.header.history.store(all.bits(), Release);
    }

    #[inline]
    pub(crate) fn as_revised(&self) -> Option<&RevisedMethod> {
        // SAFETY: only the first field of a `RevisedMethod` has the flag.
        self.has(History::REVISED).then(|| unsafe { &*(Pointer::to(self).address() as *const RevisedMethod) })
    }

    pub(crate) fn generation(&self) -> u32 {
        self.as_revised().map_or(0, |revised| revised.generation.load(Relaxed))
    }

    /// Sends every new call to the slow path, which passes it on.
    pub(crate) fn divert_calls(&self, config: &Config) {
        self.record(History::REPLACED, true);
        self.header.entry.store(config.interpreter_entry, Release);
        self.header.is_compiled.store(false, Release);
        self.header.invocation_limit.store(0, Relaxed);
    }

    /// The revision to whose constant pool its code and attributes refer.
    #[inline]
    pub fn revision(&self) -> RevisionRef {
        self.as_revised().map_or_else(|| self.holder.original(), |revised| revised.revision)
    }

    #[inline]
    pub fn pool(&self) -> &ConstantPool<'_> {
        &self.revision().unbounded().pool
    }

    pub fn source_file(&self) -> Option<Symbol<'_>> {
        self.revision().unbounded().source_file()
    }

    /// Whether a call of it has to go to its [runnable](MethodRef::runnable) version.
    #[inline]
    pub fn is_replaced(&self) -> bool {
        self.has(History::REPLACED)
    }

    /// Whether an agent has changed the code that a call runs, so that no intrinsic may stand in for it.
    #[inline]
    pub fn is_altered(&self) -> bool {
        self.has(History::ALTERED)
    }

    /// Whether its revision is [dead](crate::Revision::is_dead).
    pub fn is_dead(&self) -> bool {
        self.revision().is_dead()
    }
}

impl MethodRef {
    /// The version that stands for all, and lives as long as the class.
    #[inline]
    pub fn identity(self) -> Self {
        // SAFETY: an identity's revision lives as long as the class.
        self.as_revised().map_or(self, |revised| unsafe { Self::from_compressed(revised.identity.load(Acquire)) })
    }

    /// The version in the class's current revision. Unless its anchor is held, it is good only until the next safepoint.
    #[inline]
    pub fn current(self) -> Self {
        let identity = self.identity();
        match identity.header.current.load(Acquire) {
            0 => identity,
            // SAFETY: the method belongs to the current revision, which is pinned.
            current => unsafe { Self::from_compressed(current) },
        }
    }

    /// The version that a call runs: the [current](Self::current) one, but a native method keeps its binding.
    #[inline]
    pub fn runnable(self) -> Self {
        let identity = self.identity();
        if identity.is_replaced() { identity.current() } else { identity }
    }

    /// Whether a redefinition has taken the method out of its class.
    pub fn is_deleted(self) -> bool {
        self.identity().has(History::DELETED)
    }

    /// Whether the current version has other code than this one, or there is none.
    pub fn is_obsolete(self) -> bool {
        self.is_deleted() || self.generation() != self.current().generation()
    }
}
