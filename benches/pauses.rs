//! Reports the collector's pauses with much live data, beside those of HotSpot's G1.
//!
//! `cargo bench --bench pauses -- [PROGRAM...] [MEGABYTES...] [--alone]`, where `--alone` leaves G1 out.

use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

/// A program in `pauses/`, its heap in halves of the live data, and the megabytes of that by default.
const PROGRAMS: [(&str, usize, &[usize]); 4] = [
    ("LiveData", 5, &[300, 3000]),
    ("Fragmenting", 4, &[300]),
    ("LongList", 4, &[1000]),
    ("WeakReferences", 4, &[600]),
];

/// The milliseconds for which each collection stopped the program, in a log of `-Xlog:safepoint`, shortest first.
fn pauses(log: &str) -> Vec<f64> {
    let lines = log.lines().filter(|line| line.contains(r#"Safepoint "Collect""#) || line.contains(r#"Safepoint "G1"#));
    let nanoseconds = lines.filter_map(|line| line.split("Total: ").nth(1)?.split(' ').next()?.parse::<f64>().ok());
    let mut pauses = Vec::from_iter(nanoseconds.map(|nanoseconds| nanoseconds / 1e6));
    pauses.sort_by(f64::total_cmp);
    pauses
}

/// Prints a row, and returns what the program printed.
fn measure(row: &str, command: &mut Command, log: &Path) -> Vec<u8> {
    _ = fs::remove_file(log);
    let start = Instant::now();
    let output = command.output().unwrap();
    let total = start.elapsed().as_secs_f64();
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));

    let log = fs::read_to_string(log).unwrap();
    let (pauses, full) = (pauses(&log), log.matches("Pause Full").count());
    let percentile = |percent: usize| pauses.get((pauses.len() * percent).div_ceil(100).max(1) - 1).unwrap_or(&0.0);
    let ([median, high, longest], count) = ([50, 99, 100].map(percentile), pauses.len());
    let paused = pauses.iter().sum::<f64>() / 1e3;
    println!("{row}{count:>8}{full:>6}{median:>11.1}{high:>10.1}{longest:>12.1}{paused:>10.2}{total:>10.2}");
    output.stdout
}

fn main() {
    let arguments = Vec::from_iter(env::args().skip(1));
    let is_given = |wanted: &str| arguments.iter().any(|argument| argument == wanted);
    let given_sizes: Vec<usize> = arguments.iter().filter_map(|argument| argument.parse().ok()).collect();
    let wants_all = !PROGRAMS.iter().any(|(name, ..)| is_given(name));

    let java_home = davit::find_java_home().unwrap();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pauses");
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches/pauses");
    let mut javac = Command::new(java_home.join("bin/javac"));
    javac.args(["-Xlint:all", "-Werror", "-d"]).arg(&folder);
    assert!(javac.args(PROGRAMS.map(|(name, ..)| sources.join(format!("{name}.java")))).status().unwrap().success());

    let hotspot = java_home.join("bin/java");
    let vms: [(&str, &Path); 2] = [("Davit", env!("CARGO_BIN_EXE_davit").as_ref()), ("G1", &hotspot)];
    println!("program         live MB  collector  pauses  full  median ms   99th ms  longest ms  paused s   total s");
    for (program, halves, sizes) in PROGRAMS.into_iter().filter(|(name, ..)| wants_all || is_given(name)) {
        for size in if given_sizes.is_empty() { sizes } else { &given_sizes } {
            let run = |&(name, vm): &(&str, &Path)| {
                let mut command = Command::new(vm);
                command.env("JAVA_HOME", &java_home).current_dir(&folder);
                command.args(["-XX:+UseG1GC", &format!("-Xmx{}m", size * halves / 2), "-Xlog:gc,safepoint:gc.log"]);
                let row = format!("{program:<16}{size:>7}  {name:<9}");
                measure(&row, command.args([program, &size.to_string()]), &folder.join("gc.log"))
            };
            let outputs = Vec::from_iter(vms.iter().take(if is_given("--alone") { 1 } else { 2 }).map(run));
            assert!(outputs.iter().all(|output| *output == outputs[0]), "the VMs printed different results");
        }
    }
}
