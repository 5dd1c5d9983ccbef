//! Finds the 128-bit values that are the low and the high half of one of 256 bits.
//!
//! Loads and stores pair only with the very next access, so none passes another.

use davit_ir::Value;
use davit_ir::op::{Lanes, Op, Type};
use davit_ir::strides::Strides;
use rustc_hash::FxHashMap;

use super::{Address, HALF_BYTES};

#[derive(Default)]
pub struct Pairs {
    pub high_of: FxHashMap<Value, Value>,
    pub low_of: FxHashMap<Value, Value>,
}

impl Pairs {
    fn add(&mut self, low: Value, high: Value) {
        self.high_of.insert(low, high);
        self.low_of.insert(high, low);
    }

    /// Any two invariant vectors can be joined before the loop. A scalar must be the same for both halves.
    pub fn are_halves(&self, strides: Strides, low: Value, high: Value) -> bool {
        if strides.is_invariant(low) {
            return strides.is_invariant(high) && (low == high || matches!(strides.graph[low].ty, Type::Vector(_)));
        }
        self.high_of.get(&low) == Some(&high)
    }

    fn do_the_same(&self, strides: Strides, low: Value, high: Value) -> bool {
        let (low, high) = (&strides.graph[low], &strides.graph[high]);
        let are_halves = |low: Value, high: Value| self.are_halves(strides, low, high);
        match low.op {
            _ if low.ty != high.ty => false,
            Op::Lanes(Lanes::Widen { is_upper, is_signed }) => {
                !is_upper && high.op == Op::Lanes(Lanes::Widen { is_upper: true, is_signed }) && low.args == high.args
            }
            _ if low.op != high.op => false,
            Op::Lanes(Lanes::Narrow) => [low, high].iter().all(|node| are_halves(node.args[0], node.args[1])),
            _ => low
                .args
                .iter()
                .zip(&high.args)
                .all(|(&low, &high)| strides.graph[low].ty == strides.graph[high].ty && are_halves(low, high)),
        }
    }
}

/// Pairs all of `nodes`, which are those of the loop that make or store vectors.
pub fn find(
    strides: Strides,
    carried: &[[Value; 2]],
    nodes: &[Value],
    addresses: &FxHashMap<Value, Address>,
) -> Option<Pairs> {
    let (graph, mut pairs) = (strides.graph, Pairs::default());
    for &[low, high] in carried {
        pairs.add(low, high);
    }
    for (index, &low) in nodes.iter().enumerate() {
        if pairs.low_of.contains_key(&low) {
            continue;
        }
        let mut later = nodes[index + 1..].iter().copied();
        let high = match addresses.get(&low) {
            Some(&Address { stream, displacement }) => {
                later.find(|high| addresses.contains_key(high)).filter(|&high| {
                    let is_next = addresses[&high] == Address { stream, displacement: displacement + HALF_BYTES };
                    let mut stored = graph[low].args[2..].iter().zip(&graph[high].args[2..]);
                    is_next && graph[low].ty == graph[high].ty && stored.all(|(&a, &b)| pairs.are_halves(strides, a, b))
                })
            }
            None => later.find(|&high| !pairs.low_of.contains_key(&high) && pairs.do_the_same(strides, low, high)),
        };
        pairs.add(low, high?);
    }
    Some(pairs)
}
