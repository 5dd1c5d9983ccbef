mod cycles;
mod in_place;
mod mock;

use std::collections::HashSet;

use davit_gc::{Cause, CollectionKind, Config};
use davit_layout::klass::Shape;
use davit_layout::{MarkWord, ObjRef, mark};
use mock::*;

const MEGABYTE: usize = 1 << 20;

fn small_heap() -> Mock {
    Mock::new(Config::with_max_size(8 * MEGABYTE))
}

fn id_of(object: Option<ObjRef>) -> Option<u32> {
    object.map(|object| read(object, ID))
}

#[test]
fn a_mutating_graph_matches_its_model() {
    const SLOTS: u32 = 40_000;
    for (stress, threads) in [(false, 1), (true, 1), (false, 2), (true, 4)] {
        let mut vm = Mock::new(Config { stress, threads, ..Config::with_max_size(12 * MEGABYTE) });
        let [node, array] = [Shape::Instance, Shape::ReferenceArray].map(|shape| vm.define(shape, None));
        let table = vm.new_array(array, SLOTS);
        vm.threads.roots.push(table);
        let (mut slots, mut children) = (vec![None; SLOTS as usize], Vec::new());
        let mut random = Random(1);
        for id in 0..500_000 {
            let object = vm.new_instance(node);
            write(object, ID, id);
            write(object, 0, MarkWord(0).with(mark::HASH, id));
            children.push([None, None]);
            let slot = random.below(SLOTS);
            match load(vm.root(0), element(slot)) {
                Some(parent) if random.below(2) == 0 => {
                    let side = random.below(2);
                    vm.store(parent, LEFT + 4 * side, Some(object));
                    children[read::<u32>(parent, ID) as usize][side as usize] = Some(id);
                }
                _ => {
                    vm.store(vm.root(0), element(slot), Some(object));
                    slots[slot as usize] = Some(id);
                }
            }
        }
        for (slot, &expected) in slots.iter().enumerate() {
            let object = load(vm.root(0), element(slot as u32));
            assert_eq!(id_of(object), expected);
            let (Some(object), Some(id)) = (object, expected) else { continue };
            assert_eq!(read::<MarkWord>(object, 0).get(mark::HASH), id);
            assert_eq!([LEFT, RIGHT].map(|side| id_of(load(object, side))), children[id as usize]);
        }
        let kinds: HashSet<_> = vm.threads.collections.iter().map(|each| each.kind == CollectionKind::Full).collect();
        assert_eq!(kinds.len(), 2, "both kinds of collection ran");
    }
}

#[test]
fn threads_that_race_for_an_object_copy_it_once() {
    const SHARED: u32 = 600;
    const SLOTS: u32 = 50 * SHARED;
    let mut vm = Mock::new(Config { stress: true, threads: 4, ..Config::with_max_size(32 * MEGABYTE) });
    let [node, array, ints] =
        [Shape::Instance, Shape::ReferenceArray, Shape::PrimitiveArray].map(|shape| vm.define(shape, None));
    let table = vm.new_array(array, SLOTS);
    vm.threads.roots.push(table);
    for round in 0..30 {
        for index in 0..SHARED {
            // Some are too large for a worker's buffer.
            let object = vm.new_array(ints, if index % 50 == 0 { 3000 } else { 1 + index % 90 });
            write(object.unwrap(), element(0), round * SHARED + index);
            for slot in (index..SLOTS).step_by(SHARED as usize) {
                vm.store(vm.root(0), element(slot), object);
            }
        }
        if round % 10 == 9 {
            vm.collect(Cause::Explicit)
        } else {
            _ = vm.collect_any(node)
        }
        let at = |slot| load(vm.root(0), element(slot)).unwrap();
        assert!((0..SLOTS).all(|slot| at(slot) == at(slot % SHARED)));
        assert!((0..SHARED).all(|index| read::<u32>(at(index), element(0)) == round * SHARED + index));
    }
}

#[test]
fn stress_spaces_its_full_collections_by_the_live_data() {
    let young_collections_beside = |megabytes: usize| {
        let mut vm = Mock::new(Config { stress: true, ..Config::with_max_size(128 * MEGABYTE) });
        let [node, ints] = [Shape::Instance, Shape::PrimitiveArray].map(|shape| vm.define(shape, None));
        let live = vm.new_array(ints, (megabytes * MEGABYTE / 4) as u32);
        vm.threads.roots.push(live);
        vm.collect(Cause::Explicit);
        std::iter::repeat_with(|| vm.collect_any(node)).take_while(|&kind| kind != CollectionKind::Full).count()
    };
    assert_eq!(young_collections_beside(1), 63);
    assert_eq!(young_collections_beside(36), 319);
}

#[test]
fn one_array_can_fill_nearly_the_whole_heap() {
    let mut vm = small_heap();
    let ints = vm.define(Shape::PrimitiveArray, None);
    for _ in 0..3 {
        let array = vm.new_array(ints, (7 * MEGABYTE / 4) as u32).unwrap();
        write(array, element(1 << 20), -1);
    }
    assert_eq!(vm.new_array(ints, (2 * MEGABYTE) as u32), None);
}

#[test]
fn a_full_heap_gives_up_promptly_and_recovers() {
    let mut vm = small_heap();
    let node = vm.define(Shape::Instance, None);
    let list = vm.new_rooted(node);
    while let Some(object) = vm.allocate(node, INSTANCE_SIZE as usize) {
        vm.store(object, LEFT, Some(vm.root(list)));
        vm.threads.roots[list] = Some(object);
    }
    assert!(vm.heap.usage().used() > 8 * MEGABYTE / 100 * 97);
    assert!(vm.threads.collections.len() < 60);
    vm.threads.roots.clear();
    for _ in 0..400_000 {
        vm.new_instance(node);
    }
    assert!(vm.heap.usage().old.used < MEGABYTE);
}

/// Makes a rooted reference of each shape to one unrooted object, and returns the references' indices.
fn refer_to_garbage<const N: usize>(vm: &mut Mock, shapes: [Shape; N]) -> [usize; N] {
    let references = shapes.map(|shape| vm.define(shape, None)).map(|klass| vm.new_rooted(klass));
    let node = vm.define(Shape::Instance, None);
    let referent = vm.new_instance(node);
    write(referent, ID, 77);
    for index in references {
        vm.store(vm.root(index), REFERENCE.referent, Some(referent));
    }
    references
}

fn take_pending(vm: &Mock) -> HashSet<ObjRef> {
    std::iter::successors(vm.heap.take_pending_references(), |&each| load(each, REFERENCE.discovered)).collect()
}

#[test]
fn references_are_processed_from_strongest_to_weakest() {
    for kind in [CollectionKind::Young, CollectionKind::Full, CollectionKind::Concurrent] {
        let mut vm = small_heap();
        let node = vm.define(Shape::Instance, None);
        let collect = |vm: &mut Mock| match kind {
            CollectionKind::Young => vm.collect_young(node),
            CollectionKind::Full => vm.collect(Cause::Explicit),
            CollectionKind::Concurrent => vm.cycle(Cause::Occupancy),
        };
        let shapes = [Shape::WeakReference, Shape::FinalReference, Shape::PhantomReference];
        let references @ [weak, finalizer, phantom] = refer_to_garbage(&mut vm, shapes);
        let referent = load(vm.root(weak), REFERENCE.referent);
        let weak_root = davit_gc::Global::new(vm.heap.roots().weak(), referent.map(mock::live));
        if kind == CollectionKind::Concurrent {
            vm.threads.roots.push(referent);
            vm.pause(Cause::Explicit);
            vm.threads.roots.pop();
        }
        let referents = |vm: &Mock| references.map(|index| id_of(load(vm.root(index), REFERENCE.referent)));

        collect(&mut vm);
        assert_eq!((referents(&vm), id_of(weak_root.get())), ([None, Some(77), Some(77)], Some(77)));
        assert_eq!(take_pending(&vm), [vm.root(weak), vm.root(finalizer)].into());
        collect(&mut vm);
        assert!(!vm.heap.has_pending_references(), "an object is finalized once");

        vm.store(vm.root(finalizer), REFERENCE.referent, None);
        collect(&mut vm);
        assert_eq!((referents(&vm), weak_root.get()), ([None; 3], None));
        assert_eq!(take_pending(&vm), [vm.root(phantom)].into());
    }
}

#[test]
fn a_soft_reference_lasts_until_memory_runs_out() {
    let mut vm = small_heap();
    let [soft] = refer_to_garbage(&mut vm, [Shape::SoftReference]);
    vm.collect(Cause::Explicit);
    assert_eq!(id_of(load(vm.root(soft), REFERENCE.referent)), Some(77));
    vm.collect(Cause::LastDitch);
    assert_eq!(load(vm.root(soft), REFERENCE.referent), None);
}

#[test]
fn classes_live_while_an_instance_a_mirror_or_their_loader_does() {
    for (keeper, is_full) in (0..3).flat_map(|keeper| [(keeper, true), (keeper, false)]) {
        let mut vm = small_heap();
        let collect = |vm: &mut Mock| if is_full { vm.collect(Cause::Explicit) } else { vm.cycle(Cause::Metadata) };
        let set = vm.heap.roots().new_unloadable_set();
        let [class_class, loader_class] = [Shape::Mirror, Shape::Loader].map(|shape| vm.define(shape, None));
        let [permanent, unloadable] = [None, Some(&set)].map(|set| vm.define(Shape::Instance, set));
        let mirror = vm.allocate(class_class, STATIC as usize + 8).unwrap();
        write(mirror, CLASS.mirror_size, STATIC + 8);
        write(mirror, CLASS.mirror_klass, unloadable.decode());
        let [loader, instance, value] = [loader_class, unloadable, permanent].map(|klass| vm.new_instance(klass));
        write(loader, CLASS.loader_root_set, std::sync::Arc::as_ptr(&set));
        write(value, ID, 5);
        vm.store(mirror, STATIC, Some(value));
        let [mirror_root, _] = [mirror, loader].map(|object| set.add(Some(mock::live(object))));

        vm.threads.roots.push(Some([instance, mirror, loader][keeper]));
        vm.collect_young(permanent);
        collect(&mut vm);
        assert!(!set.is_dead());
        assert_eq!(id_of(load(mirror_root.get().unwrap(), STATIC)), Some(5));

        vm.threads.roots.clear();
        collect(&mut vm);
        assert!(set.is_dead());
        assert_eq!(vm.heap.usage().used(), 0);
    }
}

#[test]
#[should_panic(expected = "from a clean card")]
fn verification_catches_a_missing_barrier() {
    let mut vm = small_heap();
    let node = vm.define(Shape::Instance, None);
    let old = vm.new_rooted(node);
    vm.collect(Cause::Explicit);
    let young = vm.new_instance(node);
    write(vm.root(old), LEFT, davit_layout::NarrowRef::encode(Some(young)));
    vm.collect(Cause::Explicit);
}
