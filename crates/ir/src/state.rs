//! Frame states: what the interpreter needs in order to take over from compiled code.

use serde::{Deserialize, Serialize};

use crate::environment::Payload;
use crate::{ClassId, Element, Value};

/// How the innermost frame goes on. Outer frames are always in the middle of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resume {
    /// Runs the instruction at its position.
    At,
    /// Pushes the result, if there is one, and runs the next instruction.
    After(Option<Element>),
}

/// Where a value belongs. Frames are numbered from the outermost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Local {
        frame: u8,
        index: u16,
    },
    /// A local that is a `long`, and whose value is given as an `int`.
    WidenedLocal {
        frame: u8,
        index: u16,
    },
    /// The next operand slot of the frame.
    Stack {
        frame: u8,
    },
    /// The next monitor of the frame. An elided one has yet to be entered.
    Lock {
        frame: u8,
        elided: bool,
    },
    /// A field or element of a removed object.
    Field {
        object: u32,
        offset: u32,
        element: Element,
    },
    /// 128 bits of the lanes of a removed vector, mask or shuffle.
    Part {
        object: u32,
        index: u8,
    },
    /// The preallocated boxes, among which a removed box has to be looked for first.
    BoxCache {
        object: u32,
    },
}

/// The frames at a node's position. Dead locals are left out.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub resume: Resume,
    /// Whether some frame has a handler or a lock here, so that an exception cannot just unwind them all.
    pub catches: bool,
    pub entries: Vec<(Place, Value)>,
}

/// An object that exists only in frame states, and is allocated if one of them is needed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct VirtualObject {
    pub class: ClassId,
    pub length: Option<u32>,
    /// Set if it stands for a [`Pack`](crate::op::Op::Pack).
    pub payload: Option<Payload>,
}
