//! String concatenation. The adapter makes the calls of `StringConcatHelper` that the JDK's method handles would.
//!
//! That class keeps a length and a coder in one `long`. It first *mixes* each part into that, then makes the array, and then
//! *prepends* the parts from the last to the first.

use davit_classfile::bytecode::{Element, Kind, opcode};
use davit_classfile::{AccessFlags, Constant, FieldType, MethodDescriptor};
use davit_loader::{Hidden, Symbol};
use davit_runtime::release::EMPTY_PREFIXES;
use davit_runtime::{Invoker, Mutator, Result, load_boot_class};

use super::assembler::{ClassBuilder, Code, Local, descriptor};
use super::{ADAPTER, Site, define_beside, invoker};

const HELPER: &str = "java/lang/StringConcatHelper";
const CLASS: &str = "java/lang/String$$Concatenation";
const STRING: &str = "Ljava/lang/String;";

/// What stands for an argument and for a constant in a recipe.
const ARGUMENT: u8 = 1;
const CONSTANT: u8 = 2;

/// `StringConcatFactory` refuses more.
const MAX_SLOTS: usize = 200;

/// The coder of a string that is not Latin-1, in its place beside a length.
const UTF16: i64 = 1 << 32;

pub fn link<'s>(thread: &mut Mutator<'s>, site: &Site) -> Result<Option<Invoker<'s>>> {
    let count = site.descriptor.parameters().count();
    let is_usual = site.descriptor.result().is_some_and(|result| result.0 == STRING)
        && site.descriptor.parameter_slots() <= MAX_SLOTS;
    let Some(texts) = texts(site).filter(|texts| is_usual && texts.len() == count + 1) else { return Ok(None) };
    site.resolve_all(thread, site.descriptor)?;
    let helper = load_boot_class(thread, HELPER)?;
    let erase = |parameter: FieldType<'_>| {
        if parameter.kind() == Kind::Reference { b"Ljava/lang/Object;".to_vec() } else { parameter.0.to_vec() }
    };
    let parameters: Vec<_> = site.descriptor.parameters().map(erase).collect();
    let erased = descriptor(parameters.iter().map(Vec::as_slice), STRING);
    let mut class = ClassBuilder::new(CLASS, &[]);
    class.add_method(AccessFlags::STATIC, ADAPTER, &erased, |code| {
        concatenate(code, MethodDescriptor(Symbol(&erased)), &texts)
    });
    // A class that can be unloaded costs more, but then one that stays would leak.
    let hidden = Hidden { nest_host: None, is_strong: !site.caller.holder.can_be_unloaded() };
    Ok(define_beside(thread, helper, class, CLASS.as_bytes(), hidden)?.map(invoker))
}

/// The text before each argument, and that after the last.
fn texts(site: &Site) -> Option<Vec<Vec<u8>>> {
    let text_at = |position| if let Constant::String(text) = site.argument(position)? { Some(text) } else { None };
    let (mut texts, mut constants) = (vec![Vec::new()], 0);
    for &byte in text_at(0)?.0 {
        match byte {
            ARGUMENT => texts.push(Vec::new()),
            CONSTANT => {
                constants += 1;
                texts.last_mut()?.extend(text_at(constants)?.0);
            }
            _ => texts.last_mut()?.push(byte),
        }
    }
    (site.arguments.len() == 1 + constants).then_some(texts)
}

fn concatenate(code: &mut Code, descriptor: MethodDescriptor, texts: &[Vec<u8>]) {
    let arguments: Vec<_> =
        Local::parameters(descriptor, 0).into_iter().zip(descriptor.parameters().map(FieldType::element)).collect();
    let parts = arguments.len() + texts.iter().filter(|text| !text.is_empty()).count();
    let are_objects = arguments.iter().all(|argument| argument.1 == Element::Reference);
    match (parts, &arguments[..]) {
        (1, &[(local, element)]) if !are_objects => {
            code.load(local);
            stringify_primitive(code, element);
        }
        (1 | 2, _) if are_objects => {
            for (index, text) in texts.iter().enumerate() {
                if !text.is_empty() {
                    code.string(text);
                }
                arguments.get(index).inspect(|argument| code.load(argument.0));
            }
            if parts == 1 {
                code.string("");
            }
            code.call(
                opcode::INVOKESTATIC,
                HELPER,
                "simpleConcat",
                "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/String;",
            );
        }
        _ => fill_array(code, &arguments, texts),
    }
    code.op(opcode::ARETURN);
}

/// The descriptor by which `String.valueOf` and the helper take a primitive value.
pub fn promoted(primitive: Element) -> &'static str {
    match primitive {
        Element::Boolean => "Z",
        Element::Char => "C",
        Element::Long => "J",
        Element::Float => "F",
        Element::Double => "D",
        _ => "I",
    }
}

fn stringify_primitive(code: &mut Code, primitive: Element) {
    code.call(opcode::INVOKESTATIC, "java/lang/String", "valueOf", format!("({}){STRING}", promoted(primitive)));
}

fn fill_array(code: &mut Code, arguments: &[(Local, Element)], texts: &[Vec<u8>]) {
    let prepare = |&(local, element): &(Local, Element)| {
        if !matches!(element, Element::Reference | Element::Float | Element::Double) {
            return (local, promoted(element));
        }
        code.load(local);
        match element {
            Element::Reference => {
                code.call(opcode::INVOKESTATIC, HELPER, "stringOf", "(Ljava/lang/Object;)Ljava/lang/String;")
            }
            _ => stringify_primitive(code, element),
        }
        (code.keep(Kind::Reference), STRING)
    };
    let values: Vec<_> = arguments.iter().map(prepare).collect();

    let units = || texts.iter().flat_map(|text| Symbol(text).utf16());
    code.long(units().count() as i64 | if units().all(|unit| unit <= 0xff) { 0 } else { UTF16 });
    for &(value, descriptor) in &values {
        code.load(value);
        code.call(opcode::INVOKESTATIC, HELPER, "mix", format!("(J{descriptor})J"));
    }
    code.op(opcode::DUP2);
    code.call(opcode::INVOKESTATIC, HELPER, "newArray", "(J)[B");
    let array = code.keep(Kind::Reference);

    let prepend = |code: &mut Code, descriptor: &str, prefix: &[u8]| {
        if prefix.is_empty() && !EMPTY_PREFIXES.holds() {
            code.op(opcode::ACONST_NULL)
        } else {
            code.string(prefix)
        }
        code.call(opcode::INVOKESTATIC, HELPER, "prepend", format!("(J[B{descriptor}{STRING})J"));
    };
    if let Some(suffix) = texts.last().filter(|suffix| !suffix.is_empty()) {
        code.load(array);
        code.string(suffix);
        prepend(code, STRING, &[]);
    }
    for (&(value, descriptor), prefix) in values.iter().zip(texts).rev() {
        code.load(array);
        code.load(value);
        prepend(code, descriptor, prefix);
    }
    let coder = code.keep(Kind::Long);
    code.load(array);
    code.load(coder);
    code.call(opcode::INVOKESTATIC, HELPER, "newString", "([BJ)Ljava/lang/String;");
}
