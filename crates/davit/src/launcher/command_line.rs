//! Sorts a `java` command line into VM options, what to run, and the program's arguments.

use std::collections::VecDeque;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use davit_flags::Options;
use davit_jdk::launch::Mode;
use davit_runtime::console::Stream;

use super::class_path::expand_wildcards;
use super::program::Program;
use crate::Error;
use crate::option_sources::{self, options_in_variable, read_argument_file};
use crate::words::split_variable;

/// Old spellings, and what they stand for. Those that end in `*` take a size there.
const OLD_SPELLINGS: &[(&str, &str)] = &[
    ("-debug", "-Xdebug"),
    ("-ms*", "-Xms"),
    ("-mx*", "-Xmx"),
    ("-noclassgc", "-Xnoclassgc"),
    ("-ss*", "-Xss"),
    ("-verbosegc", "-verbose:gc"),
    ("-verify", "-Xverify:all"),
    ("-verifyremote", "-Xverify:remote"),
];

/// What to do instead of running a program.
#[derive(Debug, PartialEq, Eq)]
pub enum Query {
    Help(Stream),
    Version(Stream),
    ListModules,
    DescribeModule(OsString),
    ValidateModules,
    MakeHome(OsString),
    ShowCache,
    ClearCache,
}

#[derive(Debug, Default)]
pub struct CommandLine {
    pub vm_options: Vec<OsString>,
    pub class_path: Option<OsString>,
    pub program: Option<Program>,
    pub arguments: Vec<OsString>,
    pub query: Option<Query>,
    /// Print the version before going on.
    pub show_version: Option<Stream>,
    /// The whole `-XshowSettings` option.
    pub show_settings: Option<OsString>,
    /// Load the main class, but do not run it.
    pub dry_run: bool,
    /// The image of `-splash:`.
    pub splash: Option<OsString>,
    pub starts_on_first_thread: bool,
}

/// The arguments yet to be read, with argument files expanded as they are reached.
struct Arguments {
    /// From the last argument file; these are not expanded again.
    from_file: VecDeque<OsString>,
    given: VecDeque<OsString>,
    expands_files: bool,
}

impl Arguments {
    fn next(&mut self) -> Result<Option<OsString>, Error> {
        while self.from_file.is_empty() {
            let Some(argument) = self.given.pop_front() else { return Ok(None) };
            match argument.as_bytes() {
                [b'@', rest @ ..] if self.expands_files && rest.starts_with(b"@") => {
                    return Ok(Some(OsStr::from_bytes(rest).into()));
                }
                [b'@', path @ ..] if self.expands_files && !path.is_empty() => {
                    self.from_file = read_argument_file(OsStr::from_bytes(path))?.into();
                }
                _ => return Ok(Some(argument)),
            }
        }
        Ok(self.from_file.pop_front())
    }

    /// The value of `option`: what followed its `=`, or else the next argument.
    fn value(&mut self, option: &str, attached: Option<&OsStr>, what: &str) -> Result<OsString, Error> {
        let value = match attached {
            Some(value) => Some(value.to_owned()),
            None => self.next()?,
        };
        value.ok_or_else(|| Error::new(format!("{option} requires {what}")))
    }
}

fn respell(option: &str) -> Option<String> {
    OLD_SPELLINGS.iter().find_map(|&(old, new)| match old.strip_suffix('*') {
        Some(prefix) => option.strip_prefix(prefix).map(|size| format!("{new}{size}")),
        None => (option == old).then(|| new.to_owned()),
    })
}

impl CommandLine {
    /// Parses the arguments after the command's name, together with the environment's option variables.
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, Error> {
        let prefix = options_in_variable("JDK_JAVA_OPTIONS", "NOTE: Picked up")?;
        let prefix_alone = Self::parse_arguments(prefix.iter().cloned())?;
        if prefix_alone.program.is_some() || prefix_alone.query.is_some() {
            return Err(Error::new("JDK_JAVA_OPTIONS may hold only options, and none that says what to run"));
        }
        let mut line = Self::parse_arguments(prefix.into_iter().chain(arguments))?;
        line.vm_options = option_sources::complete(line.vm_options)?;
        Ok(line)
    }

    fn parse_arguments(arguments: impl Iterator<Item = OsString>) -> Result<Self, Error> {
        let mut arguments = Arguments { from_file: VecDeque::new(), given: arguments.collect(), expands_files: true };
        let mut line = Self::default();
        // `-jar` and `--source` say what kind of program the first argument that is not an option names.
        let mut mode = None;
        while line.program.is_none()
            && !matches!(line.query, Some(Query::Help(_) | Query::Version(_)))
            && let Some(argument) = arguments.next()?
        {
            if argument == "-jar" {
                mode = Some(Mode::Jar);
            } else if let [b' ' | b'\t', ..] = argument.as_bytes().strip_prefix(b"--source").unwrap_or_default() {
                // The system passes all that follows the command in a script's first line as one argument (JEP 330).
                let words =
                    split_variable(argument.as_bytes()).ok_or_else(|| Error::new("Unmatched quote after --source"))?;
                for word in words.into_iter().rev() {
                    arguments.from_file.push_front(word);
                }
            } else if argument.as_bytes().starts_with(b"-") {
                line.apply(argument, &mut arguments, &mut mode)?;
            } else {
                let mode = mode.take().unwrap_or_else(|| class_or_source_file(&argument));
                line.program = Some(Program { mode, name: argument });
            }
        }
        if mode.is_some() && line.program.is_none() && line.query.is_none() {
            return Err(Error::new("-jar and --source require a file to run"));
        }
        line.arguments = arguments.from_file.into_iter().chain(arguments.given).collect();
        Ok(line)
    }

    fn apply(&mut self, argument: OsString, arguments: &mut Arguments, mode: &mut Option<Mode>) -> Result<(), Error> {
        let bytes = argument.as_bytes();
        let equals = bytes.iter().position(|&byte| byte == b'=').filter(|_| bytes.starts_with(b"--"));
        let name = &*String::from_utf8_lossy(&bytes[..equals.unwrap_or(bytes.len())]);
        let attached = equals.map(|equals| OsStr::from_bytes(&bytes[equals + 1..]));
        let mut value = |what| arguments.value(name, attached, what);
        let joined = |prefix: &str, value: OsString| OsString::from_iter([prefix.into(), value]);
        match name {
            "-cp" | "-classpath" | "--class-path" => {
                self.class_path = Some(expand_wildcards(&value("class path specification")?))
            }
            "-m" | "--module" => self.program = Some(Program { mode: Mode::Module, name: value("module name")? }),
            "-p" => self.vm_options.push(joined("--module-path=", value("module path specification")?)),
            "--source" => {
                self.vm_options.push(joined("-Djdk.internal.javac.source=", value("source version")?));
                *mode = Some(Mode::Source);
            }
            "--java-home" => self.vm_options.push(joined("--java-home=", value("a folder")?)),
            _ if Options::is_module_option(name) => {
                self.vm_options.push(joined(&format!("{name}="), value("a value")?))
            }
            "-d" | "--describe-module" => self.query = Some(Query::DescribeModule(value("module name")?)),
            "--make-home" => self.query = Some(Query::MakeHome(value("a folder")?)),
            "--show-cache" => self.query = Some(Query::ShowCache),
            "--clear-cache" => self.query = Some(Query::ClearCache),
            "--list-modules" => self.query = Some(Query::ListModules),
            "--validate-modules" => {
                self.vm_options.push("-Djdk.module.validation=true".into());
                self.query = Some(Query::ValidateModules);
            }
            "--show-module-resolution" => self.vm_options.push("-Djdk.module.showModuleResolution=true".into()),
            "-Xdiag" => self.vm_options.push("-Dsun.java.launcher.diag=true".into()),
            "-h" | "-help" | "-?" | "-X" => self.query = Some(Query::Help(Stream::Error)),
            "--help" | "--help-extra" => self.query = Some(Query::Help(Stream::Output)),
            "-version" | "-fullversion" => self.query = Some(Query::Version(Stream::Error)),
            "--version" | "--full-version" => self.query = Some(Query::Version(Stream::Output)),
            "-showversion" => self.show_version = Some(Stream::Error),
            "--show-version" => self.show_version = Some(Stream::Output),
            "--dry-run" => self.dry_run = true,
            "--disable-@files" => arguments.expands_files = false,
            _ if name.starts_with("-XshowSettings") => self.show_settings = Some(argument.clone()),
            "-XstartOnFirstThread" if cfg!(target_os = "macos") => self.starts_on_first_thread = true,
            _ if let Some(image) = bytes.strip_prefix(b"-splash:") => {
                self.splash = Some(OsStr::from_bytes(image).into())
            }
            _ if let Some(option) = respell(name) => self.vm_options.push(option.into()),
            _ => {
                if bytes.starts_with(b"-Djava.class.path=") {
                    self.class_path = None;
                }
                self.vm_options.push(argument.clone());
            }
        }
        Ok(())
    }

    /// What AWT on macOS wants to know of the launch, by the names of its environment variables.
    #[cfg(target_os = "macos")]
    pub fn toolkit_facts(&self) -> impl Iterator<Item = (&'static str, &OsStr)> {
        let after = |prefix: &str| {
            self.vm_options
                .iter()
                .rev()
                .find_map(|it| it.as_bytes().strip_prefix(prefix.as_bytes()))
                .map(OsStr::from_bytes)
        };
        let class = self.program.as_ref().filter(|program| program.mode == Mode::Class).map(|program| &*program.name);
        let facts = [
            ("APP_NAME", after("-Xdock:name=")),
            ("APP_ICON", after("-Xdock:icon=")),
            ("JAVA_MAIN_CLASS", class),
            ("JAVA_STARTED_ON_FIRST_THREAD", self.starts_on_first_thread.then_some("1".as_ref())),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    /// Adds the system properties by which the JDK learns what is being launched.
    pub fn describe_launch(&self, options: &mut Options) {
        let runs_class = self.program.as_ref().is_some_and(|program| program.mode != Mode::Module);
        let default =
            || env::var_os("CLASSPATH").map(|path| expand_wildcards(&path)).or(runs_class.then(|| ".".into()));
        if let Some(path) =
            self.class_path.clone().or_else(|| options.property("java.class.path").map_or_else(default, |_| None))
        {
            options.set_property("java.class.path", path);
        }
        options.set_property("sun.java.launcher", "SUN_STANDARD");
        if let Some(program) = &self.program {
            program.configure(options);
            let command = [vec![program.name.clone()], self.arguments.clone()].concat();
            options.set_property("sun.java.command", command.join(OsStr::new(" ")));
        }
    }
}

fn class_or_source_file(name: &OsStr) -> Mode {
    let is_source = name.as_bytes().ends_with(b".java") && Path::new(name).exists();
    if is_source { Mode::Source } else { Mode::Class }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<CommandLine, Error> {
        CommandLine::parse_arguments(line.split(' ').map(OsString::from))
    }

    #[test]
    fn options_end_at_the_program() {
        let line = parse("-p mods --add-opens a/b=c -jar -Xmx1g app.jar -cp @x --help").unwrap();
        assert_eq!(line.vm_options, ["--module-path=mods", "--add-opens=a/b=c", "-Xmx1g"]);
        assert_eq!(line.program, Some(Program { mode: Mode::Jar, name: "app.jar".into() }));
        assert_eq!(line.arguments, ["-cp", "@x", "--help"]);
    }

    #[test]
    fn an_argument_file_may_hold_the_program_and_its_first_arguments() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "classes Main @one").unwrap();
        let line = parse(&format!("-cp @{} two", file.path().display())).unwrap();
        assert_eq!(
            (line.class_path, line.program),
            (Some("classes".into()), Some(Program { mode: Mode::Class, name: "Main".into() }))
        );
        assert_eq!(line.arguments, ["@one", "two"]);
    }

    #[test]
    fn old_spellings_are_translated() {
        assert_eq!(
            parse("-mx64m -ss1m -verify -verbosegc").unwrap().vm_options,
            ["-Xmx64m", "-Xss1m", "-Xverify:all", "-verbose:gc"]
        );
    }

    #[test]
    fn what_is_missing_is_named() {
        assert_eq!(parse("-cp").unwrap_err().to_string(), "-cp requires class path specification");
        assert!(parse("@/no/such/file").unwrap_err().to_string().starts_with("could not open `/no/such/file'"));
    }
}
