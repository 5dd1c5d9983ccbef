//! The native stack of the running thread.

use std::ops::Range;

/// The addresses of this thread's stack, without its guard pages. The stack grows down from the end.
#[cfg(target_os = "linux")]
pub fn current_bounds() -> Range<usize> {
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are initialized by the first call, read by the second and freed by the third.
    unsafe {
        assert_eq!(libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()), 0, "no stack bounds");
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    start as usize..start as usize + size
}

/// The addresses of this thread's stack, without its guard pages. The stack grows down from the end.
#[cfg(target_os = "macos")]
pub fn current_bounds() -> Range<usize> {
    // SAFETY: both calls only read the running thread's own record.
    let (end, size) = unsafe {
        let thread = libc::pthread_self();
        (libc::pthread_get_stackaddr_np(thread) as usize, libc::pthread_get_stacksize_np(thread))
    };
    end - size..end
}

/// The number by which the operating system's tools know the running thread.
pub fn current_thread_id() -> u64 {
    #[cfg(target_os = "linux")]
    return rustix::thread::gettid().as_raw_pid() as u64;
    #[cfg(target_os = "macos")]
    // SAFETY: the calls only read the running thread's own record.
    unsafe {
        libc::pthread_mach_thread_np(libc::pthread_self()).into()
    }
}

/// Shows the start of this name for the running thread to debuggers and profilers.
pub fn name_current_thread(name: &str) {
    const LONGEST: usize = 15;
    let Ok(name) = std::ffi::CString::new(&name[..name.floor_char_boundary(LONGEST)]) else { return };
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(&name);
    #[cfg(target_os = "macos")]
    // SAFETY: the name is terminated, and is copied.
    unsafe {
        libc::pthread_setname_np(name.as_ptr());
    }
}

/// The stack pointer of the calling function.
#[inline(always)]
pub fn pointer() -> usize {
    let pointer;
    // SAFETY: the instruction only copies a register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags));
    }
    pointer
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_bounds_hold_the_stack_pointer() {
        let thread = std::thread::Builder::new().stack_size(1 << 20);
        let (bounds, pointer) = thread.spawn(|| (super::current_bounds(), super::pointer())).unwrap().join().unwrap();
        assert!(bounds.contains(&pointer));
        assert!(bounds.len() > 1 << 19);
    }
}
