//! The layout of the counters' memory, as `sun.jvmstat.perfdata.monitor.v2_0` reads it: a prologue, then entries.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Mutex, PoisonError};

const WORD: usize = size_of::<u64>();
const PROLOGUE_BYTES: usize = 32;
const ENTRY_HEAD_BYTES: usize = 20;

/// The codes of `sun.jvmstat.monitor.Units`.
pub mod units {
    pub const NONE: u8 = 1;
    pub const BYTES: u8 = 2;
    pub const TICKS: u8 = 3;
    pub const EVENTS: u8 = 4;
    pub const STRING: u8 = 5;
    pub const HERTZ: u8 = 6;
}

/// The codes of `sun.jvmstat.monitor.Variability`.
pub mod variability {
    pub const CONSTANT: u8 = 1;
    pub const MONOTONIC: u8 = 2;
    pub const VARIABLE: u8 = 3;
}

pub struct Entry<'a> {
    pub name: &'a str,
    pub units: u8,
    pub variability: u8,
    /// Whether the value is an array of bytes, and not a `long`.
    pub is_array: bool,
    pub value: &'a [u8],
}

/// An entry's value.
#[derive(Clone, Copy)]
pub struct Cell(&'static [AtomicU64]);

impl Cell {
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// Stores as much as fits, and zeroes after it. Unchanged words are left alone, so that their page stays clean.
    pub fn set(self, bytes: &[u8]) {
        let mut chunks = bytes.chunks(WORD);
        for word in self.0 {
            let (mut value, chunk) = ([0; WORD], chunks.next().unwrap_or_default());
            value[..chunk.len()].copy_from_slice(chunk);
            if word.load(Relaxed) != u64::from_ne_bytes(value) {
                word.store(u64::from_ne_bytes(value), Release);
            }
        }
    }
}

pub struct Buffer {
    words: &'static [AtomicU64],
    fill: Mutex<Fill>,
}

struct Fill {
    used: usize,
    overflow: usize,
    entries: usize,
}

fn numbers<const N: usize>(values: [usize; N]) -> Vec<u8> {
    values.into_iter().flat_map(|value| (value as u32).to_ne_bytes()).collect()
}

impl Buffer {
    /// Readers wait until it is [opened](Self::open).
    pub fn new(words: &'static [AtomicU64]) -> Self {
        let buffer = Self { words, fill: Mutex::new(Fill { used: PROLOGUE_BYTES, overflow: 0, entries: 0 }) };
        buffer.write_signature(false);
        buffer.cell(24..32).set(&numbers([PROLOGUE_BYTES, 0]));
        buffer
    }

    pub fn open(&self) {
        self.write_signature(true);
    }

    /// The magic number, the byte order, the version and whether the buffer is ready.
    fn write_signature(&self, is_ready: bool) {
        self.cell(0..8).set(&[0xca, 0xfe, 0xc0, 0xc0, cfg!(target_endian = "little").into(), 2, 0, is_ready.into()]);
    }

    fn cell(&self, bytes: Range<usize>) -> Cell {
        Cell(&self.words[bytes.start / WORD..bytes.end / WORD])
    }

    pub fn addresses(&self) -> Range<usize> {
        self.words.as_ptr() as usize..self.words.as_ptr_range().end as usize
    }

    /// Adds an entry. If there is no room, its value gets memory that no reader sees.
    pub fn add(&self, Entry { name, units, variability, is_array, value }: Entry) -> Cell {
        let value_offset = (ENTRY_HEAD_BYTES + name.len() + 1).next_multiple_of(WORD);
        let length = value_offset + value.len().max(1).next_multiple_of(WORD);
        let mut fill = self.fill.lock().unwrap_or_else(PoisonError::into_inner);
        let (start, end) = (fill.used, fill.used + length);
        // A reader would take an empty array for a malformed number.
        let cell = if end > size_of_val(self.words) || value.is_empty() {
            fill.overflow += length;
            let cell = Cell((value_offset..length).step_by(WORD).map(|_| AtomicU64::new(0)).collect::<Vec<_>>().leak());
            cell.set(value);
            cell
        } else {
            let is_supported = name.starts_with("java.") || name.starts_with("com.sun.");
            let mut bytes = numbers([length, ENTRY_HEAD_BYTES, if is_array { value.len() } else { 0 }]);
            bytes.extend([if is_array { b'B' } else { b'J' }, is_supported.into(), units, variability]);
            bytes.extend(numbers([value_offset]).into_iter().chain(name.bytes()));
            bytes.resize(value_offset, 0);
            bytes.extend(value);
            // Readers stop at a length of zero, so that comes last.
            self.cell(start + WORD..end).set(&bytes[WORD..]);
            self.cell(start..start + WORD).set(&bytes[..WORD]);
            (fill.used, fill.entries) = (end, fill.entries + 1);
            self.cell(start + value_offset..end)
        };
        self.cell(8..16).set(&numbers([fill.used, fill.overflow]));
        // The time of the last change only has to grow with each one.
        self.cell(16..24).set(&(fill.entries as u64).to_ne_bytes());
        self.cell(24..32).set(&numbers([PROLOGUE_BYTES, fill.entries]));
        cell
    }
}
