//! The top-level modules of the large crates import one another in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// What each top-level module names at the root of its crate.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn sources(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect()
    } else {
        Vec::from_iter(path.extension().is_some_and(|extension| extension == "rs").then(|| path.to_owned()))
    }
}

fn is_punctuation(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(found) if found.as_char() == wanted)
}

/// Adds the names that follow `crate::`, or as many `super::` as lead from `depth` modules down to the root.
fn add_names_at_root(tokens: TokenStream, depth: usize, names: &mut BTreeSet<String>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut climbed = 0;
    for (index, token) in tokens.iter().enumerate() {
        let is_at_root = match token {
            TokenTree::Group(group) => {
                let is_module = index >= 2 && tokens[index - 2].to_string() == "mod";
                add_names_at_root(group.stream(), depth + usize::from(is_module), names);
                false
            }
            TokenTree::Ident(name) if name == "super" => {
                climbed += 1;
                climbed == depth
            }
            TokenTree::Ident(name) => name == "crate",
            _ => false,
        };
        if !is_punctuation(token, ':') && token.to_string() != "super" {
            climbed = 0;
        }
        // An exported macro is expanded in other crates, where `$crate` imports nothing into this one.
        let is_in_macro = index > 0 && is_punctuation(&tokens[index - 1], '$');
        match tokens.get(index + 1..index + 4) {
            Some([colon, _, next]) if is_at_root && !is_in_macro && is_punctuation(colon, ':') => {
                let listed: Vec<_> = match next {
                    TokenTree::Group(list) => list.stream().into_iter().collect(),
                    single => vec![single.clone()],
                };
                let paths = listed.split(|token| is_punctuation(token, ','));
                names.extend(paths.filter_map(<[_]>::first).map(TokenTree::to_string));
            }
            _ => {}
        }
    }
}

fn imports_of(source_folder: &Path) -> Imports {
    let mut imports = Imports::new();
    for file in sources(source_folder).into_iter().filter(|file| !file.ends_with("src/lib.rs")) {
        let path = file.strip_prefix(source_folder).unwrap().with_extension("");
        let modules: Vec<_> = path.iter().filter(|&part| part != "mod").map(|part| part.to_str().unwrap()).collect();
        let names = imports.entry(modules[0].to_owned()).or_default();
        add_names_at_root(fs::read_to_string(&file).unwrap().parse().unwrap(), modules.len(), names);
        names.remove(modules[0]);
    }
    imports
}

/// What is left once every module that needs nothing more has been taken away: the cycles, and what leads to them.
/// A name that is no module, such as a re-export at the root, is never taken away, since it would hide a dependency.
fn cycles(mut imports: Imports) -> Imports {
    while let Some(lowest) = imports.iter().find(|(_, names)| names.is_empty()).map(|(module, _)| module.clone()) {
        imports.remove(&lowest);
        for names in imports.values_mut() {
            names.remove(&lowest);
        }
    }
    imports
}

#[test]
fn imports_run_one_way() {
    for name in ["runtime", "jit", "jdk", "jvmti", "recorder"] {
        let imports = imports_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src"));
        assert!(imports.values().any(|names| !names.is_empty()), "no import was found in {name}");
        assert_eq!(cycles(imports), Imports::new(), "in {name}");
    }
}

#[test]
fn a_cycle_is_found_however_it_is_spelled() {
    let folder = tempfile::tempdir().unwrap();
    let sources = folder.path().join("src");
    fs::create_dir_all(sources.join("a")).unwrap();
    for (file, text) in [
        ("a/inner.rs", "fn f() { super::super::b::g(); super::own(); }"),
        ("b.rs", "use crate::{low::X, c::{Y, Z}};"),
        ("c.rs", "fn h() { println!(\"{}\", crate::a::V); }"),
        ("low.rs", "/// See [`crate::a`].\npub(crate) struct X; mod tests { use super::X; }"),
    ] {
        fs::write(sources.join(file), text).unwrap();
    }
    let expected = [("a", "b"), ("b", "c"), ("c", "a")].map(|(from, to)| (from.into(), [to.into()].into()));
    assert_eq!(cycles(imports_of(&sources)), Imports::from(expected));
}
