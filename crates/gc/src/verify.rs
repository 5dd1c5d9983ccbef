//! Heap verification: panics at the first broken invariant, naming the object and what holds it.

use davit_layout::object::{ALIGNMENT, KLASS_OFFSET};
use davit_layout::{NarrowKlass, ObjRef, card};

use crate::object::{self, Field, ObjectModel};
use crate::spaces::Spaces;
use crate::walk::walk;
use crate::{Heap, Vm};

/// What emptied space is filled with under stress.
pub const POISON: u8 = 0xba;

pub fn verify(heap: &Heap, spaces: &Spaces, model: ObjectModel, vm: &mut dyn Vm) {
    let lacks_card_mark = |field: Field, target: ObjRef| {
        let is_old_to_young = field.address() < spaces.young_start() && target.address() >= spaces.young_start();
        is_old_to_young && !heap.cards().is_dirty(field.address())
    };
    let check = |object: ObjRef, source: Option<(ObjRef, Field)>| {
        let fault = match check_object(spaces, model, object) {
            Err(fault) => fault,
            Ok(()) if source.is_some_and(|(_, field)| lacks_card_mark(field, object)) => {
                "is young, and is reached from a clean card"
            }
            Ok(()) => return,
        };
        let holder = source.map_or("a root".into(), |(holder, _)| format!("{holder:x?}"));
        panic!("heap verification: {object:x?}, held by {holder}, {fault}");
    };
    walk(heap, model, vm, check, |_| {});
    verify_object_starts(spaces, model);
}

fn check_object(spaces: &Spaces, model: ObjectModel, object: ObjRef) -> Result<(), &'static str> {
    let address = object.address();
    let space = spaces.occupied().into_iter().find(|space| space.contains(&address));
    let space = space.ok_or("is in no occupied space")?;
    if !address.is_multiple_of(ALIGNMENT) {
        return Err("is misaligned");
    }
    if [0, u32::from_ne_bytes([POISON; 4])].contains(&object::read::<NarrowKlass>(object, KLASS_OFFSET).0) {
        return Err("has no klass");
    }
    if object::mark_word(object).forwardee().is_some() {
        return Err("is forwarded");
    }
    if address + model.size(object, object::klass(object)) > space.end {
        return Err("overruns its space");
    }
    Ok(())
}

fn verify_object_starts(spaces: &Spaces, model: ObjectModel) {
    for (object, klass) in model.old_objects(spaces.old.used()) {
        let end = object.address() + model.size(object, klass);
        assert!(end <= spaces.old.top, "heap verification: the last old object overruns");
        for card in (object.address().next_multiple_of(card::BYTES)..end).step_by(card::BYTES) {
            assert_eq!(spaces.object_starts.object_at_card(card), object, "heap verification: wrong object start");
        }
    }
}
