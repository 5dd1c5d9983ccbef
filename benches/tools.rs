//! What tools cost while they only watch: times the JDK's own programs on Davit alone, with an idle debugger attached,
//! and with a default recording, by turns.
//!
//! `cargo bench --bench tools -- [--runs=N]`

mod support;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use support::{Sample, measure, median_costs};

/// Each program of `tools/Work.java`, and how often one VM runs it.
const JOBS: [(&str, u32); 3] = [("javac", 200), ("javadoc", 80), ("jdeps", 32)];

fn main() {
    let runs = env::args().find_map(|argument| Some(argument.strip_prefix("--runs=")?.parse().expect("a count")));
    let (java_home, benches) =
        (davit::find_java_home().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches"));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tools");
    fs::create_dir_all(&folder).unwrap();
    let sources = ["Work.java", "IdleDebugger.java"].map(|name| benches.join("tools").join(name));
    measure(Command::new(java_home.join("bin/javac")).args(["-Xlint:all", "-Werror", "-d"]).arg(&folder).args(sources));

    let mut debugger = Command::new(java_home.join("bin/java"));
    debugger.current_dir(&folder).args(["-XX:TieredStopAtLevel=1", "IdleDebugger"]);
    let mut debugger = debugger.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let address = BufReader::new(debugger.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let agent = format!("-agentlib:jdwp=transport=dt_socket,address={address}");
    let settings: [&[&str]; 3] =
        [&[], &[&agent], &["-XX:StartFlightRecording=filename=run.jfr", "-Xlog:jfr+startup=off"]];

    println!("{:<10}{:>10}{:>10}{:>11}", "program", "alone s", "debugger", "recording");
    for (name, rounds) in JOBS {
        let mut samples: [Vec<Sample>; 3] = Default::default();
        for _ in 0..runs.unwrap_or(3) {
            for (options, samples) in settings.iter().zip(&mut samples) {
                let mut vm = Command::new(env!("CARGO_BIN_EXE_davit"));
                vm.current_dir(&folder).env("JAVA_HOME", &java_home).args(*options);
                samples.push(measure(vm.args(["Work", name, &rounds.to_string()]).arg(benches.join("programs"))));
            }
        }
        assert!(samples.iter().flatten().all(|sample| sample.output == samples[0][0].output), "{name} differed");
        let [alone, debugged, recorded] = samples.map(|samples| median_costs(&samples)[0]);
        println!("{name:<10}{alone:>10.2}{:>10.2}{:>11.2}", debugged / alone, recorded / alone);
    }
    // It ends with its input.
    drop(debugger.stdin.take());
    debugger.wait().unwrap();
}
