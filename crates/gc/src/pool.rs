//! The threads that help with collections. Each is started when it is first needed, and sleeps between collections.

use std::sync::Arc;

use davit_platform::threads::spawn_service;
use parking_lot::{Condvar, Mutex, MutexGuard};

type Task<'a> = &'a (dyn Fn() + Sync);

/// Its threads end when it is dropped.
#[derive(Default)]
pub struct WorkerPool(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    task_posted: Condvar,
    task_finished: Condvar,
}

#[derive(Default)]
struct State {
    /// Set only during [`WorkerPool::run`], which is how long it really lives.
    task: Option<Task<'static>>,
    /// How many more times the task may be started.
    starts_left: usize,
    /// How many threads are in the task.
    running: usize,
    threads: usize,
    is_closed: bool,
}

impl WorkerPool {
    /// Runs `own_part` here while other threads run `task` up to `helpers` times, and waits for those that began it.
    ///
    /// `own_part` must be able to do all the work, since the system may refuse a thread or not run it in time.
    pub fn run(&self, helpers: usize, task: Task<'_>, own_part: impl FnOnce()) {
        if helpers == 0 {
            return own_part();
        }
        let mut state = self.0.state.lock();
        assert!(state.task.is_none(), "the pool runs one task at a time");
        // SAFETY: before this function returns or unwinds, the guard withdraws the task and waits for its threads.
        state.task = Some(unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(task) });
        state.starts_left = helpers;
        let missing = helpers.saturating_sub(state.threads);
        drop(state);
        let _guard = WithdrawOnDrop(&self.0);
        self.0.task_posted.notify_all();
        self.start_threads(missing);
        own_part();
    }

    /// Stops at the first thread that the system refuses. The next task tries again.
    fn start_threads(&self, count: usize) {
        for _ in 0..count {
            let shared = self.0.clone();
            if spawn_service("GC Thread", move || shared.serve()).is_err() {
                return;
            }
            self.0.state.lock().threads += 1;
        }
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.0.state.lock().is_closed = true;
        self.0.task_posted.notify_all();
    }
}

impl Shared {
    fn serve(&self) {
        let mut state = self.state.lock();
        while !state.is_closed {
            if state.starts_left > 0
                && let Some(task) = state.task
            {
                state.starts_left -= 1;
                state.running += 1;
                MutexGuard::unlocked(&mut state, task);
                state.running -= 1;
                self.task_finished.notify_one();
            } else {
                self.task_posted.wait(&mut state);
            }
        }
    }
}

struct WithdrawOnDrop<'a>(&'a Shared);

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.starts_left = 0;
        while state.running > 0 {
            self.0.task_finished.wait(&mut state);
        }
        state.task = None;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    #[test]
    fn threads_start_when_needed_and_are_used_again() {
        let pool = WorkerPool::default();
        let seen = Mutex::new(HashSet::new());
        for (helpers, threads) in [(0, 0), (1, 1), (3, 3), (2, 3), (3, 3)] {
            let (all_present, finished) = (Barrier::new(helpers + 1), Mutex::new(0));
            let task = || {
                all_present.wait();
                seen.lock().insert(thread::current().id());
                *finished.lock() += 1;
            };
            pool.run(helpers, &task, || _ = all_present.wait());
            assert_eq!(*finished.lock(), helpers);
            assert_eq!((pool.0.state.lock().threads, seen.lock().len()), (threads, threads));
        }
    }

    #[test]
    fn a_task_does_not_wait_for_threads_that_never_come() {
        let pool = WorkerPool::default();
        pool.0.state.lock().threads = 2;
        let mut has_run = false;
        pool.run(2, &|| unreachable!("the pool only believes that it has threads"), || has_run = true);
        assert!(has_run && pool.0.state.lock().task.is_none());
    }
}
