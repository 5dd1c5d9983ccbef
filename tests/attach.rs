//! The JDK's tools and the attach API, on VMs that the tests start.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use davit_platform::temporary;

use crate::support::{RELEASE, compile, davit, fresh_folder, jdk_tool, run, runs_on, succeed};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| compile("attach"));

/// A running `Target.java`.
struct Target {
    child: Child,
    output: BufReader<ChildStdout>,
    pid: String,
    folder: PathBuf,
}

fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Target {
    fn start(name: &str, options: &[&str]) -> Self {
        Self::start_on(davit(), name, options)
    }

    fn start_on(mut vm: Command, name: &str, options: &[&str]) -> Self {
        let folder = fresh_folder(&format!("attach-{name}"));
        vm.current_dir(&folder).args(options).arg("-cp").arg(&*CLASSES).args(["Target", "an argument"]);
        let mut child = vm.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut pid) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        output.read_line(&mut pid).unwrap();
        Self { child, output, pid: pid.trim().parse::<u32>().unwrap().to_string(), folder }
    }

    /// Has the program do something, and returns what was printed meanwhile.
    fn tell(&mut self, line: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.read_until("done")
    }

    fn read_until(&mut self, start: &str) -> String {
        let lines = (&mut self.output).lines().map(Result::unwrap);
        lines.take_while(|line| !line.starts_with(start)).map(|line| line + "\n").collect()
    }

    /// Runs one of the JDK's tools, with `PID` for the process's number.
    fn tool(&self, line: &str) -> String {
        let mut words = line.split(' ').map(|word| if word == "PID" { &self.pid } else { word });
        let mut tool = jdk_tool(words.next().unwrap());
        let outcome = run(tool.current_dir(&self.folder).arg("-J-XX:TieredStopAtLevel=1").args(words));
        assert_eq!((outcome.status, &*outcome.errors), (Some(0), ""), "{line}\n{}", outcome.output);
        outcome.output
    }

    fn socket(&self) -> PathBuf {
        temporary::folder().join(format!(".java_pid{}", self.pid))
    }

    fn counter_file(&self) -> Option<PathBuf> {
        let user = succeed(Command::new("id").arg("-un"));
        Some(temporary::folder().join(format!("hsperfdata_{}/{}", user.trim(), self.pid))).filter(|path| path.exists())
    }

    fn signal(&self, signal: i32) {
        // SAFETY: `kill` touches no memory.
        assert_eq!(unsafe { libc::kill(self.pid.parse().unwrap(), signal) }, 0);
    }

    fn ask_to_listen(&self) {
        fs::write(self.folder.join(format!(".attach_pid{}", self.pid)), "").unwrap();
        self.signal(libc::SIGQUIT);
    }

    fn connect(&self) -> UnixStream {
        if !self.socket().exists() {
            self.ask_to_listen();
            wait_until("the VM listens", || self.socket().exists());
        }
        UnixStream::connect(self.socket()).unwrap()
    }

    /// Sends bytes as they are, and returns the whole reply.
    fn send(&self, request: &str) -> String {
        let (mut stream, mut reply) = (self.connect(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }

    /// What a diagnostic command prints, or its error.
    fn command(&self, line: &str) -> Result<String, String> {
        let reply = self.send(&format!("1\0jcmd\0{line}\0\0\0"));
        let (status, text) = reply.split_once('\n').unwrap();
        if status == "0" { Ok(text.into()) } else { Err(text.trim_end().into()) }
    }
}

impl Drop for Target {
    /// Waiting closes the program's input.
    fn drop(&mut self) {
        _ = self.child.wait();
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

fn is_private(path: &Path) -> bool {
    path.symlink_metadata().unwrap().permissions().mode() & 0o077 == 0
}

#[test]
fn the_jdks_tools_attach() {
    let mut target = Target::start("tools", &["-Dgreeting=hello"]);
    assert!(!target.socket().exists());
    assert_has(&target.tool("jcmd PID VM.version"), &["Davit", &format!("\nJDK {}", *RELEASE)]);
    let held = "Locked ownable synchronizers:\n\t- <";
    assert_has(&target.tool("jstack -l PID"), &["\"main\"", "at Target.main", held, "ReentrantLock$NonfairSync"]);
    assert_has(&target.tool("jinfo PID"), &["greeting=hello", "-XX:MaxHeapSize=", "java_command: Target an argument"]);
    target.tool("jinfo -flag +HeapDumpOnOutOfMemoryError PID");
    assert_eq!(target.tool("jinfo -flag HeapDumpOnOutOfMemoryError PID"), "-XX:+HeapDumpOnOutOfMemoryError\n");
    let histogram = target.tool("jmap -histo:live PID");
    let row = histogram.lines().find(|line| line.ends_with(" Target")).unwrap();
    assert_eq!(row.split_whitespace().skip(1).collect::<Vec<_>>(), ["1234", "19744", "Target"]);
    assert_has(&target.tool("jmap -dump:live,file=heap PID"), &["Heap dump file created"]);
    assert!(fs::read(target.folder.join("heap")).unwrap().starts_with(b"JAVA PROFILE 1.0.2\0"));
    assert_eq!(target.tell("nothing"), "", "attaching prints nothing in the program's output");
}

#[test]
fn jps_and_jstat_read_the_counters() {
    for options in [&["-Xbatch"][..], &["-Xbatch", "-Xrs", "-Xshare:off"]] {
        let mut target = Target::start("counters", options);
        assert_has(&target.tool("jps -mv"), &[&format!("{} Target an argument -Xbatch", target.pid)]);
        target.tell("hot");
        target.command("GC.run\nGC.run").unwrap();
        let figure = |option: &str, column: &str| {
            let table = target.tool(&format!("jstat -{option} PID"));
            let [names, values] = [0, 1].map(|row| table.lines().nth(row).unwrap().split_whitespace());
            names.zip(values).find(|(name, _)| *name == column).unwrap().1.parse::<f64>().unwrap()
        };
        wait_until("jstat shows both collections", || figure("gc", "FGC") == 2.0);
        assert!(figure("gcutil", "O") > 0.0 && figure("class", "Loaded") > 300.0);
        assert!(figure("compiler", "Compiled") >= 2.0);
    }
}

#[test]
fn the_tools_also_run_on_davit() {
    let target = Target::start_on(jdk_tool("java"), "from-davit", &[]);
    let tool = |main: &str, arguments: [&str; 2]| {
        succeed(davit().args(["-m", &format!("jdk.jcmd/sun.tools.{main}")]).args(arguments))
    };
    assert_has(&tool("jcmd.JCmd", [&target.pid, "VM.command_line"]), &["java_command: Target an argument"]);
    assert_has(&tool("jstat.Jstat", ["-class", &target.pid]), &["Loaded"]);
}

#[test]
fn a_program_attaches_to_itself_as_on_hotspot() {
    let [ours, theirs] = [davit(), jdk_tool("java")].map(|mut vm| {
        vm.current_dir(fresh_folder("attach-self"));
        vm.args(["-Djdk.attach.allowAttachSelf", "-Djava.rmi.server.hostname=127.0.0.1", "-cp"]);
        run(vm.arg(&*CLASSES).arg("Client"))
    });
    assert_eq!((ours.status, &ours.output), (Some(0), &theirs.output), "{}", ours.errors);
    assert_has(&ours.output, &["agent: a=b c on Attach Listener, false, true", "threads: true"]);
    assert_has(&ours.errors, &["the agent's own fault"]);
}

#[test]
fn commands_answer_and_refuse_as_on_hotspot() {
    let targets = [Target::start("ours", &[]), Target::start_on(jdk_tool("java"), "theirs", &[])];
    for line in [
        "GC.nothing",
        "GC.run now",
        "GC.run",
        "GC.heap_dump",
        "GC.finalizer_info",
        "GC.run_finalization",
        "Thread.print -x",
        "Thread.print -l -l",
        "help nothing",
        "VM.set_flag Nothing 1",
        "VM.set_flag HeapDumpPath",
        "VM.set_flag HeapDumpPath \"a b\"",
        "VM.command_line",
        "ManagementAgent.status",
    ] {
        let [ours, theirs] = targets.each_ref().map(|target| target.command(line));
        assert_eq!(ours, theirs, "{line}");
    }
    for request in ["1\0printflag\0HeapDumpPath\0\0\0", "1\0nothing\0\0\0\0"] {
        let [ours, theirs] = targets.each_ref().map(|target| target.send(request).trim_end().to_owned());
        assert_eq!(ours, theirs, "{request:?}");
    }
}

#[test]
fn each_command_has_help_and_checks_its_arguments() {
    let target = Target::start("commands", &[]);
    let (answer, error) = (|line: &str| target.command(line).unwrap(), |line: &str| target.command(line).unwrap_err());
    let list = answer("help");
    let names: Vec<_> = list.lines().skip(1).take_while(|line| !line.is_empty()).collect();
    assert!(names.len() > 20 && names.is_sorted(), "{list}");
    for name in names {
        assert_has(&answer(&format!("help {name}")), &["Impact: ", &format!("Syntax : {name}")]);
    }
    assert_has(&error("Thread.print -l=3"), &["Boolean parsing error", "'-l'"]);
    assert_has(&error("GC.heap_dump -gz=x file"), &["Integer parsing error", "'-gz'"]);
    assert_has(&error("GC.heap_dump -gz=10 file"), &["out of range"]);
    assert_has(&error("GC.heap_dump -overwite"), &["Unknown argument '-overwite'"]);
    assert_has(&error("GC.heap_dump 'file"), &["quote"]);
    assert_has(&answer("VM.set_flag MaxHeapSize 1g"), &["cannot be changed"]);
    assert_has(&answer("VM.flags -all"), &["Tier4InvocationThreshold", "{manageable}"]);
    assert_has(&answer("GC.heap_info"), &["eden", "Metaspace"]);
    assert_has(&answer("VM.classloader_stats"), &["'app'"]);
    assert_has(&answer("Thread.print -e"), &["allocated="]);
    assert!(answer("VM.uptime").trim_end().strip_suffix(" s").unwrap().parse::<f64>().unwrap() > 0.0);

    let file = target.folder.join("my heap");
    fs::write(&file, "precious").unwrap();
    assert_has(&answer("GC.heap_dump 'my heap'"), &["Unable to create"]);
    assert_eq!(fs::read(&file).unwrap(), b"precious");
    assert_has(&answer("GC.heap_dump -overwrite -gz=1 'my heap'"), &["created"]);
    assert!(fs::read(&file).unwrap().starts_with(&[0x1f, 0x8b]) && is_private(&file));

    let remote = "jmxremote.host=127.0.0.1 jmxremote.port=0 jmxremote.ssl=false jmxremote.authenticate=false";
    answer(&format!("ManagementAgent.start {remote}"));
    assert_has(&answer("ManagementAgent.status"), &["Agent: enabled", "Connection Type: remote"]);
    answer("ManagementAgent.stop");
    assert!(!answer("ManagementAgent.status").contains("Connection Type: remote"));
}

#[test]
fn threads_are_dumped_to_a_file() {
    if runs_on(21..=u16::MAX) {
        let target = Target::start("thread-file", &[]);
        assert_has(&target.command("Thread.dump_to_file -format=json threads").unwrap(), &["Created"]);
        assert_has(&fs::read_to_string(target.folder.join("threads")).unwrap(), &["\"threadDump\"", "Target.main"]);
    }
}

#[test]
fn bad_and_silent_clients_hold_up_nobody() {
    let target = Target::start("clients", &[]);
    let (_silent, mut halting, mut deaf) = (target.connect(), target.connect(), target.connect());
    halting.write_all(b"1\0jc").unwrap();
    // The reply is more than a socket holds.
    deaf.write_all(format!("1\0jcmd\0{}\0\0\0", "VM.flags -all\n".repeat(20)).as_bytes()).unwrap();
    assert_eq!(target.send("7\0"), "101\n");
    assert_has(&target.send("2\x0099999999\0"), &["-1\n", "at most"]);
    assert_has(&target.send("2\x004\0jcmd"), &["-1\n", "whole"]);
    assert_eq!(target.send("1\0getversion\0options\0\0\0"), "0\n2");
    assert_eq!(target.send("2\x0024\0jcmd streaming=1\0GC.run\0"), "0\n");
    assert_has(&target.send("1\0load\0absent\0false\0\0"), &["absent was not loaded"]);

    fs::remove_file(target.socket()).unwrap();
    assert_eq!(target.command("GC.run"), Ok(String::new()), "a socket that was cleaned away is made again");
}

#[test]
fn files_are_private_and_go_with_the_process() {
    for ending in ["input", "halt", "exhaust", "signal"] {
        let mut target =
            Target::start("files", &["-XX:+StartAttachListener", "-Xmx64m", "-XX:+ExitOnOutOfMemoryError"]);
        let files = [target.socket(), target.counter_file().unwrap()];
        assert!(files.iter().all(|file| is_private(file)));
        match ending {
            "input" => {}
            "signal" => {
                target.signal(libc::SIGTERM);
                target.read_until("done");
            }
            line => _ = target.tell(line),
        }
        drop(target);
        assert!(!files.iter().any(|file| file.exists()), "after {ending}");
    }
}

#[test]
fn the_file_that_a_killed_tool_leaves_does_not_stop_thread_dumps() {
    let mut target = Target::start("stale", &[]);
    target.command("VM.version").unwrap();
    // The VM allows a second for the signals of tools that have asked at the same time.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    target.ask_to_listen();
    assert_has(&target.read_until("\"main\""), &["Full thread dump"]);
}

#[test]
fn flags_switch_it_off() {
    let options = ["-XX:+DisableAttachMechanism", "-XX:+StartAttachListener", "-XX:+PrintClassHistogram"];
    let mut target = Target::start("disabled", &options);
    target.ask_to_listen();
    assert_has(&target.read_until("Total "), &["Full thread dump", "#instances"]);
    assert!(!target.socket().exists() && target.counter_file().is_some());

    for option in ["-XX:-UsePerfData", "-XX:+PerfDisableSharedMem"] {
        let target = Target::start("unshared", &[option, "-XX:-EnableDynamicAgentLoading"]);
        assert_eq!(target.counter_file(), None);
        assert_has(&target.send("1\0load\0instrument\0false\0a.jar\0"), &["not enabled"]);
    }
}

#[test]
fn a_running_vm_explains_its_methods() {
    let mut target = Target::start("explain", &[]);
    assert_has(&target.command("Compiler.dump_clif Target::hot").unwrap(), &["not compiled", "0 calls"]);
    let code = |target: &Target| {
        let list = target.command("Compiler.codelist").unwrap();
        list.lines().filter(|line| line.contains(" Target.hot(I)I ")).map(str::to_owned).collect::<Vec<_>>()
    };
    wait_until("the method is optimized", || {
        target.tell("hot");
        code(&target).iter().any(|line| line.contains(" 4 0 "))
    });
    let before = code(&target);

    let clif = target.command("Compiler.dump_clif Target::hot").unwrap();
    assert!(clif.starts_with("; Target::hot, optimizing tier"), "{clif}");
    assert_eq!(cranelift_reader::parse_functions(&clif).unwrap().len(), 1);

    let answer = target.command("Compiler.explain Target::hot -dir='my pages'").unwrap();
    let path = Path::new(answer.trim_end().strip_prefix("Wrote ").unwrap());
    assert!(path.is_absolute() && path.parent().unwrap().ends_with("my pages"));
    assert_has(&fs::read_to_string(path).unwrap(), &["in use: #", "irem", "SSA after", "Cranelift IR", "Machine code"]);
    assert_eq!(code(&target), before, "the running code is left alone");

    assert_has(&target.command("Compiler.explain Absent::*").unwrap_err(), &["matches no loaded method"]);
    fs::write(target.folder.join("plain"), "").unwrap();
    assert_has(&target.command("Compiler.explain Target::hot -dir=plain").unwrap_err(), &["cannot write"]);
    let interpreted = Target::start("interpreted", &["-Xint"]);
    assert_has(&interpreted.command("Compiler.explain *").unwrap_err(), &["only interprets"]);
}

#[test]
fn thresholds_change_while_the_program_runs() {
    let mut target = Target::start("thresholds", &["-Xbatch"]);
    let mut compiles = |setting: &str, line: &str, method: &str| {
        assert_eq!(target.command(&format!("VM.set_flag {setting}")), Ok(String::new()));
        target.tell(line);
        target.command("Compiler.codelist").unwrap().contains(method)
    };
    assert!(!compiles("Tier3InvocationThreshold 100000", "hot", " Target.hot("));
    assert!(!compiles("Tier3InvocationThreshold 200", "lukewarm", " Target.lukewarm("));
    assert!(compiles("Tier3InvocationThreshold 20", "lukewarm", " 3 0 Target.lukewarm("));
    assert!(compiles("Tier3InvocationThreshold 20", "late", " Target$Late.lukewarm("), "in a class loaded later");
    assert!(compiles("Tier4InvocationThreshold 120", "lukewarm", " 4 0 Target.lukewarm("));
    assert!(!compiles("CompileThresholdScaling 0", "hot", " Target.hot("));
}

#[test]
fn a_flight_recording_is_started_dumped_and_stopped() {
    let target = Target::start("recording", &["-Xlog:jfr+startup=off"]);
    let says = |line: &str, expected: &str| {
        let reply = target.command(line).unwrap();
        assert!(reply.contains(expected), "{line}\n{reply}");
    };
    says("JFR.configure stackdepth=32", "Stack depth: 32");
    says("JFR.start name=\"Bob's own\" jdk.ThreadDump#period=beginChunk", "Started recording 1");
    says("JFR.check", "name=Bob's own");
    says("JFR.dump name=1 filename='a dump.jfr'", "written to");
    says("JFR.stop name=2", "Could not stop recording \"2\"");
    says("JFR.stop name=1", "Stopped recording");
    let mut jfr = jdk_tool("jfr");
    let events = succeed(jfr.current_dir(&target.folder).args(["print", "--events", "ThreadDump", "a dump.jfr"]));
    assert!(events.contains("Target.main"), "{events}");
}
