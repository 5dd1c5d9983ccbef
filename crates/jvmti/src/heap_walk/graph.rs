//! The heap as a graph: its roots, and the references that lead from each object.

use std::ops::ControlFlow::{self, Continue};

use davit_layout::compression::object_alignment;
use davit_layout::klass::Shape;
use davit_layout::{BasicType, Slot};
use davit_loader::{KlassRef, MethodRef};
use davit_runtime::known::class::{CLASS, PROTECTION_DOMAIN};
use davit_runtime::known::{KnownField, loader};
use davit_runtime::{Frames, Mutator, Obj, Reference, World, collection, continuation, mirror, vm};
use rustc_hash::{FxHashMap, FxHashSet};

use super::FieldIndices;
use crate::threads::frames;

static SIGNERS: KnownField<Reference> = CLASS.field("signers");

/// A `jvmtiHeapReferenceKind`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
pub enum Kind {
    Class = 1,
    Field = 2,
    ArrayElement = 3,
    ClassLoader = 4,
    Signers = 5,
    ProtectionDomain = 6,
    Interface = 7,
    StaticField = 8,
    ConstantPool = 9,
    Superclass = 10,
    JniGlobal = 21,
    SystemClass = 22,
    StackLocal = 24,
    JniLocal = 25,
    Thread = 26,
}

/// Where a reference lies.
#[derive(Clone, Copy)]
pub enum Source<'w> {
    Root,
    Stack(StackPlace<'w>),
    /// The index is that of the field, element or constant, and otherwise -1.
    Object(Obj<'w>, i32),
}

#[derive(Clone, Copy)]
pub struct StackPlace<'w> {
    pub thread: Option<Obj<'w>>,
    pub depth: i32,
    pub method: Option<MethodRef>,
    pub location: i64,
    /// The local variable, or -1 for an operand or in compiled code.
    pub slot: i32,
}

/// Either method may end the walk.
pub trait Visitor {
    /// Says whether to follow the reference.
    fn reference(&mut self, kind: Kind, source: Source<'_>, target: Obj<'_>) -> ControlFlow<(), bool>;

    /// Comes once for each object that is reached, after its references.
    fn object(&mut self, _object: Obj<'_>) -> ControlFlow<()> {
        Continue(())
    }
}

pub fn is_mirror(object: Obj<'_>) -> bool {
    object.klass().header.shape == Shape::Mirror
}

struct Traversal<'w, 's, V> {
    caller: &'w Mutator<'s>,
    world: &'w World<'w>,
    visitor: V,
    /// A bit for each address at which an object can be.
    reached: Vec<u64>,
    pending: Vec<Obj<'w>>,
    fields: FieldIndices,
    /// The mirrors of each loader's classes, by the loader's address. The VM holds them, and not the loader's own list.
    defined: FxHashMap<Slot, Vec<Obj<'w>>>,
}

/// Shows the visitor all that can be reached from `start`, or else from the roots.
pub fn traverse<'w>(caller: &'w Mutator, world: &'w World, start: Option<Obj<'w>>, visitor: impl Visitor) {
    let reached = vec![0; vm().heap.max_size().div_ceil(object_alignment() * 64)];
    let mut defined = FxHashMap::<_, Vec<_>>::default();
    for class in vm().classes.classes().into_iter().filter(|class| !class.is_hidden && !class.is_array()) {
        if let Some(loader) = caller.load_root(&class.loader.object()) {
            defined.entry(loader.slot()).or_default().extend(mirror::existing(caller, class));
        }
    }
    let mut traversal =
        Traversal { caller, world, visitor, reached, pending: Vec::new(), fields: FieldIndices::default(), defined };
    _ = traversal.run(start);
}

/// The objects that a class's constant pool has resolved, with their indices.
fn constants_of<'w>(caller: &'w Mutator, klass: KlassRef) -> impl Iterator<Item = (u16, Obj<'w>)> {
    let revision = klass.revision();
    (1..revision.pool().count()).filter_map(move |index| {
        let class = revision.resolved_class(index).and_then(|class| mirror::existing(caller, class));
        Some((index, class.or_else(|| caller.load_root(&*revision.resolved_constant(index)?))?))
    })
}

impl<'w, V: Visitor> Traversal<'w, '_, V> {
    fn run(&mut self, start: Option<Obj<'w>>) -> ControlFlow<()> {
        match start {
            Some(start) => self.reach(start),
            None => self.roots()?,
        }
        while let Some(object) = self.pending.pop() {
            self.references_of(object)?;
            self.visitor.object(object)?;
        }
        Continue(())
    }

    fn reach(&mut self, object: Obj<'w>) {
        let index = (object.raw().address() - vm().heap.addresses().start) / object_alignment();
        let (word, bit) = (&mut self.reached[index / 64], 1 << (index % 64));
        if *word & bit == 0 {
            *word |= bit;
            self.pending.push(object);
        }
    }

    fn report(&mut self, kind: Kind, source: Source<'w>, target: Option<Obj<'w>>) -> ControlFlow<()> {
        if let Some(target) = target
            && self.visitor.reference(kind, source, target)?
        {
            self.reach(target);
        }
        Continue(())
    }

    /// The VM keeps its own permanent objects among JNI's global references. The constants are left to their classes.
    fn roots(&mut self) -> ControlFlow<()> {
        let (caller, mut globals) = (self.caller, Vec::new());
        let permanent = vm().classes.classes().into_iter().filter(|class| !class.can_be_unloaded());
        let constants: FxHashSet<_> =
            permanent.flat_map(|it| constants_of(caller, it)).map(|(_, it)| it.slot()).collect();
        collection::for_each_global_root(caller, |object| globals.push(object));
        for object in globals {
            if is_mirror(object) && mirror::klass(object).is_none_or(|class| !class.can_be_unloaded()) {
                self.report(Kind::SystemClass, Source::Root, Some(object))?;
            } else if is_mirror(object) || !constants.contains(&object.slot()) {
                self.report(Kind::JniGlobal, Source::Root, Some(object))?;
            }
        }
        for stack in self.world.stacks() {
            self.report(Kind::Thread, Source::Root, stack.executing_thread())?;
            self.stack_roots(stack.executing_thread(), stack.into())?;
        }
        Continue(())
    }

    fn stack_roots(&mut self, thread: Option<Obj<'w>>, stack: Frames<'w>) -> ControlFlow<()> {
        let (mut activations, mut roots, mut depth) = (Vec::new(), Vec::new(), 0);
        stack.walk_frames(|frame| {
            let place =
                StackPlace { thread, depth, method: Some(frame.method), location: frames::location(&frame), slot: -1 };
            activations.push((place, (frame.locals)()));
            depth += i32::from(frames::is_shown(frame.method));
            Continue(())
        });
        stack.for_each_root(|object, depth| roots.push((object, depth)));
        for (object, depth) in roots {
            let Some((place, locals)) = depth.and_then(|depth| activations.get_mut(depth)) else {
                if Some(object) != thread {
                    let place = StackPlace { thread, depth: 0, method: None, location: -1, slot: -1 };
                    self.report(Kind::JniLocal, Source::Stack(place), Some(object))?;
                }
                continue;
            };
            // Each local is named once, so that an object in two of them is reported with both.
            let slot = locals.iter().position(|&local| local == object.slot()).inspect(|&slot| locals[slot] = 0);
            let kind = if place.location < 0 { Kind::JniLocal } else { Kind::StackLocal };
            self.report(
                kind,
                Source::Stack(StackPlace { slot: slot.map_or(-1, |slot| slot as i32), ..*place }),
                Some(object),
            )?;
        }
        Continue(())
    }

    fn references_of(&mut self, object: Obj<'w>) -> ControlFlow<()> {
        if is_mirror(object) {
            mirror::klass(object)
                .filter(|it| !it.is_array())
                .map_or(Continue(()), |klass| self.class_references(object, klass))?;
        } else {
            self.report(Kind::Class, Source::Object(object, -1), mirror::existing(self.caller, object.klass()))?;
        }
        if object.element_type() == Some(BasicType::Reference) {
            for index in 0..object.length() {
                self.report(Kind::ArrayElement, Source::Object(object, index as i32), object.element(index))?;
            }
        }
        for &(field, index) in
            self.fields.of(object).iter().filter(|(field, _)| field.basic_type == BasicType::Reference)
        {
            let kind = if field.access.is_static() { Kind::StaticField } else { Kind::Field };
            // SAFETY: the field lies in the object, and holds a reference.
            self.report(kind, Source::Object(object, index), unsafe { object.read_reference(field.offset as usize) })?;
            if field.holder == loader::CLASS.get() && field.name() == "classes" && !field.access.is_static() {
                for class in self.defined.remove(&object.slot()).unwrap_or_default() {
                    self.report(kind, Source::Object(object, index), Some(class))?;
                }
            }
        }
        // A frozen virtual thread's frames are no roots, and last only as long as it does.
        match continuation::frames_of_virtual_thread(self.world, object).filter(|frames| frames.stack().is_none()) {
            Some(frames) => self.stack_roots(Some(object), frames),
            None => Continue(()),
        }
    }

    fn class_references(&mut self, class: Obj<'w>, klass: KlassRef) -> ControlFlow<()> {
        let (caller, source) = (self.caller, Source::Object(class, -1));
        let superclass = klass.superclass.filter(|superclass| superclass.superclass.is_some());
        self.report(Kind::Superclass, source, superclass.and_then(|it| mirror::existing(caller, it)))?;
        self.report(Kind::ClassLoader, source, caller.load_root(&klass.loader.object()))?;
        self.report(Kind::ProtectionDomain, source, class.reference(&PROTECTION_DOMAIN))?;
        self.report(Kind::Signers, source, class.reference(&SIGNERS))?;
        for (index, constant) in constants_of(caller, klass) {
            self.report(Kind::ConstantPool, Source::Object(class, index.into()), Some(constant))?;
        }
        klass.interfaces.iter().try_for_each(|&it| self.report(Kind::Interface, source, mirror::existing(caller, it)))
    }
}
