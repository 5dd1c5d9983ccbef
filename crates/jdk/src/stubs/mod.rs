//! Machine code for calls to C, made with Cranelift once for each shape of signature and never freed.
//!
//! A call from compiled code goes the general way until it is [hot](is_hot), and through a stub from then on.

pub mod many_arguments;
mod transition;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature, Type, Value, types};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use davit_layout::BasicType;
use davit_runtime::{Mutator, vm};
use parking_lot::Mutex;

pub use self::transition::StubFrame;

pub const WORD: Type = types::I64;

/// Making a stub takes about as long as this many calls lose without one.
const HOT_CALLS: u32 = 4000;

static MODULE: LazyLock<Mutex<JITModule>> = LazyLock::new(|| {
    let mut flags = settings::builder();
    let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
    for (name, value) in
        [("preserve_frame_pointers", "true"), ("enable_pinned_reg", "true"), ("enable_verifier", verifies)]
    {
        flags.set(name, value).expect("Cranelift has this setting");
    }
    let isa = cranelift_native::builder_with_options(false).expect("Cranelift supports this CPU");
    let isa = isa.finish(settings::Flags::new(flags)).expect("the settings are consistent");
    Mutex::new(JITModule::new(JITBuilder::with_isa(isa, default_libcall_names())))
});

/// Counts a call of the native method on top if compiled code has made it, and says whether a stub is due.
#[inline]
pub fn is_hot(thread: &Mutator, calls: &AtomicU32) -> bool {
    if !thread.is_called_by_compiled_code() {
        return false;
    }
    let count = calls.load(Relaxed) + 1;
    let is_due = count >= HOT_CALLS || !vm().flags().use_interpreter;
    calls.store(if is_due { 0 } else { count }, Relaxed);
    is_due
}

/// The stubs of one kind, each by its shape.
pub struct Stubs<Shape>(LazyLock<Mutex<HashMap<Shape, usize>>>);

/// Who calls a stub. Either way it takes words and returns one.
#[derive(Clone, Copy)]
pub enum Caller {
    Rust,
    /// The thread is in the pinned register.
    CompiledCode,
}

impl<Shape: Eq + Hash> Stubs<Shape> {
    pub const fn new() -> Self {
        Self(LazyLock::new(Mutex::default))
    }

    /// The address of the stub for a shape, or `None` if there is no memory for one. `emit` is given the stub's `words`
    /// parameters, and ends each path with a return.
    pub fn get(
        &self,
        shape: Shape,
        caller: Caller,
        words: usize,
        emit: fn(&mut Emitter, &Shape, &[Value]),
    ) -> Option<usize> {
        let mut known = self.0.lock();
        if let Some(&address) = known.get(&shape) {
            return Some(address);
        }
        let module = &mut *MODULE.lock();
        let (mut context, mut builder_context) = (module.make_context(), FunctionBuilderContext::new());
        let c_convention = module.isa().default_call_conv();
        context.func.signature = Signature {
            params: vec![AbiParam::new(WORD); words],
            returns: vec![AbiParam::new(WORD)],
            call_conv: if matches!(caller, Caller::Rust) { c_convention } else { CallConv::SystemV },
        };
        let mut builder = FunctionBuilder::new(&mut context.func, &mut builder_context);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        let (parameters, mut emitter) = (builder.block_params(entry).to_vec(), Emitter { builder, c_convention });
        emit(&mut emitter, &shape, &parameters);
        emitter.builder.seal_all_blocks();
        emitter.builder.finalize(module.target_config());

        let id = module.declare_anonymous_function(&context.func.signature).expect("an anonymous name is always free");
        module.define_function(id, &mut context).ok()?;
        module.finalize_definitions().ok()?;
        Some(*known.entry(shape).or_insert(module.get_finalized_function(id) as usize))
    }
}

/// Narrow types keep their width, since Apple's arm64 convention packs them on the stack.
pub fn c_parameter(value_type: BasicType) -> AbiParam {
    match value_type {
        BasicType::Boolean => AbiParam::new(types::I8).uext(),
        BasicType::Byte => AbiParam::new(types::I8).sext(),
        BasicType::Char => AbiParam::new(types::I16).uext(),
        BasicType::Short => AbiParam::new(types::I16).sext(),
        BasicType::Int => AbiParam::new(types::I32),
        BasicType::Long | BasicType::Reference => AbiParam::new(WORD),
        BasicType::Float => AbiParam::new(types::F32),
        BasicType::Double => AbiParam::new(types::F64),
    }
}

/// A stub that is being written.
pub struct Emitter<'f> {
    pub builder: FunctionBuilder<'f>,
    c_convention: CallConv,
}

impl Emitter<'_> {
    pub fn word(&mut self, value: usize) -> Value {
        self.builder.ins().iconst(WORD, value as i64)
    }

    pub fn load(&mut self, ty: Type, address: Value, offset: usize) -> Value {
        self.builder.ins().load(ty, MemFlagsData::trusted(), address, offset as i32)
    }

    pub fn store(&mut self, value: Value, address: Value, offset: usize) {
        self.builder.ins().store(MemFlagsData::trusted(), value, address, offset as i32);
    }

    /// The value of this type whose bits a word begins with.
    pub fn value_in(&mut self, ty: Type, word: Value) -> Value {
        let bits = if ty.as_int() == WORD { word } else { self.builder.ins().ireduce(ty.as_int(), word) };
        if ty.is_float() { self.builder.ins().bitcast(ty, MemFlagsData::new(), bits) } else { bits }
    }

    /// Calls a C function, and gives the bits of the register that has its result, if it has one.
    pub fn call_c(&mut self, function: Value, arguments: &[(AbiParam, Value)], returns_float: bool) -> Value {
        let (params, values): (_, Vec<_>) = arguments.iter().copied().unzip();
        let returns = vec![AbiParam::new(if returns_float { types::F64 } else { WORD })];
        let signature = self.builder.import_signature(Signature { params, returns, call_conv: self.c_convention });
        let call = self.builder.ins().call_indirect(signature, function, &values);
        let result = self.builder.inst_results(call)[0];
        if returns_float { self.builder.ins().bitcast(WORD, MemFlagsData::new(), result) } else { result }
    }

    /// Calls one of the VM's own C functions, which takes words.
    pub fn call_vm(&mut self, function: *const (), words: &[Value]) -> Value {
        let arguments: Vec<_> = words.iter().map(|&word| (AbiParam::new(WORD), word)).collect();
        let function = self.word(function as usize);
        self.call_c(function, &arguments, false)
    }

    /// Emits a path that is taken, seldom, if `condition` is not zero. It comes back unless `emit` gives a word to return.
    pub fn rarely(&mut self, condition: Value, emit: impl FnOnce(&mut Self) -> Option<Value>) {
        self.either(condition, emit, |_| {});
    }

    /// Like [`Self::rarely`], with a path for the usual case too.
    pub fn either(
        &mut self,
        condition: Value,
        rare: impl FnOnce(&mut Self) -> Option<Value>,
        usual: impl FnOnce(&mut Self),
    ) {
        let [rare_block, usual_block, end] = [(); 3].map(|()| self.builder.create_block());
        self.builder.set_cold_block(rare_block);
        self.builder.ins().brif(condition, rare_block, &[], usual_block, &[]);
        self.builder.switch_to_block(rare_block);
        match rare(self) {
            Some(result) => self.builder.ins().return_(&[result]),
            None => self.builder.ins().jump(end, &[]),
        };
        self.builder.switch_to_block(usual_block);
        usual(self);
        self.builder.ins().jump(end, &[]);
        self.builder.switch_to_block(end);
    }
}
