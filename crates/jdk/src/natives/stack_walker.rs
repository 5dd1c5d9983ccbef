//! `StackWalker`, which takes a thread's frames in batches while the call that began the walk is still on the stack.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use davit_gc::Global;
use davit_loader::{Annotations, MethodRef};
use davit_runtime::known::{KnownClass, KnownField, KnownMethod};
use davit_runtime::native::Unused;
use davit_runtime::release::CLASS_FRAMES;
use davit_runtime::{
    Frame, Handle, JavaFrame, Mutator, Obj, Reference, Result, Value, call, continuation, implicit, is_transparent,
    method_handles, mirror, strings, throw, throwables, vm,
};

use super::{member_name, throwable};

natives! {
    "java/lang/StackStreamFactory" {
        "checkStackWalkModes()Z" => |_: &mut Mutator| true,
    }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        "callStackWalk(JIII[Ljava/lang/Object;)Ljava/lang/Object;" =>
            |thread: &mut Mutator<'s>, this, mode: i64, skip, count, start, buffer| {
                begin(thread, this, mode as i32, skip, None, Batch { buffer, start, count })
            },
        "callStackWalk(JILjdk/internal/vm/ContinuationScope;Ljdk/internal/vm/Continuation;II[Ljava/lang/Object;)Ljava/lang/Object;" =>
            |thread: &mut Mutator<'s>, this, mode: i64, skip, _: Unused, continuation, count, start, buffer| {
                begin(thread, this, mode as i32, skip, continuation, Batch { buffer, start, count })
            },
        "callStackWalk(IILjdk/internal/vm/ContinuationScope;Ljdk/internal/vm/Continuation;II[Ljava/lang/Object;)Ljava/lang/Object;" =>
            |thread: &mut Mutator<'s>, this, mode, skip, _: Unused, continuation, end: i32, start: i32, buffer| {
                begin(thread, this, mode, skip, continuation, Batch { buffer, start, count: end - start })
            },
        "fetchStackFrames(JJII[Ljava/lang/Object;)I" =>
            |thread: &mut Mutator, _: Unused, mode: i64, anchor, count, start: i32, buffer| {
                fetch(thread, mode as i32, anchor, Batch { buffer, start, count }).map(|count| start + count)
            },
        "fetchStackFrames(IJIII[Ljava/lang/Object;)I" =>
            |thread: &mut Mutator, _: Unused, mode, anchor, _: Unused, end: i32, start: i32, buffer| {
                fetch(thread, mode, anchor, Batch { buffer, start, count: end - start })
            },
        "setContinuation(J[Ljava/lang/Object;Ljdk/internal/vm/Continuation;)V" => set_continuation,
    }
    "java/lang/StackFrameInfo" {
        "expandStackFrameInfo()V" => expand,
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
static NAME: KnownField<Reference> = FRAME_INFO.field("name");
static TYPE: KnownField<Reference> = FRAME_INFO.field("type");
static CLASS_FRAME_INFO: KnownClass = KnownClass::new("java/lang/ClassFrameInfo");
static SUBJECT: KnownField<Reference> = CLASS_FRAME_INFO.field("classOrMemberName");
static FLAGS: KnownField<i32> = CLASS_FRAME_INFO.field("flags");
static CONSTRUCTOR_ACCESSOR: KnownClass = KnownClass::new("jdk/internal/reflect/ConstructorAccessorImpl");

// The bits of a walk's mode.
const CLASSES_ONLY: i32 = 0x2;
const FINDS_CALLER: i32 = 0x4;
const SHOWS_HIDDEN: i32 = 0x20;

/// The bit of `FLAGS` for a hidden frame.
const IS_HIDDEN: i32 = 0x40_0000;

/// Room for `count` frames in `buffer`, from `start` on.
#[derive(Clone, Copy)]
struct Batch<'s> {
    buffer: Handle<'s>,
    start: i32,
    count: i32,
}

/// Where a walk stands. Java code holds its address.
struct Walk {
    /// The continuation whose frames these are, unless they are the calling thread's.
    continuation: Option<Global>,
    /// The newest of the calling thread's frames that counts.
    origin: *const Frame,
    /// How many frames from there down have been passed or read ahead.
    position: usize,
    /// The method and offset of the next frames.
    ahead: VecDeque<(MethodRef, u32)>,
}

/// The nearest loader on the stack that is not one of the JDK's two, as deserialization wants it.
pub(super) fn latest_user_defined_loader<'s>(thread: &mut Mutator<'s>) -> Option<Handle<'s>> {
    let is_reflective =
        |method: MethodRef| is_transparent(method) || CONSTRUCTOR_ACCESSOR.is_supertype_of(method.holder);
    let loader = thread.find_frame(|frame| {
        Some(frame.method.holder.loader).filter(|loader| !loader.kind.is_privileged() && !is_reflective(frame.method))
    });
    thread.root_handle(&loader?.object())
}

impl Walk {
    fn new(thread: &Mutator, continuation: Option<Handle>) -> Self {
        let is_elsewhere = |&continuation: &Obj| {
            // SAFETY: the JDK walks only a continuation that is mounted on this thread, or that it keeps from being mounted.
            let frames = unsafe { continuation::frames_of(continuation) };
            frames.is_some_and(|frames| frames.stack().is_none_or(|stack| stack.id() != thread.id()))
        };
        let continuation = thread.get_nullable(continuation).filter(is_elsewhere);
        let continuation = continuation.map(|object| Global::new(vm().heap.roots().strong(), Some(object.live())));
        Self { continuation, origin: thread.top_frame(), position: 0, ahead: VecDeque::new() }
    }

    /// Visits the frames from the origin down. Those of a continuation may have been frozen since the last time.
    fn walk_frames(&self, thread: &Mutator, visit: impl FnMut(JavaFrame<'_>) -> ControlFlow<()>) {
        let Some(continuation) = self.continuation.as_ref().and_then(|root| thread.load_root(root)) else {
            return thread.walk_frames_from(self.origin, visit);
        };
        // SAFETY: the JDK keeps other threads from mounting the continuation throughout the walk.
        if let Some(frames) = unsafe { continuation::frames_of(continuation) } {
            frames.walk_frames(visit);
        }
    }

    /// The next frame. Each reading starts over at the origin, so it goes twice as far as the last, and at least
    /// `wanted` frames further.
    fn next(&mut self, thread: &Mutator, wanted: usize) -> Option<(MethodRef, u32)> {
        if self.ahead.is_empty() {
            let (count, mut depth) = (wanted.max(self.position), 0);
            let mut ahead = std::mem::take(&mut self.ahead);
            self.walk_frames(thread, |frame| {
                depth += 1;
                if depth > self.position {
                    ahead.push_back((frame.method, frame.bci));
                }
                if ahead.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            self.position += ahead.len();
            self.ahead = ahead;
        }
        self.ahead.pop_front()
    }

    /// # Safety
    /// `anchor` must be what [`begin`] gave the JDK, which passes it back on the same thread before `begin` returns.
    unsafe fn at<'w>(anchor: i64) -> &'w mut Self {
        // SAFETY: by the caller's promise.
        unsafe { &mut *(anchor as *mut Self) }
    }
}

fn begin<'s>(
    thread: &mut Mutator<'s>,
    this: Handle,
    mode: i32,
    skip: i32,
    continuation: Option<Handle>,
    batch: Batch,
) -> Result<Value<'s>> {
    let mut walk = Walk::new(thread, continuation);
    let mut own_frames = 0;
    walk.walk_frames(thread, |frame| {
        let is_own =
            WALKER.is_supertype_of(frame.method.holder) || frame.method.holder.name() == "java/lang/StackWalker";
        own_frames += usize::from(is_own);
        if is_own { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    walk.position = own_frames + skip as usize;
    let anchor = &raw mut walk as i64;
    let found = fetch(thread, mode, anchor, batch)?;
    let count = if CLASS_FRAMES.holds() { found } else { batch.count };
    let [skip, count, start, end] = [skip, count, batch.start, batch.start + found].map(Value::from);
    call(thread, &CONSUME, &[this.into(), anchor.into(), skip, count, start, end])
}

fn set_continuation(thread: &mut Mutator, _: Unused, anchor: i64, _: Unused, continuation: Handle) {
    // SAFETY: the anchor comes from the JDK.
    *unsafe { Walk::at(anchor) } = Walk::new(thread, Some(continuation));
}

/// Describes the next frames in `batch`, and says how many there were.
fn fetch(thread: &mut Mutator, mode: i32, anchor: i64, batch: Batch) -> Result<i32> {
    // SAFETY: the anchor comes from the JDK.
    let walk = unsafe { Walk::at(anchor) };
    let shows_hidden = vm().flags().show_hidden_frames || mode & (SHOWS_HIDDEN | FINDS_CALLER) == SHOWS_HIDDEN;
    let count = batch.count as usize;
    let is_shown = |(method, _): &(MethodRef, u32)| shows_hidden || !method.is_hidden();
    let frames: Vec<_> = std::iter::from_fn(|| walk.next(thread, count)).filter(is_shown).take(count).collect();
    if let Some((asker, _)) = frames.first().filter(|_| mode & FINDS_CALLER != 0)
        && asker.annotations.contains(Annotations::CALLER_SENSITIVE)
    {
        let message = format!("StackWalker::getCallerClass called from @CallerSensitive '{}' method", asker.describe());
        return Err(throw(thread, throwables::UNSUPPORTED_OPERATION, message));
    }
    for (index, &(method, bci)) in (batch.start as usize..).zip(&frames) {
        if mode & CLASSES_ONLY != 0 && !CLASS_FRAMES.holds() {
            let class = mirror::of(thread, method.holder)?;
            thread.get(batch.buffer).set_element(index, Some(thread.get(class)));
        } else if let Some(info) = thread.get(batch.buffer).element(index).map(|info| thread.handle(info)) {
            describe(thread, info, method, bci)?;
        }
    }
    Ok(frames.len() as i32)
}

fn describe(thread: &mut Mutator, info: Handle, method: MethodRef, bci: u32) -> Result<()> {
    let has_method = FRAME_INFO.is_instance(thread.get(info));
    if has_method {
        thread.get(info).set(&BCI, bci as i32);
    }
    if !CLASS_FRAMES.holds() {
        let member = thread.get(info).reference(&MEMBER).map(|member| thread.handle(member));
        return member.map_or(Ok(()), |member| member_name::set_running_method(thread, member, method));
    }
    let subject =
        if has_method { member_name::resolved_name(thread, method) } else { mirror::of(thread, method.holder) }?;
    let (info, hidden) = (thread.get(info), if method.is_hidden() { IS_HIDDEN } else { 0 });
    info.set_reference(&SUBJECT, Some(thread.get(subject)));
    info.set(&FLAGS, info.get(&FLAGS) | member_name::method_flags(method) | hidden);
    Ok(())
}

fn described_method(thread: &mut Mutator, info: Handle) -> Result<MethodRef> {
    let method = if CLASS_FRAMES.holds() {
        thread.get(info).reference(&SUBJECT).and_then(method_handles::resolved_method)
    } else {
        thread.get(info).reference(&MEMBER).and_then(method_handles::method_of)
    };
    method.ok_or_else(|| implicit::null_pointer(thread))
}

fn expand(thread: &mut Mutator, info: Handle) -> Result<()> {
    let method = described_method(thread, info)?;
    for (field, text) in [(&NAME, method.name()), (&TYPE, method.descriptor())] {
        if thread.get(info).reference(field).is_none() {
            let text = strings::intern_symbol(thread, text)?;
            thread.get(info).set_reference(field, Some(thread.get(text)));
        }
    }
    Ok(())
}

fn init_element(thread: &mut Mutator, element: Handle, info: Handle) -> Result<()> {
    let (method, bci) = (described_method(thread, info)?, thread.get(info).get(&BCI));
    throwable::init_element(thread, element, method, bci as u32)
}
