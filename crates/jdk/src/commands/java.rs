//! The parts of commands that the JDK's own code does.

use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::{Mutator, Result, Value, call, strings};

static SUPPORT: KnownClass = KnownClass::new("jdk/internal/vm/VMSupport");
static SYSTEM_PROPERTIES: KnownMethod = SUPPORT.method("serializePropertiesToByteArray", "()[B");
static AGENT_PROPERTIES: KnownMethod = SUPPORT.method("serializeAgentPropertiesToByteArray", "()[B");
static MODULES: KnownClass = KnownClass::new("jdk/internal/module/Modules");
static LOAD_MODULE: KnownMethod = MODULES.method("loadModule", "(Ljava/lang/String;)Ljava/lang/Module;");

/// Calls a method that returns its text as bytes.
pub(super) fn call_for_text(thread: &mut Mutator, method: &KnownMethod, arguments: &[Value]) -> Result<String> {
    let bytes = call(thread, method, arguments)?.reference();
    Ok(thread.get_nullable(bytes).map(|bytes| String::from_utf8_lossy(bytes.elements()).into()).unwrap_or_default())
}

pub(super) fn system_properties(thread: &mut Mutator) -> Result<String> {
    call_for_text(thread, &SYSTEM_PROPERTIES, &[])
}

/// What agents tell tools, such as the address of the local JMX agent.
pub(crate) fn agent_properties(thread: &mut Mutator) -> Result<String> {
    call_for_text(thread, &AGENT_PROPERTIES, &[])
}

/// Adds a module of the JDK that the program may have been started without.
pub(crate) fn load_module(thread: &mut Mutator, name: &str) -> Result<()> {
    let name = strings::new(thread, name)?;
    call(thread, &LOAD_MODULE, &[name.into()]).map(drop)
}
