//! The objects that young collections do not move: large ones and pinned ones.

use davit_gc::{Cause, CollectionKind, Config};
use davit_layout::klass::Shape;

use crate::MEGABYTE;
use crate::mock::*;

#[test]
fn large_arrays_that_die_young_need_no_marking() {
    let mut vm = Mock::new(Config::with_max_size(64 * MEGABYTE));
    let [node, ints, array] =
        [Shape::Instance, Shape::PrimitiveArray, Shape::ReferenceArray].map(|shape| vm.define(shape, None));
    let holder = vm.new_rooted(node);
    vm.pause(Cause::Explicit);
    for round in 0..60 {
        let (numbers, previous) = (vm.new_array(ints, 1 << 20), load(vm.root(holder), LEFT));
        assert!(previous.is_none_or(|previous| read::<u32>(previous, element(1000)) == round - 1));
        write(numbers.unwrap(), element(1000), round);
        vm.store(vm.root(holder), LEFT, numbers);
        // What a dead array refers to dies with it.
        let references = vm.new_array(array, 100_000);
        vm.threads.roots.push(references);
        let element_value = vm.new_instance(node);
        let references = vm.threads.roots.pop().flatten().unwrap();
        vm.store(references, element(50_000), Some(element_value));
    }
    vm.pause(Cause::Cycle);
    assert_eq!((vm.count(CollectionKind::Full), vm.count(CollectionKind::Concurrent)), (0, 0));
    assert_eq!(vm.heap.usage().used(), INSTANCE_SIZE as usize + 4 * MEGABYTE + 16);
}

#[test]
fn a_large_array_keeps_its_place_and_its_elements() {
    let mut vm = Mock::new(Config::with_max_size(64 * MEGABYTE));
    let [node, array] = [Shape::Instance, Shape::ReferenceArray].map(|shape| vm.define(shape, None));
    let table = vm.new_array(array, 100_000).unwrap();
    vm.threads.roots.push(Some(table));
    for index in [0, 50_000, 99_999] {
        let object = vm.new_instance(node);
        write(object, ID, index);
        vm.store(table, element(index), Some(object));
    }
    vm.collect_young(node);
    vm.cycle(Cause::Idle);
    assert_eq!(vm.root(0), table);
    assert!([0, 50_000, 99_999].iter().all(|&index| crate::id_of(load(table, element(index))) == Some(index)));
}

#[test]
fn a_pinned_array_stays_in_place_in_each_space() {
    for age in 0..4 {
        let mut vm = Mock::new(Config { stress: true, ..Config::with_max_size(16 * MEGABYTE) });
        let [node, ints] = [Shape::Instance, Shape::PrimitiveArray].map(|shape| vm.define(shape, None));
        let list = vm.new_rooted(node);
        let array = vm.new_array(ints, 100);
        write(array.unwrap(), element(99), 77_u32);
        vm.threads.roots.push(array);
        (0..age).for_each(|age| vm.pause(if age == 2 { Cause::Explicit } else { Cause::Cycle }));
        let array = vm.root(1);
        vm.threads.pinned = vec![array, array];
        while vm.threads.collections.len() < 50 {
            let object = vm.new_instance(node);
            vm.store(object, LEFT, Some(vm.root(list)));
            vm.threads.roots[list] = Some(object);
            (0..20).for_each(|_| _ = vm.new_instance(node));
            vm.step();
            assert_eq!((vm.root(1), read::<u32>(array, element(99))), (array, 77));
        }
        vm.threads.pinned.clear();
        if age % 2 == 0 {
            vm.pause(Cause::Cycle);
        }
        vm.collect(Cause::Explicit);
        assert_eq!(read::<u32>(vm.root(1), element(99)), 77);
    }
}
