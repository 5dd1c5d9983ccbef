//! Suspending a thread for a debugger, and where it then stops: at a poll, or as it comes back from native code or from
//! being blocked.
//!
//! It does not stop while others would have to wait for it. A thread that holds one of the VM's own locks goes on to
//! its next poll. One that is queued for a monitor stops once it has had the monitor and given it back. One in a JNI
//! critical section stops after that.

use std::sync::atomic::Ordering::SeqCst;

use super::stop::THROW;
use super::{InNative, JavaStack, Mutator, ThreadShared, threads};
use crate::protocol::safepoint::{self, STOP, SUSPEND};

impl JavaStack {
    /// Has the stack run no Java code once it [has come to rest](Self::is_at_rest). Says whether that is new.
    pub fn suspend(&self) -> bool {
        let was_suspended = self.is_suspended();
        safepoint::request(&self.block.run_state, SUSPEND);
        !was_suspended
    }

    pub fn resume(&self) {
        threads().rendezvous.release([&self.block.run_state], SUSPEND);
    }

    #[inline]
    pub fn is_suspended(&self) -> bool {
        self.block.run_state.requests.load(SeqCst) & SUSPEND != 0
    }

    /// Whether a stack that is stopped and suspended keeps its frames as they are once it is let go.
    pub fn is_at_rest(&self) -> bool {
        self.vm_lock_sections.get() == 0
    }

    /// Withdraws what was asked of the stack's last user.
    #[inline]
    pub(super) fn drop_requests(&self) {
        let requests = &self.block.run_state.requests;
        if requests.load(SeqCst) & (SUSPEND | THROW) != 0 {
            requests.fetch_and(!(SUSPEND | THROW), SeqCst);
        }
    }

    /// Whether an OS thread is on this stack, or on a fiber that is mounted on it.
    pub fn is_mounted(&self) -> bool {
        self.continuation().is_none() || self.links.carrier.get().is_some()
    }

    /// Whether a fiber runs on top of this stack.
    pub fn is_carrying(&self) -> bool {
        self.links.mounted.get().is_some()
    }

    pub(super) fn may_be_suspended_here(&self) -> bool {
        let is_critical = self.host.get().is_some_and(|host| host.critical_depth.get() > 0);
        self.is_at_rest() && !self.lock_owner().is_queued() && !is_critical
    }
}

impl Mutator<'_> {
    /// Runs an `action` that comes back from blocking with a lock which other threads need in order to go on.
    #[inline]
    pub fn deferring_suspension<R>(&mut self, action: impl FnOnce(&mut Self) -> R) -> R {
        self.vm_lock_sections.set(self.vm_lock_sections.get() + 1);
        let result = action(self);
        self.vm_lock_sections.set(self.vm_lock_sections.get() - 1);
        result
    }

    /// Blocks for as long as the calling thread is suspended.
    pub fn wait_while_suspended(&mut self) {
        threads().rendezvous.block(self.id().run_state(), STOP | SUSPEND);
    }
}

impl InNative<'_> {
    /// Whether the thread would stop as it came back into the VM.
    pub fn is_suspended(&self) -> bool {
        self.id().run_state().requests.load(SeqCst) & SUSPEND != 0
    }

    /// The platform thread: on a virtual thread, its carrier.
    pub fn shared(&self) -> &'static ThreadShared {
        self.os_thread().shared
    }
}
