//! The interpreter's own instructions.
//!
//! A method has one 32-bit cell for each byte of its bytecode, so an instruction keeps its offset and has room for
//! resolved operands. All cells start as zero, and an instruction is translated when it is first reached.
//!
//! ```text
//! first cell:  | index (16) | opcode (16) |
//! ```
//!
//! The opcode is an op, or [several](crate::fusion). The other cells are written before the first, which publishes them.
//! A digit in an op's name is its length.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Acquire;

use davit_loader::MethodRef;

use crate::fusion;

macro_rules! ops {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u16)]
        pub enum Op {
            $($(#[$doc])* $name,)*
        }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$name),*];
            pub const COUNT: usize = Self::ALL.len();
        }
    };
}

ops! {
    /// The bytes of `index` are the distances back to the two instructions that may fuse with this one, or zero.
    Untranslated,
    /// Returns to the Rust code that entered the interpreter.
    Exit,
    /// An instruction that is too rare for a handler of its own: it is decoded each time.
    Rare,
    /// A debugger has set one. The instruction is translated each time, and `index` is then that of its own op.
    Breakpoint,
    Nop,

    // One-cell constants keep the value in `index`: as it is, or as the top 16 bits of a float or double.
    Int1, Long1, Float1, Double1,
    // The bits are in the next cells.
    Int2, Int3, Long3,
    // The address of the root that holds the object is split over `index` and the next cell.
    Object2, Object3,

    // `index` is the local. An increment is in the next cell.
    Load1, Load2, LoadWide1, LoadWide2, Store1, Store2, StoreWide1, StoreWide2, Increment,

    LoadInt, LoadLong, LoadReference, LoadByte, LoadChar, LoadShort,
    StoreInt, StoreLong, StoreReference, StoreByte, StoreShort, ArrayLength,

    Pop, PopPair, Dup, DupX1, DupX2, DupPair,

    IAdd, ISub, IMul, IDiv, IRem, IShl, IShr, IUshr, IAnd, IOr, IXor, INeg,
    LAdd, LSub, LMul, LDiv, LRem, LShl, LShr, LUshr, LAnd, LOr, LXor, LNeg,
    FAdd, FSub, FMul, FDiv, FNeg, DAdd, DSub, DMul, DDiv, DNeg,
    I2L, I2F, I2D, L2I, L2F, L2D, F2I, F2L, F2D, D2I, D2L, D2F, I2B, I2C, I2S,
    // `index` is the result for NaN.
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

    // The next cell is the offset. The `Any` forms serve volatile fields too, and have in the bytes of `index`
    // the type and whether it is volatile.
    GetByte, GetChar, GetShort, GetInt, GetLong, GetReference, GetAny, GetReferent,
    PutBoolean, PutByte, PutShort, PutInt, PutLong, PutReference, PutAny,
    // The third cell is the class, which is initialized.
    GetStaticByte, GetStaticInt, GetStaticLong, GetStaticReference, GetStaticAny, PutStaticAny,
    // As the `Any` forms, for a class that is still being initialized.
    GetStaticEarly, PutStaticEarly,

    // The next cell is the method, a vtable index or a selector, and the third the number of argument slots.
    InvokeStatic, InvokeDirect, InvokeVirtual, InvokeInterface3, InvokeInterface5,
    /// A static or direct call of a method that has a leaf, whose number is in `index`.
    InvokeLeaf,
    /// `Object`'s constructor, which has work only for an object that has a finalizer.
    InvokeObjectInit,
    /// As `InvokeStatic`, for a class that is still being initialized.
    InvokeStaticEarly,
    /// A call that needs more checks than the others make.
    InvokeSlowly,
    // The next cell is the adapter; the address of the appendix's root is split over `index` and the third cell.
    InvokeHandle, InvokeDynamic,

    // The next cell is the class.
    New, NewEarly, NewArray2, NewArray3, CheckCast, InstanceOf,
}

impl Op {
    /// An instruction's first cell.
    pub const fn with(self, index: u16) -> u32 {
        self as u32 | (index as u32) << 16
    }
}

/// The op that an instruction's first cell stands for.
#[inline]
pub fn op_in(first_cell: &AtomicU32) -> Op {
    fusion::first_op(first_cell.load(Acquire) as u16)
}

/// How an op names a local: by its distance beneath the frame's record, taken from 2^16.
pub fn local_index(method: MethodRef, local: u16) -> u16 {
    local.wrapping_sub(method.max_locals)
}

/// The instruction at which an entry frame stands.
pub static EXIT: AtomicU32 = AtomicU32::new(Op::Exit.with(0));

/// An address as the `index` of a first cell and the whole of another. User addresses have at most 48 bits.
pub fn split_address(address: usize) -> (u16, u32) {
    (u16::try_from(address >> 32).expect("an address has 48 bits"), address as u32)
}

#[inline(always)]
pub fn join_address(high: usize, low: u32) -> usize {
    high << 32 | low as usize
}
