//! Finding modules, and widening what they read, export and provide, which the JDK's own code does.

use davit_jdk::{Ref, loader_of};
use davit_loader::Symbol;
use davit_runtime::known::{self, KnownClass, KnownField, KnownMethod};
use davit_runtime::{Handle, Mutator, Reference, Thrown, Value, call, exception, strings, throwables, vm};

use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::parameters::{Arguments, Class, Out, Parameter};

static MODULE: KnownClass = KnownClass::new("java/lang/Module");
static NAME: KnownField<Reference> = MODULE.field("name");
static MODULES: KnownClass = KnownClass::new("jdk/internal/module/Modules");
static ADD_READS: KnownMethod = MODULES.method("addReads", "(Ljava/lang/Module;Ljava/lang/Module;)V");
static ADD_EXPORTS: KnownMethod =
    MODULES.method("addExports", "(Ljava/lang/Module;Ljava/lang/String;Ljava/lang/Module;)V");
static ADD_OPENS: KnownMethod = MODULES.method("addOpens", "(Ljava/lang/Module;Ljava/lang/String;Ljava/lang/Module;)V");
static ADD_USES: KnownMethod = MODULES.method("addUses", "(Ljava/lang/Module;Ljava/lang/Class;)V");
static ADD_PROVIDES: KnownMethod =
    MODULES.method("addProvides", "(Ljava/lang/Module;Ljava/lang/Class;Ljava/lang/Class;)V");

/// A `java.lang.Module`.
pub struct Module<'s>(Handle<'s>);

impl<'s> Parameter<'s> for Module<'s> {
    fn take(thread: &Mutator<'s>, arguments: &'s Arguments, index: usize) -> Result<Self> {
        let object = arguments.object(thread, index).ok_or(Error::NullPointer)?;
        require(MODULE.is_instance(thread.get(object)), Error::InvalidModule).map(|()| Self(object))
    }
}

pub fn all<'s>(thread: &mut Mutator<'s>, _: &Environment, count: Out<i32>, result: Out<'s, *mut Ref>) -> Result {
    let modules = vm().classes.all_loaders().into_iter().flat_map(|loader| loader.modules());
    result.set_objects(count, &modules.filter_map(|module| thread.root_handle(&module.object)).collect::<Vec<_>>())
}

/// The named module that has a package of this loader, or null.
pub fn of_package<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    loader: Option<Handle<'s>>,
    package: Symbol,
    result: Out<'s, Ref>,
) -> Result {
    require(thread.get_nullable(loader).is_none_or(|it| known::loader::CLASS.is_instance(it)), Error::IllegalArgument)?;
    let module = loader_of(thread, loader).package(package).map(|package| package.module);
    result
        .set_object(module.filter(|module| module.name.is_some()).and_then(|module| thread.root_handle(&module.object)))
}

pub fn is_modifiable(_: &mut Mutator, _: &Environment, _: Module, result: Out<bool>) -> Result {
    result.set(true)
}

/// An unnamed module has all that could be added to it.
fn widen(thread: &mut Mutator, method: &KnownMethod, module: Module, rest: &[Value]) -> Result {
    if thread.get(module.0).reference(&NAME).is_none() {
        return Ok(());
    }
    call(thread, method, &[&[module.0.into()], rest].concat()).map(drop).map_err(|Thrown| {
        if exception::is_pending(thread, throwables::ILLEGAL_ARGUMENT) {
            Error::IllegalArgument
        } else {
            Error::Internal
        }
    })
}

pub fn add_reads(thread: &mut Mutator, _: &Environment, module: Module, other: Module) -> Result {
    widen(thread, &ADD_READS, module, &[other.0.into()])
}

pub fn add_package<const OPENS: bool>(
    thread: &mut Mutator,
    _: &Environment,
    module: Module,
    package: Symbol,
    other: Module,
) -> Result {
    let package = strings::from_symbol(thread, package)?;
    widen(thread, if OPENS { &ADD_OPENS } else { &ADD_EXPORTS }, module, &[package.into(), other.0.into()])
}

fn class_argument<'s>(thread: &Mutator<'s>, class: Option<Handle<'s>>) -> Result<Value<'s>> {
    require(class.is_some(), Error::NullPointer)?;
    Ok(Class::of(thread, class)?.mirror.into())
}

pub fn add_uses<'s>(thread: &mut Mutator<'s>, _: &Environment, module: Module, service: Option<Handle<'s>>) -> Result {
    let service = class_argument(thread, service)?;
    widen(thread, &ADD_USES, module, &[service])
}

pub fn add_provides<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    module: Module,
    service: Option<Handle<'s>>,
    provider: Option<Handle<'s>>,
) -> Result {
    let classes = [class_argument(thread, service)?, class_argument(thread, provider)?];
    widen(thread, &ADD_PROVIDES, module, &classes)
}
