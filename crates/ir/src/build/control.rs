//! Branches, switches and returns, with their profiles.

use davit_classfile::bytecode::{self, Switch};
use davit_layout::profile::{NOT_TAKEN, SWITCH_CASES, SWITCH_DEFAULT, TAKEN};

use super::{Builder, Ended, Step};
use crate::edit::Decision;
use crate::op::{Condition, Constant, Fence, Op, Reason, Relation, Type};
use crate::{Block, Kind, Terminator, Value};

/// The lowest probability that an edge of a branch is given, however seldom it has been taken.
pub(super) const MIN_PROBABILITY: f32 = 1e-4;
/// A path that has been taken this often at most, beside so many runs of the other, has probably initialized something.
const INITIAL_RUNS: u32 = 2;
const STEADY_RUNS: u32 = 4000;
/// In a loop of so many iterations it pays to leave such a path out, since its calls keep loads from being hoisted.
const LONG_LOOP: f32 = 100.0;

impl Builder<'_> {
    /// Starts a block that only the current one leads to.
    fn successor(&mut self, frequency: f32) -> Block {
        let block = self.edit.graph.add_block(frequency);
        self.edit.dominators.add(block, [self.edit.block]);
        block
    }

    /// Splits the current path, and gives the blocks where the condition holds and where it does not.
    pub(super) fn fork(&mut self, condition: Condition, probability: f32) -> [Option<Block>; 2] {
        let frequency = self.frequency();
        self.fork_with(condition, [frequency * probability, frequency * (1.0 - probability)])
    }

    fn fork_with(&mut self, condition: Condition, frequencies: [f32; 2]) -> [Option<Block>; 2] {
        let from = self.edit.block;
        let condition = match self.edit.decide(condition) {
            Decision::Always(true) => return [Some(from), None],
            Decision::Always(false) => return [None, Some(from)],
            Decision::Depends(condition) => condition,
        };
        let targets = frequencies.map(|frequency| self.successor(frequency));
        self.edit.graph[from].terminator = Terminator::Branch(condition, targets);
        self.edit.graph[from].end = Some(self.edit.position);
        for (target, fact) in targets.into_iter().zip([condition, !condition]) {
            self.edit.block = target;
            self.edit.learn(fact);
        }
        targets.map(Some)
    }

    /// Builds a path that ends, from `block` and a copy of the current frames, and comes back to the current path.
    pub(super) fn build_side_path(&mut self, block: Option<Block>, build: impl FnOnce(&mut Self)) {
        let Some(block) = block else { return };
        let (current, position, bci) = (self.edit.block, self.edit.position, self.scope().bci);
        let frame = self.frame().clone();
        self.edit.block = block;
        build(self);
        (self.edit.block, self.edit.position, self.scope_mut().bci) = (current, position, bci);
        *self.frame() = frame;
    }

    pub(super) fn continue_in(&mut self, block: Option<Block>) -> Step {
        self.edit.block = block.ok_or(Ended)?;
        Ok(())
    }

    /// The frequencies that these cells of the current instruction's profile stand for, if it has run.
    pub(super) fn profiled_frequencies<const N: usize>(&self, cells: [usize; N]) -> Option<[f32; N]> {
        let scope = self.scope();
        let counts = cells.map(|cell| scope.profile(cell).unwrap_or(0));
        counts.iter().any(|&count| count > 0).then(|| counts.map(|count| count as f32 * scope.scale))
    }

    fn count(&mut self, cell: usize) {
        if self.options.profiles {
            let scope = self.scope();
            self.edit.append(Op::Count(scope.method, scope.bci + cell as u32), Type::Void, &[]);
        }
    }

    fn comparison(condition: bytecode::Condition, left: Value, right: Value) -> Condition {
        use bytecode::Condition::*;
        match condition {
            Eq | Ne => Condition::new(Relation::Equal, left, right).negated_if(condition == Ne),
            Lt | Ge => Condition::new(Relation::Less, left, right).negated_if(condition == Ge),
            Gt | Le => Condition::new(Relation::Less, right, left).negated_if(condition == Le),
        }
    }

    /// Guards that a branch does not go the way of `is_taken`. In the guard's state, constants that go that way stand
    /// in for the operands, which then need not be computed or kept just for the interpreter.
    fn prune(&mut self, test: bytecode::Condition, condition: Condition, operands: usize, is_taken: bool) -> Step {
        let zero = self.edit.graph.int(0);
        let goes_there = |&left: &i32| {
            let trial = Self::comparison(test, self.edit.graph.int(left), zero);
            matches!(self.edit.decide(trial), Decision::Always(holds) if holds == is_taken)
        };
        let left = [0, -1, 1].into_iter().find(goes_there).expect("a comparison can go either way");
        let substitutes = match self.edit.graph[condition.args[0]].ty {
            Type::Int => Some([left, 0].map(Constant::Int)),
            _ => (left == 0).then_some([Constant::Null; 2]),
        };
        if let Some(substitutes) = substitutes
            && !self.options.fails_guards
        {
            self.drop_slots(operands);
            for &constant in &substitutes[..operands] {
                self.push_constant(constant);
            }
        }
        self.guard(condition.negated_if(is_taken), Reason::Unreached)
    }

    /// Whether the current branch is taken on its path that is not expected to run, if it has one.
    fn unused_direction(&self) -> Option<bool> {
        let [taken, not_taken] = [TAKEN, NOT_TAKEN].map(|cell| self.scope().profile(cell).unwrap_or(0));
        let (rare, usual) = (taken.min(not_taken), taken.max(not_taken));
        let is_initial = || rare <= INITIAL_RUNS && usual >= STEADY_RUNS && self.hottest_enclosing_loop() >= LONG_LOOP;
        (usual > 0 && (rare == 0 || self.scope().headers.is_empty() && is_initial())).then_some(taken == rare)
    }

    /// Compares the top two operands, or the top one with `zero`.
    pub(super) fn branch(&mut self, test: bytecode::Condition, zero: Option<Value>, taken: u32, next: u32) -> Step {
        let operands = if zero.is_some() { 1 } else { 2 };
        let condition = Self::comparison(test, self.peek(operands), zero.unwrap_or(self.peek(1)));
        let profiled = self.profiled_frequencies([TAKEN, NOT_TAKEN]);
        let is_open = matches!(self.edit.decide(condition), Decision::Depends(_));
        let arms = match profiled {
            _ if is_open
                && let Some(is_taken) = self.unused_direction()
                && self.may_speculate(Reason::Unreached) =>
            {
                self.prune(test, condition, operands, is_taken)?;
                let here = Some(self.edit.block);
                if is_taken { [None, here] } else { [here, None] }
            }
            Some([yes, no]) => {
                // Outside loops the path's own frequency is a better guide than counts shared by all callers.
                let trusts_path = self.scope().headers.is_empty() || self.scope().has_peeled;
                let total = if trusts_path { self.frequency() } else { yes + no };
                self.fork_with(condition, [yes, no].map(|arm| total * (arm / (yes + no)).max(MIN_PROBABILITY)))
            }
            None => self.fork(condition, 0.5),
        };
        self.drop_slots(operands);
        for (arm, (cell, target)) in arms.into_iter().zip([(TAKEN, taken), (NOT_TAKEN, next)]) {
            self.build_side_path(arm, |builder| {
                builder.count(cell);
                builder.jump(target);
            });
        }
        Err(Ended)
    }

    pub(super) fn switch(&mut self, switch: Switch) -> Step {
        let value = self.peek(1);
        if let Some(key) = self.edit.graph.as_integer(value) {
            self.drop_slots(1);
            self.jump(switch.cases().find(|case| i64::from(case.0) == key).map_or(switch.default, |case| case.1));
            return Err(Ended);
        }
        // Each distinct target gets one edge, and all its cases count in the cell of the first.
        let count = |cell| self.scope().profile(cell).unwrap_or(0) as f32;
        let mut arms = vec![(switch.default, SWITCH_DEFAULT, count(SWITCH_DEFAULT))];
        let mut cases = Vec::new();
        for (cell, (key, target)) in (SWITCH_CASES..).zip(switch.cases()) {
            let arm = arms.iter().position(|arm| arm.0 == target).unwrap_or(arms.len());
            if arm == arms.len() {
                arms.push((target, cell, 0.0));
            }
            arms[arm].2 += count(cell);
            if arm != 0 {
                cases.push((key, arm as u32));
            }
        }
        cases.sort_by_key(|case| case.0);
        let total: f32 = arms.iter().map(|arm| arm.2).sum();
        let prunes = total > 0.0 && self.may_speculate(Reason::Unreached);
        let share =
            |count: f32| if total > 0.0 { (count / total).max(MIN_PROBABILITY) } else { 1.0 / arms.len() as f32 };

        let (from, frequency) = (self.edit.block, self.frequency());
        let mut exit = None;
        let mut targets = Vec::new();
        let mut index_of_arm = Vec::new();
        for &(target, cell, count) in &arms {
            let is_pruned = prunes && count == 0.0;
            if is_pruned && let Some(exit) = exit {
                index_of_arm.push(exit);
                continue;
            }
            index_of_arm.push(targets.len() as u32);
            if is_pruned {
                exit = Some(targets.len() as u32);
            }
            targets.push(self.successor(frequency * share(count)));
            self.build_side_path(targets.last().copied(), |builder| {
                if is_pruned {
                    builder.deoptimize(Reason::Unreached);
                } else {
                    builder.drop_slots(1);
                    builder.count(cell);
                    builder.jump(target);
                }
            });
        }
        for case in &mut cases {
            case.1 = index_of_arm[case.1 as usize];
        }
        cases.retain(|case| case.1 != 0);
        self.edit.graph[from].terminator = Terminator::Switch { value, cases, targets };
        self.edit.graph[from].end = Some(self.edit.position);
        Err(Ended)
    }

    pub(super) fn return_from_method(&mut self, kind: Option<Kind>) -> Step {
        let info = self.scope().info.clone();
        if self.frame().monitors.len() != usize::from(info.is_synchronized) {
            return Err(self.deoptimize(Reason::UnstructuredLocking));
        }
        let mut result = None;
        if let (Some(kind), Some(declared)) = (kind, info.result) {
            let value = self.pop(kind);
            result = Some(self.edit.as_stored(declared.element, value));
        }
        if info.is_synchronized {
            self.exit_monitor();
        }
        if self.scope().wrote_final_field {
            self.fence(Fence::StoreStore);
        }
        let block = self.edit.block;
        if self.scopes.len() == 1 {
            let data = &mut self.edit.graph[block];
            (data.terminator, data.end) = (Terminator::Return(result), Some(self.edit.position));
        } else {
            self.scope_mut().returned.push((block, result));
        }
        Err(Ended)
    }
}
