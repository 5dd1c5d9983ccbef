//! Reports of single collections: `GcInfo`, and the notifications of collectors and of memory thresholds.
//!
//! Thresholds are looked at after each collection, by a thread that starts when Java code first asks for notifications.

use std::sync::mpsc::{self, SyncSender};
use std::time::SystemTime;

use davit_gc::{Collection, CollectionKind, Usage};
use davit_runtime::known::{KnownClass, KnownField, KnownMethod};
use davit_runtime::native::Unused;
use davit_runtime::{
    Handle, Loadable, Mutator, Observer, Reference, Result, World, allocation, call, construct, construction, known,
    observe, strings, vm,
};
use parking_lot::Mutex;

use super::STATE;
use super::memory::{Bean, EXTENDED_COLLECTOR_BEAN, MEMORY_USAGE, Manager, POOL_BEAN, Pool};
use crate::natives::nothing;
use crate::threads;

natives! {
    "sun/management/MemoryPoolImpl" {
        // The thresholds and sensors are read from the bean itself.
        "setPoolUsageSensor(Lsun/management/Sensor;)V" => start_notifying,
        "setPoolCollectionSensor(Lsun/management/Sensor;)V" => start_notifying,
        "setUsageThreshold0(JJ)V" => nothing,
        "setCollectionThreshold0(JJ)V" => nothing,
    }
    "com/sun/management/internal/GarbageCollectorExtImpl" {
        "setNotificationEnabled(Lcom/sun/management/GarbageCollectorMXBean;Z)V" => start_notifying,
    }
    "com/sun/management/internal/GcInfoBuilder" {
        "getNumGcExtAttributes(Ljava/lang/management/GarbageCollectorMXBean;)I" => |_: &mut Mutator| 0,
        "fillGcAttributeInfo(Ljava/lang/management/GarbageCollectorMXBean;I[Ljava/lang/String;[C[Ljava/lang/String;)V" => nothing,
        "getLastGcInfo0(Ljava/lang/management/GarbageCollectorMXBean;I[Ljava/lang/Object;[C[Ljava/lang/management/MemoryUsage;[Ljava/lang/management/MemoryUsage;)Lcom/sun/management/GcInfo;" => last_info,
    }
}

static USAGE_THRESHOLD: KnownField<i64> = POOL_BEAN.field("usageThreshold");
static COLLECTION_THRESHOLD: KnownField<i64> = POOL_BEAN.field("collectionThreshold");
static USAGE_SENSOR: KnownField<Reference> = POOL_BEAN.field("usageSensor");
static COLLECTION_SENSOR: KnownField<Reference> = POOL_BEAN.field("gcSensor");
static SENSOR: KnownClass = KnownClass::new("sun/management/Sensor");
static IS_ON: KnownField<bool> = SENSOR.field("on");
static TRIGGER: KnownMethod = SENSOR.method("trigger", "(ILjava/lang/management/MemoryUsage;)V");
static CLEAR: KnownMethod = SENSOR.method("clear", "()V");
static INFO: KnownClass = KnownClass::new("com/sun/management/GcInfo");
static GET_BUILDER: KnownMethod =
    EXTENDED_COLLECTOR_BEAN.method("getGcInfoBuilder", "()Lcom/sun/management/internal/GcInfoBuilder;");
static NOTIFY: KnownMethod = EXTENDED_COLLECTOR_BEAN.method(
    "createGCNotification",
    "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V",
);

/// How many collections may wait for a slow listener before further ones go unreported.
const BACKLOG: usize = 256;

fn last_info<'s>(
    thread: &mut Mutator<'s>,
    builder: Handle,
    collector: Manager,
    _: Unused,
) -> Result<Option<Handle<'s>>> {
    collector.totals().last.map(|collection| new_info(thread, builder, &collection)).transpose()
}

fn new_info<'s>(thread: &mut Mutator<'s>, builder: Handle, collection: &Collection) -> Result<Handle<'s>> {
    let usage_class = MEMORY_USAGE.load(thread)?;
    let mut usages =
        |heap| construction::new_array_from(thread, usage_class, Pool::ALL, |thread, pool| pool.describe(thread, heap));
    let (before, after) = (usages(collection.before)?, usages(collection.after)?);
    let extras = allocation::new_array(thread, known::object_array(), 0)?;
    let [start, end] =
        [collection.start, collection.start + collection.pause].map(|time| (time.as_millis() as i64).into());
    let descriptor = "(Lcom/sun/management/internal/GcInfoBuilder;JJJ\
        [Ljava/lang/management/MemoryUsage;[Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    let id = (collection.count_of_kind as i64).into();
    construct(thread, &INFO, descriptor, &[builder.into(), id, start, end, before.into(), after.into(), extras.into()])
}

/// Passes each collection on to the notification thread.
struct Forwarder(SyncSender<Collection>);

impl Observer for Forwarder {
    fn collected(&self, _: &Mutator, _: &World, collection: &Collection) {
        _ = self.0.try_send(*collection);
    }
}

fn start_notifying(thread: &mut Mutator) -> Result<()> {
    let (sender, receiver) = mpsc::sync_channel(BACKLOG);
    if STATE.collections.set(Mutex::new(receiver)).is_err() {
        return Ok(());
    }
    observe(Box::leak(Box::new(Forwarder(sender))));
    threads::start_service(thread, "Notification Thread", notify_for_ever)
}

fn notify_for_ever(thread: &mut Mutator, _: Handle) -> Result<()> {
    while let Some(collection) = thread.in_native(|| STATE.collections.get()?.lock().recv().ok()) {
        // A listener that fails, or a heap that is full, costs only this notification.
        _ = thread.scope(|thread| check_thresholds(thread, &collection).and_then(|()| announce(thread, &collection)));
        thread.take_exception();
    }
    Ok(())
}

fn check_thresholds(thread: &mut Mutator, collection: &Collection) -> Result<()> {
    for pool in Pool::ALL {
        for heap in [collection.before, collection.after, vm().heap.usage()] {
            update_sensor(thread, pool, heap, (&USAGE_THRESHOLD, &USAGE_SENSOR), false)?;
        }
    }
    let counted = (&COLLECTION_THRESHOLD, &COLLECTION_SENSOR);
    for &pool in Manager::of(collection).pools() {
        update_sensor(thread, pool, collection.after, counted, true)?;
    }
    Ok(())
}

/// A sensor counts each crossing of its threshold, or if `counts_each_time` each check that finds usage above it.
fn update_sensor(
    thread: &mut Mutator,
    pool: Pool,
    heap: Usage,
    (threshold, sensor): (&KnownField<i64>, &KnownField<Reference>),
    counts_each_time: bool,
) -> Result<()> {
    let bean = pool.bean(thread).map(|bean| thread.get(bean))?;
    let Some(sensor) = bean.reference(sensor) else { return Ok(()) };
    let is_over = (1..=pool.usage(heap).used as i64).contains(&bean.get(threshold));
    let (was_over, sensor) = (sensor.get(&IS_ON), thread.handle(sensor));
    if is_over && (counts_each_time || !was_over) {
        let usage = pool.describe(thread, heap)?;
        call(thread, &TRIGGER, &[sensor.into(), 1.into(), usage.into()])?;
    } else if was_over && !is_over {
        call(thread, &CLEAR, &[sensor.into()])?;
    }
    Ok(())
}

fn announce(thread: &mut Mutator, collection: &Collection) -> Result<()> {
    let manager = Manager::of(collection);
    let bean = manager.bean(thread)?;
    if !EXTENDED_COLLECTOR_BEAN.is_instance(thread.get(bean)) {
        return Ok(());
    }
    let Some(builder) = call(thread, &GET_BUILDER, &[bean.into()])?.reference() else { return Ok(()) };
    let info = new_info(thread, builder, collection)?;
    let action = if collection.kind == CollectionKind::Young { "end of minor GC" } else { "end of major GC" };
    let (name, action) = (strings::new(thread, manager.name())?, strings::new(thread, action)?);
    let cause = strings::new(thread, &collection.cause.to_string())?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    call(thread, &NOTIFY, &[bean.into(), now.into(), name.into(), action.into(), cause.into(), info.into()]).map(drop)
}
