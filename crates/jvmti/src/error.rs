//! JVMTI's error codes, which agents get in place of Java's exceptions.

use davit_runtime::{Mutator, Thrown};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

macro_rules! errors {
    ($($variant:ident = $code:literal $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(dead_code, reason = "the specification defines them all")]
        pub enum Error {
            $($variant = $code),*
        }

        /// The name of a `jvmtiError` in the C header.
        pub fn name_of(code: i32) -> Option<&'static str> {
            match code {
                0 => Some("JVMTI_ERROR_NONE"),
                $($code => Some(concat!("JVMTI_ERROR_", $name)),)*
                _ => None,
            }
        }
    };
}

errors! {
    InvalidThread = 10 "INVALID_THREAD",
    InvalidThreadGroup = 11 "INVALID_THREAD_GROUP",
    InvalidPriority = 12 "INVALID_PRIORITY",
    ThreadNotSuspended = 13 "THREAD_NOT_SUSPENDED",
    ThreadSuspended = 14 "THREAD_SUSPENDED",
    ThreadNotAlive = 15 "THREAD_NOT_ALIVE",
    InvalidObject = 20 "INVALID_OBJECT",
    InvalidClass = 21 "INVALID_CLASS",
    ClassNotPrepared = 22 "CLASS_NOT_PREPARED",
    InvalidMethodId = 23 "INVALID_METHODID",
    InvalidLocation = 24 "INVALID_LOCATION",
    InvalidFieldId = 25 "INVALID_FIELDID",
    InvalidModule = 26 "INVALID_MODULE",
    NoMoreFrames = 31 "NO_MORE_FRAMES",
    OpaqueFrame = 32 "OPAQUE_FRAME",
    TypeMismatch = 34 "TYPE_MISMATCH",
    InvalidSlot = 35 "INVALID_SLOT",
    Duplicate = 40 "DUPLICATE",
    NotFound = 41 "NOT_FOUND",
    InvalidMonitor = 50 "INVALID_MONITOR",
    NotMonitorOwner = 51 "NOT_MONITOR_OWNER",
    Interrupt = 52 "INTERRUPT",
    InvalidClassFormat = 60 "INVALID_CLASS_FORMAT",
    CircularClassDefinition = 61 "CIRCULAR_CLASS_DEFINITION",
    FailsVerification = 62 "FAILS_VERIFICATION",
    UnsupportedRedefinitionMethodAdded = 63 "UNSUPPORTED_REDEFINITION_METHOD_ADDED",
    UnsupportedRedefinitionSchemaChanged = 64 "UNSUPPORTED_REDEFINITION_SCHEMA_CHANGED",
    InvalidTypestate = 65 "INVALID_TYPESTATE",
    UnsupportedRedefinitionHierarchyChanged = 66 "UNSUPPORTED_REDEFINITION_HIERARCHY_CHANGED",
    UnsupportedRedefinitionMethodDeleted = 67 "UNSUPPORTED_REDEFINITION_METHOD_DELETED",
    UnsupportedVersion = 68 "UNSUPPORTED_VERSION",
    NamesDontMatch = 69 "NAMES_DONT_MATCH",
    UnsupportedRedefinitionClassModifiersChanged = 70 "UNSUPPORTED_REDEFINITION_CLASS_MODIFIERS_CHANGED",
    UnsupportedRedefinitionMethodModifiersChanged = 71 "UNSUPPORTED_REDEFINITION_METHOD_MODIFIERS_CHANGED",
    UnsupportedRedefinitionClassAttributeChanged = 72 "UNSUPPORTED_REDEFINITION_CLASS_ATTRIBUTE_CHANGED",
    UnsupportedOperation = 73 "UNSUPPORTED_OPERATION",
    UnmodifiableClass = 79 "UNMODIFIABLE_CLASS",
    UnmodifiableModule = 80 "UNMODIFIABLE_MODULE",
    NotAvailable = 98 "NOT_AVAILABLE",
    MustPossessCapability = 99 "MUST_POSSESS_CAPABILITY",
    NullPointer = 100 "NULL_POINTER",
    AbsentInformation = 101 "ABSENT_INFORMATION",
    InvalidEventType = 102 "INVALID_EVENT_TYPE",
    IllegalArgument = 103 "ILLEGAL_ARGUMENT",
    NativeMethod = 104 "NATIVE_METHOD",
    ClassLoaderUnsupported = 106 "CLASS_LOADER_UNSUPPORTED",
    OutOfMemory = 110 "OUT_OF_MEMORY",
    AccessDenied = 111 "ACCESS_DENIED",
    WrongPhase = 112 "WRONG_PHASE",
    Internal = 113 "INTERNAL",
    UnattachedThread = 115 "UNATTACHED_THREAD",
    InvalidEnvironment = 116 "INVALID_ENVIRONMENT",
}

/// The `jvmtiError` that C code gets.
pub fn code_of(result: Result) -> i32 {
    result.map_or_else(|error| error as i32, |()| 0)
}

/// For steps that can only run out of memory. The exception is dropped as the function returns.
impl From<Thrown> for Error {
    fn from(_: Thrown) -> Self {
        Self::OutOfMemory
    }
}

pub fn require(condition: bool, error: Error) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

/// Runs `action` in a handle scope of its own. An exception that is pending stays so, and any that it leaves is dropped.
pub fn keeping_exception<R>(thread: &mut Mutator, action: impl FnOnce(&mut Mutator) -> R) -> R {
    thread.scope(|thread| {
        let earlier = thread.take_exception().map(|exception| thread.handle(exception));
        let result = action(thread);
        thread.take_exception();
        if let Some(earlier) = earlier {
            let Thrown = thread.throw_object(thread.get(earlier));
        }
        result
    })
}
