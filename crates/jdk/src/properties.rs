//! The system properties that the VM defines, to which the JDK adds those of the platform.

use std::ffi::{OsStr, OsString};

use davit_runtime::release::SOURCE_LAUNCHER;
use davit_runtime::vm;
use parking_lot::Mutex;

const COMMAND: &str = "sun.java.command";

/// What agents have set as they were loaded.
static CHANGES: Mutex<Vec<(OsString, OsString)>> = Mutex::new(Vec::new());

/// Overrides a property, which takes effect only before the JDK boots.
pub fn change(name: OsString, value: OsString) {
    CHANGES.lock().push((name, value));
}

pub fn get(name: &OsStr) -> Option<OsString> {
    all().into_iter().rfind(|(known, _)| known == name).map(|(_, value)| value)
}

/// The JDK's version and build, with Davit's version as the optional part (`java.lang.Runtime.Version`).
fn vm_version() -> String {
    let release = std::fs::read_to_string(vm().java_home.join("release")).unwrap_or_default();
    let entry = |key| release.lines().find_map(|line| line.strip_prefix(key)?.split('"').nth(1));
    let jdk = entry("JAVA_RUNTIME_VERSION=").or_else(|| entry("JAVA_VERSION=")).unwrap_or_default();
    let (number, rest) = jdk.split_once('+').unwrap_or((jdk, ""));
    let build = rest.split('-').next().unwrap_or_default();
    // An early access version with no build takes no plus sign.
    let plus = if build.is_empty() && number.contains('-') { "" } else { "+" };
    format!("{number}{plus}{build}-davit.{}", env!("CARGO_PKG_VERSION"))
}

/// Each name with its value. The command line overrides the defaults, but not what describes the VM.
pub fn all() -> Vec<(OsString, OsString)> {
    let (flags, home) = (vm().flags(), &vm().java_home);
    let mode = match (flags.use_interpreter, flags.use_compiler) {
        (_, false) => "interpreted mode",
        (false, _) => "compiled mode",
        _ => "mixed mode",
    };
    let defaults: [(&str, OsString); _] = [
        ("java.home", home.into()),
        ("java.class.path", "".into()),
        ("java.library.path", davit_platform::places::library_path()),
        ("sun.boot.library.path", home.join("lib").into()),
        ("java.vm.info", mode.into()),
        ("java.vm.compressedOopsMode", "Zero based".into()),
    ];
    let appended = &vm().options.boot_class_path_append;
    let appended = std::env::join_paths(appended).ok().filter(|_| !appended.is_empty());
    let compiler = flags.use_compiler.then(|| ("sun.management.compiler", "Davit Tiered Compilers".into()));
    let fixed: [(&str, OsString); _] = [
        // Tools such as JMH pass their hints only to a VM that names OpenJDK or HotSpot.
        ("java.vm.name", "Davit OpenJDK 64-Bit Server VM".into()),
        ("java.vm.vendor", "The Davit project".into()),
        ("java.vm.version", vm_version().into()),
        ("java.vm.specification.name", "Java Virtual Machine Specification".into()),
        ("java.vm.specification.vendor", "Oracle Corporation".into()),
        ("java.vm.specification.version", vm().release().to_string().into()),
        ("jdk.debug", "release".into()),
    ];
    let fixed = fixed.into_iter().chain(compiler).chain(appended.map(|paths| ("jdk.boot.class.path.append", paths)));
    let owned = |(name, value): (&str, OsString)| (name.into(), value);
    let options = &vm().options;
    // The program that runs a source file depends on the JDK's release, which the launcher did not know.
    let command = options.property("sun.java.launcher.mode").and(options.property(COMMAND));
    let command = command.map(|rest| (COMMAND, [source_launcher().as_ref(), rest].join(OsStr::new(" "))));
    // The JDK keeps the last value of each name.
    defaults
        .into_iter()
        .map(owned)
        .chain(options.properties.iter().cloned())
        .chain(fixed.chain(command).map(owned))
        .chain(CHANGES.lock().clone())
        .collect()
}

/// The JDK's own program that compiles and runs a source file.
pub(crate) fn source_launcher() -> &'static str {
    if SOURCE_LAUNCHER.holds() {
        "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher"
    } else {
        "jdk.compiler/com.sun.tools.javac.launcher.Main"
    }
}
