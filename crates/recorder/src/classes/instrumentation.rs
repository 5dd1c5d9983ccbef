//! Gives classes the code that the JDK writes for them: event classes, and up to JDK 21 some of its own, such as sockets.

use davit_loader::{KlassRef, Transformed};
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::release::EVENT_CONFIGURATIONS;
use davit_runtime::{Handle, Mutator, Redefinitions, Result, allocation, call, console, exception, mirror};

use super::{extension, table};

static UPCALLS: KnownClass = KnownClass::new("jdk/jfr/internal/JVMUpcalls");
static OLD_TRANSFORM: KnownMethod = UPCALLS.method("onRetransform", "(JZLjava/lang/Class;[B)[B");
static NEW_TRANSFORM: KnownMethod = UPCALLS.method("onRetransform", "(JZZLjava/lang/Class;[B)[B");

/// Redefines each class in the array with the class file that it has, which then goes through [`instrument`]. What agents
/// have done to it stays.
pub fn retransform(thread: &mut Mutator, classes: Handle) {
    let array = thread.get(classes);
    let classes: Vec<_> =
        (0..array.length()).filter_map(|index| array.element(index).and_then(mirror::klass)).collect();
    let mut redefinitions = Redefinitions::claiming(thread, classes.iter().copied().collect());
    for class in classes {
        table::lock().instrumented.insert(class);
        let revision = class.revision();
        let file =
            Transformed { bytes: revision.class_file().into(), initial: Some(revision.initial_class_file().into()) };
        if let Err(refusal) = redefinitions.add(thread, class, file) {
            console::warn(format_args!(
                "Flight Recorder cannot record {class}, which cannot be redefined: {refusal:?}"
            ));
        }
    }
    redefinitions.install(thread);
}

/// A new file for a class, with the JDK's code if the class is to have that. So an agent does not undo it.
pub fn instrument(thread: &mut Mutator, class: KlassRef, bytes: &[u8]) -> Option<Vec<u8>> {
    if !table::lock().instrumented.contains(&class) {
        return None;
    }
    let extended = if class.is_event { extension::extend(bytes) } else { None };
    thread.scope(|thread| {
        transform(thread, class, extended.as_deref().unwrap_or(bytes)).unwrap_or_else(|thrown| {
            let cause = exception::summary(thread.get(thread.catch(thrown)));
            console::warn(format_args!("Flight Recorder cannot record {class}: {cause}"));
            None
        })
    })
}

fn transform(thread: &mut Mutator, class: KlassRef, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    let (id, unused) = ((table::id_of(class) as i64).into(), false.into());
    let (class, bytes) = (mirror::of(thread, class)?.into(), allocation::new_array_of(thread, bytes)?.into());
    let result = if EVENT_CONFIGURATIONS.holds() {
        call(thread, &NEW_TRANSFORM, &[id, unused, unused, class, bytes])?
    } else {
        call(thread, &OLD_TRANSFORM, &[id, unused, class, bytes])?
    };
    Ok(thread.get_nullable(result.reference()).map(|bytes| bytes.elements().to_vec()))
}
