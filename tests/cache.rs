//! The cache: what a second run reuses, and that nothing in it can change what a program does.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::support::{
    Outcome, assert_same, command, compile, davit, fresh_folder, has, is_aarch64, jdk_tool, run, succeed,
};

/// Hot methods: one that inlines `Step`, one that depends on nothing that changes, and one that depends on the heap's layout.
const INLINES: &str = "Main$Inlines::applyAsInt";
const INDEPENDENT: &str = "Main$Independent::applyAsInt";
const ALLOCATES: &str = "Main$Allocates::applyAsInt";

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| compile("cache"));
static EXPECTED: LazyLock<Outcome> = LazyLock::new(|| run(jdk_tool("java").arg("-cp").arg(&*CLASSES).arg("Main")));

/// A working folder with a copy of the classes, and a cache of its own.
struct Site {
    folder: PathBuf,
}

/// What `-Xlog:cache` has said.
struct Log(String);

impl Log {
    fn has_reused(&self, method: &str) -> bool {
        self.0.lines().any(|line| line.contains(&format!("{method}: optimizing")) && line.ends_with(": reused"))
    }

    #[track_caller]
    fn assert_has(&self, text: &str) {
        assert!(self.0.contains(text), "no {text:?} in\n{}", self.0);
    }
}

/// A word that starts with `$` sets a variable.
fn run_with(vm: &mut Command, arguments: &str) -> Outcome {
    let (variables, options): (Vec<_>, Vec<_>) = arguments.split(' ').partition(|word| word.starts_with('$'));
    run(vm.envs(variables.iter().map(|variable| variable[1..].split_once('=').unwrap())).args(options))
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    files
}

fn position(bytes: &[u8], part: &[u8]) -> Option<usize> {
    bytes.windows(part.len()).position(|window| window == part)
}

/// Changes a file and keeps its size and date.
fn edit(file: &Path, old: &str, new: &str) {
    let (mut bytes, date) = (fs::read(file).unwrap(), file.metadata().unwrap().modified().unwrap());
    let at = position(&bytes, old.as_bytes()).unwrap();
    bytes[at..][..old.len()].copy_from_slice(new.as_bytes());
    fs::write(file, bytes).unwrap();
    File::open(file).unwrap().set_modified(date).unwrap();
}

impl Site {
    fn new(name: &str) -> Self {
        let folder = fresh_folder(&format!("cache-{name}"));
        for file in files_in(&CLASSES) {
            fs::copy(&file, folder.join(file.file_name().unwrap())).unwrap();
        }
        Self { folder }
    }

    /// One in which `Main` has run.
    fn warm(name: &str) -> Self {
        let site = Self::new(name);
        site.run_main();
        site
    }

    fn cache(&self) -> PathBuf {
        self.folder.join("my cache")
    }

    /// Under `-Xbatch` each run compiles and restores the same methods.
    fn davit(&self) -> Command {
        let mut command = davit();
        command.current_dir(&self.folder).args(["-Xbatch", "--cache-dir=my cache"]);
        command
    }

    fn run(&self, arguments: &str) -> (Outcome, Log) {
        let outcome = run_with(self.davit().arg("-Xlog:cache:file=log::filecount=0"), arguments);
        (outcome, Log(fs::read_to_string(self.folder.join("log")).unwrap()))
    }

    #[track_caller]
    fn run_main(&self) -> Log {
        let (outcome, log) = self.run("Main");
        assert_eq!(outcome, *EXPECTED);
        log
    }

    #[track_caller]
    fn compare(&self, arguments: &str) -> (Outcome, Log) {
        let (outcome, log) = self.run(arguments);
        assert_same(&outcome, &run_with(jdk_tool("java").current_dir(&self.folder), arguments));
        (outcome, log)
    }

    fn start(&self, arguments: &[&str]) -> Child {
        self.davit().args(arguments).stdout(Stdio::null()).spawn().unwrap()
    }

    fn jar(&self, arguments: &str) {
        succeed(jdk_tool("jar").current_dir(&self.folder).args(arguments.split(' ')));
    }
}

#[test]
fn a_second_run_reuses_code() {
    let site = Site::new("reuse");
    assert!(!site.run_main().has_reused(INLINES));
    let log = site.run_main();
    for method in [INLINES, ALLOCATES, "Step::applyAsInt", "Proxy0::applyAsInt"] {
        assert!(log.has_reused(method), "{method}\n{}", log.0);
    }
    log.assert_has("module graph: reused");
}

#[test]
fn a_new_program_reuses_code_of_the_jdk() {
    let site = Site::new("new-program");
    site.compare("Modules");
    let log = site.run_main();
    log.assert_has("with 0 records of this program");
    assert!(log.0.lines().any(|line| line.contains("java.lang.String::") && line.ends_with(": reused")), "{}", log.0);
}

#[test]
fn a_class_that_is_loaded_again_reuses_code_of_the_same_run() {
    let (_, log) = Site::new("reload").compare("Reloads");
    assert!(log.has_reused("Step::applyAsInt"), "{}", log.0);
}

#[test]
fn stored_code_does_not_intern_a_text_before_the_program() {
    let site = Site::new("intern");
    assert_eq!(site.compare("Interns").0.output, "true\n10000\n");
    site.compare("Interns").1.assert_has("Interns::name: baseline code, version 0: not reused: constant");
}

#[test]
fn other_bytes_of_the_same_size_and_date_lose_only_the_code_that_depends_on_them() {
    let site = Site::warm("other-bytes");
    edit(&site.folder.join("Step.class"), "STEP", "SKIP");
    let (outcome, log) = site.compare("Main");
    assert_ne!(outcome, *EXPECTED);
    assert!(log.has_reused(INDEPENDENT) && !log.has_reused(INLINES), "{}", log.0);
    log.assert_has(&format!("{INLINES}: optimizing code, version 0: not reused: Step has changed"));
}

#[test]
fn a_rebuilt_jar_or_module_keeps_the_code_of_its_other_classes() {
    let site = Site::new("rebuilt-jar");
    let classes = files_in(&CLASSES).into_iter().map(|file| file.file_name().unwrap().to_str().unwrap().to_owned());
    let classes = classes.collect::<Vec<_>>().join(" ");
    site.jar(&format!("cfe app-1.jar Main {classes}"));
    site.compare("-jar app-1.jar");
    edit(&site.folder.join("Step.class"), "STEP", "SKIP");
    site.jar(&format!("cfe app-2.jar Main {classes}"));
    let (_, log) = site.compare("-jar app-2.jar");
    assert!(log.has_reused(INDEPENDENT) && !log.has_reused(INLINES), "{}", log.0);

    site.compare("-m jdk.jartool/sun.tools.jar.Main tf app-1.jar");
    let (_, log) = site.compare("-m jdk.jartool/sun.tools.jar.Main tf app-2.jar");
    log.assert_has(": reused");
}

#[test]
fn code_follows_properties_variables_flags_and_the_class_hierarchy() {
    let site = Site::warm("settings");
    let changes = [
        "-Dfactor=5",
        "-Dnegates=true",
        "$GREETING=ahoy",
        "-Dconstant=true",
        "-Dvariable=true",
        "-Dlate=19999",
        "-Dlate=20000",
        "-ea",
    ];
    for change in changes {
        let (outcome, log) = site.compare(&format!("{change} Main"));
        assert!(outcome != *EXPECTED && log.has_reused(INDEPENDENT), "{change}\n{}", log.0);
    }
    site.run_main();
}

#[test]
fn code_for_another_encoding_of_references_is_not_reused() {
    let site = Site::warm("machine");
    for change in ["-XX:ObjectAlignmentInBytes=16", "-XX:HeapBaseMinAddress=100g"] {
        let (outcome, log) = site.run(&format!("{change} Main"));
        assert!(outcome == *EXPECTED && !log.has_reused(ALLOCATES), "{change}\n{outcome:?}");
    }
    for change in ["-Xmx20m", "-Xmx3g", "-Xss300k", "-XX:-UseBiasedLocking", "-XX:-OmitStackTraceInFastThrow"] {
        assert_eq!(site.run(&format!("{change} Main")).0.output, EXPECTED.output, "{change}");
    }
}

#[test]
fn code_for_another_cpu_is_not_reused() {
    if !has("an emulated CPU", is_aarch64() && !cfg!(target_arch = "aarch64")) {
        return;
    }
    let site = Site::warm("cpu");
    // Unlike qemu's default, this one lacks the atomic instructions of ARMv8.1.
    let (outcome, log) = site.run("$QEMU_CPU=cortex-a53 Main");
    assert!(outcome == *EXPECTED && !log.has_reused(INDEPENDENT), "{outcome:?}\n{}", log.0);
    assert!(site.run_main().has_reused(INDEPENDENT));
}

#[test]
fn an_agent_neither_gets_stale_code_nor_leaves_any() {
    let site = Site::warm("agent");
    fs::write(site.folder.join("manifest"), "Premain-Class: Agent\nCan-Retransform-Classes: true\n").unwrap();
    site.jar("cfm agent.jar manifest Agent.class");
    for options in ["-javaagent:agent.jar Main", "-javaagent:agent.jar -Dretransform=true Main"].repeat(2) {
        assert_ne!(site.compare(options).0, *EXPECTED);
    }
    site.run_main();
}

#[test]
fn a_class_is_verified_again_when_the_hierarchy_changes() {
    let site = Site::new("verdict");
    (0..2).for_each(|_| assert_eq!(site.compare("Verified").0.output, "class Verified$Shop\n"));
    edit(&site.folder.join("Verified$Pet.class"), "Verified$Animal", "Verified$Stone1");
    (0..2).for_each(|_| assert_eq!(site.compare("Verified").0.output, "class java.lang.VerifyError\n"));
}

#[test]
fn the_module_graph_follows_the_options() {
    let site = Site::new("modules");
    site.compare("Modules");
    for options in ["--add-opens=java.base/java.io=ALL-UNNAMED", "--limit-modules=java.logging"] {
        site.compare(&format!("{options} Modules"));
    }
    site.compare("Modules").1.assert_has("module graph: reused");
}

#[test]
fn no_secret_reaches_the_disk() {
    const KEY: u64 = 0x3fe9_c7d1_a5b3_8e47;
    const PASSWORD: &str = "correct-horse-battery";
    let site = Site::new("secrets");
    let logs = [(); 3].map(|()| site.compare(&format!("$KEY={KEY:x} -Dpassword={PASSWORD} Secrets {PASSWORD}")).1);
    assert!(logs[2].has_reused("Secrets::mix") && logs[2].has_reused("Secrets::invoke"), "{}", logs[2].0);
    let stored: Vec<u8> = files_in(&site.cache()).iter().flat_map(|file| fs::read(file).unwrap()).collect();
    // On aarch64 a constant is spread over instructions, so the search finds only those in tables.
    assert!(is_aarch64() || position(&stored, &0x1bad_c0de_5eed_1234_u64.to_le_bytes()).is_some());

    let hash = PASSWORD.bytes().fold(0_u32, |hash, letter| hash.wrapping_mul(31).wrapping_add(letter.into()));
    let varint = |number: u64| (0..4).map(|group| (number >> (7 * group)) as u8 | 0x80).collect();
    let mut forms: Vec<Vec<u8>> = vec![PASSWORD[..8].into(), PASSWORD[..8].bytes().flat_map(|it| [it, 0]).collect()];
    for number in [KEY as u32, (KEY >> 32) as u32, hash] {
        let zigzag = (number << 1) ^ ((number as i32 >> 31) as u32);
        forms.extend([number.to_le_bytes().into(), number.to_be_bytes().into()]);
        forms.extend([number.into(), u64::from(number) << 1, zigzag.into()].map(varint));
    }
    for form in forms {
        assert_eq!(position(&stored, &form), None, "{form:x?}");
    }
}

#[test]
fn it_is_private_and_may_be_read_only() {
    let site = Site::warm("private");
    let set_modes = |folder, files| {
        fs::set_permissions(site.cache(), Permissions::from_mode(folder)).unwrap();
        files_in(&site.cache())
            .iter()
            .for_each(|file| fs::set_permissions(file, Permissions::from_mode(files)).unwrap());
    };
    let mut all = files_in(&site.cache()).into_iter().chain([site.cache()]);
    assert!(all.all(|path| path.metadata().unwrap().mode() & 0o077 == 0));
    set_modes(0o555, 0o444);
    let log = site.run_main();
    set_modes(0o777, 0o600);
    assert!(log.has_reused(INLINES));
    site.run_main().assert_has("other users can write to it");
    set_modes(0o700, 0o666);
    assert!(!site.run_main().0.contains(": reused"));
}

#[test]
fn damage_is_a_miss() {
    let site = Site::warm("damage");
    let whole: Vec<_> = files_in(&site.cache()).into_iter().map(|file| (fs::read(&file).unwrap(), file)).collect();
    for seed in 0..6 {
        let mut random = Rng::with_seed(seed);
        for (bytes, file) in &whole {
            let mut bytes = bytes.clone();
            for _ in 0..1 << (2 * seed) {
                let at = random.usize(bytes.len() / 16 * (seed as usize % 2)..bytes.len());
                bytes[at] = random.u8(..);
            }
            if random.u8(..3) == 0 {
                bytes.truncate(random.usize(..bytes.len()));
            }
            fs::write(file, bytes).unwrap();
        }
        site.run_main();
    }
    assert!(site.run_main().has_reused(INLINES));
}

#[test]
fn many_vms_at_once_and_kills_at_any_moment_do_no_harm() {
    let (site, mut random) = (Site::new("kills"), Rng::with_seed(1));
    for round in 0..4 {
        let vms: Vec<_> = (0..3).map(|vm| site.start(&[&format!("-Dlate={}", round * 3 + vm), "Main"])).collect();
        for mut vm in vms {
            std::thread::sleep(Duration::from_millis(random.u64(..400)));
            vm.kill().unwrap();
            vm.wait().unwrap();
        }
        std::thread::scope(|scope| {
            (0..2).for_each(|_| _ = scope.spawn(|| assert_eq!(run(site.davit().arg("Main")), *EXPECTED)));
        });
    }
}

#[test]
fn a_killed_service_has_stored_what_it_learned() {
    let site = Site::new("service");
    let (mut service, start) = (site.start(&["Main", "wait"]), Instant::now());
    // It looks at a copy, so that only the service adds to the cache.
    let probe = || {
        let copy = Site::new("service-copy");
        fs::create_dir(copy.cache()).unwrap();
        fs::set_permissions(copy.cache(), Permissions::from_mode(0o700)).unwrap();
        files_in(&site.cache())
            .iter()
            .for_each(|file| _ = fs::copy(file, copy.cache().join(file.file_name().unwrap())));
        copy.run_main().has_reused(ALLOCATES)
    };
    while !(site.cache().exists() && probe()) && start.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(500));
    }
    service.kill().unwrap();
    service.wait().unwrap();
    assert!(site.run_main().has_reused(ALLOCATES));
}

#[test]
fn a_run_is_silent_without_a_home_a_folder_or_room() {
    let site = Site::new("nowhere");
    let without_home = |home: &str| {
        let mut davit = davit();
        davit.current_dir(&site.folder).env_remove("XDG_CACHE_HOME").env("HOME", site.folder.join(home));
        assert_eq!(run(davit.arg("Main")), *EXPECTED);
    };
    without_home("absent");
    assert!(!site.folder.join("absent").exists());
    without_home("Main.class");

    fs::write(site.cache(), "a file").unwrap();
    site.run_main().assert_has("not used: my cache: not a directory");
    fs::remove_file(site.cache()).unwrap();

    // A limit on the size of files makes a write fail half way, as on a full disk.
    let mut shell = command("sh");
    shell.current_dir(&site.folder).args(["-c", r#"ulimit -f 40; exec "$@""#, "sh"]);
    assert_eq!(run(shell.arg(site.davit().get_program()).args(site.davit().get_args()).arg("Main")), *EXPECTED);
    site.run_main();
    assert!(site.run_main().has_reused(INLINES));
}

#[test]
fn flags_that_show_or_steer_compilation_ignore_what_it_holds() {
    let site = Site::warm("steering");
    let compiled = |options: &str| {
        let output = site.run(&format!("{options} -XX:+PrintCompilation Main")).0.output;
        let own = output.lines().filter_map(|line| line.split_once(" Main::")?.1.split(" bytes)").next());
        own.map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(compiled("-Xshare:auto"), compiled("-Xshare:off"));
    for flag in ["-Xint", "-XX:Tier4InvocationThreshold=9000", "-XX:CompileCommand=quiet", "--stress=deopt"] {
        let (outcome, log) = site.run(&format!("{flag} Main"));
        assert!(outcome == *EXPECTED && !log.0.contains("code, version"), "{flag}\n{outcome:?}\n{}", log.0);
    }
    let (outcome, _) = site.run(&format!("--dump-clif={INLINES} Main"));
    assert!((outcome.output + &outcome.errors).contains(INLINES));
    site.run(&format!("--explain={INLINES} Main")).1.assert_has("it would be reused, but for --explain");
}

#[test]
fn it_can_be_turned_off_shown_and_cleared() {
    let site = Site::new("commands");
    site.run("-Xshare:off Main").1.assert_has("not used: -Xshare:off");
    assert!(!site.cache().exists());
    let ask = |option| succeed(site.davit().arg(option));
    assert!(ask("--show-cache").contains("my cache\n0 files, 0.0 MB of at most 512.0 MB\n"));
    site.run_main();
    let shown = ask("--show-cache");
    for row in ["compiled methods", "profiles", "verified classes", "module graphs"] {
        let count = shown.split_once(row).unwrap().1.split_whitespace().next().unwrap();
        assert!(count.parse::<u32>().unwrap() > 0, "{shown}");
    }
    assert!(ask("--clear-cache").starts_with("Removed "));
    assert!(files_in(&site.cache()).is_empty());

    let shown = succeed(davit().env("XDG_CACHE_HOME", &site.folder).arg("--show-cache"));
    assert_eq!(shown.lines().next().map(PathBuf::from), Some(site.folder.join("davit")));
}
