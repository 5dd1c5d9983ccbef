//! Calls of every kind, method entry, and the records that describe a frame while it waits.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, types};
use cranelift_codegen::isa::CallConv;
use davit_ir::op::{Fault, Op, Reason, Type};
use davit_ir::state::State;
use davit_ir::{Graph, Node, Position, SiteId, Terminator, Value};
use davit_layout::{COMPRESSION_SHIFT, klass, method, selector, thread};
use smallvec::SmallVec;

use super::{Lowering, UNREACHABLE, WORD, clif_type};
use crate::code::{Helper, PcDescriptor, PcKind, Source, StateRecord, Stub, Symbol};

/// Words beyond these go on the stack on some CPU, where they have to be whole.
const REGISTER_WORDS: usize = 6;
/// A method that makes no call needs no stack check, unless it has so many nodes that its frame may be large.
const SMALL_LEAF: usize = 400;

type Words = SmallVec<[clif::Value; 8]>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    convention: CallConv,
    params: SmallVec<[clif::Type; 8]>,
    returns: bool,
}

/// A cold block that deoptimizes, which later guards with the same state can share.
pub struct Exit<'a> {
    block: clif::Block,
    state: &'a State,
    position: Position,
    reason: Reason,
}

impl<'a> Lowering<'a> {
    fn call_with(
        &mut self,
        convention: CallConv,
        callee: clif::Value,
        args: &[clif::Value],
        site: Option<u32>,
    ) -> Option<clif::Value> {
        let function = &mut *self.cursor.func;
        let params = args.iter().map(|&arg| function.dfg.value_type(arg)).collect();
        let shape = Shape { convention, params, returns: convention != CallConv::PreserveAll };
        let signature = *self.signatures.entry(shape).or_insert_with_key(|shape| {
            let params = shape.params.iter().copied().map(AbiParam::new).collect();
            let returns = shape.returns.then(|| AbiParam::new(WORD)).into_iter().collect();
            function.import_signature(clif::Signature { params, returns, call_conv: convention })
        });
        self.mark(site);
        let call = self.ins().call_indirect(signature, callee, args);
        self.mark(None);
        self.cursor.func.dfg.inst_results(call).first().copied()
    }

    fn call_helper(
        &mut self,
        stub: Stub,
        helper: Helper,
        args: &[clif::Value],
        site: Option<u32>,
    ) -> Option<clif::Value> {
        let words: Words = std::iter::once(self.integer(WORD, helper as i64)).chain(args.iter().copied()).collect();
        let convention =
            if stub == Stub::PreservingRuntime { CallConv::PreserveAll } else { self.target.java_convention() };
        let stub = self.symbol(Symbol::Stub(stub));
        self.call_with(convention, stub, &words, site)
    }

    /// Calls a helper that is no safepoint, from a cold block.
    pub(super) fn call_quietly(&mut self, helper: Helper, args: &[clif::Value]) {
        self.call_helper(Stub::PreservingRuntime, helper, args, None);
    }

    pub(super) fn call_native(&mut self, routine: Symbol, args: &[Value]) -> clif::Value {
        let words: Words = args.iter().map(|&arg| self.word(arg, true)).collect();
        self.call_on_words(routine, &words)
    }

    pub(super) fn call_on_words(&mut self, routine: Symbol, words: &[clif::Value]) -> clif::Value {
        let routine = self.symbol(routine);
        self.call_with(self.target.isa().default_call_conv(), routine, words, None).expect("routines return a word")
    }

    /// Records a site at which `live` and the state's values are in their slots.
    pub(super) fn site(&mut self, kind: PcKind, live: &[Value], state: Option<&State>) -> u32 {
        let graph = self.graph;
        let in_state = state.iter().flat_map(|state| &state.entries).map(|entry| &entry.1);
        let is_reference = |value: &&Value| graph[**value].ty == Type::Reference && !graph[**value].op.is_floating();
        let mut slots: SmallVec<[u16; 16]> =
            live.iter().chain(in_state).filter(is_reference).map(|&value| self.slot_of(value)).collect();
        slots.sort_unstable();
        slots.dedup();
        let pool = &mut self.out.frames.reference_slots;
        if !pool.ends_with(&slots) {
            pool.extend(&slots);
        }
        let references = (pool.len() - slots.len()) as u32..pool.len() as u32;
        let state = state.map(|state| self.record(state));
        self.out.sites.push(PcDescriptor { offset: 0, position: self.position, kind, references, state });
        self.out.sites.len() as u32 - 1
    }

    fn record(&mut self, state: &State) -> StateRecord {
        let start = self.out.frames.entries.len() as u32;
        for &(place, value) in &state.entries {
            let source = match self.graph[value].op {
                Op::Virtual(index) => Source::Virtual(index as u16),
                Op::Constant(constant) => Source::Constant(*self.constants.entry(constant).or_insert_with(|| {
                    self.out.frames.constants.push(constant);
                    self.out.frames.constants.len() as u16 - 1
                })),
                _ => Source::Slot { index: self.slot_of(value), is_reference: self.graph[value].ty == Type::Reference },
            };
            self.out.frames.entries.push((place, source));
        }
        StateRecord {
            resume: state.resume,
            catches: state.catches,
            entries: start..self.out.frames.entries.len() as u32,
        }
    }

    /// The values in a node's state that take a slot.
    fn stateful_values(&self, node: &Node) -> SmallVec<[Value; 16]> {
        let mut values: SmallVec<[_; 16]> =
            node.state_values().filter(|&value| !self.graph[value].op.is_floating()).collect();
        values.sort_unstable();
        values.dedup();
        values
    }

    /// Empties the registers for a call on the main path, and records its site.
    fn prepare_call(&mut self, node: &Node, kind: PcKind) -> u32 {
        let live = self.live_after();
        live.iter().copied().chain(self.stateful_values(node)).for_each(|value| self.evict(value));
        self.last_exit = None;
        self.site(kind, &live, node.state.as_deref())
    }

    pub(super) fn call(&mut self, node: &Node, checked: bool) -> Option<clif::Value> {
        let words: Words =
            node.args.iter().enumerate().map(|(index, &arg)| self.word(arg, index >= REGISTER_WORDS)).collect();
        let site = self.prepare_call(node, PcKind::Call { checked });
        let entry = self.load(WORD, words[0], method::ENTRY_OFFSET);
        let word = self.call_with(self.target.java_convention(), entry, &words, Some(site))?;
        (node.ty != Type::Void).then(|| self.value_in_word(node.ty, word))
    }

    /// Calls a helper on the main path.
    pub(super) fn call_runtime(
        &mut self,
        node: &Node,
        kind: PcKind,
        helper: Helper,
        args: &[clif::Value],
    ) -> clif::Value {
        let site = self.prepare_call(node, kind);
        self.call_helper(Stub::Runtime, helper, args, Some(site)).expect("the stub returns a word")
    }

    pub(super) fn raise(&mut self, node: &Node, fault: Fault) {
        let operands = [0, 1].map(|index| self.get(node.args[index]));
        self.call_runtime(node, PcKind::Fault { fault, checked: true }, Helper::Raise, &operands);
    }

    /// A cold block that throws out of the method.
    pub(super) fn fault_block(&mut self, node: &Node, fault: Fault) -> clif::Block {
        let (main, cold) = (self.current_block(), self.new_block(true));
        self.switch_to(cold);
        let operands = [0, 1].map(|index| self.get_on_side_path(node.args[index]));
        let site = self.site(PcKind::Fault { fault, checked: false }, &[], None);
        self.call_helper(Stub::Runtime, Helper::Raise, &operands, Some(site));
        self.ins().trap(UNREACHABLE);
        self.switch_to(main);
        cold
    }

    pub(super) fn unwind(&mut self) {
        let site = self.site(PcKind::Call { checked: false }, &[], None);
        self.call_helper(Stub::Runtime, Helper::Unwind, &[], Some(site));
    }

    pub(super) fn deoptimize(&mut self, node: &Node, reason: Reason) {
        self.stateful_values(node).into_iter().for_each(|value| self.store_on_side_path(value));
        let site = self.site(PcKind::Exit(reason), &[], node.state.as_deref());
        self.call_helper(Stub::Runtime, Helper::Deoptimize, &[], Some(site));
    }

    /// A cold block that deoptimizes.
    pub(super) fn exit_block(&mut self, node: &'a Node, reason: Reason) -> clif::Block {
        let (state, position) = (node.state.as_deref().expect("a guard that deoptimizes has a state"), node.position);
        match &self.last_exit {
            Some(exit) if (exit.position, exit.reason, exit.state) == (position, reason, state) => return exit.block,
            _ => {}
        }
        let (main, block) = (self.current_block(), self.new_block(true));
        self.switch_to(block);
        self.deoptimize(node, reason);
        self.ins().trap(UNREACHABLE);
        self.switch_to(main);
        self.last_exit = Some(Exit { block, state, position, reason });
        block
    }

    /// Joins the current path, which has `fast` for a result, with the cold block `slow`, which calls a helper instead.
    ///
    /// Only references leave their registers on the slow path, and come back as parameters of the join.
    pub(super) fn join_slow_path(
        &mut self,
        node: &Node,
        slow: clif::Block,
        helper: Helper,
        args: impl FnOnce(&mut Self) -> Words,
        fast: Option<clif::Value>,
    ) -> Option<clif::Value> {
        let live = self.live_after();
        let references: SmallVec<[_; 16]> =
            live.iter().copied().filter(|&value| self.graph[value].ty == Type::Reference).collect();
        let (main, join) = (self.current_block(), self.new_block(false));

        self.switch_to(slow);
        let args = args(self);
        let others = self.stateful_values(node).into_iter().filter(|value| !references.contains(value));
        references.iter().copied().chain(others).for_each(|value| self.store_on_side_path(value));
        let kind = if node.op.allocates() { PcKind::Allocation } else { PcKind::Call { checked: false } };
        let site = self.site(kind, &references, node.state.as_deref());
        self.call_helper(Stub::PreservingRuntime, helper, &args, Some(site));

        let result = fast.map(|_| self.add_param(join, WORD));
        let mut fast_args: Words = fast.into_iter().collect();
        let mut slow_args: Words =
            fast.map(|_| self.load_thread(WORD, thread::CALL_RESULT_OFFSET)).into_iter().collect();
        let is_in_loop = self.loops.innermost[self.block].is_some();
        for value in references {
            let holding = self.values.holdings[value];
            self.values.holdings[value].register =
                holding.register.filter(|_| is_in_loop || !holding.stored).map(|register| {
                    fast_args.push(register);
                    slow_args.push(self.read_slot(value));
                    self.add_param(join, WORD)
                });
        }
        self.jump(join, &slow_args);
        self.switch_to(main);
        self.jump(join, &fast_args);
        self.switch_to(join);
        self.last_exit = None;
        result
    }

    pub(super) fn poll(&mut self, node: &Node, counts: bool) {
        let slow = self.new_block(true);
        let mut is_due = self.load_thread(types::I32, thread::REQUESTS_OFFSET);
        if counts {
            let method = self.symbol(Symbol::Method(self.graph[Graph::START].method));
            let turns = self.increment(method, method::BACK_EDGES_OFFSET);
            let limit = self.load(types::I32, method, method::BACK_EDGE_LIMIT_OFFSET);
            self.leave_if(is_due, slow);
            is_due = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, turns, limit);
        }
        self.leave_if(is_due, slow);
        self.join_slow_path(
            node,
            slow,
            if counts { Helper::CountedPoll } else { Helper::Poll },
            |_| Words::new(),
            None,
        );
    }

    /// When the stack is short, the thread is asked to stop or the method is hot, the whole call is made again through
    /// the runtime. The arguments are still where that call wants them, so the slow path costs the fast one nothing.
    pub(super) fn enter_method(&mut self) {
        let graph = self.graph;
        let params = &graph[Graph::ENTRY].params;
        let returned = self.cfg.order.iter().find_map(|&block| match graph[block].terminator {
            Terminator::Return(value) => Some(value.map(|value| clif_type(graph[value].ty).as_int())),
            _ => None,
        });
        let returned = returned.unwrap_or(Some(WORD));
        let entry = self.new_block(false);
        self.switch_to(entry);
        let words: Words = (0..=params.len()).map(|_| self.add_param(entry, WORD)).collect();
        self.cursor.func.signature = clif::Signature {
            params: vec![AbiParam::new(WORD); words.len()],
            returns: returned.map(AbiParam::new).into_iter().collect(),
            call_conv: self.target.java_convention(),
        };

        let mut nodes = self.cfg.order.iter().flat_map(|&block| &graph[block].nodes).enumerate();
        let checks_stack =
            nodes.any(|(index, &value)| index > SMALL_LEAF || matches!(graph[value].op, Op::Call { .. }));
        if !self.options.enters_at_loop && (checks_stack || self.options.counts_invocations) {
            let slow = self.new_block(true);
            if checks_stack {
                let (top, limit) =
                    (self.ins().get_stack_pointer(WORD), self.load_thread(WORD, thread::POLL_WORD_OFFSET));
                let is_below = self.ins().icmp(IntCC::UnsignedLessThan, top, limit);
                self.leave_if(is_below, slow);
            }
            if self.options.counts_invocations {
                let calls = self.increment(words[0], method::INVOCATIONS_OFFSET);
                let limit = self.load(types::I32, words[0], method::INVOCATION_LIMIT_OFFSET);
                let is_hot = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, calls, limit);
                self.leave_if(is_hot, slow);
            }
            let main = self.current_block();
            self.switch_to(slow);
            let (site, stub) = (self.site(PcKind::Entry, &[], None), self.symbol(Symbol::Stub(Stub::Reenter)));
            let word =
                self.call_with(self.target.java_convention(), stub, &words, Some(site)).expect("calls return a word");
            let result = returned.map(|ty| if ty == WORD { word } else { self.ins().ireduce(ty, word) });
            self.ins().return_(result.as_slice());
            self.switch_to(main);
        }
        for (&param, &word) in params.iter().zip(&words[1..]) {
            let register = self.value_in_word(graph[param].ty, word);
            self.define(param, register);
        }
    }

    /// The address that a compressed Klass, Method or reference stands for.
    pub(super) fn expand(&mut self, narrow: clif::Value) -> clif::Value {
        let wide = self.ins().uextend(WORD, narrow);
        self.ins().ishl_imm_u(wide, i64::from(COMPRESSION_SHIFT))
    }

    pub(super) fn virtual_target(&mut self, class: Value, index: u32) -> clif::Value {
        let class = self.get(class);
        let klass = self.expand(class);
        let vtable = self.load(WORD, klass, klass::VTABLE_OFFSET);
        self.load(WORD, vtable, index * 8)
    }

    pub(super) fn selector(&mut self, selector: Symbol) -> clif::Value {
        let selector = self.symbol(selector);
        self.ins().ireduce(types::I32, selector)
    }

    /// The selector cache's entry, which may be for another class.
    pub(super) fn cached_entry(&mut self, class: clif::Value, selector: clif::Value) -> clif::Value {
        let sum = self.ins().iadd(class, selector);
        let index = self.ins().band_imm_u(sum, i64::from(selector::ENTRIES - 1));
        let (offset, cache) = (self.expand(index), self.symbol(Symbol::SelectorCache));
        let address = self.ins().iadd(cache, offset);
        self.load(WORD, address, 0)
    }

    pub(super) fn interface_target(&mut self, class: Value, site: SiteId) -> clif::Value {
        let class = self.get(class);
        let selector = self.selector(Symbol::CallSelector(site));
        let entry = self.cached_entry(class, selector);
        let (key, answer) = (self.ins().ireduce(types::I32, entry), self.ins().ushr_imm_u(entry, 32));
        let (method, site) =
            (self.ins().ishl_imm_u(answer, i64::from(COMPRESSION_SHIFT)), self.symbol(Symbol::Site(site)));
        let is_hit = self.ins().icmp(IntCC::Equal, key, class);
        self.ins().select(is_hit, method, site)
    }
}
