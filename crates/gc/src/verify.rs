//! Heap verification: panics at the first broken invariant, naming the object and what holds it.

use davit_layout::object::{ALIGNMENT, KLASS_OFFSET};
use davit_layout::thread::Tlab;
use davit_layout::{NarrowKlass, ObjRef, card};

use crate::bitmap::Bitmap;
use crate::object::{self, ObjectModel};
use crate::spaces::Spaces;
use crate::{CollectionKind, Heap, RootVisitor, Vm};

/// What emptied space is filled with under stress.
pub const POISON: u8 = 0xba;

pub fn verify(heap: &Heap, spaces: &Spaces, model: ObjectModel, vm: &mut dyn Vm) {
    let mut verifier = Verifier { spaces, model, seen: Bitmap::new(&spaces.heap()), pending: Vec::new() };
    vm.visit_roots(CollectionKind::Full, &mut verifier);
    heap.roots().for_each_owning_set(|set| set.update_all(|root| Some(verifier.object(root))));
    heap.roots().weak().update_all(|root| Some(verifier.object(root)));
    while let Some(holder) = verifier.pending.pop() {
        model.all_fields(holder, object::klass(holder), |fields| {
            for field in fields {
                let Some(target) = field.get() else { continue };
                verifier.reach(target, Some(holder));
                let is_old_to_young = (field.address() + 1..=target.address()).contains(&spaces.young_start());
                assert!(
                    !is_old_to_young || heap.cards().is_dirty(field.address()),
                    "heap verification: old {holder:x?} refers to young {target:x?} from a clean card"
                );
            }
        });
    }
    verify_object_starts(spaces, model);
}

fn verify_object_starts(spaces: &Spaces, model: ObjectModel) {
    let mut address = spaces.old.start;
    while address < spaces.old.top {
        let object = object::at(address);
        let end = address + model.size(object, object::klass(object));
        for card in (address.next_multiple_of(card::BYTES)..end).step_by(card::BYTES) {
            assert_eq!(spaces.object_starts.object_at_card(card), object, "heap verification: wrong object start");
        }
        address = end;
    }
    assert_eq!(address, spaces.old.top, "heap verification: the last old object overruns");
}

struct Verifier<'a> {
    spaces: &'a Spaces,
    model: ObjectModel,
    seen: Bitmap,
    pending: Vec<ObjRef>,
}

impl Verifier<'_> {
    fn reach(&mut self, object: ObjRef, holder: Option<ObjRef>) {
        if let Err(fault) = self.check(object) {
            let holder = holder.map_or("a root".into(), |holder| format!("{holder:x?}"));
            panic!("heap verification: {object:x?}, held by {holder}, {fault}");
        }
        if self.seen.claim(object) {
            self.pending.push(object);
        }
    }

    fn check(&self, object: ObjRef) -> Result<(), &'static str> {
        let address = object.address();
        let space = self.spaces.occupied().into_iter().find(|space| space.contains(&address));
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
        if address + self.model.size(object, object::klass(object)) > space.end {
            return Err("overruns its space");
        }
        Ok(())
    }
}

impl RootVisitor for Verifier<'_> {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        self.reach(object, None);
        object
    }

    fn tlab(&mut self, _: &Tlab) {}
}
