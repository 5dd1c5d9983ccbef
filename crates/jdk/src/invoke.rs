//! Resolves method types, method handles, dynamic constants and call sites (JVMS 5.4.3.5, 5.4.3.6), by way of the
//! JDK's `MethodHandleNatives`.
//!
//! It keeps no results: the runtime records them in the constant pool. It uses `types`.

use davit_classfile::{Constant, FieldType, MemberKind, MemberRef, MethodDescriptor, ReferenceKind, Symbol};
use davit_layout::BasicType;
use davit_loader::{RevisionRef, SymbolicMember, link_class, link_field, resolve_call};
use davit_runtime::known::{self, KnownClass, KnownMethod};
use davit_runtime::resolve::{self, Loaded};
use davit_runtime::{
    Handle, Invoker, Loadable, Mutator, Result, Value, allocation, call, construction, implicit, loading,
    method_handles, mirror, strings, throw, throwables,
};

use crate::types::TypeLookup;
use crate::types::Typed;

static NATIVES: KnownClass = KnownClass::new("java/lang/invoke/MethodHandleNatives");
static FIND_TYPE: KnownMethod =
    NATIVES.method("findMethodHandleType", "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;");
static LINK_HANDLE: KnownMethod = NATIVES.method(
    "linkMethodHandleConstant",
    "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;",
);
static LINK_METHOD: KnownMethod = NATIVES.method(
    "linkMethod",
    "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)\
     Ljava/lang/invoke/MemberName;",
);

pub(crate) fn link_call_site<'s>(thread: &mut Mutator<'s>, caller: RevisionRef, index: u16) -> Result<Invoker<'s>> {
    let mut arguments = bootstrap_arguments(thread, caller, index)?;
    let appendix = allocation::new_array(thread, known::object_array(), 1)?;
    arguments.push(appendix.into());
    let adapter = call_bootstrap_linker(thread, "linkCallSite", index, arguments)?;
    invoker(thread, adapter, appendix)
}

pub(crate) fn link_polymorphic_call<'s>(
    thread: &mut Mutator<'s>,
    caller: RevisionRef,
    index: u16,
) -> Result<Invoker<'s>> {
    let [class, kind, holder, name, method_type] =
        member_arguments(thread, caller, ReferenceKind::InvokeVirtual, index)?;
    let appendix = allocation::new_array(thread, known::object_array(), 1)?;
    let adapter = call(thread, &LINK_METHOD, &[class, kind, holder, name, method_type, appendix.into()])?;
    invoker(thread, adapter.reference(), appendix)
}

pub(crate) fn link_constant<'s>(
    thread: &mut Mutator<'s>,
    caller: RevisionRef,
    index: u16,
) -> Result<Option<Handle<'s>>> {
    // A dynamic constant may be among its own arguments, and that recursion passes through no Java frame.
    if thread.is_native_stack_full() {
        return Err(implicit::stack_overflow(thread));
    }
    match caller.pool().get(index) {
        Some(Constant::MethodType(descriptor)) => method_type(thread, caller, descriptor).map(Value::reference),
        Some(Constant::MethodHandle { kind, member_index }) => {
            check_resolves(thread, caller, kind, member_index)?;
            let arguments = member_arguments(thread, caller, kind, member_index)?;
            call(thread, &LINK_HANDLE, &arguments).map(Value::reference)
        }
        _ => {
            let arguments = bootstrap_arguments(thread, caller, index)?;
            call_bootstrap_linker(thread, "linkDynamicConstant", index, arguments)
        }
    }
}

/// Resolves the member of a handle before the classes in its descriptor (JVMS 5.4.3.5), and with the errors of an
/// instruction, which the JDK would turn into others.
pub(crate) fn check_resolves(thread: &mut Mutator, caller: RevisionRef, kind: ReferenceKind, index: u16) -> Result<()> {
    let member @ MemberRef { name, descriptor, .. } = caller.pool().member(index).expect("the format is checked");
    let klass = resolve::class(thread, caller, member.class_index)?;
    if member.kind != MemberKind::Field && klass.is_interface() != (member.kind == MemberKind::InterfaceMethod) {
        let [found, wanted] = if klass.is_interface() {
            ["MethodRef", "InterfaceMethodRef"]
        } else {
            ["InterfaceMethodRef", "MethodRef"]
        };
        let message = format_args!(
            "Inconsistent constant pool data in classfile for class {}. \
             Method '{}' at index {index} is CONSTANT_{found} and should be CONSTANT_{wanted}",
            klass.name(),
            MethodDescriptor(descriptor).describe_without_class(name)
        );
        return Err(throw(thread, throwables::INCOMPATIBLE_CLASS_CHANGE, message));
    }
    loading(thread, |host| {
        link_class(host, klass)?;
        match kind.invoke_kind() {
            Some(kind) => resolve_call(host, caller, index, kind).map(drop),
            None => {
                link_field(host, SymbolicMember { klass, name, descriptor, referrer: Some(caller.holder) }).map(drop)
            }
        }
    })
}

fn invoker<'s>(thread: &mut Mutator<'s>, adapter: Option<Handle>, appendix: Handle) -> Result<Invoker<'s>> {
    let adapter = thread.get_nullable(adapter).and_then(method_handles::method_of);
    let adapter = adapter.ok_or_else(|| throw(thread, throwables::LINKAGE, "the JDK linked a call to no method"))?;
    thread.keep_loaded(adapter.holder);
    Ok(Invoker { adapter, appendix: thread.get(appendix).element(0).map(|appendix| thread.handle(appendix)) })
}

fn method_type<'s>(thread: &mut Mutator<'s>, caller: RevisionRef, descriptor: Symbol) -> Result<Value<'s>> {
    let parameters = TypeLookup::Use(caller.holder).parameters(thread, MethodDescriptor(descriptor))?;
    let result = TypeLookup::Use(caller.holder).mirror(thread, MethodDescriptor(descriptor).result())?;
    call(thread, &FIND_TYPE, &[result.into(), parameters.into()])
}

/// The `MethodType` of a method descriptor, or the `Class` of a field descriptor.
fn type_of<'s>(thread: &mut Mutator<'s>, caller: RevisionRef, descriptor: Symbol) -> Result<Value<'s>> {
    if descriptor.starts_with(b"(") {
        method_type(thread, caller, descriptor)
    } else {
        TypeLookup::Use(caller.holder).mirror(thread, Some(FieldType(descriptor))).map(Value::from)
    }
}

/// The caller, the kind, and the class, name and type of the member at `index`.
fn member_arguments<'s>(
    thread: &mut Mutator<'s>,
    caller: RevisionRef,
    kind: ReferenceKind,
    index: u16,
) -> Result<[Value<'s>; 5]> {
    let member @ MemberRef { name, descriptor, .. } = caller.pool().member(index).expect("the format is checked");
    let holder = resolve::class(thread, caller, member.class_index)?;
    Ok([
        mirror::of(thread, caller.holder)?.into(),
        (kind as i32).into(),
        mirror::of(thread, holder)?.into(),
        strings::intern_symbol(thread, name)?.into(),
        type_of(thread, caller, descriptor)?,
    ])
}

/// The caller, and the bootstrap method, name, type and static arguments of the entry at `index`.
fn bootstrap_arguments<'s>(thread: &mut Mutator<'s>, caller: RevisionRef, index: u16) -> Result<Vec<Value<'s>>> {
    let Some(
        Constant::Dynamic { bootstrap, name, descriptor } | Constant::InvokeDynamic { bootstrap, name, descriptor },
    ) = caller.pool().get(index)
    else {
        unreachable!("the code is verified")
    };
    let bootstrap = caller.attributes().bootstrap_methods(caller.pool()).nth(bootstrap.into());
    let bootstrap = bootstrap.expect("the format is checked");
    let handle = boxed_constant(thread, caller, bootstrap.handle_index)?;
    let (name, site_type) = (strings::intern_symbol(thread, name)?, type_of(thread, caller, descriptor)?);
    let statics = match bootstrap.arguments.iter() {
        none if none.len() == 0 => None,
        indices => {
            Some(construction::new_sparse_array_from(thread, known::object::CLASS.get(), indices, |thread, index| {
                boxed_constant(thread, caller, index)
            })?)
        }
    };
    Ok(vec![mirror::of(thread, caller.holder)?.into(), handle.into(), name.into(), site_type, statics.into()])
}

/// Calls the linker of this name, which in JDK 17 also takes the constant's index.
fn call_bootstrap_linker<'s>(
    thread: &mut Mutator<'s>,
    name: &str,
    index: u16,
    mut arguments: Vec<Value>,
) -> Result<Option<Handle<'s>>> {
    let linker = NATIVES.load(thread)?.methods().find(|method| method.name() == name).expect("every JDK has it");
    if usize::from(linker.argument_words) > arguments.len() {
        arguments.insert(1, index.into());
    }
    call(thread, linker, &arguments).map(Value::reference)
}

fn boxed_constant<'s>(thread: &mut Mutator<'s>, caller: RevisionRef, index: u16) -> Result<Option<Handle<'s>>> {
    let typed = match caller.pool().get(index) {
        Some(Constant::Integer(value)) => Typed(BasicType::Int, value.into()),
        Some(Constant::Long(value)) => Typed(BasicType::Long, value.into()),
        Some(Constant::Float(value)) => Typed(BasicType::Float, value.into()),
        Some(Constant::Double(value)) => Typed(BasicType::Double, value.into()),
        _ => {
            return Ok(match resolve::constant(thread, caller, index)? {
                Loaded::Object(root) => thread.root_handle(&root),
                Loaded::Primitive(_) => caller.resolved_constant(index).and_then(|root| thread.root_handle(&root)),
            });
        }
    };
    typed.boxed(thread)
}
