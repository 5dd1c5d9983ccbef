//! The flags that steer the compilers and show their work, and a few seeds of the differential tester.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use davit_differential::{Modes, Tester};

use crate::support::{JAVA_HOME, Outcome, compile, davit, fresh_folder, jdk_tool, run};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| compile("tiers"));
static EXPECTED: LazyLock<String> = LazyLock::new(|| {
    let outcome = run(jdk_tool("java").arg("-cp").arg(&*CLASSES).arg("Main"));
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    outcome.errors
});

fn run_with(options: &[&str]) -> Outcome {
    run(davit().args(["-Xbatch", "-XX:+PrintCompilation"]).args(options).arg("-cp").arg(&*CLASSES).arg("Main"))
}

/// The levels at which a method is compiled, in order.
fn levels(method: &str, options: &[&str]) -> Vec<u32> {
    let outcome = run_with(options);
    assert_eq!((outcome.status, &outcome.errors), (Some(0), &*EXPECTED));
    let installed = outcome.output.lines().filter(|line| line.contains("bytes of code"));
    installed
        .filter_map(|line| line.split_once(&format!(" {method} "))?.0.split_whitespace().last()?.parse().ok())
        .collect()
}

#[test]
fn a_hot_method_and_a_hot_loop_pass_through_both_compilers() {
    assert_eq!(levels("Main::mix", &[]), [3, 4]);
    assert_eq!(levels("Main::main @", &[]), [3, 4]);
}

#[test]
fn flags_hold_a_method_in_a_lower_tier() {
    assert_eq!(levels("Main::mix", &["-Xint"]), []);
    assert_eq!(levels("Main::mix", &["-XX:TieredStopAtLevel=1"]), [1]);
    assert_eq!(levels("Main::mix", &["-XX:Tier4InvocationThreshold=1000000"]), [3]);
    assert_eq!(levels("Main::mix", &["-XX:CompileThresholdScaling=10000"]), []);
    assert_eq!(levels("Main::mix", &["-XX:CompileCommand=exclude,Main::mix"]), []);
    assert_eq!(levels("Main::mix", &["-XX:CompileCommand=compileonly,Main::main"]), []);
    assert_eq!(levels("Main::mix", &["-XX:CompileOnly=java/lang/String,Main.main"]), []);
    assert_eq!(levels("Main::mix", &["-XX:CompileCommand=CompileThresholdScaling,Main::mix,10000.0"]), []);
    assert_eq!(levels("Main::main @", &["-XX:-UseOnStackReplacement"]), []);
}

#[test]
fn flags_bring_a_method_to_a_tier_sooner() {
    assert_eq!(levels("Main::mix", &["-XX:-TieredCompilation"]), [4]);
    assert_eq!(levels("Main::main @", &["-XX:-TieredCompilation"]), [4]);
    let never = "-XX:CompileThresholdScaling=10000";
    assert_eq!(levels("Main::mix", &[never, "-XX:CompileCommand=CompileThresholdScaling,Main::mix,0.0001"]), [3, 4]);
    let by_calls_alone = "-XX:Tier4InvocationThreshold=1000000";
    assert_eq!(levels("Main::mix", &[by_calls_alone, "-XX:Tier4CompileThreshold=1000"]), [3, 4]);
}

#[test]
fn a_file_of_commands_may_have_comments_and_any_line_ends() {
    let file = fresh_folder("tiers-commands").join("my commands");
    fs::write(&file, "\u{feff}quiet\r\n\r\n# never\r\nexclude Main mix # this one\r\nexclude Main::main(I)\r\n")
        .unwrap();
    let option = format!("-XX:CompileCommandFile={}", file.display());
    assert_eq!(levels("Main::mix", &[&option]), []);
    assert_eq!(levels("Main::main @", &[&option]), [3, 4]);
}

#[test]
fn a_huge_method_is_compiled_only_if_asked() {
    let folder = fresh_folder("tiers-huge");
    let body = "x = x * 31 + 7;".repeat(1001);
    let main = "int x = 0; for (int i = 0; i < 6000; i++) x = step(x); System.out.println(x);";
    let source = format!(
        "class Huge {{ static int step(int x) {{ {body} return x; }} public static void main(String[] a) {{ {main} }} }}"
    );
    fs::write(folder.join("Huge.java"), source).unwrap();
    assert_eq!(run(jdk_tool("javac").current_dir(&folder).arg("Huge.java")).status, Some(0));
    let expected = (0..6000 * 1001).fold(0_i32, |x, _| x.wrapping_mul(31).wrapping_add(7));
    for (option, compilations) in [("-XX:+DontCompileHugeMethods", 0), ("-XX:-DontCompileHugeMethods", 2)] {
        let output =
            run(davit().current_dir(&folder).args(["-Xbatch", "-XX:+PrintCompilation", option, "Huge"])).output;
        let installed = output.lines().filter(|line| line.contains("Huge::step") && line.contains("bytes of code"));
        assert_eq!(installed.count(), compilations, "{option}");
        assert!(output.lines().any(|line| line == expected.to_string()), "{output}");
    }
}

#[test]
fn a_blackhole_keeps_its_arguments() {
    let allocates = |option| run(davit().args(["-Xbatch", option, "-cp"]).arg(&*CLASSES).arg("Sink")).output;
    let confirmation = "CompileCommand: blackhole Sink.consume bool blackhole = true";
    assert_eq!(allocates("-XX:CompileCommand=blackhole,Sink::consume"), format!("{confirmation}\ntrue\n"));
    assert_eq!(allocates("-XX:CompileCommand=quiet\nblackhole,Sink::consume"), "true\n");
    assert_eq!(allocates("-XX:CompileCommand=quiet"), "false\n");
}

#[test]
fn machine_code_is_printed_under_its_tier_and_entry() {
    let output = run_with(&["-XX:CompileCommand=print,Main::main"]).output;
    let listing = output.split_once("; Main::main, optimizing tier, entered at the loop at bytecode ").unwrap().1;
    assert!(listing.lines().nth(1).unwrap().starts_with("0000  "), "{listing}");
}

#[test]
fn a_dump_that_shows_nothing_says_why() {
    let options = ["--dump-clif=Main::nix", "--explain=Main::mix", "-XX:CompileThresholdScaling=10000"];
    let errors = run_with(&options).errors;
    assert!(errors.contains("--dump-clif=Main::nix: no loaded method matches"), "{errors}");
    let reason = errors.split_once("--explain=Main::mix: Main::mix was not compiled: it had ").unwrap().1;
    assert!(
        reason.ends_with(
            " calls and 0 loop iterations, and the baseline tier needs 2000000 calls or 70000000 loop iterations\n"
        ),
        "{reason}"
    );
    assert!(run_with(&["-Xint", "--dump-ssa=*"]).errors.contains("--dump-ssa=*: compilation is switched off"));
}

#[test]
fn inlining_is_reported_and_can_be_refused() {
    let verdict = |option| {
        let output = run_with(&["-XX:+PrintInlining", option]).output;
        let line = output.lines().rfind(|line| line.trim_start().starts_with('@') && line.contains("Main::mix"));
        line.unwrap().rsplit("   ").next().unwrap().to_owned()
    };
    assert_eq!(verdict("-XX:FreqInlineSize=325"), "hot");
    assert_eq!(verdict("-XX:FreqInlineSize=5"), "too much bytecode");
    assert_eq!(verdict("-XX:CompileCommand=dontinline,Main::mix"), "not to be inlined");
    assert_eq!(verdict("-XX:CompileCommand=inline,Main::mix"), "forced");
}

#[test]
fn a_disabled_pass_does_not_run_and_an_unknown_one_is_refused() {
    let runs_selects = |option| run_with(&["--dump-ssa=Main::mix", option]).errors.contains("; after selects");
    assert!(runs_selects("--disable-pass=unroll") && !runs_selects("--disable-pass=selects"));
    let refusal = run_with(&["--disable-pass=tidy"]);
    assert_eq!(refusal.status, Some(1));
    assert!(refusal.errors.contains("--disable-pass=tidy names no optional pass"), "{}", refusal.errors);
}

#[test]
fn dumped_clif_parses_and_leads_back_to_the_source() {
    let folder = fresh_folder("tiers-dumps");
    run_with(&["--dump-clif=Main::m*", &format!("--dump-dir={}", folder.display())]);
    let files = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    let texts = files.filter(|file| file.extension() == Some("clif".as_ref()));
    let dumps: Vec<_> = texts.map(|file| fs::read_to_string(file).unwrap()).collect();
    assert_eq!(dumps.len(), 4);
    for dump in &dumps {
        assert_eq!(cranelift_reader::parse_functions(dump).unwrap().len(), 1);
    }
    assert!(dumps.iter().any(|dump| dump.contains("; bci 2, line 4 in Main::mix")));
}

#[test]
fn a_full_code_cache_stops_nothing() {
    let mut javac = davit();
    javac.args(["-Xcomp", "-XX:ReservedCodeCacheSize=1m", "-m", "jdk.compiler/com.sun.tools.javac.Main", "-d"]);
    let folder = fresh_folder("tiers-full-cache");
    let outcome = run(javac.arg(&folder).arg(crate::support::sources("tiers/Main.java")));
    assert!(outcome.errors.contains("the code cache is full"), "{}", outcome.errors);
    assert_eq!(fs::read(folder.join("Main.class")).unwrap(), fs::read(CLASSES.join("Main.class")).unwrap());
}

#[test]
fn random_programs_give_hotspots_results_in_every_mode() {
    let folder = fresh_folder("tiers-differential");
    let mut tester = Tester::new(&folder, &JAVA_HOME, davit).unwrap_or_else(|error| panic!("{error}"));
    // This many seeds take one turn through the modes.
    for run in tester.check(0..16, Modes::InTurn).unwrap_or_else(|error| panic!("{error}")) {
        assert!(run.difference.is_none(), "{run}\nin {}", folder.display());
        assert_ne!(run.optimized_methods, Some(0), "seed {} never reached tier 4", run.seed);
    }
}

#[test]
fn random_programs_give_hotspots_results_warm_and_after_a_change() {
    let folder = fresh_folder("tiers-differential-warm");
    let mut tester = Tester::new(&folder, &JAVA_HOME, davit).unwrap_or_else(|error| panic!("{error}"));
    for run in tester.check_warm(0..2).unwrap_or_else(|error| panic!("{error}")) {
        assert!(run.difference.is_none(), "{run}\nin {}", folder.display());
        assert_ne!(run.optimized_methods, Some(0), "seed {} reused no optimized code", run.seed);
    }
}
