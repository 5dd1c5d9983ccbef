//! The allocations that agents are told of: a random sample of all, and those that the VM's own natives make.
//!
//! The end of a thread's buffer is drawn back to its next sample, so the fast paths of the tiers test nothing more.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::klass::Shape;

use crate::thread::{FrameKind, Handle, Mutator};
use crate::tool_interface::{self, Event};

static MEAN_INTERVAL: AtomicU32 = AtomicU32::new(512 << 10);

/// Sets how many bytes a thread allocates between samples, on average.
pub fn set_mean_interval(bytes: u32) {
    MEAN_INTERVAL.store(bytes, Relaxed);
}

/// An exponential distribution gives each byte the same chance, whatever pattern the allocations have.
fn draw_next_sample(thread: &Mutator, mean: u32) {
    let uniform = f64::from(thread.os_thread().next_random()) / f64::from(u32::MAX);
    let distance = (-uniform.ln() * f64::from(mean)) as u64;
    thread.os_thread().next_sample.set(Some((thread.block.tlab.allocated() + distance, mean)));
}

/// Whether the object that has just been made reaches past the point that was drawn.
fn is_sample(thread: &Mutator) -> bool {
    let mean = MEAN_INTERVAL.load(Relaxed);
    match thread.os_thread().next_sample.get().filter(|&(_, drawn_with)| drawn_with == mean) {
        Some((point, _)) => thread.block.tlab.allocated() > point,
        None => {
            draw_next_sample(thread, mean);
            mean == 0
        }
    }
}

fn is_in_built_in_native(thread: &Mutator) -> bool {
    // SAFETY: the top frame is null or a live record of this stack.
    let top = unsafe { thread.top_frame().as_ref() };
    top.is_some_and(|frame| frame.kind == FrameKind::Native && frame.method().jni_address() == 0)
}

/// Follows an allocation on the slow path. Agents are told neither of what they allocate themselves meanwhile, nor of a
/// mirror, which has no size yet.
#[cold]
pub(super) fn report(thread: &mut Mutator, object: Handle) {
    let is_mirror = thread.get(object).klass().header.shape == Shape::Mirror;
    if is_mirror || thread.os_thread().is_reporting_allocation.replace(true) {
        return;
    }
    if let Some(agents) = tool_interface::wanting(Event::SampledObjectAlloc) {
        if is_sample(thread) {
            agents.allocated(thread, object, Event::SampledObjectAlloc);
            draw_next_sample(thread, MEAN_INTERVAL.load(Relaxed));
        }
        let (tlab, point) = (&thread.block.tlab, thread.os_thread().next_sample.get().map_or(0, |(point, _)| point));
        tlab.end.set(tlab.end.get().min(tlab.top.get() + point.saturating_sub(tlab.allocated()) as usize));
    }
    if let Some(agents) = tool_interface::wanting(Event::VmObjectAlloc).filter(|_| is_in_built_in_native(thread)) {
        agents.allocated(thread, object, Event::VmObjectAlloc);
    }
    thread.os_thread().is_reporting_allocation.set(false);
}
