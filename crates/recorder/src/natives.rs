//! `jdk.jfr.internal.JVM`, through which the JDK's half of Flight Recorder calls the VM's.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use davit_loader::MethodRef;
use davit_platform::resources;
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::native::{NativeFn, Unused};
use davit_runtime::recording::ticks;
use davit_runtime::{
    Handle, Mutator, Obj, Result, console, exception, fatal, initialize, mirror, monitor, strings, vm,
};
use parking_lot::Mutex;

use crate::classes::{extension, instrumentation, registration, table};
use crate::events::settings::{self, Settings};
use crate::events::{Event, collections, occurrences, periodic, sampler};
use crate::format::chunk::TICKS_PER_SECOND;
use crate::format::schema::schema;
use crate::store::stack_trace::{self, Omission, StackTrace};
use crate::store::value::fields;
use crate::store::{self, buffer, repository, threads, writer};

static JVM: KnownClass = KnownClass::new("jdk/jfr/internal/JVM");
static LOG_TAG: KnownClass = KnownClass::new("jdk/jfr/internal/LogTag");
static LEAST_LOGGED_LEVEL: KnownField<i32> = LOG_TAG.field("tagSetLevel");
const WARNING_LEVEL: i32 = 4;

/// The folder that `JFR.configure` shows as the dump path.
static DUMP_PATH: Mutex<Option<String>> = Mutex::new(None);

/// Whether strings have filled the store, which takes few events if they are long.
static IS_RELIEF_DUE: AtomicBool = AtomicBool::new(false);

/// Defines `find`. Most of the methods have a receiver up to JDK 21, which a row leaves out.
macro_rules! natives {
    ($($signature:literal => |$thread:pat_param $(, $name:ident: $type:ty)*| $body:expr,)*) => {
        fn find(signature: &str, is_static: bool) -> Option<NativeFn> {
            use davit_runtime::native_fn;
            Some(match signature {
                $($signature if is_static => native_fn!($signature, |$thread: &mut Mutator<'s> $(, $name: $type)*| $body),
                $signature => native_fn!($signature, |$thread: &mut Mutator<'s>, _: Unused $(, $name: $type)*| $body),)*
                _ => return None,
            })
        }
    };
}

natives! {
    "registerNatives()V" => |_| (),
    "isAvailable()Z" => |_| true,
    "isProduct()Z" => |_| true,
    "createJFR(Z)Z" => |_, simulates_failure: bool| {
        collections::start();
        !simulates_failure
    },
    "destroyJFR()Z" => |_| true,
    "abort(Ljava/lang/String;)V" => |thread, message: Handle| abort(thread, message),
    "uncaughtException(Ljava/lang/Thread;Ljava/lang/Throwable;)V" => |thread, _failed: Unused, thrown: Handle|
        console::warn(format_args!("Flight Recorder failed: {}", exception::history(thread.get(thrown)))),
    "subscribeLogLevel(Ljdk/jfr/internal/LogTag;I)V" =>
        |thread, tag: Handle| thread.get(tag).set(&LEAST_LOGGED_LEVEL, WARNING_LEVEL),
    "log(IILjava/lang/String;)V" => |thread, _tag: i32, _level: i32, message: Option<Handle>|
        console::warn(format_args!("Flight Recorder: {}", text(thread, message).unwrap_or_default())),

    "counterTime()J" => |_| ticks() as i64,
    "getTicksFrequency()J" => |_| TICKS_PER_SECOND as i64,
    "getTimeConversionFactor()D" => |_| TICKS_PER_SECOND as f64 / 1e9,
    "nanosNow()J" => |thread| repository::now(thread) as i64,
    "getPid()Ljava/lang/String;" => |thread| strings::new(thread, &std::process::id().to_string()),
    "isContainerized()Z" => |_| vm().machine.is_containerized(),
    "hostTotalMemory()J" => |_| resources::physical_memory() as i64,
    "hostTotalSwapMemory()J" => |_| resources::swap_space().map_or(-1, |bytes| bytes as i64),

    "beginRecording()V" => |thread| repository::begin_recording(thread),
    "endRecording()V" => |thread| repository::end_recording(thread),
    "isRecording()Z" => |_| repository::is_recording(),
    "setOutput(Ljava/lang/String;)V" => |thread, path: Option<Handle>| {
        let path = text(thread, path);
        repository::set_output(thread, path.map(Into::into))
    },
    "storeMetadataDescriptor([B)V" => |thread, bytes: Handle| {
        let bytes = thread.get(bytes).elements().to_vec();
        repository::set_metadata(thread, bytes)
    },
    "flush()V" => |thread| repository::flush(thread),
    "shouldRotateDisk()Z" => |thread| repository::should_rotate(thread),
    "markChunkFinal()V" => |thread| repository::mark_last_chunk(thread),
    "getChunkStartNanos()J" => |thread| repository::chunk_start(thread) as i64,

    "setFileNotification(J)V" => |_, size: i64| repository::CHUNK_SIZE.store(size as u64, Relaxed),
    "setMemorySize(J)V" => |_, size: i64| repository::MEMORY_SIZE.store(size.max(1 << 20) as usize, Relaxed),
    "setThreadBufferSize(J)V" => |_, size: i64| buffer::USUAL_SIZE.store(size.clamp(4 << 10, 64 << 20) as usize, Relaxed),
    "setStackDepth(I)V" => |_, depth: i32| stack_trace::DEPTH.store(depth.clamp(1, 2048) as usize, Relaxed),
    "setDumpPath(Ljava/lang/String;)V" => |thread, path: Option<Handle>| *DUMP_PATH.lock() = text(thread, path),
    "getDumpPath()Ljava/lang/String;" => |thread| dump_path(thread),
    // These tune what Davit does not have: global buffers, a dump after a crash, and a choice of encodings.
    "setGlobalBufferCount(J)V" => |_| (),
    "setGlobalBufferSize(J)V" => |_| (),
    "setRepositoryLocation(Ljava/lang/String;)V" => |_| (),
    "setCompressedIntegers(Z)V" => |_| (),
    "setSampleThreads(Z)V" => |_, is_allowed: bool| sampler::IS_ALLOWED.store(is_allowed, Relaxed),

    "setEnabled(JZ)V" => |_, id: i64, is_enabled: bool| {
        configure(id, |settings| settings.set_enabled(is_enabled));
        occurrences::follow_settings()
    },
    "setStackTraceEnabled(JZ)V" => |_, id: i64, is_wanted: bool| _ = configure(id, |it| it.set_wants_stack(is_wanted)),
    "setThreshold(JJ)Z" => |_, id: i64, ticks: i64| configure(id, |it| it.set_threshold(ticks)),
    "setThrottle(JJJ)Z" => |_, id: i64, count: i64, period: i64| configure(id, |it| it.set_throttle(count, period)),
    "setMethodSamplingPeriod(JJ)V" => |_, id: i64, period: i64| _ = configure(id, |it| sampler::set_period(it, period)),
    "setMethodSamplingInterval(JJ)V" => |_, id: i64, period: i64| _ = configure(id, |it| sampler::set_period(it, period)),
    "emitEvent(JJJ)Z" => |thread, id: i64| periodic::emit(thread, id),
    "emitDataLoss(J)V" => |thread, bytes: i64| emit_data_loss(thread, bytes as u64),
    // These are for events that Davit does not have: old objects, deprecated calls, samples by CPU time, method traces.
    "emitOldObjectSamples(JZZ)V" => |_| (),
    "setCutoff(JJ)Z" => |_| true,
    "setMiscellaneous(JJ)V" => |_| (),
    "setCPUPeriod(J)V" => |_| (),
    "setCPURate(D)V" => |_| (),
    "setMethodTraceFilters([Ljava/lang/String;[Ljava/lang/String;[Ljava/lang/String;[I)[J" => |_| (),
    "drainStaleMethodTracerIds()[J" => |_| (),

    "getAllEventClasses()Ljava/util/List;" => |thread| registration::all(thread),
    "getUnloadedEventClassCount()J" => |_| table::lock().unloaded_event_classes as i64,
    "getTypeId(Ljava/lang/Class;)J" => |thread, class: Handle| mirror::klass(thread.get(class)).map_or(0, table::id_of) as i64,
    "getTypeId(Ljava/lang/String;)J" =>
        |thread, name: Handle| schema().find(&strings::to_text(thread.get(name))).map_or(-1, |found| found.id as i64),
    "getHandler(Ljava/lang/Class;)Ljava/lang/Object;" => |thread, class: Handle| configuration(thread, class),
    "getConfiguration(Ljava/lang/Class;)Ljava/lang/Object;" => |thread, class: Handle| configuration(thread, class),
    "setHandler(Ljava/lang/Class;Ljdk/jfr/internal/handlers/EventHandler;)Z" =>
        |thread, class: Handle, handler: Option<Handle>| extension::set_configuration(thread, class, handler),
    "setConfiguration(Ljava/lang/Class;Ljdk/jfr/internal/event/EventConfiguration;)Z" =>
        |thread, class: Handle, value: Option<Handle>| extension::set_configuration(thread, class, value),
    "isExcluded(Ljava/lang/Class;)Z" => |thread, class: Handle| mirror::klass(thread.get(class))
        .is_some_and(|class| class.is_event && !class.access.is_abstract() && !extension::is_extended(class)),
    "retransformClasses([Ljava/lang/Class;)V" => |thread, classes: Handle| instrumentation::retransform(thread, classes),
    // No class gets its code as it is defined.
    "getAllowedToDoEventRetransforms()Z" => |_| true,
    "isInstrumented(Ljava/lang/Class;)Z" => |_| false,
    "setForceInstrumentation(Z)V" => |_| (),

    "getEventWriter()Ljava/lang/Object;" => |thread| writer::current(thread),
    "getEventWriter()Ljdk/jfr/internal/event/EventWriter;" => |thread| writer::current(thread),
    "newEventWriter()Ljdk/jfr/internal/EventWriter;" => |thread| writer::create(thread),
    "newEventWriter()Ljdk/jfr/internal/event/EventWriter;" => |thread| writer::create(thread),
    "flush(Ljdk/jfr/internal/EventWriter;II)Z" =>
        |thread, _writer: Unused, begun: i32, wanted: i32| flush_writer(thread, begun, wanted),
    "flush(Ljdk/jfr/internal/event/EventWriter;II)V" =>
        |thread, _writer: Unused, begun: i32, wanted: i32| flush_writer(thread, begun, wanted),
    "commit(J)J" => |thread, end: i64| commit(thread, end),

    "addStringConstant(JLjava/lang/String;)Z" => |thread, id: i64, string: Handle| {
        let mut store = store::lock(thread);
        store.constants.string(id as u64, thread.get(string));
        IS_RELIEF_DUE.store(store.is_full(), Relaxed);
        true
    },
    "getClassId(Ljava/lang/Class;)J" =>
        |thread, class: Handle| store::lock(thread).constants.mirrored_type(thread, thread.get(class)) as i64,
    "getThreadId(Ljava/lang/Thread;)J" =>
        |thread, object: Handle| store::lock(thread).constants.thread(thread, thread.get(object)) as i64,
    "getStackTraceId(I)J" => |thread, skipped: i32| stack_trace_id(thread, skipped, -1),
    "getStackTraceId(IJ)J" => |thread, skipped: i32, filter: i64| stack_trace_id(thread, skipped, filter),
    "registerStackFilter([Ljava/lang/String;[Ljava/lang/String;)J" =>
        |thread, classes: Handle, methods: Handle| add_stack_filter(thread.get(classes), thread.get(methods)),
    "unregisterStackFilter(J)V" => |_, id: i64| stack_trace::remove_filter(id as usize),
    "exclude(Ljava/lang/Thread;)V" => |thread, object: Handle| threads::set_excluded(thread.get(object), true),
    "include(Ljava/lang/Thread;)V" => |thread, object: Handle| threads::set_excluded(thread.get(object), false),
    "isExcluded(Ljava/lang/Thread;)Z" => |thread, object: Handle| threads::is_excluded(thread.get(object)),
}

/// The body of a native method of a privileged class, if it is one of Flight Recorder's and that is not turned off.
pub fn find_native(method: MethodRef, signature: &str) -> Option<NativeFn> {
    if method.holder.name() != JVM.name() || !vm().flags().flight_recorder {
        return None;
    }
    find(signature, method.access.is_static())
}

fn text(thread: &Mutator, string: Option<Handle>) -> Option<String> {
    thread.get_nullable(string).map(strings::to_text)
}

fn abort(thread: &Mutator, message: Handle) {
    fatal(format_args!("Flight Recorder: {}", strings::to_text(thread.get(message))))
}

fn dump_path<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    let chosen = DUMP_PATH.lock().clone();
    strings::new(thread, &chosen.unwrap_or_else(|| std::env::current_dir().unwrap_or_default().display().to_string()))
}

/// Says whether the id is that of one of the VM's types.
fn configure(id: i64, change: impl FnOnce(&Settings)) -> bool {
    settings::with_id(id).map(change).is_some()
}

fn configuration<'s>(thread: &mut Mutator<'s>, class: Handle) -> Result<Option<Handle<'s>>> {
    registration::catch_up(thread);
    // The JDK counts on this to register the class. It holds the lock that registering takes, so it must not wait for an
    // initializer otherwise.
    if extension::configuration(thread, class).is_none()
        && let Some(class) = mirror::klass(thread.get(class))
    {
        initialize(thread, class)?;
        registration::catch_up(thread);
    }
    Ok(extension::configuration(thread, class))
}

fn emit_data_loss(thread: &Mutator, bytes: u64) {
    static TOTAL: AtomicU64 = AtomicU64::new(0);
    let total = TOTAL.fetch_add(bytes, Relaxed) + bytes;
    if let Some(event) = Event::now("jdk.DataLoss") {
        event.commit(thread, fields!["amount": bytes, "total": total]);
    }
}

fn flush_writer(thread: &mut Mutator, begun: i32, wanted: i32) -> Result<()> {
    writer::flush(thread, begun, wanted);
    relieve_store(thread)
}

fn commit(thread: &mut Mutator, end: i64) -> Result<i64> {
    let next = writer::commit(thread, end);
    // Any sooner, an event with enough strings would end its own epoch each time that it was written.
    if next == end && IS_RELIEF_DUE.load(Relaxed) {
        IS_RELIEF_DUE.store(false, Relaxed);
        relieve_store(thread)?;
    }
    Ok(next)
}

fn relieve_store(thread: &mut Mutator) -> Result<()> {
    if !repository::relieve_store(thread) {
        return Ok(());
    }
    // The JDK's periodic thread waits on this, and then begins another chunk. An update of JDK 17 has renamed it.
    let is_declared = |name: &&str| JVM.get().fields().any(|field| field.name() == *name);
    let Some(name) = ["CHUNK_ROTATION_MONITOR", "FILE_DELTA_CHANGE"].into_iter().find(is_declared) else {
        return Ok(());
    };
    if let Some(signal) = mirror::get_static(thread, JVM.get(), name)?.reference() {
        monitor::enter(thread, signal);
        // Neither fails, since the lock is held.
        _ = monitor::notify(thread, thread.get(signal), usize::MAX);
        monitor::try_exit(thread, thread.get(signal));
    }
    Ok(())
}

/// The frames that are `skipped` begin with the native method's own. A negative `filter` names none.
fn stack_trace_id(thread: &Mutator, skipped: i32, filter: i64) -> i64 {
    let trace = StackTrace::filtered(thread, skipped.max(0) as usize, filter.try_into().ok());
    store::lock(thread).constants.stack_trace(thread, &trace) as i64
}

fn add_stack_filter(classes: Obj<'_>, methods: Obj<'_>) -> i64 {
    let omissions = (0..classes.length().min(methods.length())).filter_map(|index| {
        let class = strings::to_text(classes.element(index)?).replace('.', "/");
        Some(Omission { class, method: methods.element(index).map(strings::to_text) })
    });
    stack_trace::add_filter(omissions.collect()) as i64
}
