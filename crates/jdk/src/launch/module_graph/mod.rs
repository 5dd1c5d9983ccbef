//! The boot layer of modules, which the cache keeps because building it takes half of the JDK's start.
//!
//! The JDK adopts a layer and its class loaders if it finds them in `ArchivedBootLayer` and `ArchivedClassLoaders`. Only the
//! default layer is stored, just after it has been built, when no code of the program has run and no option has had a say in it.

mod objects;
mod tables;

use std::os::unix::ffi::OsStrExt;

use davit_cache::{Digest, Kind, Name, Scope, store};
use davit_loader::State;
use davit_runtime::known::KnownClass;
use davit_runtime::log::Topic;
use davit_runtime::{Loadable, Mutator, Result, call, initialize, mirror, vm};
use serde::{Deserialize, Serialize};

use self::objects::Objects;
use self::tables::Tables;
use crate::natives::system::SYSTEM;

static LAYER_HOLDER: KnownClass = KnownClass::new("jdk/internal/module/ArchivedBootLayer");
static LOADERS_HOLDER: KnownClass = KnownClass::new("jdk/internal/loader/ArchivedClassLoaders");

/// The static fields in which the JDK looks.
static ROOTS: [(&KnownClass, &str); 2] =
    [(&LAYER_HOLDER, "archivedBootLayer"), (&LOADERS_HOLDER, "archivedClassLoaders")];

/// The package of the classes that describe the JDK's modules and build the layer.
const BUILDERS: &[u8] = b"jdk/internal/module/";

/// The properties that have a say in the layer or in its loaders.
const PROPERTY_PREFIXES: [&str; 4] =
    ["jdk.module.", "jdk.system.module.", "jdk.boot.class.path", "sun.java.launcher.mode"];

#[derive(Serialize, Deserialize)]
struct Graph {
    /// The classes that built it, and a digest of their files.
    builders: (Vec<Vec<u8>>, Digest),
    objects: Objects,
    tables: Tables,
    /// With this the program's objects get the identity hashes that they would without a cache.
    hash_seed: u32,
}

fn name() -> Name {
    Name { subject: Digest::default(), kind: Kind::ModuleGraph, part: 0 }
}

fn is_default() -> bool {
    let options = &vm().options;
    let has_say = |name: &[u8]| PROPERTY_PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()));
    !options.properties.iter().any(|(name, _)| has_say(name.as_bytes()))
        && options.boot_class_path_append.is_empty()
        && options.native_agents.is_empty()
        && !options.flags.bytecode_verification_local
}

fn digest_of_files(names: &[Vec<u8>]) -> Option<Digest> {
    let file = |name: &[u8]| vm().classes.image().class_file("java.base", name).ok().flatten();
    names.iter().try_fold(Digest::default(), |digest, name| Some(digest.and(Digest::of_bytes(&file(name)?))))
}

/// Runs `build`, by which the JDK sets up its modules, with the stored layer if there is one. Stores it otherwise.
pub fn boot(thread: &mut Mutator, build: impl FnOnce(&mut Mutator) -> Result<()>) -> Result<()> {
    let log = |text| vm().log.write(Topic::Cache, format_args!("module graph: {text}"));
    let Some(store) = store() else { return build(thread) };
    if !is_default() {
        log("not reused: options change it");
        return build(thread);
    }
    let stored = store.get::<Graph>(name());
    let is_restored = stored.as_ref().map_or(Ok(false), |graph| thread.scope(|thread| restore(thread, graph)))?;
    build(thread)?;
    match stored.filter(|_| is_restored) {
        Some(graph) => {
            thread.os_thread().hash_seed.set(graph.hash_seed);
            log("reused");
        }
        None => {
            log("not reused: none is stored for this JDK");
            thread.scope(capture)?.inspect(|graph| store.put(Scope::Boot, name(), graph));
        }
    }
    Ok(())
}

/// Says whether the graph fits this JDK. If not, the JDK can still build its own.
fn restore(thread: &mut Mutator, graph: &Graph) -> Result<bool> {
    if digest_of_files(&graph.builders.0) != Some(graph.builders.1) {
        return Ok(false);
    }
    let Some(restored) = graph.objects.restore(thread)? else { return Ok(false) };
    // Its initializer is the first to look for the archived loaders.
    let builtin_loader = vm().classes.boot_loader().loaded_class("jdk/internal/loader/BuiltinClassLoader");
    if builtin_loader.is_some_and(|class| class.state() > State::Linked) {
        return Ok(false);
    }
    for (&(holder, field), &root) in ROOTS.iter().zip(&restored.objects) {
        initialize(thread, holder)?;
        mirror::set_static(thread, holder.get(), field, root.into())?;
    }
    restored.classes.iter().try_for_each(|&class| initialize(thread, class))?;
    graph.tables.restore(thread, &restored.objects)?;
    Ok(true)
}

fn capture(thread: &mut Mutator) -> Result<Option<Graph>> {
    let hash_seed = thread.os_thread().hash_seed.get();
    // JDK 25 does this itself only while it dumps an archive.
    let layer = mirror::get_static(thread, SYSTEM.get(), "bootLayer")?;
    let Some(archive) = LAYER_HOLDER.load(thread)?.declared_method("archive", "(Ljava/lang/ModuleLayer;)V") else {
        return Ok(None);
    };
    call(thread, archive, &[layer])?;
    let mut roots = Vec::new();
    for (holder, field) in ROOTS {
        roots.extend(mirror::get_static(thread, holder.get(), field)?.reference());
    }
    let classes = vm().classes.classes().into_iter().filter(|class| class.name().starts_with(BUILDERS));
    let builders: Vec<_> = classes.map(|class| class.name().to_vec()).collect();
    let roots: Vec<_> = roots.into_iter().map(|root| thread.get(root)).collect();
    let summarize = || {
        let (objects, captured) = Objects::capture(thread, &roots).filter(|_| roots.len() == ROOTS.len())?;
        let digest = digest_of_files(&builders)?;
        Some(Graph { builders: (builders, digest), objects, tables: Tables::capture(&captured)?, hash_seed })
    };
    Ok(summarize())
}
