//! Setting callbacks, and enabling events.

use std::sync::atomic::Ordering::SeqCst;

use davit_runtime::release::VIRTUAL_THREADS;
use davit_runtime::tool_interface::Event;
use davit_runtime::{Handle, Mutator, seams};

use crate::capabilities::Can;
use crate::debugging;
use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::parameters::Buffer;
use crate::threads::{Target, state};
use crate::{deferred, events};

/// The event with this number, if the JDK knows it.
pub fn event_numbered(number: i32) -> Option<Event> {
    let event = Event::ALL.iter().copied().find(|&event| event as i32 == number)?;
    match event {
        Event::VirtualThreadMount => None,
        Event::VirtualThreadStart | Event::VirtualThreadEnd if !VIRTUAL_THREADS.holds() => None,
        _ => Some(event),
    }
}

pub fn set_callbacks(thread: &mut Mutator, environment: &Environment, table: Buffer<usize>, size: i32) -> Result {
    require(size >= 0, Error::IllegalArgument)?;
    // SAFETY: `size` is the table's, in bytes. A null table removes all callbacks.
    let table = unsafe { table.values(size / size_of::<usize>() as i32) }.unwrap_or_default();
    for (index, callback) in environment.callbacks[Event::VmInit.index()..].iter().enumerate() {
        callback.store(table.get(index).copied().unwrap_or(0), SeqCst);
    }
    debugging::refresh_events(thread);
    Ok(())
}

pub fn set_mode<'s>(
    thread: &mut Mutator<'s>,
    environment: &'static Environment,
    mode: i32,
    event: i32,
    target: Option<Handle<'s>>,
) -> Result {
    let event = event_numbered(event).ok_or(Error::InvalidEventType)?;
    require(matches!(mode, 0 | 1), Error::IllegalArgument)?;
    let (description, is_enabled) = (events::describe(event), mode == 1);
    if is_enabled {
        environment.require(description.capabilities)?;
        if event == Event::ClassFileLoadHook {
            environment.retransforms.get_or_init(|| environment.can(Can::RETRANSFORM_CLASSES));
        }
    } else if event == Event::ObjectFree && environment.is_enabled_globally(event) {
        deferred::flush(thread);
    }
    if target.is_some() {
        let target = Target::of(thread, target)?;
        target.require_alive(thread)?;
        require(description.is_per_thread, Error::IllegalArgument)?;
        state::of(thread.get(target.0)).set_enabled(environment, event, is_enabled);
    } else {
        events::set_enabled_globally(environment, event, is_enabled);
    }
    debugging::refresh_events(thread);
    Ok(())
}

/// Posts the events for the code that is there already. That of the interpreter and the stubs is part of the executable.
pub fn generate(thread: &mut Mutator, environment: &Environment, event: i32) -> Result {
    match event_numbered(event) {
        Some(Event::CompiledMethodLoad) => environment.require(Can::GENERATE_COMPILED_METHOD_LOAD_EVENTS)?,
        Some(Event::DynamicCodeGenerated) => return Ok(()),
        _ => return Err(Error::IllegalArgument),
    }
    if events::is_wanted_by(environment, Event::CompiledMethodLoad, None) {
        let all = seams().tiering.inspection().map(|compilers| compilers.describe_code(thread)).unwrap_or_default();
        let _anchors: Vec<_> = all.iter().map(|code| deferred::anchors_of(thread, code)).collect();
        for code in &all {
            deferred::post_code(thread, environment, code);
        }
    }
    Ok(())
}
