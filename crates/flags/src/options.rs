//! Parses VM options. Those of the launcher alone, such as `-cp` and `-jar`, are the `davit` crate's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::error::closest;
use crate::flag::OtherFlag;
use crate::settings::{Given, Origin, hotspot_names};
use crate::value::Value;
use crate::{FLAGS, Flag, Flags, LogOutput, LogRequest, OptionError, Spelling, Topic, log, meaningless};

/// Options that are short for flags, with the values that they give them.
const SHORTHANDS: &[(&str, &[(&str, &str)])] = &[
    ("-Xint", &[("UseInterpreter", "true"), ("UseCompiler", "false")]),
    ("-Xmixed", &[("UseInterpreter", "true"), ("UseCompiler", "true")]),
    ("-Xcomp", &[("UseInterpreter", "false"), ("UseCompiler", "true"), ("BackgroundCompilation", "false")]),
    ("-Xbatch", &[("BackgroundCompilation", "false")]),
    ("-Xcheck:jni", &[("CheckJNICalls", "true")]),
    ("-Xrs", &[("ReduceSignalUsage", "true")]),
    ("-Xverify", &[("BytecodeVerificationLocal", "true"), ("BytecodeVerificationRemote", "true")]),
    ("-Xverify:all", &[("BytecodeVerificationLocal", "true"), ("BytecodeVerificationRemote", "true")]),
    ("-Xverify:remote", &[("BytecodeVerificationLocal", "false"), ("BytecodeVerificationRemote", "true")]),
    ("-Xverify:none", &[("BytecodeVerificationLocal", "false"), ("BytecodeVerificationRemote", "false")]),
    ("-noverify", &[("BytecodeVerificationLocal", "false"), ("BytecodeVerificationRemote", "false")]),
];

const SIZE_SHORTHANDS: &[(&str, &str)] =
    &[("-Xmx", "MaxHeapSize"), ("-Xms", "InitialHeapSize"), ("-Xmn", "MaxNewSize")];

/// The module options, and the system properties by which the JDK learns of them. A name that ends in a dot is
/// numbered, since its option may be repeated.
const MODULE_OPTIONS: &[(&str, &str)] = &[
    ("--module-path", "jdk.module.path"),
    ("--upgrade-module-path", "jdk.module.upgrade.path"),
    ("--limit-modules", "jdk.module.limitmods"),
    ("--add-modules", "jdk.module.addmods."),
    ("--add-reads", "jdk.module.addreads."),
    ("--add-exports", "jdk.module.addexports."),
    ("--add-opens", "jdk.module.addopens."),
    ("--patch-module", "jdk.module.patch."),
    ("--enable-native-access", "jdk.module.enable.native.access."),
];

/// Options that choose one of a few words, and the system properties by which the JDK learns of them.
const CHOICE_OPTIONS: &[(&str, &str, &[&str])] = &[
    ("--illegal-native-access", "jdk.module.illegal.native.access", &["allow", "warn", "deny"]),
    ("--sun-misc-unsafe-memory-access", "sun.misc.unsafe.memory.access", &["allow", "warn", "debug", "deny"]),
];

/// More spellings that a misspelt option may be near.
const OTHER_OPTIONS: &[&str] =
    &["--enable-preview", "--class-path", "-classpath", "--module", "-version", "--version", "-javaagent", "--help"];

pub const MIN_STACK_SIZE: usize = 144 << 10;

/// One `-ea` or `-da` that names a class or a package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssertionRule {
    /// With dots; empty for the unnamed package.
    pub name: String,
    /// Whether the rule is for a package and those below it.
    pub is_package: bool,
    pub enabled: bool,
}

/// A library that uses JVMTI, from `-javaagent`, `-agentlib`, `-agentpath`, `-Xrun` or a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NativeAgent {
    /// A path, or else a name such as `jdwp`.
    pub library: OsString,
    pub is_path: bool,
    pub options: Option<OsString>,
}

#[derive(Debug, Default)]
pub struct Options {
    pub flags: Flags,
    /// System properties in the platform's encoding, each name once.
    pub properties: Vec<(OsString, OsString)>,
    pub user_assertions: bool,
    pub system_assertions: bool,
    /// In command-line order.
    pub assertion_rules: Vec<AssertionRule>,
    /// The folders and jars of `-Xbootclasspath/a:`.
    pub boot_class_path_append: Vec<PathBuf>,
    /// In command-line order.
    pub native_agents: Vec<NativeAgent>,
    pub enable_preview: bool,
    /// Whether `finalize` methods are never run.
    pub finalization_disabled: bool,
    /// Whether `-Xshare:off` has turned the cache off.
    pub cache_disabled: bool,
    pub logs: Vec<LogRequest>,
    /// The options as they were given.
    pub arguments: Vec<OsString>,
    pub(crate) given: Given,
    /// Warnings about options that are not flags.
    pub(crate) other_warnings: Vec<String>,
}

impl Options {
    /// Parses options, of which later ones override earlier ones.
    pub fn parse(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, OptionError> {
        let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
        let skips_unknown = arguments.iter().any(|option| option == "-XX:+IgnoreUnrecognizedVMOptions");
        let mut options = Self::default();
        for argument in &arguments {
            match options.apply(argument) {
                Err(OptionError::Unrecognized { .. } | OptionError::UnrecognizedFlag { .. }) if skips_unknown => {}
                result => result?,
            }
        }
        if (1..options.flags.initial_heap_size).contains(&options.flags.max_heap_size) {
            return Err(OptionError::InitialHeapTooLarge);
        }
        options.follow_flags();
        Ok(Self { arguments, ..options })
    }

    /// Sets the properties, modules and logs through which some flags take effect.
    fn follow_flags(&mut self) {
        if self.flags.max_direct_memory_size != 0 {
            self.set_property("sun.nio.MaxDirectMemorySize", self.flags.max_direct_memory_size.to_string());
        }
        if self.is_given("AutoBoxCacheMax") {
            self.set_property("java.lang.Integer.IntegerCache.high", self.flags.auto_box_cache_max.to_string());
        }
        let is_for_management = |(name, _): &(OsString, _)| name.as_bytes().starts_with(b"com.sun.management");
        self.flags.management_server |= self.properties.iter().any(is_for_management);
        if self.flags.management_server {
            self.add_modules("jdk.management.agent");
        }
        if !self.flags.start_flight_recording.is_empty() {
            self.add_modules("jdk.jfr");
        }
        // With `-Xloggc`, PrintGC and PrintGCDetails apply to that file, and add nothing to standard output.
        let has_file = self.logs.iter().any(|log| log.output != LogOutput::Stdout && log.topics.contains(&Topic::Gc));
        if (self.flags.print_gc || self.flags.print_gc_details) && !has_file {
            log::select(&mut self.logs, LogOutput::Stdout, "gc");
        }
    }

    /// Whether `name` is a module option, which takes a value.
    pub fn is_module_option(name: &str) -> bool {
        MODULE_OPTIONS.iter().any(|(option, _)| name == *option)
    }

    pub fn property(&self, name: &str) -> Option<&OsStr> {
        self.properties.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_os_str())
    }

    pub fn set_property(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        let name = name.into();
        self.properties.retain(|(known, _)| *known != name);
        self.properties.push((name, value.into()));
    }

    /// Does what `--add-modules` does.
    pub fn add_modules(&mut self, modules: &str) {
        self.add_module_property("jdk.module.addmods.", modules.as_ref());
    }

    /// Whether the options ask for assertions in the class with this dotted name.
    pub fn assertions_enabled(&self, class_name: &str, is_system_class: bool) -> bool {
        let rule = |name: &str, is_package| {
            let matching = self.assertion_rules.iter().rfind(|rule| rule.is_package == is_package && rule.name == name);
            matching.map(|rule| rule.enabled)
        };
        if let Some(enabled) = rule(class_name, false) {
            return enabled;
        }
        let mut packages = class_name.rmatch_indices('.').map(|(end, _)| &class_name[..end]);
        let by_package =
            if class_name.contains('.') { packages.find_map(|name| rule(name, true)) } else { rule("", true) };
        by_package.unwrap_or(if is_system_class { self.system_assertions } else { self.user_assertions })
    }

    fn apply(&mut self, argument: &OsStr) -> Result<(), OptionError> {
        let after = |prefix: &str| argument.as_bytes().strip_prefix(prefix.as_bytes()).map(OsStr::from_bytes);
        let (name, value) = split_at_equals(argument);
        if let Some(property) = after("-D") {
            let (name, value) = split_at_equals(property);
            match MODULE_OPTIONS.iter().find(|(_, own)| name.as_bytes().starts_with(own.as_bytes())) {
                Some((option, _)) => self.other_warnings.push(format!("-D{} is ignored; use {option}", name.display())),
                None => self.set_property(name, value.unwrap_or_default()),
            }
        } else if let Some(paths) = after("-Xbootclasspath/a:") {
            self.boot_class_path_append.extend(std::env::split_paths(paths));
        } else if let Some(agent) = after("-javaagent:") {
            self.add_native_agent(("instrument".as_ref(), Some(agent)), false);
        } else if let Some(agent) = after("-agentlib:") {
            self.add_native_agent(split_at_equals(agent), false);
        } else if let Some(agent) = after("-agentpath:") {
            self.add_native_agent(split_at_equals(agent), true);
        } else if let Some(agent) = after("-Xrun") {
            self.add_native_agent(split_at(b':', agent), false);
        } else if let Some(value) = value
            && let Some((_, property)) = MODULE_OPTIONS.iter().find(|(option, _)| name == *option)
        {
            self.add_module_property(property, value);
        } else {
            return self.apply_text(&argument.to_string_lossy());
        }
        Ok(())
    }

    fn add_native_agent(&mut self, (library, options): (&OsStr, Option<&OsStr>), is_path: bool) {
        if library == "instrument" {
            self.add_modules("java.instrument");
        }
        self.native_agents.push(NativeAgent { library: library.into(), is_path, options: options.map(Into::into) });
    }

    fn add_module_property(&mut self, property: &str, value: &OsStr) {
        let mut name = property.to_owned();
        if property.ends_with('.') {
            let earlier = self.properties.iter().filter(|(known, _)| known.as_bytes().starts_with(name.as_bytes()));
            name += &earlier.count().to_string();
        }
        self.set_property(name, value);
    }

    fn apply_text(&mut self, option: &str) -> Result<(), OptionError> {
        let unsupported = |reason| Err(OptionError::Unsupported { option: option.to_owned(), reason });
        if let Some(setting) = option.strip_prefix("-XX:") {
            return self.apply_hotspot_flag(option, setting);
        }
        if let Some((_, settings)) = SHORTHANDS.iter().find(|(name, _)| *name == option) {
            for (name, value) in *settings {
                self.set_hotspot_flag(option, name, value)?;
            }
            return Ok(());
        }
        if let Some((prefix, name)) = SIZE_SHORTHANDS.iter().find(|(prefix, _)| option.starts_with(prefix)) {
            return self.set_hotspot_flag(option, name, &option[prefix.len()..]);
        }
        if let Some(size) = option.strip_prefix("-Xss") {
            return self.set_stack_size(option, size);
        }
        let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        if let Some(flag) = name.strip_prefix("--").and_then(|name| Flag::find(Spelling::Davit, name)) {
            let bad_value = |expected| OptionError::BadValue { option: option.to_owned(), name: flag.name, expected };
            return match value.or(flag.is_boolean().then_some("true")) {
                None | Some("") => Err(bad_value("a value after =".to_owned())),
                Some(value) => flag.set(&mut self.flags, value).map_err(bad_value),
            };
        }
        if let Some(&(name, property, choices)) = CHOICE_OPTIONS.iter().find(|row| row.0 == name) {
            let bad_value =
                || OptionError::BadValue { option: option.to_owned(), name, expected: choices.join(" or ") };
            self.set_property(property, value.filter(|value| choices.contains(value)).ok_or_else(bad_value)?);
            return Ok(());
        }
        match option.split_once(':').map_or((option, None), |(name, detail)| (name, Some(detail))) {
            ("-ea" | "-enableassertions", scope) => self.add_assertion_rule(scope, true),
            ("-da" | "-disableassertions", scope) => self.add_assertion_rule(scope, false),
            ("-esa" | "-enablesystemassertions", None) => self.system_assertions = true,
            ("-dsa" | "-disablesystemassertions", None) => self.system_assertions = false,
            ("--enable-preview", None) => self.enable_preview = true,
            ("--finalization=enabled", None) => self.finalization_disabled = false,
            ("--finalization=disabled", None) => self.finalization_disabled = true,
            ("-verbose", None | Some("class")) => {
                log::select(&mut self.logs, LogOutput::Stdout, "class+load,class+unload")
            }
            ("-verbose", Some("gc")) => log::select(&mut self.logs, LogOutput::Stdout, "gc"),
            ("-Xlog", setting) => log::configure(&mut self.logs, setting.unwrap_or_default())
                .map_err(|expected| OptionError::BadValue { option: option.to_owned(), name: "-Xlog", expected })?,
            ("-Xloggc", Some(file)) => log::select(&mut self.logs, LogOutput::File(file.into()), "gc"),
            ("-Xbootclasspath" | "-Xbootclasspath/p", _) => return unsupported("only -Xbootclasspath/a: is left"),
            ("-XstartOnFirstThread", None) => return unsupported("only the launcher on macOS takes it"),
            ("-Xshare", Some(mode @ ("auto" | "on" | "off"))) => self.cache_disabled = mode == "off",
            ("-Xshare", Some("dump")) => return unsupported("Davit has no class data archive"),
            _ if meaningless::is_meaningless_option(option) => {}
            _ => return Err(OptionError::Unrecognized { option: option.to_owned(), suggestion: similar_option(name) }),
        }
        Ok(())
    }

    fn apply_hotspot_flag(&mut self, option: &str, setting: &str) -> Result<(), OptionError> {
        let (name, value) = match setting.split_at_checked(1) {
            Some(("+", name)) => (name, "true"),
            Some(("-", name)) => (name, "false"),
            // The options of the Flight Recorder may follow a colon, or be left out.
            _ if setting == "StartFlightRecording" => (setting, "dumponexit=false"),
            _ => setting.split_once(['=', ':']).unwrap_or((setting, "")),
        };
        self.set_hotspot_flag(option, name, value)
    }

    fn set_hotspot_flag(&mut self, option: &str, name: &str, value: &str) -> Result<(), OptionError> {
        let bad_value = |name| move |expected| OptionError::BadValue { option: option.to_owned(), name, expected };
        if let Some(flag) = Flag::find(Spelling::HotSpot, name) {
            flag.set(&mut self.flags, value).map_err(bad_value(flag.name))?;
            self.given.record(flag.name, value.to_owned(), Origin::CommandLine);
        } else if let Some(flag) = OtherFlag::find(name) {
            self.given.record(flag.name, flag.parse(value).map_err(bad_value(flag.name))?, Origin::CommandLine);
        } else {
            let suggestion = closest(name, hotspot_names()).map(str::to_owned);
            return Err(OptionError::UnrecognizedFlag { name: name.to_owned(), suggestion });
        }
        Ok(())
    }

    fn set_stack_size(&mut self, option: &str, size: &str) -> Result<(), OptionError> {
        let mut bytes = 0_usize;
        if !bytes.assign(size) || bytes != 0 && !(MIN_STACK_SIZE..=1 << 30).contains(&bytes) {
            let expected = format!("a size from {}k to 1g", MIN_STACK_SIZE >> 10);
            return Err(OptionError::BadValue { option: option.to_owned(), name: "-Xss", expected });
        }
        self.set_hotspot_flag(option, "ThreadStackSize", &bytes.div_ceil(1024).to_string())
    }

    fn add_assertion_rule(&mut self, scope: Option<&str>, enabled: bool) {
        let Some(scope) = scope.filter(|scope| !scope.is_empty()) else {
            self.user_assertions = enabled;
            return;
        };
        let package = scope.strip_suffix("...");
        let name = package.unwrap_or(scope).to_owned();
        self.assertion_rules.push(AssertionRule { name, is_package: package.is_some(), enabled });
    }
}

fn split_at_equals(text: &OsStr) -> (&OsStr, Option<&OsStr>) {
    split_at(b'=', text)
}

fn split_at(separator: u8, text: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == separator).map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

fn similar_option(name: &str) -> Option<String> {
    let own: Vec<_> =
        FLAGS.iter().filter(|flag| flag.spelling == Spelling::Davit).map(|flag| format!("--{}", flag.name)).collect();
    let standard = SHORTHANDS.iter().map(|row| row.0).chain(MODULE_OPTIONS.iter().map(|row| row.0));
    let candidates = standard.chain(OTHER_OPTIONS.iter().copied()).chain(own.iter().map(String::as_str));
    closest(name, candidates).filter(|&candidate| candidate != name).map(str::to_owned)
}
