//! The registers of a thread that a signal has interrupted. It goes on with whatever the handler leaves in them.

use std::ffi::c_void;

#[derive(Clone, Copy)]
pub(crate) struct Interrupted(*mut libc::ucontext_t);

impl Interrupted {
    /// # Safety
    /// `context` is the third argument of a signal handler, which has not returned while the result is used.
    pub unsafe fn new(context: *mut c_void) -> Self {
        Self(context.cast())
    }
}

#[cfg(target_arch = "x86_64")]
impl Interrupted {
    /// `rdi` and `rsi`, which hold the first two arguments.
    pub const ARGUMENTS: [usize; 2] = [7, 6];
    pub const STACK_POINTER: usize = 4;
    /// `r15`, which holds the thread in compiled code.
    pub const PINNED: usize = 15;

    pub fn program_counter(self) -> *mut usize {
        // SAFETY: the context is live, by the promise made to `new`.
        unsafe {
            #[cfg(target_os = "linux")]
            return (&raw mut (*self.0).uc_mcontext.gregs[libc::REG_RIP as usize]).cast();
            #[cfg(target_os = "macos")]
            return (&raw mut (*(*self.0).uc_mcontext).__ss.__rip).cast();
        }
    }

    /// A general register, by its number in instructions.
    #[cfg(target_os = "linux")]
    pub fn register(self, number: usize) -> *mut usize {
        use libc::*;
        let low = [REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI];
        let high = [REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15];
        let index = [low, high].as_flattened()[number] as usize;
        // SAFETY: the context is live, by the promise made to `new`.
        unsafe { (&raw mut (*self.0).uc_mcontext.gregs[index]).cast() }
    }

    /// A general register, by its number in instructions.
    #[cfg(target_os = "macos")]
    pub fn register(self, number: usize) -> *mut usize {
        macro_rules! places {
            ($($name:ident)*) => {
                // SAFETY: the context is live, by the promise made to `new`.
                unsafe { [$(&raw mut (*(*self.0).uc_mcontext).__ss.$name),*] }
            };
        }
        places!(__rax __rcx __rdx __rbx __rsp __rbp __rsi __rdi __r8 __r9 __r10 __r11 __r12 __r13 __r14 __r15)[number]
            .cast()
    }
}

#[cfg(target_arch = "aarch64")]
impl Interrupted {
    /// The registers that hold the first two arguments.
    pub const ARGUMENTS: [usize; 2] = [0, 1];
    pub const LINK: usize = 30;
    /// The register that holds the thread in compiled code.
    pub const PINNED: usize = 21;

    pub fn program_counter(self) -> *mut usize {
        // SAFETY: the context is live, by the promise made to `new`.
        unsafe {
            #[cfg(target_os = "linux")]
            return (&raw mut (*self.0).uc_mcontext.pc).cast();
            #[cfg(target_os = "macos")]
            return (&raw mut (*(*self.0).uc_mcontext).__ss.__pc).cast();
        }
    }

    /// One of `x0` to `x30`.
    pub fn register(self, number: usize) -> *mut usize {
        // SAFETY: the context is live, by the promise made to `new`.
        unsafe {
            #[cfg(target_os = "linux")]
            return (&raw mut (*self.0).uc_mcontext.regs[number]).cast();
            #[cfg(target_os = "macos")]
            return match (&raw mut (*(*self.0).uc_mcontext).__ss, number) {
                (state, 29) => (&raw mut (*state).__fp).cast(),
                (state, Self::LINK) => (&raw mut (*state).__lr).cast(),
                (state, _) => (&raw mut (*state).__x[number]).cast(),
            };
        }
    }
}
