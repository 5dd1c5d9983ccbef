//! A program as the compiler sees it, made of assembled classes.
//!
//! This file lays the classes out and finds their members, and [`answers`] implements the compiler's trait.
//!
//! Invariants: every class is loaded, and so is the array of it. A name that is none of them is unresolved. Every
//! method has run [`INVOCATIONS`] times, and its profile is zero but for its notes.

mod answers;

use std::cell::{Cell, RefCell};

use davit_classfile::{AccessFlags, ClassFile, ConstantPool, FieldType, Member, MemberRef, Symbol};
use davit_ir::environment::{Declared, FieldInfo};
use davit_ir::op::{Reason, basic_type};
use davit_ir::{ClassId, Element, FieldId, MethodId};
use davit_layout::compression::padded;
use davit_layout::object::FIELDS_OFFSET;
use davit_layout::profile::{COUNT_BITS, NOT_TAKEN, TAKEN, THREW};

use crate::class::{Class, OBJECT};
use crate::code::{Note, number};

const INVOCATIONS: u32 = 100;

struct MockClass {
    name: String,
    access: AccessFlags,
    superclass: Option<ClassId>,
    interfaces: Vec<ClassId>,
    /// The offset after the last field of an instance.
    fields_end: u32,
    pool: ConstantPool<'static>,
}

struct MockField {
    holder: ClassId,
    member: Member<'static>,
    offset: u32,
}

struct MockMethod {
    holder: ClassId,
    member: Member<'static>,
    notes: Vec<Note>,
}

#[derive(Default)]
pub struct MockEnvironment {
    classes: Vec<MockClass>,
    fields: Vec<MockField>,
    methods: Vec<MockMethod>,
    call_sites: Cell<u32>,
    has_assumptions: Cell<bool>,
    /// The speculations that keep failing, at every instruction.
    pub failing: Vec<Reason>,
    /// The names of the classes that have yet to be initialized.
    pub uninitialized: Vec<&'static str>,
    /// Each decision on inlining so far, as in `Point::getX: trivial`.
    pub inlining: RefCell<Vec<String>>,
}

impl MockEnvironment {
    /// `classes` starts with `java/lang/Object`, and lists each class after its supertypes.
    pub fn new(classes: &[Class]) -> Self {
        let mut env = Self::default();
        for class in classes {
            env.define(class);
        }
        let primitives = "ZBCSIJFD".chars().map(|letter| format!("[{letter}"));
        let arrays: Vec<_> = primitives.chain(env.classes.iter().map(|class| format!("[L{};", class.name))).collect();
        for name in arrays {
            let (access, interfaces, pool) = Default::default();
            let superclass = env.class_named(OBJECT.into());
            env.classes.push(MockClass { name, access, superclass, interfaces, fields_end: 0, pool });
        }
        env
    }

    fn define(&mut self, class: &Class) {
        let (bytes, notes) = class.assemble_with_notes();
        // The parsed class borrows its bytes, which may as well last until the tests end.
        let file = ClassFile::parse(bytes.leak()).expect("the assembler writes whole class files");
        let holder = ClassId::from_u32(self.classes.len() as u32);
        let supertype = |name| self.class_named(name).expect("supertypes come first");
        let (superclass, interfaces) =
            (file.super_name.map(supertype), file.interface_names().map(supertype).collect());
        let mut fields_end = superclass.map_or(FIELDS_OFFSET, |superclass| self.data(superclass).fields_end);
        let mut statics_end = FIELDS_OFFSET;
        for member in file.fields {
            let size = basic_type(FieldType(member.descriptor).element()).size();
            let end = if member.access.is_static() { &mut statics_end } else { &mut fields_end };
            let offset = end.next_multiple_of(size);
            *end = offset + size;
            self.fields.push(MockField { holder, member, offset });
        }
        for (member, notes) in file.methods.into_iter().zip(notes) {
            self.methods.push(MockMethod { holder, member, notes });
        }
        let (name, access, pool) = (file.name.to_string(), file.access, file.pool);
        self.classes.push(MockClass { name, access, superclass, interfaces, fields_end, pool });
    }

    /// The first method of this name that the class declares.
    pub fn method_named(&self, class: &str, name: &str) -> MethodId {
        let is_it = |method: &MockMethod| self.data(method.holder).name == class && method.member.name == name;
        MethodId::from_u32(self.methods.iter().position(is_it).expect("the method exists") as u32)
    }

    fn class_named(&self, name: Symbol) -> Option<ClassId> {
        self.class_ids().find(|&class| name == self.data(class).name.as_str())
    }

    fn class_ids(&self) -> impl Iterator<Item = ClassId> {
        (0..self.classes.len() as u32).map(ClassId::from_u32)
    }

    fn data(&self, class: ClassId) -> &MockClass {
        &self.classes[class.as_u32() as usize]
    }

    fn method_data(&self, method: MethodId) -> &MockMethod {
        &self.methods[method.as_u32() as usize]
    }

    fn pool_of(&self, method: MethodId) -> &ConstantPool<'static> {
        &self.data(self.method_data(method).holder).pool
    }

    /// The class, and then its superclasses.
    fn ancestry(&self, class: ClassId) -> impl Iterator<Item = ClassId> {
        std::iter::successors(Some(class), |&class| self.data(class).superclass)
    }

    fn component_type(&self, class: ClassId) -> Option<FieldType<'_>> {
        FieldType(self.data(class).name.as_str().into()).component()
    }

    fn instance_size(&self, class: ClassId) -> u32 {
        padded(self.data(class).fields_end as usize) as u32
    }

    fn declared(&self, ty: FieldType) -> Declared {
        let class = ty.class_name().and_then(|name| self.class_named(name));
        Declared { element: ty.element(), class: class.filter(|&class| !self.data(class).access.is_interface()) }
    }

    fn find_method(&self, class: ClassId, name: Symbol, descriptor: Symbol) -> Option<MethodId> {
        let index = self.ancestry(class).find_map(|holder| {
            self.methods
                .iter()
                .position(|it| (it.holder, it.member.name, it.member.descriptor) == (holder, name, descriptor))
        })?;
        Some(MethodId::from_u32(index as u32))
    }

    fn find_field(&self, class: Symbol, name: Symbol) -> Option<FieldInfo> {
        let index = self.ancestry(self.class_named(class)?).find_map(|holder| {
            self.fields.iter().position(|field| field.holder == holder && field.member.name == name)
        })?;
        let MockField { holder, member, offset } = self.fields[index];
        Some(FieldInfo {
            id: FieldId::from_u32(index as u32),
            holder,
            offset,
            declared: self.declared(FieldType(member.descriptor)),
            is_volatile: member.access.is_volatile(),
            is_polled: false,
            loaded_by: None,
            is_final: member.access.is_final(),
        })
    }

    fn bytecode(&self, method: MethodId) -> &'static [u8] {
        self.method_data(method).member.code(self.pool_of(method)).unwrap_or_default().bytecode
    }

    /// The field or method that the instruction at `bci` names.
    fn member_at(&self, method: MethodId, bci: u32) -> MemberRef<'static> {
        let operand = self.bytecode(method)[bci as usize + 1..].first_chunk().expect("it has an operand");
        self.pool_of(method).member(u16::from_be_bytes(*operand)).expect("it names a member")
    }

    /// A type profile names a class by its id, which is not zero since `Object` is never a profiled receiver.
    fn profile(&self, method: MethodId) -> Vec<u32> {
        let mut cells = vec![0; self.bytecode(method).len()];
        for (bci, note) in &self.method_data(method).notes {
            let cells = &mut cells[*bci..];
            match note.split_once('=') {
                None if note == "threw" => cells[0] |= THREW,
                None => panic!("there is no note @{note}"),
                Some(("taken", count)) => cells[TAKEN] = number(count),
                Some(("not_taken", count)) => cells[NOT_TAKEN] = number(count),
                Some((class, count)) => {
                    let row = usize::from(cells[1] != 0);
                    cells[0] |= number::<u32>(count) << (row as u32 * COUNT_BITS);
                    cells[1 + row] = self.class_named(class.into()).expect("the receiver's class exists").as_u32();
                }
            }
        }
        cells
    }

    fn element_of(&self, class: ClassId) -> Option<Element> {
        self.component_type(class).map(FieldType::element)
    }
}
