//! Compiles Java programs and runs them on Davit and on the JDK's own HotSpot.

use std::env::consts::{DLL_SUFFIX, OS};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A run that takes longer counts as a hang.
const HANG: Duration = Duration::from_secs(300);

/// Lets programs make class files with the copy of ASM in the JDKs that have one.
pub static EXPORT_ASM: LazyLock<Option<&str>> =
    LazyLock::new(|| (*RELEASE <= 21).then_some("--add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED"));

/// The programs use what is deprecated, unchecked and pointless on purpose.
const LINTS: &str = "-Xlint:all,-deprecation,-removal,-serial,-divzero,-finally,-static,-try";

pub static JAVA_HOME: LazyLock<PathBuf> = LazyLock::new(|| davit::find_java_home().unwrap());

/// The JDK's feature release, such as 17.
pub static RELEASE: LazyLock<u16> = LazyLock::new(|| {
    let facts = fs::read_to_string(JAVA_HOME.join("release")).unwrap();
    facts.split_once("JAVA_VERSION=\"").unwrap().1[..2].parse().unwrap()
});

/// Whether the JDK is one of `releases`. If not, the calling test is skipped.
pub fn runs_on(releases: RangeInclusive<u16>) -> bool {
    has(&format!("a JDK in {releases:?}"), releases.contains(&RELEASE))
}

/// Passes on whether the calling test has what it needs, and says so if it is skipped. It also adds a line to the file
/// that `DAVIT_TEST_RECORD` names, by which `.ci/run` fails if a test is skipped in all of its runs.
pub fn has(need: &str, is_met: bool) -> bool {
    let test = std::thread::current().name().unwrap().to_owned();
    if !is_met {
        // The test harness would hide what `eprintln!` prints.
        _ = std::io::stderr().write_all(format!("skipped {test}: needs {need}\n").as_bytes());
    }
    if let Some(record) = std::env::var_os("DAVIT_TEST_RECORD") {
        let line = format!("{} {test}\n", if is_met { "ran" } else { "skipped" });
        File::options().create(true).append(true).open(record).unwrap().write_all(line.as_bytes()).unwrap();
    }
    is_met
}

pub fn sources(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests").join(folder)
}

/// An empty folder that is kept after the run, for a look at what failed.
pub fn fresh_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(&folder).unwrap();
    folder
}

thread_local! {
    /// Each test starts with an empty cache, so that none depends on which others have run.
    static CACHES: tempfile::TempDir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
}

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("JAVA_HOME", &*JAVA_HOME).env("LC_ALL", "C.UTF-8").stdin(Stdio::null());
    CACHES.with(|caches| command.env("XDG_CACHE_HOME", caches.path()));
    for variable in ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"] {
        command.env_remove(variable);
    }
    command
}

/// The build under test, or one for another CPU if `DAVIT_TEST_RUNNER` names a tool such as `tools/aarch64`.
pub fn davit() -> Command {
    let Some(runner) = std::env::var_os("DAVIT_TEST_RUNNER") else { return command(env!("CARGO_BIN_EXE_davit")) };
    let mut command = command(runner);
    command.arg("run");
    command
}

pub fn is_aarch64() -> bool {
    cfg!(target_arch = "aarch64") || std::env::var("DAVIT_TEST_RUNNER").is_ok_and(|runner| runner.ends_with("aarch64"))
}

/// One of the JDK's commands. Its `java` is HotSpot.
pub fn jdk_tool(name: &str) -> Command {
    command(JAVA_HOME.join("bin").join(name))
}

/// Compiles the Java files in `tests/<folder>`, and returns the folder of their classes.
pub fn compile(folder: &str) -> PathBuf {
    let classes = fresh_folder(folder);
    let files = fs::read_dir(sources(folder)).unwrap().map(|file| file.unwrap().path());
    let mut javac = jdk_tool("javac");
    javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-encoding", "UTF-8", LINTS]);
    // Later compilers have lints that the oldest gives no way to silence.
    javac.args(*EXPORT_ASM).args((*RELEASE == 17).then_some("-Werror"));
    // Silences the one warning that has no name, about `sun.misc.Unsafe`.
    javac.arg("-XDignore.symbol.file");
    javac.arg("-sourcepath").arg(sources(""));
    succeed(javac.arg("-d").arg(&classes).args(files.filter(|file| file.extension() == Some("java".as_ref()))));
    classes
}

/// Builds the C file `tests/<source>` into a library of the same name in `folder`.
pub fn build_library(compiler: &str, source: &str, folder: &Path) {
    build_linked_library(compiler, source, folder, &[]);
}

/// Like [`build_library`], with options for the linker.
pub fn build_linked_library(compiler: &str, source: &str, folder: &Path, options: &[&str]) {
    let mut compiler = Command::new(compiler);
    compiler.args(["-shared", "-fPIC", "-O2", "-pthread", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]);
    for headers in ["", if OS == "macos" { "darwin" } else { OS }] {
        compiler.arg("-I").arg(JAVA_HOME.join("include").join(headers));
    }
    fs::create_dir_all(folder).unwrap();
    let (source, name) = (sources(source), Path::new(source).file_stem().unwrap().display());
    succeed(compiler.arg(source).args(options).arg("-o").arg(folder.join(format!("lib{name}{DLL_SUFFIX}"))));
}

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    /// `None` if a signal ended the process.
    pub status: Option<i32>,
    pub output: String,
    pub errors: String,
}

pub fn run(command: &mut Command) -> Outcome {
    let [output, errors] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let mut child = command.stdout(output.try_clone().unwrap()).stderr(errors.try_clone().unwrap()).spawn().unwrap();
    let start = Instant::now();
    while child.try_wait().unwrap().is_none() {
        if start.elapsed() > HANG {
            child.kill().unwrap();
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let text = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    Outcome { status: child.wait().unwrap().code(), output: text(output), errors: text(errors) }
}

/// Runs a command that must succeed, and returns its output.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let outcome = run(command);
    assert_eq!(outcome.status, Some(0), "{command:?}\n{}{}", outcome.output, outcome.errors);
    outcome.output
}

/// Fails unless the program succeeds on both VMs, with the same output.
#[track_caller]
pub fn assert_same(davit: &Outcome, hotspot: &Outcome) {
    assert_same_with_status(davit, hotspot, 0);
}

/// Fails if the program goes wrong on HotSpot, or at the first line of output in which Davit differs.
#[track_caller]
pub fn assert_same_with_status(davit: &Outcome, hotspot: &Outcome, status: i32) {
    let Outcome { output, errors, .. } = hotspot;
    assert_eq!(hotspot.status, Some(status), "the program's exit code on HotSpot\n{output}{errors}");
    assert!(!output.is_empty(), "the program printed nothing on HotSpot:\n{errors}");
    let has_failed_thread =
        errors.contains("Exception in thread") || output.lines().any(|line| line.starts_with("unexpected: "));
    assert!(!has_failed_thread, "one of the program's threads failed on HotSpot:\n{output}{errors}");
    for (ours, theirs) in davit.output.lines().zip(hotspot.output.lines()) {
        assert_eq!(ours, theirs, "Davit (left) differs from HotSpot\n{}", davit.errors);
    }
    let [ours, theirs] = [davit, hotspot].map(|outcome| (outcome.status, outcome.output.lines().count()));
    assert_eq!(ours, theirs, "exit code and line count: Davit (left) differs from HotSpot\n{}", davit.errors);
}
