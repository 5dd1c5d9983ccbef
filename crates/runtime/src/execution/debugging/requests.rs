//! What a debugger wants of each thread and of its frames.
//!
//! This is kept apart from the stacks, since a frozen virtual thread has none. A stack has only a copy of its
//! [`Tracing`], which others mark as stale. A frame is named by its *height*: how many frames lie beneath it.

use std::ops::ControlFlow;

use davit_gc::Global;
use davit_layout::Slot;
use davit_loader::MethodRef;

use super::{Tracing, Watcher, state};
use crate::execution::seams;
use crate::object::Obj;
use crate::sync::virtual_thread;
use crate::thread::{Handle, JavaStack, Mutator, Value, World};
use crate::vm::vm;

/// A value that outlasts the scope in which it was given.
pub enum KeptValue {
    Primitive(Slot),
    Object(Global),
}

impl KeptValue {
    pub fn of(thread: &Mutator, value: Value) -> Self {
        match value {
            Value::Reference(Some(object)) => Self::object(thread.get(object)),
            _ => Self::Primitive(value.to_slot()),
        }
    }

    pub fn object(object: Obj<'_>) -> Self {
        Self::Object(Global::new(vm().heap.roots().strong(), Some(object.live())))
    }

    /// Good until the next possible collection.
    pub fn to_slot(&self) -> Slot {
        match self {
            Self::Primitive(bits) => *bits,
            Self::Object(root) => root.get().map_or(0, |object| object.address() as Slot),
        }
    }
}

pub enum Request {
    /// Tell the watcher when the frame ends.
    Watch(Watcher),
    SetLocal(u16, KeptValue),
    /// Return this at once.
    Return(KeptValue),
    /// Discard the frame, and have its caller make the call again.
    Pop,
    /// The callee has been discarded, and these were its argument slots.
    CallAgain(Vec<KeptValue>),
}

pub(super) struct FrameRequest {
    pub height: usize,
    /// It tells most other frames apart without a walk of the stack.
    pub method: MethodRef,
    pub request: Request,
}

/// A thread of which more is wanted than of all.
struct Target {
    /// A weak root of its [subject](subject_of).
    subject: Global,
    events: Tracing,
    requests: Vec<FrameRequest>,
}

#[derive(Default)]
pub(super) struct Targets {
    common_events: Tracing,
    list: Vec<Target>,
}

/// What stands for a thread. For a virtual one that is its continuation, which unlike the current thread stays the
/// same while it mounts and unmounts.
fn subject_of(java_thread: Obj<'_>) -> Obj<'_> {
    virtual_thread::continuation_of(java_thread).unwrap_or(java_thread)
}

fn subject_on(stack: &JavaStack) -> Option<Obj<'_>> {
    stack.continuation().map(|continuation| continuation.object()).or_else(|| stack.load(&stack.block.platform_thread))
}

impl Targets {
    fn find(&mut self, subject: Obj<'_>) -> Option<&mut Target> {
        self.list.iter_mut().find(|target| target.subject.get() == Some(subject.raw()))
    }

    fn find_or_add(&mut self, subject: Obj<'_>) -> &mut Target {
        if self.find(subject).is_none() {
            let subject = Global::new(vm().heap.roots().weak(), Some(subject.live()));
            self.list.push(Target { subject, events: Tracing::empty(), requests: Vec::new() });
        }
        self.find(subject).expect("it has been added")
    }

    pub fn requests_of(&mut self, java_thread: Obj<'_>) -> &mut Vec<FrameRequest> {
        &mut self.find_or_add(subject_of(java_thread)).requests
    }

    fn tracing_of(&mut self, stack: &JavaStack) -> Tracing {
        let mut tracing = self.common_events;
        if let Some(target) = subject_on(stack).and_then(|subject| self.find(subject)) {
            tracing |= target.events;
            for FrameRequest { request, .. } in &target.requests {
                let is_watch = matches!(request, Request::Watch(_));
                tracing |= if is_watch { Tracing::WATCHED_FRAMES } else { Tracing::CHANGED_FRAMES };
            }
        }
        tracing
    }

    /// Has each stack follow what is wanted of it now.
    pub fn publish(&mut self, world: &World) {
        self.list.retain(|it| it.subject.get().is_some() && !(it.events.is_empty() && it.requests.is_empty()));
        for stack in world.stacks() {
            if !self.tracing_of(stack).is_empty() {
                stack.debug.tracing.set(Tracing::STALE);
                seams().tiering.deoptimize_frames(stack);
            } else if stack.may_be_traced() {
                stack.debug.tracing.set(Tracing::STALE);
            }
        }
    }
}

/// Sets the events for which every thread is traced, and those for which each of some `java.lang.Thread`s is.
pub fn trace(world: &World, common_events: Tracing, own_events: &[(Obj<'_>, Tracing)]) {
    let mut targets = state().targets.lock();
    targets.common_events = common_events;
    for target in &mut targets.list {
        target.events = Tracing::empty();
    }
    for &(java_thread, events) in own_events {
        targets.find_or_add(subject_of(java_thread)).events |= events;
    }
    targets.publish(world);
}

/// Withdraws a watcher from the frames of one `java.lang.Thread`, or of all.
pub fn stop_watching(thread: &mut Mutator, java_thread: Option<Handle>, watcher: Watcher) {
    thread.stop_the_world(|thread, world| {
        let subject = java_thread.map(|java_thread| subject_of(thread.get(java_thread)).raw());
        let mut targets = state().targets.lock();
        for target in targets.list.iter_mut().filter(|target| subject.is_none() || target.subject.get() == subject) {
            target.requests.retain(|it| !matches!(it.request, Request::Watch(own) if own == watcher));
        }
        targets.publish(world);
    });
}

/// Why the calling thread is traced.
#[inline]
pub fn tracing(thread: &Mutator) -> Tracing {
    if thread.debug.tracing.get().contains(Tracing::STALE) {
        refresh(thread);
    }
    thread.debug.tracing.get()
}

#[cold]
fn refresh(thread: &Mutator) {
    thread.debug.tracing.set(state().targets.lock().tracing_of(thread));
}

/// Makes a call at full speed, for a thread of which only frames that exist already are traced.
pub fn untraced<R>(thread: &mut Mutator, call: impl FnOnce(&mut Mutator) -> R) -> R {
    thread.debug.tracing.set(Tracing::empty());
    let result = call(thread);
    thread.debug.tracing.set(Tracing::STALE);
    result
}

fn top_height(thread: &Mutator) -> usize {
    let mut count = 0;
    thread.walk_frames(|_| {
        count += 1;
        ControlFlow::Continue(())
    });
    count - 1
}

/// Takes the requests for the top frame that `is_due`, oldest first. That frame runs `method`.
pub fn take(thread: &Mutator, method: MethodRef, is_due: impl Fn(&Request) -> bool) -> Vec<Request> {
    let mut targets = state().targets.lock();
    let Some(target) = subject_on(thread).and_then(|subject| targets.find(subject)) else { return Vec::new() };
    if !target.requests.iter().any(|it| is_due(&it.request) && it.method == method) {
        return Vec::new();
    }
    let height = top_height(thread);
    thread.debug.tracing.set(Tracing::STALE);
    target.requests.extract_if(.., |it| it.height == height && is_due(&it.request)).map(|it| it.request).collect()
}

/// Has the calling thread's top frame make its call again. That frame is interpreted or has been told to become so.
///
/// # Safety
/// The values suit the argument slots of that call.
pub unsafe fn call_again(thread: &Mutator, arguments: Vec<KeptValue>) {
    let (Some(subject), Some(method)) = (subject_on(thread), thread.find_frame(|frame| Some(frame.method))) else {
        unreachable!("a thread that has had a request has an object and a frame")
    };
    let request = FrameRequest { height: top_height(thread), method, request: Request::CallAgain(arguments) };
    state().targets.lock().find_or_add(subject).requests.push(request);
    thread.debug.tracing.set(Tracing::STALE);
}
