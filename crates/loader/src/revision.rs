//! A revision: what one class file gives a class. A class has its original, and one more for each redefinition.
//!
//! A revision and its methods never change, so a frame, a stack trace or compiled code that names one stays right. The
//! methods of the original are also their own [identities](crate::MethodRef::identity), and it lives as long as the class.
//! A later revision lives as long as its [anchor](Revision::anchor), which the class holds while the revision is current.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use davit_classfile::attribute::InnerClass;
use davit_classfile::{Attribute, Attributes, ConstantPool, Reader, Version};
use davit_gc::{Global, LiveRef, Root};
use parking_lot::Mutex;

use crate::pointer::{Pointer, Storage};
use crate::revised_method::RevisedMethod;
use crate::runtime_pool::RuntimePool;
use crate::{Field, Klass, KlassRef, MethodRef, Registry, RootRef, Symbol};

pub type RevisionRef = Pointer<Revision>;

pub struct Revision {
    pub holder: KlassRef,
    /// The constant pool index of the class itself.
    pub this_index: u16,
    /// It, the pool and the attributes borrow from `storage` or the JDK's image, and so are lent only with the revision.
    pub(crate) bytes: &'static [u8],
    /// The class file as it was before the agents that can retransform saw it.
    pub(crate) initial_bytes: &'static [u8],
    pub(crate) pool: ConstantPool<'static>,
    pub(crate) attributes: Attributes<'static>,
    pub(crate) runtime_pool: RuntimePool,
    pub(crate) attachments: Mutex<Vec<Vec<u64>>>,
    pub(crate) storage: Storage,
    pub(crate) redefinition: Option<Box<Redefinition>>,
}

/// What only a later revision has.
pub(crate) struct Redefinition {
    /// A block of the metadata space, in the order of the class file.
    pub methods: &'static [RevisedMethod],
    pub field_attributes: Box<[Attributes<'static>]>,
    /// A weak root.
    pub anchor: Global,
    /// Holds the anchor for the class, except during a full collection in which the revision may die.
    pub pin: Global,
    /// Whether it has added a method, whose identity must last as long as the class.
    pub holds_identities: AtomicBool,
    pub constants: Mutex<Vec<Global>>,
    pub footprint: usize,
}

impl Revision {
    /// That of a type with no class file.
    pub(crate) fn empty(holder: KlassRef) -> Self {
        Self {
            holder,
            this_index: 0,
            bytes: &[],
            initial_bytes: &[],
            pool: ConstantPool::default(),
            attributes: Attributes::default(),
            runtime_pool: RuntimePool::default(),
            attachments: Mutex::default(),
            storage: Storage::default(),
            redefinition: None,
        }
    }

    #[inline]
    pub fn pool(&self) -> &ConstantPool<'_> {
        &self.pool
    }

    pub fn attributes(&self) -> Attributes<'_> {
        self.attributes
    }

    pub fn class_file(&self) -> &[u8] {
        self.bytes
    }

    /// The class file from which a retransformation starts.
    pub fn initial_class_file(&self) -> &[u8] {
        self.initial_bytes
    }

    pub fn version(&self) -> Version {
        Version::parse(&mut Reader::new(self.bytes)).unwrap_or_default()
    }

    pub fn source_file(&self) -> Option<Symbol<'_>> {
        self.attributes.text(&self.pool, Attribute::SourceFile)
    }

    /// What a nested class's `InnerClasses` says of the class itself.
    pub fn inner_class_entry(&self) -> Option<InnerClass> {
        let own_name = self.pool.class_name(self.this_index);
        self.attributes.inner_classes(&self.pool).find(|entry| self.pool.class_name(entry.inner_index) == own_name)
    }

    /// The attributes that it gives a field of its class.
    pub fn attributes_of(&self, field: &Field) -> Attributes<'_> {
        assert!(field.holder == self.holder);
        match &self.redefinition {
            Some(redefinition) => redefinition.field_attributes.get(field.index()).copied().unwrap_or_default(),
            None => field.attributes,
        }
    }

    /// Its own versions of the methods, in the order of its class file.
    pub fn methods(&self) -> impl Iterator<Item = MethodRef> + use<> {
        let (original, revised) = match &self.redefinition {
            Some(redefinition) => (&[][..], redefinition.methods),
            None => (self.holder.methods, &[][..]),
        };
        original.iter().chain(revised.iter().map(|revised| &revised.method)).map(Pointer::to)
    }

    #[inline]
    pub fn is_original(&self) -> bool {
        self.redefinition.is_none()
    }

    /// Holds an object that keeps the revision and its class loaded, unless they are never freed.
    #[inline]
    pub fn anchor(&self) -> Option<&Root> {
        match &self.redefinition {
            Some(redefinition) => Some(&redefinition.anchor),
            None => self.holder.can_be_unloaded().then(|| self.holder.anchor()),
        }
    }

    /// Whether a collection has found it unreachable. It is freed before any thread runs again.
    pub fn is_dead(&self) -> bool {
        match &self.redefinition {
            Some(redefinition) => redefinition.anchor.get().is_none(),
            None => self.holder.is_dead(),
        }
    }

    /// Makes a root of the class's set last as long as the revision.
    pub(crate) fn keep_root(&self, root: Global) -> RootRef {
        let pointer = Pointer::to(&*root);
        match &self.redefinition {
            Some(redefinition) => redefinition.constants.lock().push(root),
            None => _ = root.into_address(),
        }
        pointer
    }
}

impl Klass {
    /// The revision that the class was loaded with.
    #[inline]
    pub fn original(&self) -> RevisionRef {
        Pointer::to(&self.original)
    }

    /// The current revision. Unless its anchor is held, it is good only until the next safepoint.
    #[inline]
    pub fn revision(&self) -> RevisionRef {
        // SAFETY: the address is zero or that of a revision, which is pinned while it is current.
        unsafe { Pointer::from_address(self.current.load(Acquire)) }.unwrap_or_else(|| self.original())
    }

    #[inline]
    pub fn is_redefined(&self) -> bool {
        self.current.load(Relaxed) != 0
    }
}

impl Registry {
    /// Every revision but the originals. The list is good until the next collection.
    pub fn later_revisions(&self) -> Vec<RevisionRef> {
        self.revisions.lock().iter().map(|revision| Pointer::to(&**revision)).collect()
    }

    /// Lets the coming full collection free the revisions that are neither current nor `is_running`.
    ///
    /// # Safety
    /// The world is stopped, and stays so until that collection has ended with [`Self::pin_revisions`]. A revision that is
    /// used afterwards is current, is running, or has its anchor held.
    pub unsafe fn unpin_revisions(&self, is_running: impl Fn(RevisionRef) -> bool) {
        for revision in self.later_revisions() {
            if let Some(redefinition) = &revision.redefinition
                && !redefinition.holds_identities.load(Relaxed)
                && revision.holder.revision() != revision
                && !is_running(revision)
            {
                redefinition.pin.set(None);
            }
        }
    }

    /// Keeps the revisions that have survived a full collection until the next, since a frozen frame may go on in one.
    ///
    /// # Safety
    /// The world is stopped, and no object is being moved.
    pub unsafe fn pin_revisions(&self) {
        for redefinition in self.revisions.lock().iter().filter_map(|revision| revision.redefinition.as_ref()) {
            // SAFETY: the address comes straight from a root.
            redefinition.pin.set(redefinition.anchor.get().map(|anchor| unsafe { LiveRef::new(anchor) }));
        }
    }
}
