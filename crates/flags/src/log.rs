//! `-Xlog:selectors:output:decorators:rotation`. Selectors and decorators that Davit has no use for select and add
//! nothing.

use std::path::PathBuf;

use crate::value::parse_size;

/// What the VM can log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Gc,
    Safepoint,
    ClassLoad,
    ClassInit,
    ClassUnload,
    /// What `-XX:StartFlightRecording` has started. It goes to standard output unless it is turned off.
    RecorderStartup,
    /// What is taken from the cache, and why something is not.
    Cache,
}

impl Topic {
    pub const ALL: [Self; 7] = [
        Self::Gc,
        Self::Safepoint,
        Self::ClassLoad,
        Self::ClassInit,
        Self::ClassUnload,
        Self::RecorderStartup,
        Self::Cache,
    ];

    /// HotSpot's tags for the topic, separated by commas.
    pub fn tags(self) -> &'static str {
        ["gc", "safepoint", "class,load", "class,init", "class,unload", "jfr,startup", "cache"][self as usize]
    }

    /// Whether a selector such as `class+load` or `class*` covers the topic.
    fn is_selected_by(self, selector: &str) -> bool {
        let wanted = selector.trim_end_matches('*').split('+');
        let has_all = wanted.clone().all(|wanted| self.tags().split(',').any(|tag| tag == wanted));
        selector == "all" || has_all && (selector.ends_with('*') || wanted.count() == self.tags().split(',').count())
    }
}

/// What a line of the log may start with, in the order in which it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decoration {
    Time,
    Uptime,
    TimeMillis,
    UptimeMillis,
    Pid,
    Level,
    Tags,
}

const DECORATIONS: [(Decoration, &[&str]); 7] = [
    (Decoration::Time, &["time", "t", "utctime", "utc"]),
    (Decoration::Uptime, &["uptime", "u"]),
    (Decoration::TimeMillis, &["timemillis", "tm"]),
    (Decoration::UptimeMillis, &["uptimemillis", "um"]),
    (Decoration::Pid, &["pid", "p"]),
    (Decoration::Level, &["level", "l"]),
    (Decoration::Tags, &["tags", "tg"]),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogOutput {
    Stdout,
    Stderr,
    /// In the name, `%p` stands for the process's number and `%t` for the time of the start.
    File(PathBuf),
}

/// One output, and what goes there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogRequest {
    pub output: LogOutput,
    pub topics: Vec<Topic>,
    pub decorations: Vec<Decoration>,
    pub rotation: Rotation,
}

/// When a log file is rotated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rotation {
    /// How many older files are kept. With none, the file is overwritten at the start and then only grows.
    pub file_count: u32,
    /// In bytes; zero sets no limit.
    pub file_size: u64,
}

const MAX_FILE_COUNT: u32 = 1000;

impl LogRequest {
    pub fn new(output: LogOutput) -> Self {
        let decorations = vec![Decoration::Uptime, Decoration::Level, Decoration::Tags];
        let topics = if output == LogOutput::Stdout { vec![Topic::RecorderStartup] } else { Vec::new() };
        Self { output, topics, decorations, rotation: Rotation { file_count: 5, file_size: 20 << 20 } }
    }
}

/// Applies what follows `-Xlog:`, or says what was expected.
pub(crate) fn configure(requests: &mut Vec<LogRequest>, setting: &str) -> Result<(), String> {
    if setting == "disable" {
        *requests = vec![LogRequest { topics: Vec::new(), ..LogRequest::new(LogOutput::Stdout) }];
        return Ok(());
    }
    let mut is_quoted = false;
    let parts = setting.split(|letter| {
        is_quoted ^= letter == '"';
        letter == ':' && !is_quoted
    });
    let mut parts = parts.map(|part| Some(part).filter(|part| !part.is_empty()));
    let [selectors, output, decorators, rotation] = [(); 4].map(|()| parts.next().flatten());
    let output = match output.unwrap_or("stdout") {
        "stdout" => LogOutput::Stdout,
        "stderr" => LogOutput::Stderr,
        file => LogOutput::File(file.strip_prefix("file=").unwrap_or(file).trim_matches('"').into()),
    };
    select(requests, output.clone(), selectors.unwrap_or("all"));
    let request = request_for(requests, output);
    if let Some(decorators) = decorators {
        let is_named = |names: &[&str]| decorators.split(',').any(|name| names.contains(&name));
        request.decorations = DECORATIONS.iter().filter(|(_, names)| is_named(names)).map(|row| row.0).collect();
    }
    for option in rotation.unwrap_or_default().split(',') {
        match option.split_once('=') {
            Some(("filecount", count)) => {
                let count = count.parse().ok().filter(|&count| count <= MAX_FILE_COUNT);
                request.rotation.file_count = count.ok_or(format!("a filecount from 0 to {MAX_FILE_COUNT}"))?;
            }
            Some(("filesize", size)) => {
                request.rotation.file_size = parse_size(size).ok_or("a filesize such as 20m")?
            }
            _ => {}
        }
    }
    Ok(())
}

/// Adds topics to an output, or takes them from it.
pub(crate) fn select(requests: &mut Vec<LogRequest>, output: LogOutput, selectors: &str) {
    let request = request_for(requests, output);
    for selector in selectors.split(',') {
        let (selector, level) = selector.split_once('=').unwrap_or((selector, "info"));
        request.topics.retain(|topic| !topic.is_selected_by(selector));
        if ["info", "debug", "trace"].contains(&level) {
            request.topics.extend(Topic::ALL.into_iter().filter(|topic| topic.is_selected_by(selector)));
        }
    }
}

fn request_for(requests: &mut Vec<LogRequest>, output: LogOutput) -> &mut LogRequest {
    let index = requests.iter().position(|request| request.output == output).unwrap_or(requests.len());
    if index == requests.len() {
        requests.push(LogRequest::new(output));
    }
    &mut requests[index]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configured(settings: &[&str]) -> Vec<LogRequest> {
        let mut requests = Vec::new();
        for setting in settings {
            configure(&mut requests, setting).unwrap();
        }
        requests
    }

    #[test]
    fn selectors_add_and_remove_topics() {
        let topics = |settings| configured(settings).remove(0).topics;
        assert_eq!(topics(&["gc*,safepoint"]), [Topic::RecorderStartup, Topic::Gc, Topic::Safepoint]);
        assert_eq!(topics(&["class*=debug", "init+class=off,jfr*=error"]), [Topic::ClassLoad, Topic::ClassUnload]);
        assert_eq!(topics(&["class", "gc+heap", "all=warning"]), []);
        assert_eq!(topics(&["gc", "disable"]), []);
    }

    #[test]
    fn outputs_have_their_own_decorations() {
        let requests = configured(&["gc:file=\"g:c.log\":tags,time:filecount=3,filesize=1k", "gc::none"]);
        assert_eq!(requests[0].output, LogOutput::File("g:c.log".into()));
        assert_eq!(requests[0].rotation, Rotation { file_count: 3, file_size: 1024 });
        assert_eq!(requests[0].decorations, [Decoration::Time, Decoration::Tags]);
        assert_eq!((&requests[1].output, requests[1].decorations.len()), (&LogOutput::Stdout, 0));
    }
}
