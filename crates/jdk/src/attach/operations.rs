//! What each request does. Most are older spellings of a diagnostic command.

use std::fs;

use davit_runtime::{Mutator, Result, exception, throw, vm};

use super::protocol::{NEWEST_VERSION, Reply, Request};
use crate::commands::{self, Source};

pub(super) fn perform(thread: &mut Mutator, request: &Request) -> Reply {
    let (first, second, third) = (request.argument(0), request.argument(1), request.argument(2));
    let run = |thread: &mut Mutator, name, words: &[Option<String>]| {
        commands::run(thread, name, &words.iter().flatten().cloned().collect::<Vec<_>>(), Source::Local)
    };
    let switch = |name: &str, is_on: bool| is_on.then(|| name.to_owned());
    let outcome = match request.operation.as_str() {
        "getversion" => Ok(NEWEST_VERSION.to_string()),
        "jcmd" => first.lines().map(|line| commands::execute(thread, line, Source::Local)).collect(),
        "properties" => run(thread, "VM.system_properties", &[]),
        "agentProperties" => commands::agent_properties(thread),
        "threaddump" => {
            let has = |letter| [first, second].iter().any(|options| options.contains(letter));
            run(thread, "Thread.print", &[switch("-l", has('l')), switch("-e", has('e'))])
        }
        "datadump" => {
            super::print_dump(thread);
            Ok(String::new())
        }
        "dumpheap" => {
            let level = (!third.is_empty()).then(|| format!("-gz={third}"));
            run(thread, "GC.heap_dump", &[switch(first, !first.is_empty()), switch("-all", second == "-all"), level])
        }
        "inspectheap" => run(thread, "GC.class_histogram", &[switch("-all", first == "-all")])
            .and_then(|table| if second.is_empty() { Ok(table) } else { save_histogram(thread, second, &table) }),
        "printflag" => {
            let option = commands::vm::setting(first).map(|setting| setting.as_option());
            Ok(option.unwrap_or_else(|| format!("no such flag '{first}'")) + "\n")
        }
        "setflag" => match commands::vm::change_flag(thread, first, second) {
            Ok(()) => Ok(String::new()),
            Err(problem) => return Reply::failure(problem),
        },
        "load" => load_agent(thread, first, second == "true", third),
        other => return Reply::failure(format!("Operation {other} not recognized!")),
    };
    outcome.map_or_else(|thrown| Reply::failure(exception::summary(thread.get(thread.catch(thrown)))), Reply::success)
}

fn save_histogram(thread: &mut Mutator, path: &str, table: &str) -> Result<String> {
    let written = thread.in_native(|| fs::write(path, table));
    written.map_err(|error| throw(thread, "java/io/IOException", format_args!("cannot write {path}: {error}")))?;
    Ok(format!("Heap inspection file created: {path}\n"))
}

/// The tool makes an `AgentLoadException` of any text but a return code.
fn load_agent(thread: &mut Mutator, library: &str, is_path: bool, options: &str) -> Result<String> {
    if !vm().flags().enable_dynamic_agent_loading {
        return Ok("Dynamic agent loading is not enabled. -XX:+EnableDynamicAgentLoading allows it.\n".into());
    }
    if library == "instrument" {
        commands::load_module(thread, "java.instrument")?;
    }
    Ok(commands::agents::load_native(thread, library, is_path, Some(options)))
}
