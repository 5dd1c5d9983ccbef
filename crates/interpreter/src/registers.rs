//! The state of the running frame, which dispatch keeps in machine registers.

use std::sync::atomic::AtomicU32;

use davit_layout::Slot;
use davit_loader::MethodRef;
use davit_runtime::{Frame, Mutator, Obj, Result};

/// Why dispatch cannot go on by itself. The instruction has not yet changed the frame, unless noted.
pub enum Trap {
    Exit,
    /// The instruction needs its slow path.
    Slow,
    NullPointer,
    /// The array lies this many slots down, with the index above it.
    OutOfBounds(u8),
    DivisionByZero,
    /// A backward branch has been taken, and the loop is hot or another thread wants attention.
    BackEdge,
    /// The callee has been selected but needs more than a new frame. Its arguments lie from `sp` up.
    Call {
        /// Compressed, so that a trap fits in a register.
        callee: u32,
        length: u8,
    },
}

pub type Step = Result<(), Trap>;

/// A view of the top frame.
///
/// Its methods are safe because of what [`Registers::load`] demands: the code is verified and `pc` is at one of its
/// translated instructions. So the operands that an instruction takes are on the stack and have the types that it
/// expects, there is room for those that it pushes, its locals exist, and its cells are as its op describes.
pub struct Registers<'t> {
    pub thread: &'t Mutator<'t>,
    pub frame: *mut Frame,
    pub pc: *const AtomicU32,
    pub sp: *mut Slot,
}

/// A Java value as it lies on the operand stack.
pub trait Operand: Copy {
    const SLOTS: usize;
    fn from_slot(slot: Slot) -> Self;
    fn to_slot(self) -> Slot;
}

macro_rules! operands {
    ($($type:ty, $slots:literal, $from:expr, $to:expr;)*) => {$(
        impl Operand for $type {
            const SLOTS: usize = $slots;

            #[inline(always)]
            fn from_slot(slot: Slot) -> Self {
                $from(slot)
            }

            #[inline(always)]
            fn to_slot(self) -> Slot {
                $to(self)
            }
        }
    )*};
}

operands! {
    i32, 1, |slot| slot as i32, |value| value as u32 as Slot;
    i64, 2, |slot| slot as i64, |value| value as Slot;
    f32, 1, |slot| f32::from_bits(slot as u32), |value: f32| value.to_bits().into();
    f64, 2, f64::from_bits, f64::to_bits;
    Slot, 1, |slot| slot, |value| value;
}

impl<'t> Registers<'t> {
    /// # Safety
    /// The thread's top frame must be an interpreted or entry frame, stopped at an instruction with the operands that
    /// verification found there. The caller may then run only the handler for that instruction.
    #[inline(always)]
    pub unsafe fn load(thread: &'t Mutator<'t>) -> Self {
        let frame = thread.top_frame();
        // SAFETY: the top frame is an interpreted or entry frame, so it exists and has both registers saved.
        unsafe { Self { thread, frame, pc: (*frame).pc, sp: (*frame).sp } }
    }

    /// Writes the state back, so that the runtime sees the frame as it is.
    #[inline(always)]
    pub fn save(&self) {
        // SAFETY: `frame` is this thread's running frame.
        unsafe {
            ((*self.frame).pc, (*self.frame).sp) = (self.pc, self.sp);
            self.thread.set_top_frame(self.frame);
            self.thread.set_free_slots(self.sp);
        }
    }

    #[inline(always)]
    pub fn method(&self) -> MethodRef {
        // SAFETY: only an entry frame has no method, and its one instruction does not ask.
        unsafe { (*self.frame).method.unwrap_unchecked() }
    }

    /// One of the current instruction's cells.
    #[inline(always)]
    pub fn cell(&self, index: usize) -> u32 {
        // SAFETY: the cell belongs to the instruction. Racing translations write the same operands.
        unsafe { self.pc.add(index).cast::<u32>().read() }
    }

    #[inline(always)]
    pub fn trap(&self, trap: Trap) -> Step {
        Err(trap)
    }

    #[inline(always)]
    pub fn index(&self) -> usize {
        (self.cell(0) >> 16) as usize
    }

    /// The current instruction's first `N` profile cells.
    #[inline(always)]
    pub fn profile<const N: usize>(&self) -> &'t [AtomicU32; N] {
        // SAFETY: an op that profiles has the distance to its profile in `index`, and owns a cell for each byte.
        unsafe { &*self.pc.sub(self.index()).cast() }
    }

    #[inline(always)]
    pub fn advance(&mut self, length: usize) -> Step {
        self.pc = self.pc.wrapping_add(length);
        Ok(())
    }

    /// The operand that begins `depth` slots below the top.
    #[inline(always)]
    pub fn peek<T: Operand>(&self, depth: usize) -> T {
        // SAFETY: the instruction's operands are on the stack.
        T::from_slot(unsafe { self.sp.sub(depth).read() })
    }

    #[inline(always)]
    pub fn drop_slots(&mut self, count: usize) {
        self.sp = self.sp.wrapping_sub(count);
    }

    #[inline(always)]
    pub fn pop<T: Operand>(&mut self) -> T {
        let value = self.peek(T::SLOTS);
        self.drop_slots(T::SLOTS);
        value
    }

    #[inline(always)]
    pub fn push_slots(&mut self, value: Slot, slots: usize) {
        // SAFETY: the frame has room for `max_stack` operands, and one to spare.
        unsafe { self.sp.write(value) };
        self.sp = self.sp.wrapping_add(slots);
    }

    #[inline(always)]
    pub fn push<T: Operand>(&mut self, value: T) {
        self.push_slots(value.to_slot(), T::SLOTS);
    }

    /// Where the local with this [index](crate::op::local_index) is.
    #[inline(always)]
    fn local_place(&self, index: usize) -> *mut Slot {
        self.frame.cast::<Slot>().wrapping_add(index).wrapping_sub(1 << 16)
    }

    #[inline(always)]
    pub fn local(&self, index: usize) -> Slot {
        // SAFETY: the instruction's local exists.
        unsafe { self.local_place(index).read() }
    }

    #[inline(always)]
    pub fn set_local(&mut self, index: usize, value: Slot) {
        // SAFETY: the instruction's local exists.
        unsafe { self.local_place(index).write(value) };
    }

    /// The reference that lies `depth` slots below the top.
    #[inline(always)]
    pub fn nullable(&self, depth: usize) -> Option<Obj<'t>> {
        // SAFETY: the instruction expects a reference there, and the thread is borrowed.
        unsafe { Obj::from_slot(self.peek(depth)) }
    }

    #[inline(always)]
    pub fn object(&self, depth: usize) -> Result<Obj<'t>, Trap> {
        self.nullable(depth).ok_or_else(|| unlikely(Trap::NullPointer))
    }
}

/// Marks the path that makes this trap as rarely taken.
#[inline(always)]
pub fn unlikely(trap: Trap) -> Trap {
    std::hint::cold_path();
    trap
}
