//! The fields that the VM adds to a `jdk.internal.vm.Continuation`.

use crate::object::known::{KnownClass, VmField};
use crate::object::{Obj, Reference};
use crate::thread::{LockOwner, StackId};

pub(crate) static CLASS: KnownClass = KnownClass::new("jdk/internal/vm/Continuation");
static FIBER: VmField<i64> = CLASS.field("vm_fiber");
static CHUNK: VmField<Reference> = CLASS.field("vm_chunk");
static LOCK_OWNER: VmField<i32> = CLASS.field("vm_lock_owner");
static FREEZES: VmField<i32> = CLASS.field("vm_freezes");

/// An object that is known to be a continuation, so that a switch checks that once and not for each field.
#[derive(Clone, Copy)]
pub(crate) struct Continuation<'t>(Obj<'t>);

impl<'t> Continuation<'t> {
    #[inline]
    pub fn new(object: Obj<'t>) -> Self {
        assert!(CLASS.is_instance(object));
        Self(object)
    }

    /// # Safety
    /// The object is a continuation.
    #[inline]
    pub unsafe fn unchecked(object: Obj<'t>) -> Self {
        Self(object)
    }

    #[inline]
    pub fn object(self) -> Obj<'t> {
        self.0
    }

    /// Its fiber, unless it is frozen, has not begun or has ended.
    #[inline]
    pub fn fiber(self) -> Option<StackId> {
        // SAFETY: a continuation has the field, which is zero or what `set_fiber` has stored.
        unsafe {
            let address = self.0.read::<i64>(FIBER.offset()) as usize;
            (address != 0).then(|| StackId::from_address(address))
        }
    }

    #[inline]
    pub fn set_fiber(self, fiber: Option<StackId>) {
        // SAFETY: a continuation has the field.
        unsafe { self.0.write(FIBER.offset(), fiber.map_or(0, StackId::address) as i64) }
    }

    /// The newest chunk of its [frozen](super::chunk) frames.
    #[inline]
    pub(super) fn chunk(self) -> Option<Obj<'t>> {
        // SAFETY: a continuation has the field.
        unsafe { self.0.read_reference(CHUNK.offset() as usize) }
    }

    /// # Safety
    /// The object is a chunk.
    #[inline]
    pub(super) unsafe fn set_chunk(self, chunk: Option<Obj<'_>>) {
        // SAFETY: a continuation has the field, which admits any object.
        unsafe { self.0.write_reference(CHUNK.offset() as usize, chunk) }
    }

    #[inline]
    pub fn has_frozen_frames(self) -> bool {
        self.chunk().is_some()
    }

    /// The owner that it has taken along, while it has no fiber and holds or wants a lock.
    #[inline]
    pub fn lock_owner(self) -> Option<&'static LockOwner> {
        // SAFETY: a continuation has the field.
        let index = unsafe { self.0.read::<i32>(LOCK_OWNER.offset()) };
        (index != 0).then(|| LockOwner::with_index(index as u32))
    }

    pub fn set_lock_owner(self, owner: Option<&LockOwner>) {
        // SAFETY: a continuation has the field.
        unsafe { self.0.write(LOCK_OWNER.offset(), owner.map_or(0, LockOwner::index) as i32) }
    }

    /// How often it has been frozen as it yielded, since it was last found idle.
    #[inline]
    pub fn freezes(self) -> i32 {
        // SAFETY: a continuation has the field.
        unsafe { self.0.read(FREEZES.offset()) }
    }

    #[inline]
    pub fn set_freezes(self, count: i32) {
        // SAFETY: a continuation has the field.
        unsafe { self.0.write(FREEZES.offset(), count) }
    }
}
