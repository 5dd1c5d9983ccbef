//! Compiled frames, as the collector, stack traces and the unwinder find them.

use std::ops::ControlFlow;

use davit_ir::graph::PositionData;
use davit_ir::op::Constant;
use davit_ir::state::Place;
use davit_ir_lowering::code::{PcDescriptor, PcKind, Source};
use davit_layout::Slot;
use davit_loader::MethodRef;
use davit_platform::stubs::{Link, Stub};
use davit_runtime::{CompiledRun, JavaFrame, JavaStack, Obj, World, shows_locals};
use smallvec::SmallVec;

use super::{Code, cache};

/// A frame on a stack that stands still during `'a`.
#[derive(Clone, Copy)]
pub struct CompiledFrame<'a> {
    /// The record of its callee.
    pub link: Link,
    pub code: &'a Code,
    pub pc: &'a PcDescriptor,
}

#[cold]
fn address_before_diversion(link: Link) -> usize {
    cache().diverted.lock()[&link.caller().address()]
}

impl<'a> CompiledFrame<'a> {
    /// The frame to which `link` returns, if that is a compiled one.
    ///
    /// # Safety
    /// The frames from `link` down stay on their stack during `'a`.
    #[inline(always)]
    pub unsafe fn behind(link: Link) -> Option<Self> {
        let mut address = link.return_address();
        if address == Stub::Returned.address() {
            address = address_before_diversion(link);
        }
        // SAFETY: the caller vouches for the frame.
        let code = unsafe { cache().find(address) }?;
        let pc = code.frames.descriptor_at((address - code.memory.start) as u32);
        let pc = pc.unwrap_or_else(|| panic!("the code of {} has faulted at {address:#x}", code.request.method));
        Some(Self { link, code, pc })
    }

    /// The frames of a run, innermost first.
    #[inline(always)]
    pub fn all(run: CompiledRun<'a>) -> impl Iterator<Item = Self> {
        // SAFETY: a run starts at a frame record, and its stack stands still during `'a`.
        let mut link = unsafe { Link::at(run.frame_pointer()) };
        std::iter::from_fn(move || {
            // SAFETY: as above, since each compiled frame has a record.
            let frame = unsafe { Self::behind(link) }?;
            link = link.caller();
            Some(frame)
        })
    }

    /// The frames of all threads and fibers.
    pub fn everywhere(world: &'a World) -> impl Iterator<Item = Self> {
        world.stacks().flat_map(JavaStack::compiled_runs).flat_map(Self::all)
    }

    pub fn is_diverted(self) -> bool {
        self.link.return_address() == Stub::Returned.address()
    }

    /// Has the frame go on in the interpreter when its callee returns.
    pub fn divert(self) {
        // A frame that has no state here, or is at an exit, runs no more of its code anyway.
        if self.pc.state.is_some() && !matches!(self.pc.kind, PcKind::Exit(_)) && !self.is_diverted() {
            cache().diverted.lock().insert(self.link.caller().address(), self.link.return_address());
            // SAFETY: the stub takes over wherever the PC descriptor has a state.
            unsafe { self.link.redirect(Stub::Returned.address()) };
        }
    }

    /// Gives the frame up. It is not walked again.
    pub fn abandon(self) {
        if self.is_diverted() {
            cache().diverted.lock().remove(&self.link.caller().address());
        }
    }

    /// The innermost method, and its instruction.
    pub fn position(self) -> (MethodRef, u32) {
        let position = self.code.frames.positions[self.pc.position];
        (self.code.methods[position.method], position.bci)
    }

    #[inline]
    pub(super) fn slot(self, index: u16) -> *mut Slot {
        let slots = self.link.caller().address().wrapping_add_signed(self.code.frames.slots_offset as isize);
        (slots as *mut Slot).wrapping_add(index.into())
    }

    /// The entries of its state, if it has one here.
    pub fn entries(self) -> &'a [(Place, Source)] {
        self.pc.state.as_ref().map_or(&[], |state| self.code.frames.entries_of(state))
    }

    /// The present value of an entry, unless that is an object that has been removed.
    pub fn read(self, source: Source) -> Option<Slot> {
        Some(match source {
            // SAFETY: the code has stored each value of the PC descriptor's state in its slot.
            Source::Slot { index, .. } => unsafe { self.slot(index).read() },
            Source::Virtual(_) => return None,
            Source::Constant(index) => match self.code.frames.constants[usize::from(index)] {
                Constant::Int(value) => value as Slot,
                Constant::Long(value) => value as Slot,
                Constant::Float(bits) => bits.into(),
                Constant::Double(bits) => bits,
                Constant::Null => 0,
                Constant::Object(object) => self.code.objects[object].as_ref()?.get()?.address() as Slot,
                constant => unreachable!("{constant:?} is no Java value"),
            },
        })
    }

    /// The bytes of an entry that is a vector.
    pub fn read_vector(self, source: Source) -> [u8; 16] {
        let Source::Slot { index, .. } = source else { unreachable!("no vector is a constant") };
        // SAFETY: the code has stored the vector in two slots from that one on.
        unsafe { self.slot(index).cast::<[u8; 16]>().read() }
    }

    /// # Safety
    /// `visit` leaves each slot with the present address of the same object.
    #[inline]
    pub unsafe fn visit_references(self, visit: &mut dyn FnMut(&mut Slot)) {
        for &index in self.code.frames.references_at(self.pc) {
            // SAFETY: the slot is in the frame, whose thread is stopped.
            visit(unsafe { &mut *self.slot(index) });
        }
    }

    /// Visits the methods that are active in this frame, innermost first.
    pub fn visit_activations(self, visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>) -> ControlFlow<()> {
        if self.pc.kind == PcKind::Entry {
            return ControlFlow::Continue(());
        }
        let positions = || self.code.frames.frames_at(self.pc.position);
        if !self.pc.state.as_ref().is_some_and(|state| state.catches) {
            let plain = |at: PositionData| JavaFrame {
                method: self.code.methods[at.method],
                bci: at.bci,
                is_compiled: true,
                locks: &[],
                locals: &Vec::new,
            };
            return positions().map(plain).try_for_each(visit);
        }
        positions().zip((0..positions().count() as u8).rev()).try_for_each(|(position, own)| {
            let method = self.code.methods[position.method];
            let locks = if self.code.has_locks { self.locks_of(own) } else { SmallVec::new() };
            let locals = &|| if shows_locals(method) { self.locals_of(own, method.max_locals) } else { Vec::new() };
            visit(JavaFrame { method, bci: position.bci, is_compiled: true, locks: &locks, locals })
        })
    }

    /// The objects that one of the frame's activations has locked. The outermost has the number zero.
    fn locks_of(self, activation: u8) -> SmallVec<[Obj<'a>; 2]> {
        let is_own = |place| matches!(place, Place::Lock { frame, .. } if frame == activation);
        let slots = self.entries().iter().filter(|entry| is_own(entry.0)).filter_map(|entry| self.read(entry.1));
        // SAFETY: a lock is a reference, and nothing collects while the stack is borrowed.
        slots.filter_map(|slot| unsafe { Obj::from_slot(slot) }).collect()
    }

    fn locals_of(self, activation: u8, count: u16) -> Vec<Slot> {
        let mut locals = vec![0; count.into()];
        for &(place, source) in self.entries() {
            if let Place::Local { frame, index } | Place::WidenedLocal { frame, index } = place
                && frame == activation
            {
                let word = self.read(source).unwrap_or_default();
                locals[usize::from(index)] =
                    if matches!(place, Place::Local { .. }) { word } else { word as i32 as Slot };
            }
        }
        locals
    }
}
