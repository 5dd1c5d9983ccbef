//! Incremental compaction: which sparse regions to empty, and the cards that refer to each.
//!
//! To evacuate a region is to dirty those cards, and to have a young collection move the objects that start in it. The
//! highest region goes first. Its last object may reach into the next, and nothing may be allocated in a candidate.

use std::cmp::Reverse;
use std::ops::Range;

use davit_layout::mark::AGE;
use davit_layout::{ObjRef, card};

use crate::Heap;
use crate::heap::State;
use crate::object::{self, Field};
use crate::old::{OldObjects, REGION_BYTES, Status};
use crate::spaces::Spaces;
use crate::young::promotion;

/// A region to which more cards refer would take too long to evacuate.
const MAX_CARDS: usize = 8192;

/// About how many bytes of objects and cards a collection gets through in a quarter of a millisecond.
const BYTES_PER_GOAL_MILLISECOND: usize = 256 << 10;

/// Candidates are chosen in windows of adjacent regions, so that they leave extents of some size. These are the bounds.
const WINDOW_BYTES: Range<usize> = 1 << 20..4 << 20;

/// The live bytes of each region, as marking had found them shortly before it ended.
pub struct Census {
    span: Range<usize>,
    live: Vec<usize>,
    /// How many bytes compaction should gain.
    goal: usize,
}

impl Census {
    pub fn new(span: Range<usize>, goal: usize) -> Self {
        Self { span, live: Vec::new(), goal }
    }

    /// Counts a region, and says whether there was one left.
    pub fn count_some(&mut self, heap: &Heap) -> bool {
        let region = self.region(self.live.len());
        let is_whole = region.end <= self.span.end;
        if is_whole {
            self.live.push(heap.marks.live_in(region));
        }
        is_whole
    }

    fn region(&self, index: usize) -> Range<usize> {
        let start = self.span.start + index * REGION_BYTES;
        start..start + REGION_BYTES
    }
}

/// For each region up to the highest candidate: if it is one, the numbers of the cards that refer to it. A card may be
/// listed more than once.
#[derive(Default)]
pub struct Candidates(Vec<Option<Vec<u32>>>);

/// What one young collection empties.
#[derive(Default)]
pub struct Evacuated {
    /// Each region's start, and the addresses of the objects and gaps that start in it.
    regions: Vec<(usize, Range<usize>)>,
    bytes: usize,
}

impl Evacuated {
    pub fn is_empty(&self) -> bool {
        self.regions.is_empty()
    }

    pub fn free(self, heap: &Heap, spaces: &mut Spaces) {
        spaces.old.used -= self.bytes;
        for (region, addresses) in self.regions {
            heap.regions.set(region, Status::Tenured);
            heap.poison_if_asked(addresses.clone());
            spaces.old.free(addresses);
        }
    }
}

impl Candidates {
    /// Takes the sparsest windows, which are large enough for `request` bytes. Sweeping has yet to begin.
    pub fn choose(heap: &Heap, spaces: &mut Spaces, census: &Census, request: usize) -> Self {
        let window_bytes = (heap.max_size() / 256).clamp(WINDOW_BYTES.start, WINDOW_BYTES.end).max(2 * request);
        let window_regions = if heap.config.stress { 2 } else { window_bytes.div_ceil(REGION_BYTES) };
        let is_movable = |&index: &usize| {
            let region = census.region(index);
            let overlaps = |other: &Range<usize>| other.start < region.end && region.start < other.end;
            census.live[index] > 0
                && (census.live[index] < REGION_BYTES || heap.config.stress)
                && region.end <= spaces.old.top
                && !spaces.young_large.iter().any(|large| overlaps(&large.addresses))
        };
        let mut windows = Vec::new();
        for first in (0..census.live.len()).step_by(window_regions) {
            let regions = Vec::from_iter((first..census.live.len().min(first + window_regions)).filter(is_movable));
            let live: usize = regions.iter().map(|&index| census.live[index]).sum();
            let sixteenths = (16 * live).checked_div(regions.len() * REGION_BYTES);
            windows.extend(
                sixteenths.filter(|&share| share < 12 || heap.config.stress).map(|share| (share, regions, live)),
            );
        }
        // Among equals the highest go first, so that they join up with each other and with the wilderness.
        windows.sort_by_key(|(share, regions, _)| (*share, Reverse(regions[0])));

        // A candidate's own free memory is of no use until it is evacuated, so half of all that is free stays outside.
        let free = (spaces.old.end - spaces.old.start).saturating_sub(spaces.old.used);
        let (mut candidates, mut gain) = (Self::default(), 0);
        for (_, regions, live) in windows {
            if gain >= census.goal.min(free / 2) {
                break;
            }
            gain += if heap.config.stress { REGION_BYTES } else { regions.len() * REGION_BYTES - live };
            for index in regions {
                let region = census.region(index);
                heap.regions.set(region.start, Status::Candidate);
                spaces.old.withhold(region);
                candidates.0.resize(candidates.0.len().max(index + 1), None);
                candidates.0[index] = Some(Vec::new());
            }
        }
        candidates
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn remove(&mut self, index: usize) -> Vec<u32> {
        let cards = self.0[index].take().unwrap_or_default();
        while self.0.pop_if(|last| last.is_none()).is_some() {}
        cards
    }

    /// Notes a field that refers to an object which was a candidate when the field was read.
    pub fn remember(&mut self, heap: &Heap, target: ObjRef, field: Field) {
        let start = heap.memory.start();
        let index = (target.address() - start) / REGION_BYTES;
        let Some(Some(cards)) = self.0.get_mut(index) else { return };
        let card = ((field.address() - start) / card::BYTES) as u32;
        if cards.last() != Some(&card) {
            cards.push(card);
        }
        if cards.len() > 2 * MAX_CARDS {
            cards.sort_unstable();
            cards.dedup();
            if cards.len() > MAX_CARDS {
                heap.regions.set(target.address(), Status::Tenured);
                self.remove(index);
            }
        }
    }

    /// Prepares as many regions as a pause has time and room for. One with a large or a pinned object stays as it is.
    pub fn take_some(&mut self, heap: &Heap, state: &State, pinned: &[ObjRef], is_urgent: bool) -> Evacuated {
        let State { spaces, policy, model, .. } = state;
        let room = promotion::bytes_for(policy.spare_room(spaces, spaces.eden.used().len()), 0);
        let milliseconds = heap.config.pause_goal.usual.as_millis() as usize * if is_urgent { 3 } else { 1 };
        let budget = if heap.config.stress { 1 } else { (milliseconds * BYTES_PER_GOAL_MILLISECOND).max(1) };
        let old = OldObjects { heap, model: *model, young_large: &[], unswept_start: usize::MAX };
        let size = |object| model.size(object, object::klass(object));
        // No gap reaches across the border of a candidate, but an object may.
        let first_start = |border: usize| match heap.starts.get(border).filter(|_| border < spaces.old.top) {
            Some(object) if object.address() < border => object.address() + size(object),
            _ => border,
        };
        let (mut evacuated, mut cost) = (Evacuated::default(), 0);
        while cost < budget
            && let Some(index) = self.0.len().checked_sub(1)
        {
            let region = spaces.old.start + index * REGION_BYTES;
            let addresses = first_start(region)..first_start(region + REGION_BYTES);
            let objects = Vec::from_iter(old.starting_in(addresses.clone()).map(|(object, _)| object));
            let must_stay = |object: &ObjRef| size(*object) >= REGION_BYTES || pinned.binary_search(object).is_ok();
            let bytes: usize = objects.iter().map(|&object| size(object)).sum();
            if evacuated.bytes + bytes > room && (!evacuated.is_empty() || !spaces.eden.used().is_empty()) {
                break;
            }
            let mut cards = self.remove(index);
            if bytes > room || addresses.is_empty() || objects.iter().any(must_stay) {
                heap.regions.set(region, Status::Tenured);
                continue;
            }
            // The greatest age keeps them from being copied to a survivor space.
            for object in objects {
                object::set_mark_word(object, object::mark_word(object).with(AGE, AGE.max()));
            }
            cards.retain(|&card| !heap.cards().is_dirty(spaces.old.start + card as usize * card::BYTES));
            for &card in &cards {
                heap.cards().dirty(spaces.old.start + card as usize * card::BYTES);
            }
            heap.regions.set(region, Status::Evacuating);
            cost += bytes + cards.len() * card::BYTES;
            evacuated.bytes += bytes;
            evacuated.regions.push((region, addresses));
        }
        evacuated
    }

    pub fn abandon(&mut self, heap: &Heap) {
        for (index, _) in self.0.drain(..).enumerate().filter(|(_, cards)| cards.is_some()) {
            heap.regions.set(heap.memory.start() + index * REGION_BYTES, Status::Tenured);
        }
    }
}
