//! What lowering needs to know about the machine.

use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use target_lexicon::{Architecture, Triple};

#[derive(Clone)]
pub struct Target(OwnedTargetIsa);

impl Target {
    /// This machine, with all the features of its CPU.
    pub fn host() -> Result<Self, String> {
        Self::configure(cranelift_native::builder()?)
    }

    /// The least capable CPU of a kind, so that the code is the same wherever it is compiled.
    pub fn generic(triple: Triple) -> Result<Self, String> {
        Self::configure(isa::lookup(triple).map_err(|error| error.to_string())?)
    }

    fn configure(builder: isa::Builder) -> Result<Self, String> {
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

    /// Whether plain loads and stores may be seen out of order, other than a load passing an earlier store.
    pub(crate) fn is_weakly_ordered(&self) -> bool {
        self.0.triple().architecture != Architecture::X86_64
    }
}
