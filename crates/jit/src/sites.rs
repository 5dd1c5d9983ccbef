//! Sites: instructions that compiled code calls as it would a method.
//!
//! A site for a resolved call chooses the callee and passes the call on. Any other is [performed](crate::perform).

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use davit_classfile::bytecode::{Instruction, InvokeKind};
use davit_layout::method::SiteHeader;
use davit_layout::profile::TypeProfile;
use davit_layout::{COMPRESSION_SHIFT, ThreadBlock};
use davit_loader::{Call, MethodRef};
use davit_platform::stubs::{self, Forward, Link, Return, Stub};
use davit_runtime::{Obj, Value, profile};
use smallvec::SmallVec;

use crate::frames::CompiledFrame;
use crate::helpers::thread_of;
use crate::perform::{self, instruction_at};
use crate::policy;
use crate::unwind::conclude;

/// This many runs of a site cost as much as one exit to the interpreter.
const RUNS_PER_EXIT: u32 = 8;

#[repr(C)]
pub struct Site {
    header: SiteHeader,
    method: MethodRef,
    bci: u32,
    receivers: Option<&'static TypeProfile>,
    call: OnceLock<Call>,
}

pub fn register() {
    Stub::Perform.set_handler(run);
    stubs::set_dispatcher(dispatch);
}

impl Site {
    pub fn new(method: MethodRef, bci: u32, profiles: bool) -> Self {
        let header = SiteHeader { entry: Stub::Perform.address().into(), ..SiteHeader::default() };
        let mut site = Self { header, method, bci, receivers: None, call: OnceLock::new() };
        if profiles
            && matches!(
                instruction_at(method, bci),
                Instruction::Invoke(InvokeKind::Virtual | InvokeKind::Interface, _)
            )
        {
            site.receivers = profile::of(method)[bci as usize..].first_chunk().map(TypeProfile::from_cells);
        }
        site.link();
        site
    }

    /// Has the site dispatch from now on, if it is a call that needs nothing more.
    fn link(&self) {
        let Instruction::Invoke(kind, index) = instruction_at(self.method, self.bci) else { return };
        let is_ready = |call: &Call| match call {
            Call::Direct(method) if kind == InvokeKind::Static => method.holder.is_initialized(),
            Call::Direct(_) => !self.method.holder.is_interface(),
            call => !matches!(call, Call::Polymorphic(_)),
        };
        if let Some(call) = self.method.holder.resolved_call(index, kind).filter(is_ready) {
            self.call.get_or_init(|| call);
            self.header.entry.store(stubs::dispatch_address(), Release);
        }
    }

    /// The selector of the interface call that the site stands for.
    pub fn selector(&self) -> u32 {
        let Some(Call::Interface(call)) = self.call.get() else { unreachable!("the site is an interface call") };
        call.selector
    }

    /// # Safety
    /// `first` is the call's first word, if it has any.
    #[inline]
    unsafe fn select(&self, first: u64) -> Option<MethodRef> {
        // SAFETY: the first word of a call that is not static is its receiver.
        let receiver = || unsafe { Obj::from_slot(first) }.map(Obj::klass);
        let (class, target) = match self.call.get()? {
            &Call::Virtual { index, .. } => {
                receiver().map(|class| (class, class.vtable().get(index as usize).copied()))?
            }
            Call::Interface(call) => receiver().map(|class| (class, call.select(class).ok()))?,
            call => return (call.method().access.is_static() || first != 0).then_some(call.method()),
        };
        self.receivers.inspect(|profile| profile.record(class.narrow()));
        let only_target = &self.header.only_target;
        match (self.receivers.is_some_and(TypeProfile::has_several_classes), only_target.load(Relaxed)) {
            (false, 0) => {
                let compressed = (target?.address() >> COMPRESSION_SHIFT) as u64;
                only_target.store(compressed << 32 | u64::from(class.narrow().0), Release);
            }
            (true, 1..) => self.forget_target(),
            _ => {}
        }
        target
    }

    pub fn forget_target(&self) {
        self.header.only_target.store(0, Relaxed);
    }
}

unsafe extern "C" fn dispatch(_: *mut ThreadBlock, link: Link) -> Forward {
    // SAFETY: the stub is the entry of sites alone, and saves the word after the site whether there is one or not.
    unsafe {
        let site = link.argument(0) as usize;
        match (*(site as *const Site)).select(link.argument(1)) {
            Some(callee) => Forward { callee: callee.address(), entry: callee.header.entry.load(Acquire) },
            None => Forward { callee: site, entry: Stub::Perform.address() },
        }
    }
}

unsafe extern "C" fn run(block: *mut ThreadBlock, link: Link) -> Return {
    // SAFETY: the stub is the entry of sites alone, whose other words are the instruction's operands.
    unsafe {
        let site = &*(link.argument(0) as *const Site);
        let outcome = thread_of(block).with_compiled_frames(link.address(), |thread| {
            let kinds = perform::effect(site.method, site.bci).operands.into_iter().map(perform::storage_of);
            let operands = kinds.zip(1..).map(|(ty, index)| Value::from_slot(thread, Some(ty), link.argument(index)));
            let operands: SmallVec<[Value; 8]> = operands.collect();
            let performed = perform::perform(thread, site.method, site.bci, &operands)?;
            site.link();
            if performed.could_be_compiled && site.header.runs.fetch_add(1, Relaxed).is_multiple_of(RUNS_PER_EXIT) {
                CompiledFrame::behind(link).inspect(|frame| policy::note_exit(frame.code, None));
            }
            Ok(performed.result)
        });
        conclude(outcome, link)
    }
}
