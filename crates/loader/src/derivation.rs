//! Builds a Klass, with its fields and methods, from a class file whose supertypes are loaded.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicUsize};

use davit_cache::Digest;
use davit_classfile::{AccessFlags, Attribute, Attributes, ClassFile, ConstantPool, FieldType, Member, Version};
use davit_layout::klass::{DISPLAY_DEPTH, ReferenceRun, Shape};
use davit_layout::{BasicType, KlassHeader, NarrowKlass};
use davit_verifier::inline_subroutines;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::annotations::contention_group;
use crate::error::failure;
use crate::field_layout::{Room, injected_fields, offsets_in, runs_of};
use crate::group::Group;
use crate::lookup::MemberTable;
use crate::method::basic_type;
use crate::pointer::{Pointer, Storage};
use crate::{
    Annotations, Config, Error, Field, Hidden, Klass, KlassRef, LoaderKind, LoaderRef, Method, Origin, Package,
    Registry, Result, Revision, Symbol, vtable,
};

pub(crate) fn metadata_exhausted() -> Error {
    failure!(OUT_OF_MEMORY, "Metaspace")
}

/// The bytes that a Klass and its methods take in the metadata space.
pub(crate) fn block_size(methods: usize) -> usize {
    size_of::<Klass>() + methods * size_of::<Method>()
}

/// The bytes that a class counts for against the limit on metadata.
pub(crate) fn footprint(methods: usize, fields: usize, pool: &ConstantPool, storage: &Storage) -> usize {
    let per_constant = size_of::<u32>() + size_of::<usize>();
    block_size(methods) + fields * size_of::<Field>() + usize::from(pool.count()) * per_constant + storage.size()
}

/// A Klass under construction, and the block that it will be moved into.
pub(crate) struct Draft {
    pub klass: Klass,
    /// Not to be followed before [`Self::finish`].
    pub this: KlassRef,
}

impl Draft {
    /// A type with no members and no supertypes, in a new `block` with room for its methods.
    pub fn new(
        registry: &Registry,
        block: usize,
        group: Pointer<Group>,
        package: Pointer<Package>,
        mirror: crate::RootRef,
    ) -> Self {
        // SAFETY: the address is that of the Klass once `finish` has run, and is only copied until then.
        let this = unsafe { Pointer::from_address(block) }.expect("the metadata space is not at zero");
        let klass = Klass {
            header: KlassHeader {
                shape: Shape::Instance,
                element_type: BasicType::Reference,
                state: AtomicU8::default(),
                display_index: 0,
                instance_size: 0,
                display: Default::default(),
                element_klass: NarrowKlass::default(),
                subtype_selector: AtomicU32::default(),
                revocations: Default::default(),
                has_finalizer: false,
                vtable: AtomicPtr::default(),
                mirror: AtomicPtr::new(mirror.cell().cast_mut()),
                references: Box::default(),
                static_references: ReferenceRun { offset: 0, count: 0 },
                root_set: group.unloadable_roots().map_or(std::ptr::null(), |set| std::ptr::from_ref(set).cast()),
            },
            name: Symbol::default(),
            access: AccessFlags::empty(),
            is_hidden: false,
            declares_default_methods: false,
            is_event: false,
            origin: Origin::Jdk,
            is_trusted: true,
            is_reflection_accessor: false,
            version: Version::default(),
            file_digest: Digest::default(),
            key: Digest::default(),
            mirror_size: registry.bare_mirror_size,
            mirror,
            loader: package.module.loader,
            package,
            superclass: None,
            interfaces: Box::default(),
            all_interfaces: Box::default(),
            component: None,
            initializing_thread: AtomicUsize::default(),
            original: Revision::empty(this),
            current: AtomicUsize::default(),
            additions: OnceLock::new(),
            fields: Box::default(),
            methods: &[],
            method_table: MemberTable::default(),
            field_table: MemberTable::default(),
            vtable: Box::default(),
            instance_room: Room::of_empty_instance(),
            group,
            array: OnceLock::new(),
            nest_host: OnceLock::new(),
            modifiers: OnceLock::new(),
            subtypes: Mutex::default(),
        };
        Self { klass, this }
    }

    /// Copies the display of the nearest supertype that is not an interface, and joins it if `may_join` and it has room.
    pub fn extend_display(&mut self, parent: Option<KlassRef>, may_join: bool) {
        let header = &mut self.klass.header;
        header.display = parent.map_or_else(Default::default, |parent| parent.header.display);
        let index = header.display.iter().take_while(|entry| entry.0 != 0).count();
        if may_join && index < DISPLAY_DEPTH {
            (header.display[index], header.display_index) = (self.this.narrow(), index as u8);
        }
    }

    pub fn finish(self, registry: &Registry) -> KlassRef {
        let Self { mut klass, this } = self;
        klass.header.vtable = AtomicPtr::new(klass.vtable.as_mut_ptr().cast());
        // SAFETY: the block is new, and starts with room for a Klass.
        unsafe { (this.address() as *mut Klass).write(klass) };
        this.group.classes.lock().push(this);
        registry.count_metadata(this.footprint());
        this
    }
}

impl Klass {
    pub(crate) fn footprint(&self) -> usize {
        let inherited = size_of_val(&*self.vtable) + size_of_val(&*self.all_interfaces);
        footprint(self.methods.len(), self.fields.len(), &self.original.pool, &self.original.storage) + inherited
    }
}

/// All that a class is built from.
pub(crate) struct Blueprint {
    pub file: ClassFile<'static>,
    pub bytes: &'static [u8],
    pub initial_bytes: &'static [u8],
    pub file_digest: Digest,
    pub storage: Storage,
    pub loader: LoaderRef,
    pub package: Pointer<Package>,
    pub superclass: Option<KlassRef>,
    pub interfaces: Box<[KlassRef]>,
    pub hidden: Option<Hidden>,
    pub origin: Origin,
    pub is_trusted: bool,
}

impl Blueprint {
    pub fn footprint(&self) -> usize {
        footprint(self.file.methods.len(), self.file.fields.len(), &self.file.pool, &self.storage)
    }

    /// No less than the size of an instance.
    fn instance_size_bound(&self, config: &Config) -> usize {
        let inherited = self.superclass.map_or(0, |superclass| superclass.header.instance_size as usize);
        inherited + (self.file.fields.len() + 2) * (size_of::<u64>() + config.contended_padding as usize)
    }

    pub fn build(mut self, registry: &Registry) -> Result<KlassRef> {
        if self.instance_size_bound(&registry.config) > i32::MAX as usize {
            return Err(metadata_exhausted());
        }
        let block = registry.space.allocate(block_size(self.file.methods.len())).ok_or_else(metadata_exhausted)?;
        let mut draft = match self.hidden {
            Some(Hidden { is_strong: false, .. }) => {
                let group = registry.add_hidden_group();
                group.depend_on(&self.loader.group);
                Draft::new(registry, block, group, self.package, group.anchor)
            }
            _ => {
                let group = Pointer::to(&self.loader.group);
                Draft::new(registry, block, group, self.package, Pointer::to(group.roots().add(None)))
            }
        };
        draft.extend_display(self.superclass, !self.file.access.is_interface());
        self.lay_out_fields(&registry.config, &mut draft);
        self.install_methods(registry, &mut draft);

        let klass = &mut draft.klass;
        klass.name = self.file.name;
        if let Some(hidden) = self.hidden {
            let suffix = format!("+{block:#018x}");
            klass.name = Symbol(self.storage.keep([self.file.name.0, suffix.as_bytes()].concat()));
            self.file.pool.rename_class(self.file.this_index, klass.name);
            klass.is_hidden = true;
            if let Some(nest_host) = hidden.nest_host {
                klass.group.depend_on(&nest_host.group);
                klass.nest_host = nest_host.into();
            }
        }
        klass.is_reflection_accessor = self.superclass.is_some_and(|superclass| superclass.is_reflection_accessor)
            || self.boot_name() == "jdk/internal/reflect/MagicAccessorImpl";
        klass.is_event = self.superclass.is_some_and(|superclass| superclass.is_event)
            || self.boot_name() == "jdk/internal/event/Event";
        let supertypes = self.superclass.iter().chain(&self.interfaces);
        klass.key = supertypes.fold(self.file_digest, |key, supertype| key.and(supertype.key));
        klass.file_digest = self.file_digest;
        klass.all_interfaces = self.all_interfaces();
        (klass.superclass, klass.interfaces) = (self.superclass, std::mem::take(&mut self.interfaces));
        (klass.origin, klass.is_trusted) = (self.origin, self.is_trusted);
        (klass.access, klass.version) = (self.file.access, self.file.version);
        klass.original = self.into_revision(draft.this);
        Ok(draft.finish(registry))
    }

    pub fn into_revision(self, holder: KlassRef) -> Revision {
        let Self { file: ClassFile { this_index, pool, attributes, .. }, bytes, initial_bytes, storage, .. } = self;
        Revision { this_index, bytes, initial_bytes, pool, attributes, storage, ..Revision::empty(holder) }
    }

    /// The class's name if the bootstrap loader defines it, and otherwise nothing.
    fn boot_name(&self) -> Symbol<'static> {
        if self.loader.kind == LoaderKind::Boot { self.file.name } else { Symbol::default() }
    }

    fn all_interfaces(&self) -> Box<[KlassRef]> {
        let inherited = self.superclass.iter().flat_map(|superclass| &superclass.all_interfaces);
        if self.interfaces.is_empty() {
            return inherited.copied().collect();
        }
        let own = self.interfaces.iter().flat_map(|interface| interface.all_interfaces.iter().chain([interface]));
        let mut seen = FxHashSet::default();
        inherited.chain(own).copied().filter(|&interface| seen.insert(interface)).collect()
    }

    fn annotations(&self, config: &Config, attributes: Attributes) -> Annotations {
        let mut heeded =
            if self.loader.kind.is_privileged() { Annotations::all() } else { config.unrestricted_annotations };
        if !config.enable_contended {
            heeded.remove(Annotations::CONTENDED);
        }
        if heeded.is_empty() {
            return heeded;
        }
        let body = attributes.find(&self.file.pool, Attribute::RuntimeVisibleAnnotations);
        body.map_or_else(Annotations::empty, |body| Annotations::parse(&self.file.pool, body) & heeded)
    }

    fn lay_out_fields(&self, config: &Config, draft: &mut Draft) {
        let field = |member: &Member<'static>, is_injected| Field {
            holder: draft.this,
            name: member.name,
            descriptor: member.descriptor,
            attributes: member.attributes,
            offset: 0,
            access: member.access,
            basic_type: basic_type(FieldType(member.descriptor)),
            annotations: self.annotations(config, member.attributes),
            is_injected,
        };
        let injected = injected_fields(self.boot_name(), &self.file.fields).map(|(name, descriptor)| {
            let (name, descriptor) = (name.into(), descriptor.into());
            field(&Member { access: AccessFlags::PRIVATE, name, descriptor, attributes: Attributes::default() }, true)
        });
        let mut fields: Box<[Field]> =
            self.file.fields.iter().map(|member| field(member, false)).chain(injected).collect();

        let (mut statics, mut others) = (SmallVec::<[_; 16]>::new(), SmallVec::<[_; 16]>::new());
        let mut contended = BTreeMap::<_, Vec<_>>::new();
        for (index, field) in fields.iter_mut().enumerate() {
            let place = (field.basic_type, &mut field.offset);
            if field.access.is_static() {
                statics.push(place);
            } else if field.annotations.contains(Annotations::CONTENDED) {
                let group = contention_group(&self.file.pool, field.attributes).ok_or(index);
                contended.entry(group).or_default().push(place);
            } else {
                others.push(place);
            }
        }
        let klass = &mut draft.klass;
        let mut mirror_room = Room::from(klass.mirror_size);
        klass.header.static_references = mirror_room.place_statics(&mut statics);
        klass.mirror_size = mirror_room.object_size();
        if let Some(superclass) = self.superclass {
            klass.instance_room = superclass.instance_room.clone();
        }
        let (room, padding) = (&mut klass.instance_room, config.contended_padding);
        let is_contended = self.annotations(config, self.file.attributes).contains(Annotations::CONTENDED);
        let needs_tail_padding = is_contended || !contended.is_empty();
        if is_contended {
            room.pad(padding);
        }
        room.place(&mut others);
        for mut group in contended.into_values() {
            room.pad(padding);
            room.place(&mut group);
            others.extend(group);
        }
        if needs_tail_padding {
            room.pad(padding);
        }
        klass.header.instance_size = klass.instance_room.object_size();
        klass.header.shape = self.shape();

        let referent = self.superclass.filter(|superclass| superclass.name == "java/lang/ref/Reference");
        let referent = referent.and_then(|reference| reference.declared_field("referent", "Ljava/lang/Object;"));
        let inherited = self.superclass.iter().flat_map(|superclass| offsets_in(&superclass.header.references));
        let own = others.iter().filter(|(kind, _)| *kind == BasicType::Reference).map(|(_, offset)| **offset);
        let is_strong = |offset: &u32| referent.is_none_or(|referent| referent.offset != *offset);
        klass.header.references = runs_of(inherited.filter(is_strong).chain(own));
        drop((statics, others));
        (klass.field_table, klass.fields) = (MemberTable::of_fields(&fields), fields);
    }

    fn shape(&self) -> Shape {
        match self.boot_name().0 {
            b"java/lang/Class" => Shape::Mirror,
            b"java/lang/ClassLoader" => Shape::Loader,
            b"java/lang/ref/SoftReference" => Shape::SoftReference,
            b"java/lang/ref/WeakReference" => Shape::WeakReference,
            b"java/lang/ref/FinalReference" => Shape::FinalReference,
            b"java/lang/ref/PhantomReference" => Shape::PhantomReference,
            _ => self.superclass.map_or(Shape::Instance, |superclass| superclass.header.shape),
        }
    }

    pub fn method(&mut self, registry: &Registry, holder: KlassRef, member: &Member<'static>) -> Method {
        let pool = &self.file.pool;
        let code = match inline_subroutines(pool, member) {
            Some(inlined) => self.storage.keep(inlined),
            None => member.attributes.find(pool, Attribute::Code).unwrap_or_default(),
        };
        let mut method = Method::new(&registry.config, holder, member, code);
        method.annotations = self.annotations(&registry.config, member.attributes);
        // HotSpot leaves no frame of the natives that switch stacks, so the JDK does not mark them.
        let switches_stacks = member.access.is_native() && self.boot_name() == "jdk/internal/vm/Continuation";
        method.annotations.set(Annotations::HIDDEN, self.hidden.is_some() || switches_stacks || method.is_hidden());
        if self.origin == Origin::CallSite && member.access.is_static() {
            method.annotations |= Annotations::FORCE_INLINE;
        }
        method
    }

    fn install_methods(&mut self, registry: &Registry, draft: &mut Draft) {
        let first = (draft.this.address() + size_of::<Klass>()) as *mut Method;
        let members = std::mem::take(&mut self.file.methods);
        for (index, member) in members.iter().enumerate() {
            // SAFETY: the block has room for the methods after the Klass, and nothing else can reach it yet.
            unsafe { first.add(index).write(self.method(registry, draft.this, member)) };
        }
        // SAFETY: they were all just written.
        let methods = unsafe { std::slice::from_raw_parts_mut(first, members.len()) };
        let klass = &mut draft.klass;
        klass.method_table = MemberTable::of_methods(methods);
        if self.file.access.is_interface() {
            klass.declares_default_methods =
                methods.iter().any(|method| !method.access.intersects(AccessFlags::STATIC | AccessFlags::ABSTRACT));
        } else {
            klass.vtable = vtable::build(self.superclass, self.package, &self.file, methods, &klass.method_table);
        }
        klass.methods = methods;
        klass.header.has_finalizer = match klass.declared_method("finalize", "()V").filter(|method| method.is_virtual())
        {
            Some(finalize) => finalize.bytecode().len() != 1,
            None => self.superclass.is_some_and(|superclass| superclass.header.has_finalizer),
        };
    }
}
