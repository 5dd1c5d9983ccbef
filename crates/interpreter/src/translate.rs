//! Turns bytecode into [ops](crate::op) when it is first reached, resolving what it refers to.
//!
//! Threads may translate the same instruction at once. They write the same operands, and any of their ops will do.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use davit_classfile::bytecode::{
    Arithmetic, Condition, Element, Instruction, InvokeKind, Kind, Switch, decode, instructions, opcode,
};
use davit_intrinsics as intrinsics;
use davit_layout::{BasicType, RootCell};
use davit_loader::{Adapter, Call, FieldAccess, KlassRef, MethodRef};
use davit_runtime::debugging::is_debuggable;
use davit_runtime::resolve::{self, Loaded};
use davit_runtime::{Mutator, Result, array_of, construction, profile, slow_paths, throwables, vm};

use crate::call::is_object_constructor;
use crate::fusion;
use crate::op::{Op, local_index, op_in, split_address};

/// One instruction that is being translated.
struct Translation<'m> {
    method: MethodRef,
    bci: u32,
    /// The instruction's own cells.
    cells: &'m [AtomicU32],
}

/// Translates the instruction at `bci`, and those after it that need no resolution. Returns that instruction's op.
pub fn translate(thread: &mut Mutator, method: MethodRef, bci: u32) -> Result<Op> {
    let bytecode = method.bytecode();
    // SAFETY: a method has a cell for each byte of its code, and is alive while it has a frame.
    let cells = unsafe { std::slice::from_raw_parts(profile::prepare(&method), bytecode.len()) };
    let at = |bci: u32| {
        let (instruction, next) = decode(bytecode, bci).expect("the code is verified");
        (Translation { method, bci, cells: &cells[bci as usize..next as usize] }, instruction, next)
    };
    let (translation, mut instruction, mut next) = at(bci);
    let first_cell = translation.simple(instruction).map_or_else(|| translation.resolved(thread, instruction), Ok)?;
    if op_in(&cells[bci as usize]) == Op::Breakpoint {
        cells[bci as usize].store(Op::Breakpoint.with((first_cell >> 16) as u16), Release);
    } else {
        publish(cells, bci as usize, next as usize, first_cell);
    }
    while instruction.falls_through() && op_in(&cells[next as usize]) == Op::Untranslated {
        let translation;
        (translation, instruction, next) = at(next);
        let Some(cell) = translation.simple(instruction) else { break };
        publish(cells, translation.bci as usize, next as usize, cell);
    }
    Ok(fusion::first_op(first_cell as u16))
}

/// Makes a translated instruction visible, and fuses it with its neighbours.
fn publish(cells: &[AtomicU32], bci: usize, next: usize, first_cell: u32) {
    let [invited @ .., previous, before_previous] = cells[bci].load(Relaxed).to_le_bytes();
    let leaders = if invited == [0, 0] { [previous, before_previous] } else { [0, 0] };
    cells[bci].store(first_cell, Release);
    let op = fusion::first_op(first_cell as u16);
    fuse(cells, bci, leaders, op);

    let is_second = leaders[0] != 0 && fusion::can_lead(cells[bci - usize::from(leaders[0])].load(Relaxed) as u16, 2);
    if is_second || fusion::can_lead(op as u16, 1) {
        let length = (next - bci) as u8;
        let leaders = [length, if is_second { length + leaders[0] } else { 0 }];
        let invitation = Op::Untranslated.with(u16::from_le_bytes(leaders));
        if cells[next].compare_exchange(0, invitation, Release, Relaxed).is_err() {
            fuse(cells, next, leaders, op_in(&cells[next]));
        }
    }
}

/// Adds the `op` at `bci` to the runs that begin one and two instructions earlier, at these distances.
fn fuse(cells: &[AtomicU32], bci: usize, leaders: [u8; fusion::LONGEST - 1], op: Op) {
    for (distance, length) in leaders.into_iter().zip(1..).filter(|&(distance, _)| distance != 0) {
        let leader = &cells[bci - usize::from(distance)];
        let cell = leader.load(Acquire);
        if let Some(opcode) = fusion::extended(cell as u16, length, op) {
            leader.store(cell & !u32::from(u16::MAX) | u32::from(opcode), Release);
        }
    }
}

fn plain(op: Op) -> u32 {
    op.with(0)
}

fn basic_type(element: Element) -> BasicType {
    use BasicType::*;
    [Boolean, Byte, Char, Short, Int, Long, Float, Double, Reference][element as usize]
}

impl Translation<'_> {
    /// Writes operands to the cells after the first, and passes the first on.
    fn with_operands(&self, first_cell: u32, operands: impl IntoIterator<Item = u32>) -> u32 {
        for (cell, operand) in self.cells[1..].iter().zip(operands) {
            cell.store(operand, Relaxed);
        }
        first_cell
    }

    /// The first cell of an op that profiles.
    fn profiled(&self, op: Op) -> u32 {
        op.with(self.method.bytecode().len() as u16)
    }

    fn distance(&self, target: u32) -> u32 {
        target.wrapping_sub(self.bci)
    }

    /// The translation of an instruction that refers to nothing.
    fn simple(&self, instruction: Instruction) -> Option<u32> {
        use Instruction as I;
        use Op::*;
        let length = self.cells.len();
        let branch = |op, target| self.with_operands(self.profiled(op), [self.distance(target)]);
        let local = |ops: [[Op; 2]; 2], kind: Kind, local| {
            ops[kind.slots() - 1].get(length - 1).unwrap_or(&Rare).with(local_index(self.method, local))
        };
        Some(match instruction {
            I::Nop => plain(Nop),
            I::Null => plain(Int1),
            I::Int(value) if length == 1 => Int1.with(value as u16),
            I::Int(value) => self.int(value as u32),
            I::Long(value) => Long1.with(value as u16),
            I::Float(value) => Float1.with((value.to_bits() >> 16) as u16),
            I::Double(value) => Double1.with((value.to_bits() >> 48) as u16),
            I::Load(kind, index) => local([[Load1, Load2], [LoadWide1, LoadWide2]], kind, index),
            I::Store(kind, index) => local([[Store1, Store2], [StoreWide1, StoreWide2]], kind, index),
            I::Increment { local, by } => {
                let op = if length == 3 { Increment } else { Rare };
                self.with_operands(op.with(local_index(self.method, local)), [by as u32])
            }
            I::IfZero(Kind::Reference, condition, target) => {
                branch(if condition == Condition::Eq { IfNull } else { IfNonNull }, target)
            }
            I::IfCompare(Kind::Reference, condition, target) => {
                branch(if condition == Condition::Eq { IfSame } else { IfNotSame }, target)
            }
            I::IfZero(_, condition, target) => branch([IfEq, IfNe, IfLt, IfGe, IfGt, IfLe][condition as usize], target),
            I::IfCompare(_, condition, target) => {
                branch([IfIntEq, IfIntNe, IfIntLt, IfIntGe, IfIntGt, IfIntLe][condition as usize], target)
            }
            I::Goto(target) => branch(Goto, target),
            I::Switch(switch) => self.switch(switch),
            I::Return(_) => plain(self.return_op()),
            I::Compare { kind: Kind::Long, .. } => plain(LCompare),
            I::Compare { kind, unordered } => {
                if kind == Kind::Float { FCompare } else { DCompare }.with(unordered as u16)
            }
            I::NewPrimitiveArray(element) => {
                self.naming(plain(NewArray2), vm().classes.primitive_array(basic_type(element)))
            }
            I::Constant(_)
            | I::WideConstant(_)
            | I::GetStatic(_)
            | I::PutStatic(_)
            | I::GetField(_)
            | I::PutField(_)
            | I::Invoke(..)
            | I::New(_)
            | I::NewReferenceArray(_)
            | I::CheckCast(_)
            | I::InstanceOf(_) => return None,
            _ => plain(without_operands(instruction)),
        })
    }

    fn int(&self, bits: u32) -> u32 {
        self.with_operands(plain(if self.cells.len() == 2 { Op::Int2 } else { Op::Int3 }), [bits])
    }

    fn naming(&self, first_cell: u32, class: KlassRef) -> u32 {
        self.with_operands(first_cell, [class.compressed()])
    }

    fn switch(&self, switch: Switch) -> u32 {
        let head = [self.distance(switch.default), switch.cases().len() as u32];
        let distances = switch.cases().map(|(_, target)| self.distance(target));
        let (op, keys) = if switch.low.is_some() { (Op::TableSwitch, 1) } else { (Op::LookupSwitch, usize::MAX) };
        let keys = switch.cases().map(|(key, _)| key as u32).take(keys);
        self.with_operands(self.profiled(op), head.into_iter().chain(keys).chain(distances))
    }

    fn return_op(&self) -> Op {
        if self.method.access.is_synchronized() || self.enters_monitors() {
            return Op::ReturnSlowly;
        }
        match self.method.result_type {
            None => Op::Return,
            Some(BasicType::Boolean) => Op::ReturnBoolean,
            Some(BasicType::Byte) => Op::ReturnByte,
            Some(BasicType::Char) => Op::ReturnChar,
            Some(BasicType::Short) => Op::ReturnShort,
            Some(BasicType::Long | BasicType::Double) => Op::ReturnWide,
            Some(_) => Op::ReturnValue,
        }
    }

    fn enters_monitors(&self) -> bool {
        let bytecode = self.method.bytecode();
        // The search for the byte spares most methods the decoding.
        bytecode.contains(&opcode::MONITORENTER)
            && instructions(bytecode).any(|(_, it)| it == Instruction::MonitorEnter)
    }

    /// The translation of an instruction that refers to the constant pool.
    fn resolved(&self, thread: &mut Mutator, instruction: Instruction) -> Result<u32> {
        use Instruction as I;
        let revision = self.method.revision();
        let access = |is_static, is_write| FieldAccess { is_static, is_write };
        Ok(match instruction {
            I::Constant(index) | I::WideConstant(index) => match resolve::constant(thread, revision, index)? {
                Loaded::Primitive(bits) if matches!(instruction, I::Constant(_)) => self.int(bits as u32),
                Loaded::Primitive(bits) => self.with_operands(plain(Op::Long3), [bits as u32, (bits >> 32) as u32]),
                Loaded::Object(root) => {
                    let (high, low) = split_address(root.cell() as usize);
                    self.with_operands(if self.cells.len() == 2 { Op::Object2 } else { Op::Object3 }.with(high), [low])
                }
            },
            I::GetStatic(index) => self.field(thread, index, access(true, false))?,
            I::PutStatic(index) => self.field(thread, index, access(true, true))?,
            I::GetField(index) => self.field(thread, index, access(false, false))?,
            I::PutField(index) => self.field(thread, index, access(false, true))?,
            I::Invoke(InvokeKind::Dynamic, index) => {
                self.adapted(Op::InvokeDynamic, resolve::call_site(thread, self.method, self.bci, index)?)
            }
            I::Invoke(kind, index) => self.call(thread, kind, index)?,
            I::New(index) => {
                let class = resolve::class(thread, revision, index)?;
                construction::prepare_instantiation(thread, class, throwables::INSTANTIATION_ERROR)?;
                self.naming(plain(if class.is_initialized() { Op::New } else { Op::NewEarly }), class)
            }
            I::NewReferenceArray(index) => {
                let component = resolve::class(thread, revision, index)?;
                self.naming(plain(Op::NewArray3), array_of(thread, component)?)
            }
            I::CheckCast(index) => self.naming(self.profiled(Op::CheckCast), resolve::class(thread, revision, index)?),
            I::InstanceOf(index) => {
                self.naming(self.profiled(Op::InstanceOf), resolve::class(thread, revision, index)?)
            }
            _ => unreachable!("{instruction:?} refers to nothing"),
        })
    }

    fn field(&self, thread: &mut Mutator, index: u16, access: FieldAccess) -> Result<u32> {
        use Op::*;
        let field = resolve::field(thread, self.method, index, access)?;
        // In the order of `BasicType`, and then for any type.
        let ops = match (access.is_static, access.is_write) {
            (false, false) if davit_runtime::references::is_referent(field) => [GetReferent; 10],
            (false, false) => {
                [GetByte, GetByte, GetChar, GetShort, GetInt, GetLong, GetInt, GetLong, GetReference, GetAny]
            }
            (false, true) => {
                [PutBoolean, PutByte, PutShort, PutShort, PutInt, PutLong, PutInt, PutLong, PutReference, PutAny]
            }
            (true, is_write) if !field.holder.is_initialized() => {
                [if is_write { PutStaticEarly } else { GetStaticEarly }; 10]
            }
            (true, false) => {
                let (int, long, any) = (GetStaticInt, GetStaticLong, GetStaticAny);
                [GetStaticByte, GetStaticByte, any, any, int, long, int, long, GetStaticReference, any]
            }
            (true, true) => [PutStaticAny; 10],
        };
        let is_volatile = field.access.is_volatile();
        let op = ops[if is_volatile { ops.len() - 1 } else { field.basic_type as usize }];
        let first_cell = op.with(u16::from_le_bytes([field.basic_type as u8, is_volatile.into()]));
        Ok(self.with_operands(first_cell, [field.offset, field.holder.compressed()]))
    }

    fn call(&self, thread: &mut Mutator, kind: InvokeKind, index: u16) -> Result<u32> {
        let call = resolve::call(thread, self.method.revision(), index, kind)?;
        let slots = call.method().argument_slots.into();
        let (op, operand) = match call {
            Call::Polymorphic(_) => {
                let adapter = resolve::polymorphic_call(thread, self.method.revision(), index)?;
                return Ok(self.adapted(Op::InvokeHandle, adapter));
            }
            Call::Virtual { index, .. } => (Op::InvokeVirtual, index),
            Call::Interface(call) if kind == InvokeKind::Interface => (Op::InvokeInterface5, call.selector),
            Call::Interface(call) => (Op::InvokeInterface3, call.selector),
            Call::Direct(callee) => match (direct_op(callee, kind, self.method.holder), intrinsics::find(callee)) {
                // A debugger may want to stop in the method.
                (Op::InvokeStatic | Op::InvokeDirect, Some(leaf)) if !is_debuggable() => {
                    return Ok(self.with_operands(Op::InvokeLeaf.with(leaf), [callee.compressed(), slots]));
                }
                (op, _) => (op, callee.compressed()),
            },
        };
        Ok(self.with_operands(self.profiled(op), [operand, slots]))
    }

    fn adapted(&self, op: Op, adapter: Adapter) -> u32 {
        static NO_APPENDIX: RootCell = RootCell::empty();
        let (high, low) = split_address(adapter.appendix.map_or(&raw const NO_APPENDIX, |root| root.cell()) as usize);
        self.with_operands(op.with(high), [adapter.method.compressed(), low])
    }
}

fn direct_op(callee: MethodRef, kind: InvokeKind, caller: KlassRef) -> Op {
    match kind {
        InvokeKind::Static if callee.holder.is_initialized() => Op::InvokeStatic,
        InvokeKind::Static => Op::InvokeStaticEarly,
        _ if is_object_constructor(callee) => Op::InvokeObjectInit,
        _ if slow_paths::must_check_receiver(caller, kind, callee) => Op::InvokeSlowly,
        _ => Op::InvokeDirect,
    }
}

fn without_operands(instruction: Instruction) -> Op {
    use Instruction as I;
    use Op::*;
    match instruction {
        I::ArrayLoad(element) => {
            [LoadByte, LoadByte, LoadChar, LoadShort, LoadInt, LoadLong, LoadInt, LoadLong, LoadReference]
                [element as usize]
        }
        I::ArrayStore(element) => {
            [StoreByte, StoreByte, StoreShort, StoreShort, StoreInt, StoreLong, StoreInt, StoreLong, StoreReference]
                [element as usize]
        }
        I::Pop(1) => Pop,
        I::Pop(_) => PopPair,
        I::Dup { slots: 1, under } => [Dup, DupX1, DupX2][usize::from(under)],
        I::Dup { under: 0, .. } => DupPair,
        I::Arithmetic(Kind::Int, operator) => {
            [IAdd, ISub, IMul, IDiv, IRem, IShl, IShr, IUshr, IAnd, IOr, IXor][operator as usize]
        }
        I::Arithmetic(Kind::Long, operator) => {
            [LAdd, LSub, LMul, LDiv, LRem, LShl, LShr, LUshr, LAnd, LOr, LXor][operator as usize]
        }
        I::Arithmetic(_, Arithmetic::Rem) => Rare,
        I::Arithmetic(Kind::Float, operator) => [FAdd, FSub, FMul, FDiv][operator as usize],
        I::Arithmetic(_, operator) => [DAdd, DSub, DMul, DDiv][operator as usize],
        I::Negate(kind) => [INeg, LNeg, FNeg, DNeg][kind as usize],
        I::Convert { from, to } => {
            [[Nop, I2L, I2F, I2D], [L2I, Nop, L2F, L2D], [F2I, F2L, Nop, F2D], [D2I, D2L, D2F, Nop]][from as usize]
                [to as usize]
        }
        I::Narrow(Element::Byte) => I2B,
        I::Narrow(Element::Char) => I2C,
        I::Narrow(_) => I2S,
        I::ArrayLength => ArrayLength,
        I::Throw => Throw,
        I::MonitorEnter => MonitorEnter,
        I::MonitorExit => MonitorExit,
        _ => Rare,
    }
}
