//! Decides conditions from what is known, and learns from those that have held.

use super::Editor;
use super::ranges::range_of;
use crate::graph::Known;
use crate::op::{Binary, ClassProperty, Condition, Constant, OnNull, Op, Relation, Type};
use crate::{ClassId, Value};

#[derive(Clone, Copy)]
pub enum Decision {
    Always(bool),
    /// It holds exactly when this, its simplest form, does.
    Depends(Condition),
}

impl Decision {
    fn negated_if(self, negate: bool) -> Self {
        match self {
            Self::Always(holds) => Self::Always(holds != negate),
            Self::Depends(condition) => Self::Depends(condition.negated_if(negate)),
        }
    }
}

impl Editor<'_> {
    pub fn is_null(&mut self, value: Value) -> Condition {
        Condition::new(Relation::Equal, value, self.graph.constant(Constant::Null))
    }

    pub fn compared_with(&mut self, relation: Relation, value: Value, constant: i64) -> Condition {
        Condition::new(relation, value, self.graph.integer(self.graph[value].ty, constant))
    }

    pub fn instance_of(&mut self, object: Value, class: ClassId, on_null: OnNull) -> Condition {
        Condition::new(Relation::InstanceOf(on_null), object, self.graph.constant(Constant::Class(class)))
    }

    /// Whether `object`, which is not null, is of exactly this class.
    pub fn has_class(&mut self, object: Value, class: ClassId) -> Condition {
        Condition::new(Relation::Equal, self.class_of(object), self.graph.constant(Constant::Class(class)))
    }

    /// Whether the class of `object`, which is not null, has the property.
    pub fn has_property(&mut self, object: Value, property: ClassProperty) -> Condition {
        Condition::new(Relation::Has(property), object, self.graph.constant(Constant::Null))
    }

    pub fn decide(&mut self, condition: Condition) -> Decision {
        let (relation, [left, right]) = (condition.test.relation, condition.args);
        let decision = match relation {
            _ if let Some(holds) = self.outcome(relation, left, right) => Some(Decision::Always(holds)),
            Relation::InstanceOf(on_null) => {
                self.graph.as_class(right).and_then(|class| self.decide_instance(left, class, on_null))
            }
            Relation::Accepts => self.decide_store(left, right),
            Relation::SameClass => self.decide_same_class(left, right),
            Relation::Has(property) => self.decide_property(left, property),
            _ if self.graph[left].ty.is_float() => None,
            Relation::Equal if self.graph[left].op.is_floating() && !self.graph[right].op.is_floating() => {
                Some(self.decide(Condition::new(relation, right, left)))
            }
            _ if left == right => Some(Decision::Always(relation == Relation::Equal)),
            _ if self.graph[left].ty == Type::Reference => self.decide_identity(left, right),
            _ => self.decide_integers(relation, left, right),
        };
        decision.map_or(Decision::Depends(condition), |decision| decision.negated_if(condition.test.negated))
    }

    fn outcome(&self, relation: Relation, left: Value, right: Value) -> Option<bool> {
        self.newest_fact(self.outcomes.get(&(relation, [left, right]))?, self.block)
    }

    fn decide_identity(&mut self, left: Value, right: Value) -> Option<Decision> {
        let is_fresh = |value: Value| matches!(self.graph[value].op, Op::New(_) | Op::NewArray(_));
        let is_distinct = |value: Value| is_fresh(value) || self.graph[value].op.is_floating();
        if is_distinct(left) && is_distinct(right) || self.graph.is_null(right) && self.known(left).non_null {
            return Some(Decision::Always(false));
        }
        // Mirrors are equal when their classes are.
        let object_behind = |value: Value| (self.graph[value].op == Op::Mirror).then(|| self.graph[value].args[0]);
        let classes = match [left, right].map(object_behind) {
            [Some(left), Some(right)] => Condition::new(Relation::SameClass, left, right),
            [Some(object), None] => self.has_class(object, self.env.mirrored_class(self.graph.as_object(right)?)?),
            // A constant is always on the right.
            _ => return None,
        };
        Some(self.decide(classes))
    }

    fn decide_same_class(&mut self, left: Value, right: Value) -> Option<Decision> {
        if left == right {
            return Some(Decision::Always(true));
        }
        let is_of_class = match (self.known(left).exact_class(), self.known(right).exact_class()) {
            (Some(class), _) => self.has_class(right, class),
            (_, Some(class)) => self.has_class(left, class),
            _ => return None,
        };
        Some(self.decide(is_of_class))
    }

    fn decide_property(&mut self, object: Value, property: ClassProperty) -> Option<Decision> {
        let known = self.known(object);
        let has_it = self.env.class(known.class?).has(property);
        // A subclass may add a finalizer, or take one away by emptying it.
        let is_inherited = has_it && property != ClassProperty::Finalizer;
        (known.exact || is_inherited).then_some(Decision::Always(has_it))
    }

    fn decide_integers(&mut self, relation: Relation, left: Value, right: Value) -> Option<Decision> {
        if self.graph.as_class(left).is_some() && self.graph.as_class(right).is_some() {
            return Some(Decision::Always(false));
        }
        if let (Op::ClassOf, Some(class)) = (self.graph[left].op, self.graph.as_class(right)) {
            let bound = self.known(self.graph[left].args[0]).class?;
            return (!self.env.is_subtype(class, bound)).then_some(Decision::Always(false));
        }
        let ((low, high), (other_low, other_high)) =
            (range_of(self.graph, left).into_inner(), range_of(self.graph, right).into_inner());
        let non_negative = |editor: &mut Self| {
            let zero = editor.graph.integer(editor.graph[left].ty, 0);
            low >= 0 || editor.outcome(Relation::Less, left, zero) == Some(false)
        };
        let holds = match relation {
            Relation::Equal if high < other_low || low > other_high => Some(false),
            Relation::Less if high < other_low => Some(true),
            Relation::Less if low >= other_high => Some(false),
            Relation::Less if other_low >= 0 && self.outcome(Relation::Below, left, right) == Some(true) => Some(true),
            Relation::Below if low >= other_high && other_low >= 0 => Some(false),
            Relation::Below if high < other_low || self.outcome(Relation::Less, left, right) == Some(true) => {
                non_negative(self).then_some(true)
            }
            _ => None,
        };
        match holds {
            Some(holds) => Some(Decision::Always(holds)),
            None => self.decide_derived(relation, left, right),
        }
    }

    /// Looks through an integer that only encodes another comparison.
    fn decide_derived(&mut self, relation: Relation, left: Value, right: Value) -> Option<Decision> {
        let swapped = self.graph.as_integer(left).is_some();
        let (derived, constant) = if swapped { (right, left) } else { (left, right) };
        let constant = self.graph.as_integer(constant)?;
        let holds_for = |value: i64| {
            let (left, right) = if swapped { (constant, value) } else { (value, constant) };
            match relation {
                Relation::Equal => left == right,
                Relation::Below => (left as u64) < right as u64,
                _ => left < right,
            }
        };
        let node = &self.graph[derived];
        let inner = match node.op {
            Op::Select(_) => {
                let [yes, no] =
                    [self.graph.as_integer(node.args[2])?, self.graph.as_integer(node.args[3])?].map(holds_for);
                if yes == no {
                    return Some(Decision::Always(yes));
                }
                node.condition()?.negated_if(no)
            }
            Op::Compare { unordered } => {
                let (a, b) = (node.args[0], node.args[1]);
                // A relation fails for NaN, so if NaN is to pass, test for the opposite outcomes and negate.
                let is_float = self.graph[a].ty.is_float();
                let negate = if is_float {
                    holds_for(unordered.into())
                } else {
                    (-1..=1).filter(|&outcome| holds_for(outcome)).count() == 2
                };
                match [-1, 0, 1].map(|outcome| holds_for(outcome) != negate) {
                    [true, false, false] => Condition::new(Relation::Less, a, b),
                    [false, false, true] => Condition::new(Relation::Less, b, a),
                    [false, true, false] => Condition::new(Relation::Equal, a, b),
                    [true, true, false] => Condition::new(Relation::LessOrEqual, a, b),
                    [false, true, true] => Condition::new(Relation::LessOrEqual, b, a),
                    _ => return None,
                }
                .negated_if(negate)
            }
            // Whether a power of two divides a number does not depend on its sign.
            Op::Binary(Binary::Rem) if relation == Relation::Equal && constant == 0 => {
                let (value, divisor) = self
                    .as_binary_with_constant(Binary::Rem, derived)
                    .filter(|(_, by)| *by > 0 && by.count_ones() == 1)?;
                let low_bits = self.binary_with(Binary::And, value, divisor - 1);
                self.compared_with(Relation::Equal, low_bits, 0)
            }
            _ => return None,
        };
        Some(self.decide(inner))
    }

    fn decide_instance(&mut self, object: Value, class: ClassId, on_null: OnNull) -> Option<Decision> {
        if self.graph.is_null(object) {
            return Some(Decision::Always(on_null == OnNull::Passes));
        }
        let (known, info) = (self.known(object), self.env.class(class));
        let if_not_null = match known.class {
            _ if info.is_root => Some(true),
            Some(bound) if self.env.is_subtype(bound, class) => Some(true),
            Some(_) if known.exact => Some(false),
            _ => {
                let class = self.graph.constant(Constant::Class(class));
                self.outcome(Relation::InstanceOf(OnNull::Impossible), object, class)
            }
        };
        let may_be_null = on_null != OnNull::Impossible && !known.non_null;
        let simpler = match if_not_null {
            Some(holds) if !may_be_null || holds == (on_null == OnNull::Passes) => {
                return Some(Decision::Always(holds));
            }
            Some(holds) => self.is_null(object).negated_if(holds),
            None if may_be_null => return None,
            None if info.is_final => self.has_class(object, class),
            None if on_null == OnNull::Impossible => return None,
            None => self.instance_of(object, class, OnNull::Impossible),
        };
        Some(self.decide(simpler))
    }

    fn decide_store(&mut self, array: Value, value: Value) -> Option<Decision> {
        let source = &self.graph[value];
        let is_own_element = matches!(source.op, Op::Load(access) if access.location == crate::op::Location::Element)
            && source.args[0] == array;
        if self.graph.is_null(value) || is_own_element {
            return Some(Decision::Always(true));
        }
        let component = self.env.component(self.known(array).exact_class()?)?;
        let fits = self.instance_of(value, component, OnNull::Passes);
        Some(self.decide(fits))
    }

    /// Notes that the condition holds from here on.
    pub fn learn(&mut self, condition: Condition) {
        let (relation, [left, right], holds) = (condition.test.relation, condition.args, !condition.test.negated);
        let recorded = match relation {
            // Recorded as what is true of the object if it is not null.
            Relation::InstanceOf(on_null) => {
                let non_null = holds != (on_null == OnNull::Passes);
                let class = if holds { self.graph.as_class(right) } else { None };
                self.refine(left, Known { class, non_null, ..Known::default() });
                Relation::InstanceOf(OnNull::Impossible)
            }
            Relation::Equal if !holds && self.graph.is_null(right) => return self.refine(left, Known::NON_NULL),
            Relation::Equal if holds && self.graph[left].op == Op::ClassOf => {
                if let Some(class) = self.graph.as_class(right) {
                    self.refine(self.graph[left].args[0], Known::exactly(class));
                }
                relation
            }
            _ => relation,
        };
        self.outcomes.entry((recorded, [left, right])).or_default().push((self.block, holds));
    }
}
