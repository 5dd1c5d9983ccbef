//! `JNIEnv` and `jobject`, and the way into the VM that every JNI function takes.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::ptr::{self, NonNull};

use davit_gc::Global;
use davit_layout::{ObjRef, RootCell};
use davit_loader::{KlassRef, Symbol};
use davit_runtime::{
    Handle, HandleMark, InNative, Mutator, Obj, OsThread, Result, Thrown, implicit, mirror, throw, throwables,
};

use super::table;

/// A deleted local reference is not used again until this many more have been deleted. Some libraries delete one twice,
/// which does no harm on HotSpot.
const REUSE_DELAY: usize = 32;

/// What a `JNIEnv*` points to. Like its [`OsThread`], it is reused but never freed.
#[repr(C)]
struct Environment {
    functions: *const table::Functions,
    thread: NonNull<OsThread>,
    locals: RefCell<Locals>,
    /// Null, or the `outer_frames` of a stub whose C function is running and has no frame of local references yet.
    awaited_frame: Cell<*mut usize>,
}

pub(super) const AWAITED_FRAME_OFFSET: usize = std::mem::offset_of!(Environment, awaited_frame);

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
    /// # Safety
    /// An environment leads to a mutator of its own. So the VM is entered through it only while the thread is safe, and
    /// its Rust frames are all waiting for C code to return.
    #[inline]
    pub unsafe fn of(thread: &OsThread) -> Self {
        if thread.jni_environment().is_null() {
            let environment = Environment {
                functions: &*table::FUNCTIONS,
                thread: thread.into(),
                locals: RefCell::default(),
                awaited_frame: Cell::new(ptr::null_mut()),
            };
            // SAFETY: the environment is this thread's, and is never freed.
            unsafe { thread.set_jni_environment(Box::into_raw(Box::new(environment)).cast()) };
        }
        // SAFETY: the cell holds only what was leaked above.
        Self(unsafe { &*thread.jni_environment().cast() })
    }

    pub fn address(self) -> usize {
        ptr::from_ref(self.0) as usize
    }

    /// Gives `action` the thread, which stays safe.
    #[inline]
    pub fn in_native<R>(self, action: impl FnOnce(&mut InNative) -> R) -> R {
        // SAFETY: this is the environment's own thread, whose Rust frames are all waiting for C code to return. No
        // handle can leave `action`.
        action(unsafe { InNative::of(self.0.thread.as_ref()) })
    }

    /// Runs `action` in the VM. The handles that it makes join the innermost frame of local references.
    #[inline]
    pub fn in_vm<R>(self, action: impl FnOnce(&mut Mutator) -> R) -> R {
        self.in_native(|thread| {
            thread.in_vm(|thread| {
                self.open_awaited_frame(thread);
                action(thread)
            })
        })
    }

    /// Gives a C function that a stub has called its frame of local references, as it first needs one or may throw.
    #[inline]
    pub fn open_awaited_frame(self, thread: &Mutator) {
        let outer_frames = self.0.awaited_frame.replace(ptr::null_mut());
        if !outer_frames.is_null() {
            // SAFETY: the stub clears the cell before its frame ends.
            unsafe { outer_frames.write(self.push_frame(thread)) };
        }
    }

    /// Runs an `action` in the VM that cannot collect or throw, and makes no handle but by [`Self::new_local`].
    #[inline]
    pub fn peek<R>(self, action: impl FnOnce(&Mutator) -> R) -> R {
        self.in_native(|thread| thread.in_vm(|thread| action(thread)))
    }

    /// Runs `action` in the VM, in a handle scope of its own. If it throws, C code gets the failure value.
    ///
    /// An exception that was already pending is set aside meanwhile, and stays pending unless `action` throws.
    #[inline]
    pub fn enter<R: Outcome>(self, action: impl FnOnce(&mut Mutator) -> Result<R>) -> R::Raw {
        self.in_vm(|thread| {
            let result = thread.scope(|thread| {
                let earlier = thread.take_exception().map(|exception| thread.handle(exception));
                let result = action(thread);
                if let (Ok(_), Some(earlier)) = (&result, earlier) {
                    let Thrown = thread.throw_object(thread.get(earlier));
                }
                result
            });
            result.map_or(R::FAILURE, |result| result.into_raw(self, thread))
        })
    }

    /// [Enters](Self::enter) the VM for a function that returns an object.
    #[inline]
    pub fn enter_for_object(self, action: impl for<'s> FnOnce(&mut Mutator<'s>) -> Result<Handle<'s>>) -> Ref {
        self.enter_for_nullable(|thread| action(thread).map(Some))
    }

    /// [Enters](Self::enter) the VM for a function that returns an object or null.
    #[inline]
    pub fn enter_for_nullable(
        self,
        action: impl for<'s> FnOnce(&mut Mutator<'s>) -> Result<Option<Handle<'s>>>,
    ) -> Ref {
        self.enter(|thread| action(thread).map(|object| Returned(object.map(Handle::raw))))
    }

    /// Runs C code that uses this environment, in a frame of its own, and returns the reference that it does.
    pub fn call_out<'s>(self, thread: &mut Mutator<'s>, action: impl FnOnce() -> Ref) -> Result<Option<Handle<'s>>> {
        let outer_frames = self.push_frame(thread);
        let result = thread.in_native(action).get(thread).map_or(0, Obj::slot);
        // SAFETY: only the C code had the frames' handles, and nothing collects between the reading of the slot and its
        // use.
        let result = unsafe {
            self.pop_frames(thread, outer_frames);
            Obj::from_slot(result)
        };
        thread.check_exception().map(|()| result.map(|object| thread.handle(object)))
    }

    #[inline]
    pub fn new_local(self, thread: &Mutator, object: Option<Obj>) -> Ref {
        let Some(object) = object else { return Ref::NULL };
        self.open_awaited_frame(thread);
        let Locals { frames, deleted } = &mut *self.0.locals.borrow_mut();
        let floor = frames.last().map_or(0, |frame| frame.deleted_start);
        let cell = (deleted.len() > floor + REUSE_DELAY).then(|| deleted.remove(deleted.len() - REUSE_DELAY - 1));
        let cell = cell.unwrap_or_else(|| thread.handle(object).cell());
        // SAFETY: a deleted cell belongs to the innermost frame or to one around it, so it is still a root.
        unsafe { cell.as_ref() }.set(Some(object.raw()));
        Ref(cell.as_ptr() as usize)
    }

    pub fn delete_local(self, thread: &Mutator, reference: Ref) {
        if reference.kind() == Kind::Local
            && let Some(cell) = reference.cell().filter(|cell| cell.get().is_some() && !thread.is_cell_of_lock(cell))
        {
            self.open_awaited_frame(thread);
            cell.set(None);
            self.0.locals.borrow_mut().deleted.push(cell.into());
        }
    }

    /// Opens a frame of local references, and returns how many were open before.
    #[inline]
    pub fn push_frame(self, thread: &Mutator) -> usize {
        self.open_frame(thread, false)
    }

    /// Opens a frame for `PushLocalFrame`.
    pub fn push_explicit_frame(self, thread: &Mutator) {
        self.open_awaited_frame(thread);
        self.open_frame(thread, true);
    }

    #[inline]
    fn open_frame(self, thread: &Mutator, is_explicit: bool) -> usize {
        let Locals { frames, deleted } = &mut *self.0.locals.borrow_mut();
        frames.push(LocalFrame { mark: thread.handle_mark(), deleted_start: deleted.len(), is_explicit });
        frames.len() - 1
    }

    /// Closes the innermost frame if C code opened it. HotSpot too ignores a `PopLocalFrame` that has no push.
    ///
    /// # Safety
    /// No scope has begun since C code called into the VM, and none of the frame's references is used again.
    pub unsafe fn pop_explicit_frame(self, thread: &mut Mutator) {
        let innermost = self.0.locals.borrow().frames.iter().map(|frame| frame.is_explicit).enumerate().next_back();
        if let Some((outer_frames, true)) = innermost {
            // SAFETY: C code opened the frame on this stack, and the caller vouches for its scopes and references.
            unsafe { self.pop_frames(thread, outer_frames) };
        }
    }

    /// Closes all frames but the outermost `count`.
    ///
    /// # Safety
    /// Those frames are the current stack's, no open scope began within them, and none of their handles is used again.
    #[inline]
    pub unsafe fn pop_frames(self, thread: &mut Mutator, count: usize) {
        let Locals { frames, deleted } = &mut *self.0.locals.borrow_mut();
        if let Some(outermost) = frames.drain(count.min(frames.len())..).next() {
            // SAFETY: the caller vouches for the frame in which the mark was taken.
            unsafe { thread.release_handles(outermost.mark) };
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
    /// The class that a static method is given. It is the mirror's own root, and passes for a local reference.
    Class = 3,
}

const TAG_MASK: usize = 3;

/// A `jobject`: null, or the tagged address of a root. C code uses it only while JNI says that it is valid.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ref(usize);

impl Ref {
    pub const NULL: Self = Self(0);

    /// # Safety
    /// The bits are null, or a reference that stays valid while the result is in use.
    #[inline]
    pub unsafe fn from_bits(bits: usize) -> Self {
        Self(bits)
    }

    #[inline]
    pub fn bits(self) -> usize {
        self.0
    }

    pub fn global(root: Global, kind: Kind) -> Self {
        Self(root.into_address() | kind as usize)
    }

    /// The class must have its mirror, and stay loaded while the result is in use.
    pub(super) fn to_class(class: KlassRef) -> Self {
        Self(class.header.mirror.load(std::sync::atomic::Ordering::Relaxed).addr() | Kind::Class as usize)
    }

    pub fn kind(self) -> Kind {
        match self.0 & TAG_MASK {
            0 => Kind::Local,
            1 => Kind::Global,
            2 => Kind::Weak,
            _ => Kind::Class,
        }
    }

    #[inline]
    pub fn cell<'c>(self) -> Option<&'c RootCell> {
        // SAFETY: a valid reference is null or names a live cell.
        unsafe { ((self.0 & !TAG_MASK) as *const RootCell).as_ref() }
    }

    #[inline]
    pub fn get<'t>(self, _thread: &'t Mutator) -> Option<Obj<'t>> {
        // SAFETY: the cell is a root, and the borrow of the thread keeps collections away.
        self.cell()?.get().map(|object| unsafe { Obj::from_raw(object) })
    }

    /// A handle of its own, which keeps the object even if this reference is weak.
    #[inline]
    pub fn handle<'s>(self, thread: &Mutator<'s>) -> Option<Handle<'s>> {
        self.get(thread).map(|object| thread.handle(object))
    }

    /// Like [`Self::handle`], and throws `NullPointerException` for null.
    #[inline]
    pub fn required<'s>(self, thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
        self.handle(thread).ok_or_else(|| implicit::null_pointer(thread))
    }

    /// The class that this `jclass` names, which must not be primitive.
    pub fn klass(self, thread: &mut Mutator) -> Result<KlassRef> {
        let class = self.required(thread)?;
        mirror::klass(thread.get(class)).ok_or_else(|| throw(thread, throwables::ILLEGAL_ARGUMENT, "a primitive class"))
    }
}

/// A `const char*` in modified UTF-8, which lasts for the call that it is passed to.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    /// # Safety
    /// The pointer is null, or a terminated string that lasts while anything that is read through the result is in use.
    pub unsafe fn from_ptr(text: *const c_char) -> Self {
        Self(text)
    }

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

    fn into_raw(self, env: Env, thread: &Mutator) -> Self::Raw;
}

macro_rules! plain_outcomes {
    ($($type:ty = $failure:expr),*) => {$(
        impl Outcome for $type {
            type Raw = Self;
            const FAILURE: Self = $failure;

            fn into_raw(self, _: Env, _: &Mutator) -> Self {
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

    fn into_raw(self, _: Env, _: &Mutator) -> i32 {
        jni_sys::JNI_OK
    }
}

/// The address of a function's result, on its way from the function's handle scope to the caller's frame.
struct Returned(Option<ObjRef>);

impl Outcome for Returned {
    type Raw = Ref;
    const FAILURE: Ref = Ref::NULL;

    #[inline]
    fn into_raw(self, env: Env, thread: &Mutator) -> Ref {
        // SAFETY: `Env::enter` does not collect between its action and this call.
        env.new_local(thread, self.0.map(|object| unsafe { Obj::from_raw(object) }))
    }
}
