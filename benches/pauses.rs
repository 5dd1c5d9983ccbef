//! Reports the collector's pauses with much live data, beside those of HotSpot's Parallel and G1 collectors.
//!
//! `cargo bench --bench pauses -- [MEGABYTES...]`. The heap is two and a half times the live data.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

/// A virtual machine hands free memory back to its host within this time, and touching it then costs far more. Without
/// the wait, a small run would reuse what the last one freed and a large run could not.
const SETTLING_TIME: Duration = Duration::from_secs(30);

/// The milliseconds of each pause in a log of `-Xlog:gc`, shortest first.
fn pauses(log: &str) -> Vec<f64> {
    let lines = log.lines().filter(|line| line.contains(" Pause "));
    let mut pauses: Vec<f64> =
        lines.filter_map(|line| line.strip_suffix("ms")?.rsplit(' ').next()?.parse().ok()).collect();
    pauses.sort_by(f64::total_cmp);
    pauses
}

fn main() {
    let mut sizes: Vec<usize> = env::args().filter_map(|argument| argument.parse().ok()).collect();
    if sizes.is_empty() {
        sizes = vec![300, 3000];
    }
    let java_home = davit::find_java_home().unwrap();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pauses");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches/pauses/LiveData.java");
    let mut javac = Command::new(java_home.join("bin/javac"));
    assert!(javac.args(["-Xlint:all", "-Werror", "-d"]).args([&folder, &source]).status().unwrap().success());

    let hotspot = java_home.join("bin/java");
    let vms: [(&str, &Path, &[&str]); 3] = [
        ("Davit", env!("CARGO_BIN_EXE_davit").as_ref(), &[]),
        ("Parallel", &hotspot, &["-XX:+UseParallelGC"]),
        ("G1", &hotspot, &["-XX:+UseG1GC"]),
    ];
    println!("live MB  collector  pauses  median ms   99th ms  longest ms  paused s   total s");
    for size in sizes {
        let outputs = vms.map(|(name, vm, options)| {
            _ = fs::remove_file(folder.join("gc.log"));
            let mut command = Command::new(vm);
            command.env("JAVA_HOME", &java_home).current_dir(&folder).args(options);
            command.args([&format!("-Xmx{}m", size * 5 / 2), "-Xlog:gc:gc.log", "LiveData", &size.to_string()]);
            thread::sleep(SETTLING_TIME);
            let start = Instant::now();
            let output = command.output().unwrap();
            let total = start.elapsed().as_secs_f64();
            assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));

            let pauses = pauses(&fs::read_to_string(folder.join("gc.log")).unwrap());
            let percentile =
                |percent: usize| pauses.get((pauses.len() * percent).div_ceil(100).max(1) - 1).unwrap_or(&0.0);
            let ([median, high, longest], count) = ([50, 99, 100].map(percentile), pauses.len());
            let paused = pauses.iter().sum::<f64>() / 1e3;
            println!(
                "{size:>7}  {name:<9}{count:>8}{median:>11.1}{high:>10.1}{longest:>12.1}{paused:>10.2}{total:>10.2}"
            );
            output.stdout
        });
        assert!(outputs.iter().all(|output| *output == outputs[0]), "the VMs printed different results");
    }
}
