//! Installed machine code, and the request that led to it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32};

use cranelift_entity::{PrimaryMap, SecondaryMap};
use davit_gc::Root;
use davit_ir::build::LoopEntry;
use davit_ir::{ClassId, MethodId, ObjectId, SiteId};
use davit_ir_lowering::code::FrameTables;
use davit_loader::{KlassRef, MethodRef};

use crate::assumptions::Assumption;
use crate::sites::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    Interpreter,
    Baseline,
    Optimized,
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Interpreter => "interpreter",
            Self::Baseline => "baseline",
            Self::Optimized => "optimizing",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub method: MethodRef,
    pub tier: Tier,
    pub loop_entry: Option<LoopEntry>,
}

/// A heap constant. Its root belongs to the class that it came from, so code keeps no class from being unloaded.
#[derive(Clone, Copy)]
pub struct HeapConstant {
    pub root: Root,
    pub owner: KlassRef,
}

/// A reference to it is `'static` by courtesy: it is good while a frame runs the code, or the ledger lists it.
pub struct Code {
    /// Its number in the compilation log.
    pub id: u32,
    pub request: Request,
    /// Whether it counts, so that the method can move on to the optimizing tier.
    pub profiles: bool,
    pub memory: Range<usize>,
    /// The number of SSA nodes that it was made from.
    pub nodes: u32,
    pub frames: FrameTables,
    pub methods: PrimaryMap<MethodId, MethodRef>,
    pub classes: PrimaryMap<ClassId, KlassRef>,
    pub objects: SecondaryMap<ObjectId, Option<HeapConstant>>,
    pub sites: PrimaryMap<SiteId, Site>,
    /// The code goes when any of these does.
    pub unloadable: Vec<KlassRef>,
    pub assumptions: Vec<Assumption>,
    /// How often it has needed the interpreter's or the runtime's help where better code would not.
    pub exits: AtomicU32,
    /// Whether no new frame enters it.
    pub is_retired: AtomicBool,
}

impl Code {
    /// HotSpot's number for its kind of code.
    pub fn level(&self) -> u32 {
        match (self.request.tier, self.profiles) {
            (Tier::Optimized, _) => 4,
            (_, true) => 3,
            _ => 1,
        }
    }
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        for constant in self.objects.values().flatten() {
            // SAFETY: the root was added for this code alone, and code is dropped before the classes that it names.
            unsafe { constant.owner.roots().remove(constant.root) };
        }
    }
}
