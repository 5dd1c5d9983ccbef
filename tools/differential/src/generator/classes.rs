//! The text of the design's classes and their members.

use super::Generator;
use super::design::{Class, Field, FieldKind, Method, Role};
use super::features::Feature;
use super::scope::{Access, Scope};
use super::types::{INT, Type};

impl Generator {
    /// Every class of the design. All is public, since a plugin's copies belong to other loaders.
    pub(super) fn classes(&mut self) -> String {
        let design = self.design.clone();
        let mut methods = vec![String::new(); design.classes.len()];
        for method in &design.methods {
            let mut cost = 0;
            for &class in [method.holder].iter().chain(&method.overriders) {
                methods[class] += &self.method(method, class);
                cost = cost.max(self.scope.cost);
            }
            self.method_costs.push(cost);
        }
        methods.iter().enumerate().map(|(class, methods)| self.class(class, methods)).collect()
    }

    fn method(&mut self, method: &Method, class: usize) -> String {
        self.scope = Scope {
            class: Some(class),
            result: Some(method.result),
            callable_methods: self.method_costs.len(),
            expects_linkage_errors: self.design.classes[class].role == Role::Initializing,
            repeats: 1,
            ..Scope::default()
        };
        if !method.is_static {
            self.scope.declare("this", Type::Class(class), Access::Final);
        }
        let mut parameters = Vec::new();
        for &ty in &method.parameters {
            let (name, access) = (self.fresh_name("p"), self.pick(&[Access::Assignable, Access::Final]));
            self.scope.declare(&name, ty, access);
            parameters.push(format!("{} {name}", self.design.name(ty)));
        }
        let modifier = match method.is_static {
            true => "static ",
            false if method.overriders.is_empty() && self.random.bool() => "final ",
            false => "",
        };
        let lock = if self.features.has(Feature::Locks) && self.one_in(4) { "synchronized " } else { "" };
        let (count, first) = (self.random.u32(1..4), self.scope.variables.len());
        let body = self.statements(count, 1) + &self.observations(first);
        let (result, value) = (self.design.name(method.result), self.expression(method.result, 2));
        let signature = format!("{result} {}({})", method.name, parameters.join(", "));
        let change = match self.edited_class == Some(class) {
            true => "see(1);",
            false if self.method_costs.len() % 3 == 1 => "if (IS_SET) see(SETTING);",
            false => "",
        };
        format!("public {modifier}{lock}{signature} throws Throwable {{{change}\n{body}return {value};\n}}\n")
    }

    pub(super) fn field(&mut self, field: &Field) -> String {
        let modifier = match field.kind {
            FieldKind::Lazy => return self.lazy_field_members(field),
            FieldKind::Final => "final ",
            FieldKind::Volatile => "volatile ",
            FieldKind::Plain | FieldKind::Reassigned => "",
        };
        let (value, ty) = (self.within(Scope::closed(), |g| g.new_value(field.ty)), self.design.name(field.ty));
        format!("public {}{modifier}{ty} {} = {value};\n", if field.is_static { "static " } else { "" }, field.name)
    }

    fn class(&mut self, class: usize, methods: &str) -> String {
        let design = self.design.clone();
        let Class { role, parent, is_function } = design.classes[class];
        let fields: Vec<_> = design.fields.iter().filter(|field| field.holder == Some(class)).collect();
        let mut members: String = fields.iter().map(|field| self.field(field)).collect();
        let mut interfaces = vec!["Cloneable"];
        match role {
            Role::Data => members += &self.constructors(class, &fields),
            Role::Plugin => {
                interfaces.push("Plugins.Plugin");
                members += &format!("public Object another() {{ return new C{class}(); }}\n");
            }
            Role::Initializing => members += &self.static_initializer(class),
        }
        if is_function {
            interfaces.push("Function");
            members += &self.function_method(class);
        }
        let parent = parent.map_or("Object".into(), |parent| format!("C{parent}"));
        let interfaces = interfaces.join(", ");
        format!("public static class C{class} extends {parent} implements {interfaces} {{\n{members}{methods}}}\n")
    }

    /// The two constructors, and the method that clones.
    fn constructors(&mut self, class: usize, fields: &[&Field]) -> String {
        let lazy_fields = fields.iter().filter(|field| field.kind == FieldKind::Lazy);
        let filling: String = lazy_fields.map(|field| self.lazy_field_filling(field)).collect();
        let (first, copy) = match self.design.classes[class].parent {
            Some(_) => ("super(count);\n", ""),
            None => ("", "public Object copy() throws Throwable { return clone(); }\n"),
        };
        let number = &fields[0].name;
        format!("public C{class}() {{}}\npublic C{class}(int count) {{\n{first}{number} = count;\n{filling}}}\n{copy}")
    }

    fn function_method(&mut self, class: usize) -> String {
        let mut scope = Scope { class: Some(class), is_in_lambda: true, repeats: 1, ..Scope::default() };
        scope.declare("this", Type::Class(class), Access::Final);
        scope.declare("x", INT, Access::Final);
        format!(
            "public int apply(int x) throws Throwable {{\nreturn {};\n}}\n",
            self.within(scope, |g| g.expression(INT, 2))
        )
    }
}
