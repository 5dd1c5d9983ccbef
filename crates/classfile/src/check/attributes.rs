//! Checks the length, contents and number of the attributes that a VM reads (JVMS 4.7).

use rustc_hash::FxHashSet;

use super::{check_field_signature, flags};
use crate::attribute::{BootstrapMethod, RecordComponent};
use crate::bytecode::Kind;
use crate::descriptor::is_field_name;
use crate::error::{Result, malformed, require};
use crate::reader::columns;
use crate::{
    Attribute, Attributes, ClassFile, Code, Constant, ConstantPool, FieldType, FormatError, LocalVariable, Member,
    Reader,
};

/// What an attribute's checker did with it.
enum Outcome {
    /// It read the whole body, and a list may hold only one such attribute.
    Unique,
    /// It read the whole body.
    Repeatable,
    /// The attribute means nothing in this place.
    Ignored,
}

fn check_list<'a>(
    pool: &ConstantPool,
    attributes: Attributes<'a>,
    mut check: impl FnMut(Attribute, &mut Reader<'a>) -> Result<Outcome>,
) -> Result<()> {
    for (name, _) in attributes.raw() {
        check_utf8(pool, name, "attribute name")?;
    }
    let mut seen = 0u32;
    for (attribute, body) in attributes.iter(pool) {
        let reader = &mut Reader::new(body);
        let wrong_length = || malformed!("Wrong {attribute:?} attribute length {}", body.len());
        match check(attribute, reader) {
            Ok(Outcome::Ignored) => continue,
            Ok(Outcome::Unique) => require!(seen & 1 << attribute as u32 == 0, "Multiple {attribute:?} attributes"),
            Ok(Outcome::Repeatable) => {}
            Err(FormatError::Truncated) => return Err(wrong_length()),
            Err(error) => return Err(error),
        }
        seen |= 1 << attribute as u32;
        if !reader.rest().is_empty() {
            return Err(wrong_length());
        }
    }
    Ok(())
}

fn check_utf8(pool: &ConstantPool, index: u16, what: &str) -> Result<()> {
    require!(pool.utf8(index).is_some(), "Invalid constant pool index {index} for {what}");
    Ok(())
}

fn check_class_index(pool: &ConstantPool, index: u16, attribute: Attribute) -> Result<()> {
    require!(pool.class_name(index).is_some(), "Invalid class index {index} in {attribute:?} attribute");
    Ok(())
}

fn check_classes(pool: &ConstantPool, reader: &mut Reader, attribute: Attribute) -> Result<()> {
    for index in reader.indices()?.iter() {
        check_class_index(pool, index, attribute)?;
    }
    Ok(())
}

/// Passes over a body that only the class library or the verifier looks into.
fn opaque(reader: &mut Reader) -> Result<Outcome> {
    reader.bytes(reader.rest().len())?;
    Ok(Outcome::Unique)
}

/// The attributes that any declaration may have.
fn check_common(pool: &ConstantPool, attribute: Attribute, reader: &mut Reader) -> Result<Outcome> {
    match attribute {
        Attribute::Synthetic | Attribute::Deprecated => Ok(Outcome::Repeatable),
        Attribute::Signature => {
            check_utf8(pool, reader.u16()?, "Signature attribute")?;
            Ok(Outcome::Unique)
        }
        Attribute::RuntimeVisibleAnnotations
        | Attribute::RuntimeVisibleTypeAnnotations
        | Attribute::RuntimeInvisibleAnnotations
        | Attribute::RuntimeInvisibleTypeAnnotations => opaque(reader),
        _ => Ok(Outcome::Ignored),
    }
}

pub(super) fn check_field(class: &ClassFile, field: &Member) -> Result<()> {
    check_list(&class.pool, field.attributes, |attribute, reader| {
        if attribute != Attribute::ConstantValue || !field.access.is_static() {
            return check_common(&class.pool, attribute, reader);
        }
        let fits = match (class.pool.get(reader.u16()?), FieldType(field.descriptor).kind()) {
            (Some(Constant::Integer(_)), Kind::Int)
            | (Some(Constant::Long(_)), Kind::Long)
            | (Some(Constant::Float(_)), Kind::Float)
            | (Some(Constant::Double(_)), Kind::Double) => true,
            (Some(Constant::String(_)), _) => field.descriptor == "Ljava/lang/String;",
            _ => false,
        };
        require!(fits, "Inconsistent constant value type for field {}", field.name);
        Ok(Outcome::Unique)
    })
}

pub(super) fn check_method(class: &ClassFile, method: &Member, argument_slots: usize) -> Result<()> {
    let pool = &class.pool;
    let mut has_code = false;
    check_list(pool, method.attributes, |attribute, reader| {
        match attribute {
            Attribute::Code => {
                has_code = true;
                check_code(pool, &Code::parse(reader)?, argument_slots)?
            }
            Attribute::Exceptions => check_classes(pool, reader, attribute)?,
            Attribute::MethodParameters => {
                let count = usize::from(reader.u8()?);
                reader.bytes(4 * count)?;
            }
            Attribute::RuntimeVisibleParameterAnnotations
            | Attribute::RuntimeInvisibleParameterAnnotations
            | Attribute::AnnotationDefault => return opaque(reader),
            _ => return check_common(pool, attribute, reader),
        }
        Ok(Outcome::Unique)
    })?;
    let (name, needs_code) = (method.name, !method.access.is_native() && !method.access.is_abstract());
    require!(has_code || !needs_code, "Absent Code attribute in method {name} that is not native or abstract");
    require!(needs_code || !has_code, "Code attribute in native or abstract method {name}");
    Ok(())
}

fn check_code(pool: &ConstantPool, code: &Code, argument_slots: usize) -> Result<()> {
    let length = code.bytecode.len() as u32;
    require!((1..=u32::from(u16::MAX)).contains(&length), "Invalid method Code length {length}");
    require!(argument_slots <= code.max_locals.into(), "Arguments can't fit into locals");
    for handler in code.handlers() {
        require!(handler.start < handler.end && handler.end <= length, "Illegal exception table range");
        require!(handler.target < length, "Illegal exception table handler");
        let catch_type = handler.catch_type;
        require!(
            catch_type == 0 || pool.class_name(catch_type).is_some(),
            "Catch type in exception table has bad constant type"
        );
    }
    let (mut variables, mut generic_variables) = (FxHashSet::default(), Vec::new());
    check_list(pool, code.attributes, |attribute, reader| {
        match attribute {
            Attribute::StackMapTable => return opaque(reader),
            Attribute::LineNumberTable => {
                let within = |row: &[u8; 4]| u32::from(columns::<1>(row)[0]) < length;
                require!(reader.table()?.iter().all(within), "Invalid pc in LineNumberTable");
            }
            Attribute::LocalVariableTable | Attribute::LocalVariableTypeTable => {
                for variable in reader.table()?.iter().map(LocalVariable::from_row) {
                    check_local_variable(pool, code, &variable, attribute)?;
                    let key = (variable.start, variable.end, variable.name_index, variable.slot);
                    if attribute == Attribute::LocalVariableTypeTable {
                        generic_variables.push(key);
                    } else {
                        require!(variables.insert(key) || pool.major_version() < 49, "Duplicated {attribute:?} entry");
                    }
                }
            }
            _ => return Ok(Outcome::Ignored),
        }
        Ok(Outcome::Repeatable)
    })?;
    if !variables.is_empty() {
        for key in &generic_variables {
            require!(variables.remove(key), "LocalVariableTypeTable entry does not match any LocalVariableTable entry");
        }
    }
    Ok(())
}

fn check_local_variable(pool: &ConstantPool, code: &Code, variable: &LocalVariable, table: Attribute) -> Result<()> {
    let length = code.bytecode.len() as u32;
    require!(variable.start < length && variable.end <= length, "Invalid range in {table:?}");
    let (Some(name), Some(descriptor)) = (pool.utf8(variable.name_index), pool.utf8(variable.descriptor_index)) else {
        return Err(malformed!("Invalid constant pool index in {table:?}"));
    };
    let mut slots = 1;
    if table == Attribute::LocalVariableTable {
        check_field_signature(name, descriptor)?;
        slots = FieldType(descriptor).kind().slots();
    } else {
        require!(is_field_name(&name), "Illegal field name \"{name}\"");
    }
    require!(
        usize::from(variable.slot) + slots <= code.max_locals.into(),
        "Invalid index {} in {table:?}",
        variable.slot
    );
    Ok(())
}

pub(super) fn check_class(class: &ClassFile) -> Result<()> {
    let pool = &class.pool;
    let mut names_nest = false;
    check_list(pool, class.attributes, |attribute, reader| {
        if matches!(attribute, Attribute::NestHost | Attribute::NestMembers) {
            require!(!names_nest, "Conflicting NestHost and NestMembers attributes");
            names_nest = true;
        }
        match attribute {
            Attribute::SourceFile => check_utf8(pool, reader.u16()?, "SourceFile attribute")?,
            Attribute::SourceDebugExtension => return opaque(reader),
            Attribute::NestHost => check_class_index(pool, reader.u16()?, attribute)?,
            Attribute::NestMembers => check_classes(pool, reader, attribute)?,
            Attribute::PermittedSubclasses => {
                require!(!class.access.is_final(), "PermittedSubclasses attribute in final class");
                check_classes(pool, reader, attribute)?
            }
            Attribute::EnclosingMethod => {
                check_class_index(pool, reader.u16()?, attribute)?;
                let method = reader.u16()?;
                require!(
                    method == 0 || pool.name_and_type(method).is_some(),
                    "Invalid method index in EnclosingMethod"
                );
            }
            Attribute::InnerClasses => {
                reader.table::<8>()?;
                check_inner_classes(class)?;
                if class.version.major < 49 {
                    return opaque(reader);
                }
            }
            Attribute::BootstrapMethods => {
                for _ in 0..reader.u16()? {
                    check_bootstrap_method(pool, BootstrapMethod::parse(reader)?)?;
                }
            }
            Attribute::Record => {
                for _ in 0..reader.u16()? {
                    check_record_component(pool, RecordComponent::parse(reader)?)?;
                }
            }
            _ => return check_common(pool, attribute, reader),
        }
        Ok(Outcome::Unique)
    })
}

fn check_inner_classes(class: &ClassFile) -> Result<()> {
    let pool = &class.pool;
    let mut seen = FxHashSet::default();
    for entry in class.attributes.inner_classes(pool) {
        check_class_index(pool, entry.inner_index, Attribute::InnerClasses)?;
        if entry.outer_index != 0 {
            let is_class = pool.class_name(entry.outer_index).is_some_and(|name| !name.starts_with(b"["));
            require!(is_class, "Invalid outer class index {} in InnerClasses attribute", entry.outer_index);
        }
        if entry.name_index != 0 {
            check_utf8(pool, entry.name_index, "inner class name")?;
        }
        require!(entry.inner_index != entry.outer_index, "Class is both outer and inner class");
        flags::check_class(entry.access, class.version)?;
        let key = (entry.inner_index, entry.outer_index, entry.name_index, entry.access.bits());
        require!(seen.insert(key) || class.version.major < 49, "Duplicate entry in InnerClasses attribute");
    }
    Ok(())
}

fn check_bootstrap_method(pool: &ConstantPool, method: BootstrapMethod) -> Result<()> {
    use Constant::*;
    let handle = method.handle_index;
    require!(
        matches!(pool.get(handle), Some(MethodHandle { .. })),
        "Bootstrap method index {handle} has bad constant type"
    );
    for index in method.arguments.iter() {
        let loadable =
            !matches!(pool.get(index), None | Some(Utf8(_) | Member(_) | NameAndType { .. } | InvokeDynamic { .. }));
        require!(loadable, "Bootstrap argument index {index} has bad constant type");
    }
    Ok(())
}

fn check_record_component(pool: &ConstantPool, component: RecordComponent) -> Result<()> {
    let (Some(name), Some(descriptor)) = (pool.utf8(component.name_index), pool.utf8(component.descriptor_index))
    else {
        return Err(malformed!("Invalid constant pool index in Record attribute"));
    };
    check_field_signature(name, descriptor)?;
    check_list(pool, component.attributes, |attribute, reader| check_common(pool, attribute, reader))
}
