//! The parser, the verifier and the loader on the installed JDK's classes, whole and damaged.

mod support;

use davit_loader::{Definition, Error, Origin, define_class, link_class, load_class};
use fastrand::Rng;
use support::Jdk;

#[test]
fn every_class_of_the_jdk_passes_verification() {
    let jdk = Jdk::open();
    let mut host = jdk.host();
    let rejected: Vec<_> = jdk
        .classes
        .iter()
        .filter_map(|(_, name)| {
            let klass = load_class(&mut host, jdk.registry.boot_loader(), name);
            klass.and_then(|klass| link_class(&mut host, klass)).err()
        })
        .collect();
    assert!(jdk.classes.len() > 20_000, "the image has only {} classes", jdk.classes.len());
    assert!(rejected.is_empty(), "{} were rejected, the first with {:?}", rejected.len(), rejected[0]);
}

/// Defines and links a class in a new loader, and returns the simple name of the error if there is one.
fn rejection(jdk: &'static Jdk, bytes: Vec<u8>) -> Option<String> {
    let mut host = jdk.host();
    let definition = Definition {
        loader: jdk.new_loader(),
        name: None,
        bytes,
        initial: None,
        origin: Origin::Program,
        hidden: None,
    };
    match define_class(&mut host, definition).and_then(|klass| link_class(&mut host, klass)) {
        Ok(()) => None,
        Err(Error::Failure(failure)) => Some(failure.class.trim_start_matches("java/lang/").to_owned()),
        Err(Error::Pending) => unreachable!("no Java code runs"),
    }
}

/// Class files that any loader may define, chosen by `random`.
fn samples(jdk: &'static Jdk, random: &mut Rng, count: usize) -> Vec<Vec<u8>> {
    let candidates: Vec<_> = jdk.classes.iter().filter(|(module, _)| module == "jdk.compiler").collect();
    let files = std::iter::repeat_with(|| candidates[random.usize(..candidates.len())]);
    let files = files.map(|(module, name)| jdk.image.class_file(module, name).unwrap().unwrap().into_owned());
    files
        .filter(|bytes| (1_000..12_000).contains(&bytes.len()) && rejection(jdk, bytes.clone()).is_none())
        .take(count)
        .collect()
}

fn mutate(random: &mut Rng, bytes: &mut Vec<u8>) {
    // The constant pool fills the first half or so, and is mostly text.
    let start = if random.bool() { bytes.len() / 2 } else { 8 };
    let (at, other) = (random.usize(start..bytes.len()), random.usize(start..bytes.len()));
    match random.u8(..8) {
        0 => bytes[at] ^= 1 << random.u8(..8),
        1 => bytes[at] = bytes[at].wrapping_add(1),
        2 => bytes[at] = [0, 0x7f, 0x80, 0xff][random.usize(..4)],
        3 => bytes.swap(at, other),
        4 => _ = bytes.remove(at),
        5 => bytes[at] = [0xa8, 0xa9][random.usize(..2)], // `jsr` and `ret`
        _ => bytes[at] = random.u8(..),
    }
}

#[test]
fn a_mutated_class_is_accepted_or_gets_a_linkage_error() {
    let jdk = Jdk::open();
    const OLD_VERSION: u8 = 49;
    let random = &mut Rng::with_seed(1);
    let mut outcomes = std::collections::BTreeSet::new();
    for original in samples(jdk, random, 100) {
        for round in 0..150 {
            let mut bytes = original.clone();
            if round % 3 == 0 {
                // Its types are then inferred.
                bytes[7] = OLD_VERSION;
            }
            for _ in 0..random.u8(1..4) {
                mutate(random, &mut bytes);
            }
            outcomes.insert(rejection(jdk, bytes).unwrap_or_default());
        }
    }
    for expected in ["", "ClassFormatError", "NoClassDefFoundError", "VerifyError"] {
        assert!(outcomes.remove(expected), "no mutation led to {expected:?}");
    }
    outcomes.retain(|error| {
        !["LinkageError", "IllegalAccessError", "IncompatibleClassChangeError", "ClassCircularityError"]
            .contains(&&**error)
    });
    assert!(outcomes.is_empty(), "{outcomes:?}");
}

#[test]
fn every_prefix_of_a_class_is_a_format_error() {
    let jdk = Jdk::open();
    for original in samples(jdk, &mut Rng::with_seed(2), 3) {
        for length in 0..original.len() {
            assert_eq!(rejection(jdk, original[..length].into()).as_deref(), Some("ClassFormatError"), "{length}");
        }
    }
}
