//! What each instruction needs of a frame, and what it makes of it (JVMS 4.10.1.9).

use davit_classfile::MethodDescriptor;
use davit_classfile::bytecode::{Arithmetic, Element, Instruction, Kind};

use crate::Verifier;
use crate::error::{Result, fault, require};
use crate::frame::{Frame, push_slots};
use crate::subroutines::Marker;
use crate::types::Type;

impl Verifier<'_, '_, '_> {
    /// Takes `frame` from before the current instruction to after it. Its operands have passed the static checks.
    pub(crate) fn execute(&mut self, frame: &mut Frame, instruction: Instruction) -> Result<()> {
        let result = match self.inlined.and_then(|inlined| inlined.marker_at(self.bci)) {
            Some(Marker::Jsr { call }) => Some(Type::ReturnAddress(call)),
            Some(Marker::Ret { call, local }) if frame.local(local) != Type::ReturnAddress(call) => {
                return Err(self.mismatch(
                    "Bad local variable type",
                    "this subroutine's return address",
                    frame.local(local),
                ));
            }
            _ => self.consume(frame, instruction)?,
        };
        if let Some(result) = result {
            push_slots(&mut frame.stack, result);
        }
        self.check_stack_size(frame)
    }

    /// Does all but push the instruction's result, which it returns.
    fn consume(&mut self, frame: &mut Frame, instruction: Instruction) -> Result<Option<Type>> {
        use Instruction as I;
        Ok(Some(match instruction {
            I::Null => Type::Null,
            I::Int(_) => Type::Int,
            I::Long(_) => Type::Long,
            I::Float(_) => Type::Float,
            I::Double(_) => Type::Double,
            I::Constant(index) | I::WideConstant(index) => self.constant_type(index)?,
            I::Load(kind, local) => self.load(frame, kind, local)?,
            I::ArrayLoad(element) => self.pop_element(frame, element)?,
            I::Arithmetic(kind, operator) => {
                let is_shift = matches!(operator, Arithmetic::Shl | Arithmetic::Shr | Arithmetic::Ushr);
                self.pop_kind(frame, if is_shift { Kind::Int } else { kind })?;
                self.pop_kind(frame, kind)?
            }
            I::Negate(kind) => self.pop_kind(frame, kind)?,
            I::Narrow(_) => self.pop_kind(frame, Kind::Int)?,
            I::Convert { from, to } => {
                self.pop_kind(frame, from)?;
                Type::of(to)
            }
            I::Compare { kind, .. } => {
                self.pop_many(frame, kind, 2)?;
                Type::Int
            }
            I::GetStatic(_) | I::PutStatic(_) | I::GetField(_) | I::PutField(_) => {
                return self.access_field(frame, instruction);
            }
            I::Invoke(kind, index) => return self.invoke(frame, kind, index),
            I::New(_) => {
                let object = Type::Uninitialized(self.bci as u16);
                self.charge(frame.size())?;
                require!(!frame.stack.contains(&object), "Uninitialized object exists on backward branch");
                frame.substitute(object, Type::Top);
                object
            }
            I::NewPrimitiveArray(element) => {
                self.pop_kind(frame, Kind::Int)?;
                Type::PrimitiveArray { dimensions: 1, element }
            }
            I::NewReferenceArray(index) => {
                self.pop_kind(frame, Kind::Int)?;
                self.types.of_constant(index)?.array().unwrap_or(Type::Top)
            }
            I::NewMultiArray { class, dimensions } => {
                self.pop_many(frame, Kind::Int, dimensions)?;
                self.types.of_constant(class)?
            }
            I::ArrayLength => {
                self.pop_if(frame, "an array", |found| found == Type::Null || found.dimensions() > 0)?;
                Type::Int
            }
            I::CheckCast(index) => {
                self.pop(frame, Type::OBJECT)?;
                self.types.of_constant(index)?
            }
            I::InstanceOf(_) => {
                self.pop(frame, Type::OBJECT)?;
                Type::Int
            }
            _ => {
                self.execute_without_result(frame, instruction)?;
                return Ok(None);
            }
        }))
    }

    fn execute_without_result(&mut self, frame: &mut Frame, instruction: Instruction) -> Result<()> {
        use Instruction as I;
        match instruction {
            I::Store(kind, local) => {
                let value =
                    match frame.stack.pop_if(|top| kind == Kind::Reference && matches!(top, Type::ReturnAddress(_))) {
                        Some(address) => address,
                        None => self.pop_kind(frame, kind)?,
                    };
                self.charge(usize::from(local).saturating_sub(frame.locals.len()))?;
                frame.set_local(local, value);
            }
            I::Increment { local, .. } => _ = self.load(frame, Kind::Int, local)?,
            I::ArrayStore(element) => {
                self.pop(frame, Type::of(element.kind()))?;
                self.pop_element(frame, element)?;
            }
            I::Pop(slots) => frame.stack.truncate(self.check_boundary(frame, slots)?),
            I::Dup { slots, under } => {
                let (copied, destination) =
                    (self.check_boundary(frame, slots)?, self.check_boundary(frame, slots + under)?);
                frame.stack.extend_from_within(copied..);
                frame.stack[destination..].rotate_right(slots.into());
            }
            I::Swap => {
                let (upper, lower) = (self.check_boundary(frame, 1)?, self.check_boundary(frame, 2)?);
                frame.stack.swap(upper, lower);
            }
            I::IfZero(kind, ..) => self.pop_many(frame, kind, 1)?,
            I::IfCompare(kind, ..) => self.pop_many(frame, kind, 2)?,
            I::Switch(_) => self.pop_many(frame, Kind::Int, 1)?,
            I::MonitorEnter | I::MonitorExit => self.pop_many(frame, Kind::Reference, 1)?,
            I::Throw => _ = self.pop(frame, Type::THROWABLE)?,
            I::Return(kind) => self.check_return(frame, kind)?,
            _ => {}
        }
        Ok(())
    }

    /// Pops a value of this kind. A reference may be uninitialized.
    fn pop_kind(&mut self, frame: &mut Frame, kind: Kind) -> Result<Type> {
        match kind {
            Kind::Reference => self.pop_if(frame, "a reference", Type::is_reference),
            _ => self.pop(frame, Type::of(kind)),
        }
    }

    fn pop_many(&mut self, frame: &mut Frame, kind: Kind, count: u8) -> Result<()> {
        for _ in 0..count {
            self.pop_kind(frame, kind)?;
        }
        Ok(())
    }

    fn load(&mut self, frame: &Frame, kind: Kind, local: u16) -> Result<Type> {
        const SUMMARY: &str = "Bad local variable type";
        match frame.local(local) {
            found if kind != Kind::Reference => {
                self.check_assignable(SUMMARY, found, Type::of(kind))?;
                Ok(found)
            }
            found if found.is_reference() => Ok(found),
            found => Err(self.mismatch(SUMMARY, "a reference", found)),
        }
    }

    /// Pops an index and an array, and returns the type of its elements.
    fn pop_element(&mut self, frame: &mut Frame, element: Element) -> Result<Type> {
        self.pop_kind(frame, Kind::Int)?;
        if element == Element::Reference {
            let array = self
                .pop_if(frame, "an array of references", |found| found == Type::Null || found.component().is_some())?;
            return Ok(array.component().unwrap_or(Type::Null));
        }
        let array_of = |element| Type::PrimitiveArray { dimensions: 1, element };
        let is_boolean = element == Element::Byte && frame.stack.last() == Some(&array_of(Element::Boolean));
        self.pop(frame, array_of(if is_boolean { Element::Boolean } else { element }))?;
        Ok(Type::of(element.kind()))
    }

    fn check_return(&mut self, frame: &mut Frame, kind: Option<Kind>) -> Result<()> {
        match (kind, MethodDescriptor(self.method.descriptor).result()) {
            (None, None) => {
                require!(!frame.is_this_uninitialized, "Constructor must call super() or this() before return")
            }
            (None, Some(result)) => return Err(fault!("Method expects a return value: expected {result}, found none")),
            (Some(_), None) => return Err(fault!("Method does not expect a return value")),
            (Some(kind), Some(result)) => {
                let (found, expected) = (self.pop_kind(frame, kind)?, self.types.of_field(result));
                self.check_assignable("Bad return type", found, expected)?;
            }
        }
        Ok(())
    }
}
