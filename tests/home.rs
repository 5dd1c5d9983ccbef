//! `--make-home`, and the JDK's tools within such a home.

use std::fs;
use std::path::Path;

use crate::support::{JAVA_HOME, command, davit, fresh_folder, run, succeed};

const PARENT: &str = r#"
public class Parent {
    public static void main(String[] args) throws Exception {
        String java = System.getProperty("java.home") + "/bin/java";
        new ProcessBuilder(java, "--version").inheritIO().start().waitFor();
    }
}"#;

fn make_home(home: &Path) -> std::process::Command {
    let mut davit = davit();
    davit.arg("--make-home").arg(home);
    davit
}

#[test]
fn the_tools_of_a_home_and_their_children_run_on_davit() {
    let folder = fresh_folder("home");
    let home = folder.join("a home's $name");
    succeed(&mut make_home(&home));
    fs::write(home.join("notes"), "mine").unwrap();
    succeed(make_home(&home).env("JAVA_HOME", &home));
    assert_eq!(fs::read_to_string(home.join("notes")).unwrap(), "mine");

    fs::write(folder.join("Parent.java"), PARENT).unwrap();
    fs::write(folder.join("snippets"), "System.out.println(System.getProperty(\"java.vm.name\") + 6 * 7)\n/exit\n")
        .unwrap();
    let tool =
        |name, arguments: &[&str]| succeed(command(home.join("bin").join(name)).current_dir(&folder).args(arguments));
    assert!(tool("javac", &["-J--show-version", "Parent.java"]).contains("Davit"));
    tool("jar", &["cfe", "parent.jar", "Parent", "Parent.class"]);
    assert!(tool("java", &["-jar", "parent.jar"]).contains("Davit"));
    assert!(
        tool("jshell", &["-J-Djava.util.prefs.userRoot=.", "snippets"]).contains("Davit OpenJDK 64-Bit Server VM42")
    );
}

#[test]
fn a_folder_that_holds_something_else_is_refused() {
    let folder = fresh_folder("occupied");
    fs::write(folder.join("release"), "mine").unwrap();
    for (home, cause) in [(folder.clone(), "holds something else"), (JAVA_HOME.join("lib/new"), "within the JDK")] {
        let outcome = run(&mut make_home(&home));
        assert!(outcome.status == Some(1) && outcome.errors.contains(cause), "{outcome:?}");
    }
    assert_eq!(folder.read_dir().unwrap().count(), 1);
}
