//! Redefining and retransforming classes through `java.lang.instrument` and JVMTI.

use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Outcome, assert_same, build_library, compile, davit, jdk_tool, run, succeed};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = compile("redefinition");
    let manifest = "Premain-Class: Agent\nAgent-Class: Agent\nCan-Redefine-Classes: true\nCan-Retransform-Classes: true\n\
                    Can-Set-Native-Method-Prefix: true\nBoot-Class-Path: boot\n";
    fs::write(folder.join("manifest"), manifest).unwrap();
    fs::create_dir(folder.join("boot")).unwrap();
    fs::rename(folder.join("Probe.class"), folder.join("boot/Probe.class")).unwrap();
    succeed(jdk_tool("jar").current_dir(&folder).args(["cfm", "agent.jar", "manifest", "Agent.class"]));
    build_library("cc", "redefinition/tool.c", &folder.join("hotspot"));
    build_library(&std::env::var("DAVIT_TEST_CC").unwrap_or("cc".into()), "redefinition/tool.c", &folder.join("davit"));
    folder
});

fn run_on(mut vm: Command, arguments: &[&str]) -> Outcome {
    run(vm.current_dir(&*FOLDER).arg("-javaagent:agent.jar").args(arguments))
}

#[test]
fn calls_run_the_new_code_and_frames_keep_the_old() {
    // With its compilers on, HotSpot now and then calls the old code through a method handle.
    let expected = run_on(jdk_tool("java"), &["-Xint", "Running"]);
    for mode in ["-Xint", "-Xbatch", "-XX:TieredStopAtLevel=1"] {
        assert_same(&run_on(davit(), &[mode, "Running"]), &expected);
    }
}

#[test]
fn refusals_reflection_and_transformers_are_as_on_hotspot() {
    for flag in ["-XX:-AllowRedefinitionToAddDeleteMethods", "-XX:+AllowRedefinitionToAddDeleteMethods"] {
        assert_same(&run_on(davit(), &[flag, "Rules"]), &run_on(jdk_tool("java"), &[flag, "Rules"]));
    }
}

#[test]
fn no_intrinsic_stands_in_for_changed_code() {
    for mode in ["-Xint", "-Xbatch"] {
        let outcome = run_on(davit(), &[mode, "Intrinsics"]);
        assert_eq!(outcome.output, "[0] 0\n[79] 20000\n[0] 0\n", "{mode}: {}", outcome.errors);
    }
}

#[test]
fn old_versions_are_freed() {
    let outcome = run_on(davit(), &["-XX:MaxMetaspaceSize=16m", "-XX:SoftRefLRUPolicyMSPerMB=0", "Churn"]);
    assert_eq!(outcome.output, "second\nfirst\nsecond\nunloaded: true\n", "{}", outcome.errors);
}

#[test]
fn a_native_agent_sees_early_classes_obsolete_frames_and_wrapped_natives() {
    let with_library = |vm, folder: &str| {
        let library = FOLDER.join(folder).join(format!("libtool{DLL_SUFFIX}"));
        let agent = format!("-agentpath:{}", library.display());
        run_on(vm, &["-XX:+AllowRedefinitionToAddDeleteMethods", &agent, "Tool"])
    };
    assert_same(&with_library(davit(), "davit"), &with_library(jdk_tool("java"), "hotspot"));
}

#[test]
fn code_that_was_running_before_the_agent_came_is_left() {
    for mode in ["-XX:TieredStopAtLevel=1", "-XX:TieredStopAtLevel=4"] {
        let called = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Latecomer::change"];
        let arguments = [mode, called[0], called[1], "-Xbatch", "-Djdk.attach.allowAttachSelf", "Latecomer"];
        assert_eq!(
            succeed(davit().current_dir(&*FOLDER).args(arguments)),
            "the loop has ended, and the waiting frame saw false\n"
        );
    }
}
