//! `Compiler.*`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use davit_runtime::inspection::{InstalledCode, ListingFormat, Listings};
use davit_runtime::{Mutator, Result, seams, throw, vm};

use super::syntax::Arguments;
use super::{Source, refuse};

pub(super) fn code_list(thread: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    let line = |InstalledCode { id, level, is_retired, method, addresses }| {
        let (state, start, end) = (if is_retired { 2 } else { 0 }, addresses.start, addresses.end);
        format!("{id} {level} {state} {method} [{start:#018x}, {start:#018x} - {end:#018x}]\n")
    };
    let compilers = seams().tiering.inspection();
    Ok(compilers.into_iter().flat_map(|compilers| compilers.installed_code(thread)).map(line).collect())
}

fn list(thread: &mut Mutator, arguments: &Arguments, format: ListingFormat) -> Result<Listings> {
    let compilers = seams().tiering.inspection().ok_or_else(|| refuse(thread, "this VM only interprets"))?;
    compilers.list(thread, arguments.text("pattern"), format).map_err(|problem| refuse(thread, problem))
}

pub(super) fn dump_clif(thread: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    let Listings { files, remarks } = list(thread, arguments, ListingFormat::Clif)?;
    let comments = remarks.into_iter().map(|remark| format!("; {}\n", remark.escape_debug()));
    Ok(files.into_iter().map(|(_, text)| text + "\n").chain(comments).collect())
}

pub(super) fn explain(thread: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    let Listings { files, remarks } = list(thread, arguments, ListingFormat::Page)?;
    let folder = arguments.get("-dir").map(PathBuf::from).or_else(|| vm().flags().dump_dir.clone());
    let folder = folder.unwrap_or(".".into());
    let written = thread
        .in_native(|| files.iter().map(|(name, text)| write_page(&folder, name, text)).collect::<io::Result<Vec<_>>>());
    let paths = written.map_err(|error| {
        throw(thread, "java/io/IOException", format_args!("cannot write a page in {}: {error}", folder.display()))
    })?;
    let lines = paths.into_iter().map(|path| format!("Wrote {}", path.display())).chain(remarks);
    Ok(lines.map(|line| line + "\n").collect())
}

/// A page takes the place of an older one with its name. It is not written through a link.
fn write_page(folder: &Path, name: &str, text: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let path = std::path::absolute(folder.join(name))?;
    _ = fs::remove_file(&path);
    File::create_new(&path)?.write_all(text.as_bytes())?;
    Ok(path)
}
