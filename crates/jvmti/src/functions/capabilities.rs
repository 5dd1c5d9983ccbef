//! Taking capabilities and giving them back.

use davit_runtime::Mutator;
use parking_lot::Mutex;

use crate::capabilities::{self, Can, EXCLUSIVE};
use crate::debugging;
use crate::environment::{self, Environment};
use crate::error::{Error, Result, require};
use crate::parameters::Out;

/// A `jvmtiCapabilities`.
#[repr(C)]
pub struct Set([u32; 4]);

impl From<Can> for Set {
    fn from(capabilities: Can) -> Self {
        Self([capabilities.bits() as u32, (capabilities.bits() >> 32) as u32, 0, 0])
    }
}

impl Set {
    fn capabilities(&self) -> Can {
        Can::from_bits_retain(u64::from(self.0[0]) | u64::from(self.0[1]) << 32)
    }
}

/// Held while an environment's capabilities change, so that two cannot take an exclusive one.
static CHANGING: Mutex<()> = Mutex::new(());

fn available_to(environment: &Environment) -> Can {
    let taken = environment::all().iter().fold(Can::empty(), |all, other| all | other.capabilities());
    let too_late = if environment.retransforms.get() == Some(&false) { Can::RETRANSFORM_CLASSES } else { Can::empty() };
    (capabilities::offered() - (taken & EXCLUSIVE) - too_late) | environment.capabilities()
}

pub fn potential(environment: &Environment, result: Out<Set>) -> Result {
    result.set(available_to(environment).into())
}

pub fn possessed(environment: &Environment, result: Out<Set>) -> Result {
    result.set(environment.capabilities().into())
}

pub fn add(thread: &mut Mutator, environment: &Environment, wanted: &Set) -> Result {
    let changing = CHANGING.lock();
    require(available_to(environment).contains(wanted.capabilities()), Error::NotAvailable)?;
    capabilities::note_taken(wanted.capabilities());
    environment.set_capabilities(environment.capabilities() | wanted.capabilities());
    drop(changing);
    debugging::refresh_events(thread);
    Ok(())
}

pub fn relinquish(_: &mut Mutator, environment: &Environment, unwanted: &Set) -> Result {
    let _changing = CHANGING.lock();
    environment.set_capabilities(environment.capabilities() - unwanted.capabilities());
    Ok(())
}
