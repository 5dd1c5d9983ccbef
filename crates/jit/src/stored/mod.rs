//! What the cache holds for methods: how their code is named, and their profiles.
//!
//! Nothing here says that stored code may run. The compiler proves that by asking its questions again. It uses `options` and
//! `code`.

pub mod classes;
pub mod profiles;

use davit_cache::{Digest, Kind, Name, Store};
use davit_loader::{KlassRef, MethodRef};

use crate::options::Tier;

/// How many versions of code a method has for one tier and entry. Later ones know more of the program, but earlier ones can
/// be used sooner.
pub const VERSIONS: u8 = 4;

const METHOD_SHIFT: u32 = 32;
const LOOP_SHIFT: u32 = 8;
const OPTIMIZED: u64 = 1 << 7;

/// The place of one piece of a method's stored code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub tier: Tier,
    /// The loop at which the code is entered.
    pub loop_bci: Option<u32>,
    pub version: u8,
}

impl Slot {
    fn from_part(part: u64) -> Self {
        Self {
            tier: if part & OPTIMIZED == 0 { Tier::Baseline } else { Tier::Optimized },
            loop_bci: (part as u32 >> LOOP_SHIFT).checked_sub(1),
            version: part as u8 % VERSIONS,
        }
    }

    pub fn name(self, method: MethodRef) -> Option<Name> {
        let tier = if self.tier == Tier::Optimized { OPTIMIZED } else { 0 };
        let entry = self.loop_bci.map_or(0, |bci| u64::from(bci) + 1) << LOOP_SHIFT;
        let part = first_part(method) | entry | tier | u64::from(self.version);
        Some(Name { subject: key_of(method.holder)?, kind: Kind::Code, part })
    }
}

fn first_part(method: MethodRef) -> u64 {
    (method.index() as u64) << METHOD_SHIFT
}

/// A redefined class is no longer what its key says.
pub fn key_of(class: KlassRef) -> Option<Digest> {
    (!class.is_redefined()).then_some(class.key)
}

/// Whether another loader may well define the method's class again in this run.
pub fn is_reloadable(method: MethodRef) -> bool {
    method.holder.can_be_unloaded() && !method.holder.is_hidden
}

/// Tells a method from all others, even from those that the VM makes for signature polymorphic calls.
pub fn identity_of(method: MethodRef) -> Option<u64> {
    let [name, descriptor] = [method.name(), method.descriptor()].map(|text| Digest::of_bytes(&text));
    Some(key_of(method.holder)?.and(name).and(descriptor).short())
}

/// The method's stored code, best first: by tier, and then by size, since larger code has seen more paths.
pub fn slots_of(store: &Store, method: MethodRef) -> Vec<Slot> {
    let Some(key) = key_of(method.holder).filter(|_| !method.bytecode().is_empty()) else { return Vec::new() };
    let parts = store.parts(key, Kind::Code, first_part(method)..=first_part(method) | u64::from(u32::MAX));
    let mut slots: Vec<_> = parts.map(|(part, size)| (Slot::from_part(part), size)).collect();
    slots.sort_by_key(|&(slot, size)| std::cmp::Reverse((slot.tier, size)));
    slots.into_iter().map(|(slot, _)| slot).collect()
}

/// The stored code of all of a class's methods.
pub fn slots_in(store: &Store, class: KlassRef) -> impl Iterator<Item = (MethodRef, Slot)> {
    let parts = store.parts(class.key, Kind::Code, 0..=Name::LAST_PART);
    parts.filter_map(move |(part, _)| Some((class.method_at((part >> METHOD_SHIFT) as usize)?, Slot::from_part(part))))
}
