//! Small gaps among old objects, which promotion fills. They are listed by size, through their own second words.

use std::collections::VecDeque;
use std::ops::Range;

use davit_layout::MarkWord;
use davit_platform::memory::prefetch_all;

use crate::object;

/// A smaller gap is left alone until a neighbour dies.
pub const MIN_HOLE_BYTES: usize = 256;

/// The holes of class `n` have at least `MIN_HOLE_BYTES << n` bytes.
const CLASSES: usize = 7;

/// Workers take holes in chains of about this many bytes.
const CHAIN_BYTES: usize = 32 << 10;

#[derive(Default)]
struct Chain {
    first: usize,
    bytes: usize,
}

fn link(hole: usize) -> *mut usize {
    (hole + size_of::<MarkWord>()) as *mut usize
}

/// The classes whose holes all have `size` bytes.
fn classes_that_fit(size: usize) -> Range<usize> {
    size.div_ceil(MIN_HOLE_BYTES).next_power_of_two().ilog2() as usize..CLASSES
}

#[derive(Default)]
pub struct Holes {
    /// No chain is empty.
    chains: [VecDeque<Chain>; CLASSES],
    bytes: usize,
}

impl Holes {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Lists a [gap](super::ObjectStarts::make_gap) that the caller owns, unless it is too small.
    #[inline]
    pub fn add(&mut self, gap: Range<usize>) {
        let Some(class) = (gap.len() / MIN_HOLE_BYTES).checked_ilog2() else { return };
        let chains = &mut self.chains[(class as usize).min(CLASSES - 1)];
        let chain = match chains.back_mut() {
            Some(chain) if chain.bytes < CHAIN_BYTES => chain,
            _ => {
                chains.push_back(Chain::default());
                chains.back_mut().expect("a chain has just been added")
            }
        };
        // SAFETY: the gap is the caller's, and has more than two words.
        unsafe { link(gap.start).write(chain.first) };
        *chain = Chain { first: gap.start, bytes: chain.bytes + gap.len() };
        self.bytes += gap.len();
    }

    /// Takes one of the smallest holes that have `size` bytes.
    #[inline]
    pub fn take(&mut self, size: usize) -> Option<Range<usize>> {
        let chains = self.smallest_fitting(size)?;
        let chain = chains.front_mut()?;
        let end = object::forwardee(object::mark_word(object::at(chain.first))).expect("a hole is a gap");
        let hole = chain.first..end.address();
        // SAFETY: `add` wrote the link, and the hole has been in the list since.
        *chain = Chain { first: unsafe { link(hole.start).read() }, bytes: chain.bytes - hole.len() };
        if chain.bytes == 0 {
            chains.pop_front();
        } else {
            prefetch_all::<{ 2 * MIN_HOLE_BYTES }>(chain.first);
        }
        self.bytes -= hole.len();
        Some(hole)
    }

    #[inline]
    fn smallest_fitting(&mut self, size: usize) -> Option<&mut VecDeque<Chain>> {
        self.chains.get_mut(classes_that_fit(size))?.iter_mut().find(|chains| !chains.is_empty())
    }

    /// Moves a chain of the smallest holes that have `size` bytes to `other`, if there is one.
    pub fn lend(&mut self, size: usize, other: &mut Self) {
        let lent = classes_that_fit(size).find_map(|class| Some((class, self.chains[class].pop_front()?)));
        if let Some((class, chain)) = lent {
            self.bytes -= chain.bytes;
            other.bytes += chain.bytes;
            other.chains[class].push_back(chain);
        }
    }

    /// Takes over all of `other`'s holes.
    pub fn append(&mut self, other: &mut Self) {
        for (chains, more) in self.chains.iter_mut().zip(&mut other.chains) {
            chains.append(more);
        }
        self.bytes += std::mem::take(&mut other.bytes);
    }
}
