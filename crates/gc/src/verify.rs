//! Heap verification: panics at the first broken invariant, naming the object and what holds it.

use std::ops::Range;

use davit_layout::compression::object_alignment;
use davit_layout::object::KLASS_OFFSET;
use davit_layout::{NarrowKlass, ObjRef, card};

use crate::heap::State;
use crate::object::{self, Field, ObjectModel};
use crate::old::{OldObjects, Status, YoungLarge};
use crate::walk::walk;
use crate::{Heap, Vm};

/// What emptied space is filled with under stress.
pub const POISON: u8 = 0xba;

pub fn verify(heap: &Heap, state: &State, unswept_start: usize, vm: &mut dyn Vm) {
    let State { spaces, model, .. } = state;
    let occupied = spaces.occupied();
    let is_young =
        |object: ObjRef| object.address() >= spaces.young_start() || heap.regions.status(object) == Status::YoungLarge;
    let lacks_card_mark =
        |field: Field| field.address() < spaces.young_start() && !heap.cards().is_dirty(field.address());
    let check = |object: ObjRef, source: Option<(ObjRef, Field)>| {
        let fault = if !occupied.iter().any(|space| space.contains(&object.address())) {
            "is in no occupied space"
        } else if state.unmarked_new_objects.is_some() && !is_young(object) && !heap.marks.is_marked(object) {
            "was missed by marking"
        } else if let Err(fault) = check_object(&occupied, model, object) {
            fault
        } else if is_young(object) && source.is_some_and(|(_, field)| lacks_card_mark(field)) {
            "is young, and is reached from a clean card"
        } else {
            return;
        };
        let holder = source.map_or("a root".into(), |(holder, _)| format!("{holder:x?}"));
        panic!("heap verification: {object:x?}, held by {holder}, {fault}");
    };
    walk(heap, *model, vm, check, |_| {});

    let mut young_large =
        Vec::from_iter(spaces.young_large.iter().map(|large| YoungLarge::new(large.addresses.clone())));
    young_large.sort_unstable_by_key(|large| large.addresses.start);
    let old = OldObjects { heap, model: *model, young_large: &young_large, unswept_start };
    let tenured_bytes = verify_object_starts(&old, spaces.old.span());
    assert_eq!(tenured_bytes, spaces.old.used, "heap verification: the old generation's objects do not add up");
}

fn check_object(occupied: &[Range<usize>], model: &ObjectModel, object: ObjRef) -> Result<(), &'static str> {
    let address = object.address();
    if !address.is_multiple_of(object_alignment()) {
        return Err("is misaligned");
    }
    if [0, u32::from_ne_bytes([POISON; 4])].contains(&object::read::<NarrowKlass>(object, KLASS_OFFSET).0) {
        return Err("has no klass");
    }
    if object::mark_word(object).forwardee().is_some() {
        return Err("is forwarded or free");
    }
    let end = address + model.size(object, object::klass(object));
    if !occupied.iter().any(|space| space.start <= address && end <= space.end) {
        return Err("overruns its space");
    }
    Ok(())
}

/// Returns the bytes of all tenured objects.
fn verify_object_starts(old: &OldObjects, span: Range<usize>) -> usize {
    let (mut bytes, mut checked_card) = (0, 0);
    for (object, klass) in old.in_cards(&span) {
        let end = object.address() + old.model.size(object, klass);
        assert!(end <= span.end, "heap verification: the last old object overruns");
        let first_card = object.address() & !(card::BYTES - 1);
        let is_found = std::mem::replace(&mut checked_card, first_card) == first_card
            || old.in_cards(&(first_card..end)).any(|(found, _)| found == object);
        assert!(is_found, "heap verification: a walk over its card misses {object:x?}");
        for card in (object.address().next_multiple_of(card::BYTES)..end).step_by(card::BYTES) {
            assert_eq!(old.heap.starts.get(card), Some(object), "heap verification: wrong object start");
        }
        bytes += end - object.address();
    }
    bytes
}
