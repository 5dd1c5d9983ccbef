//! The JDK's `EventWriter`, through which Java code fills a buffer.
//!
//! A virtual thread uses that of its carrier, which it does not leave in the middle of an event. On JDK 17 the writer
//! commits an event itself, unless the VM has `notified` it of a new epoch. Later it calls [`commit`].

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use davit_gc::Global;
use davit_runtime::known::{KnownClass, KnownField, KnownMethod};
use davit_runtime::release::{EVENT_CONFIGURATIONS, PINS_FOR_EVENTS};
use davit_runtime::{
    Handle, JavaFrame, JavaStack, Loadable, Mutator, Obj, Result, World, call, construction, mirror, vm,
};

use super::buffer::Buffer;
use super::{epoch, lock, threads};
use crate::format::encoding::MAX_RECORD_SIZE;

struct Layout {
    class: &'static KnownClass,
    thread_id: KnownField<i64>,
    start: KnownField<i64>,
    position: KnownField<i64>,
    end: KnownField<i64>,
    is_valid: KnownField<bool>,
}

static OLD_CLASS: KnownClass = KnownClass::new("jdk/jfr/internal/EventWriter");
static OLD_LAYOUT: Layout = Layout::of(&OLD_CLASS);
static COMMITTED_ADDRESS: KnownField<i64> = OLD_CLASS.field("startPositionAddress");
static IS_NOTIFIED: KnownField<bool> = OLD_CLASS.field("notified");

static NEW_CLASS: KnownClass = KnownClass::new("jdk/jfr/internal/event/EventWriter");
static NEW_LAYOUT: Layout = Layout::of(&NEW_CLASS);
static IS_EXCLUDED: KnownField<bool> = NEW_CLASS.field("excluded");
static PINS: KnownField<bool> = NEW_CLASS.field("pinVirtualThread");

/// It remembers the strings that have gone to the constant pool.
static STRING_CACHE: KnownClass = KnownClass::new("jdk/jfr/internal/StringPool");
static EMPTY_CACHE: KnownMethod = STRING_CACHE.method("reset", "()V");
/// On JDK 17, an epoch from before which that cache holds nothing.
static CACHE_EPOCH: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static BUFFER: OnceCell<Arc<Buffer>> = const { OnceCell::new() };
}

impl Layout {
    const fn of(class: &'static KnownClass) -> Self {
        Self {
            class,
            thread_id: class.field("threadID"),
            start: class.field("startPosition"),
            position: class.field("currentPosition"),
            end: class.field("maxPosition"),
            is_valid: class.field("valid"),
        }
    }
}

fn layout() -> &'static Layout {
    if EVENT_CONFIGURATIONS.holds() { &NEW_LAYOUT } else { &OLD_LAYOUT }
}

/// A thread that runs Java code as it ends may have lost its buffer already.
fn with_buffer<R>(action: impl FnOnce(&Buffer) -> R) -> Option<R> {
    BUFFER.try_with(|buffer| buffer.get().map(|buffer| action(buffer))).ok().flatten()
}

/// The calling thread's writer, ready for an event, if it has one.
pub fn current<'s>(thread: &Mutator<'s>) -> Option<Handle<'s>> {
    with_buffer(|buffer| Some(thread.handle(prepare(thread, buffer)?))).flatten()
}

fn prepare<'t>(thread: &'t Mutator, buffer: &Buffer) -> Option<Obj<'t>> {
    let (writer, identity) = (thread.load_root(&buffer.writer)?, threads::current(thread));
    writer.set(&layout().thread_id, identity.id as i64);
    buffer.epoch.store(epoch(thread), Relaxed);
    if buffer.is_oversized.load(Relaxed) && writer.get(&layout().position) == writer.get(&layout().start) {
        refill(thread, buffer, 0, 0);
    }
    if EVENT_CONFIGURATIONS.holds() {
        writer.set(&IS_EXCLUDED, identity.is_excluded);
    } else if buffer.is_muted.load(Relaxed) != identity.is_excluded {
        let mut store = lock(thread);
        buffer.drain(&mut store.events);
        buffer.is_muted.store(identity.is_excluded, Relaxed);
    }
    if PINS_FOR_EVENTS.holds() {
        writer.set(&PINS, thread.current_thread() != thread.thread_object());
    }
    Some(writer)
}

/// Gives the calling thread a writer.
pub fn create<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    let class = layout().class.load(thread)?;
    let handle = construction::instantiate(thread, class)?;
    // Initializing the class may have recorded an event.
    if let Some(writer) = current(thread) {
        return Ok(writer);
    }
    let writer = thread.get(handle);
    let buffer = Arc::new(Buffer::new(Global::new(vm().heap.roots().strong(), Some(writer.live()))));
    if !EVENT_CONFIGURATIONS.holds() {
        writer.set(&COMMITTED_ADDRESS, buffer.committed.as_ptr().expose_provenance() as i64);
        writer.set(&IS_NOTIFIED, CACHE_EPOCH.load(Relaxed) != epoch(thread));
    }
    // Unless it is kept, the writer stays invalid and writes nothing.
    _ = BUFFER.try_with(|own| {
        refill(thread, own.get_or_init(|| buffer.clone()), 0, 0);
        prepare(thread, &buffer);
        lock(thread).buffers.push(buffer);
    });
    Ok(handle)
}

/// Empties the calling thread's buffer but for the `begun` bytes of an event, which has room for `wanted` more then.
pub fn flush(thread: &Mutator, begun: i32, wanted: i32) {
    with_buffer(|buffer| match (usize::try_from(begun), usize::try_from(wanted)) {
        (Ok(begun), Ok(wanted)) if begun + wanted <= MAX_RECORD_SIZE => refill(thread, buffer, begun, wanted),
        // The writer drops the event.
        _ => _ = thread.load_root(&buffer.writer).map(|writer| writer.set(&layout().is_valid, false)),
    });
}

fn refill(thread: &Mutator, buffer: &Buffer, begun: usize, wanted: usize) {
    let Some(writer) = thread.load_root(&buffer.writer) else { return };
    buffer.drain(&mut lock(thread).events);
    let (addresses, layout) = (buffer.make_room(begun, wanted), layout());
    writer.set(&layout.start, addresses.start as i64);
    writer.set(&layout.position, (addresses.start + begun) as i64);
    writer.set(&layout.end, addresses.end as i64);
    writer.set(&layout.is_valid, true);
}

/// Commits the event that ends at this address, and returns that. If the epoch in which it was begun has ended, it
/// returns the address at which to write it again.
pub fn commit(thread: &Mutator, end: i64) -> i64 {
    let commit = |buffer: &Buffer| {
        if buffer.epoch.load(Relaxed) == epoch(thread) {
            buffer.committed.store(end as usize, Release);
        }
        buffer.committed.load(Relaxed) as i64
    };
    with_buffer(commit).unwrap_or(end)
}

/// Whether no thread stands where JDK 17's code would miss the end of an epoch. That is after it has given other threads
/// a string's id and before the VM has the string, or after a writer has last looked for a notice and before it commits.
pub(super) fn can_end_epoch(world: &World) -> bool {
    /// Deeper than the calls that are made there.
    const DEPTH: usize = 8;
    let would_miss_it = |stack: &JavaStack| {
        let (mut depth, mut is_in_unsafe) = (0, true);
        let verdict = stack.find_frame(|JavaFrame { method, bci, .. }| {
            let class = method.holder.name();
            let is_there = method.name() == "storeString" && class.starts_with(STRING_CACHE.name().as_bytes())
                || method.name() == "endEvent" && class == OLD_CLASS.name() && is_in_unsafe && bci != 0;
            is_in_unsafe &= class == "jdk/internal/misc/Unsafe";
            depth += 1;
            (is_there || depth == DEPTH).then_some(is_there)
        });
        verdict == Some(true)
    };
    EVENT_CONFIGURATIONS.holds() || !world.stacks().any(would_miss_it)
}

pub(super) fn begin_epoch(thread: &Mutator, _: &World, buffers: &[Arc<Buffer>]) {
    if !EVENT_CONFIGURATIONS.holds() {
        for writer in buffers.iter().filter_map(|buffer| thread.load_root(&buffer.writer)) {
            writer.set(&IS_NOTIFIED, true);
        }
    } else if let Some(class) = STRING_CACHE.loaded()
        && let Some(statics) = mirror::existing(thread, class)
        && let Some(field) = class.fields().find(|field| field.name() == "generation" && field.descriptor() == "S")
        && field.access.is_static()
    {
        // The cache keeps this in the low bits of an id, and a negative one would spill into the rest.
        let generation = (epoch(thread) % i16::MAX as u64) as i16;
        // SAFETY: a mirror holds the static fields of its class, and this one is a `short`.
        unsafe { statics.write(field.offset, generation) };
    }
}

/// On JDK 17 a writer does this when it is notified, which one that is made later need not be.
pub(super) fn empty_string_cache(thread: &mut Mutator) {
    let epoch = epoch(thread);
    if EVENT_CONFIGURATIONS.holds() {
        return;
    }
    if STRING_CACHE.loaded().is_some_and(|class| class.is_initialized()) && call(thread, &EMPTY_CACHE, &[]).is_err() {
        thread.take_exception();
        return;
    }
    CACHE_EPOCH.store(epoch, Relaxed);
}
