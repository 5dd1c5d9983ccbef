//! The lines that `-Xlog` and `-verbose` ask for, in HotSpot's format.
//!
//! It uses only the rest of `vm`: the flags and the console.

mod rotation;

use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

pub use davit_flags::Topic;
use davit_flags::{Decoration, LogOutput, LogRequest};
use davit_loader::KlassRef;
use parking_lot::Mutex;

use self::rotation::RotatingFile;
use crate::vm::console::Stream;
use crate::vm::vm;

enum Output {
    Stream(Stream),
    File(Mutex<RotatingFile>),
}

struct Sink {
    is_on: [AtomicBool; Topic::ALL.len()],
    decorations: Vec<Decoration>,
    output: Output,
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
            match &sink.output {
                Output::Stream(stream) => stream.write(line),
                Output::File(file) => _ = file.lock().write_line(&line),
            }
        }
    }
}

impl Sink {
    fn open(request: &LogRequest) -> io::Result<Self> {
        let output = match &request.output {
            LogOutput::Stdout => Output::Stream(Stream::Output),
            LogOutput::Stderr => Output::Stream(Stream::Error),
            LogOutput::File(template) => {
                let path = file_name(&template.to_string_lossy());
                let file = RotatingFile::open(path.clone(), request.rotation).map_err(|error| {
                    io::Error::new(error.kind(), format!("cannot open the log file {}: {error}", path.display()))
                })?;
                Output::File(Mutex::new(file))
            }
        };
        let is_on = Topic::ALL.map(|topic| request.topics.contains(&topic).into());
        Ok(Self { is_on, decorations: request.decorations.clone(), output })
    }
}

fn file_name(template: &str) -> PathBuf {
    let now = davit_platform::time::file_name_text(UNIX_EPOCH.elapsed().unwrap_or_default());
    template.replace("%p", &std::process::id().to_string()).replace("%t", &now).into()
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
