//! Checks a graph's invariants. Debug builds do so after every pass.

use cranelift_entity::EntitySet;

use crate::cfg::Cfg;
use crate::op::Op;
use crate::{Graph, Terminator, Value};

/// Describes the first broken invariant, if there is one.
pub fn validate(graph: &Graph) -> Result<(), String> {
    let cfg = Cfg::new(graph);
    let dominators = cfg.dominators();
    let mut defined = EntitySet::<Value>::new();
    for &block in &cfg.order {
        let data = &graph[block];
        let check_use = |defined: &EntitySet<Value>, value: Value| {
            let available = defined.contains(value) && dominators.dominates(graph[value].block, block);
            (available || graph[value].op.is_floating()).then_some(()).ok_or(format!("{block} cannot see {value}"))
        };
        for &value in data.params.iter().chain(&data.nodes) {
            graph[value].uses().try_for_each(|used| check_use(&defined, used))?;
            if graph[value].block != block || graph[value].op == Op::Alias || !defined.insert(value) {
                return Err(format!("{value} does not belong in {block}"));
            }
        }
        data.terminator.uses().iter().try_for_each(|&used| check_use(&defined, used))?;
        if cfg.is_header(block) && cfg.forward_predecessors(block).count() != 1 {
            return Err(format!("the loop at {block} has several entries"));
        }
        for &successor in data.terminator.successors() {
            let types = |values: &[Value]| values.iter().map(|&value| graph[value].ty).collect::<Vec<_>>();
            let fits = match &data.terminator {
                Terminator::Jump(_, args) => types(args) == types(&graph[successor].params),
                _ => graph[successor].params.is_empty() && cfg.predecessors[successor].len() == 1,
            };
            if !fits || cfg.is_back_edge(block, successor) && !dominators.dominates(successor, block) {
                return Err(format!("bad edge from {block} to {successor}"));
            }
        }
    }
    Ok(())
}
