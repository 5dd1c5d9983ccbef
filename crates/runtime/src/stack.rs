//! Walking a thread's Java frames, whichever tier runs them.

use std::ops::ControlFlow;
use std::ptr;

use davit_layout::Slot;
use davit_loader::{Annotations, MethodRef};
use smallvec::SmallVec;

use crate::known::KnownClass;
use crate::{Frame, FrameKind, Thread, vm};

static METHOD_ACCESSOR: KnownClass = KnownClass::new("jdk/internal/reflect/MethodAccessorImpl");

/// Whether a method only passes on a reflective call or a method handle's, so that checks of the caller skip it.
pub fn is_transparent(method: MethodRef) -> bool {
    method.intrinsic.is_some()
        || method.annotations.contains(Annotations::COMPILED_LAMBDA_FORM)
        || method.name == "invoke" && method.holder.name == "java/lang/reflect/Method"
        || METHOD_ACCESSOR.is_supertype_of(method.holder)
}

/// One activation of a Java method.
#[derive(Clone, Copy, Debug)]
pub struct JavaFrame<'a> {
    pub method: MethodRef,
    /// Zero in a native method.
    pub bci: u32,
    /// The objects that it has locked, oldest first.
    pub locks: &'a [Slot],
    /// The locals, if the frame is interpreted or its method [shows them](shows_locals).
    pub locals: Option<&'a [Slot]>,
}

/// Whether the access controller reads the locals of the method's frames.
pub fn shows_locals(method: MethodRef) -> bool {
    method.name == "executePrivileged"
        && method.holder.name == "java/security/AccessController"
        && method.holder.loader == vm().classes.boot_loader()
}

impl Frame {
    /// How many activations the record stands for.
    pub(crate) fn java_frames(&self) -> usize {
        let mut count = usize::from(matches!(self.kind, FrameKind::Interpreted | FrameKind::Native));
        if self.kind == FrameKind::Compiled {
            _ = vm().tiering.walk_frames(self.locals as usize, &mut |_| {
                count += 1;
                ControlFlow::Continue(())
            });
        }
        count
    }
}

impl Thread {
    /// Visits this thread's frames, innermost first. It must be stopped or be the caller.
    pub fn walk_frames(&self, visit: impl FnMut(JavaFrame<'_>) -> ControlFlow<()>) {
        self.walk_frames_from(self.top_frame.get(), visit);
    }

    /// Like [`Self::walk_frames`], leaving out the records that are newer than `first`.
    pub fn walk_frames_from(&self, first: *const Frame, mut visit: impl FnMut(JavaFrame<'_>) -> ControlFlow<()>) {
        let all_locks = self.locks.borrow();
        let mut older_locks = all_locks.as_slice();
        let mut has_begun = false;
        let _ = self.records().try_for_each(|record| {
            let count = older_locks.iter().rev().take_while(|lock| ptr::eq(lock.frame, record)).count();
            let own_locks;
            (older_locks, own_locks) = older_locks.split_at(older_locks.len() - count);
            has_begun |= ptr::eq(record, first);
            let (bci, locals) = match record.kind {
                _ if !has_begun => return ControlFlow::Continue(()),
                FrameKind::Interpreted => (record.bci(), Some(record.locals())),
                FrameKind::Native => (0, None),
                FrameKind::Compiled => return vm().tiering.walk_frames(record.locals as usize, &mut visit),
                FrameKind::Entry | FrameKind::Replaced => return ControlFlow::Continue(()),
            };
            let locks: SmallVec<[Slot; 2]> = own_locks.iter().map(|lock| lock.object).collect();
            visit(JavaFrame { method: record.method(), bci, locks: &locks, locals })
        });
    }

    /// What `select` first makes of one of this thread's frames, innermost first.
    pub fn find_frame<T>(&self, mut select: impl FnMut(JavaFrame<'_>) -> Option<T>) -> Option<T> {
        let mut found = None;
        self.walk_frames(|frame| {
            found = select(frame);
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }
}
