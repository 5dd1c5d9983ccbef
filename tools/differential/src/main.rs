//! `differential DAVIT JAVA_HOME FIRST_SEED COUNT`

use std::path::Path;
use std::process::{Command, ExitCode};

use davit_differential::Tester;

/// How many programs share one run of each VM.
const BATCH: u64 = 50;

fn main() -> ExitCode {
    check_all().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn check_all() -> Result<(), String> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [davit, java_home, first, count] = &arguments[..] else {
        return Err("usage: differential DAVIT JAVA_HOME FIRST_SEED COUNT".into());
    };
    let number = |text: &String| text.parse::<u32>().map(u64::from).map_err(|error| format!("{text}: {error}"));
    let (first, end) = (number(first)?, number(first)? + number(count)?);
    let command = || {
        let mut command = Command::new(davit);
        command.env("JAVA_HOME", java_home);
        command
    };
    let tester = Tester { java_home: Path::new(java_home), davit: &command };
    for start in (first..end).step_by(BATCH as usize) {
        let seeds = start..end.min(start + BATCH);
        let counts = tester.check(seeds.clone())?;
        println!("seeds {seeds:?} agree; methods that ran in tier 4: {counts:?}");
        if counts.contains(&0) {
            return Err("a program never reached tier 4".into());
        }
    }
    Ok(())
}
