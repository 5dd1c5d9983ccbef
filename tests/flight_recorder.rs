//! Flight Recorder: programs that record and read back, and the flags. `attach.rs` has its commands.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Outcome, assert_same, compile, davit, fresh_folder, jdk_tool, run, succeed};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| compile("flight_recorder"));

fn run_in(folder: &Path, mut vm: Command, arguments: &[&str]) -> Outcome {
    run(vm.current_dir(folder).arg("-cp").arg(&*CLASSES).args(arguments))
}

fn compare(arguments: &[&str]) {
    let folder = fresh_folder(&format!("flight_recorder-{}", arguments[arguments.len() - 1]));
    let [ours, theirs] = [davit(), jdk_tool("java")].map(|vm| run_in(&folder, vm, arguments));
    assert_same(&ours, &theirs);
    assert_eq!(ours.errors, "");
}

#[test]
fn a_programs_events_and_the_jdks_are_read_back() {
    compare(&["OwnEvents"]);
}

/// HotSpot 17 now and then loses a constant here.
#[test]
fn no_event_is_lost_between_chunks_or_on_the_way_to_a_stream() {
    let outcome = run_in(
        &fresh_folder("flight_recorder-chunks"),
        davit(),
        &["-XX:FlightRecorderOptions=maxchunksize=1m", "Chunks"],
    );
    let streamed =
        "streamed a string that is used again 0 from main\nstreamed a string that is used again 1 from main\n";
    let in_memory = "in memory, keeps the newest: true\ndrops the oldest: true\nkeeps their stacks: true\n";
    let output = ["40000 events, 40000 whole\n10000 long\n", in_memory, streamed, streamed].concat();
    assert_eq!(outcome, Outcome { status: Some(0), output, errors: String::new() });
}

#[test]
fn the_vms_events_are_read_back() {
    compare(&["-Xbatch", "-Xmx64m", "-XX:+UseSerialGC", "VmEvents"]);
}

#[test]
fn recordings_from_the_start_are_written_at_exit() {
    let folder = fresh_folder("flight_recorder-exit");
    let arguments = [
        "-XX:FlightRecorderOptions:repository=chunks,stackdepth=1",
        "-XX:StartFlightRecording=filename=a file.jfr,settings=profile",
        "-XX:StartFlightRecording:filename=second.jfr,settings=none",
        "Brief",
        "by System.exit",
    ];
    let outcome = run_in(&folder, davit(), &arguments);
    assert_eq!((outcome.status, &*outcome.errors), (Some(0), ""));
    assert!(outcome.output.contains("[info][jfr,startup] Started recording 2."), "{}", outcome.output);
    let mut jfr = jdk_tool("jfr");
    let events = succeed(jfr.current_dir(&folder).args(["print", "--events", "Greeting,JVMInformation", "a file.jfr"]));
    assert!(events.contains("text = \"hello\"") && events.contains("jvmName = \"Davit"), "{events}");
    assert!(succeed(jdk_tool("jfr").current_dir(&folder).args(["summary", "second.jfr"])).contains("test.Greeting"));
    assert_eq!(folder.join("chunks").read_dir().unwrap().count(), 0);
}

#[test]
fn a_bad_option_is_named() {
    let folder = fresh_folder("flight_recorder-options");
    for (option, complaint) in [
        ("-XX:StartFlightRecording=duration=soon", "-XX:StartFlightRecording: Integer parsing error"),
        ("-XX:FlightRecorderOptions=depth=3", "-XX:FlightRecorderOptions: Unknown argument 'depth'"),
        ("-XX:FlightRecorderOptions=memorysize=much", "memorysize takes a size such as 12m, not 'much'"),
    ] {
        let outcome = run_in(&folder, davit(), &[option, "Brief"]);
        assert!(outcome.status == Some(1) && outcome.errors.contains(complaint), "{option}: {outcome:?}");
    }
}

#[test]
fn an_event_that_nobody_records_does_not_start_the_recorder() {
    let outcome = run_in(&CLASSES, davit(), &["-verbose:class", "Brief"]);
    assert!(outcome.output.contains("committed") && outcome.output.contains("jdk.jfr.Event "), "{outcome:?}");
    assert!(!outcome.output.contains("jdk.jfr.internal"), "{}", outcome.output);
}
