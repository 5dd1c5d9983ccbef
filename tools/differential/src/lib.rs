//! Makes random Java programs from seeds, and compares HotSpot's results with Davit's in every tier and stress mode.

mod generator;
mod modes;
mod worker;

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::modes::{COMMON, HOTSPOT, MODES};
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
    pub options: &'static str,
    /// How many of the program's methods got optimized code, in the modes that make sure of that.
    pub optimized_methods: Option<usize>,
    pub difference: Option<String>,
}

impl Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some(difference) = &self.difference else { return write!(out, "seed {} agrees", self.seed) };
        let name = generator::class_name(self.seed);
        writeln!(out, "seed {} differs: {difference}", self.seed)?;
        write!(out, "  to run it again: echo {name} | davit {} @options Driver", self.options)
    }
}

pub struct Tester {
    folder: PathBuf,
    javac: Worker,
    hotspot: Worker,
    /// One for each mode.
    davits: Vec<Worker>,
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

    /// Compiles the seeds' programs together, and runs each. An error is a fault of the tester, not of Davit.
    pub fn check(&mut self, seeds: Range<u64>, modes: Modes) -> io::Result<Vec<Run>> {
        let sources = seeds.clone().map(|seed| (generator::class_name(seed) + ".java", generator::source(seed)));
        self.compile("-nowarn", sources)?;
        let (mut runs, mut agreeing) = (Vec::new(), BTreeSet::new());
        for seed in seeds {
            let Reply { answer, log } = self.hotspot.ask(&generator::class_name(seed))?;
            let expected =
                answer.map_err(|end| io::Error::other(format!("seed {seed} on HotSpot: {end}\n{}", log.join("\n"))))?;
            let first = runs.len();
            for mode in (0..MODES.len()).filter(|&mode| matches!(modes, Modes::All) || mode == modes::mode_of(seed)) {
                runs.push(self.run(seed, mode, &expected)?);
            }
            if runs[first..].iter().all(|run| run.difference.is_none()) {
                agreeing.insert(generator::class_name(seed));
            }
        }
        self.remove_programs(&agreeing)?;
        Ok(runs)
    }

    fn run(&mut self, seed: u64, mode: usize, expected: &str) -> io::Result<Run> {
        let name = generator::class_name(seed);
        let Reply { answer, log } = self.davits[mode].ask(&name)?;
        let (compilations, rest): (Vec<_>, Vec<_>) = log.iter().partition(|line| line.contains(" bytes)   "));
        let difference = match answer {
            Ok(answer) if answer == expected => None,
            Ok(answer) => Some(format!("HotSpot gave {expected}, and Davit {answer}")),
            Err(end) => Some(rest.iter().take(REPORT_LINES).fold(end, |report, line| report + "\n  " + line)),
        };
        if difference.is_some() {
            // The fault may have damaged the heap, for which a later seed must not be blamed.
            self.davits[mode].restart();
        }
        let optimized_methods = MODES[mode].optimizes.then(|| optimized_methods(&compilations, &name));
        Ok(Run { seed, options: MODES[mode].options, optimized_methods, difference })
    }

    fn remove_programs(&self, names: &BTreeSet<String>) -> io::Result<()> {
        for file in self.folder.read_dir()? {
            let file = file?;
            if file.file_name().to_string_lossy().split(['.', '$']).next().is_some_and(|name| names.contains(name)) {
                fs::remove_file(file.path())?;
            }
        }
        Ok(())
    }
}

/// Under `-Xbatch` a thread waits for the code that it has asked for, and so runs it.
fn optimized_methods(compilations: &[&String], class: &str) -> usize {
    let prefix = format!(" 4       {class}");
    let installed = compilations.iter().filter(|line| line.contains("bytes of code"));
    installed.filter_map(|line| line.split_once(&prefix)?.1.split(' ').next()).collect::<BTreeSet<_>>().len()
}
