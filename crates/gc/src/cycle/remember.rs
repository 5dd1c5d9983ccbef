//! Finds the fields of marked objects that refer to candidates. Young collections report those that change later.

use std::ops::Range;

use davit_platform::memory::prefetch;

use super::candidates::Candidates;
use crate::Heap;
use crate::heap::State;
use crate::object::{self, Fields, ObjectModel};
use crate::old::{REGION_BYTES, Status, region_of};

/// How far ahead the walk prefetches. Each object's size leads to the next, so it would otherwise wait at every step.
const LOOKAHEAD_BYTES: usize = 1 << 10;

pub struct Remember {
    model: ObjectModel,
    /// The objects that start here have yet to be scanned. It starts at a region.
    rest: Range<usize>,
    /// What is left of long arrays.
    runs: Vec<Fields>,
}

impl Remember {
    pub fn begin(state: &State) -> Self {
        Self { model: state.model, rest: state.spaces.old.span(), runs: Vec::new() }
    }

    /// Scans a region's objects or a piece of an array, and says whether there was anything left.
    pub fn step(&mut self, heap: &Heap, candidates: &mut Candidates) -> bool {
        let Self { model, rest, runs } = self;
        let unfinished = runs.pop();
        let mut scan = |mut fields: Fields| {
            runs.extend(fields.split_off_excess());
            for field in fields {
                if let Some(target) = field.get()
                    && heap.regions.status(target) == Status::Candidate
                {
                    candidates.remember(heap, target, field);
                }
            }
        };
        if let Some(fields) = unfinished {
            scan(fields);
            return true;
        }
        if rest.start >= rest.end {
            return false;
        }
        let end = rest.end.min(region_of(rest.start) + REGION_BYTES);
        let mut address = first_start(heap, model, std::mem::replace(&mut rest.start, end));
        while let Some(start) = heap.marks.next_marked(address..end) {
            let object = object::at(start);
            prefetch(start + LOOKAHEAD_BYTES);
            let klass = object::klass(object);
            model.all_fields(object, klass, &mut scan);
            address = start + model.size(object, klass);
        }
        true
    }
}

/// The end of the marked object that reaches into `region`, or else the region's start.
fn first_start(heap: &Heap, model: &ObjectModel, region: usize) -> usize {
    if !heap.marks.is_marked(object::at(region)) {
        return region;
    }
    let object = heap.starts.object_at(region);
    if object.address() == region { region } else { object.address() + model.size(object, object::klass(object)) }
}
