//! Runs jobs on Davit and on HotSpot by turns, and prints the table of their ratios.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::tempdir;

use crate::support::{Sample, measure, median_costs};

const WARM_UP_RUNS: usize = 2;

pub struct Comparison {
    arguments: Vec<String>,
    java_home: PathBuf,
    /// For each job so far, Davit's costs over HotSpot's.
    ratios: Vec<[f64; 3]>,
}

/// Where the benchmarks' sources are.
pub fn benches() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches").canonicalize().unwrap()
}

/// The entries of a folder, in order.
pub fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

impl Comparison {
    /// Takes `[NAME...] [--runs=N] [--warm] [--davit=OPTION]... [--hotspot=OPTION]...` from the command line.
    pub fn begin() -> Self {
        println!("{:<22}{:>10}{:>10}{:>8}{:>8}{:>8}", "job", "Davit s", "HotSpot s", "wall", "CPU", "memory");
        Self {
            arguments: env::args().skip(1).collect(),
            java_home: davit::find_java_home().unwrap(),
            ratios: Vec::new(),
        }
    }

    pub fn values(&self, prefix: &str) -> Vec<&str> {
        self.arguments.iter().filter_map(|argument| argument.strip_prefix(prefix)).collect()
    }

    pub fn wants(&self, job: &str) -> bool {
        let mut names = self.arguments.iter().filter(|argument| !argument.starts_with('-')).peekable();
        names.peek().is_none() || names.any(|name| name == job)
    }

    pub fn is_on_release(&self, release: u32) -> bool {
        fs::read_to_string(self.java_home.join("release")).unwrap().contains(&format!("JAVA_VERSION=\"{release}"))
    }

    /// Compiles sources into a jar of this name, and gives that. HotSpot archives no class from a folder.
    pub fn compile(&self, name: &str, options: &[&str], sources: &[PathBuf]) -> PathBuf {
        let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("benches").join(name);
        let mut javac = Command::new(self.java_home.join("bin/javac"));
        measure(
            javac.args(["-Xlint:all,-serial,-path", "-proc:none"]).args(options).arg("-d").arg(&classes).args(sources),
        );
        let (mut jar, file) = (Command::new(self.java_home.join("bin/jar")), classes.with_extension("jar"));
        measure(jar.arg("cf").arg(&file).arg("-C").arg(&classes).arg("."));
        file
    }

    /// The options with which HotSpot writes the best archive that it has, and those with which it uses it.
    fn archive_options(&self, file: &Path) -> [[String; 2]; 2] {
        let flags = match self.is_on_release(25) {
            true => ["AOTCacheOutput", "AOTCache"],
            false => ["ArchiveClassesAtExit", "SharedArchiveFile"],
        };
        flags.map(|flag| [format!("-XX:{flag}={}", file.display()), "-Xlog:disable".into()])
    }

    /// Adds a row. `run` is given the command of a VM.
    pub fn compare(&mut self, job: &str, run: impl Fn(&mut Command) -> Sample) {
        let runs = self.values("--runs=").pop().map_or(3, |runs| runs.parse().expect("--runs takes a count")).max(1);
        let command = |vm: &Path, prefix| {
            let mut command = Command::new(vm);
            command.env("JAVA_HOME", &self.java_home).args(self.values(prefix));
            command
        };
        let davit = |cache: &Path| {
            run(command(Path::new(env!("CARGO_BIN_EXE_davit")), "--davit=").env("XDG_CACHE_HOME", cache))
        };
        let hotspot = |options: &[String]| run(command(&self.java_home.join("bin/java"), "--hotspot=").args(options));
        let (is_warm, kept) = (self.arguments.iter().any(|argument| argument == "--warm"), tempdir().unwrap());
        let [training, trained] = self.archive_options(&kept.path().join("archive"));
        if is_warm {
            (0..WARM_UP_RUNS).for_each(|_| _ = davit(kept.path()));
            hotspot(&training);
        }
        let pair = |_| match is_warm {
            true => (davit(kept.path()), hotspot(&trained)),
            false => (davit(tempdir().unwrap().path()), hotspot(&[])),
        };
        let (ours, theirs): (Vec<_>, Vec<_>) = (0..runs).map(pair).unzip();
        assert!(ours.iter().all(|sample| sample.output == theirs[0].output), "{job} printed something else on Davit");

        let [ours, theirs] = [&ours, &theirs].map(|samples| median_costs(samples));
        let ratios @ [wall, cpu, memory] = [0, 1, 2].map(|kind| ours[kind] / theirs[kind]);
        println!("{job:<22}{:>10.5}{:>10.5}{wall:>8.2}{cpu:>8.2}{memory:>8.2}", ours[0], theirs[0]);
        self.ratios.push(ratios);
    }

    pub fn end(self) {
        assert!(!self.ratios.is_empty(), "there is no job of that name for this JDK");
        let mean =
            |kind: usize| self.ratios.iter().map(|ratios| ratios[kind].ln()).sum::<f64>() / self.ratios.len() as f64;
        let [wall, cpu, memory] = [0, 1, 2].map(|kind| mean(kind).exp());
        println!("{:<42}{wall:>8.2}{cpu:>8.2}{memory:>8.2}", "geometric mean of Davit / HotSpot");
    }
}
