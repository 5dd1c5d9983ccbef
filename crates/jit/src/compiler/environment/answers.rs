//! The [`Environment`] itself.

use std::rc::Rc;

use davit_classfile::FieldType;
use davit_intrinsics as intrinsics;
use davit_ir::environment::{
    Body, CallTarget, ClassInfo, Dispatch, FieldInfo, KnownField, MethodInfo, Payload, StackEffect,
};
use davit_ir::op::{Constant, Fault, Reason, basic_type};
use davit_ir::{ClassId, Element, Environment, FieldId, Kind, LeafId, MethodId, ObjectId, SiteId};
use davit_layout::klass::Shape;
use davit_loader::{InterfaceCall, KlassRef};
use davit_runtime::{Result, known, method_handles, mirror, vm};

use super::Compilation;
use crate::code::assumptions::{Assumption, instantiable};
use crate::code::effects;
use crate::code::names::Decision;
use crate::code::sites::{Site, instruction_at};
use crate::options::Tier;
use crate::policy::policy;
use crate::report::log;

/// Larger instances come from the runtime, so that none can outgrow a fresh allocation buffer.
const LARGE_INSTANCE: u32 = 2048;

fn is_final(class: KlassRef) -> bool {
    class.innermost().access.is_final()
}

fn boot_class(name: &str) -> Option<KlassRef> {
    vm().classes.boot_loader().loaded_class(name)
}

impl Compilation<'_, '_> {
    /// The field, if its class is loaded.
    pub fn find_known_field(&self, field: KnownField) -> Option<FieldInfo> {
        let (class, name) = match field {
            KnownField::HandleForm => (method_handles::METHOD_HANDLE.loaded(), "form"),
            KnownField::FormEntry => (method_handles::LAMBDA_FORM.loaded(), "vmentry"),
            KnownField::MemberMethod => (method_handles::MEMBER_NAME.loaded(), "method"),
            KnownField::MethodTarget => (method_handles::RESOLVED_METHOD_NAME.loaded(), "vmtarget"),
            KnownField::IntegerValue => (boot_class("java/lang/Integer"), "value"),
            KnownField::LongValue => (boot_class("java/lang/Long"), "value"),
            KnownField::Referent => (known::reference::CLASS.loaded(), "referent"),
            KnownField::Discovered => (known::reference::CLASS.loaded(), "discovered"),
            KnownField::MirroredKlass => (known::class::CLASS.loaded(), "klass"),
            KnownField::MirrorModifiers => (known::class::CLASS.loaded(), "vm_modifiers"),
            KnownField::MirrorComponent => (known::class::CLASS.loaded(), "componentType"),
        };
        Some(self.describe_field(class?.fields().find(|field| field.name() == name)?))
    }
}

impl Environment for Compilation<'_, '_> {
    fn method(&self, method: MethodId) -> Rc<MethodInfo> {
        self.infos.borrow_mut()[method]
            .get_or_insert_with(|| Rc::new(self.describe_method(self.methods.get(method))))
            .clone()
    }

    fn body(&self, method: MethodId) -> Rc<Body> {
        self.bodies.borrow_mut()[method]
            .get_or_insert_with(|| Rc::new(self.copy_body(self.methods.get(method))))
            .clone()
    }

    fn method_name(&self, method: MethodId) -> String {
        self.methods.get(method).to_string()
    }

    fn source_line(&self, method: MethodId, bci: u32) -> Option<u32> {
        self.methods.get(method).line_at(bci).map(u32::from)
    }

    fn optimized_size(&self, method: MethodId) -> Option<u32> {
        let records = policy().records.lock();
        let code = records.get(self.methods.get(method))?.best(None)?;
        (code.request.tier == Tier::Optimized).then_some(code.nodes)
    }

    fn keeps_failing(&self, method: MethodId, bci: u32, reason: Reason) -> bool {
        policy().records.lock().get(self.methods.get(method)).is_some_and(|record| record.keeps_failing(bci, reason))
    }

    fn profiled_class(&self, cell: u32) -> Option<ClassId> {
        self.in_vm(|thread| self.class_in_cell(thread, cell).inspect(|&class| thread.keep_loaded(class)))
            .map(|class| self.classes.id(class))
    }

    fn report_inlining(&self, depth: usize, bci: u32, callee: MethodId, verdict: Result<&'static str, &'static str>) {
        if self.optimizes() {
            log::inlining(depth, bci, self.methods.get(callee), verdict.unwrap_or_else(|refusal| refusal));
        }
        self.decisions.borrow_mut().push(Decision { depth, bci, callee, verdict });
    }

    fn class_at(&self, method: MethodId, index: u16) -> Option<ClassId> {
        Some(self.classes.id(self.methods.get(method).revision().resolved_class(index)?))
    }

    fn constant_at(&self, method: MethodId, index: u16) -> Option<Constant> {
        self.pool_constant(self.methods.get(method).revision(), index)
    }

    fn field_at(&self, method: MethodId, bci: u32) -> Option<FieldInfo> {
        let method = self.methods.get(method);
        let (index, access) = davit_loader::FieldAccess::of(instruction_at(&method, bci))?;
        Some(self.describe_field(method.resolved_field(index, access)?))
    }

    fn call_at(&self, method: MethodId, bci: u32) -> Option<CallTarget> {
        self.linked_call(self.methods.get(method), bci)
    }

    fn stack_effect(&self, method: MethodId, bci: u32) -> StackEffect {
        effects::stack_effect(self.methods.get(method), bci)
    }

    fn site(&self, method: MethodId, bci: u32, profiles: bool) -> SiteId {
        self.sites.borrow_mut().push(Site::new(self.methods.get(method), bci, profiles))
    }

    fn class(&self, class: ClassId) -> ClassInfo {
        let class = self.classes.get(class);
        let header = &class.header;
        let is_concrete = !class.access.is_abstract() && !class.is_interface() && header.shape != Shape::Mirror;
        ClassInfo {
            is_interface: class.is_interface(),
            is_final: is_final(class),
            is_plain: is_concrete && header.instance_size <= LARGE_INSTANCE,
            has_finalizer: header.has_finalizer,
            is_replaceable: header.shape == Shape::Instance || class.is_array(),
            is_root: class.superclass.is_none(),
            instance_size: header.instance_size,
            display_index: header.display_index,
            element: FieldType(class.name()).component().filter(|_| class.is_array()).map(FieldType::element),
        }
    }

    fn is_initialized(&self, class: ClassId) -> bool {
        self.classes.get(class).is_initialized()
    }

    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool {
        self.classes.get(class).is_subtype_of(self.classes.get(of))
    }

    fn component(&self, array: ClassId) -> Option<ClassId> {
        Some(self.classes.id(self.classes.get(array).component?))
    }

    fn array_of(&self, component: ClassId) -> Option<ClassId> {
        Some(self.classes.id(self.classes.get(component).array_type()?))
    }

    fn primitive_array(&self, element: Element) -> ClassId {
        self.classes.id(vm().classes.primitive_array(basic_type(element)))
    }

    fn instance_holder(&self, field: FieldId) -> Option<ClassId> {
        let field = self.fields.get(field);
        (!field.access.is_static()).then(|| self.classes.id(field.holder))
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        *self.mirrors.borrow_mut()[class].get_or_insert_with(|| self.mirror_of(self.classes.get(class)))
    }

    fn payload(&self, class: ClassId) -> Option<Payload> {
        self.payload_of(self.classes.get(class))
    }

    fn exception_class(&self, fault: Fault) -> Option<ClassId> {
        boot_class(fault.exception()).filter(|class| class.is_initialized()).map(|class| self.classes.id(class))
    }

    fn cloned_fields(&self, id: ClassId) -> Option<Vec<FieldInfo>> {
        let (class, info) = (self.classes.get(id), self.class(id));
        let is_cloneable = class.is_subtype_of(boot_class("java/lang/Cloneable")?);
        let fields = class.ancestry().flat_map(|holder| holder.fields()).filter(|field| !field.access.is_static());
        (is_cloneable && info.is_plain && info.is_replaceable && !info.has_finalizer)
            .then(|| fields.map(|field| self.describe_field(field)).collect())
    }

    fn select(&self, receiver: ClassId, target: &CallTarget) -> Option<MethodId> {
        let (receiver, class, method) =
            (self.classes.get(receiver), self.classes.get(target.class), self.methods.get(target.method));
        let selected = match target.dispatch {
            _ if !receiver.is_subtype_of(class) => return None,
            Dispatch::Direct => method,
            Dispatch::Virtual { index } => receiver.vtable()[index as usize],
            Dispatch::Interface => self.in_vm(|_| InterfaceCall::new(class, method).select(receiver).ok())?,
        };
        (!selected.access.is_abstract()).then(|| self.callee_id(selected))
    }

    fn assume_unique_target(&self, bound: ClassId, target: &CallTarget) -> Option<MethodId> {
        let class = self.classes.get(bound);
        let index = match target.dispatch {
            Dispatch::Virtual { index } => index,
            _ => {
                let inherited = self.methods.get(self.select(bound, target)?);
                if inherited.access.is_final() {
                    return Some(self.callee_id(inherited));
                }
                inherited.vtable_index().filter(|_| !inherited.holder.is_interface())?
            }
        };
        // Arrays are in no list of subtypes.
        if class.superclass.is_none() || class.is_array() {
            return None;
        }
        let unique = self.in_vm(|thread| {
            let mut classes = instantiable(class);
            let first = classes.next()??;
            let target = Some(first.vtable()[index as usize]).filter(|target| !target.access.is_abstract())?;
            let assumption = Assumption::UniqueTarget { bound: class, index, target };
            classes.all(|class| class.is_some_and(|class| assumption.admits(class))).then(|| {
                thread.keep_loaded(first);
                self.assume(assumption);
                target
            })
        });
        Some(self.callee_id(unique?))
    }

    fn assume_no_subclass(&self, class: ClassId) -> bool {
        let class = self.classes.get(class);
        let could_be_leaf =
            self.optimizes() && !class.access.is_abstract() && !class.is_interface() && class.superclass.is_some();
        let is_leaf = could_be_leaf && self.in_vm(|_| instantiable(class).all(|other| other == Some(class)));
        if is_leaf {
            self.assume(Assumption::NoSubclass(class));
        }
        is_leaf
    }

    fn has_assumptions(&self) -> bool {
        !self.assumptions.borrow().is_empty() || self.has_inlined() || self.is_provisional()
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        self.classes.id(self.object(object).class)
    }

    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId> {
        let object = Some(self.object(object)).filter(|object| object.class.header.shape == Shape::Mirror)?;
        Some(self.classes.id(self.in_vm(|thread| mirror::klass(thread.get(object.handle)))?))
    }

    fn array_length(&self, array: ObjectId) -> Option<i32> {
        self.length_of(array).filter(|_| self.may_reveal(self.object(array).is_public))
    }

    fn constant_field(&self, object: ObjectId, field: FieldId) -> Option<Constant> {
        let field = self.fields.get(field);
        self.reveal_field(object, field, self.field_value(object, field)?)
    }

    fn constant_element(&self, array: ObjectId, index: i32) -> Option<Constant> {
        self.reveal_element(array, self.element_value(array, index)?)
    }

    fn constant_answer(&self, leaf: LeafId, arguments: &[ObjectId]) -> Option<i32> {
        let leaf = Some(intrinsics::get(leaf.as_u32() as u16)).filter(|leaf| leaf.is_constant)?;
        let arguments: Vec<_> = arguments.iter().map(|&id| self.object(id)).collect();
        // A constant can reach a call that a failing type test guards.
        let are_mirrors = arguments.iter().all(|argument| argument.class.header.shape == Shape::Mirror);
        let answer = are_mirrors.then(|| {
            self.in_vm(|thread| {
                let words: Vec<_> = arguments.iter().map(|argument| thread.get(argument.handle).slot()).collect();
                // SAFETY: the words are current, and such a leaf takes a mirror for each argument.
                unsafe { (leaf.from_slots)(words.as_ptr()) }
            })
        });
        answer.filter(|&word| word != intrinsics::DECLINED).map(|word| word as i32)
    }

    fn known_field(&self, field: KnownField) -> FieldInfo {
        self.find_known_field(field).expect("a class is loaded before its intrinsics are called")
    }

    fn box_cache(&self, kind: Kind) -> Option<ObjectId> {
        let class =
            boot_class(if kind == Kind::Int { "java/lang/Integer$IntegerCache" } else { "java/lang/Long$LongCache" })?;
        let field = class.fields().find(|field| field.name() == "cache")?;
        let Constant::Object(cache) = self.field_value(self.mirror_of(class), field)? else { return None };
        self.make_public(cache);
        Some(cache)
    }

    fn handle_target(&self, handle: ObjectId) -> Option<MethodId> {
        let method = self.in_vm(|thread| {
            let handle = Some(thread.get(self.object(handle).handle))
                .filter(|&it| method_handles::METHOD_HANDLE.is_instance(it))?;
            let method = method_handles::method_of(
                handle.reference(&method_handles::FORM)?.reference(&method_handles::FORM_ENTRY)?,
            )?;
            thread.keep_loaded(method.holder);
            Some(method)
        });
        Some(self.callee_id(method?))
    }

    fn member_target(&self, member: ObjectId) -> Option<CallTarget> {
        let method = self.in_vm(|thread| {
            let member = Some(thread.get(self.object(member).handle))
                .filter(|&it| method_handles::MEMBER_NAME.is_instance(it))?;
            method_handles::method_of(member)
        })?;
        let call = if method.access.is_static() { davit_loader::Call::Direct(method) } else { method.virtual_call() };
        Some(self.plan(call, method.holder))
    }
}
