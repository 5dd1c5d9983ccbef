//! A long-lived process that answers one line at a time, so that a VM starts and warms up only once.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// An answer that takes longer counts as a hang.
const HANG: Duration = Duration::from_secs(120);

pub struct Worker {
    command: Command,
    process: Option<Process>,
}

struct Process {
    child: Child,
    lines: Receiver<String>,
}

pub struct Reply {
    /// The answer, or how the process ended without one.
    pub answer: Result<String, String>,
    /// All else that the process printed meanwhile.
    pub log: Vec<String>,
}

impl Process {
    fn start(command: &mut Command) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let child = command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn();
        // The command would keep the pipe open after the process has ended.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Ok(Self { child: child?, lines })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Worker {
    pub fn new(command: Command) -> Self {
        Self { command, process: None }
    }

    /// Starts the process if it is not running.
    pub fn ask(&mut self, request: &str) -> io::Result<Reply> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start(&mut self.command).map_err(|error| {
                io::Error::other(format!("cannot run {}: {error}", self.command.get_program().display()))
            })?,
        };
        // If the process has died, its last lines and its status say more than the broken pipe.
        _ = writeln!(process.child.stdin.as_ref().expect("it is piped"), "{request}");
        let (deadline, mut log) = (Instant::now() + HANG, Vec::new());
        let answer = loop {
            match process.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(line) => match line.strip_prefix("answer: ") {
                    Some(answer) => break Ok(answer.to_owned()),
                    None => log.push(line),
                },
                Err(RecvTimeoutError::Timeout) => break Err(format!("no answer in {} seconds", HANG.as_secs())),
                Err(RecvTimeoutError::Disconnected) => break Err(format!("ended with {}", process.child.wait()?)),
            }
        };
        self.process = answer.is_ok().then_some(process);
        Ok(Reply { answer, log })
    }

    /// Lets the process come to its own end.
    pub fn finish(&mut self) -> io::Result<()> {
        self.process.take().map_or(Ok(()), |mut process| process.child.wait().map(drop))
    }

    /// Ends the process, so that the next request gets a fresh one.
    pub fn restart(&mut self) {
        self.process = None;
    }
}
