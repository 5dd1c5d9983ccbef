//! The JDK's `libjava`, and finding the C function of a native method by its mangled name.

use std::ffi::{CString, OsStr, OsString, c_char, c_void};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::OnceLock;

use davit_classfile::MethodDescriptor;
use davit_loader::{MethodRef, Symbol};

use davit_platform::library::Library;
use davit_runtime::known::{self, KnownMethod};
use davit_runtime::native::NativeFn;
use davit_runtime::release::RESTRICTED_JNI;
use davit_runtime::{
    Handle, Mutator, Result, call, construction, implicit, mirror, strings, throw, throwables, tool_interface, vm,
};

use super::{Env, Ref, native_call, prefixes};

static FIND_NATIVE: KnownMethod =
    known::loader::CLASS.method("findNative", "(Ljava/lang/ClassLoader;Ljava/lang/String;)J");
static FIND_RESTRICTED_NATIVE: KnownMethod = known::loader::CLASS
    .method("findNative", "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J");

/// `libjava`, which the VM loads itself because the JDK needs it to load any other library.
static JAVA_LIBRARY: OnceLock<Library> = OnceLock::new();

pub fn load_java_library(java_home: &Path) -> Result<(), String> {
    let path = java_home.join("lib").join(Library::file_name("java"));
    // SAFETY: the JDK's own library is trusted as its classes are.
    let library = unsafe { Library::load(path.as_os_str()) }.map_err(|error| error.to_string())?;
    JAVA_LIBRARY.get_or_init(|| library);
    Ok(())
}

/// The string that `text` spells in the platform's encoding, which the JDK must have settled by now.
pub fn platform_string<'s>(thread: &mut Mutator<'s>, text: &OsStr) -> Result<Handle<'s>> {
    let decode = JAVA_LIBRARY.get().and_then(|library| library.symbol(c"JNU_NewStringPlatform"));
    let (Some(decode), Ok(text)) = (decode.filter(|_| !text.is_ascii()), CString::new(text.as_bytes())) else {
        return strings::new(thread, &text.to_string_lossy());
    };
    // SAFETY: that is the function's type.
    let decode = unsafe { std::mem::transmute::<NonNull<c_void>, extern "C" fn(Env, *const c_char) -> Ref>(decode) };
    // SAFETY: only the C function enters the VM through it, and `call_out` makes the thread safe for that.
    let env = unsafe { Env::of(thread.os_thread()) };
    env.call_out(thread, || decode(env, text.as_ptr()))?.ok_or_else(|| implicit::null_pointer(thread))
}

/// A `String[]` of texts in the platform's encoding.
pub fn platform_strings<'s>(thread: &mut Mutator<'s>, texts: &[OsString]) -> Result<Handle<'s>> {
    construction::new_array_from(thread, known::string::CLASS.get(), texts, |thread, text| {
        platform_string(thread, text)
    })
}

/// Binds `method` to a function in a library of its class loader, or else of an agent.
pub fn bind(thread: &mut Mutator, method: MethodRef) -> Result<NativeFn> {
    let mut address = find_function(thread, method)?;
    if address.is_none()
        && let Some(wrapper) = prefixes::wrapper_of(method)
    {
        // The wrapper may have been native, and registered, before a redefinition.
        address =
            if wrapper.jni_address() != 0 { Some(wrapper.jni_address()) } else { find_function(thread, wrapper)? };
    }
    let Some(address) = address else {
        return Err(throw(thread, throwables::UNSATISFIED_LINK, format_args!("'{}'", method.describe())));
    };
    let address = announce_binding(thread, method, address);
    // SAFETY: the library that has given the function vouches that it has the method's signature, as its wrapper has.
    unsafe { method.set_jni_address(address) };
    Ok(native_call::call)
}

fn find_function(thread: &mut Mutator, method: MethodRef) -> Result<Option<usize>> {
    for name in symbol_names(method.holder.name(), method.name(), method.descriptor()) {
        if let Some(address) = find(thread, method, name)? {
            return Ok(Some(address));
        }
    }
    Ok(None)
}

/// The function that agents want the method bound to, in place of that at `address`.
pub(super) fn announce_binding(thread: &mut Mutator, method: MethodRef, address: usize) -> usize {
    let agents = tool_interface::wanting(tool_interface::Event::NativeMethodBind).filter(|_| address != 0);
    agents.map_or(address, |agents| agents.binding_native(thread, method, address))
}

fn find(thread: &mut Mutator, method: MethodRef, name: String) -> Result<Option<usize>> {
    let loader = method.holder.loader;
    if loader == vm().classes.boot_loader()
        && let Some((library, name)) = JAVA_LIBRARY.get().zip(CString::new(name.as_str()).ok())
        && let Some(function) = library.symbol(&name)
    {
        return Ok(Some(function.as_ptr() as usize));
    }
    let symbol = CString::new(name.as_str()).ok();
    let name = strings::new(thread, &name)?;
    let loader = thread.root_handle(&loader.object()).into();
    let address = if RESTRICTED_JNI.holds() {
        let (class, method) = (mirror::of(thread, method.holder)?, strings::from_symbol(thread, method.name())?);
        call(thread, &FIND_RESTRICTED_NATIVE, &[loader, class.into(), name.into(), method.into()])?.long()
    } else {
        call(thread, &FIND_NATIVE, &[loader, name.into()])?.long()
    };
    Ok(if address == 0 {
        symbol.and_then(|it| tool_interface::installed()?.find_symbol(&it))
    } else {
        Some(address as usize)
    })
}

/// The short name, and then the one that tells overloads apart.
fn symbol_names(class: Symbol, method: Symbol, descriptor: Symbol) -> [String; 2] {
    let short = format!("Java_{}_{}", mangle(class), mangle(method));
    let parameters: String = MethodDescriptor(descriptor).parameters().map(|parameter| mangle(parameter.0)).collect();
    let long = format!("{short}__{parameters}");
    [short, long]
}

fn mangle(name: Symbol) -> String {
    let mut mangled = String::with_capacity(name.len());
    for unit in name.utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() => mangled.push(byte.into()),
            Ok(b'/') => mangled.push('_'),
            Ok(b'_') => mangled.push_str("_1"),
            Ok(b';') => mangled.push_str("_2"),
            Ok(b'[') => mangled.push_str("_3"),
            _ => write!(mangled, "_0{unit:04x}").expect("a string takes any text"),
        }
    }
    mangled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_long_name_has_the_parameters_but_not_the_result() {
        let names = symbol_names("p/q/A".into(), "f".into(), "(ILjava/lang/String;[[D)J".into());
        assert_eq!(names, ["Java_p_q_A_f", "Java_p_q_A_f__ILjava_lang_String_2_3_3D"]);
        assert_eq!(symbol_names("A".into(), "f".into(), "()V".into()), ["Java_A_f", "Java_A_f__"]);
    }

    #[test]
    fn what_c_cannot_spell_is_escaped_by_utf16_unit() {
        let mangled = |name: &str| mangle(Symbol(&Symbol::encode(name.encode_utf16())));
        assert_eq!(mangled("a_b/Outer$Inner"), "a_1b_Outer_00024Inner");
        assert_eq!(mangled("caf\u{e9}\u{4e2d}"), "caf_000e9_04e2d");
        assert_eq!(mangled("\u{1d11e}"), "_0d834_0dd1e");
    }
}
