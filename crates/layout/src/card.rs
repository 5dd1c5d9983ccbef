//! The card table, which remembers where the old generation has been written, or points to the young one.
//!
//! After every store of a reference into an old object, the byte at `biased_table + (slot_address >> SHIFT)` is set to
//! [`DIRTY`]. The table covers the whole heap, so marking a young object's card is harmless. The barrier avoids it all
//! the same: one cache line of cards covers 32 KB, and threads that pass new objects to each other would fight over it.

/// A card covers `1 << SHIFT` bytes of heap.
pub const SHIFT: u32 = 9;
pub const BYTES: usize = 1 << SHIFT;

/// Zero, so that untouched pages of the table are clean.
pub const CLEAN: u8 = 0;
pub const DIRTY: u8 = 1;
