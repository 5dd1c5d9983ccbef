//! The calls that compiled code makes into the runtime.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use davit_gc::access;
use davit_ir::op::{Fault, Reason};
use davit_ir::passes::LONGEST_UNMARKED_ARRAY;
use davit_ir_lowering::code::{Helper, PcKind};
use davit_layout::{BasicType, NarrowKlass, Slot, ThreadBlock};
use davit_loader::{KlassRef, MethodRef};
use davit_platform::stubs::{Link, Return, Stub};
use davit_runtime::recording::{CodeId, Interest, Occurrence};
use davit_runtime::{
    Mutator, Obj, Result, Thrown, Value, allocation, call_in_reserve, debugging, implicit, monitor, native, profile,
    slow_paths, vm,
};
use smallvec::SmallVec;

use super::deoptimize::deoptimize;
use super::{Words, enter, on_stack, osr, thread_of};
use crate::code::frames::CompiledFrame;
use crate::code::unwind::conclude;
use crate::policy::{invalidate, tiers};

pub fn register() {
    Stub::Invoke.set_handler(invoke);
    Stub::Reenter.set_handler(reenter);
    Stub::Runtime.set_handler(runtime);
    Stub::PreservingRuntime.set_handler(runtime);
    Stub::Returned.set_handler(returned);
    Stub::Trap.set_handler(trapped);
}

/// The method that a stub was called for, and its arguments.
#[inline]
unsafe fn call_at(link: Link) -> (MethodRef, Words) {
    // SAFETY: such a call passes the method, and a word for each of its arguments.
    unsafe {
        let method = MethodRef::from_address(link.argument(0) as usize).unwrap_unchecked();
        let mut words = Words::new();
        for index in 1..=method.argument_words.into() {
            words.push(link.argument(index));
        }
        (method, words)
    }
}

/// # Safety
/// `link` is the record of a stub that does not return during `'a`.
unsafe fn frame_of<'a>(link: Link) -> CompiledFrame<'a> {
    // SAFETY: the stub's caller waits for it.
    unsafe { CompiledFrame::behind(link) }.expect("only compiled code calls this stub")
}

unsafe extern "C" fn invoke(block: *mut ThreadBlock, link: Link) -> Return {
    // SAFETY: a stub has passed its own record, and the callee roots its arguments before anything can collect.
    unsafe {
        let method = MethodRef::from_address(link.argument(0) as usize).unwrap_unchecked();
        let outcome = thread_of(block).with_compiled_frames(
            link.address(),
            #[inline(always)]
            |thread| match link.register_arguments().get_mut(1..=method.argument_words.into()) {
                Some(in_place) => call_uncompiled(thread, method, in_place),
                None => call_with_stack_arguments(thread, method, link),
            },
        );
        conclude(outcome, link)
    }
}

/// # Safety
/// `link` is the record of a stub that was called for the method.
#[inline(never)]
unsafe fn call_with_stack_arguments(thread: &mut Mutator, method: MethodRef, link: Link) -> Result<Slot> {
    // A method has at most 255 arguments (JVMS 4.3.3), and a call site may add an appendix.
    let mut buffer = [MaybeUninit::uninit(); 256];
    let words = &mut buffer[..method.argument_words.into()];
    // SAFETY: the call passes a word for each argument, after the method, and each is copied before it is read.
    unsafe {
        for (index, word) in words.iter_mut().enumerate() {
            word.write(link.argument(1 + index));
        }
        call_uncompiled(thread, method, words.assume_init_mut())
    }
}

/// # Safety
/// `words` are current values of the method's argument types.
#[inline(always)]
unsafe fn call_uncompiled(thread: &mut Mutator, method: MethodRef, words: &mut [Slot]) -> Result<Slot> {
    // SAFETY: the caller vouches for the words.
    unsafe {
        if method.access.is_native()
            && method.intrinsic.is_none()
            && !method.is_replaced()
            && !thread.is_native_stack_full()
        {
            native::call(thread, method, words)
        } else {
            davit_interpreter::invoke(thread, method, words)
        }
    }
}

/// Serves whatever kept a method from beginning, and calls it again.
unsafe extern "C" fn reenter(block: *mut ThreadBlock, link: Link) -> Return {
    // SAFETY: a stub has passed its own record.
    unsafe {
        let (method, words) = call_at(link);
        let outcome = thread_of(block).with_compiled_frames(link.address(), |thread| begin(thread, method, words));
        conclude(outcome, link)
    }
}

/// # Safety
/// `words` are current values of the method's argument types.
unsafe fn begin(thread: &mut Mutator, method: MethodRef, words: Words) -> Result<Slot> {
    // SAFETY: the words are the method's arguments, which wait in handles while anything can collect.
    unsafe {
        if thread.is_native_stack_full() {
            return call_in_reserve(thread, method, |thread| begin(thread, method, words));
        }
        if debugging::is_debuggable() && thread.must_poll() {
            // A thread that is suspended at the poll must show the frame that it is about to run.
            return on_stack(words, |words| davit_interpreter::invoke_interpreted(thread, method, words));
        }
        let types = method.argument_types().map(Some);
        let arguments: SmallVec<[_; 8]> =
            types.zip(words).map(|(ty, word)| Value::from_slot(thread, ty, word)).collect();
        if method.header.invocations.load(Relaxed) >= method.header.invocation_limit.load(Relaxed) {
            tiers::method_is_hot(thread, method);
        }
        slow_paths::poll(thread)?;
        let words: Words = arguments.into_iter().map(Value::to_slot).collect();
        let entry = if thread.may_be_traced() { Stub::Invoke.address() } else { method.header.entry.load(Acquire) };
        on_stack(words, |words| enter(thread, method, entry, words))
    }
}

unsafe extern "C" fn runtime(block: *mut ThreadBlock, link: Link) -> Return {
    // SAFETY: a stub has passed its own record, and the arguments are those that the helper's comment lists.
    unsafe {
        let thread = thread_of(block);
        let helper: Helper = std::mem::transmute(link.argument(0));
        let (first, second) = (link.argument(1), link.argument(2));
        let class = |word: Slot| KlassRef::from_narrow(NarrowKlass(word as u32));
        let object = |word: Slot| Obj::from_slot(word).unwrap_unchecked();

        let outcome = match helper {
            Helper::IsSubtype => Ok(class(first).cache_subtype_test(class(second)).into()),
            Helper::Unlock => Ok(monitor::try_exit(thread, object(first)).into()),
            Helper::Unwind => Err(Thrown),
            Helper::Deoptimize => return exit(thread, frame_of(link)),
            _ => thread.with_compiled_frames(link.address(), |thread| match helper {
                Helper::New => allocation::new_instance(thread, class(first)).map(|new| unmarked(thread.get(new))),
                Helper::NewArray => {
                    slow_paths::new_array(thread, class(first), second as i32).map(|new| unmarked(thread.get(new)))
                }
                Helper::Box => new_box(thread, class(first), second),
                Helper::Lock => {
                    monitor::enter_for_java(thread, thread.handle(object(first)));
                    Ok(0)
                }
                Helper::Raise => Err(raise(thread, frame_of(link), first, second)),
                Helper::NewException => new_exception(thread, frame_of(link), first, second),
                Helper::CountedPoll if osr::has_outgrown_baseline(thread, frame_of(link)) => {
                    frame_of(link).divert();
                    Ok(0)
                }
                _ => slow_paths::poll(thread).map(|()| 0),
            }),
        };
        if matches!(helper, Helper::New | Helper::NewArray | Helper::Box) {
            invalidate::catch_up_after_allocation(thread, || frame_of(link));
        }
        thread.set_call_result(outcome.unwrap_or_default());
        conclude(outcome, link)
    }
}

/// A new object, which may be old already, made ready for stores that mark no card.
fn unmarked(object: Obj) -> Slot {
    let size = match object.element_type() {
        None => object.klass().header.instance_size as usize,
        Some(element) => element.array_size(object.length().min(LONGEST_UNMARKED_ARRAY as usize) as u32),
    };
    // SAFETY: the object lies in the heap, and has at least this size.
    unsafe { access::waive_barriers(&vm().heap, object.live(), 0..size) };
    object.slot()
}

fn new_box(thread: &mut Mutator, class: KlassRef, value: Slot) -> Result<Slot> {
    let boxed = allocation::new_instance(thread, class).map(|boxed| thread.get(boxed))?;
    for field in class.fields().filter(|field| !field.access.is_static() && field.basic_type != BasicType::Reference) {
        // SAFETY: a box has one field, of the value's type.
        unsafe { boxed.write_slot(field.offset as usize, field.basic_type, value) };
    }
    Ok(boxed.slot())
}

/// # Safety
/// The operands are those of the fault in the frame's PC descriptor.
unsafe fn raise(thread: &mut Mutator, frame: CompiledFrame, first: Slot, second: Slot) -> Thrown {
    super::end_volatile_stores();
    let (method, bci) = frame.position();
    let PcKind::Fault { fault, .. } = frame.pc.kind else { panic!("the code of {method} has faulted") };
    profile::note_exception(&method, bci);
    // SAFETY: this is used only for faults that have an object in that operand.
    let class_of = |word| unsafe { Obj::from_slot(word).unwrap_unchecked() }.klass();
    match fault {
        Fault::NullPointer => implicit::null_pointer(thread),
        Fault::IndexOutOfBounds => implicit::out_of_bounds(thread, first as i32, second as u32),
        Fault::ClassCast => {
            // SAFETY: the second operand of a failed cast is the class, which the code keeps loaded.
            let wanted = unsafe { KlassRef::from_narrow(NarrowKlass(second as u32)) };
            implicit::class_cast(thread, class_of(first), wanted)
        }
        Fault::ArrayStore => implicit::array_store(thread, class_of(second)),
        Fault::DivisionByZero => implicit::division_by_zero(thread),
        Fault::NegativeArraySize => implicit::negative_array_size(thread, first as i32),
    }
}

/// # Safety
/// As for [`raise`].
unsafe fn new_exception(thread: &mut Mutator, frame: CompiledFrame, first: Slot, second: Slot) -> Result<Slot> {
    // SAFETY: the caller vouches for the operands.
    let thrown = unsafe { raise(thread, frame, first, second) };
    let is_made = |fault: Fault| thread.pending_exception().is_some_and(|it| it.klass().name() == fault.exception());
    if matches!(frame.pc.kind, PcKind::Fault { fault, .. } if is_made(fault)) {
        return Ok(thread.get(thread.catch(thrown)).slot());
    }
    Err(thrown)
}

unsafe extern "C" fn trapped(block: *mut ThreadBlock, link: Link) -> Return {
    // SAFETY: a stub has passed its own record, and a null check has no operands.
    unsafe {
        let frame = frame_of(link);
        let thrown = thread_of(block).with_compiled_frames(link.address(), |thread| raise(thread, frame, 0, 0));
        // Made again, the code will test for null rather than take a signal.
        tiers::note_exit(frame.code, None);
        conclude(Err(thrown), link)
    }
}

unsafe fn exit(thread: &mut Mutator, frame: CompiledFrame) -> Return {
    let (method, bci) = frame.position();
    if let PcKind::Exit(reason) = frame.pc.kind {
        tiers::note_exit(frame.code, Some((method, bci, reason)));
        if let Some(recorder) = Interest::Deoptimization.recorder() {
            let code = CodeId { number: frame.code.id, level: frame.code.level() };
            let (reason, is_retired) = (&format!("{reason:?}"), frame.code.is_retired.load(Relaxed));
            let occurrence = Occurrence::Deoptimized { code, method, bci, reason, is_retired };
            // SAFETY: the link is that of the thread's newest frame.
            unsafe { thread.with_compiled_frames(frame.link.address(), |thread| recorder.record(thread, occurrence)) };
        }
    }
    // SAFETY: the frame has called the stub from an exit.
    unsafe { deoptimize(thread, frame, 0) }
}

/// Takes over a frame whose code has become invalid, that has an exception to catch, or that is leaving for a loop.
unsafe extern "C" fn returned(block: *mut ThreadBlock, link: Link) -> Return {
    // SAFETY: a stub has passed its own record, and only frames with a state are diverted.
    unsafe {
        let (thread, frame) = (thread_of(block), frame_of(link));
        if thread.check_exception().is_err() && !debugging::events::has_unreported_exception(thread) {
            let (method, bci) = frame.position();
            tiers::note_exit(frame.code, Some((method, bci, Reason::Exception)));
        }
        deoptimize(thread, frame, link.argument(0))
    }
}
