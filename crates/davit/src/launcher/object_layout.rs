//! `--print-layout`: how a class's objects lie in memory.

use davit_classfile::FieldType;
use davit_layout::compression::object_alignment;
use davit_layout::object::{ELEMENTS_OFFSET, FIELDS_OFFSET, KLASS_OFFSET, LENGTH_OFFSET, MARK_OFFSET};
use davit_loader::KlassRef;
use davit_runtime::mirror::PRIMITIVES;
use davit_runtime::{Mutator, array_of, exception, vm};

/// The layout of the class with this name, as in `java.util.HashMap$Node` or `int[]`. It is not initialized.
pub fn describe(thread: &mut Mutator, name: &str) -> Result<String, String> {
    match load(thread, name) {
        Ok(class) if class.is_interface() => Err(format!("{name} is an interface, and so has no layout")),
        Ok(class) => Ok(table(name, class)),
        Err(thrown) => {
            Err(format!("cannot print the layout of {name}: {}", exception::summary(thread.get(thread.catch(thrown)))))
        }
    }
}

fn load(thread: &mut Mutator, name: &str) -> davit_runtime::Result<KlassRef> {
    let Some(component) = name.strip_suffix("[]") else { return davit_jdk::load_system_class(thread, name) };
    match PRIMITIVES.into_iter().find(|&(_, primitive)| primitive == component) {
        Some((Some(primitive), _)) => Ok(vm().classes.primitive_array(primitive)),
        _ => load(thread, component).and_then(|component| array_of(thread, component)),
    }
}

fn table(name: &str, class: KlassRef) -> String {
    let mut parts = vec![
        (MARK_OFFSET, KLASS_OFFSET - MARK_OFFSET, "Mark Word".to_owned()),
        (KLASS_OFFSET, FIELDS_OFFSET - KLASS_OFFSET, "klass pointer".to_owned()),
    ];
    let fields = class.ancestry().flat_map(|class| class.fields()).filter(|field| !field.access.is_static());
    parts.extend(fields.map(|field| {
        let origin = if field.is_injected { " (added by the VM)" } else { "" };
        (field.offset, field.basic_type.size(), format!("{} {field}{origin}", FieldType(field.descriptor())))
    }));
    parts.sort();
    let summary = if class.is_array() {
        let size = class.header.element_type.size();
        parts.push((LENGTH_OFFSET, ELEMENTS_OFFSET - LENGTH_OFFSET, "length".into()));
        parts.push((ELEMENTS_OFFSET, size, "the first element".into()));
        format!("{ELEMENTS_OFFSET} + {size} * length bytes, padded to a multiple of {}", object_alignment())
    } else {
        let ends = parts.iter().map(|&(offset, size, _)| offset + size);
        let next = parts[1..].iter().map(|&(offset, ..)| (offset, "(gap)"));
        let holes =
            ends.zip(next.chain([(class.header.instance_size, "(padding)")])).filter(|&(end, next)| end < next.0);
        let holes: Vec<_> = holes.map(|(end, (next, kind))| (end, next - end, kind.to_owned())).collect();
        let unused: u32 = holes.iter().map(|&(_, size, _)| size).sum();
        parts.extend(holes);
        parts.sort();
        format!("{} bytes, {unused} unused", class.header.instance_size)
    };
    let rows: String =
        parts.iter().map(|(offset, size, content)| format!("{offset:>6} {size:>5}  {content}\n")).collect();
    format!("{name}: {summary}\noffset  size  content\n{rows}")
}
