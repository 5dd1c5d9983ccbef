//! A random program: a subclass of `java/Driver.java` with a class hierarchy of its own and a few methods.

const METHODS: u32 = 4;
const PARAMETERS: &str = "int a, int b, long c, double d, int[] ia, int[] ib, Cell cell, Shape shape";
const LOCALS: &str = "int i0 = a, i1 = b, i2 = 3;
long l0 = c, l1 = 5;
double d0 = d;
Cell c0 = new Cell(a, null), c1 = new Cell(b, c0);
int[] pair = {a, 7};
Integer box = a;
Shape s0 = shape;";

pub struct Generator {
    pub random: fastrand::Rng,
    /// The counters of the loops around the current statement.
    pub counters: Vec<String>,
    /// The number of the current method, which calls only earlier ones.
    pub method: u32,
    /// Handlers and locks hold back some optimizations, so many methods have none.
    pub allows_handlers: bool,
    names: u32,
}

pub fn class_name(seed: u64) -> String {
    format!("P{seed}")
}

pub fn source(seed: u64) -> String {
    let random = fastrand::Rng::with_seed(seed);
    let mut generator = Generator { random, counters: Vec::new(), method: 0, allows_handlers: false, names: 0 };
    let methods: String = (0..METHODS).map(|number| generator.method(number)).collect();
    let calls: String =
        (0..METHODS).map(|number| format!("case {number} -> m{number}(a, b, c, d, ia, ib, cell, shape);\n")).collect();
    let (name, kinds, factor) = (class_name(seed), generator.random.u8(1..4), generator.small());
    format!(
        "public class {name} extends Driver {{
static class Base implements Shape {{ int k = {factor}; public int apply(int x) {{ return x * k + 1; }} }}
static class First extends Base {{ First(int k) {{ this.k = k; }} }}
static class Second extends First {{ Second() {{ super(9); }} }}
static class Late extends Base {{ public int apply(int x) {{ return 1000 / (x & 15); }} }}
record Other(int k) implements Shape {{ public int apply(int x) {{ return x ^ k; }} }}
Base base = new Base();
Shape shape(int which) {{
return switch (which < 3 ? which % {kinds} : which) {{
case 0 -> base;
case 1 -> new Other(round);
case 2 -> new First(round);
case 3 -> new Second();
case 4 -> x -> x + fi;
case 5 -> base = round % 2 == 0 ? new Late() : new Base();
default -> null;
}};
}}
int risky(int x, Cell cell) {{
if (round > 200 && x % 5 == 0) base = new Late();
if (x % 61 == 7) throw new Failure(x);
return cell.i++ + x;
}}
long call(int method, {PARAMETERS}) {{
return switch (method) {{
{calls}default -> 0;
}};
}}
{methods}}}
"
    )
}

impl Generator {
    pub fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    pub fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn method(&mut self, number: u32) -> String {
        (self.method, self.allows_handlers) = (number, self.random.bool());
        let body: String = (0..self.random.u8(2..6)).map(|_| self.statement(2) + "\n").collect();
        let modifier = if self.allows_handlers { self.pick(&["", "", "synchronized "]) } else { "" };
        let result =
            "i0 + i1 * 3L + i2 + l0 + l1 + Double.doubleToLongBits(d0) + c0.i + c1.b + c1.l + pair[0] + pair[1] + box";
        format!("{modifier}long m{number}({PARAMETERS}) {{\n{LOCALS}\n{body}return {result};\n}}\n")
    }
}
