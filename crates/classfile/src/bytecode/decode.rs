//! Decodes one instruction, checking only that it is whole and that its opcode exists.

use super::opcode::*;
use super::{Arithmetic, Condition, Element, Instruction, InvokeKind, Kind, Switch};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("instruction runs past the end of the code")]
    Truncated,
    #[error("bad opcode {0:#04x}")]
    BadOpcode(u8),
    #[error("bad array type {0}")]
    BadArrayType(u8),
    #[error("switch has a negative number of cases")]
    BadSwitch,
}

const KINDS: [Kind; 5] = [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference];
const ELEMENTS: [Element; 8] = {
    use Element::*;
    [Int, Long, Float, Double, Reference, Byte, Char, Short]
};
/// Indexed by the operand of `newarray`, less four.
const PRIMITIVE_ARRAYS: [Element; 8] = {
    use Element::*;
    [Boolean, Char, Float, Double, Byte, Short, Int, Long]
};
const CONDITIONS: [Condition; 6] = {
    use Condition::*;
    [Eq, Ne, Lt, Ge, Gt, Le]
};
const OPERATORS: [Arithmetic; 11] = {
    use Arithmetic::*;
    [Add, Sub, Mul, Div, Rem, Shl, Shr, Ushr, And, Or, Xor]
};

/// The instruction at `bci`, and the offset of the next.
#[inline]
pub fn decode(code: &[u8], bci: u32) -> Result<(Instruction<'_>, u32), DecodeError> {
    let mut cursor = Cursor { code, bci, position: bci as usize };
    Ok((cursor.instruction()?, cursor.position as u32))
}

/// Each instruction of well-formed code, with its offset. Ends early at one that does not decode.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = (u32, Instruction<'_>)> {
    let mut bci = 0;
    std::iter::from_fn(move || {
        let (instruction, next) = decode(code, bci).ok()?;
        Some((std::mem::replace(&mut bci, next), instruction))
    })
}

struct Cursor<'a> {
    code: &'a [u8],
    bci: u32,
    position: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let bytes = self.code.get(self.position..).and_then(<[u8]>::first_chunk).ok_or(DecodeError::Truncated)?;
        self.position += N;
        Ok(*bytes)
    }

    #[inline]
    fn u8(&mut self) -> Result<u8, DecodeError> {
        self.bytes().map(u8::from_be_bytes)
    }

    #[inline]
    fn u16(&mut self) -> Result<u16, DecodeError> {
        self.bytes().map(u16::from_be_bytes)
    }

    fn i32(&mut self) -> Result<i32, DecodeError> {
        self.bytes().map(i32::from_be_bytes)
    }

    #[inline]
    fn target(&mut self) -> Result<u32, DecodeError> {
        Ok(self.bci.wrapping_add_signed((self.u16()? as i16).into()))
    }

    fn far_target(&mut self) -> Result<u32, DecodeError> {
        Ok(self.bci.wrapping_add_signed(self.i32()?))
    }

    #[inline]
    fn instruction(&mut self) -> Result<Instruction<'a>, DecodeError> {
        use Instruction as I;
        let opcode = self.u8()?;
        let past = |first: u8| usize::from(opcode - first);
        Ok(match opcode {
            NOP => I::Nop,
            ACONST_NULL => I::Null,
            ICONST_M1..=ICONST_5 => I::Int(past(ICONST_M1) as i32 - 1),
            LCONST_0..=LCONST_1 => I::Long(past(LCONST_0) as i64),
            FCONST_0..=FCONST_2 => I::Float(past(FCONST_0) as f32),
            DCONST_0..=DCONST_1 => I::Double(past(DCONST_0) as f64),
            BIPUSH => I::Int((self.u8()? as i8).into()),
            SIPUSH => I::Int((self.u16()? as i16).into()),
            LDC => I::Constant(self.u8()?.into()),
            LDC_W => I::Constant(self.u16()?),
            LDC2_W => I::WideConstant(self.u16()?),
            ILOAD..=ALOAD => I::Load(KINDS[past(ILOAD)], self.u8()?.into()),
            ILOAD_0..=ALOAD_3 => I::Load(KINDS[past(ILOAD_0) / 4], past(ILOAD_0) as u16 % 4),
            IALOAD..=SALOAD => I::ArrayLoad(ELEMENTS[past(IALOAD)]),
            ISTORE..=ASTORE => I::Store(KINDS[past(ISTORE)], self.u8()?.into()),
            ISTORE_0..=ASTORE_3 => I::Store(KINDS[past(ISTORE_0) / 4], past(ISTORE_0) as u16 % 4),
            IASTORE..=SASTORE => I::ArrayStore(ELEMENTS[past(IASTORE)]),
            POP..=POP2 => I::Pop(past(POP) as u8 + 1),
            DUP..=DUP2_X2 => I::Dup { slots: past(DUP) as u8 / 3 + 1, under: past(DUP) as u8 % 3 },
            SWAP => I::Swap,
            IADD..=DREM => I::Arithmetic(KINDS[past(IADD) % 4], OPERATORS[past(IADD) / 4]),
            INEG..=DNEG => I::Negate(KINDS[past(INEG)]),
            ISHL..=LXOR => I::Arithmetic(KINDS[past(ISHL) % 2], OPERATORS[5 + past(ISHL) / 2]),
            IINC => I::Increment { local: self.u8()?.into(), by: (self.u8()? as i8).into() },
            I2L..=D2F => {
                // Each of the four types converts to the other three, in order.
                let (from, other) = (past(I2L) / 3, past(I2L) % 3);
                I::Convert { from: KINDS[from], to: KINDS[other + usize::from(other >= from)] }
            }
            I2B..=I2S => I::Narrow(ELEMENTS[5 + past(I2B)]),
            LCMP => I::Compare { kind: Kind::Long, unordered: 0 },
            FCMPL..=DCMPG => I::Compare { kind: KINDS[2 + past(FCMPL) / 2], unordered: [-1, 1][past(FCMPL) % 2] },
            IFEQ..=IFLE => I::IfZero(Kind::Int, CONDITIONS[past(IFEQ)], self.target()?),
            IF_ICMPEQ..=IF_ICMPLE => I::IfCompare(Kind::Int, CONDITIONS[past(IF_ICMPEQ)], self.target()?),
            IF_ACMPEQ..=IF_ACMPNE => I::IfCompare(Kind::Reference, CONDITIONS[past(IF_ACMPEQ)], self.target()?),
            IFNULL..=IFNONNULL => I::IfZero(Kind::Reference, CONDITIONS[past(IFNULL)], self.target()?),
            GOTO => I::Goto(self.target()?),
            GOTO_W => I::Goto(self.far_target()?),
            JSR => I::Jsr(self.target()?),
            JSR_W => I::Jsr(self.far_target()?),
            RET => I::Ret { local: self.u8()?.into() },
            TABLESWITCH | LOOKUPSWITCH => I::Switch(self.switch(opcode)?),
            IRETURN..=ARETURN => I::Return(Some(KINDS[past(IRETURN)])),
            RETURN => I::Return(None),
            GETSTATIC => I::GetStatic(self.u16()?),
            PUTSTATIC => I::PutStatic(self.u16()?),
            GETFIELD => I::GetField(self.u16()?),
            PUTFIELD => I::PutField(self.u16()?),
            INVOKEVIRTUAL => I::Invoke(InvokeKind::Virtual, self.u16()?),
            INVOKESPECIAL => I::Invoke(InvokeKind::Special, self.u16()?),
            INVOKESTATIC => I::Invoke(InvokeKind::Static, self.u16()?),
            INVOKEINTERFACE | INVOKEDYNAMIC => {
                let [high, low, _, _] = self.bytes()?;
                let kind = if opcode == INVOKEINTERFACE { InvokeKind::Interface } else { InvokeKind::Dynamic };
                I::Invoke(kind, u16::from_be_bytes([high, low]))
            }
            NEW => I::New(self.u16()?),
            NEWARRAY => {
                let tag = self.u8()?;
                let element = PRIMITIVE_ARRAYS.get(usize::from(tag.wrapping_sub(4)));
                I::NewPrimitiveArray(*element.ok_or(DecodeError::BadArrayType(tag))?)
            }
            ANEWARRAY => I::NewReferenceArray(self.u16()?),
            MULTIANEWARRAY => I::NewMultiArray { class: self.u16()?, dimensions: self.u8()? },
            ARRAYLENGTH => I::ArrayLength,
            ATHROW => I::Throw,
            CHECKCAST => I::CheckCast(self.u16()?),
            INSTANCEOF => I::InstanceOf(self.u16()?),
            MONITORENTER => I::MonitorEnter,
            MONITOREXIT => I::MonitorExit,
            WIDE => self.wide()?,
            _ => return Err(DecodeError::BadOpcode(opcode)),
        })
    }

    fn wide(&mut self) -> Result<Instruction<'a>, DecodeError> {
        let (opcode, local) = (self.u8()?, self.u16()?);
        Ok(match opcode {
            ILOAD..=ALOAD => Instruction::Load(KINDS[usize::from(opcode - ILOAD)], local),
            ISTORE..=ASTORE => Instruction::Store(KINDS[usize::from(opcode - ISTORE)], local),
            IINC => Instruction::Increment { local, by: self.u16()? as i16 },
            RET => Instruction::Ret { local },
            _ => return Err(DecodeError::BadOpcode(opcode)),
        })
    }

    fn switch(&mut self, opcode: u8) -> Result<Switch<'a>, DecodeError> {
        self.position = self.position.next_multiple_of(4);
        let default = self.far_target()?;
        let first = self.i32()?;
        let (low, words) = if opcode == TABLESWITCH {
            let high = self.i32()?;
            if high < first {
                return Err(DecodeError::BadSwitch);
            }
            (Some(first), i64::from(high) - i64::from(first) + 1)
        } else {
            if first < 0 {
                return Err(DecodeError::BadSwitch);
            }
            (None, i64::from(first) * 2)
        };
        let end = self.position + words as usize * 4;
        let (words, _) = self.code.get(self.position..end).ok_or(DecodeError::Truncated)?.as_chunks();
        self.position = end;
        Ok(Switch { default, low, bci: self.bci, words })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_decode_to_their_types() {
        let only = |code: &'static [u8]| decode(code, 0).unwrap().0;
        assert_eq!(only(&[D2L]), Instruction::Convert { from: Kind::Double, to: Kind::Long });
        assert_eq!(only(&[L2F]), Instruction::Convert { from: Kind::Long, to: Kind::Float });
        assert_eq!(only(&[LUSHR]), Instruction::Arithmetic(Kind::Long, Arithmetic::Ushr));
        assert_eq!(only(&[DUP2_X1]), Instruction::Dup { slots: 2, under: 1 });
        assert_eq!(only(&[WIDE, IINC, 1, 0, 0xff, 0]), Instruction::Increment { local: 256, by: -256 });
        assert_eq!(JSR_W, 201);
    }

    #[test]
    fn a_switch_larger_than_the_code_is_truncated() {
        let code = [TABLESWITCH, 0, 0, 0, 0, 0, 0, 9, 0x80, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff];
        assert_eq!(decode(&code, 0), Err(DecodeError::Truncated));
    }
}
