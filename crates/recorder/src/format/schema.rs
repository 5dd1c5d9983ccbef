//! The types of the VM's events and constants, as the JDK's `metadata.bin` declares them.
//!
//! The JDK describes a recording from the same file, so ids and the order of fields always agree with it.

use std::sync::LazyLock;

use davit_classfile::{FormatError, Reader};
use davit_runtime::release::{EVENT_LEVELS, INTERNAL_EVENTS};
use davit_runtime::{fatal, vm};
use rustc_hash::FxHashMap;

pub const CLASS: &str = "java.lang.Class";
pub const STACK_TRACE: &str = "jdk.types.StackTrace";
pub const STRING: &str = "java.lang.String";
pub const THREAD: &str = "java.lang.Thread";

pub struct Schema {
    types: FxHashMap<String, Type>,
}

pub struct Type {
    pub id: u64,
    pub name: String,
    /// Of an event, also those that all events of its kind begin with.
    pub fields: Vec<Field>,
    /// Whether it is an event that has the stack of the thread which commits it.
    pub has_own_stack: bool,
}

pub struct Field {
    pub name: String,
    pub type_name: String,
    /// Whether the field holds the id of an entry in its type's pool.
    pub is_constant: bool,
    pub is_array: bool,
}

pub fn schema() -> &'static Schema {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
        let file = vm().classes.image().resource("jdk.jfr", b"jdk/jfr/internal/types/metadata", "bin");
        let schema = file.ok().flatten().and_then(|bytes| Schema::parse(&mut Reader::new(&bytes)).ok());
        schema.unwrap_or_else(|| fatal("this JDK is not supported: the metadata.bin of jdk.jfr cannot be read"))
    });
    &SCHEMA
}

impl Schema {
    fn parse(reader: &mut Reader) -> Result<Self, FormatError> {
        let mut types = FxHashMap::default();
        for _ in 0..reader.u32()? {
            let declared = Type::parse(reader)?;
            types.insert(declared.name.clone(), declared);
        }
        Ok(Self { types })
    }

    pub fn find(&self, name: &str) -> Option<&Type> {
        self.types.get(name)
    }

    /// A type that every JDK has, or that one of its fields names.
    pub fn get(&self, name: &str) -> &Type {
        self.find(name).unwrap_or_else(|| fatal(format_args!("this JDK is not supported: jdk.jfr has no {name}")))
    }

    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.types.values()
    }
}

fn text(reader: &mut Reader) -> Result<String, FormatError> {
    let length = reader.u16()?;
    Ok(String::from_utf8_lossy(reader.bytes(length.into())?).into())
}

fn skip_texts(reader: &mut Reader, count: usize) -> Result<(), FormatError> {
    for _ in 0..count {
        let length = reader.u16()?;
        reader.bytes(length.into())?;
    }
    Ok(())
}

fn switches<const N: usize>(reader: &mut Reader) -> Result<[bool; N], FormatError> {
    Ok(reader.array()?.map(|byte| byte != 0))
}

impl Type {
    /// Follows `MetadataLoader`, and leaves out labels and annotations.
    fn parse(reader: &mut Reader) -> Result<Self, FormatError> {
        let declared: Vec<_> = (0..reader.u32()?).map(|_| Field::parse(reader)).collect::<Result<_, _>>()?;
        let name = text(reader)?;
        skip_texts(reader, 3)?;
        let [has_thread, has_stack, has_duration] = switches(reader)?;
        let is_periodic = !text(reader)?.is_empty();
        let [has_cutoff, _has_throttle] = switches(reader)?;
        skip_texts(reader, EVENT_LEVELS.holds().into())?;
        reader.bytes(if INTERNAL_EVENTS.holds() { 2 } else { 1 })?;
        let id = u64::from_be_bytes(reader.array()?);
        let [is_event, _is_relation] = switches(reader)?;

        let has_own_stack = is_event && has_stack && !is_periodic;
        let implicit = [
            (true, "startTime", "long"),
            (has_duration && !is_periodic || has_cutoff, "duration", "long"),
            (has_thread, "eventThread", THREAD),
            (has_own_stack, "stackTrace", STACK_TRACE),
        ];
        let mut fields = Vec::new();
        for (is_present, name, type_name) in implicit {
            if is_event && is_present {
                let is_constant = type_name != "long";
                fields.push(Field { name: name.into(), type_name: type_name.into(), is_constant, is_array: false });
            }
        }
        fields.extend(declared);
        Ok(Self { id, name, fields, has_own_stack })
    }
}

impl Field {
    fn parse(reader: &mut Reader) -> Result<Self, FormatError> {
        let (name, type_name) = (text(reader)?, text(reader)?);
        skip_texts(reader, 2)?;
        let [is_constant, is_array, _is_unsigned] = switches(reader)?;
        skip_texts(reader, 3)?;
        let [_is_experimental] = switches(reader)?;
        Ok(Self { name, type_name, is_constant, is_array })
    }
}
