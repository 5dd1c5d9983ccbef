//! The constant pool (JVMS 4.4): a table of where each entry starts, and decoding on demand.

use crate::bytecode::InvokeKind;
use crate::error::{Result, malformed, require};
use crate::{Reader, Symbol};

const UTF8: u8 = 1;
const INTEGER: u8 = 3;
const FLOAT: u8 = 4;
const LONG: u8 = 5;
const DOUBLE: u8 = 6;
const CLASS: u8 = 7;
const STRING: u8 = 8;
const FIELD: u8 = 9;
const METHOD: u8 = 10;
const INTERFACE_METHOD: u8 = 11;
const NAME_AND_TYPE: u8 = 12;
const METHOD_HANDLE: u8 = 15;
const METHOD_TYPE: u8 = 16;
const DYNAMIC: u8 = 17;
const INVOKE_DYNAMIC: u8 = 18;
const MODULE: u8 = 19;
const PACKAGE: u8 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberKind {
    Field,
    Method,
    InterfaceMethod,
}

/// What a method handle does (JVMS 5.4.3.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ReferenceKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl ReferenceKind {
    pub fn from_number(number: u8) -> Option<Self> {
        use ReferenceKind::*;
        let kinds = [
            GetField,
            GetStatic,
            PutField,
            PutStatic,
            InvokeVirtual,
            InvokeStatic,
            InvokeSpecial,
            NewInvokeSpecial,
            InvokeInterface,
        ];
        kinds.get(usize::from(number.wrapping_sub(1))).copied()
    }

    /// The instruction that a handle of this kind behaves as, unless it is for a field.
    pub fn invoke_kind(self) -> Option<InvokeKind> {
        match self {
            Self::InvokeStatic => Some(InvokeKind::Static),
            Self::InvokeVirtual => Some(InvokeKind::Virtual),
            Self::InvokeInterface => Some(InvokeKind::Interface),
            Self::InvokeSpecial | Self::NewInvokeSpecial => Some(InvokeKind::Special),
            Self::GetField | Self::GetStatic | Self::PutField | Self::PutStatic => None,
        }
    }
}

/// A reference to a field or method.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemberRef<'a> {
    pub kind: MemberKind,
    pub class_index: u16,
    pub name_and_type_index: u16,
    pub class: Symbol<'a>,
    pub name: Symbol<'a>,
    pub descriptor: Symbol<'a>,
}

/// An entry, with the names that it points to looked up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    Utf8(Symbol<'a>),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(Symbol<'a>),
    String(Symbol<'a>),
    Member(MemberRef<'a>),
    NameAndType { name: Symbol<'a>, descriptor: Symbol<'a> },
    MethodHandle { kind: ReferenceKind, member_index: u16 },
    MethodType(Symbol<'a>),
    Dynamic { bootstrap: u16, name: Symbol<'a>, descriptor: Symbol<'a> },
    InvokeDynamic { bootstrap: u16, name: Symbol<'a>, descriptor: Symbol<'a> },
}

/// Each accessor gives `None` if the index is out of range or names an entry of another kind.
#[derive(Clone, Debug, Default)]
pub struct ConstantPool<'a> {
    bytes: &'a [u8],
    /// Where each entry's tag is in `bytes`; [`UNUSABLE`] for index zero and the second half of a long or double.
    offsets: Box<[u32]>,
    major_version: u16,
    /// The one class constant that has another name than its bytes say.
    renamed_class: Option<Box<(u16, Symbol<'a>)>>,
}

const UNUSABLE: u32 = u32::MAX;

impl<'a> ConstantPool<'a> {
    pub(crate) fn parse(reader: &mut Reader<'a>, major_version: u16) -> Result<Self> {
        let count = usize::from(reader.u16()?);
        require!(count > 0, "Illegal constant pool size 0");
        let bytes = reader.rest();
        // An entry takes three bytes or more, which bounds what a lying count can allocate.
        let mut offsets = Vec::with_capacity(count.min(bytes.len() / 3 + 1));
        offsets.push(UNUSABLE);
        while offsets.len() < count {
            offsets.push((bytes.len() - reader.rest().len()) as u32);
            let size = match reader.u8()? {
                UTF8 => reader.u16()?.into(),
                CLASS | STRING | METHOD_TYPE | MODULE | PACKAGE => 2,
                METHOD_HANDLE => 3,
                INTEGER | FLOAT | FIELD..=NAME_AND_TYPE | DYNAMIC | INVOKE_DYNAMIC => 4,
                LONG | DOUBLE => {
                    require!(offsets.len() < count, "Invalid constant pool entry {}", count - 1);
                    offsets.push(UNUSABLE);
                    8
                }
                tag => return Err(malformed!("Unknown constant tag {tag}")),
            };
            reader.bytes(size)?;
        }
        let bytes = &bytes[..bytes.len() - reader.rest().len()];
        Ok(Self { bytes, offsets: offsets.into(), major_version, renamed_class: None })
    }

    /// The major version of the class file.
    pub fn major_version(&self) -> u16 {
        self.major_version
    }

    /// The entries as the class file has them.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// One more than the highest index.
    pub fn count(&self) -> u16 {
        self.offsets.len() as u16
    }

    #[inline]
    fn entry(&self, index: u16) -> Option<(u8, Reader<'a>)> {
        let (tag, body) = self.bytes.get(*self.offsets.get(usize::from(index))? as usize..)?.split_first()?;
        Some((*tag, Reader::new(body)))
    }

    #[inline]
    fn body(&self, index: u16, expected: u8) -> Option<Reader<'a>> {
        self.entry(index).and_then(|(tag, body)| (tag == expected).then_some(body))
    }

    pub fn tag(&self, index: u16) -> Option<u8> {
        self.entry(index).map(|(tag, _)| tag)
    }

    #[inline]
    pub fn utf8(&self, index: u16) -> Option<Symbol<'a>> {
        let mut body = self.body(index, UTF8)?;
        let length = body.u16().ok()?;
        body.bytes(length.into()).ok().map(Symbol)
    }

    #[inline]
    pub fn class_name(&self, index: u16) -> Option<Symbol<'a>> {
        match self.renamed_class.as_deref() {
            Some(&(renamed, name)) if renamed == index => Some(name),
            _ => self.utf8(self.body(index, CLASS)?.u16().ok()?),
        }
    }

    /// Gives a hidden class's own constant its new name. Descriptors and other constants still mean the old one.
    pub fn rename_class(&mut self, index: u16, name: Symbol<'a>) {
        self.renamed_class = Some(Box::new((index, name)));
    }

    #[inline]
    pub fn name_and_type(&self, index: u16) -> Option<(Symbol<'a>, Symbol<'a>)> {
        let mut body = self.body(index, NAME_AND_TYPE)?;
        Some((self.utf8(body.u16().ok()?)?, self.utf8(body.u16().ok()?)?))
    }

    pub fn member(&self, index: u16) -> Option<MemberRef<'a>> {
        let (tag, mut body) = self.entry(index)?;
        let kind = match tag {
            FIELD => MemberKind::Field,
            METHOD => MemberKind::Method,
            INTERFACE_METHOD => MemberKind::InterfaceMethod,
            _ => return None,
        };
        let (class_index, name_and_type_index) = (body.u16().ok()?, body.u16().ok()?);
        let (name, descriptor) = self.name_and_type(name_and_type_index)?;
        Some(MemberRef {
            kind,
            class_index,
            name_and_type_index,
            class: self.class_name(class_index)?,
            name,
            descriptor,
        })
    }

    /// The descriptor of a field, method, dynamic constant or dynamic call site.
    pub fn descriptor(&self, index: u16) -> Option<Symbol<'a>> {
        let (FIELD..=INTERFACE_METHOD | DYNAMIC | INVOKE_DYNAMIC, mut body) = self.entry(index)? else { return None };
        body.u16().ok()?;
        Some(self.name_and_type(body.u16().ok()?)?.1)
    }

    pub fn get(&self, index: u16) -> Option<Constant<'a>> {
        let (tag, mut body) = self.entry(index)?;
        Some(match tag {
            UTF8 => Constant::Utf8(self.utf8(index)?),
            INTEGER => Constant::Integer(i32::from_be_bytes(body.array().ok()?)),
            FLOAT => Constant::Float(f32::from_be_bytes(body.array().ok()?)),
            LONG => Constant::Long(i64::from_be_bytes(body.array().ok()?)),
            DOUBLE => Constant::Double(f64::from_be_bytes(body.array().ok()?)),
            CLASS => Constant::Class(self.class_name(index)?),
            STRING => Constant::String(self.utf8(body.u16().ok()?)?),
            FIELD..=INTERFACE_METHOD => Constant::Member(self.member(index)?),
            NAME_AND_TYPE => {
                let (name, descriptor) = self.name_and_type(index)?;
                Constant::NameAndType { name, descriptor }
            }
            METHOD_HANDLE => {
                let kind = ReferenceKind::from_number(body.u8().ok()?)?;
                Constant::MethodHandle { kind, member_index: body.u16().ok()? }
            }
            METHOD_TYPE => Constant::MethodType(self.utf8(body.u16().ok()?)?),
            DYNAMIC | INVOKE_DYNAMIC => {
                let bootstrap = body.u16().ok()?;
                let (name, descriptor) = self.name_and_type(body.u16().ok()?)?;
                match tag {
                    DYNAMIC => Constant::Dynamic { bootstrap, name, descriptor },
                    _ => Constant::InvokeDynamic { bootstrap, name, descriptor },
                }
            }
            _ => return None,
        })
    }
}
