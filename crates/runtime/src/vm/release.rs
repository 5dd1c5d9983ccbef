//! What differs between the releases of the JDK, where a member's name and descriptor do not tell.

use crate::vm::vm;

/// The releases that Davit runs.
pub const SUPPORTED: [u16; 3] = [17, 21, 25];

/// A trait of the JDK, with the first release that has it.
#[derive(Clone, Copy)]
pub struct Since(u16);

impl Since {
    #[inline]
    pub fn holds(self) -> bool {
        vm().release() >= self.0
    }
}

/// A thread keeps its settings in a `holder` and cannot be stillborn, groups keep no lists of threads, and other
/// threads' stack traces leave out hidden frames.
pub const VIRTUAL_THREADS: Since = Since(21);
/// The JDK can schedule a virtual thread that has blocked on a monitor.
pub const UNMOUNTS_FOR_MONITORS: Since = Since(24);
/// JVMTI tells a thread that waits on a monitor from one that waits for it.
pub const WAITERS_DO_NOT_CONTEND: Since = Since(23);
/// The main thread's identifier is 3 and not 1.
pub const RESERVED_THREAD_IDS: Since = Since(25);
/// `StackWalker` describes frames in `ClassFrameInfo`.
pub const CLASS_FRAMES: Since = Since(22);
/// Reflection goes through method handles, once the VM has initialized `MethodHandleNatives`.
pub const REFLECTS_THROUGH_HANDLES: Since = Since(18);
/// The VM fills in `modifiers` and `primitive` of a `Class`.
pub const MODIFIERS_IN_MIRRORS: Since = Since(25);
/// A `DirectByteBuffer` over native memory is given its capacity as a `long`.
pub const LONG_BUFFER_CAPACITY: Since = Since(21);
/// An agent that is loaded into a running VM is warned of.
pub const AGENT_WARNINGS: Since = Since(21);
/// Flight Recorder keeps an `EventConfiguration` for each event class and no `EventHandler`, and its `EventWriter` has
/// the VM commit each event.
pub const EVENT_CONFIGURATIONS: Since = Since(21);
/// Flight Recorder's metadata says whether a type is internal.
pub const INTERNAL_EVENTS: Since = Since(21);
/// Flight Recorder's metadata gives an event's levels.
pub const EVENT_LEVELS: Since = Since(22);
/// `EventWriter` pins a virtual thread where a monitor used to.
pub const PINS_FOR_EVENTS: Since = Since(24);
/// The JDK has the command `JFR.view`.
pub const RECORDING_VIEWS: Since = Since(21);
/// `ClassLoader.findNative` is told the method, in order to check that its module may use native code.
pub const RESTRICTED_JNI: Since = Since(24);
/// `LauncherHelper` notes the form of `main` in the bits of `mainType`.
pub const MAIN_TYPE_BITS: Since = Since(21);
/// It does so in `isStaticMain` and `noArgMain`.
pub const MAIN_TYPE_FLAGS: Since = Since(22);
/// The program that runs source files is named `SourceLauncher`.
pub const SOURCE_LAUNCHER: Since = Since(22);
/// `VectorSupport` takes masks for its operations, and numbers an unsigned cast among them.
pub const MASKED_VECTOR_OPERATIONS: Since = Since(19);
/// The indices of a `VectorShuffle` are as wide as its vector's lanes, and not bytes.
pub const WIDE_SHUFFLES: Since = Since(24);
/// The classes of lambdas have no number in their names.
pub const UNNUMBERED_LAMBDAS: Since = Since(21);
/// `StringConcatHelper.prepend` takes an empty prefix, and not null, where there is none.
pub const EMPTY_PREFIXES: Since = Since(24);
