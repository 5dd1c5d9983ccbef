//! Checks that each constant is well formed, and points to constants of the right kinds (JVMS 4.4).

use super::{check_field_signature, check_method_signature};
use crate::descriptor::is_class_name;
use crate::error::{Result, malformed, require};
use crate::{ClassFile, Constant, ConstantPool, MemberKind, MethodDescriptor, ReferenceKind};

pub(super) fn check(class: &ClassFile) -> Result<()> {
    let (pool, major) = (&class.pool, class.version.major);
    let bootstrap_methods = class.attributes.bootstrap_methods(pool).count();
    for (index, tag) in (1..pool.count()).filter_map(|index| Some((index, pool.tag(index)?))) {
        let constant =
            pool.get(index).ok_or_else(|| malformed!("Invalid constant pool entry {index} with tag {tag}"))?;
        require!(major >= first_version(&constant), "Class file version does not support constant tag {tag}");
        if let Constant::Dynamic { bootstrap, .. } | Constant::InvokeDynamic { bootstrap, .. } = constant {
            require!(usize::from(bootstrap) < bootstrap_methods, "Missing bootstrap method {bootstrap}");
        }
        match constant {
            Constant::Utf8(text) => require!(text.is_well_formed(major <= 47), "Illegal UTF8 string in constant pool"),
            Constant::Class(name) => require!(is_class_name(&name), "Illegal class name \"{name}\""),
            Constant::NameAndType { name, descriptor } if descriptor.starts_with(b"(") => {
                check_method_signature(name, descriptor)?
            }
            Constant::NameAndType { name, descriptor } => check_field_signature(name, descriptor)?,
            // What is left to check of the name and type is that they are of the right sort.
            Constant::Member(member) => {
                let (name, descriptor) = (member.name, member.descriptor);
                let is_method = member.kind != MemberKind::Field;
                require!(
                    descriptor.starts_with(b"(") == is_method,
                    "Member \"{name}\" has illegal signature \"{descriptor}\""
                );
                require!(
                    member.kind != MemberKind::Method || name != "<clinit>",
                    "Bad method name at constant pool index {index}"
                );
            }
            Constant::Dynamic { name, descriptor, .. } => check_field_signature(name, descriptor)?,
            Constant::InvokeDynamic { name, descriptor, .. } => {
                require!(descriptor.starts_with(b"("), "Method \"{name}\" has illegal signature \"{descriptor}\"")
            }
            Constant::MethodType(descriptor) => {
                require!(MethodDescriptor(descriptor).is_valid(), "Method type has illegal signature \"{descriptor}\"")
            }
            Constant::MethodHandle { kind, member_index } => {
                require!(handle_fits(pool, kind, member_index), "Bad method handle at constant pool index {index}")
            }
            _ => {}
        }
    }
    Ok(())
}

fn first_version(constant: &Constant) -> u16 {
    match constant {
        Constant::MethodHandle { .. } | Constant::MethodType(_) | Constant::InvokeDynamic { .. } => 51,
        Constant::Dynamic { .. } => 55,
        _ => 0,
    }
}

fn handle_fits(pool: &ConstantPool, kind: ReferenceKind, member_index: u16) -> bool {
    use ReferenceKind::*;
    let Some(member) = pool.member(member_index) else { return false };
    match (kind, member.kind) {
        (GetField | GetStatic | PutField | PutStatic, MemberKind::Field) => true,
        (NewInvokeSpecial, MemberKind::Method) => member.name == "<init>",
        (InvokeVirtual | InvokeStatic | InvokeSpecial, MemberKind::Method)
        | (InvokeInterface, MemberKind::InterfaceMethod) => !member.name.starts_with(b"<"),
        (InvokeStatic | InvokeSpecial, MemberKind::InterfaceMethod) => {
            pool.major_version() >= 52 && !member.name.starts_with(b"<")
        }
        _ => false,
    }
}
