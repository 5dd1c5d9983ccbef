//! The validator, on graphs that are broken by hand.

use davit_ir::op::{Access, Binary, Condition, Location, Op, Relation, Type};
use davit_ir::protection::{self, Protection};
use davit_ir::validate::validate;
use davit_ir::{Block, Element, Graph, MethodId, Terminator, Value};
use davit_testkit::Program;

use crate::support::built;

/// `block0(v0)` branches to `block1` and `block2`, which pass `v0` to `block3(v1)`, which returns it.
struct Diamond {
    graph: Graph,
    input: Value,
    arms: [Block; 2],
    join: Block,
}

impl Diamond {
    fn new() -> Self {
        let mut graph = Graph::new(MethodId::from_u32(0));
        let input = graph.add_param(Graph::ENTRY, Type::Int);
        let [left, right, join] = [0.5, 0.5, 1.0].map(|frequency| graph.add_block(frequency));
        let merged = graph.add_param(join, Type::Int);
        let condition = Condition::new(Relation::Equal, input, graph.int(0));
        graph[Graph::ENTRY].terminator = Terminator::Branch(condition, [left, right]);
        for arm in [left, right] {
            graph[arm].terminator = Terminator::Jump(join, [input][..].into());
        }
        graph[join].terminator = Terminator::Return(Some(merged));
        Self { graph, input, arms: [left, right], join }
    }

    /// Appends `operand op v0`.
    fn append(&mut self, block: Block, op: Binary, operand: Value) -> Value {
        self.graph.append(block, Graph::START, Op::Binary(op), Type::Int, &[operand, self.input])
    }

    fn validate(&self) -> Result<(), String> {
        validate(&self.graph, &Program::new("()V", "return").env)
    }
}

#[test]
fn a_sound_graph_passes() {
    assert_eq!(Diamond::new().validate(), Ok(()));
}

#[test]
fn a_definition_must_dominate_its_uses() {
    let mut diamond = Diamond::new();
    let sum = diamond.append(diamond.arms[0], Binary::Add, diamond.input);
    diamond.graph[diamond.join].terminator = Terminator::Return(Some(sum));
    assert_eq!(diamond.validate().unwrap_err(), "block3 cannot see v3");
}

#[test]
fn a_definition_must_precede_its_uses_in_its_block() {
    let mut diamond = Diamond::new();
    let sum = diamond.append(Graph::ENTRY, Binary::Add, diamond.input);
    diamond.append(Graph::ENTRY, Binary::Mul, sum);
    diamond.graph[Graph::ENTRY].nodes.reverse();
    assert_eq!(diamond.validate().unwrap_err(), "block0 cannot see v3");
}

#[test]
fn a_node_is_listed_once_and_in_its_own_block() {
    for listed_again_in in [Graph::ENTRY, Diamond::new().join] {
        let mut diamond = Diamond::new();
        let sum = diamond.append(Graph::ENTRY, Binary::Add, diamond.input);
        diamond.graph[listed_again_in].nodes.push(sum);
        assert_eq!(diamond.validate().unwrap_err(), format!("v3 does not belong in {listed_again_in}"));
    }
}

#[test]
fn a_replaced_node_must_not_stay() {
    let mut diamond = Diamond::new();
    let sum = diamond.append(Graph::ENTRY, Binary::Add, diamond.input);
    diamond.graph.replace(sum, diamond.input);
    assert_eq!(diamond.validate().unwrap_err(), "v3 does not belong in block0");
    diamond.graph.resolve_aliases();
    assert_eq!(diamond.validate(), Ok(()));
}

#[test]
fn a_jumps_arguments_must_match_the_parameters() {
    let mut diamond = Diamond::new();
    let long = diamond.graph.integer(Type::Long, 1);
    for args in [&[][..], &[long]] {
        diamond.graph[diamond.arms[0]].terminator = Terminator::Jump(diamond.join, args.into());
        assert_eq!(diamond.validate().unwrap_err(), "bad edge from block1 to block3");
    }
}

#[test]
fn a_critical_edge_is_rejected() {
    let mut diamond = Diamond::new();
    diamond.graph[diamond.arms[0]].terminator = Terminator::Jump(diamond.arms[1], Default::default());
    assert_eq!(diamond.validate().unwrap_err(), "bad edge from block0 to block2");
}

#[test]
fn a_loop_must_have_one_entry() {
    let mut diamond = Diamond::new();
    diamond.graph[diamond.join].terminator = Terminator::Jump(diamond.join, [diamond.input][..].into());
    assert_eq!(diamond.validate().unwrap_err(), "the loop at block3 has several entries");
}

#[test]
fn a_branch_protects_only_the_side_on_which_its_fact_holds() {
    let divide_in = |block: usize, protector: usize| {
        let mut diamond = Diamond::new();
        let quotient = diamond.append(diamond.arms[block], Binary::Div, diamond.input);
        diamond.graph[quotient].protections.push(Protection::Branch(diamond.arms[protector]));
        diamond.validate()
    };
    assert_eq!(divide_in(1, 1), Ok(()));
    assert_eq!(divide_in(0, 0).unwrap_err(), "Branch(block1) does not give v3 its NotZero(v0)");
    assert_eq!(divide_in(0, 1).unwrap_err(), "Branch(block2) does not give v3 its NotZero(v0)");
}

/// A method that loads a field, with the guard and the load that are all of its graph.
fn guarded_load() -> (Program, Graph, [Value; 2]) {
    let program = Program::new("(LPoint;)I", "aload_0, getfield Point.x I, ireturn");
    let mut graph = built(&program);
    protection::assign(&mut graph, &program.env);
    assert_eq!(validate(&graph, &program.env), Ok(()));
    let nodes = graph[Graph::ENTRY].nodes[..].try_into().unwrap();
    (program, graph, nodes)
}

#[test]
fn a_load_must_not_move_above_its_guard() {
    let (program, mut graph, [guard, load]) = guarded_load();
    graph[Graph::ENTRY].nodes.reverse();
    assert_eq!(
        validate(&graph, &program.env).unwrap_err(),
        format!("Guard({guard}) does not give {load} its NotNull(v0)")
    );
}

#[test]
fn a_load_must_not_claim_more_of_its_operands_than_is_known() {
    let (program, mut graph, [_, load]) = guarded_load();
    graph[load].protections[0] = Protection::Operands;
    assert_eq!(validate(&graph, &program.env).unwrap_err(), format!("Operands does not give {load} its NotNull(v0)"));
}

#[test]
fn elements_of_a_boolean_array_must_be_accessed_as_bytes() {
    let mut diamond = Diamond::new();
    let access = Access { location: Location::Element, element: Element::Boolean };
    let array = diamond.graph.add_param(Graph::ENTRY, Type::Reference);
    diamond.graph.append(Graph::ENTRY, Graph::START, Op::Load(access), Type::Int, &[array, diamond.input]);
    assert_eq!(
        diamond.validate().unwrap_err(),
        "v4 does not alias the other accesses to its array, which are of bytes"
    );
}
