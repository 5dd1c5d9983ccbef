//! Times jobs on Davit and on HotSpot by turns.
//!
//! `cargo bench --bench versus_hotspot -- [--set=SET] [NAME...] [--runs=N] [--warm] [--davit=OPTION]... [--hotspot=OPTION]...`
//!
//! Each run of Davit has an empty cache. With `--warm` it has the cache of two earlier runs, and HotSpot has an archive from
//! a training run: AppCDS, or on JDK 25 the AOT cache.
//!
//! | Set | Jobs | The time is that of |
//! | --- | --- | --- |
//! | `programs`, the default | `programs/`, and from JDK 21 on `programs-21/` | The process |
//! | `applications` | `applications/`, on the Debian packages that each `arguments` file names | The process |
//! | `steady` | The same, repeated in one VM for a minute | A late round |
//! | `idioms` | Each method of `idioms/java17`, or on JDK 25 of `idioms/java25` | A late round |
//! | `intrinsics` | Each method of `idioms/intrinsics`, which needs JDK 25 | A late round |

#[path = "support/comparison.rs"]
mod comparison;
mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use comparison::{Comparison, benches, entries_of};
use support::{Sample, measure};

const STEADY_SECONDS: &str = "60";
const IDIOM_SECONDS: &str = "2";

fn main() {
    let mut comparison = Comparison::begin();
    match comparison.values("--set=").pop().unwrap_or("programs") {
        "programs" => programs(&mut comparison),
        "applications" => applications(&mut comparison, false),
        "steady" => applications(&mut comparison, true),
        "idioms" if comparison.is_on_release(25) => {
            idioms(&mut comparison, "java25", &["--add-modules=jdk.incubator.vector"])
        }
        "idioms" => idioms(&mut comparison, "java17", &[]),
        "intrinsics" => idioms(&mut comparison, "intrinsics", &[]),
        other => panic!("there is no set {other}"),
    }
    comparison.end();
}

fn name_of(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

/// Runs `support/Rounds.java`, and takes the time that it prints last for the wall time.
fn measure_rounds(vm: &mut Command) -> Sample {
    let Sample { output, costs: [_, cpu, memory] } = measure(vm);
    let output = String::from_utf8(output).unwrap();
    let (output, seconds) = output.trim_end().rsplit_once('\n').unwrap();
    Sample { output: output.into(), costs: [seconds.parse().unwrap(), cpu, memory] }
}

fn programs(comparison: &mut Comparison) {
    let folders = ["programs"].into_iter().chain((!comparison.is_on_release(17)).then_some("programs-21"));
    let sources: Vec<_> = folders.flat_map(|name| entries_of(&benches().join(name))).collect();
    let classes = comparison.compile("programs", &["-Werror"], &sources);
    for name in sources.iter().map(|source| name_of(source)) {
        if comparison.wants(name) {
            comparison.compare(name, |vm| measure(vm.arg("-cp").arg(&classes).arg(name)));
        }
    }
}

fn idioms(comparison: &mut Comparison, folder: &str, options: &[&str]) {
    let source = benches().join("idioms").join(folder).join("Idioms.java");
    let text = fs::read_to_string(&source).unwrap();
    let classes = comparison.compile(folder, options, &[source, benches().join("support/Rounds.java")]);
    for (name, _) in text.lines().filter_map(|line| line.trim().strip_prefix("static long ")?.split_once("()")) {
        if comparison.wants(name) {
            let arguments = ["Rounds", IDIOM_SECONDS, "Idioms", name];
            comparison.compare(name, |vm| measure_rounds(vm.args(options).arg("-cp").arg(&classes).args(arguments)));
        }
    }
}

/// A job's `arguments` has one in each line. They may name the job's `{dir}`, its `{classes}` and an empty `{tmp}`.
fn applications(comparison: &mut Comparison, is_steady: bool) {
    for folder in entries_of(&benches().join("applications")) {
        let (name, text) = (name_of(&folder), fs::read_to_string(folder.join("arguments")).unwrap());
        if !comparison.wants(name) || is_steady && text.contains("cannot be repeated") {
            continue;
        }
        let mut arguments: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        let class_path = arguments.iter().position(|&argument| argument == "-cp").map(|index| index + 1);
        let mut sources = entries_of(&folder);
        sources.retain(|source| source.extension().is_some_and(|extension| extension == "java"));
        sources.push(benches().join("support/Rounds.java"));
        let classes = comparison.compile(name, &["-cp", class_path.map_or("", |index| arguments[index])], &sources);
        if let Some(index) = class_path.filter(|_| is_steady) {
            let main_class = arguments[index + 1];
            arguments
                .splice(index + 1..=index + 1, ["-Drounds.folder={tmp}", "Rounds", STEADY_SECONDS, main_class, "main"]);
        }
        comparison.compare(name, |vm| {
            let scratch = tempfile::tempdir().unwrap();
            let places = [("{dir}", folder.as_path()), ("{classes}", &classes), ("{tmp}", scratch.path())];
            let fill = |argument: &&str| {
                places
                    .iter()
                    .fold(argument.to_string(), |text, (name, path)| text.replace(name, path.to_str().unwrap()))
            };
            vm.current_dir(&scratch).args(arguments.iter().map(fill));
            if is_steady { measure_rounds(vm) } else { measure(vm) }
        });
    }
}
