//! The SSA graph: blocks with parameters, each a list of nodes and a terminator.
//!
//! The graph is reducible and has no critical edges: a branch's targets have no other predecessor and no parameters,
//! and a loop header has exactly one predecessor outside its loop.

use std::ops::{Index, IndexMut};

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::environment::ids;
use crate::op::{Condition, Constant, Op, Type};
use crate::protection::Protection;
use crate::state::{State, VirtualObject};
use crate::{ClassId, MethodId};

ids! {
    /// A node, and the value that it gives.
    Value "v",
    Block "block",
    /// An instruction of the compiled method or of one inlined into it.
    Position "position",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PositionData {
    pub method: MethodId,
    pub bci: u32,
    pub caller: Option<Position>,
}

/// What is known about a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Known {
    /// If not null, it is an instance of this.
    pub class: Option<ClassId>,
    pub exact: bool,
    pub non_null: bool,
    /// Set on the counter of a loop that never takes it below zero.
    pub non_negative: bool,
}

impl Known {
    pub const NON_NULL: Self = Self { class: None, exact: false, non_null: true, non_negative: false };

    pub fn instance_of(class: Option<ClassId>) -> Self {
        Self { class, ..Self::default() }
    }

    pub fn exactly(class: ClassId) -> Self {
        Self { class: Some(class), exact: true, ..Self::NON_NULL }
    }

    pub fn exact_class(self) -> Option<ClassId> {
        if self.exact { self.class } else { None }
    }
}

pub type Args = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub args: Args,
    pub state: Option<Box<State>>,
    pub block: Block,
    pub position: Position,
    pub known: Known,
    /// One for each of its [preconditions](crate::protection::preconditions), or none if it depends on its place.
    pub protections: SmallVec<[Protection; 3]>,
}

impl Node {
    /// The arguments, and then the values of the frame state.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.args.iter().copied().chain(self.state_values())
    }

    pub fn state_values(&self) -> impl Iterator<Item = Value> {
        self.state.iter().flat_map(|state| state.entries.iter().map(|entry| entry.1))
    }

    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let entries = self.state.iter_mut().flat_map(|state| state.entries.iter_mut().map(|entry| &mut entry.1));
        self.args.iter_mut().chain(entries)
    }

    /// The condition of a guard or a selection.
    pub fn condition(&self) -> Option<Condition> {
        let (Op::Guard(test, _) | Op::Select(test)) = self.op else { return None };
        Some(Condition { test, args: [self.args[0], self.args[1]] })
    }
}

#[derive(Clone, Debug, Default)]
pub enum Terminator {
    /// The block is not finished, or its last node does not return.
    #[default]
    Unreachable,
    Jump(Block, Args),
    /// Goes to the first target if the condition holds.
    Branch(Condition, [Block; 2]),
    /// `cases` is sorted by key, and pairs each with an index into `targets`. The first target is the default.
    Switch {
        value: Value,
        cases: Vec<(i32, u32)>,
        targets: Vec<Block>,
    },
    Return(Option<Value>),
}

impl Terminator {
    pub fn successors(&self) -> &[Block] {
        match self {
            Self::Jump(target, _) => std::slice::from_ref(target),
            Self::Branch(_, targets) => targets,
            Self::Switch { targets, .. } => targets,
            Self::Unreachable | Self::Return(_) => &[],
        }
    }

    pub fn successors_mut(&mut self) -> &mut [Block] {
        match self {
            Self::Jump(target, _) => std::slice::from_mut(target),
            Self::Branch(_, targets) => targets,
            Self::Switch { targets, .. } => targets,
            Self::Unreachable | Self::Return(_) => &mut [],
        }
    }

    pub fn uses(&self) -> &[Value] {
        match self {
            Self::Jump(_, args) => args,
            Self::Branch(condition, _) => &condition.args,
            Self::Switch { value, .. } => std::slice::from_ref(value),
            Self::Return(value) => value.as_slice(),
            Self::Unreachable => &[],
        }
    }

    pub fn uses_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Jump(_, args) => args,
            Self::Branch(condition, _) => &mut condition.args,
            Self::Switch { value, .. } => std::slice::from_mut(value),
            Self::Return(value) => value.as_mut_slice(),
            Self::Unreachable => &mut [],
        }
    }

    /// The arguments of a jump. Panics for any other terminator, since only jumps lead to blocks with parameters.
    pub fn jump_args(&mut self) -> &mut Args {
        let Self::Jump(_, args) = self else { panic!("only jumps lead to merges") };
        args
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Args,
    pub nodes: Vec<Value>,
    pub terminator: Terminator,
    /// The bytecode that the terminator stems from, if any. Only listings use it.
    pub end: Option<Position>,
    /// An estimate of how often it runs for each entry to the compiled code.
    pub frequency: f32,
}

#[derive(Clone)]
pub struct Graph {
    pub nodes: PrimaryMap<Value, Node>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub positions: PrimaryMap<Position, PositionData>,
    pub virtuals: Vec<VirtualObject>,
    constants: FxHashMap<Constant, Value>,
}

impl Graph {
    /// Its parameters are the method's, or for on-stack replacement the address of the frame's slots.
    pub const ENTRY: Block = Block(0);
    /// The start of the compiled method.
    pub const START: Position = Position(0);

    pub fn new(method: MethodId) -> Self {
        let mut graph = Self {
            nodes: PrimaryMap::with_capacity(128),
            blocks: PrimaryMap::new(),
            positions: PrimaryMap::new(),
            virtuals: Vec::new(),
            constants: FxHashMap::default(),
        };
        graph.add_block(1.0);
        graph.positions.push(PositionData { method, bci: 0, caller: None });
        graph
    }

    pub fn add_block(&mut self, frequency: f32) -> Block {
        self.blocks.push(BlockData { frequency, ..BlockData::default() })
    }

    /// Makes a node without listing it in its block.
    pub fn create(&mut self, block: Block, position: Position, op: Op, ty: Type, args: &[Value]) -> Value {
        let (known, protections) = Default::default();
        self.nodes.push(Node { op, ty, args: args.into(), state: None, block, position, known, protections })
    }

    pub fn append(&mut self, block: Block, position: Position, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.create(block, position, op, ty, args);
        self[block].nodes.push(value);
        value
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.create(block, Self::START, Op::Parameter, ty, &[]);
        self[block].params.push(value);
        value
    }

    /// Takes a parameter from its block, and its argument from each of these predecessors.
    pub fn remove_param(&mut self, block: Block, index: usize, predecessors: &[Block]) {
        self[block].params.remove(index);
        for &from in predecessors {
            self[from].terminator.jump_args().remove(index);
        }
    }

    pub fn constant(&mut self, constant: Constant) -> Value {
        let next = Value::new(self.nodes.len());
        let value = *self.constants.entry(constant).or_insert(next);
        if value == next {
            self.create(Self::ENTRY, Self::START, Op::Constant(constant), constant.ty(), &[]);
        }
        value
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.constant(Constant::Int(value))
    }

    /// An `Int` or `Long` constant, wrapped to fit.
    pub fn integer(&mut self, ty: Type, value: i64) -> Value {
        self.constant(if ty == Type::Long { Constant::Long(value) } else { Constant::Int(value as i32) })
    }

    pub fn as_constant(&self, value: Value) -> Option<Constant> {
        if let Op::Constant(constant) = self[value].op { Some(constant) } else { None }
    }

    pub fn as_integer(&self, value: Value) -> Option<i64> {
        match self.as_constant(value)? {
            Constant::Int(value) => Some(value.into()),
            Constant::Long(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_class(&self, value: Value) -> Option<ClassId> {
        if let Constant::Class(class) = self.as_constant(value)? { Some(class) } else { None }
    }

    pub fn as_object(&self, value: Value) -> Option<crate::ObjectId> {
        if let Constant::Object(object) = self.as_constant(value)? { Some(object) } else { None }
    }

    pub fn is_null(&self, value: Value) -> bool {
        self[value].op == Op::Constant(Constant::Null)
    }

    /// Makes `old` stand for `new` until [`Self::resolve_aliases`] rewrites its uses.
    pub fn replace(&mut self, old: Value, new: Value) {
        let node = &mut self[old];
        (node.op, node.args, node.state) = (Op::Alias, [new][..].into(), None);
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while self[value].op == Op::Alias {
            value = self[value].args[0];
        }
        value
    }

    /// Passes each of a node's uses through `map`.
    pub fn map_uses(&mut self, value: Value, mut map: impl FnMut(&Self, Value) -> Value) {
        for index in 0..self[value].args.len() {
            self[value].args[index] = map(self, self[value].args[index]);
        }
        if let Some(mut state) = self[value].state.take() {
            for entry in &mut state.entries {
                entry.1 = map(self, entry.1);
            }
            self[value].state = Some(state);
        }
    }

    pub fn resolve_terminator(&mut self, block: Block) {
        let mut terminator = std::mem::take(&mut self[block].terminator);
        for value in terminator.uses_mut() {
            *value = self.resolve(*value);
        }
        self[block].terminator = terminator;
    }

    /// Drops replaced nodes from their blocks, and points their uses at the replacements.
    pub fn resolve_aliases(&mut self) {
        for block in self.blocks.keys() {
            let mut nodes = std::mem::take(&mut self[block].nodes);
            nodes.retain(|&value| self[value].op != Op::Alias);
            for &value in &nodes {
                self.map_uses(value, Self::resolve);
            }
            self[block].nodes = nodes;
            self.resolve_terminator(block);
        }
    }

    /// The number of nodes that belong to blocks.
    pub fn size(&self) -> usize {
        self.blocks.values().map(|block| block.nodes.len() + 1).sum()
    }
}

macro_rules! index_by {
    ($($key:ty => $map:ident: $data:ty),*) => {$(
        impl Index<$key> for Graph {
            type Output = $data;

            #[inline]
            fn index(&self, key: $key) -> &$data {
                &self.$map[key]
            }
        }

        impl IndexMut<$key> for Graph {
            #[inline]
            fn index_mut(&mut self, key: $key) -> &mut $data {
                &mut self.$map[key]
            }
        }
    )*};
}

index_by!(Value => nodes: Node, Block => blocks: BlockData, Position => positions: PositionData);
