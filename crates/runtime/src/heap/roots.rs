//! The VM's side of a collection: showing the collector the roots, and acting on what it found.

use std::ops::ControlFlow;

use davit_gc::{Collection, CollectionKind, RootVisitor};
use davit_layout::ObjRef;
use davit_loader::{KlassRef, RevisionRef};
use rustc_hash::FxHashSet;

use super::{STATE, critical, observers, parking};
use crate::object::known::{self, soft_reference};
use crate::sync::monitor;
use crate::thread::fiber::pool;
use crate::thread::{JavaStack, Mutator, World};
use crate::vm::log::Topic;
use crate::vm::vm;

/// The VM as the collector sees it.
pub(super) struct Roots<'a, 's> {
    pub caller: &'a Mutator<'s>,
    pub world: &'a World<'a>,
}

fn visit_stack(stack: &JavaStack, kind: CollectionKind, visitor: &mut dyn RootVisitor) {
    if kind != CollectionKind::Young {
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
        if kind != CollectionKind::Young {
            for observer in observers() {
                observer.visit_revisions(world, &mut |revision| visitor.klass(&revision.holder.header));
            }
        }
        monitor::visit_objects(world, |cell| visitor.cell(cell));
        for klass in vm().classes.unpublished_classes().iter() {
            visitor.klass(&klass.header);
        }
    }

    fn pinned(&mut self) -> Vec<ObjRef> {
        critical::pinned(self.world)
    }

    fn before_marking(&mut self, kind: CollectionKind) {
        if kind == CollectionKind::Full {
            // SAFETY: nothing is borrowed from a stack across a collection.
            unsafe { parking::freeze_all(self.caller, self.world) };
        }
        for observer in observers() {
            observer.before_marking(self.caller, self.world, kind);
        }
        if kind == CollectionKind::Full && !vm().classes.later_revisions().is_empty() {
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
        if collection.kind == CollectionKind::Concurrent {
            vm().classes.reset_collection_threshold(0);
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
        super::backtrace::forget_places();
        for observer in observers() {
            observer.classes_unloading(self.world, dead);
            observer.forget_dead_classes(self.world);
        }
    }
}
