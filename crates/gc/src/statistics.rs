//! The heap's statistics: how full its spaces are, and what collections have done.

use std::fmt;
use std::time::{Duration, Instant};

use crate::{Cause, CollectionKind};

#[derive(Clone, Copy, Debug, Default)]
pub struct SpaceUsage {
    pub used: usize,
    pub capacity: usize,
}

impl SpaceUsage {
    fn max(self, other: Self) -> Self {
        Self { used: self.used.max(other.used), capacity: self.capacity.max(other.capacity) }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub eden: SpaceUsage,
    pub survivor: SpaceUsage,
    pub old: SpaceUsage,
}

impl Usage {
    pub fn used(&self) -> usize {
        self.eden.used + self.survivor.used + self.old.used
    }

    pub fn capacity(&self) -> usize {
        self.eden.capacity + self.survivor.capacity + self.old.capacity
    }

    /// The greater of each figure.
    pub(crate) fn max(self, other: Self) -> Self {
        Self {
            eden: self.eden.max(other.eden),
            survivor: self.survivor.max(other.survivor),
            old: self.old.max(other.old),
        }
    }
}

/// The collections of one kind so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub count: u64,
    pub time: Duration,
    pub last: Option<Collection>,
}

/// What a young collection does for a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum YoungRole {
    ConcurrentStart,
    /// It empties old regions too.
    Mixed,
}

/// A stretch of a cycle's work. It displays as a line of the log.
#[derive(Clone, Copy, Debug)]
pub struct ConcurrentPhase {
    /// The number of the collection that began the cycle.
    pub number: u64,
    pub name: &'static str,
    pub start: Instant,
    pub duration: Duration,
}

impl fmt::Display for ConcurrentPhase {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "GC({}) {} {:.3}ms", self.number, self.name, self.duration.as_secs_f64() * 1e3)
    }
}

/// What one collection did. It displays as a line of HotSpot's `-Xlog:gc`, without the decorations.
#[derive(Clone, Copy, Debug)]
pub struct Collection {
    /// How many collections came before.
    pub number: u64,
    pub kind: CollectionKind,
    /// How many collections of this kind there have been, this one included.
    pub count_of_kind: u64,
    pub cause: Cause,
    pub role: Option<YoungRole>,
    pub before: Usage,
    pub after: Usage,
    /// When it began, counted from when the heap was made.
    pub start: Duration,
    pub pause: Duration,
    /// How many unloadable root sets [died](crate::RootSet::is_dead).
    pub dead_root_sets: usize,
    /// The new value for `SoftReference.clock`.
    pub soft_reference_clock: i64,
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Cause::AllocationFailure => "Allocation Failure",
            Cause::Explicit => "System.gc()",
            Cause::Metadata => "Metadata GC Threshold",
            Cause::LastDitch => "Last ditch collection",
            Cause::Occupancy => "Old Generation Occupancy",
            Cause::Cycle => "Concurrent Cycle",
            Cause::Idle => "Periodic Collection",
        })
    }
}

impl fmt::Display for Collection {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { number, kind, cause, before, after, .. } = self;
        let [before, after, capacity] = [before.used(), after.used(), after.capacity()].map(|bytes| bytes >> 20);
        let pause = self.pause.as_secs_f64() * 1e3;
        let name = match (kind, self.role) {
            (CollectionKind::Full, _) => "Full",
            (CollectionKind::Concurrent, _) => "Remark",
            (CollectionKind::Young, None) => "Young",
            (CollectionKind::Young, Some(YoungRole::ConcurrentStart)) => "Young (Concurrent Start)",
            (CollectionKind::Young, Some(YoungRole::Mixed)) => "Young (Mixed)",
        };
        write!(formatter, "GC({number}) Pause {name} ({cause}) {before}M->{after}M({capacity}M) {pause:.3}ms")
    }
}
