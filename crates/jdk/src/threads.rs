//! The life of a `java.lang.Thread`: binding it to a [`Thread`], running it and ending it.

use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use davit_runtime::console::Stream;
use davit_runtime::known::thread::{CLASS, NAME};
use davit_runtime::known::{KnownField, KnownMethod};
use davit_runtime::release::VIRTUAL_THREADS;
use davit_runtime::thread_fields::{DAEMON, GROUP, PRIORITY, STACK_SIZE};
use davit_runtime::{
    Handle, Obj, Result, Status, Thread, allocation, call, call_virtual, construct, initialize, known, monitor,
    registry, strings, throwables, vm,
};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The address of the `Thread`, from start to end.
static ADDRESS: KnownField<i64> = CLASS.field("eetop");
pub(crate) static ID: KnownField<i64> = CLASS.field("tid");
pub(crate) static STILLBORN: KnownField<bool> = CLASS.field("stillborn");

static RUN: KnownMethod = CLASS.method("run", "()V");
static EXIT: KnownMethod = CLASS.method("exit", "()V");
static DISPATCH_UNCAUGHT: KnownMethod = CLASS.method("dispatchUncaughtException", "(Ljava/lang/Throwable;)V");
static NAMED: KnownMethod = CLASS.method("<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
static UNNAMED: KnownMethod = CLASS.method("<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V");

static GROUP_CLASS: known::KnownClass = known::KnownClass::new("java/lang/ThreadGroup");
static ADD_TO_GROUP: KnownMethod = GROUP_CLASS.method("add", "(Ljava/lang/Thread;)V");

const NORMAL_PRIORITY: i32 = 5;
const SERVICE_PRIORITY: i32 = 9;

/// The system thread group, and the main one within it.
static GROUPS: std::sync::OnceLock<[davit_gc::Root; 2]> = std::sync::OnceLock::new();

/// The platform threads that are alive, by `Thread.getId`.
static BY_ID: Mutex<FxHashMap<i64, &'static Thread>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// The platform thread that has this identifier. Unless the registry is locked, it may end at any time.
pub(crate) fn with_id(id: i64) -> Option<&'static Thread> {
    BY_ID.lock().get(&id).copied()
}

/// The `Thread` of a `java.lang.Thread` that is alive. Unless the registry is locked, it may end at any time.
pub fn thread_of(object: Obj<'_>) -> Option<&'static Thread> {
    // SAFETY: the field is zero or a `Thread`, and those are never freed.
    unsafe { (object.get(&ADDRESS) as *const Thread).as_ref() }
}

fn bind(object: Obj<'_>, thread: &Thread) {
    object.set(&ADDRESS, ptr::from_ref(thread) as i64);
    BY_ID.lock().insert(object.get(&ID), thread.shared());
    thread.set_status(Status::Runnable);
}

fn unbind(object: Obj<'_>) {
    BY_ID.lock().remove(&object.get(&ID));
    object.set(&ADDRESS, 0);
}

/// Makes the two first thread groups, and the main thread's object.
pub(crate) fn create_main(thread: &mut Thread) -> Result<()> {
    let system = construct(thread, &GROUP_CLASS, "()V", &[])?;
    let name = strings::new(thread, "main")?;
    let main =
        construct(thread, &GROUP_CLASS, "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", &[system.into(), name.into()])?;
    GROUPS.get_or_init(|| [system, main].map(|group| vm().heap.roots().strong().add(Some(group.raw()))));
    // `System.initPhase1` adds this one to its group, if groups keep lists.
    create_current(thread, None, Some(name), false).map(drop)
}

/// Gives a thread that the VM did not start a `java.lang.Thread`, by default in the main group.
pub fn attach_current(thread: &mut Thread, group: Option<Handle>, name: Option<Handle>, is_daemon: bool) -> Result<()> {
    let object = create_current(thread, group, name, is_daemon)?;
    let group = GROUP.reference(thread.get(object)).map(|group| thread.handle(group));
    join_group(thread, group, object)
}

/// Adds a thread that `Thread.start` does not start to its group. From JDK 21, groups keep no lists.
fn join_group(thread: &mut Thread, group: Option<Handle>, object: Handle) -> Result<()> {
    if VIRTUAL_THREADS.holds() { Ok(()) } else { call(thread, &ADD_TO_GROUP, &[group.into(), object.into()]).map(drop) }
}

fn create_current(thread: &mut Thread, group: Option<Handle>, name: Option<Handle>, is_daemon: bool) -> Result<Handle> {
    initialize(thread, CLASS.get())?;
    let object = allocation::new_instance(thread, CLASS.get())?;
    // The constructor may copy this from the current thread, which is this one.
    PRIORITY.set(thread.get(object), NORMAL_PRIORITY);
    thread.set_object(Some(object));
    let group = group.or_else(|| Handle::from_root(GROUPS.get()?[1]));
    let constructor = if name.is_some() { &NAMED } else { &UNNAMED };
    call(thread, constructor, &[object.into(), group.into(), name.into()]).inspect_err(|_| thread.set_object(None))?;
    DAEMON.set(thread.get(object), is_daemon);
    bind(thread.get(object), thread);
    thread.shared().start_counting(thread, is_daemon);
    Ok(object)
}

/// What a thread started from Java does.
pub(crate) fn run_method(thread: &mut Thread, object: Handle) -> Result<()> {
    if !VIRTUAL_THREADS.holds() && thread.get(object).get(&STILLBORN) {
        return Ok(());
    }
    call_virtual(thread, &RUN, &[object.into()]).map(drop)
}

/// Starts a new `java.lang.Thread`, which runs `body` and then ends.
pub(crate) fn start(thread: &mut Thread, object: Handle, body: fn(&mut Thread, Handle) -> Result<()>) -> Result<()> {
    let requested_size = usize::try_from(STACK_SIZE.get(thread.get(object))).ok().filter(|&size| size > 0);
    let stack_size = requested_size.unwrap_or(vm().flags().stack_size());
    let prepare = |parent: &mut Thread, child: &'static Thread| {
        child.start_counting(parent, DAEMON.get(parent.get(object)));
        bind(parent.get(object), child);
    };
    let undo = |parent: &mut Thread, child: &'static Thread| {
        unbind(parent.get(object));
        child.set_status(Status::New);
        child.stop_counting(parent);
    };
    let run = move |thread: &mut Thread| {
        let Some(object) = Handle::from_cell(&thread.thread_object) else { return };
        davit_platform::stack::name_current_thread(&name(thread.get(object)));
        // What it throws stays pending for `exit`.
        _ = thread.scope(|thread| body(thread, object));
        exit(thread);
    };
    registry::spawn(thread, object, stack_size, prepare, undo, run).map_err(|_| {
        let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
        thread.throw(throwables::OUT_OF_MEMORY, message)
    })
}

/// Starts a daemon in the system group, which runs `body`.
pub(crate) fn start_service(
    thread: &mut Thread,
    name: &str,
    body: fn(&mut Thread, Handle) -> Result<()>,
) -> Result<()> {
    let group = GROUPS.get().and_then(|groups| Handle::from_root(groups[0]));
    let name = strings::new(thread, name)?;
    let object = allocation::new_instance(thread, CLASS.get())?;
    call(thread, &NAMED, &[object.into(), group.into(), name.into()])?;
    DAEMON.set(thread.get(object), true);
    PRIORITY.set(thread.get(object), SERVICE_PRIORITY);
    join_group(thread, group, object)?;
    start(thread, object, body)
}

/// Hands any pending exception to its handler, and ends the thread's `java.lang.Thread`.
pub fn exit(thread: &mut Thread) {
    let Some(object) = Handle::from_cell(&thread.thread_object) else { return };
    thread.scope(|thread| {
        if let Err(thrown) = thread.check_exception() {
            let exception = thread.catch(thrown);
            if let Err(thrown) = call(thread, &DISPATCH_UNCAUGHT, &[object.into(), exception.into()]) {
                let (class, name) =
                    (thread.get(thread.catch(thrown)).klass().external_name(), name(thread.get(object)));
                Stream::Error.write_line(format_args!(
                    "\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\""
                ));
            }
        }
        if call(thread, &EXIT, &[object.into()]).is_err() {
            thread.take_exception();
        }
        monitor::enter(thread, object);
        thread.set_status(Status::Terminated);
        // `isAlive` reads this without the lock, and must then see all that the thread did.
        fence(SeqCst);
        unbind(thread.get(object));
        // Neither fails, since the lock is held.
        _ = monitor::notify(thread, object, usize::MAX);
        _ = monitor::exit(thread, object);
    });
    thread.set_object(None);
    thread.shared().stop_counting(thread);
}

pub fn name(object: Obj<'_>) -> String {
    object.reference(&NAME).map(strings::to_text).unwrap_or_default()
}
