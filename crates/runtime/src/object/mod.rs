//! Reading and writing objects from Rust, and the names of the JDK's classes and members that the VM relies on.
//!
//! An [`Obj`] is the address of an object that cannot move while the value lives. Its safe methods check the object's
//! class and bounds, and every reference goes through [`davit_gc::access`]. Nothing here allocates, blocks or throws.
//! It uses `vm`.

mod array;
pub mod known;
pub mod thread_fields;
pub mod throwables;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use davit_gc::{Heap, LiveRef, access};
use davit_layout::klass::Shape;
use davit_layout::mark::HASH;
use davit_layout::object::{KLASS_OFFSET, MARK_OFFSET};
use davit_layout::{BasicType, MarkWord, NarrowKlass, ObjRef, Slot};
use davit_loader::{KlassRef, LoaderKind, LoaderRef};

use self::known::{KnownField, VmField};
use crate::protocol::thin_lock;
use crate::vm::Vm;

mod sealed {
    pub trait Sealed {}
}

/// A Rust type with the size and meaning of a Java primitive. It is sealed, since accesses trust its `TYPE`.
pub trait Primitive: sealed::Sealed + Copy + 'static {
    const TYPE: BasicType;
}

macro_rules! primitives {
    ($($rust:ty: $java:ident),*) => {$(
        impl sealed::Sealed for $rust {}

        impl Primitive for $rust {
            const TYPE: BasicType = BasicType::$java;
        }
    )*};
}

primitives!(bool: Boolean, i8: Byte, u8: Byte, u16: Char, i16: Short, i32: Int, i64: Long, u64: Long, f32: Float, f64: Double);

/// The type parameter of a [`KnownField`] that holds a reference.
pub enum Reference {}

/// An object, borrowed from a thread so that it cannot be kept across a collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Obj<'t>(LiveRef<'t>);

impl<'t> Obj<'t> {
    /// # Safety
    /// `object` must be the address of an object, and no collection may happen during `'t`.
    #[inline]
    pub unsafe fn from_raw(object: ObjRef) -> Self {
        // SAFETY: the caller promises what `LiveRef` asks for.
        Self(unsafe { LiveRef::new(object) })
    }

    /// # Safety
    /// `slot` must be zero, or else as for [`Self::from_raw`].
    #[inline]
    pub unsafe fn from_slot(slot: Slot) -> Option<Self> {
        // SAFETY: the caller vouches for the address.
        unsafe { ObjRef::from_address(slot as usize).map(|object| Self::from_raw(object)) }
    }

    /// The object as a root takes it.
    #[inline]
    pub fn live(self) -> LiveRef<'t> {
        self.0
    }

    #[inline]
    pub fn raw(self) -> ObjRef {
        self.0.raw()
    }

    #[inline]
    pub fn slot(self) -> Slot {
        self.raw().address() as Slot
    }

    #[inline]
    fn heap(self) -> &'static Heap {
        // SAFETY: only a VM that has been started has objects.
        &unsafe { Vm::get().unwrap_unchecked() }.heap
    }

    #[inline]
    pub(crate) fn mark_cell(self) -> &'t AtomicU64 {
        // SAFETY: every object starts with an aligned Mark Word.
        unsafe { AtomicU64::from_ptr(self.raw().field(MARK_OFFSET as usize)) }
    }

    /// The half of the Mark Word that has the lock bits. A store to it leaves alone a hash that is being assigned.
    #[inline]
    pub(crate) fn lock_cell(self) -> &'t AtomicU32 {
        // SAFETY: an object is aligned, and starts with its Mark Word. Both CPUs are little-endian, and keep accesses
        // of mixed sizes coherent.
        unsafe { AtomicU32::from_ptr(self.raw().field(MARK_OFFSET as usize)) }
    }

    #[inline]
    pub fn mark(self) -> MarkWord {
        thin_lock::read(self.mark_cell())
    }

    #[inline]
    pub fn narrow_klass(self) -> NarrowKlass {
        // SAFETY: every object has a klass pointer.
        unsafe { *self.raw().field(KLASS_OFFSET as usize) }
    }

    #[inline]
    pub fn klass(self) -> KlassRef {
        // SAFETY: an object keeps its class alive.
        unsafe { KlassRef::from_narrow(self.narrow_klass()) }
    }

    #[inline]
    pub fn is_instance_of(self, klass: KlassRef) -> bool {
        self.klass().is_subtype_of(klass)
    }

    /// The identity hash, if the object has been given one.
    #[inline]
    pub fn existing_hash(self) -> Option<i32> {
        Some(self.mark().get(HASH) as i32).filter(|&hash| hash != 0)
    }

    /// Gives the object a positive hash made from `random`, unless another thread is first. Returns the one that it has.
    pub fn assign_hash(self, random: u32) -> i32 {
        let hash = (random & HASH.max()).max(1);
        let assign = |mark| (MarkWord(mark).get(HASH) == 0).then(|| mark | HASH.place(hash));
        match self.mark_cell().fetch_update(Relaxed, Relaxed, assign) {
            Ok(_) => hash as i32,
            Err(mark) => MarkWord(mark).get(HASH) as i32,
        }
    }

    /// # Safety
    /// The object must have a `T` at `offset`.
    #[inline]
    pub unsafe fn read<T: Primitive>(self, offset: u32) -> T {
        // SAFETY: the object has a `T` there. The access is volatile because Java threads may race with it.
        unsafe { self.raw().field::<T>(offset as usize).read_volatile() }
    }

    /// # Safety
    /// The object must have a `T` at `offset`.
    #[inline]
    pub unsafe fn write<T: Primitive>(self, offset: u32, value: T) {
        // SAFETY: the object has a `T` there. The access is volatile because Java threads may race with it.
        unsafe { self.raw().field::<T>(offset as usize).write_volatile(value) }
    }

    /// # Safety
    /// The object must have a reference at `offset`.
    #[inline]
    pub unsafe fn read_reference(self, offset: usize) -> Option<Obj<'t>> {
        // SAFETY: the object has a reference there, and does not move while `self` lives.
        unsafe { access::load(self.0, offset) }.map(Self)
    }

    /// # Safety
    /// The object must have a reference at `offset`, of a type that `value` has.
    #[inline]
    pub unsafe fn write_reference(self, offset: usize, value: Option<Obj<'_>>) {
        // SAFETY: the object lies in the heap, and has a reference there that admits the value.
        unsafe { access::store(self.heap(), self.0, offset, value.map(Obj::live)) }
    }

    /// Stores `new` if the reference at `offset` is `expected`. Either way, returns what was there.
    ///
    /// # Safety
    /// As for [`Self::write_reference`].
    #[inline]
    pub unsafe fn exchange_reference(self, offset: usize, expected: Option<Obj>, new: Option<Obj>) -> Option<Self> {
        let (expected, new) = (expected.map(Obj::live), new.map(Obj::live));
        // SAFETY: the caller vouches for the field, and every object lies in the heap.
        unsafe { access::compare_exchange(self.heap(), self.0, offset, expected, new) }.map(Self)
    }

    /// Reads a field or element of any type, widened as on the operand stack.
    ///
    /// # Safety
    /// The object must have a value of this type at `offset`.
    #[inline]
    pub unsafe fn read_slot(self, offset: usize, value_type: BasicType) -> Slot {
        let at = self.raw().field::<u8>(offset);
        // SAFETY: the object has a value of this type there, and each arm reads just its size.
        unsafe {
            match value_type {
                BasicType::Boolean => at.read_volatile().into(),
                BasicType::Byte => at.cast::<i8>().read_volatile() as Slot,
                BasicType::Char => at.cast::<u16>().read_volatile().into(),
                BasicType::Short => at.cast::<i16>().read_volatile() as Slot,
                BasicType::Int | BasicType::Float => at.cast::<u32>().read_volatile().into(),
                BasicType::Long | BasicType::Double => at.cast::<u64>().read_volatile(),
                BasicType::Reference => self.read_reference(offset).map_or(0, Obj::slot),
            }
        }
    }

    /// Writes a field or element of any type, narrowed as `putfield` does.
    ///
    /// # Safety
    /// The object must have a value of this type at `offset`, and `value` must be one.
    #[inline]
    pub unsafe fn write_slot(self, offset: usize, value_type: BasicType, value: Slot) {
        let at = self.raw().field::<u8>(offset);
        // SAFETY: the object has a value of this type there, each arm writes just its size, and a reference is current.
        unsafe {
            match value_type {
                BasicType::Boolean => at.write_volatile(value as u8 & 1),
                BasicType::Byte => at.write_volatile(value as u8),
                BasicType::Char | BasicType::Short => at.cast::<u16>().write_volatile(value as u16),
                BasicType::Int | BasicType::Float => at.cast::<u32>().write_volatile(value as u32),
                BasicType::Long | BasicType::Double => at.cast::<u64>().write_volatile(value),
                BasicType::Reference => self.write_reference(offset, Obj::from_slot(value)),
            }
        }
    }

    #[inline]
    pub fn get<T: Primitive, const IS_VMS: bool>(self, field: &KnownField<T, IS_VMS>) -> T {
        // SAFETY: `offset_in` checks that the object has the field, whose type was checked when it was found.
        unsafe { self.read(field.offset_in(self)) }
    }

    #[inline]
    pub fn set<T: Primitive>(self, field: &KnownField<T>, value: T) {
        // SAFETY: `offset_in` checks that the object has the field, whose type was checked when it was found.
        unsafe { self.write(field.offset_in(self), value) }
    }

    #[inline]
    pub fn reference<const IS_VMS: bool>(self, field: &KnownField<Reference, IS_VMS>) -> Option<Obj<'t>> {
        // SAFETY: `offset_in` checks that the object has the field, which was found to hold a reference.
        unsafe { self.read_reference(field.offset_in(self) as usize) }
    }

    #[inline]
    pub fn set_reference(self, field: &KnownField<Reference>, value: Option<Obj<'_>>) {
        self.store_reference(field, value);
    }

    /// # Safety
    /// The value is what the field's readers take it for.
    #[inline]
    pub unsafe fn set_vm_field<T: Primitive>(self, field: &VmField<T>, value: T) {
        // SAFETY: `offset_in` checks that the object has the field, whose type was checked when it was found.
        unsafe { self.write(field.offset_in(self), value) }
    }

    /// # Safety
    /// The value is what the field's readers take it for.
    #[inline]
    pub unsafe fn set_vm_reference(self, field: &VmField<Reference>, value: Option<Obj<'_>>) {
        self.store_reference(field, value);
    }

    #[inline]
    fn store_reference<const IS_VMS: bool>(self, field: &KnownField<Reference, IS_VMS>, value: Option<Obj<'_>>) {
        let offset = field.offset_in(self) as usize;
        assert!(value.is_none_or(|value| field.admits(value)), "the value does not have the field's type");
        // SAFETY: the object has the field, and the value has its type.
        unsafe { self.write_reference(offset, value) }
    }

    /// The bytes that the object takes in the heap.
    pub fn size(self) -> usize {
        match self.element_type() {
            Some(element) => element.array_size(self.length() as u32),
            None if self.klass().header.shape == Shape::Mirror => self.get(&known::class::SIZE) as usize,
            None => self.klass().header.instance_size as usize,
        }
    }

    /// Whether the object may be passed where a class of `loader` declares `descriptor`. If that loader has yet to load
    /// the class that is named, the name alone decides, as in the verifier.
    pub fn has_type(self, descriptor: &[u8], loader: LoaderRef) -> bool {
        has_type(self.klass(), descriptor, loader)
    }
}

fn has_type(class: KlassRef, descriptor: &[u8], loader: LoaderRef) -> bool {
    match (descriptor, class.component) {
        (b"Ljava/lang/Object;", _) => true,
        ([b'L', name @ .., b';'], _) => {
            let mut supertypes = class.ancestry().chain(class.all_interfaces.iter().copied());
            supertypes.any(|supertype| supertype.name().0 == name && may_resolve_to(loader, supertype))
        }
        ([b'[', declared @ ..], Some(component)) => has_type(component, declared, loader),
        ([b'[', ..], None) => class.name().0 == descriptor,
        _ => false,
    }
}

/// Whether `loader` means `class` by its name, or may yet come to. The bootstrap loader has none to delegate to.
fn may_resolve_to(loader: LoaderRef, class: KlassRef) -> bool {
    class.loader == loader
        || loader.kind != LoaderKind::Boot && loader.loaded_class(class.name().0).is_none_or(|loaded| loaded == class)
}
