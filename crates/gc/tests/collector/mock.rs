//! A VM with a handful of classes and one list of roots.

use std::ptr;
use std::sync::Arc;

use davit_gc::{
    Cause, ClassOffsets, Collection, CollectionKind, Config, Heap, LiveRef, Progress, ReferenceOffsets, RootSet,
    RootVisitor, Vm, access,
};
use davit_layout::klass::{ReferenceRun, Shape};
use davit_layout::object::{ELEMENTS_OFFSET, KLASS_OFFSET, LENGTH_OFFSET};
use davit_layout::thread::Tlab;
use davit_layout::{BasicType, KlassHeader, NarrowKlass, NarrowRef, ObjRef};
use davit_platform::memory::Reservation;

/// Every instance has an `int` here, and two strong references after it.
pub const ID: u32 = 12;
pub const LEFT: u32 = 16;
pub const RIGHT: u32 = 20;
pub const REFERENCE: ReferenceOffsets = ReferenceOffsets { next: LEFT, discovered: RIGHT, timestamp: 24, referent: 32 };
pub const CLASS: ClassOffsets = ClassOffsets { mirror_size: ID, mirror_klass: 24, loader_root_set: 24 };
pub const INSTANCE_SIZE: u32 = 40;
/// Each class has one static reference.
pub const STATIC: u32 = INSTANCE_SIZE;

pub fn read<T>(object: ObjRef, offset: u32) -> T {
    // SAFETY: the tests read fields that their objects have.
    unsafe { object.field::<T>(offset as usize).read() }
}

pub fn write<T>(object: ObjRef, offset: u32, value: T) {
    // SAFETY: the tests write fields that their objects have.
    unsafe { object.field::<T>(offset as usize).write(value) }
}

pub fn load(object: ObjRef, offset: u32) -> Option<ObjRef> {
    // SAFETY: the tests load fields that hold references.
    unsafe { read::<NarrowRef>(object, offset).decode() }
}

pub fn live(object: ObjRef) -> LiveRef<'static> {
    // SAFETY: the tests pass present addresses, and use the result at once.
    unsafe { LiveRef::new(object) }
}

pub fn element(index: u32) -> u32 {
    ELEMENTS_OFFSET + 4 * index
}

#[derive(Default)]
pub struct Threads {
    pub roots: Vec<Option<ObjRef>>,
    pub collections: Vec<Collection>,
    pub pinned: Vec<ObjRef>,
    tlab: std::rc::Rc<Tlab>,
}

impl Vm for Threads {
    fn visit_roots(&mut self, _: CollectionKind, visitor: &mut dyn RootVisitor) {
        visitor.tlab(&self.tlab);
        for root in self.roots.iter_mut().flatten() {
            *root = visitor.object(*root);
        }
    }

    fn pinned(&mut self) -> Vec<ObjRef> {
        self.pinned.clone()
    }

    fn collected(&mut self, collection: &Collection) {
        self.collections.push(*collection);
    }
}

pub struct Mock {
    pub heap: Arc<Heap>,
    pub threads: Threads,
    metadata: Reservation,
    klass_count: usize,
}

impl Mock {
    pub fn new(config: Config) -> Self {
        let metadata = Reservation::compressible(1 << 16, 3, 0).unwrap();
        metadata.commit(metadata.start()..metadata.end()).unwrap();
        // SAFETY: the roots are reached only through this heap, which is the one that the test allocates in.
        let roots = unsafe { davit_gc::Roots::new() };
        let heap = Arc::new(Heap::new(Config { verify: true, ..config }, roots).unwrap());
        heap.set_class_offsets(CLASS);
        heap.set_reference_offsets(REFERENCE);
        Self { heap, threads: Threads::default(), metadata, klass_count: 0 }
    }

    pub fn define(&mut self, shape: Shape, root_set: Option<&Arc<RootSet>>) -> NarrowKlass {
        let is_array = matches!(shape, Shape::PrimitiveArray | Shape::ReferenceArray);
        let klass = (self.metadata.start() as *mut KlassHeader).wrapping_add(self.klass_count);
        self.klass_count += 1;
        let header = KlassHeader {
            shape,
            element_type: if shape == Shape::ReferenceArray { BasicType::Reference } else { BasicType::Int },
            state: Default::default(),
            display_index: 0,
            instance_size: INSTANCE_SIZE,
            display: Default::default(),
            element_klass: Default::default(),
            subtype_selector: Default::default(),
            revocations: Default::default(),
            has_finalizer: false,
            vtable: Default::default(),
            mirror: Default::default(),
            references: if is_array { [].into() } else { [ReferenceRun { offset: LEFT, count: 2 }].into() },
            static_references: ReferenceRun { offset: STATIC, count: 1 },
            root_set: root_set.map_or(ptr::null(), |set| Arc::as_ptr(set).cast()),
        };
        // SAFETY: the reservation is committed, and has room for far more classes than a test defines.
        unsafe { klass.write(header) };
        NarrowKlass::encode(klass)
    }

    pub fn allocate(&mut self, klass: NarrowKlass, size: usize) -> Option<ObjRef> {
        let (heap, tlab) = (self.heap.clone(), self.threads.tlab.clone());
        // SAFETY: the tests ask for aligned sizes, and only this heap fills the buffer.
        let allocate = || unsafe { heap.allocate(&tlab, size) };
        // SAFETY: one thread uses objects, and the tests keep what they need in `roots`.
        let object = allocate().or_else(|| unsafe {
            heap.assist();
            let after_young = heap.collect_young(&mut self.threads, Cause::AllocationFailure, size).then(allocate);
            after_young.flatten().or_else(|| heap.collect_to_allocate(&mut self.threads, size, allocate))
        })?;
        assert!((0..size as u32).step_by(8).all(|offset| read::<u64>(object, offset) == 0));
        write(object, KLASS_OFFSET, klass);
        Some(object)
    }

    pub fn new_instance(&mut self, klass: NarrowKlass) -> ObjRef {
        self.allocate(klass, INSTANCE_SIZE as usize).unwrap()
    }

    pub fn new_array(&mut self, klass: NarrowKlass, length: u32) -> Option<ObjRef> {
        let array = self.allocate(klass, BasicType::Int.array_size(length))?;
        write(array, LENGTH_OFFSET, length);
        Some(array)
    }

    /// Makes an instance, and returns its index among the roots.
    pub fn new_rooted(&mut self, klass: NarrowKlass) -> usize {
        let object = self.new_instance(klass);
        self.threads.roots.push(Some(object));
        self.threads.roots.len() - 1
    }

    pub fn root(&self, index: usize) -> ObjRef {
        self.threads.roots[index].unwrap()
    }

    pub fn store(&self, object: ObjRef, offset: u32, value: Option<ObjRef>) {
        // SAFETY: the object is in the heap, and the tests store to fields that hold references.
        unsafe { access::store(&self.heap, live(object), offset as usize, value.map(live)) };
    }

    pub fn collect(&mut self, cause: Cause) {
        // SAFETY: there is one thread, and the tests keep what they need in `roots`.
        unsafe { self.heap.collect(&mut self.threads, cause) };
    }

    /// Runs a young collection now.
    pub fn pause(&mut self, cause: Cause) {
        // SAFETY: one thread uses objects, and the tests keep what they need in `roots`.
        assert!(unsafe { self.heap.collect_young(&mut self.threads, cause, 0) });
    }

    /// Takes one step of the cycle, which may be a pause. Says whether there was any to take.
    pub fn step(&mut self) -> bool {
        let progress = self.heap.advance_cycle(|| true);
        if progress == Progress::NeedsPause {
            self.pause(Cause::Cycle);
        }
        progress != Progress::Idle
    }

    /// Promotes every object, and runs a whole cycle.
    pub fn cycle(&mut self, cause: Cause) {
        self.pause(Cause::Explicit);
        self.heap.request_cycle(cause, 0);
        while self.step() {}
    }

    pub fn count(&self, kind: CollectionKind) -> usize {
        self.threads.collections.iter().filter(|collection| collection.kind == kind).count()
    }

    /// Allocates garbage until a collection runs, and returns its kind.
    pub fn collect_any(&mut self, klass: NarrowKlass) -> CollectionKind {
        let before = self.threads.collections.len();
        while self.threads.collections.len() == before {
            self.new_instance(klass);
        }
        self.threads.collections[before].kind
    }

    pub fn collect_young(&mut self, klass: NarrowKlass) {
        assert_eq!(self.collect_any(klass), CollectionKind::Young);
    }
}

/// A seeded source of numbers.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as u32 % bound
    }
}
