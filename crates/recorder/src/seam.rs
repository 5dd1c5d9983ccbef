//! The runtime's way to the recorder.

use davit_loader::KlassRef;
use davit_runtime::recording::{self, Occurrence, Recorder};
use davit_runtime::{Mutator, Result};

use crate::classes::{extension, instrumentation, registration};
use crate::events::{occurrences, periodic};
use crate::store::threads;

struct FlightRecorder;

/// Comes before the first class is loaded. `properties` gives the system properties that the VM starts with.
pub fn install(properties: periodic::Properties) {
    periodic::INITIAL_PROPERTIES.get_or_init(|| properties);
    recording::install(&FlightRecorder);
}

impl Recorder for FlightRecorder {
    fn record(&self, thread: &Mutator, occurrence: Occurrence<'_>) {
        occurrences::record(thread, occurrence);
    }

    fn identify(&self, thread: &Mutator) -> u64 {
        threads::current(thread).id
    }

    fn extend_event_class(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        extension::extend(bytes)
    }

    fn instrument(&self, thread: &mut Mutator, class: KlassRef, bytes: &[u8]) -> Option<Vec<u8>> {
        instrumentation::instrument(thread, class, bytes)
    }

    fn event_class_initializing(&self, thread: &mut Mutator, class: KlassRef) -> Result<()> {
        registration::register_or_defer(thread, class)
    }

    fn event_class_initialized(&self, thread: &mut Mutator, _: KlassRef) {
        registration::catch_up_if_begun(thread);
    }
}
