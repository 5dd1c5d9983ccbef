//! The selector cache: one table that answers interface calls and interface type tests in a few instructions.
//!
//! A selector is a small number that stands for a question about a class: "which method answers this interface
//! method?" or "is it a subtype of this type?". The answer for a class sits at `(klass + selector) % ENTRIES`, beside
//! the class's own address. Since selectors are below `ENTRIES`, a matching class implies a matching selector. A miss
//! takes the slow way and fills the entry.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::NarrowKlass;

pub const ENTRIES: u32 = 1 << 16;

/// The selector for a question that could not get one of its own. It is never cached.
pub const UNCACHED: u32 = ENTRIES - 1;

/// Each entry holds the class in its low half. The high half is the compressed address of the selected Method, or
/// for a type test one or zero.
#[repr(transparent)]
pub struct SelectorCache([AtomicU64; ENTRIES as usize]);

pub static CACHE: SelectorCache = SelectorCache([const { AtomicU64::new(0) }; ENTRIES as usize]);

impl SelectorCache {
    #[inline]
    fn entry(&self, klass: NarrowKlass, selector: u32) -> &AtomicU64 {
        &self.0[(klass.0.wrapping_add(selector) % ENTRIES) as usize]
    }

    #[inline]
    pub fn get(&self, klass: NarrowKlass, selector: u32) -> Option<u32> {
        let entry = self.entry(klass, selector).load(Acquire);
        (entry as u32 == klass.0).then_some((entry >> 32) as u32)
    }

    pub fn insert(&self, klass: NarrowKlass, selector: u32, answer: u32) {
        if selector != UNCACHED {
            self.entry(klass, selector).store(u64::from(answer) << 32 | u64::from(klass.0), Release);
        }
    }

    /// Forgets every answer, as is needed before a class's address or a selector is used again.
    pub fn clear(&self) {
        for entry in self.0.iter().filter(|entry| entry.load(Relaxed) != 0) {
            entry.store(0, Relaxed);
        }
    }
}
