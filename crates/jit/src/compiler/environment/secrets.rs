//! Keeps the numbers that a program has computed or read out of code that is to be stored.
//!
//! Such code loads them as it would any field. It may still name constant objects, since it holds only the way to reach them.
//! It may also fold what is no secret: the constants of classes that were read from somewhere, truth values, which its branches give away in any case,
//! and what the JDK keeps about the layout of objects.

use davit_classfile::bytecode::{Instruction, instructions};
use davit_ir::ObjectId;
use davit_ir::op::Constant;
use davit_layout::BasicType;
use davit_loader::{FieldRef, MethodRef};
use davit_runtime::vm;

use super::Compilation;

/// No offset, scale, shift or ordinal that is folded is larger.
const LARGEST_LAYOUT_NUMBER: i64 = 4096;

/// What the names of the JDK's static fields for offsets, scales and shifts have in them, unless they are `long`s.
const LAYOUT_WORDS: [&[u8]; 4] = [b"BASE", b"OFFSET", b"SCALE", b"SHIFT"];

/// The JDK's classes whose instances describe fields, methods and vectors, and hold no value of the program's.
const DESCRIPTIONS: [&str; 8] = [
    "java/lang/Enum",
    "java/lang/invoke/DirectMethodHandle",
    "java/lang/invoke/VarHandle",
    "java/util/concurrent/atomic/AtomicIntegerFieldUpdater",
    "java/util/concurrent/atomic/AtomicLongFieldUpdater",
    "java/util/concurrent/atomic/AtomicReferenceFieldUpdater",
    "jdk/incubator/vector/",
    "jdk/internal/reflect/",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Secrecy {
    /// The code is not to be stored, and folds all that it can.
    Open,
    /// The code is to be stored, and has met no secret so far.
    Guarded,
    /// The code is to be stored, and would be better if it knew a secret.
    Withheld,
    /// The code was to be stored, but has had to be told a secret after another was withheld.
    Spoiled,
}

fn describes_layout(field: FieldRef, value: Constant) -> bool {
    let number = match value {
        Constant::Int(number) => number.into(),
        Constant::Long(number) => number,
        _ => return false,
    };
    let is_such_a_field = if field.access.is_static() {
        let has_word = |word: &&[u8]| field.name().windows(word.len()).any(|part| part == *word);
        field.basic_type == BasicType::Long || LAYOUT_WORDS.iter().any(has_word)
    } else {
        DESCRIPTIONS.iter().any(|name| field.holder.name().starts_with(name.as_bytes()))
    };
    let is_of_jdk = field.holder.loader == vm().classes.boot_loader() && field.holder.module().name.is_some();
    is_of_jdk && is_such_a_field && (0..=LARGEST_LAYOUT_NUMBER).contains(&number)
}

impl Compilation<'_, '_> {
    pub fn may_be_stored(&self) -> bool {
        matches!(self.secrecy.get(), Secrecy::Guarded | Secrecy::Withheld) && self.is_complete()
    }

    /// Whether no answer has been a stand-in for lack of memory.
    pub fn is_complete(&self) -> bool {
        !self.is_out_of_memory.get()
    }

    /// Whether the code is to be compiled again with what was withheld. Baseline code is replaced in any case.
    pub fn is_provisional(&self) -> bool {
        matches!(self.secrecy.get(), Secrecy::Withheld | Secrecy::Spoiled) && self.optimizes()
    }

    /// For a secret that the compiler has to be told.
    pub(super) fn note_secret(&self) {
        let has_withheld = matches!(self.secrecy.get(), Secrecy::Withheld | Secrecy::Spoiled);
        self.secrecy.set(if has_withheld { Secrecy::Spoiled } else { Secrecy::Open });
    }

    /// The keys of a switch are the only operands of more than 16 bits.
    pub(super) fn note_operands(&self, method: MethodRef) {
        let is_wide = |(_, instruction)| matches!(instruction, Instruction::Switch(switch) if switch.cases().any(|(key, _)| i16::try_from(key).is_err()));
        if method.holder.is_generated() && instructions(method.bytecode()).any(is_wide) {
            self.note_secret();
        }
    }

    pub(super) fn make_public(&self, object: ObjectId) {
        self.objects.borrow_mut()[object].is_public = true;
    }

    /// Whether the compiler may be told a number.
    pub(super) fn may_reveal(&self, is_public: bool) -> bool {
        if !is_public && self.may_be_stored() {
            self.secrecy.set(Secrecy::Withheld);
            return false;
        }
        true
    }

    pub(super) fn reveal_field(&self, object: ObjectId, field: FieldRef, value: Constant) -> Option<Constant> {
        let is_within_public = self.object(object).is_public;
        match value {
            Constant::Object(part) if is_within_public => self.make_public(part),
            Constant::Object(_) | Constant::Null => {}
            _ => {
                let is_literal = field.constant_value().is_some_and(|literal| is_same_number(literal, value))
                    && !field.holder.is_generated();
                let is_public = is_within_public || is_literal || field.basic_type == BasicType::Boolean;
                return self.may_reveal(is_public || describes_layout(field, value)).then_some(value);
            }
        }
        Some(value)
    }

    pub(super) fn reveal_element(&self, array: ObjectId, value: Constant) -> Option<Constant> {
        let is_reference = matches!(value, Constant::Object(_) | Constant::Null);
        self.may_reveal(is_reference || self.object(array).is_public).then_some(value)
    }
}

/// An initializer may assign a field that has a `ConstantValue`.
fn is_same_number(literal: davit_classfile::Constant, value: Constant) -> bool {
    use davit_classfile::Constant as Literal;
    value
        == match literal {
            Literal::Integer(number) => Constant::Int(number),
            Literal::Long(number) => Constant::Long(number),
            Literal::Float(number) => Constant::Float(number.to_bits()),
            Literal::Double(number) => Constant::Double(number.to_bits()),
            _ => return false,
        }
}
