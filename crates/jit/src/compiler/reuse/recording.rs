//! An `Environment` that notes what another one answers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use davit_ir::environment::{Body, CallTarget, ClassInfo, FieldInfo, KnownField, MethodInfo, Payload, StackEffect};
use davit_ir::op::{Constant, Fault, Reason};
use davit_ir::{ClassId, Element, Environment, FieldId, Kind, LeafId, MethodId, ObjectId, SiteId};
use davit_runtime::strings::Interner;
use rustc_hash::FxHashMap;

use super::facts::{Answer, Fact, Question, Summary};
use crate::compiler::environment::Compilation;
use crate::stored::classes::ClassName;

pub struct Recording<'e, 't, 's> {
    env: &'e Compilation<'t, 's>,
    /// Each with its place in the order.
    facts: RefCell<FxHashMap<Fact, usize>>,
    has_states: Cell<bool>,
}

impl<'e, 't, 's> Recording<'e, 't, 's> {
    pub fn new(env: &'e Compilation<'t, 's>) -> Self {
        Self { env, facts: RefCell::default(), has_states: Cell::new(true) }
    }

    /// The facts in the order in which they were first told, and whether the code has kept its frame states.
    pub(super) fn finish(self) -> (&'e Compilation<'t, 's>, Vec<Fact>, bool) {
        let mut facts: Vec<_> = self.facts.into_inner().into_iter().collect();
        facts.sort_unstable_by_key(|fact| fact.1);
        (self.env, facts.into_iter().map(|fact| fact.0).collect(), self.has_states.get())
    }

    fn note<T: Summary>(&self, question: Question, answer: T) -> T {
        let mut facts = self.facts.borrow_mut();
        let place = facts.len();
        facts.entry(Fact { question, answer: Answer::of(&answer) }).or_insert(place);
        answer
    }

    /// Code relies on no answer that only says that nothing is known.
    fn note_known<T: Summary>(&self, question: Question, answer: Option<T>) -> Option<T> {
        answer.map(|answer| self.note(question, answer))
    }

    fn note_if_true(&self, question: Question, answer: bool) -> bool {
        self.note_known(question, answer.then_some(())).is_some()
    }
}

impl Environment for Recording<'_, '_, '_> {
    // These depend only on a method's class file, or only guide guesses.

    fn body(&self, method: MethodId) -> Rc<Body> {
        self.env.body(method)
    }

    fn method_name(&self, method: MethodId) -> String {
        self.env.method_name(method)
    }

    fn source_line(&self, method: MethodId, bci: u32) -> Option<u32> {
        self.env.source_line(method, bci)
    }

    fn optimized_size(&self, method: MethodId) -> Option<u32> {
        self.env.optimized_size(method)
    }

    fn keeps_failing(&self, method: MethodId, bci: u32, reason: Reason) -> bool {
        self.env.keeps_failing(method, bci, reason)
    }

    fn stack_effect(&self, method: MethodId, bci: u32) -> StackEffect {
        self.env.stack_effect(method, bci)
    }

    // The rest is noted.

    fn has_assumptions(&self) -> bool {
        self.has_states.set(self.has_states.get() && self.env.has_assumptions());
        self.has_states.get()
    }

    fn report_inlining(&self, depth: usize, bci: u32, callee: MethodId, verdict: Result<&'static str, &'static str>) {
        self.env.report_inlining(depth, bci, callee, verdict);
        self.note_if_true(Question::Inlined(callee), verdict.is_ok());
    }

    fn profiled_class(&self, cell: u32) -> Option<ClassId> {
        let class = self.env.profiled_class(cell)?;
        Some(self.note(Question::ProfiledClass(ClassName::of(self.env.class_named(class))), class))
    }

    fn method(&self, method: MethodId) -> Rc<MethodInfo> {
        self.note(Question::Method(method), self.env.method(method))
    }

    fn class_at(&self, method: MethodId, index: u16) -> Option<ClassId> {
        self.note_known(Question::ClassAt(method, index), self.env.class_at(method, index))
    }

    fn constant_at(&self, method: MethodId, index: u16) -> Option<Constant> {
        let constant = self.env.constant_at(method, index);
        self.note_if_true(
            Question::InternedAt(method, index),
            self.env.interner_at(method, index) == Some(Interner::Program),
        );
        self.note_known(Question::ConstantAt(method, index), constant)
    }

    fn field_at(&self, method: MethodId, bci: u32) -> Option<FieldInfo> {
        self.note_known(Question::FieldAt(method, bci), self.env.field_at(method, bci))
    }

    fn call_at(&self, method: MethodId, bci: u32) -> Option<CallTarget> {
        self.note_known(Question::CallAt(method, bci), self.env.call_at(method, bci))
    }

    fn site(&self, method: MethodId, bci: u32, profiles: bool) -> SiteId {
        self.note(Question::Site(method, bci, profiles), self.env.site(method, bci, profiles))
    }

    fn class(&self, class: ClassId) -> ClassInfo {
        self.note(Question::Class(class), self.env.class(class))
    }

    fn is_initialized(&self, class: ClassId) -> bool {
        self.note_if_true(Question::IsInitialized(class), self.env.is_initialized(class))
    }

    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool {
        self.note(Question::IsSubtype(class, of), self.env.is_subtype(class, of))
    }

    fn component(&self, array: ClassId) -> Option<ClassId> {
        self.note_known(Question::Component(array), self.env.component(array))
    }

    fn array_of(&self, component: ClassId) -> Option<ClassId> {
        self.note_known(Question::ArrayOf(component), self.env.array_of(component))
    }

    fn primitive_array(&self, element: Element) -> ClassId {
        self.note(Question::PrimitiveArray(element), self.env.primitive_array(element))
    }

    fn instance_holder(&self, field: FieldId) -> Option<ClassId> {
        self.note_known(Question::InstanceHolder(field), self.env.instance_holder(field))
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        self.note(Question::Mirror(class), self.env.mirror(class))
    }

    fn payload(&self, class: ClassId) -> Option<Payload> {
        self.note_known(Question::Payload(class), self.env.payload(class))
    }

    fn exception_class(&self, fault: Fault) -> Option<ClassId> {
        self.note_known(Question::ExceptionClass(fault), self.env.exception_class(fault))
    }

    fn cloned_fields(&self, class: ClassId) -> Option<Vec<FieldInfo>> {
        self.note_known(Question::ClonedFields(class), self.env.cloned_fields(class))
    }

    fn select(&self, receiver: ClassId, target: &CallTarget) -> Option<MethodId> {
        self.note_known(Question::Select(receiver, target.into()), self.env.select(receiver, target))
    }

    fn assume_unique_target(&self, bound: ClassId, target: &CallTarget) -> Option<MethodId> {
        self.note_known(
            Question::AssumeUniqueTarget(bound, target.into()),
            self.env.assume_unique_target(bound, target),
        )
    }

    fn assume_no_subclass(&self, class: ClassId) -> bool {
        self.note_if_true(Question::AssumeNoSubclass(class), self.env.assume_no_subclass(class))
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        self.note(Question::ClassOf(object), self.env.class_of(object))
    }

    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId> {
        self.note_known(Question::MirroredClass(object), self.env.mirrored_class(object))
    }

    fn array_length(&self, array: ObjectId) -> Option<i32> {
        self.note_known(Question::ArrayLength(array), self.env.array_length(array))
    }

    fn constant_field(&self, object: ObjectId, field: FieldId) -> Option<Constant> {
        self.note_known(Question::ConstantField(object, field), self.env.constant_field(object, field))
    }

    fn constant_element(&self, array: ObjectId, index: i32) -> Option<Constant> {
        self.note_known(Question::ConstantElement(array, index), self.env.constant_element(array, index))
    }

    fn constant_answer(&self, leaf: LeafId, arguments: &[ObjectId]) -> Option<i32> {
        self.note_known(Question::ConstantAnswer(leaf, arguments.into()), self.env.constant_answer(leaf, arguments))
    }

    fn known_field(&self, field: KnownField) -> FieldInfo {
        self.note(Question::KnownField(field), self.env.known_field(field))
    }

    fn box_cache(&self, kind: Kind) -> Option<ObjectId> {
        self.note_known(Question::BoxCache { is_of_ints: kind == Kind::Int }, self.env.box_cache(kind))
    }

    fn handle_target(&self, handle: ObjectId) -> Option<MethodId> {
        self.note_known(Question::HandleTarget(handle), self.env.handle_target(handle))
    }

    fn member_target(&self, member: ObjectId) -> Option<CallTarget> {
        self.note_known(Question::MemberTarget(member), self.env.member_target(member))
    }
}
