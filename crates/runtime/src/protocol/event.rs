//! A flag that one thread waits for and others set.

use std::time::Instant;

use super::primitives::{Condvar, Mutex};

#[derive(Default)]
pub struct Event {
    is_set: Mutex<bool>,
    changed: Condvar,
}

impl Event {
    pub fn set(&self) {
        *self.is_set.lock() = true;
        self.changed.notify_one();
    }

    /// Clears the flag, and says whether it was set.
    pub fn take(&self) -> bool {
        std::mem::take(&mut self.is_set.lock())
    }

    /// Waits for the flag and clears it. Returns false if the deadline came first.
    pub fn wait(&self, deadline: Option<Instant>) -> bool {
        let mut is_set = self.is_set.lock();
        match deadline {
            Some(deadline) => _ = self.changed.wait_while_until(&mut is_set, |is_set| !*is_set, deadline),
            None => self.changed.wait_while(&mut is_set, |is_set| !*is_set),
        }
        std::mem::take(&mut is_set)
    }
}
