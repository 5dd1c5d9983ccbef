//! The interpreter's own instructions.
//!
//! A method has one 32-bit cell for each byte of its bytecode, so an instruction keeps its offset and has room for
//! resolved operands. All cells start as zero, and an instruction is translated when it is first reached.
//!
//! ```text
//! first cell:  | index (16) | small (8) | op (8) |
//! ```
//!
//! The other cells are written before the first, which publishes them. A digit in an op's name is its length.

use std::sync::atomic::AtomicU32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[rustfmt::skip]
pub enum Op {
    /// `small` is the distance back to an instruction that may fuse with this one, or zero.
    Untranslated,
    /// Returns to the Rust code that entered the interpreter.
    Exit,
    /// An instruction that is too rare for a handler of its own: it is decoded each time.
    Rare,
    Nop,

    // One-cell constants keep the value in `index`: as it is, or as the top 16 bits of a float or double.
    Int1, Long1, Float1, Double1,
    // The bits are in the next cells.
    Int2, Int3, Long3,
    // The address of the root that holds the object is split over `index` and the next cell.
    Object2, Object3,

    // `index` is the local.
    Load1, Load2, LoadWide1, LoadWide2, Store1, Store2, StoreWide1, StoreWide2, Increment,

    LoadInt, LoadLong, LoadReference, LoadByte, LoadChar, LoadShort,
    StoreInt, StoreLong, StoreReference, StoreByte, StoreShort, ArrayLength,

    Pop, PopPair, Dup, DupX1, DupX2, DupPair,

    IAdd, ISub, IMul, IDiv, IRem, IShl, IShr, IUshr, IAnd, IOr, IXor, INeg,
    LAdd, LSub, LMul, LDiv, LRem, LShl, LShr, LUshr, LAnd, LOr, LXor, LNeg,
    FAdd, FSub, FMul, FDiv, FNeg, DAdd, DSub, DMul, DDiv, DNeg,
    I2L, I2F, I2D, L2I, L2F, L2D, F2I, F2L, F2D, D2I, D2L, D2F, I2B, I2C, I2S,
    // `small` is the result for NaN.
    LCompare, FCompare, DCompare,

    // `index` is the distance to the instruction's profile, and the next cell the distance to the target.
    IfEq, IfNe, IfLt, IfGe, IfGt, IfLe, IfIntEq, IfIntNe, IfIntLt, IfIntGe, IfIntGt, IfIntLe,
    IfSame, IfNotSame, IfNull, IfNonNull, Goto,
    // Then come the default's distance and the number of cases; the first key and the cases' distances, or else the
    // sorted keys and their distances.
    TableSwitch, LookupSwitch,

    Return, ReturnValue, ReturnWide, ReturnBoolean, ReturnByte, ReturnChar, ReturnShort,
    /// Any return that has locks to release.
    ReturnSlowly,
    Throw, MonitorEnter, MonitorExit,

    // The next cell is the offset. The `Any` forms serve volatile fields too, and have the type in `small`.
    GetByte, GetChar, GetShort, GetInt, GetLong, GetReference, GetAny,
    PutBoolean, PutByte, PutShort, PutInt, PutLong, PutReference, PutAny,
    // The third cell is the class, which is initialized.
    GetStaticInt, GetStaticLong, GetStaticReference, GetStaticAny, PutStaticAny,
    // As the `Any` forms, for a class that is still being initialized.
    GetStaticEarly, PutStaticEarly,

    // `small` is the number of argument slots. The next cell is the method, a vtable index or a selector.
    InvokeStatic, InvokeDirect, InvokeVirtual, InvokeInterface3, InvokeInterface5,
    /// A constructor that does nothing.
    InvokeEmpty,
    /// As `InvokeStatic`, for a class that is still being initialized.
    InvokeStaticEarly,
    /// A call that needs more checks than the others make.
    InvokeSlowly,
    // The next cell is the adapter; the address of the appendix's root is split over `index` and the third cell.
    InvokeHandle, InvokeDynamic,

    // The next cell is the class.
    New, NewEarly, NewSlowly, NewArray2, NewArray3, CheckCast, InstanceOf,

    // Two instructions in one. Each finds its operands in its own cells.
    Load1Load1, Load1Load2, Load2Load1, Load2Load2,
    Load1GetInt, Load2GetInt, Load1GetReference, Load2GetReference, Load1GetByte,
    Load1Int1, Load2Int1, Load1Int2, Load2Int2, Load1ArrayLength,
    Load1IfNull, Load2IfNull, Load1IfNonNull, Load2IfNonNull,
    Store1Load1, Store2Load1, Store2Load2, IncrementGoto, Int1IAdd, Int1ISub, Int2IAnd,
}

impl Op {
    /// The op in an instruction's first cell.
    ///
    /// # Safety
    /// `cell` must be zero or come from [`Self::with`].
    #[inline(always)]
    pub unsafe fn of(cell: u32) -> Self {
        // SAFETY: by the caller's promise, the low byte is a discriminant.
        unsafe { std::mem::transmute(cell as u8) }
    }

    /// An instruction's first cell.
    pub const fn with(self, small: u8, index: u16) -> u32 {
        self as u32 | (small as u32) << 8 | (index as u32) << 16
    }

    /// Whether this op is the first half of any fused one.
    pub fn can_lead(self) -> bool {
        use Op::*;
        matches!(self, Load1 | Load2 | Store1 | Store2 | Increment | Int1 | Int2)
    }

    /// The op that does this one and then `next`.
    pub fn fused_with(self, next: Self) -> Option<Self> {
        use Op::*;
        Some(match (self, next) {
            (Load1, Load1) => Load1Load1,
            (Load1, Load2) => Load1Load2,
            (Load2, Load1) => Load2Load1,
            (Load2, Load2) => Load2Load2,
            (Load1, GetInt) => Load1GetInt,
            (Load2, GetInt) => Load2GetInt,
            (Load1, GetReference) => Load1GetReference,
            (Load2, GetReference) => Load2GetReference,
            (Load1, GetByte) => Load1GetByte,
            (Load1, Int1) => Load1Int1,
            (Load2, Int1) => Load2Int1,
            (Load1, Int2) => Load1Int2,
            (Load2, Int2) => Load2Int2,
            (Load1, ArrayLength) => Load1ArrayLength,
            (Load1, IfNull) => Load1IfNull,
            (Load2, IfNull) => Load2IfNull,
            (Load1, IfNonNull) => Load1IfNonNull,
            (Load2, IfNonNull) => Load2IfNonNull,
            (Store1, Load1) => Store1Load1,
            (Store2, Load1) => Store2Load1,
            (Store2, Load2) => Store2Load2,
            (Increment, Goto) => IncrementGoto,
            (Int1, IAdd) => Int1IAdd,
            (Int1, ISub) => Int1ISub,
            (Int2, IAnd) => Int2IAnd,
            _ => return None,
        })
    }
}

/// The instruction at which an entry frame stands.
pub static EXIT: AtomicU32 = AtomicU32::new(Op::Exit.with(0, 0));

/// An address as the `index` of a first cell and the whole of another. User addresses have at most 48 bits.
pub fn split_address(address: usize) -> (u16, u32) {
    (u16::try_from(address >> 32).expect("an address has 48 bits"), address as u32)
}

#[inline(always)]
pub fn join_address(high: usize, low: u32) -> usize {
    high << 32 | low as usize
}
