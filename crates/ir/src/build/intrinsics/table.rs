//! The JDK's methods that the compiler knows by name.

use crate::Element;
use crate::op::{Atomic, Binary, Fence, Unary};

/// How an `Unsafe` access is ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Plain,
    /// Acquire for a load, release for a store. Opaque accesses get this too.
    OneWay,
    Volatile,
}

/// How one of `MethodHandle`'s `linkTo` methods finds its callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linker {
    Static,
    Special,
    /// `linkToVirtual` or `linkToInterface`.
    ByReceiver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Unary(Unary),
    /// Reverses the bytes of a `char` or `short`.
    ReverseTwoBytes,
    Binary(Binary),
    FusedMultiplyAdd,
    Box,
    CheckIndex,
    GetClass,
    IdentityHash,
    Clone,
    ArrayCopy,
    CallerClass,
    RefersTo,
    Power,
    MultiplyExact,
    IsInstance,
    Cast,
    NewArray,
    AllocateInstance,
    CurrentThread,
    KeepAlive,
    /// An empty method that `-XX:CompileCommand=blackhole` names.
    Blackhole,
    Fence(Fence),
    GetChar,
    PutChar,
    UnsafeGet(Element, Order),
    UnsafePut(Element, Order),
    UnsafeUpdate(Element, Atomic),
    UnsafeCompareAndSet(Element),
    IsCompileConstant,
    InvokeBasic,
    LinkTo(Linker),
    ObjectConstructor,
}

impl Intrinsic {
    /// The intrinsic for a method of the bootstrap loader, if it has one.
    pub fn find(class: &str, name: &str, descriptor: &str) -> Option<Self> {
        let is_integral = descriptor.ends_with(['I', 'J']);
        Some(match (class, name) {
            ("java/lang/Math" | "java/lang/StrictMath", _) => match name {
                "sqrt" => Self::Unary(Unary::Sqrt),
                "abs" => Self::Unary(Unary::Abs),
                "floor" => Self::Unary(Unary::Floor),
                "ceil" => Self::Unary(Unary::Ceil),
                "rint" => Self::Unary(Unary::Rint),
                "min" if is_integral => Self::Binary(Binary::Min),
                "max" if is_integral => Self::Binary(Binary::Max),
                "multiplyHigh" => Self::Binary(Binary::MulHigh),
                "pow" if class == "java/lang/Math" => Self::Power,
                "multiplyExact" if descriptor == "(JJ)J" => Self::MultiplyExact,
                "fma" => Self::FusedMultiplyAdd,
                _ => return None,
            },
            ("java/lang/Integer" | "java/lang/Long", _) => match name {
                "numberOfLeadingZeros" => Self::Unary(Unary::LeadingZeros),
                "numberOfTrailingZeros" => Self::Unary(Unary::TrailingZeros),
                "bitCount" => Self::Unary(Unary::BitCount),
                "reverseBytes" => Self::Unary(Unary::ReverseBytes),
                "rotateLeft" => Self::Binary(Binary::RotateLeft),
                "valueOf" if !descriptor.starts_with("(L") => Self::Box,
                _ => return None,
            },
            ("java/lang/Short" | "java/lang/Character", "reverseBytes") => Self::ReverseTwoBytes,
            ("java/lang/Float", "floatToRawIntBits" | "intBitsToFloat")
            | ("java/lang/Double", "doubleToRawLongBits" | "longBitsToDouble") => Self::Unary(Unary::Reinterpret),
            ("jdk/internal/util/Preconditions", "checkIndex") => Self::CheckIndex,
            ("java/lang/Object", "<init>") => Self::ObjectConstructor,
            ("java/lang/Object", "getClass") => Self::GetClass,
            ("java/lang/Object", "hashCode") | ("java/lang/System", "identityHashCode") => Self::IdentityHash,
            ("java/lang/Object", "clone") => Self::Clone,
            ("java/lang/System", "arraycopy") => Self::ArrayCopy,
            ("jdk/internal/reflect/Reflection", "getCallerClass") => Self::CallerClass,
            ("java/lang/ref/Reference" | "java/lang/ref/PhantomReference", "refersTo0") => Self::RefersTo,
            ("java/lang/Class", "isInstance") => Self::IsInstance,
            ("java/lang/Class", "cast") => Self::Cast,
            ("java/lang/reflect/Array", "newArray") => Self::NewArray,
            ("java/lang/Thread", "currentThread") => Self::CurrentThread,
            ("java/lang/ref/Reference", "reachabilityFence") => Self::KeepAlive,
            ("java/lang/StringUTF16", "getChar") => Self::GetChar,
            ("java/lang/StringUTF16", "putChar") => Self::PutChar,
            ("java/lang/invoke/MethodHandleImpl", "isCompileConstant") => Self::IsCompileConstant,
            ("java/lang/invoke/MethodHandle", "invokeBasic") => Self::InvokeBasic,
            ("java/lang/invoke/MethodHandle", "linkToStatic") => Self::LinkTo(Linker::Static),
            ("java/lang/invoke/MethodHandle", "linkToSpecial") => Self::LinkTo(Linker::Special),
            ("java/lang/invoke/MethodHandle", "linkToVirtual" | "linkToInterface") => Self::LinkTo(Linker::ByReceiver),
            ("jdk/internal/misc/Unsafe", "allocateInstance") => Self::AllocateInstance,
            ("jdk/internal/misc/Unsafe", "loadFence") => Self::Fence(Fence::Acquire),
            ("jdk/internal/misc/Unsafe", "storeFence") => Self::Fence(Fence::Release),
            ("jdk/internal/misc/Unsafe", "storeStoreFence") => Self::Fence(Fence::StoreStore),
            ("jdk/internal/misc/Unsafe", "fullFence") => Self::Fence(Fence::Full),
            ("jdk/internal/misc/Unsafe", _) => {
                return Self::find_access(name, descriptor.strip_prefix("(Ljava/lang/Object;J")?);
            }
            _ => return None,
        })
    }

    /// `Unsafe`'s accessors are named by a verb, a type and an ordering. `rest` is the descriptor after the address.
    fn find_access(name: &str, rest: &str) -> Option<Self> {
        use Element::*;
        let types = [Boolean, Byte, Char, Short, Int, Long, Float, Double, Reference];
        let (element, (verb, suffix)) =
            types.into_iter().find_map(|element| Some((element, name.split_once(&format!("{element:?}"))?)))?;
        let order = match suffix {
            "" | "Plain" => Order::Plain,
            // The forms that also take a byte order are plain Java around these.
            "Unaligned" if !rest.contains("Z)") => Order::Plain,
            "Acquire" | "Release" | "Opaque" => Order::OneWay,
            "Volatile" => Order::Volatile,
            _ => return None,
        };
        let is_word = matches!(element, Int | Long | Reference);
        Some(match verb {
            "get" => Self::UnsafeGet(element, order),
            "put" => Self::UnsafePut(element, order),
            "getAndAdd" if is_word => Self::UnsafeUpdate(element, Atomic::Add),
            "getAndSet" if is_word => Self::UnsafeUpdate(element, Atomic::Exchange),
            "compareAndExchange" if is_word => Self::UnsafeUpdate(element, Atomic::CompareExchange),
            "compareAndSet" | "weakCompareAndSet" if is_word => Self::UnsafeCompareAndSet(element),
            _ => return None,
        })
    }
}
