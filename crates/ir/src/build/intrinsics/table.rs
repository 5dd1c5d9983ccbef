//! The JDK's methods that the compiler knows by name.

use super::{Rule, classes, copies, handles, numbers, objects, raw_memory, threads};
use crate::op::{Binary, Fence, Unary};

pub(super) fn find(class: &str, name: &str, descriptor: &str) -> Option<Rule> {
    use Rule::{Expand, Paths};
    let is_integral = descriptor.ends_with(['I', 'J']);
    Some(match (class, name) {
        ("java/lang/Math" | "java/lang/StrictMath", _) => match name {
            "sqrt" => Rule::Unary(Unary::Sqrt),
            "abs" => Rule::Unary(Unary::Abs),
            "floor" => Rule::Unary(Unary::Floor),
            "ceil" => Rule::Unary(Unary::Ceil),
            "rint" => Rule::Unary(Unary::Rint),
            "min" if is_integral => Rule::Binary(Binary::Min),
            "max" if is_integral => Rule::Binary(Binary::Max),
            "multiplyHigh" => Rule::Binary(Binary::MulHigh),
            "pow" if class == "java/lang/Math" => Expand(numbers::square),
            "multiplyExact" if descriptor == "(JJ)J" => Expand(numbers::multiply_exact),
            "fma" => Expand(numbers::fused_multiply_add),
            _ => return None,
        },
        ("java/lang/Integer" | "java/lang/Long", _) => match name {
            "numberOfLeadingZeros" => Rule::Unary(Unary::LeadingZeros),
            "numberOfTrailingZeros" => Rule::Unary(Unary::TrailingZeros),
            "bitCount" => Rule::Unary(Unary::BitCount),
            "reverseBytes" => Rule::Unary(Unary::ReverseBytes),
            "rotateLeft" => Rule::Binary(Binary::RotateLeft),
            "valueOf" if !descriptor.starts_with("(L") => Expand(numbers::box_value),
            _ => return None,
        },
        ("java/lang/Short" | "java/lang/Character", "reverseBytes") => Expand(numbers::reverse_two_bytes),
        ("java/lang/Float", "floatToRawIntBits" | "intBitsToFloat")
        | ("java/lang/Double", "doubleToRawLongBits" | "longBitsToDouble") => Rule::Unary(Unary::Reinterpret),
        ("jdk/internal/util/Preconditions", "checkIndex") => Expand(numbers::check_index),
        ("java/lang/Object", "<init>") => Paths(objects::construct),
        ("java/lang/Object", "getClass") => Expand(classes::get_class),
        ("java/lang/Object", "hashCode") | ("java/lang/System", "identityHashCode") => Paths(objects::identity_hash),
        ("java/lang/Object", "clone") => Expand(copies::clone),
        ("java/lang/System", "arraycopy") => Expand(copies::array_copy),
        ("jdk/internal/reflect/Reflection", "getCallerClass") => Expand(classes::caller_class),
        ("java/lang/ref/Reference", "get0") => Expand(objects::referent),
        ("java/lang/ref/Reference" | "java/lang/ref/PhantomReference", "refersTo0") => Expand(objects::refers_to),
        ("java/lang/Class", "isInstance") => Expand(classes::is_instance),
        ("java/lang/Class", "cast") => Expand(classes::cast),
        ("java/lang/reflect/Array", "newArray") => Expand(classes::new_array),
        ("java/lang/Thread", "currentThread") => Expand(threads::current_thread),
        ("java/lang/Thread", "currentCarrierThread") => Expand(threads::carrier_thread),
        ("java/lang/Thread", "setCurrentThread") => Expand(threads::set_current_thread),
        ("java/lang/Thread", "scopedValueCache") => Expand(threads::scoped_value_cache),
        ("java/lang/Thread", "setScopedValueCache") => Expand(threads::set_scoped_value_cache),
        ("java/lang/Thread", "ensureMaterializedForStackWalk") => Expand(threads::ignore_notice),
        ("jdk/internal/vm/Continuation", "pin") => Expand(threads::add_pins::<1>),
        ("jdk/internal/vm/Continuation", "unpin") => Expand(threads::add_pins::<-1>),
        ("java/lang/VirtualThread", _) if name.starts_with("notifyJvmti") => Expand(threads::ignore_notice),
        ("java/lang/ref/Reference", "reachabilityFence") => Expand(objects::keep_alive),
        ("java/lang/StringUTF16", "getChar") => Expand(raw_memory::get_char),
        ("java/lang/StringUTF16", "putChar") => Expand(raw_memory::put_char),
        ("java/lang/invoke/MethodHandleImpl", "isCompileConstant") => Expand(handles::is_compile_constant),
        ("java/lang/invoke/MethodHandle", "invokeBasic") => Paths(handles::invoke_basic),
        ("java/lang/invoke/MethodHandle", "linkToStatic") => Paths(handles::link_to_static),
        ("java/lang/invoke/MethodHandle", "linkToSpecial") => Paths(handles::link_to_special),
        ("java/lang/invoke/MethodHandle", "linkToVirtual" | "linkToInterface") => Paths(handles::link_by_receiver),
        ("jdk/internal/misc/Unsafe", "allocateInstance") => Expand(classes::allocate_instance),
        ("jdk/internal/misc/Unsafe", "loadFence") => Rule::Fence(Fence::Acquire),
        ("jdk/internal/misc/Unsafe", "storeFence") => Rule::Fence(Fence::Release),
        ("jdk/internal/misc/Unsafe", "storeStoreFence") => Rule::Fence(Fence::StoreStore),
        ("jdk/internal/misc/Unsafe", "fullFence") => Rule::Fence(Fence::Full),
        ("jdk/internal/misc/Unsafe", _) => Rule::Unsafe(raw_memory::UnsafeAccess::named(name, descriptor)?),
        _ => return None,
    })
}
