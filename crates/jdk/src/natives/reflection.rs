//! The natives that list a class's members, a method's parameters and a record's components.

use davit_classfile::attribute::RecordComponent;
use davit_classfile::{Attribute, FieldType};
use davit_loader::{KlassRef, MethodRef, RevisionRef, link_class};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::{
    Handle, Loadable, Mutator, Reference, Result, construction, loading, mirror, strings, throw, throwables,
};

use crate::classes::reflection::{
    FIELD, attribute_bytes, executable_class, field_of, method_of, new_executable, new_field, new_filled,
};
use crate::types::{Class, TypeLookup};

natives! {
    "java/lang/Class" {
        "getDeclaredFields0(Z)[Ljava/lang/reflect/Field;" => declared_fields,
        "getDeclaredMethods0(Z)[Ljava/lang/reflect/Method;" =>
            |thread: &mut Mutator<'s>, class, public_only| declared_executables(thread, class, public_only, false),
        "getDeclaredConstructors0(Z)[Ljava/lang/reflect/Constructor;" =>
            |thread: &mut Mutator<'s>, class, public_only| declared_executables(thread, class, public_only, true),
        "getRecordComponents0()[Ljava/lang/reflect/RecordComponent;" => record_components,
    }
    "java/lang/reflect/Executable" {
        "getParameters0()[Ljava/lang/reflect/Parameter;" => parameters,
        "getTypeAnnotationBytes0()[B" => |thread: &mut Mutator<'s>, this| {
            let method = thread.keep_method(method_of(thread.get(this)).current());
            attribute_bytes(thread, method.revision(), method.attributes(), Attribute::RuntimeVisibleTypeAnnotations)
        },
    }
    "java/lang/reflect/Field" {
        "getTypeAnnotationBytes0()[B" => |thread: &mut Mutator<'s>, this| {
            let field = field_of(thread.get(this));
            let revision = thread.keep_revision(field.holder.revision());
            attribute_bytes(thread, revision, revision.attributes_of(&field), Attribute::RuntimeVisibleTypeAnnotations)
        },
    }
}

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

/// The class or interface whose members are asked for, linked so that they can be used.
fn linked(thread: &mut Mutator, class: Class) -> Result<Option<KlassRef>> {
    class.declared().map(|klass| loading(thread, |host| link_class(host, klass)).map(|()| klass)).transpose()
}

fn declared_fields<'s>(thread: &mut Mutator<'s>, class: Class, public_only: bool) -> Result<Handle<'s>> {
    let fields = linked(thread, class)?.into_iter().flat_map(|klass| klass.fields());
    let fields: Vec<_> =
        fields.filter(|field| !field.is_injected && (field.access.is_public() || !public_only)).collect();
    let class = FIELD.load(thread)?;
    construction::new_array_from(thread, class, fields, new_field)
}

fn declared_executables<'s>(
    thread: &mut Mutator<'s>,
    class: Class,
    public_only: bool,
    constructors: bool,
) -> Result<Handle<'s>> {
    let is_wanted = |method: &MethodRef| {
        (method.access.is_public() || !public_only)
            && method.is_constructor() == constructors
            && method.name() != "<clinit>"
            && !method.is_adapter()
    };
    let methods: Vec<_> =
        linked(thread, class)?.into_iter().flat_map(|klass| klass.methods()).filter(is_wanted).collect();
    let class = executable_class(constructors).load(thread)?;
    construction::new_array_from(thread, class, methods, new_executable)
}

fn parameters<'s>(thread: &mut Mutator<'s>, this: Handle) -> Result<Option<Handle<'s>>> {
    let method = thread.keep_method(method_of(thread.get(this)).current());
    let pool = method.pool();
    let Some(rows) = method.attributes().method_parameters(pool) else { return Ok(None) };
    let (rows, class) = (rows.enumerate().collect::<Vec<_>>(), PARAMETER.load(thread)?);
    let parameters = construction::new_array_from(thread, class, rows, |thread, (index, [name_index, modifiers])| {
        let name = (name_index != 0).then(|| super::constant_pool::utf8(thread, pool, name_index));
        let name = name.transpose()?;
        let parameter =
            new_filled(thread, &PARAMETER, &[(&PARAMETER_NAME, name), (&PARAMETER_EXECUTABLE, Some(this))])?;
        thread.get(parameter).set(&PARAMETER_MODIFIERS, modifiers.into());
        thread.get(parameter).set(&PARAMETER_INDEX, index as i32);
        Ok(parameter)
    });
    parameters.map(Some)
}

fn record_components<'s>(thread: &mut Mutator<'s>, class: Class) -> Result<Option<Handle<'s>>> {
    let Some(klass) = linked(thread, class)? else { return Ok(None) };
    let revision = thread.keep_revision(klass.revision());
    let Some(components) = revision.attributes().record_components(revision.pool()) else { return Ok(None) };
    let (components, class) = (components.collect::<Vec<_>>(), COMPONENT.load(thread)?);
    construction::new_array_from(thread, class, components, |thread, it| new_component(thread, revision, it)).map(Some)
}

fn new_component<'s>(
    thread: &mut Mutator<'s>,
    revision: RevisionRef,
    component: RecordComponent,
) -> Result<Handle<'s>> {
    let holder = revision.holder;
    let texts = revision.pool().utf8(component.name_index).zip(revision.pool().utf8(component.descriptor_index));
    let (name, descriptor) = texts.ok_or_else(|| throw(thread, throwables::INTERNAL, "malformed record component"))?;
    let signature = component.attributes.text(revision.pool(), Attribute::Signature);
    let accessor = holder.find_method(name, [b"()", descriptor.0].concat());
    let bytes =
        |thread: &mut Mutator<'s>, attribute| attribute_bytes(thread, revision, component.attributes, attribute);
    let assignments = [
        (&COMPONENT_HOLDER, Some(mirror::of(thread, holder)?)),
        (&COMPONENT_NAME, Some(strings::intern_symbol(thread, name)?)),
        (&COMPONENT_TYPE, Some(TypeLookup::Declaration(holder).mirror(thread, Some(FieldType(descriptor)))?)),
        (&COMPONENT_ACCESSOR, accessor.map(|accessor| new_executable(thread, accessor)).transpose()?),
        (&COMPONENT_SIGNATURE, signature.map(|text| strings::intern_symbol(thread, text)).transpose()?),
        (&COMPONENT_ANNOTATIONS, bytes(thread, Attribute::RuntimeVisibleAnnotations)?),
        (&COMPONENT_TYPE_ANNOTATIONS, bytes(thread, Attribute::RuntimeVisibleTypeAnnotations)?),
    ];
    new_filled(thread, &COMPONENT, &assignments)
}
