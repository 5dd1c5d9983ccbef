//! HotSpot's options that tune or observe parts which Davit does not have. They are accepted and do nothing.

/// Names of `-XX` flags, separated by white space.
const FLAG_NAMES: &str = include_str!("ignored_flags.txt");

const OPTIONS: &[&str] = &[
    "-client",
    "-server",
    "-Xcheck:jni",
    "-Xdebug",
    "-Xfuture",
    "-Xincgc",
    "-Xnoagent",
    "-Xnoclassgc",
    "-Xshare:auto",
    "-Xshare:off",
    "-Xshare:on",
    "-verbose:jni",
    "-verbose:module",
];

const OPTION_PREFIXES: &[&str] = &["-Xdock:", "-Xmaxf", "-Xminf", "-Xoss", "--illegal-access="];

pub fn flag_names() -> impl Iterator<Item = &'static str> {
    FLAG_NAMES.split_whitespace()
}

pub fn is_ignored_option(option: &str) -> bool {
    OPTIONS.contains(&option) || OPTION_PREFIXES.iter().any(|prefix| option.starts_with(prefix))
}
