//! The objects of `java.lang.reflect` that describe a class's members.

use davit_classfile::attribute::RecordComponent;
use davit_classfile::{Attribute, Attributes, FieldType};
use davit_loader::{FieldRef, KlassRef, MethodRef, link_class};
use davit_runtime::known::{self, KnownClass, KnownField};
use davit_runtime::{Handle, Obj, Reference, Result, Thread, allocation, mirror, resolve, strings, throwables};

use crate::types::{Class, Scope};

natives! {
    "java/lang/Class" {
        "getDeclaredFields0(Z)[Ljava/lang/reflect/Field;" => declared_fields,
        "getDeclaredMethods0(Z)[Ljava/lang/reflect/Method;" =>
            |thread: &mut Thread, class, public_only| declared_executables(thread, class, public_only, false),
        "getDeclaredConstructors0(Z)[Ljava/lang/reflect/Constructor;" =>
            |thread: &mut Thread, class, public_only| declared_executables(thread, class, public_only, true),
        "getRecordComponents0()[Ljava/lang/reflect/RecordComponent;" => record_components,
    }
    "java/lang/reflect/Executable" {
        "getParameters0()[Ljava/lang/reflect/Parameter;" => parameters,
        "getTypeAnnotationBytes0()[B" => |thread: &mut Thread, this| {
            let method = method_of(thread.get(this));
            attribute_bytes(thread, method.holder, method.attributes, Attribute::RuntimeVisibleTypeAnnotations)
        },
    }
    "java/lang/reflect/Field" {
        "getTypeAnnotationBytes0()[B" => |thread: &mut Thread, this| {
            let field = field_of(thread.get(this));
            attribute_bytes(thread, field.holder, field.attributes, Attribute::RuntimeVisibleTypeAnnotations)
        },
    }
}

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

/// Likewise for `Method` and `Constructor`.
struct ExecutableLayout {
    member: MemberLayout,
    parameter_types: KnownField<Reference>,
    exception_types: KnownField<Reference>,
    parameter_annotations: KnownField<Reference>,
}

pub(super) static FIELD: KnownClass = KnownClass::new("java/lang/reflect/Field");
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

static PARAMETER: KnownClass = KnownClass::new("java/lang/reflect/Parameter");
static PARAMETER_NAME: KnownField<Reference> = PARAMETER.field("name");
static PARAMETER_MODIFIERS: KnownField<i32> = PARAMETER.field("modifiers");
static PARAMETER_EXECUTABLE: KnownField<Reference> = PARAMETER.field("executable");
static PARAMETER_INDEX: KnownField<i32> = PARAMETER.field("index");

static COMPONENT: KnownClass = KnownClass::new("java/lang/reflect/RecordComponent");
static COMPONENT_HOLDER: KnownField<Reference> = COMPONENT.field("clazz");
static COMPONENT_NAME: KnownField<Reference> = COMPONENT.field("name");
static COMPONENT_TYPE: KnownField<Reference> = COMPONENT.field("type");
static COMPONENT_ACCESSOR: KnownField<Reference> = COMPONENT.field("accessor");
static COMPONENT_SIGNATURE: KnownField<Reference> = COMPONENT.field("signature");
static COMPONENT_ANNOTATIONS: KnownField<Reference> = COMPONENT.field("annotations");
static COMPONENT_TYPE_ANNOTATIONS: KnownField<Reference> = COMPONENT.field("typeAnnotations");

type Assignment<'a> = (&'a KnownField<Reference>, Option<Handle>);

fn assign(thread: &Thread, object: Handle, assignments: &[Assignment]) {
    assignments.iter().for_each(|&(field, value)| thread.get(object).set_reference(field, thread.get_nullable(value)));
}

/// An instance with these fields set, for which no constructor runs.
fn new_filled(thread: &mut Thread, class: &KnownClass, assignments: &[Assignment]) -> Result<Handle> {
    let class = class.load(thread)?;
    allocation::instantiate(thread, class).inspect(|&object| assign(thread, object, assignments))
}

/// The body of an attribute as a `byte[]`, which the class library parses.
pub(super) fn attribute_bytes(
    thread: &mut Thread,
    holder: KlassRef,
    attributes: Attributes,
    attribute: Attribute,
) -> Result<Option<Handle>> {
    attributes.find(&holder.pool, attribute).map(|body| allocation::new_array_of(thread, body)).transpose()
}

pub(super) fn generic_signature(
    thread: &mut Thread,
    holder: KlassRef,
    attributes: Attributes,
) -> Result<Option<Handle>> {
    attributes.text(&holder.pool, Attribute::Signature).map(|text| strings::from_symbol(thread, text)).transpose()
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

    fn create(
        &self,
        thread: &mut Thread,
        holder: KlassRef,
        slot: usize,
        modifiers: u16,
        attributes: Attributes,
    ) -> Result<Handle> {
        let assignments = [
            (&self.holder, Some(mirror::of(thread, holder)?)),
            (&self.signature, generic_signature(thread, holder, attributes)?),
            (&self.annotations, attribute_bytes(thread, holder, attributes, Attribute::RuntimeVisibleAnnotations)?),
        ];
        let member = new_filled(thread, self.class, &assignments)?;
        thread.get(member).set(&self.slot, slot as i32);
        thread.get(member).set(&self.modifiers, modifiers.into());
        Ok(member)
    }

    fn place(&self, member: Obj<'_>) -> (KlassRef, usize) {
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

/// The field that a `Field` stands for.
pub(crate) fn field_of(field: Obj<'_>) -> FieldRef {
    let (holder, slot) = FIELD_LAYOUT.place(field);
    holder.fields().nth(slot).expect("the VM chose the slot")
}

/// The method that a `Method` or `Constructor` stands for.
pub(crate) fn method_of(executable: Obj<'_>) -> MethodRef {
    let (holder, slot) = ExecutableLayout::of_object(executable).member.place(executable);
    holder.methods().nth(slot).expect("the VM chose the slot")
}

/// The `Class[]` of a `Method` or `Constructor`.
pub(super) fn parameter_types(executable: Obj<'_>) -> Obj<'_> {
    executable.reference(&ExecutableLayout::of_object(executable).parameter_types).expect("the VM set them")
}

pub(crate) fn new_field(thread: &mut Thread, field: FieldRef) -> Result<Handle> {
    let object = FIELD_LAYOUT.create(thread, field.holder, field.index(), field.access.bits(), field.attributes)?;
    let field_type = Scope::Declaration(field.holder).mirror(thread, Some(FieldType(field.descriptor)))?;
    let name = strings::intern_symbol(thread, field.name)?;
    assign(thread, object, &[(&FIELD_NAME, Some(name)), (&FIELD_TYPE, Some(field_type))]);
    thread.get(object).set(&FIELD_IS_TRUSTED_FINAL, field.is_trusted_final());
    Ok(object)
}

/// A `Method` or a `Constructor`.
pub(crate) fn new_executable(thread: &mut Thread, method: MethodRef) -> Result<Handle> {
    let (holder, attributes, scope) = (method.holder, method.attributes, Scope::Declaration(method.holder));
    let layout = ExecutableLayout::of_kind(method.is_constructor());
    let object = layout.member.create(thread, holder, method.index(), method.access.bits(), attributes)?;
    let parameters = scope.parameters(thread, method.signature())?;
    let exceptions = attributes.classes(&holder.pool, Attribute::Exceptions).unwrap_or_default().iter();
    let exceptions = allocation::new_array_from(thread, known::class::CLASS.get(), exceptions, |thread, index| {
        resolve::class(thread, holder, index).and_then(|exception| mirror::of(thread, exception))
    })?;
    let annotations = attribute_bytes(thread, holder, attributes, Attribute::RuntimeVisibleParameterAnnotations)?;
    let assignments = [
        (&layout.parameter_types, Some(parameters)),
        (&layout.exception_types, Some(exceptions)),
        (&layout.parameter_annotations, annotations),
    ];
    assign(thread, object, &assignments);
    if !method.is_constructor() {
        let assignments = [
            (&METHOD_NAME, Some(strings::intern_symbol(thread, method.name)?)),
            (&METHOD_RESULT, Some(scope.mirror(thread, method.signature().result())?)),
            (&METHOD_DEFAULT, attribute_bytes(thread, holder, attributes, Attribute::AnnotationDefault)?),
        ];
        assign(thread, object, &assignments);
    }
    Ok(object)
}

/// The class or interface whose members are asked for, linked so that they can be used.
fn linked(thread: &mut Thread, class: Class) -> Result<Option<KlassRef>> {
    class.declared().map(|klass| thread.loading(|host| link_class(host, klass)).map(|()| klass)).transpose()
}

fn declared_fields(thread: &mut Thread, class: Class, public_only: bool) -> Result<Handle> {
    let fields = linked(thread, class)?.into_iter().flat_map(|klass| klass.fields());
    let fields: Vec<_> =
        fields.filter(|field| !field.is_injected && (field.access.is_public() || !public_only)).collect();
    let class = FIELD.load(thread)?;
    allocation::new_array_from(thread, class, fields, new_field)
}

fn declared_executables(thread: &mut Thread, class: Class, public_only: bool, constructors: bool) -> Result<Handle> {
    let is_wanted = |method: &MethodRef| {
        (method.access.is_public() || !public_only)
            && method.is_constructor() == constructors
            && method.name != "<clinit>"
    };
    let methods: Vec<_> =
        linked(thread, class)?.into_iter().flat_map(|klass| klass.methods()).filter(is_wanted).collect();
    let class = ExecutableLayout::of_kind(constructors).member.class.load(thread)?;
    allocation::new_array_from(thread, class, methods, new_executable)
}

fn parameters(thread: &mut Thread, this: Handle) -> Result<Option<Handle>> {
    let method = method_of(thread.get(this));
    let pool = &method.holder.get().pool;
    let Some(rows) = method.attributes.method_parameters(pool) else { return Ok(None) };
    let (rows, class) = (rows.enumerate().collect::<Vec<_>>(), PARAMETER.load(thread)?);
    let parameters = allocation::new_array_from(thread, class, rows, |thread, (index, [name_index, modifiers])| {
        let name = (name_index != 0).then(|| super::constant_pool::utf8(thread, method.holder, name_index.into()));
        let name = name.transpose()?;
        let parameter =
            new_filled(thread, &PARAMETER, &[(&PARAMETER_NAME, name), (&PARAMETER_EXECUTABLE, Some(this))])?;
        thread.get(parameter).set(&PARAMETER_MODIFIERS, modifiers.into());
        thread.get(parameter).set(&PARAMETER_INDEX, index as i32);
        Ok(parameter)
    });
    parameters.map(Some)
}

fn record_components(thread: &mut Thread, class: Class) -> Result<Option<Handle>> {
    let Some(klass) = linked(thread, class)? else { return Ok(None) };
    let Some(components) = klass.attributes.record_components(&klass.pool) else { return Ok(None) };
    let (components, class) = (components.collect::<Vec<_>>(), COMPONENT.load(thread)?);
    allocation::new_array_from(thread, class, components, |thread, it| new_component(thread, klass, it)).map(Some)
}

fn new_component(thread: &mut Thread, holder: KlassRef, component: RecordComponent) -> Result<Handle> {
    let texts = holder.pool.utf8(component.name_index).zip(holder.pool.utf8(component.descriptor_index));
    let (name, descriptor) = texts.ok_or_else(|| thread.throw(throwables::INTERNAL, "malformed record component"))?;
    let signature = component.attributes.text(&holder.pool, Attribute::Signature);
    let accessor = holder.find_method(name, [b"()", descriptor.0].concat());
    let bytes = |thread: &mut Thread, attribute| attribute_bytes(thread, holder, component.attributes, attribute);
    let assignments = [
        (&COMPONENT_HOLDER, Some(mirror::of(thread, holder)?)),
        (&COMPONENT_NAME, Some(strings::intern_symbol(thread, name)?)),
        (&COMPONENT_TYPE, Some(Scope::Declaration(holder).mirror(thread, Some(FieldType(descriptor)))?)),
        (&COMPONENT_ACCESSOR, accessor.map(|accessor| new_executable(thread, accessor)).transpose()?),
        (&COMPONENT_SIGNATURE, signature.map(|text| strings::intern_symbol(thread, text)).transpose()?),
        (&COMPONENT_ANNOTATIONS, bytes(thread, Attribute::RuntimeVisibleAnnotations)?),
        (&COMPONENT_TYPE_ANNOTATIONS, bytes(thread, Attribute::RuntimeVisibleTypeAnnotations)?),
    ];
    new_filled(thread, &COMPONENT, &assignments)
}
