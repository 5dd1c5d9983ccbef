//! Constants, locals, stack shuffles and arithmetic.

use davit_layout::{RootCell, Slot};

use crate::op::join_address;
use crate::registers::{Operand, Registers, Step, Trap, unlikely};

impl Registers<'_> {
    #[inline(always)]
    pub fn constant<T: Operand>(&mut self, value: T, length: usize) -> Step {
        self.push(value);
        self.advance(length)
    }

    /// `iconst_<i>` and `aconst_null`.
    #[inline(always)]
    pub fn short_int(&mut self) -> Step {
        self.constant(self.index() as i16 as Slot, 1)
    }

    #[inline(always)]
    pub fn int(&mut self, length: usize) -> Step {
        self.constant(self.cell(1) as i32, length)
    }

    /// The reference in the root whose address is split over `index` and the given cell.
    #[inline(always)]
    pub fn root(&self, cell: usize) -> Slot {
        // SAFETY: the root belongs to this method's class, and lives as long.
        let root = unsafe { &*(join_address(self.index(), self.cell(cell)) as *const RootCell) };
        root.get().map_or(0, |object| object.address() as Slot)
    }

    #[inline(always)]
    pub fn load_local(&mut self, slots: usize, length: usize) -> Step {
        self.push_slots(self.local(self.index()), slots);
        self.advance(length)
    }

    #[inline(always)]
    pub fn store_local(&mut self, slots: usize, length: usize) -> Step {
        self.set_local(self.index(), self.peek(slots));
        self.drop_slots(slots);
        self.advance(length)
    }

    #[inline(always)]
    pub fn increment(&mut self) -> Step {
        let local = self.index();
        self.set_local(local, self.local(local).wrapping_add(self.cell(1).into()));
        self.advance(3)
    }

    #[inline(always)]
    pub fn discard(&mut self, slots: usize) -> Step {
        self.drop_slots(slots);
        self.advance(1)
    }

    /// Copies the top `slots` slots beneath `under` more.
    #[inline(always)]
    pub fn duplicate(&mut self, slots: usize, under: usize) -> Step {
        // SAFETY: the instruction's `slots + under` operands are there, and it has room for `slots` more.
        unsafe {
            if under == 0 {
                for slot in 0..slots {
                    self.sp.add(slot).write(self.peek(slots - slot));
                }
            } else {
                let bottom = self.sp.sub(slots + under);
                bottom.copy_to(bottom.add(slots), slots + under);
                bottom.copy_from(self.sp, slots);
            }
            self.sp = self.sp.add(slots);
        }
        self.advance(1)
    }

    #[inline(always)]
    pub fn unary<A: Operand, R: Operand>(&mut self, operator: impl FnOnce(A) -> R) -> Step {
        let result = operator(self.pop());
        self.constant(result, 1)
    }

    #[inline(always)]
    pub fn binary<A: Operand, B: Operand, R: Operand>(&mut self, operator: impl FnOnce(A, B) -> R) -> Step {
        let right = self.pop();
        self.unary(|left| operator(left, right))
    }

    #[inline(always)]
    pub fn divide<T: Operand + Default + PartialEq>(&mut self, operator: impl FnOnce(T, T) -> T) -> Step {
        if self.peek::<T>(T::SLOTS) == T::default() {
            return Err(unlikely(Trap::DivisionByZero));
        }
        self.binary(operator)
    }

    /// `fcmp<op>` and `dcmp<op>`.
    #[inline(always)]
    pub fn compare<T: Operand + PartialOrd>(&mut self) -> Step {
        let unordered = i32::from(self.index() as i16);
        self.binary(|left: T, right: T| left.partial_cmp(&right).map_or(unordered, |order| order as i32))
    }
}
