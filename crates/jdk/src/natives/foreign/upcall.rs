//! Calls from C to Java, through function pointers that stand for method handles.

use std::collections::{BTreeMap, HashSet};
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use davit_gc::Root;
use davit_layout::{BasicType, Slot};
use davit_loader::Intrinsic;
use davit_platform::foreign::{Receiver, Registers, new_thunks};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::method_handles::METHOD_HANDLE;
use davit_runtime::native::Unused;
use davit_runtime::{
    Handle, Mutator, Obj, Reference, Result, exception, fatal, invoke_directly, mirror, slow_paths, vm,
};
use parking_lot::Mutex;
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

#[derive(PartialEq, Eq, Hash)]
struct Signature {
    arguments: Box<[(Location, BasicType)]>,
    results: Results,
}

/// What a thunk stands for at present, and its context. It is used again and never freed, so a call takes no lock.
struct Upcall {
    /// Holds a method handle that takes and returns only primitives.
    handle: &'static Root,
    /// One of [`Thunks::signatures`], or null while the thunk is free.
    signature: AtomicPtr<Signature>,
}

/// The function pointers.
#[derive(Default)]
struct Thunks {
    upcalls: BTreeMap<usize, &'static Upcall>,
    /// The addresses of those that have no method handle.
    free: Vec<usize>,
    signatures: HashSet<&'static Signature>,
}

static THUNKS: LazyLock<Mutex<Thunks>> = LazyLock::new(Mutex::default);

impl Thunks {
    fn add(&mut self, handle: Obj<'_>, signature: Signature) -> Option<usize> {
        if self.free.is_empty() {
            let unused = |_| Upcall { handle: vm().heap.roots().strong().add(None), signature: AtomicPtr::default() };
            let upcalls: &[Upcall] = (0..THUNKS_PER_BATCH).map(unused).collect::<Vec<_>>().leak();
            let contexts: Vec<_> = upcalls.iter().map(|upcall| ptr::from_ref(upcall) as usize).collect();
            self.free = new_thunks::<Upcall>(&contexts).ok()?;
            self.upcalls.extend(self.free.iter().copied().zip(upcalls));
        }
        let signature = self.signatures.get(&signature).copied().unwrap_or_else(|| Box::leak(Box::new(signature)));
        self.signatures.insert(signature);
        let address = self.free.pop()?;
        self.upcalls[&address].handle.set(Some(handle.live()));
        self.upcalls[&address].signature.store(ptr::from_ref(signature).cast_mut(), Release);
        Some(address)
    }

    /// Says whether the thunk was in use.
    fn remove(&mut self, address: usize) -> bool {
        let Some(upcall) = self.upcalls.get(&address) else { return false };
        if upcall.signature.swap(ptr::null_mut(), Release).is_null() {
            return false;
        }
        upcall.handle.set(None);
        self.free.push(address);
        true
    }
}

/// The address of a new C function, or zero if there is no memory for one.
fn make(thread: &mut Mutator, handle: Handle, _: Unused, convention: Handle) -> i64 {
    let (handle, convention) = (thread.get(handle), thread.get(convention));
    let [locations, results] = [&ARGUMENTS, &RESULTS].map(|field| convention.reference(field).map(Location::list));
    let types = handle.reference(&HANDLE_TYPE).and_then(|handle_type| handle_type.reference(&PARAMETER_TYPES));
    let types = (0..).map_while(|index| mirror::basic_type(types?.element(index)?));
    let arguments = locations.into_iter().flatten().zip(types).collect();
    let results = results.unwrap_or_default();
    let mut layout = buffer_layout(&results);
    let signature = Signature { arguments, results: std::array::from_fn(|_| layout.next()) };
    THUNKS.lock().add(handle, signature).unwrap_or(0) as i64
}

fn free(_: &mut Mutator, address: i64) -> bool {
    THUNKS.lock().remove(address as usize)
}

impl Receiver for Upcall {
    unsafe extern "C" fn receive(upcall: usize, registers: &mut Registers, stack: *const u8) {
        let Some(env) = attach_until_exit() else { fatal("a native thread cannot be attached for an upcall") };
        env.in_vm(|thread| {
            if let Err(thrown) =
                // SAFETY: a thunk's context is its upcall, which is never freed, and the caller vouches for the arguments.
                thread.scope(|thread| unsafe { run(thread, &*(upcall as *const Upcall), registers, stack) })
            {
                // C code cannot be unwound. The JDK ends the process itself when the target throws.
                fatal(format_args!("an upcall failed: {}", exception::history(thread.get(thread.catch(thrown)))));
            }
        })
    }
}

/// # Safety
/// `registers` and `stack` hold the upcall's arguments, and its thunk is not freed and made anew as it is entered.
unsafe fn run(thread: &mut Mutator, upcall: &Upcall, registers: &mut Registers, stack: *const u8) -> Result<()> {
    // SAFETY: no signature is ever freed or changed.
    let found = unsafe { upcall.signature.load(Acquire).as_ref() }.zip(upcall.handle.get());
    let Some((signature, handle)) = found else { fatal("native code called an upcall stub whose arena is closed") };
    let (mut buffer, mut words) = ([0u64; BUFFER_WORDS], SmallVec::<[Slot; 8]>::new());
    words.push(handle.address() as Slot);
    for &(location, value_type) in &signature.arguments {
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
    // SAFETY: the words are the handle, which nothing has moved since it was read, and values of its parameters' types.
    let result = unsafe {
        let method = slow_paths::select_handle_target(thread, Intrinsic::InvokeBasic, words[0], 0)?;
        invoke_directly(thread, method, &words)?
    };
    if signature.results[1].is_none() {
        buffer[0] = result;
    }
    for &(location, index) in signature.results.iter().flatten() {
        *location.register(registers) = buffer[index];
    }
    Ok(())
}
