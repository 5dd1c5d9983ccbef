//! The JDK's annotations that speak to the VM. They count only in classes of the boot and platform loaders,
//! unless a flag lifts that for `@Contended` or `@ReservedStackAccess`.

use davit_classfile::attribute::annotations;
use davit_classfile::{Attribute, Attributes, ConstantPool, Symbol};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Annotations: u16 {
        /// Left out of stack traces. Every method of a hidden class is.
        const HIDDEN = 1;
        const CALLER_SENSITIVE = 1 << 1;
        const FORCE_INLINE = 1 << 2;
        const DONT_INLINE = 1 << 3;
        const COMPILED_LAMBDA_FORM = 1 << 4;
        const INTRINSIC_CANDIDATE = 1 << 5;
        const STABLE = 1 << 6;
        const CONTENDED = 1 << 7;
        const RESERVED_STACK_ACCESS = 1 << 8;
    }
}

const CONTENDED: &[u8] = b"Ljdk/internal/vm/annotation/Contended;";

impl Annotations {
    /// Reads the body of a `RuntimeVisibleAnnotations` attribute.
    pub(crate) fn parse(pool: &ConstantPool, body: &[u8]) -> Self {
        let flag = |descriptor: &[u8]| match descriptor {
            b"Ljdk/internal/vm/annotation/Hidden;" => Self::HIDDEN,
            b"Ljdk/internal/reflect/CallerSensitive;" => Self::CALLER_SENSITIVE,
            b"Ljdk/internal/vm/annotation/ForceInline;" => Self::FORCE_INLINE,
            b"Ljdk/internal/vm/annotation/DontInline;" => Self::DONT_INLINE,
            b"Ljava/lang/invoke/LambdaForm$Compiled;" => Self::COMPILED_LAMBDA_FORM,
            b"Ljdk/internal/vm/annotation/IntrinsicCandidate;" => Self::INTRINSIC_CANDIDATE,
            b"Ljdk/internal/vm/annotation/Stable;" => Self::STABLE,
            b"Ljdk/internal/vm/annotation/ReservedStackAccess;" => Self::RESERVED_STACK_ACCESS,
            CONTENDED => Self::CONTENDED,
            _ => Self::empty(),
        };
        annotations(body).filter_map(|it| pool.utf8(it.type_index)).map(|descriptor| flag(descriptor.0)).collect()
    }
}

/// The group that a field's `@Contended` names. A field that names none shares its cache lines with no other.
pub(crate) fn contention_group<'a>(pool: &ConstantPool<'a>, attributes: Attributes) -> Option<Symbol<'a>> {
    let mut all = annotations(attributes.find(pool, Attribute::RuntimeVisibleAnnotations)?);
    let contended = all.find(|it| pool.utf8(it.type_index) == Some(Symbol(CONTENDED)))?;
    pool.utf8(contended.text_index?).filter(|group| !group.is_empty())
}
