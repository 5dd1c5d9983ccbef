//! Attributes (JVMS 4.7): finding one in a list, and reading those that a VM needs.

use crate::error::Result;
use crate::reader::columns;
use crate::{AccessFlags, ConstantPool, Indices, Reader, Symbol};

macro_rules! attributes {
    ($($name:ident $since:literal,)*) => {
        /// The attributes that mean something to a VM.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Attribute { $($name),* }

        impl Attribute {
            /// The attribute of this name, unless the class file is too old to know it.
            #[inline]
            fn named(name: Symbol, major_version: u16) -> Option<Self> {
                $(if name == stringify!($name) && major_version >= $since { return Some(Self::$name); })*
                None
            }
        }
    };
}

attributes! {
    Code 45,
    LineNumberTable 45,
    LocalVariableTable 45,
    ConstantValue 45,
    Exceptions 45,
    InnerClasses 45,
    SourceFile 45,
    Synthetic 45,
    Deprecated 45,
    MethodParameters 45,
    Signature 49,
    EnclosingMethod 49,
    LocalVariableTypeTable 49,
    RuntimeVisibleAnnotations 49,
    RuntimeVisibleParameterAnnotations 49,
    RuntimeVisibleTypeAnnotations 49,
    AnnotationDefault 49,
    StackMapTable 50,
    BootstrapMethods 51,
    NestHost 55,
    NestMembers 55,
    Record 60,
    PermittedSubclasses 61,
    SourceDebugExtension 45,
    RuntimeInvisibleAnnotations 49,
    RuntimeInvisibleParameterAnnotations 49,
    RuntimeInvisibleTypeAnnotations 49,
}

/// A list of attributes, read in place. The default is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes<'a>(&'a [u8]);

/// An entry of `InnerClasses`. The indices of the outer class and the name may be zero.
#[derive(Clone, Copy, Debug)]
pub struct InnerClass {
    pub inner_index: u16,
    pub outer_index: u16,
    pub name_index: u16,
    pub access: AccessFlags,
}

#[derive(Clone, Copy, Debug)]
pub struct BootstrapMethod<'a> {
    pub handle_index: u16,
    pub arguments: Indices<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordComponent<'a> {
    pub name_index: u16,
    pub descriptor_index: u16,
    pub attributes: Attributes<'a>,
}

impl<'a> BootstrapMethod<'a> {
    pub(crate) fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self { handle_index: reader.u16()?, arguments: reader.indices()? })
    }
}

impl<'a> RecordComponent<'a> {
    pub(crate) fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self { name_index: reader.u16()?, descriptor_index: reader.u16()?, attributes: Attributes::parse(reader)? })
    }
}

/// The items that follow a two-byte count, as far as they can be read.
fn counted<'a, T>(body: Option<&'a [u8]>, parse: fn(&mut Reader<'a>) -> Result<T>) -> impl Iterator<Item = T> {
    let mut reader = Reader::new(body.unwrap_or_default());
    (0..reader.u16().unwrap_or(0)).map_while(move |_| parse(&mut reader).ok())
}

impl<'a> Attributes<'a> {
    #[inline]
    pub(crate) fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        let count = reader.u16()?;
        let start = reader.rest();
        for _ in 0..count {
            Self::next(reader)?;
        }
        Ok(Self(&start[..start.len() - reader.rest().len()]))
    }

    #[inline]
    fn next(reader: &mut Reader<'a>) -> Result<(u16, &'a [u8])> {
        let (name_index, length) = (reader.u16()?, reader.u32()?);
        Ok((name_index, reader.bytes(length as usize)?))
    }

    /// Every attribute, as the index of its name and its body.
    #[inline]
    pub fn raw(self) -> impl Iterator<Item = (u16, &'a [u8])> {
        let mut reader = Reader::new(self.0);
        std::iter::from_fn(move || Self::next(&mut reader).ok())
    }

    /// The attributes that are known, each with its body.
    #[inline]
    pub fn iter(self, pool: &ConstantPool) -> impl Iterator<Item = (Attribute, &'a [u8])> {
        self.raw().filter_map(|(name, body)| Some((Attribute::named(pool.utf8(name)?, pool.major_version())?, body)))
    }

    pub fn find(self, pool: &ConstantPool, wanted: Attribute) -> Option<&'a [u8]> {
        self.iter(pool).find(|&(attribute, _)| attribute == wanted).map(|(_, body)| body)
    }

    /// The index that is all of `ConstantValue`, `Signature`, `SourceFile` or `NestHost`.
    pub fn index(self, pool: &ConstantPool, wanted: Attribute) -> Option<u16> {
        Reader::new(self.find(pool, wanted)?).u16().ok()
    }

    /// The text of `Signature` or `SourceFile`.
    pub fn text<'p>(self, pool: &ConstantPool<'p>, wanted: Attribute) -> Option<Symbol<'p>> {
        pool.utf8(self.index(pool, wanted)?)
    }

    /// The classes of `Exceptions`, `NestMembers` or `PermittedSubclasses`.
    pub fn classes(self, pool: &ConstantPool, wanted: Attribute) -> Option<Indices<'a>> {
        Reader::new(self.find(pool, wanted)?).indices().ok()
    }

    pub fn inner_classes(self, pool: &ConstantPool) -> impl Iterator<Item = InnerClass> + use<'a> {
        let known = AccessFlags::OF_INNER_CLASS | AccessFlags::module_in(pool.major_version());
        counted(self.find(pool, Attribute::InnerClasses), Reader::array::<8>).map(move |row| {
            let [inner_index, outer_index, name_index, access] = columns(&row);
            let access = AccessFlags::from_bits_retain(access) & known;
            InnerClass { inner_index, outer_index, name_index, access }
        })
    }

    /// The index of the enclosing class, and that of the method's name and type or else zero.
    pub fn enclosing_method(self, pool: &ConstantPool) -> Option<[u16; 2]> {
        self.find(pool, Attribute::EnclosingMethod)?.first_chunk::<4>().map(|row| columns(row))
    }

    pub fn bootstrap_methods(self, pool: &ConstantPool) -> impl Iterator<Item = BootstrapMethod<'a>> + use<'a> {
        counted(self.find(pool, Attribute::BootstrapMethods), BootstrapMethod::parse)
    }

    pub fn record_components(self, pool: &ConstantPool) -> Option<impl Iterator<Item = RecordComponent<'a>> + use<'a>> {
        Some(counted(Some(self.find(pool, Attribute::Record)?), RecordComponent::parse))
    }

    /// Each parameter's name index, which may be zero, and its flags.
    pub fn method_parameters(self, pool: &ConstantPool) -> Option<impl Iterator<Item = [u16; 2]> + use<'a>> {
        let rows = self.find(pool, Attribute::MethodParameters)?.get(1..)?.as_chunks::<4>().0;
        Some(rows.iter().map(|row| columns(row)))
    }
}

/// An annotation, as indices into the constant pool.
#[derive(Clone, Copy, Debug)]
pub struct Annotation {
    pub type_index: u16,
    /// The value of its only element, if that is a string.
    pub text_index: Option<u16>,
    /// The value of its only element, if that is a boolean.
    pub boolean_index: Option<u16>,
}

/// The annotations in the body of `RuntimeVisibleAnnotations`.
pub fn annotations(body: &[u8]) -> impl Iterator<Item = Annotation> {
    counted(Some(body), |reader| {
        let type_index = reader.u16()?;
        let [text_index, boolean_index] = [b's', b'Z'].map(|wanted| match *reader.rest() {
            [0, 1, _, _, tag, high, low, ..] if tag == wanted => Some(u16::from_be_bytes([high, low])),
            _ => None,
        });
        skip_annotation_elements(reader)?;
        Ok(Annotation { type_index, text_index, boolean_index })
    })
}

fn skip_annotation_elements(reader: &mut Reader) -> Result<()> {
    // For each open annotation or array: how many values are left, and whether they have names.
    let mut open = smallvec::SmallVec::<[(u16, bool); 4]>::from_slice(&[(reader.u16()?, true)]);
    while let Some((left, named)) = open.pop() {
        if left == 0 {
            continue;
        }
        open.push((left - 1, named));
        reader.bytes(if named { 2 } else { 0 })?;
        match (reader.u8()?, reader.u16()?) {
            (b'@', _) => open.push((reader.u16()?, true)),
            (b'[', length) => open.push((length, false)),
            (b'e', _) => _ = reader.u16()?,
            _ => {}
        }
    }
    Ok(())
}
