//! The cells that a method gets when it first runs: for each byte of its code, one of [profile](davit_layout::profile)
//! and, as many cells further on, one for the interpreter's instructions.

use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use davit_layout::profile::THREW;
use davit_loader::Method;

use crate::vm::vm;

/// The method's instruction cells; null until it is [prepared](prepare).
#[inline]
pub fn instruction_cells(method: &Method) -> *const AtomicU32 {
    method.interpreter_code(Acquire).cast()
}

/// Gives the method its cells if it has none, and returns those for instructions.
#[inline]
pub fn prepare(method: &Method) -> *const AtomicU32 {
    let cells = instruction_cells(method);
    if cells.is_null() { allocate(method) } else { cells }
}

#[cold]
fn allocate(method: &Method) -> *const AtomicU32 {
    let length = method.bytecode().len();
    let fresh = vm().classes.allocate_attachment(&method.revision(), 2 * length * size_of::<AtomicU32>()).cast();
    let profile =
        method.header.profile.compare_exchange(ptr::null_mut(), fresh, AcqRel, Acquire).err().unwrap_or(fresh);
    let cells = profile.wrapping_add(length);
    // SAFETY: the cells follow the profile in an attachment of the method's revision, and racing threads store the same.
    unsafe { method.set_interpreter_code(cells.cast()) };
    cells
}

/// The method's profile.
pub fn of(method: &Method) -> &[AtomicU32] {
    let length = method.bytecode().len();
    // SAFETY: the profile's cells come just before those for instructions.
    unsafe { std::slice::from_raw_parts(prepare(method).sub(length), length) }
}

/// Records that an exception was raised at, or passed through, an instruction.
pub fn note_exception(method: &Method, bci: u32) {
    let cell = &of(method)[bci as usize];
    cell.store(cell.load(Relaxed) | THREW, Relaxed);
}
