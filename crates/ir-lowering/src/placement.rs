//! Where in a cache line code should start.
//!
//! A short loop that straddles two lines can take twice as long, and Cranelift aligns no block. So the whole method
//! is shifted, to where its hottest code touches the fewest lines.

use std::ops::Range;

pub const CACHE_LINE: u32 = 64;

/// A range of machine code, and how often it runs.
pub struct CodeRange {
    pub bytes: Range<u32>,
    pub frequency: f32,
}

/// The best offset into a line, among the multiples of `alignment`.
pub fn best_offset(ranges: &[CodeRange], alignment: u32) -> u32 {
    let cost = |offset: u32| -> f32 {
        let lines =
            |bytes: &Range<u32>| (offset + bytes.end).div_ceil(CACHE_LINE) - (offset + bytes.start) / CACHE_LINE;
        ranges.iter().map(|range| range.frequency * lines(&range.bytes) as f32).sum()
    };
    let offsets = (0..CACHE_LINE).step_by(alignment as usize);
    offsets.min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hotter_loop_gets_a_line_to_itself() {
        let range = |bytes, frequency| CodeRange { bytes, frequency };
        assert_eq!(best_offset(&[range(70..120, 9.0)], 4), 0);
        assert_eq!(best_offset(&[range(42..84, 9.0)], 4), 24);
        assert_eq!(best_offset(&[range(42..84, 9.0)], 16), 32);
        assert_eq!(best_offset(&[range(42..84, 9.0), range(128..190, 1.0)], 4), 24);
        assert_eq!(best_offset(&[range(42..84, 1.0), range(128..190, 9.0)], 4), 0);
    }
}
