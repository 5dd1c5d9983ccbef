//! Format checking (JVMS 4.8): all that can be said of a class file without reading its bytecode or other classes.
//!
//! Invariant: in a file that passes, every constant is well formed and points to constants of the right kinds.
//!
//! It may use the parser's accessors, and the parser does not use it.

mod attributes;
mod constants;
mod flags;

use rustc_hash::FxHashSet;

use crate::descriptor::{MAX_ARGUMENT_SLOTS, is_field_name, is_method_name};
use crate::error::{Result, require};
use crate::{ClassFile, FieldType, Member, MethodDescriptor, Symbol};

impl ClassFile<'_> {
    pub fn check(&self) -> Result<()> {
        constants::check(self)?;
        flags::check_class(self.access, self.version)?;
        self.check_supertypes()?;
        for field in &self.fields {
            self.check_field(field)?;
        }
        for method in &self.methods {
            self.check_method(method)?;
        }
        check_distinct(&self.fields, "field")?;
        check_distinct(&self.methods, "method")?;
        attributes::check_class(self)
    }

    fn check_supertypes(&self) -> Result<()> {
        require!(!self.name.starts_with(b"["), "Bad class name {}", self.name);
        match self.super_name {
            None => require!(self.name == "java/lang/Object", "Invalid superclass index 0"),
            Some(name) => {
                require!(!name.starts_with(b"["), "Bad superclass name {name}");
                require!(
                    !self.access.is_interface() || name == "java/lang/Object",
                    "Interfaces must have java.lang.Object as superclass"
                );
            }
        }
        let mut seen = FxHashSet::default();
        for name in self.interface_names() {
            require!(!name.starts_with(b"["), "Bad interface name {name}");
            require!(seen.insert(name), "Duplicate interface name \"{name}\"");
        }
        Ok(())
    }

    fn check_field(&self, field: &Member) -> Result<()> {
        flags::check_field(self, field)?;
        check_field_signature(field.name, field.descriptor)?;
        attributes::check_field(self, field)
    }

    fn check_method(&self, method: &Member) -> Result<()> {
        check_method_signature(method.name, method.descriptor)?;
        if method.name == "<clinit>" {
            let descriptor = method.descriptor;
            require!(
                descriptor == "()V" || self.version.major < 51,
                "Method \"<clinit>\" has illegal signature \"{descriptor}\""
            );
        } else {
            flags::check_method(self, method)?;
        }
        let slots = MethodDescriptor(method.descriptor).parameter_slots() + usize::from(!method.access.is_static());
        require!(slots <= MAX_ARGUMENT_SLOTS, "Too many arguments in method signature");
        attributes::check_method(self, method, slots)
    }
}

fn check_distinct(members: &[Member], what: &str) -> Result<()> {
    let mut seen = FxHashSet::with_capacity_and_hasher(members.len(), Default::default());
    for &Member { name, descriptor, .. } in members {
        require!(seen.insert((name, descriptor)), "Duplicate {what} name \"{name}\" with signature \"{descriptor}\"");
    }
    Ok(())
}

fn check_field_signature(name: Symbol, descriptor: Symbol) -> Result<()> {
    require!(is_field_name(&name), "Illegal field name \"{name}\"");
    require!(FieldType(descriptor).is_valid(), "Field \"{name}\" has illegal signature \"{descriptor}\"");
    Ok(())
}

fn check_method_signature(name: Symbol, descriptor: Symbol) -> Result<()> {
    require!(is_method_name(&name), "Illegal method name \"{name}\"");
    let parsed = MethodDescriptor(descriptor);
    require!(
        parsed.is_valid() && (!name.starts_with(b"<") || parsed.result().is_none()),
        "Method \"{name}\" has illegal signature \"{descriptor}\""
    );
    Ok(())
}
