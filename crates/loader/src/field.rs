//! A field of a loaded class.

use std::fmt;

use davit_classfile::{AccessFlags, Attribute, Attributes, Constant};
use davit_layout::BasicType;

use crate::pointer::Pointer;
use crate::{Annotations, KlassRef, Symbol};

pub type FieldRef = Pointer<Field>;

pub struct Field {
    pub holder: KlassRef,
    pub(crate) name: Symbol<'static>,
    pub(crate) descriptor: Symbol<'static>,
    pub(crate) attributes: Attributes<'static>,
    /// Where the value is: in an instance, or for a static field in the holder's mirror.
    pub offset: u32,
    pub access: AccessFlags,
    pub basic_type: BasicType,
    pub annotations: Annotations,
    /// Whether the VM added the field for its own use. Programs cannot see it.
    pub is_injected: bool,
}

impl Field {
    #[inline]
    pub fn name(&self) -> Symbol<'_> {
        self.name
    }

    #[inline]
    pub fn descriptor(&self) -> Symbol<'_> {
        self.descriptor
    }

    /// The number or string that a static field starts with.
    pub fn constant_value(&self) -> Option<Constant<'_>> {
        let pool = &self.holder.original.pool;
        pool.get(self.attributes.index(pool, Attribute::ConstantValue).filter(|_| self.access.is_static())?)
    }

    /// Whether the field is final, and not even reflection may change it.
    pub fn is_trusted_final(&self) -> bool {
        self.access.is_final() && (self.access.is_static() || self.holder.is_hidden || self.holder.is_record())
    }

    /// The field's position among its holder's.
    pub fn index(&self) -> usize {
        (Pointer::to(self).address() - self.holder.fields.as_ptr() as usize) / size_of::<Self>()
    }
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.holder, self.name)
    }
}
