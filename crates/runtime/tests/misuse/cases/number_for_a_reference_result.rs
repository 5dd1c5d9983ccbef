use davit_runtime::{Mutator, native_fn};

fn address(_: &mut Mutator) -> i64 {
    8
}

fn main() {
    native_fn!("address()J", address);
    native_fn!("address()Ljava/lang/Object;", address);
}
