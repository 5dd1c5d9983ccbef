//! Guards, the checks that Java requires, and the path from an exception to its handler.

use super::control::MIN_PROBABILITY;
use super::{Builder, Ended, Step};
use crate::Value;
use crate::edit::Decision;
use crate::graph::Known;
use crate::op::{Condition, Constant, Failure, Fault, OnNull, Op, Reason, Type};
use crate::state::Resume;

impl Builder<'_> {
    /// Whether the current instruction may leave out a case on the strength of the profile.
    pub(super) fn may_speculate(&self, reason: Reason) -> bool {
        self.options.speculates && !self.keeps_failing(reason)
    }

    pub(super) fn keeps_failing(&self, reason: Reason) -> bool {
        self.env.keeps_failing(self.scope().method, self.scope().bci, reason)
    }

    /// Leaves the current instruction, and all that follows, to the interpreter.
    pub(super) fn deoptimize(&mut self, reason: Reason) -> Ended {
        let node = self.edit.append(Op::Deoptimize(reason), Type::Void, &[]);
        self.attach_state(node, Resume::At);
        Ended
    }

    /// Goes on only if the condition holds, and deoptimizes otherwise.
    pub(super) fn guard(&mut self, condition: Condition, reason: Reason) -> Step {
        match self.edit.decide(condition) {
            Decision::Always(true) => {}
            Decision::Always(false) => return Err(self.deoptimize(reason)),
            Decision::Depends(condition) => {
                let node = self.edit.append(
                    Op::Guard(condition.test, Failure::Deoptimize(reason)),
                    Type::Void,
                    &condition.args,
                );
                self.attach_state(node, Resume::At);
                self.edit.learn(condition);
            }
        }
        Ok(())
    }

    /// Goes on only if the condition holds, and throws otherwise. The fault is described by the condition's operands.
    pub(super) fn check(&mut self, condition: Condition, fault: Fault) -> Step {
        let simplest = match self.edit.decide(condition) {
            Decision::Always(true) => return Ok(()),
            Decision::Always(false) => None,
            Decision::Depends(simplest) => Some(simplest),
        };
        if self.scope().has_thrown() == Some(true) || simplest.is_none() {
            let [passed, failed] = self.fork(condition, 1.0 - MIN_PROBABILITY);
            self.build_side_path(failed, |builder| builder.fail(fault, condition.args));
            return self.continue_in(passed);
        }
        if self.catches() {
            return self.guard(condition, Reason::Exception);
        }
        self.edit.append(Op::Guard(condition.test, Failure::Throw(fault)), Type::Void, &condition.args);
        self.edit.learn(condition);
        if let Some(simplest) = simplest
            && simplest != condition
        {
            self.edit.learn(simplest);
        }
        Ok(())
    }

    /// Throws the exception of a check that has failed.
    fn fail(&mut self, fault: Fault, operands: [Value; 2]) {
        match self.env.exception_class(fault).filter(|_| self.catches() && !self.options.is_debuggable) {
            Some(class) => {
                let exception = self.safepoint(Op::NewException(fault), Type::Reference, &operands, Resume::At);
                self.edit.graph[exception].known = Known::exactly(class);
                self.throw(exception);
            }
            None => {
                self.safepoint(Op::Raise(fault), Type::Void, &operands, Resume::At);
                self.catch_pending();
            }
        }
    }

    pub(super) fn check_not_null(&mut self, object: Value) -> Step {
        if self.edit.known(object).non_null {
            return Ok(());
        }
        let is_null = self.edit.is_null(object);
        self.check(!is_null, Fault::NullPointer)
    }

    /// Whether an exception from a call made here should come back to compiled handlers.
    pub(super) fn expects_exception(&self) -> bool {
        // Only the catching frame's profile counts, since its callees share theirs with other callers.
        self.scopes.iter().rev().find(|scope| scope.catches()).is_some_and(|scope| scope.has_thrown() != Some(false))
    }

    /// Follows the call just made with a test for an exception.
    pub(super) fn check_for_exception(&mut self) -> Step {
        let pending = self.edit.append(Op::PendingException, Type::Reference, &[]);
        let is_null = self.edit.is_null(pending);
        let [returned, threw] = self.fork(is_null, 1.0 - 10.0 * MIN_PROBABILITY);
        self.build_side_path(threw, Self::catch_pending);
        self.continue_in(returned)
    }

    fn catch_pending(&mut self) {
        if !self.catches() {
            self.edit.append(Op::Unwind, Type::Void, &[]);
            return;
        }
        let exception = self.edit.append(Op::PendingException, Type::Reference, &[]);
        self.edit.graph[exception].known = Known::NON_NULL;
        let null = self.edit.graph.constant(Constant::Null);
        self.edit.append(Op::SetPendingException, Type::Void, &[null]);
        self.throw(exception);
    }

    /// Takes an exception to its handler, in this frame or one that it is inlined into, or else out of the method.
    pub(super) fn throw(&mut self, exception: Value) {
        if !self.catches() {
            self.edit.append(Op::SetPendingException, Type::Void, &[exception]);
            self.edit.append(Op::Unwind, Type::Void, &[]);
            return;
        }
        self.frame().stack = vec![Some(exception)];
        if self.try_handlers(exception).is_err() {
            return;
        }
        if self.frame().monitors.len() != usize::from(self.scope().info.is_synchronized) {
            self.throw_in_interpreter(exception, Reason::UnstructuredLocking);
            return;
        }
        if self.scope().info.is_synchronized {
            self.exit_monitor();
        }
        let Some(caller) = self.scope().caller else {
            self.edit.append(Op::SetPendingException, Type::Void, &[exception]);
            self.edit.append(Op::Unwind, Type::Void, &[]);
            return;
        };
        let callee = self.scopes.pop().expect("an inlined method has a scope");
        self.edit.position = caller;
        self.build_side_path(Some(self.edit.block), |builder| builder.throw(exception));
        self.scopes.push(callee);
    }

    /// Branches to each of this frame's handlers. The current path is left with the exceptions that none of them
    /// catches.
    fn try_handlers(&mut self, exception: Value) -> Step {
        if self.scope().catches() && self.scope().has_thrown() == Some(false) && self.may_speculate(Reason::Exception) {
            return Err(self.throw_in_interpreter(exception, Reason::Exception));
        }
        for handler in self.scope().handlers().collect::<Vec<_>>() {
            if handler.class == 0 {
                self.jump(handler.target);
                return Err(Ended);
            }
            let Some(class) = self.env.class_at(self.scope().method, handler.class) else {
                return Err(self.throw_in_interpreter(exception, Reason::Unresolved));
            };
            let matches = self.edit.instance_of(exception, class, OnNull::Impossible);
            let [caught, missed] = self.fork(matches, 0.5);
            self.build_side_path(caught, |builder| builder.jump(handler.target));
            self.continue_in(missed)?;
        }
        Ok(())
    }

    fn throw_in_interpreter(&mut self, exception: Value, reason: Reason) -> Ended {
        self.frame().stack.clear();
        self.edit.append(Op::SetPendingException, Type::Void, &[exception]);
        self.deoptimize(reason)
    }
}
