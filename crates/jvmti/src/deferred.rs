//! The events that arise where no agent may run, in a collection or on a compiler's thread. A thread of the VM's own
//! posts them soon after, in order. It is started when there is first something to post.

use std::collections::VecDeque;
use std::ffi::CString;
use std::ptr;
use std::sync::Once;

use davit_gc::Global;
use davit_loader::MethodRef;
use davit_runtime::tool_interface::{self, CodeDescription, Event};
use davit_runtime::{InNative, Mutator, console, registry, vm};
use parking_lot::{Condvar, Mutex, ReentrantMutex};
use rustc_hash::FxHashSet;

use crate::environment::Environment;
use crate::events::{self, Argument};
use crate::method_ids;

const STACK_BYTES: usize = 1 << 20;

pub enum Deferred {
    /// The roots keep the classes of its methods loaded.
    CodeInstalled(CodeDescription, #[expect(dead_code, reason = "they are only held")] Vec<Global>),
    CodeFreed {
        method_id: usize,
        address: usize,
    },
    ClassUnloaded(CString),
    /// Tagged objects may have died.
    Collected,
}

static QUEUE: Mutex<VecDeque<Deferred>> = Mutex::new(VecDeque::new());
static HAS_WORK: Condvar = Condvar::new();
/// It is held while agents run, so that a [flush] also waits for an event that is under way.
static POSTING: ReentrantMutex<()> = ReentrantMutex::new(());

pub fn push(event: Deferred) {
    static STARTED: Once = Once::new();
    let mut queue = QUEUE.lock();
    if !matches!((&event, queue.back()), (Deferred::Collected, Some(Deferred::Collected))) {
        queue.push_back(event);
    }
    drop(queue);
    HAS_WORK.notify_one();
    STARTED.call_once(|| {
        if let Err(error) = registry::spawn_helper("agent events".into(), STACK_BYTES, serve) {
            console::warn(format_args!("agents will be told late of freed objects and compiled code: {error}"));
        }
    });
}

fn serve(thread: &mut InNative) -> ! {
    loop {
        HAS_WORK.wait_while(&mut QUEUE.lock(), |queue| queue.is_empty());
        thread.in_vm(flush);
    }
}

/// Posts all that is queued, on the calling thread.
pub fn flush(thread: &mut Mutator) {
    let _posting = thread.in_native(|| POSTING.lock());
    while let Some(event) = next() {
        // SAFETY: each event is given its own arguments, which outlast the callback.
        unsafe {
            match &event {
                Deferred::CodeInstalled(code, _) => {
                    for environment in events::listeners(thread, Event::CompiledMethodLoad) {
                        post_code(thread, environment, code);
                    }
                }
                &Deferred::CodeFreed { method_id, address } => {
                    events::post(thread, Event::CompiledMethodUnload, &[method_id.into(), address.into()]);
                }
                Deferred::ClassUnloaded(name) => {
                    events::post(thread, Event::ClassUnload, &[(name.as_ptr() as usize).into()]);
                }
                Deferred::Collected => post_freed_objects(thread),
            }
        }
    }
}

fn next() -> Option<Deferred> {
    QUEUE.lock().pop_front()
}

pub fn post_freed_objects(thread: &mut Mutator) {
    if !tool_interface::wants(Event::ObjectFree) {
        return;
    }
    for environment in events::listeners(thread, Event::ObjectFree) {
        let freed = environment.tags.lock().take_freed(thread);
        for tag in freed {
            // SAFETY: the event's argument is the tag.
            unsafe { events::post_to(thread, environment, Event::ObjectFree, &[tag.into()]) };
        }
    }
}

/// Roots that keep all the code's methods loaded.
pub fn anchors_of(thread: &Mutator, code: &CodeDescription) -> Vec<Global> {
    let methods = code.places.iter().flat_map(|(_, frames)| frames).map(|&(method, _)| method).chain([code.method]);
    let revisions: FxHashSet<_> = methods.map(|method| method.revision()).collect();
    let anchors = revisions.iter().filter_map(|revision| thread.load_root(revision.anchor()?));
    anchors.map(|anchor| Global::new(vm().heap.roots().strong(), Some(anchor.live()))).collect()
}

/// A `PCStackInfo` of `jvmticmlr.h`.
#[repr(C)]
struct InlinedFrames {
    address: usize,
    count: i32,
    methods: *const usize,
    offsets: *const u32,
}

/// A `jvmtiCompiledMethodLoadInlineRecord`.
#[repr(C)]
struct InlineRecord {
    kind: i32,
    version: [i32; 2],
    next: *const InlineRecord,
    count: i32,
    places: *const InlinedFrames,
}

/// Posts `CompiledMethodLoad`. The caller keeps the code's classes loaded.
pub fn post_code(thread: &mut Mutator, environment: &Environment, code: &CodeDescription) {
    const INLINE_INFO: i32 = 2;
    let outermost = |frames: &[(MethodRef, u32)]| frames.last().map_or(0, |&(_, bci)| bci as usize);
    let map: Vec<_> = code.places.iter().map(|(address, frames)| [*address, outermost(frames)]).collect();
    let columns: Vec<(Vec<_>, Vec<_>)> = code
        .places
        .iter()
        .map(|(_, frames)| frames.iter().map(|&(it, bci)| (method_ids::of(it), bci)).unzip())
        .collect();
    let describe = |(&[address, _], (methods, offsets)): (&[usize; 2], &(Vec<usize>, Vec<u32>))| InlinedFrames {
        address,
        count: methods.len() as i32,
        methods: methods.as_ptr(),
        offsets: offsets.as_ptr(),
    };
    let places: Vec<_> = map.iter().zip(&columns).map(describe).collect();
    let (count, places) = (places.len() as i32, places.as_ptr());
    let record = InlineRecord { kind: INLINE_INFO, version: [1, 0], next: ptr::null(), count, places };
    let (map, record) = (map.as_ptr() as usize, &raw const record as usize);
    let words =
        [method_ids::of(code.method), code.addresses.len(), code.addresses.start, code.places.len(), map, record];
    // SAFETY: these are the event's arguments, and all that they point to outlasts the callback.
    unsafe { events::post_to(thread, environment, Event::CompiledMethodLoad, &words.map(Argument::Word)) };
}
