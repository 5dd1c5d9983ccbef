//! Expands `lib/*` in a class path.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Replaces each wildcard entry by the jars in its folder. One that matches nothing stays as it is.
pub fn expand_wildcards(class_path: &OsStr) -> OsString {
    let entries = class_path.as_bytes().split(|&byte| byte == b':').map(OsStr::from_bytes);
    let expanded = entries.flat_map(|entry| jars_matching(entry).unwrap_or_else(|| vec![entry.to_owned()]));
    expanded.collect::<Vec<_>>().join(OsStr::new(":"))
}

fn jars_matching(entry: &OsStr) -> Option<Vec<OsString>> {
    let folder = entry.as_bytes().strip_suffix(b"*").filter(|folder| folder.is_empty() || folder.ends_with(b"/"))?;
    let folder = Path::new(OsStr::from_bytes(folder));
    let names = fs::read_dir(folder.join(".")).ok()?.filter_map(|file| Some(file.ok()?.file_name()));
    let is_jar = |name: &OsString| {
        let name = name.as_bytes();
        (name.ends_with(b".jar") || name.ends_with(b".JAR")) && !name.contains(&b':')
    };
    // The folder's own order is kept, since that decides between duplicate classes under `java` too.
    let jars: Vec<_> = names.filter(is_jar).map(|name| folder.join(name).into_os_string()).collect();
    (!jars.is_empty()).then_some(jars)
}
