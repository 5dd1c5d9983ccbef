//! The classes of the vector API, which the compiler knows by their names: `Float256Vector`, `Float256Vector$Float256Mask`
//! and so on.

use davit_ir::Element;
use davit_ir::environment::Payload;
use davit_ir::op::basic_type;
use davit_loader::KlassRef;
use davit_platform::vectors::preferred_bytes;
use davit_runtime::release::WIDE_SHUFFLES;
use davit_runtime::vm;

use super::Compilation;

const PACKAGE: &[u8] = b"jdk/incubator/vector/";

/// Each type of lanes, and the integers of its size.
const LANE_TYPES: [(&str, Element, Element); 6] = [
    ("Byte", Element::Byte, Element::Byte),
    ("Short", Element::Short, Element::Short),
    ("Int", Element::Int, Element::Int),
    ("Long", Element::Long, Element::Long),
    ("Float", Element::Float, Element::Int),
    ("Double", Element::Double, Element::Long),
];

impl Compilation<'_, '_> {
    pub(super) fn payload_of(&self, class: KlassRef) -> Option<Payload> {
        let name = str::from_utf8(class.name().0.strip_prefix(PACKAGE)?).ok()?.rsplit('$').next()?;
        if class.loader != vm().classes.boot_loader() || !class.is_initialized() {
            return None;
        }
        let (rest, element, integers) = LANE_TYPES
            .iter()
            .find_map(|&(lanes, element, integers)| Some((name.strip_prefix(lanes)?, element, integers)))?;
        let shapes = [("64", 8), ("128", 16), ("256", 32), ("512", 64), ("Max", preferred_bytes())];
        let (kind, bytes) = shapes.iter().find_map(|&(shape, bytes)| Some((rest.strip_prefix(shape)?, bytes)))?;
        let (in_code, in_array) = match kind {
            "Vector" => (element, element),
            "Mask" => (integers, Element::Boolean),
            "Shuffle" if WIDE_SHUFFLES.holds() => (integers, integers),
            "Shuffle" => (Element::Byte, Element::Byte),
            _ => return None,
        };
        let field = class.ancestry().flat_map(|holder| holder.fields()).find(|field| field.name() == "payload")?;
        Some(Payload {
            element: in_code,
            lanes: (bytes / basic_type(element).size()) as u8,
            is_mask: in_array == Element::Boolean,
            array: self.classes.id(vm().classes.primitive_array(basic_type(in_array))),
            field: self.describe_field(field).access(),
        })
    }
}
