//! *Leaves*: Rust routines that stand in for methods of the JDK, in every tier. `table.rs` lists them.
//!
//! A leaf neither collects, throws nor polls. Where its method would throw, it *declines*, having changed nothing that
//! the method would not, and the caller calls the method itself.
//!
//! The crate reads objects through `runtime`, and both the interpreter and compiled code call it. What the compiler
//! expands in place of a call is in `ir`.

mod arrays;
mod base64;
mod big_integer;
mod bits;
mod chacha;
mod ciphers;
pub mod classes;
mod curves;
mod digests;
mod math;
mod raw_memory;
mod reflection;
mod sorting;
mod table;
mod text;
mod threads;
mod words;

use davit_layout::Slot;
use davit_loader::MethodRef;
use davit_runtime::vm;

use self::table::{CLASSES, LEAVES};

/// What a leaf that [may decline](Leaf::may_decline) returns when it does.
pub const DECLINED: Slot = i64::MIN as Slot;

#[derive(Clone, Copy)]
pub enum Writes {
    Nothing,
    Arrays,
    Anything,
}

pub struct Leaf {
    name: &'static str,
    descriptor: &'static str,
    /// The address of a C function that takes one word for each argument, and returns a word.
    pub address: fn() -> usize,
    /// The same routine, for arguments that lie in an interpreter's slots. They must be current values of the method's
    /// argument types.
    pub from_slots: unsafe fn(*const Slot) -> Slot,
    pub writes: Writes,
    pub may_decline: bool,
    /// It makes an object, and so declines whenever the thread's buffer is used up.
    pub allocates: bool,
    /// Whether it gives the same primitive whenever it has the same arguments.
    pub is_constant: bool,
}

/// The number of the leaf that stands in for `method`.
pub fn find(method: MethodRef) -> Option<u16> {
    if method.holder.loader != vm().classes.boot_loader() || method.is_altered() {
        return None;
    }
    let mut start = 0;
    for &(class, count) in CLASSES {
        if method.holder.name() == class {
            let is_match = |leaf: &Leaf| method.name() == leaf.name && method.descriptor() == leaf.descriptor;
            return LEAVES[start..][..count].iter().position(is_match).map(|index| (start + index) as u16);
        }
        start += count;
    }
    None
}

/// The number of the leaf for `Reference.get`, which also stands for any other load of a referent.
pub fn referent_leaf() -> u16 {
    let position = methods().position(|[class, name, _]| (class, name) == ("java/lang/ref/Reference", "get"));
    position.expect("the table has it") as u16
}

/// The class, name and descriptor of each leaf's method. No JDK has them all.
pub fn methods() -> impl Iterator<Item = [&'static str; 3]> {
    let classes = CLASSES.iter().flat_map(|&(class, count)| std::iter::repeat_n(class, count));
    classes.zip(LEAVES).map(|(class, leaf)| [class, leaf.name, leaf.descriptor])
}

#[inline]
pub fn get(number: u16) -> &'static Leaf {
    &LEAVES[usize::from(number)]
}
