//! The slow paths of instructions: those that resolve, allocate, block or throw, and the rare ones.

use davit_classfile::bytecode::{Instruction, Kind, decode};
use davit_layout::Slot;
use davit_layout::profile::TypeProfile;
use davit_loader::{KlassRef, MethodRef};
use davit_runtime::debugging::events;
use davit_runtime::{Handle, Mutator, Result, allocation, implicit, initialize, monitor, profile, resolve, slow_paths};

use crate::op::Op;
use crate::registers::{Registers, Step};
use crate::translate::translate;
use crate::{call, tracing};

/// The top frame, stopped at an instruction that has trapped. Its view is taken anew after anything that may collect.
struct Trapped<'t, 's> {
    thread: &'t mut Mutator<'s>,
    method: MethodRef,
    bci: u32,
}

/// Executes the top frame's instruction, or prepares it for its fast path.
///
/// # Safety
/// As for [`Registers::load`]. `op` is that of the instruction.
pub unsafe fn execute(thread: &mut Mutator, op: Op) -> Result<()> {
    // SAFETY: the top frame is interpreted, and stands at an instruction of its method.
    let mut frame = unsafe { Trapped::top(thread) };
    let method = frame.method;
    match op {
        Op::Untranslated => frame.translate().map(drop),
        // SAFETY: the frame stands at an instruction, with its operands.
        Op::Breakpoint => unsafe { tracing::step(frame.thread) },
        Op::Rare => frame.rare(),
        // SAFETY: the frame stands at a return.
        Op::ReturnSlowly => unsafe { call::return_slowly(frame.thread, method) },
        Op::Throw => frame.operand(1).and_then(|exception| Err(events::throw_anew(frame.thread, exception))),
        Op::MonitorEnter => frame.monitor_enter(),
        Op::MonitorExit => frame.monitor_exit(),
        Op::GetStaticEarly | Op::PutStaticEarly => frame.await_class(frame.registers().named_class(2)),
        Op::InvokeStaticEarly => frame.await_class(frame.registers().named_method().holder),
        Op::InvokeSlowly | Op::InvokeInterface3 | Op::InvokeInterface5 => frame.invoke(),
        Op::New | Op::NewEarly => frame.new_instance(op),
        Op::NewArray2 => frame.new_array(2),
        Op::NewArray3 => frame.new_array(3),
        Op::CheckCast => frame.check_cast(),
        Op::StoreReference => frame.check_array_store(),
        // Another thread has translated the instruction since it trapped.
        _ => Ok(()),
    }
}

/// Translates the top frame's instruction and returns its op, unless that has completed it.
///
/// # Safety
/// As for [`Registers::load`].
pub unsafe fn translate_or_finish(thread: &mut Mutator) -> Result<Option<Op>> {
    // SAFETY: the caller vouches for the frame.
    unsafe { Trapped::top(thread) }.translate()
}

impl<'t, 's> Trapped<'t, 's> {
    unsafe fn top(thread: &'t mut Mutator<'s>) -> Self {
        // SAFETY: the top frame is interpreted.
        let frame = unsafe { &*thread.top_frame() };
        Self { method: frame.method(), bci: frame.bci(), thread }
    }

    fn registers(&self) -> Registers<'_> {
        // SAFETY: this type exists only for such a frame, and each use runs that frame's instruction.
        unsafe { Registers::load(self.thread) }
    }

    /// Completes the instruction with a handler that cannot trap.
    fn finish(&self, handler: impl FnOnce(&mut Registers<'_>) -> Step) -> Result<()> {
        let mut registers = self.registers();
        assert!(handler(&mut registers).is_ok());
        registers.save();
        Ok(())
    }

    /// Completes the instruction by replacing `popped` operands with a new object.
    fn finish_with(&self, object: Handle, popped: usize, length: usize) -> Result<()> {
        self.finish(|registers| {
            registers.drop_slots(popped);
            registers.constant(self.thread.get(object).slot(), length)
        })
    }

    /// The object that lies `depth` slots down, or `NullPointerException`.
    fn operand(&mut self, depth: usize) -> Result<Handle<'s>> {
        let object = self.registers().nullable(depth).map(|object| self.thread.handle(object));
        object.ok_or_else(|| implicit::null_pointer(self.thread))
    }

    fn instruction(&self) -> (Instruction<'_>, usize) {
        let (instruction, next) = decode(self.method.bytecode(), self.bci).expect("the code is verified");
        (instruction, (next - self.bci) as usize)
    }

    fn translate(&mut self) -> Result<Option<Op>> {
        match self.instruction().0 {
            // Null passes these without resolving their class (JVMS 6.5).
            Instruction::CheckCast(_) | Instruction::InstanceOf(_) if self.registers().nullable(1).is_none() => {
                if let Some(cells) = profile::of(&self.method)[self.bci as usize..].first_chunk() {
                    TypeProfile::from_cells(cells).record_null();
                }
                self.finish(|registers| registers.advance(3)).map(|()| None)
            }
            _ => translate(self.thread, self.method, self.bci).map(Some),
        }
    }

    fn rare(&mut self) -> Result<()> {
        let (instruction, length) = self.instruction();
        if let Instruction::NewMultiArray { class, dimensions } = instruction {
            let class = resolve::class(self.thread, self.method.revision(), class)?;
            let lengths: Vec<i32> = (1..=dimensions.into()).rev().map(|depth| self.registers().peek(depth)).collect();
            let array = slow_paths::new_multi_array(self.thread, class, &lengths)?;
            return self.finish_with(array, lengths.len(), length);
        }
        self.finish(|registers| match instruction {
            Instruction::Load(kind, _) => registers.load_local(kind.slots(), length),
            Instruction::Store(kind, _) => registers.store_local(kind.slots(), length),
            Instruction::Increment { by, .. } => {
                registers.set_local(registers.index(), registers.local(registers.index()).wrapping_add(by as Slot));
                registers.advance(length)
            }
            Instruction::Dup { slots, under } => registers.duplicate(slots.into(), under.into()),
            Instruction::Swap => {
                let (top, under) = (registers.pop::<Slot>(), registers.pop::<Slot>());
                registers.push(top);
                registers.constant(under, length)
            }
            Instruction::Arithmetic(Kind::Float, _) => registers.binary(|a: f32, b: f32| a % b),
            Instruction::Arithmetic(Kind::Double, _) => registers.binary(|a: f64, b: f64| a % b),
            _ => unreachable!("{instruction:?} has an op"),
        })
    }

    fn monitor_enter(&mut self) -> Result<()> {
        let object = self.operand(1)?;
        // SAFETY: the top frame is at `monitorenter`.
        unsafe { monitor::enter_for_frame(self.thread, object) };
        self.finish(|registers| registers.discard(1))
    }

    fn monitor_exit(&mut self) -> Result<()> {
        let object = self.operand(1)?;
        if !monitor::exit_for_frame(self.thread, self.thread.top_frame(), self.thread.get(object)) {
            return Err(implicit::unbalanced_locking(self.thread));
        }
        self.finish(|registers| registers.discard(1))
    }

    /// Waits for a class that another thread was initializing, and gives the instruction its fast path.
    fn await_class(&mut self, class: KlassRef) -> Result<()> {
        initialize(self.thread, class)?;
        translate(self.thread, self.method, self.bci).map(drop)
    }

    fn invoke(&mut self) -> Result<()> {
        let (Instruction::Invoke(kind, index), length) = self.instruction() else { unreachable!("the op is a call") };
        let call = resolve::call(self.thread, self.method.revision(), index, kind)?;
        let slots = call.method().argument_slots.into();
        let receiver = self.operand(slots)?;
        let callee = slow_paths::select_callee(self.thread, self.method.holder, kind, call, Some(receiver))?;
        self.finish(|registers| {
            registers.drop_slots(slots);
            Ok(())
        })?;
        // SAFETY: the frame is saved with `sp` at the callee's arguments.
        unsafe { call::call(self.thread, callee, length) }
    }

    fn new_instance(&mut self, op: Op) -> Result<()> {
        let class = self.registers().named_class(1);
        if op == Op::NewEarly || !class.is_initialized() {
            self.await_class(class)?;
        }
        let object = allocation::new_instance(self.thread, class)?;
        self.finish_with(object, 0, 3)
    }

    fn new_array(&mut self, length: usize) -> Result<()> {
        let (class, elements) = (self.registers().named_class(1), self.registers().peek(1));
        let array = slow_paths::new_array(self.thread, class, elements)?;
        self.finish_with(array, 1, length)
    }

    /// Throws, unless the instruction only trapped because another thread was translating it.
    fn check_cast(&mut self) -> Result<()> {
        let (Instruction::CheckCast(index), _) = self.instruction() else { unreachable!("the op is a cast") };
        let object = self.registers().nullable(1).map(|object| self.thread.handle(object));
        slow_paths::check_cast(self.thread, self.method.revision(), index, object)
    }

    /// Throws, unless the instruction only trapped because another thread was translating it.
    fn check_array_store(&mut self) -> Result<()> {
        let registers = self.registers();
        let array = registers.nullable(3).filter(|array| (registers.peek::<i32>(2) as usize) < array.length());
        let wanted = array.and_then(|array| array.klass().component);
        match registers.nullable(1).map(|object| object.klass()).zip(wanted) {
            Some((actual, wanted)) if !actual.is_subtype_of(wanted) => Err(implicit::array_store(self.thread, actual)),
            _ => Ok(()),
        }
    }
}
