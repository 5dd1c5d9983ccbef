//! What the protocols are made of, in `loom`'s terms. Each atomic operation can be [weakened](crate::weakening).

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use crate::weakening::chosen;

loom::thread_local! {
    static HAS_STORED: RefCell<bool> = RefCell::new(false);
}

/// `loom` takes a `SeqCst` access for an acquiring or releasing one. What it adds to those is that no such access passes
/// an earlier such store of its thread, so this puts a fence between the two.
fn order_after_stores(ordering: Ordering, stores: bool) {
    if ordering == SeqCst && HAS_STORED.with(|has_stored| has_stored.replace(stores)) {
        loom::sync::atomic::fence(SeqCst);
    }
}

#[track_caller]
fn for_access(ordering: Ordering, weaker: Ordering) -> Ordering {
    let ordering = chosen(ordering, weaker);
    order_after_stores(ordering, weaker != Acquire);
    if ordering == SeqCst { weaker } else { ordering }
}

#[track_caller]
pub fn fence(ordering: Ordering) {
    loom::sync::atomic::fence(chosen(ordering, AcqRel));
}

/// Two updates of one word order what is around them, and order nothing for a thread that makes neither.
pub mod asymmetric_fence {
    use loom::sync::atomic::AtomicU32;

    loom::lazy_static! {
        static ref WORD: AtomicU32 = AtomicU32::new(0);
    }

    pub fn light() {
        WORD.fetch_add(1, super::AcqRel);
    }

    pub use light as heavy;
}

macro_rules! atomics {
    ($($name:ident $type:ty)*) => {$(
        #[derive(Default)]
        pub struct $name(loom::sync::atomic::$name);

        #[allow(dead_code, reason = "no protocol uses every operation on every type")]
        impl $name {
            #[track_caller]
            pub fn load(&self, ordering: Ordering) -> $type {
                self.0.load(for_access(ordering, Acquire))
            }

            #[track_caller]
            pub fn store(&self, value: $type, ordering: Ordering) {
                self.0.store(value, for_access(ordering, Release));
            }

            #[track_caller]
            pub fn swap(&self, value: $type, ordering: Ordering) -> $type {
                self.0.swap(value, for_access(ordering, AcqRel))
            }

            #[track_caller]
            pub fn fetch_or(&self, bits: $type, ordering: Ordering) -> $type {
                self.0.fetch_or(bits, for_access(ordering, AcqRel))
            }

            #[track_caller]
            pub fn fetch_and(&self, bits: $type, ordering: Ordering) -> $type {
                self.0.fetch_and(bits, for_access(ordering, AcqRel))
            }

            #[track_caller]
            pub fn compare_exchange(&self, old: $type, new: $type, success: Ordering, failure: Ordering) -> Result<$type, $type> {
                assert_eq!(failure, Relaxed, "only the ordering of a success is weakened");
                self.0.compare_exchange(old, new, for_access(success, AcqRel), failure)
            }

            #[track_caller]
            pub fn fetch_update(
                &self,
                success: Ordering,
                failure: Ordering,
                update: impl FnMut($type) -> Option<$type>,
            ) -> Result<$type, $type> {
                assert_eq!(failure, Relaxed, "only the ordering of a success is weakened");
                self.0.fetch_update(for_access(success, AcqRel), failure, update)
            }
        }
    )*};
}

atomics!(AtomicBool bool AtomicU32 u32 AtomicU64 u64 AtomicUsize usize);

#[derive(Default)]
pub struct RunState {
    pub poll_word: AtomicUsize,
    pub requests: AtomicU32,
    pub is_running: AtomicBool,
    pub omits_fence: AtomicBool,
}

#[derive(Default)]
pub struct MonitorHeader {
    pub lock: AtomicU32,
    pub recursion: AtomicU32,
}

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

/// The inner guard is away only during a wait.
pub struct Guard<'a, T>(&'a Mutex<T>, Option<loom::sync::MutexGuard<'a, T>>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> Guard<'_, T> {
        Guard(self, Some(self.0.lock().unwrap()))
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.1.as_ref().unwrap()
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.1.as_mut().unwrap()
    }
}

#[derive(Default)]
pub struct Condvar(loom::sync::Condvar);

impl Condvar {
    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }

    pub fn wait<T>(&self, guard: &mut Guard<T>) {
        guard.1 = Some(self.0.wait(guard.1.take().unwrap()).unwrap());
    }

    pub fn wait_while<T>(&self, guard: &mut Guard<T>, condition: impl Fn(&mut T) -> bool) {
        while condition(guard) {
            self.wait(guard);
        }
    }

    /// A timed wait ends as soon as other threads have had a turn.
    pub fn wait_for<T>(&self, guard: &mut Guard<T>, _: Duration) {
        guard.1 = None;
        loom::thread::yield_now();
        *guard = guard.0.lock();
    }

    pub fn wait_while_until<T>(&self, guard: &mut Guard<T>, condition: impl Fn(&mut T) -> bool, _: Instant) -> bool {
        if condition(guard) {
            self.wait_for(guard, Duration::ZERO);
        }
        condition(guard)
    }
}
