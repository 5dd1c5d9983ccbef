//! Machine code once it is installed: its memory, its tables, what it assumes, and the frames that run it.
//!
//! A [`Code`] is shared through an `Arc`, and frees its memory and its constants when the last one goes. The policy keeps
//! one for as long as a frame may run the code, so a frame borrows it for as long as its stack stands still. It uses
//! `options`.

pub mod assumptions;
pub mod cache;
pub mod effects;
pub mod frames;
pub mod frozen;
pub mod names;
pub mod sites;
pub mod unwind;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32};

use cranelift_entity::PrimaryMap;
use davit_gc::Global;
use davit_ir::build::LoopEntry;
use davit_ir::{ClassId, MethodId, ObjectId, SiteId};
use davit_ir_lowering::code::{FrameTables, PcDescriptor};
use davit_loader::{KlassRef, MethodRef, RevisionRef};
use davit_runtime::tool_interface::CodeDescription;

use self::assumptions::Assumption;
use self::cache::CodeBlock;
pub use self::cache::cache;
use self::sites::Site;
use crate::options::Tier;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub method: MethodRef,
    pub tier: Tier,
    pub loop_entry: Option<LoopEntry>,
}

pub struct Code {
    /// Its number in the compilation log.
    pub id: u32,
    pub request: Request,
    /// Whether it counts, so that the method can move on to the optimizing tier.
    pub profiles: bool,
    /// Whether it has come from the cache.
    pub is_restored: bool,
    /// Whether it leaves out constants so that it can be stored, and is to be compiled again with them.
    pub is_provisional: bool,
    /// Whether it holds a lock anywhere that it can stop.
    pub has_locks: bool,
    pub memory: CodeBlock,
    /// The number of SSA nodes that it was made from.
    pub nodes: u32,
    pub frames: FrameTables,
    pub methods: PrimaryMap<MethodId, MethodRef>,
    pub classes: PrimaryMap<ClassId, KlassRef>,
    /// Each root belongs to the class that its object came from, so code keeps no class from being unloaded.
    pub objects: PrimaryMap<ObjectId, Option<Global>>,
    pub sites: PrimaryMap<SiteId, Site>,
    /// The code goes when any of these does.
    pub unloadable: Vec<RevisionRef>,
    pub assumptions: Vec<Assumption>,
    /// How often it has needed the interpreter's or the runtime's help where better code would not.
    pub exits: AtomicU32,
    /// Whether no new frame enters it.
    pub is_retired: AtomicBool,
    /// Whether no frame may go on in it either.
    pub is_invalid: AtomicBool,
    /// A weak root of the object that its frozen frames refer to. That object keeps its classes loaded.
    pub anchor: OnceLock<Global>,
}

impl Code {
    pub fn may_have_frozen_frames(&self) -> bool {
        self.anchor.get().is_some_and(|anchor| anchor.get().is_some())
    }

    pub fn describe(&self) -> CodeDescription {
        let place = |descriptor: &PcDescriptor| {
            let frames = self.frames.frames_at(descriptor.position).map(|at| (self.methods[at.method], at.bci));
            (self.memory.start + descriptor.offset as usize, frames.collect())
        };
        let places = self.frames.descriptors.iter().map(place).collect();
        CodeDescription { method: self.request.method, addresses: self.memory.clone(), places }
    }

    /// HotSpot's number for its kind of code.
    pub fn level(&self) -> u32 {
        self.request.level(self.profiles)
    }
}

impl Request {
    /// HotSpot's number for the tier of the code, which `profiles` or not.
    pub fn level(self, profiles: bool) -> u32 {
        match (self.tier, profiles) {
            (Tier::Optimized, _) => 4,
            (_, true) => 3,
            _ => 1,
        }
    }
}
