//! Makes plain allocations and loads of the objects of the vector API that escape analysis has left.

use davit_layout::object::ELEMENTS_OFFSET;

use super::Context;
use super::rewrite::{Outcome, Visitor, rewrite};
use crate::cfg::Cfg;
use crate::edit::Editor;
use crate::edit::vectors::{Species, Vector};
use crate::environment::Payload;
use crate::op::{Fence, Op, Type};
use crate::{Block, ClassId, Graph, Value};

struct Packing;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    let mut nodes = graph.blocks.values().flat_map(|block| &block.nodes);
    if !nodes.any(|&value| matches!(graph[value].op, Op::Pack(_) | Op::Unpack(..))) {
        return false;
    }
    rewrite(graph, context.env, &Cfg::new(graph), &mut Packing);
    true
}

fn payload_of(edit: &Editor, class: ClassId) -> Payload {
    edit.env.payload(class).expect("only such a class is packed")
}

fn pack(edit: &mut Editor, value: Value, class: ClassId) -> Value {
    let (payload, node) = (payload_of(edit, class), edit.graph[value].clone());
    let (length, start) =
        (edit.graph.int(payload.lanes.into()), edit.graph.integer(Type::Long, ELEMENTS_OFFSET.into()));
    let array = edit.append(Op::NewArray(payload.array), Type::Reference, &[length]);
    edit.store_lanes(payload, array, start, &Vector { species: Species::of(payload), parts: node.args });
    let object = edit.append(Op::New(class), Type::Reference, &[]);
    edit.append(Op::Store { access: payload.field, marks_card: true }, Type::Void, &[object, array]);
    edit.append(Op::Fence(Fence::StoreStore), Type::Void, &[]);
    for allocation in [array, object] {
        edit.graph[allocation].state.clone_from(&node.state);
    }
    object
}

impl Visitor for Packing {
    fn enter(&mut self, _: &mut Editor, _: &[Block]) {}

    fn node(&mut self, edit: &mut Editor, value: Value) -> Outcome {
        match edit.graph[value].op {
            Op::Pack(class) => Outcome::Replace(pack(edit, value, class)),
            Op::Unpack(class, index) => {
                let (payload, object) = (payload_of(edit, class), edit.graph[value].args[0]);
                let array = edit.append(Op::Load(payload.field), Type::Reference, &[object]);
                let start = edit.graph.integer(Type::Long, ELEMENTS_OFFSET.into());
                Outcome::Replace(edit.load_lanes(payload, array, start).parts[usize::from(index)])
            }
            _ => Outcome::Keep,
        }
    }

    fn leave(&mut self, _: &mut Editor) {}
}
