//! Turns a compiled frame back into interpreter frames, with the objects and locks that had been optimized away.

use davit_classfile::bytecode::decode;
use davit_ir::environment::Payload;
use davit_ir::op::{Location, basic_type};
use davit_ir::state::{Place, Resume};
use davit_ir::{Element, Kind};
use davit_ir_lowering::code::Source;
use davit_layout::object::ELEMENTS_OFFSET;
use davit_layout::{BasicType, Slot};
use davit_platform::stubs::Return;
use davit_runtime::{Handle, Mutator, Obj, Result, ResumedFrame, Resumption, Thrown, Value, allocation, monitor};

use super::osr;
use crate::code::frames::CompiledFrame;
use crate::code::unwind;

/// Finishes the frame in the interpreter. `returned` is the result of the call that it was making, if it was.
///
/// # Safety
/// The frame is the newest of the calling thread, and stands where its PC descriptor has a state.
pub unsafe fn deoptimize(thread: &mut Mutator, frame: CompiledFrame, returned: Slot) -> Return {
    super::end_volatile_stores();
    // SAFETY: the link is that of the thread's newest frame, which has a state.
    let rebuilt =
        unsafe { thread.with_compiled_frames(frame.link.address(), |thread| rebuild(thread, frame, returned)) };
    frame.abandon();
    let (own_link, is_in_loop) = (frame.link.caller(), frame.code.request.loop_entry.is_some());
    let outcome = rebuilt.and_then(|(frames, resumption)| {
        if is_in_loop {
            return Ok(osr::hand_back(frames, resumption));
        }
        // SAFETY: the frames have just been read. Walkers start from the dead frame's own record, and so skip it.
        unsafe {
            thread.with_compiled_frames(own_link.address(), |thread| {
                davit_interpreter::resume(thread, frames, resumption)
            })
        }
    });
    // SAFETY: the record is the dead frame's own, on this thread's stack.
    unsafe { unwind::conclude(outcome, own_link) }
}

/// The objects that have been made anew, by their index in the code.
struct Restored<'a, 's> {
    frame: CompiledFrame<'a>,
    objects: Vec<(u32, Handle<'s>)>,
}

impl<'a, 's> Restored<'a, 's> {
    fn find(&self, index: u32) -> Option<Handle<'s>> {
        self.objects.iter().find(|known| known.0 == index).map(|known| known.1)
    }

    /// Good until the next safepoint.
    fn value(&self, source: Source) -> Slot {
        match source {
            Source::Virtual(index) => self.find(index.into()).map_or(0, |object| object.raw().address() as Slot),
            _ => self.frame.read(source).unwrap_or_default(),
        }
    }

    fn object<'t>(&self, _thread: &'t Mutator, source: Source) -> Option<Obj<'t>> {
        // SAFETY: callers pass the entries that hold references, and the borrow keeps collections away.
        unsafe { Obj::from_slot(self.value(source)) }
    }

    /// The preallocated box that a removed one stands for, if there is one.
    fn cached_box(&self, thread: &Mutator<'s>, index: u32) -> Option<Handle<'s>> {
        let entries = || self.frame.entries().iter();
        let cache = entries().find(|entry| entry.0 == Place::BoxCache { object: index })?.1;
        let value = entries().find_map(|&(place, source)| match place {
            Place::Field { object, element: Element::Int, .. } if object == index => {
                Some((self.value(source) as i32).into())
            }
            Place::Field { object, .. } if object == index => Some(self.value(source) as i64),
            _ => None,
        });
        let cache = self.object(thread, cache)?;
        let at = usize::try_from(value?.checked_sub(davit_layout::object::LEAST_CACHED_BOX)?)
            .ok()
            .filter(|&at| at < cache.length())?;
        Some(thread.handle(cache.element(at)?))
    }

    fn allocate_objects(&mut self, thread: &mut Mutator<'s>) -> Result<()> {
        let code = self.frame.code;
        for &(_, source) in self.frame.entries() {
            let Source::Virtual(index) = source else { continue };
            let (index, removed) = (u32::from(index), code.frames.virtuals[usize::from(index)]);
            if self.find(index).is_none() {
                let object = match (self.cached_box(thread, index), removed.length) {
                    (Some(cached), _) => cached,
                    (None, Some(length)) => {
                        allocation::new_array(thread, code.classes[removed.class], length as usize)?
                    }
                    (None, None) => allocation::new_instance(thread, code.classes[removed.class])?,
                };
                self.objects.push((index, object));
                if let Some(payload) = removed.payload {
                    self.restore_payload(thread, index, object, payload)?;
                }
            }
        }
        for &(place, source) in self.frame.entries() {
            if let Place::Field { object, offset, element } = place
                && let Some(object) = self.find(object)
            {
                // SAFETY: the compiled code would have stored this value in this field.
                unsafe { thread.get(object).write_slot(offset as usize, basic_type(element), self.value(source)) };
            }
        }
        Ok(())
    }

    /// Gives a vector, a mask or a shuffle the array of its lanes.
    fn restore_payload(&self, thread: &mut Mutator<'s>, own: u32, object: Handle, payload: Payload) -> Result<()> {
        let array = allocation::new_array(thread, self.frame.code.classes[payload.array], payload.lanes.into())?;
        let mut parts = [[0; 16]; 4];
        for &(place, source) in self.frame.entries() {
            if let Place::Part { object, index } = place
                && object == own
            {
                parts[usize::from(index)] = self.frame.read_vector(source);
            }
        }
        let (array, in_code) = (thread.get(array), basic_type(payload.element));
        let in_array = if payload.is_mask { BasicType::Boolean } else { in_code };
        let lanes = parts.as_flattened().chunks(in_code.size() as usize).take(payload.lanes.into());
        let Location::Field { offset, .. } = payload.field.location else { unreachable!("the payload is in a field") };
        // SAFETY: the array has an element of that type for each lane, and the object has the field for such an array.
        unsafe {
            for (index, lane) in lanes.enumerate() {
                let bits = lane.iter().rev().fold(0, |bits, &byte| bits << 8 | Slot::from(byte));
                let place = ELEMENTS_OFFSET as usize + index * in_array.size() as usize;
                array.write_slot(place, in_array, if payload.is_mask { bits & 1 } else { bits });
            }
            thread.get(object).write_reference(offset as usize, Some(array));
        }
        Ok(())
    }

    fn locks(&self, elided: bool) -> impl Iterator<Item = Source> + use<'a> {
        let is_wanted = move |place| matches!(place, Place::Lock { elided: was, .. } if was == elided);
        self.frame.entries().iter().filter(move |entry| is_wanted(entry.0)).map(|entry| entry.1)
    }

    fn frames(&self) -> Vec<ResumedFrame> {
        let code = self.frame.code;
        let blank = code.frames.frames_at(self.frame.pc.position).map(|position| {
            let method = code.methods[position.method];
            ResumedFrame {
                method,
                bci: position.bci,
                locals: vec![0; method.max_locals.into()],
                stack: Vec::new(),
                locks: Vec::new(),
            }
        });
        let mut frames: Vec<_> = blank.collect();
        frames.reverse();
        for &(place, source) in self.frame.entries() {
            match place {
                Place::Local { frame, index } => {
                    frames[usize::from(frame)].locals[usize::from(index)] = self.value(source)
                }
                Place::WidenedLocal { frame, index } => {
                    frames[usize::from(frame)].locals[usize::from(index)] = self.value(source) as i32 as Slot;
                }
                Place::Stack { frame } => frames[usize::from(frame)].stack.push(self.value(source)),
                Place::Lock { frame, .. } => frames[usize::from(frame)].locks.push(self.value(source)),
                Place::Field { .. } | Place::Part { .. } | Place::BoxCache { .. } => {}
            }
        }
        frames
    }
}

/// Fails, with the frame's locks released, if the heap has no room for the removed objects.
unsafe fn rebuild(
    thread: &mut Mutator,
    frame: CompiledFrame,
    returned: Slot,
) -> Result<(Vec<ResumedFrame>, Resumption)> {
    let resume = frame.pc.state.as_ref().expect("a frame is deoptimized where it has a state").resume;
    let exception = thread.take_exception().map(|exception| thread.handle(exception));
    let result_kind = match resume {
        Resume::After(Some(element)) if exception.is_none() => Some(element.kind()),
        _ => None,
    };
    let result_type = if result_kind == Some(Kind::Reference) { BasicType::Reference } else { BasicType::Long };
    // SAFETY: a reference is one that the call has just returned.
    let result = unsafe { Value::from_slot(thread, Some(result_type), returned) };

    let mut restored = Restored { frame, objects: Vec::new() };
    if let Err(Thrown) = restored.allocate_objects(thread) {
        for object in restored.locks(false).filter_map(|source| restored.object(thread, source)) {
            monitor::try_exit(thread, object);
        }
        return Err(Thrown);
    }
    for source in restored.locks(true) {
        let object = thread.handle(restored.object(thread, source).expect("null is never locked"));
        monitor::enter(thread, object);
    }

    let mut frames = restored.frames();
    if let Some(exception) = exception {
        let Thrown = thread.throw_object(thread.get(exception));
        return Ok((frames, Resumption::Throw));
    }
    if let (Resume::After(_), Some(innermost)) = (resume, frames.last_mut()) {
        innermost.stack.extend(std::iter::repeat_n(result.to_slot(), result_kind.map_or(0, Kind::slots)));
        innermost.bci = decode(innermost.method.bytecode(), innermost.bci).expect("verified code decodes").1;
    }
    Ok((frames, Resumption::Execute))
}
