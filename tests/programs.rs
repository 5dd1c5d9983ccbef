//! Runs each folder of `programs/`, whose class `Main` prints one labelled line for each thing that it checks.
//!
//! To add one, make the folder and give it a row below. `cargo test monitors::compiled` runs one program in one mode.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{EXPORT_ASM, Outcome, assert_same_with_status, compile, davit, jdk_tool, run, runs_on, sources};

struct Program {
    classes: PathBuf,
    options: &'static str,
}

impl Program {
    fn run_on(&self, vm: &mut Command) -> Outcome {
        let working_folder = tempfile::tempdir().unwrap();
        vm.current_dir(&working_folder).args(*EXPORT_ASM).args(self.options.split_whitespace());
        run(vm.arg("-cp").arg(&self.classes).args(["Main", "first", "two words", ""]))
    }
}

macro_rules! mode_options {
    (mixed) => {
        [""; 0]
    };
    (interpreted) => {
        ["-Xint"]
    };
    (compiled) => {
        ["-Xcomp"]
    };
    (unbiased) => {
        ["-XX:-UseBiasedLocking"]
    };
    (stressed) => {
        ["--stress=gc"]
    };
    (optimized) => {
        ["-Xbatch"]
    };
    (deoptimized) => {
        ["--stress=deopt"]
    };
    (stressed_and_deoptimized) => {
        ["--stress=gc,deopt"]
    };
    (verified) => {
        ["-Xcomp", "--stress=gc", "--verify-heap"]
    };
    (cycling) => {
        ["--stress=gc", "--verify-heap", "-XX:ConcGCThreads=2"]
    };
    (concurrent) => {
        ["-XX:+ExplicitGCInvokesConcurrent", "--verify-heap"]
    };
    (based) => {
        ["-Xbatch", "-XX:HeapBaseMinAddress=100g"]
    };
    (aligned) => {
        ["-Xbatch", "-XX:ObjectAlignmentInBytes=16"]
    };
    (based_and_aligned) => {
        ["-Xcomp", "--stress=gc", "-XX:HeapBaseMinAddress=200g", "-XX:ObjectAlignmentInBytes=32"]
    };
}

/// Each row is a folder, the JDKs that it needs if any, the options that both VMs get, the exit code if it is not zero,
/// and the modes in which Davit runs.
macro_rules! programs {
    ($($name:ident $(($releases:expr))? $options:literal $(exits $status:literal)?: $($mode:ident)*;)*) => {
        const LISTED: &[&str] = &[$(stringify!($name)),*];

        $(mod $name {
            use super::*;

            pub(super) static EXPECTED: LazyLock<(Program, Outcome)> = LazyLock::new(|| {
                let program = Program { classes: compile(concat!("programs/", stringify!($name))), options: $options };
                let outcome = program.run_on(&mut jdk_tool("java"));
                (program, outcome)
            });

            const STATUS: i32 = 0 $(+ $status)?;

            fn applies() -> bool {
                [$($releases)?].into_iter().all(runs_on)
            }

            $(#[test]
            fn $mode() {
                if applies() {
                    let outcome = EXPECTED.0.run_on(davit().args(mode_options!($mode)));
                    assert_same_with_status(&outcome, &EXPECTED.1, STATUS);
                }
            })*
        })*
    };
}

programs! {
    biased_locks "": mixed interpreted compiled unbiased;
    arithmetic "": mixed interpreted compiled optimized deoptimized;
    array_loops "": mixed optimized deoptimized;
    call_sites "": mixed compiled;
    caught_faults "-XX:-OmitStackTraceInFastThrow": mixed compiled optimized deoptimized;
    class_features "": mixed compiled verified based_and_aligned;
    class_initialization "": mixed interpreted compiled;
    class_loaders "": mixed stressed;
    class_unloading "-Xmx64m -XX:MaxMetaspaceSize=24m": mixed interpreted;
    contended_fields "-Xshare:off -XX:-RestrictContended -XX:ContendedPaddingWidth=256": mixed;
    cryptography "": mixed interpreted;
    deoptimization "": mixed compiled optimized deoptimized based aligned;
    exceptions "-XX:-OmitStackTraceInFastThrow": mixed interpreted compiled optimized deoptimized;
    frozen_threads (21..=25) "-Djdk.trackAllThreads=false -Djdk.virtualThreadScheduler.parallelism=3":
        mixed interpreted compiled optimized stressed_and_deoptimized based;
    gc_mutation "-Xmx96m": mixed interpreted based aligned;
    heap_exhaustion "-Xmx32m": mixed interpreted;
    hoisting "": optimized deoptimized;
    hot_code "": optimized deoptimized;
    images "-Djava.awt.headless=true": mixed;
    leaves "": mixed interpreted compiled optimized deoptimized;
    linkage_errors "": mixed compiled;
    long_copies "-Xmx256m": mixed optimized;
    long_loops "": mixed optimized deoptimized;
    management "-Xmx64m -Dgiven=yes": mixed;
    many_threads (21..=25) "-Djdk.virtualThreadScheduler.parallelism=3": mixed;
    metaspace_exhaustion "-Xmx512m -XX:MaxMetaspaceSize=24m": mixed;
    merges "": mixed optimized deoptimized;
    method_handles "": mixed compiled stressed optimized deoptimized;
    method_selection "": mixed compiled based_and_aligned;
    monitoring "-XX:+UseG1GC -XX:G1ReservePercent=20 --add-exports=java.management/sun.management=ALL-UNNAMED": mixed;
    monitors "": mixed interpreted optimized deoptimized;
    mutated_classes "": mixed;
    object_model "-Xmx64m": mixed stressed;
    old_objects "-Xmx64m": mixed cycling;
    odd_bytecode (17..=21) "": mixed interpreted compiled;
    racing_copies "": mixed interpreted;
    range_checks "": mixed compiled optimized deoptimized;
    references "-Xmx64m": mixed stressed concurrent;
    reflection "--add-opens=java.base/java.util=ALL-UNNAMED": mixed stressed;
    resolution "": mixed compiled;
    security_manager (17..=17) "": mixed compiled;
    settled_facts "": mixed compiled optimized;
    short_copies "": mixed optimized;
    shutdown "" exits 1: mixed;
    stack_overflow "-Xss512k -Xlog:disable": mixed interpreted compiled;
    system_io "-Dscratch.dir=.": mixed stressed;
    verifier (17..=21) "": mixed;
    virtual_threads (21..=25) "": mixed interpreted compiled stressed optimized;
}

#[cfg(target_os = "linux")]
#[test]
fn many_threads_run_in_a_small_address_space() {
    if runs_on(21..=25) {
        let (program, expected) = &*many_threads::EXPECTED;
        let mut shell = crate::support::command("sh");
        shell.args(["-c", r#"ulimit -v 2000000 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_davit")]);
        assert_same_with_status(&program.run_on(&mut shell), expected, 0);
    }
}

#[test]
fn every_folder_has_a_row() {
    let folders = sources("programs").read_dir().unwrap().map(|folder| folder.unwrap().file_name());
    assert_eq!(folders.collect::<BTreeSet<_>>(), LISTED.iter().map(Into::into).collect());
}
