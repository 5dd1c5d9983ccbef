//! Compiled frames, as the collector, stack traces and the unwinder find them.

use std::ops::ControlFlow;

use davit_ir::graph::PositionData;
use davit_ir::op::Constant;
use davit_ir::state::Place;
use davit_ir_lowering::code::{PcDescriptor, PcKind, Source};
use davit_layout::Slot;
use davit_loader::MethodRef;
use davit_platform::stubs::{Link, Stub};
use davit_runtime::{JavaFrame, Thread, continuation, shows_locals};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::code::Code;
use crate::jit;

/// The true return address of each frame that will return to [`Stub::Returned`] instead, by its frame pointer.
static DIVERTED: Mutex<FxHashMap<usize, usize>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

#[derive(Clone, Copy)]
pub struct CompiledFrame {
    /// The record of its callee.
    pub link: Link,
    pub code: &'static Code,
    pub site: &'static PcDescriptor,
}

impl CompiledFrame {
    /// The frame to which `link` returns, if that is a compiled one.
    #[inline]
    pub fn behind(link: Link) -> Option<Self> {
        let mut address = link.return_address();
        if address == Stub::Returned.address() {
            address = DIVERTED.lock()[&link.caller().address()];
        }
        let code = jit().cache.find(address)?;
        let site = code.frames.descriptor_at((address - code.memory.start) as u32);
        let site = site.unwrap_or_else(|| panic!("the code of {} has faulted at {address:#x}", code.request.method));
        Some(Self { link, code, site })
    }

    /// The frames of a run, innermost first.
    ///
    /// # Safety
    /// As for [`Link::at`].
    pub unsafe fn all(run: usize) -> impl Iterator<Item = Self> {
        // SAFETY: by the caller's promise.
        std::iter::successors(Self::behind(unsafe { Link::at(run) }), |frame| Self::behind(frame.link.caller()))
    }

    /// # Safety
    /// Each thread is stopped or is the caller.
    pub unsafe fn of_threads(threads: &[&'static Thread]) -> impl Iterator<Item = Self> {
        // SAFETY: by the caller's promise.
        threads
            .iter()
            .copied()
            .chain(continuation::all_fibers())
            .flat_map(|thread| thread.compiled_runs())
            .flat_map(|run| unsafe { Self::all(run) })
    }

    pub fn is_diverted(self) -> bool {
        self.link.return_address() == Stub::Returned.address()
    }

    /// Has the frame go on in the interpreter when its callee returns.
    pub fn divert(self) {
        // A frame that has no state here, or is at an exit, runs no more of its code anyway.
        if self.site.state.is_some() && !matches!(self.site.kind, PcKind::Exit(_)) && !self.is_diverted() {
            DIVERTED.lock().insert(self.link.caller().address(), self.link.return_address());
            // SAFETY: the stub takes over from any site that has a state.
            unsafe { self.link.redirect(Stub::Returned.address()) };
        }
    }

    /// Gives the frame up. It is not walked again.
    pub fn abandon(self) {
        if self.is_diverted() {
            DIVERTED.lock().remove(&self.link.caller().address());
        }
    }

    /// The innermost method, and its instruction.
    pub fn position(self) -> (MethodRef, u32) {
        let position = self.code.frames.positions[self.site.position];
        (self.code.methods[position.method], position.bci)
    }

    #[inline]
    fn slot(self, index: u16) -> *mut Slot {
        let slots = self.link.caller().address().wrapping_add_signed(self.code.frames.slots_offset as isize);
        (slots as *mut Slot).wrapping_add(index.into())
    }

    /// The entries of its state, if it has one here.
    pub fn entries(self) -> &'static [(Place, Source)] {
        self.site.state.as_ref().map_or(&[], |state| self.code.frames.entries_of(state))
    }

    /// The present value of an entry, unless that is an object that has been removed.
    pub fn read(self, source: Source) -> Option<Slot> {
        Some(match source {
            // SAFETY: the code has stored each value of the site's state in its slot.
            Source::Slot { index, .. } => unsafe { self.slot(index).read() },
            Source::Virtual(_) => return None,
            Source::Constant(index) => match self.code.frames.constants[usize::from(index)] {
                Constant::Int(value) => value as Slot,
                Constant::Long(value) => value as Slot,
                Constant::Float(bits) => bits.into(),
                Constant::Double(bits) => bits,
                Constant::Null => 0,
                Constant::Object(object) => self.code.objects[object]?.root.get()?.address() as Slot,
                constant => unreachable!("{constant:?} is no Java value"),
            },
        })
    }

    #[inline]
    pub fn visit_references(self, visit: &mut dyn FnMut(&mut Slot)) {
        for &index in self.code.frames.references_at(self.site) {
            // SAFETY: the slot is in the frame, whose thread is stopped.
            visit(unsafe { &mut *self.slot(index) });
        }
    }

    /// Visits the methods that are active in this frame, innermost first.
    pub fn visit_activations(self, visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>) -> ControlFlow<()> {
        if self.site.kind == PcKind::Entry {
            return ControlFlow::Continue(());
        }
        let positions = || self.code.frames.frames_at(self.site.position);
        if !self.site.state.as_ref().is_some_and(|state| state.catches) {
            let plain = |at: PositionData| JavaFrame {
                method: self.code.methods[at.method],
                bci: at.bci,
                locks: &[],
                locals: None,
            };
            return positions().map(plain).try_for_each(visit);
        }
        positions().zip((0..positions().count() as u8).rev()).try_for_each(|(position, own)| {
            let method = self.code.methods[position.method];
            let mut locals = shows_locals(method).then(|| vec![0; method.max_locals.into()]);
            let mut locks = SmallVec::<[Slot; 2]>::new();
            for &(place, source) in self.entries() {
                match (place, &mut locals) {
                    (Place::Lock { frame, .. }, _) if frame == own => locks.extend(self.read(source)),
                    (Place::Local { frame, index }, Some(locals)) if frame == own => {
                        locals[usize::from(index)] = self.read(source).unwrap_or_default();
                    }
                    _ => {}
                }
            }
            visit(JavaFrame { method, bci: position.bci, locks: &locks, locals: locals.as_deref() })
        })
    }
}
