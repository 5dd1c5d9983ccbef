//! Static fields that the driver changes between calls.
//!
//! Each has a usual value, and others that go with numbered *oddities*. The driver brings in an oddity for one round,
//! which tests the guards of compiled code, or for a whole phase, which has the code compiled again.

use super::Generator;
use super::scope::Scope;
use super::types::{BOOLEAN, Type};

/// Further inputs share the oddities of earlier ones.
const MOST_ODDITIES: u32 = 16;

#[derive(Default)]
pub struct Inputs {
    pub declarations: String,
    /// The body of the program's `vary`.
    pub assignments: String,
    oddities: u32,
}

impl Inputs {
    pub fn new_oddity(&mut self) -> u32 {
        self.oddities += 1;
        (self.oddities - 1) % MOST_ODDITIES
    }

    pub fn oddity_count(&self) -> u32 {
        self.oddities.min(MOST_ODDITIES)
    }
}

impl Generator {
    /// An input that has the value of the first of its oddities that is on, or else the usual one.
    pub(super) fn declare_input(&mut self, ty: Type, usual: &str, unusual: &[(u32, String)]) -> String {
        let name = self.fresh_name("in");
        let choices: String = unusual.iter().map(|(oddity, value)| format!("isOdd({oddity}) ? {value} : ")).collect();
        self.inputs.declarations += &format!("public static {} {name};\n", self.design.name(ty));
        self.inputs.assignments += &format!("{name} = {choices}{usual};\n");
        name
    }

    pub(super) fn input_among(&mut self, ty: Type, usual: &str, unusual: &str) -> Option<String> {
        if self.scope.is_closed {
            return None;
        }
        let oddity = self.inputs.new_oddity();
        Some(self.declare_input(ty, usual, &[(oddity, unusual.into())]))
    }

    pub(super) fn input(&mut self, ty: Type) -> Option<String> {
        if self.scope.is_closed {
            return None;
        }
        let (usual, unusual) = self.within(Scope::closed(), |g| match ty {
            BOOLEAN => g.pick(&[("true".into(), "false".into()), ("false".into(), "true".into())]),
            Type::Primitive(primitive) => (g.literal(primitive), g.extreme(primitive)),
            _ => (g.new_value(ty), g.unusual_reference(ty)),
        });
        self.input_among(ty, &usual, &unusual)
    }

    fn unusual_reference(&mut self, ty: Type) -> String {
        match ty {
            _ if self.random.bool() => "null".into(),
            Type::Array(array) => {
                let (design, array) = (self.design.clone(), self.design.arrays[array]);
                // An array of a subtype refuses some stores.
                let subtypes = design.types.iter().copied().filter(|&other| design.is_subtype(other, array.element));
                let element = self.pick_from(subtypes).unwrap_or(array.element);
                let length = self.pick(&[0, array.length / 2, array.length - 1, array.length + 1]);
                self.blank_array(element, &length.to_string())
            }
            _ => self.new_value(ty),
        }
    }
}
