//! The start of every Klass: what compiled code and the collector read.

use std::mem::offset_of;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32};

use crate::compression::{compress_metadata, decompress_metadata};
use crate::{BasicType, MethodHeader, RootCell};

/// How many of a class's superclasses, from `Object` down and counting itself, stand in its display.
pub const DISPLAY_DEPTH: usize = 8;

/// The compressed address of a Klass, as an object's header holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct NarrowKlass(pub u32);

impl NarrowKlass {
    #[inline]
    pub fn encode(klass: *const KlassHeader) -> Self {
        Self(compress_metadata(klass as usize))
    }

    #[inline]
    pub fn decode(self) -> *const KlassHeader {
        decompress_metadata(self.0) as *const KlassHeader
    }
}

/// How the collector finds an object's size and references.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Shape {
    Instance,
    /// A `java.lang.Class`, which holds the statics of the class that it mirrors.
    Mirror,
    /// A `java.lang.ClassLoader`, which keeps its classes alive.
    Loader,
    SoftReference,
    WeakReference,
    FinalReference,
    PhantomReference,
    ReferenceArray,
    PrimitiveArray,
}

/// The shapes from this one on are those of arrays.
pub const FIRST_ARRAY_SHAPE: u8 = Shape::ReferenceArray as u8;

/// `count` adjacent reference fields, the first at `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReferenceRun {
    pub offset: u32,
    pub count: u32,
}

/// The value of [`KlassHeader::state`] once the class is initialized. The loader defines the others.
pub const INITIALIZED: u8 = 0xff;

pub const MAX_REVOCATIONS: u8 = 32;

#[repr(C)]
pub struct KlassHeader {
    pub shape: Shape,
    /// The type of an array's elements; meaningless for other shapes.
    pub element_type: BasicType,
    pub state: AtomicU8,
    /// This class's index in the displays of its subtypes. Zero for `Object`, and for the types that stand in no
    /// display: interfaces, arrays of them, and classes that are too deep.
    pub display_index: u8,
    /// The bytes that an instance takes, with header and padding.
    pub instance_size: u32,
    /// The supertypes that have a display index, each at that index; the rest is zero.
    pub display: [NarrowKlass; DISPLAY_DEPTH],
    /// The component type of an array of references.
    pub element_klass: NarrowKlass,
    /// The [selector](crate::selector) that asks "is it a subtype of this?"; zero until one is needed.
    pub subtype_selector: AtomicU32,
    /// How often the bias of an instance's lock has been revoked. From [`MAX_REVOCATIONS`] on, none is biased.
    pub revocations: AtomicU8,
    /// Whether its `finalize` method does something.
    pub has_finalizer: bool,
    /// The methods that `invokevirtual` selects, by index. Set when the class is linked.
    pub vtable: AtomicPtr<*const MethodHeader>,
    /// The cell that holds the `java.lang.Class`.
    pub mirror: AtomicPtr<RootCell>,
    /// An instance's reference fields, inherited ones included. A `Reference`'s referent is left out.
    pub references: Box<[ReferenceRun]>,
    /// The static reference fields, as offsets into the mirror.
    pub static_references: ReferenceRun,
    /// The collector's root set that lives and dies with this class; null if the class is never unloaded.
    pub root_set: *const (),
}

pub const SHAPE_OFFSET: u32 = offset_of!(KlassHeader, shape) as u32;
pub const HAS_FINALIZER_OFFSET: u32 = offset_of!(KlassHeader, has_finalizer) as u32;
pub const DISPLAY_INDEX_OFFSET: u32 = offset_of!(KlassHeader, display_index) as u32;
pub const DISPLAY_OFFSET: u32 = offset_of!(KlassHeader, display) as u32;
pub const ELEMENT_KLASS_OFFSET: u32 = offset_of!(KlassHeader, element_klass) as u32;
pub const REVOCATIONS_OFFSET: u32 = offset_of!(KlassHeader, revocations) as u32;
pub const SUBTYPE_SELECTOR_OFFSET: u32 = offset_of!(KlassHeader, subtype_selector) as u32;
pub const VTABLE_OFFSET: u32 = offset_of!(KlassHeader, vtable) as u32;
pub const MIRROR_OFFSET: u32 = offset_of!(KlassHeader, mirror) as u32;
