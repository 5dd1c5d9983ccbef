//! Installs code from the cache, and the thread that does so.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use davit_cache::{Name, Store};
use davit_ir::build::LoopEntry;
use davit_ir_lowering::MachineCode;
use davit_loader::MethodRef;
use davit_runtime::{InNative, Mutator};

use super::Conditions;
use super::replay::{Miss, Replay};
use crate::code::Request;
use crate::compiler::environment::{Compilation, Secrecy};
use crate::compiler::{Product, compilers, install};
use crate::options::settings;
use crate::policy::offers::SlotState;
use crate::policy::policy;
use crate::report::log;
use crate::stored::Slot;

pub fn serve(thread: &mut InNative) -> ! {
    loop {
        policy().offers.wait_for_work(thread);
        thread.in_vm(|thread| {
            thread.scope(|thread| policy().offers.take(thread).map(|method| answer_offer(thread, method)))
        });
    }
}

/// Installs the best code that can be used now, for each entry of the method.
pub fn answer_offer(thread: &mut Mutator, method: MethodRef) {
    let wanted = || policy().records.lock().of(method).wanted_slots().collect::<Vec<_>>();
    for slot in wanted() {
        if wanted().contains(&slot) {
            restore(thread, method, slot);
        }
    }
    policy().records.lock().close_offer(method);
}

/// Serves a request from the cache if it can, and says whether it has.
pub fn answer_request(thread: &mut Mutator, Request { method, tier, loop_entry }: Request) -> bool {
    let fits = |slot: &Slot| slot.tier == tier && slot.loop_bci == loop_entry.map(|entry| entry.bci);
    let slots: Vec<_> = policy().records.lock().of(method).stored.waiting().filter(fits).collect();
    slots.into_iter().any(|slot| restore(thread, method, slot))
}

fn restore(thread: &mut Mutator, method: MethodRef, slot: Slot) -> bool {
    let Some((store, name)) =
        settings().store().zip(slot.name(method)).filter(|_| settings().objection(method).is_none())
    else {
        policy().records.lock().of(method).stored.mark(slot, SlotState::Stale);
        return false;
    };
    thread.scope(|thread| {
        let started = Instant::now();
        let outcome = thread.as_native(|thread| {
            let proof = panic::catch_unwind(AssertUnwindSafe(|| prove(thread, store, name, method, slot)));
            proof.unwrap_or(Err(Miss::Damaged))
        });
        let state = match &outcome {
            Ok(_) => SlotState::Used,
            Err(miss) if miss.obstacle().is_some() => SlotState::Waiting,
            Err(_) => SlotState::Stale,
        };
        policy().records.lock().of(method).stored.mark(slot, state);
        match outcome {
            Ok(product) if settings().reuses_code() => {
                log::stored(method, slot, "reused");
                store.adopt(name);
                install::install(thread, product, started)
            }
            Ok(_) => {
                log::stored(method, slot, "it would be reused, but for --explain");
                false
            }
            Err(miss) => {
                let is_new = |obstacle| policy().records.lock().of(method).stored.note_obstacle(slot, obstacle);
                if miss.obstacle().is_none_or(is_new) {
                    log::stored(method, slot, format_args!("not reused: {miss}"));
                }
                false
            }
        }
    })
}

fn prove<'s>(
    thread: &mut InNative<'s>,
    store: &Store,
    name: Name,
    method: MethodRef,
    slot: Slot,
) -> Result<Product<'s>, Miss> {
    let bytes = store.get_bytes(name).ok_or(Miss::Damaged)?;
    let (conditions, rest) = postcard::take_from_bytes::<Conditions>(&bytes).map_err(|_| Miss::Damaged)?;
    let loop_entry = slot.loop_bci.map(|bci| LoopEntry { bci, monitors: conditions.monitors });
    let request = Request { method, tier: slot.tier, loop_entry };
    let env = Compilation::new(thread, request, Secrecy::Open);
    let replay = Replay::run(&env, &conditions)?;
    let mut machine: MachineCode = postcard::from_bytes(rest).map_err(|_| Miss::Damaged)?;
    replay.translate(&mut machine).ok_or(Miss::Damaged)?;
    let (id, names) = (compilers().compilations.fetch_add(1, Relaxed) + 1, env.finish().ok_or(Miss::Damaged)?);
    Ok(Product { id, request, traits: conditions.traits, is_restored: true, machine, names })
}
