//! The phases of the VM's life, which decide what an agent may call and is told.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;

/// In the order in which they come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    OnLoad,
    Primordial,
    /// The start phase for the agents that have asked for it early, and the primordial one for the others.
    EarlyStart,
    Start,
    Live,
    Dead,
}

static CURRENT: AtomicU8 = AtomicU8::new(Phase::OnLoad as u8);

impl Phase {
    pub fn current() -> Self {
        [Self::OnLoad, Self::Primordial, Self::EarlyStart, Self::Start, Self::Live, Self::Dead]
            [usize::from(CURRENT.load(SeqCst))]
    }

    pub fn enter(self) {
        CURRENT.fetch_max(self as u8, SeqCst);
    }

    /// The `jvmtiPhase`.
    pub fn code(self) -> i32 {
        match self {
            Self::OnLoad => 1,
            Self::Primordial => 2,
            Self::EarlyStart | Self::Start => 6,
            Self::Live => 4,
            Self::Dead => 8,
        }
    }
}

/// When a function may be called.
#[derive(Clone, Copy)]
pub enum Phases {
    Any,
    OnLoad,
    OnLoadOrLive,
    StartOrLive,
    Live,
}

impl Phases {
    pub fn include(self, phase: Phase) -> bool {
        match self {
            Self::Any => true,
            Self::OnLoad => phase == Phase::OnLoad,
            Self::OnLoadOrLive => matches!(phase, Phase::OnLoad | Phase::Live),
            Self::StartOrLive => matches!(phase, Phase::EarlyStart | Phase::Start | Phase::Live),
            Self::Live => phase == Phase::Live,
        }
    }
}
