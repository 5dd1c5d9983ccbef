//! The result of a compilation: a plain value that holds no address.

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use davit_ir::graph::PositionData;
use davit_ir::op::{Constant, Fault, Reason};
use davit_ir::state::{Place, Resume, VirtualObject};
use davit_ir::{ClassId, LeafId, Listing, MethodId, ObjectId, Position, SiteId};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// How far into a cache line the code is to start.
    pub line_offset: u32,
    pub relocations: Vec<Relocation>,
    pub frames: FrameTables,
    #[serde(skip)]
    pub clif: Option<String>,
    #[serde(skip)]
    pub listings: Option<Listings>,
}

/// `width` bytes to fill in, at an offset into the code.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u32,
    pub width: u8,
    pub symbol: Symbol,
}

/// A null check that is left to an access. If the instruction at the offset `from` faults, the code goes on at `to`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detour {
    pub from: u32,
    pub to: u32,
}

/// The stages after the SSA, tied to the positions of its graph.
pub struct Listings {
    /// The Cranelift IR before and after Cranelift's own passes.
    pub lowered: Listing,
    pub cleaned: Listing,
    /// Ranges of the machine code, in order.
    pub origins: Vec<(Range<u32>, Position)>,
}

/// A number or address that is known only when the code is installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Symbol {
    /// A compressed Klass.
    Class(ClassId),
    Method(MethodId),
    Site(SiteId),
    /// The root cell that holds the object.
    Object(ObjectId),
    /// The first cell of the method's profile.
    Profile(MethodId),
    SelectorCache,
    MonitorTable,
    SubtypeSelector(ClassId),
    CallSelector(SiteId),
    Stub(Stub),
    Leaf(LeafId),
    Routine(Routine),
    /// This many bytes into the code itself.
    Own(u32),
    /// One of Cranelift's stand-ins for an instruction that the CPU lacks.
    Library(#[serde(with = "crate::serialization::library_call")] cranelift_codegen::ir::LibCall),
}

impl Symbol {
    pub(crate) fn fits_in_32_bits(self) -> bool {
        matches!(self, Self::Class(_) | Self::SubtypeSelector(_) | Self::CallSelector(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stub {
    /// Takes the Method that cannot begin and its arguments, and calls it anew through the runtime.
    Reenter,
    /// Takes a [`Helper`] and its arguments.
    Runtime,
    /// Takes a [`Helper`] and its arguments, keeps every register, and leaves the result in the thread block.
    PreservingRuntime,
}

/// A native function on words that neither collects nor throws.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Routine {
    FloatRemainder,
    DoubleRemainder,
    MemberTarget,
    /// Takes a target, a source and a count of bytes, and copies them. The ranges may overlap.
    MoveBytes,
    /// Takes a target, a source and a count of bytes, and copies them without tearing an element.
    MoveElements,
    /// Takes a target, a source and a count of bytes, copies the references there, and marks the target's cards.
    MoveReferences,
}

/// What compiled code asks of the runtime. A variant's comment lists its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum Helper {
    Poll,
    /// The loop has reached its limit of iterations, or the thread has been asked to stop.
    CountedPoll,
    /// class
    New,
    /// class, length
    NewArray,
    /// class, value
    Box,
    /// object
    Lock,
    /// object
    Unlock,
    /// class, supposed supertype
    IsSubtype,
    /// The two operands of the fault that the call's descriptor names.
    Raise,
    /// The same. It gives the exception, and throws only if that cannot be made.
    NewException,
    Unwind,
    Deoptimize,
}

/// What a frame is doing when it is found at a [`PcDescriptor`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PcKind {
    /// The method has not begun, and is being called anew through the runtime.
    Entry,
    /// If `checked`, the code that follows looks for an exception.
    Call {
        checked: bool,
    },
    /// The runtime is making an object.
    Allocation,
    /// A check has failed. A null check may be a trapping instruction rather than a call.
    Fault {
        fault: Fault,
        checked: bool,
    },
    Exit(Reason),
}

/// A place where a frame can be found while its thread is in the runtime.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PcDescriptor {
    /// The return address of a call, or one past the start of a trapping instruction.
    pub offset: u32,
    pub position: Position,
    pub kind: PcKind,
    /// The slots that hold references, as a range of [`FrameTables::live_slots`].
    pub references: Range<u32>,
    /// How many slots are listed just before those, which hold all else that the frame needs. That is known at most calls
    /// of methods.
    pub primitives: Option<u8>,
    pub state: Option<StateRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateRecord {
    pub resume: Resume,
    pub catches: bool,
    /// A range of [`FrameTables::entries`].
    pub entries: Range<u32>,
}

/// Where a value of a frame state is to be found.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Source {
    Slot {
        index: u16,
        is_reference: bool,
    },
    /// An index into [`FrameTables::constants`].
    Constant(u16),
    /// An index into [`FrameTables::virtuals`].
    Virtual(u16),
}

const INDEXED_BYTES: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub struct FrameTables {
    /// Sorted by offset.
    pub descriptors: Vec<PcDescriptor>,
    /// For each [`INDEXED_BYTES`] of the code, where the search for a descriptor begins.
    pub(crate) descriptor_index: Box<[u16]>,
    /// Sorted by offset.
    pub detours: Box<[Detour]>,
    /// Where slot zero is, from the frame pointer. Slots are words.
    pub slots_offset: i32,
    pub live_slots: Vec<u16>,
    pub entries: Vec<(Place, Source)>,
    pub constants: Vec<Constant>,
    pub virtuals: Vec<VirtualObject>,
    #[serde(with = "crate::serialization::primary_map")]
    pub positions: PrimaryMap<Position, PositionData>,
}

impl FrameTables {
    pub(crate) fn index_descriptors(&mut self) {
        let last = self.descriptors.last().map_or(0, |descriptor| descriptor.offset);
        let first_from = |start| self.descriptors.partition_point(|descriptor| descriptor.offset < start);
        let firsts = (0..=last).step_by(INDEXED_BYTES).map(first_from);
        self.descriptor_index = firsts.map(|first| first.try_into().unwrap_or(u16::MAX)).collect();
    }

    #[inline]
    pub fn descriptor_at(&self, offset: u32) -> Option<&PcDescriptor> {
        let first = *self.descriptor_index.get(offset as usize / INDEXED_BYTES)?;
        self.descriptors[first.into()..].iter().find(|descriptor| descriptor.offset == offset)
    }

    pub fn detour_from(&self, offset: u32) -> Option<u32> {
        self.detours.binary_search_by_key(&offset, |detour| detour.from).ok().map(|index| self.detours[index].to)
    }

    pub fn references_at(&self, descriptor: &PcDescriptor) -> &[u16] {
        &self.live_slots[descriptor.references.start as usize..descriptor.references.end as usize]
    }

    /// The slots that the frame needs apart from its references, if it is known to need no other word.
    pub fn primitives_at(&self, descriptor: &PcDescriptor) -> Option<&[u16]> {
        let end = descriptor.references.start as usize;
        Some(&self.live_slots[end - usize::from(descriptor.primitives?)..end])
    }

    pub fn entries_of(&self, state: &StateRecord) -> &[(Place, Source)] {
        &self.entries[state.entries.start as usize..state.entries.end as usize]
    }

    /// The frames at a position, innermost first.
    pub fn frames_at(&self, position: Position) -> impl Iterator<Item = PositionData> {
        std::iter::successors(Some(self.positions[position]), |frame| frame.caller.map(|caller| self.positions[caller]))
    }
}
