//! The constant pools of an epoch, and the encoding of the values that refer to them.
//!
//! The JDK's parser takes a constant with a known id to be unchanged from the chunk before. So an id is never used for
//! anything else.

use std::collections::BTreeMap;

use davit_loader::{KlassRef, LoaderRef, MethodRef, ModuleRef};
use davit_runtime::known::{self, KnownClass, KnownField};
use davit_runtime::thread_fields::GROUP;
use davit_runtime::{Mutator, Obj, Reference, mirror, strings, threads, vm};
use rustc_hash::{FxHashMap, FxHashSet};

use super::stack_trace::StackTrace;
use super::value::{Fields, Value, fields};
use crate::classes::table;
use crate::format::encoding::{Encode, NULL_STRING};
use crate::format::schema::{CLASS, Field, STACK_TRACE, STRING, THREAD, Type, schema};

static LOADER_NAME: KnownField<Reference> = known::loader::CLASS.field("name");
static VIRTUAL_THREAD: KnownClass = KnownClass::new("java/lang/BaseVirtualThread");
static THREAD_GROUP: KnownClass = KnownClass::new("java/lang/ThreadGroup");
static GROUP_NAME: KnownField<Reference> = THREAD_GROUP.field("name");
static GROUP_PARENT: KnownField<Reference> = THREAD_GROUP.field("parent");

/// A thread's id is that of its `java.lang.Thread`. Those of the VM's own threads begin here.
const FIRST_HELPER: u64 = 1 << 48;

#[derive(Default)]
struct Pool {
    count: u64,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Metadata {
    Class(KlassRef),
    Primitive(usize),
    Method(MethodRef),
    Package(usize),
    Module(ModuleRef),
    Loader(LoaderRef),
}

#[derive(Default)]
pub struct Constants {
    /// What no batch has taken yet, by the ids of their types.
    pools: BTreeMap<u64, Pool>,
    size: usize,
    last_id: u64,
    metadata: FxHashMap<Metadata, u64>,
    traces: FxHashMap<StackTrace, u64>,
    /// The constants that are one string, by the ids of their types.
    labels: FxHashMap<u64, FxHashMap<Box<str>, u64>>,
    threads: FxHashSet<u64>,
    /// By the parent's id and the name.
    groups: FxHashMap<(u64, Option<String>), u64>,
}

impl Constants {
    /// The bytes that no batch has taken yet.
    pub fn size(&self) -> usize {
        self.size
    }

    /// How many pools there are, and their part of a checkpoint.
    pub fn take_pools(&mut self) -> (u64, Vec<u8>) {
        let (count, mut bytes) = (self.pools.len() as u64, Vec::with_capacity(std::mem::take(&mut self.size)));
        for (type_id, pool) in std::mem::take(&mut self.pools) {
            bytes.integer(type_id);
            bytes.integer(pool.count);
            bytes.extend(pool.bytes);
        }
        (count, bytes)
    }

    /// For when the addresses of classes or methods may be used again.
    pub fn forget_addresses(&mut self) {
        self.metadata.clear();
        self.traces.clear();
    }

    /// Comes after the epoch's last pools have been taken.
    pub fn forget_all(&mut self) {
        *self = Self { last_id: self.last_id, ..Self::default() };
    }

    /// Adds the fields of a value of this type to `bytes`.
    pub fn encode(&mut self, thread: &Mutator, bytes: &mut Vec<u8>, of_type: &Type, fields: &Fields) {
        for field in &of_type.fields {
            let value = fields.iter().find(|(name, _)| *name == field.name).map_or(Value::Null, |found| found.1);
            if field.is_array {
                let elements = if let Value::Array(elements) = value { elements } else { &[] };
                bytes.integer(elements.len() as u64);
                for &element in elements {
                    self.encode_one(thread, bytes, field, element);
                }
            } else {
                self.encode_one(thread, bytes, field, value);
            }
        }
    }

    fn encode_one(&mut self, thread: &Mutator, bytes: &mut Vec<u8>, field: &Field, value: Value) {
        let number = match value {
            Value::Integer(number) => number,
            Value::Text(text) if field.is_constant => self.label(schema().get(&field.type_name), text),
            Value::Class(class) => self.class(thread, class),
            Value::Method(method) => self.method(thread, method),
            Value::Thread(object) => self.thread(thread, object),
            Value::Stack(trace) => self.stack_trace(thread, trace),
            _ => 0,
        };
        let real = if let Value::Float(real) = value { real } else { 0.0 };
        match (field.type_name.as_str(), value) {
            _ if field.is_constant => bytes.integer(number),
            ("long" | "int" | "short" | "char", _) => bytes.integer(number),
            ("boolean" | "byte", _) => bytes.push(number as u8),
            ("float", _) => bytes.extend(real.to_be_bytes()),
            ("double", _) => bytes.extend(f64::from(real).to_be_bytes()),
            (STRING, Value::Text(text)) => bytes.text(text),
            (STRING, _) => bytes.push(NULL_STRING),
            (name, Value::Struct(fields)) => self.encode(thread, bytes, schema().get(name), fields),
            (name, _) => self.encode(thread, bytes, schema().get(name), &[]),
        }
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn add(&mut self, of_type: &Type, id: u64, write: impl FnOnce(&mut Vec<u8>)) {
        let pool = self.pools.entry(of_type.id).or_default();
        let before = pool.bytes.len();
        pool.count += 1;
        pool.bytes.integer(id);
        write(&mut pool.bytes);
        self.size += pool.bytes.len() - before;
    }

    fn define(&mut self, thread: &Mutator, type_name: &str, id: u64, fields: &Fields) {
        let (of_type, mut encoded) = (schema().get(type_name), Vec::new());
        self.encode(thread, &mut encoded, of_type, fields);
        self.add(of_type, id, |bytes| bytes.extend(encoded));
    }

    /// The id of a constant, which `define` is given if it is new. It counts as known by then, since constants of these
    /// kinds refer to each other in cycles.
    fn once(&mut self, key: Metadata, define: impl FnOnce(&mut Self, u64)) -> u64 {
        if let Some(&id) = self.metadata.get(&key) {
            return id;
        }
        let id = match key {
            Metadata::Class(class) => table::id_of(class),
            Metadata::Primitive(index) => table::FIRST_PRIMITIVE_ID + index as u64,
            _ => self.new_id(),
        };
        self.metadata.insert(key, id);
        define(self, id);
        id
    }

    /// Adds a string to which Java code has given an id.
    pub fn string(&mut self, id: u64, string: Obj<'_>) {
        self.add(schema().get(STRING), id, |bytes| bytes.utf16(strings::units(string)));
    }

    fn label(&mut self, of_type: &Type, text: &str) -> u64 {
        if let Some(&id) = self.labels.get(&of_type.id).and_then(|labels| labels.get(text)) {
            return id;
        }
        let id = self.new_id();
        self.labels.entry(of_type.id).or_default().insert(text.into(), id);
        self.add(of_type, id, |bytes| bytes.text(text));
        id
    }

    /// The id of what a `java.lang.Class` stands for.
    pub fn mirrored_type(&mut self, thread: &Mutator, object: Obj<'_>) -> u64 {
        if let Some(class) = mirror::klass(object) {
            return self.class(thread, class);
        }
        let basic_type = mirror::basic_type(object);
        let index = mirror::PRIMITIVES.iter().position(|entry| entry.0 == basic_type).expect("it lists them all");
        self.once(Metadata::Primitive(index), |this, id| {
            let (loader, modifiers) =
                (this.loader(thread, vm().classes.boot_loader()), mirror::PRIMITIVE_ACCESS.bits());
            let name = mirror::PRIMITIVES[index].1;
            this.define(thread, CLASS, id, fields!["classLoader": loader, "name": name, "modifiers": modifiers]);
        })
    }

    fn class(&mut self, thread: &Mutator, class: KlassRef) -> u64 {
        self.once(Metadata::Class(class), |this, id| {
            let (loader, package) = (this.loader(thread, class.loader), this.package(thread, class));
            let name = class.name().to_text();
            let fields = fields![
                "classLoader": loader,
                "name": &*name,
                "package": package,
                "modifiers": class.modifiers().bits(),
                "hidden": class.is_hidden,
            ];
            this.define(thread, CLASS, id, fields);
        })
    }

    fn package(&mut self, thread: &Mutator, class: KlassRef) -> u64 {
        let package = class.package;
        if package.name().is_empty() || class.innermost().is_array() {
            return 0;
        }
        self.once(Metadata::Package(package.address()), |this, id| {
            let (name, module) = (package.name().to_text(), this.module(thread, package.module));
            let is_exported = package.is_exported_to(&vm().classes.boot_loader().unnamed_module());
            let fields = fields!["name": &*name, "module": module, "exported": is_exported];
            this.define(thread, "jdk.types.Package", id, fields);
        })
    }

    fn module(&mut self, thread: &Mutator, module: ModuleRef) -> u64 {
        self.once(Metadata::Module(module), |this, id| {
            let loader = this.loader(thread, module.loader);
            let fields = fields![
                "name": module.name.as_ref(),
                "version": module.descriptor().and_then(|it| it.version.as_ref()),
                "location": module.descriptor().and_then(|it| it.location.as_ref()),
                "classLoader": loader,
            ];
            this.define(thread, "jdk.types.Module", id, fields);
        })
    }

    fn loader(&mut self, thread: &Mutator, loader: LoaderRef) -> u64 {
        self.once(Metadata::Loader(loader), |this, id| {
            let object = thread.load_root(&loader.object());
            let name = object.map_or(Some("bootstrap".into()), |it| it.reference(&LOADER_NAME).map(strings::to_text));
            let fields = fields!["type": object.map(Obj::klass), "name": name.as_ref()];
            this.define(thread, "jdk.types.ClassLoader", id, fields);
        })
    }

    fn method(&mut self, thread: &Mutator, method: MethodRef) -> u64 {
        self.once(Metadata::Method(method), |this, id| {
            let (name, descriptor) = (method.name().to_text(), method.descriptor().to_text());
            let fields = fields![
                "type": method.holder,
                "name": &*name,
                "descriptor": &*descriptor,
                "modifiers": method.access.bits(),
                "hidden": method.is_hidden(),
            ];
            this.define(thread, "jdk.types.Method", id, fields);
        })
    }

    /// Zero for a trace with no frames.
    pub fn stack_trace(&mut self, thread: &Mutator, trace: &StackTrace) -> u64 {
        if trace.frames.is_empty() {
            return 0;
        } else if let Some(&id) = self.traces.get(trace) {
            return id;
        }
        let id = self.new_id();
        self.traces.insert(trace.clone(), id);
        let mut frames = Vec::with_capacity(trace.frames.len());
        for frame in &trace.frames {
            frames.push(*fields![
                "method": frame.method,
                "lineNumber": frame.method.line_at(frame.bci).map_or(-1, i32::from),
                "bytecodeIndex": frame.bci,
                "type": frame.kind(),
            ]);
        }
        let frames: Vec<_> = frames.iter().map(|fields| Value::Struct(fields)).collect();
        self.define(thread, STACK_TRACE, id, fields!["truncated": trace.is_truncated, "frames": Value::Array(&frames)]);
        id
    }

    /// The id of a `java.lang.Thread`, or zero for a platform thread that is not alive.
    pub fn thread(&mut self, thread: &Mutator, object: Obj<'_>) -> u64 {
        let (id, is_virtual) = (object.get(&known::thread::ID) as u64, VIRTUAL_THREAD.is_instance(object));
        let os_id = threads::thread_of(object).map(|platform| platform.os_id());
        if os_id.is_none() && !is_virtual {
            return 0;
        }
        if self.threads.insert(id) {
            let group = match is_virtual {
                true => self.group(thread, 0, Some("VirtualThreads".into())),
                false => self.groups_above(thread, object),
            };
            let name = threads::name(object);
            let fields = fields![
                "osName": os_id.map(|_| &name),
                "osThreadId": os_id,
                "javaName": &name,
                "javaThreadId": id,
                "group": group,
                "virtual": is_virtual,
            ];
            self.define(thread, THREAD, id, fields);
        }
        id
    }

    /// The id of one of the VM's own threads.
    pub fn helper(&mut self, thread: &Mutator, os_id: u64, name: &str) -> u64 {
        let id = FIRST_HELPER + os_id;
        if self.threads.insert(id) {
            self.define(thread, THREAD, id, fields!["osName": name, "osThreadId": os_id]);
        }
        id
    }

    /// The id of a platform thread's group.
    fn groups_above(&mut self, thread: &Mutator, object: Obj<'_>) -> u64 {
        let groups = std::iter::successors(GROUP.reference(object), |group| group.reference(&GROUP_PARENT));
        let names: Vec<_> = groups.map(|group| group.reference(&GROUP_NAME).map(strings::to_text)).collect();
        names.into_iter().rfold(0, |parent, name| self.group(thread, parent, name))
    }

    fn group(&mut self, thread: &Mutator, parent: u64, name: Option<String>) -> u64 {
        let key = (parent, name);
        if let Some(&id) = self.groups.get(&key) {
            return id;
        }
        let id = self.new_id();
        self.define(thread, "jdk.types.ThreadGroup", id, fields!["parent": parent, "name": key.1.as_ref()]);
        self.groups.insert(key, id);
        id
    }
}
