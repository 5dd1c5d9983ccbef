//! The second half of a full collection: slides live objects to the start of the heap, keeping their order.
//!
//! An object's new address follows from the bitmap alone: it is the number of live bytes before it. So one pass both
//! updates and moves objects, and Mark Words are left as they are.

use davit_layout::{NarrowRef, ObjRef};

use crate::bitmap::{BLOCK_BYTES, Bitmap, BlockTable};
use crate::object::{self, ObjectModel};
use crate::spaces::Spaces;
use crate::{CollectionKind, Heap, RootVisitor, Vm};

/// Moves all marked objects, updates every reference to them, and returns the address after the last.
pub fn compact(heap: &Heap, spaces: &mut Spaces, model: ObjectModel, live: Bitmap, vm: &mut dyn Vm) -> usize {
    let mut forwarding = Forwarding::new(live, spaces);
    vm.visit_roots(CollectionKind::Full, &mut forwarding);
    let update = |object| Some(forwarding.new_address(object));
    heap.roots().for_each_owning_set(|set| set.update_all(update));
    heap.roots().weak().update_all(update);

    let mut top = spaces.old.start;
    for mut unvisited in spaces.occupied() {
        while let Some(address) = forwarding.live.next_marked(unvisited.clone()) {
            let object = object::at(address);
            let klass = object::klass(object);
            let size = model.size(object, klass);
            model.all_fields(object, klass, |fields| {
                for field in fields {
                    if let Some(target) = field.get().filter(|target| target.address() >= forwarding.unmoved_end) {
                        field.set(update(target));
                    }
                }
            });
            if address != top {
                // SAFETY: the destination is lower in the heap, and all that lived there has been moved already.
                unsafe { object.field::<u8>(0).copy_to(top as *mut u8, size) };
            }
            spaces.object_starts.record(object::at(top), size);
            top += size;
            unvisited.start = address + size;
        }
    }
    top
}

struct Forwarding {
    live: Bitmap,
    /// Where the first live word of each block goes, compressed.
    destinations: BlockTable<u32>,
    /// There is no garbage below this address, so nothing there moves.
    unmoved_end: usize,
}

impl Forwarding {
    fn new(live: Bitmap, spaces: &Spaces) -> Self {
        let mut destinations = BlockTable::new(&spaces.heap());
        let (mut top, mut unmoved_end) = (spaces.old.start, spaces.old.start);
        for block in spaces.occupied().into_iter().flat_map(|range| range.step_by(BLOCK_BYTES)) {
            if top == block {
                unmoved_end = block;
            }
            let bytes = live.live_in_block(block);
            if bytes != 0 {
                *destinations.get_mut(block) = NarrowRef::encode(ObjRef::from_address(top)).0;
                top += bytes;
            }
        }
        Self { live, destinations, unmoved_end }
    }

    #[inline]
    fn new_address(&self, object: ObjRef) -> ObjRef {
        debug_assert!(self.live.is_marked(object), "a root was not shown to the marker");
        let block = NarrowRef(self.destinations.get(object.address())).decode().map_or(0, ObjRef::address);
        object::at(block + self.live.live_in_block_before(object.address()))
    }
}

impl RootVisitor for Forwarding {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        self.new_address(object)
    }
}
