//! The Java side of the `java` command, most of which the JDK's `LauncherHelper` does.

use std::ffi::{OsStr, OsString};

use davit_loader::KlassRef;
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::release::{MAIN_TYPE_BITS, MAIN_TYPE_FLAGS};
use davit_runtime::{Mutator, Result, Value, call, construct, implicit, initialize, mirror, throw, throwables, vm};

use crate::jni::{platform_string, platform_strings};
use crate::properties::source_launcher;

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

/// Whether a file opens as a jar. It is left open, so that the JDK need not read its directory again.
pub fn is_jar(thread: &mut Mutator, path: &OsStr) -> Result<bool> {
    static JAR: KnownClass = KnownClass::new("java/util/jar/JarFile");
    let path = platform_string(thread, path)?;
    let is_open = construct(thread, &JAR, "(Ljava/lang/String;)V", &[path.into()]).is_ok();
    thread.take_exception();
    Ok(is_open)
}

/// A main class, and the form of its `main` method (JLS 12.1.4).
#[derive(Clone, Copy)]
pub struct Main {
    class: KlassRef,
    is_static: bool,
    takes_arguments: bool,
}

impl Main {
    /// The `static main(String[])` of a class.
    pub fn classic(class: KlassRef) -> Self {
        Self { class, is_static: true, takes_arguments: true }
    }
}

/// Loads and checks a program's main class. If that fails, the JDK says why and ends the process.
pub fn load_main_class(thread: &mut Mutator, mode: Mode, name: &OsStr) -> Result<Main> {
    let name = platform_string(thread, if mode == Mode::Source { source_launcher().as_ref() } else { name })?;
    let class = call(thread, &LOAD_MAIN, &[true.into(), (mode as i32).into(), name.into()])?.reference();
    let class = thread.get_nullable(class).and_then(mirror::klass).ok_or_else(|| implicit::null_pointer(thread))?;
    let mut helper_field = |name| mirror::get_static(thread, HELPER.get(), name).map(Value::int);
    let (is_static, takes_arguments) = if MAIN_TYPE_FLAGS.holds() {
        (helper_field("isStaticMain")? != 0, helper_field("noArgMain")? == 0)
    } else if MAIN_TYPE_BITS.holds() {
        let bits = helper_field("mainType")?;
        (bits & 2 == 0, bits & 1 == 0)
    } else {
        (true, true)
    };
    Ok(Main { class, is_static, takes_arguments })
}

pub fn call_main(thread: &mut Mutator, main: Main, arguments: &[OsString]) -> Result<()> {
    let method = main.class.find_method("main", if main.takes_arguments { "([Ljava/lang/String;)V" } else { "()V" });
    let method = method.filter(|method| method.access.is_static() == main.is_static);
    let method = method.ok_or_else(|| throw(thread, throwables::NO_SUCH_METHOD, "main"))?;
    initialize(thread, main.class)?;
    let receiver = (!main.is_static).then(|| construct(thread, main.class, "()V", &[])).transpose()?;
    let arguments = main.takes_arguments.then(|| platform_strings(thread, arguments)).transpose()?;
    let values: Vec<_> = receiver.into_iter().chain(arguments).map(Value::from).collect();
    call(thread, method, &values).map(drop)
}

pub fn print_version(thread: &mut Mutator, to_standard_error: bool) -> Result<()> {
    call(thread, &PRINT_VERSION, &[to_standard_error.into()]).map(drop)
}

/// Does what `option`, a form of `-XshowSettings`, asks.
pub fn show_settings(thread: &mut Mutator, option: &OsStr) -> Result<()> {
    let (option, flags) = (platform_string(thread, option)?, vm().flags());
    let [initial, max, stack] =
        [flags.initial_heap_size, flags.max_heap_size, flags.stack_size()].map(|size| (size as i64).into());
    call(thread, &SHOW_SETTINGS, &[true.into(), option.into(), initial, max, stack]).map(drop)
}

pub fn list_modules(thread: &mut Mutator) -> Result<()> {
    call(thread, &LIST_MODULES, &[]).map(drop)
}

pub fn describe_module(thread: &mut Mutator, name: &OsStr) -> Result<()> {
    let name = platform_string(thread, name)?;
    call(thread, &DESCRIBE_MODULE, &[name.into()]).map(drop)
}
