//! The objects of `java.lang` that the VM makes and reads itself: strings, mirrors, threads and method handles.
//!
//! Nothing here runs Java code or loads a class. It uses `vm`, `object`, `thread` and `heap`.

pub mod method_handles;
pub mod mirror;
pub mod strings;
pub mod threads;

use std::sync::OnceLock;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::strings::InternTable;
use crate::thread::{Permanent, ThreadShared};

struct State {
    interned: Mutex<InternTable>,
    /// In the order of [`mirror::PRIMITIVES`].
    primitive_mirrors: OnceLock<Vec<Permanent>>,
    /// The platform threads that are alive, by `Thread.getId`.
    threads_by_id: Mutex<FxHashMap<i64, &'static ThreadShared>>,
}

static STATE: State = State {
    interned: Mutex::new(InternTable::new()),
    primitive_mirrors: OnceLock::new(),
    threads_by_id: Mutex::new(FxHashMap::with_hasher(FxBuildHasher)),
};
