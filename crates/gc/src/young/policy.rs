//! How large eden is, and how long objects stay young.

use std::time::Duration;

use davit_layout::mark::AGE;

use crate::PauseGoal;

const MEGABYTE: f64 = (1 << 20) as f64;

/// Small enough to stay in the processor's caches.
pub const MIN_EDEN: usize = 8 << 20;

/// The share of the time that collections may take before the smallest eden grows. The share rises with the square
/// root of the size, so each doubling must save more than the last.
const TOLERATED_COST: f64 = 0.02;

/// What a megabyte of fresh memory costs in page faults and cache misses. Eden grows only once collections have taken
/// as long as that will, so a short run does not pay for memory that it will hardly use.
const SECONDS_PER_FRESH_MEGABYTE: f64 = 0.001;

/// After a doubling that saved next to nothing, collections must take this many times as long to pay for the next.
const BACKOFF_AFTER_NO_SAVING: f64 = 8.0;

/// Eden is not smaller than this, whatever the goal.
const TINY_EDEN: usize = 1 << 20;

/// Eden grows only while pauses stay within this share of the goal, since some take longer than the rest.
const PLANNED_SHARE: f64 = 0.4;

/// If collections take this share of the time, longer pauses are tried in order to save some of it.
const HIGH_COST: f64 = 0.05;

/// Pauses that grow by less than this when eden doubles hardly depend on its size.
const FLAT_GROWTH: f64 = 1.25;

/// A doubling after which pauses have grown by less than this has saved a good part of their time.
const SAVING_GROWTH: f64 = 1.5;

/// How many pauses at a new size tell how they have grown.
const GROWTH_SAMPLES: u32 = 4;

/// The share of the time that may go into promoting most of eden and then finding it dead, before eden grows to hold it.
const TOLERATED_FUTILE_COST: f64 = 0.1;

/// By what factor eden may then grow at once. Its pauses may grow as much.
const MAX_EDEN_LEAP: usize = 8;

/// The same where little enough is alive to bound the pauses of any eden.
const MAX_BOUNDED_LEAP: usize = 16;

/// Marking finds about this many times what a young collection would copy, since it also counts lasting objects, and
/// those that dead old ones have kept.
const LIVE_OVERESTIMATE: f64 = 2.0;

/// Eden stays where it has leapt to until collections take less than this share of the time.
const NEGLIGIBLE_COST: f64 = 0.002;

/// For how many collections a lowered tenuring threshold holds before older objects are sampled again. A sample
/// copies its objects twice, so each one that only confirms the threshold makes the next delay longer.
const RESAMPLING_DELAYS: [u32; 3] = [8, 24, 64];

/// The bytes that survived a young collection, by the age that they had before it.
pub type Survivors = [usize; AGE.max() as usize + 1];

/// What the policy learns of a young collection.
pub struct Sample {
    pub pause: Duration,
    /// The time since the collection before it ended.
    pub period: Duration,
    pub survivors: Survivors,
    pub old_bytes: usize,
    pub survivor_capacity: usize,
}

fn cost_of_fresh(bytes: usize) -> f64 {
    bytes as f64 / MEGABYTE * SECONDS_PER_FRESH_MEGABYTE
}

/// What some young collections have taken, and how much of eden has survived them.
#[derive(Default)]
struct Tally {
    paused: Duration,
    survived: usize,
}

impl Tally {
    fn add(&mut self, sample: &Sample) {
        self.paused += sample.pause;
        self.survived += sample.survivors[0];
    }

    /// The seconds that it would take for this many bytes to survive.
    fn pause_for(&self, bytes: usize) -> f64 {
        self.paused.as_secs_f64() * bytes as f64 / self.survived as f64
    }
}

pub struct YoungPolicy {
    pub eden: usize,
    /// What the heap's layout allows.
    pub largest_eden: usize,
    /// Objects that have survived this many collections are promoted by the next.
    pub tenuring_threshold: u32,
    max_tenuring_threshold: u32,
    /// A running average of the share of time that young collections take.
    cost: f64,
    paused_at_this_size: Duration,
    collections_at_this_size: u32,
    goal: PauseGoal,
    /// A running average of the pauses at this size, in seconds.
    recent_pause: f64,
    /// The size that eden had before, and its pauses then.
    former: Option<(usize, f64)>,
    /// By what factor pauses grow when eden doubles, and how long they were when that was measured.
    growth: Option<(f64, f64)>,
    /// The collections since the last marking, and those of them in which most of eden survived.
    since_marking: Tally,
    bulk: Tally,
    /// The pauses, since eden last leapt, whose survivors soon died, and how often it has leapt to save such pauses.
    paused_in_vain: Duration,
    bounded_leaps: i32,
    /// The size that eden has last leapt to.
    leapt_to: usize,
    /// What the last collection left in the survivor space, by the age that it had before.
    kept: Survivors,
    /// How many more collections pass before the tenuring threshold may rise.
    resampling_delay: u32,
    /// How many samples in a row have found long-lived objects.
    long_lived_samples: usize,
}

impl YoungPolicy {
    pub fn new(max_tenuring_threshold: u32, goal: PauseGoal) -> Self {
        let threshold = max_tenuring_threshold.min(AGE.max());
        Self {
            eden: MIN_EDEN,
            largest_eden: usize::MAX,
            tenuring_threshold: threshold,
            max_tenuring_threshold: threshold,
            cost: 0.0,
            paused_at_this_size: Duration::ZERO,
            collections_at_this_size: 0,
            goal,
            recent_pause: 0.0,
            former: None,
            growth: None,
            since_marking: Tally::default(),
            bulk: Tally::default(),
            paused_in_vain: Duration::ZERO,
            bounded_leaps: 0,
            leapt_to: 0,
            kept: Survivors::default(),
            resampling_delay: 0,
            long_lived_samples: 0,
        }
    }

    pub fn adapt(&mut self, sample: &Sample) {
        // Promoting any of what eden has leapt to hold would keep the rest alive, long after all of it has died.
        if self.eden != self.leapt_to {
            self.adapt_tenuring(sample);
        }
        self.adapt_eden(sample);
    }

    /// A full collection has emptied the survivor space.
    pub fn forget_survivors(&mut self) {
        self.kept = Survivors::default();
    }

    /// Marking has found `freed` bytes of the old generation dead, and `live` ones alive. `period` is the time since the
    /// marking before.
    pub fn adapt_to_old_collection(&mut self, freed: usize, live: usize, period: Duration) {
        let (all, bulk) = (std::mem::take(&mut self.since_marking), std::mem::take(&mut self.bulk));
        if self.goal.longest <= self.goal.usual {
            return;
        }
        // Objects that outlive eden, and not by much, take about as much memory there as they did in the old generation.
        let is_futile = |tally: &Tally, cost| freed > tally.survived / 2 && tally.paused > period.mul_f64(cost);
        let wanted = bulk.survived.next_power_of_two().clamp(self.eden, MAX_EDEN_LEAP * self.eden);
        if is_futile(&bulk, TOLERATED_FUTILE_COST) && wanted > self.eden {
            self.recent_pause = bulk.pause_for(self.eden);
            return self.resize(wanted);
        }
        // However large eden is, a pause copies no more than is alive, so pauses that grow with it will level off.
        let is_bounded = all.pause_for(live) <= self.goal.longest.as_secs_f64() * LIVE_OVERESTIMATE;
        let wanted =
            (live * MAX_BOUNDED_LEAP).next_power_of_two().min(MAX_BOUNDED_LEAP * self.eden).min(self.largest_eden);
        if is_futile(&all, HIGH_COST) && wanted > self.eden {
            self.paused_in_vain += all.paused;
            let backoff = BACKOFF_AFTER_NO_SAVING.powi(self.bounded_leaps);
            if is_bounded && self.paused_in_vain.as_secs_f64() > cost_of_fresh(wanted) * backoff {
                self.leap(wanted);
            }
        }
    }

    /// Gives objects room and time to die young.
    fn leap(&mut self, eden: usize) {
        (self.paused_in_vain, self.bounded_leaps) = (Duration::ZERO, self.bounded_leaps + 1);
        (self.tenuring_threshold, self.resampling_delay, self.long_lived_samples) = (self.max_tenuring_threshold, 0, 0);
        self.forget_survivors();
        self.resize(eden);
        self.leapt_to = eden;
    }

    fn resize(&mut self, eden: usize) {
        (self.former, self.leapt_to) = (Some((self.eden, self.recent_pause)), 0);
        self.cost *= self.eden as f64 / eden as f64;
        (self.eden, self.paused_at_this_size, self.collections_at_this_size) = (eden, Duration::ZERO, 0);
    }

    fn adapt_eden(&mut self, sample @ Sample { pause, period, survivors, old_bytes, .. }: &Sample) {
        self.since_marking.add(sample);
        // If most of eden survives, a larger one may only have more to copy. The next marking will tell.
        if survivors[0] > self.eden / 4 * 3 {
            self.bulk.add(sample);
            let excess = pause.div_duration_f64(self.goal.usual) as usize;
            if excess > 0 && self.eden > self.least_eden() {
                self.resize((self.eden / (excess + 1).next_power_of_two()).max(self.least_eden()));
                (self.former, self.growth) = (None, None);
            }
            return;
        }
        self.cost = (self.cost + pause.div_duration_f64(*period.max(&Duration::from_nanos(1)))) / 2.0;
        self.measure(*pause);
        // The first pauses after a leap still copy what dead old objects keep.
        let is_bearable = *pause <= self.goal.longest.mul_f64(LIVE_OVERESTIMATE)
            && (self.collections_at_this_size < GROWTH_SAMPLES || self.recent_pause <= self.goal.longest.as_secs_f64());
        if self.eden == self.leapt_to && is_bearable && self.cost > NEGLIGIBLE_COST {
            return;
        }
        // Beside a large old generation, a larger eden makes little difference to the footprint.
        let tolerated = TOLERATED_COST * (self.eden as f64 / MIN_EDEN.max(old_bytes / 64) as f64).sqrt();
        let saved_nothing = self.growth.is_some_and(|(growth, _)| growth > 1.75);
        let backoff = if saved_nothing { BACKOFF_AFTER_NO_SAVING } else { 1.0 };
        let is_amortized = self.paused_at_this_size.as_secs_f64() > cost_of_fresh(self.eden) * backoff;
        if self.misses_goal() && self.eden > self.least_eden() || self.cost < tolerated / 8.0 && self.eden > MIN_EDEN {
            self.resize(self.eden / 2);
        } else if (self.cost > tolerated || self.eden < MIN_EDEN) && is_amortized && self.may_double() {
            self.resize(self.eden * 2);
        }
    }

    fn measure(&mut self, pause: Duration) {
        self.paused_at_this_size += pause;
        self.collections_at_this_size += 1;
        let weight = 1.0 / f64::from(self.collections_at_this_size.min(2 * GROWTH_SAMPLES));
        self.recent_pause += (pause.as_secs_f64() - self.recent_pause) * weight;
        if let Some((eden, pause)) = self.former
            && eden != self.eden
            && self.collections_at_this_size <= 2 * GROWTH_SAMPLES
        {
            let doublings = (self.eden as f64 / eden as f64).log2();
            self.growth = Some(((self.recent_pause / pause).powf(1.0 / doublings), self.recent_pause));
        }
        // Pauses that have changed much at one size belong to another phase of the program.
        self.growth = self.growth.filter(|&(_, then)| (then / 2.0..=then * 2.0).contains(&self.recent_pause));
    }

    /// The factor by which pauses grow when eden doubles, if enough of them have shown it.
    fn known_growth(&self) -> Option<f64> {
        self.growth.map(|(growth, _)| growth).filter(|_| self.collections_at_this_size >= GROWTH_SAMPLES)
    }

    fn least_eden(&self) -> usize {
        let share = self.goal.usual.div_duration_f64(PauseGoal::default().usual).min(1.0);
        ((MIN_EDEN as f64 * share) as usize).next_power_of_two().max(TINY_EDEN)
    }

    /// Whether pauses are too long, and a smaller eden may shorten them at a fair cost.
    fn misses_goal(&self) -> bool {
        let goal = match self.known_growth() {
            _ if self.growth.is_some_and(|(growth, _)| growth < FLAT_GROWTH) => return false,
            Some(..SAVING_GROWTH) => self.goal.longest,
            None if self.collections_at_this_size < GROWTH_SAMPLES => self.goal.longest,
            _ => self.goal.usual,
        };
        self.recent_pause > goal.as_secs_f64() * (1.0 + PLANNED_SHARE) / 2.0
    }

    fn may_double(&self) -> bool {
        let fits = |growth: f64, goal: Duration| self.recent_pause * growth <= goal.as_secs_f64() * PLANNED_SHARE;
        let is_worth_longer_pauses = self.cost > HIGH_COST && self.collections_at_this_size >= GROWTH_SAMPLES;
        match self.known_growth() {
            _ if fits(2.0, self.goal.usual) => true,
            // They may level off once more objects die in eden, and even if they do not, they stay within the goal.
            _ if is_worth_longer_pauses && fits(1.0, self.goal.usual) => true,
            // Only a try shows whether long pauses depend on eden at all.
            None | Some(..FLAT_GROWTH) => is_worth_longer_pauses,
            Some(growth @ ..SAVING_GROWTH) => is_worth_longer_pauses && fits(growth, self.goal.longest),
            Some(_) => false,
        }
    }

    fn adapt_tenuring(&mut self, Sample { survivors, survivor_capacity, .. }: &Sample) {
        let copied = self.tenuring_threshold as usize;
        let before =
            std::mem::replace(&mut self.kept, std::array::from_fn(|age| if age < copied { survivors[age] } else { 0 }));

        // Many objects of one age that nearly all survive again would better have been promoted the last time.
        let is_long_lived = |&age: &usize| before[age] > self.eden / 32 && survivors[age + 1] > before[age] / 4 * 3;
        self.resampling_delay = self.resampling_delay.saturating_sub(1);
        if let Some(age) = (0..AGE.max() as usize).find(is_long_lived) {
            self.long_lived_samples += usize::from(age < copied);
            self.tenuring_threshold = age as u32;
            self.resampling_delay = RESAMPLING_DELAYS[self.long_lived_samples.clamp(1, RESAMPLING_DELAYS.len()) - 1];
        } else if self.resampling_delay == 0 {
            if before.iter().any(|&bytes| bytes != 0) {
                self.long_lived_samples = 0;
            }
            self.tenuring_threshold += 1;
        }

        // The oldest are also promoted once the younger ones alone would make the next collection slow.
        let mut limit = self.max_tenuring_threshold;
        let mut total = 0;
        for (age, bytes) in survivors.iter().enumerate() {
            total += bytes;
            if total > survivor_capacity / 4 {
                limit = limit.min(age as u32 + 1);
                break;
            }
        }
        self.tenuring_threshold = self.tenuring_threshold.min(limit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Has the policy see `count` collections, each a tenth of a second after the last.
    fn collect(policy: &mut YoungPolicy, count: usize, pause_micros: u64, kilobytes_by_age: &[usize]) {
        let sample = Sample {
            pause: Duration::from_micros(pause_micros),
            period: Duration::from_millis(100),
            survivors: std::array::from_fn(|age| kilobytes_by_age.get(age).map_or(0, |size| size << 10)),
            old_bytes: 0,
            survivor_capacity: 1 << 30,
        };
        for _ in 0..count {
            policy.adapt(&sample);
        }
    }

    fn collect_in_proportion(policy: &mut YoungPolicy, count: usize, micros_per_megabyte: u64) {
        for _ in 0..count {
            let pause_micros = (policy.eden >> 20) as u64 * micros_per_megabyte;
            collect(policy, 1, pause_micros, &[10]);
        }
    }

    fn with_goal(milliseconds: u64) -> YoungPolicy {
        YoungPolicy::new(4, PauseGoal::strict(Duration::from_millis(milliseconds)))
    }

    #[test]
    fn eden_follows_the_cost_of_collections() {
        let mut policy = with_goal(200);
        collect(&mut policy, 100, 1000, &[10]);
        assert_eq!(policy.eden >> 20, 8);
        collect(&mut policy, 100, 5000, &[10]);
        assert_eq!(policy.eden >> 20, 64);
        collect(&mut policy, 100, 10, &[10]);
        assert_eq!(policy.eden >> 20, 8);
        collect(&mut policy, 100, 50_000, &[8000]);
        assert_eq!(policy.eden >> 20, 8);
    }

    #[test]
    fn eden_grows_to_hold_what_is_promoted_only_to_die() {
        let after_marking = |goal, pause_micros, freed_megabytes: usize| {
            let mut policy = YoungPolicy::new(4, goal);
            collect(&mut policy, 6, pause_micros, &[8000]);
            policy.adapt_to_old_collection(freed_megabytes << 20, 1 << 30, Duration::from_millis(600));
            policy.eden >> 20
        };
        assert_eq!(after_marking(PauseGoal::default(), 30_000, 40), 64);
        assert_eq!(after_marking(PauseGoal::default(), 30_000, 10), 8);
        assert_eq!(after_marking(PauseGoal::default(), 5000, 40), 8);
        assert_eq!(after_marking(PauseGoal::strict(Duration::from_millis(10)), 30_000, 40), 8);
    }

    #[test]
    fn eden_leaps_when_too_little_is_alive_for_long_pauses() {
        let after_marking = |freed_megabytes: usize, live_megabytes: usize| {
            let mut policy = YoungPolicy::new(4, PauseGoal::default());
            policy.eden = 16 << 20;
            // These show that pauses double with eden.
            policy.former = Some((8 << 20, 0.003));
            collect(&mut policy, 50, 6000, &[4000]);
            policy.adapt_to_old_collection(freed_megabytes << 20, live_megabytes << 20, Duration::from_secs(5));
            policy
        };
        assert_eq!(after_marking(180, 300).eden >> 20, 16);
        assert_eq!(after_marking(10, 20).eden >> 20, 16);
        let mut policy = after_marking(180, 20);
        collect(&mut policy, 20, 40_000, &[30_000]);
        assert_eq!(policy.eden >> 20, 256);
        let mut policy = after_marking(180, 20);
        collect(&mut policy, 1, 150_000, &[150_000]);
        assert_eq!(policy.eden >> 20, 128);
    }

    #[test]
    fn pauses_that_grow_with_eden_stay_within_the_goal() {
        for (goal, megabytes) in [(4, 4), (10, 8), (50, 32), (200, 128)] {
            let mut policy = with_goal(goal);
            collect_in_proportion(&mut policy, 400, 600);
            assert_eq!(policy.eden >> 20, megabytes, "a goal of {goal} ms");
        }
    }

    #[test]
    fn pauses_that_eden_cannot_shorten_are_made_rarer() {
        let mut policy = with_goal(10);
        collect(&mut policy, 40, 30_000, &[10]);
        assert!(policy.eden >> 20 >= 256);
    }

    #[test]
    fn eden_shrinks_at_once_when_most_of_it_survives() {
        let mut policy = with_goal(10);
        policy.eden = 256 << 20;
        collect(&mut policy, 1, 150_000, &[250_000]);
        assert_eq!(policy.eden >> 20, 16);
    }

    #[test]
    fn long_lived_objects_are_sampled_ever_more_rarely() {
        let mut policy = YoungPolicy::new(1, PauseGoal::default());
        let mut samples = Vec::new();
        for number in 0..150 {
            let was_copying = policy.tenuring_threshold > 0;
            collect(&mut policy, 1, 1000, &[1000, 950]);
            if was_copying && policy.tenuring_threshold == 0 {
                samples.push(number);
            }
        }
        assert_eq!(samples, [1, 12, 39, 106]);
    }

    #[test]
    fn long_lived_objects_are_promoted_at_once_and_dying_ones_are_not() {
        let mut policy = with_goal(10);
        collect(&mut policy, 2, 1000, &[1000, 950]);
        assert_eq!(policy.tenuring_threshold, 0);
        collect(&mut policy, 20, 1000, &[1000, 100]);
        assert_eq!(policy.tenuring_threshold, 4);
    }
}
