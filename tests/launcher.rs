//! The command line: each case must give the output, messages and exit code that `java` gives.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{RELEASE, compile, davit, jdk_tool, run, runs_on, sources, succeed};

/// Holds the classes of `launcher/`, and jars, argument files and broken files made from them.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = compile("launcher");
    let write = |name: &str, bytes: &[u8]| fs::write(folder.join(name), bytes).unwrap();
    for name in ["lib é", "future", "empty", "unverifiable"] {
        fs::create_dir(folder.join(name)).unwrap();
    }
    let jar = |arguments: &[&str]| succeed(jdk_tool("jar").current_dir(&folder).args(arguments).arg("Echo.class"));
    jar(&["cfe", "lib é/echo.jar", "Echo"]);
    jar(&["cf", "plain.jar"]);
    let mut class = fs::read(folder.join("Echo.class")).unwrap();
    let mut without_stack_maps = class.clone();
    without_stack_maps[class.windows(13).position(|name| name == b"StackMapTable").unwrap()] = b'X';
    write("unverifiable/Echo.class", &without_stack_maps);
    class[7] = 99;
    write("future/Echo.class", &class);
    write("broken.jar", b"PK and nothing else");
    write("arguments", "# comment\r\n-cp 'lib é/*'\r\n\"-Da=x\\ty\" Echo @kept".as_bytes());
    fs::copy(sources("launcher/Echo.java"), folder.join("Source.java")).unwrap();
    folder
});

#[track_caller]
fn compare(status: i32, variables: &[(&str, &str)], arguments: &[&str]) {
    let run_on = |mut vm: Command| run(vm.current_dir(&*FOLDER).envs(variables.iter().copied()).args(arguments));
    let expected = run_on(jdk_tool("java"));
    assert_eq!(expected.status, Some(status), "{arguments:?} on java: {expected:?}");
    assert_eq!(run_on(davit()), expected, "{arguments:?}: Davit (left) differs from java");
}

#[track_caller]
fn check_with(variables: &[(&str, &str)], arguments: &[&str]) {
    compare(0, variables, arguments);
}

#[track_caller]
fn check_exit(status: i32, arguments: &str) {
    compare(status, &[], &arguments.split(' ').collect::<Vec<_>>());
}

#[track_caller]
fn check(arguments: &str) {
    check_exit(0, arguments);
}

#[test]
fn classes_jars_and_argument_files() {
    check("-Da=é€ -Db -ea:Echo -server -XX:+UseSerialGC -Xmx64M Echo  -cp @x ü");
    check_with(&[], &["-cp", "ignored", "-jar", "lib é/echo.jar", "two words"]);
    check("@arguments more");
    check("-Xshare:off -Xbootclasspath/a:plain.jar -cp empty Echo");
    check("-Xbootclasspath/a:unverifiable -cp empty Echo");
    check("--dry-run Echo");
}

#[test]
fn instance_main_methods_and_compact_source_files() {
    if !runs_on(25..=25) {
        return;
    }
    let programs = [
        ("Compact.java", "void main() { IO.println(List.of(getClass().getName())); }"),
        (
            "Instance.java",
            "class Instance { Instance() { IO.println(1); } void main(String[] a) { IO.println(a[0]); } }",
        ),
        ("Inherited.java", "class Inherited extends Base {} class Base { static void main() { IO.println(2); } }"),
        ("Private.java", "class Private { private Private() {} void main() {} }"),
    ];
    for (file, text) in programs {
        fs::write(FOLDER.join(file), text).unwrap();
        succeed(jdk_tool("javac").current_dir(&*FOLDER).arg(file));
        check_exit((file == "Private.java").into(), &format!("{} word", file.trim_end_matches(".java")));
    }
    check("Compact.java");
}

#[test]
fn options_of_the_latest_jdk() {
    if !runs_on(25..=25) {
        return;
    }
    succeed(jdk_tool("javac").arg("-d").arg(&*FOLDER).arg(sources("launcher/jdk25/Restricted.java")));
    check("--illegal-native-access=allow --sun-misc-unsafe-memory-access=allow --finalization=enabled Restricted");
    check("--illegal-native-access=deny --sun-misc-unsafe-memory-access=deny --finalization=disabled Restricted");
}

#[test]
fn source_files() {
    check("Source.java one");
}

#[test]
fn environment_variables() {
    check_with(&[("CLASSPATH", "empty:lib é/*")], &["Echo"]);
    check_with(&[("JAVA_TOOL_OPTIONS", "-Da='1 2' -Db=1"), ("JDK_JAVA_OPTIONS", "-Db=2 -cp plain.jar")], &["Echo"]);
    check_with(&[("_JAVA_OPTIONS", "-Da=last")], &["-Da=first", "Echo"]);
}

#[test]
fn modules() {
    check("--limit-modules java.logging --add-modules=java.xml --list-modules");
    check("-d java.transaction.xa");
    check("-m jdk.jartool/sun.tools.jar.Main tf plain.jar");
    check_exit(1, "-m no.such/a.Main");
}

#[test]
fn exit_codes() {
    check_exit(1, "Echo throw");
    check_exit(42, "Echo exit");
    check_exit(1, "FailsToInitialize");
}

#[test]
fn programs_that_cannot_be_launched() {
    check_exit((*RELEASE < 25).into(), "InstanceMain");
    for arguments in ["Missing", "NoMain", "-cp future Echo", "-jar plain.jar", "-jar broken.jar", "-jar none.jar"] {
        check_exit(1, arguments);
    }
}

#[test]
fn the_version_names_davit() {
    assert!(succeed(davit().arg("--version")).contains("Davit"));
    assert!(succeed(davit().arg("--help")).contains("--dump-clif=<value>"));
    let flags = succeed(davit().args(["-Xmx64m", "-XX:+PrintFlagsFinal", "-version"]));
    assert!(flags.lines().any(|line| line.contains(" MaxHeapSize ") && line.contains("= 67108864 ")));
}

#[test]
fn refusals_name_their_cause() {
    let cases = [
        ("-XX:MaxHeapSise=1g", "Did you mean 'MaxHeapSize'?"),
        ("-Xmx2000g", "Too large maximum heap"),
        ("-XX:ObjectAlignmentInBytes=24", "must be a power of two"),
        ("-Xmx1k", "Too small maximum heap"),
        ("-agentlib:absent=x", "Could not find agent library absent"),
        ("--java-home=/", "/ is not a JDK; install OpenJDK 17"),
    ];
    for (option, cause) in cases {
        let outcome = run(davit().args([option, "-version"]));
        assert!(outcome.status == Some(1) && outcome.errors.contains(cause), "{option}: {outcome:?}");
    }
    let outcome = run(davit().env_remove("JAVA_HOME").env("PATH", "").arg("-version"));
    assert!(outcome.errors.starts_with("Error: No JDK found; install"), "{outcome:?}");
}
