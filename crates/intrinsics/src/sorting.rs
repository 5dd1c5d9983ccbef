//! The parts of `Arrays.sort` for wide primitives that are short enough to sort without a poll.
//!
//! The JDK partitions a longer range itself, and comes here with the pieces. By then it has moved NaNs out of the way and
//! made every zero positive.

use davit_runtime::Obj;
use smallvec::SmallVec;

use crate::words::Array;

/// This many take a millisecond or two.
const MOST_ELEMENTS: usize = 1 << 17;
/// A parallel sort shares out what is longer than this.
const MOST_PARALLEL_ELEMENTS: usize = 4 << 10;
/// A range that begins with a run of this length may be a few runs in all, which the JDK merges in linear time.
const LONG_RUN: usize = 16;

/// `key` makes bits compare as their values do, and is its own inverse.
fn sort<T: Copy + Ord>(
    sorter: Option<Obj<'_>>,
    array: Array<T>,
    low: usize,
    high: usize,
    key: impl Fn(T) -> T,
) -> Option<()> {
    // SAFETY: this is the only slice that the leaf takes.
    let elements = unsafe { array.all_mut() }.get_mut(low..high)?;
    if elements.len() > if sorter.is_some() { MOST_PARALLEL_ELEMENTS } else { MOST_ELEMENTS } {
        return None;
    }
    if elements.len() > LONG_RUN * LONG_RUN {
        let start = || elements[..LONG_RUN].iter().map(|&element| key(element));
        if start().is_sorted() || start().rev().is_sorted() {
            return None;
        }
    }
    // The library's sort may panic if another thread changes what it compares, so it works on a copy.
    let mut keys: SmallVec<[T; 64]> = elements.iter().map(|&element| key(element)).collect();
    keys.sort_unstable();
    for (element, &sorted) in elements.iter_mut().zip(&keys) {
        *element = key(sorted);
    }
    Some(())
}

macro_rules! sorts {
    ($($name:ident: $bits:ty, $key:expr;)*) => {$(
        pub fn $name(sorter: Option<Obj<'_>>, array: Array<$bits>, _depth: i32, low: usize, high: usize) -> Option<()> {
            sort(sorter, array, low, high, $key)
        }
    )*};
}

sorts! {
    ints: i32, |bits| bits;
    longs: i64, |bits| bits;
    floats: i32, |bits| bits ^ (bits >> 31 & i32::MAX);
    doubles: i64, |bits| bits ^ (bits >> 63 & i64::MAX);
}
