//! Checks a graph's invariants. Debug builds do so after every pass.

use cranelift_entity::EntitySet;

use crate::cfg::{Cfg, Dominators};
use crate::op::{Access, Location, Op};
use crate::protection::{Precondition, Protection, branch_fact, preconditions};
use crate::{Block, Element, Environment, Graph, Terminator, Value};

struct Validator<'a> {
    graph: &'a Graph,
    env: &'a dyn Environment,
    cfg: Cfg,
    dominators: Dominators,
    /// The nodes that the walk has passed.
    defined: EntitySet<Value>,
}

/// Describes the first broken invariant, if there is one.
pub fn validate(graph: &Graph, env: &dyn Environment) -> Result<(), String> {
    let cfg = Cfg::new(graph);
    let mut validator = Validator { graph, env, dominators: cfg.dominators(), cfg, defined: EntitySet::new() };
    for block in validator.cfg.order.clone() {
        for &value in graph[block].params.iter().chain(&graph[block].nodes) {
            validator.check_node(block, value)?;
        }
        validator.check_terminator(block)?;
    }
    Ok(())
}

impl Validator<'_> {
    fn is_available(&self, value: Value, block: Block) -> bool {
        self.defined.contains(value) && self.dominators.dominates(self.graph[value].block, block)
    }

    fn check_use(&self, used: Value, block: Block) -> Result<(), String> {
        if !self.is_available(used, block) && !self.graph[used].op.is_floating() {
            return Err(format!("{block} cannot see {used}"));
        }
        Ok(())
    }

    fn check_node(&mut self, block: Block, value: Value) -> Result<(), String> {
        let node = &self.graph[value];
        for used in node.uses() {
            self.check_use(used, block)?;
        }
        self.check_protections(block, value)?;
        if let Op::Load(access) | Op::Store { access, .. } = node.op
            && access == (Access { location: Location::Element, element: Element::Boolean })
        {
            return Err(format!("{value} does not alias the other accesses to its array, which are of bytes"));
        }
        if node.block != block || node.op == Op::Alias || !self.defined.insert(value) {
            return Err(format!("{value} does not belong in {block}"));
        }
        Ok(())
    }

    fn check_protections(&self, block: Block, value: Value) -> Result<(), String> {
        let node = &self.graph[value];
        if node.protections.is_empty() {
            return Ok(());
        }
        let needed = preconditions(node, self.env);
        if needed.len() != node.protections.len() {
            return Err(format!("{value} has {:?} for {needed:?}", node.protections));
        }
        for (precondition, &protection) in needed.into_iter().zip(&node.protections) {
            if !self.protects(protection, precondition, block) {
                return Err(format!("{protection:?} does not give {value} its {precondition:?}"));
            }
        }
        Ok(())
    }

    fn protects(&self, protection: Protection, precondition: Precondition, block: Block) -> bool {
        let (graph, env) = (self.graph, self.env);
        let fact = match protection {
            Protection::Place => return true,
            Protection::Operands => return precondition.follows_from_operands(graph, env),
            Protection::Guard(guard) => {
                let is_passed = matches!(graph[guard].op, Op::Guard(..)) && self.is_available(guard, block);
                if !is_passed {
                    return false;
                }
                graph[guard].condition()
            }
            Protection::Branch(arm) => {
                if !self.dominators.dominates(arm, block) {
                    return false;
                }
                branch_fact(graph, &self.cfg, arm)
            }
        };
        fact.is_some_and(|fact| precondition.follows_from(fact, graph, env))
    }

    fn check_terminator(&self, block: Block) -> Result<(), String> {
        let (graph, cfg) = (self.graph, &self.cfg);
        let terminator = &graph[block].terminator;
        for &used in terminator.uses() {
            self.check_use(used, block)?;
        }
        if cfg.is_header(block) && cfg.forward_predecessors(block).count() != 1 {
            return Err(format!("the loop at {block} has several entries"));
        }
        for &successor in terminator.successors() {
            let types = |values: &[Value]| values.iter().map(|&value| graph[value].ty).collect::<Vec<_>>();
            let fits = match terminator {
                Terminator::Jump(_, args) => types(args) == types(&graph[successor].params),
                _ => graph[successor].params.is_empty() && cfg.predecessors[successor].len() == 1,
            };
            if !fits || cfg.is_back_edge(block, successor) && !self.dominators.dominates(successor, block) {
                return Err(format!("bad edge from {block} to {successor}"));
            }
        }
        Ok(())
    }
}
