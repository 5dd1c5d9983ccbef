//! Heap dumps: every class, every thread's stack, the roots, and each object that they lead to.
//!
//! An object's identifier is its address. A class's is that of its mirror, or of its Klass while it has none.
//!
//! What the VM holds for classes that can be unloaded is an array that is not in the heap, named by the address of their
//! root set. Each of those classes refers to it, and so does their loader.
//!
//! It uses `runtime` and the crates beneath that, and no other module of this crate.

mod automatic;
mod format;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use davit_layout::BasicType;
use davit_layout::object::ELEMENTS_OFFSET;
use davit_loader::{FieldRef, KlassRef};
use davit_runtime::known::class::{CLASS, PROTECTION_DOMAIN};
use davit_runtime::known::{self, loader};
use davit_runtime::{Frames, Mutator, Obj, World, collection, continuation, mirror, vm};
use flate2::Compression;
use flate2::write::GzEncoder;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::automatic::Dumps;
use self::format::{Bytes, Entry, LONGEST_RECORD, Record, Writer, type_code, value_size};

/// The number of the empty stack trace, at which everything is said to have been made. Those of threads follow.
const NO_TRACE: usize = 1;
/// The depth of a root that belongs to no frame.
const NO_FRAME: usize = u32::MAX as usize;
/// The name of the field that refers to a root set. Analyzers know it from HotSpot's dumps.
const ROOT_SET_FIELD: &[u8] = b"<resolved_references>";

/// Writes a dump to a new file, which only its owner can read. A `gzip_level` of zero leaves it uncompressed.
pub fn write(thread: &mut Mutator, path: &Path, gzip_level: u32) -> io::Result<()> {
    thread.stop_the_world_to("HeapInspection", |caller, world| write_stopped(caller, world, path, gzip_level))
}

fn write_stopped(caller: &Mutator, world: &World, path: &Path, gzip_level: u32) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    let write_to = |out: &mut dyn Write| {
        Dump { caller, out: Writer::new(BufWriter::new(out))?, texts: FxHashMap::default() }.write(world)
    };
    if gzip_level == 0 {
        return write_to(&mut file);
    }
    let mut compressor = GzEncoder::new(file, Compression::new(gzip_level));
    write_to(&mut compressor)?;
    compressor.try_finish()
}

struct Dump<'t, 's, 'w> {
    caller: &'t Mutator<'s>,
    out: Writer<BufWriter<&'w mut dyn Write>>,
    /// The identifier of each text that has been written.
    texts: FxHashMap<Box<[u8]>, u64>,
}

struct Thread<'w> {
    object: Option<Obj<'w>>,
    frames: Frames<'w>,
}

/// Each stack, and each reachable virtual thread that has none because it is frozen.
fn threads_of<'w>(caller: &'w Mutator, world: &'w World) -> Vec<Thread<'w>> {
    let stacks = world.stacks().map(|stack| Thread { object: stack.current_thread(), frames: stack.into() });
    let mut threads: Vec<_> = stacks.collect();
    let positions: FxHashMap<_, usize> = world.stacks().map(|stack| stack.id().address()).zip(0..).collect();
    collection::for_each_object(caller, world, |object| {
        if let Some(frames) = continuation::frames_of_virtual_thread(world, object) {
            // On JDK 21 a fiber names its carrier as the current thread again before it yields.
            match frames.stack().and_then(|stack| positions.get(&stack.id().address())) {
                Some(&position) => threads[position].object = Some(object),
                None => threads.push(Thread { object: Some(object), frames }),
            }
        }
    });
    threads
}

fn id(object: Option<Obj<'_>>) -> u64 {
    object.map_or(0, Obj::slot)
}

fn own_fields(class: KlassRef, is_static: bool) -> impl Iterator<Item = FieldRef> {
    class
        .fields()
        .filter(move |field| field.access.is_static() == is_static && (!field.is_injected || is_root_set(*field)))
}

/// Whether this is the field in which a loader has the address of its root set, and which is dumped as a reference.
fn is_root_set(field: FieldRef) -> bool {
    field.is_injected && field.holder == loader::CLASS.get() && field.offset == loader::ROOT_SET.offset()
}

fn root_set_id(class: KlassRef) -> Option<u64> {
    class.can_be_unloaded().then(|| Arc::as_ptr(class.roots()) as u64)
}

/// `holder` has the field: it is an instance, or for a static field the mirror. `None` reads as zero.
fn add_value(bytes: &mut Bytes, holder: Option<Obj<'_>>, field: FieldRef) {
    // SAFETY: each caller takes the field from the holder's class.
    let value = holder.map_or(0, |holder| unsafe { holder.read_slot(field.offset as usize, field.basic_type) });
    bytes.number(value_size(field.basic_type), value);
}

fn instance_fields(class: KlassRef) -> impl Iterator<Item = FieldRef> {
    class.ancestry().flat_map(|class| own_fields(class, false))
}

fn size_of_fields(class: KlassRef) -> usize {
    instance_fields(class).map(|field| value_size(field.basic_type)).sum()
}

impl Dump<'_, '_, '_> {
    fn write(mut self, world: &World) -> io::Result<()> {
        let classes = vm().classes.classes();
        let stacks = threads_of(self.caller, world);
        self.name_classes(&classes)?;
        self.write_traces(&classes, &stacks)?;
        classes.iter().try_for_each(|&class| self.write_class(class))?;
        self.write_root_sets(&classes)?;
        let (caller, mut outcome) = (self.caller, Ok(()));
        collection::for_each_object(caller, world, |object| {
            if outcome.is_ok() {
                outcome = self.write_object(object);
            }
        });
        outcome?;
        stacks.iter().zip(1..).try_for_each(|(thread, serial)| self.write_roots_of(thread, serial))?;
        let mut others = Vec::new();
        collection::for_each_global_root(caller, |object| others.push(object.slot()));
        for root in others {
            self.out.entry(Entry::OtherRoot)?.id(root);
        }
        self.out.finish()
    }

    fn text(&mut self, text: &[u8]) -> io::Result<u64> {
        if let Some(&id) = self.texts.get(text) {
            return Ok(id);
        }
        let id = self.texts.len() as u64 + 1;
        self.texts.insert(text.into(), id);
        self.out.record(Record::Text, &Bytes([&id.to_be_bytes(), text].concat()))?;
        Ok(id)
    }

    fn class_id(&self, class: KlassRef) -> u64 {
        mirror::existing(self.caller, class).map_or(class.address() as u64, Obj::slot)
    }

    fn name_classes(&mut self, classes: &[KlassRef]) -> io::Result<()> {
        self.text(ROOT_SET_FIELD)?;
        for (&class, serial) in classes.iter().zip(1..) {
            class.fields().try_for_each(|field| self.text(field.name().0).map(drop))?;
            let (id, name) = (self.class_id(class), self.text(class.name().0)?);
            self.out.record(Record::LoadClass, Bytes::default().u32(serial).id(id).u32(NO_TRACE).id(name))?;
        }
        Ok(())
    }

    fn write_traces(&mut self, classes: &[KlassRef], threads: &[Thread]) -> io::Result<()> {
        const NATIVE_LINE: i32 = -3;
        const UNKNOWN_LINE: i32 = -1;
        self.out.record(Record::Trace, Bytes::default().u32(NO_TRACE).u32(0).u32(0))?;
        let serials: FxHashMap<KlassRef, usize> = classes.iter().copied().zip(1..).collect();
        let mut frame_ids = 1..;
        for (thread, serial) in threads.iter().zip(1..) {
            let mut frames = Vec::new();
            thread.frames.walk_frames(|frame| {
                frames.push((frame.method, frame.bci));
                ControlFlow::Continue(())
            });
            let mut trace = Bytes::default();
            trace.u32(NO_TRACE + serial).u32(serial).u32(frames.len());
            for ((method, bci), id) in frames.into_iter().zip(&mut frame_ids) {
                let source = method.source_file().map_or(&b"Unknown Source"[..], |name| name.0);
                let line =
                    if method.access.is_native() { Some(NATIVE_LINE) } else { method.line_at(bci).map(i32::from) };
                let mut frame = Bytes::default();
                frame
                    .id(id)
                    .id(self.text(method.name().0)?)
                    .id(self.text(method.descriptor().0)?)
                    .id(self.text(source)?);
                frame.u32(serials.get(&method.holder).copied().unwrap_or(0)).u32(line.unwrap_or(UNKNOWN_LINE) as usize);
                self.out.record(Record::Frame, &frame)?;
                trace.id(id);
            }
            self.out.record(Record::Trace, &trace)?;
        }
        Ok(())
    }

    fn write_class(&mut self, class: KlassRef) -> io::Result<()> {
        let (mirror, own_id) = (mirror::existing(self.caller, class), self.class_id(class));
        let superclass = class.superclass.map_or(0, |superclass| self.class_id(superclass));
        let loader = id(self.caller.load_root(&class.loader.object()));
        let domain = id(mirror.and_then(|mirror| mirror.reference(&PROTECTION_DOMAIN)));
        let entry = self.out.entry(Entry::Class)?;
        // The zeros are the signers, two reserved identifiers, and the number of constants.
        entry.id(own_id).u32(NO_TRACE).id(superclass).id(loader).id(0).id(domain).id(0).id(0);
        entry.u32(size_of_fields(class)).u16(0);
        for is_static in [true, false] {
            let root_set = root_set_id(class).filter(|_| is_static);
            entry.u16(own_fields(class, is_static).count() + usize::from(root_set.is_some()));
            if let Some(root_set) = root_set {
                entry.id(self.texts[ROOT_SET_FIELD]).u8(type_code(BasicType::Reference)).id(root_set);
            }
            for field in own_fields(class, is_static) {
                let (name, value_type) = if is_root_set(field) {
                    (ROOT_SET_FIELD, BasicType::Reference)
                } else {
                    (field.name().0, field.basic_type)
                };
                entry.id(self.texts[name]).u8(type_code(value_type));
                if is_static {
                    add_value(entry, mirror, field);
                }
            }
        }
        if !class.can_be_unloaded() {
            self.out.entry(Entry::StickyClassRoot)?.id(own_id);
        }
        Ok(())
    }

    fn write_root_sets(&mut self, classes: &[KlassRef]) -> io::Result<()> {
        let (loaders, mut written) = (vm().classes.all_loaders(), FxHashSet::default());
        let of_classes = classes.iter().filter(|class| class.can_be_unloaded()).map(|class| &**class.roots());
        for set in loaders.iter().filter_map(|loader| loader.unloadable_roots()).chain(of_classes) {
            let id = std::ptr::from_ref(set) as u64;
            if written.insert(id) {
                let (mut objects, mut head) = (Vec::new(), Bytes::default());
                set.for_each(|object| objects.push(object.address() as u64));
                head.id(id).u32(NO_TRACE).u32(objects.len()).id(self.class_id(known::object_array()));
                self.out.array_entry(
                    Entry::ReferenceArray,
                    &head,
                    value_size(BasicType::Reference),
                    objects.into_iter(),
                )?;
            }
        }
        Ok(())
    }

    fn write_object(&mut self, object: Obj<'_>) -> io::Result<()> {
        let (class, class_id) = (object.klass(), self.class_id(object.klass()));
        if let Some(element_type) = object.element_type() {
            return self.write_array(object, element_type, class_id);
        }
        // A class's entry stands for its mirror.
        if class != CLASS.get() || mirror::klass(object).is_none() {
            let entry = self.out.entry(Entry::Instance)?;
            entry.id(object.slot()).u32(NO_TRACE).id(class_id).u32(size_of_fields(class));
            for field in instance_fields(class) {
                add_value(entry, Some(object), field);
            }
        }
        Ok(())
    }

    /// An array that no record could hold is cut short.
    fn write_array(&mut self, array: Obj<'_>, element_type: BasicType, class_id: u64) -> io::Result<()> {
        const LONGEST_HEAD: usize = 25;
        let size = value_size(element_type);
        let length = array.length().min((LONGEST_RECORD - LONGEST_HEAD) / size);
        let mut head = Bytes::default();
        head.id(array.slot()).u32(NO_TRACE).u32(length);
        let (entry, head) = match element_type {
            BasicType::Reference => (Entry::ReferenceArray, head.id(class_id)),
            _ => (Entry::PrimitiveArray, head.u8(type_code(element_type))),
        };
        let offsets = (0..length).map(|index| ELEMENTS_OFFSET as usize + (index << element_type.size_shift()));
        // SAFETY: each offset is that of an element.
        self.out.array_entry(entry, head, size, offsets.map(|offset| unsafe { array.read_slot(offset, element_type) }))
    }

    fn write_roots_of(&mut self, thread: &Thread, serial: usize) -> io::Result<()> {
        let object = id(thread.object);
        if object != 0 {
            self.out.entry(Entry::ThreadRoot)?.id(object).u32(serial).u32(NO_TRACE + serial);
        }
        let mut roots = Vec::new();
        thread.frames.for_each_root(|root, depth| roots.push((root.slot(), depth.unwrap_or(NO_FRAME))));
        for (root, depth) in roots {
            if object == 0 {
                self.out.entry(Entry::OtherRoot)?.id(root);
            } else {
                self.out.entry(Entry::FrameRoot)?.id(root).u32(serial).u32(depth);
            }
        }
        Ok(())
    }
}
