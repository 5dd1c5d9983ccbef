//! Calls that become a few nodes, or a call to a native routine, instead of the method's own code.

mod copies;
mod handles;
mod raw_memory;
mod table;

use davit_layout::mark::HASH;
use davit_layout::object::MARK_OFFSET;

pub use table::Intrinsic;

use super::calls::{Call, Returns};
use super::{Builder, Step};
use crate::edit::Decision;
use crate::environment::{KnownField, Leaf, MethodInfo, Writes};
use crate::graph::Known;
use crate::op::{
    Access, Binary, ClassProperty, Condition, Constant, Location, OnNull, Op, Reason, Relation, Type, Unary,
};
use crate::state::Resume;
use crate::{ClassId, Element, Kind, MethodId, Value};

/// The result of an expansion; `None` if it does not apply to these arguments.
type Expansion = Option<Step<Option<Value>>>;

impl Builder<'_> {
    pub(super) fn call_intrinsic(&mut self, method: MethodId, call: &Call) -> Option<Returns> {
        let info = self.env.method(method);
        let step = match info.intrinsic {
            Some(Intrinsic::InvokeBasic) => return Some(self.invoke_basic(call)),
            Some(Intrinsic::IdentityHash) => return Some(self.identity_hash(method, call)),
            Some(Intrinsic::ObjectConstructor) => return Some(self.construct_object(method, call)),
            Some(Intrinsic::LinkTo(linker)) => return Some(self.link_to(method, linker, call)),
            intrinsic => intrinsic.and_then(|intrinsic| self.expand(intrinsic, &info, &call.arguments)),
        };
        match step {
            Some(step) => Some(self.returns_of(step)),
            None => info.leaf.map(|leaf| self.call_leaf(leaf, method, call)),
        }
    }

    /// The types come from the method, not from the call: a method handle's call has `int` for every smaller type.
    fn expand(&mut self, intrinsic: Intrinsic, method: &MethodInfo, args: &[Value]) -> Expansion {
        let MethodInfo { holder, result, .. } = *method;
        let ty = result.map_or(Type::Void, |declared| declared.element.into());
        let value = match intrinsic {
            Intrinsic::Unary(op) => self.edit.unary(op, ty, args[0]),
            Intrinsic::ReverseTwoBytes => {
                let reversed = self.edit.unary(Unary::ReverseBytes, ty, args[0]);
                let low_half = self.edit.binary_with(Binary::Shr, reversed, 16);
                self.edit.as_stored(result?.element, low_half)
            }
            Intrinsic::Binary(op) => self.edit.binary(op, args[0], args[1]),
            Intrinsic::FusedMultiplyAdd => self.edit.pure(Op::FusedMultiplyAdd, ty, args),
            Intrinsic::Box if self.options.optimizes => self.box_value(holder, args[0])?,
            Intrinsic::CheckIndex if self.may_guess(Reason::Intrinsic) => {
                return Some(self.check_index_of_length(args[0], args[1]));
            }
            Intrinsic::GetClass => return self.mirror_of_object(args[0]),
            Intrinsic::Clone if self.options.optimizes => return Some(self.clone_object(args[0])?.map(Some)),
            Intrinsic::ArrayCopy if self.may_guess(Reason::Intrinsic) => {
                return Some(self.copy_array(self.common_primitive(args[0], args[2])?, args).map(|()| None));
            }
            Intrinsic::CallerClass => self.mirror_of(self.caller_class()?),
            Intrinsic::RefersTo => {
                let referent = self.load_field(args[0], self.env.known_field(KnownField::Referent));
                self.edit.truth(Condition::new(Relation::Equal, referent, args[1]))
            }
            Intrinsic::Power if self.edit.graph.as_constant(args[1]) == Some(Constant::Double(2f64.to_bits())) => {
                self.edit.binary(Binary::Mul, args[0], args[0])
            }
            Intrinsic::MultiplyExact if self.may_guess(Reason::Intrinsic) => {
                let [low, high] = [Binary::Mul, Binary::MulHigh].map(|op| self.edit.binary(op, args[0], args[1]));
                let sign = self.edit.binary_with(Binary::Shr, low, 63);
                return Some(
                    self.guard(Condition::new(Relation::Equal, high, sign), Reason::Intrinsic).map(|()| Some(low)),
                );
            }
            Intrinsic::IsInstance => {
                let is_instance = self.edit.instance_of(args[1], self.constant_class(args[0])?, OnNull::Fails);
                self.edit.truth(is_instance)
            }
            Intrinsic::Cast if self.may_guess(Reason::Intrinsic) => {
                let fits = self.edit.instance_of(args[1], self.constant_class(args[0])?, OnNull::Passes);
                return Some(self.guard(fits, Reason::Intrinsic).map(|()| Some(args[1])));
            }
            Intrinsic::NewArray if self.may_guess(Reason::Intrinsic) => {
                let class = self.env.array_of(self.constant_class(args[0])?)?;
                let is_negative = self.edit.compared_with(Relation::Less, args[1], 0);
                return Some(
                    self.guard(!is_negative, Reason::Intrinsic)
                        .and_then(|()| self.allocate_array(class, args[1]))
                        .map(Some),
                );
            }
            Intrinsic::AllocateInstance => {
                let is_ready =
                    |class: &ClassId| self.env.class(*class).is_plain && self.env.class(*class).is_initialized;
                self.safepoint(Op::New(self.constant_class(args[1]).filter(is_ready)?), ty, &[], Resume::At)
            }
            Intrinsic::CurrentThread => {
                let thread = self.edit.append(Op::CurrentThread, ty, &[]);
                self.edit.graph[thread].known = Known::instance_of(Some(holder));
                thread
            }
            Intrinsic::IsCompileConstant => self.edit.graph.int(self.edit.graph[args[0]].op.is_floating().into()),
            Intrinsic::KeepAlive => self.edit.append(Op::KeepAlive, ty, args),
            Intrinsic::Blackhole => {
                args.iter().for_each(|&arg| _ = self.edit.append(Op::Blackhole, ty, &[arg]));
                return Some(Ok(None));
            }
            Intrinsic::Fence(fence) => self.edit.append(Op::Fence(fence), ty, &[]),
            _ => self.access_raw_memory(intrinsic, args).inspect(|_| self.poll_for_mapping_fault(intrinsic, args))?,
        };
        Some(Ok(result.map(|_| value)))
    }

    fn mirror_of_object(&mut self, object: Value) -> Expansion {
        let bound = self.edit.known(object).class.map(|class| self.env.class(class));
        let may_be_array = bound.is_none_or(|bound| bound.is_root || bound.is_interface || bound.element.is_some());
        if may_be_array && self.keeps_failing(Reason::Intrinsic) {
            return None;
        }
        let mirror = self.edit.pure(Op::Mirror, Type::Reference, &[object]);
        if !may_be_array {
            self.edit.refine(mirror, Known::NON_NULL);
        }
        let is_missing = self.edit.is_null(mirror);
        Some(self.guard(!is_missing, Reason::Intrinsic).map(|()| Some(mirror)))
    }

    /// `Object`'s constructor does nothing, except that it registers an object that has a finalizer (JLS 12.6.1).
    fn construct_object(&mut self, method: MethodId, call: &Call) -> Returns {
        let has_finalizer = self.edit.has_property(call.arguments[0], ClassProperty::Finalizer);
        if matches!(self.edit.decide(has_finalizer), Decision::Depends(_)) && !self.keeps_failing(Reason::Intrinsic) {
            let step = self.guard(!has_finalizer, Reason::Intrinsic);
            return self.returns_of(step.map(|()| None));
        }
        let mut returns = Returns::new();
        let [finalizable, plain] = self.fork(has_finalizer, 0.5);
        self.aside(finalizable, |builder| returns = builder.call_plainly(method, call));
        returns.extend(plain.map(|block| (block, None)));
        returns
    }

    /// Reads the Mark Word, and leaves null and an object that has yet to draw its hash to the method.
    fn identity_hash(&mut self, method: MethodId, call: &Call) -> Returns {
        let (object, mut returns) = (call.arguments[0], Returns::new());
        let is_null = self.edit.is_null(object);
        let [null, other] = self.fork(is_null, 0.001);
        returns.extend(null.map(|block| (block, Some(self.edit.graph.int(0)))));
        if self.go_on_in(other).is_ok() {
            let offset = self.edit.graph.integer(Type::Long, MARK_OFFSET.into());
            let word = self.load(Access { location: Location::Raw, element: Element::Long }, &[object, offset], None);
            let top = self.edit.binary_with(Binary::Ushr, word, HASH.shift.into());
            let hash = self.edit.unary(Unary::Convert, Type::Int, top);
            let is_undrawn = self.edit.compared_with(Relation::Equal, hash, 0);
            let [undrawn, drawn] = self.fork(is_undrawn, 0.004);
            self.aside(undrawn, |builder| returns.extend(builder.call_plainly(method, call)));
            returns.extend(drawn.map(|block| (block, Some(hash))));
        }
        returns
    }

    /// Who called the current method, if that is caller-sensitive and has been inlined.
    fn caller_class(&self) -> Option<ClassId> {
        let mut methods = self.scopes.iter().rev().map(|scope| &scope.info);
        methods.next().filter(|asking| asking.is_caller_sensitive)?;
        methods.find(|caller| !caller.is_transparent).map(|caller| caller.holder)
    }

    fn constant_class(&self, mirror: Value) -> Option<ClassId> {
        self.env.mirrored_class(self.edit.graph.as_object(mirror)?)
    }

    fn box_value(&mut self, class: ClassId, value: Value) -> Option<Value> {
        let (kind, field) = match self.edit.graph[value].ty {
            Type::Int => (Kind::Int, KnownField::IntegerValue),
            _ => (Kind::Long, KnownField::LongValue),
        };
        let cache = self.edit.graph.constant(Constant::Object(self.env.box_cache(kind)?));
        let op = Op::Box(class, self.env.known_field(field).access());
        Some(self.safepoint(op, Type::Reference, &[value, cache], Resume::At))
    }

    fn check_index_of_length(&mut self, index: Value, length: Value) -> Step<Option<Value>> {
        let is_negative = self.edit.compared_with(Relation::Less, length, 0);
        self.guard(!is_negative, Reason::Intrinsic)?;
        self.guard(Condition::new(Relation::Below, index, length), Reason::Intrinsic)?;
        Ok(Some(index))
    }

    fn call_leaf(&mut self, leaf: Leaf, method: MethodId, call: &Call) -> Returns {
        let objects: Option<Vec<_>> =
            call.arguments.iter().map(|&argument| self.edit.graph.as_object(argument)).collect();
        if let Some(answer) = objects.and_then(|objects| self.env.constant_answer(leaf.id, &objects)) {
            return vec![(self.edit.block, Some(self.edit.graph.int(answer)))];
        }
        let word = self.edit.append(Op::Leaf(leaf), Type::Long, &call.arguments);
        let mut returns = Returns::new();
        let declined = self.edit.compared_with(Relation::Equal, word, Leaf::DECLINED);
        // The interpreter makes the call anew, which must not repeat what the leaf has written.
        let could_repeat = self.options.fails_guards && leaf.writes != Writes::Nothing;
        if leaf.may_decline && !could_repeat && self.may_guess(Reason::Intrinsic) {
            if self.guard(!declined, Reason::Intrinsic).is_err() {
                return returns;
            }
        } else if leaf.may_decline {
            let [declined, done] = self.fork(declined, 0.005);
            self.aside(declined, |builder| returns = builder.call_plainly(method, call));
            self.edit.block = done.expect("a leaf's result is unknown");
        }
        let result = call.result.map(|declared| match declared.element.kind() {
            Kind::Long => word,
            Kind::Int => self.edit.unary(Unary::Convert, Type::Int, word),
            kind => {
                let value = self.edit.append(Op::Unary(Unary::Reinterpret), kind.into(), &[word]);
                self.edit.graph[value].known = Known::instance_of(declared.class);
                value
            }
        });
        returns.push((self.edit.block, result));
        returns
    }
}
