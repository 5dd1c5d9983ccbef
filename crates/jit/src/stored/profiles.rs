//! The profiles that optimized code was made from.
//!
//! A method whose code comes from the cache hardly runs in the tiers that profile. So when it is compiled or inlined anew, what
//! earlier runs saw is added to its profile. That weighs little beside a profile that has had time to grow.

use davit_cache::{Kind, Name, Scope, Store};
use davit_classfile::bytecode::{Instruction, InvokeKind, instructions};
use davit_ir::environment::Body;
use davit_layout::profile::{COUNT_BITS, NULL_SEEN, THREW, TypeProfile};
use davit_loader::MethodRef;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::classes::ClassName;
use super::key_of;

/// A stored profile stands for at most this many calls, and this many runs of an instruction that profiles types.
const CALLS: u32 = 1024;
const RECEIVERS: u32 = 128;

/// A count keeps only this many of its highest bits, so that it gives away no number that the program has computed.
const PRECISION: u32 = 5;

#[derive(Serialize, Deserialize)]
pub struct Profile {
    calls: u32,
    /// The cells that are not zero, each after its position. Those of types have only their flags here.
    cells: Vec<(u16, u32)>,
    types: Vec<Types>,
}

#[derive(Serialize, Deserialize)]
struct Types {
    bci: u16,
    classes: SmallVec<[(ClassName, u32); 2]>,
    others: u32,
}

const TYPE_FLAGS: u32 = THREW | NULL_SEEN;

fn name(method: MethodRef) -> Option<Name> {
    Some(Name { subject: key_of(method.holder)?, kind: Kind::Profile, part: method.index() as u64 })
}

fn profiles_types(instruction: Instruction) -> bool {
    use Instruction as I;
    matches!(
        instruction,
        I::Invoke(InvokeKind::Virtual | InvokeKind::Interface, _) | I::CheckCast(_) | I::InstanceOf(_)
    )
}

/// `count` out of `total`, as a part of at most `limit`. What has been seen stays seen.
fn scaled(count: u32, total: u32, limit: u32) -> u32 {
    let count = (u64::from(count) * u64::from(limit)).div_ceil(total.max(limit).into()) as u32;
    let dropped = (u32::BITS - count.leading_zeros()).saturating_sub(PRECISION);
    count >> dropped << dropped
}

impl Profile {
    pub fn stored(store: &Store, method: MethodRef) -> Option<Self> {
        store.get(name(method)?)
    }

    pub fn store(&self, store: &'static Store, method: MethodRef) {
        if let Some(name) = name(method) {
            store.put(Scope::Program, name, self);
        }
    }

    /// `name_of` names the class in a cell.
    pub fn of(body: &Body, name_of: impl Fn(u32) -> Option<ClassName>) -> Self {
        let (mut cells, mut types) = (body.profile.clone(), Vec::new());
        for (bci, _) in instructions(&body.code).filter(|&(_, instruction)| profiles_types(instruction)) {
            let own = &mut cells[bci as usize..][..3];
            let counts = TypeProfile::frequencies_in(own[0]);
            let total = counts.iter().sum();
            let row = |row: usize| Some((name_of(own[1 + row])?, counts[row])).filter(|_| counts[row] > 0);
            let classes: SmallVec<[_; 2]> = (0..2).filter_map(row).collect();
            if total > 0 {
                types.push(Types {
                    bci: bci as u16,
                    others: scaled(total - classes.iter().map(|class| class.1).sum::<u32>(), total, RECEIVERS),
                    classes: classes.into_iter().map(|(name, count)| (name, scaled(count, total, RECEIVERS))).collect(),
                });
            }
            own.copy_from_slice(&[own[0] & TYPE_FLAGS, 0, 0]);
        }
        let mut is_first = vec![false; cells.len()];
        instructions(&body.code).for_each(|(bci, _)| is_first[bci as usize] = true);
        let kept = |(at, cell): (usize, u32)| {
            (
                at as u16,
                if is_first[at] { cell & TYPE_FLAGS } else { scaled(cell.min(!TYPE_FLAGS), body.invocations, CALLS) },
            )
        };
        let cells = cells.into_iter().enumerate().map(kept).filter(|&(_, cell)| cell != 0).collect();
        Self { calls: scaled(body.invocations, body.invocations, CALLS), cells, types }
    }

    /// Adds it to a copy of the method's own profile. `cell_of` gives the cell for a class, if that is loaded.
    pub fn add_to(&self, body: &mut Body, cell_of: impl Fn(ClassName) -> Option<u32>) {
        body.profile.resize(body.code.len(), 0);
        body.invocations = body.invocations.saturating_add(self.calls);
        for &(at, stored) in &self.cells {
            let cell = &mut body.profile[usize::from(at)];
            *cell = cell.saturating_add(stored & !TYPE_FLAGS) | stored & TYPE_FLAGS;
        }
        for types in &self.types {
            let own = &mut body.profile[usize::from(types.bci)..][..3];
            let [first, second, mut others] = TypeProfile::frequencies_in(own[0]);
            if first + second + others >= RECEIVERS {
                continue;
            }
            let mut rows: SmallVec<[_; 4]> =
                [(own[1], first), (own[2], second)].into_iter().filter(|row| row.0 != 0).collect();
            for &(name, count) in &types.classes {
                match cell_of(name).map(|cell| (cell, rows.iter().position(|row| row.0 == cell))) {
                    Some((_, Some(known))) => rows[known].1 += count,
                    Some((cell, None)) => rows.push((cell, count)),
                    None => others += count,
                }
            }
            rows.sort_by_key(|row| std::cmp::Reverse(row.1));
            others += types.others + rows.iter().skip(2).map(|row| row.1).sum::<u32>();
            rows.resize(2, (0, 0));
            let counts = rows[0].1 | rows[1].1 << COUNT_BITS | others << (2 * COUNT_BITS);
            own.copy_from_slice(&[own[0] & TYPE_FLAGS | counts, rows[0].0, rows[1].0]);
        }
    }
}
