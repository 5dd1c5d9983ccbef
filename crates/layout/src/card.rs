//! The card table, which remembers where the old generation may point to the young one.
//!
//! After every store of a reference into the heap, the byte at `biased_table + (slot_address >> SHIFT)` is set to
//! [`DIRTY`]. The table covers the whole heap, so the barrier tests nothing.

/// A card covers `1 << SHIFT` bytes of heap.
pub const SHIFT: u32 = 9;
pub const BYTES: usize = 1 << SHIFT;

/// Zero, so that untouched pages of the table are clean.
pub const CLEAN: u8 = 0;
pub const DIRTY: u8 = 1;
