//! Which general registers, and whether the flags, are still to be read at each point.

use super::instruction::Registers;
use super::{Block, Blocks, Exit};

fn live_out(block: &Block, blocks: &Blocks) -> Registers {
    let own = if matches!(block.exit, Exit::Branch(..)) { Registers::FLAGS } else { Registers::NONE };
    block.exit.successors().iter().fold(own | Registers::RESERVED, |live, &next| live | blocks[next].live_in)
}

pub(super) fn run(blocks: &mut Blocks) {
    let summarize = |block: &Block| {
        let effects = block.instructions.iter().rev().map(|instruction| instruction.effects);
        effects.fold([Registers::NONE; 2], |[read, written], it| [(read - it.writes) | it.reads, written | it.writes])
    };
    let summaries: Vec<_> = blocks.values().map(summarize).collect();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (label, &[read, written]) in blocks.keys().zip(&summaries).rev() {
            let live_in = (live_out(&blocks[label], blocks) - written) | read | Registers::RESERVED;
            has_changed |= std::mem::replace(&mut blocks[label].live_in, live_in) != live_in;
        }
    }
    for label in blocks.keys() {
        let mut live = live_out(&blocks[label], blocks);
        for instruction in blocks[label].instructions.iter_mut().rev() {
            instruction.live_after = live;
            live = (live - instruction.effects.writes) | instruction.effects.reads | Registers::RESERVED;
        }
    }
}
