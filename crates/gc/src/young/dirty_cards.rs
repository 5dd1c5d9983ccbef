//! Finding the old fields that have been written since the last collection.
//!
//! This ends before anything is copied, since a copy may go to a hole in a card that is being walked.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::card;
use davit_layout::klass::Shape;
use davit_platform::memory::{prefetch, prefetch_all};
use smallvec::SmallVec;

use super::scavenger::Scavenger;
use crate::object;
use crate::old::{OldObjects, YoungLarge};
use crate::work::{self, Worker};

/// Workers take the old generation's cards this many bytes of heap at a time.
const STRIPE_BYTES: usize = 2 << 20;
/// A run of dirty cards is fetched from memory this many runs before it is read.
const RUNS_AHEAD: usize = 3;
/// About as many cards are scanned in the time of a step of tracing.
const CARDS_PER_STEP: usize = 16;

/// Cleans the cards of `addresses`, and gives `scavenger` the fields that were in dirty ones.
pub fn scan(scavenger: &mut Scavenger, addresses: Range<usize>) {
    let old = scavenger.old_objects();
    for large in old.young_large.iter().filter(|large| large.is_ready) {
        set_written_fields_aside(old, large);
    }
    let next_stripe = AtomicUsize::new(addresses.start);
    let scan_next_stripe = |scavenger: &mut Scavenger| {
        let start = next_stripe.fetch_add(STRIPE_BYTES, Relaxed);
        (start < addresses.end).then(|| scan_stripe(scavenger, start..addresses.end.min(start + STRIPE_BYTES)))
    };
    let parallelism = old.heap.config.parallelism();
    let mut scanned_cards = 0;
    while scanned_cards < parallelism.solo_steps * CARDS_PER_STEP {
        let Some(cards) = scan_next_stripe(scavenger) else { return };
        scanned_cards += cards + 1;
    }
    let scan_the_rest = |scavenger: &mut Scavenger| while scan_next_stripe(scavenger).is_some() {};
    work::with_helpers(scavenger, &old.heap.workers, parallelism.threads, scan_the_rest, scan_the_rest);
}

fn set_written_fields_aside(old: &OldObjects, large: &YoungLarge) {
    let (object, Range { start, end }) = (large.object(), large.addresses.clone());
    let klass = object::klass(object);
    if klass.shape == Shape::PrimitiveArray {
        return;
    }
    // The cards at its ends are shared with its neighbours, and so are left as they are.
    let own_cards = start.next_multiple_of(card::BYTES)..end & !(card::BYTES - 1);
    let mut written = large.written.lock();
    for run in old.heap.cards().take_dirty_runs(own_cards.clone()).chain([start..own_cards.start, own_cards.end..end]) {
        old.model.all_fields(object, klass, |fields| written.push(fields.within(&run)));
    }
}

/// Returns how many cards were dirty.
fn scan_stripe(scavenger: &mut Scavenger, stripe: Range<usize>) -> usize {
    let old = scavenger.old_objects();
    let fetch = |run: &Range<usize>| {
        prefetch(old.first_address(run));
        prefetch_all::<{ card::BYTES }>(run.start);
    };
    let mut runs = SmallVec::<[_; 64]>::new();
    for run in old.heap.cards().take_dirty_runs(stripe) {
        old.heap.starts.prefetch(run.start);
        runs.push(run);
    }
    runs.iter().take(RUNS_AHEAD).for_each(fetch);
    for (index, run) in runs.iter().enumerate() {
        if let Some(later_run) = runs.get(index + RUNS_AHEAD) {
            fetch(later_run);
        }
        for (object, klass) in old.in_cards(run) {
            old.model.strong_fields(
                object,
                klass,
                #[inline(always)]
                |fields| scavenger.scan(fields.within(run)),
            );
            if object::is_reference(klass) && run.contains(&old.model.referent(object).address()) {
                scavenger.scan_old_referent(object);
            }
        }
    }
    runs.iter().map(|run| run.len() / card::BYTES).sum()
}
