//! `JNIEnv` and `jobject`, and the way into the VM that every JNI function takes.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::ptr::{self, NonNull};

use davit_gc::Root;
use davit_layout::RootCell;
use davit_loader::{KlassRef, Symbol};
use davit_runtime::{Handle, HandleMark, Obj, Result, Thread, implicit, mirror, throwables};

use super::table;

/// A deleted local reference is not used again until this many more have been deleted. Careless code deletes one twice,
/// and gets away with that on HotSpot.
const REUSE_DELAY: usize = 32;

/// What a `JNIEnv*` points to. Like its `Thread`, it is reused but never freed.
#[repr(C)]
struct Environment {
    functions: *const table::Functions,
    thread: NonNull<Thread>,
    locals: RefCell<Locals>,
}

#[derive(Default)]
struct Locals {
    frames: Vec<LocalFrame>,
    /// Emptied cells that may be used again while the frame in which they were emptied is the innermost.
    deleted: Vec<NonNull<RootCell>>,
}

struct LocalFrame {
    /// Where its handles start.
    mark: HandleMark,
    /// Where its part of [`Locals::deleted`] starts.
    deleted_start: usize,
    /// Whether C code opened it, and so may close it.
    is_explicit: bool,
}

/// A `JNIEnv*`. C code uses it only on the thread that it was given to, while that thread is safe.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env(&'static Environment);

impl Env {
    #[inline]
    pub fn of(thread: &mut Thread) -> Self {
        if thread.jni_environment.get().is_null() {
            let environment =
                Environment { functions: &*table::FUNCTIONS, thread: thread.into(), locals: RefCell::default() };
            thread.jni_environment.set(Box::into_raw(Box::new(environment)).cast());
        }
        // SAFETY: the cell holds only what was leaked above.
        Self(unsafe { &*thread.jni_environment.get().cast() })
    }

    pub fn address(self) -> usize {
        ptr::from_ref(self.0) as usize
    }

    /// Gives `action` the thread, which stays safe.
    #[inline]
    pub fn with_thread<R>(self, action: impl FnOnce(&mut Thread) -> R) -> R {
        // SAFETY: this is the environment's own thread, whose Rust frames are all waiting for C code to return.
        action(unsafe { &mut *self.0.thread.as_ptr() })
    }

    /// Runs an `action` that cannot collect or throw in the VM.
    #[inline]
    pub fn peek<R>(self, action: impl FnOnce(&Thread) -> R) -> R {
        self.with_thread(|thread| thread.in_vm(|thread| action(thread)))
    }

    /// Runs `action` in the VM, in a handle scope of its own. If it throws, C code gets the failure value.
    ///
    /// An exception that was already pending is set aside meanwhile, and stays pending unless `action` throws.
    #[inline]
    pub fn enter<R: Outcome>(self, action: impl FnOnce(&mut Thread) -> Result<R>) -> R::Raw {
        self.with_thread(|thread| {
            thread.in_vm(|thread| {
                let mark = thread.handle_mark();
                let earlier = thread.take_exception().map(|exception| thread.handle(exception));
                let result = action(thread);
                if let (Ok(_), Some(earlier)) = (&result, earlier) {
                    thread.pending_exception.set(Some(earlier.raw()));
                }
                // Nothing collects or makes a handle before the result is read from its freed one.
                thread.release_handles(mark);
                result.map_or(R::FAILURE, |result| result.into_raw(self, thread))
            })
        })
    }

    /// Runs C code that uses this environment, in a frame of its own, and returns the reference that it does.
    pub fn call_out(self, thread: &mut Thread, action: impl FnOnce() -> Ref) -> Result<Option<Handle>> {
        let outer_frames = self.push_frame(thread);
        let result = thread.in_native(action).get(thread).map_or(0, Obj::slot);
        self.pop_frames(thread, outer_frames);
        // SAFETY: nothing has collected since the slot was read.
        thread.check_exception().map(|()| unsafe { Obj::from_slot(result) }.map(|object| thread.handle(object)))
    }

    #[inline]
    pub fn new_local(self, thread: &Thread, object: Option<Obj>) -> Ref {
        let Some(object) = object else { return Ref::NULL };
        let Locals { frames, deleted } = &mut *self.0.locals.borrow_mut();
        let floor = frames.last().map_or(0, |frame| frame.deleted_start);
        let cell = (deleted.len() > floor + REUSE_DELAY).then(|| deleted.remove(deleted.len() - REUSE_DELAY - 1));
        let cell = cell.unwrap_or_else(|| thread.handle(object).cell());
        // SAFETY: a deleted cell belongs to the innermost frame or to one around it, so it is still a root.
        unsafe { cell.as_ref() }.set(Some(object.raw()));
        Ref(cell.as_ptr() as usize)
    }

    pub fn delete_local(self, thread: &Thread, reference: Ref) {
        if reference.kind() == Kind::Local
            && let Some(cell) = reference.cell().filter(|cell| thread.load(cell).is_some())
        {
            cell.set(None);
            self.0.locals.borrow_mut().deleted.push(cell.into());
        }
    }

    /// Opens a frame of local references, and returns how many were open before.
    #[inline]
    pub fn push_frame(self, thread: &Thread) -> usize {
        self.open_frame(thread, false)
    }

    /// Opens a frame for `PushLocalFrame`.
    pub fn push_explicit_frame(self, thread: &Thread) {
        self.open_frame(thread, true);
    }

    #[inline]
    fn open_frame(self, thread: &Thread, is_explicit: bool) -> usize {
        let Locals { frames, deleted } = &mut *self.0.locals.borrow_mut();
        frames.push(LocalFrame { mark: thread.handle_mark(), deleted_start: deleted.len(), is_explicit });
        frames.len() - 1
    }

    /// Closes the innermost frame if C code opened it. HotSpot too ignores a `PopLocalFrame` that has no push.
    pub fn pop_explicit_frame(self, thread: &mut Thread) {
        let innermost = self.0.locals.borrow().frames.iter().map(|frame| frame.is_explicit).enumerate().next_back();
        if let Some((outer_frames, true)) = innermost {
            self.pop_frames(thread, outer_frames);
        }
    }

    /// Closes all frames but the outermost `count`.
    #[inline]
    pub fn pop_frames(self, thread: &mut Thread, count: usize) {
        let Locals { frames, deleted } = &mut *self.0.locals.borrow_mut();
        if let Some(outermost) = frames.drain(count.min(frames.len())..).next() {
            thread.release_handles(outermost.mark);
            deleted.truncate(outermost.deleted_start);
        }
    }
}

/// The kinds of reference, each with the tag that its addresses carry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Local = 0,
    Global = 1,
    Weak = 2,
}

const TAG_MASK: usize = 3;

/// A `jobject`: null, or the tagged address of a root. C code uses it only while JNI says that it is valid.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ref(pub usize);

impl Ref {
    pub const NULL: Self = Self(0);

    pub fn to_root(root: Root, kind: Kind) -> Self {
        Self(root.cell() as usize | kind as usize)
    }

    pub fn kind(self) -> Kind {
        match self.0 & TAG_MASK {
            0 => Kind::Local,
            1 => Kind::Global,
            _ => Kind::Weak,
        }
    }

    #[inline]
    pub fn cell<'c>(self) -> Option<&'c RootCell> {
        // SAFETY: a valid reference is null or names a live cell.
        unsafe { ((self.0 & !TAG_MASK) as *const RootCell).as_ref() }
    }

    #[inline]
    pub fn get(self, thread: &Thread) -> Option<Obj<'_>> {
        thread.load(self.cell()?)
    }

    /// A handle of its own, which keeps the object even if this reference is weak.
    #[inline]
    pub fn handle(self, thread: &Thread) -> Option<Handle> {
        self.get(thread).map(|object| thread.handle(object))
    }

    /// Like [`Self::handle`], and throws `NullPointerException` for null.
    #[inline]
    pub fn required(self, thread: &mut Thread) -> Result<Handle> {
        self.handle(thread).ok_or_else(|| implicit::null_pointer(thread))
    }

    /// The class that this `jclass` names, which must not be primitive.
    pub fn klass(self, thread: &mut Thread) -> Result<KlassRef> {
        let class = self.required(thread)?;
        mirror::klass(thread.get(class)).ok_or_else(|| thread.throw(throwables::ILLEGAL_ARGUMENT, "a primitive class"))
    }
}

/// A `const char*` in modified UTF-8, which lasts for the call that it is passed to.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(pub *const c_char);

impl Text {
    pub fn get<'t>(self) -> Option<Symbol<'t>> {
        // SAFETY: C code passes null or a terminated string.
        (!self.0.is_null()).then(|| Symbol(unsafe { CStr::from_ptr(self.0) }.to_bytes()))
    }

    pub fn or_empty<'t>(self) -> Symbol<'t> {
        self.get().unwrap_or(Symbol(b""))
    }
}

/// What the Rust side of a JNI function returns, and how C code sees it.
pub trait Outcome {
    type Raw;
    const FAILURE: Self::Raw;

    fn into_raw(self, env: Env, thread: &Thread) -> Self::Raw;
}

macro_rules! plain_outcomes {
    ($($type:ty = $failure:expr),*) => {$(
        impl Outcome for $type {
            type Raw = Self;
            const FAILURE: Self = $failure;

            fn into_raw(self, _: Env, _: &Thread) -> Self {
                self
            }
        }
    )*};
}

plain_outcomes!(() = (), usize = 0);

/// `JNI_OK`, or `JNI_ERR` on failure.
pub struct Success;

impl Outcome for Success {
    type Raw = i32;
    const FAILURE: i32 = jni_sys::JNI_ERR;

    fn into_raw(self, _: Env, _: &Thread) -> i32 {
        jni_sys::JNI_OK
    }
}

impl Outcome for Option<Handle> {
    type Raw = Ref;
    const FAILURE: Ref = Ref::NULL;

    #[inline]
    fn into_raw(self, env: Env, thread: &Thread) -> Ref {
        env.new_local(thread, thread.get_nullable(self))
    }
}

impl Outcome for Handle {
    type Raw = Ref;
    const FAILURE: Ref = Ref::NULL;

    #[inline]
    fn into_raw(self, env: Env, thread: &Thread) -> Ref {
        Some(self).into_raw(env, thread)
    }
}
