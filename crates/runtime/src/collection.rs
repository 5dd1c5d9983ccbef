//! Running the collector: stopping the threads, showing it their roots, and acting on what it found.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use davit_gc::{Cause, ClassOffsets, Collection, CollectionKind, ReferenceOffsets, RootVisitor};
use davit_layout::{BasicType, ObjRef};
use parking_lot::{Condvar, Mutex};

use crate::continuation::pool;
use crate::known::{class, loader, reference, soft_reference};
use crate::log::Topic;
use crate::{Frame, FrameKind, Handle, Obj, Thread, heap_dump, initialization, mirror, monitor, vm};

type Listener = Box<dyn Fn(&Collection) + Send + Sync>;

static LISTENER: OnceLock<Listener> = OnceLock::new();
static PENDING_LOCK: Mutex<()> = Mutex::new(());
static REFERENCES_PENDING: Condvar = Condvar::new();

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
pub fn collect(thread: &mut Thread, cause: Cause) {
    // SAFETY: the world is stopped, and `StoppedWorld` shows every root.
    let collect = |world: &mut StoppedWorld| unsafe { vm().heap.collect(world, cause) };
    thread.with_movable_objects(|thread| with_world_stopped(thread, collect));
}

/// Collects until `size` bytes can be allocated, and allocates them.
#[cold]
pub(crate) fn make_room(thread: &mut Thread, size: usize) -> Option<ObjRef> {
    let (heap, tlab) = (&vm().heap, &thread.shared().tlab);
    // SAFETY: as in `collect`.
    let collect = |world: &mut StoppedWorld| unsafe { heap.collect_and_allocate(world, tlab, size) };
    // Another thread may have collected while this one waited for its turn.
    let allocate = |thread: &mut Thread| heap.allocate(tlab, size).or_else(|| with_world_stopped(thread, collect));
    thread.with_movable_objects(allocate).unwrap_or_else(|| heap.allocate_without_collecting(size))
}

/// Calls `visit` with each reachable object, during [`Thread::stop_the_world`]. It may make handles.
pub fn for_each_object<'t>(caller: &'t Thread, threads: &[&'static Thread], mut visit: impl FnMut(Obj<'t>)) {
    assert!(caller.is_stopping_others.get());
    // SAFETY: the world is stopped, `StoppedWorld` shows every root, and the borrow of `caller` keeps collections away.
    unsafe { vm().heap.for_each_object(&mut StoppedWorld { caller, threads }, |object| visit(Obj::from_raw(object))) }
}

/// Reports each collection from now on to `listener`, which runs while the world is stopped. There can be only one.
pub fn listen(listener: impl Fn(&Collection) + Send + Sync + 'static) {
    LISTENER.get_or_init(|| Box::new(listener));
}

fn with_world_stopped<R>(thread: &mut Thread, action: impl FnOnce(&mut StoppedWorld) -> R) -> R {
    thread.stop_the_world(|caller, threads| {
        monitor::deflate_idle(caller);
        action(&mut StoppedWorld { caller, threads })
    })
}

struct StoppedWorld<'a> {
    caller: &'a Thread,
    threads: &'a [&'static Thread],
}

impl davit_gc::Vm for StoppedWorld<'_> {
    fn visit_roots(&mut self, kind: CollectionKind, visitor: &mut dyn RootVisitor) {
        let fibers = if kind == CollectionKind::Full { pool::all() } else { pool::recent() };
        for thread in self.threads.iter().chain(&fibers) {
            if kind == CollectionKind::Full {
                thread.walk_frames(|frame| {
                    visitor.klass(&frame.method.holder.header);
                    ControlFlow::Continue(())
                });
            }
            visit_thread(thread, visitor);
        }
        monitor::visit_objects(|cell| visitor.cell(cell));
        vm().classes.unpublished_classes().iter().for_each(|klass| visitor.klass(&klass.header));
        if kind == CollectionKind::Full {
            vm().tiering.visit_classes(self.threads, &mut |klass| visitor.klass(&klass.header));
        }
    }

    fn before_full_collection(&mut self) {
        if vm().flags().manageable().heap_dump_before_full_gc {
            heap_dump::write_for_full_collection(self.caller, self.threads);
        }
        vm().tiering.before_full_collection(self.threads);
    }

    fn collected(&mut self, collection: &Collection) {
        let soft_references = soft_reference::CLASS.get();
        if let Some(statics) = mirror::existing(self.caller, soft_references) {
            let clock = mirror::static_field(soft_references, "clock");
            // SAFETY: the mirror holds the field, which is a long.
            unsafe { statics.write(clock.offset, collection.soft_reference_clock) };
        }
        pool::retire_settled(|fiber| {
            let mut highest = HighestAddress(0);
            visit_thread(fiber, &mut highest);
            highest.0 >= collection.young_start
        });
        if collection.dead_root_sets > 0 {
            let forget = |dead: &[_]| {
                dead.iter()
                    .for_each(|klass| vm().log.write(Topic::ClassUnload, format_args!("unloading class {klass}")));
                vm().tiering.classes_unloaded(dead);
                vm().interpreter.classes_unloaded();
                initialization::forget_dead_classes();
            };
            // SAFETY: the world is stopped, and `forget` clears all that is kept by a class's address.
            unsafe { vm().classes.unload_dead_classes(forget) };
        }
        if vm().heap.has_pending_references() {
            let _lock = PENDING_LOCK.lock();
            REFERENCES_PENDING.notify_all();
        }
        vm().log.write(Topic::Gc, collection);
        if collection.kind == CollectionKind::Full && vm().flags().manageable().heap_dump_after_full_gc {
            heap_dump::write_for_full_collection(self.caller, self.threads);
        }
        LISTENER.get().into_iter().for_each(|listener| listener(collection));
    }
}

struct HighestAddress(usize);

impl RootVisitor for HighestAddress {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        self.0 = self.0.max(object.address());
        object
    }
}

fn visit_thread(thread: &Thread, visitor: &mut dyn RootVisitor) {
    visit_outside_frames(thread, visitor);
    thread.records().for_each(|record| visit_record(record, visitor));
}

pub(crate) fn visit_outside_frames(thread: &Thread, visitor: &mut dyn RootVisitor) {
    visitor.tlab(&thread.tlab);
    thread.own_cells().into_iter().chain(thread.handles.cells()).for_each(|cell| visitor.cell(cell));
    thread.locks.borrow_mut().iter_mut().for_each(|lock| visitor.slot(&mut lock.object));
    thread.deep_holds.borrow_mut().iter_mut().for_each(|hold| visitor.slot(&mut hold.object));
}

pub(crate) fn visit_record(frame: &Frame, visitor: &mut dyn RootVisitor) {
    match frame.kind {
        FrameKind::Interpreted => vm().interpreter.visit_frame_roots(frame, &mut |slot| visitor.slot(slot)),
        FrameKind::Compiled => vm().tiering.visit_frame_roots(frame.locals as usize, &mut |slot| visitor.slot(slot)),
        FrameKind::Native => {
            let arguments = frame.method().argument_types().enumerate();
            for (index, _) in arguments.filter(|&(_, argument)| argument == BasicType::Reference) {
                // SAFETY: a native frame has a word for each argument, and its thread is stopped.
                visitor.slot(unsafe { &mut *frame.locals.add(index) });
            }
        }
        FrameKind::Entry | FrameKind::Replaced => {}
    }
}

/// Blocks until a collection has found references to enqueue.
pub fn wait_for_pending_references(thread: &mut Thread) {
    thread.in_native(|| {
        REFERENCES_PENDING.wait_while(&mut PENDING_LOCK.lock(), |()| !vm().heap.has_pending_references())
    });
}

/// Takes the list of references to enqueue.
pub fn take_pending_references(thread: &mut Thread) -> Option<Handle> {
    // SAFETY: the reference comes straight from a root.
    vm().heap.take_pending_references().map(|head| thread.handle(unsafe { Obj::from_raw(head) }))
}
