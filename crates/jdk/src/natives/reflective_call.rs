//! `Method.invoke` and `Constructor.newInstance`, until the class library generates faster accessors.

use davit_layout::{BasicType, Slot};
use davit_loader::MethodRef;
use davit_runtime::known::KnownClass;
use davit_runtime::{
    Handle, Mutator, Result, Thrown, Value, allocation, construct, construction, implicit, initialize, loading, mirror,
    throw, throwables,
};
use smallvec::SmallVec;

use crate::classes::reflection::{method_of, parameter_types};
use crate::types::{Typed, mismatch};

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
        "invoke([Ljava/lang/Object;)Ljava/lang/Object;" => |thread: &mut Mutator| refuse(thread, "invoke"),
        "invokeExact([Ljava/lang/Object;)Ljava/lang/Object;" => |thread: &mut Mutator| refuse(thread, "invokeExact"),
    }
}

static TARGET_EXCEPTION: KnownClass = KnownClass::new("java/lang/reflect/InvocationTargetException");

/// Throws, since only reflection can reach the declaration of a signature polymorphic method.
fn refuse(thread: &mut Mutator, name: &str) -> Result<()> {
    let message = format_args!("MethodHandle.{name} cannot be invoked reflectively");
    Err(throw(thread, throwables::UNSUPPORTED_OPERATION, message))
}

fn invoke<'s>(
    thread: &mut Mutator<'s>,
    executable: Handle,
    receiver: Option<Handle<'s>>,
    arguments: Option<Handle>,
) -> Result<Option<Handle<'s>>> {
    let method = method_of(thread.get(executable));
    initialize(thread, method.holder)?;
    let receiver = match receiver {
        _ if method.access.is_static() => None,
        None => return Err(implicit::null_pointer(thread)),
        Some(receiver) if thread.get(receiver).is_instance_of(method.holder) => Some(receiver),
        Some(_) => {
            return Err(throw(thread, throwables::ILLEGAL_ARGUMENT, "object is not an instance of declaring class"));
        }
    };
    let values = unpack(thread, executable, receiver, arguments)?;
    let target = receiver.map_or(Ok(method), |receiver| method.select_reflectively(thread.get(receiver).klass()));
    // SAFETY: `unpack` has checked the values, and the class is initialized.
    let result = loading(thread, |_| target).and_then(|target| unsafe { call_unchecked(thread, target, &values) });
    let result = result.map_err(|thrown| wrap(thread, thrown))?;
    method.result_type.map_or(Ok(None), |result_type| Typed(result_type, result).boxed(thread))
}

fn new_instance<'s>(thread: &mut Mutator<'s>, executable: Handle, arguments: Option<Handle>) -> Result<Handle<'s>> {
    let constructor = method_of(thread.get(executable));
    construction::prepare_instantiation(thread, constructor.holder, throwables::INSTANTIATION)?;
    let object = allocation::new_instance(thread, constructor.holder)?;
    let values = unpack(thread, executable, Some(object), arguments)?;
    // SAFETY: `unpack` has checked the values.
    unsafe { call_unchecked(thread, constructor, &values) }.map_err(|thrown| wrap(thread, thrown))?;
    Ok(object)
}

/// The receiver, and then each argument checked and converted for its parameter.
fn unpack<'s>(
    thread: &mut Mutator<'s>,
    executable: Handle,
    receiver: Option<Handle<'s>>,
    arguments: Option<Handle>,
) -> Result<Vec<Value<'s>>> {
    let types = thread.handle(parameter_types(thread.get(executable)));
    let count = thread.get(types).length();
    if thread.get_nullable(arguments).map_or(0, |arguments| arguments.length()) != count {
        return Err(throw(thread, throwables::ILLEGAL_ARGUMENT, "wrong number of arguments"));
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

/// Calls a method without checking its arguments a second time.
///
/// # Safety
/// `values` have the method's argument types, and a static method's class is initialized.
unsafe fn call_unchecked<'s>(thread: &mut Mutator<'s>, method: MethodRef, values: &[Value]) -> Result<Value<'s>> {
    let words: SmallVec<[Slot; 8]> = values.iter().map(|value| value.to_slot()).collect();
    // SAFETY: the words have just been read from the caller's values, and the result is the method's own.
    unsafe {
        davit_runtime::invoke(thread, method, &words).map(|result| Value::from_slot(thread, method.result_type, result))
    }
}

fn wrap(thread: &mut Mutator, thrown: Thrown) -> Thrown {
    let cause = thread.catch(thrown);
    match construct(thread, &TARGET_EXCEPTION, "(Ljava/lang/Throwable;)V", &[cause.into()]) {
        Ok(wrapper) => thread.throw_object(thread.get(wrapper)),
        Err(thrown) => thrown,
    }
}
