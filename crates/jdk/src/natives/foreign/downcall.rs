//! Calls from Java to C, which `MethodHandle.linkToNative` makes as a `NativeEntryPoint` says.

use std::sync::atomic::Ordering::Release;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use davit_layout::Slot;
use davit_platform::foreign::{self, Registers, STACK_ALIGNMENT};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::native::{NativeCall, Parameter, Unused};
use davit_runtime::{Handle, Mutator, Result};
use smallvec::{SmallVec, smallvec};

use super::{Location, buffer_layout, downcall_stub};
use crate::jni::slot_from_c;
use crate::natives::nothing;
use crate::stubs;

natives! {
    "jdk/internal/vm/ForeignLinkerSupport" {
        "isSupported0()Z" => |_: &mut Mutator| true,
    }
    "jdk/internal/foreign/abi/NativeEntryPoint" {
        "registerNatives()V" => nothing,
        "makeDowncallStub(Ljava/lang/invoke/MethodType;Ljdk/internal/foreign/abi/ABIDescriptor;\
         [Ljdk/internal/foreign/abi/VMStorage;[Ljdk/internal/foreign/abi/VMStorage;ZIZ)J" => make,
        "freeDowncallStub0(J)Z" => free,
    }
}

static ENTRY_POINT: KnownClass = KnownClass::new("jdk/internal/foreign/abi/NativeEntryPoint");
static DOWNCALL: KnownField<i64> = ENTRY_POINT.field("downcallStubAddress");

/// How to call the C functions of one signature.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    pub arguments: Box<[Location]>,
    pub results: Box<[Location]>,
    pub stack_bytes: usize,
    /// False for a critical function, during which nothing is collected.
    pub leaves_java: bool,
}

/// Compiled code calls it as it would a method, once it has an entry.
#[repr(C)]
struct Downcall {
    /// Zero, or a stub.
    entry: AtomicUsize,
    calls: AtomicU32,
    signature: Signature,
}

const _: () = assert!(std::mem::offset_of!(Downcall, entry) == davit_layout::method::ENTRY_OFFSET as usize);

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn make(
    thread: &mut Mutator,
    _: Unused,
    _: Unused,
    arguments: Handle,
    results: Handle,
    _: Unused,
    _: Unused,
    leaves_java: bool,
) -> i64 {
    let [arguments, results] = [arguments, results].map(|storages| Location::list(thread.get(storages)));
    let end = |location: &Location| if let Location::Stack { offset, size } = location { offset + size } else { 0 };
    let stack_bytes = arguments.iter().map(end).max().unwrap_or(0).next_multiple_of(STACK_ALIGNMENT);
    let signature = Signature { arguments, results, stack_bytes, leaves_java };
    Box::into_raw(Box::new(Downcall { entry: AtomicUsize::new(0), calls: AtomicU32::new(0), signature })) as i64
}

fn free(_: &mut Mutator, downcall: i64) -> bool {
    // SAFETY: the JDK passes what `make` returned, once its entry point is unreachable.
    drop(unsafe { Box::from_raw(downcall as *mut Downcall) });
    true
}

/// # Safety
/// The address is null or writable.
pub(super) unsafe extern "C" fn save_errno(address: *mut i32) {
    if !address.is_null() {
        // SAFETY: the caller vouches for the address.
        unsafe { address.write_unaligned(std::io::Error::last_os_error().raw_os_error().unwrap_or(0)) };
    }
}

/// The body of `linkToNative`, whatever its signature. The last argument is the entry point.
pub(in crate::natives) fn link_to_native<'s>(thread: &mut Mutator<'s>, call: NativeCall<'s>) -> Result<Slot> {
    let entry_point = Handle::take(thread, call, usize::from(call.method().argument_words) - 1)?;
    // SAFETY: the `Downcall` lives as long as its entry point, which this frame holds.
    let Downcall { entry, calls, signature: downcall } =
        unsafe { &*(thread.get(entry_point).get(&DOWNCALL) as *const Downcall) };
    if stubs::is_hot(thread, calls) {
        entry.store(downcall_stub::make(downcall).unwrap_or(0), Release);
    }
    let (mut registers, mut stack): (_, SmallVec<[u8; 64]>) =
        (Registers::default(), smallvec![0; downcall.stack_bytes]);
    let (mut function, mut buffer, mut captured_state) = (0, 0, 0);
    for (index, &location) in downcall.arguments.iter().enumerate() {
        let is_array = matches!(downcall.arguments.get(index + 1), Some(Location::Offset));
        let word = call.word(index).wrapping_add(if is_array { call.word(index + 1) } else { 0 });
        match location {
            Location::Integer(_) | Location::Vector(_) => *location.register(&mut registers) = word,
            Location::Stack { offset, size } => stack[offset..][..size].copy_from_slice(&word.to_le_bytes()[..size]),
            Location::Function => function = word as usize,
            Location::ResultBuffer => buffer = word,
            Location::CapturedState => captured_state = word,
            Location::Offset => {}
        }
    }
    // SAFETY: a program that may use the linker answers for the function and its signature. The JDK has checked the
    // segment for the captured state, which is on the heap only if the function is critical.
    let mut run = || unsafe {
        foreign::call(function, &mut registers, stack.as_ptr(), stack.len());
        save_errno(captured_state as *mut i32);
    };
    if downcall.leaves_java {
        thread.in_native(run)
    } else {
        run()
    }

    if let Some(result_type) = call.method().result_type {
        // SAFETY: the JDK gives a downcall only primitive results.
        return Ok(unsafe { slot_from_c(thread, result_type, *downcall.results[0].register(&mut registers)) });
    }
    for (location, index) in buffer_layout(&downcall.results) {
        // SAFETY: the JDK has allocated a buffer for these registers.
        unsafe { (buffer as *mut u64).add(index).write_unaligned(*location.register(&mut registers)) };
    }
    Ok(0)
}
