//! HotSpot's flags: that each is known, and what those do that act on errors, dumps and logs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Outcome, compile, davit, jdk_tool, run, succeed};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| compile("flags"));

fn run_in(folder: impl AsRef<Path>, options: &[&str], case: &str) -> Outcome {
    run(davit().current_dir(folder).args(["-Xmx16m", "-cp"]).arg(&*CLASSES).args(options).args(["Main", case]))
}

fn files_in(folder: impl AsRef<Path>) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Each flag's type and value.
fn final_flags(vm: &mut Command) -> BTreeMap<String, (String, String)> {
    let row = |line: &str| {
        let (head, rest) = line.split_once('=')?;
        let (type_name, name) = head.trim().split_once(' ')?;
        Some((name.to_owned(), (type_name.to_owned(), rest.split('{').next()?.trim().to_owned())))
    };
    succeed(vm.args(["-XX:+PrintFlagsFinal", "-version"])).lines().filter_map(row).collect()
}

#[test]
fn every_product_flag_of_the_jdk_is_in_the_table_and_takes_hotspots_value() {
    let (hotspots, ours) = (final_flags(&mut jdk_tool("java")), final_flags(&mut davit()));
    assert!(hotspots.len() > 400, "{hotspots:?}");
    let missing: Vec<_> = hotspots.keys().filter(|&name| !ours.contains_key(name)).collect();
    assert!(missing.is_empty(), "{missing:?}");

    let options = hotspots.iter().map(|(name, (type_name, value))| match (type_name.as_str(), value.as_str()) {
        ("bool", "true") => format!("-XX:+{name}"),
        ("bool", _) => format!("-XX:-{name}"),
        _ => format!("-XX:{name}={value}"),
    });
    let outcome = run(davit().args(options).arg("--version"));
    assert_eq!((outcome.status, &*outcome.errors), (Some(0), ""));
}

#[test]
fn flags_come_from_files_as_people_save_them() {
    let folder = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    fs::write(folder.path().join("flags"), "\u{feff}# sizes\r\nNewRatio=5\r\n\r\n+UseZGC SurvivorRatio=3\r\n").unwrap();
    fs::write(folder.path().join("options"), "-XX:SurvivorRatio=4\r\n-XX:Flags=flags\r\n").unwrap();
    let flags = final_flags(davit().current_dir(&folder).env("JAVA_TOOL_OPTIONS", "-XX:VMOptionsFile=options"));
    assert_eq!(["NewRatio", "UseZGC", "SurvivorRatio"].map(|name| flags[name].1.as_str()), ["5", "true", "4"]);
}

#[test]
fn what_is_not_provided_gives_one_warning() {
    let outcome = run_in(".", &["-XX:+PerfDataSaveToFile", "-XX:+UseG1GC"], "boxes");
    assert_eq!(
        outcome.errors,
        "Warning: PerfDataSaveToFile has no effect, since Davit does not save its performance counters\n"
    );
    assert_eq!(outcome.status, Some(0));
    assert_eq!(run_in(".", &["-Xcheck:jni", "-XX:-PrintWarnings"], "boxes").errors, "");
}

#[test]
fn the_cache_of_boxes_grows_in_every_tier() {
    assert_eq!(run_in(".", &["-Xbatch", "-XX:AutoBoxCacheMax=999"], "boxes").output, "cached: 50000\n");
    assert_eq!(run_in(".", &["-Xbatch"], "boxes").output, "cached: 6400\n");
}

#[test]
fn running_out_of_memory_dumps_then_runs_commands_once_then_exits() {
    let folder = tempfile::tempdir().unwrap();
    let dump = ["-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpGzipLevel=1", "-XX:HeapDumpPath=heap.gz"];
    let commands = "-XX:OnOutOfMemoryError=gzip -dc heap.gz | head -c 12 >>seen; echo . >>seen";
    let outcome = run_in(&folder, &[&dump[..], &[commands]].concat(), "fill");
    assert!(outcome.status == Some(0) && outcome.output.ends_with("went on\n"), "{outcome:?}");
    assert_eq!(fs::read_to_string(folder.path().join("seen")).unwrap(), "JAVA PROFILE.\n");

    let outcome = run_in(&folder, &["-XX:+ExitOnOutOfMemoryError", "-XX:+DisplayVMOutputToStderr"], "fill");
    let message = "Terminating due to java.lang.OutOfMemoryError: Java heap space\n";
    assert_eq!((outcome.status, &*outcome.output, &*outcome.errors), (Some(3), "", message));

    assert_eq!(run_in(&folder, &["-XX:+CrashOnOutOfMemoryError"], "fill").status, Some(134));
    let report = files_in(&folder).into_iter().find(|name| name.starts_with("hs_err_pid")).unwrap();
    assert!(fs::read_to_string(folder.path().join(report)).unwrap().contains("Main::fill"));
}

#[test]
fn full_collections_write_numbered_dumps_up_to_a_limit() {
    let folder = tempfile::tempdir().unwrap();
    let options =
        ["-XX:+HeapDumpBeforeFullGC", "-XX:+HeapDumpAfterFullGC", "-XX:FullGCHeapDumpLimit=3", "-XX:HeapDumpPath=d"];
    assert_eq!(run_in(&folder, &options, "collect").status, Some(0));
    assert_eq!(files_in(&folder), ["d", "d.1", "d.2"]);
}

#[test]
fn a_log_is_rotated_and_an_earlier_one_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    fs::write(folder.path().join("gc.log"), "earlier\n").unwrap();
    run_in(&folder, &["-Xlog:gc:gc.log"], "collect");
    assert_eq!((read("gc.log.0"), read("gc.log").lines().count()), ("earlier\n".into(), 10));

    run_in(&folder, &["-Xlog:gc:gc.log::filecount=3,filesize=1"], "collect");
    assert_eq!(files_in(&folder), ["gc.log", "gc.log.0", "gc.log.1", "gc.log.2"]);
    let kept = ["gc.log.0", "gc.log.1", "gc.log.2"].map(read).concat();
    assert!(["GC(7)", "GC(8)", "GC(9)"].iter().all(|number| kept.contains(number)), "{kept}");

    fs::write(folder.path().join("stuck.log"), "earlier\n").unwrap();
    fs::create_dir_all(folder.path().join("stuck.log.0/in the way")).unwrap();
    let outcome = run_in(&folder, &["-Xlog:gc:stuck.log::filecount=1"], "collect");
    assert!(outcome.errors.contains("stuck.log cannot be rotated"), "{outcome:?}");
    assert!(read("stuck.log").starts_with("earlier\n["));
}

#[test]
fn a_scripts_first_line_passes_options_as_one_word() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("script");
    let source =
        "class Script { public static void main(String[] a) { System.out.println(Integer.getInteger(a[0])); } }";
    fs::write(&script, format!("#!/bin/false\n{source}")).unwrap();
    let one_word = ["--source", "17", "-Dn=5"].join(" ");
    assert_eq!(succeed(davit().arg(one_word).arg(&script).arg("n")), "5\n");
}
