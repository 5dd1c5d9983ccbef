//! The vector API. Every operation of it is a call of `VectorSupport` with constant classes, and with a lambda that does
//! the same lane by lane.
//!
//! Here an operand is unpacked into 128-bit parts and the result packed again. Escape analysis then removes the objects.
//! What has no expansion calls the method, on copies, so that only that path has objects.

mod arithmetic;
mod masks;
mod moves;

use smallvec::SmallVec;

use crate::build::Builder;
use crate::build::calls::{Call, Returns};
use crate::edit::Decision;
use crate::edit::vectors::{Species, Vector};
use crate::environment::Payload;
use crate::op::{Op, Reason, Type};
use crate::state::Resume;
use crate::{ClassId, MethodId, Value};

/// The result of an expansion.
enum Outcome {
    Nothing,
    Scalar(Value),
    /// It becomes an object of the class that the method returns.
    Lanes(Vector),
}

type Expand = fn(&mut Builder, &Arguments) -> Option<Outcome>;

#[derive(Clone, Copy)]
pub struct VectorIntrinsic {
    expand: Expand,
    /// Which of the leading classes is that of the result, if that is an object whose class they tell.
    result: Option<usize>,
    is_of_first_api: bool,
}

impl VectorIntrinsic {
    /// The intrinsic for a method of `VectorSupport`. JDK 17 has the first API, which numbers some operators differently.
    pub fn find(name: &str, is_of_first_api: bool) -> Option<Self> {
        let (expand, result): (Expand, _) = match name {
            "broadcastCoerced" | "fromBitsCoerced" => (moves::from_bits, Some(0)),
            "load" => (moves::load, Some(0)),
            "loadMasked" => (moves::load_masked, Some(0)),
            "store" => (moves::store, None),
            "extract" => (moves::extract, None),
            "insert" => (moves::insert, Some(0)),
            "rearrangeOp" => (moves::rearrange, Some(0)),
            "selectFromOp" => (moves::select_from, Some(0)),
            "shuffleToVector" => (moves::shuffle_to_vector, Some(0)),
            "convert" => (moves::convert, Some(2)),
            "unaryOp" => (arithmetic::unary, Some(0)),
            "binaryOp" => (arithmetic::binary, Some(0)),
            "ternaryOp" => (arithmetic::ternary, Some(0)),
            "broadcastInt" => (arithmetic::shift, Some(0)),
            "reductionCoerced" => (arithmetic::reduce, None),
            "compare" => (masks::compare, Some(1)),
            "blend" => (masks::blend, Some(0)),
            "test" => (masks::test, None),
            "maskReductionCoerced" => (masks::reduce, None),
            "indexPartiallyInUpperRange" => (masks::first_lanes, Some(0)),
            "loadWithMap" | "selectFromTwoVectorOp" | "libraryUnaryOp" | "libraryBinaryOp" => (|_, _| None, Some(0)),
            "storeMasked" | "storeWithMap" | "compressExpandOp" => (|_, _| None, None),
            _ => return None,
        };
        Some(Self { expand, result, is_of_first_api })
    }
}

/// Each method takes perhaps an operator, some classes, a length, its operands and the lambda.
struct Arguments {
    operator: Option<i64>,
    /// For a conversion, those of its result follow those of its operand.
    classes: SmallVec<[Value; 4]>,
    operands: SmallVec<[Value; 8]>,
    is_of_first_api: bool,
}

impl Arguments {
    fn parse(builder: &Builder, call: &Call, is_of_first_api: bool) -> Option<Self> {
        let graph = &*builder.edit.graph;
        let is_reference = |&argument: &Value| graph[argument].ty == Type::Reference;
        let (_lambda, arguments) = call.arguments.split_last()?;
        let (operator, rest) = arguments.split_at(usize::from(!is_reference(&arguments[0])));
        let (classes, rest) = rest.split_at(rest.iter().position(|argument| !is_reference(argument))?);
        let (mut classes, operands) = (SmallVec::from_slice(classes), SmallVec::from_slice(&rest[1..]));
        classes.extend(operands.first().copied().filter(is_reference));
        let operator = operator.first().and_then(|&operator| graph.as_integer(operator));
        Some(Self { operator, classes, operands, is_of_first_api })
    }

    /// One of the leading classes, if it is a constant.
    fn class(&self, builder: &Builder, index: usize) -> Option<(ClassId, Payload)> {
        let class = builder.env.mirrored_class(builder.edit.graph.as_object(*self.classes.get(index)?)?)?;
        Some((class, builder.env.payload(class)?))
    }

    /// An operand that is of the class at `class` among the leading ones.
    fn operand(&self, builder: &mut Builder, index: usize, class: usize) -> Option<Vector> {
        builder.unpack(self.operands[index], self.class(builder, class)?.0)
    }

    /// The inner `None` stands for an operation that has no mask. Only JDK 17 has no parameter for one.
    fn mask(&self, builder: &mut Builder, index: usize, class: usize) -> Option<Option<Vector>> {
        match self.operands.get(index) {
            Some(&mask) if !builder.edit.graph.is_null(mask) => self.operand(builder, index, class).map(Some),
            _ => Some(None),
        }
    }
}

impl Builder<'_> {
    /// The lanes of an object that is expected to be of just this class.
    fn unpack(&mut self, object: Value, class: ClassId) -> Option<Vector> {
        let is_null = self.edit.is_null(object);
        self.expect(!is_null)?;
        let has_class = self.edit.has_class(object, class);
        self.expect(has_class)?;
        let species = Species::of(self.env.payload(class)?);
        Some(
            self.edit.vector(species, |edit, index| {
                edit.pure(Op::Unpack(class, index as u8), species.part_type(), &[object])
            }),
        )
    }

    /// Goes on only if the condition holds. Declines if it cannot, or may not guess that it does.
    fn expect(&mut self, condition: crate::op::Condition) -> Option<()> {
        match self.edit.decide(condition) {
            Decision::Always(holds) => holds.then_some(()),
            Decision::Depends(_) if self.may_speculate(Reason::Intrinsic) => {
                self.guard(condition, Reason::Intrinsic).ok()
            }
            Decision::Depends(_) => None,
        }
    }

    fn pack(&mut self, class: ClassId, vector: &Vector) -> Value {
        self.safepoint(Op::Pack(class), Type::Reference, &vector.parts, Resume::At)
    }

    /// The class of a value that is known to be a vector, a mask or a shuffle.
    pub(in crate::build) fn vector_class(&self, value: Value) -> Option<ClassId> {
        let known = self.edit.known(value);
        known
            .exact_class()
            .filter(|&class| self.options.optimizes && known.non_null && self.env.payload(class).is_some())
    }

    /// A new object with the same lanes, if the value is known to have lanes. The API gives their identity no meaning.
    pub(in crate::build) fn repack(&mut self, value: Value) -> Option<Value> {
        let class = self.vector_class(value)?;
        let vector = self.unpack(value, class)?;
        Some(self.pack(class, &vector))
    }

    pub(super) fn call_vector_support(
        &mut self,
        intrinsic: VectorIntrinsic,
        method: MethodId,
        call: &Call,
    ) -> Option<Returns> {
        if !self.options.optimizes {
            return None;
        }
        let arguments = Arguments::parse(self, call, intrinsic.is_of_first_api)?;
        arguments.class(self, 0)?;
        let class = match intrinsic.result {
            Some(index) => Some(arguments.class(self, index)?.0),
            None => None,
        };
        let result = match (intrinsic.expand)(self, &arguments) {
            Some(Outcome::Nothing) => None,
            Some(Outcome::Scalar(value)) => Some(value),
            Some(Outcome::Lanes(vector)) => {
                Some(self.pack(class.expect("the table gives the result's class"), &vector))
            }
            None => return Some(self.call_on_copies(method, call, class)),
        };
        Some(self.returns_of(Ok(result)))
    }

    /// A method that returns an object only reads, so a guard after it may have the interpreter call it again.
    fn call_on_copies(&mut self, method: MethodId, call: &Call, result: Option<ClassId>) -> Returns {
        let arguments = call.arguments.iter().map(|&argument| self.repack(argument).unwrap_or(argument)).collect();
        let mut returns = self.call_without_inlining(method, &Call { arguments, ..call.clone() });
        if let ([(block, Some(object))], Some(class)) = (&mut returns[..], result)
            && let Some(vector) = self.unpack(*object, class)
        {
            (*object, *block) = (self.pack(class, &vector), self.edit.block);
        }
        returns
    }
}
