//! Which cache this run uses.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use davit_cache::{Config, Digest, Folder, Store, store};
use davit_flags::{Flags, Options};
use davit_layout::compression::{ReferenceEncoding, metadata_base};

use super::log::Topic;
use super::vm;

/// The folder that the flags ask for. The error says why there is none to use.
pub fn folder(flags: &Flags) -> io::Result<Folder> {
    let path = flags.cache_dir.clone().or_else(davit_cache::default_path);
    let path = path.ok_or_else(|| io::Error::other("there is no home folder"))?;
    Folder::new(&path).map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// Comes after the heap is made, and before any class is loaded. `target` describes what the compilers make code for.
pub(crate) fn open(target: &str) {
    match configure(target).map(Store::open).map(Store::install) {
        Ok(store) => {
            let (folder, records) = (store.folder().path().display(), store.own_records());
            vm().log.write(Topic::Cache, format_args!("using {folder}, with {records} records of this program"));
        }
        Err(reason) => vm().log.write(Topic::Cache, format_args!("not used: {reason}")),
    }
}

/// Stores what is still waiting, as the VM ends.
pub fn close() {
    let Some(store) = store() else { return };
    store.close();
    match store.failure() {
        None => vm().log.write(Topic::Cache, format_args!("stored {} bytes", store.written_bytes())),
        Some(error) => vm().log.write(Topic::Cache, format_args!("cannot store: {error}")),
    }
}

fn configure(target: &str) -> io::Result<Config> {
    if vm().options.cache_disabled {
        return Err(io::Error::other("-Xshare:off"));
    }
    let build = davit_platform::build_id::build_id().ok_or_else(|| io::Error::other("Davit has no build ID"))?;
    let encoding = ReferenceEncoding::get();
    // Records name the JDK's classes by their contents, so its size here only keeps JDKs out of each other's files.
    let jdk = (vm().release(), vm().classes.image().size());
    Ok(Config {
        folder: folder(vm().flags())?,
        limit: vm().flags().cache_size as u64,
        setting: Digest::of((build, jdk, target, encoding.base(), encoding.shift(), metadata_base())),
        program: program(&vm().options),
    })
}

/// The main class or jar, and the names on the paths. Folders and digits are left out, so that a program stays itself
/// when it is moved, or its jars get new versions.
fn program(options: &Options) -> Digest {
    let property = |name| options.property(name).unwrap_or_default().as_bytes();
    let stem = |path: &[u8]| -> Vec<u8> {
        let name = Path::new(OsStr::from_bytes(path)).file_name().unwrap_or_default();
        name.as_bytes().iter().copied().filter(|letter| !letter.is_ascii_digit()).collect()
    };
    let main = property("sun.java.command").split(|&byte| byte == b' ').take(1);
    let paths = ["java.class.path", "jdk.module.path"].map(|name| property(name).split(|&byte| byte == b':'));
    Digest::of(main.chain(paths.into_iter().flatten()).map(stem).collect::<Vec<_>>())
}
