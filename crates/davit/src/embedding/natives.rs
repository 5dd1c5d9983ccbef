//! Native methods that are Rust closures.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use davit_jdk::load_system_class;
use davit_layout::Slot;
use davit_loader::Symbol;
use davit_runtime::native::{self, NativeCall};
use davit_runtime::{Mutator, Thrown, Value as VmValue, throw, throwables};
use parking_lot::RwLock;

use super::overloads::Type;
use super::{FromArguments, Java, ToJava, Value};
use crate::Error;

const RUNTIME_EXCEPTION: &str = "java/lang/RuntimeException";

type Body = Arc<dyn Fn(&Java, Vec<Value>) -> Result<Value, Error> + Send + Sync>;

/// By the address of the method.
static BODIES: RwLock<BTreeMap<usize, Body>> = RwLock::new(BTreeMap::new());

impl Java {
    /// Makes `body` the code of the one native method of that name. It gets the arguments as a tuple, which starts
    /// with the receiver unless the method is static. An error or a panic in it becomes a Java exception.
    pub fn register_native<A: FromArguments, R: ToJava>(
        &self,
        class: &str,
        method: &str,
        body: impl Fn(&Java, A) -> Result<R, Error> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let body: Body = Arc::new(move |java, values| body(java, A::from_arguments(java, values)?)?.to_java(java));
        let name = Symbol::encode(method.encode_utf16());
        // The body that this replaces is dropped out here, since dropping it runs the embedder's code.
        let replaced = self.enter(|thread| {
            let class = load_system_class(thread, class)?;
            let named: Vec<_> =
                class.methods().filter(|it| it.access.is_native() && it.name() == Symbol(&name)).collect();
            let problem = match named[..] {
                _ if class.loader.kind.is_privileged() => "belongs to the JDK",
                [only] if usize::from(only.argument_words) == A::COUNT => {
                    let replaced = BODIES.write().insert(only.address(), body.clone());
                    // SAFETY: `run` checks the closure's result against the method's result type.
                    unsafe { native::bind(only, Some(run)) };
                    return Ok(replaced);
                }
                [_] => "has another number of arguments than the closure",
                [] => "is not a native method",
                _ => "is overloaded",
            };
            Err(throw(thread, throwables::NO_SUCH_METHOD, format_args!("{class}.{method} {problem}")))
        });
        replaced.map(drop)
    }
}

fn run(thread: &mut Mutator, call: NativeCall) -> Result<Slot, Thrown> {
    let method = call.method();
    let arguments = method.argument_types().enumerate().map(|(index, value_type)| {
        // SAFETY: the word is a current argument of this type.
        Value::from_vm(thread, Some(value_type), unsafe {
            VmValue::from_slot(thread, Some(value_type), call.word(index))
        })
    });
    let arguments = arguments.collect();
    let outcome = thread.in_native(|| {
        let body = BODIES.read()[&method.address()].clone();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| body(&Java::of_this_thread(), arguments)));
        outcome.unwrap_or_else(|_| Err(Error::new(format!("the Rust code of {method} panicked"))))
    });
    let result = outcome.map_err(|error| match error.exception() {
        Some(exception) => thread.throw_object(thread.get(exception.handle(thread))),
        None => throw(thread, RUNTIME_EXCEPTION, error),
    })?;
    let Some(declared) = method.signature().result() else { return Ok(0) };
    let admitted = Type::declared(thread, method, declared)?.admit(thread, &result, true)?;
    let mismatch = format_args!("the Rust code of {method} returned a value of another type");
    admitted.map(VmValue::to_slot).ok_or_else(|| throw(thread, throwables::CLASS_CAST, mismatch))
}
