//! What the compilers report: `-XX:+PrintCompilation`, `--perf-map` and the dumps.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::{LazyLock, Once};
use std::time::Duration;

use davit_loader::MethodRef;
use davit_runtime::console::{self, Stream};
use davit_runtime::log::Topic;
use davit_runtime::vm;

use super::explain;
use crate::code::{Code, Request};
use crate::options::Tier;
use crate::stored::Slot;

/// The most of a method's name that goes into a file's.
const NAME_LIMIT: usize = 160;

/// A line in HotSpot's format.
fn line(id: impl Display, level: u32, Request { method, loop_entry, .. }: Request, remark: impl Display) {
    if !vm().flags().print_compilation {
        return;
    }
    let marks = [
        (loop_entry.is_some(), '%'),
        (method.access.is_synchronized(), 's'),
        (method.code().handlers().len() > 0, '!'),
    ];
    let marks: String = marks.iter().map(|&(applies, mark)| if applies { mark } else { ' ' }).collect();
    let at = loop_entry.map_or(String::new(), |entry| format!(" @ {}", entry.bci));
    let (time, size) = (vm().started.elapsed().as_millis(), method.bytecode().len());
    console::output()
        .write_line(format_args!("{time:7} {id:>4} {marks}   {level}       {method}{at} ({size} bytes)   {remark}"));
}

pub fn installed(code: &Code, time: Duration) {
    static PERF_MAP: LazyLock<io::Result<File>> = LazyLock::new(|| {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let file = File::create(&path);
        if let Err(error) = &file {
            console::warn(format_args!("cannot write {path}: {error}"));
        }
        file
    });
    let (start, size) = (code.memory.start, code.memory.len());
    line(code.id, code.level(), code.request, format_args!("{size} bytes of code in {} us", time.as_micros()));
    explain::note_installed(code);
    if vm().flags().perf_map
        && let Ok(mut file) = PERF_MAP.as_ref()
    {
        let (name, at) = (code.request.method.to_string(), if code.request.loop_entry.is_some() { "%" } else { "" });
        _ = file.write_all(format!("{start:x} {size:x} {} [{}{at}]\n", name.escape_debug(), code.level()).as_bytes());
    }
}

pub fn retired(code: &Code, why: &str) {
    explain::note(code.request.method, Some(code.id), format_args!("retired: {why}"));
    line(code.id, code.level(), code.request, format_args!("made not entrant: {why}"));
}

pub fn refused(request: Request, why: &str) {
    explain::note(request.method, None, format_args!("{:?} compilation refused: {why}", request.tier));
    line("-", if request.tier == Tier::Optimized { 4 } else { 3 }, request, format_args!("COMPILE SKIPPED: {why}"));
}

/// Says what has become of a method's stored code.
pub fn stored(method: MethodRef, slot: Slot, outcome: impl Display) {
    let entry = fmt::from_fn(|out| slot.loop_bci.map_or(Ok(()), |bci| write!(out, " for the loop at {bci}")));
    let code = format_args!("{} code{entry}, version {}", slot.tier.name(), slot.version);
    vm().log.write(Topic::Cache, format_args!("{method}: {code}: {outcome}"));
    explain::note(method, None, format_args!("the cache has {code}: {outcome}"));
}

pub fn cache_is_full(request: Request) {
    static WARNING: Once = Once::new();
    WARNING.call_once(|| console::warn("the code cache is full; -XX:ReservedCodeCacheSize makes it larger"));
    refused(request, "the code cache is full");
}

pub fn inlining(depth: usize, bci: u32, callee: MethodRef, verdict: &str) {
    if vm().flags().print_inlining {
        let size = callee.bytecode().len();
        let indent = 26 + 2 * depth;
        console::output().write_line(format_args!("{:indent$}@ {bci}   {callee} ({size} bytes)   {verdict}", ""));
    }
}

/// The first line of a dump.
pub fn header(Request { method, tier, loop_entry }: Request) -> String {
    let entry = loop_entry.map_or("its start".into(), |entry| format!("the loop at bytecode {}", entry.bci));
    format!("; {}, {} tier, entered at {entry}\n", method.to_string().escape_debug(), tier.name())
}

/// Serves `-XX:CompileCommand=print`.
pub fn machine_code(request: Request, code: &[u8]) {
    let lines =
        explain::disassembly::listing(code).map(|(offset, instruction)| format!("{offset:04x}  {instruction}\n"));
    console::output().write(header(request) + &lines.collect::<String>());
}

/// A name that stays within its folder, whatever the program has called the method.
pub fn file_name(number: u32, method: MethodRef, extension: &str) -> String {
    let is_harmless = |letter: char| letter.is_ascii_alphanumeric() || "._$".contains(letter);
    let name = method.to_string().replace("::", ".");
    let name: String =
        name.chars().take(NAME_LIMIT).map(|letter| if is_harmless(letter) { letter } else { '_' }).collect();
    format!("{number:05}-{name}.{extension}")
}

pub fn dump(id: u32, request: Request, extension: &str, text: &str) {
    let text = header(request) + text;
    if vm().flags().dump_dir.is_some() {
        dump_file(id, request, extension, text.as_bytes())
    } else {
        Stream::Error.write_line(text)
    }
}

/// Does nothing unless there is a folder for dumps.
pub fn dump_file(id: u32, request: Request, extension: &str, contents: &[u8]) {
    let Some(folder) = &vm().flags().dump_dir else { return };
    let path = folder.join(file_name(id, request.method, extension));
    if let Err(error) = fs::create_dir_all(folder).and_then(|()| fs::write(&path, contents)) {
        console::warn(format_args!("cannot write {}: {error}", path.display()));
    }
}
