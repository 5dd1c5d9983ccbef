//! The machine code between compiled Java and Rust.
//!
//! Compiled code keeps nothing in a register across a call, so a frame is described by its frame record alone, and
//! returning through any older record unwinds the frames in between.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "aarch64")]
use aarch64 as cpu;
#[cfg(target_arch = "x86_64")]
use x86_64 as cpu;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::{Slot, ThreadBlock};

pub(crate) use cpu::divert_to_trap_stub;
pub use cpu::{enter_compiled, resume_compiled, return_through};

/// A frame record: the caller's frame pointer, and above it the address at which the caller goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Link(*mut usize);

impl Link {
    /// # Safety
    /// `address` is that of a frame record, whose thread is stopped or is the caller for as long as the link is used.
    #[inline]
    pub unsafe fn at(address: usize) -> Self {
        Self(address as *mut usize)
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0 as usize
    }

    /// The record of the caller's own frame, whose address is the caller's frame pointer.
    #[inline]
    pub fn caller(self) -> Self {
        // SAFETY: a link is the address of a record.
        Self(unsafe { self.0.read() } as *mut usize)
    }

    #[inline]
    pub fn return_address(self) -> usize {
        // SAFETY: as in `caller`.
        unsafe { self.0.add(1).read() }
    }

    /// # Safety
    /// The code at `address` can take over from the caller.
    pub unsafe fn redirect(self, address: usize) {
        // SAFETY: as in `caller`.
        unsafe { self.0.add(1).write(address) }
    }

    /// The first words that were passed to a stub, or whatever their registers held.
    ///
    /// # Safety
    /// This is the stub's own record, and the stub has not returned.
    #[inline]
    pub unsafe fn register_arguments<'a>(self) -> &'a mut [Slot] {
        // SAFETY: a stub saves the argument registers just beneath its record.
        unsafe { std::slice::from_raw_parts_mut(self.0.sub(cpu::REGISTER_WORDS).cast(), cpu::REGISTER_WORDS) }
    }

    /// All that [`Stub::PreservingRuntime`] has saved, from which the code at [`restoring_address`] can take over.
    ///
    /// # Safety
    /// This is that stub's own record, and the stub has not returned.
    pub unsafe fn preserved_registers<'a>(self) -> &'a [Slot] {
        let words = cpu::PRESERVED_BYTES / size_of::<Slot>();
        // SAFETY: the stub saves them just beneath its record.
        unsafe { std::slice::from_raw_parts(self.0.sub(words).cast(), words) }
    }

    /// A word that was passed to a stub. The first is the callee or the helper.
    ///
    /// # Safety
    /// This is the stub's own record, and the call has such a word.
    #[inline]
    pub unsafe fn argument(self, index: usize) -> Slot {
        // SAFETY: a stub saves the argument registers just beneath its record, and the rest lie just above it.
        unsafe {
            match index.checked_sub(cpu::REGISTER_WORDS) {
                None => self.0.sub(cpu::REGISTER_WORDS - index).read() as Slot,
                Some(beyond) => self.0.add(2 + beyond).read() as Slot,
            }
        }
    }
}

/// How a stub ends: it returns `value` through `link`.
#[repr(C)]
pub struct Return {
    pub value: Slot,
    pub link: Link,
}

/// How the dispatching stub ends: it goes to `entry`, with `callee` in place of the first word.
#[repr(C)]
pub struct Forward {
    pub callee: usize,
    pub entry: usize,
}

/// Takes the thread and the stub's own record.
pub type Handler<R = Return> = unsafe extern "C" fn(*mut ThreadBlock, Link) -> R;

/// Lays out frames beneath a record that returns from [`resume_compiled`], and says how to return to the newest.
pub type Filler = unsafe extern "C" fn(*mut (), Link) -> Return;

/// A return address for a copy of the frame of [`Stub::PreservingRuntime`]. It restores every register, and returns.
pub fn restoring_address() -> usize {
    cpu::restoring as *const () as usize
}

/// The stubs that hand a call to a [`Handler`].
#[derive(Clone, Copy, Debug)]
pub enum Stub {
    /// The entry of a method that has no machine code.
    Invoke,
    /// Called by a method that cannot begin.
    Reenter,
    Runtime,
    /// Keeps every register, unless it unwinds.
    PreservingRuntime,
    /// The entry of a site that the runtime performs.
    Perform,
    /// The entry of the native method that mounts a continuation.
    Mount,
    /// The entry of the native method with which a continuation yields.
    Yield,
    /// A return address. The call's result is the first word.
    Returned,
    /// Where a trapping instruction seems to have called.
    Trap,
}

const STUBS: usize = Stub::Trap as usize + 1;

/// By [`Stub`], and then the dispatcher.
static HANDLERS: [AtomicUsize; STUBS + 1] = [const { AtomicUsize::new(0) }; STUBS + 1];

impl Stub {
    /// Must be called before the stub is.
    pub fn set_handler(self, handler: Handler) {
        HANDLERS[self as usize].store(handler as usize, Relaxed);
    }

    #[inline]
    pub fn address(self) -> usize {
        let code: unsafe extern "C" fn() = match self {
            Self::Invoke => cpu::plain::<{ Self::Invoke as usize }>,
            Self::Reenter => cpu::plain::<{ Self::Reenter as usize }>,
            Self::Runtime => cpu::plain::<{ Self::Runtime as usize }>,
            Self::Perform => cpu::plain::<{ Self::Perform as usize }>,
            Self::Mount => cpu::plain::<{ Self::Mount as usize }>,
            Self::Yield => cpu::plain::<{ Self::Yield as usize }>,
            Self::Trap => cpu::plain::<{ Self::Trap as usize }>,
            Self::PreservingRuntime => cpu::preserving,
            Self::Returned => cpu::returned,
        };
        code as usize
    }
}

/// Must be called before the dispatching stub is.
pub fn set_dispatcher(handler: Handler<Forward>) {
    HANDLERS[STUBS].store(handler as usize, Relaxed);
}

/// The entry of a site that chooses a callee, and passes the call on to it.
pub fn dispatch_address() -> usize {
    cpu::dispatch as *const () as usize
}
