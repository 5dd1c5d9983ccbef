//! Products in the field of the curve P-256, in constant time.

use davit_runtime::Obj;

use crate::words::Array;

const LIMBS: usize = 5;
const LIMB_BITS: u32 = 52;
const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;

/// 2^256 - 2^224 + 2^192 + 2^96 - 1
const MODULUS: [u64; LIMBS] = [LIMB_MASK, (1 << 44) - 1, 0, 1 << 36, (1 << 48) - (1 << 16)];

/// Montgomery's product: `left * right / 2^260`. Declines limbs that have not been reduced, which the JDK never passes.
pub fn multiply_p256(_: Obj<'_>, left: Array<u64>, right: Array<u64>, result: Array<u64>) -> Option<()> {
    let [left, right]: [[u64; LIMBS]; 2] = [*left.all().as_array()?, *right.all().as_array()?];
    if left.iter().chain(&right).fold(0, |bits, limb| bits | limb) > LIMB_MASK {
        return None;
    }
    let mut columns = [0_u128; 2 * LIMBS];
    let add_row = |columns: &mut [u128], factor: u64, limbs: &[u64; LIMBS]| {
        for (column, &limb) in columns.iter_mut().zip(limbs) {
            *column += u128::from(factor) * u128::from(limb);
        }
    };
    for row in 0..LIMBS {
        add_row(&mut columns[row..], left[row], &right);
        // The modulus ends in ones, so this multiple of it clears the column.
        let multiple = columns[row] as u64 & LIMB_MASK;
        add_row(&mut columns[row..], multiple, &MODULUS);
        columns[row + 1] += columns[row] >> LIMB_BITS;
    }
    let (mut product, mut lessened, mut carry, mut borrow) = ([0; LIMBS], [0; LIMBS], 0, 0);
    for index in 0..LIMBS {
        let (column, mask) = (columns[LIMBS + index] + carry, if index == LIMBS - 1 { u64::MAX } else { LIMB_MASK });
        (product[index], carry) = (column as u64 & mask, column >> LIMB_BITS);
        let difference = product[index] as i64 - MODULUS[index] as i64 + borrow;
        (lessened[index], borrow) = (difference as u64 & mask, difference >> LIMB_BITS);
    }
    // The barrier keeps the choice from becoming a branch.
    let is_reduced = std::hint::black_box((borrow >> 63) as u64);
    // SAFETY: the operands have been copied, so this is the only slice.
    *unsafe { result.all_mut() }.as_mut_array::<LIMBS>()? =
        std::array::from_fn(|index| product[index] & is_reduced | lessened[index] & !is_reduced);
    Some(())
}
