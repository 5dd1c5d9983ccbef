//! Array types (JVMS 5.3.3), which are made when first needed and live as long as their element type.

use davit_cache::Digest;
use davit_classfile::descriptor::MAX_DIMENSIONS;
use davit_classfile::{AccessFlags, FieldType};
use davit_layout::BasicType;
use davit_layout::klass::Shape;

use crate::derivation::{Draft, block_size, metadata_exhausted};
use crate::error::require;
use crate::pointer::Pointer;
use crate::{Host, KlassRef, Registry, Result, State, Symbol, load_class};

/// In the order of [`BasicType`].
const PRIMITIVE_DESCRIPTORS: &[u8; 8] = b"ZBCSIJFD";

/// What arrays are made from.
pub(crate) struct ArrayTypes {
    object: KlassRef,
    interfaces: [KlassRef; 2],
    of_primitives: Vec<KlassRef>,
}

impl Registry {
    /// Loads `Object` and makes the primitive array types. This comes before any other use of arrays.
    pub fn bootstrap(&self, host: &mut dyn Host) -> Result<()> {
        let mut load = |name| load_class(host, self.boot_loader(), name);
        let object = load("java/lang/Object")?;
        let interfaces = [load("java/lang/Cloneable")?, load("java/io/Serializable")?];
        let mut types = ArrayTypes { object, interfaces, of_primitives: Vec::new() };
        for &descriptor in PRIMITIVE_DESCRIPTORS {
            let mut draft = self.draft_array(&types, object, vec![b'[', descriptor])?;
            draft.extend_display(Some(object), true);
            draft.klass.header.shape = Shape::PrimitiveArray;
            draft.klass.key = Digest::of_bytes(&[descriptor]);
            draft.klass.header.element_type = BasicType::from_descriptor(descriptor).expect("a primitive's descriptor");
            types.of_primitives.push(draft.finish(self));
        }
        self.array_types.get_or_init(|| types);
        Ok(())
    }

    #[inline]
    fn array_types(&self) -> &ArrayTypes {
        self.array_types.get().expect("the registry is bootstrapped")
    }

    /// The array type with these elements, which are not references.
    #[inline]
    pub fn primitive_array(&self, element: BasicType) -> KlassRef {
        self.array_types().of_primitives[element as usize]
    }

    /// The array type with these components.
    #[inline]
    pub fn array_of(&self, component: KlassRef) -> Result<KlassRef> {
        component.array_type().map_or_else(|| self.make_array_of(component), Ok)
    }

    fn make_array_of(&self, component: KlassRef) -> Result<KlassRef> {
        let is_too_deep = FieldType(component.name).dimensions() >= MAX_DIMENSIONS;
        require!(!is_too_deep, ILLEGAL_ARGUMENT, "An array type has at most {MAX_DIMENSIONS} dimensions");
        let types = self.array_types();
        // The display of `T[]` is `Object`, and then an array of each type in the display of `T`.
        let mut parent = types.object;
        for &entry in component.header.display.iter().take_while(|entry| entry.0 != 0 && **entry != component.narrow())
        {
            // SAFETY: a display holds supertypes, which live as long as their subtypes.
            parent = self.array_of(unsafe { KlassRef::from_narrow(entry) })?;
        }
        let name = if component.is_array() {
            [b"[", component.name.0].concat()
        } else {
            [b"[L", component.name.0, b";"].concat()
        };
        let _only_maker = self.making_array.lock();
        if let Some(array) = component.array_type() {
            return Ok(array);
        }
        let mut draft = self.draft_array(types, component, name)?;
        draft.extend_display(Some(parent), component.header.display_index != 0 || component == types.object);
        draft.klass.header.shape = Shape::ReferenceArray;
        draft.klass.key = component.key.and(Digest::default());
        (draft.klass.header.element_klass, draft.klass.component) = (component.narrow(), Some(component));
        Ok(*component.array.get_or_init(|| draft.finish(self)))
    }

    /// An array type that takes its loader, package and visibility from `model`.
    fn draft_array(&self, types: &ArrayTypes, model: KlassRef, name: Vec<u8>) -> Result<Draft> {
        let block = self.space.allocate(block_size(0)).ok_or_else(metadata_exhausted)?;
        let mut draft = Draft::new(self, block, model.group, model.package, Pointer::to(model.roots().add(None)));
        let klass = &mut draft.klass;
        klass.name = Symbol(klass.original.storage.keep(name));
        klass.access = model.access & AccessFlags::VISIBILITY | AccessFlags::ABSTRACT | AccessFlags::FINAL;
        (klass.superclass, klass.vtable) = (Some(types.object), types.object.vtable.clone());
        (klass.interfaces, klass.all_interfaces) = (types.interfaces.into(), types.interfaces.into());
        klass.set_state(State::Initialized);
        Ok(draft)
    }
}

impl KlassRef {
    /// The array type with these components, if it has been made.
    #[inline]
    pub fn array_type(self) -> Option<KlassRef> {
        self.array.get().copied()
    }
}
