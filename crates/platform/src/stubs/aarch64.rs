//! The stubs on aarch64, where `x21` holds the thread. They leave `x18` alone, which Apple reserves.
//!
//! Compiled code publishes references with plain stores, and orders only its own allocations before them. So each way
//! from Rust into it has a store barrier, which orders the objects that the runtime and the interpreter have made.

use std::arch::naked_asm;

use davit_layout::compression::METADATA_SHIFT;
use davit_layout::{Slot, ThreadBlock, method, object, thread};

use super::{Filler, HANDLERS, STUBS, Stub};
use crate::interrupted::Interrupted;

pub const REGISTER_WORDS: usize = 8;
pub const PRESERVED_BYTES: usize = 720;

/// Stores or loads pairs of registers at offsets from a base register.
macro_rules! pairs {
    ($instruction:literal $base:literal: $($pair:literal $offset:literal),*) => {
        concat!($($instruction, " ", $pair, ", [", $base, ", #", $offset, "]\n"),*)
    };
}

macro_rules! callee_saved {
    ($instruction:literal) => {
        pairs!($instruction "x29": "x19, x20" -16, "x21, x22" -32, "x23, x24" -48, "x25, x26" -64, "x27, x28" -80,
            "d8, d9" -96, "d10, d11" -112, "d12, d13" -128, "d14, d15" -144)
    };
}

macro_rules! arguments {
    ($instruction:literal) => {
        pairs!($instruction "x29": "x0, x1" -64, "x2, x3" -48, "x4, x5" -32, "x6, x7" -16)
    };
}

/// What a C function may change, beside the arguments and Cranelift's own scratch registers.
macro_rules! temporaries {
    ($instruction:literal) => {
        concat!(
            pairs!($instruction "x29": "x8, x9" -128, "x10, x11" -112, "x12, x13" -96, "x14, x15" -80),
            pairs!($instruction "sp": "q0, q1" 0, "q2, q3" 32, "q4, q5" 64, "q6, q7" 96, "q8, q9" 128, "q10, q11" 160,
                "q12, q13" 192, "q14, q15" 224, "q16, q17" 256, "q18, q19" 288, "q20, q21" 320, "q22, q23" 352,
                "q24, q25" 384, "q26, q27" 416, "q28, q29" 448, "q30, q31" 480)
        )
    };
}

/// What a C function keeps, but for the thread. Its frames are lost if the thread is frozen.
macro_rules! kept_by_callee {
    ($instruction:literal) => {
        pairs!($instruction "x29": "x19, x20" -144, "x22, x23" -160, "x24, x25" -176, "x26, x27" -192, "x28, x17" -208)
    };
}

macro_rules! open_frame {
    ($bytes:literal) => {
        concat!("stp x29, x30, [sp, #-16]!\n mov x29, sp\n sub sp, sp, #", $bytes)
    };
}

macro_rules! close_frame {
    ($record:literal) => {
        concat!("mov sp, ", $record, "\n ldp x29, x30, [sp], #16")
    };
}

#[cfg(target_os = "linux")]
macro_rules! find_handlers {
    () => {
        "adrp x16, {handlers}\n add x16, x16, :lo12:{handlers}\n"
    };
}

#[cfg(target_os = "macos")]
macro_rules! find_handlers {
    () => {
        "adrp x16, {handlers}@PAGE\n add x16, x16, {handlers}@PAGEOFF\n"
    };
}

macro_rules! call_handler {
    () => {
        concat!(find_handlers!(), "ldr x16, [x16, #8 * {index}]\n mov x0, x21\n mov x1, x29\n blr x16\n dmb ishst")
    };
}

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
        open_frame!(144),
        // Unwinding skips the epilogues that would restore these.
        callee_saved!("stp"),
        "mov x21, x1\n mov x16, x2\n mov x9, x3\n mov x10, x4",
        "subs x11, x10, #7\n b.ls 3f",
        // The words beyond the registers, with the stack kept aligned.
        "add x12, x11, #1\n and x12, x12, #-2\n sub sp, sp, x12, lsl #3\n add x13, x9, #56",
        "2: subs x11, x11, #1\n ldr x12, [x13, x11, lsl #3]\n str x12, [sp, x11, lsl #3]\n b.ne 2b",
        "mov x10, #7",
        // Skips the loads of the words that are not there.
        "3: adr x11, 4f\n sub x11, x11, x10, lsl #2\n br x11",
        "ldr x7, [x9, #48]\n ldr x6, [x9, #40]\n ldr x5, [x9, #32]\n ldr x4, [x9, #24]",
        "ldr x3, [x9, #16]\n ldr x2, [x9, #8]\n ldr x1, [x9]",
        "4: dmb ishst\n blr x16",
        callee_saved!("ldp"),
        close_frame!("x29"),
        "ret",
    )
}

/// Reserves `bytes` of stack, has `fill(argument, record)` put compiled frames there, and runs them.
///
/// # Safety
/// `bytes` is a multiple of 16 for which the stack has room, `fill` lays out frames that can run, and `thread` is the
/// running thread.
#[unsafe(naked)]
pub unsafe extern "C" fn resume_compiled(
    thread: *const ThreadBlock,
    bytes: usize,
    fill: Filler,
    argument: *mut (),
    _frames: usize,
) -> Slot {
    naked_asm!(
        open_frame!(144),
        callee_saved!("stp"),
        "mov x21, x0\n adr x9, 2f\n stp x29, x9, [sp, #-16]!",
        "mov x9, x1\n mov x0, x3\n mov x1, sp\n sub sp, sp, x9\n blr x2\n dmb ishst",
        close_frame!("x1"),
        "ret",
        "2:",
        callee_saved!("ldp"),
        close_frame!("x29"),
        "ret",
    )
}

/// Returns from the function whose frame record this is, with no result.
///
/// # Safety
/// The record is on the calling thread's stack, and returns to compiled code or to [`enter_compiled`].
/// `thread` is the running thread.
#[unsafe(naked)]
pub unsafe extern "C" fn return_through(link: super::Link, thread: *const ThreadBlock) -> ! {
    naked_asm!("mov x21, x1", close_frame!("x0"), "mov x0, xzr", "ret")
}

#[unsafe(naked)]
pub unsafe extern "C" fn plain<const INDEX: usize>() {
    naked_asm!(
        open_frame!(64),
        arguments!("stp"),
        call_handler!(),
        close_frame!("x1"),
        "ret",
        handlers = sym HANDLERS,
        index = const INDEX,
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn preserving() {
    naked_asm!(
        open_frame!(720),
        arguments!("stp"),
        temporaries!("stp"),
        kept_by_callee!("stp"),
        call_handler!(),
        "cmp x1, x29\n b.ne 2f\n b {restoring}",
        "2:",
        close_frame!("x1"),
        "ret",
        restoring = sym restoring,
        handlers = sym HANDLERS,
        index = const Stub::PreservingRuntime as usize,
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn restoring() {
    naked_asm!(kept_by_callee!("ldp"), temporaries!("ldp"), arguments!("ldp"), close_frame!("x29"), "ret")
}

#[unsafe(naked)]
pub unsafe extern "C" fn returned() {
    // Its record looks just as the callee's did.
    naked_asm!("2: adr x30, 2b\n b {plain}", plain = sym plain::<{ Stub::Returned as usize }>)
}

#[unsafe(naked)]
pub unsafe extern "C" fn dispatch() {
    naked_asm!(
        "ldr x16, [x0, #{only_target}]\n cbz w16, 2f",
        "cbz x1, 2f\n ldr w17, [x1, #{klass}]\n cmp w16, w17\n b.ne 2f",
        "lsr x0, x16, #32\n ldr x17, [x21, #{base}]\n orr x0, x17, x0, lsl #{shift}",
        "ldr x16, [x0, #{entry}]\n br x16",
        "2:",
        open_frame!(64),
        arguments!("stp"),
        call_handler!(),
        "mov x16, x1\n str x0, [x29, #-64]",
        arguments!("ldp"),
        close_frame!("x29"),
        "br x16",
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
    // SAFETY: every compiled method has saved its link register in its frame record.
    unsafe {
        *registers.register(Interrupted::LINK) = *registers.program_counter() + 1;
        *registers.program_counter() = Stub::Trap.address();
    }
}
