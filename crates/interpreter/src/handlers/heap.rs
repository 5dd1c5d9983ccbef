//! Fields, arrays, allocation, locks and type tests.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

use davit_layout::object::ELEMENTS_OFFSET;
use davit_layout::{BasicType, NarrowKlass, Slot};
use davit_loader::KlassRef;
use davit_runtime::{Obj, Result, allocation, monitor};

use crate::registers::{Registers, Step, Trap, unlikely};

impl<'t> Registers<'t> {
    #[inline(always)]
    pub fn named_class(&self, cell: usize) -> KlassRef {
        // SAFETY: the op names a class there, which this method's class keeps alive.
        unsafe { KlassRef::from_narrow(NarrowKlass(self.cell(cell))) }
    }

    /// Lets only the thread that is initializing a class use it early.
    #[inline(always)]
    pub fn check_initializing(&self, class: KlassRef) -> Step {
        let is_initializing = class.initializing_thread.load(Relaxed) == self.thread.lock_owner().index() as usize;
        if is_initializing { Ok(()) } else { Err(unlikely(Trap::Slow)) }
    }

    #[inline(always)]
    pub fn monitor_enter(&mut self) -> Step {
        if monitor::try_enter_for_frame(self.thread, self.frame, self.object(1)?) {
            self.discard(1)
        } else {
            Err(unlikely(Trap::Slow))
        }
    }

    #[inline(always)]
    pub fn monitor_exit(&mut self) -> Step {
        if monitor::exit_for_frame(self.thread, self.frame, self.object(1)?) {
            self.discard(1)
        } else {
            Err(unlikely(Trap::Slow))
        }
    }

    /// The array that lies `depth` slots down, and the offset in it of the index that lies above it.
    #[inline(always)]
    fn element(&self, depth: usize, element_type: BasicType) -> Result<(Obj<'t>, usize), Trap> {
        let (array, index) = (self.object(depth)?, self.peek::<i32>(depth - 1));
        if index as u32 >= array.length() as u32 {
            return Err(unlikely(Trap::OutOfBounds(depth as u8)));
        }
        Ok((array, ELEMENTS_OFFSET as usize + ((index as u32 as usize) << element_type.size_shift())))
    }

    #[inline(always)]
    pub fn load_element(&mut self, element_type: BasicType) -> Step {
        let (array, offset) = self.element(2, element_type)?;
        self.drop_slots(2);
        // SAFETY: the array's type is verified and the index checked.
        self.push_slots(unsafe { array.read_slot(offset, element_type) }, element_type.slots());
        self.advance(1)
    }

    #[inline(always)]
    pub fn store_element(&mut self, element_type: BasicType) -> Step {
        let slots = element_type.slots();
        let (array, offset) = self.element(2 + slots, element_type)?;
        let mut value: Slot = self.peek(slots);
        if element_type == BasicType::Byte && array.klass().header.element_type == BasicType::Boolean {
            value &= 1;
        }
        if element_type == BasicType::Reference
            && let Some(stored) = self.nullable(1)
            // SAFETY: an array of references keeps its component type alive.
            && !stored.is_instance_of(unsafe { KlassRef::from_narrow(array.klass().header.element_klass) })
        {
            return Err(unlikely(Trap::Slow));
        }
        // SAFETY: the array's type is verified, and the index and the value's type checked.
        unsafe { array.write_slot(offset, element_type, value) };
        self.drop_slots(2 + slots);
        self.advance(1)
    }

    #[inline(always)]
    pub fn array_length(&mut self) -> Step {
        let length = self.object(1)?.length();
        self.drop_slots(1);
        self.constant(length as i32, 1)
    }

    #[inline(always)]
    fn read_field(&mut self, holder: Obj<'_>, field_type: BasicType) -> Step {
        // SAFETY: the op has the offset of a field of this type, which the holder is verified to have.
        self.push_slots(unsafe { holder.read_slot(self.cell(1) as usize, field_type) }, field_type.slots());
        self.advance(3)
    }

    #[inline(always)]
    fn write_field(&mut self, holder: Obj<'_>, field_type: BasicType) -> Step {
        // SAFETY: the op has the offset of a field of this type, and the types of holder and value are verified.
        unsafe { holder.write_slot(self.cell(1) as usize, field_type, self.peek(field_type.slots())) };
        self.drop_slots(field_type.slots());
        self.advance(3)
    }

    #[inline(always)]
    pub fn get_field(&mut self, field_type: BasicType) -> Step {
        let holder = self.object(1)?;
        self.drop_slots(1);
        self.read_field(holder, field_type)
    }

    #[inline(always)]
    pub fn get_referent(&mut self) -> Step {
        let referent = davit_runtime::references::referent(self.object(1)?);
        self.drop_slots(1);
        self.push(referent.map_or(0, Obj::slot));
        self.advance(3)
    }

    #[inline(always)]
    pub fn put_field(&mut self, field_type: BasicType) -> Step {
        self.write_field(self.object(field_type.slots() + 1)?, field_type)?;
        self.drop_slots(1);
        Ok(())
    }

    #[inline(always)]
    fn statics(&self) -> Obj<'t> {
        // SAFETY: a class gets its mirror before its initialization begins.
        unsafe { self.thread.load_root(&self.named_class(2).mirror).unwrap_unchecked() }
    }

    #[inline(always)]
    pub fn get_static(&mut self, field_type: BasicType) -> Step {
        self.read_field(self.statics(), field_type)
    }

    #[inline(always)]
    pub fn put_static(&mut self, field_type: BasicType) -> Step {
        self.write_field(self.statics(), field_type)
    }

    #[inline(always)]
    fn field_type(&self) -> BasicType {
        // SAFETY: the op has a `BasicType` there.
        unsafe { std::mem::transmute(self.index() as u8) }
    }

    /// Reads a field of the op's type as a volatile one.
    #[inline(always)]
    pub fn acquiring(&mut self, read: impl FnOnce(&mut Self, BasicType) -> Step) -> Step {
        read(self, self.field_type())?;
        fence(Acquire);
        Ok(())
    }

    /// Writes a field of the op's type, which is volatile if the op says so.
    #[inline(always)]
    pub fn releasing(&mut self, write: impl FnOnce(&mut Self, BasicType) -> Step) -> Step {
        let is_volatile = self.index() >> 8 != 0;
        fence(Release);
        write(self, self.field_type())?;
        if is_volatile {
            fence(SeqCst);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn new_instance(&mut self) -> Step {
        // SAFETY: the op names a class that can be instantiated.
        let object = unsafe { allocation::try_instance(self.thread, self.named_class(1)) }
            .ok_or_else(|| unlikely(Trap::Slow))?;
        self.constant(object.slot(), 3)
    }

    #[inline(always)]
    pub fn new_array(&mut self, length: usize) -> Step {
        // SAFETY: the op names the class of an array.
        let array = unsafe { allocation::try_array(self.thread, self.named_class(1), self.peek(1)) };
        let array = array.ok_or_else(|| unlikely(Trap::Slow))?;
        self.drop_slots(1);
        self.constant(array.slot(), length)
    }

    /// Whether the top operand is an instance of the op's class, unless it is null.
    #[inline(always)]
    fn test_type(&self) -> Option<bool> {
        let Some(object) = self.nullable(1) else {
            self.type_profile().record_null();
            return None;
        };
        self.type_profile().record(object.narrow_klass());
        Some(object.is_instance_of(self.named_class(1)))
    }

    #[inline(always)]
    pub fn check_cast(&mut self) -> Step {
        if self.test_type() == Some(false) { Err(unlikely(Trap::Slow)) } else { self.advance(3) }
    }

    #[inline(always)]
    pub fn instance_of(&mut self) -> Step {
        let is_instance = self.test_type() == Some(true);
        self.drop_slots(1);
        self.constant(i32::from(is_instance), 3)
    }
}
