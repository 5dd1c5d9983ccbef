//! Loops whose counters stay small.

use super::Generator;
use super::scope::{Access, Counter};
use super::types::{ArrayType, INT, Primitive, Type};

impl Generator {
    /// Makes the body of a loop whose counter is usually below `limit`.
    pub(super) fn loop_body(&mut self, counter: &str, limit: u32, make: impl FnOnce(&mut Self) -> String) -> String {
        self.nested(|g| {
            g.scope.declare(counter, INT, Access::ReadOnly);
            g.scope.counters.push(Counter { name: counter.into(), limit });
            g.scope.repeats *= limit;
            g.scope.is_in_loop = true;
            make(g)
        })
    }

    /// An expression that is usually `limit` or a little less.
    fn loop_limit(&mut self, limit: u32) -> String {
        let design = self.design.clone();
        let array = (0..design.arrays.len()).find(|&array| design.arrays[array].length == limit);
        match (array, self.random.u8(..6)) {
            (Some(array), 0..3) => format!("{}.length", self.expression(Type::Array(array), 0)),
            (_, 3) => format!("Math.min({} & 127, {limit})", self.expression(INT, 0)),
            (_, 4) => {
                let unusual = self.pick(&[0, 1, limit + 1, limit + 9]).to_string();
                self.input_among(INT, &limit.to_string(), &unusual).unwrap_or(unusual)
            }
            _ => limit.to_string(),
        }
    }

    fn counted_loop(&mut self, limit: u32, body: impl FnOnce(&mut Self, &str) -> String) -> Option<String> {
        if !self.scope.can_afford(2 * limit) {
            return None;
        }
        let (i, end) = (self.fresh_name("i"), self.loop_limit(limit));
        let first = match self.random.u8(..8) {
            0 => self.input_among(INT, "0", "-1")?,
            1 => format!("({} & 3)", self.expression(INT, 0)),
            2 => "1".into(),
            _ => "0".into(),
        };
        let body = self.loop_body(&i, limit, |g| body(g, &i));
        let header = match self.random.u8(..11) {
            0 => format!("int {i} = {first}; {i} <= {end} - 1; {i}++"),
            1 => format!("int {i} = {first}; {i} < {end}; {i} += {}", self.random.u8(2..5)),
            2 => format!("int {i} = {end} - 1; {i} >= {first}; {i} -= {}", self.random.u8(1..3)),
            3 => format!("int {i} = {end}; {i}-- > 0;"),
            4 => format!("int {i} = 0, {i}End = {end}; {i} != {i}End; {i}++"),
            5 => return Some(format!("int {i} = 0;\ndo {{\n{body}}} while (++{i} < {end} && {});", self.condition(0))),
            _ => format!("int {i} = {first}; {i} < {end}; {i}++"),
        };
        Some(format!("for ({header}) {{\n{body}}}"))
    }

    pub(super) fn general_loop(&mut self, depth: u32) -> Option<String> {
        let array = self.any_array_type();
        let limit = if self.random.bool() { self.design.arrays[array].length } else { self.random.u32(2..12) };
        self.counted_loop(limit, |g, _| g.block(depth))
    }

    /// A loop of the kind that can be vectorized, over arrays that may be the same.
    pub(super) fn vector_loop(&mut self) -> Option<String> {
        let array = self.any_array_type();
        let ArrayType { element: element @ Type::Primitive(primitive), length } = self.design.arrays[array] else {
            return None;
        };
        let room = self.pick(&[0, 4]).min(length - 1);
        let [first, second, scalar] = ["a", "a", "v"].map(|prefix| self.fresh_name(prefix));
        let mut setup = format!("{} {scalar} = {};\n", primitive.name(), self.expression(element, 0));
        for name in [&first, &second] {
            setup += &format!("{}[] {name} = {};\n", primitive.name(), self.expression(Type::Array(array), 0));
        }
        let code = self.counted_loop(length - room, |g, counter| {
            let mut statement = || {
                let [target, left, right] = [(); 3].map(|()| {
                    let offset = if g.random.bool() { g.random.u32(..=room) } else { 0 };
                    format!("{}[{counter} + {offset}]", g.pick(&[&first, &second]))
                });
                let [outer, inner] = [(); 2].map(|()| g.pick(primitive.operators()));
                let operand = g.pick(&[&right, &scalar]);
                match g.random.u8(..6) {
                    0 if matches!(primitive, Primitive::Int | Primitive::Long) => {
                        format!("{scalar} = Math.{}({scalar}, {left} {inner} {right});\n", g.pick(&["min", "max"]))
                    }
                    0 | 1 => format!("{scalar} {outer}= {left} {inner} {right};\n"),
                    2 | 3 => format!("{target} = ({}) ({left} {inner} {operand});\n", primitive.name()),
                    _ => format!("{target} {outer}= {left} {inner} {operand};\n"),
                }
            };
            let (first, second) = (statement(), statement());
            if g.one_in(4) { first + &second } else { first }
        })?;
        Some(format!("{setup}{code}\nsee({scalar});\nsee({first});\nsee({second});"))
    }
}
