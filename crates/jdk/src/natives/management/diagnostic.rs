//! `HotSpotDiagnosticMXBean`: heap dumps, and its view of the flags.

use davit_flags::{Origin, Setting};
use davit_gc::Cause;
use davit_runtime::known::{self, KnownClass};
use davit_runtime::native::Unused;
use davit_runtime::{
    Handle, Mutator, Result, collection, construct, construction, implicit, initialize, mirror, strings, throw,
    throwables, vm,
};
use davit_tooling::heap_dump;

use crate::commands::vm::change_flag;
use crate::natives::nothing;

natives! {
    "com/sun/management/internal/HotSpotDiagnostic" {
        "dumpHeap0(Ljava/lang/String;Z)V" => dump_heap,
    }
    "com/sun/management/internal/Flag" {
        "initialize()V" => nothing,
        "getInternalFlagCount()I" => |_: &mut Mutator| vm().options.settings(vm().release()).len() as i32,
        "getAllFlagNames()[Ljava/lang/String;" => all_names,
        "getFlags([Ljava/lang/String;[Lcom/sun/management/internal/Flag;I)I" => get_flags,
        "setStringValue(Ljava/lang/String;Ljava/lang/String;)V" => set_flag,
    }
}

static FLAG: KnownClass = KnownClass::new("com/sun/management/internal/Flag");
static ORIGIN: KnownClass = KnownClass::new("com/sun/management/VMOption$Origin");

fn dump_heap(thread: &mut Mutator, _: Unused, path: Handle, is_only_live: bool) -> Result<()> {
    if is_only_live {
        collection::collect(thread, Cause::Explicit);
    }
    let path = strings::to_text(thread.get(path));
    heap_dump::write(thread, path.as_ref(), 0).map_err(|error| throw(thread, "java/io/IOException", error))
}

fn all_names<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    let settings = vm().options.settings(vm().release());
    construction::new_array_from(thread, known::string::CLASS.get(), settings, |thread, each| {
        strings::new(thread, each.name)
    })
}

/// Fills `flags` with those that `names` asks for, or with all, and returns how many there are.
fn get_flags(thread: &mut Mutator, names: Option<Handle>, flags: Handle) -> Result<i32> {
    let mut settings = vm().options.settings(vm().release());
    if let Some(names) = thread.get_nullable(names) {
        let names = (0..names.length()).map(|index| names.element(index).map(strings::to_text));
        let names = names.collect::<Option<Vec<_>>>().ok_or_else(|| implicit::null_pointer(thread))?;
        settings.retain(|setting| names.iter().any(|name| name == setting.name));
    }
    settings.truncate(thread.get(flags).length());
    for (index, setting) in settings.iter().enumerate() {
        let flag = new_flag(thread, setting)?;
        thread.get(flags).set_element(index, Some(thread.get(flag)));
    }
    Ok(settings.len() as i32)
}

/// Every value is given as a string, so that the JDK hands a new one to [`set_flag`] unparsed.
fn new_flag<'s>(thread: &mut Mutator<'s>, setting: &Setting) -> Result<Handle<'s>> {
    initialize(thread, &ORIGIN)?;
    let origin = match setting.origin {
        Origin::Default => "DEFAULT",
        Origin::Ergonomic => "ERGONOMIC",
        Origin::CommandLine => "VM_CREATION",
        Origin::Management => "MANAGEMENT",
    };
    let origin = mirror::get_static(thread, ORIGIN.get(), origin)?;
    // Callers parse a number as a `long`.
    let number = setting.value.parse::<u64>().ok().filter(|_| !setting.type_name.starts_with("ccstr"));
    let value = number.map_or_else(|| setting.value.clone(), |number| number.cast_signed().to_string());
    let (name, value) = (strings::new(thread, setting.name)?, strings::new(thread, &value)?);
    let descriptor = "(Ljava/lang/String;Ljava/lang/Object;ZZLcom/sun/management/VMOption$Origin;)V";
    let is_manageable = setting.is_manageable.into();
    construct(thread, &FLAG, descriptor, &[name.into(), value.into(), is_manageable, is_manageable, origin])
}

fn set_flag(thread: &mut Mutator, name: Handle, value: Handle) -> Result<()> {
    let [name, value] = [name, value].map(|text| strings::to_text(thread.get(text)));
    change_flag(thread, &name, &value).map_err(|problem| throw(thread, throwables::ILLEGAL_ARGUMENT, problem))
}
