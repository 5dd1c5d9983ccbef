//! `BigInteger`'s multiplications. It keeps 32-bit digits, greatest first; these work on 64-bit limbs, least first.

use davit_layout::BasicType;
use davit_runtime::{Mutator, Obj, allocation, vm};
use smallvec::{SmallVec, smallvec};

use crate::words::{Array, take};

type Digits<'a> = Array<'a, u32>;
type Limbs = SmallVec<[u64; 64]>;

fn limbs(digits: Digits, count: usize) -> Option<Limbs> {
    let (odd, pairs) = digits.range(0, count).filter(|digits| !digits.is_empty())?.as_rchunks();
    let mut limbs: Limbs = smallvec![odd.first().map_or(0, |&digit| digit.into()); count.div_ceil(2)];
    for (limb, &[high, low]) in limbs.iter_mut().zip(pairs.iter().rev()) {
        *limb = u64::from(high) << 32 | u64::from(low);
    }
    Some(limbs)
}

fn store(limbs: &[u64], digits: &mut [u32]) {
    let (odd, pairs) = digits.as_rchunks_mut();
    for digit in odd.iter_mut() {
        *digit = limbs[pairs.len()] as u32;
    }
    for (pair, &limb) in pairs.iter_mut().rev().zip(limbs) {
        *pair = [(limb >> 32) as u32, limb as u32];
    }
}

/// The sum of one column of a long multiplication, with what the earlier ones carry.
#[derive(Clone, Copy, Default)]
struct Column {
    low: u128,
    high: u64,
}

impl Column {
    #[inline(always)]
    fn add(&mut self, Self { low, high }: Self) {
        let (sum, carry) = self.low.overflowing_add(low);
        (self.low, self.high) = (sum, self.high + high + u64::from(carry));
    }

    #[inline(always)]
    fn add_product(&mut self, left: u64, right: u64) {
        self.add(Self { low: u128::from(left) * u128::from(right), high: 0 });
    }

    /// Adds the product of each limb of `left` and that of `right` which meets it here.
    #[inline(always)]
    fn add_products(&mut self, left: &[u64], right: &[u64], column: usize) {
        let (first, end) = ((column + 1).saturating_sub(right.len()), left.len().min(column + 1));
        if first < end {
            let pairs = left[first..end].iter().zip(right[column + 1 - end..column + 1 - first].iter().rev());
            for (&left, &right) in pairs {
                self.add_product(left, right);
            }
        }
    }

    /// As `add_products(limbs, limbs, column)`, in which most products come twice.
    #[inline(always)]
    fn add_square(&mut self, limbs: &[u64], column: usize) {
        let mut half = Self::default();
        half.add_products(&limbs[..column.div_ceil(2)], limbs, column);
        self.add(half);
        self.add(half);
        if let Some(&middle) = limbs.get(column / 2).filter(|_| column.is_multiple_of(2)) {
            self.add_product(middle, middle);
        }
    }

    /// Takes the column's limb, and leaves the carry.
    #[inline(always)]
    fn finish(&mut self) -> u64 {
        let limb = self.low as u64;
        *self = Self { low: self.low >> 64 | u128::from(self.high) << 64, high: 0 };
        limb
    }
}

/// Writes a product, whose columns `add_terms` sums, to `digits`.
#[inline(always)]
fn write_product(digits: &mut [u32], add_terms: impl Fn(&mut Column, usize)) {
    let (mut product, mut sum): (Limbs, _) = (smallvec![0; digits.len().div_ceil(2)], Column::default());
    for (column, limb) in product.iter_mut().enumerate() {
        add_terms(&mut sum, column);
        *limb = sum.finish();
    }
    store(&product, digits);
}

/// `target`, or if that is null or too short a new array, provided that the thread's buffer has room for it.
///
/// # Safety
/// The caller is a leaf. `target` is null or an `int[]`, of which no other slice is in use while the result is.
unsafe fn with_room<'a>(target: Option<Obj<'a>>, digits: usize) -> Option<(Obj<'a>, &'a mut [u32])> {
    let array = target.filter(|target| target.length() >= digits).or_else(|| {
        // SAFETY: only a running thread calls a leaf, and no leaf collects or ends a scope.
        let thread = unsafe { Mutator::current() }?;
        // SAFETY: the class is that of an array.
        unsafe { allocation::try_array(thread, vm().classes.primitive_array(BasicType::Int), digits.try_into().ok()?) }
    })?;
    // SAFETY: it is an array of ints, and the caller has no other slice of it.
    Some((array, &mut unsafe { take::<Digits>(array.slot())?.all_mut() }[..digits]))
}

pub fn multiply<'a>(
    left: Digits,
    left_count: usize,
    right: Digits,
    right_count: usize,
    target: Option<Obj<'a>>,
) -> Option<Obj<'a>> {
    let (left, right) = (&*limbs(left, left_count)?, &*limbs(right, right_count)?);
    // SAFETY: the method declares the target as an `int[]`, and the operands have been copied into limbs.
    let (target, digits) = unsafe { with_room(target, left_count + right_count) }?;
    write_product(digits, |sum, column| sum.add_products(left, right, column));
    Some(target)
}

pub fn square<'a>(value: Digits, count: usize, target: Obj<'a>, target_count: usize) -> Option<Obj<'a>> {
    let value = &*limbs(value, count).filter(|_| target_count == 2 * count)?;
    // SAFETY: the method declares the target as an `int[]`, and the operands have been copied into limbs.
    let (target, digits) = unsafe { with_room(Some(target), target_count) }?;
    write_product(digits, |sum, column| sum.add_square(value, column));
    Some(target)
}

/// Writes a product divided by 2^(32 * `count`), modulo `modulus`. `inverse` times the modulus is -1 modulo 2^64.
///
/// A multiple of the modulus is added that makes the lower half zero, so that the division drops it (Montgomery, 1985).
#[inline(always)]
fn write_reduced<'a>(
    modulus: Digits,
    count: usize,
    inverse: i64,
    target: Obj<'a>,
    add_terms: impl Fn(&mut Column, usize),
) -> Option<Obj<'a>> {
    let modulus = &*limbs(modulus, count).filter(|limbs| count.is_multiple_of(2) && limbs[0] % 2 == 1)?;
    // SAFETY: the method declares the target as an `int[]`, and the operands have been copied into limbs.
    let (target, digits) = unsafe { with_room(Some(target), count) }?;
    let (mut limbs, mut sum): (Limbs, _) = (smallvec![0; modulus.len()], Column::default());
    // These hold the multiple, and each is then replaced by a limb of the result when no column needs it any more.
    let limbs = &mut limbs[..];
    for column in 0..modulus.len() {
        add_terms(&mut sum, column);
        sum.add_products(&limbs[..column], modulus, column);
        limbs[column] = (sum.low as u64).wrapping_mul(inverse as u64);
        sum.add_product(limbs[column], modulus[0]);
        sum.finish();
    }
    for column in modulus.len()..2 * modulus.len() {
        add_terms(&mut sum, column);
        sum.add_products(limbs, modulus, column);
        limbs[column - modulus.len()] = sum.finish();
    }
    // Factors below the modulus give less than twice that.
    if sum.low != 0 || limbs.iter().rev().ge(modulus.iter().rev()) {
        let mut borrow = false;
        for (limb, &taken) in limbs.iter_mut().zip(modulus) {
            (*limb, borrow) = limb.borrowing_sub(taken, borrow);
        }
    }
    store(limbs, digits);
    Some(target)
}

pub fn montgomery_multiply<'a>(
    left: Digits,
    right: Digits,
    modulus: Digits,
    count: usize,
    inverse: i64,
    target: Obj<'a>,
) -> Option<Obj<'a>> {
    let (left, right) = (&*limbs(left, count)?, &*limbs(right, count)?);
    write_reduced(modulus, count, inverse, target, |sum, column| sum.add_products(left, right, column))
}

pub fn montgomery_square<'a>(
    value: Digits,
    modulus: Digits,
    count: usize,
    inverse: i64,
    target: Obj<'a>,
) -> Option<Obj<'a>> {
    let value = &*limbs(value, count)?;
    write_reduced(modulus, count, inverse, target, |sum, column| sum.add_square(value, column))
}
