//! A graph of the JDK's objects as plain data.
//!
//! An object whose identity matters beyond the graph, such as an enum constant or an interned string, is found again and not
//! copied. The others keep their identity hashes, on which their places in hash tables rest.

use davit_layout::klass::Shape;
use davit_layout::object::ELEMENTS_OFFSET;
use davit_layout::{BasicType, Slot};
use davit_loader::{FieldRef, KlassRef, Symbol, find_class};
use davit_runtime::{Handle, Mutator, Obj, Result, allocation, initialize, known, loading, mirror, strings, vm};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Only instances of these are copied. They hold nothing of the process, such as an address or a file.
const COPIED: [&str; 6] =
    ["java/lang/", "java/util/", "java/net/URI", "java/security/", "jdk/internal/loader/", "jdk/internal/module/"];

/// The static fields of these, and of enums, hold the objects that are found again.
const SINGLETON_HOLDERS: [&str; 4] = ["java/util/", "java/lang/Boolean", "java/lang/Module", "java/lang/module/"];

/// The class path, and the values that are bound to a loader. The JDK fills in both again.
const CLEARED_FIELDS: [&str; 2] = ["ucp", "classLoaderValueMap"];

#[derive(Default, Serialize, Deserialize)]
pub struct Objects {
    /// The name and the key of each.
    classes: Vec<(Vec<u8>, u64)>,
    /// The roots come first.
    objects: Vec<Object>,
    /// The fields and elements of the copied objects, in their order. A reference is one more than its object's index.
    values: Vec<Slot>,
    /// The interned strings, one after the other.
    text: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Object {
    source: Source,
    hash: Option<i32>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Source {
    Instance { class: usize },
    Array { class: usize, length: usize },
    Static { class: usize, field: usize },
    Mirror { class: usize },
    Interned { length: usize },
}

pub struct Restored<'s> {
    pub objects: Vec<Handle<'s>>,
    /// They have instances, and have yet to be initialized.
    pub classes: Vec<KlassRef>,
}

fn is_among(class: KlassRef, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| class.name().starts_with(prefix.as_bytes()))
}

/// The offset and type of each field that is copied.
fn layout_of(class: KlassRef) -> Vec<(usize, BasicType)> {
    let is_cleared = |field: &FieldRef| {
        field.holder.header.shape == Shape::Loader && CLEARED_FIELDS.iter().any(|&name| field.name() == name)
    };
    let fields = class.ancestry().flat_map(|holder| holder.fields());
    let copied = fields.filter(|field| !field.access.is_static() && !field.is_injected && !is_cleared(field));
    copied.map(|field| (field.offset as usize, field.basic_type)).collect()
}

/// The offset and type of each value in an object. `layout` is that of its class.
fn places<'a>(object: Obj, layout: &'a [(usize, BasicType)]) -> impl Iterator<Item = (usize, BasicType)> + use<'a> {
    let (element, length) = object.element_type().map_or((BasicType::Byte, 0), |element| (element, object.length()));
    let elements = (0..length).map(move |index| (ELEMENTS_OFFSET as usize + (index << element.size_shift()), element));
    layout.iter().copied().chain(elements)
}

/// The objects in the static fields of the classes that hold singletons.
fn singletons(thread: &Mutator) -> FxHashMap<Slot, FieldRef> {
    let is_enum = |class: KlassRef| class.superclass.is_some_and(|superclass| superclass.name() == "java/lang/Enum");
    let holders = vm().classes.classes().into_iter().filter(|class| class.is_initialized());
    let holders = holders.filter(|&class| is_enum(class) || is_among(class, &SINGLETON_HOLDERS));
    let fields = holders.flat_map(|class| class.fields());
    let fields = fields.filter(|field| field.access.is_static() && field.basic_type == BasicType::Reference);
    fields.filter_map(|field| Some((static_value(thread, field)?.slot(), field))).collect()
}

fn static_value<'t>(thread: &'t Mutator, field: FieldRef) -> Option<Obj<'t>> {
    assert!(field.access.is_static() && field.basic_type == BasicType::Reference);
    // SAFETY: the mirror holds the class's static fields, and this one is a reference.
    unsafe { mirror::existing(thread, field.holder)?.read_reference(field.offset as usize) }
}

impl Objects {
    /// Also gives the objects, in their order. It fails if one of them cannot be copied.
    pub fn capture<'t>(thread: &'t Mutator, roots: &[Obj<'t>]) -> Option<(Self, Vec<Obj<'t>>)> {
        let (mut graph, mut found, singletons) = (Self::default(), roots.to_vec(), singletons(thread));
        let mut references: FxHashMap<_, _> = roots.iter().map(|root| root.slot()).zip(1..).collect();
        let (mut class_indices, mut layouts) = (FxHashMap::default(), Vec::new());
        while let Some(&object) = found.get(graph.objects.len()) {
            let mut index_of = |class: KlassRef| {
                *class_indices.entry(class).or_insert_with(|| {
                    graph.classes.push((class.name().to_vec(), class.key.short()));
                    layouts.push(layout_of(class));
                    layouts.len() - 1
                })
            };
            let class = object.klass();
            let source = if class == known::string::CLASS.get() && strings::is_interned(thread, object) {
                let start = graph.text.len();
                graph.text.extend(strings::to_symbol(object));
                Source::Interned { length: graph.text.len() - start }
            } else if let Some(field) = singletons.get(&object.slot()) {
                Source::Static { class: index_of(field.holder), field: field.index() }
            } else {
                match class.header.shape {
                    Shape::Mirror => Source::Mirror { class: index_of(mirror::klass(object)?) },
                    _ if class.is_array() => Source::Array { class: index_of(class), length: object.length() },
                    Shape::Instance | Shape::Loader if is_among(class, &COPIED) && !class.is_hidden => {
                        Source::Instance { class: index_of(class) }
                    }
                    _ => return None,
                }
            };
            if let Source::Instance { class } | Source::Array { class, .. } = source {
                for (offset, value_type) in places(object, &layouts[class]) {
                    // SAFETY: the object has a value of this type there.
                    let value = unsafe { object.read_slot(offset, value_type) };
                    // SAFETY: the reference has just been read, and nothing collects while the thread is borrowed.
                    let referent =
                        (value_type == BasicType::Reference).then(|| unsafe { Obj::from_slot(value) }).flatten();
                    graph.values.push(referent.map_or(value, |referent| {
                        *references.entry(value).or_insert_with(|| {
                            found.push(referent);
                            found.len() as Slot
                        })
                    }));
                }
            }
            graph.objects.push(Object { source, hash: object.existing_hash() });
        }
        Some((graph, found))
    }

    /// Fails if a class has changed, or an object that is found again has another identity hash.
    pub fn restore<'s>(&self, thread: &mut Mutator<'s>) -> Result<Option<Restored<'s>>> {
        let mut classes = Vec::new();
        for (name, key) in &self.classes {
            let class = loading(thread, |host| find_class(host, vm().classes.boot_loader(), name))?;
            let Some(class) = class.filter(|class| class.key.short() == *key) else { return Ok(None) };
            classes.push(class);
        }
        let (mut objects, mut text) = (Vec::with_capacity(self.objects.len()), &self.text[..]);
        let mut instantiated = vec![false; classes.len()];
        for &Object { source, hash } in &self.objects {
            let object = match source {
                Source::Instance { class } => {
                    instantiated[class] = true;
                    allocation::new_instance(thread, classes[class])?
                }
                Source::Array { class, length } => allocation::new_array(thread, classes[class], length)?,
                Source::Mirror { class } => mirror::of(thread, classes[class])?,
                Source::Interned { length } => strings::intern_symbol(
                    thread,
                    Symbol(text.split_off(..length).expect("the text was stored whole")),
                )?,
                Source::Static { class, field } => {
                    initialize(thread, classes[class])?;
                    let value = classes[class].fields().nth(field).and_then(|field| static_value(thread, field));
                    let Some(value) = value else { return Ok(None) };
                    thread.handle(value)
                }
            };
            if hash.is_some_and(|hash| thread.get(object).assign_hash(hash as u32) != hash) {
                return Ok(None);
            }
            objects.push(object);
        }
        self.fill(thread, &classes, &objects);
        let classes = classes.into_iter().zip(instantiated).filter_map(|(class, is_used)| is_used.then_some(class));
        Ok(Some(Restored { objects, classes: classes.collect() }))
    }

    fn fill(&self, thread: &Mutator, classes: &[KlassRef], objects: &[Handle]) {
        let (layouts, mut values) = (classes.iter().copied().map(layout_of).collect::<Vec<_>>(), self.values.iter());
        for (stored, &object) in self.objects.iter().zip(objects) {
            let (Source::Instance { class } | Source::Array { class, .. }) = stored.source else { continue };
            let object = thread.get(object);
            for ((offset, value_type), &value) in
                places(object, &layouts[class]).zip(&mut values).filter(|place| *place.1 != 0)
            {
                let is_reference = value_type == BasicType::Reference;
                let value = if is_reference { thread.get(objects[value as usize - 1]).slot() } else { value };
                // SAFETY: the value was read from this place in an object of a class with the same key. If it is a reference,
                // it is current, and the key of its object's class is the same too.
                unsafe { object.write_slot(offset, value_type, value) };
            }
        }
    }
}
