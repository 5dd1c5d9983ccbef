//! A Klass: the VM's record of a class, an interface or an array type.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use davit_cache::Digest;
use davit_classfile::{AccessFlags, Attribute, Version};
use davit_gc::{Root, RootSet};
use davit_layout::klass::{INITIALIZED, Shape};
use davit_layout::{KlassHeader, NarrowKlass};
use parking_lot::Mutex;

use crate::field_layout::Room;
use crate::group::Group;
use crate::lookup::MemberTable;
use crate::module::describe_origins;
use crate::pointer::Pointer;
use crate::redefinition::Additions;
use crate::{
    Field, FieldRef, LoaderKind, LoaderRef, Method, MethodRef, ModuleRef, Origin, Package, Revision, RootRef, Symbol,
};

pub type KlassRef = Pointer<Klass>;

/// How far a class has come. An array type starts out initialized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum State {
    Loaded,
    Linked,
    BeingInitialized,
    Erroneous,
    Initialized = INITIALIZED,
}

#[repr(C)]
pub struct Klass {
    pub header: KlassHeader,
    /// It borrows from the original revision, and so is lent only with the class.
    pub(crate) name: Symbol<'static>,
    pub access: AccessFlags,
    pub is_hidden: bool,
    /// Whether this is an interface that is initialized with the classes that implement it (JVMS 5.5).
    pub declares_default_methods: bool,
    /// Whether this is `jdk.internal.event.Event` or a subclass, whose instances Flight Recorder records.
    pub is_event: bool,
    pub(crate) origin: Origin,
    /// Whether the class is the JDK's own, and so is not checked at all.
    pub(crate) is_trusted: bool,
    /// Whether this is a generated reflection accessor, which may reach private members.
    pub(crate) is_reflection_accessor: bool,
    /// That of the class file which it was loaded from.
    pub version: Version,
    /// Of that file, and for the cache alone: without one it is zero.
    pub(crate) file_digest: Digest,
    /// What the cache names the class by: a digest of its file and of its supertypes' keys.
    pub key: Digest,
    /// The bytes that the mirror takes, with the static fields.
    pub mirror_size: u32,
    /// Holds the `java.lang.Class` once the runtime has made it.
    pub mirror: RootRef,
    pub loader: LoaderRef,
    pub package: Pointer<Package>,
    /// `Object` for interfaces and arrays, and `None` for `Object`.
    pub superclass: Option<KlassRef>,
    /// The direct superinterfaces.
    pub interfaces: Box<[KlassRef]>,
    /// All superinterfaces, each after its own.
    pub all_interfaces: Box<[KlassRef]>,
    /// The component type of an array of references.
    pub component: Option<KlassRef>,
    /// The thread that is initializing the class, in a form of the runtime's choosing.
    pub initializing_thread: AtomicUsize,
    pub(crate) original: Revision,
    /// The address of the current revision; zero while that is the original.
    pub(crate) current: AtomicUsize,
    pub(crate) additions: OnceLock<Box<Additions>>,
    /// In the order of the class file, and then the injected ones.
    pub(crate) fields: Box<[Field]>,
    /// In the order of the class file.
    pub(crate) methods: &'static [Method],
    pub(crate) method_table: MemberTable,
    /// Empty if the class has few fields.
    pub(crate) field_table: MemberTable,
    pub(crate) vtable: Box<[MethodRef]>,
    pub(crate) instance_room: Room,
    pub(crate) group: Pointer<Group>,
    pub(crate) array: OnceLock<KlassRef>,
    pub(crate) nest_host: OnceLock<KlassRef>,
    pub(crate) modifiers: OnceLock<AccessFlags>,
    pub(crate) subtypes: Mutex<Vec<KlassRef>>,
}

// SAFETY: the header's raw pointers lead to data that is itself shared between threads, and the rest is `Sync`.
unsafe impl Sync for Klass {}

impl KlassRef {
    /// # Safety
    /// `narrow` is the compressed address of a class that is still loaded.
    #[inline]
    pub unsafe fn from_narrow(narrow: NarrowKlass) -> Self {
        // SAFETY: `narrow` is the compressed address of a class, which is still loaded.
        unsafe { Self::from_compressed(narrow.0) }
    }

    #[inline]
    pub fn narrow(self) -> NarrowKlass {
        NarrowKlass(self.compressed())
    }

    /// This class, and then its superclasses up to `Object`.
    #[inline]
    pub fn ancestry(self) -> impl Iterator<Item = KlassRef> + Clone {
        std::iter::successors(Some(self), |klass| klass.superclass)
    }

    /// Whether a value of this type can be assigned to `other` (JVMS 6.5, `checkcast`).
    #[inline]
    pub fn is_subtype_of(self, other: KlassRef) -> bool {
        match usize::from(other.header.display_index) {
            0 => self == other || self.is_subtype_outside_display(other),
            index => self.header.display.get(index) == Some(&other.narrow()),
        }
    }

    fn is_subtype_outside_display(self, other: KlassRef) -> bool {
        if other.is_interface() {
            return self.all_interfaces.contains(&other);
        }
        match other.component {
            Some(other) => self.component.is_some_and(|component| component.is_subtype_of(other)),
            None => other.superclass.is_none() || self.ancestry().any(|ancestor| ancestor == other),
        }
    }

    /// The class at the bottom of an array of references; otherwise this type itself.
    pub fn innermost(self) -> KlassRef {
        self.component.map_or(self, Self::innermost)
    }
}

impl Klass {
    /// The name in internal form. A hidden class's ends with `+` and a number.
    #[inline]
    pub fn name(&self) -> Symbol<'_> {
        self.name
    }

    /// The name if the bootstrap loader has defined the class, and otherwise nothing.
    pub(crate) fn boot_name(&self) -> Symbol<'_> {
        if self.loader.kind == LoaderKind::Boot { self.name } else { Symbol::default() }
    }

    #[inline]
    pub fn is_interface(&self) -> bool {
        self.access.is_interface()
    }

    #[inline]
    pub fn is_array(&self) -> bool {
        matches!(self.header.shape, Shape::ReferenceArray | Shape::PrimitiveArray)
    }

    pub fn is_record(&self) -> bool {
        self.access.is_final()
            && self.superclass.is_some_and(|superclass| superclass.name == "java/lang/Record")
            && self.original.attributes.find(&self.original.pool, Attribute::Record).is_some()
    }

    pub fn state(&self) -> State {
        let state = self.header.state.load(Acquire);
        let early = [State::Loaded, State::Linked, State::BeingInitialized, State::Erroneous];
        early.get(usize::from(state)).copied().unwrap_or(State::Initialized)
    }

    /// Records a step of initialization. The class is linked.
    pub fn set_state(&self, state: State) {
        self.header.state.store(state as u8, Release);
    }

    /// Records that the class is linked, unless another thread has done so. Says whether this one has.
    pub fn set_linked(&self) -> bool {
        self.header.state.compare_exchange(State::Loaded as u8, State::Linked as u8, Release, Relaxed).is_ok()
    }

    #[inline]
    pub fn is_linked(&self) -> bool {
        self.header.state.load(Acquire) != State::Loaded as u8
    }

    /// Whether the program may have put what it has computed among the class's constants.
    pub fn is_generated(&self) -> bool {
        matches!(self.origin, Origin::Generated | Origin::Agent)
    }

    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.header.state.load(Acquire) == INITIALIZED
    }

    pub fn module(&self) -> ModuleRef {
        self.package.module
    }

    /// The declared fields, and then the injected ones.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = FieldRef> + use<> {
        Pointer::to(self).unbounded().fields.iter().map(Pointer::to)
    }

    /// The [identities](MethodRef::identity) of the declared methods.
    pub fn methods(&self) -> impl Iterator<Item = MethodRef> + use<> {
        self.methods_ever_declared().filter(|method| !method.is_deleted())
    }

    /// Like [`Self::methods`], with those that a redefinition has deleted.
    pub fn methods_ever_declared(&self) -> impl Iterator<Item = MethodRef> + use<> {
        self.methods.iter().map(Pointer::to).chain(self.added_methods())
    }

    pub(crate) fn added_methods(&self) -> Vec<MethodRef> {
        self.additions.get().map_or_else(Vec::new, |additions| additions.methods.lock().clone())
    }

    /// The method that has this [index](Method::index).
    pub fn method_at(&self, index: usize) -> Option<MethodRef> {
        match index.checked_sub(self.methods.len()) {
            None => Some(Pointer::to(&self.methods[index])),
            Some(added) => self.added_methods().get(added).copied(),
        }
    }

    #[inline]
    pub fn vtable(&self) -> &[MethodRef] {
        &self.vtable
    }

    /// The direct subclasses; of an interface, the classes and interfaces that name it. `Object` lists no interfaces
    /// and no arrays. There may be very many, so the caller says how many it wants.
    pub fn subtypes(&self, at_most: usize) -> Vec<KlassRef> {
        self.subtypes.lock().iter().take(at_most).copied().collect()
    }

    /// The classes in whose [`Self::subtypes`] this one stands.
    pub(crate) fn direct_supertypes(&self) -> impl Iterator<Item = KlassRef> {
        self.superclass.filter(|_| !self.is_interface()).into_iter().chain(self.interfaces.iter().copied())
    }

    /// The modifiers in the source, which for a nested class differ from the flags of its class file.
    pub fn modifiers(&self) -> AccessFlags {
        *self.modifiers.get_or_init(|| match self.component {
            Some(component) => {
                (self.access - AccessFlags::VISIBILITY) | (component.modifiers() & AccessFlags::VISIBILITY)
            }
            None => self.original.inner_class_entry().map_or(self.access, |entry| entry.access) - AccessFlags::SUPER,
        })
    }

    /// The name that `Class.getName` gives, in modified UTF-8.
    pub fn external_symbol(&self) -> Vec<u8> {
        let mut name: Vec<_> = self.name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        if Pointer::to(self).innermost().is_hidden
            && let Some(separator) = name.iter_mut().rfind(|byte| **byte == b'+')
        {
            *separator = b'/';
        }
        name
    }

    /// The name that `Class.getName` gives, for messages.
    pub fn external_name(&self) -> String {
        Symbol(&self.external_symbol()).to_string()
    }

    /// `class`, `abstract class` or `interface`.
    pub fn external_kind(&self) -> &'static str {
        match (self.is_interface(), self.access.is_abstract()) {
            (true, _) => "interface",
            (_, true) => "abstract class",
            _ => "class",
        }
    }

    /// Says where two classes are from, as the messages of failed casts and accesses do.
    pub fn describe_origins(&self, other: &Klass) -> String {
        describe_origins((self, self.module()), (other, other.module()))
    }

    /// Says where the class is from, as the messages of violated loading constraints do.
    pub(crate) fn describe_origin_and_parent(&self) -> String {
        let origin = format!("{self} is in {}", self.module().describe_with_loader());
        if self.loader.kind.is_builtin() {
            origin
        } else {
            format!("{origin}, parent loader {}", self.loader.parent_description)
        }
    }

    /// Roots that last as long as the class does.
    pub fn roots(&self) -> &Arc<RootSet> {
        self.group.roots()
    }

    /// Holds an object that keeps the class loaded: its loader, or if it is hidden perhaps its own mirror.
    pub fn anchor(&self) -> &Root {
        &self.group.anchor
    }

    pub fn can_be_unloaded(&self) -> bool {
        self.group.unloadable_roots().is_some()
    }

    /// Whether a collection has found the class unreachable. It is freed before any thread runs again.
    pub fn is_dead(&self) -> bool {
        self.group.is_dead()
    }

    /// Keeps `other` loaded for as long as this class is. No collection may be under way.
    pub fn keep_alive(&self, other: &Klass) {
        self.group.depend_on(&other.group);
    }
}

impl fmt::Display for Klass {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        Symbol(&self.external_symbol()).fmt(formatter)
    }
}
