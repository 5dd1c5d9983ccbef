//! All the exports. Those that exist only so that the JDK's libraries load end the VM with their name.

use davit_platform::libjvm::Functions;

macro_rules! exports {
    ([$($used:ident)*] [$($unreached:ident)*]) => {
        unsafe extern "C" {
            $(fn $used();)*
        }

        $(#[unsafe(no_mangle)]
        extern "C" fn $unreached() {
            report(stringify!($unreached))
        })*

        pub fn addresses() -> Functions {
            [$($used as *const () as usize,)* $($unreached as *const () as usize,)*]
        }
    };
}

davit_platform::with_libjvm_symbols!(exports);

#[cold]
fn report(name: &str) {
    davit_runtime::fatal(format_args!("native code called {name}, which Davit does not provide"))
}
