//! `JVMTI.*`: loading an agent into the running VM, and asking agents for their data.

use davit_flags::NativeAgent;
use davit_runtime::{Mutator, Result, tool_interface, vm};

use super::syntax::Arguments;
use super::{Source, java, refuse};

/// Returns what a tool is told. It makes an `AgentLoadException` of any text but a return code.
pub(crate) fn load_native(thread: &mut Mutator, library: &str, is_path: bool, options: Option<&str>) -> String {
    let agent = NativeAgent { library: library.into(), is_path, options: options.map(Into::into) };
    match tool_interface::installed().map(|interface| interface.attach_agent(thread, &agent)) {
        Some(Ok(code)) => format!("return code: {code}\n"),
        Some(Err(problem)) => format!("{library} was not loaded.\n{problem}\n"),
        None => format!("{library} was not loaded.\nThis VM has no JVMTI.\n"),
    }
}

pub(super) fn load(thread: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    if !vm().flags().enable_dynamic_agent_loading {
        return Err(refuse(thread, "Dynamic agent loading is not enabled. -XX:+EnableDynamicAgentLoading allows it."));
    }
    let (path, options) = (arguments.text("library path"), arguments.get("agent option"));
    if !path.ends_with(".jar") {
        return Ok(load_native(thread, path, true, options));
    }
    java::load_module(thread, "java.instrument")?;
    let options = options.map_or(path.to_owned(), |options| format!("{path}={options}"));
    Ok(load_native(thread, "instrument", false, Some(&options)))
}

pub(crate) fn request_dump(thread: &mut Mutator) {
    if let Some(agents) = tool_interface::wanting(tool_interface::Event::DataDumpRequest) {
        agents.dump_requested(thread);
    }
}

pub(super) fn data_dump(thread: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    request_dump(thread);
    Ok(String::new())
}
