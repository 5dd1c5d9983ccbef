//! Times the programs in `programs/` as whole processes, on Davit and on HotSpot by turns. Those in `programs-21/`
//! run too if the JDK is 21 or later.
//!
//! `cargo bench --bench versus_hotspot -- [NAME...] [--runs=N] [--davit=OPTION]... [--hotspot=OPTION]...`

mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use support::{measure, median_costs};

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let values = |prefix| arguments.iter().filter_map(move |argument| argument.strip_prefix(prefix));
    let runs = values("--runs=").next_back().map_or(3, |runs| runs.parse().expect("--runs takes a count")).max(1);
    let names: Vec<_> = arguments.iter().filter(|argument| !argument.starts_with('-')).collect();

    let java_home = davit::find_java_home().unwrap();
    let is_17 = fs::read_to_string(java_home.join("release")).unwrap().contains("JAVA_VERSION=\"17");
    let folders = ["programs"].into_iter().chain((!is_17).then_some("programs-21"));
    let files = folders
        .flat_map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches").join(name).read_dir().unwrap());
    let mut sources: Vec<PathBuf> = files.map(|file| file.unwrap().path()).collect();
    sources.retain(|source| names.is_empty() || names.iter().any(|name| source.ends_with(format!("{name}.java"))));
    sources.sort();
    assert!(!sources.is_empty(), "benches/ has no program of that name for this JDK");

    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("benches");
    measure(
        Command::new(java_home.join("bin/javac"))
            .args(["-Xlint:all,-serial", "-Werror", "-d"])
            .arg(&classes)
            .args(&sources),
    );

    println!("{:<22}{:>10}{:>10}{:>8}{:>8}{:>8}", "program", "Davit s", "HotSpot s", "wall", "CPU", "memory");
    let mut log_sums = [0.0; 3];
    for name in sources.iter().map(|source| source.file_stem().unwrap()) {
        let sample = |vm: &Path, prefix| {
            measure(
                Command::new(vm).env("JAVA_HOME", &java_home).args(values(prefix)).arg("-cp").arg(&classes).arg(name),
            )
        };
        let pair = |_| {
            (
                sample(env!("CARGO_BIN_EXE_davit").as_ref(), "--davit="),
                sample(&java_home.join("bin/java"), "--hotspot="),
            )
        };
        let (ours, theirs): (Vec<_>, Vec<_>) = (0..runs).map(pair).unzip();
        assert!(
            ours.iter().all(|sample| sample.output == theirs[0].output),
            "{name:?} printed something else on Davit"
        );

        let [ours, theirs] = [&ours, &theirs].map(|samples| median_costs(samples));
        let ratios @ [wall, cpu, memory] = [0, 1, 2].map(|kind| ours[kind] / theirs[kind]);
        log_sums = [0, 1, 2].map(|kind| log_sums[kind] + ratios[kind].ln());
        println!("{:<22}{:>10.3}{:>10.3}{wall:>8.2}{cpu:>8.2}{memory:>8.2}", name.display(), ours[0], theirs[0]);
    }
    let [wall, cpu, memory] = log_sums.map(|sum| (sum / sources.len() as f64).exp());
    println!("{:<42}{wall:>8.2}{cpu:>8.2}{memory:>8.2}", "geometric mean of Davit / HotSpot");
}
