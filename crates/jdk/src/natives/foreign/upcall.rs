//! Calls from C to Java, through function pointers that stand for method handles.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use davit_gc::Global;
use davit_layout::{BasicType, Slot};
use davit_loader::Intrinsic;
use davit_platform::foreign::{Receiver, Registers, new_thunks};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::method_handles::METHOD_HANDLE;
use davit_runtime::native::Unused;
use davit_runtime::{Handle, Mutator, Reference, Result, exception, fatal, invoke, mirror, slow_paths, vm};
use parking_lot::RwLock;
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

struct Upcall {
    /// Holds a method handle that takes and returns only primitives.
    handle: Global,
    arguments: Box<[(Location, BasicType)]>,
    results: Box<[Location]>,
}

/// The function pointers. A thunk's context is its index, and it is used again once its upcall is freed.
#[derive(Default)]
struct Thunks {
    upcalls: Vec<Option<Arc<Upcall>>>,
    indices: BTreeMap<usize, usize>,
    /// The addresses of those that have no upcall.
    free: Vec<usize>,
}

static THUNKS: LazyLock<RwLock<Thunks>> = LazyLock::new(RwLock::default);

impl Thunks {
    fn add(&mut self, upcall: Upcall) -> Option<usize> {
        if self.free.is_empty() {
            let indices: Vec<_> = (self.upcalls.len()..).take(THUNKS_PER_BATCH).collect();
            self.free = new_thunks::<Upcall>(&indices).ok()?;
            self.indices.extend(self.free.iter().copied().zip(indices));
            self.upcalls.resize(self.indices.len(), None);
        }
        let address = self.free.pop()?;
        self.upcalls[self.indices[&address]] = Some(upcall.into());
        Some(address)
    }

    fn remove(&mut self, address: usize) -> Option<Arc<Upcall>> {
        let upcall = self.upcalls[*self.indices.get(&address)?].take()?;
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
    THUNKS.write().add(Upcall { handle, arguments, results: results.unwrap_or_default() }).unwrap_or(0) as i64
}

fn free(_: &mut Mutator, address: i64) -> bool {
    THUNKS.write().remove(address as usize).is_some()
}

impl Receiver for Upcall {
    unsafe extern "C" fn receive(index: usize, registers: &mut Registers, stack: *const u8) {
        let Some(env) = attach_until_exit() else { fatal("a native thread cannot be attached for an upcall") };
        env.in_vm(|thread| {
            // SAFETY: by the caller's promise.
            if let Err(thrown) = thread.scope(|thread| unsafe { run(thread, index, registers, stack) }) {
                // C code cannot be unwound. The JDK ends the process itself when the target throws.
                fatal(format_args!("an upcall failed: {}", exception::history(thread.get(thread.catch(thrown)))));
            }
        })
    }
}

/// # Safety
/// `registers` and `stack` hold the arguments of the upcall at `index`.
unsafe fn run(thread: &mut Mutator, index: usize, registers: &mut Registers, stack: *const u8) -> Result<()> {
    let found = THUNKS.read().upcalls[index].as_ref().and_then(|it| Some((it.clone(), it.handle.get()?)));
    let Some((upcall, handle)) = found else { fatal("native code called an upcall stub whose arena is closed") };
    let mut buffer = [0u64; BUFFER_WORDS];
    let arguments = upcall.arguments.iter().map(|&(location, value_type)| {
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
        unsafe { slot_from_c(thread, value_type, bits) }
    });
    let words: SmallVec<[Slot; 8]> = [handle.address() as Slot].into_iter().chain(arguments).collect();
    // SAFETY: the words are the handle, which nothing has moved since it was read, and values of its parameters' types.
    let result = unsafe {
        let target = slow_paths::select_handle_target(thread, Intrinsic::InvokeBasic, words[0], 0)?;
        invoke(thread, target, &words)?
    };
    if upcall.results.len() == 1 {
        buffer[0] = result;
    }
    for (location, index) in buffer_layout(&upcall.results) {
        *location.register(registers) = buffer[index];
    }
    Ok(())
}
