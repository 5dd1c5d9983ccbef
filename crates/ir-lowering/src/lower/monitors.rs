//! Locking. The inline path takes and releases a thin lock that is held once; the runtime does the rest.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};
use davit_ir::{Node, Value};
use davit_layout::{mark, object, thread};
use smallvec::smallvec;

use super::{Lowering, WORD};
use crate::code::Helper;

const _: () = assert!(object::MARK_OFFSET == 0, "an object's address is that of its Mark Word");

impl Lowering<'_> {
    /// Swaps the object's lock bits between none and this thread's, or leaves for `slow`.
    fn swap_lock_bits(&mut self, object: clif::Value, locks: bool, slow: clif::Block) {
        let word = self.load(WORD, object, object::MARK_OFFSET);
        let (unlocked, bits) = (
            self.ins().band_imm_s(word, !mark::LOCK_MASK as i64),
            self.load_thread(WORD, thread::THIN_LOCK_BITS_OFFSET),
        );
        let locked = self.ins().bor(unlocked, bits);
        let (expected, new) = if locks { (unlocked, locked) } else { (locked, unlocked) };
        let found = self.ins().atomic_cas(MemFlagsData::trusted(), object, expected, new);
        let failed = self.ins().icmp(IntCC::NotEqual, found, expected);
        self.leave_if(failed, slow);
    }

    pub(super) fn lock(&mut self, node: &Node) {
        let (object, slow) = (self.get(node.args[0]), self.new_block(true));
        self.swap_lock_bits(object, true, slow);
        self.join_slow_path(node, slow, Helper::Lock, |_| smallvec![object], None);
    }

    pub(super) fn unlock(&mut self, object: Value) {
        let (object, slow) = (self.get(object), self.new_block(true));
        self.swap_lock_bits(object, false, slow);
        let done = self.current_block();
        self.switch_to(slow);
        self.call_quietly(Helper::Unlock, &[object]);
        self.jump(done, &[]);
        self.switch_to(done);
    }
}
