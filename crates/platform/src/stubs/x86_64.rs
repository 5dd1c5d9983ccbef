//! The stubs on x86-64, where `r15` holds the thread.

use std::arch::naked_asm;

use davit_layout::compression::METADATA_SHIFT;
use davit_layout::{Slot, ThreadBlock, method, object, thread};

use super::{Filler, HANDLERS, STUBS, Stub};
use crate::interrupted::Interrupted;

pub const REGISTER_WORDS: usize = 6;
pub const PRESERVED_BYTES: usize = 368;

/// Calls `entry(callee, words...)`.
///
/// # Safety
/// `entry` is compiled code or a stub that takes these words, and `thread` is the running thread.
#[unsafe(naked)]
pub unsafe extern "C" fn enter_compiled(
    callee: usize,
    thread: *const ThreadBlock,
    entry: usize,
    words: *const Slot,
    count: usize,
) -> Slot {
    naked_asm!(
        // Unwinding skips the epilogues that would restore these.
        "push rbp; mov rbp, rsp; push rbx; push r12; push r13; push r14; push r15; push rax",
        "mov r15, rsi; mov rax, rdx; mov r10, rcx; mov r11, r8",
        "cmp r11, 2; ja 3f; jb 2f",
        "5: mov rdx, [r10 + 8]",
        "6: mov rsi, [r10]",
        "7: call rax",
        "lea rsp, [rbp - 40]; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret",
        "2: test r11, r11; jnz 6b; jmp 7b",
        "3: mov rcx, [r10 + 16]; cmp r11, 3; je 5b",
        "mov r8, [r10 + 24]; cmp r11, 4; je 5b",
        "mov r9, [r10 + 32]; test r11, 1; jnz 4f; push rax",
        "4: cmp r11, 5; je 5b; dec r11; push [r10 + 8 * r11]; jmp 4b",
    )
}

/// Reserves `bytes` of stack, has `fill(argument, record)` put this many compiled `frames` there, and runs them.
///
/// # Safety
/// `bytes` is a multiple of 16 for which the stack has room, `fill` lays out at least one frame that can run, and
/// `thread` is the running thread.
#[unsafe(naked)]
pub unsafe extern "C" fn resume_compiled(
    thread: *const ThreadBlock,
    bytes: usize,
    fill: Filler,
    argument: *mut (),
    frames: usize,
) -> Slot {
    naked_asm!(
        "push rbp; mov rbp, rsp; push rbx; push r12; push r13; push r14; push r15; push rax",
        "mov r15, rdi; call 2f",
        "lea rsp, [rbp - 40]; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret",
        // No call has made the newer frames. A call for each keeps their returns from using up the predictions of older ones.
        "3: call 4f; int3; 4: pop rax",
        "2: dec r8; jnz 3b",
        "push rbp; mov rax, rsi; mov rdi, rcx; mov rsi, rsp; sub rsp, rax; call rdx",
        "mov rsp, rdx; pop rbp; pop rcx; jmp rcx",
    )
}

/// Returns from the function whose frame record this is, with no result.
///
/// # Safety
/// The record is on the calling thread's stack, and returns to compiled code or to [`enter_compiled`].
/// `thread` is the running thread.
#[unsafe(naked)]
pub unsafe extern "C" fn return_through(link: super::Link, thread: *const ThreadBlock) -> ! {
    naked_asm!("mov r15, rsi; mov rsp, rdi; xor eax, eax; pop rbp; ret")
}

macro_rules! save_arguments {
    () => {
        "push rbp; mov rbp, rsp; push r9; push r8; push rcx; push rdx; push rsi; push rdi"
    };
}

macro_rules! load_arguments {
    () => {
        "mov rsi, [rbp - 40]; mov rdx, [rbp - 32]; mov rcx, [rbp - 24]; mov r8, [rbp - 16]; mov r9, [rbp - 8]"
    };
}

macro_rules! call_handler {
    () => {
        "mov rdi, r15; mov rsi, rbp; call [rip + {handlers} + 8 * {index}]"
    };
}

#[unsafe(naked)]
pub unsafe extern "C" fn plain<const INDEX: usize>() {
    naked_asm!(
        save_arguments!(),
        // A trap can come with the stack at any alignment.
        "and rsp, -16",
        call_handler!(),
        "mov rsp, rdx; pop rbp; ret",
        handlers = sym HANDLERS,
        index = const INDEX,
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn preserving() {
    naked_asm!(
        save_arguments!(),
        // The handler keeps the last four, but its frames are lost if the thread is frozen.
        "push rax; push r10; push r11; push rbx; push r12; push r13; push r14; sub rsp, 264",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movups [rsp + 16 * \\n], xmm\\n",
        ".endr",
        call_handler!(),
        "cmp rdx, rbp; jne 2f; jmp {restoring}",
        "2: mov rsp, rdx; pop rbp; ret",
        restoring = sym restoring,
        handlers = sym HANDLERS,
        index = const Stub::PreservingRuntime as usize,
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn restoring() {
    naked_asm!(
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movups xmm\\n, [rsp + 16 * \\n]",
        ".endr",
        "mov r14, [rbp - 104]; mov r13, [rbp - 96]; mov r12, [rbp - 88]; mov rbx, [rbp - 80]",
        "mov r11, [rbp - 72]; mov r10, [rbp - 64]; mov rax, [rbp - 56]; mov rdi, [rbp - 48]",
        load_arguments!(),
        "leave; ret",
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn returned() {
    // Its record looks just as the callee's did.
    naked_asm!(
        "2: lea rdi, [rip + 2b]; push rdi; mov rdi, rax; jmp {plain}",
        plain = sym plain::<{ Stub::Returned as usize }>,
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn dispatch() {
    naked_asm!(
        "mov rax, [rdi + {only_target}]; test eax, eax; jz 2f",
        "test rsi, rsi; jz 2f; cmp eax, [rsi + {klass}]; jne 2f",
        "shr rax, 32; shl rax, {shift}; or rax, [r15 + {base}]; mov rdi, rax; jmp [rax + {entry}]",
        "2:",
        save_arguments!(),
        call_handler!(),
        "mov rdi, rax; mov rax, rdx",
        load_arguments!(),
        "leave; jmp rax",
        handlers = sym HANDLERS,
        index = const STUBS,
        only_target = const method::SITE_ONLY_TARGET_OFFSET,
        klass = const object::KLASS_OFFSET,
        shift = const METADATA_SHIFT,
        base = const thread::METADATA_BASE_OFFSET,
        entry = const method::ENTRY_OFFSET,
    )
}

/// Has the interrupted code call [`Stub::Trap`], with a return address one past the start of its instruction.
///
/// # Safety
/// The signal has interrupted compiled code.
pub unsafe fn divert_to_trap_stub(registers: Interrupted) {
    let (counter, stack) = (registers.program_counter(), registers.register(Interrupted::STACK_POINTER));
    // SAFETY: compiled code keeps nothing beneath its stack pointer, and the signal's own frame lies further down.
    unsafe {
        *stack -= size_of::<usize>();
        (*stack as *mut usize).write(*counter + 1);
        *counter = Stub::Trap.address();
    }
}
