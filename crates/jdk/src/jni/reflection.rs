//! Converting between member IDs and the objects of `java.lang.reflect`.

use davit_loader::FieldRef;
use davit_runtime::initialize;

use super::{Env, MethodId, Ref};
use crate::classes::reflection;

/// Like every other way to get an ID, this initializes the member's class.
pub extern "C" fn method_id(env: Env, executable: Ref) -> usize {
    env.enter(|thread| {
        let method = executable.required(thread).map(|executable| reflection::method_of(thread.get(executable)))?;
        initialize(thread, method.holder).map(|()| MethodId::of(method).bits())
    })
}

pub extern "C" fn field_id(env: Env, field: Ref) -> usize {
    env.enter(|thread| {
        let field = field.required(thread).map(|field| reflection::field_of(thread.get(field)))?;
        initialize(thread, field.holder).map(|()| field.address())
    })
}

pub extern "C" fn method_object(env: Env, _: Ref, id: MethodId) -> Ref {
    env.enter_for_object(|thread| reflection::new_executable(thread, id.method()))
}

pub extern "C" fn field_object(env: Env, _: Ref, field: FieldRef) -> Ref {
    env.enter_for_object(|thread| reflection::new_field(thread, field))
}
