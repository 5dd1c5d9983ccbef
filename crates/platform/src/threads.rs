//! Starting threads. Each takes as few mappings as it can, and any lack of resources is an error for its starter.
//!
//! Linux allows a process about 65,000 mappings. A thread here takes two, its stack and the guard beneath it, since its
//! signal stack and its side memory are cut from the top of that stack. A thread of `std` maps a signal stack once it
//! runs, and aborts the process if it cannot.

use std::ffi::c_void;
use std::ops::Range;
use std::{io, mem, ptr};

use crate::memory::page_size;
use crate::{context, stack};

/// Room for the largest register state that a signal saves, and for a chained handler. Apple asks for this much.
const SIGNAL_STACK_BYTES: usize = 128 << 10;
/// Room for thread-local storage, which the C library takes from the stack, and for the frames that start the thread.
const ENTRY_BYTES: usize = 64 << 10;
/// What `enter` may still use beneath the stack pointer that it has read.
const ENTRY_FRAME_BYTES: usize = 8 << 10;

/// Enough for a thread that runs no Java code and does not recurse.
const SERVICE_STACK_BYTES: usize = 2 << 20;

struct Start<F> {
    side_size: usize,
    body: F,
}

/// Runs `body` on a new thread with a stack of `stack_size`. It is given `side_size` bytes of uninitialized memory,
/// which last until it returns. A panic there ends the process.
pub fn spawn(stack_size: usize, side_size: usize, body: impl FnOnce(Range<usize>) + Send + 'static) -> io::Result<()> {
    let thread = create(stack_size, side_size, body)?;
    // SAFETY: the thread is joinable, and nothing else has its handle.
    unsafe { libc::pthread_detach(thread) };
    Ok(())
}

/// The running thread's `pthread_t`, which is never zero.
pub fn current_pthread() -> u64 {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() as u64 }
}

/// Runs `body`, which runs no Java code, on a new thread.
pub fn spawn_service(name: &'static str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn(SERVICE_STACK_BYTES, 0, move |_| {
        stack::name_current_thread(name);
        body();
    })
}

fn create<F: FnOnce(Range<usize>) + Send + 'static>(
    stack_size: usize,
    side_size: usize,
    body: F,
) -> io::Result<libc::pthread_t> {
    let size = stack_size.saturating_add(side_size).saturating_add(SIGNAL_STACK_BYTES + ENTRY_BYTES);
    let size = size.checked_next_multiple_of(page_size()).ok_or(io::ErrorKind::OutOfMemory)?;
    let start = Box::into_raw(Box::new(Start { side_size, body }));
    // SAFETY: the attributes are initialized before they are used. The new thread owns `start`, if there is one.
    unsafe {
        let (mut attributes, mut thread) = mem::zeroed();
        libc::pthread_attr_init(&mut attributes);
        let error = match libc::pthread_attr_setstacksize(&mut attributes, size) {
            0 => libc::pthread_create(&mut thread, &attributes, enter::<F>, start.cast()),
            error => error,
        };
        libc::pthread_attr_destroy(&mut attributes);
        if error != 0 {
            drop(Box::from_raw(start));
            return Err(io::Error::from_raw_os_error(error));
        }
        Ok(thread)
    }
}

extern "C" fn enter<F: FnOnce(Range<usize>)>(start: *mut c_void) -> *mut c_void {
    extern "C" fn run<F: FnOnce(Range<usize>)>(call: usize) {
        // SAFETY: `enter` passes its own variable, and does not use it meanwhile.
        if let Some((start, side)) = unsafe { &mut *(call as *mut Option<(Box<Start<F>>, Range<usize>)>) }.take() {
            (start.body)(side);
        }
    }
    // SAFETY: `create` has given the box up to this thread.
    let start = unsafe { Box::from_raw(start.cast::<Start<F>>()) };
    // A thread touches a few pages at two places, each of which would take a whole huge page.
    if start.side_size > 0 {
        crate::memory::avoid_huge_pages(stack::current_bounds());
    }
    let side_end = (stack::pointer() - ENTRY_FRAME_BYTES - SIGNAL_STACK_BYTES) & !15;
    let side_start = (side_end - start.side_size) & !15;
    let mut call = Some((start, side_start..side_end));
    let mut signal_stack = libc::stack_t { ss_sp: side_end as _, ss_flags: 0, ss_size: SIGNAL_STACK_BYTES };
    // SAFETY: the three parts of the stack lie apart and beneath this frame, which outlasts their use.
    unsafe {
        libc::sigaltstack(&signal_stack, ptr::null_mut());
        context::call_on_stack(side_start, run::<F>, &raw mut call as usize);
        signal_stack.ss_flags = libc::SS_DISABLE;
        libc::sigaltstack(&signal_stack, ptr::null_mut());
    }
    ptr::null_mut()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stack_lies_beneath_the_side_memory_and_has_its_size() {
        let (sender, receiver) = std::sync::mpsc::channel();
        spawn(1 << 20, 1 << 18, move |side| sender.send((stack::current_bounds(), stack::pointer(), side)).unwrap())
            .unwrap();
        let (bounds, pointer, side) = receiver.recv().unwrap();
        assert!(pointer < side.start && side.len() >= 1 << 18 && side.end < bounds.end);
        assert!(pointer - bounds.start >= 1 << 20);
    }

    #[test]
    fn an_impossible_stack_is_an_error() {
        assert!(spawn(usize::MAX / 2, 0, |_| {}).is_err());
    }
}
