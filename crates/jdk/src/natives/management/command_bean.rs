//! `DiagnosticCommandMBean`, whose operations are the diagnostic commands.

use davit_runtime::known::{self, KnownClass, KnownMethod};
use davit_runtime::native::Unused;
use davit_runtime::{
    Handle, Loadable, Mutator, Result, Value, call, construct, construction, implicit, strings, throw, throwables,
};

use crate::commands::syntax::Parameter;
use crate::commands::{self, Access, Command, Source};
use crate::natives::nothing;

natives! {
    "com/sun/management/internal/DiagnosticCommandImpl" {
        "getDiagnosticCommands()[Ljava/lang/String;" => names,
        "getDiagnosticCommandInfo([Ljava/lang/String;)[Lcom/sun/management/internal/DiagnosticCommandInfo;" => infos,
        "executeDiagnosticCommand(Ljava/lang/String;)Ljava/lang/String;" => execute,
        // The set of commands never changes, so there is nothing to announce.
        "setNotificationEnabled(Z)V" => nothing,
    }
}

static INFO: KnownClass = KnownClass::new("com/sun/management/internal/DiagnosticCommandInfo");
static PARAMETER_INFO: KnownClass = KnownClass::new("com/sun/management/internal/DiagnosticCommandArgumentInfo");
static ARRAYS: KnownClass = KnownClass::new("java/util/Arrays");
static AS_LIST: KnownMethod = ARRAYS.method("asList", "([Ljava/lang/Object;)Ljava/util/List;");

fn names<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    let all: Vec<_> = commands::all(Source::Bean).collect();
    construction::new_array_from(thread, known::string::CLASS.get(), all, |thread, each| {
        strings::new(thread, each.name)
    })
}

fn execute<'s>(thread: &mut Mutator<'s>, _: Unused, line: Handle) -> Result<Handle<'s>> {
    let line = strings::to_text(thread.get(line));
    let text = commands::execute(thread, &line, Source::Bean)?;
    strings::new(thread, &text)
}

fn infos<'s>(thread: &mut Mutator<'s>, _: Unused, names: Handle) -> Result<Handle<'s>> {
    let names = thread.get(names);
    let names: Option<Vec<_>> = (0..names.length()).map(|index| names.element(index).map(strings::to_text)).collect();
    let (names, class) = (names.ok_or_else(|| implicit::null_pointer(thread))?, INFO.load(thread)?);
    construction::new_array_from(thread, class, names, |thread, name| match commands::find(&name, Source::Bean) {
        Some(command) => new_info(thread, command),
        None => Err(throw(thread, throwables::ILLEGAL_ARGUMENT, "Unknown diagnostic command")),
    })
}

/// Makes an object whose constructor takes strings and then the `rest`, whose types `tail` spells.
fn construct_with_texts<'s>(
    thread: &mut Mutator<'s>,
    class: &KnownClass,
    texts: &[Option<&str>],
    tail: &str,
    rest: &[Value<'s>],
) -> Result<Handle<'s>> {
    let mut arguments = Vec::new();
    for text in texts {
        arguments.push(text.map(|text| strings::new(thread, text)).transpose()?.into());
    }
    arguments.extend(rest);
    construct(thread, class, &constructor(texts.len(), tail), &arguments)
}

fn constructor(strings: usize, tail: &str) -> String {
    format!("({}{tail})V", "Ljava/lang/String;".repeat(strings))
}

fn new_info<'s>(thread: &mut Mutator<'s>, command: &Command) -> Result<Handle<'s>> {
    const TAIL: &str = "ZLjava/util/List;";
    let class = PARAMETER_INFO.load(thread)?;
    let parameters = construction::new_array_from(thread, class, 0..command.parameters.len(), |thread, index| {
        let position = command.parameters[..index].iter().filter(|earlier| !earlier.is_option).count();
        new_parameter_info(thread, &command.parameters[index], position)
    })?;
    let parameters = call(thread, &AS_LIST, &[parameters.into()])?;
    let mut texts = vec![Some(command.name), Some(command.description), Some(command.impact)];
    // Permissions went with the security manager.
    if INFO.get().declared_method("<init>", constructor(texts.len(), TAIL)).is_none() {
        let name = if command.access == Access::Monitor { "monitor" } else { "control" };
        texts.extend([Some("java.lang.management.ManagementPermission"), Some(name), None]);
    }
    construct_with_texts(thread, &INFO, &texts, TAIL, &[true.into(), parameters])
}

fn new_parameter_info<'s>(thread: &mut Mutator<'s>, parameter: &Parameter, position: usize) -> Result<Handle<'s>> {
    let &Parameter { name, description, kind, default, is_option, is_mandatory } = parameter;
    let texts = [Some(name), Some(description), Some(kind.name()), default];
    let rest =
        [is_mandatory.into(), is_option.into(), false.into(), if is_option { -1 } else { position as i32 }.into()];
    construct_with_texts(thread, &PARAMETER_INFO, &texts, "ZZZI", &rest)
}
