//! `VM.*`.

use std::time::SystemTime;

use davit_flags::Setting;
use davit_platform::time;
use davit_runtime::{Mutator, Result, seams, vm};
use davit_tooling::census;

use super::syntax::Arguments;
use super::{Source, java};
use crate::properties;

/// A system property as the VM defined it, whatever the program has made of it since.
pub(crate) fn initial_property(name: &str) -> Option<String> {
    properties::all().into_iter().rfind(|(known, _)| known == name).map(|(_, value)| value.to_string_lossy().into())
}

/// The VM's options, with spaces between them.
pub(crate) fn options_text() -> String {
    vm().options.arguments.join(" ".as_ref()).to_string_lossy().into()
}

pub(crate) fn setting(name: &str) -> Option<Setting> {
    vm().options.settings(vm().release()).into_iter().find(|setting| setting.name == name)
}

/// Changes a manageable flag and puts it into effect, or says why not.
pub(crate) fn change_flag(thread: &Mutator, name: &str, value: &str) -> Result<(), String> {
    let setting = setting(name).ok_or_else(|| format!("flag {name} does not exist"))?;
    // This is how `jinfo` spells them.
    let value = match (setting.type_name, value) {
        ("bool", "1") => "true",
        ("bool", "0") => "false",
        _ => value,
    };
    vm().options.manage(name, value)?;
    if let Some(compilers) = seams().tiering.inspection() {
        compilers.flags_changed(thread);
    }
    Ok(())
}

/// As on HotSpot, a refusal is printed and not thrown.
pub(super) fn set_flag(thread: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    let value = arguments.get("string value").ok_or_else(|| "flag value is missing".to_owned());
    let outcome = value.and_then(|value| change_flag(thread, arguments.text("flag name"), value));
    Ok(outcome.err().map(|problem| problem + "\n").unwrap_or_default())
}

pub(super) fn flags(_: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    let (options, release) = (&vm().options, vm().release());
    Ok(if arguments.is_on("-all") { options.flag_table(release) } else { options.chosen_flags(release) + "\n" })
}

pub(super) fn version(_: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    let [name, version] = ["java.vm.name", "java.vm.version"].map(|name| initial_property(name).unwrap_or_default());
    Ok(format!("{name} version {version}\nJDK {}\n", version.split(['+', '-']).next().unwrap_or_default()))
}

pub(super) fn command_line(_: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    let property =
        |name, otherwise: &str| initial_property(name).filter(|it| !it.is_empty()).unwrap_or(otherwise.into());
    let options =
        if vm().options.arguments.is_empty() { String::new() } else { format!("jvm_args: {} \n", options_text()) };
    Ok(format!(
        "VM Arguments:\n{options}java_command: {}\njava_class_path (initial): {}\nLauncher Type: {}\n",
        property("sun.java.command", "<unknown>"),
        property("java.class.path", "<not set>"),
        property("sun.java.launcher", "generic"),
    ))
}

pub(super) fn system_properties(thread: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    java::system_properties(thread)
}

pub(super) fn uptime(_: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let date = arguments.is_on("-date").then(|| format!("{}.{:03}+0000: ", time::utc_text(now), now.subsec_millis()));
    Ok(format!("{}{:.3} s\n", date.unwrap_or_default(), vm().started.elapsed().as_secs_f64()))
}

pub(super) fn loader_statistics(thread: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    Ok(census::loader_statistics(thread))
}
