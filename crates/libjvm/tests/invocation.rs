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

#[test]
fn a_c_program_starts_uses_and_ends_a_vm() {
    let (folder, home) = (tempfile::tempdir().unwrap(), davit::find_java_home().unwrap());
    let host = folder.path().join("host");
    let mut compiler = Command::new("cc");
    for headers in ["", if OS == "macos" { "darwin" } else { OS }] {
        compiler.arg("-I").arg(home.join("include").join(headers));
    }
    compiler.args(["-pthread", "-Wall", "-Wextra", "-Werror", "tests/host.c", "-o"]).arg(&host);
    compiler.arg("-L").arg(library_folder()).args(["-ljvm", "-Xlinker", "-rpath", "-Xlinker"]).arg(library_folder());
    assert!(compiler.status().unwrap().success());

    let run =
        |option| text(Command::new(&host).arg(format!("-Djava.home={}", home.display())).arg(option).output().unwrap());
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
