//! Expressions that make, pass on and test objects.

use super::design::Role;
use super::features::Feature::*;
use super::scope::{Access, Scope};
use super::types::{INT, Type};
use super::{Generator, Rule};

const REFERENCES: &[Rule<(Type, u32)>] = &[
    (6, Basic, |g, (ty, _)| Some(g.expression(ty, 0))),
    (5, Basic, |g, (ty, _)| Some(g.new_reference(ty))),
    (3, Basic, |g, (ty, depth)| g.read_heap(ty, depth)),
    (2, Basic, |g, (ty, depth)| Some(g.choice(ty, depth))),
    (3, Basic, |g, (ty, depth)| g.call_giving(ty, depth)),
    (4, Copies, Generator::copy),
    (2, TypeTests, Generator::cast),
    (3, Plugins, |g, (ty, _)| g.plugin(ty)),
];

impl Generator {
    pub(super) fn reference(&mut self, ty: Type, depth: u32) -> String {
        self.apply(REFERENCES, (ty, depth))
    }

    pub(super) fn new_reference(&mut self, ty: Type) -> String {
        let design = self.design.clone();
        let classes = design.classes_in(Role::Data).into_iter();
        let class = self.pick_from(classes.filter(|&class| design.is_subtype(Type::Class(class), ty)));
        match (ty, class) {
            (Type::Boxed(primitive), _) => {
                format!("{}.valueOf({})", primitive.box_name(), self.expression(Type::Primitive(primitive), 0))
            }
            (Type::String, _) if self.random.bool() => format!("Integer.toString({})", self.expression(INT, 0)),
            (Type::String, _) => self.pick(&["\"\"", "\"a1\"", "\"\\u20ac1\""]).into(),
            (Type::Array(array), _) => self.new_array(array),
            (Type::Object, _) if self.random.bool() => {
                let others = design.types.iter().copied();
                let other = self.pick_from(others.filter(|ty| matches!(ty, Type::Boxed(_) | Type::String)));
                format!("((Object) {})", self.new_reference(other.unwrap_or(Type::Array(0))))
            }
            (_, Some(class)) if ty != Type::Function || self.one_in(3) => {
                // The constructor that takes a number also fills lazy fields.
                let argument = if self.random.bool() { self.expression(INT, 0) } else { String::new() };
                self.widened(format!("new C{class}({argument})"), Type::Class(class), ty)
            }
            _ => self.lambda(),
        }
    }

    fn lambda(&mut self) -> String {
        // A hidden class cannot have lambdas.
        if self.is_in(Role::Plugin) {
            return "NEGATE".into();
        }
        if self.scope.is_in_lambda || self.one_in(6) {
            return format!("((Function) {})", self.pick(&["Math::abs", "Integer::bitCount", "Integer::valueOf"]));
        }
        let mut scope = Scope { is_in_lambda: true, repeats: 40, ..self.scope.clone() };
        scope.callable_methods = scope.callable_methods.min(Self::METHODS_FOR_LAMBDAS);
        scope.expects_linkage_errors = false;
        scope.counters.clear();
        scope.variables.retain(|variable| variable.access == Access::Final);
        let parameter = self.fresh_name("x");
        scope.declare(&parameter, INT, Access::Final);
        let depth = if scope.is_closed { 0 } else { 2 };
        format!("((Function) {parameter} -> {})", self.within(scope, |g| g.expression(INT, depth)))
    }

    fn copy(&mut self, (ty, depth): (Type, u32)) -> Option<String> {
        match ty {
            Type::Array(array) => Some(self.array_copy(array, depth)),
            Type::Class(class) => Some(format!("((C{class}) {}.copy())", self.expression(ty, depth))),
            _ => None,
        }
    }

    fn cast(&mut self, (ty, depth): (Type, u32)) -> Option<String> {
        let (name, value) = (self.design.name(ty), self.expression(ty, depth));
        let object = match self.random.u8(..3) {
            0 => format!("({} ? new Object() : {value})", self.input_among(super::types::BOOLEAN, "false", "true")?),
            1 => format!("opaque({value})"),
            _ => format!("(Object) {value}"),
        };
        Some(if self.one_in(3) { format!("{name}.class.cast({object})") } else { format!("(({name}) {object})") })
    }

    /// An object whose class may have been loaded just for it.
    pub(super) fn plugin(&mut self, ty: Type) -> Option<String> {
        let plugin = self.design.classes_in(Role::Plugin).pop()?;
        if !self.design.is_subtype(Type::Class(plugin), ty) {
            return None;
        }
        Some(format!("(({}) plugins.instanceOfCopy(\"C{plugin}\"))", self.design.name(ty)))
    }

    pub(super) fn type_test(&mut self, object: &str) -> String {
        let class = Type::Class(self.pick(&self.design.classes_in(Role::Data)));
        let ty = Some(self.any_type()).filter(|ty| ty.is_reference()).unwrap_or(class);
        let name = self.design.name(ty);
        match self.random.u8(..5) {
            0 => format!("{name}.class.isInstance({object})"),
            1 => format!("((Object) {object}.getClass() == {name}.class)"),
            _ => format!("((Object) {object} instanceof {name})"),
        }
    }

    pub(super) fn identity_test(&mut self, depth: u32) -> Option<String> {
        let ty = Some(self.any_type()).filter(|ty| ty.is_reference())?;
        let other = if self.random.bool() { "null".into() } else { self.expression(ty, 0) };
        Some(format!("({} {} {other})", self.expression(ty, depth), self.pick(&["==", "!="])))
    }
}
