//! The VM's own events.
//!
//! To add one, make an [`Event`] by its name in the JDK's metadata, and commit it with values by the names of its
//! fields. An event that this JDK lacks is never enabled. It uses `format` and `store`.

pub mod collections;
pub mod occurrences;
pub mod periodic;
pub mod sampler;
pub mod settings;

use davit_runtime::Mutator;
use davit_runtime::recording::ticks;
use smallvec::SmallVec;

use self::settings::Settings;
use crate::format::encoding::Encode;
use crate::store::stack_trace::StackTrace;
use crate::store::value::{Fields, Value, fields};
use crate::store::{self, threads};

/// An event that its settings let through.
#[derive(Clone, Copy)]
pub struct Event {
    settings: &'static Settings,
    start: u64,
    duration: u64,
}

impl Event {
    pub fn now(name: &str) -> Option<Self> {
        let now = ticks();
        Self::between(name, now, now)
    }

    pub fn since(name: &str, start: u64) -> Option<Self> {
        Self::between(name, start, ticks())
    }

    pub fn between(name: &str, start: u64, end: u64) -> Option<Self> {
        let (settings, duration) = (settings::named(name)?, end.saturating_sub(start));
        settings.admit(duration, end).then_some(Self { settings, start, duration })
    }

    fn wants_stack(self) -> bool {
        self.settings.of_type.has_own_stack && self.settings.wants_stack()
    }

    /// The event has the calling thread and its stack, unless `fields` name others.
    pub fn commit(self, thread: &Mutator, fields: &Fields) {
        let of_type = self.settings.of_type;
        let is_wanted =
            |name| of_type.fields.iter().any(|field| field.name == name) && !fields.iter().any(|field| field.0 == name);
        let own_id = is_wanted("eventThread").then(|| threads::current(thread).id);
        let trace = (self.wants_stack() && is_wanted("stackTrace")).then(|| StackTrace::of(thread));
        let mut all = SmallVec::<[_; 16]>::from_slice(fields);
        all.extend_from_slice(fields![
            "startTime": self.start,
            "duration": self.duration,
            "eventThread": own_id,
            "stackTrace": trace.as_ref().map(Value::Stack),
        ]);
        let store = &mut *store::lock(thread);
        store.events.record(of_type.id, |bytes| store.constants.encode(thread, bytes, of_type, &all));
    }
}
