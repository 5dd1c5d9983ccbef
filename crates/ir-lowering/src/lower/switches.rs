//! Switches, as a search, balanced by the profile, whose leaves are jump tables or single comparisons.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use davit_ir::{Block, Value};

use super::Lowering;

/// Up to this many cases are tested one by one.
const FEW: usize = 3;
/// A table may have this many entries for each case.
const SPARSENESS: i64 = 6;
/// A table's jump takes about as long as this many comparisons.
const TABLE_COST: f32 = 3.5;

#[derive(Clone, Copy)]
struct Case {
    key: i32,
    target: clif::Block,
    frequency: f32,
}

fn frequency_of(cases: &[Case]) -> f32 {
    cases.iter().map(|case| case.frequency).sum()
}

/// Where to split two or more cases so that both parts run about as often.
fn middle(cases: &[Case]) -> usize {
    let (half, mut below) = (frequency_of(cases) / 2.0, 0.0);
    let mut split = cases.len();
    for (index, case) in cases.iter().enumerate() {
        below += case.frequency;
        if below - case.frequency / 2.0 >= half {
            split = index;
            break;
        }
    }
    // Neither part is tiny, which bounds the depth of the search.
    let least = cases.len().div_ceil(8);
    split.clamp(least, cases.len() - least)
}

/// The comparisons that a search makes, each weighted by its frequency.
fn search_cost(cases: &[Case]) -> f32 {
    if cases.len() < 2 {
        return 0.0;
    }
    let (lower, upper) = cases.split_at(middle(cases));
    frequency_of(cases) + search_cost(lower) + search_cost(upper)
}

impl Lowering<'_> {
    pub(super) fn switch(&mut self, value: Value, cases: &[(i32, u32)], targets: &[Block]) {
        let key = self.get(value);
        let blocks: Vec<_> = targets.iter().map(|&target| self.leave_by_branch(target)).collect();
        let mut sharers = vec![0.0; targets.len()];
        for case in cases {
            sharers[case.1 as usize] += 1.0;
        }
        let case = |&(key, arm): &(i32, u32)| {
            let arm = arm as usize;
            Case { key, target: blocks[arm], frequency: self.graph[targets[arm]].frequency / sharers[arm] }
        };
        let cases: Vec<_> = cases.iter().map(case).collect();
        self.search(key, [i32::MIN, i32::MAX], &cases, blocks[0]);
    }

    /// `key` is known to lie from `least` to `most`.
    fn search(&mut self, key: clif::Value, [least, most]: [i32; 2], cases: &[Case], default: clif::Block) {
        let is_full = i64::from(most) - i64::from(least) < cases.len() as i64;
        if cases.len() <= FEW {
            let mut cases = cases.to_vec();
            cases.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
            // If the cases cover the whole range, the last needs no test.
            let last = if is_full && let Some(case) = cases.pop() { case.target } else { default };
            for case in cases {
                let matches = self.ins().icmp_imm_s(IntCC::Equal, key, i64::from(case.key));
                self.leave_if(matches, case.target);
            }
            return self.jump(last, &[]);
        }
        let (low, high) = (i64::from(cases[0].key), i64::from(cases[cases.len() - 1].key));
        // The baseline tier always prefers a table, which is quicker to compile.
        let is_quicker = || self.options.counts_invocations || search_cost(cases) >= TABLE_COST * frequency_of(cases);
        if high - low < SPARSENESS * cases.len() as i64 && is_quicker() {
            // A few more entries save the subtraction.
            return self.look_up(key, if (0..8).contains(&low) { 0 } else { low }, cases, default);
        }
        let (lower, upper) = cases.split_at(middle(cases));
        let (pivot, upper_block) = (upper[0].key, self.new_block(false));
        let is_upper = self.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, key, i64::from(pivot));
        self.leave_if(is_upper, upper_block);
        self.search(key, [least, pivot - 1], lower, default);
        self.switch_to(upper_block);
        self.search(key, [pivot, most], upper, default);
    }

    fn look_up(&mut self, key: clif::Value, first: i64, cases: &[Case], default: clif::Block) {
        let index = if first == 0 { key } else { self.ins().iadd_imm_s(key, -first) };
        let function = &mut *self.cursor.func;
        let mut entries = Vec::new();
        for case in cases {
            entries.resize((i64::from(case.key) - first) as usize, default);
            entries.push(case.target);
        }
        let calls: Vec<_> = entries.into_iter().map(|block| function.dfg.block_call(block, &[])).collect();
        let default = function.dfg.block_call(default, &[]);
        let table = function.create_jump_table(clif::JumpTableData::new(default, &calls));
        self.ins().br_table(index, table);
    }
}
