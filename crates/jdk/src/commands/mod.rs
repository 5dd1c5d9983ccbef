//! The diagnostic commands, which serve `jcmd`, the other attaching tools, the `DiagnosticCommand` bean and `SIGQUIT`.
//!
//! To add one, write its function in its family's file and give it a row in `table.rs`. It uses `properties` and
//! `classes`.

pub(crate) mod agents;
mod compiler;
pub(crate) mod flight_recorder;
mod heap;
mod java;
mod management_agent;
pub(crate) mod syntax;
mod table;
mod threads;
pub(crate) mod vm;

use std::fmt::Display;

use davit_runtime::release::Since;
use davit_runtime::{Mutator, Result, Thrown, throw, throwables};

pub(crate) use self::java::{agent_properties, load_module};
use self::syntax::{Arguments, Parameter};

/// Who asks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    /// The VM itself, or a process of its user or of root.
    Local,
    /// The bean, and so perhaps a remote client.
    Bean,
}

/// What it takes to run a command through the bean, where there is a security manager.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Monitor,
    Control,
    /// The bean does not offer it.
    LocalOnly,
}

pub(crate) struct Command {
    pub name: &'static str,
    pub description: &'static str,
    pub impact: &'static str,
    pub access: Access,
    pub parameters: &'static [Parameter],
    /// What the JDK must have for it.
    needs: Option<Since>,
    /// Returns what the command prints.
    body: fn(&mut Mutator, &Arguments, Source) -> Result<String>,
}

impl Command {
    fn help(&self) -> String {
        let Self { name, description, impact, parameters, .. } = self;
        format!("{name}\n{description}\n\nImpact: {impact}\n\n{}", syntax::describe(name, parameters))
    }
}

/// The commands that `source` may run, in the order of their names.
pub(crate) fn all(source: Source) -> impl Iterator<Item = &'static Command> {
    table::COMMANDS.iter().filter(move |command| {
        command.needs.is_none_or(Since::holds) && (source == Source::Local || command.access != Access::LocalOnly)
    })
}

pub(crate) fn find(name: &str, source: Source) -> Option<&'static Command> {
    all(source).find(|command| command.name == name)
}

/// Runs one command line, and returns what it prints. A bad line is an `IllegalArgumentException`.
pub(crate) fn execute(thread: &mut Mutator, line: &str, source: Source) -> Result<String> {
    let words = syntax::words(line).map_err(|problem| refuse(thread, problem))?;
    words.split_first().map_or(Ok(String::new()), |(name, words)| run(thread, name, words, source))
}

/// Like [`execute`], for words that are already apart.
pub(crate) fn run(thread: &mut Mutator, name: &str, words: &[String], source: Source) -> Result<String> {
    let command = find(name, source).ok_or_else(|| refuse(thread, "Unknown diagnostic command"))?;
    if matches!(words, [only] if ["-h", "-help", "--help"].contains(&only.as_str())) {
        return Ok(command.help());
    }
    let arguments = Arguments::parse(command.parameters, words).map_err(|problem| refuse(thread, problem))?;
    thread.scope(|thread| (command.body)(thread, &arguments, source))
}

fn refuse(thread: &mut Mutator, problem: impl Display) -> Thrown {
    throw(thread, throwables::ILLEGAL_ARGUMENT, problem)
}

fn help(_: &mut Mutator, arguments: &Arguments, source: Source) -> Result<String> {
    Ok(match arguments.get("command name") {
        _ if arguments.is_on("-all") => {
            all(source).map(|command| format!("{}\n\t{}\n\n", command.name, command.description)).collect()
        }
        Some(name) => {
            find(name, source).map_or_else(|| format!("Help unavailable : '{name}' : No such command\n"), Command::help)
        }
        None => {
            let names: String = all(source).map(|command| format!("{}\n", command.name)).collect();
            format!("The following commands are available:\n{names}\n'help <command>' describes one.\n")
        }
    })
}
