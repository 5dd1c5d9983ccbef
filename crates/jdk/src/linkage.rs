//! The runtime's way to native methods and to the JDK's linking of call sites.

use davit_loader::{KlassRef, MethodRef};
use davit_runtime::native::NativeFn;
use davit_runtime::{Handle, Invoker, Linkage, Result, Thread};

use crate::{dynamic, jni, natives};

pub(crate) struct JdkLinkage;

impl Linkage for JdkLinkage {
    fn bind_native(&self, thread: &mut Thread, method: MethodRef) -> Result<NativeFn> {
        natives::find(method).map_or_else(|| jni::bind(thread, method), Ok)
    }

    fn link_call_site(&self, thread: &mut Thread, caller: KlassRef, index: u16) -> Result<Invoker> {
        dynamic::link_call_site(thread, caller, index)
    }

    fn link_polymorphic_call(&self, thread: &mut Thread, caller: KlassRef, index: u16) -> Result<Invoker> {
        dynamic::link_polymorphic_call(thread, caller, index)
    }

    fn link_constant(&self, thread: &mut Thread, caller: KlassRef, index: u16) -> Result<Option<Handle>> {
        dynamic::link_constant(thread, caller, index)
    }
}
