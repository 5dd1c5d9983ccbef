//! Locking. The inline paths count a biased lock with a plain store, and take, count and release a thin one with a
//! compare-and-swap. Optimized code also takes and releases an inflated one that way; the runtime does the rest. They
//! touch only the Mark Word's low half, which has the lock bits.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};
use davit_ir::{Node, Value};
use davit_layout::mark::{LOCK_MASK, LockState, ONE_HOLD, OWNER, RECURSION, SHALLOW_LOCK_MASK, STATE};
use davit_layout::{klass, monitor, object, thread};
use smallvec::smallvec;

use super::Lowering;
use crate::code::{Helper, Symbol};

const _: () = assert!(object::MARK_OFFSET == 0, "an object's address is that of its Mark Word");
const _: () = assert!(monitor::LOCK_OFFSET == 0, "a monitor's address is that of its lock");

/// The share of locks that are taken to have no bias.
const UNBIASED_SHARE: f32 = 0.2;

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
        let (other, done) = (self.block_with_share(is_cold, UNBIASED_SHARE), self.new_block(is_cold));
        let is_unbiased = self.differs(tested, thread::BIAS_BITS_OFFSET, SHALLOW_LOCK_MASK);
        self.leave_if(is_unbiased, other);
        self.store(new, object, object::MARK_OFFSET);
        self.jump(done, &[]);
        self.switch_to(other);
        unbiased(self);
        self.jump(done, &[]);
        self.switch_to(done);
    }

    /// Runs `inflated` on the object's monitor if `word` names one, and otherwise `thin`, which must cope with both.
    fn by_inflation(
        &mut self,
        word: clif::Value,
        inflated: impl FnOnce(&mut Self, clif::Value),
        thin: impl FnOnce(&mut Self),
    ) {
        if self.options.counts_invocations || self.cursor.func.layout.is_cold(self.current_block()) {
            return thin(self);
        }
        let (inflated_path, done) = (self.new_block(true), self.new_block(false));
        let state = self.ins().band_imm_s(word, STATE.mask() as i64);
        let is_inflated = self.ins().icmp_imm_u(IntCC::Equal, state, LockState::Inflated as i64);
        self.leave_if(is_inflated, inflated_path);
        thin(self);
        self.jump(done, &[]);
        self.switch_to(inflated_path);
        let offset = self.ins().band_imm_s(word, OWNER.mask() as i64);
        let (table, offset) = (self.symbol(Symbol::MonitorTable), self.ins().uextend(super::WORD, offset));
        // The address depends on the word, so even a weakly ordered CPU sees the monitor as its inflater left it.
        let monitor = self.ins().iadd(table, offset);
        inflated(self, monitor);
        self.jump(done, &[]);
        self.switch_to(done);
    }

    /// What a monitor's lock holds when it is free, and when this thread has it and nobody is to be woken.
    fn free_and_own(&mut self) -> [clif::Value; 2] {
        [self.ins().iconst(I32, 0), self.load_thread(I32, thread::THIN_LOCK_BITS_OFFSET)]
    }

    fn swap_or_leave(&mut self, object: clif::Value, expected: clif::Value, new: clif::Value, slow: clif::Block) {
        let found = self.ins().atomic_cas(MemFlagsData::trusted(), object, expected, new);
        let failed = self.ins().icmp(IntCC::NotEqual, found, expected);
        self.leave_if(failed, slow);
    }

    /// The lock bits of an object that the thread has just found unlocked and taken.
    fn first_lock_bits(&mut self, object: clif::Value) -> clif::Value {
        let class = self.load(I32, object, object::KLASS_OFFSET);
        let class = self.decompress_klass(class);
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
        let inflated = |this: &mut Self, monitor| {
            let [free, own] = this.free_and_own();
            this.swap_or_leave(monitor, free, own, slow);
        };
        let thin = |this: &mut Self| {
            let (unlocked, bits) = (this.ins().band_imm_s(word, !LOCK_MASK as i64), this.first_lock_bits(object));
            let taken = this.ins().bor(unlocked, bits);
            let is_first = this.differs(word, thread::THIN_LOCK_BITS_OFFSET, SHALLOW_LOCK_MASK);
            let (expected, new) =
                (this.ins().select(is_first, unlocked, word), this.ins().select(is_first, taken, deeper));
            this.swap_or_leave(object, expected, new, slow);
        };
        self.unless_biased(object, [word, deeper], |this| this.by_inflation(word, inflated, thin));
        self.join_slow_path(node, slow, Helper::Lock, |_| smallvec![object], None);
    }

    pub(super) fn unlock(&mut self, locked: Value) {
        let object = self.get(locked);
        if self.cursor.func.layout.is_cold(self.current_block()) {
            self.call_without_safepoint(Helper::Unlock, &[object]);
            return;
        }
        let (slow, word) = (self.new_block(true), self.load(I32, object, object::MARK_OFFSET));
        // With no hold to take away, this borrows from the bits that are tested.
        let shallower = self.ins().iadd_imm_s(word, -(ONE_HOLD as i64));
        let inflated = |this: &mut Self, monitor| {
            let recursion = this.load(I32, monitor, monitor::RECURSION_OFFSET);
            this.leave_if(recursion, slow);
            let [free, own] = this.free_and_own();
            this.swap_or_leave(monitor, own, free, slow);
        };
        let thin = |this: &mut Self| {
            let is_unusual = this.differs(word, thread::THIN_LOCK_BITS_OFFSET, LOCK_MASK & !RECURSION.mask());
            this.leave_if(is_unusual, slow);
            let [recursion, unlocked] =
                [RECURSION.mask(), !LOCK_MASK].map(|mask| this.ins().band_imm_s(word, mask as i64));
            let new = this.ins().select(recursion, shallower, unlocked);
            this.swap_or_leave(object, word, new, slow);
        };
        self.unless_biased(object, [shallower, shallower], |this| this.by_inflation(word, inflated, thin));
        let done = self.current_block();
        self.switch_to(slow);
        self.call_without_safepoint(Helper::Unlock, &[object]);
        self.jump(done, &[]);
        self.switch_to(done);
    }
}
