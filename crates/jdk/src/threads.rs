//! The life of a `java.lang.Thread`: binding it to a platform thread, running it and ending it.
//!
//! A thread counts as a Java thread from when it is bound until [`exit`]. It uses no other module of this crate.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use davit_runtime::console::Stream;
use davit_runtime::known::thread::CLASS;
use davit_runtime::known::{KnownClass, KnownField, KnownMethod};
use davit_runtime::recording::{Interest, Occurrence};
use davit_runtime::release::VIRTUAL_THREADS;
use davit_runtime::thread_fields::{DAEMON, GROUP, PRIORITY, STACK_SIZE};

use davit_runtime::threads::{bind, name, unbind};
use davit_runtime::tool_interface::{self, Event};
use davit_runtime::{
    Handle, Mutator, Permanent, Result, Status, ThreadShared, allocation, call, call_virtual, construct, initialize,
    lifecycle, monitor, registry, strings, throw, throwables, vm,
};

pub(crate) static STILLBORN: KnownField<bool> = CLASS.field("stillborn");

static RUN: KnownMethod = CLASS.method("run", "()V");
static EXIT: KnownMethod = CLASS.method("exit", "()V");
static DISPATCH_UNCAUGHT: KnownMethod = CLASS.method("dispatchUncaughtException", "(Ljava/lang/Throwable;)V");
static NAMED: KnownMethod = CLASS.method("<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
static UNNAMED: KnownMethod = CLASS.method("<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V");

static GROUP_CLASS: KnownClass = KnownClass::new("java/lang/ThreadGroup");
static ADD_TO_GROUP: KnownMethod = GROUP_CLASS.method("add", "(Ljava/lang/Thread;)V");

const NORMAL_PRIORITY: i32 = 5;
const SERVICE_PRIORITY: i32 = 9;

/// The system thread group, and the main one within it.
static GROUPS: OnceLock<[Permanent; 2]> = OnceLock::new();

/// Makes the two first thread groups, and the main thread's object.
pub(crate) fn create_main(thread: &mut Mutator) -> Result<()> {
    let system = construct(thread, &GROUP_CLASS, "()V", &[])?;
    let name = strings::new(thread, "main")?;
    let main =
        construct(thread, &GROUP_CLASS, "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", &[system.into(), name.into()])?;
    GROUPS.get_or_init(|| [system, main].map(|group| Permanent::new(thread.get(group))));
    // `System.initPhase1` adds the main thread to its group, if groups keep lists.
    create_current(thread, None, Some(name), false).map(drop)
}

/// Gives a thread that the VM did not start a `java.lang.Thread`, by default in the main group.
pub fn attach_current(
    thread: &mut Mutator,
    group: Option<Handle>,
    name: Option<Handle>,
    is_daemon: bool,
) -> Result<()> {
    let object = create_current(thread, group, name, is_daemon)?;
    let group = GROUP.reference(thread.get(object)).map(|group| thread.handle(group));
    join_group(thread, group, object).map(|()| announce_start(thread))
}

fn announce_start(thread: &mut Mutator) {
    if let Some(agents) = tool_interface::wanting(Event::ThreadStart) {
        agents.thread_started(thread);
    }
}

/// Adds a thread that `Thread.start` does not start to its group. From JDK 21, groups keep no lists.
fn join_group(thread: &mut Mutator, group: Option<Handle>, object: Handle) -> Result<()> {
    if VIRTUAL_THREADS.holds() { Ok(()) } else { call(thread, &ADD_TO_GROUP, &[group.into(), object.into()]).map(drop) }
}

fn create_current<'s>(
    thread: &mut Mutator<'s>,
    group: Option<Handle>,
    name: Option<Handle>,
    is_daemon: bool,
) -> Result<Handle<'s>> {
    initialize(thread, CLASS.get())?;
    let object = allocation::new_instance(thread, CLASS.get())?;
    // The constructor may copy the priority from the current thread, which is the one being constructed.
    PRIORITY.set(thread.get(object), NORMAL_PRIORITY);
    thread.set_thread_object(Some(thread.get(object)));
    let group = group.or_else(|| GROUPS.get().map(|[_, main]| main.handle()));
    let constructor = if name.is_some() { &NAMED } else { &UNNAMED };
    if let Err(thrown) = call(thread, constructor, &[object.into(), group.into(), name.into()]) {
        thread.set_thread_object(None);
        return Err(thrown);
    }
    DAEMON.set(thread.get(object), is_daemon);
    bind(thread, thread.get(object), thread.shared());
    registry::start_counting(thread, thread.shared(), is_daemon);
    record(thread, Occurrence::ThreadStarted);
    Ok(object)
}

fn record(thread: &Mutator, occurrence: Occurrence<'_>) {
    if let Some(recorder) = Interest::Threads.recorder() {
        recorder.record(thread, occurrence);
    }
}

/// What a thread started from Java does.
pub(crate) fn run_method(thread: &mut Mutator, object: Handle) -> Result<()> {
    if !VIRTUAL_THREADS.holds() && thread.get(object).get(&STILLBORN) {
        return Ok(());
    }
    call_virtual(thread, &RUN, &[object.into()]).map(drop)
}

/// Starts a new `java.lang.Thread`, which runs `body` and then ends.
pub(crate) fn start(thread: &mut Mutator, object: Handle, body: fn(&mut Mutator, Handle) -> Result<()>) -> Result<()> {
    launch(thread, object, false, body)
}

/// Starts a new `java.lang.Thread` as an agent's: a daemon that runs `body`, and that programs do not find.
pub fn start_agent_thread(
    thread: &mut Mutator,
    object: Handle,
    body: impl FnOnce(&mut Mutator) -> Result<()> + Send + 'static,
) -> Result<()> {
    DAEMON.set(thread.get(object), true);
    launch(thread, object, true, |thread, _| body(thread))
}

/// The group that has no parent.
pub fn system_thread_group() -> Option<Handle<'static>> {
    GROUPS.get().map(|[system, _]| system.handle())
}

fn launch(
    thread: &mut Mutator,
    object: Handle,
    is_agent: bool,
    body: impl FnOnce(&mut Mutator, Handle) -> Result<()> + Send + 'static,
) -> Result<()> {
    let requested_size = usize::try_from(STACK_SIZE.get(thread.get(object))).ok().filter(|&size| size > 0);
    let stack_size = requested_size.unwrap_or(vm().flags().stack_size());
    let prepare = |parent: &mut Mutator, child: &'static ThreadShared| {
        child.is_agent.store(is_agent, SeqCst);
        registry::start_counting(parent, child, DAEMON.get(parent.get(object)));
        bind(parent, parent.get(object), child);
        record(parent, Occurrence::ThreadStarting(parent.get(object)));
    };
    let undo = |parent: &mut Mutator, child: &'static ThreadShared| {
        unbind(parent.get(object));
        child.set_status(parent, Status::New);
        registry::stop_counting(parent, child);
    };
    let run = move |thread: &mut Mutator| {
        let Some(object) = thread.thread_object().map(|object| thread.handle(object)) else { return };
        davit_platform::stack::name_current_thread(&name(thread.get(object)));
        record(thread, Occurrence::ThreadStarted);
        announce_start(thread);
        // What it throws stays pending for `exit`.
        _ = thread.scope(|thread| body(thread, object));
        exit(thread);
    };
    lifecycle::spawn(thread, object, stack_size, prepare, undo, run).map_err(|_| {
        let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
        if let Some(agents) = tool_interface::wanting(Event::ResourceExhausted) {
            agents.threads_exhausted(thread, message);
        }
        throw(thread, throwables::OUT_OF_MEMORY, message)
    })
}

/// Starts a daemon in the system group, which runs `body`.
pub(crate) fn start_service(
    thread: &mut Mutator,
    name: &str,
    body: fn(&mut Mutator, Handle) -> Result<()>,
) -> Result<()> {
    let group = system_thread_group();
    let name = strings::new(thread, name)?;
    let object = allocation::new_instance(thread, CLASS.get())?;
    call(thread, &NAMED, &[object.into(), group.into(), name.into()])?;
    DAEMON.set(thread.get(object), true);
    PRIORITY.set(thread.get(object), SERVICE_PRIORITY);
    join_group(thread, group, object)?;
    start(thread, object, body)
}

/// Hands any pending exception to its handler, and ends the thread's `java.lang.Thread`.
pub fn exit(thread: &mut Mutator) {
    thread.scope(|thread| {
        let Some(object) = thread.thread_object().map(|object| thread.handle(object)) else { return };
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
        record(thread, Occurrence::ThreadEnding);
        if call(thread, &EXIT, &[object.into()]).is_err() {
            thread.take_exception();
        }
        if let Some(agents) = tool_interface::wanting(Event::ThreadEnd) {
            agents.thread_ending(thread);
        }
        monitor::enter(thread, object);
        thread.set_status(Status::Terminated);
        // `isAlive` reads this without the lock, and must then see all that the thread did.
        fence(SeqCst);
        unbind(thread.get(object));
        // Neither fails, since the lock is held.
        _ = monitor::notify(thread, thread.get(object), usize::MAX);
        monitor::try_exit(thread, thread.get(object));
        thread.set_thread_object(None);
        registry::stop_counting(thread, thread.shared());
    });
}
