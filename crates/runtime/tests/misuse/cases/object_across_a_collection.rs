use davit_runtime::{Handle, Mutator, strings};

fn across_an_allocation(thread: &mut Mutator, handle: Handle) -> usize {
    let object = thread.get(handle);
    let _ = strings::new(thread, "may collect");
    object.size()
}

fn while_in_native_code(thread: &mut Mutator, handle: Handle) -> usize {
    let object = thread.get(handle);
    thread.in_native(|| object.size())
}

fn out_of_a_safepoint(thread: &mut Mutator, handle: Handle) {
    thread.stop_the_world(|thread, _| thread.get(handle));
}

fn main() {}
