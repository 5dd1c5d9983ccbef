//! The floating-point mode: rounding, and whether tiny numbers are flushed to zero. Java's arithmetic needs the default.

use std::arch::asm;

/// Undoes, as it is dropped, any change that native code has made to the thread's mode.
pub struct SavedFloatMode(u64);

impl SavedFloatMode {
    pub fn current() -> Self {
        let mut mode = 0;
        // SAFETY: the instruction only copies the control register.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            asm!("mrs {}, fpcr", inout(reg) mode, options(nostack, preserves_flags));
        }
        Self(mode)
    }
}

impl Drop for SavedFloatMode {
    fn drop(&mut self) {
        // SAFETY: Rust code has been running under this mode.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack));
            #[cfg(target_arch = "aarch64")]
            asm!("msr fpcr, {}", in(reg) self.0, options(nostack, preserves_flags));
        }
    }
}
