//! Blocks and the statements in them.

use super::design::Role;
use super::features::Feature::*;
use super::scope::Access;
use super::types::{BOOLEAN, INT, Type};
use super::{Generator, Rule};

/// Each takes how deep blocks may still nest.
const STATEMENTS: &[Rule<u32>] = &[
    (7, Basic, |g, _| {
        let ty = g.any_type();
        let value = g.expression(ty, 2);
        Some(g.declaration(ty, &value))
    }),
    (10, Basic, |g, _| {
        let ty = g.any_type();
        let place = g.assignable(ty)?;
        Some(g.assignment_to(&place, ty))
    }),
    (3, Basic, |g, _| Some(g.element_store())),
    (4, Basic, |g, _| {
        let method = g.pick_from(g.callable_methods())?;
        Some(g.call_statement(method))
    }),
    (4, Basic, |g, depth| g.branch(depth.checked_sub(1)?)),
    (1, Basic, |g, depth| g.switch(depth.checked_sub(1)?)),
    (5, Basic, |g, depth| g.general_loop(depth.checked_sub(1)?)),
    (2, Basic, |g, _| g.jump()),
    (3, Copies, |g, _| Some(g.bulk_operation())),
    (2, EdgeLoops, |g, _| g.edge_loop()),
    (2, Exceptions, |g, depth| g.try_statement(depth.checked_sub(1)?)),
    (1, Exceptions, |g, _| Some(format!("if ({}) throw new Failure({});", g.rare_condition()?, g.expression(INT, 1)))),
    (1, Initializers, |g, _| g.use_of_initializing_class()),
    (6, Initializers, |g, _| if g.is_in(Role::Initializing) { g.use_own_static() } else { None }),
    (4, LazyFields, |g, depth| g.lazy_field_statement(depth.saturating_sub(1))),
    (2, Locks, |g, depth| g.synchronized(depth.checked_sub(1)?)),
    (2, OldClasses, |g, _| g.use_own_static()),
    (2, Plugins, |g, _| {
        let ty = g.any_type();
        let value = g.plugin(ty)?;
        Some(g.declaration(ty, &value))
    }),
    (2, Plugins, |_, _| Some("plugins.collect();".into())),
    (4, Plugins, |g, _| g.use_around_collection()),
    (1, TypeTests, |g, _| g.class_observation()),
    (2, Plugins, |g, _| g.class_observation()),
    (3, VarHandles, |g, _| g.variable_handle_access()),
    (2, VectorLoops, |g, _| g.vector_loop()),
    (4, VectorLoops, |g, _| g.long_vector_loop()),
];

impl Generator {
    pub(super) fn statements(&mut self, count: u32, depth: u32) -> String {
        self.scope.cost += count * self.scope.repeats;
        (0..count).map(|_| self.apply(STATEMENTS, depth) + "\n").collect()
    }

    /// Observes most of the variables from the one at `first` on. The others die early.
    pub(super) fn observations(&mut self, first: usize) -> String {
        let mut code = String::new();
        let variables = self.scope.variables[first..].to_vec();
        for variable in variables {
            if !self.one_in(if variable.ty.is_reference() { 2 } else { 8 }) {
                code += &(self.observation(variable.name, variable.ty) + "\n");
            }
        }
        code
    }

    pub(super) fn block(&mut self, depth: u32) -> String {
        let (count, first) = (self.random.u32(1..3), self.scope.variables.len());
        self.nested(|g| g.statements(count, depth) + &g.observations(first))
    }

    fn declaration(&mut self, ty: Type, value: &str) -> String {
        let (name, access) =
            (self.fresh_name("v"), self.pick(&[Access::Assignable, Access::Assignable, Access::Final]));
        self.scope.declare(&name, ty, access);
        format!("{} {name} = {value};", self.design.name(ty))
    }

    pub(super) fn assignment_to(&mut self, place: &str, ty: Type) -> String {
        let operator = match ty {
            Type::Primitive(primitive) if self.random.bool() => self.pick(primitive.operators()),
            _ => "",
        };
        format!("{place} {operator}= {};", self.expression(ty, 2))
    }

    fn branch(&mut self, depth: u32) -> Option<String> {
        let code = format!("if ({}) {{\n{}}}", self.condition(1), self.block(depth));
        Some(if self.random.bool() { format!("{code} else {{\n{}}}", self.block(depth)) } else { code })
    }

    fn switch(&mut self, depth: u32) -> Option<String> {
        let (stride, count) = (self.pick(&[1, 1, 9]), self.random.u32(2..5));
        let mut code = format!("switch ({} % {}) {{\n", self.expression(INT, 1), count * stride + 1);
        for key in 0..count {
            let statement = self.nested(|g| g.statements(1, depth));
            code += &format!("case {}: {{\n{statement}}}{}\n", key * stride, self.pick(&[" break;", " break;", ""]));
        }
        Some(code + "}")
    }

    /// A condition that seldom holds, or never while the inputs are usual.
    fn rare_condition(&mut self) -> Option<String> {
        if self.random.bool() {
            return Some(format!("({} + noise) % 13 == 0", self.expression(INT, 1)));
        }
        Some(format!("{} && {}", self.input_among(BOOLEAN, "false", "true")?, self.condition(0)))
    }

    fn jump(&mut self) -> Option<String> {
        if self.scope.is_in_loop && !self.one_in(4) {
            return Some(format!("if ({}) {};", self.condition(1), self.pick(&["break", "continue"])));
        }
        let result = self.scope.result?;
        Some(format!("if ({}) return {};", self.rare_condition()?, self.expression(result, 1)))
    }

    fn try_statement(&mut self, depth: u32) -> Option<String> {
        let body = self.block(depth);
        if self.one_in(3) {
            return Some(format!("try {{\n{body}}} finally {{\n{}}}", self.block(0)));
        }
        let class = self.pick(&["RuntimeException", "Failure", "IndexOutOfBoundsException", "NullPointerException"]);
        let name = self.fresh_name("e");
        Some(format!("try {{\n{body}}} catch ({class} {name}) {{\nsee({name});\n{}}}", self.block(0)))
    }

    fn synchronized(&mut self, depth: u32) -> Option<String> {
        let class = self.pick(&self.design.classes_in(Role::Data));
        let (lock, object) = (self.fresh_name("v"), self.expression(Type::Class(class), 1));
        let check = if self.one_in(3) { format!("\nsee(Thread.holdsLock({lock}));") } else { String::new() };
        self.scope.declare(&lock, Type::Class(class), Access::Final);
        Some(format!("C{class} {lock} = {object};\nsynchronized ({lock}) {{\n{}}}{check}", self.block(depth)))
    }

    /// Uses an object before a collection and once after it. Only that last use keeps the object and its class alive.
    fn use_around_collection(&mut self) -> Option<String> {
        let plugin = self.design.classes_in(Role::Plugin).pop()?;
        let class = self.design.classes[plugin].parent?;
        let (name, ty) = (self.fresh_name("v"), Type::Class(class));
        let object = self.plugin(ty)?;
        let call = if self.one_in(4) { None } else { self.call_on(&name, class) };
        let before = call.unwrap_or_else(|| format!("see({});", self.type_test(&name)));
        let after = match self.random.u8(..4) {
            0 => self.observation(name.clone(), ty),
            1 => format!("see({});", self.type_test(&name)),
            _ => format!("see({name}.getClass());"),
        };
        Some(format!("C{class} {name} = {object};\n{before}\nplugins.collect();\n{after}"))
    }

    fn class_observation(&mut self) -> Option<String> {
        let variables = self.scope.variables.iter().filter(|variable| variable.ty.is_reference());
        let latest: Vec<_> = variables.rev().take(2).map(|variable| variable.name.clone()).collect();
        Some(format!("see({}.getClass());", self.pick_from(latest)?))
    }
}
