//! The counters of `sun.management`'s internal beans, which metrics libraries read. Times are in milliseconds.

use std::time::Duration;

use davit_runtime::native::Unused;
use davit_runtime::{Handle, Mutator, Result, initialization_time, registry, strings, vm};

natives! {
    "sun/management/VMManagementImpl" {
        "getSafepointCount()J" => |thread: &mut Mutator| registry::safepoint_totals(thread).count as i64,
        "getTotalSafepointTime()J" => |thread: &mut Mutator| milliseconds(registry::safepoint_totals(thread).time),
        "getSafepointSyncTime()J" =>
            |thread: &mut Mutator| milliseconds(registry::safepoint_totals(thread).time_to_stop),
        "getTotalApplicationNonStoppedTime()J" => running_time,
        "getLoadedClassSize()J" => loaded_class_size,
        "getUnloadedClassSize()J" => |_: &mut Mutator| vm().classes.statistics().freed_metadata_bytes as i64,
        "getClassLoadingTime()J" => |_: &mut Mutator| milliseconds(vm().classes.statistics().loading_time),
        "getMethodDataSize()J" => bytecode_size,
        "getInitializedClassCount()J" => initialized_classes,
        "getClassInitializationTime()J" => |_: &mut Mutator| milliseconds(initialization_time()),
        "getClassVerificationTime()J" => |_: &mut Mutator| milliseconds(vm().classes.statistics().verifying_time),
    }
    "sun/management/HotspotThread" {
        "getInternalThreadCount()I" => |thread: &mut Mutator| registry::helpers(thread).len() as i32,
        "getInternalThreadTimes0([Ljava/lang/String;[J)I" => internal_thread_times,
    }
}

fn milliseconds(time: Duration) -> i64 {
    time.as_millis() as i64
}

fn running_time(thread: &mut Mutator) -> i64 {
    milliseconds(vm().started.elapsed().saturating_sub(registry::safepoint_totals(thread).time))
}

fn loaded_class_size(_: &mut Mutator) -> i64 {
    let statistics = vm().classes.statistics();
    (statistics.metadata_bytes + statistics.freed_metadata_bytes) as i64
}

fn bytecode_size(_: &mut Mutator) -> i64 {
    vm().classes
        .classes()
        .into_iter()
        .flat_map(|class| class.methods())
        .map(|method| method.bytecode().len() as i64)
        .sum()
}

fn initialized_classes(_: &mut Mutator) -> i64 {
    vm().classes.classes().into_iter().filter(|class| !class.is_array() && class.is_initialized()).count() as i64
}

/// Fills in as many names and processor times, in nanoseconds, as fit, and returns how many that is.
fn internal_thread_times(thread: &mut Mutator, _: Unused, names: Handle, times: Handle) -> Result<i32> {
    let mut helpers = registry::helpers(thread);
    helpers.truncate(thread.get(names).length().min(thread.get(times).length()));
    for (index, (name, helper)) in helpers.iter().enumerate() {
        let name = strings::new(thread, name)?;
        thread.get(names).set_element(index, Some(thread.get(name)));
        let time = thread
            .handshake(|_| Some(*helper), |_, helper| helper.processor_time())
            .flatten()
            .map_or(-1, |time| time.total.as_nanos() as i64);
        thread.write_elements(times, index, &[time]);
    }
    Ok(helpers.len() as i32)
}
