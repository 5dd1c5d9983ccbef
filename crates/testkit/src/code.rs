//! Assembles a `Code` attribute from statements, which commas or line breaks separate.
//!
//! | Statement | Meaning |
//! | --- | --- |
//! | `iload 4`, `ifeq done`, `getfield Point.x I`, `newarray int` | An instruction, named as by `javap` |
//! | `lookupswitch other 1=one 2=two` | The default and the cases |
//! | `done: ...` | A label |
//! | `.stack 2`, `.locals 2` | The limits, which are otherwise 8 |
//! | `.catch from to handler [Class]` | An entry of the exception table |
//! | `.frame int Point / null` | The stack map's locals and stack here. `uninitializedThis` and `new=label` are types |
//! | `.byte 255` | A byte of code as it is |
//!
//! An instruction may end with notes for its profile: `@taken=9`, `@not_taken=1`, `@threw`, or `@Circle=90` for the
//! class of a receiver.

use std::collections::HashMap;
use std::fmt::Debug;
use std::str::FromStr;

use davit_classfile::MethodDescriptor;
use davit_classfile::bytecode::opcode::*;

use crate::pool::{FIELD, INTERFACE_METHOD, METHOD, Pool, push_u16s};

/// The offset of an instruction, and a note on it without the `@`.
pub type Note = (usize, String);

const DEFAULT_LIMIT: u16 = 8;
/// In the order of their tags, which start at zero (JVMS 4.7.4).
const SIMPLE_TYPES: [&str; 7] = ["top", "int", "float", "double", "long", "null", "uninitializedThis"];
/// In the order of `newarray`'s operands, which start at four.
const ARRAY_TYPES: [&str; 8] = ["boolean", "char", "float", "double", "byte", "short", "int", "long"];

pub fn number<T: FromStr<Err: Debug>>(word: &str) -> T {
    word.parse().expect("a number")
}

/// The body of the attribute, and the notes.
pub fn assemble(text: &str, pool: &mut Pool) -> (Vec<u8>, Vec<Note>) {
    // No instruction's length depends on a label, so one pass finds them all.
    let labels = Assembler::run(text, pool, None).labels;
    Assembler::run(text, pool, Some(labels)).finish()
}

struct Assembler<'a> {
    pool: &'a mut Pool,
    labels: HashMap<String, usize>,
    knows_labels: bool,
    max_stack: u16,
    max_locals: u16,
    code: Vec<u8>,
    handlers: Vec<[u16; 4]>,
    /// Each frame's offset, with its encoded locals and stack.
    frames: Vec<(usize, Vec<u8>)>,
    notes: Vec<Note>,
}

impl<'a> Assembler<'a> {
    fn run(text: &str, pool: &'a mut Pool, labels: Option<HashMap<String, usize>>) -> Self {
        let (code, handlers, frames, notes) = Default::default();
        let (knows_labels, labels) = (labels.is_some(), labels.unwrap_or_default());
        let (max_stack, max_locals) = (DEFAULT_LIMIT, DEFAULT_LIMIT);
        let mut assembler = Self { pool, labels, knows_labels, max_stack, max_locals, code, handlers, frames, notes };
        for statement in text.split([',', '\n']) {
            assembler.statement(statement);
        }
        assembler
    }

    fn statement(&mut self, statement: &str) {
        let mut words = Vec::new();
        for word in statement.split_whitespace() {
            if let Some(label) = word.strip_suffix(':') {
                self.labels.insert(label.into(), self.code.len());
            } else if let Some(note) = word.strip_prefix('@') {
                self.notes.push((self.code.len(), note.into()));
            } else {
                words.push(word);
            }
        }
        match words[..] {
            [] => {}
            [".stack", limit] => self.max_stack = number(limit),
            [".locals", limit] => self.max_locals = number(limit),
            [".byte", byte] => self.code.push(number(byte)),
            [".catch", from, to, handler, ref class @ ..] => {
                let [from, to, handler] = [from, to, handler].map(|label| self.offset_of(label) as u16);
                self.handlers.push([from, to, handler, class.first().map_or(0, |class| self.pool.class(class))]);
            }
            [".frame", ref types @ ..] => self.frame(types),
            [name, ref operands @ ..] => self.instruction(name, operands),
        }
    }

    fn offset_of(&self, label: &str) -> usize {
        match self.labels.get(label) {
            Some(&offset) => offset,
            None if self.knows_labels => panic!("there is no label {label}"),
            None => 0,
        }
    }

    fn instruction(&mut self, name: &str, operands: &[&str]) {
        let opcode = (0..=JSR_W).find(|&opcode| mnemonic(opcode).is_some_and(|known| known == name));
        let (opcode, start) = (opcode.unwrap_or_else(|| panic!("there is no instruction {name}")), self.code.len());
        let distance = |this: &Self, label| this.offset_of(label) as i32 - start as i32;
        self.code.push(opcode);
        match (opcode, operands) {
            (_, []) => {}
            (BIPUSH, [value]) => self.code.push(number::<i8>(value) as u8),
            (SIPUSH, [value]) => self.code.extend(number::<i16>(value).to_be_bytes()),
            (LDC, [value]) => self.code.push(self.pool.integer(number(value)) as u8),
            (ILOAD..=ALOAD | ISTORE..=ASTORE | RET, [local]) => self.code.push(number(local)),
            (IINC, [local, step]) => self.code.extend([number(local), number::<i8>(step) as u8]),
            (IFEQ..=JSR | IFNULL | IFNONNULL, [label]) => {
                let distance = distance(self, label) as i16;
                self.code.extend(distance.to_be_bytes());
            }
            (LOOKUPSWITCH, [default, cases @ ..]) => {
                let mut words = vec![distance(self, default), cases.len() as i32];
                for case in cases {
                    let (key, label) = case.split_once('=').expect("a case is written key=label");
                    words.extend([number(key), distance(self, label)]);
                }
                self.code.resize(self.code.len().next_multiple_of(4), 0);
                self.code.extend(words.into_iter().flat_map(i32::to_be_bytes));
            }
            (GETSTATIC..=PUTFIELD, [path, ty]) => push_u16s(&mut self.code, [self.pool.member(FIELD, path, ty)]),
            (INVOKEVIRTUAL..=INVOKESTATIC, [path, ty]) => {
                push_u16s(&mut self.code, [self.pool.member(METHOD, path, ty)])
            }
            (INVOKEINTERFACE, [path, ty]) => {
                push_u16s(&mut self.code, [self.pool.member(INTERFACE_METHOD, path, ty)]);
                self.code.extend([MethodDescriptor((*ty).into()).parameter_slots() as u8 + 1, 0]);
            }
            (NEW | ANEWARRAY | CHECKCAST | INSTANCEOF, [class]) => push_u16s(&mut self.code, [self.pool.class(class)]),
            (NEWARRAY, [ty]) => self.code.push(4 + ARRAY_TYPES.iter().position(|it| it == ty).expect("a type") as u8),
            _ => panic!("{name} cannot take {operands:?}"),
        }
    }

    fn frame(&mut self, types: &[&str]) {
        let mut lists = types.split(|&word| word == "/");
        let mut bytes = Vec::new();
        for list in [lists.next(), lists.next()].map(Option::unwrap_or_default) {
            push_u16s(&mut bytes, [list.len() as u16]);
            for ty in list {
                if let Some(tag) = SIMPLE_TYPES.iter().position(|simple| simple == ty) {
                    bytes.push(tag as u8);
                } else if let Some(label) = ty.strip_prefix("new=") {
                    bytes.push(8);
                    push_u16s(&mut bytes, [self.offset_of(label) as u16]);
                } else {
                    bytes.push(7);
                    push_u16s(&mut bytes, [self.pool.class(ty)]);
                }
            }
        }
        self.frames.push((self.code.len(), bytes));
    }

    fn finish(self) -> (Vec<u8>, Vec<Note>) {
        const FULL_FRAME: u8 = 255;
        let mut bytes = Vec::new();
        push_u16s(&mut bytes, [self.max_stack, self.max_locals]);
        bytes.extend((self.code.len() as u32).to_be_bytes());
        bytes.extend(self.code);
        push_u16s(&mut bytes, [self.handlers.len() as u16]);
        push_u16s(&mut bytes, self.handlers.concat());

        let (mut stack_map, mut earliest) = (Vec::new(), 0);
        push_u16s(&mut stack_map, [self.frames.len() as u16]);
        for (offset, types) in &self.frames {
            stack_map.push(FULL_FRAME);
            push_u16s(&mut stack_map, [(offset - earliest) as u16]);
            stack_map.extend(types);
            earliest = offset + 1;
        }
        let stack_map = if self.frames.is_empty() { None } else { Some(&stack_map[..]) };
        self.pool.push_attributes(&mut bytes, "StackMapTable", stack_map);
        (bytes, self.notes)
    }
}
