//! Adding to where the bootstrap loader and the system class loader look for classes.

use std::ffi::OsStr;
use std::fs::File;
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;

use davit_jdk::{platform_string, properties, system_loader};
use davit_loader::Symbol;
use davit_runtime::{Mutator, call_virtual, vm};

use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::phase::Phase;

fn append_to_property(name: &str, segment: &OsStr) {
    let mut path = properties::get(name.as_ref()).unwrap_or_default();
    if !path.is_empty() {
        path.push(":");
    }
    path.push(segment);
    properties::change(name.into(), path);
}

/// Once the VM is running, only jars can be added.
fn require_jar(thread: &mut Mutator, path: &OsStr) -> Result {
    let is_jar = || File::open(path).is_ok_and(|file| zip::ZipArchive::new(BufReader::new(file)).is_ok());
    require(thread.in_native(is_jar), Error::IllegalArgument)
}

pub fn add_to_bootstrap(thread: &mut Mutator, _: &Environment, segment: Symbol) -> Result {
    let segment = OsStr::from_bytes(&segment);
    if Phase::current() == Phase::OnLoad {
        append_to_property("jdk.boot.class.path.append", segment);
    } else {
        require_jar(thread, segment)?;
    }
    vm().classes.append_to_boot_class_path(segment.into());
    Ok(())
}

pub fn add_to_system(thread: &mut Mutator, _: &Environment, segment: Symbol) -> Result {
    let segment = OsStr::from_bytes(&segment);
    if Phase::current() == Phase::OnLoad {
        append_to_property("java.class.path", segment);
        return Ok(());
    }
    require_jar(thread, segment)?;
    let loader = system_loader().ok_or(Error::ClassLoaderUnsupported)?;
    let append = thread.get(loader).klass().find_method("appendToClassPathForInstrumentation", "(Ljava/lang/String;)V");
    let (append, jar) = (append.ok_or(Error::ClassLoaderUnsupported)?, platform_string(thread, segment)?);
    call_virtual(thread, append, &[loader.into(), jar.into()]).map(drop).map_err(|_| Error::Internal)
}
