//! The barriers in aarch64 code. An emulator on a strongly ordered CPU cannot show one to be missing, so this reads
//! the instructions.

use std::fs;

use crate::support::{compile, davit, has, is_aarch64, succeed};

/// What each method of `barriers/Main.java` is last compiled to.
const EXPECTED: [(&str, &str); 7] = [
    ("plainAccess", "load, store"),
    ("volatileLoad", "load, dmb ishld, load"),
    ("volatileStore", "store, atomic, dmb ish, load"),
    // Collections stop every thread, so a card mark needs no ordering of its own.
    ("finalField", "dmb ishst, store, dmb ishst, card"),
    ("newArray", "dmb ishst, card"),
    ("monitor", "atomic, store, atomic"),
    ("release", "store, dmb ish"),
];

/// Names a barrier, an update that both acquires and releases, an access to a short, or a store of a byte.
fn classify(instruction: u32) -> Option<&'static str> {
    let is = |mask, bits| instruction & mask == bits;
    Some(match instruction {
        0xd503_39bf => "dmb ishld",
        0xd503_3abf => "dmb ishst",
        0xd503_3bbf => "dmb ish",
        // `casal`, `swpal` and its kin, and the `stlxr` of a loop that stands in for them.
        _ if is(0x3fe0_fc00, 0x08e0_fc00) || is(0x3fe0_0c00, 0x38e0_0000) || is(0x3fe0_fc00, 0x0800_fc00) => "atomic",
        _ if is(0xfec0_0000, 0x7800_0000) => "store",
        _ if is(0xfe00_0000, 0x7800_0000) => "load",
        _ if is(0xfec0_0000, 0x3800_0000) => "card",
        _ => return None,
    })
}

#[test]
fn aarch64_code_has_just_the_barriers_that_the_memory_model_needs() {
    const RETURN: u32 = 0xd65f_03c0;
    if !has("aarch64, or `tools/aarch64 test barriers`", is_aarch64()) {
        return;
    }
    let folder = compile("barriers");
    let options = ["-Xbatch", "-XX:Tier4InvocationThreshold=1000", "--dump-clif=Main::*", "--dump-dir=code", "Main"];
    succeed(davit().current_dir(&folder).args(options));
    let files: Vec<_> = fs::read_dir(folder.join("code")).unwrap().map(|file| file.unwrap().path()).collect();
    let found = EXPECTED.map(|(method, _)| {
        let last = files.iter().filter(|file| file.to_str().unwrap().ends_with(&format!(".{method}.bin"))).max();
        let code = fs::read(last.expect(method)).unwrap();
        let main_path =
            code.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).take_while(|&it| it != RETURN);
        let mut names: Vec<_> = main_path.filter_map(classify).collect();
        // A barrier that is repeated orders nothing more.
        names.dedup_by(|next, last| next == last && next.starts_with("dmb"));
        format!("{method}: {}", names.join(", "))
    });
    assert_eq!(found, EXPECTED.map(|(method, code)| format!("{method}: {code}")));
}
