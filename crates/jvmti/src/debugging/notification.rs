//! Turns what the runtime reports into events.

use davit_layout::BasicType;
use davit_loader::FieldRef;
use davit_runtime::debugging::{self, Debugger, Location, Watcher, breakpoints};
use davit_runtime::tool_interface::Event;
use davit_runtime::{Mutator, Value, mirror};

use super::{points, watcher_for};
use crate::events::{self, Argument};
use crate::threads::{Target, frames};

pub struct Agents;

fn place<'s>(at: Location) -> [Argument<'s>; 2] {
    [at.method.into(), if at.method.access.is_native() { -1 } else { i64::from(at.bci) }.into()]
}

/// As a `jvalue`.
fn value(value: Value<'_>) -> Argument<'_> {
    match value {
        Value::Reference(object) => object.into(),
        primitive => Argument::Word(primitive.to_slot() as usize),
    }
}

/// The first letter of the field's descriptor, where an array counts as an object.
fn type_letter(field: FieldRef) -> usize {
    if field.basic_type == BasicType::Reference { b'L' } else { field.descriptor().0[0] }.into()
}

impl Debugger for Agents {
    fn notify<'s>(&self, thread: &mut Mutator<'s>, event: debugging::Event<'s>) {
        use debugging::Event as Happened;
        // A thread that is being attached runs the constructor of its own object, and is not alive until after that.
        let current = thread.executing_thread().map(|object| Target(thread.handle(object)));
        if current.is_none_or(|current| current.require_alive(thread).is_err()) {
            return;
        }
        let mut watchers: Option<Vec<Watcher>> = None;
        let (event, arguments): (Event, Vec<Argument>) = match event {
            Happened::Step(at) => (Event::SingleStep, place(at).into()),
            Happened::Breakpoint(at) => {
                watchers = Some(breakpoints::watchers_of(at));
                (Event::Breakpoint, place(at).into())
            }
            Happened::Entry(method) | Happened::Exit(method, _) if !frames::is_shown(method) => return,
            Happened::Entry(method) => (Event::MethodEntry, vec![method.into()]),
            Happened::Exit(method, result) => {
                (Event::MethodExit, vec![method.into(), result.is_none().into(), value(result.unwrap_or(Value::Void))])
            }
            Happened::WatchedExit { method, watcher, by_exception } => {
                watchers = Some(vec![watcher]);
                (Event::FramePop, vec![method.into(), by_exception.into()])
            }
            Happened::Throw { at, exception, handler } => {
                let handler = handler.map_or([Argument::Word(0); 2], place);
                (Event::Exception, [&place(at)[..], &[exception.into()], &handler].concat())
            }
            Happened::Catch { at, exception } => {
                (Event::ExceptionCatch, [&place(at)[..], &[exception.into()]].concat())
            }
            Happened::FieldAccess { at, field, object, new_value } => {
                let Ok(class) = mirror::of(thread, field.holder) else { return };
                watchers = Some(points::watchers_of(field, new_value.is_some()));
                let mut arguments = [&place(at)[..], &[class.into(), object.into(), field.into()]].concat();
                arguments.extend(new_value.into_iter().flat_map(|new| [type_letter(field).into(), value(new)]));
                (if new_value.is_some() { Event::FieldModification } else { Event::FieldAccess }, arguments)
            }
        };
        for environment in events::listeners(thread, event) {
            if watchers.as_ref().is_none_or(|watchers| watchers.contains(&watcher_for(environment))) {
                // SAFETY: each event has been given its own arguments above.
                unsafe { events::post_to(thread, environment, event, &arguments) };
            }
        }
    }

    fn is_watched(&self, field: FieldRef, is_write: bool) -> bool {
        !points::watchers_of(field, is_write).is_empty()
    }
}
