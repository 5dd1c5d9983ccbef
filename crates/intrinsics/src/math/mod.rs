//! `Math`'s elementary functions, which must be within one ulp and semi-monotonic.
//!
//! C libraries promise neither: glibc's `log10` and its sines of large arguments are further off. The `libm` crate is
//! the same everywhere, but takes up to five times as long. So usual arguments go to routines of our own, which use tables
//! and fused multiply-add, and that crate gets the others, and all of them on a processor without that instruction.

mod exponential;
mod tables;
mod trigonometric;

use davit_platform::vectors::with_fma;

/// A value with more precision than an `f64` has, as the sum of a larger and a smaller one.
#[derive(Clone, Copy)]
struct Pair {
    high: f64,
    low: f64,
}

impl Pair {
    /// Exact, if `large` is a multiple of the ulp of `small`, as it is when it is no smaller.
    #[inline(always)]
    fn sum(large: f64, small: f64) -> Self {
        let high = large + small;
        Self { high, low: large - high + small }
    }

    #[inline(always)]
    fn product(left: f64, right: f64) -> Self {
        let high = left * right;
        Self { high, low: left.mul_add(right, -high) }
    }

    #[inline(always)]
    fn rounded(self) -> f64 {
        self.high + self.low
    }
}

/// The integer nearest to a product below 2^51, and a word whose low bits are that integer's.
#[inline(always)]
fn nearest_integer(left: f64, right: f64) -> (f64, u64) {
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let shifted = left.mul_add(right, ROUNDER);
    (shifted - ROUNDER, shifted.to_bits())
}

macro_rules! unary {
    ($($module:ident::$name:ident)*) => {$(
        pub fn $name(value: f64) -> Option<f64> {
            with_fma(#[inline(always)] move || $module::$name(value)).or_else(|| Some(libm::$name(value)))
        }
    )*};
}

unary!(trigonometric::sin trigonometric::cos trigonometric::tan exponential::exp exponential::log exponential::log10);

// These are fdlibm's, as JDK 17's are, but take their square roots from the processor.
pub fn asin(value: f64) -> Option<f64> {
    Some(libm::asin(value))
}

pub fn acos(value: f64) -> Option<f64> {
    Some(libm::acos(value))
}

pub fn atan(value: f64) -> Option<f64> {
    Some(libm::atan(value))
}

/// Declines for extreme ratios, which later versions of fdlibm round differently. A result of `-0.0` has the bits
/// of declining, which is harmless.
pub fn atan2(y: f64, x: f64) -> Option<f64> {
    let is_moderate = y == 0.0 || x == 0.0 || (1e-17..1e17).contains(&(y / x).abs());
    is_moderate.then(|| libm::atan2(y, x))
}

pub fn sqrt(value: f64) -> Option<f64> {
    Some(value.sqrt())
}

pub fn pow(base: f64, exponent: f64) -> Option<f64> {
    if exponent == 2.0 {
        return Some(base * base);
    }
    if exponent == 0.5 && base > 0.0 {
        return Some(base.sqrt());
    }
    // C makes these one.
    if !exponent.is_finite() && base.abs() == 1.0 {
        return Some(f64::NAN);
    }
    with_fma(
        #[inline(always)]
        move || exponential::pow(base, exponent),
    )
    .or_else(|| Some(pow_without_fma(base, exponent)))
}

#[cold]
fn pow_without_fma(base: f64, exponent: f64) -> f64 {
    // With greater exponents the crate is hundreds of ulps off, so they are worth emulating the instruction for.
    if exponent.abs() <= i32::MAX.into() { libm::pow(base, exponent) } else { exponential::pow(base, exponent) }
}

pub fn same_narrow_bits(bits: i32) -> Option<i32> {
    Some(bits)
}

pub fn same_bits(bits: i64) -> Option<i64> {
    Some(bits)
}
