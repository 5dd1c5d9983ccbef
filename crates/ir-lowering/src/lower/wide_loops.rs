//! Calls the routine that runs a [wide](crate::wide) loop, in place of the loop's body.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use davit_ir::Value;
use davit_layout::SMALLEST_PAGE;

use super::{Lowering, WORD, clif_type};
use crate::code::Symbol;
use crate::wide::{self, Address, Input, WideLoop};

/// A loop that makes fewer iterations does not pay for the call.
const MIN_TRIP_COUNT: f32 = 3.0;

impl Lowering<'_> {
    /// The loop that the current block heads, if it can and should run on 256 bits.
    pub(super) fn wide_loop(&self) -> Option<WideLoop> {
        let shape = self.loops.headed_by(self.block).filter(|_| self.target.has_wide_vectors())?;
        let is_long = self.graph[shape.header].frequency >= MIN_TRIP_COUNT * self.graph[shape.preheader].frequency;
        is_long.then(|| WideLoop::of(self.graph, shape, self.target.has_avx512()))?
    }

    fn wide_buffer(&mut self, size: u32) -> clif::Value {
        let function = &mut *self.cursor.func;
        let slot = *self.wide_buffer.get_or_insert_with(|| {
            function.create_sized_stack_slot(clif::StackSlotData::new(clif::StackSlotKind::ExplicitSlot, 0, 3))
        });
        function.sized_stack_slots[slot].size = function.sized_stack_slots[slot].size.max(size);
        self.ins().stack_addr(WORD, slot, 0)
    }

    fn trip_count(&mut self, wide_loop: &WideLoop) -> clif::Value {
        let [low, high] = wide_loop.bounds.map(|bound| {
            let bound = self.get(bound);
            self.ins().sextend(WORD, bound)
        });
        let (distance, zero) = (self.ins().isub(high, low), self.integer(WORD, 0));
        let distance = self.ins().smax(distance, zero);
        let rounded = self.ins().iadd_imm_s(distance, (1 << wide_loop.step_shift) - 1);
        self.ins().ushr_imm_u(rounded, i64::from(wide_loop.step_shift))
    }

    /// Adds a word to a scalar parameter of the loop.
    fn advance(&mut self, param: Value, amount: clif::Value) {
        let (start, amount) = (self.get(param), self.value_in_word(self.graph[param].ty, amount));
        let last = self.ins().iadd(start, amount);
        self.redefine(param, last);
    }

    /// Whether two accesses would overlap in part, were they twice as wide.
    fn are_near(&mut self, wide_loop: &WideLoop, starts: &[clif::Value], accesses: [Address; 2]) -> clif::Value {
        let [first, second] = accesses.map(|it| self.whole_address((starts[it.stream], it.displacement)));
        let gap = self.ins().isub(first, second);
        // Without bases they may be in two mappings of one file, which are a whole number of pages apart.
        let [first_base, second_base] = accesses.map(|it| self.get(wide_loop.streams[it.stream].base));
        let [whole, within_page] = [-1, SMALLEST_PAGE - 1].map(|mask| self.integer(WORD, mask));
        let has_base = self.ins().bor(first_base, second_base);
        let mask = self.ins().select(has_base, whole, within_page);
        let [ahead, behind] = [gap, self.ins().ineg(gap)].map(|distance| {
            let beyond = self.ins().iadd_imm_s(distance, -1);
            self.ins().band(beyond, mask)
        });
        let least = self.ins().umin(ahead, behind);
        self.ins().icmp_imm_u(IntCC::UnsignedLessThan, least, i64::from(2 * wide::VECTOR_BYTES - 1))
    }

    pub(super) fn run_wide_loop(&mut self, wide_loop: &WideLoop) {
        let (flags, buffer) = (MemFlagsData::new().with_notrap(), self.wide_buffer(wide::buffer_size(wide_loop)));
        for &value in &wide_loop.scalars {
            let result = self.lower_node(value, None).expect("a scalar has a value");
            self.define(value, result);
        }
        let mut starts = Vec::new();
        for (index, stream) in wide_loop.streams.iter().enumerate() {
            let address = self.address(stream.access, &[stream.base, stream.index]);
            let address = self.whole_address(address);
            self.store(address, buffer, wide::offset_of_stream(index));
            starts.push(address);
        }
        for (index, input) in wide_loop.inputs.iter().enumerate() {
            let halves = match *input {
                Input::Parts(parts) => parts.map(|part| self.get(part)),
                Input::Constant(bits) => [self.vector_constant(types::I8X16, bits); 2],
                Input::Count(count) => {
                    let count = self.word(count, true);
                    [self.ins().splat(types::I64X2, count); 2]
                }
            };
            for (half, bits) in halves.into_iter().enumerate() {
                self.ins().store(flags, bits, buffer, wide::offset_of_half(index, half));
            }
        }
        let trips = self.trip_count(wide_loop);
        let (end, routine) = (self.ins().imul_imm_s(trips, wide_loop.unit), self.out.routines.len() as u32);
        if let Some(doubling) = &wide_loop.doubling {
            let even_trips = self.ins().band_imm_s(trips, -2);
            let mut doubled_end = self.ins().imul_imm_s(even_trips, wide_loop.unit);
            for &accesses in &doubling.hazards {
                let (is_near, zero) = (self.are_near(wide_loop, &starts, accesses), self.integer(WORD, 0));
                doubled_end = self.ins().select(is_near, zero, doubled_end);
            }
            self.store(doubled_end, buffer, wide::DOUBLED_END_OFFSET);
        }
        self.out.routines.extend(&wide_loop.code);
        self.out.routines.resize(self.out.routines.len().next_multiple_of(wide::ALIGNMENT), wide::PADDING);
        let set_bytes = self.call_on_words(Symbol::Own(routine), &[buffer, end]);

        for &(counter, step) in &wide_loop.counters {
            let travelled = self.ins().imul_imm_s(trips, step);
            self.advance(counter, travelled);
        }
        if let Some(tally) = &wide_loop.tally {
            let set_lanes = self.ins().ushr_imm_u(set_bytes, i64::from(tally.size_shift));
            self.advance(tally.param, set_lanes);
        }
        for (index, parts) in wide_loop.carried.iter().enumerate() {
            for (half, &part) in parts.iter().enumerate() {
                let ty = clif_type(self.graph[part].ty);
                let last = self.ins().load(ty, flags, buffer, wide::offset_of_half(index, half));
                self.redefine(part, last);
            }
        }
        let exit = self.leave_by_branch(wide_loop.exit);
        self.jump(exit, &[]);
    }
}
