//! Objects that the compiler holds as constants, and the fields of theirs that do not change.

use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use davit_classfile::{Constant as Entry, FieldType};
use davit_ir::op::Constant;
use davit_ir::{Kind, ObjectId};
use davit_layout::object::ELEMENTS_OFFSET;
use davit_layout::{BasicType, Slot};
use davit_loader::{Annotations, FieldRef, KlassRef, RevisionRef, RootRef};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::resolve::{self, Loaded};
use davit_runtime::{Mutator, Obj, mirror};

use super::{Compilation, finals};
use crate::code::assumptions::{Assumption, CALL_SITE};
use crate::code::names::KnownObject;

static CONSTANT_CALL_SITE: KnownClass = KnownClass::new("java/lang/invoke/ConstantCallSite");
static IS_FROZEN: KnownField<bool> = CONSTANT_CALL_SITE.field("isFrozen");

/// Whether a call site has its last target. A constant one has a placeholder while its constructor's hook runs.
fn is_frozen(site: Obj<'_>) -> bool {
    let is_frozen = CONSTANT_CALL_SITE.is_instance(site) && site.get(&IS_FROZEN);
    // The constructor stores the target first.
    fence(Acquire);
    is_frozen
}

fn primitive(kind: Kind, bits: Slot) -> Constant {
    match kind {
        Kind::Long => Constant::Long(bits as i64),
        Kind::Float => Constant::Float(bits as u32),
        Kind::Double => Constant::Double(bits),
        _ => Constant::Int(bits as i32),
    }
}

fn kind_of(storage: BasicType) -> Kind {
    match storage {
        BasicType::Long => Kind::Long,
        BasicType::Float => Kind::Float,
        BasicType::Double => Kind::Double,
        BasicType::Reference => Kind::Reference,
        _ => Kind::Int,
    }
}

impl<'s> Compilation<'_, 's> {
    pub(super) fn object(&self, id: ObjectId) -> KnownObject<'s> {
        self.objects.borrow()[id]
    }

    fn intern(&self, thread: &Mutator<'s>, object: Obj<'_>, owner: KlassRef, stable_dimensions: usize) -> ObjectId {
        let mut objects = self.objects.borrow_mut();
        let known = objects.iter().find(|known| known.1.handle.raw() == object.raw()).map(|known| known.0);
        let id = known.unwrap_or_else(|| {
            let (handle, class) = (thread.handle(object), object.klass());
            objects.push(KnownObject { handle, owner, class, stable_dimensions, is_public: false })
        });
        objects[id].stable_dimensions = objects[id].stable_dimensions.max(stable_dimensions);
        id
    }

    pub(super) fn rooted_constant(&self, root: RootRef, owner: KlassRef) -> Constant {
        self.in_vm(|thread| {
            thread
                .load_root(&root)
                .map_or(Constant::Null, |object| Constant::Object(self.intern(thread, object, owner, 0)))
        })
    }

    pub(super) fn mirror_of(&self, class: KlassRef) -> ObjectId {
        self.in_vm(|thread| {
            let mirror = mirror::of(thread, class).unwrap_or_else(|_| {
                // Any object will do, since the result is thrown away.
                thread.take_exception();
                self.is_out_of_memory.set(true);
                mirror::primitive(None)
            });
            self.intern(thread, thread.get(mirror), class, 0)
        })
    }

    pub(super) fn pool_constant(&self, revision: RevisionRef, index: u16) -> Option<Constant> {
        let (entry, is_generated) = (revision.pool().get(index)?, revision.holder.is_generated());
        if is_generated && matches!(entry, Entry::Integer(_) | Entry::Long(_) | Entry::Float(_) | Entry::Double(_)) {
            self.note_secret();
        }
        Some(match entry {
            Entry::Integer(value) => Constant::Int(value),
            Entry::Long(value) => Constant::Long(value),
            Entry::Float(value) => Constant::Float(value.to_bits()),
            Entry::Double(value) => Constant::Double(value.to_bits()),
            Entry::Class(_) => Constant::Object(self.mirror_of(revision.resolved_class(index)?)),
            // Resolving a string runs no Java code.
            entry if !matches!(entry, Entry::String(_)) && revision.resolved_constant(index).is_none() => return None,
            entry => match self
                .in_vm(|thread| {
                    let constant = resolve::constant(thread, revision, index);
                    if constant.is_err() {
                        thread.take_exception();
                    }
                    constant
                })
                .ok()?
            {
                Loaded::Primitive(bits) => {
                    self.note_secret();
                    primitive(FieldType(revision.pool().descriptor(index)?).kind(), bits)
                }
                Loaded::Object(root) => {
                    let constant = self.rooted_constant(root, revision.holder);
                    if let (Entry::String(_), Constant::Object(literal), false) = (entry, constant, is_generated) {
                        self.make_public(literal);
                    }
                    constant
                }
            },
        })
    }

    /// # Safety
    /// The object has a value of this type at `offset`.
    unsafe fn read(
        &self,
        object: KnownObject,
        offset: usize,
        storage: BasicType,
        stable_dimensions: usize,
    ) -> Constant {
        self.in_vm(|thread| {
            // SAFETY: the object has a value of this type at `offset`, and its handle keeps it current.
            let bits = unsafe { thread.get(object.handle).read_slot(offset, storage) };
            match kind_of(storage) {
                // SAFETY: the reference has just been read.
                Kind::Reference => unsafe { Obj::from_slot(bits) }.map_or(Constant::Null, |value| {
                    Constant::Object(self.intern(thread, value, object.owner, stable_dimensions))
                }),
                kind => primitive(kind, bits),
            }
        })
    }

    pub(super) fn field_value(&self, id: ObjectId, field: FieldRef) -> Option<Constant> {
        let (object, is_stable) = (self.object(id), field.annotations.contains(Annotations::STABLE));
        let is_call_site_target = field.name() == "target" && Some(field.holder) == CALL_SITE.loaded();
        let can_change = is_call_site_target && !self.in_vm(|thread| is_frozen(thread.get(object.handle)));
        if !is_stable && !finals::is_settled(field) || can_change && (!self.optimizes() || self.is_often_invalidated())
        {
            return None;
        }
        // A constant can reach a load that a failing type test guards.
        let has_field = if field.access.is_static() {
            self.in_vm(|thread| mirror::existing(thread, field.holder) == Some(thread.get(object.handle)))
        } else {
            object.class.is_subtype_of(field.holder)
        };
        let dimensions = if is_stable { FieldType(field.descriptor()).dimensions() } else { 0 };
        // SAFETY: the object has the field.
        let value =
            has_field.then(|| unsafe { self.read(object, field.offset as usize, field.basic_type, dimensions) })?;
        if let (true, Constant::Object(target)) = (can_change, value) {
            let hash = self.in_vm(|thread| thread.identity_hash(thread.get(object.handle)));
            self.assume(Assumption::CallSiteTarget { site: id, hash, target });
        }
        // An instance whose field is still zero may be under construction.
        let is_final_zero = field.access.is_static() && finals::is_settled(field)
            || !is_stable && field.basic_type != BasicType::Reference;
        (is_final_zero || value != Constant::zero(kind_of(field.basic_type))).then_some(value)
    }

    pub(super) fn length_of(&self, id: ObjectId) -> Option<i32> {
        let array = self.object(id);
        array.class.is_array().then(|| self.in_vm(|thread| thread.get(array.handle).length() as i32))
    }

    pub(super) fn element_value(&self, id: ObjectId, index: i32) -> Option<Constant> {
        let array = self.object(id);
        let (inner, storage) = (array.stable_dimensions.checked_sub(1)?, array.class.header.element_type);
        let offset = ELEMENTS_OFFSET as usize + (usize::try_from(index).ok()? << storage.size_shift());
        // SAFETY: the index is within the array.
        let value = (index < self.length_of(id)?).then(|| unsafe { self.read(array, offset, storage, inner) })?;
        (value != Constant::zero(kind_of(storage))).then_some(value)
    }
}
