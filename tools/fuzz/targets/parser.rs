//! Parses any bytes, reads all that a VM would whether or not the format is sound, and then checks the format.

#![no_main]

use std::hint::black_box;

use davit_classfile::attribute::annotations;
use davit_classfile::bytecode::instructions;
use davit_classfile::{Attributes, ClassFile, ConstantPool, FieldType, MethodDescriptor};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(class) = ClassFile::parse(bytes) else { return };
    let pool = &class.pool;
    (0..pool.count()).for_each(|index| _ = black_box((pool.get(index), pool.descriptor(index))));
    read_attributes(pool, class.attributes);
    for field in &class.fields {
        black_box(FieldType(field.descriptor).to_string());
        read_attributes(pool, field.attributes);
    }
    for method in &class.methods {
        black_box(MethodDescriptor(method.descriptor).describe("", method.name));
        read_attributes(pool, method.attributes);
        if let Some(code) = method.code(pool) {
            instructions(code.bytecode).for_each(|(_, instruction)| instruction.for_each_target(|to| _ = black_box(to)));
            black_box((code.handlers().last(), code.line_at(pool, 1), code.local_variables(pool).last()));
        }
    }
    _ = black_box(class.check());
});

fn read_attributes(pool: &ConstantPool, attributes: Attributes) {
    attributes.raw().for_each(|(_, body)| _ = black_box(annotations(body).last()));
    black_box((attributes.inner_classes(pool).last(), attributes.enclosing_method(pool)));
    black_box((attributes.bootstrap_methods(pool).last(), attributes.record_components(pool).map(Iterator::last)));
    black_box(attributes.method_parameters(pool).map(Iterator::last));
}
