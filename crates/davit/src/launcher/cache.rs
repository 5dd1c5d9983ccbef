//! `--show-cache` and `--clear-cache`.

use std::io;

use davit_cache::Kind;
use davit_flags::Flags;
use davit_runtime::caching;
use davit_runtime::console::Stream;

use crate::Error;

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / f64::from(1 << 20))
}

fn failed(action: &str) -> impl Fn(io::Error) -> Error {
    move |error| Error::new(format!("cannot {action} the cache: {error}"))
}

pub fn show(flags: &Flags) -> Result<(), Error> {
    let folder = caching::folder(flags).map_err(failed("use"))?;
    let contents = folder.contents().map_err(failed("read"))?;
    let (size, limit) = (megabytes(contents.bytes), megabytes(flags.cache_size as u64));
    let mut text = format!("{}\n{} files, {size} of at most {limit}\n", folder.path().display(), contents.files);
    for (kind, (count, bytes)) in Kind::ALL.into_iter().zip(contents.records) {
        let what = match kind {
            Kind::Code => "compiled methods",
            Kind::Profile => "profiles",
            Kind::Verdict => "verified classes",
            Kind::ModuleGraph => "module graphs",
        };
        text += &format!("  {what:<18}{count:>8}{:>11}\n", megabytes(bytes));
    }
    Stream::Output.write(text);
    Ok(())
}

pub fn clear(flags: &Flags) -> Result<(), Error> {
    let folder = caching::folder(flags).map_err(failed("use"))?;
    let bytes = folder.clear().map_err(failed("clear"))?;
    Stream::Output.write_line(format_args!("Removed {} from {}", megabytes(bytes), folder.path().display()));
    Ok(())
}
