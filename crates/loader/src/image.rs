//! Reads a JDK's `lib/modules`, the jimage file that holds its classes.
//!
//! The file is a header, a perfect hash table (seeds, then offsets of locations), the locations, their strings, and
//! then the resources. Numbers in the header and the table are in the byte order of the JDK's platform.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use memmap2::Mmap;

const MAGIC: u32 = 0xcafe_dada;
const VERSION: u32 = 1 << 16;
const HEADER_BYTES: usize = 28;
const HASH_MULTIPLIER: u32 = 0x0100_0193;

/// A compressed resource starts with a header, in which the offset of its compressor's name stands here.
const COMPRESSOR_NAME_AT: usize = 20;
const COMPRESSION_HEADER_BYTES: usize = 29;

/// An image that stays mapped for the life of the process, so that classes can borrow from it.
pub struct Image {
    seeds: &'static [[u8; 4]],
    location_offsets: &'static [[u8; 4]],
    locations: &'static [u8],
    strings: &'static [u8],
    resources: &'static [u8],
}

/// A resource's name, as offsets of strings, and its place.
#[derive(Default)]
struct Location {
    module: usize,
    parent: usize,
    base: usize,
    extension: usize,
    offset: usize,
    compressed_size: usize,
    size: usize,
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "not a readable JDK image")
}

impl Image {
    pub fn open(path: &Path) -> io::Result<Self> {
        // SAFETY: an installed JDK's files are replaced, never changed in place.
        let mapping = unsafe { Mmap::map(&File::open(path)?) }?;
        Self::from_bytes(Box::leak(Box::new(mapping))).ok_or_else(damaged)
    }

    /// The bytes that its resources take.
    pub fn size(&self) -> usize {
        self.resources.len()
    }

    fn from_bytes(mut bytes: &'static [u8]) -> Option<Self> {
        let header = bytes.split_off(..HEADER_BYTES)?.as_chunks().0;
        let [magic, version, _flags, _resources, slots, locations, strings] =
            std::array::from_fn(|index| u32::from_ne_bytes(header[index]));
        (magic == MAGIC && version == VERSION && slots > 0).then_some(())?;
        Some(Self {
            seeds: bytes.split_off(..4 * slots as usize)?.as_chunks().0,
            location_offsets: bytes.split_off(..4 * slots as usize)?.as_chunks().0,
            locations: bytes.split_off(..locations as usize)?,
            strings: bytes.split_off(..strings as usize)?,
            resources: bytes,
        })
    }

    /// The class file of a class in a module. `name` is in internal form.
    pub fn class_file(&self, module: &str, name: &[u8]) -> io::Result<Option<Cow<'static, [u8]>>> {
        self.resource(module, name, "class")
    }

    /// A file in a module. `name` is its path without the extension.
    pub fn resource(&self, module: &str, name: &[u8], extension: &str) -> io::Result<Option<Cow<'static, [u8]>>> {
        let slot = |seed: u32| {
            let path = [b"/", module.as_bytes(), b"/", name, b".", extension.as_bytes()];
            let step = |hash: u32, &byte: &u8| hash.wrapping_mul(HASH_MULTIPLIER) ^ u32::from(byte);
            (path.into_iter().flatten().fold(seed, step) & i32::MAX as u32) as usize % self.seeds.len()
        };
        let slot = match i32::from_ne_bytes(self.seeds[slot(HASH_MULTIPLIER)]) {
            0 => return Ok(None),
            seed @ 1.. => slot(seed as u32),
            direct => !direct as usize,
        };
        let location = self.location(slot).ok_or_else(damaged)?;
        let (parent, base) = (self.string(location.parent), self.string(location.base));
        let matches = self.string(location.module) == module.as_bytes()
            && self.string(location.extension) == extension.as_bytes()
            && name.strip_prefix(parent).and_then(|rest| rest.strip_suffix(base))
                == Some(if parent.is_empty() { b"" } else { b"/" });
        matches.then(|| self.contents(&location)).transpose()
    }

    /// The module and the name of every class.
    pub fn classes(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let locations = (0..self.location_offsets.len()).filter_map(|slot| self.location(slot));
        locations.filter(|location| self.string(location.extension) == b"class" && location.parent != 0).map(
            |location| {
                let name = [self.string(location.parent), self.string(location.base)].join(&b'/');
                (String::from_utf8_lossy(self.string(location.module)).into_owned(), name)
            },
        )
    }

    fn string(&self, offset: usize) -> &'static [u8] {
        self.strings.get(offset..).and_then(|rest| rest.split(|&byte| byte == 0).next()).unwrap_or_default()
    }

    /// Each of a location's numbers is a byte that gives its kind and length, and then that many big-endian bytes.
    fn location(&self, slot: usize) -> Option<Location> {
        let mut bytes = self.locations.get(u32::from_ne_bytes(*self.location_offsets.get(slot)?) as usize..)?;
        let mut location = Location::default();
        loop {
            let first = *bytes.split_off_first()?;
            let number = match first >> 3 {
                0 => return Some(location),
                1 => &mut location.module,
                2 => &mut location.parent,
                3 => &mut location.base,
                4 => &mut location.extension,
                5 => &mut location.offset,
                6 => &mut location.compressed_size,
                7 => &mut location.size,
                _ => &mut 0,
            };
            let digits = bytes.split_off(..usize::from(first & 7) + 1)?;
            *number = digits.iter().fold(0, |number, &digit| number << 8 | usize::from(digit));
        }
    }

    fn contents(&self, location: &Location) -> io::Result<Cow<'static, [u8]>> {
        let stored = |size| self.resources.get(location.offset..).and_then(|rest| rest.get(..size)).ok_or_else(damaged);
        if location.compressed_size == 0 {
            return stored(location.size).map(Cow::Borrowed);
        }
        let (header, body) =
            stored(location.compressed_size)?.split_at_checked(COMPRESSION_HEADER_BYTES).ok_or_else(damaged)?;
        let compressor = header[COMPRESSOR_NAME_AT..].first_chunk().map(|&offset| u32::from_ne_bytes(offset));
        if compressor.is_none_or(|offset| self.string(offset as usize) != b"zip") {
            return Err(io::Error::other("the JDK's image is compressed by string sharing; only zip is supported"));
        }
        let mut bytes = Vec::new();
        flate2::bufread::ZlibDecoder::new(body).take(location.size as u64).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }
}
