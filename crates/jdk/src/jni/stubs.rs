//! Machine code for the native calls that have very many arguments, made once for each shape of signature.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::sync::LazyLock;

use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Type, types};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use davit_layout::BasicType;
use parking_lot::Mutex;
use smallvec::SmallVec;

/// Calls its first argument with the words that its second points to, and returns the bits of the result.
type Stub = unsafe extern "C" fn(*const c_void, *const u64) -> u64;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Shape {
    parameters: SmallVec<[BasicType; 16]>,
    returns_float: bool,
}

struct Stubs {
    module: JITModule,
    by_shape: HashMap<Shape, Stub>,
}

static STUBS: LazyLock<Mutex<Stubs>> = LazyLock::new(|| {
    let mut flags = settings::builder();
    for (name, value) in [("preserve_frame_pointers", "true"), ("enable_verifier", "false")] {
        flags.set(name, value).expect("Cranelift has this setting");
    }
    let isa = cranelift_native::builder_with_options(false).expect("Cranelift supports this CPU");
    let isa = isa.finish(settings::Flags::new(flags)).expect("the settings are consistent");
    Mutex::new(Stubs {
        module: JITModule::new(JITBuilder::with_isa(isa, default_libcall_names())),
        by_shape: HashMap::new(),
    })
});

/// Returns the bits of the result, or `None` if there is no memory for the stub.
///
/// # Safety
/// `function` must be sound to call with these arguments, and return a result of that class, if any.
pub unsafe fn call(function: *const c_void, arguments: &[(BasicType, u64)], returns_float: bool) -> Option<u64> {
    let (parameters, words): (_, SmallVec<[u64; 16]>) = arguments.iter().copied().unzip();
    let stub = {
        let Stubs { module, by_shape } = &mut *STUBS.lock();
        match by_shape.entry(Shape { parameters, returns_float }) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => compile(module, place.key()).map(|stub| *place.insert(stub))?,
        }
    };
    // SAFETY: the stub reads one word for each parameter, and the caller vouches for the function.
    Some(unsafe { stub(function, words.as_ptr()) })
}

/// Narrow types keep their width, since Apple's arm64 convention packs them on the stack.
fn c_parameter(value_type: BasicType) -> AbiParam {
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

const WORD: Type = types::I64;

fn compile(module: &mut JITModule, shape: &Shape) -> Option<Stub> {
    let mut callee = module.make_signature();
    callee.params.extend(shape.parameters.iter().copied().map(c_parameter));
    callee.returns.push(AbiParam::new(if shape.returns_float { types::F64 } else { WORD }));
    let mut context = module.make_context();
    context.func.signature.params.extend([AbiParam::new(WORD); 2]);
    context.func.signature.returns.push(AbiParam::new(WORD));

    let mut builder_context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut builder_context);
    let block = builder.create_block();
    builder.append_block_params_for_function_params(block);
    builder.switch_to_block(block);
    let [function, words] = [0, 1].map(|index| builder.block_params(block)[index]);
    let load = |(parameter, offset): (&AbiParam, i32)| {
        builder.ins().load(parameter.value_type, MemFlagsData::trusted(), words, offset)
    };
    let arguments: Vec<_> = callee.params.iter().zip((0..).step_by(size_of::<u64>())).map(load).collect();
    let callee = builder.import_signature(callee);
    let call = builder.ins().call_indirect(callee, function, &arguments);
    let result = builder.inst_results(call)[0];
    let bits = if shape.returns_float { builder.ins().bitcast(WORD, MemFlagsData::new(), result) } else { result };
    builder.ins().return_(&[bits]);
    builder.seal_all_blocks();
    builder.finalize(module.target_config());

    let id = module.declare_anonymous_function(&context.func.signature).expect("an anonymous name is always free");
    module.define_function(id, &mut context).ok()?;
    module.finalize_definitions().ok()?;
    // SAFETY: the code was just made with this signature, and the module is never freed.
    Some(unsafe { std::mem::transmute::<*const u8, Stub>(module.get_finalized_function(id)) })
}
