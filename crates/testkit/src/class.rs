//! Assembles a class file.

use davit_classfile::AccessFlags;

use crate::code::{self, Note};
use crate::pool::{Pool, push_u16s};

pub(crate) const OBJECT: &str = "java/lang/Object";

/// A class, or a member, as in `protected static count I`: its modifiers, and then the words that name it.
fn parse_declaration<const N: usize>(text: &str) -> (AccessFlags, [&str; N]) {
    let words: Vec<_> = text.split_whitespace().collect();
    let (modifiers, names) = words.split_last_chunk().expect("a declaration ends with its name");
    let flag = |word: &&str| AccessFlags::from_name(&word.to_uppercase()).expect("a modifier");
    (modifiers.iter().map(flag).collect(), *names)
}

/// ```text
/// Class::new("final Point").field("x I").method("getX ()I", "aload_0, getfield Point.x I, ireturn")
/// ```
#[derive(Clone)]
pub struct Class {
    declaration: String,
    version: u16,
    superclass: String,
    interfaces: Vec<String>,
    fields: Vec<String>,
    /// Each declaration with its code, which is empty for a native or abstract method.
    methods: Vec<(String, String)>,
}

impl Class {
    pub fn new(declaration: &str) -> Self {
        let (interfaces, fields, methods) = Default::default();
        Self { declaration: declaration.into(), version: 61, superclass: OBJECT.into(), interfaces, fields, methods }
    }

    pub fn version(self, version: u16) -> Self {
        Self { version, ..self }
    }

    pub fn extends(self, name: &str) -> Self {
        Self { superclass: name.into(), ..self }
    }

    pub fn implements(mut self, name: &str) -> Self {
        self.interfaces.push(name.into());
        self
    }

    pub fn field(mut self, declaration: &str) -> Self {
        self.fields.push(declaration.into());
        self
    }

    /// Adds a method. `code.rs` describes the syntax of its code.
    pub fn method(mut self, declaration: &str, code: &str) -> Self {
        self.methods.push((declaration.into(), code.into()));
        self
    }

    pub fn native(self, declaration: &str) -> Self {
        self.method(&format!("native {declaration}"), "")
    }

    pub fn assemble(&self) -> Vec<u8> {
        self.assemble_with_notes().0
    }

    /// The class file, and the notes in the code of each method.
    pub(crate) fn assemble_with_notes(&self) -> (Vec<u8>, Vec<Vec<Note>>) {
        let (mut pool, mut body, mut notes) = (Pool::default(), Vec::new(), Vec::new());
        let (access, [name]) = parse_declaration(&self.declaration);
        let superclass = if name == OBJECT { 0 } else { pool.class(&self.superclass) };
        push_u16s(&mut body, [access.bits(), pool.class(name), superclass, self.interfaces.len() as u16]);
        push_u16s(&mut body, self.interfaces.iter().map(|name| pool.class(name)));

        push_u16s(&mut body, [self.fields.len() as u16]);
        for field in &self.fields {
            let (access, [name, descriptor]) = parse_declaration(field);
            push_u16s(&mut body, [access.bits(), pool.utf8(name), pool.utf8(descriptor), 0]);
        }
        push_u16s(&mut body, [self.methods.len() as u16]);
        for (method, text) in &self.methods {
            let (access, [name, descriptor]) = parse_declaration(method);
            push_u16s(&mut body, [access.bits(), pool.utf8(name), pool.utf8(descriptor)]);
            let (attribute, own_notes) = code::assemble(text, &mut pool);
            pool.push_attributes(&mut body, "Code", if text.is_empty() { None } else { Some(&attribute) });
            notes.push(own_notes);
        }
        push_u16s(&mut body, [0]);

        let mut bytes = Vec::new();
        push_u16s(&mut bytes, [0xcafe, 0xbabe, 0, self.version]);
        pool.write(&mut bytes);
        bytes.extend(body);
        (bytes, notes)
    }
}
