//! The text form of a graph, for dumps and golden tests.

use std::fmt::{self, Display, Formatter, Result};

use crate::cfg::Cfg;
use crate::op::{Condition, Op, Type};
use crate::protection::Protection;
use crate::{Graph, Position, Terminator, Value};

/// Lines of text, each with the bytecode that it stems from.
pub type Listing = Vec<(String, Option<Position>)>;

fn name_of(protection: Protection) -> Option<String> {
    match protection {
        Protection::Operands => None,
        Protection::Guard(guard) => Some(guard.to_string()),
        Protection::Branch(arm) => Some(arm.to_string()),
        Protection::Place => Some("all".into()),
    }
}

impl Graph {
    fn list(&self, values: impl IntoIterator<Item = Value>) -> String {
        let name = |value: Value| self.as_constant(value).map_or(value.to_string(), |constant| format!("{constant:?}"));
        values.into_iter().map(name).collect::<Vec<_>>().join(", ")
    }

    fn declare(&self, param: Value) -> String {
        format!("{param}: {:?}{}", self[param].ty, if self[param].known.non_negative { " >= 0" } else { "" })
    }

    fn describe(&self, Condition { test, args }: Condition) -> String {
        format!("{}{:?}({})", if test.negated { "!" } else { "" }, test.relation, self.list(args))
    }

    fn write_node(&self, out: &mut Formatter, value: Value) -> Result {
        let node = &self[value];
        write!(out, "    ")?;
        if node.ty != Type::Void {
            write!(out, "{value}: {:?} = ", node.ty)?;
        }
        let args = || self.list(node.args.iter().copied());
        match (node.op, node.condition()) {
            (Op::Guard(_, failure), Some(condition)) => {
                write!(out, "{value}: Guard {} else {failure:?}", self.describe(condition))
            }
            (_, Some(condition)) => {
                write!(out, "Select {} ? {}", self.describe(condition), self.list(node.args[2..].iter().copied()))
            }
            (Op::Binary(op), _) => write!(out, "{op:?} {}", args()),
            (Op::Unary(op), _) => write!(out, "{op:?} {}", args()),
            (Op::Load(access), _) => write!(out, "Load {:?} {:?} {}", access.element, access.location, args()),
            (Op::Store { access, marks_card }, _) => {
                let card = if marks_card { " and mark its card" } else { "" };
                write!(out, "Store {:?} {:?} {}{card}", access.element, access.location, args())
            }
            (op, _) if node.args.is_empty() => write!(out, "{op:?}"),
            (op, _) => write!(out, "{op:?} {}", args()),
        }?;
        let mut tests: Vec<_> = node.protections.iter().filter_map(|&protection| name_of(protection)).collect();
        tests.dedup();
        if !tests.is_empty() {
            write!(out, " after {}", tests.join(", "))?;
        }
        if node.state.is_some() {
            write!(out, " @{} [{}]", self[node.position].bci, self.list(node.state_values()))?;
        }
        Ok(())
    }

    fn describe_terminator(&self, terminator: &Terminator) -> Option<String> {
        Some(match terminator {
            Terminator::Unreachable => return None,
            Terminator::Jump(target, args) => format!("    Jump {target}({})", self.list(args.iter().copied())),
            Terminator::Branch(condition, [yes, no]) => {
                format!("    Branch {} ? {yes} : {no}", self.describe(*condition))
            }
            Terminator::Switch { value, cases, targets } => format!("    Switch {value} {cases:?} {targets:?}"),
            Terminator::Return(value) => format!("    Return({})", self.list(*value)),
        })
    }

    pub fn listing(&self) -> Listing {
        let mut lines = Listing::new();
        for block in Cfg::new(self).order {
            let data = &self[block];
            let params: Vec<_> = data.params.iter().map(|&param| self.declare(param)).collect();
            lines.push((format!("{block}({}): ; runs {:.2}", params.join(", "), data.frequency), None));
            let node =
                |&value| (fmt::from_fn(|out| self.write_node(out, value)).to_string(), Some(self[value].position));
            lines.extend(data.nodes.iter().map(node));
            lines.extend(self.describe_terminator(&data.terminator).map(|line| (line, data.end)));
        }
        lines
    }
}

impl Display for Graph {
    fn fmt(&self, out: &mut Formatter) -> Result {
        for (line, _) in self.listing() {
            writeln!(out, "{line}")?;
        }
        Ok(())
    }
}
