//! Calls of the program's methods and functions.

use super::Generator;
use super::design::{Method, Role};
use super::features::Feature;
use super::types::{INT, Type};

/// About how many statements a lambda runs.
const FUNCTION_COST: u32 = 5;

impl Generator {
    /// Lambdas call only the first few methods, and those call no lambdas, so nothing recurses.
    pub(super) const METHODS_FOR_LAMBDAS: usize = 1;

    fn may_call(&self, method: usize) -> bool {
        self.may_use_class(self.design.methods[method].holder) && self.scope.can_afford(self.method_costs[method])
    }

    pub(super) fn callable_methods(&self) -> Vec<usize> {
        (0..self.scope.callable_methods).filter(|&method| self.may_call(method)).collect()
    }

    pub(super) fn call_giving(&mut self, ty: Type, depth: u32) -> Option<String> {
        let mut methods = self.callable_methods();
        methods.retain(|&method| self.design.methods[method].result == ty);
        let method = self.pick_from(methods)?;
        Some(self.call(method, depth))
    }

    pub(super) fn call_statement(&mut self, method: usize) -> String {
        let call = self.call(method, 1);
        self.observation(call, self.design.methods[method].result)
    }

    /// A statement that calls one of the instance methods of a variable.
    pub(super) fn call_on(&mut self, receiver: &str, class: usize) -> Option<String> {
        let (design, mut methods) = (self.design.clone(), self.callable_methods());
        methods.retain(|&it| !design.methods[it].is_static && design.is_subclass(class, design.methods[it].holder));
        let index = self.pick_from(methods)?;
        let call = format!("{receiver}.{}({})", design.methods[index].name, self.arguments(index, 0).join(", "));
        Some(self.observation(call, design.methods[index].result))
    }

    /// The arguments of a call, which this counts.
    fn arguments(&mut self, method: usize, depth: u32) -> Vec<String> {
        self.call_counts[method] += 1;
        self.scope.cost += self.scope.repeats * self.method_costs[method];
        self.design.clone().methods[method].parameters.iter().map(|&ty| self.expression(ty, depth)).collect()
    }

    fn call(&mut self, index: usize, depth: u32) -> String {
        let design = self.design.clone();
        let method @ Method { name, holder, .. } = &design.methods[index];
        let arguments = self.arguments(index, depth);
        // JDK 17's handles go on calling into a class that has failed to initialize, and what then happens is unspecified.
        let may_fail = design.initializers_may_fail && design.classes[*holder].role == Role::Initializing;
        if !may_fail && self.random.u32(..6) < self.features.weight(Feature::MethodHandles) {
            return self.call_through_handle(method, arguments);
        }
        let target = if method.is_static { format!("C{holder}") } else { self.expression(Type::Class(*holder), depth) };
        format!("{target}.{name}({})", arguments.join(", "))
    }

    pub(super) fn function_call(&mut self, depth: u32) -> Option<String> {
        let could_recurse = self.scope.is_in_lambda || self.scope.callable_methods < Self::METHODS_FOR_LAMBDAS;
        if could_recurse || !self.scope.can_afford(FUNCTION_COST) {
            return None;
        }
        self.scope.cost += self.scope.repeats * FUNCTION_COST;
        Some(format!("{}.apply({})", self.expression(Type::Function, depth), self.expression(INT, depth)))
    }
}
