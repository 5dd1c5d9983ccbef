//! The mock's answers to the compiler. Its only objects are the cache of `Integer`s and the mirrors of classes.

use std::rc::Rc;

use davit_classfile::bytecode::{Instruction, InvokeKind, decode};
use davit_classfile::{FieldType, MethodDescriptor};
use davit_ir::build::Intrinsic;
use davit_ir::environment::{
    Body, CallTarget, ClassInfo, Declared, Dispatch, FieldInfo, Handler, InlineHint, KnownField, MethodInfo,
    StackEffect,
};
use davit_ir::op::{Constant, Reason};
use davit_ir::{ClassId, Element, Environment, FieldId, Kind, LeafId, MethodId, ObjectId, SiteId};

use super::{INVOCATIONS, MockEnvironment, MockMethod};

/// The id of the cache of `Integer`s. The mirrors follow it, in the order of their classes.
const BOX_CACHE: u32 = 0;
const CACHED_BOXES: i32 = 256;

impl MockEnvironment {
    fn instruction_at(&self, method: MethodId, bci: u32) -> Instruction<'static> {
        decode(self.bytecode(method), bci).expect("an instruction starts there").0
    }
}

impl Environment for MockEnvironment {
    fn method(&self, method: MethodId) -> Rc<MethodInfo> {
        let &MockMethod { holder, member, .. } = self.method_data(method);
        let (is_static, descriptor) = (member.access.is_static(), MethodDescriptor(member.descriptor));
        let receiver =
            if is_static { None } else { Some(Declared { element: Element::Reference, class: Some(holder) }) };
        Rc::new(MethodInfo {
            holder,
            is_static,
            is_synchronized: member.access.is_synchronized(),
            is_constructor: member.name == "<init>",
            is_caller_sensitive: false,
            is_transparent: false,
            shows_locals: false,
            inline_hint: InlineHint::None,
            parameters: receiver.into_iter().chain(descriptor.parameters().map(|ty| self.declared(ty))).collect(),
            result: descriptor.result().map(|ty| self.declared(ty)),
            code_size: self.bytecode(method).len() as u32,
            intrinsic: Intrinsic::find(&self.data(holder).name, &member.name.to_text(), &member.descriptor.to_text()),
            leaf: None,
        })
    }

    fn body(&self, method: MethodId) -> Rc<Body> {
        let code = self.method_data(method).member.code(self.pool_of(method)).expect("the method has code");
        let handlers =
            code.handlers().map(|it| Handler { start: it.start, end: it.end, target: it.target, class: it.catch_type });
        Rc::new(Body {
            code: code.bytecode.into(),
            max_locals: code.max_locals,
            handlers: handlers.collect(),
            profile: self.profile(method),
            invocations: INVOCATIONS,
        })
    }

    fn method_name(&self, method: MethodId) -> String {
        let method = self.method_data(method);
        format!("{}::{}", self.data(method.holder).name.replace('/', "."), method.member.name)
    }

    fn source_line(&self, _: MethodId, _: u32) -> Option<u32> {
        None
    }

    fn optimized_size(&self, _: MethodId) -> Option<u32> {
        None
    }

    fn keeps_failing(&self, _: MethodId, _: u32, reason: Reason) -> bool {
        self.failing.contains(&reason)
    }

    fn profiled_class(&self, cell: u32) -> Option<ClassId> {
        Some(ClassId::from_u32(cell))
    }

    fn report_inlining(&self, _: usize, _: u32, callee: MethodId, verdict: Result<&'static str, &'static str>) {
        let (Ok(reason) | Err(reason)) = verdict;
        self.inlining.borrow_mut().push(format!("{}: {reason}", self.method_name(callee)));
    }

    fn class_at(&self, method: MethodId, index: u16) -> Option<ClassId> {
        self.class_named(self.pool_of(method).class_name(index)?)
    }

    fn constant_at(&self, method: MethodId, index: u16) -> Option<Constant> {
        let davit_classfile::Constant::Integer(value) = self.pool_of(method).get(index)? else { return None };
        Some(Constant::Int(value))
    }

    fn field_at(&self, method: MethodId, bci: u32) -> Option<FieldInfo> {
        let field = self.member_at(method, bci);
        self.find_field(field.class, field.name)
    }

    fn call_at(&self, method: MethodId, bci: u32) -> Option<CallTarget> {
        let named = self.member_at(method, bci);
        let class = self.class_named(named.class)?;
        let callee = self.find_method(class, named.name, named.descriptor)?;
        let dispatch = match self.instruction_at(method, bci) {
            Instruction::Invoke(InvokeKind::Interface, _) => Dispatch::Interface,
            Instruction::Invoke(InvokeKind::Virtual, _) if !self.data(class).access.is_final() => {
                let holder = self.method_data(callee).holder;
                let earlier = self.methods[..callee.as_u32() as usize].iter().filter(|it| it.holder == holder);
                Dispatch::Virtual { index: earlier.count() as u32 }
            }
            _ => Dispatch::Direct,
        };
        Some(CallTarget { method: callee, dispatch, class, checks_receiver: false, appendix: None })
    }

    fn stack_effect(&self, method: MethodId, bci: u32) -> StackEffect {
        match self.instruction_at(method, bci) {
            Instruction::New(_) => StackEffect { operands: Default::default(), result: Some(Element::Reference) },
            Instruction::GetStatic(_) => {
                let ty = FieldType(self.member_at(method, bci).descriptor);
                StackEffect { operands: Default::default(), result: Some(ty.element()) }
            }
            Instruction::Invoke(InvokeKind::Static, _) => {
                let descriptor = MethodDescriptor(self.member_at(method, bci).descriptor);
                let operands = descriptor.parameters().map(FieldType::kind).collect();
                StackEffect { operands, result: descriptor.result().map(FieldType::element) }
            }
            other => panic!("the mock has no runtime that could perform {other:?}"),
        }
    }

    fn site(&self, _: MethodId, _: u32, _: bool) -> SiteId {
        SiteId::from_u32(self.call_sites.replace(self.call_sites.get() + 1))
    }

    fn class(&self, class: ClassId) -> ClassInfo {
        let (data, element) = (self.data(class), self.element_of(class));
        let is_interface = data.access.is_interface();
        let is_final = match self.component(class) {
            Some(component) => self.class(component).is_final,
            None => data.access.is_final() || element.is_some(),
        };
        ClassInfo {
            is_interface,
            is_final,
            is_plain: !data.access.is_abstract(),
            has_finalizer: self.find_method(class, "finalize".into(), "()V".into()).is_some(),
            is_replaceable: true,
            is_root: data.superclass.is_none(),
            instance_size: self.instance_size(class),
            display_index: if is_interface || element.is_some() { 0 } else { self.ancestry(class).count() as u8 - 1 },
            element,
        }
    }

    fn is_initialized(&self, class: ClassId) -> bool {
        !self.uninitialized.contains(&self.data(class).name.as_str())
    }

    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool {
        if let (Some(class), Some(of)) = (self.component(class), self.component(of)) {
            return self.is_subtype(class, of);
        }
        self.ancestry(class).any(|ancestor| ancestor == of || self.data(ancestor).interfaces.contains(&of))
    }

    fn component(&self, array: ClassId) -> Option<ClassId> {
        self.class_named(self.component_type(array)?.class_name()?)
    }

    fn array_of(&self, component: ClassId) -> Option<ClassId> {
        self.class_ids().find(|&array| self.component(array) == Some(component))
    }

    fn primitive_array(&self, element: Element) -> ClassId {
        self.class_ids().find(|&array| self.element_of(array) == Some(element)).expect("every primitive has an array")
    }

    fn instance_holder(&self, field: FieldId) -> Option<ClassId> {
        let field = &self.fields[field.as_u32() as usize];
        if field.member.access.is_static() { None } else { Some(field.holder) }
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        ObjectId::from_u32(BOX_CACHE + 1 + class.as_u32())
    }

    fn payload(&self, _: ClassId) -> Option<davit_ir::environment::Payload> {
        None
    }

    fn exception_class(&self, fault: davit_ir::op::Fault) -> Option<ClassId> {
        self.class_named(fault.exception().into())
    }

    fn cloned_fields(&self, _: ClassId) -> Option<Vec<FieldInfo>> {
        None
    }

    fn select(&self, receiver: ClassId, target: &CallTarget) -> Option<MethodId> {
        let named = self.method_data(target.method).member;
        self.find_method(receiver, named.name, named.descriptor)
    }

    fn assume_unique_target(&self, bound: ClassId, target: &CallTarget) -> Option<MethodId> {
        let only = self.select(bound, target)?;
        if self.class_ids().any(|class| self.is_subtype(class, bound) && self.select(class, target) != Some(only)) {
            return None;
        }
        self.has_assumptions.set(true);
        Some(only)
    }

    fn assume_no_subclass(&self, class: ClassId) -> bool {
        if self.class_ids().any(|other| other != class && self.is_subtype(other, class)) {
            return false;
        }
        self.has_assumptions.set(true);
        true
    }

    fn has_assumptions(&self) -> bool {
        self.has_assumptions.get()
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        let name = if object.as_u32() == BOX_CACHE { "[Ljava/lang/Integer;" } else { "java/lang/Class" };
        self.class_named(name.into()).expect("the program has the class")
    }

    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId> {
        self.class_ids().find(|&class| self.mirror(class) == object)
    }

    fn array_length(&self, array: ObjectId) -> Option<i32> {
        (array.as_u32() == BOX_CACHE).then_some(CACHED_BOXES)
    }

    fn constant_field(&self, _: ObjectId, _: FieldId) -> Option<Constant> {
        None
    }

    fn constant_element(&self, _: ObjectId, _: i32) -> Option<Constant> {
        None
    }

    fn constant_answer(&self, _: LeafId, _: &[ObjectId]) -> Option<i32> {
        None
    }

    fn known_field(&self, field: KnownField) -> FieldInfo {
        assert!(matches!(field, KnownField::IntegerValue), "the mock has no {field:?}");
        self.find_field("java/lang/Integer".into(), "value".into()).expect("the program has Integer")
    }

    fn box_cache(&self, kind: Kind) -> Option<ObjectId> {
        (kind == Kind::Int).then_some(ObjectId::from_u32(BOX_CACHE))
    }

    fn handle_target(&self, _: ObjectId) -> Option<MethodId> {
        None
    }

    fn member_target(&self, _: ObjectId) -> Option<CallTarget> {
        None
    }
}
