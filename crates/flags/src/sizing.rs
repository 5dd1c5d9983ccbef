//! The sizes that follow from the machine's memory and from the process's limits.

use crate::{Flags, Options};

const MEGABYTE: usize = 1 << 20;

/// HotSpot's default heap on machines that are neither tiny nor large.
const MODEST_HEAP: usize = 126 * MEGABYTE;

/// A share of memory gives no larger heap than this, beyond which padding would waste much of it.
const LARGEST_SHARE: usize = 128 << 30;

/// What the process can have, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct MemoryLimits {
    /// The machine's memory, or the container's.
    pub memory: usize,
    /// What `ulimit -v` and `ulimit -d` let the process reserve.
    pub reservable: usize,
    /// The largest heap whose references are quickest to use.
    pub quickest_heap: usize,
}

impl Flags {
    /// The default size of a thread's stack in bytes.
    pub fn stack_size(&self) -> usize {
        match self.thread_stack_size {
            0 => MEGABYTE,
            kilobytes => kilobytes as usize * 1024,
        }
    }
}

impl Options {
    /// Fills in the sizes that were not given. Returns a warning if a heap that was given had to shrink.
    pub fn choose_sizes(&mut self, limits: MemoryLimits) -> Option<String> {
        self.follow_fractions();
        let warning = self.choose_heap_size(limits);
        if !self.is_given("ObjectAlignmentInBytes") {
            let least = self.flags.max_heap_size.div_ceil(1 << u32::BITS).next_power_of_two();
            self.flags.object_alignment_in_bytes = least.clamp(8, 256) as u32;
        }
        if !self.is_given("ReservedCodeCacheSize") {
            let size = &mut self.flags.reserved_code_cache_size;
            *size = (*size).min(limits.reservable / 16).max(MEGABYTE);
        }
        warning
    }

    fn choose_heap_size(&mut self, limits: MemoryLimits) -> Option<String> {
        let is_share_given = ["MaxRAM", "MaxRAMPercentage", "MaxRAMFraction"].iter().any(|name| self.is_given(name));
        let largest = if is_share_given { LARGEST_SHARE } else { limits.quickest_heap };
        let flags = &mut self.flags;
        let memory = if flags.max_ram == 0 { limits.memory } else { flags.max_ram };
        let share = |percentage: f64| ((memory as f64 * percentage / 100.0) as usize).next_multiple_of(2 * MEGABYTE);
        if flags.max_heap_size == 0 {
            let size = match share(flags.min_ram_percentage) {
                tiny @ ..MODEST_HEAP => tiny,
                _ => share(flags.max_ram_percentage).max(MODEST_HEAP),
            };
            let chosen_limit = if flags.ergo_heap_size_limit == 0 { usize::MAX } else { flags.ergo_heap_size_limit };
            let limit = chosen_limit.min(largest).min(limits.reservable / 2);
            flags.max_heap_size = size.min(limit).max(flags.initial_heap_size);
        }
        if flags.initial_heap_size == 0 {
            flags.initial_heap_size = share(flags.initial_ram_percentage).min(flags.max_heap_size);
        }
        // The rest is for code, metadata, stacks and the collector's tables.
        let room = limits.reservable / 8 * 5;
        if flags.max_heap_size <= room {
            return None;
        }
        flags.max_heap_size = room;
        flags.initial_heap_size = flags.initial_heap_size.min(room);
        Some(format!("the largest heap is lowered to {} MB, to fit within ulimit -v and -d", room / MEGABYTE))
    }

    /// Turns the older flags for the heap's share of memory into percentages, unless those are given too.
    fn follow_fractions(&mut self) {
        let percentage = |fraction_name, fraction: u32, name, own| {
            if self.is_given(fraction_name) && !self.is_given(name) { 100.0 / f64::from(fraction) } else { own }
        };
        let flags = &self.flags;
        let largest = if flags.aggressive_heap { flags.max_ram_percentage.max(50.0) } else { flags.max_ram_percentage };
        let percentages = (
            percentage("MaxRAMFraction", flags.max_ram_fraction, "MaxRAMPercentage", largest),
            percentage("MinRAMFraction", flags.min_ram_fraction, "MinRAMPercentage", flags.min_ram_percentage),
            percentage(
                "InitialRAMFraction",
                flags.initial_ram_fraction,
                "InitialRAMPercentage",
                flags.initial_ram_percentage,
            ),
        );
        let flags = &mut self.flags;
        (flags.max_ram_percentage, flags.min_ram_percentage, flags.initial_ram_percentage) = percentages;
    }
}
