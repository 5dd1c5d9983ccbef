//! Handles: how Rust and JNI code hold objects across a collection.

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;

use davit_gc::Root;
use davit_layout::{ObjRef, RootCell};

use crate::{Obj, Thread};

/// The address of a root that holds an object. `Option<Handle>` is a nullable reference, and is a JNI `jobject`.
///
/// A handle from [`Thread::handle`] is good until the innermost [scope](Thread::scope) ends. Every native method runs
/// in a scope of its own.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle(NonNull<RootCell>);

impl Handle {
    /// A handle to what `cell` holds, unless that is null. The cell must be a root, and keep an object for as long as
    /// the handle is used.
    #[inline]
    pub fn from_cell(cell: &RootCell) -> Option<Self> {
        cell.get().map(|_| Self(NonNull::from(cell)))
    }

    /// As [`Self::from_cell`].
    #[inline]
    pub fn from_root(root: Root) -> Option<Self> {
        // SAFETY: a root is used only while its cell lives.
        Self::from_cell(unsafe { &*root.cell() })
    }

    #[inline]
    pub fn cell(self) -> NonNull<RootCell> {
        self.0
    }

    /// The object's present address.
    #[inline]
    pub fn raw(self) -> ObjRef {
        // SAFETY: a handle is used only while its cell lives.
        unsafe { self.0.as_ref() }.get().expect("a handle in use holds an object")
    }
}

const CHUNK_CELLS: usize = 128;

/// Cells that never move, taken and given back in stack order.
#[derive(Default)]
pub(crate) struct HandleStack {
    used: Cell<usize>,
    #[expect(clippy::vec_box, reason = "the cells must stay put when the vector grows")]
    chunks: UnsafeCell<Vec<Box<[RootCell; CHUNK_CELLS]>>>,
}

impl HandleStack {
    #[inline]
    fn push(&self, object: ObjRef) -> Handle {
        let index = self.used.replace(self.used.get() + 1);
        // SAFETY: only the owning thread gets here, and no borrow of the vector outlives a method of this type.
        let chunks = unsafe { &mut *self.chunks.get() };
        if index / CHUNK_CELLS == chunks.len() {
            Self::grow(chunks);
        }
        let cell = &chunks[index / CHUNK_CELLS][index % CHUNK_CELLS];
        cell.set(Some(object));
        Handle(NonNull::from(cell))
    }

    #[cold]
    #[expect(clippy::vec_box, reason = "the cells must stay put when the vector grows")]
    fn grow(chunks: &mut Vec<Box<[RootCell; CHUNK_CELLS]>>) {
        chunks.push(Box::new([const { RootCell::empty() }; CHUNK_CELLS]));
    }

    #[inline]
    pub fn release(&self, mark: HandleMark) {
        self.used.set(mark.0);
    }

    pub fn cells(&self) -> impl Iterator<Item = &RootCell> {
        // SAFETY: the owning thread is stopped or is the caller, so the vector does not change meanwhile.
        unsafe { &*self.chunks.get() }.iter().flat_map(|chunk| chunk.iter()).take(self.used.get())
    }
}

/// A position in a thread's stack of handles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct HandleMark(usize);

impl Thread {
    #[inline]
    pub fn handle(&self, object: Obj<'_>) -> Handle {
        self.handles.push(object.raw())
    }

    /// The object that a handle holds, good until the next possible collection.
    #[inline]
    pub fn get(&self, handle: Handle) -> Obj<'_> {
        // SAFETY: the address comes from a root, and the borrow of `self` keeps collections away.
        unsafe { Obj::from_raw(handle.raw()) }
    }

    #[inline]
    pub fn get_nullable(&self, handle: Option<Handle>) -> Option<Obj<'_>> {
        handle.map(|handle| self.get(handle))
    }

    /// The object that a root holds.
    #[inline]
    pub fn load(&self, cell: &RootCell) -> Option<Obj<'_>> {
        // SAFETY: as in `get`.
        cell.get().map(|object| unsafe { Obj::from_raw(object) })
    }

    #[inline]
    pub fn load_root(&self, root: Root) -> Option<Obj<'_>> {
        // SAFETY: as in `get`.
        root.get().map(|object| unsafe { Obj::from_raw(object) })
    }

    /// Runs `action`, and then frees the handles that it made.
    #[inline]
    pub fn scope<R>(&mut self, action: impl FnOnce(&mut Self) -> R) -> R {
        let mark = self.handle_mark();
        let result = action(self);
        self.release_handles(mark);
        result
    }

    /// Like [`Self::scope`], but the handle that `action` returns lives on in the enclosing scope.
    #[inline]
    pub fn scope_returning(
        &mut self,
        action: impl FnOnce(&mut Self) -> crate::Result<Handle>,
    ) -> crate::Result<Handle> {
        let object = self.scope(|thread| action(thread).map(Handle::raw))?;
        Ok(self.handles.push(object))
    }

    #[inline]
    pub fn handle_mark(&self) -> HandleMark {
        HandleMark(self.handles.used.get())
    }

    /// Frees the handles made since `mark`.
    #[inline]
    pub fn release_handles(&mut self, mark: HandleMark) {
        self.handles.release(mark);
    }
}
