//! Copies between arrays: by a routine, or with AVX-512 by one masked load and store if the elements are few.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use davit_ir::op::{Access, Location, Op, basic_type};
use davit_ir::{Element, Value, range_of};

use super::{Lowering, WORD};
use crate::code::{Routine, Symbol};

/// The most that a masked access moves.
const MASKED_BYTES: i64 = 32;
/// The share of copies that are taken to be that short.
const MASKED_SHARE: f32 = 0.6;

/// Cranelift has no masked access. It is given a store of the mask to the address, which the peephole pass replaces.
#[derive(Clone, Copy)]
pub struct MaskedAccess {
    pub is_store: bool,
    /// The size of an element, as a power of two.
    pub size_shift: u32,
}

impl Lowering<'_> {
    pub(super) fn copy_elements(&mut self, element: Element, args: &[Value]) {
        let may_mask = element != Element::Reference && self.options.runs_peephole && self.target.has_avx512();
        let most = MASKED_BYTES >> basic_type(element).size_shift();
        let counts = range_of(self.graph, args[4]);
        if !may_mask || *counts.start() > most {
            self.copy_by_routine(element, args);
        } else if *counts.end() <= most {
            self.copy_masked(element, args);
        } else {
            self.copy_either_way(element, args, most);
        }
    }

    fn copy_either_way(&mut self, element: Element, args: &[Value], most: i64) {
        // What one path loaded from its slot would not be there on the other.
        let graph = self.graph;
        for &arg in args.iter().filter(|&&arg| !matches!(graph[arg].op, Op::Constant(_))) {
            self.get(arg);
        }
        let count = self.get(args[4]);
        let is_long = self.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, count, most);
        let [short, long, done] = [MASKED_SHARE, 1.0 - MASKED_SHARE, 1.0].map(|it| self.block_with_share(false, it));
        self.ins().brif(is_long, long, &[], short, &[]);
        self.switch_to(short);
        self.copy_masked(element, args);
        self.jump(done, &[]);
        self.switch_to(long);
        self.copy_by_routine(element, args);
        self.jump(done, &[]);
        self.switch_to(done);
    }

    fn copied_addresses(&mut self, element: Element, args: &[Value]) -> [(clif::Value, i32); 2] {
        [&args[..2], &args[2..4]].map(|start| self.address(Access { location: Location::Element, element }, start))
    }

    fn copy_masked(&mut self, element: Element, args: &[Value]) {
        let addresses = self.copied_addresses(element, args);
        // Cranelift makes one `bzhi` of this.
        let (count, one, ones) = (self.word(args[4], true), self.integer(WORD, 1), self.integer(WORD, -1));
        let beyond = self.ins().ishl(one, count);
        let below = self.ins().isub(beyond, one);
        let mask = self.ins().band(ones, below);
        let size_shift = basic_type(element).size_shift();
        for ((address, displacement), is_store) in addresses.into_iter().zip([false, true]) {
            self.set_apart(
                |location| location.masked = Some(MaskedAccess { is_store, size_shift }),
                |this| this.ins().istore32(clif::MemFlagsData::new().with_notrap(), mask, address, displacement),
            );
        }
    }

    fn copy_by_routine(&mut self, element: Element, args: &[Value]) {
        let [source, target] = self.copied_addresses(element, args).map(|address| self.whole_address(address));
        let count = self.word(args[4], true);
        let bytes = match basic_type(element).size_shift() {
            0 => count,
            shift => self.ins().ishl_imm_u(count, i64::from(shift)),
        };
        let routine = match element {
            Element::Reference => return self.copy_references(target, source, bytes),
            Element::Boolean | Element::Byte => Routine::MoveBytes,
            _ => Routine::MoveElements,
        };
        self.call_on_words(Symbol::Routine(routine), &[target, source, bytes]);
    }
}
