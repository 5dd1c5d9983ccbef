//! The options that every VM takes from the environment and from files, however it is started.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::{env, fs};

use davit_runtime::console::Stream;

use crate::Error;
use crate::words::{split_argument_file, split_variable};

pub fn read_argument_file(path: &OsStr) -> Result<Vec<OsString>, Error> {
    let text = fs::read(path).map_err(|error| Error::new(format!("could not open `{}': {error}", path.display())))?;
    Ok(split_argument_file(&text))
}

/// The options in an environment variable, whose use is announced as `java` does.
pub fn options_in_variable(name: &str, announcement: &str) -> Result<Vec<OsString>, Error> {
    let Some(text) = env::var_os(name) else { return Ok(Vec::new()) };
    Stream::Error.write_line(format_args!("{announcement} {name}: {}", text.display()));
    split_variable(text.as_bytes()).ok_or_else(|| Error::new(format!("Unmatched quote in environment variable {name}")))
}

/// `options` between those of `JAVA_TOOL_OPTIONS` and `_JAVA_OPTIONS`, with those of the files that any of them name.
pub fn complete(options: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>, Error> {
    let (first, last) =
        (options_in_variable("JAVA_TOOL_OPTIONS", "Picked up")?, options_in_variable("_JAVA_OPTIONS", "Picked up")?);
    let mut all = Vec::new();
    for option in first.into_iter().chain(options).chain(last) {
        match path_after(&option, "-XX:VMOptionsFile=") {
            Some(path) => all.extend(read_argument_file(path)?),
            None => all.push(option),
        }
    }
    // Such a file holds flags without their `-XX:`, and all other options override them.
    let flags =
        all.iter().rev().find_map(|option| path_after(option, "-XX:Flags=")).map(read_argument_file).transpose()?;
    all.retain(|option| path_after(option, "-XX:Flags=").is_none());
    let flags = flags.into_iter().flatten().map(|flag| OsString::from_iter(["-XX:".into(), flag]));
    Ok(flags.chain(all).collect())
}

fn path_after<'a>(option: &'a OsStr, prefix: &str) -> Option<&'a OsStr> {
    option.as_bytes().strip_prefix(prefix.as_bytes()).map(OsStr::from_bytes)
}
