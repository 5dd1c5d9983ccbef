//! What a whole process costs.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

pub struct Sample {
    pub output: Vec<u8>,
    /// Wall seconds, CPU seconds, and peak resident megabytes.
    pub costs: [f64; 3],
}

#[expect(clippy::zombie_processes, reason = "wait4 reaps the child, and also tells what it cost")]
pub fn measure(command: &mut Command) -> Sample {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut output = Vec::new();
    child.stdout.take().unwrap().read_to_end(&mut output).unwrap();
    let mut status = 0;
    // SAFETY: all zeroes is a valid `rusage`, and nothing else waits for this child.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0, "{command:?} failed");
    let cpu = [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum();
    let units_per_megabyte = if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 };
    Sample { output, costs: [start.elapsed().as_secs_f64(), cpu, usage.ru_maxrss as f64 / units_per_megabyte] }
}

pub fn median_costs(samples: &[Sample]) -> [f64; 3] {
    [0, 1, 2].map(|kind| {
        let mut costs: Vec<f64> = samples.iter().map(|sample| sample.costs[kind]).collect();
        costs.sort_by(f64::total_cmp);
        costs[costs.len() / 2]
    })
}
