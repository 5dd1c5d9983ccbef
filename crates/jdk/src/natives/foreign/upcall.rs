//! Calls from C to Java, through function pointers that stand for method handles.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use davit_gc::Global;
use davit_layout::{BasicType, Slot};
use davit_loader::Intrinsic;
use davit_platform::foreign::{Receiver, Registers, new_thunks};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::method_handles::METHOD_HANDLE;
use davit_runtime::native::Unused;
use davit_runtime::{Handle, Mutator, Reference, Result, exception, fatal, invoke_directly, mirror, slow_paths, vm};
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use super::{Location, buffer_layout};
use crate::jni::{attach_until_exit, slot_from_c};
use crate::natives::member_name::PARAMETER_TYPES;
use crate::natives::nothing;

natives! {
    "jdk/internal/foreign/abi/UpcallLinker" {
        "registerNatives()V" => nothing,
        "makeUpcallStub(Ljava/lang/invoke/MethodHandle;Ljdk/internal/foreign/abi/ABIDescriptor;\
         Ljdk/internal/foreign/abi/UpcallLinker$CallRegs;ZJ)J" => make,
    }
    "jdk/internal/foreign/abi/UpcallStubs" {
        "registerNatives()V" => nothing,
        "freeUpcallStub0(J)Z" => free,
    }
}

static HANDLE_TYPE: KnownField<Reference> = METHOD_HANDLE.field("type");
static CONVENTION: KnownClass = KnownClass::new("jdk/internal/foreign/abi/UpcallLinker$CallRegs");
static ARGUMENTS: KnownField<Reference> = CONVENTION.field("argRegs");
static RESULTS: KnownField<Reference> = CONVENTION.field("retRegs");

/// As many as fill a page.
const THUNKS_PER_BATCH: usize = 128;
/// The most that a result takes: four vectors.
const BUFFER_WORDS: usize = 8;

/// Each of the result's registers, with the index of its word in the buffer.
type Results = [Option<(Location, usize)>; 4];

struct Upcall {
    /// Holds a method handle that takes and returns only primitives.
    handle: Global,
    arguments: Box<[(Location, BasicType)]>,
    results: Results,
}

/// What a thunk stands for at present. Its address is the thunk's context, and both are used again once it is empty.
type Target = RwLock<Option<Upcall>>;

/// The function pointers.
#[derive(Default)]
struct Thunks {
    targets: BTreeMap<usize, &'static Target>,
    /// The addresses of those that have no upcall.
    free: Vec<usize>,
}

static THUNKS: LazyLock<Mutex<Thunks>> = LazyLock::new(Mutex::default);

impl Thunks {
    fn add(&mut self, upcall: Upcall) -> Option<usize> {
        if self.free.is_empty() {
            let targets: Box<[Target]> = (0..THUNKS_PER_BATCH).map(|_| Target::default()).collect();
            let contexts: Vec<_> = targets.iter().map(|target| std::ptr::from_ref(target) as usize).collect();
            self.free = new_thunks::<Upcall>(&contexts).ok()?;
            self.targets.extend(self.free.iter().copied().zip(&*Box::leak(targets)));
        }
        let address = self.free.pop()?;
        *self.targets[&address].write() = Some(upcall);
        Some(address)
    }

    fn remove(&mut self, address: usize) -> Option<Upcall> {
        let upcall = self.targets.get(&address)?.write().take()?;
        self.free.push(address);
        Some(upcall)
    }
}

/// The address of a new C function, or zero if there is no memory for one.
fn make(thread: &mut Mutator, handle: Handle, _: Unused, convention: Handle) -> i64 {
    let (handle, convention) = (thread.get(handle), thread.get(convention));
    let [locations, results] = [&ARGUMENTS, &RESULTS].map(|field| convention.reference(field).map(Location::list));
    let types = handle.reference(&HANDLE_TYPE).and_then(|handle_type| handle_type.reference(&PARAMETER_TYPES));
    let types = (0..).map_while(|index| mirror::basic_type(types?.element(index)?));
    let arguments = locations.into_iter().flatten().zip(types).collect();
    let handle = Global::new(vm().heap.roots().strong(), Some(handle.live()));
    let results = results.unwrap_or_default();
    let mut layout = buffer_layout(&results);
    THUNKS.lock().add(Upcall { handle, arguments, results: std::array::from_fn(|_| layout.next()) }).unwrap_or(0) as i64
}

fn free(_: &mut Mutator, address: i64) -> bool {
    THUNKS.lock().remove(address as usize).is_some()
}

impl Receiver for Upcall {
    unsafe extern "C" fn receive(target: usize, registers: &mut Registers, stack: *const u8) {
        let Some(env) = attach_until_exit() else { fatal("a native thread cannot be attached for an upcall") };
        env.in_vm(|thread| {
            if let Err(thrown) =
                // SAFETY: a thunk's context is its target, which is never freed, and the caller vouches for the arguments.
                thread.scope(|thread| unsafe { run(thread, &*(target as *const Target), registers, stack) })
            {
                // C code cannot be unwound. The JDK ends the process itself when the target throws.
                fatal(format_args!("an upcall failed: {}", exception::history(thread.get(thread.catch(thrown)))));
            }
        })
    }
}

/// # Safety
/// `registers` and `stack` hold the arguments of the target's upcall.
unsafe fn run(thread: &mut Mutator, target: &Target, registers: &mut Registers, stack: *const u8) -> Result<()> {
    // The lock is given up before Java code runs, which may free the upcall.
    let target = target.read();
    let found = target.as_ref().and_then(|upcall| Some((upcall, upcall.handle.get()?)));
    let Some((upcall, handle)) = found else { fatal("native code called an upcall stub whose arena is closed") };
    let (mut buffer, mut words) = ([0u64; BUFFER_WORDS], SmallVec::<[Slot; 8]>::new());
    words.push(handle.address() as Slot);
    for &(location, value_type) in &upcall.arguments {
        let bits = match location {
            Location::ResultBuffer => buffer.as_mut_ptr() as u64,
            Location::Stack { offset, size } => {
                let mut bytes = [0; size_of::<u64>()];
                // SAFETY: `stack` holds the upcall's arguments, and none is longer than a word.
                unsafe { stack.add(offset).copy_to(bytes.as_mut_ptr(), size) };
                u64::from_le_bytes(bytes)
            }
            _ => *location.register(registers),
        };
        // SAFETY: the JDK gives an upcall only primitive arguments.
        words.push(unsafe { slot_from_c(thread, value_type, bits) });
    }
    let results = upcall.results;
    drop(target);
    // SAFETY: the words are the handle, which nothing has moved since it was read, and values of its parameters' types.
    let result = unsafe {
        let method = slow_paths::select_handle_target(thread, Intrinsic::InvokeBasic, words[0], 0)?;
        invoke_directly(thread, method, &words)?
    };
    if results[1].is_none() {
        buffer[0] = result;
    }
    for (location, index) in results.into_iter().flatten() {
        *location.register(registers) = buffer[index];
    }
    Ok(())
}
