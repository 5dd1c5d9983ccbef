//! Which access flags may go together (JVMS 4.1, 4.5, 4.6). Several rules spare classes from before Java 5.

use crate::error::{Result, require};
use crate::{AccessFlags as Flags, ClassFile, Member, Version};

const JAVA_5: u16 = 49;
const JAVA_8: u16 = 52;
/// From this version `strictfp` means nothing.
const JAVA_17: u16 = 61;

fn has_one_visibility(access: Flags) -> bool {
    (access & Flags::VISIBILITY).bits().count_ones() <= 1
}

pub(super) fn check_class(access: Flags, version: Version) -> Result<()> {
    let modern = version.major >= JAVA_5;
    let legal = if access.is_interface() {
        (access.is_abstract() || version.major < 50) && !(modern && access.intersects(Flags::SUPER | Flags::ENUM))
    } else {
        !(modern && access.contains(Flags::ANNOTATION))
    };
    let contradictory = access.is_final() && (access.is_abstract() || access.is_interface());
    require!(legal && !contradictory, "Illegal class modifiers {:#X}", access.bits());
    Ok(())
}

pub(super) fn check_field(class: &ClassFile, field: &Member) -> Result<()> {
    let access = field.access;
    let legal = if class.access.is_interface() {
        let optional = if class.version.major >= JAVA_5 { Flags::SYNTHETIC } else { Flags::SYNTHETIC | Flags::ENUM };
        access - optional == Flags::PUBLIC | Flags::STATIC | Flags::FINAL
    } else {
        has_one_visibility(access) && !access.contains(Flags::FINAL | Flags::VOLATILE)
    };
    require!(legal, "Field {} has illegal modifiers {:#X}", field.name, access.bits());
    Ok(())
}

pub(super) fn check_method(class: &ClassFile, method: &Member) -> Result<()> {
    let (access, major) = (method.access, class.version.major);
    let concrete = Flags::FINAL | Flags::NATIVE | Flags::PRIVATE | Flags::STATIC;
    let mut forbidden = Flags::empty();
    if access.is_abstract() {
        forbidden |= concrete;
        forbidden.set(Flags::SYNCHRONIZED, major >= JAVA_5);
        forbidden.set(Flags::STRICT, (JAVA_5..JAVA_17).contains(&major));
    }
    let mut legal = has_one_visibility(access);
    if class.access.is_interface() {
        require!(method.name != "<init>", "Interface cannot have a method named <init>");
        if major >= JAVA_8 {
            legal &= access.is_public() || access.is_private();
            forbidden |= Flags::FINAL | Flags::NATIVE | Flags::SYNCHRONIZED;
        } else {
            legal &= access.is_public() && access.is_abstract();
        }
    } else if method.name == "<init>" {
        forbidden |= Flags::STATIC | Flags::FINAL | Flags::SYNCHRONIZED | Flags::NATIVE | Flags::ABSTRACT;
        forbidden.set(Flags::BRIDGE, major >= JAVA_5);
    }
    require!(
        legal && !access.intersects(forbidden),
        "Method {} has illegal modifiers {:#X}",
        method.name,
        access.bits()
    );
    Ok(())
}
