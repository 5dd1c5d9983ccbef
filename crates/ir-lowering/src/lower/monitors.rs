//! Locking. The inline paths count a biased lock with a plain store, and take, count and release a thin one with a
//! compare-and-swap; the runtime does the rest. They touch only the Mark Word's low half, which has the lock bits.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};
use davit_ir::{Node, Value};
use davit_layout::mark::{LOCK_MASK, ONE_HOLD, RECURSION, SHALLOW_LOCK_MASK};
use davit_layout::{klass, object, thread};
use smallvec::smallvec;

use super::Lowering;
use crate::code::Helper;

const _: () = assert!(object::MARK_OFFSET == 0, "an object's address is that of its Mark Word");

impl Lowering<'_> {
    /// Not zero if `word` differs under `mask` from the thread's bits at `offset`.
    fn differs(&mut self, word: clif::Value, offset: u32, mask: u64) -> clif::Value {
        let bits = self.load_thread(I32, offset);
        let difference = self.ins().bxor(word, bits);
        self.ins().band_imm_s(difference, mask as i64)
    }

    /// Stores `new` if `tested` shows the thread's bias, and otherwise runs `unbiased`.
    fn unless_biased(
        &mut self,
        object: clif::Value,
        [tested, new]: [clif::Value; 2],
        unbiased: impl FnOnce(&mut Self),
    ) {
        let is_cold = self.cursor.func.layout.is_cold(self.current_block());
        let (other, done) = (self.new_block(is_cold), self.new_block(is_cold));
        let is_unbiased = self.differs(tested, thread::BIAS_BITS_OFFSET, SHALLOW_LOCK_MASK);
        self.leave_if(is_unbiased, other);
        self.store(new, object, object::MARK_OFFSET);
        self.jump(done, &[]);
        self.switch_to(other);
        unbiased(self);
        self.jump(done, &[]);
        self.switch_to(done);
    }

    fn swap_or_leave(&mut self, object: clif::Value, expected: clif::Value, new: clif::Value, slow: clif::Block) {
        let found = self.ins().atomic_cas(MemFlagsData::trusted(), object, expected, new);
        let failed = self.ins().icmp(IntCC::NotEqual, found, expected);
        self.leave_if(failed, slow);
    }

    /// The lock bits of an object that the thread has just found unlocked and taken.
    fn first_lock_bits(&mut self, object: clif::Value) -> clif::Value {
        let class = self.load(I32, object, object::KLASS_OFFSET);
        let class = self.expand(class);
        let revocations = self.load(I8, class, klass::REVOCATIONS_OFFSET);
        let may_bias = self.ins().icmp_imm_u(IntCC::UnsignedLessThan, revocations, i64::from(klass::MAX_REVOCATIONS));
        let [preferred, thin] =
            [thread::FIRST_LOCK_BITS_OFFSET, thread::THIN_LOCK_BITS_OFFSET].map(|offset| self.load_thread(I32, offset));
        self.ins().select(may_bias, preferred, thin)
    }

    pub(super) fn lock(&mut self, node: &Node) {
        let (object, slow) = (self.get(node.args[0]), self.new_block(true));
        let word = self.load(I32, object, object::MARK_OFFSET);
        let deeper = self.ins().iadd_imm_s(word, ONE_HOLD as i64);
        self.unless_biased(object, [word, deeper], |this| {
            let (unlocked, bits) = (this.ins().band_imm_s(word, !LOCK_MASK as i64), this.first_lock_bits(object));
            let taken = this.ins().bor(unlocked, bits);
            let is_first = this.differs(word, thread::THIN_LOCK_BITS_OFFSET, SHALLOW_LOCK_MASK);
            let (expected, new) =
                (this.ins().select(is_first, unlocked, word), this.ins().select(is_first, taken, deeper));
            this.swap_or_leave(object, expected, new, slow);
        });
        self.join_slow_path(node, slow, Helper::Lock, |_| smallvec![object], None);
    }

    pub(super) fn unlock(&mut self, object: Value) {
        let object = self.get(object);
        if self.cursor.func.layout.is_cold(self.current_block()) {
            self.call_quietly(Helper::Unlock, &[object]);
            return;
        }
        let (slow, word) = (self.new_block(true), self.load(I32, object, object::MARK_OFFSET));
        // With no hold to take away, this borrows from the bits that are tested.
        let shallower = self.ins().iadd_imm_s(word, -(ONE_HOLD as i64));
        self.unless_biased(object, [shallower, shallower], |this| {
            let is_unusual = this.differs(word, thread::THIN_LOCK_BITS_OFFSET, LOCK_MASK & !RECURSION.mask());
            this.leave_if(is_unusual, slow);
            let [recursion, unlocked] =
                [RECURSION.mask(), !LOCK_MASK].map(|mask| this.ins().band_imm_s(word, mask as i64));
            let new = this.ins().select(recursion, shallower, unlocked);
            this.swap_or_leave(object, word, new, slow);
        });
        let done = self.current_block();
        self.switch_to(slow);
        self.call_quietly(Helper::Unlock, &[object]);
        self.jump(done, &[]);
        self.switch_to(done);
    }
}
