//! The stubs through which compiled code calls hot native methods, one for each signature.
//!
//! Most such functions make no local reference, so the frame for those is opened only when one does.

use std::mem::offset_of;
use std::sync::atomic::Ordering::Release;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};
use davit_layout::mark::{ONE_HOLD, SHALLOW_LOCK_MASK};
use davit_layout::object::MARK_OFFSET;
use davit_layout::thread::BIAS_BITS_OFFSET;
use davit_layout::{BasicType, Slot, ThreadBlock, klass};
use davit_loader::{Method, MethodRef};
use davit_runtime::stub_support::{self, JNI_ENVIRONMENT_OFFSET, OS_THREAD_OFFSET};
use davit_runtime::{Frame, OsThread, native, seams, vm};
use smallvec::SmallVec;

use super::Env;
use super::calls::slot_from_c;
use super::env::{AWAITED_FRAME_OFFSET, Kind};
use super::native_call::is_float;
use crate::stubs::{Caller, Emitter, StubFrame, Stubs, WORD, c_parameter};

#[derive(PartialEq, Eq, Hash)]
struct Shape {
    is_static: bool,
    is_synchronized: bool,
    /// The receiver, if there is one, comes first.
    arguments: SmallVec<[BasicType; 16]>,
    result: Option<BasicType>,
}

static STUBS: Stubs<Shape> = Stubs::new();

/// Has compiled code call a method that is bound to a C function through a stub, if it can.
#[cold]
pub fn install(method: MethodRef) {
    let is_original = !method.is_replaced() && method.identity() == method;
    if !is_original || vm().flags().restore_mxcsr_on_jni_calls {
        return;
    }
    let arguments = method.argument_types().collect();
    let (is_static, is_synchronized) = (method.access.is_static(), method.access.is_synchronized());
    let shape = Shape { is_static, is_synchronized, arguments, result: method.result_type };
    if let Some(stub) = STUBS.get(shape, Caller::CompiledCode, 1 + usize::from(method.argument_words), emit) {
        method.header.entry.store(stub, Release);
    }
}

fn emit(stub: &mut Emitter, shape: &Shape, words: &[Value]) {
    let (method, words) = (words[0], &words[1..]);
    let (frame, env) = (stub.reserve_frame(words.len()), environment(stub));
    let mut arguments = vec![(c_parameter(BasicType::Long), env)];
    let mirror_cell = shape.is_static.then(|| {
        let class = stub.load(WORD, method, Method::HOLDER_OFFSET);
        stub.load(WORD, class, klass::MIRROR_OFFSET as usize)
    });
    if let Some(cell) = mirror_cell {
        arguments.push((c_parameter(BasicType::Reference), stub.builder.ins().bor_imm_u(cell, Kind::Class as i64)));
    }
    for (index, (&value_type, &word)) in shape.arguments.iter().zip(words).enumerate() {
        let (parameter, offset) = (c_parameter(value_type), size_of::<StubFrame>() + index * size_of::<Slot>());
        stub.store(word, frame, offset);
        let value = if value_type == BasicType::Reference {
            let cell = stub.builder.ins().iadd_imm_s(frame, offset as i64);
            stub.builder.ins().select(word, cell, word)
        } else {
            stub.value_in(parameter.value_type, word)
        };
        arguments.push((parameter, value));
    }
    let (no_frame, zero) = (stub.word(usize::MAX), stub.word(0));
    let outer_frames = stub.builder.ins().iadd_imm_s(frame, offset_of!(StubFrame, outer_frames) as i64);
    stub.store(no_frame, outer_frames, 0);
    stub.push_records(frame, Some(method));
    let locked_object = |stub: &mut Emitter| match mirror_cell {
        Some(cell) => stub.load(WORD, cell, 0),
        None => stub.load(WORD, frame, size_of::<StubFrame>()),
    };
    if shape.is_synchronized {
        let object = locked_object(stub);
        count_hold(stub, object, 1, |stub| {
            let thread = stub.thread();
            stub.call_vm(lock as *const (), &[thread, frame]);
            None
        });
        stub.store(frame, frame, offset_of!(StubFrame, native) + offset_of!(Frame, pc));
    }
    stub.store(outer_frames, env, AWAITED_FRAME_OFFSET);
    let function = stub.load(WORD, method, Method::JNI_ADDRESS_OFFSET);
    stub.become_safe();
    let bits = stub.call_c(function, &arguments, shape.result.is_some_and(is_float));
    let requests = stub.become_running();

    let awaited = stub.load(WORD, env, AWAITED_FRAME_OFFSET);
    stub.store(zero, env, AWAITED_FRAME_OFFSET);
    let is_reference = shape.result == Some(BasicType::Reference);
    let finish = [[finish::<false, false>, finish::<false, true>], [finish::<true, false>, finish::<true, true>]]
        [usize::from(shape.is_synchronized)][usize::from(is_reference)];
    let finish_in_rust = |stub: &mut Emitter| {
        let thread = stub.thread();
        stub.call_vm(finish as *const (), &[thread, frame, bits])
    };
    let bits = if is_reference {
        finish_in_rust(stub)
    } else {
        let has_called_back = stub.builder.ins().icmp_imm_u(IntCC::Equal, awaited, 0);
        let has_called_back = stub.builder.ins().uextend(types::I32, has_called_back);
        let is_unusual = stub.builder.ins().bor(requests, has_called_back);
        let leave = |stub: &mut Emitter| {
            let bits = finish_in_rust(stub);
            Some(shape.result.map_or(zero, |result| as_word(stub, result, bits)))
        };
        stub.rarely(is_unusual, leave);
        if shape.is_synchronized {
            let object = locked_object(stub);
            count_hold(stub, object, -1, leave);
        }
        stub.pop_records(frame);
        bits
    };
    let result = shape.result.map_or(zero, |result| as_word(stub, result, bits));
    stub.builder.ins().return_(&[result]);
}

/// Adds a hold to a lock that is biased to the thread, or takes one away. Any other lock is left to `otherwise`.
fn count_hold(stub: &mut Emitter, object: Value, change: i64, otherwise: impl FnOnce(&mut Emitter) -> Option<Value>) {
    let (thread, old) = (stub.thread(), stub.load(types::I32, object, MARK_OFFSET as usize));
    let new = stub.builder.ins().iadd_imm_s(old, change * ONE_HOLD as i64);
    let bias = stub.load(types::I32, thread, BIAS_BITS_OFFSET as usize);
    // With no hold to take away, the subtraction borrows from the bits that are tested.
    let difference = stub.builder.ins().bxor(if change > 0 { old } else { new }, bias);
    let is_unbiased = stub.builder.ins().band_imm_s(difference, SHALLOW_LOCK_MASK as i64);
    stub.either(is_unbiased, otherwise, |stub| stub.store(new, object, MARK_OFFSET as usize));
}

/// The thread's `JNIEnv`, which is made if it has none.
fn environment(stub: &mut Emitter) -> Value {
    extern "C" fn make(thread: &OsThread) {
        // SAFETY: the VM is not entered through the result.
        unsafe { Env::of(thread) };
    }
    let thread = stub.thread();
    let host = stub.load(WORD, thread, OS_THREAD_OFFSET);
    let env = stub.load(WORD, host, JNI_ENVIRONMENT_OFFSET);
    let is_missing = stub.builder.ins().icmp_imm_u(IntCC::Equal, env, 0);
    stub.rarely(is_missing, |stub| {
        stub.call_vm(make as *const (), &[host]);
        None
    });
    stub.load(WORD, host, JNI_ENVIRONMENT_OFFSET)
}

/// What [`slot_from_c`] makes of a primitive.
fn as_word(stub: &mut Emitter, value_type: BasicType, bits: Value) -> Value {
    let narrow = match value_type {
        BasicType::Boolean | BasicType::Byte => stub.value_in(types::I8, bits),
        BasicType::Char | BasicType::Short => stub.value_in(types::I16, bits),
        _ => return bits,
    };
    match value_type {
        BasicType::Boolean => {
            let is_true = stub.builder.ins().icmp_imm_u(IntCC::NotEqual, narrow, 0);
            stub.builder.ins().uextend(WORD, is_true)
        }
        BasicType::Char => stub.builder.ins().uextend(WORD, narrow),
        _ => stub.builder.ins().sextend(WORD, narrow),
    }
}

/// Takes the lock of a synchronized method.
///
/// # Safety
/// The arguments are those of a stub that has pushed its records, and has yet to leave Java.
unsafe extern "C" fn lock(block: *const ThreadBlock, frame: &StubFrame) {
    // SAFETY: the block is that of the stub's thread, and nothing of the mutator outlives this call.
    native::lock_for_stub(unsafe { stub_support::come_back(block) }, &frame.native);
}

/// Ends a call whose function has returned `bits`, and gives those, or the slot for a reference. Does not return if the
/// function has thrown.
///
/// # Safety
/// The arguments are those of a stub whose thread has just said that it is running.
unsafe extern "C" fn finish<const IS_SYNCHRONIZED: bool, const IS_REFERENCE: bool>(
    block: *const ThreadBlock,
    frame: &StubFrame,
    bits: u64,
) -> Slot {
    // SAFETY: a function that has not thrown returns a value of its type, which is read while its frames are open. Only
    // the function had their handles, and nothing here owns anything when it throws.
    unsafe {
        let thread = stub_support::come_back(block);
        let result = |()| if IS_REFERENCE { slot_from_c(thread, BasicType::Reference, bits) } else { bits };
        let mut outcome = thread.check_exception().map(result);
        if IS_SYNCHRONIZED {
            outcome = native::unlock_for_stub(thread, &frame.native).and(outcome);
        }
        Env::of(thread.os_thread()).pop_frames(thread, frame.outer_frames);
        thread.pop_stub_records(&frame.compiled);
        outcome.unwrap_or_else(|_| seams().tiering.throw_from_stub(thread, frame.compiled.locals.addr()))
    }
}
