//! `Object`, `String` and the bits of `Float` and `Double`.

use std::time::Duration;

use davit_runtime::known::KnownClass;
use davit_runtime::{
    Handle, Mutator, Result, construction, implicit, known, mirror, monitor, strings, throw, throwables,
};

natives! {
    "java/lang/Object" {
        "getClass()Ljava/lang/Class;" => get_class,
        "hashCode()I" => |thread: &mut Mutator, this: Handle| thread.identity_hash(thread.get(this)),
        "clone()Ljava/lang/Object;" => clone,
        "notify()V" => |thread: &mut Mutator, this| notify(thread, this, 1),
        "notifyAll()V" => |thread: &mut Mutator, this| notify(thread, this, usize::MAX),
        "wait(J)V" => wait,
        "wait0(J)V" => wait,
    }
    "java/lang/String" {
        "intern()Ljava/lang/String;" => intern,
    }
    "java/lang/StringUTF16" {
        "isBigEndian()Z" => |_: &mut Mutator| cfg!(target_endian = "big"),
    }
    "java/lang/Float" {
        "floatToRawIntBits(F)I" => |_: &mut Mutator, value: f32| value.to_bits() as i32,
        "intBitsToFloat(I)F" => |_: &mut Mutator, bits: i32| f32::from_bits(bits as u32),
    }
    "java/lang/Double" {
        "doubleToRawLongBits(D)J" => |_: &mut Mutator, value: f64| value.to_bits() as i64,
        "longBitsToDouble(J)D" => |_: &mut Mutator, bits: i64| f64::from_bits(bits as u64),
    }
    "java/lang/StrictMath" {
        "sqrt(D)D" => |_: &mut Mutator, value: f64| value.sqrt(),
    }
}

static CLONEABLE: KnownClass = KnownClass::new("java/lang/Cloneable");

fn get_class<'s>(thread: &mut Mutator<'s>, this: Handle) -> Result<Handle<'s>> {
    mirror::of(thread, thread.get(this).klass())
}

fn clone<'s>(thread: &mut Mutator<'s>, this: Handle) -> Result<Handle<'s>> {
    let object = thread.get(this);
    // The collector may have a reference on its lists, which a copy must not join.
    if !object.is_instance_of(CLONEABLE.get()) || object.is_instance_of(known::reference::CLASS.get()) {
        return Err(throw(thread, throwables::CLONE_NOT_SUPPORTED, object.klass()));
    }
    construction::clone(thread, this)
}

fn wait(thread: &mut Mutator, this: Handle, milliseconds: i64) -> Result<()> {
    let timeout = super::thread::timeout(thread, milliseconds)?;
    // SAFETY: this is the native method on top, and all that it has left to do is to throw the error.
    unsafe { monitor::wait(thread, this, Some(timeout).filter(|&timeout| timeout != Duration::ZERO)) }
        .map_err(|error| implicit::synchronization(thread, error))
}

fn notify(thread: &mut Mutator, this: Handle, limit: usize) -> Result<()> {
    monitor::notify(thread, thread.get(this), limit).map_err(|error| implicit::synchronization(thread, error))
}

fn intern<'s>(thread: &mut Mutator<'s>, this: Handle) -> Handle<'s> {
    thread.handle(strings::intern(thread, thread.get(this), strings::Interner::Program))
}
