//! `jdk.internal.misc.Signal`, and the thread that takes signals to Java code.

use davit_platform::signals::{self, Disposition, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::{Handle, Mutator, Result, call, console, exception, strings, vm};
use davit_tooling::counters;

use crate::{attach, threads};

natives! {
    "jdk/internal/misc/Signal" {
        "findSignal0(Ljava/lang/String;)I" => find_signal,
        "handle0(IJ)J" => handle,
        "raise0(I)V" => raise,
    }
}

static SIGNAL: KnownClass = KnownClass::new("jdk/internal/misc/Signal");
static DISPATCH: KnownMethod = SIGNAL.method("dispatch", "(I)V");

// How Java code names a handler. Any other value is a C function's address.
const REFUSED: i64 = -1;
const DEFAULT: i64 = 0;
const IGNORE: i64 = 1;
const JAVA: i64 = 2;

fn is_shutdown_signal(signal: i32) -> bool {
    [SIGHUP, SIGINT, SIGTERM].contains(&signal)
}

fn is_ignored(signal: i32) -> bool {
    matches!(signals::disposition(signal), Ok(Disposition::Ignore))
}

fn find_signal(thread: &mut Mutator, name: Handle) -> i32 {
    signals::number(&strings::to_text(thread.get(name))).unwrap_or(-1)
}

fn handle(_: &mut Mutator, signal: i32, handler: i64) -> i64 {
    if signals::is_fault(signal)
        || signal == SIGQUIT
        || (is_shutdown_signal(signal) && vm().flags().reduce_signal_usage)
    {
        return REFUSED;
    }
    // Whoever started the process with such a signal ignored, as `nohup` does, meant it.
    if is_shutdown_signal(signal) && is_ignored(signal) {
        return IGNORE;
    }
    let disposition = match handler {
        DEFAULT => Disposition::Default,
        IGNORE => Disposition::Ignore,
        JAVA => Disposition::Deliver,
        address => Disposition::Native(address as usize),
    };
    // SAFETY: Java code has an address only from an earlier call, which found it installed.
    match unsafe { signals::set_disposition(signal, disposition) } {
        Ok(Disposition::Default) => DEFAULT,
        Ok(Disposition::Ignore) => IGNORE,
        Ok(Disposition::Deliver) => JAVA,
        Ok(Disposition::Native(address)) => address as i64,
        Err(_) => REFUSED,
    }
}

fn raise(thread: &mut Mutator, signal: i32) {
    if !(vm().flags().reduce_signal_usage && (is_shutdown_signal(signal) || signal == SIGQUIT)) {
        thread.in_native(|| signals::raise(signal));
    }
}

/// Starts the signal dispatcher. From now on, `SIGQUIT` prints all threads or lets a tool attach.
pub(crate) fn start(thread: &mut Mutator) -> Result<()> {
    if vm().flags().reduce_signal_usage {
        return Ok(());
    }
    // SAFETY: the disposition names no native handler.
    unsafe { signals::set_disposition(SIGQUIT, Disposition::Deliver) }.expect("the signal can be caught");
    threads::start_service(thread, "Signal Dispatcher", dispatch)
}

fn dispatch(thread: &mut Mutator, _: Handle) -> Result<()> {
    loop {
        // Doing this between signals spares the counters a thread of their own.
        while counters::are_shared() && !thread.in_native(|| signals::arrives_within(counters::PERIOD)) {
            counters::update(thread);
        }
        match thread.in_native(signals::wait) {
            SIGQUIT => attach::answer_quit_signal(thread),
            signal => thread.scope(|thread| {
                if let Err(thrown) = call(thread, &DISPATCH, &[signal.into()]) {
                    let failure = exception::summary(thread.get(thread.catch(thrown)));
                    console::warn(format_args!("the handler of signal {signal} could not be started: {failure}"));
                }
            }),
        }
    }
}
