//! The public API. A process can start one VM, so this is one test in an executable of its own.

use std::fs;
use std::process::Command;

use davit::Jvm;

const SOURCE: &str = "
public class Save {
    public static void main(String[] args) throws Exception {
        java.nio.file.Files.writeString(java.nio.file.Path.of(args[0]), args[1].toUpperCase());
    }
}";

#[test]
fn a_rust_program_runs_java_code() {
    let folder = tempfile::tempdir().unwrap();
    let [source, output] = ["Save.java", "output.txt"].map(|name| folder.path().join(name));
    fs::write(&source, SOURCE).unwrap();
    assert!(Command::new(davit::find_java_home().unwrap().join("bin/javac")).arg(source).status().unwrap().success());

    assert!(Jvm::start(["-Xmxlots"]).is_err_and(|error| error.to_string().contains("MaxHeapSize")));
    let mut jvm = Jvm::start([format!("-Djava.class.path={}", folder.path().display())]).unwrap();
    assert!(Jvm::start(["-Xmx64m"]).is_err_and(|error| error.to_string().contains("only one VM")));
    assert_eq!(jvm.run_main("no.Such", [""; 0]).unwrap_err().to_string(), "java.lang.NoClassDefFoundError: no/Such");
    jvm.run_main("Save", [output.as_os_str(), "text".as_ref()]).unwrap();
    jvm.shut_down();
    assert_eq!(fs::read_to_string(output).unwrap(), "TEXT");
}
