//! Loops whose bounds, strides and indices lie near the ends of `int` and `long`.
//!
//! Such a loop may be set to turn for ever. It still ends soon, because each turn begins by checking an index that
//! moves, and so leaves its bounds.

use super::Generator;
use super::scope::Access;
use super::types::{INT, LONG, Type};

/// The prime factors of 2^64 - 1. The first five are those of 2^32 - 1.
const FACTORS: [i64; 7] = [3, 5, 17, 257, 65537, 641, 6_700_417];

/// What is fixed in a loop's code. Its index is `counter * scale + offset`.
#[derive(Clone, Copy)]
struct Shape {
    ty: Type,
    stride: i64,
    /// The step of a second counter, which starts at zero. If there is one, the index follows it.
    second_step: Option<i64>,
    is_inclusive: bool,
    /// Without one the index starts at zero, so it needs a second counter.
    has_offset: bool,
}

/// The values of a loop's variables for one run.
#[derive(Clone, Copy)]
struct Run {
    from: i64,
    to: i64,
    scale: i64,
    offset: i64,
}

impl Shape {
    fn range(self) -> (i64, i64) {
        if self.ty == INT { (i32::MIN.into(), i32::MAX.into()) } else { (i64::MIN, i64::MAX) }
    }

    fn index_step(self) -> i64 {
        self.second_step.unwrap_or(self.stride)
    }

    fn literal(self, value: i64) -> String {
        if self.ty == INT { format!("({})", value as i32) } else { format!("({value}L)") }
    }

    /// A run of this many turns, unless the counter wraps around, whose first index is `first_index`.
    fn run(self, from: i64, turns: i64, scale: i64, first_index: i64) -> Run {
        let to = from.wrapping_add((turns - i64::from(self.is_inclusive)).wrapping_mul(self.stride));
        let first_counter = if self.second_step.is_some() { 0 } else { from };
        let offset = if self.has_offset { first_index.wrapping_sub(first_counter.wrapping_mul(scale)) } else { 0 };
        Run { from, to, scale, offset }
    }
}

impl Generator {
    fn near_edge(&mut self, shape: Shape) -> i64 {
        let (least, most) = shape.range();
        let edge = self.pick(&[least, least, most, most, most / 2, 0, i32::MAX.into(), i32::MIN.into()]);
        edge.saturating_add(self.pick(&[0, 0, 1, -1, 2, -3, 7, -20])).clamp(least, most)
    }

    /// A run that stays in bounds and does not wrap around.
    fn usual_run(&mut self, shape: Shape, length: i64) -> Run {
        let scale: i64 = self.pick(&[1, 1, 2, 3, -1, -2]);
        let scale = if shape.has_offset { scale } else { scale.abs() * shape.index_step().signum() };
        let index_step = shape.index_step() * scale;
        let turns = ((length - 1) / index_step.abs()).min(12);
        let ((least, most), span) = (shape.range(), (turns + 1) * shape.stride.abs());
        let from = if self.random.bool() { 0 } else { self.near_edge(shape).clamp(least + span, most - span) };
        shape.run(from, turns, scale, if index_step < 0 { length - 1 } else { 0 })
    }

    /// A run whose first index is in bounds, and whose last is too once it has wrapped around 32 or 64 bits.
    fn wrapping_run(&mut self, shape: Shape, length: i64) -> Option<Run> {
        let ((least, most), step) = (shape.range(), shape.index_step().abs());
        let factors = if self.one_in(4) { &FACTORS[..5] } else { &FACTORS[..] };
        let whole: i128 = factors.iter().map(|&factor| i128::from(factor)).product();
        let divisors = (0..1 << factors.len()).map(|chosen: u32| {
            (0..factors.len()).filter(|bit| chosen >> bit & 1 == 1).map(|bit| i128::from(factors[bit])).product()
        });
        let exact = divisors.map(|scale: i128| (scale, whole));
        let powers = (1..63).map(|shift| (1 << shift, whole + 1));
        let splits = exact.chain(powers).filter_map(|(scale, product)| {
            let per_turn = scale * i128::from(step);
            let span = (product / per_turn + 1) * i128::from(shape.stride.abs());
            let fits = scale <= most.into() && span < i128::from(most) - i128::from(least);
            (product % per_turn == 0 && fits).then_some((scale as i64, (product / per_turn) as i64))
        });
        let (scale, steps) = self.pick_from(splits)?;
        let from = if shape.stride > 0 { least } else { most };
        // An index that starts at zero must wrap around to one, not to minus one.
        let sign = if shape.has_offset { self.pick(&[1, -1]) } else { -shape.index_step().signum() };
        Some(shape.run(from, steps.checked_add(1)?, scale * sign, length / 2))
    }

    fn unusual_run(&mut self, shape: Shape, usual: Run, length: i64) -> Run {
        let scale = if self.one_in(3) { self.near_edge(shape) } else { usual.scale };
        let (from, turns, first_index) = (self.near_edge(shape), self.random.i64(0..24), self.random.i64(0..length));
        let run = match self.random.u8(..6) {
            0 => Run { to: self.near_edge(shape), ..shape.run(from, 0, scale, first_index) },
            1 => shape.run(from.wrapping_sub(turns * shape.stride), turns + self.random.i64(0..2), scale, first_index),
            2 => Run { offset: self.near_edge(shape), ..shape.run(from, turns, scale, 0) },
            _ => self.wrapping_run(shape, length).unwrap_or(shape.run(from, turns, scale, first_index)),
        };
        let index_moves = shape.index_step().wrapping_mul(run.scale) as i32 != 0;
        if index_moves { run } else { usual }
    }

    pub(super) fn edge_loop(&mut self) -> Option<String> {
        if !self.scope.can_afford(100) {
            return None;
        }
        // The first array type is a long one.
        let length = i64::from(self.design.arrays[0].length);
        let second_step = self.pick(&[None, None, None, Some(1), Some(2), Some(3), Some(-3), Some(5)]);
        let shape = Shape {
            ty: self.pick(&[INT, INT, LONG]),
            stride: self.pick(&[1, 1, 1, 1, 2, 3, 5]) * self.pick(&[1, 1, -1]),
            second_step,
            has_offset: second_step.is_none() || self.random.bool(),
            is_inclusive: self.one_in(3),
        };
        let usual = self.usual_run(shape, length);
        let unusual = [(); 3].map(|()| (self.inputs.new_oddity(), self.unusual_run(shape, usual, length)));
        let [i, array] = ["i", "a"].map(|prefix| self.fresh_name(prefix));
        let ty = self.design.name(shape.ty);
        let mut code =
            format!("{} {array} = {};\n", self.design.name(Type::Array(0)), self.expression(Type::Array(0), 0));
        type Part = fn(Run) -> i64;
        let parts: [(_, Part); 4] =
            [("From", |run| run.from), ("To", |run| run.to), ("Scale", |run| run.scale), ("Offset", |run| run.offset)];
        for (name, part) in parts {
            let mut value = shape.literal(part(usual));
            if unusual.iter().any(|&(_, run)| part(run) != part(usual)) {
                value =
                    self.declare_input(shape.ty, &value, &unusual.map(|(odd, run)| (odd, shape.literal(part(run)))));
            }
            code += &format!("{ty} {i}{name} = {value};\n");
        }
        let mut index = format!("{i}{} * {i}Scale", if shape.second_step.is_some() { "Second" } else { "" });
        if shape.has_offset {
            index += &format!(" + {i}Offset");
        }
        let check = match self.random.u8(..5) {
            0 => format!("Objects.checkIndex({index}, {})", shape.literal(length)),
            1 => format!("{array}[(int) Objects.checkIndex({index}, {array}.length)]"),
            _ => format!("{array}[(int) ({index})]"),
        };
        let rest = self.nested(|g| {
            g.scope.declare(&i, shape.ty, Access::ReadOnly);
            g.scope.repeats *= 12;
            g.scope.cost += g.scope.repeats;
            g.scope.is_in_loop = true;
            if g.one_in(3) { g.block(0) } else { String::new() }
        });
        let relation = match (shape.stride > 0, shape.is_inclusive) {
            (_, false) if self.one_in(5) => "!=",
            (true, false) => "<",
            (true, true) => "<=",
            (false, false) => ">",
            (false, true) => ">=",
        };
        let steps = format!("{i} += {}, {i}Second += {}", shape.stride, shape.second_step.unwrap_or(0));
        Some(format!(
            "{code}for ({ty} {i} = {i}From, {i}Second = 0; {i} {relation} {i}To; {steps}) {{\nsee({check});\n{rest}}}"
        ))
    }
}
