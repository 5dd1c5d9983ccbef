//! Links the call sites that `javac` makes for lambdas, string concatenation and records, without running their bootstrap methods.
//!
//! Those build method handles and spin classes in Java, which takes a short program a third of its time. The VM makes one hidden
//! class for the site instead, whose static method is the site's adapter. That is quicker than reading one from the cache, and
//! cannot go stale. Whatever is unusual or wrong is left to the bootstrap method, so errors are the JDK's own.
//!
//! It uses `types`, `classes` and `invoke`.

mod assembler;
mod concatenation;
mod conversions;
mod lambdas;
mod records;

use std::sync::LazyLock;

use davit_classfile::{Constant, ConstantPool, FieldType, MethodDescriptor, ReferenceKind};
use davit_loader::{Definition, Hidden, KlassRef, Origin, RevisionRef, Symbol, link_class, nest_host};
use davit_runtime::debugging::{Location, is_debuggable};
use davit_runtime::tool_interface::{self, Event};
use davit_runtime::{Invoker, Mutator, Result, exception, is_managed, known, loading, mirror, throwables, vm};

use self::assembler::ClassBuilder;
use self::conversions::{Signature, Type};
use crate::classes::definition::define;
use crate::types::TypeLookup;

/// The name of each adapter.
const ADAPTER: &str = "link$";

/// The properties by which the JDK's bootstrap methods are configured.
const PROPERTY_PREFIXES: [&str; 3] =
    ["jdk.internal.lambda.", "jdk.invoke.LambdaMetafactory.", "java.lang.invoke.stringConcat"];

/// An `invokedynamic` instruction, and what its entry says.
struct Site<'a> {
    at: Location,
    caller: RevisionRef,
    name: Symbol<'a>,
    descriptor: MethodDescriptor<'a>,
    /// The constants that the bootstrap method is given.
    arguments: Vec<u16>,
}

/// Gives `None` if the site is for its bootstrap method to link.
pub(crate) fn link<'s>(thread: &mut Mutator<'s>, at: Location, index: u16) -> Result<Option<Invoker<'s>>> {
    let caller = at.method.revision();
    let Some((site, bootstrap)) = Site::read(at, caller.pool(), index).filter(|_| !is_watched(thread)) else {
        return Ok(None);
    };
    // Every loader that delegates means the JDK's class by that name, but the loader is asked all the same.
    let class = davit_runtime::resolve::class(thread, caller, bootstrap.class_index)?;
    let method = class.declared_method(bootstrap.name, bootstrap.descriptor);
    if class.loader != vm().classes.boot_loader() || method.is_none() || class.is_redefined() || caller.holder.is_hidden
    {
        return Ok(None);
    }
    match (bootstrap.class.0, bootstrap.name.0) {
        (b"java/lang/invoke/LambdaMetafactory", b"metafactory") => lambdas::link(thread, &site, false),
        (b"java/lang/invoke/LambdaMetafactory", _) => lambdas::link(thread, &site, true),
        (b"java/lang/runtime/ObjectMethods", _) => records::link(thread, &site),
        // Its texts would pass for those of the JDK, which the cache may store.
        _ if caller.holder.is_generated() => Ok(None),
        _ => concatenation::link(thread, &site),
    }
}

/// Whether anything may want to see or change how the JDK links.
fn is_watched(thread: &Mutator) -> bool {
    static IS_CONFIGURED: LazyLock<bool> = LazyLock::new(|| {
        let mut names = vm().options.properties.iter().filter_map(|(name, _)| name.to_str());
        names.any(|name| PROPERTY_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
    });
    let factory = vm().classes.boot_loader().loaded_class("java/lang/invoke/InnerClassLambdaMetafactory");
    *IS_CONFIGURED
        || is_managed(thread)
        || is_debuggable()
        || vm().flags().show_hidden_frames
        || tool_interface::wanting(Event::ClassFileLoadHook).is_some()
        || factory.is_some_and(|factory| factory.is_redefined())
}

impl<'a> Site<'a> {
    /// The site and its bootstrap method, if that is one of those that are known here.
    fn read(at: Location, pool: &'a ConstantPool, index: u16) -> Option<(Self, davit_classfile::MemberRef<'a>)> {
        const KNOWN: [(&str, &str); 4] = [
            ("java/lang/invoke/LambdaMetafactory", "metafactory"),
            ("java/lang/invoke/LambdaMetafactory", "altMetafactory"),
            ("java/lang/invoke/StringConcatFactory", "makeConcatWithConstants"),
            ("java/lang/runtime/ObjectMethods", "bootstrap"),
        ];
        let (caller, Constant::InvokeDynamic { bootstrap, name, descriptor }) =
            (at.method.revision(), pool.get(index)?)
        else {
            return None;
        };
        let bootstrap = caller.attributes().bootstrap_methods(pool).nth(bootstrap.into())?;
        let Constant::MethodHandle { kind: ReferenceKind::InvokeStatic, member_index } =
            pool.get(bootstrap.handle_index)?
        else {
            return None;
        };
        let method = pool.member(member_index).filter(|it| it.kind == davit_classfile::MemberKind::Method)?;
        let arguments = bootstrap.arguments.iter().collect();
        let site = Self { at, caller, name, descriptor: MethodDescriptor(descriptor), arguments };
        KNOWN.iter().any(|&(class, name)| method.class == class && method.name == name).then_some((site, method))
    }

    fn argument(&self, position: usize) -> Option<Constant<'_>> {
        self.caller.pool().get(*self.arguments.get(position)?)
    }

    /// Loads a type as the site's `MethodType` would.
    fn resolve<'t>(&self, thread: &mut Mutator, descriptor: FieldType<'t>) -> Result<Type<'t>> {
        Ok(Type { descriptor, class: TypeLookup::Use(self.caller.holder).class(thread, descriptor)? })
    }

    fn resolve_all<'t>(&self, thread: &mut Mutator, descriptor: MethodDescriptor<'t>) -> Result<Signature<'t>> {
        let parameters =
            descriptor.parameters().map(|parameter| self.resolve(thread, parameter)).collect::<Result<_>>()?;
        let result = descriptor.result().map(|result| self.resolve(thread, result)).transpose()?;
        Ok(Signature { descriptor, parameters, result })
    }

    /// A name for the site's class in its file. No other site's has it, so the cache tells their classes apart.
    fn class_name(&self, role: &str) -> Vec<u8> {
        let suffix = format!("$${role}${}_{}", self.at.method.index(), self.at.bci);
        [self.caller.holder.name().0, suffix.as_bytes()].concat()
    }

    /// Defines and links a class in the caller's nest, unless it is refused.
    fn define_nestmate(&self, thread: &mut Mutator, class: ClassBuilder, name: &[u8]) -> Result<Option<KlassRef>> {
        let holder = self.caller.holder;
        let hidden = Hidden { nest_host: Some(loading(thread, |host| nest_host(host, holder))?), is_strong: true };
        define_beside(thread, holder, class, name, hidden)
    }
}

/// Defines and links a hidden class with the loader and the protection domain of `neighbour`, unless it is refused.
fn define_beside(
    thread: &mut Mutator,
    neighbour: KlassRef,
    class: ClassBuilder,
    name: &[u8],
    hidden: Hidden,
) -> Result<Option<KlassRef>> {
    let Some(bytes) = class.finish() else { return Ok(None) };
    let (loader, name, hidden) = (neighbour.loader, Some(Symbol(name)), Some(hidden));
    let definition = Definition { loader, name, bytes, initial: None, origin: Origin::CallSite, hidden };
    let domain =
        mirror::existing(thread, neighbour).and_then(|class| class.reference(&known::class::PROTECTION_DOMAIN));
    let domain = domain.map(|domain| thread.handle(domain));
    let linked = define(thread, definition, domain, None, neighbour).and_then(|class| {
        let class = mirror::klass(thread.get(class)).expect("a class was defined");
        loading(thread, |host| link_class(host, class)).map(|()| class)
    });
    if linked.is_err() && exception::is_pending(thread, throwables::LINKAGE) {
        thread.take_exception();
        return Ok(None);
    }
    linked.map(Some)
}

fn invoker<'s>(class: KlassRef) -> Invoker<'s> {
    Invoker { adapter: class.methods().find(|method| method.is_adapter()).expect("the class has one"), appendix: None }
}
