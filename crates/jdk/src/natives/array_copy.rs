//! `System.arraycopy`, with HotSpot's messages.

use davit_layout::BasicType;
use davit_runtime::{Handle, Mutator, Obj, Result, throw, throwables};

natives! {
    "java/lang/System" {
        "arraycopy(Ljava/lang/Object;ILjava/lang/Object;II)V" => array_copy,
    }
}

/// An exception's class, and its message after `arraycopy: `.
type Failure = (&'static str, String);

fn array_copy(thread: &mut Mutator, source: Handle, from: i32, target: Handle, to: i32, length: i32) -> Result<()> {
    copy(thread, source, from, target, to, length)
        .map_err(|(class, message)| throw(thread, class, format_args!("arraycopy: {message}")))
}

#[inline]
fn copy(
    thread: &mut Mutator,
    origin: Handle,
    from: i32,
    destination: Handle,
    to: i32,
    length: i32,
) -> Result<(), Failure> {
    let (source, target) = (thread.get(origin), thread.get(destination));
    if source.element_type().is_none() || source.element_type() != target.element_type() {
        return Err(mismatch(source, target));
    }
    let fits = |array: Obj, start: i32| start as usize + length as usize <= array.length();
    if (from | to | length) < 0 || !fits(source, from) || !fits(target, to) {
        return Err(out_of_bounds(source, from, target, to, length));
    }
    let (from, to, length) = (from as usize, to as usize, length as usize);
    let is_copied = thread.in_slices(length, source == target && from < to, |thread, slice| {
        // SAFETY: this native has the mutator to itself, and takes no slice of either array.
        unsafe {
            thread.get(origin).copy_elements(from + slice.start, thread.get(destination), to + slice.start, slice.len())
        }
    });
    if is_copied { Ok(()) } else { Err(element_mismatch(thread.get(origin), thread.get(destination))) }
}

fn type_name(element_type: BasicType) -> String {
    if element_type == BasicType::Reference {
        "object array".into()
    } else {
        format!("{element_type:?}").to_lowercase()
    }
}

#[cold]
fn mismatch(source: Obj<'_>, target: Obj<'_>) -> Failure {
    let message = match (source.element_type(), target.element_type()) {
        (None, _) => format!("source type {} is not an array", source.klass().external_name()),
        (_, None) => format!("destination type {} is not an array", target.klass().external_name()),
        (Some(from), Some(to)) => format!("type mismatch: can not copy {}[] into {}[]", type_name(from), type_name(to)),
    };
    (throwables::ARRAY_STORE, message)
}

#[cold]
fn element_mismatch(source: Obj<'_>, target: Obj<'_>) -> Failure {
    let [actual, wanted] = [source, target].map(|array| array.klass().component.expect("it holds references"));
    let (from, to) = (actual.external_name(), wanted.external_name());
    let message = if wanted.is_subtype_of(actual) {
        format!(
            "element type mismatch: can not cast one of the elements of {from}[] to the type of the destination array, {to}"
        )
    } else {
        format!("type mismatch: can not copy {from}[] into {to}[]")
    };
    (throwables::ARRAY_STORE, message)
}

#[cold]
fn out_of_bounds(source: Obj<'_>, from: i32, target: Obj<'_>, to: i32, length: i32) -> Failure {
    let outside = |what: &str, index: i64, array: Obj| {
        let name = array.element_type().map(type_name).unwrap_or_default();
        format!("{what} index {index} out of bounds for {name}[{}]", array.length())
    };
    let [from, to, length] = [from, to, length].map(i64::from);
    let message = if from < 0 {
        outside("source", from, source)
    } else if to < 0 {
        outside("destination", to, target)
    } else if length < 0 {
        format!("length {length} is negative")
    } else if from + length > source.length() as i64 {
        outside("last source", from + length, source)
    } else {
        outside("last destination", to + length, target)
    };
    (throwables::ARRAY_INDEX_OUT_OF_BOUNDS, message)
}
