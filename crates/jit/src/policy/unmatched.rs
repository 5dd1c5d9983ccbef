//! Says why `--dump-clif`, `--dump-ssa` or `--explain` showed nothing of a method.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use davit_loader::MethodRef;
use davit_runtime::console::Stream;
use davit_runtime::vm;

use super::records::Record;
use super::{policy, tiers};
use crate::options::pattern::Pattern;
use crate::options::{Settings, settings};

/// A wide pattern matches thousands of cold methods, of which only the warmest are of interest.
const METHODS_SHOWN: usize = 5;

/// Each pattern, with the option that gave it.
fn requests(settings: &Settings) -> impl Iterator<Item = (String, &Pattern)> {
    let options =
        [("dump-clif", &settings.dump_clif), ("dump-ssa", &settings.dump_ssa), ("explain", &settings.explained)];
    options
        .into_iter()
        .flat_map(|(name, patterns)| patterns.iter().map(move |pattern| (format!("--{name}={pattern}"), pattern)))
}

pub fn report_no_compiler(settings: &Settings) {
    for (option, _) in requests(settings) {
        Stream::Error.write_line(format_args!("{option}: compilation is switched off"));
    }
}

/// The VM has ended, so no class is unloaded meanwhile.
pub fn report() {
    for (option, pattern) in requests(settings()) {
        let methods = vm().classes.classes().into_iter().flat_map(|class| class.methods()).map(MethodRef::runnable);
        let mut left_out: Vec<_> = methods.filter(|&method| pattern.matches(method)).collect();
        if !pattern.has_matched() {
            Stream::Error.write_line(format_args!(
                "{option}: no loaded method matches; a pattern is as in java.lang.String::hash*"
            ));
        }
        let mut records = policy().records.lock();
        left_out.retain(|&method| !records.get(method).is_some_and(|record| record.was_compiled));
        left_out.sort_by_key(|&method| Reverse(counts(method)));
        for &method in left_out.iter().take(METHODS_SHOWN) {
            let (name, why) = (method.to_string(), reason(method, records.of(method)));
            Stream::Error.write_line(format_args!("{option}: {} was not compiled: {why}", name.escape_debug()));
        }
        if let more @ 1.. = left_out.len().saturating_sub(METHODS_SHOWN) {
            Stream::Error.write_line(format_args!(
                "{option}: nor were {more} colder ones; -Xcomp compiles every method that runs"
            ));
        }
    }
}

/// Its calls, leaving out those that were inlined, and the iterations of its loops.
fn counts(method: MethodRef) -> (u32, u32) {
    (method.header.invocations.load(Relaxed), method.header.back_edges.load(Relaxed))
}

fn reason(method: MethodRef, record: &Record) -> String {
    let ((calls, iterations), tier) = (counts(method), tiers::first_tier(record));
    let thresholds = tiers::thresholds(record, tier);
    let progress = format!("it had {calls} calls and {iterations} loop iterations");
    if method.bytecode().is_empty() {
        "it has no bytecode".into()
    } else if let Some(objection) = settings().objection(method) {
        objection.into()
    } else if record.refused.is_some() {
        "the compiler refused it; -XX:+PrintCompilation says why".into()
    } else if calls >= thresholds.next_look(calls, iterations) || iterations >= thresholds.iterations {
        format!("{progress}, but the program ended first; -Xbatch waits for each compilation")
    } else {
        format!("{progress}, and the {} tier needs {thresholds}", tier.name())
    }
}
