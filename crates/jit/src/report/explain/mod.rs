//! `--explain`: an HTML page for each chosen method, with its history and every stage of each compilation.
//!
//! A page only grows: each event and compilation is appended as it happens, and the page's script arranges them. So
//! nothing waits in memory, and a page can be read while the program runs or after it has crashed.
//!
//! It uses `options`, `code` and the compilation log.

mod bytecode;
pub mod disassembly;
mod html;
mod snapshot;
mod stages;

use std::fmt::Display;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use davit_ir::op::Reason;
use davit_loader::MethodRef;
use davit_runtime::console::{self, Stream};
use davit_runtime::vm;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::Code;
use crate::options::settings;
use crate::report::log;

pub use self::snapshot::Snapshot;
pub use self::stages::Stages;

struct Page {
    path: PathBuf,
    /// The compilation, place and reason of each deoptimization that is on the page.
    exits: FxHashSet<(u32, usize, u32, Reason)>,
}

/// By the method's address and name, since an unloaded method's address is used again.
static PAGES: LazyLock<Mutex<FxHashMap<(usize, String), Page>>> = LazyLock::new(Mutex::default);

fn is_wanted(method: MethodRef) -> bool {
    settings().explained.match_method(method)
}

/// Adds what `part` gives to the method's page, and begins the page if this is its first part.
fn extend(method: MethodRef, part: impl FnOnce(&mut Page) -> Option<String>) {
    if !is_wanted(method) {
        return;
    }
    let mut pages = PAGES.lock();
    let (number, folder) = (pages.len() + 1, vm().flags().dump_dir.clone().unwrap_or(".".into()));
    let path = folder.join(log::file_name(number as u32, method, "html"));
    let page = pages.entry((method.address(), method.describe())).or_insert(Page { path, exits: FxHashSet::default() });
    let Some(text) = part(page) else { return };
    let path = page.path.clone();
    let is_new = pages.len() == number;
    let write = || -> io::Result<()> {
        if is_new {
            fs::create_dir_all(&folder)?;
            fs::write(&path, html::beginning(&method.describe()))?;
        }
        OpenOptions::new().append(true).open(&path)?.write_all(text.as_bytes())
    };
    if let Err(error) = write() {
        console::warn(format_args!("cannot write {}: {error}", path.display()));
    }
}

fn event(compilation: Option<u32>, text: impl Display) -> Option<String> {
    Some(html::event(vm().started.elapsed(), compilation, &text.to_string()))
}

/// Adds a line to the method's history.
pub fn note(method: MethodRef, compilation: Option<u32>, text: impl Display) {
    extend(method, |_| event(compilation, text));
}

/// Adds what [`Stages::render`] has made.
pub fn add_compilation(method: MethodRef, text: String) {
    extend(method, |_| Some(text));
}

pub fn note_installed(code: &Code) {
    extend(code.request.method, |_| event(Some(code.id), summary(code)));
}

fn summary(code: &Code) -> String {
    let (tier, level, size) = (code.request.tier.name(), code.level(), code.memory.len());
    let entry = code.request.loop_entry.map(|entry| format!(" for the loop at {}", entry.bci)).unwrap_or_default();
    format!("compiled by the {tier} tier (level {level}){entry}: {size} bytes")
}

/// Notes the first time that `code` is left for the interpreter at this place and for this reason.
pub fn note_exit(code: &Code, method: MethodRef, bci: u32, reason: Reason) {
    extend(code.request.method, |page| {
        if !page.exits.insert((code.id, method.address(), bci, reason)) {
            return None;
        }
        event(
            Some(code.id),
            format_args!("deoptimized: {reason:?} at bytecode {bci} of {}", method.describe_place(bci)),
        )
    });
}

/// Says where the pages are.
pub fn conclude() {
    let (count, folder) = (PAGES.lock().len(), vm().flags().dump_dir.clone().unwrap_or(".".into()));
    if count > 0 {
        let pages = if count == 1 { "page" } else { "pages" };
        Stream::Error.write_line(format_args!("--explain: wrote {count} {pages} in {}", folder.display()));
    }
}
