//! A mock hierarchy, and ways to state what the verifier makes of a method.

use davit_classfile::{ClassFile, MemberRef, Symbol};
use davit_testkit::Class;
use davit_verifier::{Error, Hierarchy, LoadFailed};

/// The class file version that is verified by type inference.
pub const INFERENCE: u16 = 49;
/// The version that is verified by its stack maps, or else by inference.
pub const TRANSITIONAL: u16 = 50;
/// A version that is verified by its stack maps alone.
pub const STACK_MAPS: u16 = 61;

const OBJECT: &str = "java/lang/Object";

/// Each class that can be loaded, with its superclass. `Test` is the one that is verified.
const CLASSES: &[(&str, &str)] = &[
    ("java/lang/Throwable", OBJECT),
    ("Failure", "java/lang/Throwable"),
    ("Animal", OBJECT),
    ("Cat", "Animal"),
    ("Dog", "Animal"),
    ("Pet", OBJECT),
    ("other/Base", OBJECT),
    ("Test", "other/Base"),
    ("SubTest", "Test"),
];
const INTERFACES: &[&str] = &["Pet"];
/// The protected members that `Test` inherits from other packages, as their classes and names.
const PROTECTED: &[(&str, &str)] = &[("other/Base", "secret"), ("other/Base", "<init>"), (OBJECT, "clone")];

struct MockHierarchy;

/// The class, and then its superclasses.
fn ancestry(name: Symbol) -> Result<Vec<&'static str>, LoadFailed> {
    if name == OBJECT {
        return Ok(vec![OBJECT]);
    }
    let &(class, superclass) = CLASSES.iter().find(|(class, _)| name == *class).ok_or(LoadFailed)?;
    Ok([vec![class], ancestry(superclass.into())?].concat())
}

impl<'a> Hierarchy<'a> for MockHierarchy {
    fn is_interface(&mut self, name: Symbol<'a>) -> Result<bool, LoadFailed> {
        Ok(INTERFACES.contains(&ancestry(name)?[0]))
    }

    fn is_subclass(&mut self, name: Symbol<'a>, ancestor: Symbol<'a>) -> Result<bool, LoadFailed> {
        Ok(ancestry(name)?.iter().any(|class| ancestor == *class))
    }

    fn common_superclass(&mut self, first: Symbol<'a>, second: Symbol<'a>) -> Result<Symbol<'a>, LoadFailed> {
        let (first, second) = (ancestry(first)?, ancestry(second)?);
        Ok(first.into_iter().find(|class| second.contains(class)).unwrap_or(OBJECT).into())
    }

    fn is_inherited_protected(&mut self, member: &MemberRef<'a>) -> bool {
        PROTECTED.iter().any(|&(class, name)| member.class == class && member.name == name)
    }
}

/// The class `Test`, with one method.
pub fn assemble(version: u16, method: &str, code: &str) -> Vec<u8> {
    Class::new("Test").extends("other/Base").version(version).field("own I").method(method, code).assemble()
}

pub fn verify(version: u16, method: &str, code: &str) -> Result<(), Error> {
    let bytes = assemble(version, method, code);
    let file = ClassFile::parse(&bytes).unwrap();
    file.check().unwrap();
    let class = davit_verifier::Class {
        pool: &file.pool,
        access: file.access,
        name: file.name,
        super_name: file.super_name,
        interface_names: file.interface_names().collect(),
        fields: file.fields.clone(),
        methods: file.methods.clone(),
    };
    davit_verifier::verify(&class, &mut MockHierarchy)
}

/// `accepted`, or the error on one line, as in `@1 ireturn: Bad return type: expected int, found float`.
pub fn verdict(version: u16, method: &str, code: &str) -> String {
    let (kind, message) = match verify(version, method, code) {
        Ok(()) => return "accepted".into(),
        Err(Error::LoadFailed) => return "load failed".into(),
        Err(Error::Rejected(message)) => ("", message),
        Err(Error::Malformed(message)) => ("malformed ", message),
    };
    let lines: Vec<_> = message.lines().map(str::trim).collect();
    let [summary, "Exception Details:", "Location:", location, "Reason:", reason] = lines[..] else {
        panic!("{message}")
    };
    let place = location.split_once(' ').unwrap().1.replace(':', "");
    if reason == summary { format!("{kind}{place}: {summary}") } else { format!("{kind}{place}: {summary}: {reason}") }
}

#[track_caller]
pub fn by_stack_maps(method: &str, code: &str, expected: &str) {
    assert_eq!(verdict(STACK_MAPS, method, code), expected, "by stack maps");
}

#[track_caller]
pub fn by_inference(method: &str, code: &str, expected: &str) {
    assert_eq!(verdict(INFERENCE, method, code), expected, "by inference");
}

#[track_caller]
pub fn by_both(method: &str, code: &str, expected: &str) {
    by_stack_maps(method, code, expected);
    by_inference(method, code, expected);
}
