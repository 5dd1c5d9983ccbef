//! What the code at one place may use, and how often it runs.

use super::Generator;
use super::design::Role;
use super::types::Type;

/// About how many statements one loop or call may run, for each run of the method that it is in.
const MOST_WORK: u32 = 400;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Assignable,
    /// It never changes, so a lambda may capture it.
    Final,
    /// Only the statement that declares it changes it.
    ReadOnly,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub access: Access,
}

/// A loop's counter, which is usually in `0..limit`.
#[derive(Clone)]
pub struct Counter {
    pub name: String,
    pub limit: u32,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    pub counters: Vec<Counter>,
    pub class: Option<usize>,
    /// What a `return` gives, where there may be one.
    pub result: Option<Type>,
    /// How many of the design's methods may be called.
    pub callable_methods: usize,
    /// Whether the code must do without static fields and inputs, because it gives them their values.
    pub is_closed: bool,
    pub is_in_lambda: bool,
    pub is_in_loop: bool,
    /// Whether a class that has failed to initialize costs the program only a few statements here.
    pub expects_linkage_errors: bool,
    /// The product of the turns of the loops around.
    pub repeats: u32,
    /// About how many statements the method runs so far.
    pub cost: u32,
}

impl Scope {
    pub fn closed() -> Self {
        Self { is_closed: true, repeats: 1, ..Self::default() }
    }

    pub fn declare(&mut self, name: &str, ty: Type, access: Access) {
        self.variables.push(Variable { name: name.into(), ty, access });
    }

    pub fn can_afford(&self, cost: u32) -> bool {
        self.repeats * cost <= MOST_WORK
    }
}

impl Generator {
    /// Makes code whose declarations, and other changes to the scope, end with it.
    pub(super) fn nested<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let code = make(self);
        self.scope = Scope { cost: self.scope.cost, ..outer };
        code
    }

    pub(super) fn within<T>(&mut self, scope: Scope, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let code = make(self);
        self.scope = outer;
        code
    }

    pub(super) fn is_in(&self, role: Role) -> bool {
        self.scope.class.is_some_and(|class| self.design.classes[class].role == role)
    }

    pub(super) fn may_use_class(&self, class: usize) -> bool {
        self.design.classes[class].role != Role::Initializing || self.scope.expects_linkage_errors
    }
}
