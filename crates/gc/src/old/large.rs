//! Large objects, which are made among the old ones and still can die young.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use davit_layout::ObjRef;
use parking_lot::Mutex;

use crate::object::{self, Fields};

/// A large object that young collections free unless they reach it. They never copy it, and a cycle ignores it.
///
/// One that holds references is tenured when it first survives, and an array of primitives when it is old enough.
pub struct YoungLarge {
    pub addresses: Range<usize>,
    pub age: u32,
    /// False while it is being zeroed, when nothing refers to it and it has no header.
    pub is_ready: bool,
    /// Whether the collection under way has reached it.
    pub is_reached: AtomicBool,
    /// Its fields in dirty cards, which that collection scans only if it does.
    pub written: Mutex<Vec<Fields>>,
}

impl YoungLarge {
    pub fn new(addresses: Range<usize>) -> Self {
        Self { addresses, age: 0, is_ready: false, is_reached: false.into(), written: Mutex::default() }
    }

    pub fn object(&self) -> ObjRef {
        object::at(self.addresses.start)
    }

    /// The entry of `object`, in a list that is in address order.
    pub fn find(all: &[Self], object: ObjRef) -> &Self {
        &all[all.partition_point(|large| large.addresses.start < object.address())]
    }
}
