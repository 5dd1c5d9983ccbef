//! `java.lang.instrument.Instrumentation`. Classes can be changed as they are loaded, but not afterwards.

use std::sync::atomic::Ordering::Relaxed;

use davit_loader::KlassRef;
use davit_runtime::native::{NativeCall, Parameter, Unused};
use davit_runtime::{Handle, Mutator, Result, construction, known, mirror, strings, throw, throwables, vm};

use crate::agents;
use crate::classes::loaders::loader_of;
use crate::classes::transformers::{self, Agent};
use crate::jni::platform_string;

natives! {
    "sun/instrument/InstrumentationImpl" {
        "jarFile(J)Ljava/lang/String;" =>
            |thread: &mut Mutator<'s>, _: Unused, agent: &Agent| platform_string(thread, agent.jar.as_os_str()),
        "isModifiableClass0(JLjava/lang/Class;)Z" => |_: &mut Mutator| false,
        "isRetransformClassesSupported0(J)Z" => |_: &mut Mutator, _: Unused, agent: &Agent| agent.may_retransform,
        "setHasTransformers(JZ)V" => set_has_transformers::<0>,
        "setHasRetransformableTransformers(JZ)V" => set_has_transformers::<1>,
        "retransformClasses0(J[Ljava/lang/Class;)V" => retransform,
        "getAllLoadedClasses0(J)[Ljava/lang/Class;" => |thread: &mut Mutator<'s>| classes_where(thread, |_| true),
        "getInitiatedClasses0(JLjava/lang/ClassLoader;)[Ljava/lang/Class;" => initiated_classes,
        "getObjectSize0(JLjava/lang/Object;)J" =>
            |thread: &mut Mutator, _: Unused, _: Unused, object| thread.get(object).size() as i64,
        "appendToClassLoaderSearch0(JLjava/lang/String;Z)V" => append_to_search,
        "loadAgent0(Ljava/lang/String;)V" => load_agent,
    }
}

impl<'s> Parameter<'s> for &'static Agent {
    fn take(thread: &mut Mutator<'s>, call: NativeCall<'s>, index: usize) -> Result<Self> {
        let agent = transformers::all().find(|&agent| std::ptr::from_ref(agent) as u64 == call.word(index));
        agent.ok_or_else(|| throw(thread, throwables::ILLEGAL_ARGUMENT, "no such agent"))
    }
}

fn set_has_transformers<const KIND: usize>(_: &mut Mutator, _: Unused, agent: &Agent, has_any: bool) {
    agent.has_transformers[KIND].store(has_any, Relaxed);
}

fn retransform(thread: &mut Mutator) -> Result<()> {
    Err(throw(thread, throwables::UNSUPPORTED_OPERATION, "Davit cannot change a class once it is loaded"))
}

fn classes_where<'s>(thread: &mut Mutator<'s>, is_wanted: impl Fn(KlassRef) -> bool) -> Result<Handle<'s>> {
    let mut classes = vm().classes.classes();
    classes.retain(|&class| is_wanted(class));
    // Making the missing mirrors may collect.
    for &class in &classes {
        thread.keep_loaded(class);
    }
    construction::new_array_from(thread, known::class::CLASS.get(), classes, mirror::of)
}

fn initiated_classes<'s>(thread: &mut Mutator<'s>, _: Unused, _: Unused, loader: Option<Handle>) -> Result<Handle<'s>> {
    let loader = loader_of(thread, loader);
    classes_where(thread, |class| {
        let element = class.innermost();
        element.is_array() || loader.loaded_class(element.name()) == Some(element)
    })
}

fn append_to_search(thread: &mut Mutator, _: Unused, _: Unused, jar: Handle, is_for_boot: bool) -> Result<()> {
    if is_for_boot {
        vm().classes.append_to_boot_class_path(strings::to_text(thread.get(jar)).into());
        return Ok(());
    }
    agents::append_to_class_path(thread, jar)
}

fn load_agent(thread: &mut Mutator, jar: Handle) -> Result<()> {
    let jar = strings::to_text(thread.get(jar));
    agents::start_launcher_agent(thread, jar.as_ref())
}
