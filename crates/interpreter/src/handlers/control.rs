//! Branches, calls and returns.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use davit_intrinsics as intrinsics;
use davit_layout::profile::{self, NOT_TAKEN, SWITCH_CASES, SWITCH_DEFAULT, TAKEN, TypeProfile};
use davit_layout::{NarrowKlass, Slot, selector};
use davit_loader::MethodRef;
use davit_runtime::{Frame, FrameKind, Result};

use crate::call::result_slots;
use crate::registers::{Operand, Registers, Step, Trap, unlikely};

/// The end of a frame for `method` whose locals begin at `locals`, with a spare slot for an appendix.
#[inline(always)]
pub fn frame_end(method: MethodRef, locals: *mut Slot) -> *mut Slot {
    locals.wrapping_add(usize::from(method.max_locals) + Frame::SLOTS + usize::from(method.max_stack) + 1)
}

impl Registers<'_> {
    /// Moves by a signed number of cells.
    #[inline(always)]
    pub fn jump(&mut self, distance: u32) -> Step {
        self.pc = self.pc.wrapping_offset(distance as i32 as isize);
        if distance as i32 <= 0 {
            let method = self.method();
            let count = method.header.back_edges.load(Relaxed).wrapping_add(1);
            method.header.back_edges.store(count, Relaxed);
            if count >= method.header.back_edge_limit.load(Relaxed) || self.thread.must_poll() {
                return Err(unlikely(Trap::BackEdge));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn branch(&mut self, is_taken: bool) -> Step {
        let counts = self.profile::<3>();
        if is_taken {
            profile::count(&counts[TAKEN]);
            self.jump(self.cell(1))
        } else {
            profile::count(&counts[NOT_TAKEN]);
            self.advance(3)
        }
    }

    #[inline(always)]
    pub fn branch_on<T: Operand>(&mut self, condition: impl FnOnce(T) -> bool) -> Step {
        let is_taken = condition(self.pop());
        self.branch(is_taken)
    }

    #[inline(always)]
    pub fn branch_on_pair<T: Operand>(&mut self, condition: impl FnOnce(&T, &T) -> bool) -> Step {
        let right = self.pop();
        self.branch_on(|left| condition(&left, &right))
    }

    #[inline(always)]
    pub fn branch_on_null(&mut self, is_null: bool) -> Step {
        self.branch_on(|reference: Slot| (reference == 0) == is_null)
    }

    /// Goes to the target of a case, whose distances begin at the cell `first_distance`, or to the default.
    #[inline(always)]
    fn switch_to(&mut self, case: Option<usize>, first_distance: usize) -> Step {
        let (count, distance) = case.map_or((SWITCH_DEFAULT, 1), |case| (SWITCH_CASES + case, first_distance + case));
        // SAFETY: a switch has more bytes, and so more profile cells, than cases.
        profile::count(unsafe { &*self.pc.sub(self.index()).add(count) });
        self.jump(self.cell(distance))
    }

    #[inline(always)]
    pub fn table_switch(&mut self) -> Step {
        let case = (self.pop::<i32>() as u32).wrapping_sub(self.cell(3));
        self.switch_to((case < self.cell(2)).then_some(case as usize), 4)
    }

    #[inline(always)]
    pub fn lookup_switch(&mut self) -> Step {
        let cases = self.cell(2) as usize;
        // SAFETY: the op has its keys there.
        let keys = unsafe { std::slice::from_raw_parts(self.pc.add(3).cast::<i32>(), cases) };
        let case = keys.binary_search(&self.pop()).ok();
        self.switch_to(case, 3 + cases)
    }

    /// Pops the frame, and gives the caller a result of this many slots.
    #[inline(always)]
    pub fn leave(&mut self, result: Slot, slots: usize) -> Step {
        // SAFETY: beneath every interpreted frame is its caller or an entry frame.
        unsafe {
            (self.sp, self.pc) = ((*self.frame).locals, (*self.frame).return_pc);
            self.frame = (*self.frame).previous;
        }
        if slots > 0 {
            self.push_slots(result, slots);
        }
        Ok(())
    }

    /// Pushes a frame over the arguments that lie from `sp` up. There must be room up to its [`frame_end`].
    #[inline(always)]
    pub fn enter(&mut self, callee: MethodRef, code: *const AtomicU32, length: usize) {
        let frame = self.sp.wrapping_add(callee.max_locals.into()).cast::<Frame>();
        // SAFETY: the caller has checked that the new frame fits. Its `pc` and `sp` are saved before anyone looks.
        unsafe {
            ((*self.frame).pc, (*self.frame).sp) = (self.pc, self.sp);
            (*frame).previous = self.frame;
            (*frame).method = Some(callee);
            (*frame).locals = self.sp;
            (*frame).return_pc = self.pc.wrapping_add(length);
            (*frame).kind = FrameKind::Interpreted;
        }
        (self.frame, self.pc, self.sp) = (frame, code, frame.wrapping_add(1).cast());
    }

    /// Calls `callee` with the top `slots` operands.
    #[inline(always)]
    fn call(&mut self, callee: MethodRef, slots: usize, length: u8) -> Step {
        self.drop_slots(slots);
        let header = &callee.header;
        let code = davit_runtime::profile::instruction_cells(&callee);
        let count = header.invocations.load(Relaxed).wrapping_add(1);
        if header.is_compiled.load(Relaxed)
            || code.is_null()
            || count >= header.invocation_limit.load(Relaxed)
            || callee.access.is_synchronized()
            || frame_end(callee, self.sp) > self.thread.slots_limit()
            || self.thread.must_poll()
        {
            return Err(unlikely(Trap::Call { callee: callee.compressed(), length }));
        }
        header.invocations.store(count, Relaxed);
        self.enter(callee, code, length.into());
        Ok(())
    }

    #[inline(always)]
    pub fn named_method(&self) -> MethodRef {
        // SAFETY: the op names a method there, which this method's class keeps alive.
        unsafe { MethodRef::from_compressed(self.cell(1)) }
    }

    #[inline(always)]
    fn argument_slots(&self) -> usize {
        self.cell(2) as usize
    }

    #[inline(always)]
    pub fn invoke_static(&mut self) -> Step {
        self.call(self.named_method(), self.argument_slots(), 3)
    }

    #[inline(always)]
    pub fn invoke_direct(&mut self) -> Step {
        self.object(self.argument_slots())?;
        self.invoke_static()
    }

    #[inline(always)]
    pub fn invoke_leaf(&mut self) -> Step {
        let (leaf, method, slots) = (intrinsics::get(self.index() as u16), self.named_method(), self.argument_slots());
        if !method.is_altered() {
            // SAFETY: the method's arguments are the top operands.
            let result = unsafe { (leaf.from_slots)(self.sp.sub(slots)) };
            if result != intrinsics::DECLINED || !leaf.may_decline {
                self.drop_slots(slots);
                self.push_slots(result, result_slots(method));
                return self.advance(3);
            }
        }
        if method.access.is_static() { self.invoke_static() } else { self.invoke_direct() }
    }

    #[inline(always)]
    pub fn invoke_object_init(&mut self) -> Step {
        if self.object(1)?.klass().header.has_finalizer || self.named_method().is_altered() {
            self.drop_slots(1);
            return Err(unlikely(Trap::Call { callee: self.cell(1), length: 3 }));
        }
        self.drop_slots(1);
        self.advance(3)
    }

    #[inline(always)]
    pub fn type_profile(&self) -> &TypeProfile {
        TypeProfile::from_cells(self.profile())
    }

    #[inline(always)]
    fn receiver_class(&self) -> Result<NarrowKlass, Trap> {
        let klass = self.object(self.argument_slots())?.narrow_klass();
        self.type_profile().record(klass);
        Ok(klass)
    }

    #[inline(always)]
    pub fn invoke_virtual(&mut self) -> Step {
        let klass = self.receiver_class()?;
        // SAFETY: the receiver's class is linked, and inherits the vtable in which the index was found.
        let callee =
            unsafe { (*klass.decode()).vtable.load(Relaxed).cast::<MethodRef>().add(self.cell(1) as usize).read() };
        self.call(callee, self.argument_slots(), 3)
    }

    #[inline(always)]
    pub fn invoke_interface(&mut self, length: u8) -> Step {
        let answer = selector::CACHE.get(self.receiver_class()?, self.cell(1)).ok_or_else(|| unlikely(Trap::Slow))?;
        // SAFETY: the answer to a method's selector is a method of the receiver's class.
        self.call(unsafe { MethodRef::from_compressed(answer) }, self.argument_slots(), length)
    }

    #[inline(always)]
    pub fn invoke_handle(&mut self) -> Step {
        self.object(usize::from(self.named_method().argument_slots) - usize::from(self.root(2) != 0))?;
        self.invoke_adapter(3)
    }

    /// Calls the adapter that the JDK chose for a call site, with the appendix as one more argument.
    #[inline(always)]
    pub fn invoke_adapter(&mut self, length: u8) -> Step {
        let (adapter, appendix) = (self.named_method(), self.root(2));
        self.push_slots(appendix, usize::from(appendix != 0));
        self.call(adapter, adapter.argument_slots.into(), length)
    }
}
