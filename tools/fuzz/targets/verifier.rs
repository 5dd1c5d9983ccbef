//! Verifies any class file of sound format, and checks that accepted code has no subroutines left to run.

#![no_main]

use davit_classfile::bytecode::{Instruction, instructions};
use davit_classfile::{ClassFile, Code, MemberRef, Reader, Symbol};
use davit_verifier::{Class, Hierarchy, LoadFailed, inline_subroutines, verify};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(file) = ClassFile::parse(bytes).ok().filter(|file| file.check().is_ok()) else { return };
    let class = Class {
        pool: &file.pool,
        access: file.access,
        name: file.name,
        super_name: file.super_name,
        interface_names: file.interface_names().collect(),
        fields: file.fields.clone(),
        methods: file.methods.clone(),
    };
    // The loader inlines subroutines before it verifies them.
    let inlined: Vec<_> = file.methods.iter().map(|method| inline_subroutines(&file.pool, method)).collect();
    if verify(&class, &mut Lenient).is_err() {
        return;
    }
    for (method, inlined) in file.methods.iter().zip(&inlined) {
        let inlined = inlined.as_ref().map(|body| Code::parse(&mut Reader::new(body)).expect("inlined code parses"));
        for (_, instruction) in instructions(inlined.or(method.code(&file.pool)).unwrap_or_default().bytecode) {
            assert!(!matches!(instruction, Instruction::Jsr(_) | Instruction::Ret { .. }));
        }
    }
});

/// Says yes to most questions, so that real classes pass and mutations get far.
struct Lenient;

impl<'a> Hierarchy<'a> for Lenient {
    fn is_interface(&mut self, name: Symbol<'a>) -> Result<bool, LoadFailed> {
        Ok(name.ends_with(b"able"))
    }

    fn is_subclass(&mut self, name: Symbol<'a>, ancestor: Symbol<'a>) -> Result<bool, LoadFailed> {
        if name.len() == 1 { Err(LoadFailed) } else { Ok(ancestor.len() > 2) }
    }

    fn common_superclass(&mut self, first: Symbol<'a>, second: Symbol<'a>) -> Result<Symbol<'a>, LoadFailed> {
        Ok(first.min(second))
    }

    fn is_inherited_protected(&mut self, member: &MemberRef<'a>) -> bool {
        member.name == "clone"
    }
}
