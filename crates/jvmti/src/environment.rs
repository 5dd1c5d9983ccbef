//! A `jvmtiEnv`: what one agent has asked for. Each call of `GetEnv` makes another.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use davit_runtime::tool_interface::Event;
use davit_runtime::vm;
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use crate::capabilities::Can;
use crate::error::{Error, Result, require};
use crate::phase::Phase;
use crate::tags::Tags;

const INTERFACE_JVMTI: i32 = 0x3000_0000;
const EVENT_COUNT: usize = Event::VirtualThreadEnd.index() + 1;

/// It is never freed, since other threads may be using one that has been disposed of.
#[repr(C)]
pub struct Environment {
    functions: &'static usize,
    /// The version that the agent has asked for.
    pub version: i32,
    is_disposed: AtomicBool,
    capabilities: AtomicU64,
    pub local_storage: AtomicUsize,
    /// Whether it could retransform when it first enabled `ClassFileLoadHook`, which settles what it sees.
    pub retransforms: OnceLock<bool>,
    pub native_prefixes: Mutex<Vec<Vec<u8>>>,
    /// By [`Event::index`]; zero where there is none.
    pub callbacks: [AtomicUsize; EVENT_COUNT],
    /// The [bits](Event::bit) of the events that are enabled for all threads.
    pub global_events: AtomicU64,
    /// For each event, the number of threads for which it has been enabled one by one.
    pub enabling_threads: [AtomicU32; EVENT_COUNT],
    pub tags: Mutex<Tags>,
}

/// Oldest first, which is the order in which they are told of an event.
static ALL: RwLock<Vec<&'static Environment>> = RwLock::new(Vec::new());

pub fn all() -> SmallVec<[&'static Environment; 4]> {
    SmallVec::from_slice(&ALL.read())
}

/// The version of JVMTI that goes with the JDK.
pub fn newest_version() -> i32 {
    INTERFACE_JVMTI | i32::from(vm().release()) << 16
}

fn is_supported(version: i32) -> bool {
    let (major, minor) = (version >> 16 & 0xfff, version >> 8 & 0xff);
    let is_known = match major {
        1 => minor <= 2,
        9 | 11 => minor == 0,
        _ => (13..=vm().release().into()).contains(&major),
    };
    version & 0x7000_0000 == INTERFACE_JVMTI && is_known
}

impl Environment {
    /// A new environment, if the version is one of JVMTI's and the phase allows. `functions` gives the table's start.
    pub fn create(version: i32, functions: fn() -> &'static usize) -> Option<&'static Self> {
        if !is_supported(version) || Phase::current() == Phase::Dead {
            return None;
        }
        let environment = Box::leak(Box::new(Self {
            functions: functions(),
            version,
            is_disposed: AtomicBool::new(false),
            capabilities: AtomicU64::new(0),
            local_storage: AtomicUsize::new(0),
            retransforms: OnceLock::new(),
            native_prefixes: Mutex::default(),
            callbacks: [const { AtomicUsize::new(0) }; _],
            global_events: AtomicU64::new(0),
            enabling_threads: [const { AtomicU32::new(0) }; _],
            tags: Mutex::default(),
        }));
        ALL.write().push(environment);
        Some(environment)
    }

    pub fn dispose(&self) {
        self.is_disposed.store(true, SeqCst);
        ALL.write().retain(|&other| other != self);
        *self.tags.lock() = Tags::default();
    }

    pub fn is_disposed(&self) -> bool {
        self.is_disposed.load(SeqCst)
    }

    pub fn address(&self) -> usize {
        ptr::from_ref(self) as usize
    }

    pub fn capabilities(&self) -> Can {
        Can::from_bits_retain(self.capabilities.load(SeqCst))
    }

    pub fn set_capabilities(&self, capabilities: Can) {
        self.capabilities.store(capabilities.bits(), SeqCst);
    }

    pub fn can(&self, capabilities: Can) -> bool {
        self.capabilities().contains(capabilities)
    }

    pub fn require(&self, capabilities: Can) -> Result {
        require(self.can(capabilities), Error::MustPossessCapability)
    }

    /// The phase as this agent sees it.
    pub fn phase(&self) -> Phase {
        match Phase::current() {
            Phase::EarlyStart if !self.can(Can::GENERATE_EARLY_VMSTART) => Phase::Primordial,
            phase => phase,
        }
    }

    pub fn callback(&self, event: Event) -> Option<usize> {
        Some(self.callbacks[event.index()].load(SeqCst)).filter(|&address| address != 0)
    }

    pub fn is_enabled_globally(&self, event: Event) -> bool {
        self.global_events.load(SeqCst) & event.bit() != 0
    }

    pub fn is_enabled_for_some_threads(&self, event: Event) -> bool {
        self.enabling_threads[event.index()].load(SeqCst) > 0
    }
}

impl PartialEq for Environment {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}
