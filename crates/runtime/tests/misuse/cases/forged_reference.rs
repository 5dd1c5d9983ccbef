use davit_layout::{NarrowRef, ObjRef};
use davit_runtime::Obj;

fn from_a_number() {
    ObjRef::from_address(8);
    NarrowRef(1).decode();
    Obj::from_slot(8);
}

fn from_an_old_address(address: ObjRef) {
    Obj::from_raw(address);
}

fn through_a_root(root: &davit_gc::Root, address: Option<ObjRef>) {
    root.set(address);
}

fn main() {}
