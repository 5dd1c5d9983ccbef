//! The splash screen of `-splash:` and of a manifest's `SplashScreen-Image`, which the JDK's `libsplashscreen` draws.
//!
//! As with the JDK's own launcher, an image that cannot be shown is no error.

use std::ffi::{CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use davit_platform::library::Library;
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::{Handle, Mutator, Result, call_virtual, construct, strings, vm};

use crate::jni::platform_string;

static JAR: KnownClass = KnownClass::new("java/util/jar/JarFile");
static MANIFEST: KnownClass = KnownClass::new("java/util/jar/Manifest");
static ATTRIBUTES: KnownClass = KnownClass::new("java/util/jar/Attributes");
static STREAM: KnownClass = KnownClass::new("java/io/InputStream");

static GET_MANIFEST: KnownMethod = JAR.method("getManifest", "()Ljava/util/jar/Manifest;");
static GET_ENTRY: KnownMethod = JAR.method("getEntry", "(Ljava/lang/String;)Ljava/util/zip/ZipEntry;");
static OPEN_ENTRY: KnownMethod = JAR.method("getInputStream", "(Ljava/util/zip/ZipEntry;)Ljava/io/InputStream;");
static GET_MAIN_ATTRIBUTES: KnownMethod = MANIFEST.method("getMainAttributes", "()Ljava/util/jar/Attributes;");
static GET_VALUE: KnownMethod = ATTRIBUTES.method("getValue", "(Ljava/lang/String;)Ljava/lang/String;");
static READ_ALL: KnownMethod = STREAM.method("readAllBytes", "()[B");

/// Shows the image in `file`, or else the one that the manifest of `jar` names.
pub fn show(thread: &mut Mutator, file: Option<&OsStr>, jar: Option<&OsStr>) {
    let has_display = cfg!(target_os = "macos") || std::env::var_os("DISPLAY").is_some();
    if !has_display || vm().options.property("java.awt.headless").is_some_and(|value| value == "true") {
        return;
    }
    if let Some(file) = file {
        thread.in_native(|| draw(&std::fs::read(file).ok()?, file, None));
    } else if let Some(jar) = jar {
        match image_in(thread, jar) {
            Ok(Some((name, image))) => _ = thread.in_native(|| draw(&image, name.as_ref(), Some(jar))),
            Ok(None) => {}
            Err(_) => _ = thread.take_exception(),
        }
    }
}

/// The name and the bytes of a jar's splash image.
fn image_in<'s>(thread: &mut Mutator<'s>, jar: &OsStr) -> Result<Option<(String, Vec<u8>)>> {
    let call_unless_null = |thread: &mut Mutator<'s>, method: &'static KnownMethod, objects: &[Option<Handle>]| {
        if objects.iter().any(Option::is_none) {
            return Ok(None);
        }
        let arguments: Vec<_> = objects.iter().map(|&object| object.into()).collect();
        call_virtual(thread, method, &arguments).map(|result| result.reference())
    };
    let (path, key) = (platform_string(thread, jar)?, strings::new(thread, "SplashScreen-Image")?);
    let jar = Some(construct(thread, &JAR, "(Ljava/lang/String;Z)V", &[path.into(), false.into()])?);
    let manifest = call_unless_null(thread, &GET_MANIFEST, &[jar])?;
    let attributes = call_unless_null(thread, &GET_MAIN_ATTRIBUTES, &[manifest])?;
    let name = call_unless_null(thread, &GET_VALUE, &[attributes, Some(key)])?;
    let entry = call_unless_null(thread, &GET_ENTRY, &[jar, name])?;
    let stream = call_unless_null(thread, &OPEN_ENTRY, &[jar, entry])?;
    let image = call_unless_null(thread, &READ_ALL, &[stream])?;
    Ok(name
        .zip(image)
        .map(|(name, image)| (strings::to_text(thread.get(name)), thread.get(image).elements::<u8>().to_vec())))
}

/// Returns `None` if the library or one of its functions is missing.
fn draw(image: &[u8], name: &OsStr, jar: Option<&OsStr>) -> Option<()> {
    let path = vm().java_home.join("lib").join(Library::file_name("splashscreen"));
    let (name, jar) = (CString::new(name.as_bytes()).ok()?, jar.and_then(|jar| CString::new(jar.as_bytes()).ok()));
    // SAFETY: the JDK's own library is trusted. These are its functions' types, and they copy what they are given.
    unsafe {
        let library = Library::load(path.as_os_str()).ok()?;
        let open = library.function::<extern "C" fn() -> c_int>(c"SplashInit")?;
        let load = library.function::<extern "C" fn(*const u8, c_int) -> c_int>(c"SplashLoadMemory")?;
        let set_names = library.function::<extern "C" fn(*const c_char, *const c_char)>(c"SplashSetFileJarName")?;
        if open() != 0 {
            load(image.as_ptr(), image.len().try_into().ok()?);
            set_names(name.as_ptr(), jar.as_ref().map_or(std::ptr::null(), |jar| jar.as_ptr()));
        }
    }
    Some(())
}
