//! The effects of field accesses and calls: receivers, constructors, and protected members (JVMS 4.10.1.8).

use davit_classfile::bytecode::{Instruction, InvokeKind, decode};
use davit_classfile::{FieldType, Member, MemberKind, MemberRef, MethodDescriptor};
use smallvec::SmallVec;

use crate::Verifier;
use crate::error::{Result, fault, require};
use crate::frame::Frame;
use crate::types::Type;

impl<'a> Verifier<'_, 'a, '_> {
    fn member(&self, index: u16) -> Result<MemberRef<'a>> {
        self.class.pool.member(index).ok_or_else(|| fault!("Illegal type at constant pool entry {index}"))
    }

    pub(crate) fn access_field(&mut self, frame: &mut Frame, instruction: Instruction) -> Result<Option<Type>> {
        use Instruction::{GetField, GetStatic, PutField, PutStatic};
        let (GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index)) = instruction else {
            return Ok(None);
        };
        let field = self.member(index)?;
        let value = self.types.of_field(FieldType(field.descriptor));
        let is_write = matches!(instruction, PutStatic(_) | PutField(_));
        if is_write {
            self.pop(frame, value)?;
        }
        if let GetField(_) | PutField(_) = instruction {
            // A constructor may set its class's own fields before it calls another.
            let is_declared =
                |declared: &Member| declared.name == field.name && declared.descriptor == field.descriptor;
            if is_write && frame.stack.last() == Some(&Type::UninitializedThis) && field.class == self.class.name {
                self.charge(self.class.fields.len())?;
                if self.class.fields.iter().any(is_declared) {
                    frame.stack.pop();
                    return Ok(None);
                }
            }
            self.pop_receiver(frame, &field)?;
        }
        Ok((!is_write).then_some(value))
    }

    fn pop_receiver(&mut self, frame: &mut Frame, member: &MemberRef<'a>) -> Result<()> {
        let class = self.types.of_constant(member.class_index)?;
        let receiver = self.pop(frame, class)?;
        let is_array_clone = receiver.dimensions() > 0 && member.name == "clone";
        if is_array_clone { Ok(()) } else { self.check_protected(member, receiver) }
    }

    /// An inherited protected member from another package may be used only on instances of this class.
    fn check_protected(&mut self, member: &MemberRef<'a>, receiver: Type) -> Result<()> {
        const SUMMARY: &str = "Bad access to protected data";
        let this = self.types.this;
        if receiver == this || member.class == self.class.name || !self.types.hierarchy.is_inherited_protected(member) {
            return Ok(());
        } else if receiver == Type::OBJECT && self.class.access.is_interface() {
            return Err(self.mismatch(SUMMARY, &self.types.describe(this), receiver));
        }
        self.check_assignable(SUMMARY, receiver, this)
    }

    pub(crate) fn invoke(&mut self, frame: &mut Frame, kind: InvokeKind, index: u16) -> Result<Option<Type>> {
        let signature = MethodDescriptor(self.class.pool.descriptor(index).unwrap_or_default());
        self.charge(signature.0.len() / 8)?;
        let mut parameters = signature.parameters();
        let expected: SmallVec<[Type; 8]> =
            parameters.by_ref().map(|parameter| self.types.of_field(parameter)).collect();
        for parameter in expected.into_iter().rev() {
            self.pop(frame, parameter)?;
        }
        match kind {
            InvokeKind::Static | InvokeKind::Dynamic => {}
            InvokeKind::Virtual => self.pop_receiver(frame, &self.member(index)?)?,
            InvokeKind::Interface => {
                let interface = self.types.of_constant(self.member(index)?.class_index)?;
                self.pop(frame, interface)?;
            }
            InvokeKind::Special => match self.member(index)? {
                constructor if constructor.name == "<init>" => self.construct(frame, &constructor)?,
                method => self.invoke_inherited(frame, &method)?,
            },
        }
        Ok(parameters.result().map(|result| self.types.of_field(result)))
    }

    fn invoke_inherited(&mut self, frame: &mut Frame, method: &MemberRef<'a>) -> Result<()> {
        let (class, this) = (self.class, self.types.this);
        let is_direct = method.class == class.name
            || Some(method.class) == class.super_name
            || class.interface_names.contains(&method.class);
        if !is_direct {
            let holder = self.types.of_constant(method.class_index)?;
            self.check_assignable("Bad invokespecial instruction", this, holder)?;
            require!(
                method.kind == MemberKind::Method,
                "Bad invokespecial instruction: {} is not a direct superinterface",
                method.class
            );
        }
        self.pop(frame, this)?;
        Ok(())
    }

    fn construct(&mut self, frame: &mut Frame, constructor: &MemberRef<'a>) -> Result<()> {
        let named = self.types.of_constant(constructor.class_index)?;
        let receiver = self.pop_any(frame)?;
        let initialized = match receiver {
            Type::UninitializedThis => {
                let is_direct =
                    constructor.class == self.class.name || Some(constructor.class) == self.class.super_name;
                require!(
                    is_direct,
                    "Bad <init> method call: {} is neither this class nor its superclass",
                    constructor.class
                );
                frame.is_this_uninitialized = false;
                self.types.this
            }
            Type::Uninitialized(bci) => {
                let Ok((Instruction::New(index), _)) = decode(self.code.bytecode, bci.into()) else {
                    return Err(fault!("Expecting new instruction: there is none at {bci}"));
                };
                let made = self.types.of_constant(index)?;
                if made != named {
                    return Err(self.mismatch("Call to wrong <init> method", &self.types.describe(named), made));
                }
                self.check_protected(constructor, made)?;
                made
            }
            _ => {
                return Err(self.mismatch(
                    "Bad operand type when invoking <init>",
                    "an uninitialized object",
                    receiver,
                ));
            }
        };
        self.charge(frame.size())?;
        frame.substitute(receiver, initialized);
        Ok(())
    }
}
