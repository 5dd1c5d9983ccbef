//! `ManagementAgent.*`, which the JDK's own agent carries out.

use davit_runtime::{Mutator, Result, Value, call, strings, throw, throwables};

use super::syntax::Arguments;
use super::{Source, java};
use crate::classes::loaders::load_system_class;

fn call_agent<'s>(thread: &mut Mutator<'s>, name: &str, descriptor: &str, arguments: &[Value]) -> Result<Value<'s>> {
    java::load_module(thread, "jdk.management.agent")?;
    let method = load_system_class(thread, "jdk.internal.agent.Agent")?.find_method(name, descriptor);
    let method = method.ok_or_else(|| throw(thread, throwables::NO_SUCH_METHOD, name))?;
    call(thread, method, arguments)
}

pub(super) fn start(thread: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    let settings: Vec<_> =
        arguments.given().map(|(name, value)| format!("com.sun.management.{name}={value}")).collect();
    let settings = strings::new(thread, &settings.join(","))?;
    call_agent(thread, "startRemoteManagementAgent", "(Ljava/lang/String;)V", &[settings.into()]).map(|_| String::new())
}

pub(super) fn start_local(thread: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    call_agent(thread, "startLocalManagementAgent", "()V", &[]).map(|_| String::new())
}

pub(super) fn stop(thread: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    call_agent(thread, "stopRemoteManagementAgent", "()V", &[]).map(|_| String::new())
}

pub(super) fn status(thread: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    let status = call_agent(thread, "getManagementAgentStatus", "()Ljava/lang/String;", &[])?.reference();
    Ok(thread.get_nullable(status).map(strings::to_text).unwrap_or_default() + "\n")
}
