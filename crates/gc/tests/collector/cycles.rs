//! Cycles, with the program changing the heap between any two of their steps.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use davit_gc::{Cause, CollectionKind, Config, YoungRole};
use davit_layout::klass::Shape;
use davit_layout::{NarrowKlass, NarrowRef, ObjRef};

use crate::mock::*;
use crate::{MEGABYTE, id_of, take_pending};

const SLOTS: u32 = 6000;

/// Chains of nodes that hang from a table, and a model of them. The table is root 0, and root 1 carries a chain.
struct Graph {
    vm: Mock,
    node: NarrowKlass,
    random: Random,
    slots: Vec<Option<u32>>,
    carried: Option<u32>,
    /// The next node of each, by id.
    links: Vec<Option<u32>>,
    has_barrier: bool,
}

impl Graph {
    fn new(config: Config, seed: u64, has_barrier: bool) -> Self {
        let mut vm = Mock::new(config);
        let [node, array] = [Shape::Instance, Shape::ReferenceArray].map(|shape| vm.define(shape, None));
        let table = vm.new_array(array, SLOTS);
        vm.threads.roots.extend([table, None]);
        let (slots, links) = (vec![None; SLOTS as usize], Vec::new());
        let mut graph = Self { vm, node, random: Random(seed), slots, carried: None, links, has_barrier };
        (0..5 * SLOTS).for_each(|index| graph.push(index % SLOTS));
        graph.vm.pause(Cause::Explicit);
        graph
    }

    fn push(&mut self, slot: u32) {
        let (object, id) = (self.vm.new_instance(self.node), self.links.len() as u32);
        write(object, ID, id);
        self.vm.store(object, LEFT, load(self.vm.root(0), element(slot)));
        self.vm.store(self.vm.root(0), element(slot), Some(object));
        self.links.push(self.slots[slot as usize].replace(id));
    }

    /// Exchanges the carried chain for the tail of another, which is how a program hides an object from the marker.
    fn exchange(&mut self, slot: u32) {
        let Some(head) = load(self.vm.root(0), element(slot)) else { return };
        let carried = std::mem::replace(&mut self.vm.threads.roots[1], load(head, LEFT));
        if self.has_barrier {
            self.vm.store(head, LEFT, carried);
        } else {
            write(head, LEFT, NarrowRef::encode(carried));
        }
        std::mem::swap(&mut self.carried, &mut self.links[read::<u32>(head, ID) as usize]);
    }

    fn mutate(&mut self) {
        let slot = self.random.below(SLOTS);
        match self.random.below(if self.has_barrier { 16 } else { 1 }) {
            0..8 => self.exchange(slot),
            8..15 => self.push(slot),
            _ => {
                self.vm.store(self.vm.root(0), element(slot), None);
                self.slots[slot as usize] = None;
            }
        }
    }

    fn assert_matches_model(&self) {
        let heads = (0..SLOTS).map(|slot| load(self.vm.root(0), element(slot))).chain([self.vm.threads.roots[1]]);
        for (head, &id) in heads.zip(self.slots.iter().chain([&self.carried])) {
            let actual =
                std::iter::successors(head, |&object| load(object, LEFT)).map(|object| read::<u32>(object, ID));
            assert!(actual.eq(std::iter::successors(id, |&id| self.links[id as usize])));
        }
    }

    fn mutate_through_cycles(&mut self, cycles: usize) {
        while self.vm.count(CollectionKind::Concurrent) < cycles {
            if !self.vm.step() {
                self.vm.heap.request_cycle(Cause::Idle, 0);
            }
            (0..self.random.below(100)).for_each(|_| self.mutate());
            if self.random.below(40) == 0 {
                self.vm.pause(Cause::Cycle);
            }
        }
        self.assert_matches_model();
    }
}

#[test]
fn mutation_between_the_steps_of_a_cycle_loses_nothing() {
    for seed in 0..6 {
        let threads = 1 + seed as usize % 3;
        let config = Config { stress: seed % 2 == 0, threads, concurrent_threads: threads, ..heap_of(40) };
        let mut graph = Graph::new(config, seed, true);
        graph.mutate_through_cycles(8);
        assert!(graph.vm.threads.collections.iter().any(|collection| collection.role == Some(YoungRole::Mixed)));
    }
}

#[test]
#[should_panic(expected = "was missed by marking")]
fn without_the_barrier_marking_misses_objects() {
    Graph::new(heap_of(40), 0, false).mutate_through_cycles(1);
}

#[test]
fn a_cycle_on_another_thread_loses_nothing() {
    let mut graph = Graph::new(Config { stress: true, threads: 2, concurrent_threads: 2, ..heap_of(40) }, 7, true);
    let (heap, is_over) = (graph.vm.heap.clone(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                heap.advance_cycle(|| false);
                std::thread::yield_now();
            }
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            while graph.vm.count(CollectionKind::Concurrent) < 12 {
                graph.mutate();
            }
        }));
        is_over.store(true, Relaxed);
        outcome.unwrap();
    });
    graph.assert_matches_model();
}

#[test]
fn a_full_collection_may_come_at_any_step() {
    for steps in (0..200).step_by(7) {
        let mut graph = Graph::new(Config { stress: true, ..heap_of(40) }, steps, true);
        for _ in 0..steps {
            graph.vm.step();
            graph.mutate();
        }
        graph.vm.collect(Cause::Explicit);
        graph.vm.cycle(Cause::Occupancy);
        graph.assert_matches_model();
    }
}

fn heap_of(megabytes: usize) -> Config {
    Config::with_max_size(megabytes * MEGABYTE)
}

#[test]
fn weak_references_seem_to_be_cleared_all_at_once() {
    const REFERENCES: u32 = 20_000;
    // With no time to spare in its pauses, the cycle has to clear between them.
    let pause_goal = davit_gc::PauseGoal::strict(std::time::Duration::from_micros(100));
    let mut vm = Mock::new(Config { pause_goal, ..heap_of(40) });
    let [node, weak, array] =
        [Shape::Instance, Shape::WeakReference, Shape::ReferenceArray].map(|shape| vm.define(shape, None));
    let table = vm.new_array(array, REFERENCES);
    vm.threads.roots.push(table);
    let referents = [vm.new_rooted(node), vm.new_rooted(node)];
    for index in 0..REFERENCES {
        let reference = vm.new_instance(weak);
        vm.store(reference, REFERENCE.referent, Some(vm.root(referents[index as usize % 2])));
        vm.store(vm.root(0), element(index), Some(reference));
    }
    vm.pause(Cause::Explicit);
    vm.threads.roots.pop();
    vm.heap.request_cycle(Cause::Occupancy, 0);

    let references = |vm: &Mock, first| -> Vec<ObjRef> {
        (first..REFERENCES).step_by(2).filter_map(|index| load(vm.root(0), element(index))).collect()
    };
    let mut has_seen_partial_clearing = false;
    while vm.step() {
        let get = |reference| match load(reference, REFERENCE.discovered) {
            None => load(reference, REFERENCE.referent),
            Some(_) => vm.heap.checked_referent(|| load(reference, REFERENCE.referent).map(live)).map(|it| it.raw()),
        };
        assert!(references(&vm, 0).into_iter().all(|reference| get(reference) == Some(vm.root(referents[0]))));
        assert_eq!(references(&vm, 1).into_iter().map(get).collect::<HashSet<_>>().len(), 1);
        let fields: HashSet<_> = references(&vm, 1).into_iter().map(|each| load(each, REFERENCE.referent)).collect();
        has_seen_partial_clearing |= fields.len() == 2;
    }
    assert!(has_seen_partial_clearing);
    assert_eq!(take_pending(&vm), references(&vm, 1).into_iter().collect());
}

#[test]
fn a_referent_that_is_taken_during_marking_stays() {
    let mut vm = Mock::new(heap_of(40));
    let [node, weak] = [Shape::Instance, Shape::WeakReference].map(|shape| vm.define(shape, None));
    let [reference, referent] = [weak, node].map(|klass| vm.new_rooted(klass));
    write(vm.root(referent), ID, 9);
    vm.store(vm.root(reference), REFERENCE.referent, Some(vm.root(referent)));
    vm.pause(Cause::Explicit);
    vm.threads.roots[referent] = None;
    vm.heap.request_cycle(Cause::Occupancy, 0);
    vm.pause(Cause::Cycle);
    vm.heap.advance_cycle(|| false);
    vm.threads.roots[referent] = load(vm.root(reference), REFERENCE.referent);
    while vm.step() {}
    assert_eq!(id_of(load(vm.root(reference), REFERENCE.referent)), Some(9));
    assert_eq!((load(vm.root(reference), REFERENCE.discovered), vm.heap.has_pending_references()), (None, false));
}

#[test]
fn a_referent_that_is_promoted_during_marking_stays_with_its_neighbours() {
    let mut vm = Mock::new(heap_of(40));
    let [ints, weak] = [Shape::PrimitiveArray, Shape::WeakReference].map(|shape| vm.define(shape, None));
    vm.heap.request_cycle(Cause::Occupancy, 0);
    vm.pause(Cause::Cycle);
    let arrays = [50; 20].map(|length| vm.new_array(ints, length));
    vm.threads.roots.extend(arrays);
    let reference = vm.new_rooted(weak);
    vm.store(vm.root(reference), REFERENCE.referent, arrays[0]);
    vm.pause(Cause::Explicit);
    while vm.step() {}
    assert_eq!(vm.heap.usage().used(), 20 * 216 + INSTANCE_SIZE as usize);
}

#[test]
fn a_reference_that_is_marked_before_it_is_constructed_is_still_processed() {
    for shape in [Shape::WeakReference, Shape::FinalReference, Shape::PhantomReference] {
        let mut vm = Mock::new(heap_of(40));
        let [node, class] = [Shape::Instance, shape].map(|shape| vm.define(shape, None));
        let [holder, referent] = [node, node].map(|klass| vm.new_rooted(klass));
        vm.store(vm.root(holder), LEFT, Some(vm.root(referent)));
        vm.pause(Cause::Explicit);
        vm.threads.roots.pop();
        vm.heap.request_cycle(Cause::Occupancy, 0);
        let reference = vm.new_rooted(class);
        vm.pause(Cause::Explicit);
        let referent = load(vm.root(holder), LEFT);
        vm.store(vm.root(holder), LEFT, None);
        for _ in 0..2 {
            vm.store(vm.root(reference), REFERENCE.referent, referent);
            vm.pause(Cause::Cycle);
        }
        while vm.step() {}
        let kept = referent.filter(|_| shape == Shape::FinalReference);
        assert_eq!(load(vm.root(reference), REFERENCE.referent), kept);
        assert_eq!(vm.heap.take_pending_references(), Some(vm.root(reference)));
        assert_eq!(load(vm.root(reference), REFERENCE.discovered), None);
    }
}

#[test]
fn ever_larger_objects_find_room_among_old_ones_without_a_full_collection() {
    const LIVE_BYTES: usize = 24 * MEGABYTE;
    let mut vm = Mock::new(heap_of(64));
    let [ints, array] = [Shape::PrimitiveArray, Shape::ReferenceArray].map(|shape| vm.define(shape, None));
    let table = vm.new_array(array, 50_000);
    vm.threads.roots.push(table);
    let (mut random, mut kept, mut live_bytes) = (Random(3), Vec::new(), 0);
    let mut free_slots = Vec::from_iter(0..50_000);
    for length in [150, 1000, 8000, 50_000] {
        for _ in 0..2 * LIVE_BYTES / (4 * length as usize) {
            while live_bytes > LIVE_BYTES {
                let (slot, length): (u32, u32) = kept.swap_remove(random.below(kept.len() as u32) as usize);
                let object = load(vm.root(0), element(slot)).unwrap();
                assert_eq!(read::<u32>(object, element(length - 1)), slot);
                vm.store(vm.root(0), element(slot), None);
                live_bytes -= 4 * length as usize;
                free_slots.push(slot);
            }
            let (object, slot) = (vm.new_array(ints, length), free_slots.pop().unwrap());
            write(object.unwrap(), element(length - 1), slot);
            vm.store(vm.root(0), element(slot), object);
            kept.push((slot, length));
            live_bytes += 4 * length as usize;
            vm.step();
        }
    }
    let log = Vec::from_iter(vm.threads.collections.iter().map(ToString::to_string)).join("\n");
    assert!(!log.contains("Full") && log.contains("Mixed"), "{log}");
}
