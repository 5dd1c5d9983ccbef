//! The members that each event class gets as it is defined.
//!
//! Its methods do nothing until a recording wants the event and the JDK replaces their code. A redefinition can add no
//! members, so they must be there from the start.

use davit_classfile::bytecode::opcode::{ICONST_0, IRETURN, RETURN};
use davit_classfile::{AccessFlags, ClassFile, Editor, Member, Symbol};
use davit_loader::{FieldRef, KlassRef};
use davit_runtime::release::EVENT_CONFIGURATIONS;
use davit_runtime::{Handle, Mutator, mirror, vm};

const METHODS: [(&str, &str, &[u8]); 5] = [
    ("begin", "()V", &[RETURN]),
    ("end", "()V", &[RETURN]),
    ("commit", "()V", &[RETURN]),
    ("isEnabled", "()Z", &[ICONST_0, IRETURN]),
    ("shouldCommit", "()Z", &[ICONST_0, IRETURN]),
];

/// The name and type of the static field in which the JDK keeps what it knows of the class with this name.
fn configuration_member(class: Symbol) -> (&'static str, &'static str) {
    let (name, descriptor) = match EVENT_CONFIGURATIONS.holds() {
        true => ("eventConfiguration", "Ljdk/jfr/internal/event/EventConfiguration;"),
        false => ("eventHandler", "Ljdk/jfr/internal/handlers/EventHandler;"),
    };
    // The events of `java.base` are also there in a JDK that lacks `jdk.jfr`.
    (name, if class.package() == "jdk/internal/event" { "Ljava/lang/Object;" } else { descriptor })
}

fn fields(class: Symbol) -> [(&'static str, &'static str, AccessFlags); 3] {
    let (name, descriptor) = configuration_member(class);
    [
        (name, descriptor, AccessFlags::STATIC),
        ("startTime", "J", AccessFlags::TRANSIENT),
        ("duration", "J", AccessFlags::TRANSIENT),
    ]
}

fn declares(members: &[Member], name: &str, descriptor: &str) -> bool {
    members.iter().any(|member| member.name == name && member.descriptor == descriptor)
}

/// The class file with the members, unless the class is abstract or has any of them.
pub fn extend(bytes: &[u8]) -> Option<Vec<u8>> {
    let (file, mut editor) = (ClassFile::parse(bytes).ok()?, Editor::new(bytes).ok()?);
    if file.name == "jdk/jfr/Event" {
        // Its methods are final only so that no compiler lets a program override them.
        for (index, method) in file.methods.iter().enumerate() {
            editor.set_method_access(index, method.access - AccessFlags::FINAL);
        }
        return editor.finish();
    }
    let has_one = fields(file.name).iter().any(|(name, descriptor, _)| declares(&file.fields, name, descriptor))
        || METHODS.iter().any(|(name, descriptor, _)| declares(&file.methods, name, descriptor));
    if has_one || file.access.is_abstract() {
        return None;
    }
    for (name, descriptor, access) in fields(file.name) {
        editor.add_field(access | AccessFlags::PRIVATE | AccessFlags::SYNTHETIC, name, descriptor);
    }
    for (name, descriptor, bytecode) in METHODS {
        editor.add_method(AccessFlags::PUBLIC | AccessFlags::SYNTHETIC, name, descriptor, [1, 1], bytecode);
    }
    editor.finish()
}

fn configuration_field(class: KlassRef) -> Option<FieldRef> {
    let (name, descriptor) = configuration_member(class.name());
    let field = class.fields().find(|field| field.name() == name && field.descriptor() == descriptor)?;
    (class.is_event && field.access.is_static()).then_some(field)
}

/// Whether the class has got the members, and so can be recorded.
pub fn is_extended(class: KlassRef) -> bool {
    configuration_field(class).is_some()
}

pub fn configuration<'s>(thread: &Mutator<'s>, class: Handle) -> Option<Handle<'s>> {
    let field = configuration_field(mirror::klass(thread.get(class))?)?;
    // SAFETY: a mirror holds the static fields of its class, and this one is a reference.
    unsafe { thread.get(class).read_reference(field.offset as usize) }.map(|object| thread.handle(object))
}

/// Says whether the class can have one.
pub fn set_configuration(thread: &Mutator, class: Handle, configuration: Option<Handle>) -> bool {
    let Some(field) = mirror::klass(thread.get(class)).and_then(configuration_field) else { return false };
    let value = thread.get_nullable(configuration);
    assert!(value.is_none_or(|value| value.has_type(field.descriptor().0, vm().classes.boot_loader())));
    // SAFETY: a mirror holds the static fields of its class, and the value has this one's type.
    unsafe { thread.get(class).write_reference(field.offset as usize, value) };
    true
}
