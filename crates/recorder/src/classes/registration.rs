//! Tells the JDK of each event class as it is initialized.
//!
//! The first registration makes the JDK build all its types, which takes longer than booting. So classes wait here until
//! the JDK first asks about one, and a program that has events but records none never pays for that.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use davit_classfile::attribute::annotations;
use davit_classfile::{Attribute, Constant};
use davit_loader::{KlassRef, State};
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::{Handle, Loadable, Mutator, Result, call, console, construct, exception, mirror};

use super::{extension, table};

static ROOT: KnownClass = KnownClass::new("jdk/internal/event/Event");
static FLIGHT_RECORDER: KnownClass = KnownClass::new("jdk/jfr/FlightRecorder");
static REGISTER: KnownMethod = FLIGHT_RECORDER.method("register", "(Ljava/lang/Class;)V");
static LIST: KnownClass = KnownClass::new("java/util/ArrayList");
static ADD: KnownMethod = LIST.method("add", "(Ljava/lang/Object;)Z");

/// Whether the JDK has asked about an event class.
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

/// What the class's own `@Registered` says, if it has one.
fn declared_registration(class: KlassRef) -> Option<bool> {
    let revision = class.revision();
    let pool = revision.pool();
    let mut all = annotations(revision.attributes().find(pool, Attribute::RuntimeVisibleAnnotations)?);
    let found = all.find(|it| pool.utf8(it.type_index).is_some_and(|name| name == "Ljdk/jfr/Registered;"))?;
    Some(!matches!(found.boolean_index.and_then(|index| pool.get(index)), Some(Constant::Integer(0))))
}

fn register(thread: &mut Mutator, class: KlassRef) -> Result<()> {
    let class = mirror::of(thread, class)?;
    call(thread, &REGISTER, &[class.into()]).map(drop)
}

/// For a class that the calling thread is initializing.
pub fn register_or_defer(thread: &mut Mutator, class: KlassRef) -> Result<()> {
    if !extension::is_extended(class) || class.ancestry().find_map(declared_registration) != Some(true) {
        return Ok(());
    }
    if HAS_BEGUN.load(SeqCst) {
        return register(thread, class);
    }
    table::lock().deferred.push(class);
    Ok(())
}

/// Registers the classes that have waited. It comes before each answer to the JDK about event classes.
pub fn catch_up(thread: &mut Mutator) {
    HAS_BEGUN.store(true, SeqCst);
    // To register a class that another thread is initializing, the JDK would wait with its lock held. That thread
    // catches up when it is done.
    let own = thread.lock_owner().index() as usize;
    let is_ready = |class: &mut KlassRef| {
        class.state() != State::BeingInitialized || class.initializing_thread.load(Relaxed) == own
    };
    let ready: Vec<_> =
        table::lock().deferred.extract_if(.., is_ready).filter(|it| it.state() != State::Erroneous).collect();
    for &class in &ready {
        thread.keep_loaded(class);
    }
    for class in ready {
        if let Err(thrown) = register(thread, class) {
            let cause = exception::summary(thread.get(thread.catch(thrown)));
            console::warn(format_args!("Flight Recorder cannot record {class}: {cause}"));
        }
    }
}

pub fn catch_up_if_begun(thread: &mut Mutator) {
    if HAS_BEGUN.load(SeqCst) {
        catch_up(thread);
    }
}

/// A `List` of the event classes that can have instances, and that are initialized or registered. The JDK goes through
/// it with its lock held, for which any other initializer may be waiting.
pub fn all<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    catch_up(thread);
    let (mut unvisited, mut classes) = (vec![ROOT.load(thread)?], Vec::new());
    while let Some(class) = unvisited.pop() {
        unvisited.extend(class.subtypes(usize::MAX));
        if extension::is_extended(class)
            && let Some(mirror) = thread.root_handle(&class.mirror)
            && (class.is_initialized() || extension::configuration(thread, mirror).is_some())
        {
            classes.push(mirror);
        }
    }
    let list = construct(thread, &LIST, "()V", &[])?;
    for class in classes {
        call(thread, &ADD, &[list.into(), class.into()])?;
    }
    Ok(list)
}
