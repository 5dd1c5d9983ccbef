//! Adding members to a class file. All that it had keeps its index, so nothing else has to change.

use crate::error::Result;
use crate::{AccessFlags, Attributes, ConstantPool, Reader, Version};

const UTF8: u8 = 1;

pub struct Editor<'a> {
    /// The magic number and the version.
    start: &'a [u8],
    constant_count: usize,
    constants: Vec<u8>,
    /// The flags, the name and the supertypes.
    declaration: &'a [u8],
    fields: Vec<Vec<u8>>,
    methods: Vec<Vec<u8>>,
    attributes: &'a [u8],
}

/// The bytes that `read` goes over.
fn span<'a, T>(reader: &mut Reader<'a>, read: impl FnOnce(&mut Reader<'a>) -> Result<T>) -> Result<(&'a [u8], T)> {
    let (before, value) = (reader.rest(), read(reader)?);
    Ok((&before[..before.len() - reader.rest().len()], value))
}

fn members(reader: &mut Reader) -> Result<Vec<Vec<u8>>> {
    let member = |reader: &mut Reader| reader.bytes(6).and_then(|_| Attributes::parse(reader)).map(drop);
    (0..reader.u16()?).map(|_| Ok(span(reader, member)?.0.to_vec())).collect()
}

impl<'a> Editor<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let reader = &mut Reader::new(bytes);
        let (start, version) = span(reader, Version::parse)?;
        let (constants, pool) = span(reader, |reader| ConstantPool::parse(reader, version.major))?;
        let (declaration, _) = span(reader, |reader| reader.bytes(6).and_then(|_| reader.indices()))?;
        let (fields, methods) = (members(reader)?, members(reader)?);
        let (constant_count, constants) = (pool.count().into(), constants[2..].to_vec());
        Ok(Self { start, constant_count, constants, declaration, fields, methods, attributes: reader.rest() })
    }

    /// Adds a constant for a short text in ASCII, and returns its index.
    fn text(&mut self, text: &str) -> u16 {
        self.constants.push(UTF8);
        self.constants.extend((text.len() as u16).to_be_bytes());
        self.constants.extend(text.as_bytes());
        self.constant_count += 1;
        (self.constant_count - 1) as u16
    }

    fn member(&mut self, access: AccessFlags, name: &str, descriptor: &str, attribute_count: u16) -> Vec<u8> {
        [access.bits(), self.text(name), self.text(descriptor), attribute_count].map(u16::to_be_bytes).concat()
    }

    pub fn add_field(&mut self, access: AccessFlags, name: &str, descriptor: &str) {
        let field = self.member(access, name, descriptor, 0);
        self.fields.push(field);
    }

    /// `limits` are the most operands and locals. The code has no branches and no handlers.
    pub fn add_method(&mut self, access: AccessFlags, name: &str, descriptor: &str, limits: [u16; 2], bytecode: &[u8]) {
        let length = |bytes: &[u8]| (bytes.len() as u32).to_be_bytes();
        let code = [limits.map(u16::to_be_bytes).as_flattened(), &length(bytecode), bytecode, &[0; 4]].concat();
        let (member, attribute_name) = (self.member(access, name, descriptor, 1), self.text("Code"));
        self.methods.push([&member[..], &attribute_name.to_be_bytes(), &length(&code), &code].concat());
    }

    /// `index` is the method's position in the file.
    pub fn set_method_access(&mut self, index: usize, access: AccessFlags) {
        self.methods[index][..2].copy_from_slice(&access.bits().to_be_bytes());
    }

    /// The class file, unless it would have more constants or members than one can.
    pub fn finish(self) -> Option<Vec<u8>> {
        let count = |count: usize| u16::try_from(count).ok().map(u16::to_be_bytes);
        let parts = [
            self.start,
            &count(self.constant_count)?,
            &self.constants,
            self.declaration,
            &count(self.fields.len())?,
            &self.fields.concat(),
            &count(self.methods.len())?,
            &self.methods.concat(),
            self.attributes,
        ];
        Some(parts.concat())
    }
}
