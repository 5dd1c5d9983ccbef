//! What keeps a node from faulting.
//!
//! A load, a division or a test that reads an object's class is safe only under its [`Precondition`]s. For each of them
//! the node names a [`Protection`]: the guard or branch that establishes it. A pass may move the node only to where
//! its protections still dominate it, and the validator checks that they do, and that they establish what they should.
//!
//! A node that names none depends on all that comes before it. So do the operations that can fault and have no
//! preconditions here, such as stores, since no pass moves them.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

use crate::cfg::{Cfg, Dominators};
use crate::edit::{known_by_definition, range_of};
use crate::op::{Access, Binary, ClassProperty, Condition, Location, OnNull, Op, Relation};
use crate::{Block, ClassId, Element, Environment, Graph, Node, Terminator, Value};

/// How many of the tests of a value are looked through, so that huge methods do not take quadratic time.
const RECENT_TESTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precondition {
    NotNull(Value),
    /// The object, which is not null, is an instance of the class.
    InstanceOf(Value, ClassId),
    /// The class of the object, which is not null, has the property.
    Has(Value, ClassProperty),
    InBounds {
        array: Value,
        index: Value,
    },
    NotZero(Value),
}

/// Why a precondition holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protection {
    /// It follows from how the operands are made, and so holds wherever they exist.
    Operands,
    Guard(Value),
    /// The branch that leads to this block has been taken.
    Branch(Block),
    /// No single test says so. It is known to hold only where the node stands, as when the verifier vouches for a type.
    Place,
}

pub type Preconditions = SmallVec<[Precondition; 3]>;

/// What must hold for the node to be safe. Each one may be tested once those before it hold.
pub fn preconditions(node: &Node, env: &dyn Environment) -> Preconditions {
    use Precondition::*;
    let args = &node.args;
    match node.op {
        Op::Binary(Binary::Div | Binary::Rem) if node.ty.is_integer() => smallvec![NotZero(args[1])],
        Op::ClassOf => smallvec![NotNull(args[0])],
        Op::Unpack(class, _) => smallvec![NotNull(args[0]), InstanceOf(args[0], class)],
        Op::Length => smallvec![NotNull(args[0]), Has(args[0], ClassProperty::Array)],
        Op::Load(Access { location: Location::Field { id, .. }, .. }) => match env.instance_holder(id) {
            Some(holder) => smallvec![NotNull(args[0]), InstanceOf(args[0], holder)],
            // The object of a static field is a constant.
            None => smallvec![],
        },
        Op::Load(Access { location: Location::Element, element }) => {
            let (array, index) = (args[0], args[1]);
            smallvec![NotNull(array), array_type(node, element, env), InBounds { array, index }]
        }
        Op::Guard(test, _) | Op::Select(test) => match test.relation {
            Relation::InstanceOf(OnNull::Impossible) | Relation::Has(_) => smallvec![NotNull(args[0])],
            Relation::SameClass => smallvec![NotNull(args[0]), NotNull(args[1])],
            Relation::Accepts => smallvec![NotNull(args[0]), Has(args[0], ClassProperty::ReferenceArray)],
            _ => smallvec![],
        },
        _ => smallvec![],
    }
}

/// What the array must be for a load of an element to give a value of the kind that the node promises.
fn array_type(load: &Node, element: Element, env: &dyn Environment) -> Precondition {
    let array = load.args[0];
    match element {
        // Arrays of bytes and of booleans share their instructions, and no element is smaller than theirs.
        Element::Byte | Element::Boolean => Precondition::Has(array, ClassProperty::Array),
        Element::Reference => match load.known.class.and_then(|class| env.array_of(class)) {
            Some(class) => Precondition::InstanceOf(array, class),
            None => Precondition::Has(array, ClassProperty::ReferenceArray),
        },
        _ => Precondition::InstanceOf(array, env.primitive_array(element)),
    }
}

impl Precondition {
    /// The value that a test has to look at.
    fn subject(self) -> Value {
        match self {
            Self::NotNull(value) | Self::InstanceOf(value, _) | Self::Has(value, _) | Self::NotZero(value) => value,
            Self::InBounds { index, .. } => index,
        }
    }

    /// Whether it holds of every instance of `class`.
    fn holds_of_class(self, class: ClassId, env: &dyn Environment) -> bool {
        match self {
            Self::InstanceOf(_, wanted) => env.is_subtype(class, wanted),
            Self::Has(_, property) => env.class(class).has(property),
            _ => false,
        }
    }

    pub fn follows_from_operands(self, graph: &Graph, env: &dyn Environment) -> bool {
        match self {
            Self::NotNull(object) => known_by_definition(graph, env, object).non_null,
            Self::InstanceOf(object, _) | Self::Has(object, _) => {
                known_by_definition(graph, env, object).class.is_some_and(|class| self.holds_of_class(class, env))
            }
            Self::InBounds { array, index } => {
                let indices = range_of(graph, index);
                *indices.start() >= 0 && *indices.end() < least_length(graph, env, array)
            }
            Self::NotZero(divisor) => !range_of(graph, divisor).contains(&0),
        }
    }

    /// Whether it holds wherever `fact` does.
    pub fn follows_from(self, fact: Condition, graph: &Graph, env: &dyn Environment) -> bool {
        let (holds, right) = (!fact.test.negated, fact.args[1]);
        if tested_value(graph, fact) != self.subject() {
            return false;
        }
        let is_class_test = graph[fact.args[0]].op == Op::ClassOf;
        match (self, fact.test.relation) {
            (Self::NotNull(_), Relation::Equal) => !holds && graph.is_null(right),
            (Self::NotNull(_), Relation::InstanceOf(OnNull::Fails)) => holds,
            (Self::NotNull(_), Relation::InstanceOf(OnNull::Passes)) => !holds,
            (Self::Has(_, wanted), Relation::Has(property)) => holds && property == wanted,
            (Self::InstanceOf(..) | Self::Has(..), relation) => {
                let tells_class = matches!(relation, Relation::InstanceOf(_)) || is_class_test;
                holds && tells_class && graph.as_class(right).is_some_and(|class| self.holds_of_class(class, env))
            }
            (Self::InBounds { array, index }, relation @ (Relation::Below | Relation::Less)) => {
                let is_non_negative = relation == Relation::Below || *range_of(graph, index).start() >= 0;
                holds && is_non_negative && is_at_most_length(graph, env, right, array)
            }
            (Self::NotZero(_), Relation::Equal) => !holds && graph.as_integer(right) == Some(0),
            _ => false,
        }
    }
}

/// The value of which a condition tells something.
fn tested_value(graph: &Graph, condition: Condition) -> Value {
    let left = condition.args[0];
    if graph[left].op == Op::ClassOf { graph[left].args[0] } else { left }
}

fn least_length(graph: &Graph, env: &dyn Environment, array: Value) -> i64 {
    match graph[array].op {
        Op::NewArray(_) => (*range_of(graph, graph[array].args[0]).start()).max(0),
        _ => graph.as_object(array).and_then(|array| env.array_length(array)).map_or(0, i64::from),
    }
}

/// Whether `bound` lies between zero and the array's length.
fn is_at_most_length(graph: &Graph, env: &dyn Environment, bound: Value, array: Value) -> bool {
    graph[bound].op == Op::Length && graph[bound].args[0] == array
        || matches!(graph[array].op, Op::NewArray(_)) && graph[array].args[0] == bound
        || graph.as_integer(bound).is_some_and(|bound| (0..=least_length(graph, env, array)).contains(&bound))
}

/// What holds on entry to `block`, if a branch leads to it.
pub fn branch_fact(graph: &Graph, cfg: &Cfg, block: Block) -> Option<Condition> {
    let &[from] = &cfg.predecessors[block][..] else { return None };
    let Terminator::Branch(condition, [yes, _]) = graph[from].terminator else { return None };
    Some(condition.negated_if(block != yes))
}

/// A test that has been passed, and where.
#[derive(Clone, Copy)]
struct PassedTest {
    fact: Condition,
    block: Block,
    protection: Protection,
}

struct PassedTests {
    dominators: Dominators,
    by_value: SecondaryMap<Value, SmallVec<[PassedTest; 1]>>,
}

impl PassedTests {
    fn add(&mut self, graph: &Graph, test: PassedTest) {
        self.by_value[tested_value(graph, test.fact)].push(test);
    }

    /// Of several tests that would do, the earliest leaves the node the most room to move.
    fn protection(&self, precondition: Precondition, block: Block, graph: &Graph, env: &dyn Environment) -> Protection {
        if precondition.follows_from_operands(graph, env) {
            return Protection::Operands;
        }
        let tests = &self.by_value[precondition.subject()];
        let protects = |test: &&PassedTest| {
            self.dominators.dominates(test.block, block) && precondition.follows_from(test.fact, graph, env)
        };
        let recent = &tests[tests.len().saturating_sub(RECENT_TESTS)..];
        recent.iter().find(protects).map_or(Protection::Place, |test| test.protection)
    }
}

/// Gives every node the protections that the graph now offers. A pass that removes or rewrites tests needs this after
/// it.
pub fn assign(graph: &mut Graph, env: &dyn Environment) {
    let cfg = Cfg::new(graph);
    let mut tests = PassedTests { dominators: cfg.dominators(), by_value: SecondaryMap::new() };
    for &block in &cfg.order {
        if let Some(fact) = branch_fact(graph, &cfg, block) {
            tests.add(graph, PassedTest { fact, block, protection: Protection::Branch(block) });
        }
        for index in 0..graph[block].nodes.len() {
            let value = graph[block].nodes[index];
            let needed = preconditions(&graph[value], env).into_iter();
            graph[value].protections = needed.map(|needed| tests.protection(needed, block, graph, env)).collect();
            if let (Op::Guard(..), Some(fact)) = (graph[value].op, graph[value].condition()) {
                tests.add(graph, PassedTest { fact, block, protection: Protection::Guard(value) });
            }
        }
    }
}
