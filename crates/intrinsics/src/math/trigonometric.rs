//! Sines, cosines and tangents, by the sum of two angles: one from a table, and a small one with a Taylor series.

use std::ops::Range;

use super::tables::{PI, POINTS, SINES};
use super::{Pair, nearest_integer};

/// A smaller angle needs no table, and a larger one needs more digits of π.
const TABULATED: Range<f64> = 0.25..(1_u64 << 32) as f64;

const QUARTER_TURN: usize = POINTS / 2;

/// An angle, as a point of the table and what remains.
struct Angle {
    point: usize,
    rest: f64,
    /// `sin(rest) - rest`, and the error in rounding `rest`.
    sine_excess: f64,
    /// `cos(rest) - 1`
    cosine_excess: f64,
}

impl Angle {
    #[inline(always)]
    fn new(x: f64) -> Option<Self> {
        const STEPS: f64 = POINTS as f64;
        if !TABULATED.contains(&x.abs()) {
            return None;
        }
        let (steps, bits) = nearest_integer(x, STEPS / PI[0]);
        let middle = Pair::product(steps, -PI[1] / STEPS);
        let Pair { high, low } = Pair::sum(steps.mul_add(-PI[0] / STEPS, x), middle.high);
        let (low, square) = (low + steps.mul_add(-PI[2] / STEPS, middle.low), high * high);
        let sine_terms = square.mul_add(square.mul_add(-1.0 / 5040.0, 1.0 / 120.0), -1.0 / 6.0);
        let cosine_terms = square.mul_add(square.mul_add(-1.0 / 720.0, 1.0 / 24.0), -0.5);
        Some(Self {
            point: bits as usize % SINES.len(),
            rest: high,
            sine_excess: (square * high).mul_add(sine_terms, low),
            cosine_excess: square * cosine_terms,
        })
    }

    /// The sine of the angle that is `ahead` points greater.
    #[inline(always)]
    fn sine(&self, ahead: usize) -> Pair {
        let sine = SINES[(self.point + ahead) % SINES.len()];
        let cosine = SINES[(self.point + ahead + QUARTER_TURN) % SINES.len()];
        let high = cosine.high.mul_add(self.rest, sine.high);
        let low = cosine.high.mul_add(self.rest, sine.high - high);
        let small = sine.high.mul_add(self.cosine_excess, cosine.low.mul_add(self.rest, sine.low));
        Pair { high, low: low + cosine.high.mul_add(self.sine_excess, small) }
    }
}

#[inline(always)]
pub fn sin(x: f64) -> f64 {
    let Some(angle) = Angle::new(x) else { return libm::sin(x) };
    angle.sine(0).rounded()
}

#[inline(always)]
pub fn cos(x: f64) -> f64 {
    let Some(angle) = Angle::new(x) else { return libm::cos(x) };
    angle.sine(QUARTER_TURN).rounded()
}

#[inline(always)]
pub fn tan(x: f64) -> f64 {
    let Some(angle) = Angle::new(x) else { return libm::tan(x) };
    let (sine, cosine) = (angle.sine(0), angle.sine(QUARTER_TURN));
    let reciprocal = 1.0 / cosine.rounded();
    let quotient = sine.rounded() * reciprocal;
    let remainder = (-quotient).mul_add(cosine.high, sine.high) + (-quotient).mul_add(cosine.low, sine.low);
    remainder.mul_add(reciprocal, quotient)
}
