//! Classes and members of the JDK that the VM refers to. Each is a `static` that is found by name at its first use.

use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::BasicType;
use davit_loader::{FieldRef, KlassRef, MethodRef};

use super::{Obj, Primitive, Reference};
use crate::vm::{fatal, vm};

/// A class of the bootstrap loader.
pub struct KnownClass {
    name: &'static str,
    klass: OnceLock<KlassRef>,
}

impl KnownClass {
    pub const fn new(name: &'static str) -> Self {
        Self { name, klass: OnceLock::new() }
    }

    /// An instance field that the class declares.
    pub const fn field<T, const IS_VMS: bool>(&'static self, name: &'static str) -> KnownField<T, IS_VMS> {
        KnownField { class: self, name, field: OnceLock::new(), offset: AtomicU32::new(0), value: PhantomData }
    }

    /// A method that the class declares.
    pub const fn method(&'static self, name: &'static str, descriptor: &'static str) -> KnownMethod {
        KnownMethod { class: self, name, descriptor, method: OnceLock::new() }
    }

    /// The class, if it has been loaded.
    #[inline]
    pub fn loaded(&self) -> Option<KlassRef> {
        self.klass.get().copied().or_else(|| self.look_up())
    }

    #[cold]
    fn look_up(&self) -> Option<KlassRef> {
        let klass = vm().classes.boot_loader().loaded_class(self.name)?;
        Some(*self.klass.get_or_init(|| klass))
    }

    /// A class that is certainly loaded: a core class of this module, or one of which an instance is at hand.
    #[inline]
    pub fn get(&self) -> KlassRef {
        self.loaded().unwrap_or_else(|| panic!("{} is not loaded", self.name))
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    #[inline]
    pub fn is_instance(&self, object: Obj<'_>) -> bool {
        self.loaded().is_some_and(|class| object.is_instance_of(class))
    }

    pub fn is_supertype_of(&self, class: KlassRef) -> bool {
        self.loaded().is_some_and(|own| class.is_subtype_of(own))
    }

    #[cold]
    fn lacks(&self, member: &str) -> ! {
        fatal(format_args!("this JDK is not supported: {} has no {member}", self.name))
    }
}

/// A static field that a class of the JDK must have.
pub(crate) fn static_field(klass: KlassRef, name: &str) -> FieldRef {
    let field = klass.fields().find(|field| field.name() == name && field.access.is_static());
    field.unwrap_or_else(|| fatal(format_args!("this JDK is not supported: {klass} has no {name}")))
}

/// A field in which the VM keeps an address or the like, and whose readers trust it. Only unsafe code can set one.
pub type VmField<T> = KnownField<T, true>;

/// Whether only a [`VmField`] may name the field.
fn belongs_to_vm(field: FieldRef) -> bool {
    match field.name().0 {
        // The JDK declares these for the VM.
        b"eetop" | b"backtrace" | b"vmholder" => true,
        // These are injected only where the JDK lacks them, and hold ordinary objects.
        b"protectionDomain" | b"signers" => false,
        _ => field.is_injected,
    }
}

/// A field whose type is a [`Primitive`] or [`Reference`].
pub struct KnownField<T, const IS_VMS: bool = false> {
    class: &'static KnownClass,
    name: &'static str,
    field: OnceLock<FieldRef>,
    /// A copy that takes a single load. No field is at zero, which stands for one that has yet to be looked up.
    offset: AtomicU32,
    value: PhantomData<fn(T)>,
}

/// The type parameter of a [`KnownField`].
pub trait FieldValue {
    const FIELD_TYPE: BasicType;
}

impl<T: Primitive> FieldValue for T {
    const FIELD_TYPE: BasicType = T::TYPE;
}

impl FieldValue for Reference {
    const FIELD_TYPE: BasicType = BasicType::Reference;
}

impl<T: FieldValue, const IS_VMS: bool> KnownField<T, IS_VMS> {
    #[inline]
    fn get(&self) -> FieldRef {
        *self.field.get_or_init(|| {
            let mut fields = self.class.get().fields().filter(|field| !field.access.is_static());
            let field = fields.find(|field| field.name() == self.name && field.basic_type == T::FIELD_TYPE);
            let field = field.unwrap_or_else(|| self.class.lacks(self.name));
            assert!(IS_VMS || !belongs_to_vm(field), "{field} is the VM's own, and must be declared as a `VmField`");
            field
        })
    }

    /// The field's offset. Its class must be loaded.
    #[inline]
    pub fn offset(&self) -> u32 {
        match self.offset.load(Relaxed) {
            0 => self.look_up_offset(),
            offset => offset,
        }
    }

    #[cold]
    fn look_up_offset(&self) -> u32 {
        self.offset.store(self.get().offset, Relaxed);
        self.get().offset
    }

    /// The field's offset in an object, which must have it.
    #[inline]
    pub(crate) fn offset_in(&self, object: Obj<'_>) -> u32 {
        let field = self.get();
        if !object.is_instance_of(field.holder) {
            no_such_field(object, field);
        }
        field.offset
    }

    pub(super) fn admits(&self, value: Obj<'_>) -> bool {
        let field = self.get();
        value.has_type(field.descriptor().0, field.holder.loader)
    }
}

#[cold]
fn no_such_field(object: Obj<'_>, field: FieldRef) -> ! {
    panic!("{} has no field {field}", object.klass())
}

pub struct KnownMethod {
    class: &'static KnownClass,
    name: &'static str,
    descriptor: &'static str,
    method: OnceLock<MethodRef>,
}

impl KnownMethod {
    pub fn class(&self) -> &'static KnownClass {
        self.class
    }

    /// The method, whose class must be loaded.
    #[inline]
    pub fn get(&self) -> MethodRef {
        *self.method.get_or_init(|| {
            let method = self.class.get().declared_method(self.name, self.descriptor);
            method.unwrap_or_else(|| self.class.lacks(&[self.name, self.descriptor].concat()))
        })
    }
}

/// Declares a module for each core class, with the fields that several parts of the VM use.
macro_rules! core_classes {
    ($($module:ident $class:literal { $($field:ident $name:literal: $type:ty,)* })*) => {
        $(pub mod $module {
            use super::*;

            pub static CLASS: KnownClass = KnownClass::new($class);
            $(pub static $field: $type = CLASS.field($name);)*
        })*

        pub(crate) fn core_classes() -> impl Iterator<Item = &'static KnownClass> {
            [$(&$module::CLASS),*].into_iter()
        }
    };
}

core_classes! {
    object "java/lang/Object" {}
    string "java/lang/String" {
        VALUE "value": KnownField<Reference>,
        CODER "coder": KnownField<i8>,
    }
    class "java/lang/Class" {
        KLASS "klass": VmField<i64>,
        SIZE "size": VmField<i32>,
        NAME "name": KnownField<Reference>,
        LOADER "classLoader": KnownField<Reference>,
        MODULE "module": KnownField<Reference>,
        COMPONENT "componentType": KnownField<Reference>,
        PROTECTION_DOMAIN "protectionDomain": KnownField<Reference>,
    }
    loader "java/lang/ClassLoader" {
        ROOT_SET "root_set": VmField<i64>,
    }
    thread "java/lang/Thread" {
        NAME "name": KnownField<Reference>,
        INTERRUPTED "interrupted": KnownField<bool>,
        ID "tid": KnownField<i64>,
    }
    throwable "java/lang/Throwable" {
        MESSAGE "detailMessage": KnownField<Reference>,
        CAUSE "cause": KnownField<Reference>,
        BACKTRACE "backtrace": VmField<Reference>,
        DEPTH "depth": KnownField<i32>,
        STACK_TRACE "stackTrace": KnownField<Reference>,
        SUPPRESSED "suppressedExceptions": KnownField<Reference>,
    }
    stack_overflow "java/lang/StackOverflowError" {}
    reference "java/lang/ref/Reference" {
        REFERENT "referent": KnownField<Reference>,
        NEXT "next": KnownField<Reference>,
        DISCOVERED "discovered": KnownField<Reference>,
    }
    soft_reference "java/lang/ref/SoftReference" {
        TIMESTAMP "timestamp": KnownField<i64>,
    }
}

/// The class `Object[]`.
#[inline]
pub fn object_array() -> KlassRef {
    object::CLASS.get().array_type().expect("it is made with the core classes")
}
