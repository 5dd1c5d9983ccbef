//! Random expressions over the variables that every generated method has.

use crate::program::Generator;

impl Generator {
    pub fn small(&mut self) -> i32 {
        self.random.i32(-3..12)
    }

    fn int_constant(&mut self) -> String {
        match self.random.u8(..4) {
            0 => {
                self.pick(&["Integer.MIN_VALUE", "Integer.MAX_VALUE", "255", "65535", "(-1)", "32", "1024", "7"]).into()
            }
            1 => format!("({})", self.random.i32(..)),
            _ => format!("({})", self.small()),
        }
    }

    pub fn int_variable(&mut self) -> &'static str {
        self.pick(&["i0", "i1", "i2", "a", "b"])
    }

    pub fn cell(&mut self) -> &'static str {
        self.pick(&["c0", "c0", "c1", "c1", "cell", "leaked"])
    }

    /// Mostly in bounds for the usual arrays.
    pub fn index(&mut self) -> String {
        match (self.counters.last().cloned(), self.random.u8(..12)) {
            (Some(counter), 0..5) => counter,
            (Some(counter), 5..7) => format!("{counter} + {}", self.random.u8(1..5)),
            (Some(counter), 7) => format!("70 - {counter}"),
            (Some(counter), 8) => format!("{counter} + (a & 3)"),
            (_, 9) => self.random.u8(..60).to_string(),
            (_, 10) => "a".into(),
            _ => format!("{} & 63", self.int(1)),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let relation = self.pick(&["<", "<=", "==", "!=", ">", ">="]);
        let inner = depth.saturating_sub(1);
        match self.random.u8(..14) {
            0 if depth > 0 => {
                format!("({} {} {})", self.condition(inner), self.pick(&["&&", "||", "^"]), self.condition(inner))
            }
            1 => format!("{} {relation} {}", self.long(inner), self.long(inner)),
            2 => format!("{} {relation} {}", self.double(inner), self.double(inner)),
            3 | 4 => format!("round > {}", self.random.u32(150..250)),
            5 => format!(
                "{} {} {}",
                self.cell(),
                self.pick(&["==", "!="]),
                self.pick(&["c0", "c1", "c0.next", "null", "leaked"])
            ),
            6 => format!(
                "{} instanceof {}",
                self.pick(&["shape", "s0", "objects[2]"]),
                self.pick(&["Base", "First", "Second", "Shape"])
            ),
            7 | 8 => format!("({} & {}) == 0", self.int(inner), 1 << self.random.u8(..4)),
            9 => format!("{} % {} == 0", self.int(inner), self.random.u8(2..9)),
            _ => format!("{} {relation} {}", self.int(inner), self.int(inner)),
        }
    }

    pub fn int(&mut self, depth: u32) -> String {
        let Some(inner) = depth.checked_sub(1) else {
            return match self.random.u8(..8) {
                0 | 1 => self.int_constant(),
                2 | 3 if !self.counters.is_empty() => self.counters[self.random.usize(..self.counters.len())].clone(),
                4 => self.pick(&["fi", "c0.i", "c1.b", "c0.c", "pair[0]", "pair[1]", "(int) box"]).into(),
                _ => self.int_variable().into(),
            };
        };
        match self.random.u8(..24) {
            0..7 => format!(
                "({} {} {})",
                self.int(inner),
                self.pick(&["+", "-", "*", "&", "|", "^", "<<", ">>", ">>>"]),
                self.int(inner)
            ),
            7 => format!("({} {} ({} | 1))", self.int(inner), self.pick(&["/", "%"]), self.int(inner)),
            8 => format!(
                "({} {} {})",
                self.int(inner),
                self.pick(&["/", "%"]),
                self.pick(&["2", "3", "7", "16", "-5", "-8", "1000", "b", "-1"])
            ),
            9 => format!("(({}) {})", self.pick(&["byte", "short", "char"]), self.int(inner)),
            10 => format!("((int) {})", self.long(inner)),
            11 => format!("((int) {})", self.double(inner)),
            12 => format!("({} ? {} : {})", self.condition(inner), self.int(inner), self.int(inner)),
            13..16 => format!("{}[{}]", self.pick(&["ia", "ia", "ib", "bytes", "chars", "shorts"]), self.index()),
            16 => format!("{}.{}", self.cell(), self.pick(&["i", "b", "c", "v", "digest()", "add(3)"])),
            17 => format!(
                "{}({}, {})",
                self.pick(&["Math.min", "Math.max", "Integer.rotateLeft", "Integer.compare"]),
                self.int(inner),
                self.int(inner)
            ),
            18 => {
                let names =
                    ["Math.abs", "Integer.bitCount", "Integer.numberOfLeadingZeros", "Integer.reverseBytes", "-"];
                format!("({}({}))", self.pick(&names), self.int(inner))
            }
            19 => format!("{}.apply({})", self.pick(&["shape", "s0", "base"]), self.int(inner)),
            20 => format!("risky({}, {})", self.int(inner), self.cell()),
            _ => self.int(0),
        }
    }

    pub fn long(&mut self, depth: u32) -> String {
        let Some(inner) = depth.checked_sub(1) else {
            return match self.random.u8(..6) {
                0 => format!("({}L)", self.random.i64(..) >> self.random.u8(..64)),
                _ => self.pick(&["l0", "l1", "c", "fl", "c0.l", "Long.MIN_VALUE", "l0", "c"]).into(),
            };
        };
        match self.random.u8(..11) {
            0..4 => {
                format!("({} {} {})", self.long(inner), self.pick(&["+", "-", "*", "&", "|", "^"]), self.long(inner))
            }
            4 => format!("({} {} {})", self.long(inner), self.pick(&["<<", ">>", ">>>"]), self.int(inner)),
            5 => format!(
                "({} {} {})",
                self.long(inner),
                self.pick(&["/", "%"]),
                self.pick(&["10", "-7", "64", "1000000007L", "(l1 | 1)"])
            ),
            6 => format!("((long) {})", self.int(inner)),
            7 => format!("((long) {})", self.double(inner)),
            8 => format!("longs[{}]", self.index()),
            _ => self.long(0),
        }
    }

    pub fn double(&mut self, depth: u32) -> String {
        let Some(inner) = depth.checked_sub(1) else {
            return self.pick(&["d", "d0", "d0", "c1.d", "0.5", "4.0", "(-0.0)", "1e-3"]).into();
        };
        match self.random.u8(..10) {
            0..4 => format!("({} {} {})", self.double(inner), self.pick(&["+", "-", "*", "/"]), self.double(inner)),
            4 => format!("((double) {})", if self.random.bool() { self.int(inner) } else { self.long(inner) }),
            5 => format!("((double) ((float) {} * floats[{}]))", self.double(inner), self.index()),
            6 => format!("Math.{}({})", self.pick(&["sqrt", "abs", "floor", "ceil", "rint"]), self.double(inner)),
            7 => format!("doubles[{}]", self.index()),
            _ => self.double(0),
        }
    }
}
