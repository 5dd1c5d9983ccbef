//! The command that runs a range of seeds, and reports each that differs.

use std::collections::BTreeSet;
use std::error::Error;
use std::ops::Range;
use std::path::{self, Path};
use std::process::{Command, ExitCode};

use davit_differential::{Modes, Tester};

const USAGE: &str = "usage: differential DAVIT JAVA_HOME FIRST_SEED COUNT [--all-modes]";

/// How many programs share one run of javac.
const BATCH: u64 = 25;
/// How many seeds there are between two lines of progress.
const PROGRESS: u64 = 10 * BATCH;

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (davit, java_home, first, count, modes) = match &arguments[..] {
        [davit, java_home, first, count] => (davit, java_home, first, count, Modes::InTurn),
        [davit, java_home, first, count, flag] if flag == "--all-modes" => (davit, java_home, first, count, Modes::All),
        _ => return Err(USAGE.into()),
    };
    let number = |text: &String| text.parse::<u32>().map(u64::from).map_err(|error| format!("{text}: {error}"));
    let seeds = number(first)?..number(first)? + number(count)?;
    // The VMs run in another folder.
    let (davit, java_home) = (path::absolute(davit)?, path::absolute(java_home)?);
    let folder = tempfile::Builder::new().prefix("differential").tempdir()?;
    let outcome = check(folder.path(), &davit, &java_home, seeds, modes);
    if let Ok(true) = outcome {
        return Ok(ExitCode::SUCCESS);
    }
    println!("The programs are in {}", folder.keep().display());
    outcome.map(|_| ExitCode::FAILURE)
}

/// Whether all the seeds agree.
fn check(
    folder: &Path,
    davit: &Path,
    java_home: &Path,
    seeds: Range<u64>,
    modes: Modes,
) -> Result<bool, Box<dyn Error>> {
    let mut tester = Tester::new(folder, java_home, || {
        let mut command = Command::new(davit);
        command.env("JAVA_HOME", java_home);
        command
    })?;
    let (mut differing, mut optimized) = (BTreeSet::new(), Vec::new());
    for start in seeds.clone().step_by(BATCH as usize) {
        let end = seeds.end.min(start + BATCH);
        let mut runs = tester.check(start..end, modes)?;
        // The warm runs would replace the programs that are to be kept.
        if runs.iter().all(|run| run.difference.is_none()) {
            runs.extend(tester.check_warm(start..end)?);
        }
        for run in runs {
            if run.difference.is_some() {
                println!("{run}");
                differing.insert(run.seed);
            } else {
                optimized.extend(run.optimized_methods);
            }
        }
        if end == seeds.end || (end - seeds.start).is_multiple_of(PROGRESS) {
            println!(
                "seeds {}..{end}: {} differ; {} of {} optimizing runs reached tier 4, with {} methods",
                seeds.start,
                differing.len(),
                optimized.iter().filter(|&&methods| methods > 0).count(),
                optimized.len(),
                optimized.iter().sum::<usize>()
            );
        }
    }
    if !differing.is_empty() {
        println!("seeds that differ: {differing:?}");
    }
    Ok(differing.is_empty())
}
