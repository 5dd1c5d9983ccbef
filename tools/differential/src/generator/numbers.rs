//! Expressions of the primitive types.

use super::features::Feature::*;
use super::types::{BOOLEAN, INT, Primitive, Type};
use super::{Generator, Rule};

/// Each takes the type and the depth of its operands. Its code may have a wider type.
const NUMBERS: &[Rule<(Primitive, u32)>] = &[
    (4, Basic, |g, (primitive, _)| Some(g.expression(Type::Primitive(primitive), 0))),
    (6, Basic, Generator::binary),
    (7, Basic, Generator::conversion),
    (3, Basic, |g, (primitive, depth)| g.read_heap(Type::Primitive(primitive), depth)),
    (1, Basic, |g, (primitive, depth)| Some(g.choice(Type::Primitive(primitive), depth))),
    (2, Basic, |g, (primitive, depth)| g.call_giving(Type::Primitive(primitive), depth)),
    (2, Arithmetic, Generator::binary),
    (2, Arithmetic, Generator::division),
    (2, Arithmetic, Generator::library_function),
    (2, Lambdas, |g, (_, depth)| g.function_call(depth)),
];

const CONDITIONS: &[Rule<u32>] = &[
    (6, Basic, Generator::comparison),
    (3, Basic, |g, depth| Some(format!("(({} & {}) == 0)", g.expression(INT, depth), 1 << g.random.u8(..4)))),
    (3, Basic, |g, _| g.input(BOOLEAN)),
    (1, Basic, |g, depth| g.read_heap(BOOLEAN, depth)),
    (1, Basic, |g, depth| g.call_giving(BOOLEAN, depth)),
    (2, Basic, |g, depth| {
        let operator = g.pick(&["&&", "||", "^", "&& !"]);
        Some(format!("({} {operator} {})", g.expression(BOOLEAN, depth), g.expression(BOOLEAN, depth)))
    }),
    (2, Basic, Generator::identity_test),
    (2, TypeTests, |g, depth| {
        let object = g.expression(Type::Object, depth);
        Some(g.type_test(&object))
    }),
];

impl Generator {
    pub(super) fn number(&mut self, primitive: Primitive, depth: u32) -> String {
        let code = self.apply(NUMBERS, (primitive, depth));
        if primitive == Primitive::Int { code } else { format!("(({}) {code})", primitive.name()) }
    }

    pub(super) fn condition(&mut self, depth: u32) -> String {
        self.apply(CONDITIONS, depth)
    }

    pub(super) fn literal(&mut self, primitive: Primitive) -> String {
        match self.random.u8(..6) {
            _ if primitive == Primitive::Boolean => self.pick(&["true", "false", "(noise % 3 == 0)"]).into(),
            0 => self.extreme(primitive),
            1 => format!("(({}) {}L)", primitive.name(), self.random.i64(..) >> self.random.u8(..64)),
            2 => format!("(({}) noise)", primitive.name()),
            _ if primitive.is_floating() => {
                format!("(({}) {})", primitive.name(), f64::from(self.random.i8(..)) / 10.0)
            }
            _ if primitive == Primitive::Int => format!("({})", self.random.i32(-3..12)),
            _ => format!("(({}) {})", primitive.name(), self.random.i32(-3..12)),
        }
    }

    /// A value at the edge of its type, or of a narrower one.
    pub(super) fn extreme(&mut self, primitive: Primitive) -> String {
        let value = if primitive.is_floating() {
            self.pick(&["0.0 / 0", "-0.0", "1.0 / 0", "-1.0 / 0", "1e300", "0x1p-149", "0x1p31", "-0x1p63"]).into()
        } else {
            let most = if primitive == Primitive::Long { 63 } else { 31 };
            let power = 1_i64 << self.pick(&[0, 5, 7, 8, 15, 16, 31, most, most]);
            format!("{}L", power.wrapping_mul(self.pick(&[1, -1])).wrapping_add(self.pick(&[-1, -1, 0, 0, 1])))
        };
        format!("(({}) ({value}))", primitive.name())
    }

    fn binary(&mut self, (primitive, depth): (Primitive, u32)) -> Option<String> {
        let [left, right] = [(); 2].map(|()| self.expression(Type::Primitive(primitive), depth));
        Some(format!("({left} {} {right})", self.pick(primitive.operators())))
    }

    fn division(&mut self, (primitive, depth): (Primitive, u32)) -> Option<String> {
        let ty = Type::Primitive(primitive);
        let divisor = match self.random.u8(..4) {
            _ if primitive.is_floating() => self.expression(ty, depth),
            0 => format!("({} | 1)", self.expression(ty, depth)),
            1 => self.input_among(INT, "3", "noise % 2 - 1")?,
            _ => self.pick(&["2", "3", "7", "16", "-5", "-8", "1000", "-1", "1000000007", "0x80000000"]).into(),
        };
        Some(format!("({} {} {divisor})", self.expression(ty, depth), self.pick(&["/", "%"])))
    }

    /// A number taken from a value of any type.
    fn conversion(&mut self, (primitive, depth): (Primitive, u32)) -> Option<String> {
        let ty = self.any_type();
        let value = self.expression(ty, depth);
        Some(match self.measure(value, ty) {
            (code, Primitive::Boolean) => format!("({code} ? 1 : 0)"),
            (code, found) if found == primitive => code,
            (code, _) => format!("(({}) {code})", primitive.name()),
        })
    }

    /// A method whose result is specified exactly. `#` stands for an operand, and `Box` for the class of its boxes.
    fn library_function(&mut self, (primitive, depth): (Primitive, u32)) -> Option<String> {
        const ANY: &[&str] = &["Math.min(#, #)", "Math.max(#, #)", "Math.abs(#)", "(- #)", "Box.compare(#, #)"];
        const FLOATING: &[&str] =
            &["Math.sqrt(#)", "Math.floor(#)", "Math.ceil(#)", "Math.rint(#)", "Math.round(#)", "Math.signum(#)"];
        const WORD: &[&str] = &[
            "Box.bitCount(#)",
            "Box.numberOfLeadingZeros(#)",
            "Box.numberOfTrailingZeros(#)",
            "Box.reverseBytes(#)",
            "Box.rotateLeft(#, (int) #)",
            "Box.rotateRight(#, (int) #)",
            "Box.compareUnsigned(#, #)",
            "Math.floorMod(#, # | 1)",
            "Math.multiplyExact(# >> 16, (short) #)",
            "Math.addExact(# >> 1, (short) #)",
            "(~ #)",
        ];
        let functions = match primitive {
            Primitive::Int | Primitive::Long if self.random.bool() => WORD,
            Primitive::Float | Primitive::Double if self.random.bool() => FLOATING,
            _ => ANY,
        };
        let pattern = self.pick(functions).replace("Box", primitive.box_name());
        let parts = pattern.split('#').map(String::from);
        parts.reduce(|code, part| code + &self.expression(Type::Primitive(primitive), depth) + &part)
    }

    fn comparison(&mut self, depth: u32) -> Option<String> {
        let ty = Some(self.any_type()).filter(|&ty| !ty.is_reference() && ty != BOOLEAN).unwrap_or(INT);
        let relation = self.pick(&["<", "<=", "==", "!=", ">", ">="]);
        Some(format!("({} {relation} {})", self.expression(ty, depth), self.expression(ty, depth)))
    }

    pub(super) fn choice(&mut self, ty: Type, depth: u32) -> String {
        format!("({} ? {} : {})", self.condition(0), self.expression(ty, depth), self.expression(ty, depth))
    }
}
