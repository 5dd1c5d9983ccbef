//! Signature polymorphic methods (JVMS 2.9.3), and the intrinsics on which the JDK's lambda forms are built.

use davit_classfile::bytecode::Kind;
use davit_classfile::{AccessFlags, Attributes, FieldType, Member, MethodDescriptor};

use crate::derivation::metadata_exhausted;
use crate::pointer::Pointer;
use crate::{Annotations, KlassRef, LoaderKind, Method, MethodRef, Registry, Result, Symbol};

/// A method with no code, which passes its arguments on to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// Calls the method of the receiver's lambda form, with the same arguments.
    InvokeBasic,
    /// These four drop their last argument, a `MemberName`, and call the method that it stands for.
    LinkToStatic,
    LinkToSpecial,
    LinkToVirtual,
    LinkToInterface,
}

impl Intrinsic {
    fn named(name: Symbol) -> Option<Self> {
        Some(match name.0 {
            b"invokeBasic" => Self::InvokeBasic,
            b"linkToStatic" => Self::LinkToStatic,
            b"linkToSpecial" => Self::LinkToSpecial,
            b"linkToVirtual" => Self::LinkToVirtual,
            b"linkToInterface" => Self::LinkToInterface,
            _ => return None,
        })
    }
}

impl KlassRef {
    /// The signature polymorphic method of this name, if the class declares one.
    pub fn polymorphic_method(self, name: Symbol) -> Option<MethodRef> {
        let is_handle = self.name == "java/lang/invoke/MethodHandle" || self.name == "java/lang/invoke/VarHandle";
        if !is_handle || self.loader.kind != LoaderKind::Boot {
            return None;
        }
        self.methods().find(|method| method.name == name && method.is_signature_polymorphic())
    }
}

impl Method {
    /// Whether this is the declaration of a signature polymorphic method.
    pub fn is_signature_polymorphic(&self) -> bool {
        self.access.contains(AccessFlags::NATIVE | AccessFlags::VARARGS)
            && self.descriptor.starts_with(b"([Ljava/lang/Object;)")
            && self.holder.package.name() == "java/lang/invoke"
    }
}

fn erased(field_type: FieldType) -> &'static [u8] {
    match field_type.kind() {
        Kind::Int => b"I",
        Kind::Long => b"J",
        Kind::Float => b"F",
        Kind::Double => b"D",
        Kind::Reference => b"Ljava/lang/Object;",
    }
}

impl Registry {
    /// What a call of a polymorphic method with this descriptor resolves to: an intrinsic, a native method
    /// for `linkToNative`, or else the declaration.
    pub(crate) fn specialize(&self, declaration: MethodRef, descriptor: Symbol) -> Result<MethodRef> {
        let intrinsic = Intrinsic::named(declaration.name);
        if intrinsic.is_none() && declaration.name != "linkToNative" {
            return Ok(declaration);
        }
        let signature = MethodDescriptor(descriptor);
        let mut descriptor = vec![b'('];
        for parameter in signature.parameters() {
            descriptor.extend(erased(parameter));
        }
        descriptor.push(b')');
        descriptor.extend(signature.result().map_or(&b"V"[..], erased));

        let intrinsics = &mut *self.intrinsics.lock();
        let key = (declaration.name, descriptor);
        if let Some(&method) = intrinsics.get(&key) {
            return Ok(method);
        }
        let member = Member {
            access: declaration.access - AccessFlags::VARARGS,
            name: declaration.name,
            descriptor: Symbol(key.1.clone().leak()),
            attributes: Attributes::default(),
        };
        let mut method = Method::new(&self.config, declaration.holder, &member, &[]);
        (method.intrinsic, method.annotations) = (intrinsic, Annotations::HIDDEN);
        let place = self.space.allocate(size_of::<Method>()).ok_or_else(metadata_exhausted)? as *mut Method;
        // SAFETY: the block is new, has a Method's size and alignment, and is never freed.
        let method = unsafe {
            place.write(method);
            Pointer::to(&*place)
        };
        intrinsics.insert(key, method);
        Ok(method)
    }
}
