//! All the exports. Those that exist only so that the JDK's libraries load throw in whoever calls them.

use davit_platform::libjvm::Functions;
use davit_runtime::throwables;
use jni_sys::{JNI_EEXIST, JNI_ERR};

use crate::{jni, shutdown};

macro_rules! exports {
    ([$create:ident] [$($used:ident)*] [$($unreached:ident)*]) => {
        unsafe extern "C" {
            $(fn $used();)*
        }

        $(#[unsafe(no_mangle)]
        extern "C" fn $unreached() -> usize {
            refuse(stringify!($unreached))
        })*

        pub fn addresses() -> Functions {
            [refuse_second_vm as *const () as usize, $($used as *const () as usize,)* $($unreached as *const () as usize,)*]
        }
    };
}

davit_platform::with_libjvm_symbols!(exports);

/// The table serves libraries that the process's one VM has loaded.
extern "C" fn refuse_second_vm() -> i32 {
    if shutdown::vm_exists() { JNI_EEXIST } else { JNI_ERR }
}

/// Leaves an `UnsatisfiedLinkError` pending, and gives the null or zero with which a function of `libjvm` fails.
#[cold]
fn refuse(function: &str) -> usize {
    jni::throw_from_c(
        throwables::UNSATISFIED_LINK,
        format!("native code called {function}, which Davit does not provide"),
    );
    0
}
