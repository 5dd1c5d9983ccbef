//! The foreign function API of JDK 21 and later.
//!
//! The JDK breaks structs and addresses up into primitives, and names the location of each in the C calling convention.
//! What is left to the VM is to put them there, and to leave and enter Java.
//!
//! It uses `stubs`, `jni` and the natives of member names.

pub(super) mod downcall;
mod downcall_stub;
pub(super) mod upcall;

use davit_platform::foreign::{Registers, STACK_STORAGE};
use davit_runtime::Obj;
use davit_runtime::known::{KnownClass, KnownField};

static STORAGE: KnownClass = KnownClass::new("jdk/internal/foreign/abi/VMStorage");
static KIND: KnownField<i8> = STORAGE.field("type");
static SIZE: KnownField<i16> = STORAGE.field("segmentMaskOrSize");
static INDEX: KnownField<i32> = STORAGE.field("indexOrOffset");

/// Where an argument or a result travels.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Location {
    Integer(usize),
    Vector(usize),
    Stack {
        offset: usize,
        size: usize,
    },
    // The rest are for the VM, and do not reach the C function.
    Function,
    /// The address of the memory that holds a result of several registers.
    ResultBuffer,
    /// The address at which to save `errno`.
    CapturedState,
    /// The offset into the heap array that is the argument before.
    Offset,
}

impl Location {
    /// Reads an array of `VMStorage`.
    fn list(storages: Obj<'_>) -> Box<[Self]> {
        (0..storages.length()).map(|index| storages.element(index).map_or(Self::Offset, Self::of)).collect()
    }

    fn of(storage: Obj<'_>) -> Self {
        let index = storage.get(&INDEX) as usize;
        match storage.get(&KIND) as u8 {
            0 => Self::Integer(index),
            1 => Self::Vector(index),
            STACK_STORAGE => Self::Stack { offset: index, size: (storage.get(&SIZE) as usize).min(size_of::<u64>()) },
            _ => [Self::Function, Self::ResultBuffer, Self::CapturedState][index],
        }
    }

    fn register(self, registers: &mut Registers) -> &mut u64 {
        match self {
            Self::Integer(number) => &mut registers.integers[number],
            Self::Vector(number) => &mut registers.vectors[number],
            _ => unreachable!("the JDK passes this in a register"),
        }
    }
}

/// Each of a result's registers, with the index of its word in a result buffer. A vector takes two words there.
fn buffer_layout(results: &[Location]) -> impl Iterator<Item = (Location, usize)> {
    results.iter().scan(0, |next, &location| {
        let words = if matches!(location, Location::Vector(_)) { 2 } else { 1 };
        Some((location, std::mem::replace(next, *next + words)))
    })
}
