use davit_runtime::{Obj, known};

fn forge_a_class(mirror: Obj) {
    mirror.set(&known::class::KLASS, 8);
}

fn main() {}
