//! Static initializers that run in cycles, make methods hot before they end, and fail.

use super::Generator;
use super::design::Role;
use super::scope::Scope;

impl Generator {
    fn methods_of_initializing_classes(&self) -> Vec<usize> {
        let is_initializing =
            |method: usize| self.design.classes[self.design.methods[method].holder].role == Role::Initializing;
        (0..self.scope.callable_methods).filter(|&method| is_initializing(method)).collect()
    }

    /// An initializer runs only once, so it may call any method.
    pub(super) fn static_initializer(&mut self, class: usize) -> String {
        let scope = Scope {
            class: Some(class),
            callable_methods: self.design.methods.len(),
            expects_linkage_errors: true,
            repeats: 1,
            ..Scope::default()
        };
        self.within(scope, |g| {
            let mut body = g.block(0);
            for method in g.methods_of_initializing_classes() {
                if !g.one_in(3) {
                    let (counter, turns) = (g.fresh_name("i"), g.pick(&[1, 20, 60, 60]));
                    let call = g.call_statement(method);
                    body += &format!("for (int {counter} = 0; {counter} < {turns}; {counter}++) {call}\n");
                }
            }
            let ending = match g.design.initializers_may_fail && g.random.bool() {
                true => format!("if (true) throw new {};\n", g.pick(&["Failure(0)", "LinkageError()"])),
                false => String::new(),
            };
            let name = g.fresh_name("e");
            format!("static {{\ntry {{\n{body}}} catch (Throwable {name}) {{\nsee({name});\n}}\n{ending}}}\n")
        })
    }

    /// Makes code that may use a class whose initializer fails, and goes on after it.
    pub(super) fn catching_linkage_errors(&mut self, make: impl FnOnce(&mut Self) -> String) -> String {
        let name = self.fresh_name("e");
        let body = self.nested(|g| {
            g.scope.expects_linkage_errors = true;
            make(g)
        });
        format!("try {{\n{body}\n}} catch (LinkageError {name}) {{\nsee({name});\n}}")
    }

    pub(super) fn use_of_initializing_class(&mut self) -> Option<String> {
        // Each use of a class that has failed throws, which is slow.
        if self.scope.repeats > 1 {
            return None;
        }
        let (design, class) = (self.design.clone(), self.pick(&self.design.classes_in(Role::Initializing)));
        let field = self.pick_from(design.fields.iter().filter(|field| field.holder == Some(class)))?;
        let method = self.pick_from(self.methods_of_initializing_classes());
        Some(self.catching_linkage_errors(|g| match (method, g.random.u8(..4)) {
            (Some(method), 0) => g.call_statement(method),
            (_, 1) => format!("see(new C{class}() != null);"),
            (_, 2) => g.block(0),
            _ => g.observation(format!("C{class}.{}", field.name), field.ty),
        }))
    }
}
