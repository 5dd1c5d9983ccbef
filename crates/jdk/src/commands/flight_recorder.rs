//! `JFR.*`, and the flags that do the same as the VM starts. The JDK's own classes carry them out.

use davit_flags::{Topic, parse_size};
use davit_layout::BasicType;
use davit_runtime::known::throwable::MESSAGE;
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::release::EVENT_CONFIGURATIONS;
use davit_runtime::{
    Handle, Mutator, Result, Value, call, construct, exception, load_boot_class, strings, throwables, vm,
};

use super::syntax::Arguments;
use super::{Source, java, refuse};
use crate::types::Typed;

static COMMAND: KnownClass = KnownClass::new("jdk/jfr/internal/dcmd/AbstractDCmd");
static EXECUTE: KnownMethod = COMMAND.method("execute", "(Ljava/lang/String;Ljava/lang/String;C)[Ljava/lang/String;");
static CONFIGURE: KnownClass = KnownClass::new("jdk/jfr/internal/dcmd/DCmdConfigure");
static CONFIGURE_EXECUTE: KnownMethod = CONFIGURE.method(
    "execute",
    "(ZLjava/lang/String;Ljava/lang/String;Ljava/lang/Integer;Ljava/lang/Long;Ljava/lang/Long;Ljava/lang/Long;\
     Ljava/lang/Long;Ljava/lang/Long;Ljava/lang/Boolean;)[Ljava/lang/String;",
);
/// What the JDK throws to tell the user what is wrong with a command.
const COMPLAINT: &str = "jdk/jfr/internal/dcmd/DCmdException";

/// The parameters of `DCmdConfigure.execute`: each one's names in the command and in the flag, and its type.
const SETTINGS: [(&str, &str, BasicType); 9] = [
    ("repositorypath", "repository", BasicType::Reference),
    ("dumppath", "dumppath", BasicType::Reference),
    ("stackdepth", "stackdepth", BasicType::Int),
    ("globalbuffercount", "numglobalbuffers", BasicType::Long),
    ("globalbuffersize", "globalbuffersize", BasicType::Long),
    ("thread_buffer_size", "threadbuffersize", BasicType::Long),
    ("memorysize", "memorysize", BasicType::Long),
    ("maxchunksize", "maxchunksize", BasicType::Long),
    ("preserve-repository", "samplethreads", BasicType::Boolean),
];

/// The settings of HotSpot's that mean nothing here.
const IGNORED_SETTINGS: [&str; 5] =
    ["old-object-queue-size", "preserve-repository", "retransform", "sampleprotection", "samplethreads"];

/// Does what `-XX:FlightRecorderOptions` and `-XX:StartFlightRecording` say, or tells why it cannot.
pub(crate) fn start_from_flags(thread: &mut Mutator) -> Result<(), String> {
    let flags = vm().flags();
    let failure = |thread: &Mutator, flag: &str, thrown| {
        let thrown = thread.get(thread.catch(thrown));
        let is_complaint = [COMPLAINT, throwables::ILLEGAL_ARGUMENT].iter().any(|class| exception::is_a(thrown, class));
        let message = thrown.reference(&MESSAGE).filter(|_| is_complaint).map(strings::to_text);
        format!("-XX:{flag}: {}", message.unwrap_or_else(|| exception::history(thrown)).trim_end())
    };
    if !flags.flight_recorder_options.is_empty() {
        let settings: Vec<_> = flags.flight_recorder_options.iter().flat_map(|all| all.split(',')).collect();
        apply_settings(thread, &settings, false).map_err(|thrown| failure(thread, "FlightRecorderOptions", thrown))?;
    }
    for options in &flags.start_flight_recording {
        let lines = execute(thread, "Start", "internal", options, ',');
        for line in lines.map_err(|thrown| failure(thread, "StartFlightRecording", thrown))? {
            vm().log.write(Topic::RecorderStartup, line);
        }
    }
    Ok(())
}

fn load_module(thread: &mut Mutator) -> Result<()> {
    if !vm().flags().flight_recorder {
        return Err(refuse(thread, "Flight Recorder is disabled by -XX:-FlightRecorder"));
    }
    java::load_module(thread, "jdk.jfr")
}

fn lines_of(thread: &Mutator, array: Option<Handle>) -> Vec<String> {
    let Some(array) = thread.get_nullable(array) else { return Vec::new() };
    (0..array.length()).filter_map(|index| array.element(index)).map(strings::to_text).collect()
}

/// `source` is the JDK's word for who asks.
fn execute(thread: &mut Mutator, name: &str, source: &str, options: &str, delimiter: char) -> Result<Vec<String>> {
    load_module(thread)?;
    let class = load_boot_class(thread, &format!("jdk/jfr/internal/dcmd/DCmd{name}"))?;
    let command = construct(thread, class, "()V", &[])?;
    let (source, options) = (strings::new(thread, source)?, strings::new(thread, options)?);
    let lines = call(thread, &EXECUTE, &[command.into(), source.into(), options.into(), (delimiter as u16).into()])?;
    Ok(lines_of(thread, lines.reference()))
}

/// As on HotSpot, what the JDK finds wrong with a command is that command's output.
fn output(thread: &mut Mutator, lines: Result<Vec<String>>) -> Result<String> {
    match lines {
        Ok(lines) => Ok(lines.into_iter().map(|line| line + "\n").collect()),
        Err(thrown) if exception::is_pending(thread, COMPLAINT) => {
            Ok(thread.get(thread.catch(thrown)).reference(&MESSAGE).map(strings::to_text).unwrap_or_default() + "\n")
        }
        Err(thrown) => Err(thrown),
    }
}

/// A word with the quotes that the JDK's parser needs to read it as it is.
fn quoted(word: &str) -> String {
    match word.split_once('=') {
        Some((name, value)) if value.contains('"') => format!("{name}='{value}'"),
        Some((name, value)) if value.contains([' ', '\'']) => format!("{name}=\"{value}\""),
        _ => word.into(),
    }
}

/// Runs the JDK's class `DCmd{name}`.
pub(super) fn run(thread: &mut Mutator, name: &str, arguments: &Arguments, source: Source) -> Result<String> {
    let words: Vec<_> = arguments.words().iter().map(|word| quoted(word)).collect();
    let lines = execute(thread, name, if source == Source::Bean { "mbean" } else { "attach" }, &words.join(" "), ' ');
    output(thread, lines)
}

pub(super) fn configure(thread: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    let settings: Vec<_> = arguments.words().iter().map(String::as_str).collect();
    let lines = apply_settings(thread, &settings, true);
    output(thread, lines)
}

/// Each setting is `name=value`. If it `is_verbose`, the lines tell of them, or with none of all.
fn apply_settings(thread: &mut Mutator, settings: &[&str], is_verbose: bool) -> Result<Vec<String>> {
    load_module(thread)?;
    let mut values = [Value::Reference(None); SETTINGS.len()];
    // The one boolean has changed its meaning.
    let other_boolean = if EVENT_CONFIGURATIONS.holds() { "samplethreads" } else { "preserve-repository" };
    for setting in settings.iter().filter(|setting| !setting.is_empty()) {
        let (name, text) = setting.split_once('=').unwrap_or((setting, "true"));
        match SETTINGS.iter().position(|row| (row.0 == name || row.1 == name) && name != other_boolean) {
            Some(index) => values[index] = parse(thread, name, text, SETTINGS[index].2)?.into(),
            None if IGNORED_SETTINGS.contains(&name) => {}
            None => return Err(refuse(thread, format_args!("Unknown argument '{name}' in diagnostic command."))),
        }
    }
    let command = construct(thread, &CONFIGURE, "()V", &[])?;
    let lines = call(thread, &CONFIGURE_EXECUTE, &[&[command.into(), is_verbose.into()], &values[..]].concat())?;
    Ok(lines_of(thread, lines.reference()))
}

/// A string or a box.
fn parse<'s>(thread: &mut Mutator<'s>, name: &str, text: &str, of_type: BasicType) -> Result<Option<Handle<'s>>> {
    let (value, expected) = match of_type {
        BasicType::Reference => return strings::new(thread, text).map(Some),
        BasicType::Boolean => (text.parse::<bool>().ok().map(Value::from), "true or false"),
        BasicType::Int => (text.parse::<i32>().ok().filter(|&count| count > 0).map(Value::from), "a positive number"),
        _ => (parse_size(text).and_then(|size| i64::try_from(size).ok()).map(Value::from), "a size such as 12m"),
    };
    let value = value.ok_or_else(|| refuse(thread, format_args!("{name} takes {expected}, not '{text}'")))?;
    Typed(of_type, value).boxed(thread)
}
