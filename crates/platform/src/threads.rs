//! Starting threads such that every shortage is an error for the starter.
//!
//! A thread of `std` maps a signal stack once it runs, and aborts the process if it cannot, as when a program has
//! started threads until the process is out of mappings. Here the starter provides that stack, from `malloc`.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::{io, ptr};

use crate::{memory, stack};

/// Enough for a thread that runs no Java code and does not recurse.
pub const SERVICE_STACK_BYTES: usize = 2 << 20;

/// The handlers need little beyond the registers that the system saves there.
const SIGNAL_STACK_BYTES: usize = 32 << 10;

struct Start<F> {
    name: Option<&'static CStr>,
    signal_stack: Vec<u8>,
    body: F,
}

/// Runs `body` on a new thread, whose name has at most 15 bytes. A panic there ends the process.
pub fn spawn(name: Option<&'static CStr>, stack_size: usize, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // SAFETY: the body borrows nothing, and the thread is detached once.
    unsafe { libc::pthread_detach(create(name, stack_size, body)?) };
    Ok(())
}

/// Runs `own_part` here and each of `helpers` on a new thread, as far as the system grants threads, and waits for them.
pub fn run_with_helpers(
    name: &'static CStr,
    helpers: impl Iterator<Item = impl FnOnce() + Send>,
    own_part: impl FnOnce(),
) {
    struct JoinOnDrop(libc::pthread_t);

    impl Drop for JoinOnDrop {
        fn drop(&mut self) {
            // SAFETY: the thread is joinable, and is joined only here.
            unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
        }
    }

    // SAFETY: each thread is joined before this function returns or unwinds.
    let start = |helper| unsafe { create(Some(name), SERVICE_STACK_BYTES, helper) }.ok().map(JoinOnDrop);
    let _threads: Vec<_> = helpers.map_while(start).collect();
    own_part();
}

/// # Safety
/// Whatever `body` borrows must outlive the thread.
unsafe fn create<F: FnOnce() + Send>(
    name: Option<&'static CStr>,
    stack_size: usize,
    body: F,
) -> io::Result<libc::pthread_t> {
    let stack_size = stack_size.checked_next_multiple_of(memory::page_size()).ok_or(io::ErrorKind::OutOfMemory)?;
    let mut signal_stack = Vec::new();
    signal_stack.try_reserve_exact(SIGNAL_STACK_BYTES)?;
    let start = Box::into_raw(Box::new(Start { name, signal_stack, body }));
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the attributes are initialized first and freed last. The box goes to the new thread if there is one.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        let error = match libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), stack_size) {
            0 => libc::pthread_create(thread.as_mut_ptr(), attributes.as_ptr(), run::<F>, start.cast()),
            error => error,
        };
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        if error != 0 {
            drop(Box::from_raw(start));
            return Err(io::Error::from_raw_os_error(error));
        }
        Ok(thread.assume_init())
    }
}

extern "C" fn run<F: FnOnce()>(start: *mut c_void) -> *mut c_void {
    // SAFETY: `create` gave up a box of this type to this thread.
    let Start { name, mut signal_stack, body } = *unsafe { Box::from_raw(start.cast::<Start<F>>()) };
    name.into_iter().for_each(stack::name_current_thread);
    let in_use = libc::stack_t { ss_sp: signal_stack.as_mut_ptr().cast(), ss_size: SIGNAL_STACK_BYTES, ss_flags: 0 };
    // SAFETY: the memory has that size, and is freed only after the second call has taken it back.
    unsafe { libc::sigaltstack(&in_use, ptr::null_mut()) };
    body();
    // SAFETY: no handler is running on the signal stack, since this code is.
    unsafe { libc::sigaltstack(&libc::stack_t { ss_flags: libc::SS_DISABLE, ..in_use }, ptr::null_mut()) };
    ptr::null_mut()
}
