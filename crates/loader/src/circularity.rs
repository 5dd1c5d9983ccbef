//! Notices a class that is its own supertype (JVMS 5.3.5) when several threads load parts of the cycle. Each would
//! otherwise hold the loader's lock for one name, and wait for ever for the next.

use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};

use crate::Symbol;

/// Each class of one loader that waits for a supertype to be loaded, with the name of that supertype.
#[derive(Default)]
pub(crate) struct AwaitedSupertypes(Mutex<Vec<[Symbol<'static>; 2]>>);

impl AwaitedSupertypes {
    /// Runs `load`, which seeks `supertype` for `subtype`, unless `supertype` in turn waits for `subtype`.
    pub fn wait_for<R>(
        &self,
        subtype: Symbol<'static>,
        supertype: Symbol<'static>,
        load: impl FnOnce() -> R,
    ) -> Option<R> {
        {
            let waits = &mut *self.0.lock();
            if leads_to(waits, supertype, subtype) {
                return None;
            }
            waits.push([subtype, supertype]);
        }
        let result = load();
        // Another thread may wait with equal names, and each entry must go before the class file that it borrows from.
        let is_own =
            |[first, second]: &[Symbol; 2]| std::ptr::eq(first.0, subtype.0) && std::ptr::eq(second.0, supertype.0);
        let waits = &mut *self.0.lock();
        if let Some(position) = waits.iter().rposition(is_own) {
            waits.swap_remove(position);
        }
        Some(result)
    }
}

fn leads_to(waits: &[[Symbol<'static>; 2]], start: Symbol<'static>, goal: Symbol<'static>) -> bool {
    let (mut reached, mut next): (SmallVec<[Symbol; 4]>, _) = (smallvec![start], 0);
    while let Some(&name) = reached.get(next) {
        for &[subtype, supertype] in waits {
            if subtype == name && !reached.contains(&supertype) {
                reached.push(supertype);
            }
        }
        next += 1;
    }
    reached.contains(&goal)
}
