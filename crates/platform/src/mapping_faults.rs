//! Going on after `SIGBUS`, which touching a mapped file beyond its end raises.
//!
//! Rust code makes such accesses within [`catch`], and leaves it at once. Compiled code has no record of its frame
//! there, so it skips the instruction and is asked to throw at its next poll.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use davit_layout::ThreadBlock;

use crate::context;
use crate::interrupted::Interrupted;

thread_local! {
    /// The stack pointer at which `catch` resumes after a fault, or zero if the thread is not in `catch`.
    static RECOVERY: Cell<usize> = const { Cell::new(0) };
}

/// Runs `access`, and gives `None` if it raises `SIGBUS`.
///
/// # Safety
/// `access` can be abandoned at any instruction, and neither switches stacks nor calls this function.
#[inline]
pub unsafe fn catch<R, F: FnOnce() -> R>(access: F) -> Option<R> {
    extern "C" fn run<R, F: FnOnce() -> R>(call: usize) {
        // SAFETY: `catch` passes its own variable, does not use it meanwhile, and has this function run once.
        unsafe {
            let (access, result) = &mut *(call as *mut (ManuallyDrop<F>, Option<R>));
            *result = Some(ManuallyDrop::take(access)());
        }
    }
    let mut call = (ManuallyDrop::new(access), None);
    RECOVERY.with(|recovery| {
        // SAFETY: only `abandon_access` switches to the saved stack pointer, which the caller allows.
        unsafe { context::call_with_way_back(recovery.as_ptr(), run::<R, F>, &raw mut call as usize) };
        recovery.set(0);
    });
    call.1
}

/// Has a thread that is within [`catch`] leave it, and says whether it was.
///
/// # Safety
/// The registers are those of the calling thread, which has faulted.
pub(crate) unsafe fn abandon_access(registers: Interrupted) -> bool {
    let recovery_point = RECOVERY.get();
    if recovery_point == 0 {
        return false;
    }
    let [from, to] = Interrupted::ARGUMENTS.map(|number| registers.register(number));
    // SAFETY: `catch` is still under way, so its stack pointer is good, and it clears the cell that the switch fills.
    unsafe {
        (*from, *to) = (RECOVERY.with(Cell::as_ptr) as usize, recovery_point);
        *registers.program_counter() = context::switch as *const () as usize;
    }
    true
}

/// Has compiled code go on after the instruction that has faulted. A load gives zero, which lies within any range that
/// the compiler may have derived from its type.
///
/// # Safety
/// The registers are those of compiled code that has faulted at an access through `Unsafe`.
pub(crate) unsafe fn skip_access(registers: Interrupted) {
    // SAFETY: the program counter is at an instruction, and compiled code keeps its thread in the pinned register.
    unsafe {
        let (length, result) = decode(*registers.program_counter() as *const u8);
        *registers.program_counter() += length;
        if let Some(number) = result {
            *registers.register(number) = 0;
        }
        (*(*registers.register(Interrupted::PINNED) as *const ThreadBlock)).run_state.note_mapping_fault();
    }
}

/// The length of an instruction that accesses memory, and the general register that takes its result.
///
/// # Safety
/// `code` points to an instruction that the CPU has decoded.
#[cfg(target_arch = "x86_64")]
unsafe fn decode(code: *const u8) -> (usize, Option<usize>) {
    use yaxpeax_arch::LengthedInstruction;
    use yaxpeax_x86::amd64::{InstDecoder, Opcode, Operand, register_class};

    // No byte beyond the instruction is read, since the code may end there.
    let prefixes = (1..=15).map(|length| {
        // SAFETY: a shorter prefix was not a whole instruction, so this byte belongs to it.
        unsafe { std::slice::from_raw_parts(code, length) }
    });
    let mut decoded = prefixes.filter_map(|bytes| InstDecoder::default().decode_slice(bytes).ok());
    let instruction = decoded.next().expect("the CPU has decoded it");
    let result = match instruction.operand(0) {
        _ if matches!(instruction.opcode(), Opcode::CMP | Opcode::TEST) => None,
        Operand::Register { reg } if [register_class::D, register_class::Q].contains(&reg.class()) => Some(reg.num()),
        _ => None,
    };
    (instruction.len().to_const() as usize, result.map(usize::from))
}

/// The length of an instruction that accesses memory, and the general register that takes its result.
///
/// # Safety
/// `code` points to an instruction that the CPU has decoded.
#[cfg(target_arch = "aarch64")]
unsafe fn decode(code: *const u8) -> (usize, Option<usize>) {
    const ZERO_REGISTER: u32 = 31;
    // SAFETY: by the caller's promise.
    let word = unsafe { code.cast::<u32>().read() };
    let field = |low: u32, width: u32| word >> low & ((1 << width) - 1);
    // The encodings are those of the Arm Architecture Reference Manual, "Loads and Stores".
    let is_single_register = field(26, 4) == 0b1110;
    let is_exclusive = field(23, 7) == 0b001_0000;
    let result = match field(22, 2) {
        1.. if is_single_register => field(0, 5),
        1 if is_exclusive => field(0, 5),
        // A store's status, which must say that it succeeded for its loop to end.
        0 if is_exclusive => field(16, 5),
        _ => ZERO_REGISTER,
    };
    (4, if result == ZERO_REGISTER { None } else { Some(result as usize) })
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::decode;

    #[test]
    fn only_a_result_in_a_general_register_is_cleared() {
        // SAFETY: each of these is a whole instruction.
        let decoded = |bytes: &[u8]| unsafe { decode(bytes.as_ptr()) };
        assert_eq!(decoded(&[0x44, 0x0f, 0xbe, 0x4e, 0x10]), (5, Some(9)), "movsx r9d, byte [rsi + 16]");
        assert_eq!(decoded(&[0x48, 0x03, 0x0f]), (3, Some(1)), "add rcx, [rdi]");
        assert_eq!(decoded(&[0x3b, 0x07]), (2, None), "cmp eax, [rdi]");
        assert_eq!(decoded(&[0x89, 0x07]), (2, None), "mov [rdi], eax");
        assert_eq!(decoded(&[0xf2, 0x0f, 0x10, 0x0f]), (4, None), "movsd xmm1, [rdi]");
    }
}
