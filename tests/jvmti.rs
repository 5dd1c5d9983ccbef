//! Runs native agents of our own, which use JVMTI and print what they see.

use std::env::consts::DLL_SUFFIX;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Outcome, assert_same, build_library, compile, davit, jdk_tool, run, runs_on, sources, succeed};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| compile("jvmti"));

/// An agent's library, built for each VM, since they may be for different CPUs.
struct Agent {
    hotspot: String,
    davit: String,
}

impl Agent {
    /// `purpose` keeps apart the builds of tests that run at the same time.
    fn build(source: &str, purpose: &str) -> Self {
        let name = source.rsplit('/').next().unwrap();
        let build = |compiler: &str, vm: &str| {
            let folder = FOLDER.join(purpose).join(vm);
            build_library(compiler, &format!("jvmti/{source}.c"), &folder);
            folder.join(format!("lib{name}{DLL_SUFFIX}")).display().to_string()
        };
        let compiler = std::env::var("DAVIT_TEST_CC").unwrap_or("cc".into());
        Self { hotspot: build("cc", "hotspot"), davit: build(&compiler, "davit") }
    }
}

fn run_with(mut vm: Command, arguments: &[&str]) -> Outcome {
    run(vm.current_dir(&*FOLDER).args(["-Xmx64m", "-Xlog:disable", "-Dgiven=at first"]).args(arguments))
}

/// Compares a program under its agent with HotSpot, once for each of Davit's `modes`.
fn compare(source: &str, arguments: &[&str], modes: &[&str]) {
    let agent = Agent::build(source, "compared");
    let option = |library| format!("-agentpath:{library}=options");
    let expected = run_with(jdk_tool("java"), &[&[option(&agent.hotspot).as_str()], arguments].concat());
    for mode in modes {
        assert_same(&run_with(davit(), &[&[&option(&agent.davit), *mode], arguments].concat()), &expected);
    }
}

#[test]
fn an_agent_follows_the_life_of_the_vm() {
    compare("life", &["Life"], &["-Xmixed"]);
}

#[test]
fn an_agent_inspects_and_suspends_threads() {
    compare("threads", &["Threads"], &["-Xint", "--stress=deopt"]);
}

#[test]
fn an_agent_inspects_classes_and_compiled_code() {
    compare("classes", &["Classes"], &["-Xmixed"]);
}

#[test]
fn an_agent_tags_walks_and_samples_the_heap() {
    // HotSpot does not tell of what its own intrinsic makes.
    compare(
        "heap",
        &["-XX:+UnlockDiagnosticVMOptions", "-XX:DisableIntrinsic=_newArray", "Heap"],
        &["-Xint", "-Xmixed"],
    );
}

#[test]
fn code_and_methods_go_away_under_a_profiler() {
    compare("profiler", &["Profiler"], &["-Xbatch", "-Xmixed"]);
}

#[test]
fn an_agent_inspects_and_suspends_virtual_threads() {
    if runs_on(21..=25) {
        succeed(jdk_tool("javac").arg("-d").arg(&*FOLDER).arg(sources("jvmti/jdk21/Virtual.java")));
        compare("jdk21/virtual", &["-Djdk.virtualThreadScheduler.parallelism=2", "Virtual"], &["-Xmixed"]);
    }
}

#[test]
fn an_agent_is_attached_to_a_running_vm() {
    let agent = Agent::build("life", "attached");
    let attach = |vm, library| run_with(vm, &["-Djdk.attach.allowAttachSelf", "Life", library]);
    assert_same(&attach(davit(), &agent.davit), &attach(jdk_tool("java"), &agent.hotspot));
}

#[test]
fn an_agent_that_cannot_start_is_named_with_the_cause() {
    let failing = format!("-agentpath:{}=fail", Agent::build("life", "failing").davit);
    for (option, cause) in [
        (failing.as_str(), "agent library failed to init"),
        ("-agentpath:/no/such/library", "Could not find agent library /no/such/library"),
        ("-agentlib:zip", "Could not find Agent_OnLoad function in the agent library: zip"),
        ("-Xrun", "names none"),
    ] {
        let outcome = run_with(davit(), &[option, "Life"]);
        assert!(outcome.status == Some(1) && outcome.errors.contains(cause), "{outcome:?}");
    }
}
