//! Golden tests: the Cranelift IR of small methods for x86-64 and for aarch64, on any host and with no VM.
//!
//! `INSTA_UPDATE=always` renews them.

mod allocation;
mod barriers;
mod calls;
mod guards;
mod polls;

use davit_ir_lowering::{Backend, Options, Target, TargetInfo, lower_to_text};
use davit_testkit::Program;

/// Compares the program's Cranelift IR with `golden/NAME.snap`, which has it once if the two CPUs agree.
#[track_caller]
fn assert_golden(name: &str, program: Program) {
    let graph = program.compile();
    let options = Options {
        counts_invocations: program.options.profiles,
        runs_peephole: program.options.optimizes,
        ..Options::default()
    };
    let [x86_64, aarch64] = [TargetInfo::X86_64_LINUX, TargetInfo::AARCH64_LINUX]
        .map(|target| lower_to_text(&graph, &program.env, target, options));
    let text = if x86_64 == aarch64 {
        format!(";; x86-64 and aarch64\n{x86_64}")
    } else {
        format!(";; x86-64\n{x86_64}\n;; aarch64\n{aarch64}")
    };
    insta::with_settings!({ snapshot_path => "golden", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, format!(";; SSA\n{graph}\n{text}"));
    });
    // Cranelift has to accept what lowering writes, which only the host's code generator can show.
    Backend::new(Target::host().unwrap()).compile(&graph, &program.env, options).unwrap();
}
