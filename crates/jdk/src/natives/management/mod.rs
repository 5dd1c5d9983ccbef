//! `java.lang.management` and `com.sun.management`: here the runtime, class loading and compilation.
//!
//! The JDK's own library answers only for the operating system.

pub(super) mod diagnostic;
pub(super) mod internal;
pub(super) mod memory;
pub(super) mod notifications;
pub(super) mod threads;

use std::sync::LazyLock;
use std::time::SystemTime;

use davit_runtime::known::KnownClass;
use davit_runtime::log::Topic;
use davit_runtime::native::Unused;
use davit_runtime::{Result, Thread, mirror, registry, strings, vm};

use super::vm_support;

natives! {
    "sun/management/VMManagementImpl" {
        "getVersion0()Ljava/lang/String;" => |thread: &mut Thread| strings::new(thread, "4.0"),
        "initOptionalSupportFields()V" => declare_support,
        "getTotalClassCount()J" => |_: &mut Thread| vm().classes.statistics().loaded_classes as i64,
        "getUnloadedClassCount()J" => |_: &mut Thread| vm().classes.statistics().unloaded_classes as i64,
        "getVerboseClass()Z" => |_: &mut Thread| vm().log.is_on(Topic::ClassLoad),
        "getVerboseGC()Z" => |_: &mut Thread| vm().log.is_on(Topic::Gc),
        "getProcessId()I" => |_: &mut Thread| std::process::id() as i32,
        "getVmArguments0()[Ljava/lang/String;" => vm_support::vm_arguments,
        "getStartupTime()J" => |_: &mut Thread| *START_MILLISECONDS,
        "getUptime0()J" => |_: &mut Thread| vm().started.elapsed().as_millis() as i64,
        "getAvailableProcessors()I" => |_: &mut Thread| vm().machine.processors() as i32,
        "getTotalCompileTime()J" => |_: &mut Thread| vm().tiering.statistics().tiers.iter().map(|tier| tier.time.as_millis() as i64).sum::<i64>(),
        "getTotalThreadCount()J" => |thread: &mut Thread| registry::thread_counts(thread).started as i64,
        "getLiveThreadCount()I" => |thread: &mut Thread| registry::thread_counts(thread).live as i32,
        "getPeakThreadCount()I" => |thread: &mut Thread| registry::thread_counts(thread).peak as i32,
        "getDaemonThreadCount()I" => |thread: &mut Thread| registry::thread_counts(thread).daemons as i32,
    }
    "sun/management/ClassLoadingImpl" {
        "setVerboseClass(Z)V" => set_verbose_class,
    }
    "sun/management/MemoryImpl" {
        "setVerboseGC(Z)V" => |_: &mut Thread, _: Unused, is_on| vm().log.switch(Topic::Gc, is_on),
    }
}

static MANAGEMENT: KnownClass = KnownClass::new("sun/management/VMManagementImpl");

/// When the VM started, since the epoch.
static START_MILLISECONDS: LazyLock<i64> = LazyLock::new(|| {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    now.saturating_sub(vm().started.elapsed()).as_millis() as i64
});

/// Diagnostic commands are the one option that is left out.
fn declare_support(thread: &mut Thread) -> Result<()> {
    let supported = [
        "compTimeMonitoringSupport",
        "threadContentionMonitoringSupport",
        "currentThreadCpuTimeSupport",
        "otherThreadCpuTimeSupport",
        "objectMonitorUsageSupport",
        "synchronizerUsageSupport",
        "threadAllocatedMemorySupport",
    ];
    supported.into_iter().try_for_each(|name| mirror::set_static(thread, MANAGEMENT.get(), name, true.into()))
}

fn set_verbose_class(_: &mut Thread, is_on: bool) {
    [Topic::ClassLoad, Topic::ClassUnload].into_iter().for_each(|topic| vm().log.switch(topic, is_on));
}
