//! Native methods that an agent has wrapped: it has put a prefix on the name, and given the old name to a method with
//! code. The C function still goes by the old name.

use davit_loader::MethodRef;
use davit_runtime::tool_interface;

/// In the order in which they are put on.
fn prefixes() -> Vec<Vec<u8>> {
    tool_interface::installed().map_or_else(Vec::new, |agents| agents.native_method_prefixes())
}

/// The method of this name that takes the same arguments as `method`.
fn twin(method: MethodRef, name: &[u8]) -> Option<MethodRef> {
    let twin = method.holder.declared_method(name, method.descriptor());
    twin.filter(|twin| twin.access.is_static() == method.access.is_static())
}

/// The method that has the name which a native method had before it was wrapped.
pub(crate) fn wrapper_of(native: MethodRef) -> Option<MethodRef> {
    let mut name = native.name().0;
    for prefix in prefixes().iter().rev() {
        name = name.strip_prefix(prefix.as_slice()).unwrap_or(name);
    }
    if name == native.name().0 {
        return None;
    }
    twin(native, name).filter(|wrapper| !wrapper.current().access.is_native())
}

/// The native method that a method wraps, perhaps through the wrappers of other agents.
pub(super) fn wrapped_by(wrapper: MethodRef) -> Option<MethodRef> {
    let mut outer = wrapper;
    for prefix in prefixes() {
        let Some(inner) = twin(wrapper, &[&prefix, outer.name().0].concat()) else { continue };
        if inner.current().access.is_native() {
            return Some(inner.runnable());
        }
        outer = inner;
    }
    None
}
