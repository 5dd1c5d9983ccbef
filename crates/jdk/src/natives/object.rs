//! `Object`, `String` and the bits of `Float` and `Double`.

use std::time::Duration;

use davit_runtime::known::KnownClass;
use davit_runtime::{Handle, Result, Thread, allocation, known, mirror, monitor, strings, throwables};

natives! {
    "java/lang/Object" {
        "getClass()Ljava/lang/Class;" => get_class,
        "hashCode()I" => |thread: &mut Thread, this: Handle| thread.get(this).identity_hash(thread),
        "clone()Ljava/lang/Object;" => clone,
        "notify()V" => |thread: &mut Thread, this| monitor::notify(thread, this, 1),
        "notifyAll()V" => |thread: &mut Thread, this| monitor::notify(thread, this, usize::MAX),
        "wait(J)V" => wait,
        "wait0(J)V" => wait,
    }
    "java/lang/String" {
        "intern()Ljava/lang/String;" => intern,
    }
    "java/lang/StringUTF16" {
        "isBigEndian()Z" => |_: &mut Thread| cfg!(target_endian = "big"),
    }
    "java/lang/Float" {
        "floatToRawIntBits(F)I" => |_: &mut Thread, value: f32| value.to_bits() as i32,
        "intBitsToFloat(I)F" => |_: &mut Thread, bits: i32| f32::from_bits(bits as u32),
    }
    "java/lang/Double" {
        "doubleToRawLongBits(D)J" => |_: &mut Thread, value: f64| value.to_bits() as i64,
        "longBitsToDouble(J)D" => |_: &mut Thread, bits: i64| f64::from_bits(bits as u64),
    }
    "java/lang/StrictMath" {
        "sqrt(D)D" => |_: &mut Thread, value: f64| value.sqrt(),
    }
}

static CLONEABLE: KnownClass = KnownClass::new("java/lang/Cloneable");

fn get_class(thread: &mut Thread, this: Handle) -> Result<Handle> {
    mirror::of(thread, thread.get(this).klass())
}

fn clone(thread: &mut Thread, this: Handle) -> Result<Handle> {
    let object = thread.get(this);
    // The collector may have a reference on its lists, which a copy must not join.
    if !object.is_instance_of(CLONEABLE.get()) || object.is_instance_of(known::reference::CLASS.get()) {
        return Err(thread.throw(throwables::CLONE_NOT_SUPPORTED, object.klass()));
    }
    allocation::clone(thread, this)
}

fn wait(thread: &mut Thread, this: Handle, milliseconds: i64) -> Result<()> {
    let timeout = super::thread::timeout(thread, milliseconds)?;
    monitor::wait(thread, this, Some(timeout).filter(|&timeout| timeout != Duration::ZERO))
}

fn intern(thread: &mut Thread, this: Handle) -> Handle {
    thread.handle(strings::intern(thread, thread.get(this)))
}
