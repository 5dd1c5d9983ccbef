//! The memory and the processors that the VM may use.

use std::time::{Duration, Instant};

use davit_flags::{MemoryLimits, Options};
use davit_platform::control_groups::ControlGroups;
use davit_platform::resources;
use parking_lot::Mutex;

use crate::vm::console;

/// How long a CPU quota is taken to last, so that programs which ask often do not read files each time.
const QUOTA_LIFETIME: Duration = Duration::from_millis(20);

pub struct Machine {
    groups: ControlGroups,
    memory_limit: Option<u64>,
    /// The quota in processors, and when it was read.
    processor_limit: Mutex<(Option<usize>, Instant)>,
    /// What `-XX:ActiveProcessorCount` says.
    chosen_processors: Option<usize>,
    /// The processors at the start, by which the VM sizes its own pools of threads.
    pub initial_processors: usize,
}

impl Machine {
    /// Reads the process's limits, raises the one on open files, and fits the sizes in `options` to them.
    pub fn fit(options: &mut Options) -> Self {
        let flags = &options.flags;
        if flags.max_fd_limit {
            resources::raise_open_file_limit();
        }
        let groups = if flags.use_container_support { ControlGroups::current() } else { ControlGroups::default() };
        let mut machine = Self {
            memory_limit: groups.memory_limit(),
            processor_limit: Mutex::new((groups.processor_limit(), Instant::now())),
            groups,
            chosen_processors: usize::try_from(flags.active_processor_count).ok().filter(|&count| count > 0),
            initial_processors: 0,
        };
        machine.initial_processors = machine.processors();
        let (memory, reservable) = (machine.memory() as usize, resources::reservable_bytes());
        if let Some(warning) =
            options.choose_sizes(MemoryLimits { memory, reservable, quickest_heap: davit_gc::MAX_ZERO_BASED_HEAP_SIZE })
        {
            console::warn(warning);
        }
        machine
    }

    /// How many processors the VM may use now.
    pub fn processors(&self) -> usize {
        self.chosen_processors
            .unwrap_or_else(|| resources::schedulable_processors().min(self.processor_limit().unwrap_or(usize::MAX)))
    }

    fn processor_limit(&self) -> Option<usize> {
        let (limit, read_at) = &mut *self.processor_limit.lock();
        if read_at.elapsed() > QUOTA_LIFETIME {
            (*limit, *read_at) = (self.groups.processor_limit(), Instant::now());
        }
        *limit
    }

    /// How much memory the VM may use, in bytes.
    pub fn memory(&self) -> u64 {
        self.memory_limit.unwrap_or_else(resources::physical_memory)
    }

    /// Whether a control group limits the VM's memory or processors.
    pub fn is_containerized(&self) -> bool {
        self.memory_limit.is_some() || self.processor_limit().is_some()
    }
}
