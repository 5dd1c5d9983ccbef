//! What JVMTI keeps for a Java thread, from when an agent first sets something for it until it ends.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use davit_gc::Global;
use davit_runtime::known::thread::ID;
use davit_runtime::release::RESERVED_THREAD_IDS;
use davit_runtime::tool_interface::Event;
use davit_runtime::{Obj, World, vm};
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::environment::Environment;
use crate::phase::Phase;

/// What one environment has set for one thread.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// The [bits](Event::bit) of the events that are enabled for this thread in particular.
    events: u64,
    pub local_storage: usize,
}

pub struct ThreadState {
    /// A weak root, since a virtual thread may be collected without ending.
    thread: Global,
    settings: Mutex<SmallVec<[(&'static Environment, Settings); 1]>>,
    /// During an event of contention, the monitor and whether the thread has it. No frame or queue says so then.
    pub contention: Mutex<Option<(Global, bool)>>,
}

/// By `Thread.threadId`.
static STATES: RwLock<FxHashMap<i64, Arc<ThreadState>>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

fn main_id() -> i64 {
    if RESERVED_THREAD_IDS.holds() { 3 } else { 1 }
}

/// An agent that starts early meets the main thread before that has its object, and then before it has its identifier.
fn key(thread: Option<Obj<'_>>) -> i64 {
    match thread.map_or(0, |thread| thread.get(&ID)) {
        0 if Phase::current() < Phase::Start => main_id(),
        id => id,
    }
}

pub fn existing<'t>(thread: impl Into<Option<Obj<'t>>>) -> Option<Arc<ThreadState>> {
    STATES.read().get(&key(thread.into())).cloned()
}

/// Each state with its `java.lang.Thread`.
pub fn all<'w>(world: &'w World) -> Vec<(Obj<'w>, Arc<ThreadState>)> {
    let Some(stack) = world.stacks().next() else { return Vec::new() };
    STATES.read().values().filter_map(|state| Some((stack.load_root(&state.thread)?, state.clone()))).collect()
}

/// The state of a `java.lang.Thread` that is alive, or with `None` of the main thread while it has no object.
pub fn of<'t>(thread: impl Into<Option<Obj<'t>>>) -> Arc<ThreadState> {
    let thread = thread.into();
    let state = existing(thread).unwrap_or_else(|| {
        let root = Global::new(vm().heap.roots().weak(), None);
        let state = ThreadState { thread: root, settings: Mutex::default(), contention: Mutex::default() };
        STATES.write().entry(key(thread)).or_insert(state.into()).clone()
    });
    if let Some(thread) = thread {
        state.thread.set_if_empty(thread.live());
    }
    state
}

/// Forgets a thread that is ending, and says whether any event was enabled for it in particular.
pub fn remove(thread: Obj<'_>) -> bool {
    let state = STATES.write().remove(&thread.get(&ID));
    state.is_some_and(|state| state.disable_events())
}

/// Forgets the threads that have been collected.
pub fn remove_collected() {
    STATES.write().retain(|&id, state| {
        let is_collected = state.thread.get().is_none() && id != main_id();
        if is_collected {
            state.disable_events();
        }
        !is_collected
    });
}

impl ThreadState {
    pub fn settings(&self, environment: &Environment) -> Settings {
        self.settings.lock().iter().find(|(own, _)| *own == environment).map(|&(_, it)| it).unwrap_or_default()
    }

    pub fn update<R>(&self, environment: &'static Environment, change: impl FnOnce(&mut Settings) -> R) -> R {
        let mut all = self.settings.lock();
        let index = all.iter().position(|(own, _)| *own == environment).unwrap_or_else(|| {
            all.push((environment, Settings::default()));
            all.len() - 1
        });
        change(&mut all[index].1)
    }

    pub fn is_enabled(&self, environment: &Environment, event: Event) -> bool {
        self.settings(environment).events & event.bit() != 0
    }

    pub fn set_enabled(&self, environment: &'static Environment, event: Event, is_enabled: bool) {
        self.update(environment, |settings| settings.set_enabled(environment, event, is_enabled));
    }

    fn disable_events(&self) -> bool {
        let mut had_any = false;
        for (environment, settings) in self.settings.lock().iter_mut().filter(|(_, settings)| settings.events != 0) {
            had_any = true;
            for &event in Event::ALL {
                settings.set_enabled(environment, event, false);
            }
        }
        had_any
    }
}

impl Settings {
    fn set_enabled(&mut self, environment: &Environment, event: Event, is_enabled: bool) {
        if is_enabled != (self.events & event.bit() != 0) {
            self.events ^= event.bit();
            environment.enabling_threads[event.index()].fetch_add(if is_enabled { 1 } else { u32::MAX }, SeqCst);
        }
    }
}
