use davit_layout::BasicType;
use davit_runtime::Primitive;

#[derive(Clone, Copy)]
struct Wide([u8; 64]);

impl Primitive for Wide {
    const TYPE: BasicType = BasicType::Byte;
}

fn main() {}
