//! `Field`, `Method` and `Constructor` objects: making one for a member, and finding the member that one stands for.

use davit_classfile::{Attribute, Attributes, FieldType};
use davit_loader::{FieldRef, KlassRef, MethodRef, RevisionRef};
use davit_runtime::known::{self, KnownClass, KnownField};
use davit_runtime::{
    Handle, Loadable, Mutator, Obj, Reference, Result, allocation, construction, mirror, resolve, strings, throw,
    throwables,
};

use crate::types::TypeLookup;

/// The fields that `Field`, `Method` and `Constructor` each declare for themselves.
struct MemberLayout {
    class: &'static KnownClass,
    holder: KnownField<Reference>,
    /// The member's position in its class.
    slot: KnownField<i32>,
    modifiers: KnownField<i32>,
    signature: KnownField<Reference>,
    annotations: KnownField<Reference>,
}

/// The fields that `Method` and `Constructor` each declare for themselves.
struct ExecutableLayout {
    member: MemberLayout,
    parameter_types: KnownField<Reference>,
    exception_types: KnownField<Reference>,
    parameter_annotations: KnownField<Reference>,
}

pub(crate) static FIELD: KnownClass = KnownClass::new("java/lang/reflect/Field");
static FIELD_LAYOUT: MemberLayout = MemberLayout::of(&FIELD);
static FIELD_NAME: KnownField<Reference> = FIELD.field("name");
static FIELD_TYPE: KnownField<Reference> = FIELD.field("type");
static FIELD_IS_TRUSTED_FINAL: KnownField<bool> = FIELD.field("trustedFinal");

static METHOD: KnownClass = KnownClass::new("java/lang/reflect/Method");
static METHOD_LAYOUT: ExecutableLayout = ExecutableLayout::of(&METHOD);
static METHOD_NAME: KnownField<Reference> = METHOD.field("name");
static METHOD_RESULT: KnownField<Reference> = METHOD.field("returnType");
static METHOD_DEFAULT: KnownField<Reference> = METHOD.field("annotationDefault");

static CONSTRUCTOR: KnownClass = KnownClass::new("java/lang/reflect/Constructor");
static CONSTRUCTOR_LAYOUT: ExecutableLayout = ExecutableLayout::of(&CONSTRUCTOR);

type Assignment<'a> = (&'a KnownField<Reference>, Option<Handle<'a>>);

fn assign(thread: &Mutator, object: Handle, assignments: &[Assignment]) {
    for &(field, value) in assignments {
        thread.get(object).set_reference(field, thread.get_nullable(value));
    }
}

/// An instance with these fields set, for which no constructor runs.
pub(crate) fn new_filled<'s>(
    thread: &mut Mutator<'s>,
    class: &KnownClass,
    assignments: &[Assignment],
) -> Result<Handle<'s>> {
    let class = class.load(thread)?;
    let object = construction::instantiate(thread, class)?;
    assign(thread, object, assignments);
    Ok(object)
}

/// The body of an attribute of annotations as a `byte[]`, which the class library parses.
pub(crate) fn attribute_bytes<'s>(
    thread: &mut Mutator<'s>,
    revision: RevisionRef,
    attributes: Attributes,
    attribute: Attribute,
) -> Result<Option<Handle<'s>>> {
    let Some(body) = attributes.find(revision.pool(), attribute) else { return Ok(None) };
    let full = format_args!("redefinitions have filled the constant pool of {}", revision.holder);
    let body = revision.reflected_annotations(attribute, body);
    let body = body.ok_or_else(|| throw(thread, throwables::INTERNAL, full))?;
    allocation::new_array_of(thread, &body).map(Some)
}

pub(crate) fn generic_signature<'s>(
    thread: &mut Mutator<'s>,
    revision: RevisionRef,
    attributes: Attributes,
) -> Result<Option<Handle<'s>>> {
    attributes.text(revision.pool(), Attribute::Signature).map(|text| strings::from_symbol(thread, text)).transpose()
}

impl MemberLayout {
    const fn of(class: &'static KnownClass) -> Self {
        Self {
            class,
            holder: class.field("clazz"),
            slot: class.field("slot"),
            modifiers: class.field("modifiers"),
            signature: class.field("signature"),
            annotations: class.field("annotations"),
        }
    }

    fn create<'s>(
        &self,
        thread: &mut Mutator<'s>,
        revision: RevisionRef,
        slot: usize,
        modifiers: u16,
        attributes: Attributes,
    ) -> Result<Handle<'s>> {
        let assignments = [
            (&self.holder, Some(mirror::of(thread, revision.holder)?)),
            (&self.signature, generic_signature(thread, revision, attributes)?),
            (&self.annotations, attribute_bytes(thread, revision, attributes, Attribute::RuntimeVisibleAnnotations)?),
        ];
        let member = new_filled(thread, self.class, &assignments)?;
        thread.get(member).set(&self.slot, slot as i32);
        thread.get(member).set(&self.modifiers, modifiers.into());
        Ok(member)
    }

    fn holder_and_slot(&self, member: Obj<'_>) -> (KlassRef, usize) {
        let holder = member.reference(&self.holder).and_then(mirror::klass);
        (holder.expect("a member has a class"), member.get(&self.slot) as usize)
    }
}

impl ExecutableLayout {
    const fn of(class: &'static KnownClass) -> Self {
        Self {
            member: MemberLayout::of(class),
            parameter_types: class.field("parameterTypes"),
            exception_types: class.field("exceptionTypes"),
            parameter_annotations: class.field("parameterAnnotations"),
        }
    }

    fn of_kind(is_constructor: bool) -> &'static Self {
        if is_constructor { &CONSTRUCTOR_LAYOUT } else { &METHOD_LAYOUT }
    }

    fn of_object(executable: Obj<'_>) -> &'static Self {
        Self::of_kind(!METHOD.is_instance(executable))
    }
}

/// `Constructor` or `Method`.
pub(crate) fn executable_class(is_constructor: bool) -> &'static KnownClass {
    ExecutableLayout::of_kind(is_constructor).member.class
}

/// The field that a `Field` stands for.
pub(crate) fn field_of(field: Obj<'_>) -> FieldRef {
    let (holder, slot) = FIELD_LAYOUT.holder_and_slot(field);
    holder.fields().nth(slot).expect("the VM chose the slot")
}

/// The method that a `Method` or `Constructor` stands for.
pub(crate) fn method_of(executable: Obj<'_>) -> MethodRef {
    let (holder, slot) = ExecutableLayout::of_object(executable).member.holder_and_slot(executable);
    holder.method_at(slot).expect("the VM chose the slot")
}

/// The `Class[]` of a `Method` or `Constructor`.
pub(crate) fn parameter_types(executable: Obj<'_>) -> Obj<'_> {
    executable.reference(&ExecutableLayout::of_object(executable).parameter_types).expect("the VM set them")
}

pub(crate) fn new_field<'s>(thread: &mut Mutator<'s>, field: FieldRef) -> Result<Handle<'s>> {
    let revision = thread.keep_revision(field.holder.revision());
    let attributes = revision.attributes_of(&field);
    let object = FIELD_LAYOUT.create(thread, revision, field.index(), field.access.bits(), attributes)?;
    let field_type = TypeLookup::Declaration(field.holder).mirror(thread, Some(FieldType(field.descriptor())))?;
    let name = strings::intern_symbol(thread, field.name())?;
    assign(thread, object, &[(&FIELD_NAME, Some(name)), (&FIELD_TYPE, Some(field_type))]);
    thread.get(object).set(&FIELD_IS_TRUSTED_FINAL, field.is_trusted_final());
    Ok(object)
}

/// A `Method` or a `Constructor`.
pub(crate) fn new_executable<'s>(thread: &mut Mutator<'s>, method: MethodRef) -> Result<Handle<'s>> {
    let method = thread.keep_method(method.current());
    let (revision, attributes, scope) =
        (method.revision(), method.attributes(), TypeLookup::Declaration(method.holder));
    let layout = ExecutableLayout::of_kind(method.is_constructor());
    let object = layout.member.create(thread, revision, method.index(), method.access.bits(), attributes)?;
    let parameters = scope.parameters(thread, method.signature())?;
    let exceptions = attributes.classes(revision.pool(), Attribute::Exceptions).unwrap_or_default().iter();
    let exceptions = construction::new_array_from(thread, known::class::CLASS.get(), exceptions, |thread, index| {
        resolve::class(thread, revision, index).and_then(|exception| mirror::of(thread, exception))
    })?;
    let annotations = attribute_bytes(thread, revision, attributes, Attribute::RuntimeVisibleParameterAnnotations)?;
    let assignments = [
        (&layout.parameter_types, Some(parameters)),
        (&layout.exception_types, Some(exceptions)),
        (&layout.parameter_annotations, annotations),
    ];
    assign(thread, object, &assignments);
    if !method.is_constructor() {
        let assignments = [
            (&METHOD_NAME, Some(strings::intern_symbol(thread, method.name())?)),
            (&METHOD_RESULT, Some(scope.mirror(thread, method.signature().result())?)),
            (&METHOD_DEFAULT, attribute_bytes(thread, revision, attributes, Attribute::AnnotationDefault)?),
        ];
        assign(thread, object, &assignments);
    }
    Ok(object)
}
