//! `Thread.*`.

use davit_runtime::exit::expand_path;
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::{Mutator, Result, strings};
use davit_tooling::thread_dump::{self, Detail};

use super::syntax::Arguments;
use super::{Source, java, refuse};

static DUMPER: KnownClass = KnownClass::new("jdk/internal/vm/ThreadDumper");
static DUMP_AS_TEXT: KnownMethod = DUMPER.method("dumpThreads", "(Ljava/lang/String;Z)[B");
static DUMP_AS_JSON: KnownMethod = DUMPER.method("dumpThreadsToJson", "(Ljava/lang/String;Z)[B");

pub(super) fn print(thread: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    let detail = Detail { synchronizers: arguments.is_on("-l"), allocation: arguments.is_on("-e") };
    Ok(thread_dump::all_threads(thread, detail))
}

pub(super) fn dump_to_file(thread: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    let method = match arguments.text("-format") {
        "plain" => &DUMP_AS_TEXT,
        "json" => &DUMP_AS_JSON,
        other => return Err(refuse(thread, format_args!("-format takes plain or json, not {other}"))),
    };
    let path = strings::new(thread, &expand_path(arguments.text("filepath").as_ref()).to_string_lossy())?;
    java::call_for_text(thread, method, &[path.into(), arguments.is_on("-overwrite").into()])
}
