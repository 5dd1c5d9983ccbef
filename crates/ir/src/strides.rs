//! How far integers and addresses move from one iteration of a loop to the next.

use crate::op::{Binary, Location, Op, Unary, basic_type};
use crate::{Block, Graph, Node, Value};

/// How many operations deep the search goes.
const DEPTH: u32 = 8;

/// The values of one loop that has one latch.
#[derive(Clone, Copy)]
pub struct Strides<'a> {
    pub graph: &'a Graph,
    /// The header first, and the latch last.
    pub blocks: &'a [Block],
}

impl Strides<'_> {
    pub fn is_invariant(self, value: Value) -> bool {
        let node = &self.graph[value];
        node.op.is_floating() || !self.blocks.contains(&node.block)
    }

    /// What the latch passes to a parameter of the header.
    pub fn update_of(self, param: Value) -> Option<Value> {
        let index = self.graph[self.blocks[0]].params.iter().position(|&own| own == param)?;
        Some(self.graph[*self.blocks.last()?].terminator.uses()[index])
    }

    /// The constant that each iteration adds to a value, as long as no `int` that it widens wraps around.
    pub fn of(self, value: Value) -> Option<i64> {
        self.search(value, DEPTH)
    }

    /// The same for the address of a load or a store, in bytes.
    pub fn of_address(self, node: &Node) -> Option<i64> {
        let access = node.op.access().filter(|_| self.is_invariant(node.args[0]))?;
        match access.location {
            Location::Element | Location::Indexed { .. } => {
                self.of(node.args[1])?.checked_mul(basic_type(access.element).size().into())
            }
            Location::Raw | Location::RawData => self.of(node.args[1]),
            Location::Field { .. } | Location::Part => None,
        }
    }

    fn search(self, value: Value, depth: u32) -> Option<i64> {
        let (node, depth) = (&self.graph[value], depth.checked_sub(1)?);
        let arg = |index: usize| self.search(node.args[index], depth);
        let constant = |node: &Node| self.graph.as_integer(node.args[1]);
        match node.op {
            _ if !node.ty.is_integer() => None,
            _ if self.is_invariant(value) => Some(0),
            Op::Parameter => {
                let update = &self.graph[self.update_of(value)?];
                (update.op == Op::Binary(Binary::Add) && update.args[0] == value).then(|| constant(update))?
            }
            Op::Binary(Binary::Add) => arg(0)?.checked_add(arg(1)?),
            Op::Binary(Binary::Sub) => arg(0)?.checked_sub(arg(1)?),
            Op::Binary(Binary::Mul) => arg(0)?.checked_mul(constant(node)?),
            Op::Binary(Binary::Shl) => {
                arg(0)?.checked_mul(1 << constant(node).filter(|count| (0..31).contains(count))?)
            }
            Op::Unary(Unary::Negate) => arg(0)?.checked_neg(),
            Op::Unary(Unary::Convert | Unary::ZeroExtend) => arg(0),
            _ => None,
        }
    }
}
