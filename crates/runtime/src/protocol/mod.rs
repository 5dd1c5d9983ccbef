//! The protocols by which threads stop, wake and exclude one another, with nothing of Java in them.
//!
//! Every memory ordering that those protocols rest on is in this folder. `tests/protocols` compiles these same files
//! against `loom`, so they may use only each other, [`primitives`] and the bit layouts of `davit_layout`.

pub mod event;
pub mod monitor;
mod primitives;
pub mod safepoint;
pub mod thin_lock;
