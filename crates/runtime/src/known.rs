//! Classes and members of the JDK that the VM refers to. Each is a `static` that is found by name at its first use.

use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::BasicType;
use davit_loader::{KlassRef, MethodRef};

use crate::{Obj, Primitive, Reference, Result, Thread, fatal, vm};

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
    pub const fn field<T>(&'static self, name: &'static str) -> KnownField<T> {
        KnownField { class: self, name, offset: AtomicU32::new(0), value: PhantomData }
    }

    /// A method that the class declares.
    pub const fn method(&'static self, name: &'static str, descriptor: &'static str) -> KnownMethod {
        KnownMethod { class: self, name, descriptor, method: OnceLock::new() }
    }

    /// The class, if it has been loaded.
    #[inline]
    pub fn loaded(&self) -> Option<KlassRef> {
        self.klass.get().copied().or_else(|| {
            let klass = vm().classes.boot_loader().loaded_class(self.name)?;
            Some(*self.klass.get_or_init(|| klass))
        })
    }

    /// A class that is certainly loaded: a core class of this module, or one of which an instance is at hand.
    #[inline]
    pub fn get(&self) -> KlassRef {
        self.loaded().unwrap_or_else(|| panic!("{} is not loaded", self.name))
    }

    #[inline]
    pub fn load(&self, thread: &mut Thread) -> Result<KlassRef> {
        self.loaded().map_or_else(|| load_boot_class(thread, self.name), Ok)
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

pub fn load_boot_class(thread: &mut Thread, name: &str) -> Result<KlassRef> {
    thread.loading(|host| davit_loader::load_class(host, vm().classes.boot_loader(), name))
}

/// A field whose type is a [`Primitive`] or [`Reference`].
pub struct KnownField<T> {
    class: &'static KnownClass,
    name: &'static str,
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

impl<T: FieldValue> KnownField<T> {
    /// The field's offset. Its class must be loaded.
    #[inline]
    pub fn offset(&self) -> u32 {
        match self.offset.load(Relaxed) {
            0 => self.find(),
            offset => offset,
        }
    }

    #[cold]
    fn find(&self) -> u32 {
        let mut fields = self.class.get().fields().filter(|field| !field.access.is_static());
        let field = fields.find(|field| field.name == self.name && field.basic_type == T::FIELD_TYPE);
        let offset = field.unwrap_or_else(|| self.class.lacks(self.name)).offset;
        self.offset.store(offset, Relaxed);
        offset
    }

    /// The field's offset in an object, which the JDK's own types guarantee to have it.
    #[inline]
    pub(crate) fn offset_in(&self, object: Obj<'_>) -> u32 {
        debug_assert!(self.class.is_instance(object), "{} has no field {}", object.klass(), self.name);
        self.offset()
    }
}

pub struct KnownMethod {
    class: &'static KnownClass,
    name: &'static str,
    descriptor: &'static str,
    method: OnceLock<MethodRef>,
}

/// A class or method, or the known name of one.
pub trait Loadable<T> {
    fn load(self, thread: &mut Thread) -> Result<T>;
}

impl Loadable<KlassRef> for KlassRef {
    #[inline]
    fn load(self, _: &mut Thread) -> Result<KlassRef> {
        Ok(self)
    }
}

impl Loadable<KlassRef> for &KnownClass {
    #[inline]
    fn load(self, thread: &mut Thread) -> Result<KlassRef> {
        KnownClass::load(self, thread)
    }
}

impl Loadable<MethodRef> for MethodRef {
    #[inline]
    fn load(self, _: &mut Thread) -> Result<MethodRef> {
        Ok(self)
    }
}

impl Loadable<MethodRef> for &KnownMethod {
    fn load(self, thread: &mut Thread) -> Result<MethodRef> {
        let class = self.class.load(thread)?;
        let lacking = || self.class.lacks(&[self.name, self.descriptor].concat());
        Ok(*self.method.get_or_init(|| class.declared_method(self.name, self.descriptor).unwrap_or_else(lacking)))
    }
}

/// Declares a module for each core class, with the fields that several parts of the VM use.
macro_rules! core_classes {
    ($($module:ident $class:literal { $($field:ident $name:literal: $type:ty,)* })*) => {
        $(pub mod $module {
            use super::*;

            pub static CLASS: KnownClass = KnownClass::new($class);
            $(pub static $field: KnownField<$type> = CLASS.field($name);)*
        })*

        pub(crate) fn load_core_classes(thread: &mut Thread) -> Result<()> {
            [$(&$module::CLASS),*].into_iter().try_for_each(|class| class.load(thread).map(drop))?;
            crate::array_of(thread, object::CLASS.get()).map(drop)
        }
    };
}

core_classes! {
    object "java/lang/Object" {}
    string "java/lang/String" {
        VALUE "value": Reference,
        CODER "coder": i8,
    }
    class "java/lang/Class" {
        KLASS "klass": i64,
        SIZE "size": i32,
        NAME "name": Reference,
        LOADER "classLoader": Reference,
        MODULE "module": Reference,
        COMPONENT "componentType": Reference,
        PROTECTION_DOMAIN "protectionDomain": Reference,
    }
    loader "java/lang/ClassLoader" {
        ROOT_SET "root_set": i64,
    }
    thread "java/lang/Thread" {
        NAME "name": Reference,
        INTERRUPTED "interrupted": bool,
    }
    throwable "java/lang/Throwable" {
        MESSAGE "detailMessage": Reference,
        CAUSE "cause": Reference,
        BACKTRACE "backtrace": Reference,
        DEPTH "depth": i32,
        STACK_TRACE "stackTrace": Reference,
        SUPPRESSED "suppressedExceptions": Reference,
    }
    stack_overflow "java/lang/StackOverflowError" {}
    reference "java/lang/ref/Reference" {
        REFERENT "referent": Reference,
        NEXT "next": Reference,
        DISCOVERED "discovered": Reference,
    }
    soft_reference "java/lang/ref/SoftReference" {
        TIMESTAMP "timestamp": i64,
    }
}

/// The class `Object[]`.
pub fn object_array() -> KlassRef {
    object::CLASS.get().array_type().expect("it is made with the core classes")
}
