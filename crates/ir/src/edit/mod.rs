//! Appends nodes to a graph, folding them on the way.
//!
//! An [`Editor`] remembers the values computed and the tests passed in each block, and uses them wherever that block
//! dominates. Invariant: its user visits each block once, after the block's forward predecessors.
//!
//! It may use the graph and the environment. The builder and the passes both use it, so it uses neither.

mod arithmetic;
mod conditions;
mod ranges;
pub mod vectors;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use conditions::Decision;
pub use ranges::range_of;

use crate::cfg::Dominators;
use crate::graph::{Args, Known};
use crate::op::{Access, Binary, Condition, Constant, Lanes, Location, Op, Relation, Type, Unary};
use crate::{Block, Element, Environment, Graph, Position, Value};

/// How many of a value's facts are looked through, so that huge methods do not take quadratic time.
const RECENT_FACTS: usize = 32;

pub struct Editor<'a> {
    pub graph: &'a mut Graph,
    pub env: &'a dyn Environment,
    pub dominators: Dominators,
    /// Where new nodes go.
    pub block: Block,
    pub position: Position,
    computed: FxHashMap<(Op, Type, Args), Value>,
    outcomes: FxHashMap<(Relation, [Value; 2]), Facts<bool>>,
    refinements: SecondaryMap<Value, Facts<Known>>,
}

/// Facts, each with the block from which on it holds.
type Facts<T> = SmallVec<[(Block, T); 1]>;

/// What holds of a value wherever it exists.
pub fn known_by_definition(graph: &Graph, env: &dyn Environment, value: Value) -> Known {
    let node = &graph[value];
    match node.op {
        Op::Constant(Constant::Object(object)) => Known::exactly(env.class_of(object)),
        Op::New(class) | Op::NewArray(class) | Op::Box(class, _) | Op::Pack(class) => Known::exactly(class),
        Op::CurrentThread => Known { non_null: true, ..node.known },
        _ => exact_if_final(node.known, env),
    }
}

fn exact_if_final(known: Known, env: &dyn Environment) -> Known {
    Known { exact: known.exact || known.class.is_some_and(|class| env.class(class).is_final), ..known }
}

impl<'a> Editor<'a> {
    pub fn new(graph: &'a mut Graph, env: &'a dyn Environment) -> Self {
        Self {
            graph,
            env,
            dominators: Dominators::default(),
            block: Graph::ENTRY,
            position: Graph::START,
            computed: FxHashMap::default(),
            outcomes: FxHashMap::default(),
            refinements: SecondaryMap::new(),
        }
    }

    /// The newest of `facts` that holds in `block`.
    fn newest_fact<T: Copy>(&self, facts: &Facts<T>, block: Block) -> Option<T> {
        facts
            .iter()
            .rev()
            .take(RECENT_FACTS)
            .find(|(since, _)| self.dominators.dominates(*since, block))
            .map(|fact| fact.1)
    }

    /// Appends a node as it is.
    pub fn append(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.graph.append(self.block, self.position, op, ty, args)
    }

    /// The value of a pure operation: a simpler one, an earlier one, or else a new node.
    pub fn pure(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if let Some(simpler) = self.simpler(op, ty, args) {
            return simpler;
        }
        let value = self.append(op, ty, args);
        self.remember(value);
        value
    }

    pub fn binary(&mut self, op: Binary, left: Value, right: Value) -> Value {
        self.pure(Op::Binary(op), self.graph[left].ty, &[left, right])
    }

    pub fn binary_with(&mut self, op: Binary, left: Value, right: i64) -> Value {
        let right = self.graph.integer(if op.is_shift() { Type::Int } else { self.graph[left].ty }, right);
        self.binary(op, left, right)
    }

    pub fn unary(&mut self, op: Unary, ty: Type, value: Value) -> Value {
        self.pure(Op::Unary(op), ty, &[value])
    }

    /// `value` as it would read back from storage of this type.
    pub fn as_stored(&mut self, element: Element, value: Value) -> Value {
        match element {
            Element::Boolean | Element::Byte | Element::Char | Element::Short => {
                self.unary(Unary::Narrow(element), Type::Int, value)
            }
            _ => value,
        }
    }

    pub fn select(&mut self, Condition { test, args: [left, right] }: Condition, yes: Value, no: Value) -> Value {
        self.pure(Op::Select(test), self.graph[yes].ty, &[left, right, yes, no])
    }

    /// One if the condition holds, else zero.
    pub fn as_boolean(&mut self, condition: Condition) -> Value {
        let (one, zero) = (self.graph.int(1), self.graph.int(0));
        self.select(condition, one, zero)
    }

    pub fn class_of(&mut self, object: Value) -> Value {
        self.pure(Op::ClassOf, Type::Int, &[object])
    }

    /// Enters a pure node in the table for value numbering.
    pub fn remember(&mut self, value: Value) {
        let node = &self.graph[value];
        self.computed.insert((node.op, node.ty, node.args.clone()), value);
    }

    /// Another value that equals this pure operation's.
    pub fn simpler(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        if let Some(folded) = self.fold(op, ty, args) {
            return Some(folded);
        }
        let earlier = *self.computed.get(&(op, ty, args.into()))?;
        self.dominators.dominates(self.graph[earlier].block, self.block).then_some(earlier)
    }

    fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let constant = match op {
            Op::Binary(op) => return self.fold_binary(op, ty, args[0], args[1]),
            Op::Unary(op) => return self.fold_unary(op, ty, args[0]),
            Op::Select(test) => {
                return self.fold_select(Condition { test, args: [args[0], args[1]] }, args[2], args[3]);
            }
            Op::Lanes(Lanes::Cast) => return self.fold_cast(ty, args[0]),
            Op::Unpack(class, index) if self.graph[args[0]].op == Op::Pack(class) => {
                return Some(self.graph[args[0]].args[usize::from(index)]);
            }
            Op::Length if matches!(self.graph[args[0]].op, Op::NewArray(_)) => {
                return Some(self.graph[args[0]].args[0]);
            }
            Op::Length => Constant::Int(self.env.array_length(self.graph.as_object(args[0])?)?),
            Op::ClassOf => Constant::Class(self.known(args[0]).exact_class()?),
            Op::Mirror => Constant::Object(self.env.mirror(self.known(args[0]).exact_class()?)),
            _ => return None,
        };
        Some(self.graph.constant(constant))
    }

    fn fold_select(&mut self, condition: Condition, yes: Value, no: Value) -> Option<Value> {
        match self.decide(condition) {
            _ if yes == no => Some(yes),
            Decision::Always(holds) => Some(if holds { yes } else { no }),
            Decision::Depends(simpler) if simpler != condition => Some(self.select(simpler, yes, no)),
            Decision::Depends(_) => self.fold_extreme(condition, yes, no),
        }
    }

    /// The choice of the lesser or the greater of two integers.
    fn fold_extreme(&mut self, Condition { test, args }: Condition, yes: Value, no: Value) -> Option<Value> {
        let is_choice = test.relation == Relation::Less && (args == [yes, no] || args == [no, yes]);
        let op = if (args[0] == yes) != test.negated { Binary::Min } else { Binary::Max };
        (is_choice && self.graph[yes].ty.is_integer()).then(|| self.binary(op, yes, no))
    }

    /// The value of a load from memory that does not change.
    pub fn constant_load(&mut self, access: Access, address: &[Value]) -> Option<Value> {
        if matches!(self.graph[address[0]].op, Op::Box(_, field) if field == access) {
            return Some(self.graph[address[0]].args[0]);
        }
        let object = self.graph.as_object(address[0])?;
        let constant = match access.location {
            Location::Field { id, .. } => self.env.constant_field(object, id),
            Location::Element => self.env.constant_element(object, self.graph.as_integer(address[1])? as i32),
            _ => None,
        }?;
        if constant.ty() != access.element.into() {
            return None;
        }
        Some(self.graph.constant(constant))
    }

    pub fn known(&self, value: Value) -> Known {
        self.known_in(self.block, value)
    }

    pub fn known_in(&self, block: Block, value: Value) -> Known {
        match self.newest_fact(&self.refinements[value], block) {
            Some(refined) => exact_if_final(refined, self.env),
            None => known_by_definition(self.graph, self.env, value),
        }
    }

    /// What holds of a value that comes from one of several blocks.
    pub fn known_of_merge(&self, incoming: impl Iterator<Item = (Block, Value)>) -> Known {
        let mut may_be_null = false;
        let mut merged = None;
        for (block, value) in incoming {
            if self.graph.is_null(value) {
                may_be_null = true;
                continue;
            }
            let known = self.known_in(block, value);
            merged = Some(merged.map_or(known, |earlier| self.known_of_either(earlier, known)));
        }
        merged.map_or(Known::default(), |known| Known { non_null: known.non_null && !may_be_null, ..known })
    }

    fn known_of_either(&self, a: Known, b: Known) -> Known {
        let class = match (a.class, b.class) {
            (Some(a), Some(b)) if self.env.is_subtype(a, b) => Some(b),
            (Some(a), Some(b)) if self.env.is_subtype(b, a) => Some(a),
            _ => None,
        };
        Known { class, exact: a.exact && b.exact && a.class == b.class, non_null: a.non_null && b.non_null, ..a }
    }

    /// Adds to what is known about a reference from here on.
    pub fn refine(&mut self, value: Value, learnt: Known) {
        let old = self.known(value);
        let narrows = match (learnt.class, old.class) {
            (None, _) => false,
            (Some(_), None) => true,
            _ if old.exact || learnt.exact => !old.exact,
            // Of two unrelated types, the class says more about fields and methods than the interface.
            (Some(new), Some(old)) if self.env.is_subtype(old, new) => false,
            (Some(new), Some(old)) => self.env.is_subtype(new, old) || !self.env.class(new).is_interface,
        };
        let new = Known { non_null: old.non_null || learnt.non_null, ..if narrows { learnt } else { old } };
        if new != old {
            self.refinements[value].push((self.block, new));
        }
    }
}
