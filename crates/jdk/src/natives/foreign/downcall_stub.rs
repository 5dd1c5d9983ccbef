//! The stubs through which compiled code makes hot downcalls, one for each arrangement of the arguments.

use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Value, types};
use davit_layout::{Slot, ThreadBlock};
use davit_platform::foreign::INTEGER_ARGUMENTS;
use davit_runtime::stub_support;

use super::Location;
use super::downcall::{Signature, save_errno};
use crate::stubs::{Caller, Emitter, StubFrame, Stubs, WORD};

static STUBS: Stubs<Signature> = Stubs::new();

/// A stub that takes the arguments of `linkToNative`, after a word of no meaning. There is none for what Cranelift's
/// calls cannot do: a result in several registers, or an argument in a register that is not for parameters.
pub fn make(signature: &Signature) -> Option<usize> {
    let is_usual = |location: &Location| match location {
        Location::Integer(number) => INTEGER_ARGUMENTS.contains(number),
        _ => *location != Location::ResultBuffer,
    };
    let has_usual_result = matches!(*signature.results, [] | [Location::Integer(0) | Location::Vector(0)]);
    if !has_usual_result || !signature.arguments.iter().all(is_usual) {
        return None;
    }
    STUBS.get(signature.clone(), Caller::CompiledCode, signature.arguments.len() + 2, emit)
}

/// The words of a call, by where they go.
#[derive(Default)]
struct Placed {
    integers: Vec<Value>,
    vectors: Vec<Value>,
    stack: Vec<Value>,
    function: Option<Value>,
    captured_state: Option<Value>,
}

fn place(stub: &mut Emitter, signature: &Signature, words: &[Value]) -> Placed {
    let (zero, mut placed) = (stub.word(0), Placed::default());
    let put = |list: &mut Vec<Value>, index: usize, word| {
        list.resize(list.len().max(index + 1), zero);
        list[index] = word;
    };
    placed.stack.resize(signature.stack_bytes / size_of::<Slot>(), zero);
    for (index, &location) in signature.arguments.iter().enumerate() {
        let is_array = signature.arguments.get(index + 1) == Some(&Location::Offset);
        let word = if is_array { stub.builder.ins().iadd(words[index], words[index + 1]) } else { words[index] };
        match location {
            Location::Integer(number) => {
                let order = INTEGER_ARGUMENTS.iter().position(|&own| own == number).expect("`make` has looked");
                put(&mut placed.integers, order, word);
            }
            Location::Vector(number) => put(&mut placed.vectors, number, word),
            // Apple's arm64 convention packs several narrow arguments into a word.
            Location::Stack { offset, size } => {
                let bits = stub.builder.ins().band_imm_s(word, (u64::MAX >> (64 - 8 * size)) as i64);
                let bits = stub.builder.ins().ishl_imm_u(bits, 8 * (offset % size_of::<Slot>()) as i64);
                let whole = &mut placed.stack[offset / size_of::<Slot>()];
                *whole = stub.builder.ins().bor(*whole, bits);
            }
            Location::Function => placed.function = Some(word),
            Location::CapturedState => placed.captured_state = Some(word),
            Location::ResultBuffer | Location::Offset => {}
        }
    }
    // Words go to the stack once the registers are full.
    if !placed.stack.is_empty() {
        placed.integers.resize(INTEGER_ARGUMENTS.len(), zero);
    }
    placed
}

fn emit(stub: &mut Emitter, signature: &Signature, words: &[Value]) {
    let Placed { integers, vectors, stack, function, captured_state } = place(stub, signature, &words[1..]);
    let mut arguments: Vec<_> = integers.into_iter().chain(stack).map(|word| (AbiParam::new(WORD), word)).collect();
    for word in vectors {
        arguments.push((AbiParam::new(types::F64), stub.builder.ins().bitcast(types::F64, MemFlagsData::new(), word)));
    }
    let frame = signature.leaves_java.then(|| {
        let frame = stub.reserve_frame(0);
        stub.push_records(frame, None);
        stub.become_safe();
        frame
    });
    let returns_float = *signature.results == [Location::Vector(0)];
    let bits = stub.call_c(function.expect("a downcall has a function"), &arguments, returns_float);
    if let Some(address) = captured_state {
        stub.call_vm(save_errno as *const (), &[address]);
    }
    if let Some(frame) = frame {
        let requests = stub.become_running();
        stub.rarely(requests, |stub| {
            let thread = stub.thread();
            Some(stub.call_vm(finish as *const (), &[thread, frame, bits]))
        });
        stub.pop_records(frame);
    }
    stub.builder.ins().return_(&[bits]);
}

/// Ends a call after which the thread has requests.
///
/// # Safety
/// The arguments are those of a stub whose thread has just said that it is running.
unsafe extern "C" fn finish(block: *const ThreadBlock, frame: &StubFrame, bits: Slot) -> Slot {
    // SAFETY: the stub has pushed that record, and makes no other use of the thread.
    unsafe { stub_support::come_back(block).pop_stub_records(&frame.compiled) };
    bits
}
