//! The flags that steer compilation, checked and combined.

use davit_flags::Flags;
use davit_ir::passes;
use davit_loader::MethodRef;
use davit_runtime::leaves;
use davit_runtime::log::print_error;

use crate::pattern::Patterns;

/// Methods with more bytecode than this stay in the interpreter, as on HotSpot.
const HUGE_METHOD: usize = 8000;

/// The calls, or else the turns of its loops, that make a method due for a tier.
#[derive(Clone, Copy)]
pub struct Thresholds {
    pub calls: u32,
    pub turns: u32,
}

pub struct Settings {
    /// The highest of HotSpot's level numbers that is used.
    pub top_level: u32,
    pub baseline: Thresholds,
    pub optimized: Thresholds,
    /// Whether a compilation that fails ends the VM, so that no fault hides behind the interpreter.
    pub is_strict: bool,
    pub dump_clif: Patterns,
    pub dump_ssa: Patterns,
    pub explained: Patterns,
    pub not_inlined: Patterns,
    excluded: Patterns,
    only: Patterns,
}

impl Settings {
    pub fn new(flags: &Flags) -> Result<Self, String> {
        if let Some(unknown) = flags.disable_pass.iter().find(|name| !passes::optional().any(|pass| pass == *name)) {
            let known = passes::optional().collect::<Vec<_>>().join(", ");
            return Err(format!("--disable-pass={unknown} names no optional pass; they are {known}"));
        }
        let scaling = flags.compile_threshold_scaling * if flags.stress.deopt { 0.1 } else { 1.0 };
        let scaled = |threshold: u32| (f64::from(threshold) * scaling).min(i32::MAX.into()) as u32;
        let first_calls = match flags.compile_threshold {
            _ if !flags.use_interpreter => 0,
            0 => flags.tier3_invocation_threshold,
            calls => calls,
        };
        let mut settings = Self {
            top_level: if flags.use_compiler && scaling > 0.0 { flags.tiered_stop_at_level } else { 0 },
            baseline: Thresholds { calls: scaled(first_calls), turns: scaled(flags.tier3_back_edge_threshold) },
            optimized: Thresholds {
                calls: scaled(flags.tier4_invocation_threshold.max(first_calls)),
                turns: scaled(flags.tier4_back_edge_threshold),
            },
            is_strict: cfg!(debug_assertions) || !flags.use_interpreter || flags.stress.any(),
            dump_clif: flags.dump_clif.iter().collect(),
            dump_ssa: flags.dump_ssa.iter().collect(),
            explained: flags.explain.iter().collect(),
            not_inlined: Patterns::default(),
            excluded: Patterns::default(),
            only: Patterns::default(),
        };
        flags.compile_command.iter().for_each(|command| settings.obey(command));
        Ok(settings)
    }

    /// HotSpot's other commands tune what Davit does not have.
    fn obey(&mut self, command: &str) {
        let mut words = command.split([',', ' ']).filter(|word| !word.is_empty());
        let patterns = match words.next() {
            Some("exclude") => &mut self.excluded,
            Some("dontinline") => &mut self.not_inlined,
            Some("compileonly") => &mut self.only,
            _ => return,
        };
        match (words.next(), words.next()) {
            (Some(class), Some(method)) if !class.contains("::") => {
                patterns.add(&format!("{}::{method}", class.replace('/', ".")))
            }
            (Some(pattern), _) => patterns.add_from_command(pattern.split('(').next().unwrap_or(pattern)),
            _ => print_error(format_args!("Warning: -XX:CompileCommand={command} names no method")),
        }
    }

    pub fn optimizes(&self) -> bool {
        self.top_level == 4
    }

    /// Why the method is neither compiled nor inlined, if that is so.
    pub fn objection(&self, method: MethodRef) -> Option<&'static str> {
        if method.bytecode().len() > HUGE_METHOD {
            Some("over 8000 bytes of bytecode")
        } else if leaves::find(method).is_some_and(|leaf| !leaves::get(leaf).may_decline) {
            Some("a native routine stands in for it")
        } else {
            let is_left_out = !self.only.is_empty() && !self.only.match_method(method);
            (is_left_out || self.excluded.match_method(method)).then_some("excluded by CompileCommand")
        }
    }
}
