//! `-Xlog:selectors:output:decorators`. Selectors and decorators that Davit has no use for select and add nothing.

use std::path::PathBuf;

/// What the VM can log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Gc,
    ClassLoad,
    ClassInit,
    ClassUnload,
}

impl Topic {
    pub const ALL: [Self; 4] = [Self::Gc, Self::ClassLoad, Self::ClassInit, Self::ClassUnload];

    /// HotSpot's tags for the topic, separated by commas.
    pub fn tags(self) -> &'static str {
        ["gc", "class,load", "class,init", "class,unload"][self as usize]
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
    File(PathBuf),
}

/// One output, and what goes there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogRequest {
    pub output: LogOutput,
    pub topics: Vec<Topic>,
    pub decorations: Vec<Decoration>,
}

impl LogRequest {
    pub fn new(output: LogOutput) -> Self {
        Self { output, topics: Vec::new(), decorations: vec![Decoration::Uptime, Decoration::Level, Decoration::Tags] }
    }
}

/// Applies what follows `-Xlog:`.
pub(crate) fn configure(requests: &mut Vec<LogRequest>, setting: &str) {
    if setting == "disable" {
        return requests.clear();
    }
    let mut parts = setting.split(':').map(|part| Some(part).filter(|part| !part.is_empty()));
    let [selectors, output, decorators] = [(); 3].map(|()| parts.next().flatten());
    let output = match output.unwrap_or("stdout") {
        "stdout" => LogOutput::Stdout,
        "stderr" => LogOutput::Stderr,
        file => {
            let path = file.strip_prefix("file=").unwrap_or(file).trim_matches('"');
            LogOutput::File(path.replace("%p", &std::process::id().to_string()).into())
        }
    };
    let index = requests.iter().position(|request| request.output == output).unwrap_or_else(|| {
        requests.push(LogRequest::new(output));
        requests.len() - 1
    });
    let request = &mut requests[index];
    for selector in selectors.unwrap_or("all").split(',') {
        let (selector, level) = selector.split_once('=').unwrap_or((selector, "info"));
        request.topics.retain(|topic| !topic.is_selected_by(selector));
        if ["info", "debug", "trace"].contains(&level) {
            request.topics.extend(Topic::ALL.into_iter().filter(|topic| topic.is_selected_by(selector)));
        }
    }
    if let Some(decorators) = decorators {
        let is_named = |names: &[&str]| decorators.split(',').any(|name| names.contains(&name));
        request.decorations = DECORATIONS.iter().filter(|(_, names)| is_named(names)).map(|row| row.0).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configured(settings: &[&str]) -> Vec<LogRequest> {
        let mut requests = Vec::new();
        settings.iter().for_each(|setting| configure(&mut requests, setting));
        requests
    }

    #[test]
    fn selectors_add_and_remove_topics() {
        let topics = |settings| configured(settings).remove(0).topics;
        assert_eq!(topics(&["gc*,safepoint"]), [Topic::Gc]);
        assert_eq!(topics(&["class*=debug", "init+class=off"]), [Topic::ClassLoad, Topic::ClassUnload]);
        assert_eq!(topics(&["class", "gc+heap", "all=warning"]), []);
        assert_eq!(configured(&["gc", "disable"]), []);
    }

    #[test]
    fn outputs_have_their_own_decorations() {
        let requests = configured(&["gc:file=gc.log:tags,time:filecount=5", "gc::none"]);
        assert_eq!(requests[0].output, LogOutput::File("gc.log".into()));
        assert_eq!(requests[0].decorations, [Decoration::Time, Decoration::Tags]);
        assert_eq!((&requests[1].output, requests[1].decorations.len()), (&LogOutput::Stdout, 0));
    }
}
