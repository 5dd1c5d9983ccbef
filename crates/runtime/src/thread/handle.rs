//! Handles: how Rust and JNI code hold objects across a collection.

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::ptr::NonNull;

use davit_gc::Root;
use davit_layout::{ObjRef, RootCell};
use davit_loader::{KlassRef, MethodRef, RevisionRef};

use super::{Mutator, Result};
use crate::object::{Obj, Primitive};
use crate::vm::vm;

/// An object that is held for the [scope](Mutator::scope) `'s`, wherever it moves. `Option<Handle>` is a nullable
/// reference, and is a JNI `jobject`. Every native method runs in a scope of its own.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle<'s>(NonNull<RootCell>, PhantomData<&'s RootCell>);

impl<'s> Handle<'s> {
    /// A handle to what `cell` holds, unless that is null.
    ///
    /// # Safety
    /// The cell is a root throughout `'s`.
    #[inline]
    pub(crate) unsafe fn from_cell(cell: &'s RootCell) -> Option<Self> {
        cell.get().map(|_| Self(NonNull::from(cell), PhantomData))
    }

    #[inline]
    pub fn cell(self) -> NonNull<RootCell> {
        self.0
    }

    /// The object's present address.
    #[inline]
    pub fn raw(self) -> ObjRef {
        // SAFETY: the cell lives throughout `'s`.
        unsafe { self.0.as_ref() }.get().expect("a handle in use holds an object")
    }
}

/// An object that is held until the process ends. Any thread may use it.
#[derive(Clone, Copy)]
pub struct Permanent(&'static Root);

impl Permanent {
    pub fn new(object: Obj<'_>) -> Self {
        Self(vm().heap.roots().strong().add(Some(object.live())))
    }

    #[inline]
    pub fn handle(self) -> Handle<'static> {
        Handle(NonNull::from(self.0).cast(), PhantomData)
    }
}

const CHUNK_CELLS: usize = 128;

/// Cells that never move, taken and given back in stack order.
#[derive(Default)]
pub(super) struct HandleStack {
    used: Cell<usize>,
    #[expect(clippy::vec_box, reason = "the cells must stay put when the vector grows")]
    chunks: UnsafeCell<Vec<Box<[RootCell; CHUNK_CELLS]>>>,
}

impl HandleStack {
    #[inline]
    fn push(&self, object: ObjRef) -> NonNull<RootCell> {
        let index = self.used.replace(self.used.get() + 1);
        // SAFETY: only the owning thread gets here, and no borrow of the vector outlives a method of this type.
        let chunks = unsafe { &mut *self.chunks.get() };
        if index / CHUNK_CELLS == chunks.len() {
            Self::grow(chunks);
        }
        let cell = &chunks[index / CHUNK_CELLS][index % CHUNK_CELLS];
        cell.set(Some(object));
        NonNull::from(cell)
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

    /// The cells that are in use now. Their visitor may push more.
    pub fn cells(&self) -> impl Iterator<Item = &RootCell> {
        (0..self.used.get()).map(|index| {
            // SAFETY: the owning thread is stopped or is the caller, so nothing pushes during this borrow.
            // The result points into a chunk, which stays put when the vector grows.
            let chunks = unsafe { &*self.chunks.get() };
            &chunks[index / CHUNK_CELLS][index % CHUNK_CELLS]
        })
    }
}

/// A position in a thread's stack of handles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct HandleMark(usize);

impl<'s> Mutator<'s> {
    #[inline]
    pub fn handle(&self, object: Obj<'_>) -> Handle<'s> {
        Handle(self.handles.push(object.raw()), PhantomData)
    }

    /// A handle to what a root holds now, unless that is null.
    #[inline]
    pub fn root_handle(&self, root: &Root) -> Option<Handle<'s>> {
        self.load_root(root).map(|object| self.handle(object))
    }

    /// Keeps a class loaded, and so its members valid, until the scope ends.
    pub fn keep_loaded(&self, class: KlassRef) {
        if class.can_be_unloaded() {
            self.root_handle(class.anchor());
        }
    }

    /// Keeps a revision and its class loaded, and so its methods valid, until the scope ends.
    pub fn keep_revision(&self, revision: RevisionRef) -> RevisionRef {
        if let Some(anchor) = revision.anchor() {
            self.root_handle(anchor);
        }
        revision
    }

    /// Keeps this version of a method valid until the scope ends.
    pub fn keep_method(&self, method: MethodRef) -> MethodRef {
        self.keep_revision(method.revision());
        method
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

    /// Copies `values` into a primitive array, from index `start` on.
    #[inline]
    pub fn write_elements<T: Primitive>(&mut self, array: Handle, start: usize, values: &[T]) {
        // SAFETY: any slice of the array would be borrowed from `self`.
        unsafe { self.get(array).write_elements(start, values) };
    }

    /// Runs `action`, and then frees the handles that it made.
    #[inline]
    pub fn scope<R>(&mut self, action: impl FnOnce(&mut Mutator<'_>) -> R) -> R {
        let mark = self.handle_mark();
        // `action` is generic over the scope's lifetime, so neither its result nor its captures can hold its handles.
        let result = action(self);
        self.handles.release(mark);
        result
    }

    /// Like [`Self::scope`], but the object that `action` returns gets a handle in the enclosing scope.
    #[inline]
    pub fn scope_returning(
        &mut self,
        action: impl for<'i> FnOnce(&mut Mutator<'i>) -> Result<Handle<'i>>,
    ) -> Result<Handle<'s>> {
        let object = self.scope(|thread| action(thread).map(Handle::raw))?;
        Ok(Handle(self.handles.push(object), PhantomData))
    }

    #[inline]
    pub fn handle_mark(&self) -> HandleMark {
        HandleMark(self.handles.used.get())
    }

    /// Frees the handles made since `mark`, for JNI, whose frames do not follow Rust's scopes.
    ///
    /// # Safety
    /// The mark is this stack's, no scope that is open began after it, and none of those handles is used again.
    #[inline]
    pub unsafe fn release_handles(&mut self, mark: HandleMark) {
        self.handles.release(mark);
    }
}
