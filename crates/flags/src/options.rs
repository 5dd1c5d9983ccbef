//! Parses VM options. Those of the launcher alone, such as `-cp` and `-jar`, are the `davit` crate's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::error::closest;
use crate::value::Value;
use crate::{FLAGS, Flag, Flags, LogRequest, OptionError, Setting, Spelling, ignored, log};

/// Options that are short for flags, with the values that they give them.
const SHORTHANDS: &[(&str, &[(&str, &str)])] = &[
    ("-Xint", &[("UseInterpreter", "true"), ("UseCompiler", "false")]),
    ("-Xmixed", &[("UseInterpreter", "true"), ("UseCompiler", "true")]),
    ("-Xcomp", &[("UseInterpreter", "false"), ("UseCompiler", "true"), ("BackgroundCompilation", "false")]),
    ("-Xbatch", &[("BackgroundCompilation", "false")]),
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

/// Flags of HotSpot that cannot be set, but which libraries read to work out the sizes of objects.
const LAYOUT_FACTS: [(&str, &str, &str); 4] = [
    ("ObjectAlignmentInBytes", "int", "8"),
    ("UseCompactObjectHeaders", "bool", "false"),
    ("UseCompressedClassPointers", "bool", "true"),
    ("UseCompressedOops", "bool", "true"),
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

/// The text after `-javaagent:`: a jar's path, then perhaps `=` and the agent's own options.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent(pub OsString);

#[derive(Clone, Debug, Default)]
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
    pub agents: Vec<Agent>,
    pub enable_preview: bool,
    /// Whether `finalize` methods are never run.
    pub finalization_disabled: bool,
    pub logs: Vec<LogRequest>,
    /// The options as they were given.
    pub arguments: Vec<OsString>,
    /// The names of the flags that the options set.
    pub given_flags: Vec<&'static str>,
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
        if options.flags.max_direct_memory_size != 0 {
            options.set_property("sun.nio.MaxDirectMemorySize", options.flags.max_direct_memory_size.to_string());
        }
        if options.flags.print_gc {
            log::configure(&mut options.logs, "gc");
        }
        Ok(Self { arguments, ..options })
    }

    /// The flags that have HotSpot's names, in the order of those.
    pub fn settings(&self) -> Vec<Setting> {
        let flags = FLAGS.iter().filter(|flag| flag.spelling == Spelling::HotSpot);
        let setting = |flag: &Flag| Setting {
            name: flag.name,
            type_name: flag.type_name,
            value: (flag.get)(&self.flags),
            is_given: self.given_flags.contains(&flag.name),
        };
        let fact =
            |(name, type_name, value): (_, _, &str)| Setting { name, type_name, value: value.into(), is_given: false };
        let mut settings: Vec<_> = flags.map(setting).chain(LAYOUT_FACTS.map(fact)).collect();
        settings.sort_by_key(|setting| setting.name);
        settings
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
        let mut packages = class_name.rmatch_indices('.').map(|(end, _)| &class_name[..end]);
        rule(class_name, false)
            .or_else(
                || if class_name.contains('.') { packages.find_map(|name| rule(name, true)) } else { rule("", true) },
            )
            .unwrap_or(if is_system_class { self.system_assertions } else { self.user_assertions })
    }

    fn apply(&mut self, argument: &OsStr) -> Result<(), OptionError> {
        let after = |prefix: &str| argument.as_bytes().strip_prefix(prefix.as_bytes()).map(OsStr::from_bytes);
        let (name, value) = split_at_equals(argument);
        if let Some(property) = after("-D") {
            let (name, value) = split_at_equals(property);
            self.set_property(name, value.unwrap_or_default());
        } else if let Some(paths) = after("-Xbootclasspath/a:") {
            self.boot_class_path_append.extend(std::env::split_paths(paths));
        } else if let Some(agent) = after("-javaagent:") {
            self.agents.push(Agent(agent.to_owned()));
            self.add_modules("java.instrument");
        } else if let Some(value) = value
            && let Some((_, property)) = MODULE_OPTIONS.iter().find(|(option, _)| name == *option)
        {
            self.add_module_property(property, value);
        } else {
            return self.apply_text(&argument.to_string_lossy());
        }
        Ok(())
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
            return settings.iter().try_for_each(|(name, value)| self.set_known(option, name, value));
        }
        if let Some((prefix, name)) = SIZE_SHORTHANDS.iter().find(|(prefix, _)| option.starts_with(prefix)) {
            return self.set_known(option, name, &option[prefix.len()..]);
        }
        if let Some(size) = option.strip_prefix("-Xss") {
            return self.set_stack_size(option, size);
        }
        let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        if let Some(flag) = name.strip_prefix("--").and_then(|name| Flag::find(Spelling::Davit, name)) {
            return self.set(option, flag, value.unwrap_or(if flag.is_boolean() { "true" } else { "" }));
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
            ("-verbose", None | Some("class")) => log::configure(&mut self.logs, "class+load,class+unload"),
            ("-verbose", Some("gc")) => log::configure(&mut self.logs, "gc"),
            ("-Xlog", setting) => log::configure(&mut self.logs, setting.unwrap_or_default()),
            ("-Xloggc", Some(file)) => log::configure(&mut self.logs, &format!("gc:file={file}")),
            ("-agentlib" | "-agentpath" | "-Xrunjdwp", _) => {
                return unsupported("Davit runs no native agents, the debugger's among them; -javaagent works");
            }
            ("-Xbootclasspath" | "-Xbootclasspath/p", _) => return unsupported("only -Xbootclasspath/a: is left"),
            ("-XstartOnFirstThread", None) => return unsupported("Davit runs main on a thread of its own"),
            ("-Xshare", Some("dump")) => return unsupported("Davit has no class data archive"),
            _ if ignored::is_ignored_option(option) => {}
            _ => return Err(OptionError::Unrecognized { option: option.to_owned(), suggestion: similar_option(name) }),
        }
        Ok(())
    }

    fn apply_hotspot_flag(&mut self, option: &str, setting: &str) -> Result<(), OptionError> {
        let (name, value) = match setting.split_at_checked(1) {
            Some(("+", name)) => (name, "true"),
            Some(("-", name)) => (name, "false"),
            _ => setting.split_once('=').unwrap_or((setting, "")),
        };
        if let Some(flag) = Flag::find(Spelling::HotSpot, name) {
            return self.set(option, flag, value);
        }
        // Flight recorder options put a colon after the name.
        if ignored::flag_names().any(|ignored| name.split(':').next() == Some(ignored)) {
            return Ok(());
        }
        let known = FLAGS.iter().filter(|flag| flag.spelling == Spelling::HotSpot).map(|flag| flag.name);
        let suggestion = closest(name, ignored::flag_names().chain(known)).map(str::to_owned);
        Err(OptionError::UnrecognizedFlag { name: name.to_owned(), suggestion })
    }

    fn set_known(&mut self, option: &str, name: &str, value: &str) -> Result<(), OptionError> {
        self.set(option, Flag::find(Spelling::HotSpot, name).expect("shorthands name flags of the table"), value)
    }

    fn set(&mut self, option: &str, flag: &'static Flag, value: &str) -> Result<(), OptionError> {
        self.given_flags.push(flag.name);
        let bad_value = |expected| OptionError::BadValue { option: option.to_owned(), name: flag.name, expected };
        (flag.set)(&mut self.flags, value).map_err(bad_value)
    }

    fn set_stack_size(&mut self, option: &str, size: &str) -> Result<(), OptionError> {
        let mut bytes = 0_usize;
        if bytes.assign(size).is_none() || bytes != 0 && !(MIN_STACK_SIZE..=1 << 30).contains(&bytes) {
            let expected = format!("a size from {}k to 1g", MIN_STACK_SIZE >> 10);
            return Err(OptionError::BadValue { option: option.to_owned(), name: "-Xss", expected });
        }
        self.set_known(option, "ThreadStackSize", &bytes.div_ceil(1024).to_string())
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
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

fn similar_option(name: &str) -> Option<String> {
    let own: Vec<_> =
        FLAGS.iter().filter(|flag| flag.spelling == Spelling::Davit).map(|flag| format!("--{}", flag.name)).collect();
    let standard = SHORTHANDS.iter().map(|row| row.0).chain(MODULE_OPTIONS.iter().map(|row| row.0));
    let candidates = standard.chain(OTHER_OPTIONS.iter().copied()).chain(own.iter().map(String::as_str));
    closest(name, candidates).filter(|&candidate| candidate != name).map(str::to_owned)
}
