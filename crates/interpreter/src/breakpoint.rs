//! Puts a breakpoint in place of an instruction's op, and takes it out again.

use std::sync::atomic::Ordering::Relaxed;

use davit_classfile::bytecode::instructions;
use davit_runtime::debugging::Location;
use davit_runtime::{World, profile};

use crate::op::{Op, op_in};

pub fn set(_: &World, Location { method, bci }: Location, is_set: bool) {
    // SAFETY: a method has a cell for each byte of its code.
    let cells = unsafe { std::slice::from_raw_parts(profile::prepare(&method), method.bytecode().len()) };
    for (start, _) in instructions(method.bytecode()) {
        let cell = &cells[start as usize];
        let index = (cell.load(Relaxed) >> 16) as u16;
        let first_cell = match (start == bci, is_set) {
            (true, true) => Op::Breakpoint.with(0),
            (true, false) => Op::Untranslated.with(0),
            // A fused run would pass over the breakpoint.
            (false, _) => op_in(cell).with(index),
        };
        cell.store(first_cell, Relaxed);
    }
}
