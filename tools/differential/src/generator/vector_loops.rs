//! Long loops over elements of several types, in arrays and in buffers, each in a method of its own.

use super::Generator;
use super::types::Primitive::{self, *};

const NUMBERS: [Primitive; 7] = [Byte, Char, Short, Int, Long, Float, Double];
/// About as many statements as such a loop costs.
const COST: u32 = 200;
/// How far beyond the counter an index may be.
const ROOM: u32 = 40;

/// What one loop works on.
struct Operands {
    types: Vec<Primitive>,
    uses_buffer: bool,
}

fn size_of(primitive: Primitive) -> u32 {
    [1, 1, 2, 2, 4, 8, 4, 8][primitive as usize]
}

/// The type in which Java computes with this one.
fn promoted(primitive: Primitive) -> Primitive {
    if size_of(primitive) < 4 { Int } else { primitive }
}

impl Generator {
    pub(super) fn long_vector_loop(&mut self) -> Option<String> {
        if self.scope.is_closed || !self.scope.can_afford(COST) {
            return None;
        }
        self.scope.cost += self.scope.repeats * COST;
        let count = self.pick(&[1, 1, 2, 2, 3]);
        let types = self.random.choose_multiple(NUMBERS, count);
        let (operands, name) = (Operands { types, uses_buffer: self.one_in(5) }, self.fresh_name("lanes"));
        let (mut setup, mut observations) = (String::new(), String::new());
        for ty in operands.types.iter().map(|primitive| primitive.name()) {
            setup += &format!(
                "{ty}[] {ty}A = scrambled(new {ty}[n + {ROOM}]), {ty}B = noise % 3 == 0 ? {ty}A : {ty}A.clone();\n\
                 {ty} {ty}V = {ty}A[n];\n"
            );
            observations += &format!("see({ty}A);\nsee({ty}B);\n");
        }
        if operands.uses_buffer {
            let (kind, order) = (self.pick(&["allocate", "allocateDirect"]), self.pick(&["LITTLE", "LITTLE", "BIG"]));
            self.declarations += &format!(
                "public static final ByteBuffer {name} = ByteBuffer.{kind}(4096).order(ByteOrder.{order}_ENDIAN);\n"
            );
            setup += &format!("ByteBuffer buffer = {name};\nbuffer.put(0, scrambled(new byte[4096]));\n");
            observations += "see(buffer.hashCode());\n";
        }
        let mut body = String::new();
        for index in 0..self.pick(&[1, 1, 1, 2, 3]) {
            let ty = self.pick(&operands.types);
            if self.one_in(3) {
                let (ty, sum) = (self.pick(&[promoted(ty), promoted(ty), Long]), format!("sum{index}"));
                setup += &format!("{} {sum} = noise;\n", ty.name());
                body += &self.reduction(&operands, ty, &sum);
                if self.one_in(5) {
                    setup += &format!("{} {sum}Total = 0;\n", ty.name());
                    body += &format!("{sum}Total += {sum};\n");
                    observations += &format!("see({sum}Total);\n");
                }
                observations += &format!("see({sum});\n");
            } else {
                body += &self.lane_store(&operands, ty);
            }
        }
        let header = self.pick(&[
            "int i = 0; i < n; i++",
            "int i = 0; i < n; i++",
            "int i = noise & 3; i <= n - 1; i++",
            "int i = n - 1; i >= 0; i--",
        ]);
        self.declarations += &format!(
            "static void {name}() {{\nint n = noise % 9 == 0 ? noise % 70 : 200 + noise % 263, k = noise % {ROOM};\n\
             {setup}for ({header}) {{\n{body}}}\n{observations}}}\n"
        );
        Some(format!("{name}();"))
    }

    fn lane_index(&mut self) -> String {
        match self.random.u8(..8) {
            0 => "i + k".into(),
            1 => format!("i + {}", self.random.u32(..ROOM)),
            _ => "i".into(),
        }
    }

    /// The start of a call to get or put an integer in the buffer. Its floats could show the bits of a NaN.
    fn in_buffer(&mut self, operands: &Operands, ty: Primitive, verb: &str) -> Option<String> {
        let kind = ["", "", "Char", "Short", "Int", "Long"]
            .get(ty as usize)
            .filter(|_| operands.uses_buffer && self.random.bool())?;
        Some(format!("buffer.{verb}{kind}({} * i + {}", size_of(ty), self.pick(&["0", "0", "k", "64"])))
    }

    fn lane_store(&mut self, operands: &Operands, ty: Primitive) -> String {
        let value = format!("({}) ({})", ty.name(), self.lane_value(operands, ty, 2));
        match self.in_buffer(operands, ty, "put") {
            Some(call) => format!("{call}, {value});\n"),
            None => format!("{}{}[{}] = {value};\n", ty.name(), self.pick(&["A", "B"]), self.lane_index()),
        }
    }

    fn reduction(&mut self, operands: &Operands, ty: Primitive, sum: &str) -> String {
        let own = self.pick(&operands.types);
        let (value, condition) =
            (format!("({}) ({})", ty.name(), self.lane_value(operands, own, 1)), self.lane_test(operands));
        let operator = if ty.is_floating() { "+" } else { self.pick(&["+", "+", "-", "*", "&", "|", "^"]) };
        match self.random.u8(..6) {
            0 => format!("{sum} = Math.{}({sum}, {value});\n", self.pick(&["min", "max"])),
            1 => format!("{{ var x = {value}; if (x {} {sum}) {sum} = x; }}\n", self.pick(&["<", ">", "<=", ">="])),
            2 => format!("{{ var x = {value}; if ({condition}) {sum} {operator}= x; }}\n"),
            3 => format!("if ({condition}) {sum}++;\n"),
            _ => format!("{sum} {operator}= {value};\n"),
        }
    }

    fn lane_test(&mut self, operands: &Operands) -> String {
        let ty = self.pick(&operands.types);
        let [left, right] = [1, 0].map(|depth| self.lane_value(operands, ty, depth));
        format!("{left} {} {right}", self.pick(&["<", "<=", ">", ">=", "==", "!="]))
    }

    fn lane_load(&mut self, operands: &Operands, ty: Primitive) -> String {
        match self.in_buffer(operands, ty, "get") {
            Some(call) => format!("{call})"),
            None => format!("{}{}[{}]", ty.name(), self.pick(&["A", "B"]), self.lane_index()),
        }
    }

    /// An expression of this type, or of the one in which Java computes with it.
    fn lane_value(&mut self, operands: &Operands, ty: Primitive, depth: u32) -> String {
        let (name, wide) = (ty.name(), promoted(ty).name());
        if depth == 0 {
            let other = self.pick(&operands.types);
            return match self.random.u8(..12) {
                0 => format!("{name}V"),
                1 => format!("({name}) {}", self.pick(&["0", "1", "(-3)", "100", "255", "70000"])),
                2 => format!("({wide}) i"),
                3..7 => format!("({wide}) {}", self.lane_load(operands, other)),
                _ => self.lane_load(operands, ty),
            };
        }
        let [a, b] = [depth - 1, self.random.u32(..depth)].map(|depth| self.lane_value(operands, ty, depth));
        let (class, count) = (promoted(ty).box_name(), self.pick(&["1", "3", "7", "8", "15", "17", "31", "33", "k"]));
        match (self.random.u8(..16), ty.is_floating()) {
            (0, _) => format!("Math.{}({a}, {b})", self.pick(&["min", "max"])),
            (1, _) => format!("{}({a})", self.pick(&["Math.abs", "-"])),
            (2, _) => format!("({} ? {name}V : ({wide}) {})", self.lane_test(operands), self.pick(&["i", "0", "7"])),
            (3, _) => format!("Math.{}({a}, {name}V)", self.pick(&["min", "max"])),
            (4 | 5, true) => format!("({name}) Math.{}({a})", self.pick(&["sqrt", "floor", "ceil", "rint"])),
            (6, true) => format!("Math.fma({a}, {b}, {})", self.lane_value(operands, ty, 0)),
            (4..7, false) => format!("({a} {} {count})", self.pick(&["<<", ">>", ">>>"])),
            (7, false) => format!("({a} & {})", self.pick(&["15", "255", "65535"])),
            (8, false) => format!("({wide}) ({}) {a}", self.pick(&["byte", "char", "short", "int"])),
            (9, false) if self.random.bool() => format!("{class}.rotateLeft({a}, {count})"),
            (9, false) => format!("({wide}) {class}.{}({a})", self.pick(&["bitCount", "reverseBytes"])),
            (_, true) => format!("({a} {} {b})", self.pick(ty.operators())),
            (_, false) => format!("({a} {} {b})", self.pick(&["+", "-", "*", "&", "|", "^"])),
        }
    }
}
