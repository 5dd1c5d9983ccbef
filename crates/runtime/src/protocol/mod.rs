//! The protocols by which threads stop, wake and exclude one another, with nothing of Java in them.
//!
//! This folder has the memory orderings of safepoints, handshakes, wake-ups, thin locks, inflation and monitors.
//! `tests/protocols` compiles these same files against `loom`, so they may use only each other, [`primitives`] and the
//! bit layouts of `davit_layout`.
//!
//! Biased locks and their revocation, deep holds and deflation are in `sync::monitor`, and no model checks them. The
//! owner of a bias stores to half of the word that others swap, which `loom` cannot express.

pub mod event;
pub mod monitor;
mod primitives;
pub mod safepoint;
pub mod thin_lock;
