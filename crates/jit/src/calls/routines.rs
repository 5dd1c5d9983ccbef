//! The plain functions that compiled code calls. None of them collects, throws or polls.

use cranelift_codegen::ir::LibCall;
use davit_gc::access;
use davit_ir_lowering::code::Routine;
use davit_layout::Slot;
use davit_loader::MethodRef;
use davit_platform::copy::{copy_atomically, memmove};
use davit_runtime::{Obj, method_handles, vm};

pub fn address_of(routine: Routine) -> usize {
    let function = match routine {
        Routine::FloatRemainder => float_remainder as *const (),
        Routine::DoubleRemainder => double_remainder as *const (),
        Routine::MemberTarget => member_target as *const (),
        Routine::MoveBytes => memmove as *const (),
        Routine::MoveElements => copy_atomically as *const (),
        Routine::MoveReferences => move_references as *const (),
    };
    function as usize
}

/// The method that a `MemberName` selects for a receiver, or `fallback` if that is an error.
unsafe extern "C" fn member_target(member: Slot, receiver: Slot, fallback: usize) -> usize {
    // SAFETY: compiled code passes current references, and nothing here collects.
    let (member, receiver) = unsafe { (Obj::from_slot(member), Obj::from_slot(receiver)) };
    let select = || method_handles::method_of(member?)?.select(receiver?.klass()).ok();
    select().map_or(fallback, MethodRef::address)
}

unsafe extern "C" fn move_references(target: *mut u8, source: *const u8, bytes: usize) {
    // SAFETY: compiled code passes ranges within two arrays.
    unsafe { access::copy(&vm().heap, target, source, bytes) }
}

extern "C" fn float_remainder(left: u64, right: u64) -> u64 {
    (f32::from_bits(left as u32) % f32::from_bits(right as u32)).to_bits().into()
}

extern "C" fn double_remainder(left: u64, right: u64) -> u64 {
    (f64::from_bits(left) % f64::from_bits(right)).to_bits()
}

pub fn library_function(call: LibCall) -> usize {
    unsafe extern "C" {
        fn floor(value: f64) -> f64;
        fn ceil(value: f64) -> f64;
        fn rint(value: f64) -> f64;
        fn fma(a: f64, b: f64, c: f64) -> f64;
        fn fmaf(a: f32, b: f32, c: f32) -> f32;
    }
    let function = match call {
        LibCall::FloorF64 => floor as *const (),
        LibCall::CeilF64 => ceil as *const (),
        LibCall::NearestF64 => rint as *const (),
        LibCall::FmaF64 => fma as *const (),
        LibCall::FmaF32 => fmaf as *const (),
        _ => unreachable!("no Java operation needs {call}"),
    };
    function as usize
}
