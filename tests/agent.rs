//! `-javaagent`.

use std::fs;
use std::process::Command;

use crate::support::{assert_same, compile, davit, jdk_tool, run, succeed};

#[test]
fn an_agent_transforms_classes_as_they_load() {
    let folder = compile("agent");
    fs::write(folder.join("manifest"), "Premain-Class: Agent\nCan-Retransform-Classes: true\n").unwrap();
    succeed(jdk_tool("jar").current_dir(&folder).args(["cfm", "agent.jar", "manifest", "Agent.class"]));
    succeed(jdk_tool("jar").current_dir(&folder).args(["cf", "main.jar", "Main.class"]));
    let run_on = |mut vm: Command, agent| run(vm.current_dir(&folder).args([agent, "-cp", "main.jar", "Main"]));

    let outcome = run_on(davit(), "-javaagent:agent.jar=a=b");
    assert_same(&outcome, &run_on(jdk_tool("java"), "-javaagent:agent.jar=a=b"));
    assert!(outcome.output.contains("replaced 1"));

    for (agent, cause) in [("-javaagent:none.jar", "none.jar"), ("-javaagent:main.jar", "Premain-Class")] {
        let outcome = run_on(davit(), agent);
        assert!(outcome.status == Some(1) && outcome.errors.contains(cause), "{outcome:?}");
    }

    fs::write(folder.join("manifest"), "Main-Class: Main\nLauncher-Agent-Class: Absent\n").unwrap();
    succeed(jdk_tool("jar").current_dir(&folder).args(["cfm", "whole.jar", "manifest", "Main.class"]));
    let outcome = run(davit().current_dir(&folder).args(["-jar", "whole.jar"]));
    assert!(outcome.status == Some(1) && outcome.errors.contains("ClassNotFoundException: Absent"), "{outcome:?}");
}
