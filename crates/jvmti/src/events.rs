//! Which environments want an event, and calling their callbacks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use davit_jdk::Env;
use davit_loader::{FieldRef, MethodRef};
use davit_runtime::tool_interface::{self, Event};
use davit_runtime::{Handle, Mutator, Obj};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::capabilities::Can;
use crate::environment::{self, Environment};
use crate::error::keeping_exception;
use crate::method_ids;
use crate::phase::Phase;
use crate::threads::state;

/// What a callback is given after its environment, and before the event's own arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Prefix {
    Nothing,
    Jni,
    JniAndThread,
}

/// What the specification says of an event.
pub struct Description {
    /// What an environment needs in order to enable it.
    pub capabilities: Can,
    /// Whether it can be enabled for single threads.
    pub is_per_thread: bool,
    first_phase: Phase,
    prefix: Prefix,
}

pub fn describe(event: Event) -> Description {
    use Event::*;
    use Phase::{EarlyStart, Live, Primordial};
    use Prefix::*;
    const FREE: Can = Can::empty();
    let (capabilities, is_per_thread, first_phase, prefix) = match event {
        VmStart => (FREE, false, EarlyStart, Jni),
        VmInit => (FREE, false, Live, JniAndThread),
        VmDeath => (FREE, false, Live, Jni),
        ThreadStart => (FREE, false, EarlyStart, JniAndThread),
        ThreadEnd | ClassLoad | ClassPrepare => (FREE, true, EarlyStart, JniAndThread),
        ClassFileLoadHook => (FREE, true, Primordial, Jni),
        ClassUnload => (FREE, false, Live, Jni),
        Exception | ExceptionCatch => (Can::GENERATE_EXCEPTION_EVENTS, true, Live, JniAndThread),
        SingleStep => (Can::GENERATE_SINGLE_STEP_EVENTS, true, Live, JniAndThread),
        FramePop => (Can::GENERATE_FRAME_POP_EVENTS, true, Live, JniAndThread),
        Breakpoint => (Can::GENERATE_BREAKPOINT_EVENTS, true, Live, JniAndThread),
        FieldAccess => (Can::GENERATE_FIELD_ACCESS_EVENTS, true, Live, JniAndThread),
        FieldModification => (Can::GENERATE_FIELD_MODIFICATION_EVENTS, true, Live, JniAndThread),
        MethodEntry => (Can::GENERATE_METHOD_ENTRY_EVENTS, true, Live, JniAndThread),
        MethodExit => (Can::GENERATE_METHOD_EXIT_EVENTS, true, Live, JniAndThread),
        NativeMethodBind => (Can::GENERATE_NATIVE_METHOD_BIND_EVENTS, true, Primordial, JniAndThread),
        CompiledMethodLoad | CompiledMethodUnload => {
            (Can::GENERATE_COMPILED_METHOD_LOAD_EVENTS, false, EarlyStart, Nothing)
        }
        DynamicCodeGenerated => (FREE, false, Primordial, Nothing),
        DataDumpRequest => (FREE, false, Live, Nothing),
        MonitorWait | MonitorWaited | MonitorContendedEnter | MonitorContendedEntered => {
            (Can::GENERATE_MONITOR_EVENTS, true, Live, JniAndThread)
        }
        ResourceExhausted => (FREE, true, Live, Jni),
        GarbageCollectionStart | GarbageCollectionFinish => {
            (Can::GENERATE_GARBAGE_COLLECTION_EVENTS, true, Live, Nothing)
        }
        ObjectFree => (Can::GENERATE_OBJECT_FREE_EVENTS, true, Live, Nothing),
        VmObjectAlloc => (Can::GENERATE_VM_OBJECT_ALLOC_EVENTS, true, Live, JniAndThread),
        SampledObjectAlloc => (Can::GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS, true, Live, JniAndThread),
        VirtualThreadStart => (Can::SUPPORT_VIRTUAL_THREADS, false, Live, JniAndThread),
        VirtualThreadEnd | VirtualThreadMount => (Can::SUPPORT_VIRTUAL_THREADS, true, Live, JniAndThread),
    };
    Description { capabilities, is_per_thread, first_phase, prefix }
}

/// Whether the environment has a callback for the event, and its phase allows the event.
fn can_receive(environment: &Environment, event: Event) -> bool {
    environment.callback(event).is_some() && (describe(event).first_phase..=Phase::Live).contains(&environment.phase())
}

/// Whether the environment wants the event of this `java.lang.Thread`.
pub fn is_wanted_by(environment: &Environment, event: Event, thread: Option<Obj<'_>>) -> bool {
    let is_enabled_for_thread = || {
        environment.is_enabled_for_some_threads(event)
            && thread.and_then(state::existing).is_some_and(|state| state.is_enabled(environment, event))
    };
    (environment.is_enabled_globally(event) || is_enabled_for_thread()) && can_receive(environment, event)
}

/// The environments that want the event of the calling thread, oldest first.
pub fn listeners(thread: &Mutator, event: Event) -> SmallVec<[&'static Environment; 4]> {
    let mut all = environment::all();
    all.retain(|environment| is_wanted_by(environment, event, thread.executing_thread()));
    all
}

/// From its first environment on, this crate itself follows some events, for the state of threads and the IDs of methods.
pub fn note_environment() {
    OWN_EVENTS.store(Event::ThreadEnd.bit() | Event::VirtualThreadEnd.bit() | Event::ClassLoad.bit(), SeqCst);
    let _recomputing = RECOMPUTING.lock();
    tool_interface::set_wanted(tool_interface::wanted() | OWN_EVENTS.load(SeqCst));
}

static OWN_EVENTS: AtomicU64 = AtomicU64::new(0);
static RECOMPUTING: Mutex<()> = Mutex::new(());

/// Tells the rest of the VM which events are wanted.
pub fn recompute() {
    let _recomputing = RECOMPUTING.lock();
    let mut wanted = OWN_EVENTS.load(SeqCst);
    for environment in environment::all() {
        if environment.can(Can::SUSPEND) {
            wanted |= Event::VirtualThreadMount.bit();
        }
        environment.tags.lock().keeps_freed = is_wanted_by(environment, Event::ObjectFree, None);
        for &event in Event::ALL {
            let is_enabled = environment.is_enabled_globally(event) || environment.is_enabled_for_some_threads(event);
            if is_enabled && can_receive(environment, event) {
                wanted |= event.bit();
            }
        }
    }
    tool_interface::set_wanted(wanted);
}

pub fn set_enabled_globally(environment: &Environment, event: Event, is_enabled: bool) {
    if is_enabled {
        environment.global_events.fetch_or(event.bit(), SeqCst);
    } else {
        environment.global_events.fetch_and(!event.bit(), SeqCst);
    }
}

/// An argument of a callback. All are passed as integers, a `jvalue` too.
#[derive(Clone, Copy)]
pub enum Argument<'s> {
    Word(usize),
    /// The callback gets a local reference.
    Object(Option<Handle<'s>>),
}

macro_rules! arguments {
    ($($type:ty = |$value:ident| $argument:expr;)*) => {$(
        impl<'s> From<$type> for Argument<'s> {
            fn from($value: $type) -> Self {
                $argument
            }
        }
    )*};
}

arguments! {
    bool = |value| Self::Word(value.into());
    i32 = |value| Self::Word(value as usize);
    i64 = |value| Self::Word(value as usize);
    usize = |value| Self::Word(value);
    MethodRef = |method| Self::Word(method_ids::of(method));
    FieldRef = |field| Self::Word(field.address());
    Handle<'s> = |object| Self::Object(Some(object));
    Option<Handle<'s>> = |object| Self::Object(object);
}

/// Posts an event of the calling thread to each environment that wants it.
///
/// # Safety
/// As for [`post_to`].
pub unsafe fn post(thread: &mut Mutator, event: Event, arguments: &[Argument]) {
    for environment in listeners(thread, event) {
        // SAFETY: the caller vouches for the arguments.
        unsafe { post_to(thread, environment, event, arguments) };
    }
}

/// Calls an environment's callback, if it has one, in native state and in a frame of local references. An exception
/// that is pending stays so, and any that the callback leaves is dropped. A virtual thread is pinned meanwhile.
///
/// # Safety
/// `arguments` are those that the event's callback takes after its `jvmtiEnv`, its `JNIEnv` and its thread.
pub unsafe fn post_to(thread: &mut Mutator, environment: &Environment, event: Event, arguments: &[Argument]) {
    let Some(callback) = environment.callback(event) else { return };
    thread.pin();
    keeping_exception(thread, |thread| {
        // SAFETY: only the callback enters the VM through the environment, and it runs while the thread is safe.
        let jni = unsafe { Env::of(thread.os_thread()) };
        let outer_frames = jni.push_frame(thread);
        let (has_jni, prefix) = (environment.phase() != Phase::Primordial, describe(event).prefix);
        let mut words = SmallVec::<[usize; MAX_WORDS]>::from_slice(&[environment.address()]);
        if prefix != Prefix::Nothing {
            words.push(if has_jni || event == Event::ClassFileLoadHook { jni.address() } else { 0 });
        }
        if prefix == Prefix::JniAndThread {
            words.push(jni.new_local(thread, thread.executing_thread().filter(|_| has_jni)).bits());
        }
        words.extend(arguments.iter().map(|argument| match *argument {
            Argument::Word(word) => word,
            Argument::Object(object) => jni.new_local(thread, thread.get_nullable(object)).bits(),
        }));
        // SAFETY: these are the callback's arguments, and only the callback had the frame's references.
        unsafe {
            thread.in_native(|| call(callback, event, &words));
            jni.pop_frames(thread, outer_frames);
        }
    });
    thread.unpin();
}

/// The most arguments that a callback has.
const MAX_WORDS: usize = 10;

/// # Safety
/// The function is the event's callback, and the words are its arguments.
pub unsafe fn call(callback: usize, event: Event, words: &[usize]) {
    type Fixed = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize, usize);
    type Variadic = unsafe extern "C" fn(usize, ...);
    let [a, b, c, d, e, f, g, h, i, j] = std::array::from_fn::<_, MAX_WORDS, _>(|n| words.get(n).copied().unwrap_or(0));
    // SAFETY: a C function ignores the arguments beyond its own. An extension's callback is declared as variadic.
    unsafe {
        if event.index() < Event::VmInit.index() {
            std::mem::transmute::<usize, Variadic>(callback)(a, b, c, d);
        } else {
            std::mem::transmute::<usize, Fixed>(callback)(a, b, c, d, e, f, g, h, i, j);
        }
    }
}
