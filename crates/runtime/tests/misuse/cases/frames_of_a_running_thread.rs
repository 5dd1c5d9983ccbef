use davit_runtime::{Mutator, StackId, ThreadShared};

fn without_a_token(other: &ThreadShared) {
    other.stack();
}

fn by_its_name(other: StackId) {
    other.get();
}

fn after_the_handshake(thread: &mut Mutator, other: &'static ThreadShared) {
    thread.handshake(|_| Some(other), |_, stopped| stopped.stack());
}

fn after_the_safepoint(thread: &mut Mutator, other: &'static ThreadShared) {
    thread.stop_the_world(|_, world| world.thread(other));
}

fn main() {}
