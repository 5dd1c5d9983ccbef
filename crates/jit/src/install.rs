//! Turns a compilation's result into code that runs: fills in its addresses, and checks what it assumed.

use std::time::Instant;

use cranelift_codegen::ir::LibCall;
use cranelift_entity::SecondaryMap;
use davit_ir::op::Constant;
use davit_ir_lowering::code::{self, Routine, Symbol};
use davit_layout::selector;
use davit_platform::copy::copy_atomically;
use davit_platform::stubs::Stub;
use davit_runtime::{Thread, leaves, profile};

use crate::code::{Code, HeapConstant};
use crate::compiler::Product;
use crate::environment::Names;
use crate::settings::is_static_in_failed_class;
use crate::{helpers, invalidate, jit, log};

pub fn install(thread: &mut Thread, product: Product, started: Instant) {
    let Product { id, request, profiles, nodes, mut machine, names } = product;
    let allocate = || jit().cache.allocate(machine.line_offset as usize, machine.bytes.len());
    let Some(memory) = allocate().or_else(|| {
        invalidate::sweep(thread);
        allocate()
    }) else {
        log::cache_is_full(request);
        jit().ledger.lock().record(request.method).refused = Some(request.tier);
        return;
    };

    let Names { methods, classes, objects: known_objects, sites, assumptions, .. } = names;
    let in_code = machine.relocations.iter().filter_map(|relocation| match relocation.1 {
        Symbol::Object(object) => Some(object),
        _ => None,
    });
    let in_states = machine.frames.constants.iter().filter_map(|constant| match *constant {
        Constant::Object(object) => Some(object),
        _ => None,
    });
    let mut objects = SecondaryMap::new();
    for object in in_code.chain(in_states).chain(assumptions.iter().flat_map(|assumption| assumption.objects())) {
        let (handle, owner) = (known_objects[object].handle, known_objects[object].owner);
        Option::get_or_insert_with(&mut objects[object], || HeapConstant {
            root: owner.roots().add(Some(handle.raw())),
            owner,
        });
    }
    let owners = known_objects.values().map(|object| object.owner);
    let named = classes.values().copied().chain(methods.values().map(|method| method.holder)).chain(owners);
    let mut unloadable: Vec<_> = named.filter(|class| class.can_be_unloaded()).collect();
    unloadable.sort_unstable_by_key(|class| class.address());
    unloadable.dedup();

    let (frames, (exits, is_retired)) = (machine.frames, Default::default());
    let code = Box::new(Code {
        id,
        request,
        profiles,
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
    });
    for &(offset, symbol) in &machine.relocations {
        machine.bytes[offset as usize..][..size_of::<usize>()].copy_from_slice(&resolve(&code, symbol).to_ne_bytes());
    }
    let code = jit().cache.commit(code, &machine.bytes);

    let mut ledger = jit().ledger.lock();
    if !is_static_in_failed_class(request.method)
        && code.assumptions.iter().all(|assumption| assumption.holds(thread, code))
    {
        log::installed(code, started.elapsed());
        ledger.adopt(code);
    } else {
        log::refused(request, "the program changed meanwhile");
        // SAFETY: nobody else knows of the code.
        unsafe { jit().cache.free(code) };
    }
}

fn resolve(code: &Code, symbol: Symbol) -> usize {
    match symbol {
        Symbol::Class(class) => code.classes[class].narrow().0 as usize,
        Symbol::Method(method) => code.methods[method].address(),
        Symbol::Site(site) => std::ptr::from_ref(&code.sites[site]) as usize,
        Symbol::Object(object) => {
            code.objects[object].expect("each object in the code has a root").root.cell() as usize
        }
        Symbol::Profile(method) => profile::of(code.methods[method]).as_ptr() as usize,
        Symbol::SelectorCache => &raw const selector::CACHE as usize,
        Symbol::MonitorTable => davit_runtime::monitor::table_address(),
        Symbol::SubtypeSelector(class) => code.classes[class].subtype_selector() as usize,
        Symbol::CallSelector(site) => code.sites[site].selector() as usize,
        Symbol::Stub(code::Stub::Reenter) => Stub::Reenter.address(),
        Symbol::Stub(code::Stub::Runtime) => Stub::Runtime.address(),
        Symbol::Stub(code::Stub::PreservingRuntime) => Stub::PreservingRuntime.address(),
        Symbol::Leaf(leaf) => (leaves::get(leaf.as_u32() as u16).address)(),
        Symbol::Routine(Routine::FloatRemainder) => float_remainder as *const () as usize,
        Symbol::Routine(Routine::DoubleRemainder) => double_remainder as *const () as usize,
        Symbol::Routine(Routine::MemberTarget) => helpers::member_target as *const () as usize,
        Symbol::Routine(Routine::MoveBytes) => libc::memmove as *const () as usize,
        Symbol::Routine(Routine::MoveElements) => copy_atomically as *const () as usize,
        Symbol::Routine(Routine::MoveReferences) => move_references as *const () as usize,
        Symbol::Library(call) => library_function(call),
    }
}

unsafe extern "C" fn move_references(target: *mut u8, source: *const u8, bytes: usize) {
    // SAFETY: compiled code passes ranges within two arrays.
    unsafe {
        copy_atomically(target, source, bytes);
        davit_runtime::dirty_cards(target as usize..target as usize + bytes);
    }
}

extern "C" fn float_remainder(left: u64, right: u64) -> u64 {
    (f32::from_bits(left as u32) % f32::from_bits(right as u32)).to_bits().into()
}

extern "C" fn double_remainder(left: u64, right: u64) -> u64 {
    (f64::from_bits(left) % f64::from_bits(right)).to_bits()
}

fn library_function(call: LibCall) -> usize {
    unsafe extern "C" {
        fn floor(value: f64) -> f64;
        fn ceil(value: f64) -> f64;
        fn rint(value: f64) -> f64;
        fn fma(a: f64, b: f64, c: f64) -> f64;
        fn fmaf(a: f32, b: f32, c: f32) -> f32;
    }
    let function = match call {
        LibCall::FloorF64 => floor as *const (),
        LibCall::CeilF64 => ceil as *const (),
        LibCall::NearestF64 => rint as *const (),
        LibCall::FmaF64 => fma as *const (),
        LibCall::FmaF32 => fmaf as *const (),
        _ => unreachable!("no Java operation needs {call}"),
    };
    function as usize
}
