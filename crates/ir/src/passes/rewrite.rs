//! Walks a finished graph as the builder did: folds and numbers values, and decides tests from those already passed.
//!
//! A pass that tracks facts of its own joins the walk as a [`Visitor`], so that each feeds the other at once.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::tidy::prune_params;
use crate::cfg::Cfg;
use crate::edit::{Decision, Editor};
use crate::graph::Args;
use crate::op::{Condition, Failure, Op, Type};
use crate::{Block, Environment, Graph, Terminator, Value};

pub(super) enum Outcome {
    Keep,
    Remove,
    Replace(Value),
}

/// The editor stands at the end of the block so far, so whatever a method appends comes before the node in question.
pub(super) trait Visitor {
    /// Called at the start of a block. `predecessors` are those that are still reached, back edges aside. The block
    /// still has its nodes.
    fn enter(&mut self, edit: &mut Editor, predecessors: &[Block]);

    /// What stands for a value at this point.
    fn current(&self, value: Value) -> Value {
        value
    }

    fn decide(&mut self, edit: &mut Editor, condition: Condition) -> Decision {
        edit.decide(condition)
    }

    /// Sees each node that folding has left.
    fn node(&mut self, edit: &mut Editor, value: Value) -> Outcome;

    /// Called at the end of a block, once its terminator has been folded.
    fn leave(&mut self, edit: &mut Editor);
}

pub(super) fn rewrite(graph: &mut Graph, env: &dyn Environment, cfg: &Cfg, visitor: &mut impl Visitor) {
    let mut arrivals = SecondaryMap::<Block, SmallVec<[Block; 2]>>::new();
    let mut edit = Editor::new(graph, env);
    for &block in &cfg.order {
        let predecessors = std::mem::take(&mut arrivals[block]);
        if predecessors.is_empty() && block != Graph::ENTRY {
            continue;
        }
        edit.dominators.add(block, predecessors.iter().copied());
        edit.block = block;
        if !cfg.is_header(block) && block != Graph::ENTRY {
            learn_from_entry(&mut edit, &predecessors);
        }
        visitor.enter(&mut edit, &predecessors);
        let nodes = std::mem::take(&mut edit.graph[block].nodes);
        if visit_nodes(&mut edit, visitor, nodes) {
            fold_terminator(&mut edit, visitor);
        } else {
            edit.graph[block].terminator = Terminator::Unreachable;
        }
        visitor.leave(&mut edit);
        for &successor in edit.graph[block].terminator.successors() {
            arrivals[successor].push(block);
        }
    }
}

fn learn_from_entry(edit: &mut Editor, predecessors: &[Block]) {
    let block = edit.block;
    if let Terminator::Branch(condition, [yes, _]) = edit.graph[predecessors[0]].terminator {
        return edit.learn(condition.negated_if(block != yes));
    }
    prune_params(edit.graph, block, predecessors);
    for (index, param) in edit.graph[block].params.clone().into_iter().enumerate() {
        if edit.graph[param].ty == Type::Reference {
            let incoming = predecessors.iter().map(|&from| (from, edit.graph[from].terminator.uses()[index]));
            edit.refine(param, edit.known_of_merge(incoming));
        }
    }
}

/// Returns whether control reaches the end of the nodes. Those after a guard that always fails are dropped.
fn visit_nodes(edit: &mut Editor, visitor: &mut impl Visitor, nodes: Vec<Value>) -> bool {
    for value in nodes {
        if !visit_node(edit, visitor, value) {
            return false;
        }
    }
    true
}

/// Returns whether control can pass the node.
fn visit_node(edit: &mut Editor, visitor: &mut impl Visitor, value: Value) -> bool {
    edit.graph.map_uses(value, |graph, used| visitor.current(graph.resolve(used)));
    let node = &edit.graph[value];
    let (op, ty, args, known, condition) = (node.op, node.ty, node.args.clone(), node.known, node.condition());
    edit.position = node.position;
    let decision = condition.map(|condition| visitor.decide(edit, condition));
    let mut continues = true;
    let simpler = match (op, decision) {
        (Op::Guard(..), Some(Decision::Always(true))) => return true,
        (Op::Guard(_, Failure::Throw(_)), Some(Decision::Always(false))) => {
            continues = false;
            None
        }
        (Op::Guard(_, Failure::Deoptimize(reason)), Some(decision)) => {
            let node = &mut edit.graph[value];
            (node.op, node.args) = match decision {
                Decision::Depends(simplest) => {
                    (Op::Guard(simplest.test, Failure::Deoptimize(reason)), simplest.args[..].into())
                }
                Decision::Always(_) => (Op::Deoptimize(reason), Args::new()),
            };
            continues = matches!(decision, Decision::Depends(_));
            None
        }
        (Op::Select(_), Some(Decision::Always(holds))) => Some(args[if holds { 2 } else { 3 }]),
        (Op::Load(access), _) => edit.constant_load(access, &args),
        _ if op.is_pure() => edit.simpler(op, ty, &args),
        _ => None,
    };
    let outcome = match simpler {
        Some(simpler) => Outcome::Replace(simpler),
        None => visitor.node(edit, value),
    };
    match outcome {
        Outcome::Remove => {}
        Outcome::Replace(other) => {
            edit.graph.replace(value, other);
            if ty == Type::Reference && !edit.graph.is_null(other) {
                edit.refine(other, known);
            }
        }
        Outcome::Keep => {
            edit.graph[edit.block].nodes.push(value);
            match (edit.graph[value].op, decision) {
                (Op::Guard(..), Some(Decision::Depends(simplest))) => {
                    if let Some(own) = edit.graph[value].condition()
                        && own != simplest
                    {
                        edit.learn(own);
                    }
                    edit.learn(simplest);
                }
                _ if op.is_pure() => edit.remember(value),
                _ => {}
            }
        }
    }
    continues
}

fn fold_terminator(edit: &mut Editor, visitor: &mut impl Visitor) {
    let mut terminator = std::mem::take(&mut edit.graph[edit.block].terminator);
    for used in terminator.uses_mut() {
        *used = visitor.current(edit.graph.resolve(*used));
    }
    edit.graph[edit.block].terminator = match terminator {
        Terminator::Branch(condition, targets) => match visitor.decide(edit, condition) {
            Decision::Always(holds) => Terminator::Jump(targets[usize::from(!holds)], Args::new()),
            Decision::Depends(simplest) => Terminator::Branch(simplest, targets),
        },
        Terminator::Switch { value, ref cases, ref targets } if let Some(key) = edit.graph.as_integer(value) => {
            let arm = cases.iter().find(|case| i64::from(case.0) == key).map_or(0, |case| case.1);
            Terminator::Jump(targets[arm as usize], Args::new())
        }
        other => other,
    };
}
