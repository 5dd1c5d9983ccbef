//! Threads that use the heap, and one that stops them to use it too.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::thread::spawn;

use crate::Guarded;
use crate::primitives::RunState;
use crate::safepoint::{self, Rendezvous, STOP};

pub const MODELS: &[fn()] = &[
    no_request_is_lost_between_polls,
    a_handshake_excludes_a_thread_that_comes_and_goes,
    a_handshake_excludes_a_thread_that_omits_its_fences,
    a_handshake_excludes_a_thread_that_polls,
    blocking_publishes_what_the_thread_has_written,
    a_second_stop_may_follow_before_the_thread_wakes,
    a_safepoint_excludes_every_thread,
    a_stop_excludes_a_fiber_that_has_just_been_mounted,
];

const STACK_LIMIT: usize = 4096;

#[derive(Default)]
struct Vm {
    rendezvous: Rendezvous,
    threads: [RunState; 2],
    /// What each thread uses while it runs.
    heaps: [Guarded; 2],
}

impl Vm {
    fn in_vm(&self, number: usize, action: impl FnOnce()) {
        let thread = &self.threads[number];
        if safepoint::become_running(thread) {
            self.rendezvous.block(thread, STOP);
        }
        self.heaps[number].touch();
        action();
        if safepoint::become_safe(thread) {
            self.rendezvous.announce_arrival();
        }
    }

    fn poll(&self, number: usize) {
        let thread = &self.threads[number];
        if thread.poll_word.load(Relaxed) > STACK_LIMIT && safepoint::acknowledge(thread, STACK_LIMIT) & STOP != 0 {
            self.rendezvous.block(thread, STOP);
        }
        self.heaps[number].touch();
    }

    fn stop_first(&self, count: usize) {
        self.rendezvous.stop(self.threads[..count].iter());
        for heap in &self.heaps[..count] {
            heap.touch();
        }
        self.rendezvous.release(&self.threads[..count], STOP);
    }
}

/// Runs each of `threads` beside `stopper`.
fn race(threads: &[fn(&Vm)], stopper: fn(&Vm)) -> Arc<Vm> {
    let vm = Arc::new(Vm::default());
    let start = |&thread: &fn(&Vm)| {
        let vm = vm.clone();
        spawn(move || thread(&vm))
    };
    let threads: Vec<_> = threads.iter().map(start).collect();
    stopper(&vm);
    for thread in threads {
        thread.join().unwrap();
    }
    vm
}

fn no_request_is_lost_between_polls() {
    let poll = |vm: &Vm| {
        if safepoint::acknowledge(&vm.threads[0], STACK_LIMIT) != 0 {
            vm.heaps[0].touch();
        }
    };
    let vm = race(&[poll], |vm| safepoint::request(&vm.threads[0], STOP));
    let was_seen = vm.heaps[0].touch() == 2;
    assert!(was_seen || vm.threads[0].poll_word.load(Relaxed) == usize::MAX);
}

fn a_handshake_excludes_a_thread_that_comes_and_goes() {
    let twice = |vm: &Vm| {
        vm.in_vm(0, || ());
        vm.in_vm(0, || ());
    };
    assert_eq!(race(&[twice], |vm| vm.stop_first(1)).heaps[0].touch(), 4);
}

fn a_handshake_excludes_a_thread_that_omits_its_fences() {
    let twice = |vm: &Vm| {
        vm.in_vm(0, || safepoint::omit_fences(&vm.threads[0]));
        vm.in_vm(0, || ());
    };
    assert_eq!(race(&[twice], |vm| vm.stop_first(1)).heaps[0].touch(), 4);
}

fn a_handshake_excludes_a_thread_that_polls() {
    assert_eq!(race(&[|vm| vm.in_vm(0, || vm.poll(0))], |vm| vm.stop_first(1)).heaps[0].touch(), 4);
}

/// The fence with which the model orders a poll would publish those writes too, so here the thread blocks with no poll.
fn blocking_publishes_what_the_thread_has_written() {
    let block = |vm: &Vm| vm.in_vm(0, || vm.rendezvous.block(&vm.threads[0], STOP));
    assert_eq!(race(&[block], |vm| vm.stop_first(1)).heaps[0].touch(), 3);
}

fn a_second_stop_may_follow_before_the_thread_wakes() {
    let twice = |vm: &Vm| {
        vm.stop_first(1);
        vm.stop_first(1);
    };
    assert_eq!(race(&[|vm| vm.in_vm(0, || vm.poll(0))], twice).heaps[0].touch(), 5);
}

fn a_stop_excludes_a_fiber_that_has_just_been_mounted() {
    let mount = |vm: &Vm| {
        vm.in_vm(0, || safepoint::mount(&vm.threads[1]));
        vm.heaps[1].touch();
        if safepoint::become_safe(&vm.threads[1]) {
            vm.rendezvous.announce_arrival();
        }
    };
    let stop = |vm: &Vm| {
        vm.rendezvous.stop(vm.threads[..1].iter());
        let is_mounted = vm.heaps[0].touch() == 2;
        if is_mounted {
            vm.rendezvous.stop(vm.threads[1..].iter());
        }
        vm.heaps[1].touch();
        vm.rendezvous.release(&vm.threads, STOP);
    };
    assert_eq!(race(&[mount], stop).heaps[1].touch(), 3);
}

fn a_safepoint_excludes_every_thread() {
    let vm = race(&[|vm| vm.in_vm(0, || ()), |vm| vm.in_vm(1, || ())], |vm| vm.stop_first(2));
    assert_eq!(vm.heaps.each_ref().map(Guarded::touch), [3, 3]);
}
