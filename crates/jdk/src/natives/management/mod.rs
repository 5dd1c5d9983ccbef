//! `java.lang.management` and `com.sun.management`: here the runtime, class loading and compilation.
//!
//! The JDK's own library answers only for the operating system.
//!
//! It uses `threads`, `tooling`, and the natives of threads, throwables and `vm_support`.

pub(super) mod command_bean;
pub(super) mod diagnostic;
pub(super) mod internal;
pub(super) mod memory;
pub(super) mod notifications;
pub(super) mod threads;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::Receiver;
use std::time::SystemTime;

use davit_runtime::known::KnownClass;
use davit_runtime::log::Topic;
use davit_runtime::native::Unused;
use davit_runtime::{Mutator, Permanent, Result, mirror, registry, seams, strings, vm};
use parking_lot::Mutex;

use self::memory::{Manager, Pool};
use super::vm_support;

natives! {
    "sun/management/VMManagementImpl" {
        "getVersion0()Ljava/lang/String;" => |thread: &mut Mutator<'s>| strings::new(thread, "4.0"),
        "initOptionalSupportFields()V" => declare_support,
        "getTotalClassCount()J" => |_: &mut Mutator| vm().classes.statistics().loaded_classes as i64,
        "getUnloadedClassCount()J" => |_: &mut Mutator| vm().classes.statistics().unloaded_classes as i64,
        "getVerboseClass()Z" => |_: &mut Mutator| vm().log.is_on(Topic::ClassLoad),
        "getVerboseGC()Z" => |_: &mut Mutator| vm().log.is_on(Topic::Gc),
        "getProcessId()I" => |_: &mut Mutator| std::process::id() as i32,
        "getVmArguments0()[Ljava/lang/String;" => vm_support::vm_arguments,
        "getStartupTime()J" => start_time,
        "getUptime0()J" => |_: &mut Mutator| vm().started.elapsed().as_millis() as i64,
        "getAvailableProcessors()I" => |_: &mut Mutator| vm().machine.processors() as i32,
        "getTotalCompileTime()J" => compile_time,
        "endAOTRecording()Z" => |_: &mut Mutator| false,
        "getTotalThreadCount()J" => |thread: &mut Mutator| registry::thread_counts(thread).started as i64,
        "getLiveThreadCount()I" => |thread: &mut Mutator| registry::thread_counts(thread).live as i32,
        "getPeakThreadCount()I" => |thread: &mut Mutator| registry::thread_counts(thread).peak as i32,
        "getDaemonThreadCount()I" => |thread: &mut Mutator| registry::thread_counts(thread).daemons as i32,
    }
    "sun/management/ClassLoadingImpl" {
        "setVerboseClass(Z)V" => set_verbose_class,
    }
    "sun/management/MemoryImpl" {
        "setVerboseGC(Z)V" => |_: &mut Mutator, _: Unused, is_on| vm().log.switch(Topic::Gc, is_on),
    }
}

static MANAGEMENT: KnownClass = KnownClass::new("sun/management/VMManagementImpl");

/// What the beans have been told or have seen.
struct State {
    /// When the VM started, in milliseconds since the epoch.
    start_time: OnceLock<i64>,
    reports_processor_time: AtomicBool,
    reports_allocation: AtomicBool,
    pool_beans: [OnceLock<Permanent>; Pool::ALL.len()],
    manager_beans: [OnceLock<Permanent>; Manager::ALL.len()],
    /// For each pool outside the heap, the highest usage that has been read. The heap tracks its own peaks.
    peaks: [AtomicUsize; Pool::ALL.len()],
    /// The notification thread's queue. It exists before that thread starts, so that no collection is missed.
    notices: OnceLock<Mutex<Receiver<notifications::Notice>>>,
}

static STATE: State = State {
    start_time: OnceLock::new(),
    reports_processor_time: AtomicBool::new(true),
    reports_allocation: AtomicBool::new(true),
    pool_beans: [const { OnceLock::new() }; _],
    manager_beans: [const { OnceLock::new() }; _],
    peaks: [const { AtomicUsize::new(0) }; _],
    notices: OnceLock::new(),
};

fn compile_time(_: &mut Mutator) -> i64 {
    seams().tiering.statistics().tiers.iter().map(|tier| tier.time.as_millis() as i64).sum()
}

fn start_time(_: &mut Mutator) -> i64 {
    *STATE.start_time.get_or_init(|| {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        now.saturating_sub(vm().started.elapsed()).as_millis() as i64
    })
}

/// Tells the JDK that the VM has all the optional features.
fn declare_support(thread: &mut Mutator) -> Result<()> {
    let supported = [
        "compTimeMonitoringSupport",
        "threadContentionMonitoringSupport",
        "currentThreadCpuTimeSupport",
        "otherThreadCpuTimeSupport",
        "objectMonitorUsageSupport",
        "synchronizerUsageSupport",
        "threadAllocatedMemorySupport",
        "remoteDiagnosticCommandsSupport",
    ];
    for name in supported {
        mirror::set_static(thread, MANAGEMENT.get(), name, true.into())?;
    }
    Ok(())
}

fn set_verbose_class(_: &mut Mutator, is_on: bool) {
    vm().log.switch(Topic::ClassLoad, is_on);
    vm().log.switch(Topic::ClassUnload, is_on);
}
