//! Cranelift's code generator for a machine, and its settings.

use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use target_lexicon::Architecture;

use crate::TargetInfo;

#[derive(Clone)]
pub struct Target(OwnedTargetIsa, TargetInfo);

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
        for (name, value) in choices {
            flags.set(name, value).map_err(|error| error.to_string())?;
        }
        let isa = builder.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())?;
        let info = TargetInfo::of(&*isa);
        Ok(Self(isa, info))
    }

    /// The features of the CPU that code may use, as text.
    pub fn features(&self) -> String {
        self.0
            .isa_flags()
            .iter()
            .filter(|flag| flag.as_bool() == Some(true))
            .flat_map(|flag| [flag.name, " "])
            .collect()
    }

    /// Whether loops over pairs of vectors run on 256 bits.
    pub fn has_wide_vectors(&self) -> bool {
        self.info().has_wide_vectors()
    }

    pub(crate) fn isa(&self) -> &dyn TargetIsa {
        &*self.0
    }

    pub(crate) fn info(&self) -> TargetInfo {
        self.1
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
        let signature =
            Signature { params: vec![word; 40], returns: vec![word], call_conv: target.info().java_convention() };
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

    /// The golden files are made for the named targets, so those have to be what Cranelift says that the machines are.
    #[test]
    fn the_named_target_agrees_with_cranelift() {
        let target = Target::generic(format!("{}-unknown-linux-gnu", std::env::consts::ARCH).parse().unwrap()).unwrap();
        let named = if cfg!(target_arch = "x86_64") { TargetInfo::X86_64_LINUX } else { TargetInfo::AARCH64_LINUX };
        assert_eq!(target.info(), named);
    }

    /// So what the tests show of calls between methods on Linux holds on macOS too.
    #[test]
    fn apples_code_is_that_of_linux_and_leaves_its_register_alone() {
        let (code, text) = crowded_code("apple-darwin");
        assert_eq!(code, crowded_code("unknown-linux-gnu").0);
        assert!(!text.contains(" x18") && !text.contains("paci"), "{text}");
    }
}
