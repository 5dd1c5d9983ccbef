//! The text form of a graph, for dumps and golden tests.

use std::fmt::{Display, Formatter, Result};

use crate::cfg::Cfg;
use crate::op::{Condition, Op, Type};
use crate::{Graph, Terminator, Value};

impl Graph {
    fn list(&self, values: impl IntoIterator<Item = Value>) -> String {
        let name = |value: Value| self.as_constant(value).map_or(value.to_string(), |constant| format!("{constant:?}"));
        values.into_iter().map(name).collect::<Vec<_>>().join(", ")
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
                write!(out, "Guard {} else {failure:?}", self.describe(condition))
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
        if node.state.is_some() {
            write!(out, " @{} [{}]", self[node.position].bci, self.list(node.state_values()))?;
        }
        writeln!(out)
    }
}

impl Display for Graph {
    fn fmt(&self, out: &mut Formatter) -> Result {
        for block in Cfg::new(self).order {
            let data = &self[block];
            let params: Vec<_> = data.params.iter().map(|&param| format!("{param}: {:?}", self[param].ty)).collect();
            writeln!(out, "{block}({}): ; runs {:.2}", params.join(", "), data.frequency)?;
            data.nodes.iter().try_for_each(|&value| self.write_node(out, value))?;
            match &data.terminator {
                Terminator::Unreachable => Ok(()),
                Terminator::Jump(target, args) => {
                    writeln!(out, "    Jump {target}({})", self.list(args.iter().copied()))
                }
                Terminator::Branch(condition, [yes, no]) => {
                    writeln!(out, "    Branch {} ? {yes} : {no}", self.describe(*condition))
                }
                Terminator::Switch { value, cases, targets } => {
                    writeln!(out, "    Switch {value} {cases:?} {targets:?}")
                }
                Terminator::Return(value) => writeln!(out, "    Return({})", self.list(*value)),
            }?;
        }
        Ok(())
    }
}
