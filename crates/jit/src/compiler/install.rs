//! Turns a compilation's result into code that runs: fills in its addresses, and checks what it assumed.

use std::sync::Arc;
use std::time::Instant;

use cranelift_entity::PrimaryMap;
use davit_gc::Global;
use davit_intrinsics as intrinsics;
use davit_ir::op::Constant;
use davit_ir::state::Place;
use davit_ir_lowering::code::{self, Relocation, Symbol};
use davit_layout::selector;
use davit_platform::stubs::Stub;
use davit_runtime::debugging::breakpoints;
use davit_runtime::tool_interface::{self, Event};
use davit_runtime::{Mutator, profile};

use super::Product;
use super::reuse::Traits;
use crate::calls::routines;
use crate::code::names::Names;
use crate::code::{Code, cache};
use crate::policy::{invalidate, policy};
use crate::report::log;

/// Says whether frames now enter the code.
pub(super) fn install(thread: &mut Mutator, product: Product, started: Instant) -> bool {
    let Product { id, request, traits: Traits { profiles, is_provisional, nodes }, is_restored, mut machine, names } =
        product;
    let allocate = || cache().allocate(machine.line_offset as usize, machine.bytes.len());
    let Some(memory) = allocate().or_else(|| {
        invalidate::sweep(thread);
        allocate()
    }) else {
        log::cache_is_full(request);
        policy().records.lock().of(request.method).refused = Some(request.tier);
        return false;
    };

    let Names { methods, runnable_methods, classes, objects: known_objects, sites, assumptions, decisions, .. } = names;
    let in_code = machine.relocations.iter().filter_map(|relocation| match relocation.symbol {
        Symbol::Object(object) => Some(object),
        _ => None,
    });
    let in_states = machine.frames.constants.iter().filter_map(|constant| match *constant {
        Constant::Object(object) => Some(object),
        _ => None,
    });
    let mut objects = known_objects.values().map(|_| None).collect::<PrimaryMap<_, _>>();
    for object in in_code.chain(in_states).chain(assumptions.iter().flat_map(|assumption| assumption.objects())) {
        let (handle, owner) = (known_objects[object].handle, known_objects[object].owner);
        objects[object].get_or_insert_with(|| Global::new(owner.roots(), Some(thread.get(handle).live())));
    }
    let owners = known_objects.values().map(|object| object.owner);
    let originals = classes.values().copied().chain(owners).map(|class| class.original());
    let named = originals.chain(methods.values().map(|method| method.revision()));
    let mut unloadable: Vec<_> = named.filter(|revision| revision.anchor().is_some()).collect();
    unloadable.sort_unstable_by_key(|revision| revision.address());
    unloadable.dedup();

    let (frames, (exits, is_retired, is_invalid, anchor)) = (machine.frames, Default::default());
    let code = Arc::new(Code {
        id,
        request,
        profiles,
        is_restored,
        is_provisional,
        has_locks: frames.entries.iter().any(|entry| matches!(entry.0, Place::Lock { .. })),
        memory,
        nodes,
        frames,
        methods,
        classes,
        objects,
        sites,
        unloadable,
        assumptions,
        exits,
        is_retired,
        is_invalid,
        anchor,
    });
    for &Relocation { offset, width, symbol } in &machine.relocations {
        let value = &resolve(&code, symbol).to_le_bytes()[..width.into()];
        machine.bytes[offset as usize..][..value.len()].copy_from_slice(value);
    }
    // SAFETY: the code is new, and the bytes are those of its compilation.
    unsafe { cache().commit(&code, &machine.bytes) };
    let is_outdated = runnable_methods.iter().any(|method| method.is_replaced());
    let inlined = decisions.iter().filter(|it| it.verdict.is_ok()).map(|it| code.methods[it.callee]);
    let passes_breakpoint = inlined.chain([request.method]).any(breakpoints::are_in);
    if is_outdated || passes_breakpoint || !policy().adopt(thread, &code, || log::installed(&code, started.elapsed())) {
        log::refused(request, "the program changed meanwhile");
        policy().statistics.lock().count_outdated();
        return false;
    }
    if let Some(agents) = tool_interface::wanting(Event::CompiledMethodLoad) {
        agents.code_installed(thread, code.describe());
    }
    true
}

fn resolve(code: &Code, symbol: Symbol) -> usize {
    match symbol {
        Symbol::Class(class) => code.classes[class].narrow().0 as usize,
        Symbol::Method(method) => code.methods[method].address(),
        Symbol::Site(site) => std::ptr::from_ref(&code.sites[site]) as usize,
        Symbol::Object(object) => {
            code.objects[object].as_ref().expect("each object in the code has a root").cell() as usize
        }
        Symbol::Profile(method) => profile::of(&code.methods[method]).as_ptr() as usize,
        Symbol::SelectorCache => &raw const selector::CACHE as usize,
        Symbol::MonitorTable => davit_runtime::monitor::table_address(),
        Symbol::SubtypeSelector(class) => code.classes[class].subtype_selector() as usize,
        Symbol::CallSelector(site) => code.sites[site].selector() as usize,
        Symbol::Stub(code::Stub::Reenter) => Stub::Reenter.address(),
        Symbol::Stub(code::Stub::Runtime) => Stub::Runtime.address(),
        Symbol::Stub(code::Stub::PreservingRuntime) => Stub::PreservingRuntime.address(),
        Symbol::Leaf(leaf) => (intrinsics::get(leaf.as_u32() as u16).address)(),
        Symbol::Routine(routine) => routines::address_of(routine),
        Symbol::Own(offset) => code.memory.start + offset as usize,
        Symbol::Library(call) => routines::library_function(call),
    }
}
