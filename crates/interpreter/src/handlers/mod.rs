//! The fast path of each instruction, by family. Constant arguments fold away when a handler inlines them.
//!
//! It uses `registers`, `op` and `call`. Whatever can collect or throw is left to `slow`, through a trap.

mod control;
mod heap;
mod values;

pub use control::frame_end;
