use davit_flags::{Flags, Options};

fn parse(line: &str) -> Options {
    Options::parse(line.split(' ')).unwrap()
}

fn refusal(line: &str) -> String {
    Options::parse(line.split(' ')).unwrap_err().to_string()
}

#[test]
fn sizes_take_either_letter_case_and_the_last_wins() {
    let flags = parse("-Xmx1g -Xmx64M -Xms0x10m -Xss2048K -XX:MaxMetaspaceSize=1G").flags;
    assert_eq!((flags.max_heap_size, flags.initial_heap_size), (64 << 20, 16 << 20));
    assert_eq!((flags.stack_size(), flags.max_metaspace_size), (2 << 20, 1 << 30));
}

#[test]
fn a_bad_value_names_the_flag_and_its_range() {
    let message = "Invalid option -XX:TieredStopAtLevel=5: TieredStopAtLevel takes a whole number from 0 to 4";
    assert_eq!(refusal("-XX:TieredStopAtLevel=5"), message);
    for option in [
        "-Xmx",
        "-Xmx1.5g",
        "-Xmx99999999999t",
        "-Xmxé",
        "-Xss1k",
        "--stress=cpu",
        "-XX:PrintGC",
        "-XX:+NewRatio",
        "--illegal-native-access=no",
    ] {
        assert!(refusal(option).starts_with(&format!("Invalid option {option}: ")), "{option}");
    }
    assert!(refusal("-Xms2g -Xmx1g").contains("larger value than the maximum"));
}

#[test]
fn a_misspelling_gets_a_suggestion() {
    assert_eq!(
        refusal("-XX:+PrintCompilaton"),
        "Unrecognized VM option 'PrintCompilaton'\nDid you mean 'PrintCompilation'?"
    );
    assert_eq!(refusal("--add-open=a/b=c"), "Unrecognized option: --add-open=a/b=c\nDid you mean '--add-opens'?");
    assert_eq!(refusal("-zzz"), "Unrecognized option: -zzz");
}

#[test]
fn meaningless_options_are_accepted() {
    assert!(
        parse("-server -XX:+UseG1GC -Xshare:off -XX:MaxGCPauseMillis=20 -XX:-OmitStackTraceInFastThrow")
            .given_flags
            .is_empty()
    );
    assert!(!parse("-XX:+Nonsense -Xint -XX:+IgnoreUnrecognizedVMOptions").flags.use_compiler);
}

#[test]
fn module_options_become_numbered_properties() {
    let options = parse("--add-opens=a/b=c -Dx=1=2 -Dy --add-opens=d/e=f");
    let values =
        ["jdk.module.addopens.0", "jdk.module.addopens.1", "x", "y"].map(|name| options.property(name).unwrap());
    assert_eq!(values, ["a/b=c", "d/e=f", "1=2", ""]);
}

#[test]
fn the_most_specific_assertion_rule_wins() {
    let options = parse("-ea:a.b.C -da:a.b... -ea:a... -ea:...");
    let enabled = ["a.b.C", "a.b.c.D", "a.E", "ab.F", "G"].map(|class| options.assertions_enabled(class, false));
    assert_eq!(enabled, [true, false, true, false, true]);
    assert!(!parse("-ea").assertions_enabled("java.lang.String", true));
}

#[test]
fn the_default_heap_follows_memory() {
    let heap = |mut flags: Flags, megabytes: usize| {
        flags.size_heap(megabytes << 20, 20 << 30);
        flags.max_heap_size >> 20
    };
    assert_eq!([128, 400, 4096, 1 << 20].map(|memory| heap(Flags::default(), memory)), [64, 126, 1024, 20 << 10]);
    assert_eq!(heap(parse("-XX:MaxRAMPercentage=75").flags, 1024), 768);
}
