//! Which exception handlers cover the current instruction.

use davit_classfile::Handler;

use crate::Verifier;
use crate::error::Result;
use crate::frame::Frame;
use crate::types::Type;

/// Follows a walk through the code. The handlers need to see a frame again only when it or their set has changed.
pub(crate) struct Coverage {
    handlers: Vec<(Handler, Type)>,
    /// The offsets at which a handler's range starts or ends, sorted.
    boundaries: Vec<u32>,
    /// The offsets over which `active` holds.
    range: std::ops::Range<u32>,
    /// The target and the exception type of each handler that covers `range`.
    active: Vec<(u32, Type)>,
}

impl Coverage {
    pub fn new(verifier: &mut Verifier) -> Result<Self> {
        let mut handlers = Vec::new();
        for handler in verifier.code.handlers() {
            verifier.bci = handler.target;
            let caught = if handler.catch_type == 0 {
                Type::THROWABLE
            } else {
                verifier.types.of_constant(handler.catch_type)?
            };
            verifier.check_assignable("Catch type is not a subclass of Throwable", caught, Type::THROWABLE)?;
            handlers.push((handler, caught));
        }
        verifier.bci = 0;
        let mut boundaries: Vec<_> = handlers.iter().flat_map(|(handler, _)| [handler.start, handler.end]).collect();
        boundaries.sort_unstable();
        Ok(Self { handlers, boundaries, range: 0..0, active: Vec::new() })
    }

    /// The handlers that have yet to see `frame`, which is the one before the current instruction.
    pub fn pending(&mut self, verifier: &mut Verifier, frame: &mut Frame) -> Result<&[(u32, Type)]> {
        let bci = verifier.bci;
        let mut needs_check = std::mem::take(&mut frame.locals_changed);
        if !self.range.contains(&bci) {
            verifier.charge(self.handlers.len())?;
            let next = self.boundaries.partition_point(|&boundary| boundary <= bci);
            self.range = self.boundaries[..next].last().copied().unwrap_or(0)
                ..self.boundaries.get(next).copied().unwrap_or(u32::MAX);
            let covering = self.handlers.iter().filter(|(handler, _)| handler.covers(bci));
            self.active.clear();
            self.active.extend(covering.map(|&(handler, caught)| (handler.target, caught)));
            needs_check = true;
        }
        Ok(if needs_check { &self.active } else { &[] })
    }
}
