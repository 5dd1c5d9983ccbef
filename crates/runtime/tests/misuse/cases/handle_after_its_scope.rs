use davit_runtime::{Handle, Mutator, Result, strings};

fn returned(thread: &mut Mutator) {
    let _ = thread.scope(|thread| strings::new(thread, "gone"));
}

fn stored(thread: &mut Mutator, outer: Handle) {
    let mut kept = None;
    thread.scope(|thread| kept = Some(thread.handle(thread.get(outer))));
}

fn made_static(thread: &mut Mutator) -> Result<Handle<'static>> {
    strings::new(thread, "gone")
}

fn main() {}
