//! One frame of a thread that stands still, as a debugger reads and changes it.

use std::ops::ControlFlow;

use davit_classfile::bytecode::{Instruction, InvokeKind, decode};
use davit_layout::Slot;
use davit_loader::MethodRef;

use super::requests::{FrameRequest, KeptValue, Request};
use super::{Location, Watcher, state};
use crate::execution::seams;
use crate::object::Obj;
use crate::thread::World;
use crate::thread::fiber::frozen::Frames;

/// Why a debugger's request cannot be met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NoSuchFrame,
    /// The frame is a native method's, or its call cannot be made again.
    OpaqueFrame,
    InvalidSlot,
    TypeMismatch,
    InvalidLocation,
    Duplicate,
    NotFound,
}

/// What a local holds. The bits mean nothing unless the local has been assigned.
#[derive(Clone, Copy)]
pub enum Local<'w> {
    Primitive(Slot),
    Reference(Option<Obj<'w>>),
}

pub struct Activation<'w> {
    world: &'w World<'w>,
    java_thread: Obj<'w>,
    at: Location,
    caller: Option<Location>,
    height: usize,
    locals: Vec<Slot>,
}

impl<'w> Activation<'w> {
    /// The frame that lies `depth` beneath the newest.
    ///
    /// # Safety
    /// `frames` are those of `java_thread`.
    pub unsafe fn new(
        world: &'w World<'w>,
        java_thread: Obj<'w>,
        frames: Frames<'w>,
        depth: usize,
    ) -> Result<Self, Refusal> {
        let (mut count, mut found, mut caller) = (0, None, None);
        frames.walk_frames(|frame| {
            let at = Location { method: frame.method, bci: frame.bci };
            if count == depth {
                found = Some((at, (frame.locals)()));
            } else if count == depth + 1 {
                caller = Some(at);
            }
            count += 1;
            ControlFlow::Continue(())
        });
        let (at, locals) = found.ok_or(Refusal::NoSuchFrame)?;
        Ok(Self { world, java_thread, at, caller, height: count - 1 - depth, locals })
    }

    pub fn location(&self) -> &Location {
        &self.at
    }

    fn check_not_native(&self) -> Result<(), Refusal> {
        if self.at.method.access.is_native() { Err(Refusal::OpaqueFrame) } else { Ok(()) }
    }

    /// Whether a slot holds a reference.
    fn check_slot(&self, index: u16) -> Result<bool, Refusal> {
        self.check_not_native()?;
        if usize::from(index) >= self.locals.len() {
            return Err(Refusal::InvalidSlot);
        }
        Ok(seams().interpreter.holds_reference(self.at, index))
    }

    pub fn local(&self, index: u16) -> Result<Local<'w>, Refusal> {
        let is_reference = self.check_slot(index)?;
        let mut slot = self.locals[usize::from(index)];
        for waiting in state().targets.lock().requests_of(self.java_thread).iter() {
            if let Request::SetLocal(changed, value) = &waiting.request
                && (waiting.height, *changed) == (self.height, index)
            {
                slot = value.to_slot();
            }
        }
        // SAFETY: the slot holds a reference, which nothing has moved since the world was stopped.
        Ok(if is_reference { Local::Reference(unsafe { Obj::from_slot(slot) }) } else { Local::Primitive(slot) })
    }

    /// `this`, which a native method has too.
    pub fn receiver(&self) -> Result<Option<Obj<'w>>, Refusal> {
        let access = self.at.method.access;
        if access.is_static() {
            return Err(Refusal::InvalidSlot);
        }
        if access.is_native() {
            // SAFETY: the first argument is the receiver, which nothing has moved since the world was stopped.
            return self.locals.first().map(|&slot| unsafe { Obj::from_slot(slot) }).ok_or(Refusal::OpaqueFrame);
        }
        match self.local(0)? {
            Local::Reference(object) => Ok(object),
            Local::Primitive(_) => Err(Refusal::InvalidSlot),
        }
    }

    /// # Safety
    /// An object is of a class that the method's code takes the local to have.
    pub unsafe fn set_local(&self, index: u16, value: Local<'_>) -> Result<(), Refusal> {
        let value = match (self.check_slot(index)?, value) {
            (false, Local::Primitive(bits)) => KeptValue::Primitive(bits),
            (true, Local::Reference(object)) => object.map_or(KeptValue::Primitive(0), KeptValue::object),
            _ => return Err(Refusal::TypeMismatch),
        };
        self.request(Request::SetLocal(index, value), |_| false)
    }

    /// Has the watcher told when the frame ends.
    pub fn watch(&self, watcher: Watcher) -> Result<(), Refusal> {
        self.check_not_native()?;
        self.request(Request::Watch(watcher), |other| matches!(other, Request::Watch(own) if *own == watcher))
    }

    /// Has the frame return before its next instruction.
    ///
    /// # Safety
    /// The value is of the method's result type.
    pub unsafe fn force_return(&self, value: KeptValue) -> Result<(), Refusal> {
        self.check_not_native()?;
        self.request(Request::Return(value), ends_frame)
    }

    /// Has the frame discarded before its next instruction, and its caller make the call again.
    pub fn pop(&self) -> Result<(), Refusal> {
        self.check_not_native()?;
        if !is_call_of(self.caller.ok_or(Refusal::NoSuchFrame)?, self.at.method) {
            return Err(Refusal::OpaqueFrame);
        }
        self.request(Request::Pop, ends_frame)
    }

    fn request(&self, request: Request, is_duplicate: impl Fn(&Request) -> bool) -> Result<(), Refusal> {
        let mut targets = state().targets.lock();
        let requests = targets.requests_of(self.java_thread);
        if requests.iter().any(|other| other.height == self.height && is_duplicate(&other.request)) {
            return Err(Refusal::Duplicate);
        }
        requests.push(FrameRequest { height: self.height, method: self.at.method, request });
        targets.publish(self.world);
        Ok(())
    }
}

fn ends_frame(request: &Request) -> bool {
    matches!(request, Request::Pop | Request::Return(_))
}

/// Whether the instruction passes the callee just its own operands. That is not so if the VM or a method handle has
/// made the call.
fn is_call_of(caller: Location, callee: MethodRef) -> bool {
    let Ok((Instruction::Invoke(kind, index), _)) = decode(caller.method.bytecode(), caller.bci) else { return false };
    let named = if kind == InvokeKind::Dynamic { None } else { caller.method.revision().resolved_call(index, kind) };
    named.map(|call| call.method()).is_some_and(|named| {
        (named.name(), named.descriptor(), named.access.is_static())
            == (callee.name(), callee.descriptor(), callee.access.is_static())
    })
}
