//! Which short runs of [ops](Op) are dispatched as one.
//!
//! Fusing changes only the opcode of a run's first instruction. Each of the others keeps its cells, and so can still be
//! jumped to, or be stopped at.

use crate::op::Op::{self, *};

/// The most ops in a run.
pub const LONGEST: usize = 3;

/// Ops that follow one another, padded with [`Untranslated`].
pub type Run = [Op; LONGEST];

const LOADS: &[Op] = &[Load1, Load2];
const WIDE_LOADS: &[Op] = &[LoadWide1, LoadWide2];
const STORES: &[Op] = &[Store1, Store2];
const INTS: &[Op] = &[Int1, Int2, Int3];
const SUMS: &[Op] = &[IAdd, ISub, IAnd];
const ELEMENTS: &[Op] = &[LoadByte, LoadChar, LoadInt, LoadReference];
const PUTS: &[Op] = &[PutReference, PutInt];
const CALLS: &[Op] = &[InvokeStatic, InvokeDirect, InvokeVirtual, InvokeInterface5];
const NULL_TESTS: &[Op] = &[IfNull, IfNonNull];
const FLAG_TESTS: &[Op] = &[IfEq, IfNe];
const SIGN_TESTS: &[Op] = &[IfEq, IfNe, IfLt, IfGe, IfGt, IfLe];
const COMPARISONS: &[Op] = &[IfIntEq, IfIntNe, IfIntLt, IfIntGe, IfIntGt, IfIntLe];
const AFTER_REFERENCE: &[Op] =
    &[Load1, Load2, Store1, Store2, GetReference, GetInt, ArrayLength, ReturnValue, IfNull, IfNonNull];
const AFTER_INT: &[Op] = &[Load1, Load2, Store1, Store2, Int1, ReturnValue, IfEq, IfNe, IfIntGe];
const AFTER_FLAG: &[Op] = &[IfEq, IfNe, ReturnBoolean];

/// Each row stands for every run that takes one op from each of its sets. They are what Java compilers emit most.
/// A run comes after the shorter one with which it begins.
const FAMILIES: &[&[&[Op]]] = &[
    &[LOADS, LOADS],
    &[LOADS, STORES],
    &[LOADS, INTS],
    &[LOADS, SUMS],
    &[LOADS, ELEMENTS],
    &[LOADS, PUTS],
    &[LOADS, CALLS],
    &[LOADS, NULL_TESTS],
    &[LOADS, SIGN_TESTS],
    &[LOADS, COMPARISONS],
    &[LOADS, &[GetReference, GetInt, GetByte, GetLong, GetStaticReference, ArrayLength, CheckCast, InstanceOf]],
    &[LOADS, &[IfSame, IfNotSame, ReturnValue, Dup, IMul, I2B, I2L, Increment, StoreReference, StoreInt, LoadWide2]],
    &[&[Load1], &[InvokeObjectInit]],
    &[WIDE_LOADS, &[Load1, Load2, LoadWide1, LoadWide2, Long3, LAdd, LCompare, DAdd, DMul]],
    &[INTS, LOADS],
    &[INTS, STORES],
    &[INTS, COMPARISONS],
    &[INTS, &[IAdd, ISub, IMul, IAnd, IShl, IShr, IUshr]],
    &[&[Int1], CALLS],
    &[&[Int1], &[Int1, Goto, ReturnBoolean, ReturnValue, PutBoolean, PutInt, PutReference]],
    &[STORES, &[Load1, Load2, Int1, Int2, Goto, Increment, IfNull, IfNonNull]],
    &[&[Increment], &[Goto, Load1, Load2]],
    &[&[GetReference], AFTER_REFERENCE],
    &[&[GetReference], CALLS],
    &[&[GetInt], AFTER_INT],
    &[&[GetByte, GetStaticByte], AFTER_FLAG],
    &[&[GetStaticReference, Object2, Object3, Pop, Dup], LOADS],
    &[&[PutReference, PutInt, InvokeObjectInit], &[Load1, Return]],
    &[&[Dup, IAdd, ISub, IAnd, CheckCast], STORES],
    &[ELEMENTS, STORES],
    &[&[InstanceOf, IAnd], FLAG_TESTS],
    &[&[LCompare, DCompare], SIGN_TESTS],
    &[&[ArrayLength], &[IfIntGe, Store2]],
    &[&[New], &[Dup]],
    &[&[Dup], &[GetInt]],
    &[&[IAdd, ISub], &[PutInt]],
    &[&[I2B], &[StoreByte]],
    &[LOADS, LOADS, LOADS],
    &[LOADS, LOADS, COMPARISONS],
    &[LOADS, LOADS, ELEMENTS],
    &[LOADS, LOADS, PUTS],
    &[LOADS, LOADS, CALLS],
    &[LOADS, LOADS, &[GetReference, GetInt, ArrayLength, Int1, IAdd, ISub]],
    &[LOADS, &[GetReference], AFTER_REFERENCE],
    &[&[Load1], &[GetReference], CALLS],
    &[&[Load1], &[GetInt], AFTER_INT],
    &[&[Load1], &[GetByte], AFTER_FLAG],
    &[&[Load1], &[Dup], &[GetInt]],
    &[&[Load1], &[InvokeObjectInit], &[Load1, Return]],
    &[&[Load1], &[Int1], &[PutBoolean, PutInt, PutReference]],
    &[LOADS, &[Int1, Int2], COMPARISONS],
    &[LOADS, INTS, SUMS],
    &[LOADS, &[ArrayLength], &[IfIntGe, Store2]],
    &[LOADS, &[CheckCast], STORES],
    &[LOADS, &[InstanceOf], &[IfEq]],
    &[STORES, LOADS, &[Load1, Load2, GetReference, IfNull, IfNonNull]],
    &[STORES, &[Increment], &[Goto]],
    &[&[Dup], STORES, NULL_TESTS],
    &[&[New], &[Dup], &[Load1]],
];

const fn size_of_family(family: &[&[Op]]) -> usize {
    match family {
        [] => 1,
        [first, rest @ ..] => first.len() * size_of_family(rest),
    }
}

/// How many opcodes there are: one for each op, and then one for each longer run.
pub const OPCODES: usize = {
    let (mut count, mut family) = (Op::COUNT, 0);
    while family < FAMILIES.len() {
        count += size_of_family(FAMILIES[family]);
        family += 1;
    }
    count
};

/// What each opcode runs.
pub static RUNS: [Run; OPCODES] = {
    let (mut runs, mut opcode) = ([[Untranslated; LONGEST]; OPCODES], 0);
    while opcode < Op::COUNT {
        runs[opcode][0] = Op::ALL[opcode];
        opcode += 1;
    }
    let (mut family, mut member) = (0, 0);
    while opcode < OPCODES {
        let (sets, mut digits, mut position) = (FAMILIES[family], member, 0);
        while position < sets.len() {
            runs[opcode][position] = sets[position][digits % sets[position].len()];
            (digits, position) = (digits / sets[position].len(), position + 1);
        }
        (family, member) = if member + 1 == size_of_family(sets) { (family + 1, 0) } else { (family, member + 1) };
        opcode += 1;
    }
    runs
};

/// The runs as a tree of their prefixes.
struct Extensions {
    /// By opcode. Those that begin no longer run share the empty row zero.
    rows: [u8; OPCODES],
    /// By row and the next op; zero if there is no such run.
    opcodes: [[u16; Op::COUNT]; 80],
}

static EXTENSIONS: Extensions = {
    let mut tree = Extensions { rows: [0; _], opcodes: [[0; _]; _] };
    let (mut opcode, mut rows) = (Op::COUNT, 0);
    while opcode < OPCODES {
        let (prefix, last) = match RUNS[opcode] {
            [first, second, Untranslated] => (first as usize, second),
            [first, second, third] => (tree.opcodes[tree.rows[first as usize] as usize][second as usize] as _, third),
        };
        assert!(prefix != 0, "a run comes after its prefix");
        if tree.rows[prefix] == 0 {
            rows += 1;
            tree.rows[prefix] = rows;
        }
        tree.opcodes[tree.rows[prefix] as usize][last as usize] = opcode as u16;
        opcode += 1;
    }
    tree
};

/// The op of the instruction itself, whatever is fused with it.
#[inline]
pub fn first_op(opcode: u16) -> Op {
    RUNS[usize::from(opcode)][0]
}

/// Whether `opcode` runs just `length` ops, with which a longer run begins.
#[inline]
pub fn can_lead(opcode: u16, length: usize) -> bool {
    let opcode = usize::from(opcode);
    EXTENSIONS.rows[opcode] != 0 && RUNS[opcode][length - 1] != Untranslated && RUNS[opcode][length] == Untranslated
}

/// The opcode that runs `opcode` and then `next`, if `opcode` runs just `length` ops.
#[inline]
pub fn extended(opcode: u16, length: usize, next: Op) -> Option<u16> {
    let longer = EXTENSIONS.opcodes[usize::from(EXTENSIONS.rows[usize::from(opcode)])][next as usize];
    (longer != 0 && can_lead(opcode, length)).then_some(longer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_run_is_reached_from_its_first_op() {
        for (opcode, run) in RUNS.iter().enumerate() {
            let mut rest = run.iter().enumerate().skip(1).take_while(|&(_, &op)| op != Untranslated);
            let reached = rest.try_fold(run[0] as u16, |opcode, (length, &op)| extended(opcode, length, op));
            assert_eq!(reached, Some(opcode as u16), "{run:?}");
        }
    }

    #[test]
    fn a_run_is_extended_only_at_its_end() {
        let pair = extended(Load1 as u16, 1, Load2).unwrap();
        assert_eq!(extended(pair, 1, Load2), None);
        assert_eq!(extended(Load1 as u16, 2, Load2), None);
    }
}
