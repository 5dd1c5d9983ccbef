//! The VM's own output: warnings, and the lines that `-Xlog` and `-verbose` ask for, in HotSpot's format.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

pub use davit_flags::Topic;
use davit_flags::{Decoration, LogOutput, LogRequest};
use davit_loader::KlassRef;
use parking_lot::Mutex;

use crate::vm;

/// Writes a line to standard error. Where `eprintln!` would panic, as on a closed pipe or a full disk, the line is lost.
pub fn print_error(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}

struct Sink {
    is_on: [AtomicBool; Topic::ALL.len()],
    decorations: Vec<Decoration>,
    output: Mutex<Box<dyn Write + Send>>,
}

/// The first sink is standard output.
pub struct Log(Vec<Sink>);

impl Log {
    pub(crate) fn open(requests: &[LogRequest]) -> io::Result<Self> {
        let quiet = LogRequest::new(LogOutput::Stdout);
        let standard = requests.iter().find(|request| request.output == quiet.output).unwrap_or(&quiet);
        let others = requests.iter().filter(|request| request.output != quiet.output);
        [standard].into_iter().chain(others).map(Sink::open).collect::<Result<_, _>>().map(Self)
    }

    #[inline]
    pub fn is_on(&self, topic: Topic) -> bool {
        self.0.iter().any(|sink| sink.is_on[topic as usize].load(Relaxed))
    }

    /// Starts or stops logging a topic to standard output.
    pub fn switch(&self, topic: Topic, is_on: bool) {
        self.0[0].is_on[topic as usize].store(is_on, Relaxed);
    }

    pub fn class_loaded(&self, klass: KlassRef, source: impl Display) {
        self.write(Topic::ClassLoad, format_args!("{klass} source: {source}"));
    }

    /// Writes a line wherever the topic is wanted. An output that fails does not stop the program.
    pub fn write(&self, topic: Topic, message: impl Display) {
        for sink in self.0.iter().filter(|sink| sink.is_on[topic as usize].load(Relaxed)) {
            let decorations: String =
                sink.decorations.iter().map(|&each| format!("[{}]", decorate(each, topic))).collect();
            let line = format!("{decorations}{}{message}\n", if decorations.is_empty() { "" } else { " " });
            _ = sink.output.lock().write_all(line.as_bytes());
        }
    }
}

impl Sink {
    fn open(request: &LogRequest) -> io::Result<Self> {
        let output: Box<dyn Write + Send> = match &request.output {
            LogOutput::Stdout => Box::new(io::stdout()),
            LogOutput::Stderr => Box::new(io::stderr()),
            LogOutput::File(path) => {
                Box::new(File::options().create(true).append(true).open(path).map_err(|error| {
                    io::Error::new(error.kind(), format!("cannot open the log file {}: {error}", path.display()))
                })?)
            }
        };
        let is_on = Topic::ALL.map(|topic| request.topics.contains(&topic).into());
        Ok(Self { is_on, decorations: request.decorations.clone(), output: Mutex::new(output) })
    }
}

fn decorate(decoration: Decoration, topic: Topic) -> String {
    let (uptime, now) = (vm().started.elapsed(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
    match decoration {
        Decoration::Time => format!("{}.{:03}+0000", davit_platform::time::utc_text(now), now.subsec_millis()),
        Decoration::Uptime => format!("{:.3}s", uptime.as_secs_f64()),
        Decoration::TimeMillis => format!("{}ms", now.as_millis()),
        Decoration::UptimeMillis => format!("{}ms", uptime.as_millis()),
        Decoration::Pid => std::process::id().to_string(),
        Decoration::Level => "info".into(),
        Decoration::Tags => topic.tags().into(),
    }
}
