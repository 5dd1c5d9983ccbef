//! `equals`, `hashCode` and `toString` of records. They visit the components in the order in which `ObjectMethods` does.

use davit_classfile::bytecode::{Element, opcode};
use davit_classfile::{AccessFlags, Constant, FieldType, MemberRef, ReferenceKind};
use davit_loader::{KlassRef, Symbol};
use davit_runtime::known::{self, KnownMethod};
use davit_runtime::{Invoker, Mutator, Result, call, mirror, strings};

use super::assembler::{ClassBuilder, Code, Local};
use super::concatenation::promoted;
use super::conversions::box_of;
use super::{ADAPTER, Site, invoker};

static SIMPLE_NAME: KnownMethod = known::class::CLASS.method("getSimpleName", "()Ljava/lang/String;");

const OBJECTS: &str = "java/util/Objects";
const BUILDER: &str = "java/lang/StringBuilder";

pub fn link<'s>(thread: &mut Mutator<'s>, site: &Site) -> Result<Option<Invoker<'s>>> {
    let record = site.caller.holder;
    let takes = |rest: &str| *site.descriptor.0 == [b"(L", record.name().0, rest.as_bytes()].concat();
    let is_usual = match site.name.0 {
        b"equals" => takes(";Ljava/lang/Object;)Z"),
        b"hashCode" => takes(";)I"),
        b"toString" => takes(";)Ljava/lang/String;"),
        _ => false,
    };
    let Some(fields) = components(site, record).filter(|_| is_usual) else { return Ok(None) };
    for field in &fields {
        site.resolve(thread, FieldType(field.descriptor))?;
    }
    let title = if site.name == "toString" { simple_name(thread, record)? } else { Vec::new() };
    let name = site.class_name("Record");
    let mut class = ClassBuilder::new(&name, &[]);
    class.add_method(AccessFlags::STATIC, ADAPTER, site.descriptor.0, |code| {
        let objects = Local::parameters(site.descriptor, 0);
        match site.name.0 {
            b"equals" => compare(code, record.name(), &fields, [objects[0], objects[1]]),
            b"hashCode" => hash(code, &fields),
            _ => describe(code, &title, &fields),
        }
        code.give_back(site.descriptor.result());
    });
    Ok(site.define_nestmate(thread, class, &name)?.map(invoker))
}

/// The fields that the site lists, if they are the caller's own and are listed under their own names.
fn components<'a>(site: &'a Site, record: KlassRef) -> Option<Vec<MemberRef<'a>>> {
    let (Constant::Class(class), Constant::String(names)) = (site.argument(0)?, site.argument(1)?) else { return None };
    let field = |position| {
        let Constant::MethodHandle { kind: ReferenceKind::GetField, member_index } = site.argument(position)? else {
            return None;
        };
        let member = site.caller.pool().member(member_index).filter(|member| member.class == class)?;
        record.declared_field(member.name, member.descriptor).filter(|field| !field.access.is_static()).map(|_| member)
    };
    let fields: Vec<_> = (2..site.arguments.len()).map(field).collect::<Option<_>>()?;
    let own_names = fields.iter().map(|field| field.name.0).collect::<Vec<_>>().join(&b';');
    (class == record.name() && *names == own_names).then_some(fields)
}

fn simple_name(thread: &mut Mutator, record: KlassRef) -> Result<Vec<u8>> {
    let class = mirror::of(thread, record)?;
    let name = call(thread, &SIMPLE_NAME, &[class.into()])?.reference();
    Ok(thread.get_nullable(name).map(strings::to_symbol).unwrap_or_default())
}

fn read(code: &mut Code, field: &MemberRef) -> Element {
    code.field(opcode::GETFIELD, field.class, field.name, field.descriptor);
    FieldType(field.descriptor).element()
}

fn compare(code: &mut Code, record: Symbol, fields: &[MemberRef], [own, other]: [Local; 2]) {
    code.load(own);
    code.load(other);
    code.return_unless(opcode::IF_ACMPNE, true);
    code.load(other);
    code.with_class(opcode::INSTANCEOF, record);
    code.return_unless(opcode::IFNE, false);
    for field in fields.iter().rev() {
        code.load(own);
        read(code, field);
        code.load(other);
        code.with_class(opcode::CHECKCAST, record);
        let branch_if_equal = match read(code, field) {
            Element::Reference => {
                code.call(opcode::INVOKESTATIC, OBJECTS, "equals", "(Ljava/lang/Object;Ljava/lang/Object;)Z");
                opcode::IFNE
            }
            element @ (Element::Float | Element::Double) => {
                code.call(opcode::INVOKESTATIC, box_of(element), "compare", format!("({0}{0})I", field.descriptor));
                opcode::IFEQ
            }
            Element::Long => {
                code.op(opcode::LCMP);
                opcode::IFEQ
            }
            _ => opcode::IF_ICMPEQ,
        };
        code.return_unless(branch_if_equal, false);
    }
    code.op(opcode::ICONST_1);
}

fn hash(code: &mut Code, fields: &[MemberRef]) {
    code.op(opcode::ICONST_0);
    for field in fields {
        code.int(31);
        code.op(opcode::IMUL);
        code.load(Local::THIS);
        match read(code, field) {
            Element::Reference => code.call(opcode::INVOKESTATIC, OBJECTS, "hashCode", "(Ljava/lang/Object;)I"),
            element => code.call(opcode::INVOKESTATIC, box_of(element), "hashCode", format!("({})I", field.descriptor)),
        }
        code.op(opcode::IADD);
    }
}

fn describe(code: &mut Code, title: &[u8], fields: &[MemberRef]) {
    let append = |code: &mut Code, value: &str| {
        code.call(opcode::INVOKEVIRTUAL, BUILDER, "append", format!("({value})L{BUILDER};"))
    };
    code.with_class(opcode::NEW, BUILDER);
    code.op(opcode::DUP);
    code.string([title, b"["].concat());
    code.call(opcode::INVOKESPECIAL, BUILDER, "<init>", "(Ljava/lang/String;)V");
    for (index, field) in fields.iter().enumerate() {
        code.string([if index == 0 { &b""[..] } else { b", " }, field.name.0, b"="].concat());
        append(code, "Ljava/lang/String;");
        code.load(Local::THIS);
        match read(code, field) {
            Element::Reference => {
                code.call(opcode::INVOKESTATIC, OBJECTS, "toString", "(Ljava/lang/Object;)Ljava/lang/String;");
                append(code, "Ljava/lang/String;");
            }
            element => append(code, promoted(element)),
        }
    }
    code.int(b']'.into());
    append(code, "C");
    code.call(opcode::INVOKEVIRTUAL, BUILDER, "toString", "()Ljava/lang/String;");
}
