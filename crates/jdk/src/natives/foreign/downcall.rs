//! Calls from Java to C, which `MethodHandle.linkToNative` makes as a `NativeEntryPoint` says.

use davit_layout::Slot;
use davit_platform::foreign::{self, Registers, STACK_ALIGNMENT};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::native::{NativeCall, Parameter, Unused};
use davit_runtime::{Handle, Result, Thread};
use smallvec::{SmallVec, smallvec};

use super::{Place, buffer_layout};
use crate::jni::slot_from_c;
use crate::natives::nothing;

natives! {
    "jdk/internal/vm/ForeignLinkerSupport" {
        "isSupported0()Z" => |_: &mut Thread| true,
    }
    "jdk/internal/foreign/abi/NativeEntryPoint" {
        "registerNatives()V" => nothing,
        "makeDowncallStub(Ljava/lang/invoke/MethodType;Ljdk/internal/foreign/abi/ABIDescriptor;\
         [Ljdk/internal/foreign/abi/VMStorage;[Ljdk/internal/foreign/abi/VMStorage;ZIZ)J" => make,
        "freeDowncallStub0(J)Z" => free,
    }
}

static ENTRY_POINT: KnownClass = KnownClass::new("jdk/internal/foreign/abi/NativeEntryPoint");
static PLAN: KnownField<i64> = ENTRY_POINT.field("downcallStubAddress");

/// How to call the C functions of one signature.
struct Plan {
    arguments: Box<[Place]>,
    results: Box<[Place]>,
    stack_bytes: usize,
    /// False for a critical function, during which nothing is collected.
    leaves_java: bool,
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn make(
    thread: &mut Thread,
    _: Unused,
    _: Unused,
    arguments: Handle,
    results: Handle,
    _: Unused,
    _: Unused,
    leaves_java: bool,
) -> i64 {
    let [arguments, results] = [arguments, results].map(|storages| Place::list(thread.get(storages)));
    let end = |place: &Place| if let Place::Stack { offset, size } = place { offset + size } else { 0 };
    let stack_bytes = arguments.iter().map(end).max().unwrap_or(0).next_multiple_of(STACK_ALIGNMENT);
    Box::into_raw(Box::new(Plan { arguments, results, stack_bytes, leaves_java })) as i64
}

fn free(_: &mut Thread, plan: i64) -> bool {
    // SAFETY: the JDK passes what `make` returned, once its entry point is unreachable.
    drop(unsafe { Box::from_raw(plan as *mut Plan) });
    true
}

/// The body of `linkToNative`, whatever its signature. The last argument is the entry point.
pub(in crate::natives) fn link_to_native(thread: &mut Thread, call: NativeCall) -> Result<Slot> {
    let entry_point = Handle::take(thread, call, usize::from(call.method.argument_words) - 1)?;
    // SAFETY: the plan lives as long as its entry point, which this frame holds.
    let plan = unsafe { &*(thread.get(entry_point).get(&PLAN) as *const Plan) };
    let (mut registers, mut stack): (_, SmallVec<[u8; 64]>) = (Registers::default(), smallvec![0; plan.stack_bytes]);
    let (mut function, mut buffer, mut captured_state) = (0, 0, 0);
    for (index, &place) in plan.arguments.iter().enumerate() {
        let is_array = matches!(plan.arguments.get(index + 1), Some(Place::Offset));
        let word = call.word(index).wrapping_add(if is_array { call.word(index + 1) } else { 0 });
        match place {
            Place::Integer(_) | Place::Vector(_) => *place.register(&mut registers) = word,
            Place::Stack { offset, size } => stack[offset..][..size].copy_from_slice(&word.to_le_bytes()[..size]),
            Place::Function => function = word as usize,
            Place::ResultBuffer => buffer = word,
            Place::CapturedState => captured_state = word,
            Place::Offset => {}
        }
    }
    // SAFETY: a program that may use the linker answers for the function and its signature. The JDK has checked the
    // segment for the captured state, which is on the heap only if the function is critical.
    let mut run = || unsafe {
        foreign::call(function, &mut registers, stack.as_ptr(), stack.len());
        if captured_state != 0 {
            (captured_state as *mut i32).write_unaligned(std::io::Error::last_os_error().raw_os_error().unwrap_or(0));
        }
    };
    if plan.leaves_java {
        thread.in_native(run)
    } else {
        run()
    }

    if let Some(result_type) = call.method.result_type {
        return Ok(slot_from_c(thread, result_type, *plan.results[0].register(&mut registers)));
    }
    for (place, index) in buffer_layout(&plan.results) {
        // SAFETY: the JDK has allocated a buffer for these registers.
        unsafe { (buffer as *mut u64).add(index).write_unaligned(*place.register(&mut registers)) };
    }
    Ok(0)
}
