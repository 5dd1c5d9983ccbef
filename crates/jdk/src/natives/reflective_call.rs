//! `Method.invoke` and `Constructor.newInstance`, until the class library generates faster accessors.

use davit_layout::BasicType;
use davit_runtime::known::KnownClass;
use davit_runtime::{
    Handle, Result, Thread, Thrown, Value, allocation, call, construct, implicit, initialize, mirror, throwables,
};

use super::reflection::{method_of, parameter_types};
use crate::boxing::{Typed, mismatch};

natives! {
    "jdk/internal/reflect/NativeMethodAccessorImpl" {
        "invoke0(Ljava/lang/reflect/Method;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/Object;" => invoke,
    }
    "jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor" {
        "invoke0(Ljava/lang/reflect/Method;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/Object;" => invoke,
    }
    "jdk/internal/reflect/NativeConstructorAccessorImpl" {
        "newInstance0(Ljava/lang/reflect/Constructor;[Ljava/lang/Object;)Ljava/lang/Object;" => new_instance,
    }
    "jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor" {
        "newInstance0(Ljava/lang/reflect/Constructor;[Ljava/lang/Object;)Ljava/lang/Object;" => new_instance,
    }
    "java/lang/invoke/MethodHandle" {
        "invoke([Ljava/lang/Object;)Ljava/lang/Object;" => |thread: &mut Thread| refuse(thread, "invoke"),
        "invokeExact([Ljava/lang/Object;)Ljava/lang/Object;" => |thread: &mut Thread| refuse(thread, "invokeExact"),
    }
}

static TARGET_EXCEPTION: KnownClass = KnownClass::new("java/lang/reflect/InvocationTargetException");

/// Only reflection can reach the declaration of a signature polymorphic method.
fn refuse(thread: &mut Thread, name: &str) -> Result<()> {
    let message = format_args!("MethodHandle.{name} cannot be invoked reflectively");
    Err(thread.throw(throwables::UNSUPPORTED_OPERATION, message))
}

fn invoke(
    thread: &mut Thread,
    executable: Handle,
    receiver: Option<Handle>,
    arguments: Option<Handle>,
) -> Result<Option<Handle>> {
    let method = method_of(thread.get(executable));
    initialize(thread, method.holder)?;
    let receiver = match receiver {
        _ if method.access.is_static() => None,
        None => return Err(implicit::null_pointer(thread)),
        Some(receiver) if thread.get(receiver).is_instance_of(method.holder) => Some(receiver),
        Some(_) => {
            return Err(thread.throw(throwables::ILLEGAL_ARGUMENT, "object is not an instance of declaring class"));
        }
    };
    let values = unpack(thread, executable, receiver, arguments)?;
    let target = receiver.map_or(Ok(method), |receiver| method.select_reflectively(thread.get(receiver).klass()));
    let result = thread.loading(|_| target).and_then(|target| call(thread, target, &values));
    let result = result.map_err(|thrown| wrap(thread, thrown))?;
    method.result_type.map_or(Ok(None), |result_type| Typed(result_type, result).boxed(thread))
}

fn new_instance(thread: &mut Thread, executable: Handle, arguments: Option<Handle>) -> Result<Handle> {
    let constructor = method_of(thread.get(executable));
    allocation::prepare_instantiation(thread, constructor.holder, throwables::INSTANTIATION)?;
    let object = allocation::new_instance(thread, constructor.holder)?;
    let values = unpack(thread, executable, Some(object), arguments)?;
    call(thread, constructor, &values).map_err(|thrown| wrap(thread, thrown))?;
    Ok(object)
}

/// The receiver, and then each argument checked and converted for its parameter.
fn unpack(
    thread: &mut Thread,
    executable: Handle,
    receiver: Option<Handle>,
    arguments: Option<Handle>,
) -> Result<Vec<Value>> {
    let types = thread.handle(parameter_types(thread.get(executable)));
    let count = thread.get(types).length();
    if thread.get_nullable(arguments).map_or(0, |arguments| arguments.length()) != count {
        return Err(thread.throw(throwables::ILLEGAL_ARGUMENT, "wrong number of arguments"));
    }
    let converted = (0..count).map(|index| {
        let argument = thread.get_nullable(arguments).and_then(|arguments| arguments.element(index));
        let wanted = thread.get(types).element(index).expect("a parameter has a type");
        let fits = argument.zip(mirror::klass(wanted)).is_none_or(|(argument, klass)| argument.is_instance_of(klass));
        let argument = argument.map(|argument| thread.handle(argument));
        match mirror::basic_type(wanted) {
            Some(BasicType::Reference) | None if fits => Ok(argument.into()),
            Some(BasicType::Reference) | None => Err(mismatch(thread)),
            Some(primitive) => Typed::unboxed(thread, argument)?.widened(thread, primitive),
        }
    });
    receiver.into_iter().map(|receiver| Ok(receiver.into())).chain(converted).collect()
}

fn wrap(thread: &mut Thread, thrown: Thrown) -> Thrown {
    let cause = thread.catch(thrown);
    match construct(thread, &TARGET_EXCEPTION, "(Ljava/lang/Throwable;)V", &[cause.into()]) {
        Ok(wrapper) => thread.throw_object(thread.get(wrapper)),
        Err(thrown) => thrown,
    }
}
