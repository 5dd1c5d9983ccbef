//! Java's ways of waiting: monitors, sleeping, parking and interrupts.
//!
//! Whatever blocks takes `&mut Mutator`, since other threads collect meanwhile. Nothing here allocates in the heap or
//! throws: a failure is an [`Error`], which `execution` turns into an exception. It uses `protocol`, `vm`, `object` and
//! `thread`.

pub mod blocking;
pub mod monitor;
pub mod virtual_thread;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    NotOwner,
    WaitInterrupted,
    SleepInterrupted,
    TooManyMonitors,
}
