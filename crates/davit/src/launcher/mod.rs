//! The `java` command line.

mod class_path;
mod command_line;
mod help;
mod make_home;
mod object_layout;
mod program;
mod tools;
mod words;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use davit_flags::Options;
use davit_jdk::launch;
use davit_runtime::{Thread, registry, vm};

pub(crate) use self::command_line::with_environment_options;
use self::command_line::{CommandLine, Query, Stream};
use crate::{Error, Jvm, java_home};

/// Does what `java` would with this command line, and returns its exit code.
///
/// The first word is the command's name. If that is `javac`, `jar` or another of the JDK's tools, it does as they do.
pub fn launch(command_line: impl IntoIterator<Item = OsString>) -> ExitCode {
    let mut words = command_line.into_iter();
    let command = words.next().unwrap_or_default();
    try_launch(tools::java_arguments(Path::new(&command).file_name().unwrap_or_default(), words.collect()))
        .unwrap_or_else(|error| {
            print(Stream::Error, &format!("Error: {error}\n"));
            ExitCode::FAILURE
        })
}

fn try_launch(arguments: impl IntoIterator<Item = OsString>) -> Result<ExitCode, Error> {
    let line = CommandLine::parse(arguments)?;
    let mut options = Options::parse(&line.vm_options).map_err(Error::new)?;
    if let Some(Query::Help(stream)) = line.query {
        print(stream, &help::help());
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(Query::MakeHome(home)) = &line.query {
        let jdk = java_home::find(options.flags.java_home.as_deref())?;
        return make_home::make_home(home.as_ref(), &jdk).map(|()| ExitCode::SUCCESS);
    }
    line.describe_launch(&mut options);

    davit_platform::memory::tune_malloc();
    // Only a new thread can have the stack size that the options ask for.
    let main_thread = std::thread::Builder::new().stack_size(registry::native_stack_size(options.flags.stack_size()));
    let main_thread = main_thread.spawn(move || {
        let jvm = Jvm::start_with(options)?;
        // An exception stays pending, for the main thread's uncaught exception handler.
        let code = jvm.in_vm(|thread| run(thread, &line)).unwrap_or(ExitCode::FAILURE);
        jvm.shut_down();
        Ok(code)
    });
    let main_thread = main_thread.map_err(|error| Error::new(format!("cannot start the main thread: {error}")))?;
    main_thread.join().unwrap_or(Ok(ExitCode::FAILURE))
}

fn run(thread: &mut Thread, line: &CommandLine) -> davit_runtime::Result<ExitCode> {
    if vm().flags().print_flags_final {
        print(Stream::Output, &help::final_flags(&vm().options));
    }
    if let Some(option) = &line.show_settings {
        launch::show_settings(thread, option)?;
    }
    if let Some(stream) = line.show_version {
        launch::print_version(thread, stream == Stream::Error)?;
    }
    for name in &vm().flags().print_layout {
        match object_layout::describe(thread, name) {
            Ok(layout) => print(Stream::Output, &layout),
            Err(problem) => {
                print(Stream::Error, &format!("Error: {problem}\n"));
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    match (&line.query, &line.program) {
        (Some(Query::Version(stream)), _) => launch::print_version(thread, *stream == Stream::Error)?,
        (Some(Query::ListModules), _) => launch::list_modules(thread)?,
        (Some(Query::DescribeModule(name)), _) => launch::describe_module(thread, name)?,
        // Booting has validated the modules, and the others need no VM.
        (Some(Query::ValidateModules | Query::Help(_) | Query::MakeHome(_)), _) => {}
        (None, Some(program)) => {
            if let Some(problem) = program.jar_problem(thread)? {
                print(Stream::Error, &format!("Error: {problem} {}\n", program.name.display()));
                return Ok(ExitCode::FAILURE);
            }
            let class = launch::load_main_class(thread, program.mode, &program.name)?;
            if !line.dry_run {
                launch::call_main(thread, class, &program.main_arguments(&line.arguments))?;
            }
        }
        (None, None) if !vm().flags().print_layout.is_empty() => {}
        (None, None) => {
            print(Stream::Error, &help::help());
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A closed stream, as in `davit --help | head`, is no error.
fn print(stream: Stream, text: &str) {
    _ = match stream {
        Stream::Output => io::stdout().write_all(text.as_bytes()),
        Stream::Error => io::stderr().write_all(text.as_bytes()),
    };
}
