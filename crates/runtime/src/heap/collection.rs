//! Running the collector: stopping the threads, showing it their roots, and acting on what it found.

use std::ops::ControlFlow;

use davit_gc::{Cause, ClassOffsets, Collection, CollectionKind, ReferenceOffsets, RootVisitor};
use davit_layout::ObjRef;
use davit_loader::{KlassRef, RevisionRef};
use rustc_hash::FxHashSet;

use super::critical::with_movable_objects;
use super::{STATE, observers, parking};
use crate::object::Obj;
use crate::object::known::{self, class, loader, reference, soft_reference};
use crate::sync::monitor;
use crate::thread::fiber::pool;
use crate::thread::{Handle, JavaStack, LockOwner, Mutator, World};
use crate::tool_interface::{self, Event};
use crate::vm::log::Topic;
use crate::vm::vm;

/// Tells the heap where the fields that it reads are.
pub(crate) fn describe_core_classes() {
    vm().heap.set_class_offsets(ClassOffsets {
        mirror_klass: class::KLASS.offset(),
        mirror_size: class::SIZE.offset(),
        loader_root_set: loader::ROOT_SET.offset(),
    });
    vm().heap.set_reference_offsets(ReferenceOffsets {
        referent: reference::REFERENT.offset(),
        next: reference::NEXT.offset(),
        discovered: reference::DISCOVERED.offset(),
        timestamp: soft_reference::TIMESTAMP.offset(),
    });
}

/// Runs a full collection, unless the thread is in a critical section.
pub fn collect(thread: &mut Mutator, cause: Cause) {
    // SAFETY: the world is stopped, `Roots` shows every root, and no object is borrowed from a `&mut Mutator`.
    let collect = |roots: &mut Roots| unsafe { vm().heap.collect(roots, cause) };
    with_movable_objects(thread, |thread| with_world_stopped(thread, collect));
}

/// Collects until `size` bytes can be allocated, and allocates them.
#[cold]
pub(super) fn make_room(thread: &mut Mutator, size: usize) -> Option<ObjRef> {
    let heap = &vm().heap;
    let collect = |roots: &mut Roots| {
        let tlab = &roots.caller.block.tlab;
        // SAFETY: the world is stopped, `Roots` shows every root, and no object is borrowed from a `&mut Mutator`.
        unsafe { heap.collect_and_allocate(roots, tlab, size) }
    };
    let allocate = |thread: &mut Mutator| {
        // Another thread may have collected while this one waited for its turn.
        // SAFETY: only this heap fills the buffer.
        unsafe { heap.allocate(&thread.block.tlab, size) }.or_else(|| with_world_stopped(thread, collect))
    };
    with_movable_objects(thread, allocate).unwrap_or_else(|| heap.allocate_without_collecting(size))
}

/// Calls `visit` with each reachable object. It may make handles.
pub fn for_each_object<'t>(caller: &'t Mutator, world: &World, mut visit: impl FnMut(Obj<'t>)) {
    // SAFETY: the world is stopped, `Roots` shows every root, and the borrow of `caller` keeps collections away.
    unsafe { vm().heap.for_each_object(&mut Roots { caller, world }, |object| visit(Obj::from_raw(object))) }
}

/// Calls `visit` with each object that a global root holds.
pub fn for_each_global_root<'t>(_caller: &'t Mutator, mut visit: impl FnMut(Obj<'t>)) {
    // SAFETY: each address comes from a root, and the borrow of the caller keeps collections away.
    vm().heap.roots().strong().for_each(|object| visit(unsafe { Obj::from_raw(object) }));
}

fn with_world_stopped<R>(thread: &mut Mutator, action: impl FnOnce(&mut Roots) -> R) -> R {
    thread.stop_the_world(|caller, world| {
        monitor::deflate_idle(caller, world);
        if let Some(agents) = tool_interface::wanting(Event::GarbageCollectionStart) {
            agents.collecting(caller, false);
        }
        let result = action(&mut Roots { caller, world });
        if let Some(agents) = tool_interface::wanting(Event::GarbageCollectionFinish) {
            agents.collecting(caller, true);
        }
        // SAFETY: nothing is borrowed from a stack across a collection.
        unsafe { parking::freeze_idle(caller, world) };
        LockOwner::reclaim_abandoned(world, |abandoned, heir| {
            for_each_object(caller, world, |object| monitor::disown(object, abandoned, heir));
        });
        result
    })
}

/// The VM as the collector sees it.
struct Roots<'a, 's> {
    caller: &'a Mutator<'s>,
    world: &'a World<'a>,
}

fn visit_stack(stack: &JavaStack, kind: CollectionKind, visitor: &mut dyn RootVisitor) {
    if kind == CollectionKind::Full {
        _ = stack.walk_unfrozen_frames(stack.top_frame(), &mut |frame| {
            visitor.klass(&frame.method.holder.header);
            ControlFlow::Continue(())
        });
    }
    visitor.tlab(&stack.block.tlab);
    // SAFETY: only the collector is given `Roots`, and the world is stopped.
    unsafe { stack.visit_roots(visitor) };
}

impl davit_gc::Vm for Roots<'_, '_> {
    fn visit_roots(&mut self, kind: CollectionKind, visitor: &mut dyn RootVisitor) {
        let world = self.world;
        pool::note_collection(world);
        for stack in world.stacks() {
            visit_stack(stack, kind, visitor);
        }
        if kind == CollectionKind::Full {
            for observer in observers() {
                observer.visit_revisions(world, &mut |revision| visitor.klass(&revision.holder.header));
            }
        }
        monitor::visit_objects(world, |cell| visitor.cell(cell));
        for klass in vm().classes.unpublished_classes().iter() {
            visitor.klass(&klass.header);
        }
    }

    fn before_full_collection(&mut self) {
        // SAFETY: nothing is borrowed from a stack across a collection.
        unsafe { parking::freeze_all(self.caller, self.world) };
        for observer in observers() {
            observer.before_full_collection(self.caller, self.world);
        }
        if !vm().classes.later_revisions().is_empty() {
            let running = self.running_revisions();
            // SAFETY: `collected` pins them again. Frozen frames, stack traces and Rust code hold anchors.
            unsafe { vm().classes.unpin_revisions(|revision| running.contains(&revision)) };
        }
    }

    fn collected(&mut self, collection: &Collection) {
        self.set_soft_reference_clock(collection.soft_reference_clock);
        let has_revisions = collection.kind == CollectionKind::Full && !vm().classes.later_revisions().is_empty();
        if collection.dead_root_sets > 0 || has_revisions {
            // SAFETY: the world is stopped, and the observers forget all that they keep by a class's address.
            unsafe { vm().classes.unload_dead_classes(|dead| self.announce_unloading(dead)) };
            // SAFETY: the world is stopped, and the collection has ended.
            unsafe { vm().classes.pin_revisions() };
        }
        if vm().heap.has_pending_references() {
            let _lock = STATE.pending_lock.lock();
            STATE.references_pending.notify_all();
        }
        vm().log.write(Topic::Gc, collection);
        for observer in observers() {
            observer.collected(self.caller, self.world, collection);
        }
    }
}

impl Roots<'_, '_> {
    fn set_soft_reference_clock(&self, now: i64) {
        let class = soft_reference::CLASS.get();
        if let Some(statics) = self.caller.load_root(&class.mirror) {
            // SAFETY: the mirror holds the field, which is a long.
            unsafe { statics.write(known::static_field(class, "clock").offset, now) };
        }
    }

    fn running_revisions(&self) -> FxHashSet<RevisionRef> {
        let mut running = FxHashSet::default();
        for stack in self.world.stacks() {
            _ = stack.walk_unfrozen_frames(stack.top_frame(), &mut |frame| {
                running.insert(frame.method.revision());
                ControlFlow::Continue(())
            });
        }
        for observer in observers() {
            observer.visit_revisions(self.world, &mut |revision| _ = running.insert(revision));
        }
        running
    }

    fn announce_unloading(&self, dead: &[KlassRef]) {
        for klass in dead {
            vm().log.write(Topic::ClassUnload, format_args!("unloading class {klass}"));
        }
        for observer in observers() {
            observer.classes_unloading(self.world, dead);
            observer.forget_dead_classes(self.world);
        }
    }
}

/// Blocks until a collection has found references to enqueue.
pub fn wait_for_pending_references(thread: &mut Mutator) {
    let has_none = |(): &mut ()| !vm().heap.has_pending_references();
    thread.in_native(|| STATE.references_pending.wait_while(&mut STATE.pending_lock.lock(), has_none));
}

/// Takes the list of references to enqueue.
pub fn take_pending_references<'s>(thread: &mut Mutator<'s>) -> Option<Handle<'s>> {
    // SAFETY: the reference comes straight from a root.
    vm().heap.take_pending_references().map(|head| thread.handle(unsafe { Obj::from_raw(head) }))
}
