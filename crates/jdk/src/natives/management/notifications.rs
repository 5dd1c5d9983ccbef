//! Reports of single collections: `GcInfo`, and the notifications of collectors and of memory thresholds.
//!
//! Thresholds are looked at after each collection, by a thread that starts when Java code first asks for notifications.
//! A pool can also grow without one, so once a usage threshold has been set that thread looks at intervals too.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, SystemTime};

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
        "setUsageThreshold0(JJ)V" => start_polling,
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
const POLLING_PERIOD: Duration = Duration::from_millis(100);

/// What the notification thread is told.
pub(super) enum Notice {
    Collected(Collection),
    UsageThresholdSet,
}

static IS_POLLING: AtomicBool = AtomicBool::new(false);
static FORWARDER: OnceLock<Forwarder> = OnceLock::new();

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
struct Forwarder(SyncSender<Notice>);

impl Observer for Forwarder {
    fn collected(&self, _: &Mutator, _: &World, collection: &Collection) {
        _ = self.0.try_send(Notice::Collected(*collection));
    }
}

fn start_notifying(thread: &mut Mutator) -> Result<()> {
    let (sender, receiver) = mpsc::sync_channel(BACKLOG);
    if STATE.notices.set(Mutex::new(receiver)).is_err() {
        return Ok(());
    }
    observe(FORWARDER.get_or_init(|| Forwarder(sender)));
    threads::start_service(thread, "Notification Thread", notify_for_ever)
}

/// The JDK has given the pool its sensor by now, and so the thread has been started.
fn start_polling(_: &mut Mutator) {
    if let Some(Forwarder(queue)) = FORWARDER.get() {
        IS_POLLING.store(true, Relaxed);
        _ = queue.try_send(Notice::UsageThresholdSet);
    }
}

fn notify_for_ever(thread: &mut Mutator, _: Handle) -> Result<()> {
    let Some(notices) = STATE.notices.get() else { return Ok(()) };
    loop {
        let notice = thread.in_native(|| match IS_POLLING.load(Relaxed) {
            true => notices.lock().recv_timeout(POLLING_PERIOD).ok(),
            false => notices.lock().recv().ok(),
        });
        // A listener that fails, or a heap that is full, costs only this notification.
        _ = thread.scope(|thread| match notice {
            Some(Notice::Collected(it)) => check_thresholds(thread, &it).and_then(|()| announce(thread, &it)),
            Some(Notice::UsageThresholdSet) | None => check_usage(thread, vm().heap.usage()),
        });
        thread.take_exception();
    }
}

fn check_usage(thread: &mut Mutator, heap: Usage) -> Result<()> {
    Pool::ALL
        .into_iter()
        .try_for_each(|pool| update_sensor(thread, pool, heap, (&USAGE_THRESHOLD, &USAGE_SENSOR), false))
}

fn check_thresholds(thread: &mut Mutator, collection: &Collection) -> Result<()> {
    for heap in [collection.before, collection.after, vm().heap.usage()] {
        check_usage(thread, heap)?;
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
