//! Memory pools and their managers.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use davit_gc::{Collection, CollectionKind, Root, SpaceUsage, Usage};
use davit_runtime::known::KnownClass;
use davit_runtime::native::Unused;
use davit_runtime::{Handle, Result, Thread, allocation, construct, strings, vm};

natives! {
    "sun/management/MemoryImpl" {
        "getMemoryPools0()[Ljava/lang/management/MemoryPoolMXBean;" => |thread: &mut Thread| beans(thread, Pool::ALL),
        "getMemoryManagers0()[Ljava/lang/management/MemoryManagerMXBean;" => |thread: &mut Thread| beans(thread, Manager::ALL),
        "getMemoryUsage0(Z)Ljava/lang/management/MemoryUsage;" => total_usage,
    }
    "sun/management/MemoryManagerImpl" {
        "getMemoryPools0()[Ljava/lang/management/MemoryPoolMXBean;" => |thread: &mut Thread, this: Manager| beans(thread, this.pools()),
    }
    "sun/management/GarbageCollectorImpl" {
        "getCollectionCount()J" => |_: &mut Thread, this: Manager| this.totals().count as i64,
        "getCollectionTime()J" => |_: &mut Thread, this: Manager| this.totals().time.as_millis() as i64,
    }
    "sun/management/MemoryPoolImpl" {
        "getUsage0()Ljava/lang/management/MemoryUsage;" => |thread: &mut Thread, this: Pool| this.describe(thread, vm().heap.usage()),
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

/// The peaks of the pools outside the heap are those that have been seen.
static PEAKS: [AtomicUsize; Pool::ALL.len()] = [const { AtomicUsize::new(0) }; _];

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
}

/// A part of the VM that has one Java object to stand for it.
pub(super) trait Bean: Copy {
    const INTERFACE: &str;

    fn root(self) -> &'static OnceLock<Root>;

    fn create(self, thread: &mut Thread) -> Result<Handle>;

    fn bean(self, thread: &mut Thread) -> Result<Handle> {
        if self.root().get().is_none() {
            let bean = self.create(thread)?;
            self.root().get_or_init(|| vm().heap.roots().strong().add(Some(bean.raw())));
        }
        Ok(self.root().get().copied().and_then(Handle::from_root).expect("the bean was just made"))
    }
}

fn beans<B: Bean>(thread: &mut Thread, parts: impl AsRef<[B]>) -> Result<Handle> {
    let interface = davit_runtime::known::load_boot_class(thread, B::INTERFACE)?;
    allocation::new_array_from(thread, interface, parts.as_ref(), |thread, part| part.bean(thread))
}

macro_rules! bean_parameters {
    ($($type:ty),*) => {$(
        impl davit_runtime::native::Parameter for $type {
            fn take(_: &mut Thread, call: davit_runtime::native::NativeCall, index: usize) -> Result<Self> {
                let bean = call.reference(index).map(Handle::raw);
                let is_it = |part: &Self| part.root().get().is_some_and(|root| root.get() == bean);
                Ok(Self::ALL.into_iter().find(is_it).expect("only the VM makes these beans"))
            }
        }
    )*};
}

bean_parameters!(Pool, Manager);

impl Bean for Pool {
    const INTERFACE: &str = "java/lang/management/MemoryPoolMXBean";

    fn root(self) -> &'static OnceLock<Root> {
        static ROOTS: [OnceLock<Root>; Pool::ALL.len()] = [const { OnceLock::new() }; _];
        &ROOTS[self as usize]
    }

    fn create(self, thread: &mut Thread) -> Result<Handle> {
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
                Self::Code => vm().tiering.statistics().code_bytes,
                _ => vm().classes.statistics().metadata_bytes,
            };
            PEAKS[self as usize].fetch_max(used, Relaxed);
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
    pub fn describe(self, thread: &mut Thread, heap: Usage) -> Result<Handle> {
        new_usage(thread, UNDEFINED, self.usage(heap), self.limit())
    }
}

impl Bean for Manager {
    const INTERFACE: &str = "java/lang/management/MemoryManagerMXBean";

    fn root(self) -> &'static OnceLock<Root> {
        static ROOTS: [OnceLock<Root>; Manager::ALL.len()] = [const { OnceLock::new() }; _];
        &ROOTS[self as usize]
    }

    fn create(self, thread: &mut Thread) -> Result<Handle> {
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
    pub const ALL: [Self; 4] = [Self::Code, Self::Metaspace, Self::Young, Self::Full];

    pub fn of(collection: &Collection) -> Self {
        if collection.kind == CollectionKind::Young { Self::Young } else { Self::Full }
    }

    /// The names of HotSpot's serial collector, which monitoring tools know to be a young and an old one.
    pub fn name(self) -> &'static str {
        ["CodeCacheManager", "Metaspace Manager", "Copy", "MarkSweepCompact"][self as usize]
    }

    fn kind(self) -> Option<CollectionKind> {
        [None, None, Some(CollectionKind::Young), Some(CollectionKind::Full)][self as usize]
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
        }
    }
}

fn new_usage(thread: &mut Thread, initial: i64, usage: SpaceUsage, limit: Option<usize>) -> Result<Handle> {
    let limit = limit.map_or(UNDEFINED, |limit| limit.max(usage.capacity) as i64);
    construct(
        thread,
        &MEMORY_USAGE,
        "(JJJJ)V",
        &[initial, usage.used as i64, usage.capacity as i64, limit].map(Into::into),
    )
}

fn total_usage(thread: &mut Thread, _: Unused, is_heap: bool) -> Result<Handle> {
    let heap = vm().heap.usage();
    if is_heap {
        let usage = SpaceUsage { used: heap.used(), capacity: heap.capacity() };
        return new_usage(thread, vm().flags().initial_heap_size as i64, usage, Some(vm().heap.max_size()));
    }
    let used = Pool::Code.usage(heap).used + Pool::Metaspace.usage(heap).used;
    new_usage(thread, 0, SpaceUsage { used, capacity: used }, None)
}

fn peak_usage(thread: &mut Thread, pool: Pool) -> Result<Handle> {
    let usage = pool.usage(vm().heap.peak_usage(|_| {}));
    let used = usage.used.max(PEAKS[pool as usize].load(Relaxed));
    new_usage(thread, UNDEFINED, SpaceUsage { used, capacity: usage.capacity.max(used) }, pool.limit())
}

fn reset_peak_usage(_: &mut Thread, pool: Pool) {
    PEAKS[pool as usize].store(0, Relaxed);
    vm().heap.peak_usage(|peak| pool.space(peak).into_iter().for_each(|space| *space = SpaceUsage::default()));
}

fn managers(pool: Pool) -> impl Iterator<Item = Manager> {
    Manager::ALL.into_iter().filter(move |manager| manager.pools().contains(&pool))
}

fn managers_of_pool(thread: &mut Thread, pool: Pool) -> Result<Handle> {
    beans(thread, managers(pool).collect::<Vec<_>>())
}

fn collection_usage(thread: &mut Thread, pool: Pool) -> Result<Option<Handle>> {
    let last = managers(pool).filter_map(|manager| manager.totals().last).max_by_key(|collection| collection.number);
    pool.is_heap().then(|| pool.describe(thread, last.map(|last| last.after).unwrap_or_default())).transpose()
}
