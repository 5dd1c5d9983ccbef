//! `--make-home`: a folder that looks like a JDK, and whose commands are Davit.
//!
//! `bin/java` is a copy of this executable, and the other commands are links to it. All else links into the real JDK.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use davit_platform::library::Library;

use super::tools::TOOLS;
use crate::Error;
use crate::java_home::{self, MARKER};

/// What belongs to HotSpot in a JDK's `lib`.
const VM_FOLDERS: [&str; 4] = ["server", "client", "minimal", "zero"];

pub fn make_home(home: &Path, jdk: &Path) -> Result<(), Error> {
    let jdk = java_home::installed_jdk(jdk);
    let made = check(home, &jdk).and_then(|()| fill(home, &jdk));
    made.map_err(|error| Error::new(format!("cannot make a home in {}: {error}", home.display())))
}

fn check(home: &Path, jdk: &Path) -> io::Result<()> {
    let existing = std::path::absolute(home)?.ancestors().find_map(|folder| fs::canonicalize(folder).ok());
    if existing.is_some_and(|folder| folder.starts_with(jdk)) {
        return Err(io::Error::other("it lies within the JDK"));
    }
    if home.exists() && !home.join(MARKER).is_symlink() && home.read_dir()?.next().is_some() {
        return Err(io::Error::other("it holds something else; name a new or empty folder"));
    }
    Ok(())
}

fn fill(home: &Path, jdk: &Path) -> io::Result<()> {
    let former_jdk = fs::read_link(home.join(MARKER)).ok();
    fs::create_dir_all(home)?;
    link(jdk, &home.join(MARKER))?;
    let links =
        [(home.to_owned(), jdk.to_owned(), &["bin", "lib"][..]), (home.join("lib"), jdk.join("lib"), &VM_FOLDERS)];
    for (folder, original, left_out) in links {
        fs::create_dir_all(&folder)?;
        for name in names_in(&folder)?.into_iter().filter(|name| name != MARKER) {
            let target = fs::read_link(folder.join(&name)).ok();
            if target.zip(former_jdk.as_ref()).is_some_and(|(target, former)| target.starts_with(former)) {
                fs::remove_file(folder.join(name))?;
            }
        }
        for name in names_in(&original)?.into_iter().filter(|name| !left_out.iter().any(|other| name == other)) {
            link(&original.join(&name), &folder.join(name))?;
        }
    }
    let executable = fs::canonicalize(env::current_exe()?)?;
    install(&executable, &home.join("bin/java"))?;
    for (tool, _) in TOOLS.iter().filter(|(tool, _)| jdk.join("bin").join(tool).exists()) {
        link("java".as_ref(), &home.join("bin").join(tool))?;
    }
    let name = Library::file_name("jvm");
    own_library(&executable, &name).map_or(Ok(()), |library| install(&library, &home.join("lib/server").join(name)))
}

/// Davit's `libjvm`, where a build or the release archive has it.
fn own_library(executable: &Path, name: &OsString) -> Option<PathBuf> {
    let folders = [".", "../lib/davit"].into_iter().filter_map(|folder| Some(executable.parent()?.join(folder)));
    folders.map(|folder| folder.join(name)).find(|library| library.is_file())
}

fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect()
}

/// Makes or replaces a link. A real file of that name is the user's, and stays.
fn link(target: &Path, path: &Path) -> io::Result<()> {
    if path.is_symlink() {
        fs::remove_file(path)?;
    }
    if path.exists() { Ok(()) } else { symlink(target, path) }
}

/// Copies under another name first, since the old file may be running.
fn install(file: &Path, path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let partial = path.with_extension("partial");
    fs::copy(file, &partial)?;
    fs::rename(partial, path)
}
