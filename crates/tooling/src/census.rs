//! What the heap and the class loaders hold, as tables.

use std::cmp::Reverse;

use davit_gc::SpaceUsage;
use davit_loader::KlassRef;
use davit_runtime::{Mutator, collection, vm};
use rustc_hash::FxHashMap;

/// The reachable objects by class, in HotSpot's format.
pub fn class_histogram(thread: &mut Mutator) -> String {
    let mut rows: Vec<_> = thread.stop_the_world_to("HeapInspection", |caller, world| {
        let mut totals = FxHashMap::<KlassRef, (usize, usize)>::default();
        collection::for_each_object(caller, world, |object| {
            let (count, bytes) = totals.entry(object.klass()).or_default();
            (*count, *bytes) = (*count + 1, *bytes + object.size());
        });
        totals.into_iter().map(|(class, (count, bytes))| (Reverse(bytes), name_and_module(class), count)).collect()
    });
    rows.sort_unstable();
    let mut text = format!(" num     #instances         #bytes  class name (module)\n{}\n", "-".repeat(55));
    let (mut all_objects, mut all_bytes) = (0, 0);
    for ((Reverse(bytes), name, count), rank) in rows.into_iter().zip(1..) {
        text += &format!("{rank:4}: {count:13} {bytes:14}  {name}\n");
        (all_objects, all_bytes) = (all_objects + count, all_bytes + bytes);
    }
    text + &format!("Total {all_objects:13} {all_bytes:14}\n")
}

fn name_and_module(class: KlassRef) -> String {
    let (name, module) = (class.external_name(), class.module());
    let Some(module_name) = &module.name else { return name };
    let version = module.descriptor().and_then(|descriptor| descriptor.version.as_ref());
    format!("{name} ({module_name}{})", version.map(|version| format!("@{version}")).unwrap_or_default())
}

/// The size and use of each space.
pub fn heap_summary() -> String {
    let (usage, classes) = (vm().heap.usage(), vm().classes.statistics());
    let figures = |SpaceUsage { used, capacity }| format!("total {}K, used {}K", capacity >> 10, used >> 10);
    let whole = figures(SpaceUsage { used: usage.used(), capacity: usage.capacity() });
    let mut text = format!(" generational heap {whole}, at most {}K\n", vm().heap.max_size() >> 10);
    for (name, space) in [("eden", usage.eden), ("survivors", usage.survivor), ("old", usage.old)] {
        text += &format!("  {name:<16} {}\n", figures(space));
    }
    text + &format!(" {:<17} used {}K\n", "Metaspace", classes.metadata_bytes >> 10)
}

/// What each loader has defined. The mutator keeps classes from being unloaded meanwhile.
pub fn loader_statistics(_: &Mutator) -> String {
    let mut loaders = FxHashMap::default();
    for class in vm().classes.classes().into_iter().filter(|class| !class.is_array()) {
        let (classes, bytes, _) =
            loaders.entry(class.loader.address()).or_insert_with(|| (0_usize, 0, class.loader.to_string()));
        *classes += 1;
        *bytes += class.methods().map(|method| method.bytecode().len()).sum::<usize>();
    }
    let mut rows: Vec<_> = loaders.into_values().collect();
    rows.sort_unstable_by(|first, second| second.cmp(first));
    let lines: String = rows.iter().map(|(classes, bytes, name)| format!("{classes:7} {bytes:10}  {name}\n")).collect();
    format!("Classes   Bytecode  Loader\n{lines}Total = {}\n", rows.len())
}
