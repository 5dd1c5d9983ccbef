//! The start of every Method: its entry point and counters.
//!
//! Compiled code calls `entry(method, arguments...)`. Each argument and the result is one integer word, whatever its
//! Java type, so a call's machine signature depends only on how many arguments it has.

use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

#[derive(Default)]
#[repr(C)]
pub struct MethodHeader {
    /// What compiled code calls: the method's machine code, or else the stub that leads to the interpreter.
    pub entry: AtomicUsize,
    /// The method's [profile](crate::profile); null until it first runs.
    pub profile: AtomicPtr<AtomicU32>,
    /// Calls so far. Like all counters, it is updated without synchronization and may lose counts.
    pub invocations: AtomicU32,
    /// The tier policy is consulted when `invocations` reaches this.
    pub invocation_limit: AtomicU32,
    /// Backward branches taken so far.
    pub back_edges: AtomicU32,
    /// The tier policy is consulted when `back_edges` reaches this.
    pub back_edge_limit: AtomicU32,
    /// Whether `entry` is the method's own machine code, which the interpreter then calls too.
    pub is_compiled: AtomicBool,
    /// The loader's flags of what agents have done to the method. They and `current` fill what would be padding.
    pub history: AtomicU8,
    /// The compressed address of the method's newest version; zero unless its class has been redefined.
    pub current: AtomicU32,
}

pub const ENTRY_OFFSET: u32 = offset_of!(MethodHeader, entry) as u32;
pub const INVOCATIONS_OFFSET: u32 = offset_of!(MethodHeader, invocations) as u32;
pub const INVOCATION_LIMIT_OFFSET: u32 = offset_of!(MethodHeader, invocation_limit) as u32;
pub const BACK_EDGES_OFFSET: u32 = offset_of!(MethodHeader, back_edges) as u32;
pub const BACK_EDGE_LIMIT_OFFSET: u32 = offset_of!(MethodHeader, back_edge_limit) as u32;

/// The start of a site: an instruction that compiled code calls as it would a method.
#[derive(Default)]
#[repr(C)]
pub struct SiteHeader {
    pub entry: AtomicUsize,
    /// While a call has met only one class of receiver, that class in the low half and its compressed target in the
    /// high half. Such calls are passed on at once, and are not counted.
    pub only_target: AtomicU64,
    pub runs: AtomicU32,
}

const _: () = assert!(offset_of!(SiteHeader, entry) == ENTRY_OFFSET as usize);

pub const SITE_RUNS_OFFSET: u32 = offset_of!(SiteHeader, runs) as u32;
pub const SITE_ONLY_TARGET_OFFSET: u32 = offset_of!(SiteHeader, only_target) as u32;
