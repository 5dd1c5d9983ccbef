//! The calling thread, in the two states that it can be in.
//!
//! Both types have no size, and stand at the address of the thread's stack. So a `&mut` of one is a single word that
//! claims no memory, and other threads may use the stack's atomics meanwhile.

use std::cell::UnsafeCell;
use std::marker::{PhantomData, PhantomPinned};
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use davit_layout::thread::MAPPING_FAULT;
use davit_layout::{Slot, ThreadBlock};

use super::stop::{DEOPTIMIZE, THROW};
use super::{Handle, JavaStack, OsThread, StackId, Status, ThreadShared, threads};
use crate::object::{Obj, known};
use crate::protocol::safepoint::{self, STOP, SUSPEND};

/// Says that an exception is pending on the thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thrown;

pub type Result<T, E = Thrown> = std::result::Result<T, E>;

/// Makes a type neither `Send` nor `Sync`. It is covariant in `'s`: a shorter scope only gives shorter-lived handles.
///
/// The cell and the pin keep the compiler from assuming that the memory behind a reference to it is unchanged or has no
/// other users, as for any opaque type.
type InScope<'s> = (UnsafeCell<()>, PhantomData<(*const &'s (), PhantomPinned)>);

/// The calling thread while it may touch the heap. The handles that it makes last for the scope `'s`.
pub struct Mutator<'s>(InScope<'s>);

/// The calling thread while it runs native code or is blocked. Other threads may collect garbage meanwhile.
pub struct InNative<'s>(InScope<'s>);

impl Deref for Mutator<'_> {
    type Target = JavaStack;

    #[inline(always)]
    fn deref(&self) -> &JavaStack {
        // SAFETY: a mutator stands at the stack that it runs on, and nothing collects while it is borrowed.
        unsafe { StackId::from_address(ptr::from_ref(self).addr()).get() }
    }
}

impl<'s> Mutator<'s> {
    /// # Safety
    /// The calling thread is running on `stack`. No other mutator is used while the result is, no object borrowed from
    /// one outlives a collection, and a scope that ends no sooner than `'s` is the stack's innermost.
    #[inline(always)]
    pub unsafe fn on<'a>(stack: StackId) -> &'a mut Self {
        // SAFETY: any address but null suits a type of no size.
        unsafe { &mut *ptr::with_exposed_provenance_mut(stack.address()) }
    }

    /// The calling thread, for code that is passed none.
    ///
    /// # Safety
    /// The thread is running, and it does not collect or end a scope while the result is in use.
    #[inline]
    pub unsafe fn current<'a>() -> Option<&'a Self> {
        // SAFETY: the thread runs on its mounted stack, and the caller sees to the rest.
        OsThread::current().map(|thread| &*unsafe { Self::on(thread.mounted.get()) })
    }

    /// What compiled code keeps in its pinned register.
    #[inline]
    pub fn block_address(&self) -> *const ThreadBlock {
        &self.block
    }

    #[inline]
    pub fn os_thread(&self) -> &OsThread {
        self.host.get().expect("a stack that runs is mounted")
    }

    /// The platform thread: on a virtual thread, its carrier.
    #[inline]
    pub fn shared(&self) -> &'static ThreadShared {
        self.os_thread().shared
    }

    /// The `java.lang.Thread` of the platform thread.
    #[inline]
    pub fn thread_object(&self) -> Option<Obj<'_>> {
        self.load(&self.block.platform_thread)
    }

    /// Makes `object` this platform thread's `java.lang.Thread`.
    pub fn set_thread_object(&self, object: Option<Obj<'_>>) {
        assert!(object.is_none_or(|object| known::thread::CLASS.is_instance(object)), "the object is not a thread");
        self.shared().object.set(object.map(Obj::raw));
        self.block.platform_thread.set(object.map(Obj::raw));
        self.block.current_thread.set(object.map(Obj::raw));
    }

    /// Sets what `Thread.currentThread` returns, as a virtual thread mounts or unmounts.
    pub fn set_current_thread(&self, object: Obj<'_>) {
        assert!(known::thread::CLASS.is_instance(object), "the object is not a thread");
        self.block.current_thread.set(Some(object.raw()));
    }

    #[inline]
    pub fn scoped_value_cache(&self) -> Option<Obj<'_>> {
        self.load(&self.block.scoped_value_cache)
    }

    pub fn set_scoped_value_cache(&self, cache: Option<Obj<'_>>) {
        assert!(cache.is_none_or(|it| it.is_instance_of(known::object_array())), "the cache is not an `Object[]`");
        self.block.scoped_value_cache.set(cache.map(Obj::raw));
    }

    pub fn set_status(&self, status: Status) {
        self.shared().set_status(self, status);
    }

    pub(crate) fn with_status<R>(&mut self, status: Status, action: impl FnOnce(&mut Self) -> R) -> R {
        self.set_status(status);
        let result = action(self);
        self.set_status(Status::Runnable);
        result
    }

    /// An object's identity hash: positive, and drawn when first asked for.
    #[inline]
    pub fn identity_hash(&self, object: Obj<'_>) -> i32 {
        object.existing_hash().unwrap_or_else(|| object.assign_hash(self.os_thread().next_random()))
    }

    /// Leaves a result where compiled code looks for that of a call which preserves every register.
    ///
    /// # Safety
    /// The value is what the code that made the call expects.
    #[inline]
    pub unsafe fn set_call_result(&self, value: Slot) {
        self.block.call_result.set(value);
    }

    #[inline]
    pub fn throw_object(&self, exception: Obj<'_>) -> Thrown {
        assert!(known::throwable::CLASS.is_instance(exception), "the object is not a throwable");
        self.block.pending_exception.set(Some(exception.raw()));
        Thrown
    }

    /// Fails if an exception is pending, as it may be after compiled or native code.
    #[inline]
    pub fn check_exception(&self) -> Result<()> {
        if self.pending_exception().is_some() { Err(Thrown) } else { Ok(()) }
    }

    #[inline]
    pub fn pending_exception(&self) -> Option<Obj<'_>> {
        self.load(&self.block.pending_exception)
    }

    /// Clears the pending exception and returns it.
    #[inline]
    pub fn take_exception(&self) -> Option<Obj<'_>> {
        let exception = self.pending_exception();
        self.block.pending_exception.set(None);
        exception
    }

    /// Clears the exception that `Thrown` stands for, and returns it.
    pub fn catch(&self, _: Thrown) -> Handle<'s> {
        self.handle(self.take_exception().expect("an exception was thrown"))
    }

    /// Runs native or blocking code, during which other threads may collect garbage.
    #[inline]
    pub fn in_native<R>(&mut self, action: impl FnOnce() -> R) -> R {
        self.as_native(|_| action())
    }

    /// Like [`Self::in_native`], for code that comes back into the VM now and then.
    #[inline]
    pub fn as_native<R>(&mut self, action: impl FnOnce(&mut InNative<'s>) -> R) -> R {
        let stack = self.id();
        become_safe(stack);
        // SAFETY: the thread is safe now, and `self` is borrowed until it runs again.
        let result = action(unsafe { InNative::on(stack) });
        become_running(stack);
        result
    }

    /// Whether there are requests, or the native stack is full. It is the one test that method entry makes.
    #[inline(always)]
    pub fn must_poll(&self) -> bool {
        davit_platform::stack::pointer() < self.block.run_state.poll_word.load(Relaxed)
    }

    /// Whether the native stack has reached the part that is kept for the VM's own frames.
    #[inline(always)]
    pub fn is_native_stack_full(&self) -> bool {
        davit_platform::stack::pointer() < self.block.stack_limit.get()
    }

    /// Serves the requests of other threads, and restores the poll word. Fails if `Thread.stop` was among them.
    pub(crate) fn serve_requests(&mut self) -> Result<()> {
        let run_state = self.id().run_state();
        loop {
            let requests = safepoint::acknowledge(run_state, self.block.stack_limit.get());
            if requests & (STOP | SUSPEND) != 0 {
                threads().rendezvous.block(run_state, STOP | SUSPEND);
            } else if requests & THROW != 0 {
                run_state.requests.fetch_and(!THROW, SeqCst);
                self.block.pending_exception.set(self.async_exception.take());
                return Err(Thrown);
            } else {
                return Ok(());
            }
        }
    }

    /// For a frame that must leave its code and has no state at this point: all frames leave theirs at the next poll.
    pub fn deoptimize_at_next_poll(&self) {
        safepoint::request(&self.block.run_state, DEOPTIMIZE);
    }

    /// Whether that has been asked for since this was last called.
    pub(crate) fn take_deoptimization_request(&self) -> bool {
        let requests = &self.block.run_state.requests;
        requests.load(Relaxed) & DEOPTIMIZE != 0 && requests.fetch_and(!DEOPTIMIZE, SeqCst) != 0
    }

    /// Whether an access to mapped memory has faulted since this was last asked.
    #[inline]
    pub(crate) fn take_mapping_fault(&self) -> bool {
        let requests = &self.block.run_state.requests;
        requests.load(Relaxed) & MAPPING_FAULT != 0 && requests.fetch_and(!MAPPING_FAULT, SeqCst) != 0
    }
}

impl<'s> InNative<'s> {
    /// # Safety
    /// As for [`Mutator::on`], but the thread is safe.
    #[inline]
    pub(super) unsafe fn on<'a>(stack: StackId) -> &'a mut Self {
        // SAFETY: any address but null suits a type of no size.
        unsafe { &mut *ptr::with_exposed_provenance_mut(stack.address()) }
    }

    /// The calling thread, if it is attached, for C code or an embedder that calls into the VM.
    ///
    /// # Safety
    /// The thread is safe. While the result is in use, it does not detach or go back to the Rust code that called out.
    /// No handle is used after that either.
    #[inline]
    pub unsafe fn current<'a>() -> Option<&'a mut Self> {
        // SAFETY: the caller vouches for its thread.
        OsThread::current().map(|thread| unsafe { Self::of(thread) })
    }

    /// # Safety
    /// `thread` is the calling one, and the rest is as for [`Self::current`].
    #[inline]
    pub unsafe fn of<'a>(thread: &OsThread) -> &'a mut Self {
        // SAFETY: a thread runs on its mounted stack.
        unsafe { Self::on(thread.mounted.get()) }
    }

    #[inline]
    pub(super) fn id(&self) -> StackId {
        // SAFETY: this value stands at its stack.
        unsafe { StackId::from_address(ptr::from_ref(self).addr()) }
    }

    #[inline]
    pub fn os_thread(&self) -> &OsThread {
        // SAFETY: a stopper only reads this cell, and only the calling thread writes it.
        unsafe { self.id().get() }.host.get().expect("a stack that runs is mounted")
    }

    /// A collection may move the exception meanwhile, but cannot change whether there is one.
    #[inline]
    pub fn has_exception(&self) -> bool {
        // SAFETY: the cell is atomic, and nothing else of the stack is touched.
        unsafe { self.id().get() }.block.pending_exception.get().is_some()
    }

    /// Lets the thread use the heap for a while.
    #[inline]
    pub fn in_vm<R>(&mut self, action: impl FnOnce(&mut Mutator<'s>) -> R) -> R {
        let stack = self.id();
        become_running(stack);
        // SAFETY: the thread is running now, and `self` is borrowed until it is safe again.
        let result = action(unsafe { Mutator::on(stack) });
        become_safe(stack);
        result
    }
}

#[inline]
pub(super) fn become_safe(stack: StackId) {
    debug_assert!(safepoint::is_running(stack.run_state()));
    if safepoint::become_safe(stack.run_state()) {
        announce_arrival();
    }
}

#[inline]
fn become_running(stack: StackId) {
    debug_assert!(!safepoint::is_running(stack.run_state()));
    if safepoint::become_running(stack.run_state()) {
        wait_for_stopper(stack);
    }
}

/// The rest of [`become_running`], for a thread whose machine code has done the first step.
pub(super) fn wait_if_asked(stack: StackId) {
    if stack.run_state().requests.load(SeqCst) & (STOP | SUSPEND) != 0 {
        wait_for_stopper(stack);
    }
}

/// The first act of a fiber that its carrier has [made running](safepoint::mount).
#[inline]
pub(super) fn go_on_mounted(stack: StackId) {
    if stack.run_state().requests.load(Relaxed) & SUSPEND != 0 {
        wait_for_stopper(stack);
    }
}

#[cold]
pub(super) fn announce_arrival() {
    threads().rendezvous.announce_arrival();
}

#[cold]
fn wait_for_stopper(stack: StackId) {
    threads().rendezvous.block(stack.run_state(), STOP);
    // SAFETY: the calling thread is running on the stack again.
    if unsafe { stack.get() }.may_be_suspended_here() {
        threads().rendezvous.block(stack.run_state(), STOP | SUSPEND);
    }
}
