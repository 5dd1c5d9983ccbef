//! How much a method must have run to be due for a tier.

use std::fmt;

use davit_flags::Options;

/// The calls between two looks at a method whose loops may bring it up to [`Combined::total`].
const CALLS_BETWEEN_LOOKS: u32 = 128;

/// What `-XX:-TieredCompilation` needs by default, as on HotSpot.
const UNTIERED_CALLS: u32 = 10_000;

/// The calls, or else the iterations of its loops, that make a method due.
#[derive(Clone, Copy, PartialEq)]
pub struct Thresholds {
    pub calls: u32,
    pub iterations: u32,
    combined: Option<Combined>,
}

/// A third way to be due, which counts only if a flag asks for it: enough calls and iterations together.
#[derive(Clone, Copy, PartialEq)]
struct Combined {
    least_calls: u32,
    total: u32,
}

impl Thresholds {
    /// Those of the baseline tier and of the optimizing one, before any scaling.
    pub fn of_tiers(options: &Options) -> [Self; 2] {
        let (flags, counts) = (&options.flags, options.flags.manageable().clone());
        let combined = |names: [&str; 2], least_calls, total| {
            names.into_iter().any(|name| options.is_given(name)).then_some(Combined { least_calls, total })
        };
        let first_calls = match counts.compile_threshold {
            _ if !flags.use_interpreter => Some(0),
            0 => None,
            calls => Some(calls),
        };
        let baseline = Self {
            calls: first_calls.unwrap_or(counts.tier3_invocation_threshold),
            iterations: counts.tier3_back_edge_threshold,
            combined: combined(
                ["Tier3MinInvocationThreshold", "Tier3CompileThreshold"],
                counts.tier3_min_invocation_threshold,
                counts.tier3_compile_threshold,
            ),
        };
        let is_tiered = flags.tiered_compilation;
        let optimized = Self {
            calls: match first_calls {
                _ if is_tiered => counts.tier4_invocation_threshold.max(baseline.calls),
                Some(calls) => calls,
                None if options.is_given("Tier4InvocationThreshold") => counts.tier4_invocation_threshold,
                None => UNTIERED_CALLS,
            },
            iterations: counts.tier4_back_edge_threshold,
            combined: combined(
                ["Tier4MinInvocationThreshold", "Tier4CompileThreshold"],
                counts.tier4_min_invocation_threshold,
                counts.tier4_compile_threshold,
            ),
        };
        [baseline, optimized]
    }

    pub fn scaled(self, factor: f64) -> Self {
        let scale = |count: u32| (f64::from(count) * factor).min(i32::MAX.into()) as u32;
        let combined = self.combined.map(|it| Combined { least_calls: scale(it.least_calls), total: scale(it.total) });
        Self { calls: scale(self.calls), iterations: scale(self.iterations), combined }
    }

    /// The count of calls at which to look at a method that has these counts. It is due if it has reached that.
    pub fn next_look(self, calls: u32, iterations: u32) -> u32 {
        let Some(Combined { least_calls, total }) = self.combined else { return self.calls };
        let at_the_latest = total.saturating_sub(iterations).min(calls.saturating_add(CALLS_BETWEEN_LOOKS));
        at_the_latest.max(least_calls).min(self.calls)
    }
}

impl fmt::Display for Thresholds {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} calls or {} loop iterations", self.calls, self.iterations)?;
        match self.combined {
            Some(Combined { least_calls, total }) => write!(formatter, ", or {total} of both with {least_calls} calls"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thresholds(line: &str) -> [Thresholds; 2] {
        Thresholds::of_tiers(&Options::parse(line.split(' ')).unwrap())
    }

    #[test]
    fn calls_and_iterations_add_up_only_if_a_flag_asks() {
        assert_eq!(thresholds("-server")[0].next_look(150, 5000), 200);
        let [baseline, _] = thresholds("-XX:Tier3InvocationThreshold=9000 -XX:Tier3CompileThreshold=1000");
        let is_due = |(calls, iterations)| calls >= baseline.next_look(calls, iterations);
        assert_eq!([(99, 5000), (100, 899), (100, 900), (1000, 0)].map(is_due), [false, false, true, true]);
    }

    #[test]
    fn without_tiers_the_compile_threshold_is_the_optimizing_tiers() {
        assert_eq!(thresholds("-XX:-TieredCompilation")[1].calls, 10_000);
        assert_eq!(thresholds("-XX:-TieredCompilation -XX:CompileThreshold=300")[1].calls, 300);
    }
}
