use davit_flags::{FLAGS, MemoryLimits, Options, Origin};

fn parse(line: &str) -> Options {
    Options::parse(line.split(' ')).unwrap()
}

fn read(options: &Options, name: &str) -> (String, Origin) {
    let setting = options.settings(17).into_iter().find(|setting| setting.name == name).unwrap();
    (setting.value, setting.origin)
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
        "-XX:G1HeapRegionSize=large",
        "-Xlog:gc:gc.log::filecount=many",
        "--explain",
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
fn meaningless_options_are_read_back_as_given() {
    let options = parse("-server -XX:+UseG1GC -Xshare:off -XX:G1HeapRegionSize=16m -XX:+UseConcMarkSweepGC");
    let read =
        ["UseG1GC", "G1HeapRegionSize", "UseConcMarkSweepGC", "MaxHeapFreeRatio"].map(|name| read(&options, name));
    let origins = [Origin::CommandLine, Origin::CommandLine, Origin::CommandLine, Origin::Default];
    assert_eq!(read.each_ref().map(|it| it.1), origins);
    assert_eq!(read.map(|it| it.0)[..3], ["true", "16777216", "true"]);
    assert_eq!(options.warnings().count(), 0);
    assert!(!parse("-XX:+Nonsense -Xint -XX:+IgnoreUnrecognizedVMOptions").flags.use_compiler);
}

#[test]
fn what_is_not_provided_warns_once_and_reads_back_the_truth() {
    let options =
        parse("-XX:-UseCompressedOops -XX:-UseCompressedOops -XX:ObjectAlignmentInBytes=8 -XX:+PerfDataSaveToFile");
    let warnings = [
        "PerfDataSaveToFile has no effect, since Davit does not save its performance counters",
        "UseCompressedOops has no effect, since Davit has one layout of objects",
    ];
    assert_eq!(options.warnings().collect::<Vec<_>>(), warnings);
    assert_eq!(read(&options, "UseCompressedOops"), ("true".into(), Origin::Default));
}

#[test]
fn a_flag_that_the_jdk_lacks_is_listed_only_if_given() {
    let is_listed = |line, release| parse(line).settings(release).iter().any(|setting| setting.name == "LockingMode");
    assert_eq!([is_listed("-server", 25), is_listed("-server", 17)], [true, false]);
    assert!(is_listed("-XX:LockingMode=2", 17));
}

#[test]
fn no_flag_is_in_two_classes() {
    let names: Vec<_> = Options::default().settings(17).into_iter().map(|setting| setting.name).collect();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
    let mut meaningless = include_str!("../src/meaningless_flags.txt").split([' ', '=', '\n']);
    assert_eq!(meaningless.find(|word| FLAGS.iter().any(|flag| flag.name == *word)), None);
}

#[test]
fn only_manageable_flags_change_and_only_to_good_values() {
    let options = Options::default();
    options.manage("HeapDumpGzipLevel", "3").unwrap();
    assert_eq!(
        options.manage("HeapDumpGzipLevel", "10").unwrap_err(),
        "HeapDumpGzipLevel takes a whole number from 0 to 9"
    );
    assert_eq!(read(&options, "HeapDumpGzipLevel"), ("3".into(), Origin::Management));
    options.manage("MinHeapFreeRatio", "20").unwrap();
    assert_eq!(read(&options, "MinHeapFreeRatio"), ("20".into(), Origin::Management));
    assert!(options.manage("MaxHeapSize", "1g").is_err() && options.manage("UseG1GC", "true").is_err());
}

#[test]
fn module_options_become_numbered_properties() {
    let options = parse("--add-opens=a/b=c -Dx=1=2 -Dy --add-opens=d/e=f");
    let values =
        ["jdk.module.addopens.0", "jdk.module.addopens.1", "x", "y"].map(|name| options.property(name).unwrap());
    assert_eq!(values, ["a/b=c", "d/e=f", "1=2", ""]);
}

#[test]
fn those_properties_cannot_be_set_directly() {
    let options = parse("-Djdk.module.addopens.0=a/b=c");
    assert_eq!(options.property("jdk.module.addopens.0"), None);
    assert_eq!(options.warnings().collect::<Vec<_>>(), ["-Djdk.module.addopens.0 is ignored; use --add-opens"]);
}

#[test]
fn the_most_specific_assertion_rule_wins() {
    let options = parse("-ea:a.b.C -da:a.b... -ea:a... -ea:...");
    let enabled = ["a.b.C", "a.b.c.D", "a.E", "ab.F", "G"].map(|class| options.assertions_enabled(class, false));
    assert_eq!(enabled, [true, false, true, false, true]);
    assert!(!parse("-ea").assertions_enabled("java.lang.String", true));
}

/// The largest heap in megabytes, and whether there is a warning.
fn heap(line: &str, memory: usize, reservable: usize) -> (usize, bool) {
    let mut options = parse(line);
    let warning = options.choose_sizes(MemoryLimits { memory: memory << 20, reservable, quickest_heap: 20 << 30 });
    (options.flags.max_heap_size >> 20, warning.is_some())
}

#[test]
fn the_default_heap_follows_memory() {
    let heap = |line, memory| heap(line, memory, usize::MAX).0;
    assert_eq!([128, 400, 4096, 1 << 20].map(|memory| heap("-server", memory)), [64, 126, 1024, 20 << 10]);
    assert_eq!(heap("-XX:MaxRAMPercentage=75", 1024), 768);
    assert_eq!(heap("-XX:MaxRAMFraction=2", 1024), 512);
    assert_eq!(heap("-XX:MaxRAMPercentage=75 -XX:MaxRAMFraction=2", 1024), 768);
}

#[test]
fn a_large_heap_gets_the_least_alignment_that_reaches_it() {
    let alignment = |line| {
        let mut options = parse(line);
        options.choose_sizes(MemoryLimits { memory: 1 << 40, reservable: usize::MAX, quickest_heap: 20 << 30 });
        options.flags.object_alignment_in_bytes
    };
    let lines = ["-server", "-Xmx32g", "-Xmx33g", "-XX:MaxRAMPercentage=75", "-Xmx1g -XX:ObjectAlignmentInBytes=64"];
    assert_eq!(lines.map(alignment), [8, 8, 16, 32, 64]);
}

#[test]
fn the_heap_fits_what_can_be_reserved() {
    assert_eq!(heap("-server", 64 << 10, 8 << 30), (4096, false));
    assert_eq!(heap("-Xmx1g", 64 << 10, 2 << 30), (1024, false));
    assert_eq!(heap("-Xmx4g", 64 << 10, 2 << 30), (1280, true));
}
