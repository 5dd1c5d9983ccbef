//! The atomics and locks that the protocols are made of. The model check puts its own in their place.

pub use std::sync::atomic::{AtomicBool, AtomicU64, fence};

pub use davit_layout::monitor::MonitorHeader;
pub use davit_layout::thread::RunState;
pub use davit_platform::asymmetric_fence;
pub use parking_lot::{Condvar, Mutex};
