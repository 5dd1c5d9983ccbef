//! Looking inside: object layouts, statistics, thread dumps and heap dumps.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::support::{compile, davit, jdk_tool, run, succeed};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| compile("inspection"));

#[test]
fn a_layout_accounts_for_every_byte() {
    let names = ["--print-layout=Hoard$Link", "--print-layout=long[]"];
    let expected = "\
Hoard$Link: 32 bytes, 5 unused
offset  size  content
     0     8  Mark Word
     8     4  klass pointer
    12     2  short Hoard$Base.tag
    14     1  boolean Hoard$Link.isOdd
    15     1  (gap)
    16     8  long Hoard$Link.number
    24     4  Hoard$Link Hoard$Link.next
    28     4  (padding)
long[]: 16 + 8 * length bytes, padded to a multiple of 8
offset  size  content
     0     8  Mark Word
     8     4  klass pointer
    12     4  length
    16     8  the first element
";
    assert_eq!(succeed(davit().current_dir(&*FOLDER).args(names)), expected);

    for (name, cause) in [("Missing", "NoClassDefFoundError: Missing"), ("java.util.List", "is an interface")] {
        let outcome = run(davit().arg(format!("--print-layout={name}")));
        assert!(outcome.status == Some(1) && outcome.errors.contains(cause), "{outcome:?}");
    }
}

#[test]
fn statistics_count_what_the_program_did() {
    let report = run(davit().current_dir(&*FOLDER).args(["--stats", "-Xshare:off", "Hoard", "counted.hprof"])).errors;
    let row = |name| report.lines().find_map(|line| line.trim().strip_prefix(name)).expect(name).trim();
    assert!(
        row("verifying").ends_with("ms   3 classes") && row("full collections").ends_with("ms   1 pauses"),
        "{report}"
    );
    let allocated: f64 = row("allocated in all").trim_end_matches(" MB").parse().unwrap();
    assert!((2.7..30.0).contains(&allocated), "{report}");
}

/// The part of a thread dump that tells of the deadlock, without addresses and line numbers.
fn deadlock_report(mut vm: Command) -> Vec<String> {
    let vm = vm.current_dir(&*FOLDER).arg("Deadlock").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = vm.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let dump: Vec<_> = lines.by_ref().take_while(|line| line != "Found 1 deadlock.").collect();
    assert!(child.wait().unwrap().success());

    let heading = dump.iter().position(|line| line.starts_with("\"blocked\" #")).unwrap();
    assert!(dump[heading].contains(" prio=5 ") && dump[heading].contains(" waiting for monitor entry"));
    assert_eq!(dump[heading + 1], "   java.lang.Thread.State: BLOCKED (on object monitor)");
    let report = dump.iter().skip_while(|line| !line.starts_with("Found one"));
    report
        .map(|line| {
            line.split(':').next().unwrap().split(' ').filter(|word| !word.contains("0x")).collect::<Vec<_>>().join(" ")
        })
        .collect()
}

#[test]
fn sigquit_reports_a_deadlock_as_hotspot_does() {
    assert_eq!(deadlock_report(davit()), deadlock_report(jdk_tool("java")));
}

#[test]
fn heap_dumps_say_what_those_of_hotspot_do() {
    let read = |file| succeed(jdk_tool("java").current_dir(&*FOLDER).args(["DumpReader", file]));
    let [ours, theirs] = [(davit(), "davit.hprof"), (jdk_tool("java"), "hotspot.hprof")]
        .map(|(mut vm, file)| (succeed(vm.current_dir(&*FOLDER).args(["Hoard", file])), read(file)));
    assert_eq!(ours, theirs);

    let options = ["-Xmx12m", "-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=full.hprof", "Hoard"];
    let outcome = run(davit().current_dir(&*FOLDER).args(options));
    let announcement =
        "java.lang.OutOfMemoryError: Java heap space\nDumping heap to full.hprof ...\nHeap dump file created [";
    assert!(outcome.status == Some(1) && outcome.output.starts_with(announcement), "{outcome:?}");
    assert_eq!(read("full.hprof"), theirs.1);
}

#[test]
fn a_heap_dump_leads_from_a_loader_to_the_constants_of_its_classes() {
    succeed(davit().current_dir(&*FOLDER).args(["Plugin", "plugin.hprof"]));
    let arguments = ["DumpReader", "plugin.hprof", "a constant of the plugin"];
    assert!(succeed(jdk_tool("java").current_dir(&*FOLDER).args(arguments)).ends_with("is reachable: true\n"));
}

#[test]
fn the_beans_follow_waits_and_allocations_as_they_happen() {
    let output = succeed(davit().current_dir(&*FOLDER).args(["-Xms256m", "-Xmx256m", "Gauges"]));
    assert_eq!(output, "the blocked thread has waited for 0\ncrossings: 1\n");
}
