//! The runtime's way to native methods and to the JDK's linking of call sites.

use davit_loader::{KlassRef, MethodRef};
use davit_runtime::native::NativeFn;
use davit_runtime::{Handle, Invoker, Linkage, Result, Thread, Thrown, throwables};

use crate::{jni, natives};

pub(crate) struct JdkLinkage;

fn unsupported(thread: &mut Thread) -> Thrown {
    thread.throw(throwables::INTERNAL, "method handles cannot be linked")
}

impl Linkage for JdkLinkage {
    fn bind_native(&self, thread: &mut Thread, method: MethodRef) -> Result<NativeFn> {
        natives::find(method).map_or_else(|| jni::bind(thread, method), Ok)
    }

    fn link_call_site(&self, thread: &mut Thread, _: KlassRef, _: u16) -> Result<Invoker> {
        Err(unsupported(thread))
    }

    fn link_polymorphic_call(&self, thread: &mut Thread, _: KlassRef, _: u16) -> Result<Invoker> {
        Err(unsupported(thread))
    }

    fn link_constant(&self, thread: &mut Thread, _: KlassRef, _: u16) -> Result<Option<Handle>> {
        Err(unsupported(thread))
    }
}
