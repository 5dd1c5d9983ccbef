//! What a thread keeps in its block, which a virtual thread reads and writes each time that it mounts.

use davit_layout::thread::{PLATFORM_THREAD_OFFSET, SCOPED_VALUE_CACHE_OFFSET, THREAD_OBJECT_OFFSET};

use super::{Expansion, gives};
use crate::Value;
use crate::build::Builder;
use crate::environment::MethodInfo;
use crate::graph::Known;
use crate::op::{Op, Type};

pub(super) fn current_thread(builder: &mut Builder, method: &MethodInfo, _: &[Value]) -> Expansion {
    let thread = builder.edit.append(Op::CurrentThread, Type::Reference, &[]);
    builder.edit.graph[thread].known = Known::instance_of(Some(method.holder));
    gives(thread)
}

pub(super) fn carrier_thread(builder: &mut Builder, method: &MethodInfo, _: &[Value]) -> Expansion {
    let thread = builder.edit.append(Op::ThreadRoot(PLATFORM_THREAD_OFFSET), Type::Reference, &[]);
    builder.edit.graph[thread].known = Known::instance_of(Some(method.holder));
    gives(thread)
}

pub(super) fn set_current_thread(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    builder.edit.append(Op::SetThreadRoot(THREAD_OBJECT_OFFSET), Type::Void, &args[1..]);
    Some(Ok(None))
}

pub(super) fn scoped_value_cache(builder: &mut Builder, _: &MethodInfo, _: &[Value]) -> Expansion {
    gives(builder.edit.append(Op::ThreadRoot(SCOPED_VALUE_CACHE_OFFSET), Type::Reference, &[]))
}

pub(super) fn set_scoped_value_cache(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    builder.edit.append(Op::SetThreadRoot(SCOPED_VALUE_CACHE_OFFSET), Type::Void, args);
    Some(Ok(None))
}

/// `Continuation.pin` and `unpin`.
pub(super) fn add_pins<const CHANGE: i8>(builder: &mut Builder, _: &MethodInfo, _: &[Value]) -> Expansion {
    builder.edit.append(Op::AddPins(CHANGE), Type::Void, &[]);
    Some(Ok(None))
}

/// A notice that the runtime has no use for: it tells debuggers by itself, and never searches frames for scoped values.
pub(super) fn ignore_notice(_: &mut Builder, _: &MethodInfo, _: &[Value]) -> Expansion {
    Some(Ok(None))
}
