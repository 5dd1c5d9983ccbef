//! The options with which each VM runs the programs.

/// HotSpot interprets the programs. It compiles the rest with its simple compiler, for speed.
pub const HOTSPOT: &str = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:+DisableExplicitGC \
    -XX:CompileCommand=quiet -XX:CompileCommand=exclude,P*::* -XX:CompileCommand=exclude,java.lang.invoke.LambdaForm$*::*";

/// What Davit gets in every mode.
pub const COMMON: &str = "-XX:+PrintCompilation -XX:CompileCommand=dontinline,Program::opaque \
    -XX:CompileCommand=dontinline,Program::scrambled -XX:CompileCommand=dontinline,Digests::* \
    -XX:CompileCommand=dontinline,Plugins::* -XX:CompileCommand=exclude,Driver::* \
    -XX:CompileCommand=exclude,P*::vary -XX:CompileCommand=exclude,P*::reset -XX:CompileCommand=exclude,P*::enter";

/// Thresholds at which a method is optimized within the driver's first phase.
macro_rules! eager {
    ($options:literal) => {
        concat!(
            "-XX:Tier3InvocationThreshold=24 -XX:Tier3BackEdgeThreshold=600 ",
            "-XX:Tier4InvocationThreshold=44 -XX:Tier4BackEdgeThreshold=2000 ",
            $options
        )
    };
}

pub struct Mode {
    pub options: &'static str,
    /// Whether every program should run as optimized code.
    pub optimizes: bool,
    /// How many seeds it gets in each turn through the modes.
    share: u64,
}

pub const MODES: [Mode; 7] = [
    Mode { options: eager!("-Xbatch"), optimizes: true, share: 7 },
    Mode { options: eager!("-Xbatch -XX:MaxInlineSize=200 -XX:FreqInlineSize=600"), optimizes: true, share: 4 },
    Mode { options: eager!("-Xbatch --stress=gc"), optimizes: true, share: 1 },
    // This mode drops all code many times a second. Compiling the JDKs again each time would take most of a run.
    Mode {
        options: eager!("-Xbatch --stress=deopt -XX:CompileThresholdScaling=10 -XX:CompileCommand=compileonly,P*::*"),
        optimizes: true,
        share: 1,
    },
    Mode { options: "-XX:CompileThresholdScaling=0.005", optimizes: false, share: 1 },
    Mode { options: "-Xcomp -XX:TieredStopAtLevel=1", optimizes: false, share: 1 },
    Mode { options: "-Xint", optimizes: false, share: 1 },
];

/// The index of the mode whose turn it is at this seed.
pub fn mode_of(seed: u64) -> usize {
    let turns: Vec<_> = (0..MODES.len()).flat_map(|mode| (0..MODES[mode].share).map(move |_| mode)).collect();
    turns[(seed % turns.len() as u64) as usize]
}

/// Davit's options for warm runs. Those of the other modes steer the compilers, and so keep code out of the cache.
pub const WARM: &str = "-Xbatch --cache-dir=cache -Xlog:cache -cp .";

/// Enough for the default thresholds of the optimizing tier.
pub const WARM_ROUNDS: u32 = 6000;

/// One of the runs in a row that share a cache.
pub struct Stage {
    pub setting: i32,
    pub is_edited: bool,
}

/// A cold run, a warm one, one with other constants, and one with an edited class.
pub const STAGES: [Stage; 4] = [
    Stage { setting: 0, is_edited: false },
    Stage { setting: 0, is_edited: false },
    Stage { setting: 7, is_edited: false },
    Stage { setting: 0, is_edited: true },
];
