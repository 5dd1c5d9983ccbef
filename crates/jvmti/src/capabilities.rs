//! The capabilities, and which of them the VM offers.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use davit_runtime::release::VIRTUAL_THREADS;
use davit_runtime::tool_interface::{SHOWS_LOCKS, SHOWS_NATIVE_ALLOCATIONS};

use crate::phase::Phase;

bitflags::bitflags! {
    /// The first word of a `jvmtiCapabilities`, whose names begin with `can_`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Can: u64 {
        const TAG_OBJECTS = 1 << 0;
        const GENERATE_FIELD_MODIFICATION_EVENTS = 1 << 1;
        const GENERATE_FIELD_ACCESS_EVENTS = 1 << 2;
        const GET_BYTECODES = 1 << 3;
        const GET_SYNTHETIC_ATTRIBUTE = 1 << 4;
        const GET_OWNED_MONITOR_INFO = 1 << 5;
        const GET_CURRENT_CONTENDED_MONITOR = 1 << 6;
        const GET_MONITOR_INFO = 1 << 7;
        const POP_FRAME = 1 << 8;
        const REDEFINE_CLASSES = 1 << 9;
        const SIGNAL_THREAD = 1 << 10;
        const GET_SOURCE_FILE_NAME = 1 << 11;
        const GET_LINE_NUMBERS = 1 << 12;
        const GET_SOURCE_DEBUG_EXTENSION = 1 << 13;
        const ACCESS_LOCAL_VARIABLES = 1 << 14;
        const MAINTAIN_ORIGINAL_METHOD_ORDER = 1 << 15;
        const GENERATE_SINGLE_STEP_EVENTS = 1 << 16;
        const GENERATE_EXCEPTION_EVENTS = 1 << 17;
        const GENERATE_FRAME_POP_EVENTS = 1 << 18;
        const GENERATE_BREAKPOINT_EVENTS = 1 << 19;
        const SUSPEND = 1 << 20;
        const REDEFINE_ANY_CLASS = 1 << 21;
        const GET_CURRENT_THREAD_CPU_TIME = 1 << 22;
        const GET_THREAD_CPU_TIME = 1 << 23;
        const GENERATE_METHOD_ENTRY_EVENTS = 1 << 24;
        const GENERATE_METHOD_EXIT_EVENTS = 1 << 25;
        const GENERATE_ALL_CLASS_HOOK_EVENTS = 1 << 26;
        const GENERATE_COMPILED_METHOD_LOAD_EVENTS = 1 << 27;
        const GENERATE_MONITOR_EVENTS = 1 << 28;
        const GENERATE_VM_OBJECT_ALLOC_EVENTS = 1 << 29;
        const GENERATE_NATIVE_METHOD_BIND_EVENTS = 1 << 30;
        const GENERATE_GARBAGE_COLLECTION_EVENTS = 1 << 31;
        const GENERATE_OBJECT_FREE_EVENTS = 1 << 32;
        const FORCE_EARLY_RETURN = 1 << 33;
        const GET_OWNED_MONITOR_STACK_DEPTH_INFO = 1 << 34;
        const GET_CONSTANT_POOL = 1 << 35;
        const SET_NATIVE_METHOD_PREFIX = 1 << 36;
        const RETRANSFORM_CLASSES = 1 << 37;
        const RETRANSFORM_ANY_CLASS = 1 << 38;
        const GENERATE_RESOURCE_EXHAUSTION_HEAP_EVENTS = 1 << 39;
        const GENERATE_RESOURCE_EXHAUSTION_THREADS_EVENTS = 1 << 40;
        const GENERATE_EARLY_VMSTART = 1 << 41;
        const GENERATE_EARLY_CLASS_HOOK_EVENTS = 1 << 42;
        const GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS = 1 << 43;
        const SUPPORT_VIRTUAL_THREADS = 1 << 44;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Offered {
    Always,
    /// The VM must know of it from its start. If an agent has taken it then, others may do so later.
    OnLoad,
}

/// The capabilities that work.
const OFFERS: &[(Can, Offered)] = &[
    (Can::ACCESS_LOCAL_VARIABLES, Offered::OnLoad),
    (Can::FORCE_EARLY_RETURN, Offered::OnLoad),
    (Can::GENERATE_ALL_CLASS_HOOK_EVENTS, Offered::Always),
    (Can::GENERATE_BREAKPOINT_EVENTS, Offered::OnLoad),
    (Can::GENERATE_COMPILED_METHOD_LOAD_EVENTS, Offered::Always),
    (Can::GENERATE_EARLY_CLASS_HOOK_EVENTS, Offered::OnLoad),
    (Can::GENERATE_EARLY_VMSTART, Offered::OnLoad),
    (Can::GENERATE_EXCEPTION_EVENTS, Offered::OnLoad),
    (Can::GENERATE_FIELD_ACCESS_EVENTS, Offered::OnLoad),
    (Can::GENERATE_FIELD_MODIFICATION_EVENTS, Offered::OnLoad),
    (Can::GENERATE_FRAME_POP_EVENTS, Offered::OnLoad),
    (Can::GENERATE_GARBAGE_COLLECTION_EVENTS, Offered::Always),
    (Can::GENERATE_METHOD_ENTRY_EVENTS, Offered::OnLoad),
    (Can::GENERATE_METHOD_EXIT_EVENTS, Offered::OnLoad),
    (Can::GENERATE_MONITOR_EVENTS, Offered::Always),
    (Can::GENERATE_NATIVE_METHOD_BIND_EVENTS, Offered::Always),
    (Can::GENERATE_OBJECT_FREE_EVENTS, Offered::Always),
    (Can::GENERATE_RESOURCE_EXHAUSTION_HEAP_EVENTS, Offered::Always),
    (Can::GENERATE_RESOURCE_EXHAUSTION_THREADS_EVENTS, Offered::Always),
    (Can::GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS, Offered::Always),
    (Can::GENERATE_SINGLE_STEP_EVENTS, Offered::OnLoad),
    (Can::GENERATE_VM_OBJECT_ALLOC_EVENTS, Offered::Always),
    (Can::GET_BYTECODES, Offered::Always),
    (Can::GET_CONSTANT_POOL, Offered::Always),
    (Can::GET_CURRENT_CONTENDED_MONITOR, Offered::Always),
    (Can::GET_CURRENT_THREAD_CPU_TIME, Offered::Always),
    (Can::GET_LINE_NUMBERS, Offered::Always),
    (Can::GET_MONITOR_INFO, Offered::Always),
    (Can::GET_OWNED_MONITOR_INFO, Offered::OnLoad),
    (Can::GET_OWNED_MONITOR_STACK_DEPTH_INFO, Offered::OnLoad),
    (Can::GET_SOURCE_DEBUG_EXTENSION, Offered::Always),
    (Can::GET_SOURCE_FILE_NAME, Offered::Always),
    (Can::GET_SYNTHETIC_ATTRIBUTE, Offered::Always),
    (Can::GET_THREAD_CPU_TIME, Offered::Always),
    (Can::MAINTAIN_ORIGINAL_METHOD_ORDER, Offered::Always),
    (Can::POP_FRAME, Offered::OnLoad),
    (Can::REDEFINE_ANY_CLASS, Offered::Always),
    (Can::REDEFINE_CLASSES, Offered::Always),
    (Can::RETRANSFORM_ANY_CLASS, Offered::Always),
    (Can::RETRANSFORM_CLASSES, Offered::Always),
    (Can::SET_NATIVE_METHOD_PREFIX, Offered::Always),
    (Can::SIGNAL_THREAD, Offered::Always),
    (Can::SUPPORT_VIRTUAL_THREADS, Offered::Always),
    (Can::SUSPEND, Offered::Always),
    (Can::TAG_OBJECTS, Offered::Always),
];

/// What only one environment at a time may have.
pub const EXCLUSIVE: Can = Can::SUSPEND
    .union(Can::GENERATE_BREAKPOINT_EVENTS)
    .union(Can::GENERATE_FIELD_ACCESS_EVENTS)
    .union(Can::GENERATE_FIELD_MODIFICATION_EVENTS)
    .union(Can::GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS);

static TAKEN_ON_LOAD: AtomicU64 = AtomicU64::new(0);

/// What agents have taken in the OnLoad phase, whether or not they still have it.
pub fn taken_on_load() -> Can {
    Can::from_bits_retain(TAKEN_ON_LOAD.load(SeqCst))
}

/// Also tells the compilers what they must leave to be seen.
pub fn note_taken(capabilities: Can) {
    if capabilities.intersects(Can::GET_OWNED_MONITOR_INFO | Can::GET_OWNED_MONITOR_STACK_DEPTH_INFO) {
        SHOWS_LOCKS.store(true, SeqCst);
    }
    if capabilities.contains(Can::GENERATE_VM_OBJECT_ALLOC_EVENTS) {
        SHOWS_NATIVE_ALLOCATIONS.store(true, SeqCst);
    }
    if Phase::current() == Phase::OnLoad {
        TAKEN_ON_LOAD.fetch_or(capabilities.bits(), SeqCst);
    }
}

/// What can be had in the present phase.
pub fn offered() -> Can {
    let mut all = taken_on_load();
    for &(capability, when) in OFFERS {
        if when == Offered::Always || Phase::current() == Phase::OnLoad {
            all |= capability;
        }
    }
    if VIRTUAL_THREADS.holds() { all } else { all - Can::SUPPORT_VIRTUAL_THREADS }
}
