//! Java threads as agents name them, platform and virtual alike, and what JVMTI keeps for each.
//!
//! It uses `error`, `phase`, `capabilities`, `environment` and `parameters`.

pub mod frames;
pub mod state;
pub mod status;
pub mod suspended;
mod target;

pub use status::is_virtual;
pub use target::{Target, frames_in};
