//! Which locals have been assigned a value of one kind on every path, and so can be shown to a debugger.

use davit_classfile::bytecode::{Instruction, decode};

use super::flow::Flow;
use crate::Kind;
use crate::environment::{Body, MethodInfo};

/// By local. The second slot of a wide value has no kind. It is empty for a block that cannot be reached.
pub type Kinds = Vec<Option<Kind>>;

fn assign(kinds: &mut Kinds, local: usize, kind: Kind) {
    if local > 0 && kinds[local - 1].is_some_and(|before| before.slots() == 2) {
        kinds[local - 1] = None;
    }
    kinds[local..local + kind.slots()].fill(None);
    kinds[local] = Some(kind);
}

pub fn at_block_starts(flow: &Flow, body: &Body, info: &MethodInfo) -> Vec<Kinds> {
    let (mut entry, mut local) = (vec![None; body.max_locals.into()], 0);
    for kind in info.parameters.iter().map(|parameter| parameter.element.kind()) {
        assign(&mut entry, local, kind);
        local += kind.slots();
    }
    let mut analysis = Analysis { starts: vec![None; flow.blocks.len()], pending: Vec::new() };
    analysis.merge(&[0], &entry);
    while let Some(index) = analysis.pending.pop() {
        let block = &flow.blocks[index];
        let mut kinds = analysis.starts[index].clone().expect("a pending block has been reached");
        analysis.merge(&block.handlers, &kinds);
        let mut bci = block.start;
        while bci <= block.last {
            let (instruction, next) = decode(&body.code, bci).expect("the code is verified");
            if let Instruction::Store(kind, local) = instruction {
                assign(&mut kinds, local.into(), kind);
                // A handler sees a store only if it covers the next instruction too.
                if bci != block.last {
                    analysis.merge(&block.handlers, &kinds);
                }
            }
            bci = next;
        }
        analysis.merge(&block.successors, &kinds);
    }
    analysis.starts.into_iter().map(Option::unwrap_or_default).collect()
}

struct Analysis {
    starts: Vec<Option<Kinds>>,
    pending: Vec<usize>,
}

impl Analysis {
    fn merge(&mut self, blocks: &[usize], incoming: &Kinds) {
        for &block in blocks {
            let mut has_changed = self.starts[block].is_none();
            for (known, incoming) in self.starts[block].get_or_insert_with(|| incoming.clone()).iter_mut().zip(incoming)
            {
                if known.is_some() && known != incoming {
                    (*known, has_changed) = (None, true);
                }
            }
            if has_changed {
                self.pending.push(block);
            }
        }
    }
}
