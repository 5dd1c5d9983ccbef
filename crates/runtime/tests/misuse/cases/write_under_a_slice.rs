use davit_runtime::{Handle, Mutator};

fn change_what_is_borrowed(thread: &mut Mutator, array: Handle) -> u8 {
    let bytes = thread.get(array).elements::<u8>();
    thread.write_elements(array, 0, &[1u8]);
    bytes[0]
}

fn main() {}
