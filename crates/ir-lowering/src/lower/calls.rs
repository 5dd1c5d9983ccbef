//! Calls of every kind, method entry, and the records that describe a frame while it waits.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, types};
use cranelift_codegen::isa::CallConv;
use davit_ir::op::{Fault, Op, Reason, Type};
use davit_ir::state::State;
use davit_ir::{Graph, Node, Position, SiteId, Terminator, Value};
use davit_layout::compression::{METADATA_SHIFT, metadata_base};
use davit_layout::{klass, method, object, selector, thread};
use smallvec::SmallVec;

use super::values::slots_for;
use super::{CallKind, Lowering, UNREACHABLE, WORD, clif_type};
use crate::code::{Helper, PcDescriptor, PcKind, Source, StateRecord, Stub, Symbol};

/// Arguments beyond these go on the stack on some CPU, and so have to be widened to whole words.
const REGISTER_WORDS: usize = 6;
/// A method that makes no call needs no stack check, unless it has so many nodes that its frame may be large.
const SMALL_LEAF: usize = 400;

type Words = SmallVec<[clif::Value; 8]>;
type Slots = SmallVec<[u16; 16]>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SignatureKey {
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
    /// An argument of a call. If a cold one asked for a value of the hot path in a certain register, the allocator would
    /// move the value there and back on the hot path. So such a call gets a copy.
    fn detached(&mut self, argument: clif::Value) -> clif::Value {
        let (function, block) = (&*self.cursor.func, self.current_block());
        let is_local =
            function.dfg.value_def(argument).inst().is_some_and(|it| function.layout.inst_block(it) == Some(block));
        let is_detached = function.layout.is_cold(block) && !is_local && !self.options.counts_invocations;
        if is_detached { self.ins().iadd_imm_s(argument, 0) } else { argument }
    }

    fn call_with(
        &mut self,
        convention: CallConv,
        callee: clif::Value,
        args: &[clif::Value],
        descriptor: Option<u32>,
    ) -> Option<clif::Value> {
        let args: Words = args.iter().map(|&arg| self.detached(arg)).collect();
        let function = &mut *self.cursor.func;
        let params = args.iter().map(|&arg| function.dfg.value_type(arg)).collect();
        let key = SignatureKey { convention, params, returns: convention != CallConv::PreserveAll };
        let signature = *self.signatures.entry(key).or_insert_with_key(|key| {
            let params = key.params.iter().copied().map(AbiParam::new).collect();
            let returns = if key.returns { vec![AbiParam::new(WORD)] } else { Vec::new() };
            function.import_signature(clif::Signature { params, returns, call_conv: convention })
        });
        let kind = CallKind { convention, arguments: args.len() };
        let call = self.set_apart(
            |location| (location.descriptor, location.call) = (descriptor, Some(kind)),
            |this| this.ins().call_indirect(signature, callee, &args),
        );
        self.cursor.func.dfg.inst_results(call).first().copied()
    }

    fn call_helper(
        &mut self,
        stub: Stub,
        helper: Helper,
        args: &[clif::Value],
        descriptor: Option<u32>,
    ) -> Option<clif::Value> {
        let words: Words = std::iter::once(self.integer(WORD, helper as i64)).chain(args.iter().copied()).collect();
        let convention =
            if stub == Stub::PreservingRuntime { CallConv::PreserveAll } else { self.target.java_convention() };
        let stub = self.symbol(Symbol::Stub(stub));
        self.call_with(convention, stub, &words, descriptor)
    }

    /// Calls a helper that is no safepoint, from a cold block.
    pub(super) fn call_without_safepoint(&mut self, helper: Helper, args: &[clif::Value]) {
        self.call_helper(Stub::PreservingRuntime, helper, args, None);
    }

    pub(super) fn call_native(&mut self, routine: Symbol, args: &[Value]) -> clif::Value {
        let words: Words = args.iter().map(|&arg| self.word(arg, true)).collect();
        self.call_on_words(routine, &words)
    }

    pub(super) fn call_on_words(&mut self, routine: Symbol, words: &[clif::Value]) -> clif::Value {
        let routine = self.symbol(routine);
        self.call_with(self.target.native_convention(), routine, words, None).expect("routines return a word")
    }

    /// Records a PC descriptor at which `live` and the state's values are in their slots, and gives its index.
    pub(super) fn add_descriptor(&mut self, kind: PcKind, live: &[Value], state: Option<&State>) -> u32 {
        self.describe(kind, live, state, None)
    }

    fn describe(&mut self, kind: PcKind, live: &[Value], state: Option<&State>, primitives: Option<Slots>) -> u32 {
        let primitives = primitives.and_then(|slots| Some((u8::try_from(slots.len()).ok()?, slots)));
        let (primitives, mut slots) = primitives.map_or((None, Slots::new()), |(count, slots)| (Some(count), slots));
        let references = self.slots_of(live, state, |ty| ty == Type::Reference);
        slots.extend_from_slice(&references);
        let pool = &mut self.out.frames.live_slots;
        if !pool.ends_with(&slots) {
            pool.extend(&slots);
        }
        let references = (pool.len() - references.len()) as u32..pool.len() as u32;
        let (position, state) = (self.position, state.map(|state| self.record(state)));
        self.out.descriptors.push(PcDescriptor { offset: 0, position, kind, references, primitives, state });
        self.out.descriptors.len() as u32 - 1
    }

    /// The slots of those among `live` and the state's values that have a wanted type, in order.
    fn slots_of(&mut self, live: &[Value], state: Option<&State>, is_wanted: impl Fn(Type) -> bool) -> Slots {
        let graph = self.graph;
        let in_state = state.iter().flat_map(|state| &state.entries).map(|entry| &entry.1);
        let values =
            live.iter().chain(in_state).filter(|&&value| is_wanted(graph[value].ty) && !graph[value].op.is_floating());
        let mut slots: Slots =
            values.flat_map(|&value| (self.slot_of(value)..).take(slots_for(graph[value].ty))).collect();
        slots.sort_unstable();
        slots.dedup();
        slots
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

    /// Empties the registers for a call on the main path, and records its PC descriptor.
    fn prepare_call(&mut self, node: &Node, kind: PcKind) -> u32 {
        let live = self.live_after();
        for value in live.iter().copied().chain(self.stateful_values(node)) {
            self.spill(value);
        }
        self.last_exit = None;
        let primitives = self.slots_of(&live, node.state.as_deref(), |ty| ty != Type::Reference);
        self.describe(kind, &live, node.state.as_deref(), Some(primitives))
    }

    pub(super) fn call(&mut self, node: &Node, checked: bool) -> Option<clif::Value> {
        let words: Words =
            node.args.iter().enumerate().map(|(index, &arg)| self.word(arg, index >= REGISTER_WORDS)).collect();
        let descriptor = self.prepare_call(node, PcKind::Call { checked });
        let entry = self.load(WORD, words[0], method::ENTRY_OFFSET);
        let word = self.call_with(self.target.java_convention(), entry, &words, Some(descriptor))?;
        if node.ty == Type::Void {
            return None;
        }
        Some(self.value_in_word(node.ty, word))
    }

    /// Calls a helper on the main path.
    pub(super) fn call_runtime(
        &mut self,
        node: &Node,
        kind: PcKind,
        helper: Helper,
        args: &[clif::Value],
    ) -> clif::Value {
        let descriptor = self.prepare_call(node, kind);
        self.call_helper(Stub::Runtime, helper, args, Some(descriptor)).expect("the stub returns a word")
    }

    pub(super) fn raise(&mut self, node: &Node, fault: Fault) {
        let operands = [0, 1].map(|index| self.get(node.args[index]));
        self.call_runtime(node, PcKind::Fault { fault, checked: true }, Helper::Raise, &operands);
    }

    pub(super) fn new_exception(&mut self, node: &Node, fault: Fault) -> clif::Value {
        let operands = [0, 1].map(|index| self.get(node.args[index]));
        self.call_runtime(node, PcKind::Fault { fault, checked: false }, Helper::NewException, &operands)
    }

    /// A cold block that throws out of the method.
    pub(super) fn fault_block(&mut self, node: &Node, fault: Fault) -> clif::Block {
        let (main, cold) = (self.current_block(), self.new_block(true));
        self.switch_to(cold);
        let operands = [0, 1].map(|index| self.fault_operand(node.args[index]));
        let descriptor = self.add_descriptor(PcKind::Fault { fault, checked: false }, &[], None);
        self.call_helper(Stub::Runtime, Helper::Raise, &operands, Some(descriptor));
        self.ins().trap(UNREACHABLE);
        self.switch_to(main);
        cold
    }

    /// An array's length is read again if the array is at hand, so that the check can compare with it in memory.
    fn fault_operand(&mut self, value: Value) -> clif::Value {
        let node = &self.graph[value];
        if node.op == Op::Length && self.is_used_later(node.args[0]) && !self.is_used_later(value) {
            let array = self.get_on_side_path(node.args[0]);
            return self.load(types::I32, array, object::LENGTH_OFFSET);
        }
        self.get_on_side_path(value)
    }

    pub(super) fn unwind(&mut self) {
        let descriptor = self.add_descriptor(PcKind::Call { checked: false }, &[], None);
        self.call_helper(Stub::Runtime, Helper::Unwind, &[], Some(descriptor));
    }

    pub(super) fn deoptimize(&mut self, node: &Node, reason: Reason) {
        for value in self.stateful_values(node) {
            self.store_on_side_path(value);
        }
        let descriptor = self.add_descriptor(PcKind::Exit(reason), &[], node.state.as_deref());
        self.call_helper(Stub::Runtime, Helper::Deoptimize, &[], Some(descriptor));
    }

    /// A cold block that deoptimizes.
    pub(super) fn exit_block(&mut self, node: &'a Node, reason: Reason) -> clif::Block {
        let (state, position) = (node.state.as_deref().expect("a guard that deoptimizes has a state"), node.position);
        if let Some(exit) = &self.last_exit
            && (exit.position, exit.reason, exit.state) == (position, reason, state)
        {
            return exit.block;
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
        for value in references.iter().copied().chain(others) {
            self.store_on_side_path(value);
        }
        let kind = if node.op.allocates() { PcKind::Allocation } else { PcKind::Call { checked: false } };
        let descriptor = self.add_descriptor(kind, &references, node.state.as_deref());
        self.call_helper(Stub::PreservingRuntime, helper, &args, Some(descriptor));

        let (mut result, mut fast_args, mut slow_args) = (None, Words::new(), Words::new());
        if let Some(fast) = fast {
            result = Some(self.add_param(join, WORD));
            fast_args.push(fast);
            slow_args.push(self.load_thread(WORD, thread::CALL_RESULT_OFFSET));
        }
        let is_in_loop = self.loops.innermost[self.block].is_some();
        for value in references {
            let location = self.values.locations[value];
            self.values.locations[value].register = match location.register {
                Some(register) if is_in_loop || !location.stored => {
                    fast_args.push(register);
                    slow_args.push(self.read_slot(value));
                    Some(self.add_param(join, WORD))
                }
                _ => None,
            };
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
            let iterations = self.increment(method, method::BACK_EDGES_OFFSET);
            let limit = self.load(types::I32, method, method::BACK_EDGE_LIMIT_OFFSET);
            self.leave_if(is_due, slow);
            is_due = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, iterations, limit);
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

    /// Emits the prologue. When the stack is short, the thread is asked to stop or the method is hot, the whole call is
    /// made again through the runtime. The arguments are still where that call wants them, so the slow path costs the
    /// fast one nothing.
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
            let (descriptor, stub) =
                (self.add_descriptor(PcKind::Entry, &[], None), self.symbol(Symbol::Stub(Stub::Reenter)));
            let word = self
                .call_with(self.target.java_convention(), stub, &words, Some(descriptor))
                .expect("calls return a word");
            let result = returned.map(|ty| if ty == WORD { word } else { self.ins().ireduce(ty, word) });
            self.ins().return_(result.as_slice());
            self.switch_to(main);
        }
        for (&param, &word) in params.iter().zip(&words[1..]) {
            let register = self.value_in_word(graph[param].ty, word);
            self.define(param, register);
        }
    }

    /// The address that a compressed Klass stands for.
    pub(super) fn decompress_klass(&mut self, narrow: clif::Value) -> clif::Value {
        let wide = self.ins().uextend(WORD, narrow);
        self.decompress_metadata(wide)
    }

    fn decompress_metadata(&mut self, wide: clif::Value) -> clif::Value {
        let offset = self.ins().ishl_imm_u(wide, i64::from(METADATA_SHIFT));
        match metadata_base() {
            0 => offset,
            base => self.ins().bor_imm_u(offset, base as i64),
        }
    }

    pub(super) fn virtual_target(&mut self, class: Value, index: u32) -> clif::Value {
        let class = self.get(class);
        let klass = self.decompress_klass(class);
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
        let index = self.ins().uextend(WORD, index);
        let offset = self.ins().ishl_imm_u(index, i64::from(WORD.bytes().ilog2()));
        let cache = self.symbol(Symbol::SelectorCache);
        let address = self.ins().iadd(cache, offset);
        self.load(WORD, address, 0)
    }

    pub(super) fn interface_target(&mut self, class: Value, call_site: SiteId) -> clif::Value {
        let class = self.get(class);
        let selector = self.selector(Symbol::CallSelector(call_site));
        let entry = self.cached_entry(class, selector);
        let (key, answer) = (self.ins().ireduce(types::I32, entry), self.ins().ushr_imm_u(entry, 32));
        let method = self.decompress_metadata(answer);
        let fallback = self.symbol(Symbol::Site(call_site));
        let is_hit = self.ins().icmp(IntCC::Equal, key, class);
        self.ins().select(is_hit, method, fallback)
    }
}
