//! Orders the blocks so that the most frequent edges fall through (Pettis and Hansen, PLDI 1990).

use cranelift_entity::SecondaryMap;

use super::{Blocks, ENTRY, Exit, Label};

/// A jump that falls through saves an instruction as well as a taken branch. This moves a loop's test to its end.
const JUMP_WEIGHT: f32 = 2.0;

/// How often a branch goes to each of its targets.
fn split(blocks: &Blocks, frequency: f32, targets: [Label; 2]) -> [f32; 2] {
    let own =
        |label: Label| blocks[label].frequency.filter(|_| blocks[label].predecessors == 1 || blocks[label].is_cold);
    match targets.map(own) {
        [Some(taken), Some(next)] => [taken, next],
        [Some(taken), None] => [taken, frequency - taken],
        [None, Some(next)] => [frequency - next, next],
        [None, None] => [frequency / 2.0; 2],
    }
}

/// The edges that could fall through, the most rewarding first.
fn edges(blocks: &Blocks) -> Vec<(f32, Label, Label)> {
    let (mut edges, mut inherited) = (Vec::with_capacity(2 * blocks.len()), SecondaryMap::new());
    for (label, block) in blocks {
        let frequency = block.frequency.unwrap_or(inherited[label]);
        match block.exit {
            Exit::Jump(target) => edges.push((JUMP_WEIGHT * frequency, label, target)),
            Exit::Branch(_, targets) => {
                // A check's cold side is never next, so its other one would need a jump.
                let is_check = targets.iter().any(|&target| blocks[target].is_cold);
                // Of two that are as frequent, the one that Cranelift has put next stays there.
                for (target, share) in targets.into_iter().zip(split(blocks, frequency, targets)).rev() {
                    inherited[target] = share;
                    edges.push((if is_check { JUMP_WEIGHT * share } else { share }, label, target));
                }
            }
            Exit::None | Exit::Table(_) => {}
        }
    }
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));
    edges
}

pub(super) fn run(blocks: &Blocks) -> Vec<Label> {
    let (mut next, mut is_continuation) = (SecondaryMap::<_, Option<Label>>::new(), SecondaryMap::<_, bool>::new());
    // For the first block of a chain, the last, and the other way round.
    let mut other_end: cranelift_entity::PrimaryMap<Label, Label> = blocks.keys().collect();
    for (_, from, to) in edges(blocks) {
        let are_free = next[from].is_none() && !is_continuation[to] && to != ENTRY && other_end[from] != to;
        if are_free && blocks[from].is_cold == blocks[to].is_cold {
            (next[from], is_continuation[to]) = (Some(to), true);
            let (first, last) = (other_end[from], other_end[to]);
            (other_end[first], other_end[last]) = (last, first);
        }
    }
    let chain = |first| std::iter::successors(Some(first), |&label| next[label]);
    let mut firsts: Vec<_> =
        blocks.keys().filter(|&label| !is_continuation[label] && blocks[label].predecessors > 0).collect();
    firsts.sort_by_cached_key(|&first| (first != ENTRY, blocks[first].is_cold, chain(first).min()));
    firsts.into_iter().flat_map(chain).collect()
}
