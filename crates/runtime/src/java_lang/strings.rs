//! `java.lang.String`: making, reading and interning.
//!
//! A string's bytes are Latin-1 whenever its characters allow, and otherwise UTF-16 in the machine's byte order.

use std::borrow::Cow;
use std::hash::BuildHasher;

use davit_classfile::Symbol;
use davit_gc::Global;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::STATE;
use crate::heap::allocation;
use crate::object::Obj;
use crate::object::known::string::{CLASS, CODER, VALUE};
use crate::thread::{Handle, Mutator, Result};
use crate::vm::vm;

/// A string's characters as the heap holds them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Encoded<'a> {
    is_utf16: bool,
    bytes: Cow<'a, [u8]>,
}

impl<'a> Encoded<'a> {
    fn latin1(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { is_utf16: false, bytes: bytes.into() }
    }

    fn of_units(units: impl Iterator<Item = u16> + Clone) -> Self {
        match units.clone().map(u8::try_from).collect::<Result<Vec<u8>, _>>() {
            Ok(bytes) => Self::latin1(bytes),
            Err(_) => Self { is_utf16: true, bytes: units.flat_map(u16::to_ne_bytes).collect() },
        }
    }

    fn of_symbol(symbol: Symbol<'a>) -> Self {
        if symbol.is_ascii() { Self::latin1(symbol.0) } else { Self::of_units(symbol.utf16()) }
    }

    fn of_string(string: Obj<'a>) -> Self {
        let (is_utf16, bytes) = contents(string);
        Self { is_utf16, bytes: bytes.into() }
    }

    fn allocate<'s>(&self, thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
        thread.scope_returning(|thread| {
            let value = allocation::new_array_of(thread, &self.bytes)?;
            let string = allocation::new_instance(thread, CLASS.get())?;
            thread.get(string).set_reference(&VALUE, Some(thread.get(value)));
            thread.get(string).set(&CODER, i8::from(self.is_utf16));
            Ok(string)
        })
    }
}

/// Whether a string is held as UTF-16, and its bytes.
pub fn contents(string: Obj<'_>) -> (bool, &[u8]) {
    (string.get(&CODER) != 0, string.reference(&VALUE).map_or(&[], Obj::elements))
}

/// The array that holds a string's characters.
pub fn value(string: Obj<'_>) -> Option<Obj<'_>> {
    string.reference(&VALUE)
}

pub fn new<'s>(thread: &mut Mutator<'s>, text: &str) -> Result<Handle<'s>> {
    if text.is_ascii() { Encoded::latin1(text.as_bytes()) } else { Encoded::of_units(text.encode_utf16()) }
        .allocate(thread)
}

pub fn from_utf16<'s>(thread: &mut Mutator<'s>, units: &[u16]) -> Result<Handle<'s>> {
    Encoded::of_units(units.iter().copied()).allocate(thread)
}

pub fn from_symbol<'s>(thread: &mut Mutator<'s>, symbol: Symbol<'_>) -> Result<Handle<'s>> {
    Encoded::of_symbol(symbol).allocate(thread)
}

/// A string's characters.
pub fn units(string: Obj<'_>) -> impl ExactSizeIterator<Item = u16> + Clone {
    units_from(string, 0)
}

/// A string's characters from `start` on, which is no more than their count.
pub fn units_from(string: Obj<'_>, start: usize) -> impl ExactSizeIterator<Item = u16> + Clone {
    let (is_utf16, bytes) = contents(string);
    bytes[start << u8::from(is_utf16)..].chunks_exact(1 + usize::from(is_utf16)).map(|unit| match *unit {
        [first, second] => u16::from_ne_bytes([first, second]),
        _ => unit[0].into(),
    })
}

/// A string as Rust text, with lone surrogates replaced.
pub fn to_text(string: Obj<'_>) -> String {
    char::decode_utf16(units(string)).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

/// A string in modified UTF-8.
pub fn to_symbol(string: Obj<'_>) -> Vec<u8> {
    match contents(string) {
        (false, bytes) if bytes.is_ascii() && !bytes.contains(&0) => bytes.to_vec(),
        _ => Symbol::encode(units(string)),
    }
}

/// The interned strings by the hash of their contents.
pub(super) struct InternTable {
    buckets: FxHashMap<u64, SmallVec<[Interned; 1]>>,
    /// The number of buckets at which dead entries are next removed.
    sweep_at: usize,
}

struct Interned {
    /// It is weak, so unused strings are collected.
    root: Global,
    by: Interner,
}

/// Who was the first to intern some text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interner {
    /// `String.intern`, whose caller can tell that it was the first.
    Program,
    Vm,
}

impl InternTable {
    pub(super) const fn new() -> Self {
        Self { buckets: FxHashMap::with_hasher(FxBuildHasher), sweep_at: 1 << 12 }
    }

    fn find<'t>(&self, thread: &'t Mutator, hash: u64, wanted: &Encoded) -> Option<(Obj<'t>, Interner)> {
        let entries = self.buckets.get(&hash)?.iter();
        let mut strings = entries.filter_map(|entry| Some((thread.load_root(&entry.root)?, entry.by)));
        strings.find(|&(string, _)| Encoded::of_string(string) == *wanted)
    }

    fn insert(&mut self, hash: u64, string: Obj<'_>, by: Interner) {
        if self.buckets.len() >= self.sweep_at {
            self.sweep();
        }
        let bucket = self.buckets.entry(hash).or_default();
        match bucket.iter_mut().find(|entry| entry.root.get().is_none()) {
            Some(entry) => {
                entry.root.set(Some(string.live()));
                entry.by = by;
            }
            None => bucket.push(Interned { root: Global::new(vm().heap.roots().weak(), Some(string.live())), by }),
        }
    }

    fn sweep(&mut self) {
        self.buckets.retain(|_, bucket| bucket.iter().any(|entry| entry.root.get().is_some()));
        self.sweep_at = self.sweep_at.max(2 * self.buckets.len());
    }
}

/// The interned string with the same characters, which is this one if there was none.
pub fn intern<'t>(thread: &'t Mutator, string: Obj<'t>, by: Interner) -> Obj<'t> {
    let encoded = Encoded::of_string(string);
    let hash = FxBuildHasher.hash_one(&encoded);
    let mut table = STATE.interned.lock();
    if let Some((interned, _)) = table.find(thread, hash, &encoded) {
        return interned;
    }
    table.insert(hash, string, by);
    string
}

fn find_interned<'t>(thread: &'t Mutator, wanted: &Encoded) -> Option<(Obj<'t>, Interner)> {
    STATE.interned.lock().find(thread, FxBuildHasher.hash_one(wanted), wanted)
}

/// Who has interned these characters, if anyone has.
pub fn interner_of(thread: &Mutator, symbol: Symbol<'_>) -> Option<Interner> {
    find_interned(thread, &Encoded::of_symbol(symbol)).map(|(_, by)| by)
}

pub fn is_interned(thread: &Mutator, string: Obj<'_>) -> bool {
    find_interned(thread, &Encoded::of_string(string)).is_some_and(|(interned, _)| interned.raw() == string.raw())
}

/// The interned string with these characters.
pub fn intern_symbol<'s>(thread: &mut Mutator<'s>, symbol: Symbol<'_>) -> Result<Handle<'s>> {
    let encoded = Encoded::of_symbol(symbol);
    if let Some((string, _)) = find_interned(thread, &encoded) {
        return Ok(thread.handle(string));
    }
    let string = encoded.allocate(thread)?;
    Ok(thread.handle(intern(thread, thread.get(string), Interner::Vm)))
}
