//! The `java` command line.

mod cache;
mod class_path;
mod command_line;
mod help;
mod main_thread;
mod make_home;
mod object_layout;
mod program;
mod tools;

use std::ffi::OsString;
use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use davit_flags::Options;
use davit_jdk::launch::{self, Mode, splash};

use davit_runtime::console::Stream;
use davit_runtime::{Mutator, registry, vm};

use self::command_line::{CommandLine, Query};
use crate::{Error, Jvm, java_home};

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;

/// Does what `java` would with this command line, and returns its exit code.
///
/// The first word is the command's name. If that is `javac`, `jar` or another of the JDK's tools, it does as they do.
pub fn launch(command_line: impl IntoIterator<Item = OsString>) -> ExitCode {
    let mut words = command_line.into_iter();
    let command = words.next().unwrap_or_default();
    let arguments = tools::java_arguments(Path::new(&command).file_name().unwrap_or_default(), words.collect());
    try_launch(arguments).unwrap_or_else(refuse).into()
}

fn refuse(problem: impl Display) -> u8 {
    Stream::Error.write_line(format_args!("Error: {problem}"));
    FAILURE
}

fn try_launch(arguments: impl IntoIterator<Item = OsString>) -> Result<u8, Error> {
    let line = CommandLine::parse(arguments)?;
    let mut options = Options::parse(&line.vm_options).map_err(Error::new)?;
    if let Some(Query::Help(stream)) = line.query {
        stream.write(help::help());
        return Ok(SUCCESS);
    }
    if options.flags.print_flags_initial {
        let jdk = java_home::find(options.flags.java_home.as_deref())?;
        Stream::Output.write(Options::default().flag_table(jdk.release));
        return Ok(SUCCESS);
    }
    if let Some(Query::MakeHome(home)) = &line.query {
        let jdk = java_home::find(options.flags.java_home.as_deref())?;
        return make_home::make_home(home.as_ref(), &jdk.home).map(|()| SUCCESS);
    }
    match line.query {
        Some(Query::ShowCache) => return cache::show(&options.flags).map(|()| SUCCESS),
        Some(Query::ClearCache) => return cache::clear(&options.flags).map(|()| SUCCESS),
        _ => line.describe_launch(&mut options),
    }

    davit_platform::memory::tune_malloc();
    davit_platform::asymmetric_fence::register();
    main_thread::run(line, registry::native_stack_size(options.flags.stack_size()), |line| {
        Jvm::start_with(options).map_or_else(refuse, |jvm| {
            // An exception stays pending, for the main thread's uncaught exception handler.
            let code = jvm.in_vm(|thread| run(thread, line)).unwrap_or(FAILURE);
            jvm.shut_down();
            code
        })
    })
}

fn run(thread: &mut Mutator, line: &CommandLine) -> davit_runtime::Result<u8> {
    if let Some(option) = &line.show_settings {
        launch::show_settings(thread, option)?;
    }
    if let Some(stream) = line.show_version {
        launch::print_version(thread, stream == Stream::Error)?;
    }
    for name in &vm().flags().print_layout {
        match object_layout::describe(thread, name) {
            Ok(layout) => Stream::Output.write(layout),
            Err(problem) => return Ok(refuse(problem)),
        }
    }
    match (&line.query, &line.program) {
        (Some(Query::Version(stream)), _) => launch::print_version(thread, *stream == Stream::Error)?,
        (Some(Query::ListModules), _) => launch::list_modules(thread)?,
        (Some(Query::DescribeModule(name)), _) => launch::describe_module(thread, name)?,
        // Booting has validated the modules, and the others need no VM.
        (
            Some(Query::ValidateModules | Query::Help(_) | Query::MakeHome(_) | Query::ShowCache | Query::ClearCache),
            _,
        ) => {}
        (None, Some(program)) => {
            if let Some(problem) = program.jar_problem(thread)? {
                return Ok(refuse(format_args!("{problem} {}", program.name.display())));
            }
            splash::show(thread, line.splash.as_deref(), (program.mode == Mode::Jar).then_some(&*program.name));
            let class = launch::load_main_class(thread, program.mode, &program.name)?;
            if !line.dry_run {
                launch::call_main(thread, class, &program.main_arguments(&line.arguments))?;
            }
        }
        (None, None) if !vm().flags().print_layout.is_empty() => {}
        (None, None) => {
            Stream::Error.write(help::help());
            return Ok(FAILURE);
        }
    }
    Ok(SUCCESS)
}
