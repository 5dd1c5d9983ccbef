//! The operations of the SSA. A variant's comment lists its arguments in brackets.

use serde::{Deserialize, Serialize};

use crate::environment::{Leaf, Writes};
use crate::{ClassId, Element, FieldId, Kind, MethodId, ObjectId, SiteId, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Int,
    Long,
    Float,
    Double,
    Reference,
    /// 128 bits of these elements.
    Vector(Element),
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Int => Self::Int,
            Kind::Long => Self::Long,
            Kind::Float => Self::Float,
            Kind::Double => Self::Double,
            Kind::Reference => Self::Reference,
        }
    }
}

impl From<Element> for Type {
    fn from(element: Element) -> Self {
        element.kind().into()
    }
}

impl Type {
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double | Self::Vector(Element::Float | Element::Double))
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int | Self::Long)
    }

    /// Whether a value takes two slots of a frame.
    pub fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double)
    }
}

/// How the heap stores an element.
pub fn basic_type(element: Element) -> davit_layout::BasicType {
    use davit_layout::BasicType as Basic;
    match element {
        Element::Boolean => Basic::Boolean,
        Element::Byte => Basic::Byte,
        Element::Char => Basic::Char,
        Element::Short => Basic::Short,
        Element::Int => Basic::Int,
        Element::Long => Basic::Long,
        Element::Float => Basic::Float,
        Element::Double => Basic::Double,
        Element::Reference => Basic::Reference,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Constant {
    Int(i32),
    Long(i64),
    /// Floating-point numbers are kept as bits, so that each equals only itself.
    Float(u32),
    Double(u64),
    Null,
    Object(ObjectId),
    /// The compressed address of a Klass, as an `Int`.
    Class(ClassId),
    /// The address of a Method, as a `Long`.
    Method(MethodId),
    /// The address of a call site, as a `Long`.
    Site(SiteId),
}

impl Constant {
    pub fn ty(self) -> Type {
        match self {
            Self::Int(_) | Self::Class(_) => Type::Int,
            Self::Long(_) | Self::Method(_) | Self::Site(_) => Type::Long,
            Self::Float(_) => Type::Float,
            Self::Double(_) => Type::Double,
            Self::Null | Self::Object(_) => Type::Reference,
        }
    }

    /// The value of a field that has not been written.
    pub fn zero(kind: Kind) -> Self {
        match kind {
            Kind::Int => Self::Int(0),
            Kind::Long => Self::Long(0),
            Kind::Float => Self::Float(0),
            Kind::Double => Self::Double(0),
            Kind::Reference => Self::Null,
        }
    }
}

/// Operations with Java's meaning. A shift's count is an `Int`; an integer divisor has been checked for zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
    RotateLeft,
    Min,
    Max,
    MulHigh,
}

impl Binary {
    pub fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::Min | Self::Max | Self::MulHigh)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr | Self::Ushr | Self::RotateLeft)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    LeadingZeros,
    TrailingZeros,
    BitCount,
    ReverseBytes,
    /// Java's cast from the argument's type to the node's.
    Convert,
    /// The same bits as another type.
    Reinterpret,
    /// An `Int` that is known not to be negative, or is meant as unsigned, as a `Long`.
    ZeroExtend,
    /// An `Int` as it would read back from storage of this type.
    Narrow(Element),
    /// The low bits of an object's address, which a collection may change. They only steer towards quicker code.
    Alignment,
    /// A vector with the argument in every lane.
    Splat,
}

/// Operations on 128-bit vectors that have no scalar form. A *mask* has all of a lane's bits set, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    /// [low, high]: the bits of two `Long`s.
    FromHalves,
    /// [vector]: the same bits as other elements.
    Cast,
    /// [vector]: Java's cast of each lane, from `int` to `float` or back.
    Convert,
    /// [vector]: half of the lanes, as ones of twice the size. Those of `int` may become `double`s.
    Widen { is_upper: bool, is_signed: bool },
    /// [low, high]: Java's cast of the lanes of both to ones of half the size.
    Narrow,
    /// [vector]: a lane, as it would read from an array.
    Extract(u8),
    /// [vector, value]
    Insert(u8),
    /// [a, b]: the mask, of integers, of the lanes in which the relation holds.
    Compare(Relation),
    /// [mask, where it is set, where it is not], all of one type.
    Blend,
    /// [bytes, indices]: the byte at each index, or zero where that is out of range.
    Swizzle,
    /// [one or two masks]: a `Long` with a bit for each lane, the first lowest.
    SignBits,
}

/// What a type test makes of null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnNull {
    Fails,
    Passes,
    Impossible,
}

/// What a class may be or have, that compiled code can test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClassProperty {
    Array,
    ReferenceArray,
    Finalizer,
}

/// A relation between two values. Between floating-point values none holds if either is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    Less,
    /// Only for floating point: between integers it is the negation of `Less` with the operands swapped.
    LessOrEqual,
    /// Unsigned less.
    Below,
    /// [object, class constant]
    InstanceOf(OnNull),
    /// [array, value]: the array of references accepts the value.
    Accepts,
    /// [object, object], neither of them null.
    SameClass,
    /// [object, null]: the class of the object, which is not null, has the property.
    Has(ClassProperty),
}

impl Relation {
    /// Whether it looks at the class of an object, and so is more than one comparison.
    pub fn reads_class(self) -> bool {
        matches!(self, Self::InstanceOf(_) | Self::Accepts | Self::SameClass | Self::Has(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub relation: Relation,
    pub negated: bool,
}

/// A test with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub test: Test,
    pub args: [Value; 2],
}

impl Condition {
    pub fn new(relation: Relation, left: Value, right: Value) -> Self {
        Self { test: Test { relation, negated: false }, args: [left, right] }
    }

    pub fn negated_if(mut self, negate: bool) -> Self {
        self.test.negated ^= negate;
        self
    }
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        self.negated_if(true)
    }
}

/// An exception that the VM raises when a check fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum Fault {
    NullPointer,
    /// [index, length]
    IndexOutOfBounds,
    /// [object, class]
    ClassCast,
    /// [array, value]
    ArrayStore,
    DivisionByZero,
    /// [length, zero]
    NegativeArraySize,
}

impl Fault {
    /// The name of the exception's class.
    pub fn exception(self) -> &'static str {
        match self {
            Self::NullPointer => "java/lang/NullPointerException",
            Self::IndexOutOfBounds => "java/lang/ArrayIndexOutOfBoundsException",
            Self::ClassCast => "java/lang/ClassCastException",
            Self::ArrayStore => "java/lang/ArrayStoreException",
            Self::DivisionByZero => "java/lang/ArithmeticException",
            Self::NegativeArraySize => "java/lang/NegativeArraySizeException",
        }
    }
}

/// Why compiled code hands a frame to the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reason {
    /// The instruction had never run, so what it names was not resolved.
    Unresolved,
    /// A branch had never gone this way.
    Unreached,
    /// The receiver is of a class that the profile had not seen.
    ReceiverClass,
    /// An exception had never been thrown here.
    Exception,
    /// A check that was moved out of a loop.
    HoistedCheck,
    /// A check of the first or last value that a loop would check.
    HoistedRange,
    /// A loop that was compiled without a poll is long.
    LongLoop,
    /// An array is not of exactly its declared class.
    ArrayClass,
    /// An intrinsic met a case that it leaves to the method itself.
    Intrinsic,
    /// Monitors are not exited in the reverse order of entry.
    UnstructuredLocking,
    /// A guard that `--stress=deopt` added.
    Stress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Failure {
    /// No frame of this compilation has a handler or a lock, so throwing needs no frame state.
    Throw(Fault),
    Deoptimize(Reason),
}

/// Where a load or store goes, which also decides what it may alias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Location {
    /// [object]
    Field { id: FieldId, offset: u32 },
    /// [array, index]. The elements of a `boolean[]` count as bytes, as they do for the JVM's instructions.
    Element,
    /// [array, index as a `Long`]: the element that is `displacement` further on. Made only after the last pass that
    /// reasons about memory.
    Indexed { displacement: i32 },
    /// [base, byte offset], within a primitive array or outside the heap.
    RawData,
    /// [base, byte offset], anywhere.
    Raw,
    /// No memory, but one of the vectors that a [`Op::Pack`] holds while escape analysis tracks it.
    Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub location: Location,
    pub element: Element,
}

impl Access {
    /// The access of a vector, this many bytes further on. An [`Location::Element`]'s index must become a `Long`.
    pub fn displaced(self, bytes: i32) -> Self {
        let (start, element) = match self.location {
            Location::Indexed { displacement } => (displacement, self.element),
            Location::Element => (0, self.element),
            _ => (-(davit_layout::object::ELEMENTS_OFFSET as i32), Element::Byte),
        };
        Self {
            location: Location::Indexed { displacement: start + bytes / basic_type(element).size() as i32 },
            element,
        }
    }

    /// How many arguments make up the address.
    pub fn address_args(self) -> usize {
        if matches!(self.location, Location::Field { .. }) { 1 } else { 2 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fence {
    Acquire,
    Release,
    StoreStore,
    Full,
}

/// Sequentially consistent updates. Each gives the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// [address..., value]
    Exchange,
    /// [address..., addend]
    Add,
    /// [address..., expected, value]
    CompareExchange,
    /// [address..., value]: gives nothing. Another update or a full fence follows before any volatile load.
    StoreBeforeFence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Belongs to no block, and is rematerialized wherever it is used.
    Constant(Constant),
    /// An object that escape analysis has removed. It belongs to no block, and only frame states name it.
    Virtual(u32),
    /// A parameter of a block.
    Parameter,
    /// [replacement]: a node that a pass has replaced.
    Alias,

    /// [constant]: the same value, but kept like any other rather than made anew for each use.
    Held,

    Binary(Binary),
    Unary(Unary),
    Lanes(Lanes),
    /// [a, b, c]: `a * b + c`, rounded once.
    FusedMultiplyAdd,
    /// [a, b]: -1, 0 or 1.
    Compare {
        unordered: i8,
    },
    /// [test's two, value if it holds, value if not]
    Select(Test),

    /// [array]
    Length,
    /// [object]: its compressed Klass. That does not keep the class loaded, so it is used only beside the object, or to
    /// compare with a constant.
    ClassOf,
    /// [object]: its `java.lang.Class`, which for an array is null until the runtime has made it.
    Mirror,
    /// [class]: the Method at an index of its vtable.
    VirtualTarget(u32),
    /// [class]: the Method that the selector cache has for it, or else the call site.
    InterfaceTarget(SiteId),
    /// [member name, receiver, fallback]: the Method that the member selects, or the fallback on an error.
    MemberTarget,
    CurrentThread,
    /// The root at this offset in the thread's block.
    ThreadRoot(u32),
    /// [reference]
    SetThreadRoot(u32),
    /// Adds this to the thread's count of pins, which does not go below zero.
    AddPins(i8),
    /// A slot of the interpreter frame that on-stack replacement takes over. [frame]
    FrameSlot(u32),

    /// [address...]
    Load(Access),
    /// [address..., value]
    Store {
        access: Access,
        marks_card: bool,
    },
    /// [source, start, target, start, count], all within bounds.
    CopyElements(Element),
    Atomic(Atomic, Access),
    Fence(Fence),

    New(ClassId),
    /// [length]
    NewArray(ClassId),
    /// [value, cache]: what `Integer.valueOf` or `Long.valueOf` gives. The field is at the access.
    Box(ClassId, Access),
    /// [parts...]: an object of the vector API, whose [payload](crate::environment::Payload) has these lanes.
    Pack(ClassId),
    /// [object]: 128 bits of the lanes of such an object, which never change.
    Unpack(ClassId, u8),
    /// [object]
    Lock,
    /// [object]
    Unlock,
    /// [object]: keeps it reachable up to here.
    KeepAlive,
    /// [value]: has it computed, and lets it escape, as a benchmark's results must be.
    Blackhole,

    /// [test's two]: goes on only if the test holds.
    Guard(Test, Failure),
    /// Stops here if another thread asks. With `counts`, also counts an iteration of the loop.
    Poll {
        counts: bool,
    },
    /// Adds one to a cell of a method's profile.
    Count(MethodId, u32),

    /// [Method or call site, arguments...]. If `checked`, an exception returns here too, and is left pending.
    Call {
        result: Option<Element>,
        checked: bool,
    },
    /// [arguments...]
    Leaf(Leaf),
    /// [the fault's two]: makes the exception, and leaves it pending.
    Raise(Fault),
    /// [the fault's two]: makes the exception and gives it. If nothing looks at that, it is never made.
    NewException(Fault),
    /// The pending exception, or null.
    PendingException,
    /// [exception or null]
    SetPendingException,
    /// Leaves the method with the pending exception. Does not return.
    Unwind,
    /// Finishes the method in the interpreter. Does not return.
    Deoptimize(Reason),
}

impl Op {
    /// That of a plain load or store.
    pub fn access(self) -> Option<Access> {
        if let Self::Load(access) | Self::Store { access, .. } = self { Some(access) } else { None }
    }

    /// Whether the result depends only on the arguments.
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(
            self,
            Binary(_)
                | Unary(_)
                | Lanes(_)
                | Unpack(..)
                | FusedMultiplyAdd
                | Compare { .. }
                | Select(_)
                | Length
                | ClassOf
                | Mirror
                | VirtualTarget(_)
                | InterfaceTarget(_)
        )
    }

    /// Whether the node can go if nothing uses its value.
    pub fn is_removable(self) -> bool {
        use Op::*;
        self.is_pure()
            || matches!(
                self,
                Load(_)
                    | New(_)
                    | Box(..)
                    | Pack(_)
                    | NewException(_)
                    | MemberTarget
                    | CurrentThread
                    | ThreadRoot(_)
                    | FrameSlot(_)
                    | PendingException
            )
    }

    /// Whether the node belongs to no block, and so is available everywhere.
    pub fn is_floating(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Virtual(_))
    }

    /// Whether it makes a call on its fast path, so that no value stays in a register.
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call { .. } | Self::Raise(_) | Self::NewException(_))
    }

    pub fn allocates(self) -> bool {
        matches!(self, Self::New(_) | Self::NewArray(_) | Self::Box(..) | Self::Pack(_))
    }

    /// Whether objects may move before the next node runs.
    pub fn is_safepoint(self) -> bool {
        self.is_call() || self.allocates() || matches!(self, Self::Lock | Self::Poll { .. })
    }

    /// What may read differently afterwards, leaving aside a plain store's own field or element.
    pub fn clobbers(self) -> Writes {
        match self {
            Self::Store { access: Access { location: Location::RawData, .. }, .. } | Self::CopyElements(_) => {
                Writes::Arrays
            }
            Self::Store { access: Access { location: Location::Raw, .. }, .. }
            | Self::Atomic(..)
            | Self::Fence(Fence::Acquire | Fence::Full)
            | Self::Lock
            | Self::SetThreadRoot(_)
            | Self::Call { .. }
            | Self::Raise(_)
            | Self::NewException(_) => Writes::Anything,
            Self::Leaf(leaf) => leaf.writes,
            _ => Writes::Nothing,
        }
    }
}
