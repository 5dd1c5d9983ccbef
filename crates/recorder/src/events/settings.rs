//! What the running recordings together want of each of the VM's events. The JDK works that out.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rustc_hash::FxHashMap;

use crate::format::schema::{Type, schema};

/// How many events a throttle lets through at once, after a time with none.
const BURST: u64 = 8;

pub struct Settings {
    pub of_type: &'static Type,
    is_enabled: AtomicBool,
    wants_stack: AtomicBool,
    /// The least duration, in ticks.
    threshold: AtomicU64,
    /// The ticks from one event to the next, on average and at least. Zero sets no limit.
    interval: AtomicU64,
    /// When the throttle lets the next one through.
    next: AtomicU64,
}

static BY_NAME: LazyLock<FxHashMap<&str, Settings>> = LazyLock::new(|| {
    let initial = |of_type: &'static Type| {
        let (is_enabled, wants_stack, threshold, interval, next) = Default::default();
        (of_type.name.as_str(), Settings { of_type, is_enabled, wants_stack, threshold, interval, next })
    };
    schema().types().map(initial).collect()
});

static BY_ID: LazyLock<FxHashMap<u64, &Settings>> =
    LazyLock::new(|| BY_NAME.values().map(|settings| (settings.of_type.id, settings)).collect());

pub fn named(name: &str) -> Option<&'static Settings> {
    BY_NAME.get(name)
}

pub fn with_id(id: i64) -> Option<&'static Settings> {
    BY_ID.get(&(id as u64)).copied()
}

pub fn is_enabled(name: &str) -> bool {
    named(name).is_some_and(|settings| settings.is_enabled.load(Relaxed))
}

impl Settings {
    pub fn set_enabled(&self, is_enabled: bool) {
        self.is_enabled.store(is_enabled, Relaxed);
    }

    pub fn wants_stack(&self) -> bool {
        self.wants_stack.load(Relaxed)
    }

    pub fn set_wants_stack(&self, wants_stack: bool) {
        self.wants_stack.store(wants_stack, Relaxed);
    }

    pub fn set_threshold(&self, ticks: i64) {
        self.threshold.store(ticks.max(0) as u64, Relaxed);
    }

    /// Allows `count` events in each period, or with a negative count all.
    pub fn set_throttle(&self, count: i64, period_milliseconds: i64) {
        let period = (period_milliseconds.max(0) as u64).saturating_mul(1_000_000);
        let interval = u64::try_from(count).map_or(0, |count| period.checked_div(count).unwrap_or(u64::MAX));
        self.interval.store(interval, Relaxed);
        self.next.store(if count == 0 { u64::MAX } else { 0 }, Relaxed);
    }

    /// Whether an event that has ended `now` is recorded.
    pub fn admit(&self, duration: u64, now: u64) -> bool {
        if !self.is_enabled.load(Relaxed) || duration < self.threshold.load(Relaxed) {
            return false;
        }
        let interval = self.interval.load(Relaxed);
        let earliest = now.saturating_sub(interval.saturating_mul(BURST));
        let take_turn = |next: u64| (next <= now).then(|| next.max(earliest).saturating_add(interval));
        interval == 0 || self.next.fetch_update(Relaxed, Relaxed, take_turn).is_ok()
    }
}
