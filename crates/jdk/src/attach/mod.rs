//! How the JDK's tools find the VM and attach to it.
//!
//! Nothing listens until a tool asks, by leaving a file and sending `SIGQUIT`. Requests then run one at a time on the
//! Attach Listener thread. It uses `threads` and `commands`.

mod connections;
mod operations;
mod protocol;

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{LazyLock, Once};
use std::time::Duration;

use davit_platform::attach_socket;
use davit_runtime::{Handle, InNative, Mutator, Result, console, exception, registry, vm};
use davit_tooling::counters;
use parking_lot::Mutex;

use self::connections::{Job, Server};
use crate::commands::{self, Source};
use crate::{properties, threads};

const SAMPLER_STACK_BYTES: usize = 256 << 10;
/// A tool that asks for a socket which has been there for longer than this was killed, and has left its file behind.
const HANDSHAKE_TIME: Duration = Duration::from_secs(1);

struct State {
    jobs: Sender<Job>,
    /// The Attach Listener takes it as it starts.
    queue: Mutex<Option<Receiver<Job>>>,
    server: Mutex<Option<Server>>,
    booted: Once,
}

static STATE: LazyLock<State> = LazyLock::new(|| {
    let (jobs, queue) = mpsc::channel();
    State { jobs, queue: Mutex::new(Some(queue)), server: Mutex::new(None), booted: Once::new() }
});

/// Shows the VM to tools, once the JDK has booted.
pub(crate) fn start(thread: &mut Mutator) {
    let flags = vm().flags();
    counters::publish(thread, &properties::all());
    // There is then no signal dispatcher, which otherwise updates the counters between signals.
    if flags.reduce_signal_usage
        && counters::are_shared()
        && let Err(error) = registry::spawn_helper("counters".into(), SAMPLER_STACK_BYTES, sample)
    {
        console::warn(format_args!("the counters for jstat will not be updated: {error}"));
    }
    if !flags.disable_attach_mechanism && (flags.reduce_signal_usage || flags.start_attach_listener) {
        listen(thread);
    }
}

/// Lets requests run, now that an agent that one of them loads would find the VM live.
pub(crate) fn begin_serving() {
    STATE.booted.call_once(|| {});
}

fn sample(thread: &mut InNative) -> ! {
    loop {
        std::thread::sleep(counters::PERIOD);
        thread.in_vm(|thread| counters::update(thread));
    }
}

/// Starts to listen if a tool has asked for that, and otherwise prints the threads.
pub(crate) fn answer_quit_signal(thread: &mut Mutator) {
    let has_long_listened = STATE.server.lock().as_ref().is_some_and(|server| server.age() > HANDSHAKE_TIME);
    let is_stale = has_long_listened && attach_socket::exists();
    if !vm().flags().disable_attach_mechanism && attach_socket::is_requested() && !is_stale {
        listen(thread);
    } else {
        print_dump(thread);
    }
}

fn print_dump(thread: &mut Mutator) {
    let flags = vm().flags().manageable().clone();
    let threads = if flags.print_concurrent_locks { "Thread.print -l" } else { "Thread.print" };
    for line in [threads].into_iter().chain(flags.print_class_histogram.then_some("GC.class_histogram")) {
        let text = thread.scope(|thread| {
            let text = commands::execute(thread, line, Source::Local);
            text.unwrap_or_else(|thrown| exception::summary(thread.get(thread.catch(thrown))))
        });
        thread.in_native(|| console::output().write(text));
    }
    commands::agents::request_dump(thread);
}

/// Makes the socket unless it is there. No safepoint comes meanwhile, so none is made after the VM has ended.
fn listen(thread: &mut Mutator) {
    let has_listener = STATE.queue.lock().is_none();
    let started = thread.scope(|thread| {
        let started = if has_listener { Ok(()) } else { threads::start_service(thread, "Attach Listener", serve) };
        started.map_err(|thrown| exception::summary(thread.get(thread.catch(thrown))))
    });
    let outcome = started.and_then(|()| {
        let mut server = STATE.server.lock();
        if server.is_none() || !attach_socket::exists() {
            *server = Some(Server::start(STATE.jobs.clone()).map_err(|error| error.to_string())?);
        }
        Ok(())
    });
    if let Err(problem) = outcome {
        console::warn(format_args!("tools cannot attach: {problem}"));
    }
}

fn serve(thread: &mut Mutator, _: Handle) -> Result<()> {
    // Two tools that ask at once may start two threads.
    let Some(queue) = STATE.queue.lock().take() else { return Ok(()) };
    // A tool may ask while the JDK is still booting.
    thread.in_native(|| STATE.booted.wait());
    while let Ok((request, reply)) = thread.in_native(|| queue.recv()) {
        _ = reply.send(thread.scope(|thread| operations::perform(thread, &request)));
    }
    Ok(())
}
