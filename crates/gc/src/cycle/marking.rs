//! Concurrent marking, by incremental update.
//!
//! The program may hide an unmarked object from the marker, by moving the reference to it into a root, a young object
//! or an old one that has been scanned. Each young collection sees all three, the last by its dirty card, and reports
//! what they refer to. So marking is complete if its work runs out within the pause of one. If that takes too long, the
//! pause ends and the next one tries again. What is promoted meanwhile is marked at once, so there is ever less to find.
//!
//! # Ordering
//! The barrier needs no fence, on aarch64 either. Cards are read only in pauses, and stopping a thread orders both its
//! store and its card mark before that. The marker may see a field's old value or its new one, and needs neither: the
//! card covers the new one. Whatever it reads of a tenured object but fields was written in a pause, or before the
//! release that published the object, with which its acquiring load of the reference pairs.

use std::time::{Duration, Instant};

use davit_layout::ObjRef;

use super::candidates::Census;
use super::references::References;
use crate::heap::State;
use crate::mark::{Marker, Scope, Trace};
use crate::work::{self, Parallelism, Stop};
use crate::young::Findings;
use crate::{CollectionKind, Heap, RootSet, Vm, object};

/// How many of the objects that young collections have reported are taken on in one step.
const REPORTS_PER_STEP: usize = 256;

pub struct Marking {
    scope: Scope,
    trace: Trace,
    reported: Vec<ObjRef>,
    grey: Vec<ObjRef>,
    reported_references: Vec<ObjRef>,
    reported_sets: Vec<&'static RootSet>,
    references: References,
    /// The next chunk of weak roots to vet.
    unvetted_roots: Option<usize>,
    census: Option<Census>,
    promoted_bytes: usize,
    /// Whether its work has run out since the last try to finish.
    awaits_pause: bool,
    /// How long the next try may take.
    time_to_finish: Duration,
}

/// The result of a marking.
pub struct Marked {
    pub found_bytes: usize,
    pub promoted_bytes: usize,
    pub census: Option<Census>,
}

impl Marking {
    /// A young collection follows, which reports the roots.
    pub fn begin(heap: &Heap, state: &State) -> Self {
        heap.roots().forget_reached_sets();
        let young_start = Some(state.spaces.young_start());
        Self {
            scope: Scope { model: state.model, soft_cutoff: state.soft_reference_cutoff(), young_start },
            trace: Trace::default(),
            reported: Vec::new(),
            grey: Vec::new(),
            reported_references: Vec::new(),
            reported_sets: Vec::new(),
            references: References::default(),
            unvetted_roots: Some(0),
            census: None,
            promoted_bytes: 0,
            awaits_pause: false,
            time_to_finish: heap.config.pause_goal.usual / 8,
        }
    }

    pub fn found_bytes(&self) -> usize {
        self.trace.marked_bytes
    }

    /// Nothing is marked while weak references are being cleared, since the marks say which of them are.
    pub fn is_clearing(&self) -> bool {
        self.references.is_clearing()
    }

    /// Follows each young collection.
    pub fn absorb_findings(
        &mut self,
        state: &State,
        mut findings: Findings,
        promoted_bytes: usize,
        compaction_goal: usize,
    ) {
        self.scope = Scope { model: state.model, young_start: Some(state.spaces.young_start()), ..self.scope };
        self.reported.append(&mut findings.reached);
        self.grey.append(&mut findings.grey);
        self.reported_references.append(&mut findings.references);
        self.reported_sets.append(&mut findings.root_sets);
        self.promoted_bytes += promoted_bytes;
        if compaction_goal > 0 && self.census.is_none() {
            self.census = Some(Census::new(state.spaces.old.span(), compaction_goal));
        }
    }

    /// Says whether all is done that can be without a pause.
    pub fn advance(&mut self, heap: &Heap, should_stop: Stop) -> bool {
        self.awaits_pause |= self.work(heap, heap.config.concurrent_parallelism(), should_stop);
        self.awaits_pause
    }

    fn work(&mut self, heap: &Heap, parallelism: Parallelism, should_stop: Stop) -> bool {
        let scope = self.scope;
        while self.is_clearing() {
            self.references.clear_some(heap, &scope, &mut self.reported);
            if should_stop() {
                return false;
            }
        }
        if !self.mark(heap, parallelism, should_stop) {
            return false;
        }
        while self.prepare_some(heap) {
            if should_stop() {
                return false;
            }
        }
        true
    }

    fn mark(&mut self, heap: &Heap, parallelism: Parallelism, should_stop: Stop) -> bool {
        let mut marker = Marker::new(heap, self.scope, std::mem::take(&mut self.trace));
        marker.reach_set(heap.roots().strong());
        for set in self.reported_sets.drain(..) {
            marker.reach_set(set);
        }
        for reference in self.reported_references.drain(..) {
            marker.scan_referent(reference, object::klass(reference));
        }
        let is_done = loop {
            let has_run_out = work::run_until(&mut marker, &heap.workers, parallelism, should_stop);
            if !has_run_out || self.reported.is_empty() && self.grey.is_empty() {
                break has_run_out;
            }
            for object in self.reported.drain(self.reported.len().saturating_sub(REPORTS_PER_STEP)..) {
                marker.reach(Some(object));
            }
            let batch = self.grey.len().saturating_sub(REPORTS_PER_STEP);
            self.grey[batch..].iter().for_each(|&object| heap.marks.prefetch(object));
            for object in self.grey.drain(batch..) {
                heap.marks.unmark_grey(object);
                marker.reach(Some(object));
            }
            if should_stop() {
                break false;
            }
        };
        self.trace = marker.trace;
        is_done
    }

    /// Does a step of what makes the last pause short. Says whether there was any.
    fn prepare_some(&mut self, heap: &Heap) -> bool {
        if self.references.sift_some(heap, &self.scope, &mut self.trace.discovered) {
            return true;
        }
        if let Some(first) = self.unvetted_roots {
            self.unvetted_roots = heap.roots().weak().vet(first, |object| !self.scope.is_unmarked(heap, object));
            return true;
        }
        self.census.as_mut().is_some_and(|census| census.count_some(heap))
    }

    /// The world is stopped, and a young collection has just reported.
    pub fn try_to_finish(&mut self, heap: &Heap, vm: &mut dyn Vm) -> Option<Marked> {
        if !std::mem::take(&mut self.awaits_pause) {
            return None;
        }
        let mut marker = Marker::new(heap, self.scope, std::mem::take(&mut self.trace));
        vm.visit_roots(CollectionKind::Concurrent, &mut marker);
        self.trace = marker.trace;
        let deadline = Instant::now() + self.time_to_finish;
        let should_stop = || Instant::now() >= deadline;
        let parallelism = heap.config.parallelism();
        if !self.work(heap, parallelism, &should_stop) {
            self.time_to_finish += self.time_to_finish / 2;
            return None;
        }
        if !std::mem::replace(&mut self.trace.discovered.phantom_only, true) {
            self.references.begin_clearing(heap);
            if !self.work(heap, parallelism, &should_stop) {
                return None;
            }
        }
        self.references.finish(heap, &self.scope);
        heap.roots().weak().clear_dead(|object| !self.scope.is_unmarked(heap, object));
        Some(Marked {
            found_bytes: self.found_bytes(),
            promoted_bytes: self.promoted_bytes,
            census: self.census.take(),
        })
    }

    pub fn abandon(&mut self, heap: &Heap) {
        self.references.abandon(heap, &self.scope);
    }
}
