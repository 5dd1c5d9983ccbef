//! Calls: finds the target from types, the class hierarchy and the profile, and dispatches when that fails.

use davit_layout::profile::TypeProfile;
use smallvec::SmallVec;

use super::control::MIN_PROBABILITY;
use super::frame::Path;
use super::{Builder, Ended, Step};
use crate::environment::{CallTarget, Declared, Dispatch};
use crate::graph::{Args, Known};
use crate::op::{Constant, OnNull, Op, Reason, Type};
use crate::state::Resume;
use crate::{Block, ClassId, Element, Kind, MethodId, Value};

/// The share of a call site's runs that one receiver class needs in order to be tested for beside other classes.
const FREQUENT_SHARE: f32 = 0.35;

/// A call being built. Its operands are still on the stack.
#[derive(Clone)]
pub(super) struct Call {
    pub arguments: Args,
    /// How many operand slots it takes.
    pub slots: usize,
    pub result: Option<Declared>,
}

/// The paths that have come back from a call, with their results.
pub(super) type Returns = Vec<(Block, Option<Value>)>;

impl Builder<'_> {
    /// The operands of these kinds on top of the stack.
    fn operands(&self, kinds: impl DoubleEndedIterator<Item = Kind>, result: Option<Declared>) -> Call {
        let mut slots = 0;
        let mut arguments = Args::new();
        for kind in kinds.rev() {
            slots += kind.slots();
            arguments.push(self.peek(slots));
        }
        arguments.reverse();
        Call { arguments, slots, result }
    }

    /// An instruction that is unresolved has never run, and so is not worth compiling.
    pub(super) fn unresolved(&mut self) -> Step {
        if self.scope().profile(0).is_none() || self.keeps_failing(Reason::Unresolved) {
            return self.perform_in_runtime();
        }
        Err(self.deoptimize(Reason::Unresolved))
    }

    /// Has the runtime resolve and perform the current instruction.
    pub(super) fn perform_in_runtime(&mut self) -> Step {
        let (method, bci) = (self.scope().method, self.scope().bci);
        let effect = self.env.stack_effect(method, bci);
        let call =
            self.operands(effect.operands.into_iter(), effect.result.map(|element| Declared { element, class: None }));
        let call_site = self.edit.graph.constant(Constant::Site(self.env.site(method, bci, self.options.profiles)));
        let result = self.emit_call(call_site, &call)?;
        self.drop_slots(call.slots);
        if let Some(result) = result {
            self.push(result);
        }
        Ok(())
    }

    pub(super) fn invoke(&mut self, next: u32) -> Step {
        let Some(target) = self.env.call_at(self.scope().method, self.scope().bci) else { return self.unresolved() };
        let info = self.env.method(target.method);
        if info.is_static && target.appendix.is_none() && info.intrinsic.is_none() && !self.is_initialized(info.holder)
        {
            return self.perform_in_runtime();
        }
        let explicit = &info.parameters[..info.parameters.len() - usize::from(target.appendix.is_some())];
        let mut call = self.operands(explicit.iter().map(|declared| declared.element.kind()), info.result);
        if let Some(appendix) = target.appendix {
            call.arguments.push(self.edit.graph.constant(appendix));
        }
        if !info.is_static || target.checks_receiver {
            self.check_not_null(call.arguments[0])?;
        }
        if target.checks_receiver && !info.is_static {
            let fits = self.edit.instance_of(call.arguments[0], target.class, OnNull::Impossible);
            self.guard(fits, Reason::Exception)?;
        }
        let returns = match target.dispatch {
            Dispatch::Direct => self.call_method(target.method, &call),
            _ => self.call_dynamic(&target, &call),
        };

        self.drop_slots(call.slots);
        let base = std::mem::take(self.frame());
        let mut paths = Vec::with_capacity(returns.len());
        for (block, result) in returns {
            self.resume(Path { block, frame: base.clone() });
            if let Some(result) = result
                && call.result.is_some()
            {
                self.push(result);
            }
            if self.scope().flow.starts_block(next) {
                self.jump(next);
            } else {
                paths.push(Path { block, frame: std::mem::take(self.frame()) });
            }
        }
        let bci = self.scope().bci;
        let continues = self.arrive(paths, next);
        self.scope_mut().bci = bci;
        if continues { Ok(()) } else { Err(Ended) }
    }

    /// Appends a call of `callee`, which is the address of a Method or of a call site, and gives the result.
    pub(super) fn emit_call(&mut self, callee: Value, call: &Call) -> Step<Option<Value>> {
        let stack = &mut self.frame().stack;
        let operands = stack.split_off(stack.len() - call.slots);
        let (result, checked) = (call.result.map(|declared| declared.element), self.expects_exception());
        let args: Args = std::iter::once(callee).chain(call.arguments.iter().copied()).collect();
        let value = self.safepoint(
            Op::Call { result, checked },
            result.map_or(Type::Void, Type::from),
            &args,
            Resume::After(result),
        );
        self.edit.graph[value].known = Known::instance_of(call.result.and_then(|declared| declared.class));
        self.frame().stack.extend(operands);
        if checked {
            self.check_for_exception()?;
        }
        Ok(result.map(|_: Element| value))
    }

    /// The current path as the only return of a call, or no return if the path has ended.
    pub(super) fn returns_of(&self, step: Step<Option<Value>>) -> Returns {
        match step {
            Ok(result) => vec![(self.edit.block, result)],
            Err(Ended) => Returns::new(),
        }
    }

    /// Calls a known method: by an intrinsic, by inlining, or by a direct call.
    pub(super) fn call_method(&mut self, method: MethodId, call: &Call) -> Returns {
        if let Some(returns) = self.call_intrinsic(method, call) {
            return returns;
        }
        if self.should_inline(method, call) {
            return self.inline(method, call);
        }
        self.call_without_inlining(method, call)
    }

    pub(super) fn call_without_inlining(&mut self, method: MethodId, call: &Call) -> Returns {
        let callee = self.edit.graph.constant(Constant::Method(method));
        let step = self.emit_call(callee, call);
        self.returns_of(step)
    }

    /// The method that a virtual or interface call is certain to select.
    pub(super) fn bind(&mut self, target: &CallTarget, receiver: Value) -> Option<MethodId> {
        let known = self.edit.known(receiver);
        if let Some(class) = known.exact_class() {
            return self.env.select(class, target);
        }
        let narrower = known.class.filter(|&class| self.env.is_subtype(class, target.class));
        let bound = narrower.unwrap_or(target.class);
        let is_checked = narrower.is_some() || target.dispatch != Dispatch::Interface;
        if !self.options.optimizes || !is_checked || self.env.class(bound).is_interface {
            return None;
        }
        self.env.assume_unique_target(bound, target)
    }

    /// The receiver classes worth testing for, each with its share of the calls, and whether no other has been seen.
    fn likely_receivers(&self) -> (SmallVec<[(ClassId, f32); 2]>, bool) {
        let cells = [0, 1, 2].map(|cell| self.scope().profile(cell).unwrap_or(0));
        let counts = TypeProfile::frequencies_in(cells[0]);
        let total = counts.iter().sum::<u32>() as f32;
        let mut seen: SmallVec<[_; 2]> = (0..2)
            .filter(|&row| counts[row] > 0)
            .filter_map(|row| Some((self.env.profiled_class(cells[1 + row])?, counts[row] as f32 / total)))
            .collect();
        seen.sort_by(|a, b| b.1.total_cmp(&a.1));
        let covered: f32 = seen.iter().map(|receiver| receiver.1).sum();
        if covered < 0.9 {
            seen.retain(|receiver| receiver.1 >= FREQUENT_SHARE);
        }
        (seen, counts[2] == 0 && covered > 0.9999)
    }

    fn call_dynamic(&mut self, target: &CallTarget, call: &Call) -> Returns {
        let receiver = call.arguments[0];
        if let Some(method) = self.bind(target, receiver) {
            return self.call_method(method, call);
        }
        let mut returns = Returns::new();
        if self.options.optimizes && self.call_likely_receivers(target, call, &mut returns).is_err() {
            return returns;
        }
        let (method, bci) = (self.scope().method, self.scope().bci);
        let callee = match target.dispatch {
            _ if self.options.profiles => self.edit.graph.constant(Constant::Site(self.env.site(method, bci, true))),
            Dispatch::Virtual { index } => {
                let class = self.edit.class_of(receiver);
                self.edit.pure(Op::VirtualTarget(index), Type::Long, &[class])
            }
            _ => {
                let class = self.edit.class_of(receiver);
                self.edit.pure(Op::InterfaceTarget(self.env.site(method, bci, false)), Type::Long, &[class])
            }
        };
        let step = self.emit_call(callee, call);
        returns.extend(self.returns_of(step));
        returns
    }

    /// Builds a type test and a direct call for each likely receiver class. The current path is left with the other
    /// receivers.
    fn call_likely_receivers(&mut self, target: &CallTarget, call: &Call, returns: &mut Returns) -> Step {
        let (receivers, are_all) = self.likely_receivers();
        let mut remaining = 1.0;
        for (index, &(class, share)) in receivers.iter().enumerate() {
            let Some(method) = self.env.select(class, target) else { continue };
            let is_class = self.edit.has_class(call.arguments[0], class);
            let is_impossible = matches!(self.edit.decide(is_class), crate::edit::Decision::Always(false));
            if are_all && index + 1 == receivers.len() && !is_impossible && self.may_speculate(Reason::ReceiverClass) {
                self.guard(is_class, Reason::ReceiverClass)?;
                returns.extend(self.call_method(method, call));
                return Err(Ended);
            }
            let [matched, other] = self.fork(is_class, (share / remaining).min(1.0 - 10.0 * MIN_PROBABILITY));
            self.build_side_path(matched, |builder| returns.extend(builder.call_method(method, call)));
            self.continue_in(other)?;
            remaining -= share;
        }
        Ok(())
    }
}
