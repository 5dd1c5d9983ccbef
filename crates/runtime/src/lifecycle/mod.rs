//! Beginnings and ends: of the VM, of each thread, and of the process when the VM fails.
//!
//! It puts the other folders together, so it may use them all, and none of them uses it.

pub mod crash;

use std::io;
use std::path::PathBuf;

use davit_flags::Options;

use crate::execution::initialization::initialize;
use crate::execution::loading::{Loadable, array_of, load_boot_class, loading};
use crate::execution::seams::Seams;
use crate::execution::{self, exception};
use crate::heap::{self, collection, critical, out_of_memory};
use crate::java_lang::mirror;
use crate::object::{known, throwables};
use crate::sync::monitor;
use crate::thread::{self, Handle, InNative, Mutator, Result, ThreadShared, registry};
use crate::vm::{Machine, StartError, Vm, caching, vm};

/// Makes the VM and [attaches](registry::attach) the calling thread. No class is loaded yet.
pub fn start(options: Options, machine: Machine, java_home: PathBuf, seams: Seams) -> Result<(), StartError> {
    Vm::create(options, machine, java_home, seams.tiering.method_defaults())?;
    caching::open(&seams.tiering.target());
    thread::start(seams.interpreter, seams.tiering);
    heap::observe(seams.interpreter);
    heap::observe(seams.tiering);
    execution::start(seams);
    Ok(registry::attach()?)
}

/// Loads the classes that the VM itself relies on. This comes before any other use of the heap.
pub fn load_core_classes(thread: &mut Mutator) -> Result<()> {
    loading(thread, |host| vm().classes.bootstrap(host))?;
    for class in known::core_classes() {
        class.load(thread)?;
    }
    array_of(thread, known::object::CLASS.get())?;
    collection::describe_core_classes();
    mirror::create_primitives(thread)
}

/// Makes the errors that must be thrown without memory or stack, once the JDK can construct them.
pub fn prepare_errors(thread: &mut Mutator) -> Result<()> {
    initialize(thread, known::stack_overflow::CLASS.get())?;
    let class = load_boot_class(thread, throwables::OUT_OF_MEMORY)?;
    out_of_memory::prepare(thread, |thread, message| exception::new(thread, class, Some(message), None))
}

/// Runs `body` on a new OS thread that is bound to `object`.
///
/// `prepare` is called before that thread starts. If it cannot be started after all, `undo` is called.
pub fn spawn(
    parent: &mut Mutator,
    object: Handle,
    stack_size: usize,
    prepare: impl FnOnce(&mut Mutator, &'static ThreadShared),
    undo: impl FnOnce(&mut Mutator, &'static ThreadShared),
    body: impl FnOnce(&mut Mutator) + Send + 'static,
) -> io::Result<()> {
    registry::spawn(parent, object, stack_size, prepare, undo, |thread| {
        thread.in_vm(|thread| body(thread));
        release_what_c_code_holds(thread);
    })
}

/// Ends the calling thread's attachment.
///
/// # Safety
/// The thread has no frames, and neither `thread` nor any of its handles is used again.
pub unsafe fn detach(thread: &mut InNative) {
    release_what_c_code_holds(thread);
    // SAFETY: an `InNative` shows that the thread is attached and safe, and the caller vouches for the rest.
    unsafe { registry::detach() };
}

fn release_what_c_code_holds(thread: &mut InNative) {
    critical::leave_all(thread);
    thread.in_vm(|thread| monitor::release_jni_locks(thread));
}
