//! Between descriptors and the `Class` objects that stand for their types.

use davit_classfile::{FieldType, MethodDescriptor};
use davit_layout::BasicType;
use davit_loader::{KlassRef, check_class_access, load_class};
use davit_runtime::native::{NativeCall, Parameter};
use davit_runtime::{Handle, Mutator, Obj, Result, construction, known, loading, mirror, strings};

/// A native's parameter of type `Class`. It holds `None` for a primitive type or `void`.
#[derive(Clone, Copy)]
pub(crate) struct Class(pub Option<KlassRef>);

impl<'s> Parameter<'s> for Class {
    #[inline]
    fn take(thread: &mut Mutator<'s>, call: NativeCall<'s>, index: usize) -> Result<Self> {
        Handle::take(thread, call, index).map(|class| Self(mirror::klass(thread.get(class))))
    }
}

impl Class {
    /// The class or interface, unless this is an array or primitive type.
    pub fn declared(self) -> Option<KlassRef> {
        self.0.filter(|klass| !klass.is_array())
    }
}

/// How the names in a descriptor become classes: through this class's loader, with or without an access check.
#[derive(Clone, Copy)]
pub(crate) enum TypeLookup {
    /// For reflection, which shows types that the class could not use.
    Declaration(KlassRef),
    /// For resolution, which checks access.
    Use(KlassRef),
}

impl TypeLookup {
    /// The class of a type, unless that is primitive.
    pub fn class(self, thread: &mut Mutator, field_type: FieldType) -> Result<Option<KlassRef>> {
        let Some(name) = field_type.class_name() else { return Ok(None) };
        loading(thread, |host| match self {
            Self::Declaration(holder) => load_class(host, holder.loader, name),
            Self::Use(referrer) => {
                let klass = load_class(host, referrer.loader, name)?;
                check_class_access(referrer, klass).map(|()| klass)
            }
        })
        .map(Some)
    }

    /// The mirror of a type, where `None` is `void`.
    pub fn mirror<'s>(self, thread: &mut Mutator<'s>, field_type: Option<FieldType>) -> Result<Handle<'s>> {
        match field_type.map(|field_type| self.class(thread, field_type)).transpose()?.flatten() {
            Some(klass) => mirror::of(thread, klass),
            None => Ok(mirror::primitive(field_type.and_then(|primitive| BasicType::from_descriptor(primitive.0[0])))),
        }
    }

    /// A `Class[]` of a method's parameter types.
    pub fn parameters<'s>(self, thread: &mut Mutator<'s>, descriptor: MethodDescriptor) -> Result<Handle<'s>> {
        let mut parameters = descriptor.parameters();
        let count = parameters.clone().count();
        construction::new_array_from(thread, known::class::CLASS.get(), 0..count, |thread, _| {
            self.mirror(thread, parameters.next())
        })
    }
}

/// A `Class[]` of these classes.
pub(crate) fn class_array<'s>(thread: &mut Mutator<'s>, classes: &[KlassRef]) -> Result<Handle<'s>> {
    construction::new_array_from(thread, known::class::CLASS.get(), classes, |thread, &klass| mirror::of(thread, klass))
}

/// Appends the descriptor of the type that `class` stands for.
pub(crate) fn push_descriptor(descriptor: &mut Vec<u8>, class: Obj<'_>) {
    match mirror::klass(class) {
        Some(klass) if klass.is_array() => descriptor.extend(klass.name().0),
        Some(klass) => descriptor.extend([b"L", klass.name().0, b";"].into_iter().flatten()),
        None => descriptor.push(mirror::basic_type(class).map_or(b'V', |primitive| b"ZBCSIJFD"[primitive as usize])),
    }
}

/// A dotted class or package name in internal form.
pub(crate) fn internal_name(name: Obj<'_>) -> Vec<u8> {
    let mut name = strings::to_symbol(name);
    name.iter_mut().for_each(|byte| *byte = if *byte == b'.' { b'/' } else { *byte });
    name
}
