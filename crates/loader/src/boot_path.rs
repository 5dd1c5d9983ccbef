//! Where the bootstrap loader finds class files: the JDK's image, patches to its modules, and the boot class path.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;

use parking_lot::Mutex;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::error::failure;
use crate::{Config, Image, Result, Symbol};

pub(crate) struct BootPath {
    pub image: Image,
    entries: Mutex<Vec<Entry>>,
}

/// A folder or jar.
struct Entry {
    /// The module that it patches; `None` on the boot class path.
    module: Option<String>,
    path: PathBuf,
    /// `None` for a folder. As on a class path, anything else that cannot be opened is an empty folder.
    jar: Option<ZipArchive<BufReader<File>>>,
}

pub(crate) struct Found {
    pub bytes: Cow<'static, [u8]>,
    /// The folder or jar, unless the class is from the image.
    pub path: Option<PathBuf>,
}

impl Entry {
    fn open(module: Option<String>, path: PathBuf) -> Self {
        let jar = File::open(&path).ok().and_then(|file| ZipArchive::new(BufReader::new(file)).ok());
        Self { module, path, jar }
    }

    fn read(&mut self, file_name: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(jar) = &mut self.jar else { return Ok(std::fs::read(self.path.join(file_name)).ok()) };
        let mut bytes = Vec::new();
        match jar.by_name(file_name) {
            Err(ZipError::FileNotFound) => Ok(None),
            file => file?.read_to_end(&mut bytes).map(|_| Some(bytes)),
        }
    }
}

impl BootPath {
    pub fn open(config: &Config) -> io::Result<Self> {
        let path = config.java_home.join("lib/modules");
        let image = Image::open(&path).map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        let patches =
            config.module_patches.iter().map(|(module, path)| Entry::open(Some(module.clone()), path.clone()));
        let appended = config.boot_class_path.iter().map(|path| Entry::open(None, path.clone()));
        Ok(Self { image, entries: Mutex::new(patches.chain(appended).collect()) })
    }

    pub fn append(&self, path: PathBuf) {
        self.entries.lock().push(Entry::open(None, path));
    }

    /// The class file of a class in a named module, or else on the boot class path. `name` is a legal class name.
    pub fn find(&self, module: Option<&str>, name: Symbol) -> Result<Option<Found>> {
        self.search(module, name).map_err(|error| failure!(NO_CLASS_DEF_FOUND, "{name} cannot be read: {error}"))
    }

    fn search(&self, module: Option<&str>, name: Symbol) -> io::Result<Option<Found>> {
        for entry in self.entries.lock().iter_mut().filter(|entry| entry.module.as_deref() == module) {
            if let Some(bytes) = entry.read(&format!("{name}.class"))? {
                return Ok(Some(Found { bytes: bytes.into(), path: Some(entry.path.clone()) }));
            }
        }
        let Some(module) = module else { return Ok(None) };
        Ok(self.image.class_file(module, &name)?.map(|bytes| Found { bytes, path: None }))
    }
}
