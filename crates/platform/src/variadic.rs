//! C's variadic calls, seen from the callee. Rust cannot define a variadic function, so a trampoline builds a `va_list`.

use std::arch::naked_asm;
use std::ffi::{c_char, c_int};

pub use libc::FILE;

/// A `va_list` as a C function receives it, which is one pointer on every supported platform.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct VaList(*mut u8);

/// The body of a variadic function.
pub trait Variadic {
    /// How many arguments come before the `...`. At most four, and all integers or pointers.
    const FIXED: usize;
    type Result;

    /// # Safety
    /// The arguments must be what the C declaration demands.
    unsafe extern "C" fn call(fixed: &[usize; 4], rest: VaList) -> Self::Result;
}

/// The address to give C code for the variadic function `F`.
///
/// # Safety
/// It is called as that function, with the arguments that its C declaration demands.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub unsafe extern "C" fn trampoline<F: Variadic>() {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "sub rsp, 208",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movaps [rsp + 48 + 16 * \\n], xmm\\n",
        ".endr",
        "mov dword ptr [rsp + 176], {fixed_bytes}",
        "mov dword ptr [rsp + 180], 48",
        "lea rax, [rbp + 16]",
        "mov [rsp + 184], rax",
        "mov [rsp + 192], rsp",
        "mov rdi, rsp",
        "lea rsi, [rsp + 176]",
        "call {body}",
        "leave",
        "ret",
        fixed_bytes = const F::FIXED * 8,
        body = sym F::call,
    )
}

/// The address to give C code for the variadic function `F`.
///
/// # Safety
/// It is called as that function, with the arguments that its C declaration demands.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub unsafe extern "C" fn trampoline<F: Variadic>() {
    naked_asm!(
        "stp x29, x30, [sp, #-240]!",
        "mov x29, sp",
        "stp q0, q1, [sp, #48]",
        "stp q2, q3, [sp, #80]",
        "stp q4, q5, [sp, #112]",
        "stp q6, q7, [sp, #144]",
        "stp x0, x1, [sp, #176]",
        "stp x2, x3, [sp, #192]",
        "stp x4, x5, [sp, #208]",
        "stp x6, x7, [sp, #224]",
        "add x0, sp, #176",
        "add x1, sp, #240",
        // Apple passes all variadic arguments on the stack, and its list is just that address.
        ".if {is_apple} == 0",
        "stp x1, x1, [sp, #16]",
        "mov w2, #{integer_offset}",
        "mov w3, #-128",
        "str x0, [sp, #32]",
        "stp w2, w3, [sp, #40]",
        "add x1, sp, #16",
        ".endif",
        "bl {body}",
        "ldp x29, x30, [sp], #240",
        "ret",
        is_apple = const cfg!(target_vendor = "apple") as u8,
        integer_offset = const F::FIXED as i32 * 8 - 64,
        body = sym F::call,
    )
}

/// Exports the [`Variadic`] type `$body` under the C name `$name`.
#[macro_export]
macro_rules! export_variadic {
    ($name:ident, $body:ty) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            ::std::arch::naked_asm!("jmp {}", sym $crate::variadic::trampoline::<$body>);
            #[cfg(target_arch = "aarch64")]
            ::std::arch::naked_asm!("b {}", sym $crate::variadic::trampoline::<$body>);
        }
    };
}

/// Reads the arguments of a [`VaList`] in order. Its layout is that of the platform's `va_list`.
#[cfg(target_arch = "x86_64")]
#[repr(C)]
pub struct Arguments {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u8,
}

/// Reads the arguments of a [`VaList`] in order. Its layout is that of the platform's `va_list`.
#[cfg(target_arch = "aarch64")]
#[repr(C)]
pub struct Arguments {
    stack: *const u64,
    integers_end: *const u8,
    floats_end: *const u8,
    integer_offset: i32,
    float_offset: i32,
}

impl Arguments {
    /// # Safety
    /// `list` must be a live `va_list`. It is left as it is.
    pub unsafe fn new(list: VaList) -> Self {
        #[cfg(all(target_arch = "aarch64", target_vendor = "apple"))]
        return Self {
            stack: list.0.cast(),
            integers_end: list.0,
            floats_end: list.0,
            integer_offset: 0,
            float_offset: 0,
        };
        #[cfg(not(all(target_arch = "aarch64", target_vendor = "apple")))]
        // SAFETY: here a list is the address of such a structure.
        unsafe {
            list.0.cast::<Self>().read()
        }
    }

    /// The saved register that holds the next argument of this class, unless they are used up.
    #[cfg(target_arch = "x86_64")]
    fn next_register(&mut self, is_float: bool) -> Option<*const u8> {
        let (offset, end, size) =
            if is_float { (&mut self.float_offset, 176, 16) } else { (&mut self.integer_offset, 48, 8) };
        if *offset >= end {
            return None;
        }
        let register = self.registers.wrapping_add(*offset as usize);
        *offset += size;
        Some(register)
    }

    /// The saved register that holds the next argument of this class, unless they are used up.
    #[cfg(target_arch = "aarch64")]
    fn next_register(&mut self, is_float: bool) -> Option<*const u8> {
        let (offset, end, size) = if is_float {
            (&mut self.float_offset, self.floats_end, 16)
        } else {
            (&mut self.integer_offset, self.integers_end, 8)
        };
        if *offset >= 0 {
            return None;
        }
        let register = end.wrapping_offset(*offset as isize);
        *offset += size;
        Some(register)
    }

    /// The bits of the next argument: a `double`, or else an integer or pointer. The high half of an `int` is undefined.
    ///
    /// # Safety
    /// The caller of the variadic function must have passed one more argument, of that class.
    pub unsafe fn next(&mut self, is_float: bool) -> u64 {
        let address = match self.next_register(is_float) {
            Some(register) => register.cast(),
            None => {
                let slot = self.stack;
                self.stack = slot.wrapping_add(1);
                slot
            }
        };
        // SAFETY: every argument takes eight bytes, where the calling convention says.
        unsafe { address.read() }
    }
}

unsafe extern "C" {
    pub fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: VaList) -> c_int;
    pub fn vfprintf(file: *mut FILE, format: *const c_char, arguments: VaList) -> c_int;
}

#[cfg(test)]
mod tests {
    use super::*;

    struct WeightedSum;

    impl Variadic for WeightedSum {
        const FIXED: usize = 1;
        type Result = f64;

        unsafe extern "C" fn call(fixed: &[usize; 4], rest: VaList) -> f64 {
            // SAFETY: the test passes that many pairs of an integer and a double.
            unsafe {
                let mut rest = Arguments::new(rest);
                (0..fixed[0]).map(|_| f64::from(rest.next(false) as i32) * f64::from_bits(rest.next(true))).sum()
            }
        }
    }

    #[test]
    fn arguments_are_read_from_registers_and_then_the_stack() {
        type Sum = unsafe extern "C" fn(usize, ...) -> f64;
        // SAFETY: the trampoline has this C type, and gets the pairs that it expects.
        let sum = unsafe {
            let sum = std::mem::transmute::<unsafe extern "C" fn(), Sum>(trampoline::<WeightedSum>);
            sum(10, 1, 1e0, 2, 1e1, 3, 1e2, 4, 1e3, 5, 1e4, 6, 1e5, 7, 1e6, 8, 1e7, 9, 1e8, -1, 0.5)
        };
        assert_eq!(sum, 987_654_320.5);
    }
}
