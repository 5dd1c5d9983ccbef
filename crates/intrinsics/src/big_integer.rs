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

/// Adds `limbs` times `factor` to the start of `sum`, and gives the limb that is carried out.
#[inline(always)]
fn add_multiple(sum: &mut [u64], limbs: &[u64], factor: u64) -> u64 {
    let ((sums, last_sums), (chunks, last_limbs)) = (sum[..limbs.len()].as_chunks_mut::<4>(), limbs.as_chunks::<4>());
    let mut carried = 0;
    // With four products at hand, each of two chains of additions keeps its carry in the processor's flag.
    for (sums, chunk) in sums.iter_mut().zip(chunks) {
        let (mut products, mut carries) = (chunk.map(|limb| limb.carrying_mul(factor, 0)), [false; 2]);
        for (low, high) in &mut products {
            ((*low, carries[0]), carried) = (low.carrying_add(carried, carries[0]), *high);
        }
        carried += u64::from(carries[0]);
        for (sum, (low, _)) in sums.iter_mut().zip(products) {
            (*sum, carries[1]) = sum.carrying_add(low, carries[1]);
        }
        carried += u64::from(carries[1]);
    }
    for (sum, &limb) in last_sums.iter_mut().zip(last_limbs) {
        (*sum, carried) = limb.carrying_mul_add(factor, *sum, carried);
    }
    carried
}

fn product_of(left: &[u64], right: &[u64]) -> Limbs {
    let (short, long) = if left.len() < right.len() { (left, right) } else { (right, left) };
    let mut limbs: Limbs = smallvec![0; left.len() + right.len()];
    let product = &mut limbs[..];
    for (row, &factor) in short.iter().enumerate() {
        product[row + long.len()] = add_multiple(&mut product[row..], long, factor);
    }
    limbs
}

/// The product of two different limbs comes twice, so it is made once and doubled.
fn square_of(value: &[u64]) -> Limbs {
    let mut limbs: Limbs = smallvec![0; 2 * value.len()];
    let square = &mut limbs[..];
    for (row, &factor) in value.iter().enumerate() {
        square[row + value.len()] = add_multiple(&mut square[2 * row + 1..], &value[row + 1..], factor);
    }
    let (mut shifted_out, mut carry) = (0, false);
    for ([low, high], &limb) in square.as_chunks_mut().0.iter_mut().zip(value) {
        let (doubled, own) = ([*low << 1 | shifted_out, *high << 1 | *low >> 63], limb.carrying_mul(limb, 0));
        shifted_out = *high >> 63;
        (*low, carry) = doubled[0].carrying_add(own.0, carry);
        (*high, carry) = doubled[1].carrying_add(own.1, carry);
    }
    limbs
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
    store(&product_of(left, right), digits);
    Some(target)
}

pub fn square<'a>(value: Digits, count: usize, target: Obj<'a>, target_count: usize) -> Option<Obj<'a>> {
    let value = &*limbs(value, count).filter(|_| target_count == 2 * count)?;
    // SAFETY: the method declares the target as an `int[]`, and the operands have been copied into limbs.
    let (target, digits) = unsafe { with_room(Some(target), target_count) }?;
    store(&square_of(value), digits);
    Some(target)
}

/// Writes a product divided by 2^(32 * `count`), modulo `modulus`. `inverse` times the modulus is -1 modulo 2^64.
///
/// A multiple of the modulus is added that makes the lower half zero, so that the division drops it (Montgomery, 1985).
fn write_reduced<'a>(
    modulus: Digits,
    count: usize,
    inverse: i64,
    target: Obj<'a>,
    product: &mut [u64],
) -> Option<Obj<'a>> {
    let modulus = &*limbs(modulus, count).filter(|limbs| count.is_multiple_of(2) && limbs[0] % 2 == 1)?;
    // SAFETY: the method declares the target as an `int[]`, and the operands have been copied into limbs.
    let (target, digits) = unsafe { with_room(Some(target), count) }?;
    let mut carry = false;
    for row in 0..modulus.len() {
        let factor = product[row].wrapping_mul(inverse as u64);
        let carried = add_multiple(&mut product[row..], modulus, factor);
        (product[row + modulus.len()], carry) = product[row + modulus.len()].carrying_add(carried, carry);
    }
    let limbs = &mut product[modulus.len()..];
    // Factors below the modulus give less than twice that.
    if carry || limbs.iter().rev().ge(modulus.iter().rev()) {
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
    write_reduced(modulus, count, inverse, target, &mut product_of(left, right))
}

pub fn montgomery_square<'a>(
    value: Digits,
    modulus: Digits,
    count: usize,
    inverse: i64,
    target: Obj<'a>,
) -> Option<Obj<'a>> {
    let value = &*limbs(value, count)?;
    write_reduced(modulus, count, inverse, target, &mut square_of(value))
}
