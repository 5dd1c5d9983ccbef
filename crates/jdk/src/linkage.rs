//! The runtime's way to native methods and to the JDK's linking of call sites.

use davit_loader::{KlassRef, MethodRef, Symbol};
use davit_runtime::native::NativeFn;
use davit_runtime::{Handle, Invoker, Linkage, Result, Thread, vm};

use crate::{agents, dynamic, jni, natives};

pub(crate) struct JdkLinkage;

impl Linkage for JdkLinkage {
    fn bind_native(&self, thread: &mut Thread, method: MethodRef) -> Result<NativeFn> {
        natives::find(method).map_or_else(|| jni::bind(thread, method), Ok)
    }

    fn transform_boot_class(&self, thread: &mut Thread, name: Symbol, bytes: &[u8]) -> Option<Vec<u8>> {
        agents::transform(thread, vm().classes.boot_loader(), Some(name), None, bytes)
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
