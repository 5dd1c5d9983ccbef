//! The cache's folder: who may have written to it, and what goes when it is full.
//!
//! The user may name any folder, so only files with the cache's own kind of name are ever counted or removed.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};

use crate::Kind;
use crate::archive::Archive;

const EXTENSION: &str = "davit";
const DRAFT_EXTENSION: &str = "davit-draft";
const NAME_DIGITS: usize = 16;

/// A file that has not been used for this long is most likely that of an old JDK or Davit.
const LONGEST_DISUSE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// `$XDG_CACHE_HOME/davit`, or else the platform's usual place, unless the user has no home folder.
pub fn default_path() -> Option<PathBuf> {
    let absolute = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let in_home = || Some(absolute("HOME").filter(|home| home.is_dir())?.join(davit_platform::places::CACHES_IN_HOME));
    Some(absolute("XDG_CACHE_HOME").or_else(in_home)?.join("davit"))
}

pub struct Folder {
    path: PathBuf,
}

/// What a folder holds.
#[derive(Debug, Default)]
pub struct Contents {
    pub files: usize,
    pub bytes: u64,
    /// The number of records and their bytes, for each of [`Kind::ALL`].
    pub records: [(usize, u64); Kind::ALL.len()],
}

fn own_user() -> u32 {
    rustix::process::geteuid().as_raw()
}

fn is_trusted(user: u32) -> bool {
    user == own_user() || user == 0
}

fn check_private(metadata: &Metadata) -> io::Result<()> {
    if !is_trusted(metadata.uid()) {
        Err(io::Error::other("it belongs to another user"))
    } else if metadata.mode() & 0o022 != 0 {
        Err(io::Error::other("other users can write to it"))
    } else {
        Ok(())
    }
}

fn is_own_name(path: &Path) -> bool {
    let is_number = |stem: &str| stem.len() == NAME_DIGITS && stem.bytes().all(|digit| digit.is_ascii_hexdigit());
    path.extension().is_some_and(|extension| extension == EXTENSION || extension == DRAFT_EXTENSION)
        && path.file_stem().and_then(|stem| stem.to_str()).is_some_and(is_number)
}

impl Folder {
    /// The folder need not exist yet. The error says why it cannot be used.
    pub fn new(path: &Path) -> io::Result<Self> {
        match fs::metadata(path) {
            Ok(metadata) if !metadata.is_dir() => return Err(io::ErrorKind::NotADirectory.into()),
            Ok(metadata) => check_private(&metadata)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(Self { path: std::path::absolute(path)? })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn file(&self, number: u64) -> PathBuf {
        self.path.join(format!("{number:0NAME_DIGITS$x}.{EXTENSION}"))
    }

    /// Where a file is written before it replaces `file`.
    pub(crate) fn draft_of(file: &Path) -> PathBuf {
        file.with_extension(DRAFT_EXTENSION)
    }

    /// Makes sure that the folder exists, and is this user's alone to write to.
    pub(crate) fn prepare(&self) -> io::Result<()> {
        // Under `sudo` the home may be another user's, whom a folder of root's would shut out.
        let nearest = self.path.ancestors().find_map(|folder| fs::metadata(folder).ok());
        if !nearest.is_some_and(|metadata| is_trusted(metadata.uid())) {
            return Err(io::Error::other("it would be in another user's folder"));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        check_private(&fs::metadata(&self.path)?)
    }

    /// Opens a file that only this user or root can have written. It neither follows a link nor waits for a pipe.
    pub(crate) fn open(file: &Path, flags: OFlags) -> io::Result<(File, Metadata)> {
        let flags = flags | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let file = File::from(rustix::fs::open(file, flags, Mode::RUSR | Mode::WUSR)?);
        let metadata = file.metadata()?;
        check_private(&metadata)?;
        if metadata.is_file() { Ok((file, metadata)) } else { Err(io::Error::other("it is not a plain file")) }
    }

    fn files(&self) -> io::Result<Vec<(PathBuf, Metadata)>> {
        let entries = match fs::read_dir(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.flatten().filter(|entry| is_own_name(&entry.path())),
        };
        let files = entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)));
        Ok(files.filter(|(_, metadata)| !metadata.is_dir()).collect())
    }

    /// Removes the files that were used least recently, until the rest take at most `limit` bytes.
    pub(crate) fn evict(&self, limit: u64) {
        let mut files = self.files().unwrap_or_default();
        files.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
        let (mut total, oldest) = (0, SystemTime::now() - LONGEST_DISUSE);
        for (path, metadata) in files {
            total += metadata.len();
            if total > limit || metadata.modified().is_ok_and(|used| used < oldest) {
                _ = fs::remove_file(path);
            }
        }
    }

    pub fn contents(&self) -> io::Result<Contents> {
        let mut contents = Contents::default();
        for (path, metadata) in self.files()? {
            (contents.files, contents.bytes) = (contents.files + 1, contents.bytes + metadata.len());
            let Ok((file, _)) = Self::open(&path, OFlags::RDONLY) else { continue };
            let archive = Archive::read(file, metadata.len());
            for (kind, (count, bytes)) in Kind::ALL.into_iter().zip(&mut contents.records) {
                for entry in archive.entries().iter().filter(|entry| entry.key.is_of(kind)) {
                    (*count, *bytes) = (*count + 1, *bytes + entry.footprint());
                }
            }
        }
        Ok(contents)
    }

    /// Removes all of the cache's files, and gives the bytes that they took.
    pub fn clear(&self) -> io::Result<u64> {
        let remove = |(path, metadata): (PathBuf, Metadata)| match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(metadata.len()),
        };
        self.files()?.into_iter().map(remove).sum()
    }
}
