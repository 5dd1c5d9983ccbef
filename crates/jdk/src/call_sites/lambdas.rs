//! Lambdas and method references. To reflection and serialization their classes look like those of `LambdaMetafactory`.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use davit_classfile::bytecode::{Element, opcode};
use davit_classfile::{AccessFlags, Constant, MemberRef, MethodDescriptor, ReferenceKind};
use davit_loader::{Annotations, KlassRef, Symbol};
use davit_runtime::release::UNNUMBERED_LAMBDAS;
use davit_runtime::{Invoker, Mutator, Result, construct, initialize, load_boot_class, resolve};

use super::assembler::{ClassBuilder, Code, Local, OBJECT, descriptor};
use super::conversions::{Signature, Type, box_of};
use super::{ADAPTER, Site, invoker};
use crate::invoke::check_resolves;

/// The flags of `altMetafactory`.
const SERIALIZABLE: i32 = 1;
const BRIDGES: i32 = 4;

/// The method that a lambda calls.
struct Implementation<'a> {
    kind: ReferenceKind,
    member: MemberRef<'a>,
    /// The class that the reference names.
    class: KlassRef,
    /// With the receiver first, and for a constructor its class as the result.
    parameters: Vec<Type<'a>>,
    result: Option<Type<'a>>,
}

struct Lambda<'a> {
    site: &'a Site<'a>,
    /// It takes the captured values, and gives the interface.
    factory: Signature<'a>,
    /// The interface's method, as it is declared.
    erased: Signature<'a>,
    /// The same, as this lambda is to be used.
    instantiated: Signature<'a>,
    implementation: Implementation<'a>,
    is_serializable: bool,
}

pub fn link<'s>(thread: &mut Mutator<'s>, site: &Site, is_alternative: bool) -> Result<Option<Invoker<'s>>> {
    static LAMBDAS: AtomicU32 = AtomicU32::new(0);
    let Some(lambda) =
        Lambda::resolve(thread, site, is_alternative)?.filter(|it| it.is_valid() && !it.runs_initializer())
    else {
        return Ok(None);
    };
    let number =
        if UNNUMBERED_LAMBDAS.holds() { String::new() } else { format!("${}", LAMBDAS.fetch_add(1, Relaxed) + 1) };
    let name = [site.caller.holder.name().0, b"$$Lambda", number.as_bytes()].concat();
    let Some(class) = site.define_nestmate(thread, lambda.class(), &name)? else { return Ok(None) };
    initialize(thread, class)?;
    // A lambda that captures nothing is one object.
    let appendix = lambda.factory.parameters.is_empty().then(|| construct(thread, class, "()V", &[])).transpose()?;
    Ok(Some(Invoker { appendix, ..invoker(class) }))
}

/// Whether the lambda is serializable, if it has neither marker interfaces nor bridges.
fn plain_options(site: &Site, is_alternative: bool) -> Option<bool> {
    match (is_alternative, site.arguments.len(), site.argument(3), site.argument(4)) {
        (false, 3, ..) => Some(false),
        (true, 5, Some(Constant::Integer(flags)), Some(Constant::Integer(0))) if flags == SERIALIZABLE | BRIDGES => {
            Some(true)
        }
        _ => None,
    }
}

impl<'a> Implementation<'a> {
    fn resolve(thread: &mut Mutator, site: &'a Site, kind: ReferenceKind, index: u16) -> Result<Option<Self>> {
        let (caller, Some(member), Some(invoke)) = (site.caller, site.caller.pool().member(index), kind.invoke_kind())
        else {
            return Ok(None);
        };
        check_resolves(thread, caller, kind, index)?;
        let class = resolve::class(thread, caller, member.class_index)?;
        let Signature { mut parameters, mut result, .. } =
            site.resolve_all(thread, MethodDescriptor(member.descriptor))?;
        let Some(method) = caller.resolved_call(index, invoke).map(|call| call.method()) else { return Ok(None) };
        let is_callable_by_nestmate = match kind {
            ReferenceKind::InvokeSpecial => {
                method.access.is_private() && class == caller.holder && method.holder == class
            }
            ReferenceKind::NewInvokeSpecial => !class.access.is_abstract(),
            _ => true,
        };
        let needs_handle = method.access.is_protected() && method.holder.package != caller.holder.package
            || method.annotations.contains(Annotations::CALLER_SENSITIVE)
            || class.polymorphic_method(member.name).is_some();
        // The JDK names the declaring class of a static method.
        let is_inherited_static = method.access.is_static() && method.holder != class;
        if !is_callable_by_nestmate || needs_handle || is_inherited_static || class.is_array() {
            return Ok(None);
        }
        // Only its class is ever looked at.
        let own = Type { descriptor: davit_classfile::FieldType("L;".into()), class: Some(class) };
        match kind {
            ReferenceKind::InvokeStatic => {}
            ReferenceKind::NewInvokeSpecial => result = Some(own),
            _ => parameters.insert(0, own),
        }
        Ok(Some(Self { kind, member, class, parameters, result }))
    }

    fn has_receiver(&self) -> bool {
        !matches!(self.kind, ReferenceKind::InvokeStatic | ReferenceKind::NewInvokeSpecial)
    }

    fn call(&self, code: &mut Code) {
        let opcode = match self.kind {
            ReferenceKind::InvokeStatic => opcode::INVOKESTATIC,
            ReferenceKind::NewInvokeSpecial => opcode::INVOKESPECIAL,
            _ if self.class.is_interface() => opcode::INVOKEINTERFACE,
            _ => opcode::INVOKEVIRTUAL,
        };
        code.invoke(opcode, self.class.is_interface(), self.member.class, self.member.name, self.member.descriptor);
    }
}

fn field_name(index: usize) -> String {
    format!("arg${}", index + 1)
}

impl<'a> Lambda<'a> {
    /// Loads what the bootstrap method would be given, in the same order.
    fn resolve(thread: &mut Mutator, site: &'a Site<'a>, is_alternative: bool) -> Result<Option<Self>> {
        use Constant::{MethodHandle, MethodType};
        let (
            [Some(MethodType(erased)), Some(MethodHandle { kind, member_index }), Some(MethodType(instantiated))],
            Some(is_serializable),
        ) = ([0, 1, 2].map(|position| site.argument(position)), plain_options(site, is_alternative))
        else {
            return Ok(None);
        };
        let factory = site.resolve_all(thread, site.descriptor)?;
        let erased = site.resolve_all(thread, MethodDescriptor(erased))?;
        let Some(implementation) = Implementation::resolve(thread, site, kind, member_index)? else { return Ok(None) };
        let instantiated = site.resolve_all(thread, MethodDescriptor(instantiated))?;
        // What a box can be assigned to is known once its class is loaded.
        let sources = instantiated.parameters.iter().chain(&instantiated.result).chain(&implementation.result);
        for primitive in sources.filter(|source| source.class.is_none()) {
            load_boot_class(thread, box_of(primitive.descriptor.element()))?;
        }
        Ok(Some(Self { site, factory, erased, instantiated, implementation, is_serializable }))
    }

    fn interface(&self) -> Option<KlassRef> {
        self.factory.result?.class.filter(|class| class.is_interface())
    }

    fn extends_serializable(&self) -> bool {
        let is_it = |class: &KlassRef| class.name() == "java/io/Serializable";
        self.interface().is_some_and(|interface| is_it(&interface) || interface.all_interfaces.iter().any(is_it))
    }

    /// Whether it meets the linkage invariants of `LambdaMetafactory`, and needs nothing that [`Self::class`] lacks.
    /// Whether initializing its class initializes an interface. If that fails, the JDK has its own error for it.
    fn runs_initializer(&self) -> bool {
        let has_default =
            |interface: &KlassRef| interface.methods().any(|it| !it.access.is_static() && !it.access.is_abstract());
        let waits = |interface: &KlassRef| {
            !interface.is_initialized()
                && interface.declared_method("<clinit>", "()V").is_some()
                && has_default(interface)
        };
        let interface = self.factory.result.and_then(|result| result.class);
        interface.is_some_and(|interface| waits(&interface) || interface.all_interfaces.iter().any(waits))
    }

    fn is_valid(&self) -> bool {
        let Self { factory, erased, instantiated, implementation, .. } = self;
        let (captured, passed) = (&factory.parameters, &instantiated.parameters);
        if implementation.parameters.len() != captured.len() + passed.len() || erased.parameters.len() != passed.len() {
            return false;
        }
        let fits = |(position, (given, wanted)): (usize, (&Type, &Type))| match position {
            0 if implementation.has_receiver() => given.class.is_some() && given.is_assignable_to(*wanted),
            _ if position < captured.len() => given.descriptor.0 == wanted.descriptor.0,
            _ => given.is_adaptable_to(*wanted, false),
        };
        let result_fits = match (implementation.result, instantiated.result, erased.result) {
            (_, None, None) => true,
            (Some(given), Some(wanted), Some(declared)) => {
                given.is_adaptable_to(wanted, true)
                    && wanted.is_assignable_to(declared)
                    && given.is_adaptable_to(declared, true)
            }
            _ => false,
        };
        let is_serialized_plainly = match self.is_serializable {
            true => implementation.kind == ReferenceKind::InvokeStatic,
            false => !self.extends_serializable(),
        };
        self.interface().is_some()
            && !self.site.name.starts_with(b"<")
            && captured.iter().chain(passed).zip(&implementation.parameters).enumerate().all(fits)
            && passed.iter().zip(&erased.parameters).all(|(passed, declared)| passed.is_assignable_to(*declared))
            && result_fits
            && is_serialized_plainly
    }

    fn class(&self) -> ClassBuilder {
        let (name, interface) = (self.site.class_name("Lambda"), self.interface().expect("the lambda is valid"));
        let marker =
            (self.is_serializable && !self.extends_serializable()).then(|| Symbol::from("java/io/Serializable"));
        let mut class = ClassBuilder::new(&name, &[interface.name()].into_iter().chain(marker).collect::<Vec<_>>());
        for (index, captured) in self.factory.parameters.iter().enumerate() {
            class.add_field(AccessFlags::PRIVATE | AccessFlags::FINAL, field_name(index), captured.descriptor.0);
        }
        let constructor = descriptor(self.factory.parameters.iter().map(|captured| captured.descriptor.0.0), "V");
        class.add_method(AccessFlags::PRIVATE, "<init>", &constructor, |code| self.construct(code, &name));
        class.add_method(AccessFlags::PUBLIC, self.site.name, self.erased.descriptor.0, |code| {
            self.forward(code, &name)
        });
        if self.is_serializable {
            let access = AccessFlags::PRIVATE | AccessFlags::FINAL;
            class.add_method(access, "writeReplace", "()Ljava/lang/Object;", |code| {
                self.serialize(code, &name, interface)
            });
        }
        let (access, result) = (AccessFlags::PRIVATE | AccessFlags::STATIC, self.site.descriptor.result());
        if self.factory.parameters.is_empty() {
            class.add_method(access, ADAPTER, "(Ljava/lang/Object;)Ljava/lang/Object;", |code| {
                code.load(Local::THIS);
                code.give_back(result);
            });
        } else {
            class.add_method(access, ADAPTER, self.site.descriptor.0, |code| {
                code.with_class(opcode::NEW, &name);
                code.op(opcode::DUP);
                Local::parameters(self.site.descriptor, 0).into_iter().for_each(|captured| code.load(captured));
                code.call(opcode::INVOKESPECIAL, &name, "<init>", &constructor);
                code.give_back(result);
            });
        }
        class
    }

    fn construct(&self, code: &mut Code, class: &[u8]) {
        code.load(Local::THIS);
        code.call(opcode::INVOKESPECIAL, OBJECT, "<init>", "()V");
        for (index, local) in Local::parameters(self.site.descriptor, 1).into_iter().enumerate() {
            code.load(Local::THIS);
            code.load(local);
            code.field(opcode::PUTFIELD, class, field_name(index), self.factory.parameters[index].descriptor.0);
        }
        code.give_back(None);
    }

    fn load_captured(&self, code: &mut Code, class: &[u8], index: usize) {
        code.load(Local::THIS);
        code.field(opcode::GETFIELD, class, field_name(index), self.factory.parameters[index].descriptor.0);
    }

    fn forward(&self, code: &mut Code, class: &[u8]) {
        let Self { erased, instantiated, implementation, .. } = self;
        if implementation.kind == ReferenceKind::NewInvokeSpecial {
            code.with_class(opcode::NEW, implementation.member.class);
            code.op(opcode::DUP);
        }
        let captured = self.factory.parameters.len();
        (0..captured).for_each(|index| self.load_captured(code, class, index));
        for (index, local) in Local::parameters(erased.descriptor, 1).into_iter().enumerate() {
            let (passed, wanted) = (instantiated.parameters[index], implementation.parameters[captured + index]);
            code.load(local);
            code.convert(erased.parameters[index], passed);
            if !passed.is_assignable_to(wanted) {
                code.convert(passed, wanted);
            }
        }
        implementation.call(code);
        if let Some((given, declared)) = implementation.result.zip(erased.result) {
            code.convert(given, declared);
        }
        code.give_back(erased.descriptor.result());
    }

    fn serialize(&self, code: &mut Code, class: &[u8], interface: KlassRef) {
        const SERIALIZED: &str = "java/lang/invoke/SerializedLambda";
        const CONSTRUCTOR: &str = "(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;ILjava/lang/String;\
            Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;[Ljava/lang/Object;)V";
        let Implementation { kind, member, .. } = self.implementation;
        code.with_class(opcode::NEW, SERIALIZED);
        code.op(opcode::DUP);
        code.with_class(opcode::LDC_W, self.site.caller.holder.name());
        [interface.name(), self.site.name, self.erased.descriptor.0].into_iter().for_each(|text| code.string(text));
        code.int(kind as i16);
        [member.class, member.name, member.descriptor, self.instantiated.descriptor.0]
            .into_iter()
            .for_each(|text| code.string(text));
        code.int(self.factory.parameters.len() as i16);
        code.with_class(opcode::ANEWARRAY, OBJECT);
        for (index, captured) in self.factory.parameters.iter().enumerate() {
            code.op(opcode::DUP);
            code.int(index as i16);
            self.load_captured(code, class, index);
            if captured.descriptor.element() != Element::Reference {
                code.box_value(captured.descriptor.element());
            }
            code.op(opcode::AASTORE);
        }
        code.call(opcode::INVOKESPECIAL, SERIALIZED, "<init>", CONSTRUCTOR);
        code.op(opcode::ARETURN);
    }
}
