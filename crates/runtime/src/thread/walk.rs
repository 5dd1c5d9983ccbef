//! Walking a thread's Java frames, whichever tier runs them.

use std::ops::ControlFlow;
use std::ptr;

use davit_gc::RootVisitor;
use davit_layout::{BasicType, ObjRef, Slot};
use davit_loader::{Annotations, MethodRef};
use smallvec::SmallVec;

use super::fiber::freezer::{Freezer, NoRoom};
use super::fiber::frozen::{self, FrozenFrame};
use super::tracing::is_debuggable;
use super::{CompiledRun, Frame, FrameKind, JavaStack, threads};
use crate::object::Obj;
use crate::object::known::KnownClass;
use crate::vm::vm;

static METHOD_ACCESSOR: KnownClass = KnownClass::new("jdk/internal/reflect/MethodAccessorImpl");

/// Whether a method only passes on a reflective call or a method handle's, so that checks of the caller skip it.
pub fn is_transparent(method: MethodRef) -> bool {
    method.intrinsic.is_some()
        || method.annotations.contains(Annotations::COMPILED_LAMBDA_FORM)
        || method.name() == "invoke" && method.holder.name() == "java/lang/reflect/Method"
        || METHOD_ACCESSOR.is_supertype_of(method.holder)
}

/// One activation of a Java method.
#[derive(Clone, Copy)]
pub struct JavaFrame<'a> {
    pub method: MethodRef,
    /// Zero in a native method.
    pub bci: u32,
    pub is_compiled: bool,
    /// The objects that it has locked, oldest first.
    pub locks: &'a [Obj<'a>],
    /// Gathers the locals, which few walks want. There are none unless the frame is interpreted or its method
    /// [shows them](shows_locals). A native method that is not frozen has a word for each argument instead.
    pub locals: &'a dyn Fn() -> Vec<Slot>,
}

/// Whether the access controller or a debugger reads the locals of the method's frames.
pub fn shows_locals(method: MethodRef) -> bool {
    is_debuggable() || is_privileged_call(method)
}

/// Whether the method's locals say with which privileges its callees run.
pub fn is_privileged_call(method: MethodRef) -> bool {
    method.name() == "executePrivileged"
        && method.holder.name() == "java/security/AccessController"
        && method.holder.loader == vm().classes.boot_loader()
}

/// How the interpreter lays out its frames.
pub trait InterpretedFrames: Sync {
    /// Visits the slots that hold references.
    ///
    /// # Safety
    /// `visit` leaves each slot with the present address of the same object.
    unsafe fn visit_roots(&self, frame: &Frame, visit: &mut dyn FnMut(&mut Slot));
}

/// Takes a stack's frames for a stack trace, which needs no more of each than its method and instruction.
///
/// # Safety
/// `add` says that there is a frame only if `walk` does, or has for that place since it last changed its meaning.
pub(crate) unsafe trait Tracer {
    /// Adds a frame, and says whether there was one. If need be it has `walk` show the activations, which gives false if
    /// there is none. A `place` is an address that stands for the same activations for as long as their code exists.
    fn add(&mut self, place: Option<usize>, walk: impl FnOnce(Activations<'_>) -> bool) -> ControlFlow<(), bool>;
}

pub(crate) type Activations<'v> = &'v mut dyn FnMut(MethodRef, u32);

/// How the compilers lay out their frames. The provided methods suit a VM that has none.
pub trait CompiledFrames: Sync {
    /// Visits the activations in a run, innermost first, with inlined methods expanded.
    fn walk(&self, _run: CompiledRun<'_>, _visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Shows the method and instruction of each activation in a run's newest frame. Says whether there is a frame.
    fn walk_newest(&self, _run: CompiledRun<'_>, _visit: &mut dyn FnMut(MethodRef, u32)) -> bool {
        false
    }

    /// Visits the slots that hold references.
    ///
    /// # Safety
    /// `visit` leaves each slot with the present address of the same object.
    unsafe fn visit_roots(&self, _run: CompiledRun<'_>, _visit: &mut dyn FnMut(&mut Slot)) {}

    /// Copies a run for the heap, and leaves it as it is.
    ///
    /// # Safety
    /// It `is_locking` just if its newest frame is waiting for a lock.
    unsafe fn freeze(
        &self,
        _run: CompiledRun<'_>,
        _is_locking: bool,
        _freezer: &mut Freezer<'_>,
    ) -> Result<(), NoRoom> {
        Ok(())
    }

    /// Gives up a run that has been frozen. It is not walked again.
    fn abandon(&self, _run: CompiledRun<'_>) {}

    /// Like [`Self::walk`], for one frozen frame.
    fn walk_frozen(
        &self,
        _frame: FrozenFrame<'_>,
        _visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl Frame {
    /// How many activations the record stands for.
    fn activations(&self) -> usize {
        let mut count = usize::from(matches!(self.kind, FrameKind::Interpreted | FrameKind::Native));
        if self.kind == FrameKind::Compiled {
            _ = threads().compiled_frames.walk(self.compiled_run(), &mut |_| {
                count += 1;
                ControlFlow::Continue(())
            });
        }
        count
    }

    /// # Safety
    /// As for [`JavaStack::visit_roots`].
    pub(super) unsafe fn visit_roots(&self, visitor: &mut dyn RootVisitor) {
        // SAFETY: the visitor is shown only slots that hold references, and the caller vouches for what it leaves there.
        // A native frame has a word for each argument.
        unsafe {
            let mut visit = |slot: &mut Slot| visitor.slot(slot);
            match self.kind {
                FrameKind::Interpreted => threads().interpreted_frames.visit_roots(self, &mut visit),
                FrameKind::Compiled => threads().compiled_frames.visit_roots(self.compiled_run(), &mut visit),
                FrameKind::Native => {
                    for (index, argument) in self.method().argument_types().enumerate() {
                        if argument == BasicType::Reference {
                            visit(&mut *self.locals.add(index));
                        }
                    }
                }
                FrameKind::Entry | FrameKind::Replaced => {}
            }
        }
    }
}

/// Shows each root to a closure, and changes none.
struct Reader<F>(F);

impl<F: FnMut(ObjRef)> RootVisitor for Reader<F> {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        self.0(object);
        object
    }
}

impl JavaStack {
    /// Shows each object that the stack refers to, with the depth of the frame that does if it is one.
    pub fn for_each_root<'t>(&'t self, mut visit: impl FnMut(Obj<'t>, Option<usize>)) {
        let mut depth = 0;
        // SAFETY: the visitors change no root, and no collection happens while the stack is borrowed.
        unsafe {
            for record in self.records() {
                record.visit_roots(&mut Reader(|object| visit(Obj::from_raw(object), Some(depth))));
                depth += record.activations();
            }
            self.visit_roots_outside_frames(&mut Reader(|object| visit(Obj::from_raw(object), None)));
        }
        if let Some(continuation) = self.continuation() {
            frozen::for_each_root(continuation, depth, visit);
        }
    }

    /// Visits the frames, innermost first, and on a fiber then those that are still frozen.
    pub fn walk_frames(&self, visit: impl FnMut(JavaFrame<'_>) -> ControlFlow<()>) {
        self.walk_frames_from(self.top_frame.get(), visit);
    }

    /// Like [`Self::walk_frames`], leaving out the records that are newer than `first`.
    pub fn walk_frames_from(&self, first: *const Frame, mut visit: impl FnMut(JavaFrame<'_>) -> ControlFlow<()>) {
        if self.walk_unfrozen_frames(first, &mut visit).is_continue()
            && let Some(continuation) = self.continuation()
        {
            _ = frozen::walk(continuation, &mut visit);
        }
    }

    /// Like [`Self::walk_frames_from`], for the frames that are on the stack itself. It reads nothing in the heap.
    pub(crate) fn walk_unfrozen_frames(
        &self,
        first: *const Frame,
        visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let all_locks = self.locks.borrow();
        let mut older_locks = all_locks.as_slice();
        let mut has_begun = false;
        self.records().try_for_each(|record| {
            let count = older_locks.iter().rev().take_while(|lock| ptr::eq(lock.frame, record)).count();
            let own_locks;
            (older_locks, own_locks) = older_locks.split_at(older_locks.len() - count);
            has_begun |= ptr::eq(record, first);
            let (bci, locals) = match record.kind {
                _ if !has_begun => return ControlFlow::Continue(()),
                FrameKind::Interpreted => (record.bci(), record.locals()),
                // SAFETY: a native frame has a word for each argument.
                FrameKind::Native => unsafe {
                    (0, std::slice::from_raw_parts(record.locals, record.method().argument_words.into()))
                },
                FrameKind::Compiled => return threads().compiled_frames.walk(record.compiled_run(), visit),
                FrameKind::Entry | FrameKind::Replaced => return ControlFlow::Continue(()),
            };
            let mut locks = SmallVec::<[Obj; 2]>::new();
            if record.is_locked_by_stub() {
                locks.push(self.lock_of_native(record));
            } else if count > 0 {
                // SAFETY: the recorded locks are roots.
                locks.extend(own_locks.iter().filter_map(|lock| unsafe { Obj::from_slot(lock.object) }));
            }
            visit(JavaFrame {
                method: record.method(),
                bci,
                is_compiled: false,
                locks: &locks,
                locals: &|| locals.to_vec(),
            })
        })
    }

    /// Like [`Self::walk_frames`], for a stack trace.
    #[inline]
    pub(crate) fn trace(&self, tracer: &mut impl Tracer) -> ControlFlow<()> {
        let only = |visit: Activations, method, bci| {
            visit(method, bci);
            true
        };
        for record in self.records() {
            match record.kind {
                FrameKind::Interpreted => {
                    tracer.add(Some(record.pc.addr()), |visit| only(visit, record.method(), record.bci()))?;
                }
                FrameKind::Native => {
                    tracer.add(Some(record.method().address()), |visit| only(visit, record.method(), 0))?;
                }
                FrameKind::Compiled => {
                    let mut run = record.compiled_run();
                    while tracer.add(run.place(), |visit| threads().compiled_frames.walk_newest(run, visit))? {
                        // SAFETY: the tracer has found a compiled frame there.
                        run = unsafe { run.without_newest() };
                    }
                }
                FrameKind::Entry | FrameKind::Replaced => {}
            }
        }
        let Some(continuation) = self.continuation() else { return ControlFlow::Continue(()) };
        frozen::walk(continuation, &mut |frame| {
            tracer.add(None, |visit| only(visit, frame.method, frame.bci)).map_continue(drop)
        })
    }

    /// What `select` first makes of one of the frames, innermost first.
    pub fn find_frame<T>(&self, mut select: impl FnMut(JavaFrame<'_>) -> Option<T>) -> Option<T> {
        let mut found = None;
        self.walk_frames(|frame| {
            found = select(frame);
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }
}
