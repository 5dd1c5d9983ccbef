//! Raw monitors: agents' own locks, which any OS thread may use, attached or not, and even within a collection.
//!
//! A thread blocks on one in the state that it is in. One that has been suspended meanwhile stops without the monitor.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use davit_loader::Symbol;
use davit_platform::threads::current_pthread;
use davit_runtime::known::thread::INTERRUPTED;
use davit_runtime::{InNative, OsThread, ThreadShared, has_ended};
use parking_lot::{Condvar, Mutex, MutexGuard, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::parameters::{Arguments, Out, Plain};

#[derive(Default)]
pub struct RawMonitor {
    state: Mutex<State>,
    released: Condvar,
    /// Wakes the waiters that are no Java threads.
    notified: Condvar,
}

#[derive(Default)]
struct State {
    /// The owner's `pthread_t`, or zero.
    owner: u64,
    entries: u32,
    waiters: VecDeque<Arc<Waiter>>,
}

struct Waiter {
    /// A Java thread sleeps where an interrupt wakes it.
    thread: Option<&'static ThreadShared>,
    is_notified: AtomicBool,
}

/// By their IDs, which are their addresses.
static ALL: RwLock<FxHashMap<usize, Arc<RawMonitor>>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

impl Plain<'_> for Arc<RawMonitor> {
    fn read(arguments: &Arguments, index: usize) -> Result<Self> {
        ALL.read().get(&usize::read(arguments, index)?).cloned().ok_or(Error::InvalidMonitor)
    }
}

/// Runs `action` if the calling thread is attached and may enter the VM.
fn with_java_thread<R>(action: impl FnOnce(&mut InNative) -> R) -> Option<R> {
    if OsThread::is_in_vm() || has_ended() {
        return None;
    }
    // SAFETY: the thread is safe and running C code, and no handle can leave `action`.
    unsafe { InNative::current() }.map(action)
}

/// Clears the calling thread's interrupt flag, and says whether it was set.
fn take_interrupt() -> bool {
    let take = |thread: &mut InNative| {
        thread.in_vm(|thread| {
            let was_set = thread.thread_object().is_some_and(|object| object.get(&INTERRUPTED));
            for object in [thread.thread_object(), thread.executing_thread()].into_iter().flatten().filter(|_| was_set)
            {
                object.set(&INTERRUPTED, false);
            }
            was_set
        })
    };
    with_java_thread(take) == Some(true)
}

impl RawMonitor {
    fn owned(&self) -> Result<MutexGuard<'_, State>> {
        Some(self.state.lock()).filter(|state| state.owner == current_pthread()).ok_or(Error::NotMonitorOwner)
    }

    fn acquire(&self, entries: u32) {
        loop {
            let mut state = self.state.lock();
            self.released.wait_while(&mut state, |state| state.owner != 0);
            if with_java_thread(|thread| thread.is_suspended()) != Some(true) {
                (state.owner, state.entries) = (current_pthread(), entries);
                return;
            }
            drop(state);
            self.released.notify_one();
            with_java_thread(|thread| thread.in_vm(|thread| thread.wait_while_suspended()));
        }
    }

    fn release(&self, state: &mut State) {
        state.owner = 0;
        self.released.notify_one();
    }

    /// Sleeps until a notification, an interrupt or the deadline, and says whether it was an interrupt.
    fn sleep(&self, waiter: &Waiter, deadline: Option<Instant>) -> bool {
        let is_waiting = |_: &mut State| !waiter.is_notified.load(SeqCst);
        match (waiter.thread, deadline) {
            (None, None) => self.notified.wait_while(&mut self.state.lock(), is_waiting),
            (None, Some(deadline)) => _ = self.notified.wait_while_until(&mut self.state.lock(), is_waiting, deadline),
            (Some(thread), _) => {
                while !waiter.is_notified.load(SeqCst) {
                    if take_interrupt() {
                        return true;
                    } else if !waiter.is_notified.load(SeqCst) && !thread.await_wakeup(deadline) {
                        break;
                    }
                }
            }
        }
        false
    }
}

pub fn create(_: &Environment, _name: Symbol, result: Out<usize>) -> Result {
    let monitor = Arc::<RawMonitor>::default();
    let id = Arc::as_ptr(&monitor) as usize;
    ALL.write().insert(id, monitor);
    result.set(id)
}

pub fn destroy(_: &Environment, monitor: Arc<RawMonitor>) -> Result {
    let mut state = monitor.state.lock();
    require(state.owner == 0 || state.owner == current_pthread(), Error::NotMonitorOwner)?;
    monitor.release(&mut state);
    ALL.write().remove(&(Arc::as_ptr(&monitor) as usize));
    Ok(())
}

pub fn enter(_: &Environment, monitor: Arc<RawMonitor>) -> Result {
    match monitor.owned() {
        Ok(mut state) => state.entries += 1,
        Err(_) => monitor.acquire(1),
    }
    Ok(())
}

pub fn exit(_: &Environment, monitor: Arc<RawMonitor>) -> Result {
    let mut state = monitor.owned()?;
    state.entries -= 1;
    if state.entries == 0 {
        monitor.release(&mut state);
    }
    Ok(())
}

/// A timeout of zero or less is none.
pub fn wait(_: &Environment, monitor: Arc<RawMonitor>, milliseconds: i64) -> Result {
    let timeout = u64::try_from(milliseconds).ok().filter(|&timeout| timeout > 0).map(Duration::from_millis);
    let waiter = Arc::new(Waiter { thread: with_java_thread(|thread| thread.shared()), is_notified: false.into() });
    let mut state = monitor.owned()?;
    let entries = state.entries;
    state.waiters.push_back(waiter.clone());
    monitor.release(&mut state);
    drop(state);
    let was_interrupted = monitor.sleep(&waiter, timeout.and_then(|timeout| Instant::now().checked_add(timeout)));
    let mut state = monitor.state.lock();
    state.waiters.retain(|other| !Arc::ptr_eq(other, &waiter));
    // A notification that came with the interrupt must not be lost.
    if was_interrupted && waiter.is_notified.load(SeqCst) {
        wake(&monitor, &mut state, 1);
    }
    drop(state);
    monitor.acquire(entries);
    require(!was_interrupted, Error::Interrupt)
}

fn wake(monitor: &RawMonitor, state: &mut State, limit: usize) {
    for waiter in state.waiters.drain(..limit.min(state.waiters.len())) {
        waiter.is_notified.store(true, SeqCst);
        match waiter.thread {
            Some(thread) => thread.wake(),
            None => _ = monitor.notified.notify_all(),
        }
    }
}

pub fn notify<const LIMIT: usize>(_: &Environment, monitor: Arc<RawMonitor>) -> Result {
    wake(&monitor, &mut *monitor.owned()?, LIMIT);
    Ok(())
}
