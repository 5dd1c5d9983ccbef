//! All the loaders and class metadata of one VM.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use davit_classfile::{ClassFile, FieldType};
use davit_gc::LiveRef;
use davit_gc::Roots;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::array::ArrayTypes;
use crate::boot_path::BootPath;
use crate::constraints::Constraints;
use crate::derivation::metadata_exhausted;
use crate::field_layout::{Room, injected_fields};
use crate::group::Group;
use crate::method::basic_type;
use crate::module::JAVA_BASE;
use crate::pointer::Pointer;
use crate::space::Space;
use crate::{
    Annotations, Host, KlassRef, Loader, LoaderKind, LoaderRef, MethodRef, ModuleRef, Result, Revision, Symbol,
};

/// How much metadata there is before its growth first causes a collection. Later thresholds double what survives.
const FIRST_COLLECTION_THRESHOLD: usize = 96 << 20;

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub java_home: PathBuf,
    /// Folders and jars that the bootstrap loader searches for classes outside its modules.
    pub boot_class_path: Vec<PathBuf>,
    /// Folders and jars that are searched before a module's own classes, each with the module's name.
    pub module_patches: Vec<(String, PathBuf)>,
    pub skip_verification: bool,
    /// Whether the JDK's own classes, and all others of the bootstrap loader, are checked like the rest.
    pub verify_jdk: bool,
    pub enable_preview: bool,
    /// Whether a redefinition may add and delete private methods that are static or final.
    pub allow_added_methods: bool,
    /// The annotations that count in every loader's classes, and not only in the JDK's.
    pub unrestricted_annotations: Annotations,
    pub enable_contended: bool,
    pub contended_padding: u32,
    pub max_metadata_bytes: Option<usize>,
    /// The metadata space lies at or above this address.
    pub lowest_address: usize,
    /// The first values of every method's header.
    pub interpreter_entry: usize,
    pub invocation_limit: u32,
    pub back_edge_limit: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    pub loaded_classes: u64,
    pub unloaded_classes: u64,
    pub metadata_bytes: usize,
    /// What the unloaded classes took.
    pub freed_metadata_bytes: usize,
    /// Spent on parsing, checking and laying out classes.
    pub loading_time: Duration,
    pub verified_classes: u64,
    /// Without the time that it took to load other classes meanwhile.
    pub verifying_time: Duration,
}

/// Time that threads add up.
#[derive(Default)]
pub(crate) struct TimeSpent(AtomicU64);

impl TimeSpent {
    pub fn add(&self, time: Duration) {
        self.0.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub fn on<R>(&self, action: impl FnOnce() -> R) -> R {
        let (start, result) = (Instant::now(), action());
        self.add(start.elapsed());
        result
    }

    fn total(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }
}

pub struct Registry {
    pub config: Config,
    /// The major version of the JDK's own classes, which is the newest that it can run.
    pub newest_class_version: u16,
    /// The bytes that a mirror with no static fields takes.
    pub bare_mirror_size: u32,
    pub(crate) roots: Arc<Roots>,
    boot_loader: Box<Loader>,
    java_base: ModuleRef,
    pub(crate) boot_path: BootPath,
    pub(crate) space: Space,
    #[expect(clippy::vec_box, reason = "classes point to their loader")]
    pub(crate) loaders: Mutex<Vec<Box<Loader>>>,
    #[expect(clippy::vec_box, reason = "classes point to their group")]
    pub(crate) hidden_groups: Mutex<Vec<Box<Group>>>,
    #[expect(clippy::vec_box, reason = "methods point to their revision")]
    pub(crate) revisions: Mutex<Vec<Box<Revision>>>,
    pub(crate) redefinitions: AtomicU32,
    pub(crate) unpublished: Mutex<Vec<KlassRef>>,
    pub(crate) constraints: Constraints,
    pub(crate) intrinsics: Mutex<FxHashMap<(Symbol<'static>, Vec<u8>), MethodRef>>,
    pub(crate) array_types: OnceLock<ArrayTypes>,
    pub(crate) making_array: Mutex<()>,
    loaded_classes: AtomicU64,
    pub(crate) unloaded_classes: AtomicU64,
    pub(crate) metadata_bytes: AtomicUsize,
    /// The attachments of revisions that can be freed. They bring a collection nearer, but are outside the limit.
    pub(crate) attachment_bytes: AtomicUsize,
    pub(crate) freed_metadata_bytes: AtomicUsize,
    collection_threshold: AtomicUsize,
    pub(crate) loading_time: TimeSpent,
    pub(crate) verified_classes: AtomicU64,
    pub(crate) verifying_time: TimeSpent,
}

impl Registry {
    /// Opens the JDK's image and reserves the metadata space, which is best done before the heap is reserved.
    pub fn new(config: Config, roots: Arc<Roots>) -> io::Result<Self> {
        let boot_path = BootPath::open(&config)?;
        let class = boot_path.find(Some(JAVA_BASE), "java/lang/Class".into()).ok().flatten();
        let class = class.as_ref().and_then(|found| ClassFile::parse(&found.bytes).ok());
        let class = class.ok_or_else(|| io::Error::other("the JDK's image has no readable java.lang.Class"))?;
        let (newest_class_version, bare_mirror_size) = (class.version.major, instance_size(&class));
        let boot_loader = Loader::new(&roots, LoaderKind::Boot, None, ["'bootstrap'".into(), String::new()]);
        let java_base = boot_loader.modules.lock().named(Pointer::to(&boot_loader), JAVA_BASE);
        let space = Space::reserve(config.lowest_address)?;
        Ok(Self {
            config,
            newest_class_version,
            bare_mirror_size,
            roots,
            boot_loader,
            java_base,
            space,
            boot_path,
            loaders: Mutex::default(),
            hidden_groups: Mutex::default(),
            revisions: Mutex::default(),
            redefinitions: AtomicU32::default(),
            unpublished: Mutex::default(),
            constraints: Constraints::default(),
            intrinsics: Mutex::default(),
            array_types: OnceLock::new(),
            making_array: Mutex::default(),
            loaded_classes: AtomicU64::default(),
            unloaded_classes: AtomicU64::default(),
            metadata_bytes: AtomicUsize::default(),
            attachment_bytes: AtomicUsize::default(),
            freed_metadata_bytes: AtomicUsize::default(),
            collection_threshold: FIRST_COLLECTION_THRESHOLD.into(),
            loading_time: TimeSpent::default(),
            verified_classes: AtomicU64::default(),
            verifying_time: TimeSpent::default(),
        })
    }

    #[inline]
    pub fn boot_loader(&self) -> LoaderRef {
        Pointer::to(&self.boot_loader)
    }

    /// The JDK's `lib/modules`.
    pub fn image(&self) -> &crate::Image {
        &self.boot_path.image
    }

    pub fn java_base(&self) -> ModuleRef {
        self.java_base
    }

    /// Makes the record of a `java.lang.ClassLoader`. Before the next collection, the object must point to the
    /// record's [roots](Loader::unloadable_roots). `descriptions` are how messages name the loader and its parent.
    pub fn add_loader(&self, kind: LoaderKind, object: LiveRef<'_>, descriptions: [String; 2]) -> LoaderRef {
        let loader = Loader::new(&self.roots, kind, Some(object), descriptions);
        let pointer = Pointer::to(&*loader);
        self.loaders.lock().push(loader);
        pointer
    }

    pub(crate) fn add_hidden_group(&self) -> Pointer<Group> {
        let group = Box::new(Group::new(&self.roots, false, None));
        let pointer = Pointer::to(&*group);
        self.hidden_groups.lock().push(group);
        pointer
    }

    /// Adds a folder or jar to the end of the bootstrap loader's search, as an agent may.
    pub fn append_to_boot_class_path(&self, path: PathBuf) {
        self.boot_path.append(path);
    }

    /// Every class and array type. The list is good until the next collection.
    pub fn classes(&self) -> Vec<KlassRef> {
        let (loaders, hidden_groups) = (self.loaders.lock(), self.hidden_groups.lock());
        let loader_groups = loaders.iter().chain([&self.boot_loader]).map(|loader| &loader.group);
        loader_groups
            .chain(hidden_groups.iter().map(|group| &**group))
            .flat_map(|group| group.classes.lock().clone())
            .collect()
    }

    /// Every loader, the bootstrap loader first. The list is good until the next collection.
    pub fn all_loaders(&self) -> Vec<LoaderRef> {
        [&self.boot_loader].into_iter().chain(self.loaders.lock().iter()).map(|it| Pointer::to(&**it)).collect()
    }

    /// The classes that are being defined, which a collection must keep loaded.
    pub fn unpublished_classes(&self) -> Vec<KlassRef> {
        self.unpublished.lock().clone()
    }

    pub fn statistics(&self) -> Statistics {
        Statistics {
            loaded_classes: self.loaded_classes.load(Relaxed),
            unloaded_classes: self.unloaded_classes.load(Relaxed),
            metadata_bytes: self.metadata_bytes.load(Relaxed),
            freed_metadata_bytes: self.freed_metadata_bytes.load(Relaxed),
            loading_time: self.loading_time.total(),
            verified_classes: self.verified_classes.load(Relaxed),
            verifying_time: self.verifying_time.total(),
        }
    }

    pub(crate) fn count_loaded_class(&self) {
        self.loaded_classes.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_metadata(&self, bytes: usize) {
        self.metadata_bytes.fetch_add(bytes, Relaxed);
    }

    /// Zeroed memory, aligned to eight bytes, that is freed with `revision`.
    pub fn allocate_attachment(&self, revision: &Revision, bytes: usize) -> *mut u8 {
        let mut words = vec![0u64; bytes.div_ceil(8)];
        let start = words.as_mut_ptr().cast();
        if revision.anchor().is_some() {
            self.attachment_bytes.fetch_add(size_of_val(&*words), Relaxed);
        }
        revision.attachments.lock().push(words);
        start
    }

    /// Lets the metadata double, with `coming` bytes added, before dead classes are looked for again.
    pub fn reset_collection_threshold(&self, coming: usize) {
        let bytes = self.metadata_bytes.load(Relaxed) + self.attachment_bytes.load(Relaxed) + coming;
        self.collection_threshold.store(FIRST_COLLECTION_THRESHOLD.max(2 * bytes), Relaxed);
    }

    /// Unloads dead classes if `bytes` more of metadata, of which `block` are in the metadata space, would pass the
    /// threshold or a limit.
    pub(crate) fn make_room(&self, host: &mut dyn Host, bytes: usize, block: usize) -> Result<()> {
        let needed = || self.metadata_bytes.load(Relaxed) + bytes;
        let with_attachments = || needed() + self.attachment_bytes.load(Relaxed);
        let fits = || needed() <= self.config.max_metadata_bytes.unwrap_or(usize::MAX) && self.space.has_room(block);
        if fits() && with_attachments() <= self.collection_threshold.load(Relaxed) {
            return Ok(());
        }
        host.reclaim_metadata(false);
        if !fits() {
            host.reclaim_metadata(true);
        }
        self.reset_collection_threshold(bytes);
        if fits() { Ok(()) } else { Err(metadata_exhausted()) }
    }
}

/// The size of an instance of a direct subclass of `Object`. Statics need that of `Class` before it can be loaded.
fn instance_size(class: &ClassFile) -> u32 {
    let declared = class.fields.iter().filter(|field| !field.access.is_static()).map(|field| field.descriptor);
    let injected = injected_fields(class.name, &class.fields).map(|(_, descriptor)| Symbol::from(descriptor));
    let mut fields: Vec<_> =
        declared.chain(injected).map(|descriptor| (basic_type(FieldType(descriptor)), 0)).collect();
    let mut room = Room::of_empty_instance();
    room.place(&mut fields.iter_mut().map(|(kind, offset)| (*kind, offset)).collect::<Vec<_>>());
    room.object_size()
}
