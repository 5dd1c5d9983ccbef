//! The fast path of each instruction, by family. Constant arguments fold away when the dispatch loop inlines them.

mod control;
mod heap;
mod values;

pub use control::frame_end;
