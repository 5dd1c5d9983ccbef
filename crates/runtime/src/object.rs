//! Reading and writing objects from Rust.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use davit_layout::klass::Shape;
use davit_layout::mark::HASH;
use davit_layout::object::{ELEMENTS_OFFSET, KLASS_OFFSET, LENGTH_OFFSET, MARK_OFFSET};
use davit_layout::{BasicType, MarkWord, NarrowKlass, NarrowRef, ObjRef, Slot, card};
use davit_loader::KlassRef;

use crate::known::KnownField;
use crate::{Thread, Value};

/// The address of the card of address zero.
pub(crate) static BIASED_CARD_TABLE: AtomicUsize = AtomicUsize::new(0);

/// Records a store of a reference to the heap address `slot`.
///
/// # Safety
/// `slot` must lie in the heap.
#[inline]
pub unsafe fn dirty_card(slot: usize) {
    // SAFETY: the card table covers the whole heap.
    unsafe { *(BIASED_CARD_TABLE.load(Relaxed).wrapping_add(slot >> card::SHIFT) as *mut u8) = card::DIRTY };
}

/// Records stores of references to a range of heap addresses.
///
/// # Safety
/// `slots` must lie in the heap.
#[inline]
pub unsafe fn dirty_cards(slots: std::ops::Range<usize>) {
    // SAFETY: each card's first address, or the range's own, lies in the heap.
    (slots.start & !(card::BYTES - 1)..slots.end).step_by(card::BYTES).for_each(|slot| unsafe { dirty_card(slot) });
}

/// A Rust type with the size and meaning of a Java primitive.
pub trait Primitive: Copy + 'static {
    const TYPE: BasicType;
}

macro_rules! primitives {
    ($($rust:ty: $java:ident),*) => {$(
        impl Primitive for $rust {
            const TYPE: BasicType = BasicType::$java;
        }
    )*};
}

primitives!(bool: Boolean, i8: Byte, u8: Byte, u16: Char, i16: Short, i32: Int, i64: Long, f32: Float, f64: Double);

/// The type parameter of a [`KnownField`] that holds a reference.
pub enum Reference {}

/// An object, borrowed from a [`Thread`] so that it cannot be kept across a collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Obj<'t>(ObjRef, PhantomData<&'t Thread>);

impl<'t> Obj<'t> {
    /// # Safety
    /// `object` must be the address of an object, and no collection may happen during `'t`.
    #[inline]
    pub unsafe fn from_raw(object: ObjRef) -> Self {
        Self(object, PhantomData)
    }

    /// # Safety
    /// `slot` must be zero, or else as for [`Self::from_raw`].
    #[inline]
    pub unsafe fn from_slot(slot: Slot) -> Option<Self> {
        ObjRef::from_address(slot as usize).map(|object| Self(object, PhantomData))
    }

    #[inline]
    pub fn raw(self) -> ObjRef {
        self.0
    }

    #[inline]
    pub fn slot(self) -> Slot {
        self.0.address() as Slot
    }

    #[inline]
    pub(crate) fn mark_cell(self) -> &'t AtomicU64 {
        // SAFETY: every object starts with an aligned Mark Word.
        unsafe { AtomicU64::from_ptr(self.0.field(MARK_OFFSET as usize)) }
    }

    /// The half of the Mark Word that has the lock bits. A store to it leaves alone a hash that is being assigned.
    #[inline]
    pub(crate) fn lock_cell(self) -> &'t AtomicU32 {
        // SAFETY: as in `mark_cell`. Both CPUs are little-endian, and keep accesses of mixed sizes coherent.
        unsafe { AtomicU32::from_ptr(self.0.field(MARK_OFFSET as usize)) }
    }

    #[inline]
    pub fn mark(self) -> MarkWord {
        MarkWord(self.mark_cell().load(Acquire))
    }

    #[inline]
    pub fn narrow_klass(self) -> NarrowKlass {
        // SAFETY: every object has a klass pointer.
        unsafe { *self.0.field(KLASS_OFFSET as usize) }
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

    /// The identity hash: positive, and drawn when first asked for.
    #[inline]
    pub fn identity_hash(self, thread: &Thread) -> i32 {
        match self.mark().get(HASH) {
            0 => self.assign_hash(thread),
            hash => hash as i32,
        }
    }

    fn assign_hash(self, thread: &Thread) -> i32 {
        // Marsaglia's xorshift, which never yields zero.
        let mut seed = thread.hash_seed.get();
        seed ^= seed << 13;
        seed ^= seed >> 17;
        seed ^= seed << 5;
        thread.hash_seed.set(seed);
        let hash = (seed & HASH.max()).max(1);
        let assign = |mark| (MarkWord(mark).get(HASH) == 0).then(|| mark | HASH.place(hash));
        self.mark_cell().fetch_update(Relaxed, Relaxed, assign).map_or_else(|mark| MarkWord(mark).get(HASH), |_| hash)
            as i32
    }

    /// # Safety
    /// The object must have a `T` at `offset`.
    #[inline]
    pub unsafe fn read<T: Primitive>(self, offset: u32) -> T {
        // SAFETY: by the caller's promise. The access is volatile because Java threads may race with it.
        unsafe { self.0.field::<T>(offset as usize).read_volatile() }
    }

    /// # Safety
    /// The object must have a `T` at `offset`.
    #[inline]
    pub unsafe fn write<T: Primitive>(self, offset: u32, value: T) {
        // SAFETY: as in `read`.
        unsafe { self.0.field::<T>(offset as usize).write_volatile(value) }
    }

    /// # Safety
    /// The object must have a reference at `offset`.
    #[inline]
    pub unsafe fn read_reference(self, offset: usize) -> Option<Obj<'t>> {
        // SAFETY: by the caller's promise.
        let narrow = unsafe { AtomicU32::from_ptr(self.0.field(offset)) }.load(Acquire);
        NarrowRef(narrow).decode().map(|object| Self(object, PhantomData))
    }

    /// # Safety
    /// The object must have a reference at `offset`, of a type that `value` has.
    #[inline]
    pub unsafe fn write_reference(self, offset: usize, value: Option<Obj<'_>>) {
        // SAFETY: by the caller's promise, the slot is a reference in the heap.
        unsafe {
            AtomicU32::from_ptr(self.0.field(offset)).store(NarrowRef::encode(value.map(Obj::raw)).0, Release);
            dirty_card(self.0.address() + offset);
        }
    }

    /// Reads a field or element of any type, widened as on the operand stack.
    ///
    /// # Safety
    /// The object must have a value of this type at `offset`.
    #[inline]
    pub unsafe fn read_slot(self, offset: usize, value_type: BasicType) -> Slot {
        let at = self.0.field::<u8>(offset);
        // SAFETY: by the caller's promise.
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
        let at = self.0.field::<u8>(offset);
        // SAFETY: by the caller's promise.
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

    /// Like [`Self::read_slot`], with a reference put in a handle.
    ///
    /// # Safety
    /// As for [`Self::read_slot`].
    pub unsafe fn read_value(self, thread: &Thread, offset: usize, value_type: BasicType) -> Value {
        // SAFETY: by the caller's promise, the slot that is read has this type.
        unsafe { Value::from_slot(thread, Some(value_type), self.read_slot(offset, value_type)) }
    }

    #[inline]
    pub fn get<T: Primitive>(self, field: &KnownField<T>) -> T {
        // SAFETY: the VM names a known field only on an object that the JDK's signatures give that field's class, as
        // debug builds assert. The field's type was checked when it was found.
        unsafe { self.read(field.offset_in(self)) }
    }

    #[inline]
    pub fn set<T: Primitive>(self, field: &KnownField<T>, value: T) {
        // SAFETY: as in `get`.
        unsafe { self.write(field.offset_in(self), value) }
    }

    #[inline]
    pub fn reference(self, field: &KnownField<Reference>) -> Option<Obj<'t>> {
        // SAFETY: as in `get`.
        unsafe { self.read_reference(field.offset_in(self) as usize) }
    }

    #[inline]
    pub fn set_reference(self, field: &KnownField<Reference>, value: Option<Obj<'_>>) {
        // SAFETY: as in `get`.
        unsafe { self.write_reference(field.offset_in(self) as usize, value) }
    }

    /// The type of the elements, if this is an array.
    #[inline]
    pub fn element_type(self) -> Option<BasicType> {
        let klass = self.klass();
        matches!(klass.header.shape, Shape::ReferenceArray | Shape::PrimitiveArray).then_some(klass.header.element_type)
    }

    /// The length of an array.
    #[inline]
    pub fn length(self) -> usize {
        debug_assert!(self.element_type().is_some());
        // SAFETY: every object is at least 16 bytes long, and an array has its length here.
        unsafe { *self.0.field::<u32>(LENGTH_OFFSET as usize) as usize }
    }

    /// The bytes that the object takes in the heap.
    pub fn size(self) -> usize {
        match self.element_type() {
            Some(element) => element.array_size(self.length() as u32),
            None if self.klass().header.shape == Shape::Mirror => self.get(&crate::known::class::SIZE) as usize,
            None => self.klass().header.instance_size as usize,
        }
    }

    /// The elements of a primitive array.
    #[inline]
    pub fn elements_pointer<T: Primitive>(self) -> *mut [T] {
        assert_eq!(self.element_type(), Some(T::TYPE));
        std::ptr::slice_from_raw_parts_mut(self.0.field(ELEMENTS_OFFSET as usize), self.length())
    }

    /// The elements of a primitive array that no Java thread is writing.
    #[inline]
    pub fn elements<T: Primitive>(self) -> &'t [T] {
        // SAFETY: the pointer covers the elements, which stay put during `'t`.
        unsafe { &*self.elements_pointer() }
    }

    /// Copies `values` into a primitive array, from index `start` on.
    #[inline]
    pub fn write_elements<T: Primitive>(self, start: usize, values: &[T]) {
        let elements = self.elements_pointer::<T>();
        assert!(start <= elements.len() && values.len() <= elements.len() - start);
        // SAFETY: the range was just checked, and `copy_from` allows overlap.
        unsafe { elements.cast::<T>().add(start).copy_from(values.as_ptr(), values.len()) };
    }

    #[inline]
    fn element_offset(self, index: usize) -> usize {
        assert!(self.klass().header.shape == Shape::ReferenceArray && index < self.length());
        ELEMENTS_OFFSET as usize + index * size_of::<NarrowRef>()
    }

    /// An element of an array of references.
    #[inline]
    pub fn element(self, index: usize) -> Option<Obj<'t>> {
        // SAFETY: `element_offset` checks the array's shape and bounds.
        unsafe { self.read_reference(self.element_offset(index)) }
    }

    /// Stores into an array of references. The caller knows that the array's type admits `value`.
    #[inline]
    pub fn set_element(self, index: usize, value: Option<Obj<'_>>) {
        // SAFETY: as in `element`.
        unsafe { self.write_reference(self.element_offset(index), value) }
    }
}
