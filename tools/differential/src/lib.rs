//! Makes random Java programs from seeds, and compares HotSpot's results with Davit's in every tier and stress mode, and
//! with code from the cache.

mod generator;
mod modes;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::modes::{COMMON, HOTSPOT, MODES, STAGES, WARM, WARM_ROUNDS};
use crate::worker::{Reply, Worker};

macro_rules! java_files {
    ($($name:ident)*) => {
        [$((concat!(stringify!($name), ".java"), include_str!(concat!("../java/", stringify!($name), ".java")))),*]
    };
}

const JAVA_FILES: [(&str, &str); 8] =
    java_files!(Adapters Digests Driver Javac OldClasses Plugins Program ProgramLoader);

/// The most lines of a crash report that are shown.
const REPORT_LINES: usize = 12;

/// Which modes a seed runs in.
#[derive(Clone, Copy)]
pub enum Modes {
    /// One, which the seed decides.
    InTurn,
    All,
}

/// One program's run in one mode.
pub struct Run {
    pub seed: u64,
    /// How to repeat it.
    command: String,
    /// How many of the program's methods got optimized code, in the modes that make sure of that. In a warm run, only code
    /// from the cache counts.
    pub optimized_methods: Option<usize>,
    pub difference: Option<String>,
}

impl Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some(difference) = &self.difference else { return write!(out, "seed {} agrees", self.seed) };
        write!(out, "seed {} differs: {difference}\n  to run it again: {}", self.seed, self.command)
    }
}

pub struct Tester {
    folder: PathBuf,
    javac: Worker,
    hotspot: Worker,
    /// One for each mode.
    davits: Vec<Worker>,
    warm: Worker,
}

impl Tester {
    /// Works in `folder`, where it keeps the programs that differ. `davit` makes the command that runs Davit.
    pub fn new(folder: &Path, java_home: &Path, davit: impl Fn() -> Command) -> io::Result<Self> {
        let worker = |mut vm: Command, arguments: &str| {
            vm.current_dir(folder).args(arguments.split_whitespace());
            Worker::new(vm)
        };
        let java = || Command::new(java_home.join("bin/java"));
        let mut tester = Self {
            folder: folder.into(),
            javac: worker(java(), "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xms128m Javac.java"),
            hotspot: worker(java(), &format!("{HOTSPOT} -cp . Driver")),
            davits: MODES.iter().map(|mode| worker(davit(), &format!("{} @options Driver", mode.options))).collect(),
            warm: worker(davit(), &format!("{WARM} Driver")),
        };
        fs::write(folder.join("options"), format!("{COMMON} -cp .\n"))?;
        tester.compile("-Xlint:all -Werror", JAVA_FILES.map(|(name, text)| (name.into(), text.into())))?;
        Ok(tester)
    }

    fn compile(&mut self, options: &str, files: impl IntoIterator<Item = (String, String)>) -> io::Result<()> {
        let mut arguments = format!("{options} -proc:none -cp .");
        for (name, text) in files {
            fs::write(self.folder.join(&name), text)?;
            arguments += &format!(" {name}");
        }
        match self.javac.ask(&arguments)? {
            Reply { answer: Ok(status), .. } if status == "0" => Ok(()),
            Reply { log, .. } => Err(io::Error::other(format!("javac failed:\n{}", log.join("\n")))),
        }
    }

    fn compile_programs(&mut self, seeds: Range<u64>, is_edited: bool) -> io::Result<()> {
        let source = |seed| (generator::class_name(seed) + ".java", generator::source(seed, is_edited));
        self.compile("-nowarn", seeds.map(source))
    }

    fn expected(&mut self, request: &str) -> io::Result<String> {
        let Reply { answer, log } = self.hotspot.ask(request)?;
        answer.map_err(|end| io::Error::other(format!("{request} on HotSpot: {end}\n{}", log.join("\n"))))
    }

    /// Compiles the seeds' programs together, and runs each. An error is a fault of the tester, not of Davit.
    pub fn check(&mut self, seeds: Range<u64>, modes: Modes) -> io::Result<Vec<Run>> {
        self.compile_programs(seeds.clone(), false)?;
        let mut runs = Vec::new();
        for seed in seeds {
            let name = generator::class_name(seed);
            let expected = self.expected(&name)?;
            for mode in (0..MODES.len()).filter(|&mode| matches!(modes, Modes::All) || mode == modes::mode_of(seed)) {
                let (difference, log) = compare(&mut self.davits[mode], &name, &expected)?;
                let optimized_methods = MODES[mode].optimizes.then(|| optimized_methods(&log, &name));
                let command = format!("echo {name} | davit {} @options Driver", MODES[mode].options);
                runs.push(Run { seed, command, optimized_methods, difference });
            }
        }
        self.remove_agreeing_programs(&runs)?;
        Ok(runs)
    }

    /// Runs the programs in one VM after another, with one cache. It stops at the first VM in which any differs, and leaves
    /// the programs and the cache as they are then.
    pub fn check_warm(&mut self, seeds: Range<u64>) -> io::Result<Vec<Run>> {
        _ = fs::remove_dir_all(self.folder.join("cache"));
        let (mut runs, mut answers) = (Vec::new(), BTreeMap::new());
        for (index, stage) in STAGES.iter().enumerate() {
            if index == 0 || stage.is_edited {
                self.compile_programs(seeds.clone(), stage.is_edited)?;
                answers.clear();
            }
            for seed in seeds.clone() {
                let name = generator::class_name(seed);
                let request = format!("{name} {WARM_ROUNDS} {}", stage.setting);
                if !answers.contains_key(&request) {
                    answers.insert(request.clone(), self.expected(&request)?);
                }
                let (difference, log) = compare(&mut self.warm, &request, &answers[&request])?;
                let optimized_methods = (index == 1).then(|| reused_methods(&log, &name));
                let command = format!("echo {request} | davit {WARM} Driver");
                runs.push(Run { seed, command, optimized_methods, difference });
            }
            self.warm.finish()?;
            if runs.iter().any(|run| run.difference.is_some()) {
                break;
            }
        }
        self.remove_agreeing_programs(&runs)?;
        Ok(runs)
    }

    fn remove_agreeing_programs(&self, runs: &[Run]) -> io::Result<()> {
        let agrees = |&seed: &u64| runs.iter().all(|run| run.seed != seed || run.difference.is_none());
        let names: BTreeSet<_> = runs.iter().map(|run| run.seed).filter(agrees).map(generator::class_name).collect();
        for file in self.folder.read_dir()? {
            let file = file?;
            if file.file_name().to_string_lossy().split(['.', '$']).next().is_some_and(|name| names.contains(name)) {
                fs::remove_file(file.path())?;
            }
        }
        Ok(())
    }
}

/// How Davit's answer differs, if it does, and what it has logged.
fn compare(davit: &mut Worker, request: &str, expected: &str) -> io::Result<(Option<String>, Vec<String>)> {
    let Reply { answer, log } = davit.ask(request)?;
    let report = log.iter().filter(|line| !line.contains(" bytes)   ") && !line.contains("[cache")).take(REPORT_LINES);
    let difference = match answer {
        Ok(answer) if answer == expected => None,
        Ok(answer) => Some(format!("HotSpot gave {expected}, and Davit {answer}")),
        Err(end) => Some(report.fold(end, |report, line| report + "\n  " + line)),
    };
    if difference.is_some() {
        // The fault may have damaged the heap, for which a later seed must not be blamed.
        davit.restart();
    }
    Ok((difference, log))
}

fn reused_methods(log: &[String], class: &str) -> usize {
    let reused = log.iter().filter(|line| line.ends_with(": reused"));
    let methods = reused.filter_map(|line| line.split_once(&format!("] {class}"))?.1.split_once(": optimizing code"));
    methods.map(|(method, _)| method).collect::<BTreeSet<_>>().len()
}

/// Under `-Xbatch` a thread waits for the code that it has asked for, and so runs it.
fn optimized_methods(log: &[String], class: &str) -> usize {
    let prefix = format!(" 4       {class}");
    let installed = log.iter().filter(|line| line.contains("bytes of code"));
    installed.filter_map(|line| line.split_once(&prefix)?.1.split(' ').next()).collect::<BTreeSet<_>>().len()
}
