//! Random statements, one to a line so that stack traces tell them apart.

use crate::program::Generator;

impl Generator {
    pub fn block(&mut self, depth: u32) -> String {
        (0..self.random.u8(1..4)).map(|_| self.statement(depth) + "\n").collect()
    }

    pub fn statement(&mut self, depth: u32) -> String {
        let Some(inner) = depth.checked_sub(1) else { return self.simple_statement() };
        match self.random.u8(..20) {
            0..3 => format!("if ({}) {{\n{}}} else {{\n{}}}", self.condition(1), self.block(inner), self.block(inner)),
            3 | 4 => format!("if ({}) {{\n{}}}", self.condition(1), self.block(inner)),
            5..8 if self.counters.len() < 2 => self.counted_loop(|generator| generator.block(inner)),
            8..11 if self.counters.len() < 2 => self.counted_loop(Self::array_statement),
            11 if self.counters.is_empty() => {
                let walker = self.fresh_name();
                self.counters.push(walker.clone());
                let body = self.block(inner.min(1));
                self.counters.pop();
                format!(
                    "{{\nint {walker} = a & 7;\ndo {{\n{body}}} while (++{walker} < 12 && {});\n}}",
                    self.condition(0)
                )
            }
            12 if self.allows_handlers => {
                let (name, class) =
                    (self.fresh_name(), self.pick(&["RuntimeException", "Failure", "IndexOutOfBoundsException"]));
                format!(
                    "try {{\n{}}} catch ({class} {name}) {{\ni2 += trace({name});\n{}}}",
                    self.block(inner),
                    self.block(0)
                )
            }
            13 if self.allows_handlers => {
                format!("try {{\n{}}} finally {{\n{}\n}}", self.block(inner), self.simple_statement())
            }
            14 if self.allows_handlers => {
                format!("synchronized ({}) {{\n{}}}", self.pick(&["this", "c0", "c1", "cell"]), self.block(inner))
            }
            15 => {
                let stride = self.pick(&["1", "1", "9"]);
                let mut case = |key| {
                    format!("case {key} * {stride}:\n{}{}", self.block(0), self.pick(&["break;\n", "break;\n", ""]))
                };
                let cases: String = (0..4).map(&mut case).collect();
                format!("switch ({} % 28) {{\n{cases}default:\n{}}}", self.int(1), self.block(0))
            }
            _ => self.simple_statement(),
        }
    }

    fn counted_loop(&mut self, body: impl FnOnce(&mut Self) -> String) -> String {
        let name = self.fresh_name();
        let is_nested = !self.counters.is_empty();
        let first = self.pick(&["0", "0", "0", "1", "3", "(a & 3)", "(round == 230 ? -1 : 0)"]);
        let limits = [
            "66",
            "4",
            "ia.length - 6",
            "ib.length - 5",
            "(b & 63)",
            "Math.min(a, 90)",
            "17",
            "(round > 240 ? 75 : 60)",
        ];
        let limit = if is_nested { self.pick(&["5", "3", "(a & 7)", "19"]) } else { self.pick(&limits) };
        let header = match self.random.u8(..10) {
            0 => format!("int {name} = {first}; {name} <= {limit}; {name}++"),
            1 => format!("int {name} = {first}; {name} < {limit}; {name} += {}", self.random.u8(2..5)),
            2 => format!("int {name} = {limit}; {name} >= {first}; {name} -= {}", self.random.u8(1..3)),
            3 => format!("int {name} = ({limit}) & 63; {name}-- > 0;"),
            4 => format!("int {name} = 0; {name} != (({limit}) & 63); {name}++"),
            _ => format!("int {name} = {first}; {name} < {limit}; {name}++"),
        };
        self.counters.push(name);
        let body = body(self);
        self.counters.pop();
        format!("for ({header}) {{\n{body}}}")
    }

    /// The kind of statement that can be vectorized.
    fn array_statement(&mut self) -> String {
        let integral = ["+", "-", "*", "&", "^", "|"];
        let (arrays, scalar, operators): (&[_], _, &[_]) = match self.random.u8(..9) {
            0 => (&["longs"], "c", &integral),
            1 => (&["doubles"], "d", &integral[..3]),
            2 => (&["floats"], "0.75f", &integral[..3]),
            3 => (&["bytes"], "b", &integral),
            4 => (&["chars"], "a", &integral),
            5 => (&["shorts"], "b", &integral),
            _ => (&["ia", "ib"], "b", &["+", "-", "*", "^", ">>", "<<", ">>>"]),
        };
        let [target, left, right] = [(); 3].map(|()| {
            let offset = self.pick(&["", "", "", " + 1", " + 4", " + (a & 3)"]);
            format!("{}[{}{offset}]", self.pick(arrays), self.counters.last().expect("it is in a loop"))
        });
        let (right, operator) = (if self.random.bool() { &right } else { scalar }, self.pick(operators));
        match (self.random.u8(..6), arrays[0]) {
            (0, "ia") => format!("i0 = Math.{}(i0, {left} {operator} {right});\n", self.pick(&["min", "max"])),
            (1, "ia") => format!("i1 {}= {left} {operator} {right};\n", self.pick(&integral)),
            (0 | 1, "longs") => format!("l0 {}= {left} {operator} {right};\n", self.pick(&integral)),
            (2, "ia") => format!("{target} = {left} {operator} {right};\ni1 += {right};\n"),
            _ => format!("{target} {}= {left} {operator} {right};\n", self.pick(operators)),
        }
    }

    fn simple_statement(&mut self) -> String {
        let (assign, own) = (self.pick(&["=", "+=", "^=", "-="]), self.pick(&["c0", "c1"]));
        match self.random.u8(..30) {
            0..5 => format!("{} {assign} {};", self.pick(&["i0", "i1", "i2", "fi", "pair[0]", "pair[1]"]), self.int(3)),
            5 | 6 => format!("{} {assign} {};", self.pick(&["l0", "l1", "fl"]), self.long(3)),
            7 => format!("{} = {};", self.pick(&["d0", "c1.d"]), self.double(2)),
            8..11 => format!(
                "{}[{}] += {};",
                self.pick(&["ia", "ib", "bytes", "chars", "shorts", "longs"]),
                self.index(),
                self.int(2)
            ),
            11..14 => format!("{}.{} += {};", self.cell(), self.pick(&["i", "i", "l", "b", "c", "v"]), self.int(2)),
            14 | 15 => format!("{own} = new Cell({}, {});", self.int(1), self.pick(&["null", "c0", "c1", "cell"])),
            16 => format!("{own} = {}.plus({});", self.cell(), self.cell()),
            17 => format!(
                "{own} = {} ? {} : new Cell(b, null);",
                self.condition(1),
                self.pick(&["c0", "c1", "new Cell(a, c0)"])
            ),
            18 => format!("{}.next = {};", self.cell(), self.cell()),
            19 => format!("if ({}) leaked = {own};", self.condition(0)),
            20 => format!("if ({own}.next != null) {} = {own}.next;", self.pick(&["c0", "c1"])),
            21 => format!("box = {};", self.pick(&["box + 1", "i0 & 255", "a", "a > 9 ? box : Integer.valueOf(b)"])),
            22 => format!("if ({}) boxed = box;", self.condition(0)),
            23 => "i1 += box == Integer.valueOf(box & 127) ? 1 : 0;".into(),
            24 => format!("objects[{} & 7] = {};", self.int(1), self.pick(&["box", "s0", "null", "c1", "box"])),
            25 => format!("s0 = {};", self.pick(&["shape", "new First(b)", "base", "x -> x * a", "(Base) shape"])),
            26 => format!("if ({} && (b & 7) == 0) throw new Failure({});", self.condition(1), self.int(1)),
            27 => format!("if ({} && (b & 12) == 0) return {};", self.condition(1), self.long(1)),
            28 if !self.counters.is_empty() => {
                format!("if ({}) {};", self.condition(1), self.pick(&["break", "continue"]))
            }
            29 if self.counters.is_empty() && self.method > 0 => {
                format!(
                    "l1 += m{}({} & 31, i0, l0, d0, ib, ia, {}, s0);",
                    self.random.u32(..self.method),
                    self.int(1),
                    self.cell()
                )
            }
            _ => format!("i0 = i0 * 31 + {};", self.int(2)),
        }
    }
}
