//! Makes random Java programs from seeds, and compares HotSpot's results with Davit's in every tier and stress mode.

mod expressions;
mod program;
mod statements;

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::{Command, Output};

/// Thresholds at which the generated methods reach the optimizing tier before the driver's unusual rounds.
const EAGER: &str = "-Xbatch -XX:CompileThresholdScaling=0.02 -XX:+PrintCompilation";
const MODES: [&str; 6] = [
    EAGER,
    "-Xint",
    "-Xcomp -XX:TieredStopAtLevel=1",
    "-XX:CompileThresholdScaling=0.01",
    "-Xbatch -XX:CompileThresholdScaling=0.35 --stress=deopt",
    "-Xbatch -XX:CompileThresholdScaling=0.04 --stress=gc",
];

pub struct Tester<'a> {
    pub java_home: &'a Path,
    /// Makes the command that runs Davit.
    pub davit: &'a (dyn Fn() -> Command + Sync),
}

fn run(command: &mut Command) -> Result<Output, String> {
    command.output().map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))
}

impl Tester<'_> {
    /// For each seed, how many of its generated methods ran as optimized code. On an error the files are kept.
    pub fn check(&self, seeds: Range<u64>) -> Result<Vec<usize>, String> {
        let folder = tempfile::Builder::new().prefix("differential").tempdir().map_err(|error| error.to_string())?;
        self.check_in(folder.path(), seeds)
            .map_err(|error| format!("{error}\nThe programs are in {}", folder.keep().display()))
    }

    fn compile(&self, folder: &Path, seeds: Range<u64>) -> Result<(), String> {
        let mut javac = Command::new(self.java_home.join("bin/javac"));
        javac.current_dir(folder).args([
            "-J-XX:TieredStopAtLevel=1",
            "-J-XX:+UseSerialGC",
            // Named one by one, since later compilers add lints for what the programs do on purpose.
            "-Xlint:deprecation,empty,finally,overrides,rawtypes,static,unchecked",
            "-Werror",
        ]);
        let programs = seeds.map(|seed| (program::class_name(seed), program::source(seed)));
        for (name, source) in programs.chain([("Driver".into(), include_str!("../java/Driver.java").into())]) {
            fs::write(folder.join(format!("{name}.java")), source).map_err(|error| error.to_string())?;
            javac.arg(format!("{name}.java"));
        }
        let output = run(&mut javac)?;
        output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned())
    }

    fn check_in(&self, folder: &Path, seeds: Range<u64>) -> Result<Vec<usize>, String> {
        self.compile(folder, seeds.clone())?;
        let names: Vec<_> = seeds.map(program::class_name).collect();
        // The driver prints to standard error, which leaves standard output to the compilation log.
        let run_on = |mut vm: Command, options: &str| {
            let output = run(vm
                .args(options.split(' '))
                .args([OsStr::new("-cp"), folder.as_ref(), "Driver".as_ref()])
                .args(&names))?;
            Ok::<_, String>([output.stderr, output.stdout].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
        };
        let [expected, _] = run_on(Command::new(self.java_home.join("bin/java")), "-Xint")?;
        if expected.lines().count() != names.len() {
            return Err(format!("HotSpot did not finish:\n{expected}"));
        }
        let mut counts = Vec::new();
        for mode in MODES {
            let [results, log] = run_on((self.davit)(), mode)?;
            if let Some(index) =
                (0..names.len()).find(|&index| results.lines().nth(index) != expected.lines().nth(index))
            {
                let ours: Vec<_> = results.lines().skip(index).take(12).collect();
                let theirs = expected.lines().nth(index).unwrap_or_default();
                return Err(format!(
                    "With {mode}, HotSpot printed\n{theirs}\nand Davit, from there on,\n{}",
                    ours.join("\n")
                ));
            }
            if mode == EAGER {
                counts = names.iter().map(|name| optimized_methods(&log, name)).collect();
            }
        }
        Ok(counts)
    }
}

/// Under `-Xbatch` a thread waits for the code that it has asked for, and so runs it.
fn optimized_methods(log: &str, class: &str) -> usize {
    let prefix = format!(" 4       {class}::m");
    let installed = log.lines().filter(|line| line.contains("bytes of code"));
    installed
        .filter_map(|line| line.split_once(&prefix)?.1.chars().next())
        .collect::<std::collections::BTreeSet<_>>()
        .len()
}
