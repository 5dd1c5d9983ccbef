//! The JDK's other commands. Each is a Java program, which Davit runs when it is started under that name.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::class_path::expand_wildcards;

/// Each command with its module and main class.
pub const TOOLS: &[(&str, &str)] = &[
    ("jar", "jdk.jartool/sun.tools.jar.Main"),
    ("jarsigner", "jdk.jartool/sun.security.tools.jarsigner.Main"),
    ("javac", "jdk.compiler/com.sun.tools.javac.Main"),
    ("javadoc", "jdk.javadoc/jdk.javadoc.internal.tool.Main"),
    ("javap", "jdk.jdeps/com.sun.tools.javap.Main"),
    ("jcmd", "jdk.jcmd/sun.tools.jcmd.JCmd"),
    ("jdb", "jdk.jdi/com.sun.tools.example.debug.tty.TTY"),
    ("jdeprscan", "jdk.jdeps/com.sun.tools.jdeprscan.Main"),
    ("jdeps", "jdk.jdeps/com.sun.tools.jdeps.Main"),
    ("jfr", "jdk.jfr/jdk.jfr.internal.tool.Main"),
    ("jimage", "jdk.jlink/jdk.tools.jimage.Main"),
    ("jinfo", "jdk.jcmd/sun.tools.jinfo.JInfo"),
    ("jlink", "jdk.jlink/jdk.tools.jlink.internal.Main"),
    ("jmap", "jdk.jcmd/sun.tools.jmap.JMap"),
    ("jmod", "jdk.jlink/jdk.tools.jmod.Main"),
    ("jps", "jdk.jcmd/sun.tools.jps.Jps"),
    ("jshell", "jdk.jshell/jdk.internal.jshell.tool.JShellToolProvider"),
    ("jstack", "jdk.jcmd/sun.tools.jstack.JStack"),
    ("jstat", "jdk.jcmd/sun.tools.jstat.Jstat"),
    ("jwebserver", "jdk.httpserver/sun.net.httpserver.simpleserver.JWebServer"),
    ("keytool", "java.base/sun.security.tools.keytool.Main"),
    ("rmiregistry", "java.rmi/sun.rmi.registry.RegistryImpl"),
    ("serialver", "jdk.compiler/sun.tools.serialver.SerialVer"),
];

/// The arguments for `java` that do what `command` does with `arguments`.
pub fn java_arguments(command: &OsStr, arguments: Vec<OsString>) -> Vec<OsString> {
    let Some(&(name, main)) = TOOLS.iter().find(|(name, _)| command == *name) else { return arguments };
    let (for_vm, mut for_tool): (Vec<_>, Vec<_>) =
        arguments.into_iter().partition(|it| it.as_bytes().starts_with(b"-J"));
    let mut line: Vec<OsString> =
        for_vm.iter().map(|option| OsStr::from_bytes(&option.as_bytes()[2..]).into()).collect();
    // These load the user's code, which may need any module.
    if ["javac", "javadoc", "jlink", "jshell"].contains(&name) {
        line.push("--add-modules=ALL-DEFAULT".into());
    }
    for index in 1..for_tool.len() {
        if ["-cp", "-classpath", "--class-path"].iter().any(|option| for_tool[index - 1] == *option) {
            for_tool[index] = expand_wildcards(&for_tool[index]);
        }
    }
    line.into_iter().chain(["-m".into(), main.into()]).chain(for_tool).collect()
}
