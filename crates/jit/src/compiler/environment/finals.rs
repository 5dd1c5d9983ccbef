//! Which final fields keep the value that they were given.

use davit_classfile::bytecode::{Instruction, instructions};
use davit_loader::{FieldRef, KlassRef, RevisionRef};
use davit_runtime::vm;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::compiler::compilers;

/// From this class file version on, only an initializer may assign a final field (JVMS 6.5, `putfield` and `putstatic`).
const STRICT_VERSION: u16 = 53;

/// Classes and packages of the JDK that never change a final field in a way that matters.
const TRUSTED: [&str; 12] = [
    "java/lang/invoke/",
    "java/lang/String",
    "java/lang/Integer",
    "java/lang/Long",
    "java/lang/Enum",
    "java/lang/ThreadLocal",
    "java/util/concurrent/atomic/",
    "java/util/ImmutableCollections",
    "jdk/incubator/vector/",
    "jdk/internal/foreign/",
    "jdk/internal/reflect/",
    "jdk/internal/vm/vector/",
];

/// For each older or redefined class, the final fields that its ordinary methods assign.
#[derive(Default)]
pub struct ReassignedFinals(Mutex<FxHashMap<KlassRef, Vec<FieldRef>>>);

impl ReassignedFinals {
    fn contains(&self, field: FieldRef) -> bool {
        let class = field.holder;
        (class.version.major < STRICT_VERSION || class.is_redefined())
            && self.0.lock().entry(class).or_insert_with(|| find_reassigned(class.original())).contains(&field)
    }

    /// Adds what the current revisions of these classes assign, and says whether there was anything new.
    pub fn note_redefinition(&self, classes: &[KlassRef]) -> bool {
        let (mut all, mut has_grown) = (self.0.lock(), false);
        for &class in classes {
            let known = all.entry(class).or_insert_with(|| find_reassigned(class.original()));
            for field in find_reassigned(class.revision()) {
                if !known.contains(&field) {
                    known.push(field);
                    has_grown = true;
                }
            }
        }
        has_grown
    }

    pub fn forget_dead_classes(&self) {
        self.0.lock().retain(|class, _| !class.is_dead());
    }
}

/// Goes by name and type alone, since the class that an instruction names may be a subclass that is not loaded yet.
fn find_reassigned(revision: RevisionRef) -> Vec<FieldRef> {
    if revision.version().major >= STRICT_VERSION {
        return Vec::new();
    }
    let mut assigned = rustc_hash::FxHashSet::default();
    for method in revision.methods() {
        for (_, instruction) in instructions(method.bytecode()) {
            let index = match instruction {
                Instruction::PutStatic(index) if method.name() != "<clinit>" => index,
                Instruction::PutField(index) if !method.is_constructor() => index,
                _ => continue,
            };
            assigned.extend(revision.pool().member(index).map(|member| (member.name, member.descriptor)));
        }
    }
    revision
        .holder
        .fields()
        .filter(|field| field.access.is_final() && assigned.contains(&(field.name(), field.descriptor())))
        .collect()
}

/// Whether the field will not change from now on, or for an instance field once its object has been constructed.
pub fn is_settled(field: FieldRef) -> bool {
    let (holder, is_of_jdk) = (field.holder, field.holder.loader == vm().classes.boot_loader());
    let is_trusted = if field.access.is_static() {
        // `System.setOut` and its like change these.
        let is_stream =
            is_of_jdk && holder.name() == "java/lang/System" && field.descriptor().starts_with(b"Ljava/io/");
        holder.is_initialized() && !is_stream
    } else {
        field.is_trusted_final() || is_of_jdk && TRUSTED.iter().any(|name| holder.name().starts_with(name.as_bytes()))
    };
    field.access.is_final() && is_trusted && !compilers().reassigned_finals.contains(field)
}
