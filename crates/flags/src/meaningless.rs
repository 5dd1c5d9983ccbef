//! HotSpot's options that tune or observe parts which Davit does not have. They are accepted and do nothing.

use crate::flag::OtherFlag;
use crate::table::MEANINGLESS;

const OPTIONS: &[&str] = &[
    "-client",
    "-server",
    "-Xdebug",
    "-Xfuture",
    "-Xincgc",
    "-Xnoagent",
    "-Xnoclassgc",
    "-verbose:jni",
    "-verbose:module",
];

const OPTION_PREFIXES: &[&str] = &["-Xdock:", "-Xmaxf", "-Xminf", "-Xoss", "--illegal-access="];

/// The flags without meaning here that can still be set while the VM runs.
pub const MANAGEABLE: &[&str] = &[
    "G1PeriodicGCInterval",
    "G1PeriodicGCSystemLoadThreshold",
    "MaxHeapFreeRatio",
    "MinHeapFreeRatio",
    "SoftMaxHeapSize",
];

pub fn flags() -> impl Iterator<Item = OtherFlag> {
    MEANINGLESS.lines().filter(|line| !line.starts_with('#')).flat_map(|line| {
        let (head, words) = line.split_once(' ').unwrap_or_default();
        let (type_name, releases) =
            head.split_once('@').map_or((head, None), |(name, releases)| (name, Some(releases)));
        words.split_whitespace().map(move |word| match word.split_once('=') {
            Some((name, default)) => OtherFlag { name, product: Some((type_name, default)), releases, reason: None },
            None => OtherFlag { name: word, product: None, releases, reason: None },
        })
    })
}

pub fn is_meaningless_option(option: &str) -> bool {
    OPTIONS.contains(&option) || OPTION_PREFIXES.iter().any(|prefix| option.starts_with(prefix))
}
