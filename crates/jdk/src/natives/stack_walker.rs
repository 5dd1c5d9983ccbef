//! `StackWalker`, which takes a thread's frames in batches while the call that began the walk is still on the stack.

use std::ops::ControlFlow;

use davit_loader::{Annotations, MethodRef};
use davit_runtime::known::{KnownClass, KnownField, KnownMethod};
use davit_runtime::native::Unused;
use davit_runtime::{
    Frame, Handle, Reference, Result, Thread, Value, call, implicit, method_handles, mirror, throwables, vm,
};

use super::{member_name, throwable};

natives! {
    "java/lang/StackStreamFactory" {
        "checkStackWalkModes()Z" => |_: &mut Thread| true,
    }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        "callStackWalk(JIII[Ljava/lang/Object;)Ljava/lang/Object;" => begin,
        "fetchStackFrames(JJII[Ljava/lang/Object;)I" => fetch,
    }
    "java/lang/StackTraceElement" {
        "initStackTraceElement(Ljava/lang/StackTraceElement;Ljava/lang/StackFrameInfo;)V" => init_element,
    }
}

static WALKER: KnownClass = KnownClass::new("java/lang/StackStreamFactory$AbstractStackWalker");
static CONSUME: KnownMethod = WALKER.method("doStackWalk", "(JIIII)Ljava/lang/Object;");
static FRAME_INFO: KnownClass = KnownClass::new("java/lang/StackFrameInfo");
static MEMBER: KnownField<Reference> = FRAME_INFO.field("memberName");
static BCI: KnownField<i32> = FRAME_INFO.field("bci");
static METHOD_ACCESSOR: KnownClass = KnownClass::new("jdk/internal/reflect/MethodAccessorImpl");
static CONSTRUCTOR_ACCESSOR: KnownClass = KnownClass::new("jdk/internal/reflect/ConstructorAccessorImpl");

// The bits of a walk's mode.
const CLASSES_ONLY: i64 = 0x2;
const FINDS_CALLER: i64 = 0x4;
const SHOWS_HIDDEN: i64 = 0x20;

/// Where a walk stands. Java code holds its address.
struct Walk {
    /// The frame of the call that began it.
    origin: *const Frame,
    /// How many frames from there down have been passed.
    position: usize,
}

fn is_in_subclass_of(method: MethodRef, class: &KnownClass) -> bool {
    class.loaded().is_some_and(|class| method.holder.is_subtype_of(class))
}

/// Whether a method only passes on a reflective call or a method handle's, so that checks of the caller skip it.
pub(crate) fn is_transparent(method: MethodRef) -> bool {
    method.intrinsic.is_some()
        || method.annotations.contains(Annotations::COMPILED_LAMBDA_FORM)
        || method.name == "invoke" && method.holder.name == "java/lang/reflect/Method"
        || is_in_subclass_of(method, &METHOD_ACCESSOR)
}

/// The nearest loader on the stack that is not one of the JDK's two, as deserialization wants it.
pub(super) fn latest_user_defined_loader(thread: &mut Thread) -> Option<Handle> {
    let is_reflective = |method| is_transparent(method) || is_in_subclass_of(method, &CONSTRUCTOR_ACCESSOR);
    let loader = thread.find_frame(|frame| {
        Some(frame.method.holder.loader).filter(|loader| !loader.kind.is_privileged() && !is_reflective(frame.method))
    });
    Handle::from_root(loader?.object())
}

fn begin(
    thread: &mut Thread,
    this: Handle,
    mode: i64,
    skip: i32,
    count: i32,
    start: i32,
    buffer: Handle,
) -> Result<Value> {
    let mut own_frames = 0;
    thread.find_frame(|frame| {
        let is_own = is_in_subclass_of(frame.method, &WALKER) || frame.method.holder.name == "java/lang/StackWalker";
        own_frames += usize::from(is_own);
        (!is_own).then_some(())
    });
    let mut walk = Walk { origin: thread.top_frame.get(), position: own_frames + skip as usize };
    let anchor = &raw mut walk as i64;
    let end = fetch(thread, Unused, mode, anchor, count, start, buffer)?;
    call(thread, &CONSUME, &[this.into(), anchor.into(), skip.into(), count.into(), start.into(), end.into()])
}

/// Describes up to `count` more frames in `buffer`, from `start` on, and returns the index after the last.
fn fetch(
    thread: &mut Thread,
    _: Unused,
    mode: i64,
    anchor: i64,
    count: i32,
    start: i32,
    buffer: Handle,
) -> Result<i32> {
    // SAFETY: the JDK passes back the address that `begin` gave it, on the same thread and before `begin` returns.
    let walk = unsafe { &mut *(anchor as *mut Walk) };
    let shows_hidden = vm().flags().show_hidden_frames || mode & (SHOWS_HIDDEN | FINDS_CALLER) == SHOWS_HIDDEN;
    let (mut batch, mut passed) = (Vec::new(), 0);
    thread.walk_frames_from(walk.origin, |frame| {
        if batch.len() == count as usize {
            return ControlFlow::Break(());
        }
        passed += 1;
        if passed > walk.position && (shows_hidden || !frame.method.is_hidden()) {
            batch.push((frame.method, frame.bci));
        }
        ControlFlow::Continue(())
    });
    walk.position = passed.max(walk.position);
    if let Some((asker, _)) = batch.first().filter(|_| mode & FINDS_CALLER != 0)
        && asker.annotations.contains(Annotations::CALLER_SENSITIVE)
    {
        let message = format!("StackWalker::getCallerClass called from @CallerSensitive '{}' method", asker.describe());
        return Err(thread.throw(throwables::UNSUPPORTED_OPERATION, message));
    }
    for (index, &(method, bci)) in (start as usize..).zip(&batch) {
        if mode & CLASSES_ONLY != 0 {
            let class = mirror::of(thread, method.holder)?;
            thread.get(buffer).set_element(index, Some(thread.get(class)));
        } else if let Some(info) = thread.get(buffer).element(index) {
            info.set(&BCI, bci as i32);
            let member = info.reference(&MEMBER).map(|member| thread.handle(member));
            member.map_or(Ok(()), |member| member_name::settle_method(thread, member, method))?;
        }
    }
    Ok(start + batch.len() as i32)
}

fn init_element(thread: &mut Thread, element: Handle, info: Handle) -> Result<()> {
    let info = thread.get(info);
    let (method, bci) = (info.reference(&MEMBER).and_then(method_handles::method_of), info.get(&BCI));
    let method = method.ok_or_else(|| implicit::null_pointer(thread))?;
    throwable::init_element(thread, element, method, bci as u32)
}
