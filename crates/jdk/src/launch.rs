//! The Java side of the `java` command, most of which the JDK's `LauncherHelper` does.

use std::ffi::{OsStr, OsString};

use davit_loader::KlassRef;
use davit_runtime::known::{self, KnownClass, KnownMethod};
use davit_runtime::{Handle, Result, Thread, allocation, call, implicit, initialize, mirror, throwables, vm};

use crate::jni::{self, platform_string};

static HELPER: KnownClass = KnownClass::new("sun/launcher/LauncherHelper");
static LOAD_MAIN: KnownMethod = HELPER.method("checkAndLoadMain", "(ZILjava/lang/String;)Ljava/lang/Class;");
static SHOW_SETTINGS: KnownMethod = HELPER.method("showSettings", "(ZLjava/lang/String;JJJ)V");
static LIST_MODULES: KnownMethod = HELPER.method("listModules", "()V");
static DESCRIBE_MODULE: KnownMethod = HELPER.method("describeModule", "(Ljava/lang/String;)V");
static VERSION: KnownClass = KnownClass::new("java/lang/VersionProps");
static PRINT_VERSION: KnownMethod = VERSION.method("print", "(Z)V");

/// What the name of a program stands for, numbered as `LauncherHelper` expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Class = 1,
    Jar = 2,
    Module = 3,
    Source = 4,
}

/// Loads and checks a program's main class. If that fails, the JDK says why and ends the process.
pub fn load_main_class(thread: &mut Thread, mode: Mode, name: &OsStr) -> Result<KlassRef> {
    let name = platform_string(thread, name)?;
    let class = call(thread, &LOAD_MAIN, &[true.into(), (mode as i32).into(), name.into()])?.reference();
    thread.get_nullable(class).and_then(mirror::klass).ok_or_else(|| implicit::null_pointer(thread))
}

/// Whether a file opens as a jar. It is left open, so that the JDK need not read its directory again.
pub fn is_jar(thread: &mut Thread, path: &OsStr) -> Result<bool> {
    static JAR: KnownClass = KnownClass::new("java/util/jar/JarFile");
    let path = platform_string(thread, path)?;
    let opened = davit_runtime::construct(thread, &JAR, "(Ljava/lang/String;)V", &[path.into()]);
    Ok(opened.inspect_err(|_| _ = thread.take_exception()).is_ok())
}

/// Loads the class with this dotted name through the system class loader.
pub fn load_system_class(thread: &mut Thread, name: &str) -> Result<KlassRef> {
    let loader = jni::system_loader(thread)?;
    let name = davit_loader::Symbol::encode(name.replace('.', "/").encode_utf16());
    thread.loading(|host| davit_loader::load_class(host, loader, name))
}

pub fn call_main(thread: &mut Thread, class: KlassRef, arguments: &[OsString]) -> Result<()> {
    let main = class.find_method("main", "([Ljava/lang/String;)V").filter(|main| main.access.is_static());
    let main = main.ok_or_else(|| thread.throw(throwables::NO_SUCH_METHOD, "main"))?;
    initialize(thread, class)?;
    let arguments = string_array(thread, arguments)?;
    call(thread, main, &[arguments.into()]).map(drop)
}

pub(crate) fn string_array(thread: &mut Thread, texts: &[OsString]) -> Result<Handle> {
    allocation::new_array_from(thread, known::string::CLASS.get(), texts, |thread, text| platform_string(thread, text))
}

pub fn print_version(thread: &mut Thread, to_standard_error: bool) -> Result<()> {
    call(thread, &PRINT_VERSION, &[to_standard_error.into()]).map(drop)
}

/// Does what `option`, a form of `-XshowSettings`, asks.
pub fn show_settings(thread: &mut Thread, option: &OsStr) -> Result<()> {
    let (option, flags) = (platform_string(thread, option)?, vm().flags());
    let [initial, max, stack] =
        [flags.initial_heap_size, flags.max_heap_size, flags.stack_size()].map(|size| (size as i64).into());
    call(thread, &SHOW_SETTINGS, &[true.into(), option.into(), initial, max, stack]).map(drop)
}

pub fn list_modules(thread: &mut Thread) -> Result<()> {
    call(thread, &LIST_MODULES, &[]).map(drop)
}

pub fn describe_module(thread: &mut Thread, name: &OsStr) -> Result<()> {
    let name = platform_string(thread, name)?;
    call(thread, &DESCRIBE_MODULE, &[name.into()]).map(drop)
}
