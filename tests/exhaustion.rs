//! What the process can run out of, beside the heap: the program gets a Java error or goes on, and the VM never aborts.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{compile, davit, run, succeed};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| compile("exhaustion"));

fn program(options: &[&str], class: &str) -> Command {
    let mut command = davit();
    command.args(options).arg("-cp").arg(&*CLASSES).arg(class);
    command
}

#[test]
fn threads_start_or_fail_with_any_number_of_mappings_left() {
    // Few threads get an arena of glibc's each, which takes a mapping. The thousands that use up the mappings share them.
    let output = succeed(program(&["-XX:ParallelGCThreads=3"], "Mappings").env("MALLOC_ARENA_MAX", "1"));
    assert_eq!(output, "some refused: true\nsome started: true\n");
}

#[test]
fn too_little_metaspace_to_boot_is_an_error() {
    for size in ["4k", "64k", "256k", "1m"] {
        let outcome = run(davit().arg(format!("-XX:MaxMetaspaceSize={size}")).arg("-version"));
        assert!(outcome.status == Some(1) && outcome.errors.contains("OutOfMemoryError: Metaspace"), "{outcome:?}");
    }
}

#[test]
fn the_vm_goes_on_when_its_own_output_fails() {
    let full_disk = || File::options().write(true).open("/dev/full").unwrap();
    let mut command = program(&["-Xmx16m", "-XX:+ExitOnOutOfMemoryError"], "Complaints");
    command.env("JAVA_TOOL_OPTIONS", "-XX:CompileCommand=exclude").stdout(full_disk()).stderr(full_disk());
    assert_eq!(command.status().unwrap().code(), Some(3));
}
