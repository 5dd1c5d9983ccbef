//! Making, indexing, copying and filling arrays.

use super::Generator;
use super::types::{ArrayType, INT, Primitive, Type};

impl Generator {
    pub(super) fn any_array_type(&mut self) -> usize {
        self.random.usize(..self.design.arrays.len())
    }

    /// An array of zeros or nulls.
    pub(super) fn blank_array(&self, element: Type, length: &str) -> String {
        let name = self.design.name(element) + "[]";
        format!("(new {})", name.replacen("[]", &format!("[{length}]"), 1))
    }

    pub(super) fn new_array(&mut self, array: usize) -> String {
        let ArrayType { element, length } = self.design.arrays[array];
        if element.is_reference() || length <= 10 && self.random.bool() {
            let elements: Vec<_> = (0..length).map(|_| self.expression(element, 0)).collect();
            return format!("(new {}[] {{{}}})", self.design.name(element), elements.join(", "));
        }
        let blank = self.blank_array(element, &length.to_string());
        if self.scope.is_closed || self.one_in(4) { format!("scrambled{blank}") } else { blank }
    }

    /// An index that is in bounds while the inputs are usual.
    pub(super) fn index(&mut self, array: usize) -> String {
        let length = self.design.arrays[array].length;
        let counter = self.pick_from(self.scope.counters.clone().into_iter().filter(|counter| counter.limit <= length));
        let constant = self.random.u32(..length).to_string();
        match (counter, self.random.u8(..12)) {
            (Some(counter), 0..5) => counter.name,
            (Some(counter), 5..7) => format!("{} + {}", counter.name, self.random.u32(..=length - counter.limit)),
            (Some(counter), 7) => format!("{} - {}", length - 1, counter.name),
            (Some(counter), 8) => format!("{} * {}", counter.name, length / counter.limit),
            (_, 9) => {
                let outside = self.pick(&["-1".into(), length.to_string(), "0x7fffffff".into(), "0x80000000".into()]);
                self.input_among(INT, &constant, &outside).unwrap_or(constant)
            }
            (_, choice) if choice % 2 == 0 => constant,
            _ => format!("{} & {}", self.expression(INT, 0), (1 << length.ilog2()) - 1),
        }
    }

    pub(super) fn element_of_type(&mut self, ty: Type, depth: u32) -> Option<String> {
        let design = self.design.clone();
        let array = self.pick_from((0..design.arrays.len()).filter(|&array| design.arrays[array].element == ty))?;
        Some(format!("{}[{}]", self.expression(Type::Array(array), depth), self.index(array)))
    }

    pub(super) fn element_store(&mut self) -> String {
        let array = self.any_array_type();
        let element = format!("{}[{}]", self.expression(Type::Array(array), 0), self.index(array));
        self.assignment_to(&element, self.design.arrays[array].element)
    }

    pub(super) fn array_copy(&mut self, array: usize, depth: u32) -> String {
        let ArrayType { element, length } = self.design.arrays[array];
        let original = self.expression(Type::Array(array), depth);
        match self.random.u8(..4) {
            0 => format!("Arrays.copyOf({original}, {length})"),
            1 => {
                let start = if element.is_reference() { 0 } else { self.random.u32(..length) };
                format!("Arrays.copyOfRange({original}, {start}, {})", start + length)
            }
            _ => format!("{original}.clone()"),
        }
    }

    /// A number that may be an input, and is then far out of bounds at times.
    fn extent(&mut self, usual: u32) -> String {
        let (usual, extreme) = (usual.to_string(), self.extreme(Primitive::Int));
        if self.one_in(4) { self.input_among(INT, &usual, &extreme).unwrap_or(usual) } else { usual }
    }

    /// A statement that works on many elements at once.
    pub(super) fn bulk_operation(&mut self) -> String {
        let array = self.any_array_type();
        let ArrayType { element, length } = self.design.arrays[array];
        let [first, second] = [(); 2].map(|()| self.expression(Type::Array(array), 0));
        let count = self.random.u32(..=length);
        let [from, to] = [(); 2].map(|()| self.random.u32(..=length - count));
        match self.random.u8(..8) {
            0 => format!("Arrays.fill({first}, {});", self.expression(element, 1)),
            1 => {
                let [start, end] = [from, from + count].map(|index| self.extent(index));
                format!("Arrays.fill({first}, {start}, {end}, {});", self.expression(element, 1))
            }
            2 if !element.is_reference() => format!("see(Arrays.mismatch({first}, {second}));"),
            3 | 4 => {
                let copy = self.array_copy(array, 1);
                self.observation(copy, Type::Array(array))
            }
            _ => {
                let [from, to, count] = [from, to, count].map(|number| self.extent(number));
                format!("System.arraycopy({first}, {from}, {second}, {to}, {count});")
            }
        }
    }
}
