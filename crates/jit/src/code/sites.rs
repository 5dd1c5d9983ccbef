//! Sites: instructions that compiled code calls as it would a method.
//!
//! A site for a resolved call chooses the callee and passes the call on. Any other is performed by the runtime.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};

use davit_classfile::bytecode::{Instruction, InvokeKind, decode};
use davit_layout::method::SiteHeader;
use davit_layout::profile::TypeProfile;
use davit_loader::{Call, Method, MethodRef};
use davit_platform::stubs::{self, Stub};
use davit_runtime::{Obj, profile};

pub fn instruction_at(method: &Method, bci: u32) -> Instruction<'_> {
    decode(method.bytecode(), bci).expect("verified code decodes").0
}

#[repr(C)]
pub struct Site {
    pub header: SiteHeader,
    pub method: MethodRef,
    pub bci: u32,
    /// Whether it records the classes of its receivers.
    profiles: bool,
    call: OnceLock<Call>,
}

impl Site {
    pub fn new(method: MethodRef, bci: u32, profiles: bool) -> Self {
        let header = SiteHeader { entry: Stub::Perform.address().into(), ..SiteHeader::default() };
        let is_dispatched =
            matches!(instruction_at(&method, bci), Instruction::Invoke(InvokeKind::Virtual | InvokeKind::Interface, _));
        let site = Self { header, method, bci, profiles: profiles && is_dispatched, call: OnceLock::new() };
        site.link();
        site
    }

    /// Has the site dispatch from now on, if it is a call that needs nothing more.
    pub fn link(&self) {
        let Instruction::Invoke(kind, index) = instruction_at(&self.method, self.bci) else { return };
        let is_ready = |call: &Call| match call {
            Call::Direct(method) if kind == InvokeKind::Static => method.holder.is_initialized(),
            Call::Direct(_) => !self.method.holder.is_interface(),
            call => !matches!(call, Call::Polymorphic(_)),
        };
        if let Some(call) = self.method.revision().resolved_call(index, kind).filter(is_ready) {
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
    pub unsafe fn select(&self, first: u64) -> Option<MethodRef> {
        // SAFETY: the first word of a call that is not static is its receiver.
        let receiver = || unsafe { Obj::from_slot(first) }.map(Obj::klass);
        let (class, target) = match self.call.get()? {
            &Call::Virtual { index, .. } => {
                receiver().map(|class| (class, class.vtable().get(index as usize).copied()))?
            }
            Call::Interface(call) => receiver().map(|class| (class, call.select(class).ok()))?,
            call => return (call.method().access.is_static() || first != 0).then_some(call.method()),
        };
        let receivers = self.receivers();
        if let Some(receivers) = receivers {
            receivers.record(class.narrow());
        }
        let only_target = &self.header.only_target;
        match (receivers.is_some_and(TypeProfile::has_several_classes), only_target.load(Relaxed)) {
            (false, 0) => {
                let compressed = u64::from(target?.compressed());
                only_target.store(compressed << 32 | u64::from(class.narrow().0), Release);
            }
            (true, 1..) => self.forget_target(),
            _ => {}
        }
        target
    }

    #[inline]
    fn receivers(&self) -> Option<&TypeProfile> {
        if !self.profiles {
            return None;
        }
        profile::of(&self.method)[self.bci as usize..].first_chunk().map(TypeProfile::from_cells)
    }

    pub fn forget_target(&self) {
        self.header.only_target.store(0, Relaxed);
    }
}
