//! Which method runs in which tier: when to compile, which code is in use, and when to give it up.
//!
//! Each job has a type and a lock of its own. No lock is held across a safepoint, since a collection takes them too, and
//! they are taken in the order of [`Policy`]'s fields. It uses `options`, `code`, `stored` and `report`, and starts compiler threads
//! through [`Compilers`].

pub mod dependencies;
pub mod invalidate;
pub mod offers;
pub mod queue;
pub mod records;
pub mod retuning;
pub mod statistics;
pub mod tiers;
pub mod unmatched;

use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use davit_loader::MethodRef;
use davit_runtime::Mutator;
use parking_lot::Mutex;

use self::dependencies::Dependencies;
use self::offers::Offers;
use self::queue::Queue;
use self::records::Records;
use self::statistics::Statistics;
use crate::code::Code;
use crate::options::is_static_in_failed_class;

/// Whoever serves the queue.
pub trait Compilers: Sync {
    /// Says whether the system let the thread with this number start.
    fn start_thread(&self, number: usize) -> bool;

    /// Says whether the system let the thread that installs stored code start.
    fn start_restorer(&self) -> bool;

    /// Installs what it can of a method's stored code, and ends the offer.
    fn restore(&self, thread: &mut Mutator, method: MethodRef);
}

pub struct Policy {
    compilers: &'static dyn Compilers,
    dependencies: Mutex<Dependencies>,
    pub records: Mutex<Records>,
    pub queue: Queue,
    pub offers: Offers,
    /// All the code that a frame may be running, retired or not. Taking code off this list frees it.
    installed: Mutex<Vec<Arc<Code>>>,
    pub statistics: Mutex<Statistics>,
    /// The bytes of code that have been retired since the last sweep.
    retired_bytes: AtomicUsize,
    /// How many times classes have been unloaded. It is raised with `Release` once the profiles have been scrubbed, so
    /// a compiler that reads it with `Acquire` copies no class that died before.
    pub unloadings: AtomicU64,
}

static POLICY: OnceLock<Policy> = OnceLock::new();

#[inline]
pub fn policy() -> &'static Policy {
    POLICY.get().expect("the compilers have been set up")
}

pub fn start(compilers: &'static dyn Compilers) {
    POLICY.get_or_init(|| Policy {
        compilers,
        dependencies: Mutex::default(),
        records: Mutex::default(),
        queue: Queue::new(compilers),
        offers: Offers::new(compilers),
        installed: Mutex::default(),
        statistics: Mutex::default(),
        retired_bytes: AtomicUsize::new(0),
        unloadings: AtomicU64::new(0),
    });
}

impl Policy {
    /// Lets frames enter new code, after calling `announce`, unless the program has changed since it was compiled.
    pub fn adopt(&self, thread: &Mutator, code: &Arc<Code>, announce: impl FnOnce()) -> bool {
        // Whoever breaks an assumption from here on finds the code under these locks.
        let (mut dependencies, mut records) = (self.dependencies.lock(), self.records.lock());
        if is_static_in_failed_class(code.request.method) || !code.assumptions.iter().all(|it| it.holds(thread, code)) {
            return false;
        }
        announce();
        dependencies.add(code);
        self.installed.lock().push(code.clone());
        self.statistics.lock().count_code(code);
        records.adopt(code);
        if code.is_provisional {
            self.queue.push_upgrade(code);
        }
        true
    }

    /// Describes all installed code, oldest first.
    pub fn map_installed<T>(&self, describe: impl Fn(&Code) -> T) -> Vec<T> {
        self.installed.lock().iter().map(|code| describe(code)).collect()
    }

    pub fn find_installed(&self, is_wanted: impl Fn(&Code) -> bool) -> Vec<Arc<Code>> {
        self.installed.lock().iter().filter(|code| is_wanted(code)).cloned().collect()
    }

    /// The bytes that installed code takes.
    pub fn code_bytes(&self) -> usize {
        self.installed.lock().iter().map(|code| code.memory.len()).sum()
    }
}
