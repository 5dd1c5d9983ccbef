//! The `Code` attribute (JVMS 4.7.3), and the debugging tables inside it.

use crate::error::Result;
use crate::reader::columns;
use crate::{Attribute, Attributes, ConstantPool, Reader};

#[derive(Clone, Copy, Debug, Default)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: &'a [u8],
    pub attributes: Attributes<'a>,
    handlers: &'a [[u8; 8]],
}

/// An entry of the exception table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub start: u32,
    /// The first offset that is not covered.
    pub end: u32,
    pub target: u32,
    /// The constant pool index of the class that is caught; zero catches everything.
    pub catch_type: u16,
}

impl Handler {
    #[inline]
    pub fn covers(&self, bci: u32) -> bool {
        (self.start..self.end).contains(&bci)
    }
}

/// An entry of `LocalVariableTable` or `LocalVariableTypeTable`.
#[derive(Clone, Copy, Debug)]
pub struct LocalVariable {
    pub start: u32,
    pub end: u32,
    pub name_index: u16,
    pub descriptor_index: u16,
    pub slot: u16,
}

impl LocalVariable {
    pub(crate) fn from_row(row: &[u8; 10]) -> Self {
        let [start, length, name_index, descriptor_index, slot] = columns(row);
        Self { start: start.into(), end: u32::from(start) + u32::from(length), name_index, descriptor_index, slot }
    }
}

impl<'a> Code<'a> {
    /// Reads the body of a `Code` attribute.
    #[inline]
    pub fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        let (max_stack, max_locals, length) = (reader.u16()?, reader.u16()?, reader.u32()?);
        let (bytecode, handlers) = (reader.bytes(length as usize)?, reader.table()?);
        Ok(Self { max_stack, max_locals, bytecode, handlers, attributes: Attributes::parse(reader)? })
    }

    /// The exception table, in the order in which it is searched.
    #[inline]
    pub fn handlers(&self) -> impl ExactSizeIterator<Item = Handler> + Clone + use<'a> {
        self.handlers.iter().map(|row| {
            let [start, end, target, catch_type] = columns(row);
            Handler { start: start.into(), end: end.into(), target: target.into(), catch_type }
        })
    }

    fn rows<const N: usize>(&self, pool: &ConstantPool, wanted: Attribute) -> impl Iterator<Item = &'a [u8; N]> {
        let tables = self.attributes.iter(pool).filter(move |&(attribute, _)| attribute == wanted);
        tables.flat_map(|(_, body)| Reader::new(body).table().unwrap_or_default())
    }

    /// Each offset at which a source line starts, with the line's number, in no particular order.
    pub fn lines(&self, pool: &ConstantPool) -> impl Iterator<Item = (u32, u16)> {
        self.rows::<4>(pool, Attribute::LineNumberTable).map(|row| columns(row)).map(|[bci, line]| (bci.into(), line))
    }

    /// The source line of the instruction at `bci`.
    pub fn line_at(&self, pool: &ConstantPool, bci: u32) -> Option<u16> {
        let mut best = None;
        for (start, line) in self.lines(pool) {
            if start == bci {
                return Some(line);
            } else if start < bci && best.is_none_or(|(best_start, _)| start >= best_start) {
                best = Some((start, line));
            }
        }
        best.map(|(_, line)| line)
    }

    /// The variables that have generic types. Each descriptor is a signature.
    pub fn generic_local_variables(&self, pool: &ConstantPool) -> impl Iterator<Item = LocalVariable> {
        self.rows(pool, Attribute::LocalVariableTypeTable).map(LocalVariable::from_row)
    }

    pub fn local_variables(&self, pool: &ConstantPool) -> impl Iterator<Item = LocalVariable> {
        self.rows(pool, Attribute::LocalVariableTable).map(LocalVariable::from_row)
    }
}
