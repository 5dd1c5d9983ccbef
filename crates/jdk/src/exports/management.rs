//! What `libmanagement` asks for as it loads. Its natives that would use the rest of the table are the VM's own.

const SLOTS: usize = 64;
const VERSION_SLOT: usize = 2;
const VERSION: i32 = 0x2004_0000;

extern "C" fn version() -> i32 {
    VERSION
}

extern "C" fn missing() -> i32 {
    davit_runtime::fatal("native code called a function of HotSpot's management interface that Davit does not provide")
}

static FUNCTIONS: [extern "C" fn() -> i32; SLOTS] = {
    let mut functions = [missing as extern "C" fn() -> i32; SLOTS];
    functions[VERSION_SLOT] = version;
    functions
};

#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement() -> &'static [extern "C" fn() -> i32; SLOTS] {
    &FUNCTIONS
}
