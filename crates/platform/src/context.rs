//! Running on another native stack, and coming back.
//!
//! A stack that is not running is known by its stack pointer, at which its callee-saved registers lie.

use std::arch::naked_asm;

/// What a new stack runs. It returns the stack pointer of the stack that is to go on.
pub type Entry = extern "C" fn(usize) -> usize;

/// Stores the running stack's pointer in `from`, and calls `entry(argument)` on a new stack. Returns when this one is
/// switched to, or is the result of an entry. A stack that ends without a [`switch`] costs no mispredicted return.
///
/// # Safety
/// `top` must be the end of enough unused, writable memory, and be aligned to 16 bytes. The entry's result must suit
/// [`switch`].
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub unsafe extern "C" fn start(from: *mut usize, top: usize, entry: Entry, argument: usize) {
    naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "mov [rdi], rsp",
        "mov rsp, rsi; xor ebp, ebp; mov rdi, rcx; call rdx",
        "mov rsp, rax",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret",
    )
}

/// Stores the running stack's pointer in `from`, and runs the stack `to`. Returns when this one is switched to.
///
/// # Safety
/// `to` must come from a [`start`] or a switch away, and not have been switched to since.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub unsafe extern "C" fn switch(from: *mut usize, to: usize) {
    naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "mov [rdi], rsp",
        "mov rsp, rsi",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        // A return would be predicted to go back to the stack that has just been left.
        "pop rax; jmp rax",
    )
}

/// Calls `function(argument)`. Until that returns, a [`switch`] to the stack pointer that is stored in `way_back` makes
/// this call return instead.
///
/// # Safety
/// `way_back` is writable.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub unsafe extern "C" fn call_with_way_back(way_back: *mut usize, function: extern "C" fn(usize), argument: usize) {
    naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "mov [rdi], rsp",
        "push rax; mov rdi, rdx; call rsi",
        "add rsp, 56; ret",
    )
}

/// Calls `function(argument)` with the stack pointer at `top`.
///
/// # Safety
/// `top` is aligned to 16, and the memory beneath it is free to be a stack.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(top: usize, function: extern "C" fn(usize), argument: usize) {
    naked_asm!("push rbp; mov rbp, rsp", "mov rsp, rdi; mov rdi, rdx; call rsi", "leave; ret")
}

#[cfg(target_arch = "aarch64")]
macro_rules! each_pair {
    ($instruction:literal) => {
        each_pair!($instruction: "x19, x20" 0 "x21, x22" 16 "x23, x24" 32 "x25, x26" 48 "x27, x28" 64
            "x29, x30" 80 "d8, d9" 96 "d10, d11" 112 "d12, d13" 128 "d14, d15" 144)
    };
    ($instruction:literal: $($pair:literal $offset:literal)*) => {
        concat!($($instruction, " ", $pair, ", [sp, #", $offset, "]\n"),*)
    };
}

/// Stores the running stack's pointer in `from`, and runs the stack `to`. Returns when this one is switched to.
///
/// # Safety
/// `to` must come from a [`start`] or a switch away, and not have been switched to since.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub unsafe extern "C" fn switch(from: *mut usize, to: usize) {
    naked_asm!(
        "sub sp, sp, #160",
        each_pair!("stp"),
        "mov x2, sp",
        "str x2, [x0]",
        "mov sp, x1",
        each_pair!("ldp"),
        "add sp, sp, #160",
        "ret",
    )
}

/// Calls `function(argument)`. Until that returns, a [`switch`] to the stack pointer that is stored in `way_back` makes
/// this call return instead.
///
/// # Safety
/// `way_back` is writable.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub unsafe extern "C" fn call_with_way_back(way_back: *mut usize, function: extern "C" fn(usize), argument: usize) {
    naked_asm!(
        "sub sp, sp, #160",
        each_pair!("stp"),
        "mov x3, sp",
        "str x3, [x0]",
        "mov x0, x2",
        "blr x1",
        "ldr x30, [sp, #88]",
        "add sp, sp, #160",
        "ret",
    )
}

/// Calls `function(argument)` with the stack pointer at `top`.
///
/// # Safety
/// `top` is aligned to 16, and the memory beneath it is free to be a stack.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(top: usize, function: extern "C" fn(usize), argument: usize) {
    naked_asm!(
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        "mov sp, x0",
        "mov x0, x2",
        "blr x1",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        "ret",
    )
}

/// Stores the running stack's pointer in `from`, and calls `entry(argument)` on a new stack. Returns when this one is
/// switched to, or is the result of an entry.
///
/// # Safety
/// `top` must be the end of enough unused, writable memory, and be aligned to 16 bytes. The entry's result must suit
/// [`switch`].
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub unsafe extern "C" fn start(from: *mut usize, top: usize, entry: Entry, argument: usize) {
    naked_asm!(
        "sub sp, sp, #160",
        each_pair!("stp"),
        "mov x4, sp",
        "str x4, [x0]",
        "mov sp, x1",
        "mov x29, xzr",
        "mov x0, x3",
        "blr x2",
        "mov sp, x0",
        each_pair!("ldp"),
        "add sp, sp, #160",
        "ret",
    )
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::memory::Reservation;

    #[derive(Default)]
    struct Shared {
        stacks: [Cell<usize>; 2],
        value: Cell<f64>,
    }

    extern "C" fn count_in_halves(shared: usize) -> usize {
        // SAFETY: the test passes its own `Shared`, which outlives every run of this stack.
        let shared = unsafe { &*(shared as *const Shared) };
        let mut value = 0.5;
        while value < 1.5 {
            shared.value.set(value);
            // SAFETY: the test's stack has just switched away.
            unsafe { switch(shared.stacks[1].as_ptr(), shared.stacks[0].get()) };
            value += 0.5;
        }
        shared.value.set(value);
        shared.stacks[0].get()
    }

    #[test]
    fn both_stacks_keep_their_state() {
        let (memory, shared) = (Reservation::committed(1 << 16).unwrap(), Shared::default());
        // SAFETY: the memory is fresh.
        unsafe { start(shared.stacks[0].as_ptr(), memory.end(), count_in_halves, &raw const shared as usize) };
        let mut values = vec![shared.value.get()];
        for _ in 0..2 {
            // SAFETY: the other stack has switched away, and ends only at the last switch.
            unsafe { switch(shared.stacks[0].as_ptr(), shared.stacks[1].get()) };
            values.push(shared.value.get());
        }
        assert_eq!(values, [0.5, 1.0, 1.5]);
    }
}
