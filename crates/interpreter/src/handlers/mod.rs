//! The fast path of each instruction, by family. Constant arguments fold away when a handler inlines them.

mod control;
mod heap;
mod values;

pub use control::frame_end;
