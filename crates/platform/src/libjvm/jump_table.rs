//! A library of its own, which the build script compiles: each function of `libjvm` jumps through a table.

#![no_std]

include!("symbols.rs");

macro_rules! jumps {
    ($([$($name:ident)*])*) => {
        #[expect(non_camel_case_types)]
        enum Index { $($($name,)*)* Count }

        static mut TABLE: [usize; Index::Count as usize] = [0; _];

        $($(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            extern "C" fn $name() {
                core::arch::naked_asm!(jump!(), table = sym TABLE, offset = const Index::$name as usize * 8);
            }
        )*)*
    };
}

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp [rip + {table} + {offset}]"
    };
}

#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
macro_rules! jump {
    () => {
        "adrp x16, {table}\n add x16, x16, :lo12:{table}\n ldr x16, [x16, {offset}]\n br x16"
    };
}

#[cfg(all(target_arch = "aarch64", target_os = "macos"))]
macro_rules! jump {
    () => {
        "adrp x16, {table}@PAGE\n add x16, x16, {table}@PAGEOFF\n ldr x16, [x16, {offset}]\n br x16"
    };
}

with_libjvm_symbols!(jumps);

#[unsafe(no_mangle)]
extern "C" fn davit_jump_table() -> *mut usize {
    (&raw mut TABLE).cast()
}

#[panic_handler]
fn never_called(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
