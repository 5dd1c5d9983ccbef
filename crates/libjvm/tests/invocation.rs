//! The library under a C host, and under the JDK's own launcher.

use std::env::consts::OS;
use std::path::PathBuf;
use std::process::{Command, Output};

/// Cargo puts the library beside this test's executable.
fn library_folder() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().to_owned()
}

fn text(output: Output) -> (Option<i32>, String) {
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Builds a C program against the library, and gives a way to run it with one argument after the JDK's.
fn host(source: &str) -> impl Fn(&str) -> (Option<i32>, String) {
    let (folder, home) = (tempfile::tempdir().unwrap(), davit::find_java_home().unwrap());
    let host = folder.path().join("host");
    let mut compiler = Command::new("cc");
    for headers in ["", if OS == "macos" { "darwin" } else { OS }] {
        compiler.arg("-I").arg(home.join("include").join(headers));
    }
    compiler.args(["-pthread", "-Wall", "-Wextra", "-Werror", source, "-o"]).arg(&host);
    compiler.arg("-L").arg(library_folder()).args(["-ljvm", "-Xlinker", "-rpath", "-Xlinker"]).arg(library_folder());
    assert!(compiler.status().unwrap().success());

    move |argument| {
        let mut command = Command::new(folder.path().join("host"));
        text(command.arg(format!("-Djava.home={}", home.display())).arg(argument).output().unwrap())
    }
}

#[test]
fn a_host_keeps_its_hooks_and_its_fault_handler() {
    let run = host("tests/ending.c");
    let warning = "hook for errors: Warning: CheckJNICalls has no effect, since Davit does not check calls of JNI\n";
    assert_eq!(run("destroy"), (Some(0), format!("{warning}DestroyJavaVM: 0\nVMs: 0\nagain: -1\n")));
    assert_eq!(run("exit"), (Some(9), format!("{warning}exit hook: 9\n")));
    assert_eq!(run("fault"), (Some(70), warning.into()));
}

#[test]
fn a_c_program_starts_uses_and_ends_a_vm() {
    let run = host("tests/host.c");
    assert_eq!(run("-Dgiven=yes"), (Some(0), "java.vm.name=Davit\nsecond=-5\ngiven=yes\n".into()));
    assert_eq!(run("-zzz"), (Some(3), "Error: Unrecognized option: -zzz\n".into()));
}

#[test]
fn the_jdks_launcher_runs_a_program() {
    let folder = tempfile::tempdir().unwrap();
    let source = r#"class Name { public static void main(String[] a) {
        System.out.println(System.getProperty("java.vm.name").split(" ")[0] + a[0]); throw new Error("end"); } }"#;
    std::fs::write(folder.path().join("Name.java"), source).unwrap();
    let tool = |name| {
        let mut command = Command::new(davit::find_java_home().unwrap().join("bin").join(name));
        command.current_dir(&folder).env_remove("JAVA_HOME").env("PATH", "");
        command
    };
    assert!(tool("javac").arg("Name.java").status().unwrap().success());
    let output = tool("java").arg(format!("-XXaltjvm={}", library_folder().display())).args(["Name", "!"]).output();
    let expected = "Davit!\nException in thread \"main\" java.lang.Error: end\n\tat Name.main(Name.java:2)\n";
    assert_eq!(text(output.unwrap()), (Some(1), expected.into()));
}
