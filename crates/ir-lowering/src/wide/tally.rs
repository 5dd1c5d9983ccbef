//! Finds the scalar to which a loop adds the number of lanes that are set in masks.

use davit_ir::Value;
use davit_ir::op::{Binary, Lanes, Op, Type, Unary, basic_type};
use davit_ir::strides::Strides;

pub struct Tally {
    pub param: Value,
    /// The logarithm of the size of the masks' lanes. The routine counts bytes.
    pub size_shift: u32,
    pub masks: Vec<[Value; 2]>,
    /// The scalar nodes that the routine stands in for.
    pub nodes: Vec<Value>,
}

impl Tally {
    pub fn of(strides: Strides, param: Value) -> Option<Self> {
        let (graph, mut sum) = (strides.graph, strides.update_of(param)?);
        let (mut masks, mut nodes) = (Vec::new(), Vec::new());
        while sum != param {
            let (Op::Binary(Binary::Add), &[earlier, mut count]) = (graph[sum].op, &graph[sum].args[..]) else {
                return None;
            };
            nodes.push(sum);
            if (graph[count].op, graph[count].ty) == (Op::Unary(Unary::Convert), Type::Long) {
                nodes.push(count);
                count = graph[count].args[0];
            }
            let bits = *graph[count].args.first().filter(|_| graph[count].op == Op::Unary(Unary::BitCount))?;
            let (Op::Lanes(Lanes::SignBits), &[low, high]) = (graph[bits].op, &graph[bits].args[..]) else {
                return None;
            };
            nodes.extend([count, bits]);
            masks.push([low, high]);
            sum = earlier;
        }
        masks.reverse();
        let Type::Vector(element) = graph[masks.first()?[0]].ty else { return None };
        let is_uniform = masks.iter().all(|mask| graph[mask[0]].ty == Type::Vector(element));
        is_uniform.then(|| Self { param, size_shift: basic_type(element).size_shift(), masks, nodes })
    }
}
