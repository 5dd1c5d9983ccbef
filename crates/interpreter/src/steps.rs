//! What each op does.

use davit_layout::{BasicType as T, Slot};
use davit_runtime::narrow;

use crate::op::Op::{self, *};
use crate::registers::{Registers, Step, Trap};

macro_rules! steps {
    (|$registers:ident| $($op:pat => $body:expr,)*) => {
        /// The function for an op. Taken as a constant, it is inlined.
        pub const fn step_of(op: Op) -> fn(&mut Registers<'_>) -> Step {
            match op {
                $($op => {
                    #[inline(always)]
                    fn step($registers: &mut Registers<'_>) -> Step {
                        $body
                    }
                    step
                })*
            }
        }
    };
}

steps! { |r|
    Exit => r.trap(Trap::Exit),
    Untranslated | Rare | ReturnSlowly | Throw | InvokeSlowly | NewSlowly => r.trap(Trap::Slow),
    Nop => r.advance(1),

    Int1 => r.short_int(),
    Long1 => r.constant(r.index() as i64, 1),
    Float1 => r.constant((r.index() as Slot) << 16, 1),
    Double1 => r.constant((r.index() as i64) << 48, 1),
    Int2 => r.int(2),
    Int3 => r.int(3),
    Long3 => r.constant(i64::from(r.cell(1)) | i64::from(r.cell(2)) << 32, 3),
    Object2 => r.constant(r.root(1), 2),
    Object3 => r.constant(r.root(1), 3),

    Load1 => r.load_local(1, 1),
    Load2 => r.load_local(1, 2),
    LoadWide1 => r.load_local(2, 1),
    LoadWide2 => r.load_local(2, 2),
    Store1 => r.store_local(1, 1),
    Store2 => r.store_local(1, 2),
    StoreWide1 => r.store_local(2, 1),
    StoreWide2 => r.store_local(2, 2),
    Increment => r.increment(),

    LoadInt => r.load_element(T::Int),
    LoadLong => r.load_element(T::Long),
    LoadReference => r.load_element(T::Reference),
    LoadByte => r.load_element(T::Byte),
    LoadChar => r.load_element(T::Char),
    LoadShort => r.load_element(T::Short),
    StoreInt => r.store_element(T::Int),
    StoreLong => r.store_element(T::Long),
    StoreReference => r.store_element(T::Reference),
    StoreByte => r.store_element(T::Byte),
    StoreShort => r.store_element(T::Short),
    ArrayLength => r.array_length(),

    Pop => r.discard(1),
    PopPair => r.discard(2),
    Dup => r.duplicate(1, 0),
    DupX1 => r.duplicate(1, 1),
    DupX2 => r.duplicate(1, 2),
    DupPair => r.duplicate(2, 0),

    IAdd => r.binary(i32::wrapping_add),
    ISub => r.binary(i32::wrapping_sub),
    IMul => r.binary(i32::wrapping_mul),
    IDiv => r.divide(i32::wrapping_div),
    IRem => r.divide(i32::wrapping_rem),
    IShl => r.binary(|a: i32, b: i32| a.wrapping_shl(b as u32)),
    IShr => r.binary(|a: i32, b: i32| a.wrapping_shr(b as u32)),
    IUshr => r.binary(|a: i32, b: i32| (a as u32).wrapping_shr(b as u32) as i32),
    IAnd => r.binary(|a: i32, b: i32| a & b),
    IOr => r.binary(|a: i32, b: i32| a | b),
    IXor => r.binary(|a: i32, b: i32| a ^ b),
    INeg => r.unary(i32::wrapping_neg),
    LAdd => r.binary(i64::wrapping_add),
    LSub => r.binary(i64::wrapping_sub),
    LMul => r.binary(i64::wrapping_mul),
    LDiv => r.divide(i64::wrapping_div),
    LRem => r.divide(i64::wrapping_rem),
    LShl => r.binary(|a: i64, b: i32| a.wrapping_shl(b as u32)),
    LShr => r.binary(|a: i64, b: i32| a.wrapping_shr(b as u32)),
    LUshr => r.binary(|a: i64, b: i32| (a as u64).wrapping_shr(b as u32) as i64),
    LAnd => r.binary(|a: i64, b: i64| a & b),
    LOr => r.binary(|a: i64, b: i64| a | b),
    LXor => r.binary(|a: i64, b: i64| a ^ b),
    LNeg => r.unary(i64::wrapping_neg),
    FAdd => r.binary(|a: f32, b: f32| a + b),
    FSub => r.binary(|a: f32, b: f32| a - b),
    FMul => r.binary(|a: f32, b: f32| a * b),
    FDiv => r.binary(|a: f32, b: f32| a / b),
    FNeg => r.unary(|a: f32| -a),
    DAdd => r.binary(|a: f64, b: f64| a + b),
    DSub => r.binary(|a: f64, b: f64| a - b),
    DMul => r.binary(|a: f64, b: f64| a * b),
    DDiv => r.binary(|a: f64, b: f64| a / b),
    DNeg => r.unary(|a: f64| -a),
    // Rust's casts saturate and turn NaN into zero, as Java's do.
    I2L => r.unary(|a: i32| i64::from(a)),
    I2F => r.unary(|a: i32| a as f32),
    I2D => r.unary(|a: i32| f64::from(a)),
    L2I => r.unary(|a: i64| a as i32),
    L2F => r.unary(|a: i64| a as f32),
    L2D => r.unary(|a: i64| a as f64),
    F2I => r.unary(|a: f32| a as i32),
    F2L => r.unary(|a: f32| a as i64),
    F2D => r.unary(|a: f32| f64::from(a)),
    D2I => r.unary(|a: f64| a as i32),
    D2L => r.unary(|a: f64| a as i64),
    D2F => r.unary(|a: f64| a as f32),
    I2B => r.unary(|a: i32| i32::from(a as i8)),
    I2C => r.unary(|a: i32| i32::from(a as u16)),
    I2S => r.unary(|a: i32| i32::from(a as i16)),
    LCompare => r.binary(|a: i64, b: i64| a.cmp(&b) as i32),
    FCompare => r.compare::<f32>(),
    DCompare => r.compare::<f64>(),

    IfEq => r.branch_on(|a: i32| a == 0),
    IfNe => r.branch_on(|a: i32| a != 0),
    IfLt => r.branch_on(|a: i32| a < 0),
    IfGe => r.branch_on(|a: i32| a >= 0),
    IfGt => r.branch_on(|a: i32| a > 0),
    IfLe => r.branch_on(|a: i32| a <= 0),
    IfIntEq => r.branch_on_pair(i32::eq),
    IfIntNe => r.branch_on_pair(i32::ne),
    IfIntLt => r.branch_on_pair(i32::lt),
    IfIntGe => r.branch_on_pair(i32::ge),
    IfIntGt => r.branch_on_pair(i32::gt),
    IfIntLe => r.branch_on_pair(i32::le),
    IfSame => r.branch_on_pair(Slot::eq),
    IfNotSame => r.branch_on_pair(Slot::ne),
    IfNull => r.branch_on_null(true),
    IfNonNull => r.branch_on_null(false),
    Goto => r.jump(r.cell(1)),
    TableSwitch => r.table_switch(),
    LookupSwitch => r.lookup_switch(),

    Return => r.leave(0, 0),
    ReturnValue => r.leave(r.peek(1), 1),
    ReturnWide => r.leave(r.peek(2), 2),
    ReturnBoolean => r.leave(narrow(r.peek(1), Some(T::Boolean)), 1),
    ReturnByte => r.leave(narrow(r.peek(1), Some(T::Byte)), 1),
    ReturnChar => r.leave(narrow(r.peek(1), Some(T::Char)), 1),
    ReturnShort => r.leave(narrow(r.peek(1), Some(T::Short)), 1),

    GetByte => r.get_field(T::Byte),
    GetChar => r.get_field(T::Char),
    GetShort => r.get_field(T::Short),
    GetInt => r.get_field(T::Int),
    GetLong => r.get_field(T::Long),
    GetReference => r.get_field(T::Reference),
    GetAny => r.acquiring(Registers::get_field),
    PutBoolean => r.put_field(T::Boolean),
    PutByte => r.put_field(T::Byte),
    PutShort => r.put_field(T::Short),
    PutInt => r.put_field(T::Int),
    PutLong => r.put_field(T::Long),
    PutReference => r.put_field(T::Reference),
    PutAny => r.releasing(Registers::put_field),
    GetStaticByte => r.get_static(T::Byte),
    GetStaticInt => r.get_static(T::Int),
    GetStaticLong => r.get_static(T::Long),
    GetStaticReference => r.get_static(T::Reference),
    GetStaticAny => r.acquiring(Registers::get_static),
    PutStaticAny => r.releasing(Registers::put_static),
    GetStaticEarly => { r.check_initializing(r.named_class(2))?; r.acquiring(Registers::get_static) },
    PutStaticEarly => { r.check_initializing(r.named_class(2))?; r.releasing(Registers::put_static) },

    InvokeStaticEarly => { r.check_initializing(r.named_method().holder)?; r.invoke_static() },
    InvokeStatic => r.invoke_static(),
    InvokeDirect => r.invoke_direct(),
    InvokeVirtual => r.invoke_virtual(),
    InvokeInterface3 => r.invoke_interface(3),
    InvokeInterface5 => r.invoke_interface(5),
    InvokeEmpty => r.invoke_empty(),
    InvokeHandle => r.invoke_handle(),
    InvokeDynamic => r.invoke_adapter(5),

    New => r.new_instance(),
    NewEarly => { r.check_initializing(r.named_class(1))?; r.new_instance() },
    NewArray2 => r.new_array(2),
    NewArray3 => r.new_array(3),
    MonitorEnter => r.monitor_enter(),
    MonitorExit => r.monitor_exit(),
    CheckCast => r.check_cast(),
    InstanceOf => r.instance_of(),
}
