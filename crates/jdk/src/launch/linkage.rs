//! The runtime's way to native methods and to the JDK's linking of call sites.

use davit_loader::{MethodRef, RevisionRef};
use davit_runtime::debugging::Location;
use davit_runtime::native::NativeFn;
use davit_runtime::{Handle, Invoker, Linkage, Mutator, Result};

use crate::{call_sites, invoke, jni, natives};

pub(crate) struct JdkLinkage;

// SAFETY: a native is found by its method's descriptor, against which `native_fn!` has checked its result, or else is C
// code, which JNI trusts. `java.lang.invoke` checks the types of what it links, and
// `call_sites` makes each adapter from the descriptor of its site.
unsafe impl Linkage for JdkLinkage {
    fn bind_native(&self, thread: &mut Mutator, method: MethodRef) -> Result<NativeFn> {
        natives::find(method).map_or_else(|| jni::bind(thread, method), Ok)
    }

    fn is_built_in(&self, method: MethodRef) -> bool {
        natives::find(method).is_some()
    }

    fn link_call_site<'s>(&self, thread: &mut Mutator<'s>, site: Location, index: u16) -> Result<Invoker<'s>> {
        call_sites::link(thread, site, index)?
            .map_or_else(|| invoke::link_call_site(thread, site.method.revision(), index), Ok)
    }

    fn link_polymorphic_call<'s>(
        &self,
        thread: &mut Mutator<'s>,
        caller: RevisionRef,
        index: u16,
    ) -> Result<Invoker<'s>> {
        invoke::link_polymorphic_call(thread, caller, index)
    }

    fn link_constant<'s>(
        &self,
        thread: &mut Mutator<'s>,
        caller: RevisionRef,
        index: u16,
    ) -> Result<Option<Handle<'s>>> {
        invoke::link_constant(thread, caller, index)
    }
}
