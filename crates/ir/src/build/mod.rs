//! Builds SSA from verified bytecode, in one pass of abstract interpretation that also inlines and folds.
//!
//! Blocks of the bytecode are taken up in reverse postorder. An edge back to a block becomes a loop only if a copy of
//! that block dominates the edge; otherwise the block is built again. That peels the loops around an on-stack
//! replacement's entry, and makes irreducible code reducible.
//!
//! Invariant: an instruction leaves its operands on the stack until its checks are done, so that the interpreter can
//! execute it again after a deoptimization.
//!
//! It may use the graph and the editor, and nothing in `passes`.

mod assignment;
mod calls;
mod checks;
mod control;
mod flow;
mod frame;
mod inlining;
mod instructions;
mod intrinsics;
mod merges;
mod objects;
mod peeling;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use intrinsics::{Intrinsic, VectorIntrinsic};

use crate::edit::Editor;
use crate::graph::Known;
use crate::op::{Op, Type};
use crate::{Environment, Graph, MethodId, Value};
use flow::Flow;
use frame::{Frame, Monitor, Scope};

/// A loop at which running code is entered. The frame's slots hold its locals, and then its monitors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopEntry {
    pub bci: u32,
    pub monitors: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether this is the optimizing tier.
    pub optimizes: bool,
    /// Whether a debugger may want to hear of each `athrow`, so that the runtime performs it.
    pub is_debuggable: bool,
    /// Whether the code keeps the method's counters and profile up to date.
    pub profiles: bool,
    /// Whether to replace the paths that the profile has never seen by guards.
    pub speculates: bool,
    /// Whether guards will be made to fail although they hold, as under `--stress=deopt`.
    pub fails_guards: bool,
    /// The most bytecode that is inlined at a call that is not hot.
    pub max_inline_size: u32,
    /// The most bytecode that is inlined at a hot call.
    pub hot_inline_size: u32,
    pub loop_entry: Option<LoopEntry>,
}

/// The graph would have more than [`MAX_NODES`] nodes.
#[derive(Debug)]
pub struct TooLarge;

pub const MAX_NODES: usize = 40_000;

/// The path being built has ended, by a jump, a return, a throw or a deoptimization.
struct Ended;

/// The result of building something after which the current path may have ended.
type Step<T = ()> = Result<T, Ended>;

struct Builder<'a> {
    edit: Editor<'a>,
    env: &'a dyn Environment,
    options: Options,
    /// The compiled method first, the innermost inlined one last.
    scopes: Vec<Scope>,
    flows: FxHashMap<MethodId, Rc<Flow>>,
    /// How much bytecode has been inlined, trivial methods aside.
    inlined_bytes: u32,
    /// The same for calls that are rare beside a loop of the compilation, which do not count in the above.
    lukewarm_bytes: u32,
    /// How many merges have been put off for new objects, and how many for constants.
    splits: u32,
    lone_paths: u32,
    /// How much bytecode has been duplicated by loop peeling.
    peeled_bytes: u32,
}

pub fn build(env: &dyn Environment, method: MethodId, options: Options) -> Result<Graph, TooLarge> {
    let mut graph = Graph::new(method);
    let edit = Editor::new(&mut graph, env);
    let mut builder = Builder {
        edit,
        env,
        options,
        scopes: Vec::new(),
        flows: FxHashMap::default(),
        inlined_bytes: 0,
        lukewarm_bytes: 0,
        splits: 0,
        lone_paths: 0,
        peeled_bytes: 0,
    };
    builder.open_scope(method);
    match options.loop_entry {
        Some(entry) => builder.enter_at_loop(entry),
        None => builder.enter_at_start(),
    }
    builder.build_waiting_paths();
    if builder.is_too_large() { Err(TooLarge) } else { Ok(graph) }
}

impl Builder<'_> {
    fn is_too_large(&self) -> bool {
        self.edit.graph.nodes.len() + self.edit.graph.blocks.len() > MAX_NODES
    }

    fn frequency(&self) -> f32 {
        self.edit.graph[self.edit.block].frequency
    }

    fn open_scope(&mut self, method: MethodId) {
        let (body, info) = (self.env.body(method), self.env.method(method));
        let analyze = || Rc::new(if info.shows_locals { Flow::keeping_locals(&body, &info) } else { Flow::new(&body) });
        let flow = self.flows.entry(method).or_insert_with(analyze).clone();
        let mut scope = Scope {
            method,
            info,
            flow,
            caller: (!self.scopes.is_empty()).then_some(self.edit.position),
            scale: self.frequency() / body.invocations.max(1) as f32,
            bci: 0,
            frame: Frame { locals: vec![None; body.max_locals.into()], ..Frame::default() },
            body,
            waiting: Default::default(),
            headers: Vec::new(),
            returned: Vec::new(),
            wrote_final_field: false,
            has_peeled: false,
            hottest_loop: 0.0,
        };
        let headers = scope.flow.blocks.iter().filter(|block| block.headed_loop.is_some());
        scope.hottest_loop = headers.filter_map(|header| scope.frequency_of(header)).fold(0.0, f32::max);
        self.scopes.push(scope);
        self.move_to(0);
    }

    fn enter_at_start(&mut self) {
        let info = self.scope().info.clone();
        let mut arguments = Vec::with_capacity(info.parameters.len());
        for (index, declared) in info.parameters.iter().enumerate() {
            let value = self.edit.graph.add_param(Graph::ENTRY, declared.element.into());
            let non_null = index == 0 && !info.is_static;
            self.edit.graph[value].known = Known { non_null, ..Known::instance_of(declared.class) };
            arguments.push(value);
        }
        self.start_method(&arguments);
    }

    /// Begins the method of the scope just opened.
    fn start_method(&mut self, arguments: &[Value]) {
        let mut local = 0;
        for &argument in arguments {
            self.frame().locals[local] = Some(argument);
            local += 1 + usize::from(self.edit.graph[argument].ty.is_wide());
        }
        let info = self.scope().info.clone();
        if info.is_synchronized {
            let object = if info.is_static { self.mirror_of(info.holder) } else { arguments[0] };
            self.enter_monitor(object, crate::state::Resume::At);
        }
        self.jump(0);
    }

    fn enter_at_loop(&mut self, entry: LoopEntry) {
        let slots = self.edit.graph.add_param(Graph::ENTRY, Type::Long);
        let (flow, max_locals) = (self.scope().flow.clone(), self.scope().body.max_locals);
        for local in 0..max_locals {
            if let Some(kind) = flow.kind_of_local(flow.block_at(entry.bci), local) {
                let value = self.edit.append(Op::FrameSlot(local.into()), kind.into(), &[slots]);
                self.frame().locals[usize::from(local)] = Some(value);
            }
        }
        for index in 0..u32::from(entry.monitors) {
            let object = self.edit.append(Op::FrameSlot(u32::from(max_locals) + index), Type::Reference, &[slots]);
            self.edit.graph[object].known = Known::NON_NULL;
            self.frame().monitors.push(Monitor { object, elided: false });
        }
        self.jump(entry.bci);
    }
}
