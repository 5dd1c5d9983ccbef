//! The structure of a class file (JVMS 4.1).

use crate::error::{Result, malformed, require};
use crate::{AccessFlags, Attribute, Attributes, Code, ConstantPool, Indices, Reader, Symbol};

const MAGIC: u32 = 0xcafe_babe;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
}

impl Version {
    pub const OLDEST_MAJOR: u16 = 45;
    /// The major version of JDK 25's classes.
    pub const JAVA_25: u16 = 69;
    /// The minor version of a class that uses preview features.
    pub const PREVIEW_MINOR: u16 = u16::MAX;

    /// Reads the magic number and the version, which decide whether the rest can be understood.
    pub fn parse(reader: &mut Reader) -> Result<Self> {
        let magic = reader.u32()?;
        let (minor, major) = (reader.u16()?, reader.u16()?);
        require!(magic == MAGIC, "Incompatible magic value {magic}");
        Ok(Self { major, minor })
    }
}

/// A field or a method.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    pub access: AccessFlags,
    pub name: Symbol<'a>,
    pub descriptor: Symbol<'a>,
    pub attributes: Attributes<'a>,
}

impl<'a> Member<'a> {
    fn parse_list(reader: &mut Reader<'a>, pool: &ConstantPool<'a>, flags: AccessFlags) -> Result<Vec<Self>> {
        let count = usize::from(reader.u16()?);
        let mut members = Vec::with_capacity(count.min(reader.rest().len() / 8));
        for _ in 0..count {
            let access = AccessFlags::from_bits_retain(reader.u16()?) & flags;
            let mut text = |what: &str| {
                let index = reader.u16()?;
                pool.utf8(index).ok_or_else(|| malformed!("Invalid constant pool index {index} for member {what}"))
            };
            let (name, descriptor) = (text("name")?, text("signature")?);
            members.push(Self { access, name, descriptor, attributes: Attributes::parse(reader)? });
        }
        Ok(members)
    }

    /// A method's code, unless it is abstract or native.
    pub fn code(&self, pool: &ConstantPool) -> Option<Code<'a>> {
        Code::parse(&mut Reader::new(self.attributes.find(pool, Attribute::Code)?)).ok()
    }
}

#[derive(Clone, Debug)]
pub struct ClassFile<'a> {
    pub version: Version,
    pub pool: ConstantPool<'a>,
    pub access: AccessFlags,
    /// The constant pool index of this class.
    pub this_index: u16,
    pub name: Symbol<'a>,
    pub super_name: Option<Symbol<'a>>,
    pub interfaces: Indices<'a>,
    pub fields: Vec<Member<'a>>,
    pub methods: Vec<Member<'a>>,
    pub attributes: Attributes<'a>,
}

impl<'a> ClassFile<'a> {
    /// Finds the parts of a class file. Whether they make sense is left to [`Self::check`].
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let reader = &mut Reader::new(bytes);
        let version = Version::parse(reader)?;
        let pool = ConstantPool::parse(reader, version.major)?;

        let known = AccessFlags::OF_CLASS | AccessFlags::module_in(version.major);
        let mut access = AccessFlags::from_bits_retain(reader.u16()?) & known;
        if access.is_interface() && version.major < 50 {
            access |= AccessFlags::ABSTRACT;
        }

        let class_name =
            |index, what: &str| pool.class_name(index).ok_or_else(|| malformed!("Invalid {what} index {index}"));
        let (this_index, super_index) = (reader.u16()?, reader.u16()?);
        let name = class_name(this_index, "this class")?;
        let super_name = if super_index == 0 { None } else { Some(class_name(super_index, "superclass")?) };
        let interfaces = reader.indices()?;
        for index in interfaces.iter() {
            class_name(index, "interface")?;
        }

        let fields = Member::parse_list(reader, &pool, AccessFlags::OF_FIELD)?;
        let mut methods = Member::parse_list(reader, &pool, AccessFlags::OF_METHOD)?;
        for initializer in methods.iter_mut().filter(|method| method.name == "<clinit>") {
            // JVMS 2.9.2 and 4.6: only ACC_STATIC counts on an initializer, and before version 51 not even that.
            require!(initializer.access.is_static() || version.major < 51, "Method <clinit> is not static");
            initializer.access = AccessFlags::STATIC;
        }
        let attributes = Attributes::parse(reader)?;
        require!(reader.rest().is_empty(), "Extra bytes at the end");
        Ok(Self { version, pool, access, this_index, name, super_name, interfaces, fields, methods, attributes })
    }

    pub fn interface_names(&self) -> impl Iterator<Item = Symbol<'a>> {
        self.interfaces.iter().filter_map(|index| self.pool.class_name(index))
    }
}
