//! Exponentials, logarithms and powers: a table's entry, corrected by a Taylor series, and rounded once.

use std::f64::consts::{LOG2_E, LOG10_E};

use super::tables::{FIRST_POINT, LN_2, LOGARITHMS, POINTS, POWERS, STEP};
use super::{Pair, nearest_integer};

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// Up to this magnitude, an exponential is a normal number.
const NORMAL_RANGE: f64 = 700.0;
/// Beyond this magnitude, an exponential is zero or infinite.
const WHOLE_RANGE: f64 = 750.0;

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // Adding this zero changes nothing, so the Rust compiler leaves it out.
    exp_of_pair(Pair { high: x, low: -0.0 })
}

#[inline(always)]
fn exp_of_pair(x: Pair) -> f64 {
    const STEPS: f64 = POINTS as f64;
    let (steps, bits) = nearest_integer(x.high, LOG2_E * STEPS);
    let r = steps.mul_add(-LN_2.high / STEPS, x.high) + steps.mul_add(-LN_2.low / STEPS, x.low);
    let (power, error) = POWERS[bits as usize % POINTS];
    let square = r * r;
    let higher_terms = square.mul_add(r.mul_add(1.0 / 120.0, 1.0 / 24.0), r.mul_add(1.0 / 6.0, 0.5));
    // Adding `r` last keeps this monotonic.
    let growth = r + square.mul_add(higher_terms, error);
    let scaled = |doublings: i64| {
        let exponent = (bits / POINTS as u64).wrapping_add_signed(doublings);
        let power = f64::from_bits(power.to_bits().wrapping_add(exponent << FRACTION_BITS));
        power.mul_add(growth, power)
    };
    if x.high.abs() <= NORMAL_RANGE {
        return scaled(0);
    }
    std::hint::cold_path();
    const DETOUR: f64 = (1_u128 << 127) as f64;
    match x.high {
        0.0..WHOLE_RANGE => scaled(-127) * DETOUR,
        WHOLE_RANGE.. => f64::INFINITY,
        high if high > -WHOLE_RANGE => scaled(127) / DETOUR,
        high if high < 0.0 => 0.0,
        not_a_number => not_a_number,
    }
}

/// Splits the logarithm of a positive, finite number into a sum from the table and `ln(1 + r)`, where `|r| < 1 / 128`.
/// The sum has `r`, the first term of that series, added to it.
#[inline(always)]
fn reduce(x: f64) -> Option<(Pair, f64)> {
    let mut bits = x.to_bits();
    if !(f64::MIN_POSITIVE.to_bits()..f64::INFINITY.to_bits()).contains(&bits) {
        std::hint::cold_path();
        if !(x > 0.0 && x.is_finite()) {
            return None;
        }
        // A subnormal number gets an exponent that is less than zero.
        bits = (x * (1_u128 << 64) as f64).to_bits().wrapping_sub(64 << FRACTION_BITS);
    }
    let offset = bits.wrapping_sub(FIRST_POINT - STEP / 2);
    let exponent = offset as i64 >> FRACTION_BITS;
    let entry = &LOGARITHMS[(offset / STEP) as usize % POINTS];
    let r = f64::from_bits(bits.wrapping_sub((exponent as u64) << FRACTION_BITS)).mul_add(entry.reciprocal, -1.0);
    let sum = Pair::sum((exponent as f64).mul_add(LN_2.high, entry.value.high), r);
    Some((Pair { high: sum.high, low: sum.low + (exponent as f64).mul_add(LN_2.low, entry.value.low) }, r))
}

/// The logarithm, to about 59 bits.
#[inline(always)]
fn log_as_pair(x: f64) -> Option<Pair> {
    let (sum, r) = reduce(x)?;
    let square = r * r;
    let terms = square.mul_add(r.mul_add(1.0 / 5.0, -1.0 / 4.0), r.mul_add(1.0 / 3.0, -0.5));
    let terms = (square * square).mul_add(square.mul_add(-1.0 / 8.0, r.mul_add(1.0 / 7.0, -1.0 / 6.0)), terms);
    Some(Pair { high: sum.high, low: square.mul_add(terms, sum.low) })
}

#[inline(always)]
pub fn log(x: f64) -> f64 {
    let Some(log) = log_as_pair(x) else { return libm::log(x) };
    log.rounded()
}

#[inline(always)]
pub fn log10(x: f64) -> f64 {
    /// What `LOG10_E` lacks of the true value.
    const REST: f64 = 1.098_319_650_216_765e-17;
    let Some(log) = log_as_pair(x) else { return libm::log10(x) };
    log.high.mul_add(LOG10_E, log.low.mul_add(LOG10_E, log.high * REST))
}

#[inline(always)]
pub fn pow(base: f64, exponent: f64) -> f64 {
    // With a greater exponent the result is zero, one or infinite.
    let is_usual = exponent.abs() < i64::MAX as f64;
    let (Some((sum, r)), true) = (reduce(base.abs()), is_usual) else { return libm::pow(base, exponent) };
    // The exponent magnifies the logarithm's error up to 750 times, so the series' second term is exact too.
    let (second, square) = (Pair::product(-0.5 * r, r), r * r);
    let leading = Pair::sum(sum.high, second.high);
    let last_terms = square.mul_add(1.0 / 9.0, r.mul_add(-1.0 / 8.0, 1.0 / 7.0));
    let terms = square.mul_add(r.mul_add(-1.0 / 6.0, 1.0 / 5.0), r.mul_add(-1.0 / 4.0, 1.0 / 3.0));
    let terms = (square * square).mul_add(last_terms, terms);
    let log = Pair::sum(leading.high, (square * r).mul_add(terms, sum.low + second.low + leading.low));
    let product = Pair::product(exponent, log.high);
    let magnitude = exp_of_pair(Pair { high: product.high, low: exponent.mul_add(log.low, product.low) });
    if base > 0.0 {
        return magnitude;
    }
    match exponent as i64 {
        whole if whole as f64 != exponent => f64::NAN,
        whole if whole % 2 == 0 => magnitude,
        _ => -magnitude,
    }
}
