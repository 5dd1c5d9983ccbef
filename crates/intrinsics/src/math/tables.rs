//! Logarithms, powers of two and sines at evenly spaced points, which the Rust compiler computes from their series.

use super::Pair;

/// A number in units of `1 / ONE`.
type Fixed = i128;

const FRACTION_BITS: u32 = 110;
const ONE: Fixed = 1 << FRACTION_BITS;

/// The tables have this many points for each power of two, and for each half turn.
pub const POINTS: usize = 128;

/// Three numbers whose sum is π, to 160 bits.
pub const PI: [f64; 3] = [std::f64::consts::PI, 1.224_646_799_147_353_2e-16, -2.994_769_809_718_339_7e-33];

pub const LN_2: Pair = short_pair(logarithm(2, 1));

/// The bits of the double that lies a given number of points from [`LOGARITHMS`]' first are that many steps greater.
pub const STEP: u64 = (1 << (f64::MANTISSA_DIGITS - 1)) / POINTS as u64;

/// The bits of the first point of [`LOGARITHMS`], which is about the root of a half. One is among the points.
pub const FIRST_POINT: u64 = 1_f64.to_bits() - 75 * STEP;

#[derive(Clone, Copy)]
pub struct Logarithm {
    /// About the point's reciprocal. It has so few bits that `x * reciprocal - 1` is exact near the point.
    pub reciprocal: f64,
    /// The logarithm of `1 / reciprocal`.
    pub value: Pair,
}

macro_rules! table {
    ($length:expr, |$index:ident| $entry:expr) => {{
        let mut $index = 0;
        let mut table = [$entry; $length];
        while $index + 1 < $length {
            $index += 1;
            table[$index] = $entry;
        }
        table
    }};
}

pub static LOGARITHMS: [Logarithm; POINTS] = table!(POINTS, |index| {
    let point = f64::from_bits(FIRST_POINT + index as u64 * STEP);
    let denominator = if point < 1.0 { 128.0 } else { 256.0 };
    let numerator = (denominator / point).round();
    Logarithm {
        reciprocal: numerator / denominator,
        value: short_pair(logarithm(denominator as i128, numerator as i128)),
    }
});

/// For `2^(index / POINTS)`, the nearest double and that double's relative error.
pub static POWERS: [(f64, f64); POINTS] = {
    let step = logarithm(2, 1) / POINTS as i128;
    table!(POINTS, |index| {
        let power = pair(series(step * index as i128, [1, 1, 1, 1]));
        (power.high, power.low / power.high)
    })
};

/// The sines of a whole turn.
pub static SINES: [Pair; 2 * POINTS] = {
    let step = (fixed(PI[0]) + fixed(PI[1]) + fixed(PI[2])) / POINTS as i128;
    table!(2 * POINTS, |index| {
        // Symmetry makes the zeros exact.
        let from_zero = if index % POINTS < POINTS / 2 { index % POINTS } else { POINTS - index % POINTS };
        let sine = series(step * from_zero as i128, [0, 1, 0, -1]);
        pair(if index < POINTS { sine } else { -sine })
    })
};

const fn fixed(value: f64) -> Fixed {
    (value * ONE as f64) as Fixed
}

const fn split(value: Fixed, high: Fixed) -> Pair {
    Pair { high: high as f64 / ONE as f64, low: (value - high) as f64 / ONE as f64 }
}

const fn pair(value: Fixed) -> Pair {
    split(value, value as f64 as Fixed)
}

/// The high part has 42 bits after the point, so that sums of such parts below 2,048 are exact.
const fn short_pair(value: Fixed) -> Pair {
    split(value, value & -(ONE >> 42))
}

const fn multiply(left: Fixed, right: Fixed) -> Fixed {
    const HALF: u32 = FRACTION_BITS / 2;
    let [left, right] = [(left >> HALF, left % (1 << HALF)), (right >> HALF, right % (1 << HALF))];
    left.0 * right.0 + ((left.0 * right.1 + left.1 * right.0) >> HALF)
}

/// The Taylor series, at an `x` that is not negative, of a function whose derivatives at zero repeat these four.
const fn series(x: Fixed, derivatives: [i128; 4]) -> Fixed {
    let (mut sum, mut term, mut order) = (0, ONE, 0);
    while term != 0 {
        sum += derivatives[order % 4] * term;
        order += 1;
        term = multiply(term, x) / order as i128;
    }
    sum
}

/// The logarithm of `a / b`, as `2 atanh((a - b) / (a + b))`.
const fn logarithm(a: i128, b: i128) -> Fixed {
    let (mut sum, mut power, mut order) = (0, ONE * (a - b) / (a + b), 1);
    while power != 0 {
        sum += power / order;
        order += 2;
        power = power * (a - b) / (a + b) * (a - b) / (a + b);
    }
    2 * sum
}
