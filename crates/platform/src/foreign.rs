//! Calls to and from C functions whose signatures are known only at run time.
//!
//! The JDK works out which register or stack slot each argument takes. This module moves all of them at once, between
//! the machine and a [`Registers`].

use std::arch::naked_asm;
use std::io;

use memmap2::MmapMut;

/// The registers that carry arguments and results, each at its number in the instruction set.
#[derive(Clone, Default)]
#[repr(C)]
pub struct Registers {
    pub integers: [u64; 10],
    /// The low 64 bits of each vector register.
    pub vectors: [u64; 8],
}

/// The numbers of the registers that take integer parameters, in their order.
pub const INTEGER_ARGUMENTS: &[usize] =
    if cfg!(target_arch = "x86_64") { &[7, 6, 2, 1, 8, 9] } else { &[0, 1, 2, 3, 4, 5, 6, 7] };

/// What the stack pointer is a multiple of at a call.
pub const STACK_ALIGNMENT: usize = 16;

/// The JDK's number for a stack slot among the kinds of storage. Integer registers are 0, and vector registers 1.
pub const STACK_STORAGE: u8 = if cfg!(target_arch = "x86_64") { 3 } else { 2 };

/// Receives the calls that C code makes to a [thunk](new_thunks).
pub trait Receiver {
    /// Leaves the results in `registers`. `stack` is the first of the arguments on the stack.
    ///
    /// # Safety
    /// `context` is the thunk's, and the arguments are what it stands for.
    unsafe extern "C" fn receive(context: usize, registers: &mut Registers, stack: *const u8);
}

/// Makes a C function for each of `contexts`, and returns their addresses. They last as long as the process.
pub fn new_thunks<R: Receiver>(contexts: &[usize]) -> io::Result<Vec<usize>> {
    let code: Vec<_> = contexts.iter().map(|&context| thunk(context, enter::<R> as *const () as usize)).collect();
    let mut memory = MmapMut::map_anon(code.as_flattened().len())?;
    memory.copy_from_slice(code.as_flattened());
    let memory = Box::leak(Box::new(memory.make_exec()?));
    Ok(memory.chunks_exact(THUNK_BYTES).map(|thunk| thunk.as_ptr() as usize).collect())
}

const THUNK_BYTES: usize = 32;

/// Code that jumps to `target` with `context` in a scratch register. Both follow it as data.
fn thunk(context: usize, target: usize) -> [u8; THUNK_BYTES] {
    let code: &[u8] = if cfg!(target_arch = "x86_64") {
        // mov r10, [rip + 9]; jmp [rip + 11]
        &[0x4c, 0x8b, 0x15, 9, 0, 0, 0, 0xff, 0x25, 11, 0, 0, 0]
    } else {
        // ldr x17, .+16; ldr x16, .+20; br x16
        &[0x91, 0, 0, 0x58, 0xb0, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6]
    };
    let mut bytes = [0; THUNK_BYTES];
    bytes[..code.len()].copy_from_slice(code);
    bytes[16..].copy_from_slice([context, target].map(usize::to_ne_bytes).as_flattened());
    bytes
}

/// Calls `function` with `registers` and with a copy of `stack_bytes` from `stack`, and leaves its results in
/// `registers`.
///
/// # Safety
/// The function must be sound to call with these arguments, and `stack_bytes` is a multiple of [`STACK_ALIGNMENT`].
#[unsafe(naked)]
pub unsafe extern "C" fn call(function: usize, registers: &mut Registers, stack: *const u8, stack_bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "push rsi",
        "push rdi",
        "jmp 3f",
        "2: push qword ptr [rdx + rcx]",
        "3: sub rcx, 8",
        "jae 2b",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq xmm\\n, qword ptr [rsi + 80 + 8 * \\n]",
        ".endr",
        "mov rax, [rsi]",
        "mov rcx, [rsi + 8]",
        "mov rdx, [rsi + 16]",
        "mov rdi, [rsi + 56]",
        "mov r8, [rsi + 64]",
        "mov r9, [rsi + 72]",
        "mov rsi, [rsi + 48]",
        "call [rbp - 16]",
        "mov rsi, [rbp - 8]",
        "mov [rsi], rax",
        "mov [rsi + 16], rdx",
        "movq qword ptr [rsi + 80], xmm0",
        "movq qword ptr [rsi + 88], xmm1",
        "leave",
        "ret",
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x29, x30, [sp, #-32]!",
        "mov x29, sp",
        "str x1, [x29, #16]",
        "add x2, x2, x3",
        "cbz x3, 3f",
        "2: ldp x9, x10, [x2, #-16]!",
        "stp x9, x10, [sp, #-16]!",
        "subs x3, x3, #16",
        "b.ne 2b",
        "3: mov x16, x0",
        "ldp d0, d1, [x1, #80]",
        "ldp d2, d3, [x1, #96]",
        "ldp d4, d5, [x1, #112]",
        "ldp d6, d7, [x1, #128]",
        "ldr x8, [x1, #64]",
        "ldp x6, x7, [x1, #48]",
        "ldp x4, x5, [x1, #32]",
        "ldp x2, x3, [x1, #16]",
        "ldp x0, x1, [x1]",
        "blr x16",
        "ldr x9, [x29, #16]",
        "stp x0, x1, [x9]",
        "stp d0, d1, [x9, #80]",
        "stp d2, d3, [x9, #96]",
        "mov sp, x29",
        "ldp x29, x30, [sp], #32",
        "ret",
    );
}

/// Where every thunk leads.
///
/// # Safety
/// Only a thunk jumps here, with its context in the scratch register.
#[unsafe(naked)]
unsafe extern "C" fn enter<R: Receiver>() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "sub rsp, 144",
        "mov [rsp + 8], rcx",
        "mov [rsp + 16], rdx",
        "mov [rsp + 48], rsi",
        "mov [rsp + 56], rdi",
        "mov [rsp + 64], r8",
        "mov [rsp + 72], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq qword ptr [rsp + 80 + 8 * \\n], xmm\\n",
        ".endr",
        // The slots of the registers that carry no argument.
        ".irp n, 0, 3, 4, 5",
        "mov [rsp + 8 * \\n], rax",
        ".endr",
        "mov rdi, r10",
        "mov rsi, rsp",
        "lea rdx, [rbp + 16]",
        "call {receive}",
        "mov rax, [rsp]",
        "mov rdx, [rsp + 16]",
        "movq xmm0, qword ptr [rsp + 80]",
        "movq xmm1, qword ptr [rsp + 88]",
        "leave",
        "ret",
        receive = sym R::receive,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x29, x30, [sp, #-160]!",
        "mov x29, sp",
        "stp x0, x1, [sp, #16]",
        "stp x2, x3, [sp, #32]",
        "stp x4, x5, [sp, #48]",
        "stp x6, x7, [sp, #64]",
        "stp x8, x9, [sp, #80]",
        "stp d0, d1, [sp, #96]",
        "stp d2, d3, [sp, #112]",
        "stp d4, d5, [sp, #128]",
        "stp d6, d7, [sp, #144]",
        "mov x0, x17",
        "add x1, sp, #16",
        "add x2, sp, #160",
        "bl {receive}",
        "ldp x0, x1, [sp, #16]",
        "ldp d0, d1, [sp, #96]",
        "ldp d2, d3, [sp, #112]",
        "ldp x29, x30, [sp], #160",
        "ret",
        receive = sym R::receive,
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    const ARGUMENTS: &[usize] =
        if cfg!(target_arch = "x86_64") { &[7, 6, 2, 1, 8, 9] } else { &[0, 1, 2, 3, 4, 5, 6, 7] };
    const SECOND_RESULT: usize = if cfg!(target_arch = "x86_64") { 2 } else { 1 };

    #[repr(C)]
    #[derive(Debug, PartialEq)]
    struct Pair(u64, u64);

    type Digits = extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, f64, u64) -> Pair;

    extern "C" fn digits(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, real: f64, i: u64) -> Pair {
        Pair([a, b, c, d, e, f, g, h, i].into_iter().fold(0, |number, digit| 10 * number + digit), real as u64)
    }

    #[test]
    fn a_call_passes_registers_and_stack_slots() {
        let (mut registers, mut values) = (Registers::default(), 1..);
        for (&number, value) in ARGUMENTS.iter().zip(&mut values) {
            registers.integers[number] = value;
        }
        registers.vectors[0] = 7.0f64.to_bits();
        let stack: Vec<u64> = values.take(4).collect();
        // SAFETY: the arguments are placed as the C convention places those of `digits`.
        unsafe { call(digits as Digits as usize, &mut registers, stack.as_ptr().cast(), 32) };
        assert_eq!([registers.integers[0], registers.integers[SECOND_RESULT]], [123_456_789, 7]);
    }

    struct Forwarder;

    impl Receiver for Forwarder {
        unsafe extern "C" fn receive(function: usize, registers: &mut Registers, stack: *const u8) {
            // SAFETY: the context is `digits`, whose arguments take less of the caller's frame than this.
            unsafe { call(function, registers, stack, 32) }
        }
    }

    #[test]
    fn a_thunk_receives_registers_and_stack_slots() {
        let thunks = new_thunks::<Forwarder>(&[0, digits as Digits as usize]).unwrap();
        // SAFETY: the thunk passes the call on to a function of this type.
        let function = unsafe { std::mem::transmute::<usize, Digits>(thunks[1]) };
        assert_eq!(function(9, 8, 7, 6, 5, 4, 3, 2, 5.0, 1), Pair(987_654_321, 5));
    }
}
