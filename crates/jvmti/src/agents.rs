//! Agents' libraries: finding and loading them, and calling their entry points.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use davit_flags::NativeAgent;
use davit_jdk::{Env, Ref, java_vm};
use davit_platform::library::Library;
use davit_runtime::release::AGENT_WARNINGS;
use davit_runtime::{Mutator, console, vm};
use parking_lot::Mutex;

type Start = unsafe extern "C" fn(*mut c_void, *mut c_char, *mut c_void) -> i32;

/// The library of each agent that has started, oldest first. None is ever unloaded.
static LIBRARIES: Mutex<Vec<Library>> = Mutex::new(Vec::new());

/// A library with a bare name is looked for among the JDK's, and then wherever the system looks.
fn open(agent: &NativeAgent) -> Result<Library, String> {
    let (name, folder) = (agent.library.display(), vm().java_home.join("lib"));
    let file = Library::file_name(&agent.library.to_string_lossy());
    let (path, place) = match agent.is_path {
        true => (agent.library.clone(), "in absolute path"),
        false if folder.join(&file).exists() => (folder.join(&file).into(), "in the JDK"),
        false => (file, "on the library path"),
    };
    if agent.library.is_empty() {
        return Err("Could not find agent library: the option names none".into());
    }
    // SAFETY: whoever names an agent answers for it.
    unsafe { Library::load_searching(&path, &folder) }
        .map_err(|error| format!("Could not find agent library {name} {place}, with error: {error}"))
}

/// Calls an entry point, and keeps the library among the agents' if that succeeds.
fn start(thread: &mut Mutator, agent: &NativeAgent, entry: &CStr) -> Result<i32, String> {
    let (library, name) = (thread.in_native(|| open(agent))?, agent.library.display());
    // SAFETY: that is the type of both entry points, and the library stays loaded.
    let function = unsafe { library.function::<Start>(entry) };
    let function = function
        .ok_or_else(|| format!("Could not find {} function in the agent library: {name}", entry.to_string_lossy()))?;
    let options = agent.options.as_ref().map(|options| CString::new(options.as_bytes())).transpose();
    let options = options.map_err(|_| format!("The options of the agent {name} hold a null character"))?;
    // Agents keep the text and write to it.
    let options = options.map_or(ptr::null_mut(), CString::into_raw);
    let mut code = 0;
    // SAFETY: only the agent enters the VM through the environment, and `call_out` makes the thread safe for that.
    let outcome = unsafe { Env::of(thread.os_thread()) }.call_out(thread, || {
        // SAFETY: these are the function's arguments.
        code = unsafe { function(java_vm(), options, ptr::null_mut()) };
        Ref::NULL
    });
    if outcome.is_err() {
        thread.take_exception();
    }
    if code == 0 {
        LIBRARIES.lock().push(library);
    }
    Ok(code)
}

pub fn load_all(thread: &mut Mutator) -> Result<(), String> {
    for agent in &vm().options.native_agents {
        if start(thread, agent, c"Agent_OnLoad")? != 0 {
            return Err(format!("agent library failed to init: {}", agent.library.display()));
        }
    }
    Ok(())
}

pub fn attach(thread: &mut Mutator, agent: &NativeAgent) -> Result<i32, String> {
    let earlier = LIBRARIES.lock().clone();
    let code = start(thread, agent, c"Agent_OnAttach")?;
    let is_new = LIBRARIES.lock().last().is_some_and(|library| !earlier.contains(library));
    // `libinstrument` warns of each Java agent itself.
    if is_new && AGENT_WARNINGS.holds() && agent.library != "instrument" && !vm().options.is_given(DYNAMIC_LOADING) {
        console::Stream::Error.write_line(format_args!(
            "WARNING: A JVM TI agent has been loaded dynamically ({})\nWARNING: -XX:+{DYNAMIC_LOADING} hides this warning",
            agent.library.display()
        ));
    }
    Ok(code)
}

const DYNAMIC_LOADING: &str = "EnableDynamicAgentLoading";

pub fn unload_all(thread: &mut Mutator) {
    let libraries = LIBRARIES.lock().clone();
    for library in libraries {
        // SAFETY: that is the function's type, and the library stays loaded.
        unsafe {
            if let Some(unload) = library.function::<unsafe extern "C" fn(*mut c_void)>(c"Agent_OnUnload") {
                thread.in_native(|| unload(java_vm()));
            }
        }
    }
}

pub fn find_symbol(name: &CStr) -> Option<usize> {
    let libraries = LIBRARIES.lock().clone();
    libraries.iter().find_map(|library| library.symbol(name)).map(|address| address.as_ptr() as usize)
}
