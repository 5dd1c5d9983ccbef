//! When to try the code that the cache holds for a method.
//!
//! A method is first *offered* its stored code at its first call. The code may need classes that the program has yet to load,
//! so it is offered again after twice as many calls, and so on. Meanwhile the method counts towards its thresholds as usual.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use davit_cache::Digest;
use davit_loader::{KlassRef, MethodRef};
use davit_runtime::{InNative, Mutator};
use parking_lot::{Condvar, Mutex};

use super::Compilers;
use crate::options::{Tier, settings};
use crate::stored::{self, Slot, VERSIONS};

/// The most calls, and the most iterations of its loops, between two offers to a method.
const MAX_CALLS_BETWEEN_OFFERS: u32 = 512;
pub const ITERATIONS_BETWEEN_OFFERS: u32 = 512;

/// Waking a thread costs the waker more than a method's first call. So while offers keep coming, the thread looks for them.
const POLL_PERIOD: Duration = Duration::from_micros(100);
const POLLING_TIME: Duration = Duration::from_millis(10);

/// Has the methods of a class that have stored code come to the policy at once. It comes before the first of them runs.
pub fn admit(class: KlassRef) {
    let Some(store) = settings().store() else { return };
    stored::classes::add(class);
    for (method, slot) in stored::slots_in(store, class).filter(|_| settings().reuses_code()) {
        method.header.invocation_limit.store(0, Relaxed);
        if slot.loop_bci.is_some() {
            method.header.back_edge_limit.fetch_min(ITERATIONS_BETWEEN_OFFERS, Relaxed);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SlotState {
    /// It was made for another program, or is damaged.
    Stale,
    /// It has not been tried, or the program has not come far enough.
    Waiting,
    /// This run has installed it or written it.
    Used,
}

/// What the cache holds for one method.
#[derive(Default)]
pub struct StoredCode {
    /// Best first.
    slots: Vec<(Slot, SlotState)>,
    /// What each slot has been found to wait for.
    obstacles: Vec<(Slot, Digest)>,
    /// The count of calls at which to make the next offer.
    pub next_offer: u32,
    pub is_offered: bool,
    /// A measure of the profile that this run has last stored.
    pub profile_size: usize,
}

impl StoredCode {
    pub fn of(method: MethodRef) -> Self {
        let slots = settings().store().map(|store| stored::slots_of(store, method)).unwrap_or_default();
        Self { slots: slots.into_iter().map(|slot| (slot, SlotState::Waiting)).collect(), ..Self::default() }
    }

    pub fn waiting(&self) -> impl Iterator<Item = Slot> {
        self.slots.iter().filter(|slot| slot.1 == SlotState::Waiting).map(|slot| slot.0)
    }

    /// A slot of this tier and entry that the run has installed or written.
    pub fn used(&self, tier: Tier, loop_bci: Option<u32>) -> Option<Slot> {
        let used = self.slots.iter().filter(|slot| slot.1 == SlotState::Used);
        used.map(|slot| slot.0).find(|slot| (slot.tier, slot.loop_bci) == (tier, loop_bci))
    }

    pub fn mark(&mut self, slot: Slot, state: SlotState) {
        match self.slots.iter_mut().find(|known| known.0 == slot) {
            Some(known) => known.1 = state,
            None => self.slots.push((slot, state)),
        }
    }

    /// Says whether the obstacle is new, and so worth a line in the log.
    pub fn note_obstacle(&mut self, slot: Slot, obstacle: Digest) -> bool {
        let is_new = !self.obstacles.contains(&(slot, obstacle));
        self.obstacles.extend(is_new.then_some((slot, obstacle)));
        is_new
    }

    /// The slot for new code: a stale one, or else a free one, or else that of the least use.
    pub fn take_slot(&mut self, tier: Tier, loop_bci: Option<u32>) -> Slot {
        let worth = |slot: &Slot| match self.slots.iter().position(|known| known.0 == *slot) {
            None => (SlotState::Stale, usize::MAX),
            Some(rank) => (self.slots[rank].1, self.slots.len() - rank),
        };
        let slots = (0..VERSIONS).map(|version| Slot { tier, loop_bci, version });
        let slot = slots.min_by_key(worth).expect("there is a version");
        self.mark(slot, SlotState::Used);
        slot
    }

    pub fn end_offer(&mut self, method: MethodRef) {
        let calls = method.header.invocations.load(Relaxed);
        (self.is_offered, self.next_offer) = (false, calls.saturating_add(calls.clamp(1, MAX_CALLS_BETWEEN_OFFERS)));
    }
}

/// The methods that wait for the thread that installs stored code. It is not a compiler's, so no compilation holds it up.
pub struct Offers {
    compilers: &'static dyn Compilers,
    state: Mutex<State>,
    has_work: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<MethodRef>,
    has_thread: bool,
    is_asleep: bool,
}

impl Offers {
    pub(super) fn new(compilers: &'static dyn Compilers) -> Self {
        Self { compilers, state: Mutex::default(), has_work: Condvar::new() }
    }

    /// Says whether a thread will see to the method.
    pub(super) fn push(&self, method: MethodRef) -> bool {
        let mut state = self.state.lock();
        state.has_thread = state.has_thread || self.compilers.start_restorer();
        if state.has_thread {
            state.waiting.push_back(method);
        }
        if std::mem::take(&mut state.is_asleep) {
            self.has_work.notify_one();
        }
        state.has_thread
    }

    pub fn wait_for_work(&self, _: &InNative) {
        let (mut state, since) = (self.state.lock(), Instant::now());
        while state.waiting.is_empty() {
            state.is_asleep = since.elapsed() > POLLING_TIME;
            if state.is_asleep {
                self.has_work.wait(&mut state)
            } else {
                _ = self.has_work.wait_for(&mut state, POLL_PERIOD)
            }
        }
    }

    /// The next method, which stays loaded until the thread's scope ends.
    pub fn take(&self, thread: &Mutator) -> Option<MethodRef> {
        self.state.lock().waiting.pop_front().inspect(|&method| _ = thread.keep_method(method))
    }

    pub(super) fn forget_dead_methods(&self) {
        self.state.lock().waiting.retain(|method| !method.is_dead());
    }
}
