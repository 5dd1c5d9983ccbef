//! Lowers SSA to Cranelift IR, and has Cranelift turn that into machine code for a target.
//!
//! Cranelift selects instructions and allocates registers; its own optimizer is off. It has no vectors of more than 128
//! bits, so [`wide`] makes the code of loops that can use AVX2. On x86-64, [`peephole`] tightens optimized code.
//!
//! Invariants: the result holds no address. Nothing stays in a register across a call, and no reference across a
//! safepoint: such values wait in frame slots that this crate assigns and describes. So the collector, the unwinder
//! and deoptimization need no register maps.
//!
//! It may use `ir`, `layout` and Cranelift. Only [`Backend`] needs Cranelift's code generator for the target.

#![forbid(unsafe_code)]

mod assembly;
pub mod code;
mod dump;
mod finish;
mod lower;
mod peephole;
mod placement;
mod serialization;
mod target;
mod target_info;
mod wide;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Function;
use davit_ir::{Environment, Graph};

use assembly::Assembly;
pub use code::MachineCode;
pub use target::Target;
pub use target_info::TargetInfo;

/// The most that a frame may take. The stack check runs after the frame is made, so the runtime leaves this much slack.
pub const MAX_FRAME_BYTES: u32 = 16 * 1024;

/// The name by which `--disable-pass` knows [`peephole`].
pub const PEEPHOLE_PASS: &str = "peephole";

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether entry counts an invocation, and consults the tier policy at the limit.
    pub counts_invocations: bool,
    /// Whether the code is entered from an interpreter frame, after the runtime has checked the stack.
    pub enters_at_loop: bool,
    /// Whether to spend time on the machine code that Cranelift has made.
    pub runs_peephole: bool,
    /// Whether to keep the Cranelift IR's text.
    pub keeps_clif: bool,
    /// Whether to keep [`code::Listings`].
    pub keeps_listings: bool,
}

#[derive(Debug)]
pub enum Error {
    FrameTooLarge,
    Cranelift(String),
}

/// The Cranelift IR of a graph for any target, as text, with what the frame tables say of each call and trap.
pub fn lower_to_text(graph: &Graph, env: &dyn Environment, target: TargetInfo, options: Options) -> String {
    let mut function = Function::new();
    let lowered = lower::lower(graph, env, target, options, &mut function);
    dump::with_descriptors(&function, &lowered, env)
}

/// One thread's compiler, which reuses its memory from method to method.
pub struct Backend {
    target: Target,
    context: Context,
}

impl Backend {
    pub fn new(target: Target) -> Self {
        Self { target, context: Context::new() }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn compile(&mut self, graph: &Graph, env: &dyn Environment, options: Options) -> Result<MachineCode, Error> {
        self.context.clear();
        let lowered = lower::lower(graph, env, self.target.info(), options, &mut self.context.func);
        let clif = options.keeps_clif.then(|| dump::annotated(&self.context.func, &lowered, graph, env));
        let before = options.keeps_listings.then(|| dump::listing(&self.context.func, &lowered));
        let compiled = self.context.compile(self.target.isa(), &mut ControlPlane::default());
        compiled.map_err(|error| Error::Cranelift(format!("{:?}", error.inner)))?;
        let compiled = self.context.compiled_code().expect("it has just been compiled");
        let (target, frame) = (self.target.info(), compiled.buffer.frame_layout().expect("a method has a frame"));
        let mut assembly = Assembly::new(compiled, &lowered, target)?;
        if options.runs_peephole && target.is_x86_64() {
            let context = peephole::Context::new(&self.context.func, frame, &lowered);
            assembly = peephole::run(&assembly, &context).map_err(Error::Cranelift)?;
        }
        let listings = before.map(|before| dump::listings(before, &self.context.func, &assembly, &lowered));
        Ok(MachineCode { clif, listings, ..finish::finish(assembly, frame, lowered, graph)? })
    }
}
