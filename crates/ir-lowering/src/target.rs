//! What lowering needs to know about the machine.

use cranelift_codegen::ir::{Type, types};
use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use davit_ir::op::Fence;
use target_lexicon::Architecture;

/// `dmb ish`, as Cranelift emits for every fence on aarch64.
pub(crate) const FULL_FENCE: [u8; 4] = 0xd503_3bbf_u32.to_le_bytes();

#[derive(Clone)]
pub struct Target(OwnedTargetIsa);

impl Target {
    /// This machine, with all the features of its CPU.
    pub fn host() -> Result<Self, String> {
        Self::configure(cranelift_native::builder()?)
    }

    /// The least capable CPU of a kind, so that the code is the same wherever it is compiled.
    #[cfg(test)]
    fn generic(triple: target_lexicon::Triple) -> Result<Self, String> {
        Self::configure(isa::lookup(triple).map_err(|error| error.to_string())?)
    }

    fn configure(mut builder: isa::Builder) -> Result<Self, String> {
        if builder.triple().architecture != Architecture::X86_64 {
            // Stack walks read return addresses, and deoptimization replaces them.
            builder.set("sign_return_address", "false").map_err(|error| error.to_string())?;
        }
        let mut flags = settings::builder();
        let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
        let choices = [
            ("opt_level", "none"),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
            ("enable_verifier", verifies),
        ];
        choices.into_iter().try_for_each(|(name, value)| flags.set(name, value)).map_err(|error| error.to_string())?;
        builder.finish(settings::Flags::new(flags)).map(Self).map_err(|error| error.to_string())
    }

    pub(crate) fn isa(&self) -> &dyn TargetIsa {
        &*self.0
    }

    /// The convention of calls between methods. Every argument is a word, so platforms do not differ in it.
    pub(crate) fn java_convention(&self) -> CallConv {
        CallConv::SystemV
    }

    /// The instruction for a fence that needs less than the full one, which is all that Cranelift can emit.
    pub(crate) fn weaker_fence(&self, fence: Fence) -> Option<[u8; 4]> {
        const DMB_ISHLD: u32 = 0xd503_39bf;
        const DMB_ISHST: u32 = 0xd503_3abf;
        match fence {
            _ if !self.is_weakly_ordered() => None,
            Fence::Acquire => Some(DMB_ISHLD.to_le_bytes()),
            Fence::StoreStore => Some(DMB_ISHST.to_le_bytes()),
            Fence::Release | Fence::Full => None,
        }
    }

    /// The type whose load is encoded most like a prefetch.
    pub(crate) fn prefetched_type(&self) -> Type {
        if self.0.triple().architecture == Architecture::X86_64 { types::I8 } else { types::I64 }
    }

    /// Makes the load at the start of `code` a prefetch, into the second-level cache, of the same address.
    pub(crate) fn turn_into_prefetch(&self, code: &mut [u8]) {
        match (self.0.triple().architecture == Architecture::X86_64, code) {
            // `movzx` becomes `prefetcht1`, which has its hint where the register was.
            (true, [prefix @ 0x48..=0x4f, 0x0f, opcode @ 0xb6, operands, ..]) => {
                (*prefix, *opcode, *operands) = (*prefix & !0b1100, 0x18, *operands & 0b1100_0111 | 2 << 3);
            }
            // `ldr` becomes `prfm pldl2keep`, likewise, whether it adds a register or a constant.
            (false, [register, _, opcode @ 0x40..=0x7f, 0xf8 | 0xf9, ..]) => {
                (*register, *opcode) = (*register & !0x1f | 2, *opcode ^ 0xc0);
            }
            (_, code) => panic!("{:02x?} is not the expected load", &code[..4]),
        }
    }

    /// Whether plain loads and stores may be seen out of order, other than a load passing an earlier store.
    pub(crate) fn is_weakly_ordered(&self) -> bool {
        self.0.triple().architecture != Architecture::X86_64
    }
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::Context;
    use cranelift_codegen::cursor::{Cursor, FuncCursor};
    use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature, types};

    use super::*;

    /// The code of a function that needs every register, and makes a call with words on the stack.
    fn crowded_code(system: &str) -> (Vec<u8>, String) {
        let target = Target::generic(format!("{}-{system}", std::env::consts::ARCH).parse().unwrap()).unwrap();
        let word = AbiParam::new(types::I64);
        let signature = Signature { params: vec![word; 40], returns: vec![word], call_conv: target.java_convention() };
        let mut context = Context::new();
        context.set_disasm(true);
        context.func.signature = Signature { params: vec![], ..signature.clone() };
        let (signature, block) = (context.func.import_signature(signature), context.func.dfg.make_block());
        let mut cursor = FuncCursor::new(&mut context.func);
        cursor.insert_block(block);
        let thread = cursor.ins().get_pinned_reg(types::I64);
        let words: Vec<_> =
            (0..40).map(|at| cursor.ins().load(types::I64, MemFlagsData::new(), thread, at * 8)).collect();
        let call = cursor.ins().call_indirect(signature, words[0], &words);
        let result = cursor.func.dfg.first_result(call);
        cursor.ins().return_(&[result]);
        let code = context.compile(target.isa(), &mut Default::default()).unwrap();
        (code.code_buffer().to_vec(), code.vcode.clone().unwrap())
    }

    #[test]
    #[cfg(target_arch = "aarch64")]
    fn a_load_becomes_a_prefetch_in_each_addressing_mode() {
        let prefetch = |load: u32| {
            let mut code = load.to_le_bytes();
            Target::host().unwrap().turn_into_prefetch(&mut code);
            u32::from_le_bytes(code)
        };
        // `[x1, #32760]`, `[x1, x0]` and `[x1, #1]`.
        assert_eq!([0xf97f_fc20, 0xf860_6820, 0xf840_1020].map(prefetch), [0xf9bf_fc22, 0xf8a0_6822, 0xf880_1022]);
    }

    /// So what the tests show of calls between methods on Linux holds on macOS too.
    #[test]
    fn apples_code_is_that_of_linux_and_leaves_its_register_alone() {
        let (code, text) = crowded_code("apple-darwin");
        assert_eq!(code, crowded_code("unknown-linux-gnu").0);
        assert!(!text.contains(" x18") && !text.contains("paci"), "{text}");
    }
}
