//! The calls that the runtime makes into the crates built on it.

use davit_layout::Slot;
use davit_loader::{KlassRef, MethodRef, RevisionRef};

use super::debugging::Location;
use super::inspection::CompilerInspection;
use super::native::NativeFn;
use crate::heap::Observer;
use crate::thread::fiber::frozen::Thawing;
use crate::thread::{CompiledFrames, Frame, Handle, InterpretedFrames, JavaStack, Mutator, Result, World};
use crate::vm::MethodDefaults;

#[derive(Clone, Copy)]
pub struct Seams {
    pub interpreter: &'static dyn Interpreter,
    pub tiering: &'static dyn Tiering,
    pub linkage: &'static dyn Linkage,
}

/// The first tier, through which every call from Rust goes.
pub trait Interpreter: InterpretedFrames + Observer {
    /// As [`invoke`](crate::invoke).
    ///
    /// # Safety
    /// As for [`invoke`](crate::invoke). A virtual thread may be frozen within the call, which then never returns.
    unsafe fn invoke(&self, thread: &mut Mutator, method: MethodRef, words: &[Slot]) -> Result<Slot>;

    /// Finishes frames, outermost first, and returns the outermost one's result.
    ///
    /// # Safety
    /// They are states that their methods can be in, with no safepoint since they were read.
    unsafe fn resume(&self, thread: &mut Mutator, frames: Vec<ResumedFrame>, resumption: Resumption) -> Result<Slot>;

    /// Whether a local is a reference on every path to an instruction, which must be reachable.
    fn holds_reference(&self, at: Location, local: u16) -> bool;

    /// # Safety
    /// An instruction begins at the location.
    unsafe fn set_breakpoint(&self, world: &World, at: Location, is_set: bool);
}

/// An interpreter frame that has been deoptimized or thawed.
#[derive(Clone, Debug)]
pub struct ResumedFrame {
    pub method: MethodRef,
    pub bci: u32,
    /// Dead slots are zero.
    pub locals: Vec<Slot>,
    /// In all frames but the innermost, the arguments of the call at `bci` are gone.
    pub stack: Vec<Slot>,
    /// The objects whose locks are held, oldest first. A synchronized method's own lock is the first.
    pub locks: Vec<Slot>,
}

/// How the innermost [`ResumedFrame`] goes on.
#[derive(Clone, Copy, Debug)]
pub enum Resumption {
    /// With the instruction at its offset.
    Execute,
    /// The call at its offset has returned this.
    Returned(Slot),
    /// By dispatching the pending exception at its offset.
    Throw,
}

/// What became of a frame that was stopped in a hot loop.
pub enum LoopOutcome {
    /// It goes on in the interpreter.
    Continue,
    /// Compiled code ran it to its end, and released its locks.
    Finished(Result<Slot>),
    /// These frames, outermost first, take its place. There has been no safepoint since they were read.
    Resume(Vec<ResumedFrame>, Resumption),
}

#[derive(Clone, Debug, Default)]
pub struct CompilerStatistics {
    /// What installed code takes.
    pub code_bytes: usize,
    /// The baseline tier and the optimizing one.
    pub tiers: [TierStatistics; 2],
    /// How often compiled code has been left for each reason.
    pub deoptimizations: std::collections::BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct TierStatistics {
    pub compilations: u64,
    pub code_bytes: usize,
    pub time: std::time::Duration,
    /// How much code has come from the cache instead, and its bytes.
    pub reuses: u64,
    pub reused_bytes: usize,
}

/// The compiled tiers. The provided methods suit a VM that has none.
pub trait Tiering: CompiledFrames + Observer {
    fn method_defaults(&self) -> MethodDefaults {
        MethodDefaults { entry: 0, invocation_limit: u32::MAX, back_edge_limit: u32::MAX }
    }

    /// Describes the machine that code is made for. Stored code is used only where that is the same.
    fn target(&self) -> String {
        String::new()
    }

    /// Runs the machine code at the method's entry, with one word for each argument.
    ///
    /// # Safety
    /// As for [`invoke`](crate::invoke).
    unsafe fn call_compiled(&self, _thread: &mut Mutator, method: MethodRef, _words: &[Slot]) -> Result<Slot> {
        unreachable!("{method} cannot have been compiled")
    }

    /// The method's invocation count has reached its limit. Its frame is on top, and has not begun.
    fn method_is_hot(&self, _thread: &mut Mutator, _method: MethodRef) -> Result<()> {
        Ok(())
    }

    /// The back-edge count of the top frame's method has reached its limit, and the frame stands at a loop header.
    ///
    /// # Safety
    /// `frame` is the top frame, and is interpreted.
    unsafe fn loop_is_hot(&self, _thread: &mut Mutator, _frame: &mut Frame) -> LoopOutcome {
        LoopOutcome::Continue
    }

    /// Leaves a stub, and all that it has called, with the pending exception.
    ///
    /// # Safety
    /// `record` is the stub's own frame record, which compiled code has called. The frames above it own nothing.
    unsafe fn throw_from_stub(&self, _thread: &Mutator, _record: usize) -> ! {
        unreachable!("no code has been compiled")
    }

    /// Lets compiled code call the natives that mount and yield a continuation as directly as it can.
    ///
    /// # Safety
    /// These are `Continuation.enterSpecial` and `Continuation.doYield`.
    unsafe fn link_switches(&self, _enter: MethodRef, _do_yield: MethodRef) {}

    /// Runs frozen frames, whose newest has made a call with this outcome, and returns the oldest one's result.
    ///
    /// # Safety
    /// There has been no safepoint since the frames and the outcome were read. The frames are not used again.
    unsafe fn thaw(&self, _thread: &mut Mutator, _frames: &Thawing<'_>, _outcome: Result<Slot>) -> Result<Slot> {
        unreachable!("no frame can have been compiled")
    }

    /// A class's initialization has begun, so it may soon have instances.
    fn class_initializing(&self, _thread: &mut Mutator, _klass: KlassRef) {}

    /// A class's initialization has failed.
    fn class_failed(&self, _klass: KlassRef) {}

    /// Calls `install` while the world is stopped, and gives up all code that knows the old methods of these classes.
    fn redefine(&self, thread: &mut Mutator, _classes: &[KlassRef], install: &mut dyn FnMut(&Mutator, &World)) {
        thread.stop_the_world(|thread, world| install(thread, world));
    }

    /// A method has got or lost a breakpoint.
    fn breakpoints_changed(&self, _thread: &mut Mutator, _method: MethodRef) {}

    /// Has each compiled frame of a stack go on in the interpreter, if it has a state. In a debuggable VM all have one.
    fn deoptimize_frames(&self, _stack: &JavaStack) {}

    /// A `CallSite` has got a new target.
    fn call_site_changed(&self, _thread: &mut Mutator, _call_site: Handle) {}

    /// A shared arena, whose scope is of this class, has been closed.
    fn scope_closed(&self, _thread: &mut Mutator, _scope: KlassRef) {}

    fn statistics(&self) -> CompilerStatistics {
        CompilerStatistics::default()
    }

    fn inspection(&self) -> Option<&'static dyn CompilerInspection> {
        None
    }

    fn shutdown(&self) {}
}

/// The [`Tiering`] of `-Xint`.
pub struct InterpreterOnly;

impl Tiering for InterpreterOnly {}

impl CompiledFrames for InterpreterOnly {}

impl Observer for InterpreterOnly {}

/// How the JDK has linked a call site: it calls `adapter`, with `appendix` as one more argument unless that is null.
/// A handle in the current scope keeps the adapter's class loaded.
pub struct Invoker<'s> {
    pub adapter: MethodRef,
    pub appendix: Option<Handle<'s>>,
}

/// What only the JDK's own code can link. The runtime keeps the results, and the failures that must recur.
///
/// # Safety
/// Each native function returns a current value of its method's result type. Each adapter, appendix and constant has
/// the types that its entry of the constant pool declares.
pub unsafe trait Linkage: Sync {
    /// The function behind a native method, or `UnsatisfiedLinkError`.
    fn bind_native(&self, thread: &mut Mutator, method: MethodRef) -> Result<NativeFn>;

    /// Whether the VM itself supplies a native method, so that no library may replace it.
    fn is_built_in(&self, method: MethodRef) -> bool;

    /// Links the `invokedynamic` at `site`, whose entry is at `index`, as its bootstrap method does.
    fn link_call_site<'s>(&self, thread: &mut Mutator<'s>, site: Location, index: u16) -> Result<Invoker<'s>>;

    /// Links the signature-polymorphic method that the entry at `index` names.
    fn link_polymorphic_call<'s>(
        &self,
        thread: &mut Mutator<'s>,
        caller: RevisionRef,
        index: u16,
    ) -> Result<Invoker<'s>>;

    /// The value of a `MethodType`, `MethodHandle` or `Dynamic` entry. A primitive is boxed.
    fn link_constant<'s>(
        &self,
        thread: &mut Mutator<'s>,
        caller: RevisionRef,
        index: u16,
    ) -> Result<Option<Handle<'s>>>;
}
