//! Memory pools and their managers.

use std::sync::OnceLock;

use std::sync::atomic::Ordering::Relaxed;

use davit_gc::{Collection, CollectionKind, SpaceUsage, Usage};
use davit_runtime::known::KnownClass;
use davit_runtime::native::{NativeCall, Parameter, Unused};
use davit_runtime::{Handle, Loadable, Mutator, Permanent, Result, construct, construction, seams, strings, vm};

use super::STATE;

natives! {
    "sun/management/MemoryImpl" {
        "getMemoryPools0()[Ljava/lang/management/MemoryPoolMXBean;" =>
            |thread: &mut Mutator<'s>| beans(thread, Pool::ALL),
        "getMemoryManagers0()[Ljava/lang/management/MemoryManagerMXBean;" =>
            |thread: &mut Mutator<'s>| beans(thread, Manager::ALL),
        "getMemoryUsage0(Z)Ljava/lang/management/MemoryUsage;" => total_usage,
    }
    "sun/management/MemoryManagerImpl" {
        "getMemoryPools0()[Ljava/lang/management/MemoryPoolMXBean;" =>
            |thread: &mut Mutator<'s>, this: Manager| beans(thread, this.pools()),
    }
    "sun/management/GarbageCollectorImpl" {
        "getCollectionCount()J" => |_: &mut Mutator, this: Manager| this.totals().count as i64,
        "getCollectionTime()J" => |_: &mut Mutator, this: Manager| this.totals().time.as_millis() as i64,
    }
    "sun/management/MemoryPoolImpl" {
        "getUsage0()Ljava/lang/management/MemoryUsage;" =>
            |thread: &mut Mutator<'s>, this: Pool| this.describe(thread, vm().heap.usage()),
        "getPeakUsage0()Ljava/lang/management/MemoryUsage;" => peak_usage,
        "resetPeakUsage0()V" => reset_peak_usage,
        "getCollectionUsage0()Ljava/lang/management/MemoryUsage;" => collection_usage,
        "getMemoryManagers0()[Ljava/lang/management/MemoryManagerMXBean;" => managers_of_pool,
    }
}

pub(super) static MEMORY_USAGE: KnownClass = KnownClass::new("java/lang/management/MemoryUsage");
pub(super) static POOL_BEAN: KnownClass = KnownClass::new("sun/management/MemoryPoolImpl");
static MANAGER_BEAN: KnownClass = KnownClass::new("sun/management/MemoryManagerImpl");
static COLLECTOR_BEAN: KnownClass = KnownClass::new("sun/management/GarbageCollectorImpl");
/// Takes the place of [`COLLECTOR_BEAN`] if the module `jdk.management` is there.
pub(super) static EXTENDED_COLLECTOR_BEAN: KnownClass =
    KnownClass::new("com/sun/management/internal/GarbageCollectorExtImpl");

/// A figure that is not defined, or a threshold that cannot be set.
const UNDEFINED: i64 = -1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pool {
    Code,
    Metaspace,
    Eden,
    Survivor,
    Old,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manager {
    Code,
    Metaspace,
    Young,
    Full,
    Concurrent,
}

/// A part of the VM that has one Java object to stand for it.
pub(super) trait Bean: Copy {
    const INTERFACE: &str;

    fn root(self) -> &'static OnceLock<Permanent>;

    fn create<'s>(self, thread: &mut Mutator<'s>) -> Result<Handle<'s>>;

    fn bean<'s>(self, thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
        if let Some(bean) = self.root().get() {
            return Ok(bean.handle());
        }
        let bean = self.create(thread)?;
        Ok(self.root().get_or_init(|| Permanent::new(thread.get(bean))).handle())
    }
}

fn beans<'s, B: Bean>(thread: &mut Mutator<'s>, parts: impl AsRef<[B]>) -> Result<Handle<'s>> {
    let interface = davit_runtime::load_boot_class(thread, B::INTERFACE)?;
    construction::new_array_from(thread, interface, parts.as_ref(), |thread, part| part.bean(thread))
}

macro_rules! bean_parameters {
    ($($type:ty),*) => {$(
        impl<'s> Parameter<'s> for $type {
            fn take(thread: &mut Mutator<'s>, call: NativeCall<'s>, index: usize) -> Result<Self> {
                let bean = Handle::take(thread, call, index)?;
                let is_it = |part: &Self| part.root().get().is_some_and(|root| root.handle().raw() == bean.raw());
                Ok(Self::ALL.into_iter().find(is_it).expect("only the VM makes these beans"))
            }
        }
    )*};
}

bean_parameters!(Pool, Manager);

impl Bean for Pool {
    const INTERFACE: &str = "java/lang/management/MemoryPoolMXBean";

    fn root(self) -> &'static OnceLock<Permanent> {
        &STATE.pool_beans[self as usize]
    }

    fn create<'s>(self, thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
        let name = strings::new(
            thread,
            ["CodeCache", "Metaspace", "Eden Space", "Survivor Space", "Tenured Gen"][self as usize],
        )?;
        let threshold = |is_supported| if is_supported { 0 } else { UNDEFINED }.into();
        let has_usage_threshold = ![Self::Eden, Self::Survivor].contains(&self);
        let arguments = [name.into(), self.is_heap().into(), threshold(has_usage_threshold), threshold(self.is_heap())];
        construct(thread, &POOL_BEAN, "(Ljava/lang/String;ZJJ)V", &arguments)
    }
}

impl Pool {
    pub const ALL: [Self; 5] = [Self::Code, Self::Metaspace, Self::Eden, Self::Survivor, Self::Old];

    fn is_heap(self) -> bool {
        ![Self::Code, Self::Metaspace].contains(&self)
    }

    fn space(self, heap: &mut Usage) -> Option<&mut SpaceUsage> {
        match self {
            Self::Code | Self::Metaspace => None,
            Self::Eden => Some(&mut heap.eden),
            Self::Survivor => Some(&mut heap.survivor),
            Self::Old => Some(&mut heap.old),
        }
    }

    /// The pool's part of `heap`, or its present usage if it lies outside the heap.
    pub fn usage(self, mut heap: Usage) -> SpaceUsage {
        self.space(&mut heap).copied().unwrap_or_else(|| {
            let used = match self {
                Self::Code => seams().tiering.statistics().code_bytes,
                _ => vm().classes.statistics().metadata_bytes,
            };
            STATE.peaks[self as usize].fetch_max(used, Relaxed);
            SpaceUsage { used, capacity: used }
        })
    }

    /// The young spaces have no limit of their own, since the old generation can take the whole heap.
    fn limit(self) -> Option<usize> {
        match self {
            Self::Code => Some(vm().flags().reserved_code_cache_size),
            Self::Metaspace => Some(vm().flags().max_metaspace_size).filter(|&limit| limit != usize::MAX),
            Self::Eden | Self::Survivor => None,
            Self::Old => Some(vm().heap.max_size()),
        }
    }

    /// A `MemoryUsage` of [`Self::usage`].
    pub fn describe<'s>(self, thread: &mut Mutator<'s>, heap: Usage) -> Result<Handle<'s>> {
        new_usage(thread, UNDEFINED, self.usage(heap), self.limit())
    }
}

impl Bean for Manager {
    const INTERFACE: &str = "java/lang/management/MemoryManagerMXBean";

    fn root(self) -> &'static OnceLock<Permanent> {
        &STATE.manager_beans[self as usize]
    }

    fn create<'s>(self, thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
        let class = match self.kind() {
            None => &MANAGER_BEAN,
            Some(_) if EXTENDED_COLLECTOR_BEAN.load(thread).is_ok() => &EXTENDED_COLLECTOR_BEAN,
            Some(_) => &COLLECTOR_BEAN,
        };
        thread.take_exception();
        let name = strings::new(thread, self.name())?;
        construct(thread, class, "(Ljava/lang/String;)V", &[name.into()])
    }
}

impl Manager {
    pub const ALL: [Self; 5] = [Self::Code, Self::Metaspace, Self::Young, Self::Full, Self::Concurrent];

    pub fn of(collection: &Collection) -> Self {
        [Self::Young, Self::Full, Self::Concurrent][collection.kind as usize]
    }

    /// Names of HotSpot's collectors, which monitoring tools know to be a young one and two old ones.
    pub fn name(self) -> &'static str {
        ["CodeCacheManager", "Metaspace Manager", "Copy", "MarkSweepCompact", "ConcurrentMarkSweep"][self as usize]
    }

    fn kind(self) -> Option<CollectionKind> {
        [None, None, Some(CollectionKind::Young), Some(CollectionKind::Full), Some(CollectionKind::Concurrent)]
            [self as usize]
    }

    pub fn totals(self) -> davit_gc::Totals {
        self.kind().map(|kind| vm().heap.totals(kind)).unwrap_or_default()
    }

    pub fn pools(self) -> &'static [Pool] {
        match self {
            Self::Code => &[Pool::Code],
            Self::Metaspace => &[Pool::Metaspace],
            Self::Young => &[Pool::Eden, Pool::Survivor],
            Self::Full => &[Pool::Eden, Pool::Survivor, Pool::Old],
            Self::Concurrent => &[Pool::Old],
        }
    }
}

fn new_usage<'s>(
    thread: &mut Mutator<'s>,
    initial: i64,
    usage: SpaceUsage,
    limit: Option<usize>,
) -> Result<Handle<'s>> {
    let limit = limit.map_or(UNDEFINED, |limit| limit.max(usage.capacity) as i64);
    construct(
        thread,
        &MEMORY_USAGE,
        "(JJJJ)V",
        &[initial, usage.used as i64, usage.capacity as i64, limit].map(Into::into),
    )
}

fn total_usage<'s>(thread: &mut Mutator<'s>, _: Unused, is_heap: bool) -> Result<Handle<'s>> {
    let heap = vm().heap.usage();
    if is_heap {
        let usage = SpaceUsage { used: heap.used(), capacity: heap.capacity() };
        return new_usage(thread, vm().flags().initial_heap_size as i64, usage, Some(vm().heap.max_size()));
    }
    let used = Pool::Code.usage(heap).used + Pool::Metaspace.usage(heap).used;
    new_usage(thread, 0, SpaceUsage { used, capacity: used }, None)
}

fn peak_usage<'s>(thread: &mut Mutator<'s>, pool: Pool) -> Result<Handle<'s>> {
    let usage = pool.usage(vm().heap.peak_usage(|_| {}));
    let used = usage.used.max(STATE.peaks[pool as usize].load(Relaxed));
    new_usage(thread, UNDEFINED, SpaceUsage { used, capacity: usage.capacity.max(used) }, pool.limit())
}

fn reset_peak_usage(_: &mut Mutator, pool: Pool) {
    STATE.peaks[pool as usize].store(0, Relaxed);
    vm().heap.peak_usage(|peak| {
        if let Some(space) = pool.space(peak) {
            *space = SpaceUsage::default();
        }
    });
}

fn managers(pool: Pool) -> impl Iterator<Item = Manager> {
    Manager::ALL.into_iter().filter(move |manager| manager.pools().contains(&pool))
}

fn managers_of_pool<'s>(thread: &mut Mutator<'s>, pool: Pool) -> Result<Handle<'s>> {
    beans(thread, managers(pool).collect::<Vec<_>>())
}

fn collection_usage<'s>(thread: &mut Mutator<'s>, pool: Pool) -> Result<Option<Handle<'s>>> {
    let last = managers(pool).filter_map(|manager| manager.totals().last).max_by_key(|collection| collection.number);
    pool.is_heap().then(|| pool.describe(thread, last.map(|last| last.after).unwrap_or_default())).transpose()
}
