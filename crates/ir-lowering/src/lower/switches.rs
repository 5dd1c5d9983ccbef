//! Switches, as a binary search whose leaves are jump tables or single comparisons.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use davit_ir::{Block, Value};

use super::Lowering;

/// Up to this many cases are tested one by one.
const FEW: usize = 3;
/// A table may have this many entries for each case.
const SPARSENESS: i64 = 6;

type Case = (i32, clif::Block);

impl Lowering<'_> {
    pub(super) fn switch(&mut self, value: Value, cases: &[(i32, u32)], targets: &[Block]) {
        let key = self.get(value);
        let blocks: Vec<_> = targets.iter().map(|&target| self.leave_by_branch(target)).collect();
        let cases: Vec<_> = cases.iter().map(|&(key, target)| (key, blocks[target as usize])).collect();
        self.search(key, &cases, blocks[0]);
    }

    fn search(&mut self, key: clif::Value, cases: &[Case], default: clif::Block) {
        if cases.len() <= FEW {
            for &(case, target) in cases {
                let matches = self.ins().icmp_imm_s(IntCC::Equal, key, i64::from(case));
                self.leave_if(matches, target);
            }
            return self.jump(default, &[]);
        }
        let (low, high) = (i64::from(cases[0].0), i64::from(cases[cases.len() - 1].0));
        if high - low < SPARSENESS * cases.len() as i64 {
            // A few more entries save the subtraction.
            return self.look_up(key, if (0..8).contains(&low) { 0 } else { low }, cases, default);
        }
        let (lower, upper) = cases.split_at(cases.len() / 2);
        let (is_upper, upper_block) =
            (self.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, key, i64::from(upper[0].0)), self.new_block(false));
        self.leave_if(is_upper, upper_block);
        self.search(key, lower, default);
        self.switch_to(upper_block);
        self.search(key, upper, default);
    }

    fn look_up(&mut self, key: clif::Value, first: i64, cases: &[Case], default: clif::Block) {
        let index = if first == 0 { key } else { self.ins().iadd_imm_s(key, -first) };
        let function = &mut *self.cursor.func;
        let mut entries = Vec::new();
        for &(case, target) in cases {
            entries.resize((i64::from(case) - first) as usize, default);
            entries.push(target);
        }
        let calls: Vec<_> = entries.into_iter().map(|block| function.dfg.block_call(block, &[])).collect();
        let default = function.dfg.block_call(default, &[]);
        let table = function.create_jump_table(clif::JumpTableData::new(default, &calls));
        self.ins().br_table(index, table);
    }
}
