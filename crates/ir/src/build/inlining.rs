//! Which calls are inlined, and how.

use davit_classfile::bytecode::{Instruction, instructions};

use super::calls::{Call, Returns};
use super::frame::Scope;
use super::{Builder, MAX_NODES};
use crate::MethodId;
use crate::environment::InlineHint;
use crate::op::Op;

/// Methods this small take no more code than a call.
const TRIVIAL_SIZE: u32 = 12;
const MAX_DEPTH: usize = 14;
/// Method handles nest their forms far deeper than programs nest their methods.
const MAX_FORCED_DEPTH: usize = 60;
/// How many copies of a method may be active in one compilation.
const MAX_RECURSION: usize = 2;
/// A method this small that calls itself spends its time on the calls, so its own compilation may have one copy more.
const SMALL_RECURSIVE_SIZE: u32 = 64;
/// The bytecode that one compilation inlines. Beyond it compile time grows faster than the gain.
const BUDGET: u32 = 2500;
/// The same for the calls that are rare beside a loop.
const LUKEWARM_BUDGET: u32 = 800;
/// A method whose own optimized code has more nodes than this is called instead.
const LARGE_CODE: u32 = 350;
/// Runs per entry to the compiled method, above which a call is hot, and below which it is cold.
const HOT: f32 = 0.2;
const COLD: f32 = 0.01;
/// In a loop with more iterations than this, a call's frequency is taken over this many. Otherwise a path that
/// is almost never taken would count as hot in a long loop, and use up the budget.
const MAX_WEIGHED_ITERATIONS: f32 = 50.0;

impl Builder<'_> {
    pub(super) fn should_inline(&mut self, method: MethodId, call: &Call) -> bool {
        let verdict = self.inlining_verdict(method, call);
        self.env.report_inlining(self.scopes.len(), self.scope().bci, method, verdict);
        verdict.is_ok()
    }

    /// The reason for inlining, or the reason against.
    fn inlining_verdict(&mut self, method: MethodId, call: &Call) -> Result<&'static str, &'static str> {
        let info = self.env.method(method);
        let copies = self.scopes.iter().filter(|scope| scope.method == method).count();
        if info.code_size == 0 {
            return Err("no bytecode");
        }
        if info.inline_hint == InlineHint::Never {
            return Err("not to be inlined");
        }
        if self.scopes.len() >= MAX_FORCED_DEPTH || self.edit.graph.nodes.len() > MAX_NODES / 2 {
            return Err("too deep");
        }
        if !self.options.optimizes {
            let is_small =
                info.code_size <= TRIVIAL_SIZE && !info.is_synchronized && copies == 0 && self.scopes.len() <= 3;
            return if is_small && self.is_straight_and_resolved(method) { Ok("trivial") } else { Err("not trivial") };
        }
        if info.inline_hint == InlineHint::Always && copies < 8 {
            return Ok("forced");
        }
        let is_small_recursion = copies == self.scopes.len() && info.code_size <= SMALL_RECURSIVE_SIZE;
        if copies >= MAX_RECURSION + usize::from(is_small_recursion) {
            return Err("recursive");
        }
        if self.env.body(method).profile.is_empty() {
            return Err("never run");
        }
        if info.code_size <= TRIVIAL_SIZE.min(self.options.max_inline_size) && self.scopes.len() < 2 * MAX_DEPTH {
            return Ok("trivial");
        }
        let depth = self.scopes.iter().filter(|scope| scope.info.inline_hint != InlineHint::Always).count();
        // However rare, a call that is handed a new object can keep it on the heap on every path.
        let takes_new_object =
            call.arguments.iter().any(|&argument| matches!(self.edit.graph[argument].op, Op::New(_)));
        let iterations = if takes_new_object {
            MAX_WEIGHED_ITERATIONS
        } else {
            self.hottest_enclosing_loop().max(MAX_WEIGHED_ITERATIONS)
        };
        let frequency = self.frequency() * MAX_WEIGHED_ITERATIONS / iterations;
        let is_hot = frequency >= HOT;
        let size_limit = if is_hot { self.options.hot_inline_size } else { self.options.max_inline_size };
        if depth >= MAX_DEPTH {
            return Err("too deep");
        }
        if frequency < COLD && !(info.is_constructor && frequency > COLD / 10.0) {
            return Err("cold call");
        }
        if info.code_size > size_limit {
            return Err("too much bytecode");
        }
        if self.env.optimized_size(method).is_some_and(|size| size > LARGE_CODE) {
            return Err("already compiled to much code");
        }
        // Calls are built in order, so those before a loop must leave it the budget.
        let hottest = self.scopes.iter().map(|scope| scope.hottest_loop).fold(0.0, f32::max);
        let (spent, budget) = if self.frequency() * MAX_WEIGHED_ITERATIONS < hottest {
            (&mut self.lukewarm_bytes, LUKEWARM_BUDGET)
        } else {
            (&mut self.inlined_bytes, BUDGET)
        };
        if *spent + info.code_size > budget {
            return Err("over budget");
        }
        *spent += info.code_size;
        Ok(if is_hot { "hot" } else { "small" })
    }

    /// The highest frequency among the headers of the loops around the current instruction, in all frames.
    pub(super) fn hottest_enclosing_loop(&self) -> f32 {
        let headers = self.scopes.iter().flat_map(Scope::enclosing_headers);
        headers.map(|header| self.edit.graph[header].frequency).fold(0.0, f32::max)
    }

    /// Whether the method has nothing to profile, and nothing that would have its caller compiled again.
    fn is_straight_and_resolved(&self, method: MethodId) -> bool {
        use Instruction as I;
        let body = self.env.body(method);
        let is_plain = |(bci, instruction)| match instruction {
            I::Invoke(..) => self
                .env
                .call_at(method, bci)
                .is_some_and(|target| target.dispatch == crate::environment::Dispatch::Direct),
            I::GetField(_) | I::PutField(_) | I::GetStatic(_) | I::PutStatic(_) => {
                self.env.field_at(method, bci).is_some()
            }
            I::IfZero(..) | I::IfCompare(..) | I::Goto(_) | I::Switch(_) | I::Throw | I::New(_) => false,
            _ => true,
        };
        !body.profile.is_empty() && body.handlers.is_empty() && instructions(&body.code).all(is_plain)
    }

    pub(super) fn inline(&mut self, method: MethodId, call: &Call) -> Returns {
        let stack = &mut self.frame().stack;
        let operands = stack.split_off(stack.len() - call.slots);
        let position = self.edit.position;
        self.open_scope(method);
        let info = self.scope().info.clone();
        for (&argument, declared) in call.arguments.iter().zip(&info.parameters) {
            if declared.class.is_some() && !self.edit.graph.is_null(argument) {
                self.edit.refine(argument, crate::graph::Known::instance_of(declared.class));
            }
        }
        self.start_method(&call.arguments);
        self.build_waiting_paths();
        let returns = self.scopes.pop().expect("opened above").returned;
        self.edit.position = position;
        self.frame().stack.extend(operands);
        returns
    }
}
