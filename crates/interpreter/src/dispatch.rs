//! The dispatch loop. It runs whatever needs no help from the runtime, and so never meets a collection.

use std::sync::atomic::Ordering::Acquire;

use davit_layout::{BasicType, Slot};
use davit_runtime::{Thread, narrow};

use crate::op::Op;
use crate::registers::{Registers, Step, Trap, unlikely};

/// Runs the thread's top frame, with its callees and callers, up to the next trap.
///
/// # Safety
/// As for [`Registers::load`].
#[inline(never)]
pub unsafe fn run(thread: &Thread) -> Trap {
    // SAFETY: by the caller's promise, and each handler leaves the registers at another instruction.
    let mut registers = unsafe { Registers::load(thread) };
    loop {
        // SAFETY: `pc` is at an instruction's first cell. Acquiring it makes the others visible.
        let op = unsafe { Op::of((*registers.pc).load(Acquire)) };
        if let Err(trap) = step(&mut registers, op) {
            registers.save();
            return trap;
        }
    }
}

/// Runs two handlers in a row.
macro_rules! both {
    ($first:expr, $second:expr) => {{
        $first?;
        $second
    }};
}

#[inline(always)]
fn step(r: &mut Registers<'_>, op: Op) -> Step {
    use BasicType as T;
    match op {
        Op::Exit => Err(unlikely(Trap::Exit)),
        Op::Untranslated | Op::Rare | Op::ReturnSlowly | Op::Throw | Op::InvokeSlowly | Op::NewSlowly => {
            Err(unlikely(Trap::Slow))
        }
        Op::Nop => r.advance(1),

        Op::Int1 => r.short_int(),
        Op::Long1 => r.constant(r.index() as i64, 1),
        Op::Float1 => r.constant((r.index() as Slot) << 16, 1),
        Op::Double1 => r.constant((r.index() as i64) << 48, 1),
        Op::Int2 => r.int(2),
        Op::Int3 => r.int(3),
        Op::Long3 => r.constant(i64::from(r.cell(1)) | i64::from(r.cell(2)) << 32, 3),
        Op::Object2 => r.constant(r.root(1), 2),
        Op::Object3 => r.constant(r.root(1), 3),

        Op::Load1 => r.load_local(1, 1),
        Op::Load2 => r.load_local(1, 2),
        Op::LoadWide1 => r.load_local(2, 1),
        Op::LoadWide2 => r.load_local(2, 2),
        Op::Store1 => r.store_local(1, 1),
        Op::Store2 => r.store_local(1, 2),
        Op::StoreWide1 => r.store_local(2, 1),
        Op::StoreWide2 => r.store_local(2, 2),
        Op::Increment => r.increment(),

        Op::LoadInt => r.load_element(T::Int),
        Op::LoadLong => r.load_element(T::Long),
        Op::LoadReference => r.load_element(T::Reference),
        Op::LoadByte => r.load_element(T::Byte),
        Op::LoadChar => r.load_element(T::Char),
        Op::LoadShort => r.load_element(T::Short),
        Op::StoreInt => r.store_element(T::Int),
        Op::StoreLong => r.store_element(T::Long),
        Op::StoreReference => r.store_element(T::Reference),
        Op::StoreByte => r.store_element(T::Byte),
        Op::StoreShort => r.store_element(T::Short),
        Op::ArrayLength => r.array_length(),

        Op::Pop => r.discard(1),
        Op::PopPair => r.discard(2),
        Op::Dup => r.duplicate(1, 0),
        Op::DupX1 => r.duplicate(1, 1),
        Op::DupX2 => r.duplicate(1, 2),
        Op::DupPair => r.duplicate(2, 0),

        Op::IAdd => r.binary(i32::wrapping_add),
        Op::ISub => r.binary(i32::wrapping_sub),
        Op::IMul => r.binary(i32::wrapping_mul),
        Op::IDiv => r.divide(i32::wrapping_div),
        Op::IRem => r.divide(i32::wrapping_rem),
        Op::IShl => r.binary(|a: i32, b: i32| a.wrapping_shl(b as u32)),
        Op::IShr => r.binary(|a: i32, b: i32| a.wrapping_shr(b as u32)),
        Op::IUshr => r.binary(|a: i32, b: i32| (a as u32).wrapping_shr(b as u32) as i32),
        Op::IAnd => r.binary(|a: i32, b: i32| a & b),
        Op::IOr => r.binary(|a: i32, b: i32| a | b),
        Op::IXor => r.binary(|a: i32, b: i32| a ^ b),
        Op::INeg => r.unary(i32::wrapping_neg),
        Op::LAdd => r.binary(i64::wrapping_add),
        Op::LSub => r.binary(i64::wrapping_sub),
        Op::LMul => r.binary(i64::wrapping_mul),
        Op::LDiv => r.divide(i64::wrapping_div),
        Op::LRem => r.divide(i64::wrapping_rem),
        Op::LShl => r.binary(|a: i64, b: i32| a.wrapping_shl(b as u32)),
        Op::LShr => r.binary(|a: i64, b: i32| a.wrapping_shr(b as u32)),
        Op::LUshr => r.binary(|a: i64, b: i32| (a as u64).wrapping_shr(b as u32) as i64),
        Op::LAnd => r.binary(|a: i64, b: i64| a & b),
        Op::LOr => r.binary(|a: i64, b: i64| a | b),
        Op::LXor => r.binary(|a: i64, b: i64| a ^ b),
        Op::LNeg => r.unary(i64::wrapping_neg),
        Op::FAdd => r.binary(|a: f32, b: f32| a + b),
        Op::FSub => r.binary(|a: f32, b: f32| a - b),
        Op::FMul => r.binary(|a: f32, b: f32| a * b),
        Op::FDiv => r.binary(|a: f32, b: f32| a / b),
        Op::FNeg => r.unary(|a: f32| -a),
        Op::DAdd => r.binary(|a: f64, b: f64| a + b),
        Op::DSub => r.binary(|a: f64, b: f64| a - b),
        Op::DMul => r.binary(|a: f64, b: f64| a * b),
        Op::DDiv => r.binary(|a: f64, b: f64| a / b),
        Op::DNeg => r.unary(|a: f64| -a),
        // Rust's casts saturate and turn NaN into zero, as Java's do.
        Op::I2L => r.unary(|a: i32| i64::from(a)),
        Op::I2F => r.unary(|a: i32| a as f32),
        Op::I2D => r.unary(|a: i32| f64::from(a)),
        Op::L2I => r.unary(|a: i64| a as i32),
        Op::L2F => r.unary(|a: i64| a as f32),
        Op::L2D => r.unary(|a: i64| a as f64),
        Op::F2I => r.unary(|a: f32| a as i32),
        Op::F2L => r.unary(|a: f32| a as i64),
        Op::F2D => r.unary(|a: f32| f64::from(a)),
        Op::D2I => r.unary(|a: f64| a as i32),
        Op::D2L => r.unary(|a: f64| a as i64),
        Op::D2F => r.unary(|a: f64| a as f32),
        Op::I2B => r.unary(|a: i32| i32::from(a as i8)),
        Op::I2C => r.unary(|a: i32| i32::from(a as u16)),
        Op::I2S => r.unary(|a: i32| i32::from(a as i16)),
        Op::LCompare => r.binary(|a: i64, b: i64| a.cmp(&b) as i32),
        Op::FCompare => r.compare::<f32>(),
        Op::DCompare => r.compare::<f64>(),

        Op::IfEq => r.branch_on(|a: i32| a == 0),
        Op::IfNe => r.branch_on(|a: i32| a != 0),
        Op::IfLt => r.branch_on(|a: i32| a < 0),
        Op::IfGe => r.branch_on(|a: i32| a >= 0),
        Op::IfGt => r.branch_on(|a: i32| a > 0),
        Op::IfLe => r.branch_on(|a: i32| a <= 0),
        Op::IfIntEq => r.branch_on_pair(i32::eq),
        Op::IfIntNe => r.branch_on_pair(i32::ne),
        Op::IfIntLt => r.branch_on_pair(i32::lt),
        Op::IfIntGe => r.branch_on_pair(i32::ge),
        Op::IfIntGt => r.branch_on_pair(i32::gt),
        Op::IfIntLe => r.branch_on_pair(i32::le),
        Op::IfSame => r.branch_on_pair(Slot::eq),
        Op::IfNotSame => r.branch_on_pair(Slot::ne),
        Op::IfNull => r.branch_on_null(true),
        Op::IfNonNull => r.branch_on_null(false),
        Op::Goto => r.jump(r.cell(1)),
        Op::TableSwitch => r.table_switch(),
        Op::LookupSwitch => r.lookup_switch(),

        Op::Return => r.leave(0, 0),
        Op::ReturnValue => r.leave(r.peek(1), 1),
        Op::ReturnWide => r.leave(r.peek(2), 2),
        Op::ReturnBoolean => r.leave(narrow(r.peek(1), Some(T::Boolean)), 1),
        Op::ReturnByte => r.leave(narrow(r.peek(1), Some(T::Byte)), 1),
        Op::ReturnChar => r.leave(narrow(r.peek(1), Some(T::Char)), 1),
        Op::ReturnShort => r.leave(narrow(r.peek(1), Some(T::Short)), 1),

        Op::GetByte => r.get_field(T::Byte),
        Op::GetChar => r.get_field(T::Char),
        Op::GetShort => r.get_field(T::Short),
        Op::GetInt => r.get_field(T::Int),
        Op::GetLong => r.get_field(T::Long),
        Op::GetReference => r.get_field(T::Reference),
        Op::GetAny => r.acquiring(Registers::get_field),
        Op::PutBoolean => r.put_field(T::Boolean),
        Op::PutByte => r.put_field(T::Byte),
        Op::PutShort => r.put_field(T::Short),
        Op::PutInt => r.put_field(T::Int),
        Op::PutLong => r.put_field(T::Long),
        Op::PutReference => r.put_field(T::Reference),
        Op::PutAny => r.releasing(Registers::put_field),
        Op::GetStaticInt => r.get_static(T::Int),
        Op::GetStaticLong => r.get_static(T::Long),
        Op::GetStaticReference => r.get_static(T::Reference),
        Op::GetStaticAny => r.acquiring(Registers::get_static),
        Op::PutStaticAny => r.releasing(Registers::put_static),
        Op::GetStaticEarly => both!(r.check_initializing(r.named_class(2)), r.acquiring(Registers::get_static)),
        Op::PutStaticEarly => both!(r.check_initializing(r.named_class(2)), r.releasing(Registers::put_static)),

        Op::InvokeStaticEarly => both!(r.check_initializing(r.named_method().holder), r.invoke_static()),
        Op::InvokeStatic => r.invoke_static(),
        Op::InvokeDirect => r.invoke_direct(),
        Op::InvokeVirtual => r.invoke_virtual(),
        Op::InvokeInterface3 => r.invoke_interface(3),
        Op::InvokeInterface5 => r.invoke_interface(5),
        Op::InvokeEmpty => r.invoke_empty(),
        Op::InvokeHandle => both!(r.object(r.small()), r.invoke_adapter(3)),
        Op::InvokeDynamic => r.invoke_adapter(5),

        Op::New => r.new_instance(),
        Op::NewEarly => both!(r.check_initializing(r.named_class(1)), r.new_instance()),
        Op::NewArray2 => r.new_array(2),
        Op::NewArray3 => r.new_array(3),
        Op::MonitorEnter => r.monitor_enter(),
        Op::MonitorExit => r.monitor_exit(),
        Op::CheckCast => r.check_cast(),
        Op::InstanceOf => r.instance_of(),

        Op::Load1Load1 => both!(r.load_local(1, 1), r.load_local(1, 1)),
        Op::Load1Load2 => both!(r.load_local(1, 1), r.load_local(1, 2)),
        Op::Load2Load1 => both!(r.load_local(1, 2), r.load_local(1, 1)),
        Op::Load2Load2 => both!(r.load_local(1, 2), r.load_local(1, 2)),
        Op::Load1GetInt => both!(r.load_local(1, 1), r.get_field(T::Int)),
        Op::Load2GetInt => both!(r.load_local(1, 2), r.get_field(T::Int)),
        Op::Load1GetReference => both!(r.load_local(1, 1), r.get_field(T::Reference)),
        Op::Load2GetReference => both!(r.load_local(1, 2), r.get_field(T::Reference)),
        Op::Load1GetByte => both!(r.load_local(1, 1), r.get_field(T::Byte)),
        Op::Load1Int1 => both!(r.load_local(1, 1), r.short_int()),
        Op::Load2Int1 => both!(r.load_local(1, 2), r.short_int()),
        Op::Load1Int2 => both!(r.load_local(1, 1), r.int(2)),
        Op::Load2Int2 => both!(r.load_local(1, 2), r.int(2)),
        Op::Load1ArrayLength => both!(r.load_local(1, 1), r.array_length()),
        Op::Load1IfNull => both!(r.load_local(1, 1), r.branch_on_null(true)),
        Op::Load2IfNull => both!(r.load_local(1, 2), r.branch_on_null(true)),
        Op::Load1IfNonNull => both!(r.load_local(1, 1), r.branch_on_null(false)),
        Op::Load2IfNonNull => both!(r.load_local(1, 2), r.branch_on_null(false)),
        Op::Store1Load1 => both!(r.store_local(1, 1), r.load_local(1, 1)),
        Op::Store2Load1 => both!(r.store_local(1, 2), r.load_local(1, 1)),
        Op::Store2Load2 => both!(r.store_local(1, 2), r.load_local(1, 2)),
        Op::IncrementGoto => both!(r.increment(), r.jump(r.cell(1))),
        Op::Int1IAdd => both!(r.short_int(), r.binary(i32::wrapping_add)),
        Op::Int1ISub => both!(r.short_int(), r.binary(i32::wrapping_sub)),
        Op::Int2IAnd => both!(r.int(2), r.binary(|a: i32, b: i32| a & b)),
    }
}
