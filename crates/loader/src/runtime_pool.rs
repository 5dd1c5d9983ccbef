//! The run-time constant pool (JVMS 5.1): what each symbolic reference has resolved to, or how it failed.
//!
//! The first outcome stands, whichever thread had it. Compiler threads read all of this without resolving anything.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use davit_classfile::{Constant, MemberKind};
use davit_gc::{Global, LiveRef};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::pointer::Pointer;
use crate::{Error, Failure, FieldRef, Host, KlassRef, MethodRef, Result, Revision, RootRef};

/// Something that is resolved once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LinkPoint {
    /// An entry of the constant pool. A signature polymorphic call is linked once for its entry.
    Constant(u16),
    /// An `invokedynamic` instruction.
    Dynamic { method: MethodRef, bci: u32 },
}

/// What an `invokedynamic` or a signature polymorphic call is linked to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Adapter {
    /// A static method, whose class is initialized.
    pub method: MethodRef,
    /// Holds an argument to pass after the call's own.
    pub appendix: Option<RootRef>,
}

/// The kinds of pointer that an entry holds, told apart by its low bits.
#[derive(Clone, Copy)]
enum Tag {
    Class,
    Field,
    Method,
    Object,
}

const TAG_MASK: usize = 3;

#[derive(Default)]
pub(crate) struct RuntimePool {
    /// One word for each constant; zero while it is unresolved.
    entries: OnceLock<Box<[AtomicUsize]>>,
    sites: Mutex<FxHashMap<LinkPoint, std::result::Result<Adapter, Box<Failure>>>>,
}

impl Revision {
    #[inline]
    fn entry(&self, index: u16, tag: Tag) -> usize {
        let entry = self.runtime_pool.entries.get().and_then(|entries| entries.get(usize::from(index)));
        let word = entry.map_or(0, |entry| entry.load(Acquire));
        if word & TAG_MASK == tag as usize { word & !TAG_MASK } else { 0 }
    }

    /// Sets an entry unless it is set, and returns what it then holds.
    fn settle(&self, index: u16, tag: Tag, address: usize) -> usize {
        let zeroed = || (0..self.pool.count()).map(|_| AtomicUsize::new(0)).collect();
        let entry = &self.runtime_pool.entries.get_or_init(zeroed)[usize::from(index)];
        entry
            .compare_exchange(0, address | tag as usize, AcqRel, Acquire)
            .map_or_else(|word| word & !TAG_MASK, |_| address)
    }

    #[inline]
    pub fn resolved_class(&self, index: u16) -> Option<KlassRef> {
        // SAFETY: the tag gives the type, and a class keeps alive what it has resolved.
        unsafe { Pointer::from_address(self.entry(index, Tag::Class)) }
    }

    #[inline]
    pub(crate) fn linked_field(&self, index: u16) -> Option<FieldRef> {
        // SAFETY: the tag gives the type, and a class keeps alive what it has resolved.
        unsafe { Pointer::from_address(self.entry(index, Tag::Field)) }
    }

    #[inline]
    pub(crate) fn linked_method(&self, index: u16) -> Option<MethodRef> {
        // SAFETY: the tag gives the type, and a class keeps alive what it has resolved.
        unsafe { Pointer::from_address(self.entry(index, Tag::Method)) }
    }

    /// Like [`Self::settle`] for an entry whose failure is remembered, in which case that stands.
    fn settle_unless_failed(&self, index: u16, tag: Tag, address: usize) -> Result<usize> {
        match self.runtime_pool.sites.lock().get(&LinkPoint::Constant(index)) {
            Some(Err(failure)) => Err(Error::Failure(failure.clone())),
            _ => Ok(self.settle(index, tag, address)),
        }
    }

    pub(crate) fn set_class(&self, index: u16, klass: KlassRef) -> Result<KlassRef> {
        self.settle_unless_failed(index, Tag::Class, klass.address()).map(|_| klass)
    }

    pub(crate) fn set_field(&self, index: u16, field: FieldRef) {
        debug_assert!(self.pool.member(index).is_some_and(|member| member.kind == MemberKind::Field));
        self.settle(index, Tag::Field, field.address());
    }

    pub(crate) fn set_method(&self, index: u16, method: MethodRef) {
        self.settle(index, Tag::Method, method.address());
    }

    /// Holds the value of a resolved string, method handle, method type or dynamic constant. A dynamic constant may be
    /// null, and is boxed if it is primitive.
    #[inline]
    pub fn resolved_constant(&self, index: u16) -> Option<RootRef> {
        // SAFETY: the tag says that the entry is a root of this class's set.
        unsafe { Pointer::from_address(self.entry(index, Tag::Object)) }
    }

    /// Records a constant's value, unless another attempt has ended first, and returns the outcome that stands.
    pub fn set_constant(&self, index: u16, value: Option<LiveRef<'_>>) -> Result<RootRef> {
        use Constant::*;
        assert!(matches!(self.pool.get(index), Some(String(_) | MethodHandle { .. } | MethodType(_) | Dynamic { .. })));
        let root = Global::new(self.holder.roots(), value);
        let own = root.cell() as usize;
        if self.settle_unless_failed(index, Tag::Object, own)? == own {
            self.keep_root(root);
        }
        Ok(self.resolved_constant(index).expect("the entry has just been settled"))
    }

    /// The adapter of a call site that has been linked.
    pub fn adapter(&self, site: LinkPoint) -> Option<Adapter> {
        self.runtime_pool.sites.lock().get(&site)?.as_ref().ok().copied()
    }

    /// Links a call site, unless another thread was first, and returns the outcome that stands.
    pub fn set_adapter(&self, site: LinkPoint, method: MethodRef, appendix: Option<LiveRef<'_>>) -> Result<Adapter> {
        self.holder.keep_alive(&method.holder);
        let root = |object| self.keep_root(Global::new(self.holder.roots(), Some(object)));
        let adapter = || Ok(Adapter { method, appendix: appendix.map(root) });
        self.runtime_pool.sites.lock().entry(site).or_insert_with(adapter).clone().map_err(Error::Failure)
    }

    /// Fails again as an earlier attempt to resolve `site` did (JVMS 5.4.3).
    pub fn repeat_failure(&self, site: LinkPoint) -> Result<()> {
        match self.runtime_pool.sites.lock().get(&site) {
            Some(Err(failure)) => Err(Error::Failure(failure.clone())),
            _ => Ok(()),
        }
    }

    /// Remembers `error` for [`Self::repeat_failure`] if it is a `LinkageError`, unless another attempt has ended
    /// first, and returns the outcome that stands. `resolved` reads what a successful attempt has left.
    pub fn settle_failure<T>(
        &self,
        host: &mut dyn Host,
        site: LinkPoint,
        error: Error,
        resolved: impl Fn() -> Option<T>,
    ) -> Result<T> {
        let failure = match &error {
            Error::Failure(failure) => Some(failure.clone()).filter(|failure| failure.is_linkage_error()),
            Error::Pending => host.pending_linkage_error().map(Box::new),
        };
        let Some(failure) = failure else { return Err(error) };
        let is_first = {
            let sites = &mut *self.runtime_pool.sites.lock();
            let has_value = matches!(site, LinkPoint::Constant(index) if self.has_value(index));
            !has_value && !sites.contains_key(&site) && sites.insert(site, Err(failure)).is_none()
        };
        if is_first {
            return Err(error);
        }
        host.clear_pending();
        self.repeat_failure(site).map(|()| resolved().expect("the other attempt did not fail"))
    }

    /// Whether an entry holds a class or an object. The method of a signature polymorphic call is not yet its outcome.
    fn has_value(&self, index: u16) -> bool {
        self.resolved_class(index).is_some() || self.resolved_constant(index).is_some()
    }
}
