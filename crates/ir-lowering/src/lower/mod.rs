//! Walks the graph in order and writes Cranelift IR.
//!
//! The SSA is already in block-parameter form, so instructions go straight into the function through a cursor.
//!
//! Invariants: at a safepoint, every live reference is in a frame slot that the PC descriptor lists. Only [`access`]
//! compresses a reference or marks a card.
//!
//! It may use `ir`, `layout`, Cranelift's IR and a [`TargetInfo`], but no `TargetIsa`, so any host can lower for any
//! CPU.

mod access;
mod allocation;
mod arithmetic;
mod calls;
mod conditions;
mod copies;
mod division;
mod edges;
mod memory;
mod monitors;
mod switches;
mod values;
mod vectors;
mod wide_loops;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, InstBuilder, InstBuilderBase, SourceLoc, TrapCode, types};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::{EntityRef, SecondaryMap};
use davit_ir::cfg::{Cfg, Loops};
use davit_ir::liveness::Liveness;
use davit_ir::op::{Access, Constant, Location, Op, Type};
use davit_ir::{Block, Element, Environment, Graph, Position, Terminator, Value};
use davit_layout::thread;
use rustc_hash::FxHashMap;

pub use self::copies::MaskedAccess;
use crate::code::{FrameTables, PcDescriptor, Symbol};
use crate::target_info::WeakFence;
use crate::{Options, TargetInfo};

pub const NULL_TRAP: TrapCode = TrapCode::unwrap_user(1);
const UNREACHABLE: TrapCode = TrapCode::unwrap_user(2);
pub const PREFETCH_TRAP: TrapCode = TrapCode::unwrap_user(3);
/// An access this close to null is certain to trap.
pub const TRAPPING_OFFSET: u32 = 4096;
const WORD: clif::Type = types::I64;
/// The share of a node's runs that is taken to go through its slow path.
const SLOW_PATH_SHARE: f32 = 1e-4;

/// What a Cranelift source location stands for.
pub struct SourceLocation {
    pub position: Position,
    /// An index into [`Lowered::descriptors`].
    pub descriptor: Option<u32>,
    /// What is to overwrite the full fence that Cranelift emits here.
    pub replacement: Option<WeakFence>,
    pub call: Option<CallKind>,
    /// What the store here stands for.
    pub masked: Option<MaskedAccess>,
    /// Whether it is a load that a file which has been cut short may leave out. That has to give zero.
    pub is_raw_load: bool,
    pub place: BlockPlace,
}

#[derive(Clone, Copy)]
pub struct CallKind {
    pub convention: CallConv,
    pub arguments: usize,
}

/// Where a Cranelift block stands in the flow of control.
#[derive(Clone, Copy, Default)]
pub struct BlockPlace {
    /// Runs for each run of the method.
    pub frequency: f32,
    pub is_cold: bool,
    /// The header of the loop that it is in, if that has no other within it.
    pub inner_loop: Option<Block>,
}

pub struct Lowered {
    pub source_locations: Vec<SourceLocation>,
    /// The PC descriptors, whose offsets are filled in once there is machine code.
    pub descriptors: Vec<PcDescriptor>,
    /// Indexed by Cranelift's external names.
    pub symbols: Vec<Symbol>,
    pub slots: clif::StackSlot,
    pub frames: FrameTables,
    /// The routines of [wide](crate::wide) loops. Until they follow the method's code, [`Symbol::Own`] counts from here.
    pub routines: Vec<u8>,
}

struct Lowering<'a> {
    graph: &'a Graph,
    env: &'a dyn Environment,
    target: TargetInfo,
    options: Options,
    cfg: &'a Cfg,
    loops: &'a Loops,
    liveness: &'a Liveness,
    cursor: FuncCursor<'a>,
    out: Lowered,
    /// The node being lowered: its block, its position and its program point.
    block: Block,
    position: Position,
    point: u32,
    is_cold: SecondaryMap<Block, bool>,
    places: SecondaryMap<clif::Block, BlockPlace>,
    values: values::Values,
    edges: SecondaryMap<Block, edges::Edges>,
    /// A null check that is left to the next access.
    pending_null_check: Option<Position>,
    last_exit: Option<calls::Exit<'a>>,
    symbols: FxHashMap<Symbol, clif::GlobalValue>,
    signatures: FxHashMap<calls::SignatureKey, clif::SigRef>,
    constants: FxHashMap<Constant, u16>,
    /// Where the inputs and the results of wide loops are passed.
    wide_buffer: Option<clif::StackSlot>,
}

pub fn lower(
    graph: &Graph,
    env: &dyn Environment,
    target: TargetInfo,
    options: Options,
    function: &mut clif::Function,
) -> Lowered {
    let cfg = Cfg::new(graph);
    let (loops, liveness) = (cfg.loops(), Liveness::new(graph, &cfg));
    let slots = function.create_sized_stack_slot(clif::StackSlotData::new(clif::StackSlotKind::ExplicitSlot, 0, 3));
    let mut lowering = Lowering {
        graph,
        env,
        target,
        options,
        cfg: &cfg,
        loops: &loops,
        liveness: &liveness,
        cursor: FuncCursor::new(function),
        out: Lowered {
            source_locations: Vec::new(),
            descriptors: Vec::new(),
            symbols: Vec::new(),
            slots,
            frames: FrameTables::default(),
            routines: Vec::new(),
        },
        block: Graph::ENTRY,
        position: Graph::START,
        point: 0,
        is_cold: edges::cold_blocks(graph, &cfg, &loops),
        places: SecondaryMap::new(),
        values: Default::default(),
        edges: SecondaryMap::new(),
        pending_null_check: None,
        last_exit: None,
        symbols: FxHashMap::default(),
        signatures: FxHashMap::default(),
        constants: FxHashMap::default(),
        wide_buffer: None,
    };
    for &block in &cfg.order {
        // Nothing leads to the body of a wide loop.
        if block == Graph::ENTRY || lowering.edges[block].is_reached() {
            lowering.lower_block(block);
        }
    }
    lowering.cursor.func.sized_stack_slots[slots].size = 8 * lowering.values.slot_count().max(1);
    lowering.out
}

fn clif_type(ty: Type) -> clif::Type {
    match ty {
        Type::Int => types::I32,
        Type::Long | Type::Reference | Type::Void => types::I64,
        Type::Float => types::F32,
        Type::Double => types::F64,
        Type::Vector(element) => storage_type(element).by(16 / storage_type(element).bytes()).expect("a vector type"),
    }
}

fn storage_type(element: Element) -> clif::Type {
    match element {
        Element::Boolean | Element::Byte => types::I8,
        Element::Char | Element::Short => types::I16,
        Element::Reference => types::I32,
        _ => clif_type(element.into()),
    }
}

impl<'a> Lowering<'a> {
    fn ins(&mut self) -> impl InstBuilderBase<'_> {
        self.cursor.ins()
    }

    /// Attributes the next instructions to the current position, and perhaps to a PC descriptor.
    fn set_source_location(&mut self, descriptor: Option<u32>) {
        self.cursor.set_srcloc(SourceLoc::new(self.out.source_locations.len() as u32));
        self.out.source_locations.push(SourceLocation {
            position: self.position,
            descriptor,
            replacement: None,
            call: None,
            masked: None,
            is_raw_load: false,
            place: self.places[self.current_block()],
        });
    }

    /// Gives what `emit` writes a source location of its own, which `describe` fills in.
    fn set_apart<R>(&mut self, describe: impl FnOnce(&mut SourceLocation), emit: impl FnOnce(&mut Self) -> R) -> R {
        self.set_source_location(None);
        describe(self.out.source_locations.last_mut().expect("a location was just added"));
        let result = emit(self);
        self.set_source_location(None);
        result
    }

    fn inner_loop(&self) -> Option<Block> {
        let around = &self.loops.all[self.loops.innermost[self.block]?];
        around.is_innermost.then_some(around.header)
    }

    fn new_block(&mut self, is_cold: bool) -> clif::Block {
        self.block_with_share(is_cold, if is_cold { SLOW_PATH_SHARE } else { 1.0 })
    }

    /// A block that takes this share of the current node's runs.
    fn block_with_share(&mut self, is_cold: bool, share: f32) -> clif::Block {
        let (block, is_cold) = (self.cursor.func.dfg.make_block(), is_cold || self.is_cold[self.block]);
        self.cursor.func.layout.append_block(block);
        if is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        let frequency = self.graph[self.block].frequency * share;
        self.places[block] = BlockPlace { frequency, is_cold, inner_loop: self.inner_loop() };
        block
    }

    fn current_block(&self) -> clif::Block {
        self.cursor.current_block().expect("the cursor is in a block")
    }

    fn switch_to(&mut self, block: clif::Block) {
        self.cursor.goto_bottom(block);
        self.set_source_location(None);
    }

    fn add_param(&mut self, block: clif::Block, ty: clif::Type) -> clif::Value {
        self.cursor.func.dfg.append_block_param(block, ty)
    }

    fn jump(&mut self, block: clif::Block, args: &[clif::Value]) {
        let args: smallvec::SmallVec<[clif::BlockArg; 8]> = args.iter().map(|&arg| arg.into()).collect();
        self.ins().jump(block, &args);
    }

    /// Goes to `taken` if `condition` is not zero, and otherwise on in a new block.
    fn leave_if(&mut self, condition: clif::Value, taken: clif::Block) {
        let place = self.places[self.current_block()];
        let next = self.new_block(place.is_cold);
        self.places[next] = place;
        self.ins().brif(condition, taken, &[], next, &[]);
        self.switch_to(next);
    }

    fn symbol(&mut self, symbol: Symbol) -> clif::Value {
        let function = &mut *self.cursor.func;
        let global = *self.symbols.entry(symbol).or_insert_with(|| {
            let name =
                function.declare_imported_user_function(clif::UserExternalName::new(0, self.out.symbols.len() as u32));
            debug_assert_eq!(name.index(), self.out.symbols.len());
            self.out.symbols.push(symbol);
            let name = clif::ExternalName::user(name);
            function.create_global_value(clif::GlobalValueData::Symbol {
                name,
                offset: 0.into(),
                colocated: false,
                tls: false,
            })
        });
        self.ins().symbol_value(WORD, global)
    }

    /// Loads from memory that is certain to be there.
    fn load(&mut self, ty: clif::Type, address: clif::Value, offset: u32) -> clif::Value {
        self.ins().load(ty, clif::MemFlagsData::trusted(), address, offset as i32)
    }

    fn store(&mut self, value: clif::Value, address: clif::Value, offset: u32) {
        self.ins().store(clif::MemFlagsData::trusted(), value, address, offset as i32);
    }

    fn load_thread(&mut self, ty: clif::Type, offset: u32) -> clif::Value {
        let thread = self.ins().get_pinned_reg(WORD);
        self.load(ty, thread, offset)
    }

    fn store_thread(&mut self, value: clif::Value, offset: u32) {
        let thread = self.ins().get_pinned_reg(WORD);
        self.store(value, thread, offset);
    }

    fn lower_block(&mut self, block: Block) {
        let data = &self.graph[block];
        (self.block, self.point, self.last_exit) = (block, self.liveness.starts[block], None);
        self.begin_tracking(block);
        if block == Graph::ENTRY {
            self.enter_method()
        } else {
            self.enter_block(block)
        }
        for (index, &value) in data.nodes.iter().enumerate() {
            self.point += 1;
            if self.position != self.graph[value].position {
                self.position = self.graph[value].position;
                self.set_source_location(None);
            }
            if let Some(result) = self.lower_node(value, data.nodes.get(index + 1).copied()) {
                self.define(value, result);
            }
        }
        self.point += 1;
        if let Some(end) = data.end
            && (self.options.keeps_listings || self.options.keeps_clif)
        {
            self.position = end;
            self.set_source_location(None);
        }
        match &data.terminator {
            Terminator::Unreachable => _ = self.ins().trap(UNREACHABLE),
            Terminator::Jump(target, args) => self.leave_by_jump(*target, args),
            Terminator::Branch(..) if let Some(wide_loop) = self.wide_loop() => self.run_wide_loop(&wide_loop),
            Terminator::Branch(condition, targets) => {
                let operands = self.operands_of(*condition);
                let yes_is_likelier = self.graph[targets[0]].frequency >= self.graph[targets[1]].frequency;
                let blocks = targets.map(|target| self.leave_by_branch(target));
                self.branch(*condition, operands, blocks, yes_is_likelier);
            }
            Terminator::Switch { value, cases, targets } => self.switch(*value, cases, targets),
            Terminator::Return(value) => {
                let word = value.map(|value| self.word(value, false));
                self.ins().return_(word.as_slice());
            }
        }
    }

    fn lower_node(&mut self, value: Value, next: Option<Value>) -> Option<clif::Value> {
        let node = &self.graph[value];
        let args = &node.args[..];
        match node.op {
            Op::Constant(_) | Op::Virtual(_) | Op::Parameter | Op::Alias => unreachable!("{value} belongs to no block"),
            Op::Held => return Some(self.get(args[0])),
            Op::Binary(op) => return Some(self.binary(op, node.ty, args[0], args[1])),
            Op::Unary(op) => return Some(self.unary(op, node.ty, args[0])),
            Op::Lanes(op) => return Some(self.lanes(op, node)),
            Op::Pack(_) | Op::Unpack(..) => unreachable!("a pass has replaced {value}"),
            Op::FusedMultiplyAdd => {
                let [a, b, c] = [0, 1, 2].map(|index| self.get(args[index]));
                return Some(self.ins().fma(a, b, c));
            }
            Op::Compare { unordered } => return Some(self.compare(args[0], args[1], unordered)),
            Op::Select(_) => return Some(self.select(node)),
            Op::Length => return Some(self.header_word(args[0], davit_layout::object::LENGTH_OFFSET)),
            Op::ClassOf => return Some(self.header_word(args[0], davit_layout::object::KLASS_OFFSET)),
            Op::Mirror => return Some(self.mirror(args[0])),
            Op::VirtualTarget(index) => return Some(self.virtual_target(args[0], index)),
            Op::InterfaceTarget(call_site) => return Some(self.interface_target(args[0], call_site)),
            Op::MemberTarget => {
                return Some(self.call_native(Symbol::Routine(crate::code::Routine::MemberTarget), args));
            }
            Op::Leaf(leaf) => return Some(self.call_native(Symbol::Leaf(leaf.id), args)),
            Op::ThreadRoot(offset) => return Some(self.load_thread_root(offset)),
            Op::SetThreadRoot(offset) => {
                let reference = self.get(node.args[0]);
                self.store_thread_root(reference, offset);
            }
            Op::AddPins(change) => {
                let pins = self.load_thread(types::I32, thread::PINS_OFFSET);
                let (changed, zero) = (self.ins().iadd_imm_s(pins, i64::from(change)), self.integer(types::I32, 0));
                let pins = self.ins().smax(changed, zero);
                self.store_thread(pins, thread::PINS_OFFSET);
            }
            Op::CurrentThread => return Some(self.load_thread_root(thread::THREAD_OBJECT_OFFSET)),
            Op::PendingException => return Some(self.load_thread_root(thread::PENDING_EXCEPTION_OFFSET)),
            Op::FrameSlot(index) => {
                let slots = self.get(args[0]);
                if node.ty == Type::Reference {
                    return Some(self.load_root(slots, index * 8));
                }
                return Some(self.load(clif_type(node.ty), slots, index * 8));
            }
            Op::Load(access @ Access { location: Location::Raw | Location::RawData, .. }) => {
                return Some(self.set_apart(|it| it.is_raw_load = true, |this| this.heap_load(access, node)));
            }
            Op::Load(access) => return Some(self.heap_load(access, node)),
            Op::Atomic(op, access) => return self.atomic(op, access, node),
            Op::New(class) => return Some(self.new_instance(class, node)),
            Op::NewArray(class) => return Some(self.new_array(class, node)),
            Op::Box(class, access) => return Some(self.box_value(class, access, node)),
            Op::Call { checked, .. } => return self.call(node, checked),
            Op::Store { access, marks_card } => self.heap_store(access, marks_card, node),
            Op::CopyElements(element) => self.copy_elements(element, args),
            Op::Fence(fence) => self.fence(fence),
            Op::Lock => self.lock(node),
            Op::Unlock => self.unlock(args[0]),
            Op::KeepAlive => {}
            Op::Blackhole => {
                let value = self.get(args[0]);
                self.store_thread(value, thread::BLACKHOLE_OFFSET);
            }
            Op::Guard(_, failure) => self.guard(node, failure, next),
            Op::Poll { counts } => self.poll(node, counts),
            Op::Count(method, cell) => {
                let profile = self.symbol(Symbol::Profile(method));
                self.increment(profile, cell * 4);
            }
            Op::Raise(fault) => self.raise(node, fault),
            Op::NewException(fault) => return Some(self.new_exception(node, fault)),
            Op::SetPendingException => {
                let exception = self.get(args[0]);
                self.store_thread_root(exception, thread::PENDING_EXCEPTION_OFFSET);
            }
            Op::Unwind => self.unwind(),
            Op::Deoptimize(reason) => self.deoptimize(node, reason),
        }
        None
    }

    /// Adds one to a 32-bit counter, and gives the sum.
    fn increment(&mut self, address: clif::Value, offset: u32) -> clif::Value {
        let old = self.load(types::I32, address, offset);
        let new = self.ins().iadd_imm_s(old, 1);
        self.store(new, address, offset);
        new
    }
}
