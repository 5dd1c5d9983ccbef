//! The frames that agents see, and so what a depth counts.

use std::ops::ControlFlow;

use davit_loader::MethodRef;
use davit_runtime::release::UNMOUNTS_FOR_MONITORS;
use davit_runtime::{Frames, JavaFrame};

/// The natives that switch stacks are no frames on HotSpot, and newer JDKs also hide the methods that yield.
pub fn is_shown(method: MethodRef) -> bool {
    let yields = || method.name().starts_with(b"yield") && UNMOUNTS_FOR_MONITORS.holds();
    method.holder.name() != "jdk/internal/vm/Continuation" || !(method.access.is_native() || yields())
}

/// Visits the frames that are [shown](is_shown), innermost first, each with its depth.
pub fn walk(frames: Option<Frames<'_>>, mut visit: impl FnMut(usize, JavaFrame<'_>) -> ControlFlow<()>) {
    let Some(frames) = frames else { return };
    let mut depth = 0;
    frames.walk_frames(|frame| {
        if !is_shown(frame.method) {
            return ControlFlow::Continue(());
        }
        depth += 1;
        visit(depth - 1, frame)
    });
}

/// The frame's `jlocation`.
pub fn location(frame: &JavaFrame<'_>) -> i64 {
    if frame.method.access.is_native() { -1 } else { frame.bci.into() }
}
