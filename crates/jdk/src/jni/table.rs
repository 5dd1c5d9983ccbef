//! The table of functions that a `JNIEnv` points to.

use std::mem::offset_of;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;

use davit_platform::variadic::{VaList, trampoline};
use jni_sys::JNINativeInterface__24 as Interface;

use super::calls::{self, CallNonvirtual, CallStatic, CallVirtual, NewObject, ValueArray};
use super::{Ref, arrays, classes, exceptions, fields, invocation, references, reflection, strings};

/// An agent may replace any entry.
pub type Functions = [AtomicUsize; COUNT];

const COUNT: usize = offset_of!(Interface, GetStringUTFLengthAsLong) / size_of::<usize>() + 1;

/// The entries that the JDK's own `jni.h` declares.
pub fn jni_functions() -> &'static [AtomicUsize] {
    let last = match davit_runtime::vm().release() {
        ..21 => offset_of!(Interface, GetModule),
        21..24 => offset_of!(Interface, IsVirtualThread),
        _ => offset_of!(Interface, GetStringUTFLengthAsLong),
    };
    &FUNCTIONS[..=last / size_of::<usize>()]
}

/// Builds the table. A row fills the entries from the named one on; `for T in [..]` repeats its functions for each
/// type.
macro_rules! functions {
    ($($first:ident: $(for $parameter:ident in $types:tt)? [$($function:expr),+];)*) => {{
        let mut table = [0; COUNT];
        $(
            let mut entries = table.iter_mut().skip(offset_of!(Interface, $first) / size_of::<usize>());
            functions!(@row entries, [$($function),+] $(, $parameter, $types)?);
        )*
        table.map(AtomicUsize::new)
    }};
    (@row $entries:ident, [$($function:expr),+]) => {
        $(*$entries.next().expect("rows end within the table") = $function as *const () as usize;)+
    };
    (@row $entries:ident, $functions:tt, $parameter:ident, results) => {
        functions!(@row $entries, $functions, $parameter, [Ref, u8, i8, u16, i16, i32, i64, f32, f64, ()])
    };
    (@row $entries:ident, $functions:tt, $parameter:ident, values) => {
        functions!(@row $entries, $functions, $parameter, [Ref, u8, i8, u16, i16, i32, i64, f32, f64])
    };
    (@row $entries:ident, $functions:tt, $parameter:ident, elements) => {
        functions!(@row $entries, $functions, $parameter, [bool, i8, u16, i16, i32, i64, f32, f64])
    };
    (@row $entries:ident, $functions:tt, $parameter:ident, [$($type:ty),+]) => {
        $({
            type $parameter = $type;
            functions!(@row $entries, $functions);
        })+
    };
}

pub static FUNCTIONS: LazyLock<Functions> = LazyLock::new(|| {
    functions! {
        GetVersion: [invocation::version];
        DefineClass: [classes::define, classes::find];
        FromReflectedMethod: [reflection::method_id, reflection::field_id, reflection::method_object];
        GetSuperclass: [classes::superclass];
        IsAssignableFrom: [classes::is_assignable];
        ToReflectedField: [reflection::field_object];
        Throw: [exceptions::throw, exceptions::throw_new];
        ExceptionOccurred: [exceptions::occurred, exceptions::describe, exceptions::clear];
        FatalError: [exceptions::fatal_error];
        PushLocalFrame: [references::push_frame, references::pop_frame];
        NewGlobalRef: [references::new_global::<false>, references::delete_global];
        DeleteLocalRef: [references::delete_local];
        IsSameObject: [references::is_same_object];
        NewLocalRef: [references::new_local];
        EnsureLocalCapacity: [references::ensure_capacity];
        AllocObject: [calls::allocate_object];
        NewObject: [trampoline::<NewObject<Ref>>, calls::new_object::<VaList>, calls::new_object::<ValueArray>];
        GetObjectClass: [classes::of_object];
        IsInstanceOf: [classes::is_instance];
        GetMethodID: [classes::method_id::<false>];
        CallObjectMethod: for T in results
            [trampoline::<CallVirtual<T>>, calls::call_virtual::<T, VaList>, calls::call_virtual::<T, ValueArray>];
        CallNonvirtualObjectMethod: for T in results [
            trampoline::<CallNonvirtual<T>>,
            calls::call_nonvirtual::<T, VaList>,
            calls::call_nonvirtual::<T, ValueArray>
        ];
        GetFieldID: [classes::field_id::<false>];
        GetObjectField: for T in values [fields::get::<T>];
        SetObjectField: for T in values [fields::set::<T>];
        GetStaticMethodID: [classes::method_id::<true>];
        CallStaticObjectMethod: for T in results
            [trampoline::<CallStatic<T>>, calls::call_static::<T, VaList>, calls::call_static::<T, ValueArray>];
        GetStaticFieldID: [classes::field_id::<true>];
        GetStaticObjectField: for T in values [fields::get::<T>];
        SetStaticObjectField: for T in values [fields::set::<T>];
        NewString: [strings::new, strings::length, strings::get_chars, arrays::free_copy];
        NewStringUTF: [strings::new_from_utf8, strings::utf8_length, strings::get_utf8, arrays::free_copy];
        GetArrayLength: [arrays::length];
        NewObjectArray: [arrays::new_of_objects, arrays::get_element, arrays::set_element];
        NewBooleanArray: for T in elements [arrays::new_primitive::<T>];
        GetBooleanArrayElements: for _T in elements [arrays::get_elements];
        ReleaseBooleanArrayElements: for _T in elements [arrays::release_elements];
        GetBooleanArrayRegion: for T in elements [arrays::get_region::<T>];
        SetBooleanArrayRegion: for T in elements [arrays::set_region::<T>];
        RegisterNatives: [classes::register_natives, classes::unregister_natives];
        MonitorEnter: [references::monitor_enter, references::monitor_exit];
        GetJavaVM: [invocation::get_java_vm];
        GetStringRegion: [strings::get_region, strings::get_utf8_region];
        GetPrimitiveArrayCritical: [arrays::get_critical, arrays::release_critical];
        GetStringCritical: [strings::get_critical, strings::release_critical];
        NewWeakGlobalRef: [references::new_global::<true>, references::delete_global];
        ExceptionCheck: [exceptions::check];
        NewDirectByteBuffer: [arrays::new_direct_buffer, arrays::direct_buffer_address, arrays::direct_buffer_capacity];
        GetObjectRefType: [references::kind];
        GetModule: [classes::module];
        IsVirtualThread: [references::is_virtual_thread, strings::long_utf8_length];
    }
});
