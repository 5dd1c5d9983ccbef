//! `Throwable`, `StackTraceElement` and `NullPointerException`.

use davit_loader::{MethodRef, Symbol};
use davit_runtime::known::{self, KnownClass, KnownField};
use davit_runtime::{
    Handle, Mutator, Reference, Result, allocation, backtrace, construction, initialize, mirror, strings, vm,
};

use super::null_message;

natives! {
    "java/lang/Throwable" {
        "fillInStackTrace(I)Ljava/lang/Throwable;" => fill_in_stack_trace,
    }
    "java/lang/StackTraceElement" {
        "initStackTraceElements([Ljava/lang/StackTraceElement;Ljava/lang/Throwable;)V" =>
            |thread: &mut Mutator, elements, exception: Handle| {
                let trace = thread.get(exception).reference(&known::throwable::BACKTRACE).map(|it| thread.handle(it));
                init_elements(thread, elements, trace)
            },
        "initStackTraceElements([Ljava/lang/StackTraceElement;Ljava/lang/Object;I)V" => init_elements,
    }
    "java/lang/NullPointerException" {
        "getExtendedNPEMessage()Ljava/lang/String;" => extended_message,
    }
}

pub(super) static ELEMENT: KnownClass = KnownClass::new("java/lang/StackTraceElement");
static CLASS: KnownField<Reference> = ELEMENT.field("declaringClassObject");
static CLASS_NAME: KnownField<Reference> = ELEMENT.field("declaringClass");
static METHOD_NAME: KnownField<Reference> = ELEMENT.field("methodName");
static FILE_NAME: KnownField<Reference> = ELEMENT.field("fileName");
static LOADER_NAME: KnownField<Reference> = ELEMENT.field("classLoaderName");
static MODULE_NAME: KnownField<Reference> = ELEMENT.field("moduleName");
static MODULE_VERSION: KnownField<Reference> = ELEMENT.field("moduleVersion");
static LINE: KnownField<i32> = ELEMENT.field("lineNumber");

static NAME_OF_LOADER: KnownField<Reference> = known::loader::CLASS.field("name");

const UNKNOWN_LINE: i32 = -1;
const NATIVE_LINE: i32 = -2;

fn fill_in_stack_trace<'s>(thread: &mut Mutator<'s>, this: Handle<'s>) -> Handle<'s> {
    backtrace::fill_in(thread, this);
    this
}

fn init_elements(thread: &mut Mutator, elements: Handle, trace: Option<Handle>) -> Result<()> {
    // SAFETY: the trace is an exception's, whether read above or passed by `Throwable` to this private native.
    let frames = unsafe { backtrace::frames_in(thread.get_nullable(trace)) };
    let frames: Vec<_> = frames.take(thread.get(elements).length()).collect();
    for (index, (method, bci)) in frames.into_iter().enumerate() {
        thread.scope(|thread| match thread.get(elements).element(index) {
            Some(element) => init_element(thread, thread.handle(element), method, bci),
            None => Ok(()),
        })?;
    }
    Ok(())
}

/// Describes a frame in a `StackTraceElement`.
pub(super) fn init_element(thread: &mut Mutator, element: Handle, method: MethodRef, bci: u32) -> Result<()> {
    let holder = method.holder;
    let class = mirror::of(thread, holder)?;
    let class_name = mirror::name(thread, class)?;
    let module = holder.module();
    let names = [
        (&METHOD_NAME, Some(method.name())),
        (&FILE_NAME, method.source_file()),
        (&MODULE_NAME, module.name.as_deref().map(Symbol::from)),
        (&MODULE_VERSION, module.descriptor().and_then(|descriptor| descriptor.version.as_deref()).map(Symbol::from)),
    ];
    for (field, name) in names {
        let name = name.map(|name| strings::intern_symbol(thread, name)).transpose()?;
        thread.get(element).set_reference(field, thread.get_nullable(name));
    }
    let (element, class) = (thread.get(element), thread.get(class));
    element.set_reference(&CLASS, Some(class));
    element.set_reference(&CLASS_NAME, Some(thread.get(class_name)));
    let loader = class.reference(&known::class::LOADER);
    element.set_reference(&LOADER_NAME, loader.and_then(|loader| loader.reference(&NAME_OF_LOADER)));
    let line = method.line_at(bci).map_or(UNKNOWN_LINE, i32::from);
    element.set(&LINE, if method.access.is_native() { NATIVE_LINE } else { line });
    Ok(())
}

/// A `StackTraceElement[]` for these frames, whose classes the caller keeps loaded.
pub(super) fn new_elements<'s>(thread: &mut Mutator<'s>, frames: &[(MethodRef, u32)]) -> Result<Handle<'s>> {
    initialize(thread, &ELEMENT)?;
    construction::new_array_from(thread, ELEMENT.get(), frames, |thread, &(method, bci)| {
        let element = allocation::new_instance(thread, ELEMENT.get())?;
        init_element(thread, element, method, bci).map(|()| element)
    })
}

fn extended_message<'s>(thread: &mut Mutator<'s>, this: Handle) -> Result<Option<Handle<'s>>> {
    let origin = backtrace::origin(thread.get(this))
        .filter(|_| vm().flags().manageable().show_code_details_in_exception_messages);
    let message = origin.and_then(|(method, bci)| null_message::describe(method, bci));
    message.map(|message| strings::new(thread, &message)).transpose()
}
