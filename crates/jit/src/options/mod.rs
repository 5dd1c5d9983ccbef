//! The flags that steer compilation, checked and combined.
//!
//! All but the thresholds are settled before the VM starts. It uses no other folder.

mod directives;
pub mod pattern;
pub mod thresholds;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use davit_cache::Store;
use davit_flags::{FLAGS, Options};
use davit_intrinsics as intrinsics;
use davit_ir::passes;
use davit_loader::{MethodRef, State};
use davit_runtime::debugging::{breakpoints, is_debuggable};
use davit_runtime::{Result, tool_interface};
use parking_lot::RwLock;

use self::directives::Directives;
use self::pattern::Patterns;
use self::thresholds::Thresholds;

/// Methods with more bytecode than this stay in the interpreter, as on HotSpot.
const HUGE_METHOD: usize = 8000;

pub const CLASS_FAILED: &str = "its class failed to initialize";

/// Whether compiled code of the method would use its class's statics, where it must throw `NoClassDefFoundError`.
pub fn is_static_in_failed_class(method: MethodRef) -> bool {
    method.access.is_static() && method.holder.state() == State::Erroneous
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    Interpreter,
    Baseline,
    Optimized,
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Interpreter => "interpreter",
            Self::Baseline => "baseline",
            Self::Optimized => "optimizing",
        }
    }
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

pub fn start(settings: Settings) {
    SETTINGS.get_or_init(|| settings);
}

#[inline]
pub fn settings() -> &'static Settings {
    SETTINGS.get().expect("the compilers have been set up")
}

pub struct Settings {
    /// The highest of HotSpot's level numbers that is used.
    pub top_level: u32,
    /// For the baseline tier and the optimizing one.
    thresholds: RwLock<[Thresholds; 2]>,
    is_tiered: bool,
    compiles_huge_methods: bool,
    /// Whether a compilation that fails ends the VM, so that no fault hides behind the interpreter.
    pub is_strict: bool,
    pub dump_clif: Patterns,
    pub dump_ssa: Patterns,
    pub explained: Patterns,
    pub directives: Directives,
    /// The flag that asks to see or steer compilation, and so keeps it apart from the cache.
    pub steering_flag: Option<&'static str>,
    is_retuned: AtomicBool,
}

fn scaled_thresholds(options: &Options) -> [Thresholds; 2] {
    let scaling = options.flags.manageable().compile_threshold_scaling;
    // Zero switches compilation off, which a running VM does by putting the thresholds out of reach.
    let scaling = if scaling > 0.0 { scaling } else { f64::INFINITY };
    let for_stress = if options.flags.stress.deopt { 0.1 } else { 1.0 };
    Thresholds::of_tiers(options).map(|thresholds| thresholds.scaled(scaling * for_stress))
}

fn steering_flag(options: &Options) -> Option<&'static str> {
    const NAMES: [&str; 15] = [
        "UseInterpreter",
        "TieredStopAtLevel",
        "TieredCompilation",
        "DontCompileHugeMethods",
        "UseOnStackReplacement",
        "Inline",
        "MaxInlineSize",
        "FreqInlineSize",
        "CompileCommand",
        "CompileCommandFile",
        "CompileOnly",
        "PrintCompilation",
        "PrintInlining",
        "CompileThreshold",
        "CompileThresholdScaling",
    ];
    let flags = &options.flags;
    let own = [
        ("dump-clif", !flags.dump_clif.is_empty()),
        ("dump-ssa", !flags.dump_ssa.is_empty()),
        ("disable-pass", !flags.disable_pass.is_empty()),
        ("stress", flags.stress.any()),
    ];
    let thresholds =
        FLAGS.iter().map(|flag| flag.name).filter(|name| name.starts_with("Tier3") || name.starts_with("Tier4"));
    let given = NAMES.into_iter().chain(thresholds).find(|name| options.is_given(name));
    given.or(own.into_iter().find_map(|(name, is_given)| is_given.then_some(name)))
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self, String> {
        let flags = &options.flags;
        let optional = || passes::optional().chain([davit_ir_lowering::PEEPHOLE_PASS]);
        if let Some(unknown) = flags.disable_pass.iter().find(|name| !optional().any(|pass| pass == *name)) {
            let known = optional().collect::<Vec<_>>().join(", ");
            return Err(format!("--disable-pass={unknown} names no optional pass; they are {known}"));
        }
        let scaling = flags.manageable().compile_threshold_scaling;
        Ok(Self {
            top_level: if flags.use_compiler && scaling > 0.0 { flags.tiered_stop_at_level } else { 0 },
            thresholds: RwLock::new(scaled_thresholds(options)),
            is_tiered: flags.tiered_compilation,
            compiles_huge_methods: !flags.dont_compile_huge_methods,
            is_strict: cfg!(debug_assertions) || !flags.use_interpreter || flags.stress.any(),
            dump_clif: flags.dump_clif.iter().collect(),
            dump_ssa: flags.dump_ssa.iter().collect(),
            explained: flags.explain.iter().collect(),
            directives: Directives::new(flags),
            steering_flag: steering_flag(options),
            is_retuned: AtomicBool::new(false),
        })
    }

    /// The cache, unless a flag or an agent wants code other than the usual.
    pub fn store(&self) -> Option<&'static Store> {
        let is_watched = is_debuggable() || tool_interface::SHOWS_LOCKS.load(Relaxed);
        davit_cache::store().filter(|_| self.steering_flag.is_none() && !is_watched && !self.is_retuned.load(Relaxed))
    }

    /// Whether the cache has a say in what runs. `--explain` only tells what it holds.
    pub fn reuses_code(&self) -> bool {
        self.store().is_some() && self.explained.iter().next().is_none()
    }

    pub fn optimizes(&self) -> bool {
        self.top_level == 4
    }

    pub fn thresholds(&self, tier: Tier) -> Thresholds {
        self.thresholds.read()[usize::from(tier == Tier::Optimized)]
    }

    /// Reads the thresholds from the flags again, and says whether they have changed.
    pub fn update_thresholds(&self, options: &Options) -> bool {
        let mut thresholds = self.thresholds.write();
        let former = std::mem::replace(&mut *thresholds, scaled_thresholds(options));
        self.is_retuned.fetch_or(former != *thresholds, Relaxed);
        former != *thresholds
    }

    /// No method is due for its first tier before these.
    pub fn earliest_thresholds(&self) -> Thresholds {
        let first = if self.is_tiered || !self.optimizes() { Tier::Baseline } else { Tier::Optimized };
        self.thresholds(first).scaled(self.directives.least_scaling())
    }

    /// Why the method is neither compiled nor inlined, if that is so.
    pub fn objection(&self, method: MethodRef) -> Option<&'static str> {
        if method.bytecode().len() > HUGE_METHOD && !self.compiles_huge_methods {
            Some("over 8000 bytes of bytecode")
        } else if breakpoints::are_in(method) {
            Some("it has a breakpoint")
        } else if is_static_in_failed_class(method) {
            Some(CLASS_FAILED)
        } else if method.is_altered() && method.holder.superclass.is_none() && method.is_constructor() {
            Some("the interpreter registers finalizers for it")
        } else if intrinsics::find(method).is_some_and(|leaf| !intrinsics::get(leaf).may_decline) {
            Some("a native routine stands in for it")
        } else {
            self.directives.excludes(method).then_some("excluded by CompileCommand")
        }
    }
}
