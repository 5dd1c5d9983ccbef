//! The outer class, a subclass of `java/Program.java`, with the methods that the driver calls.

use super::Generator;
use super::design::{FieldKind, Role};
use super::scope::{Access, Scope};
use super::types::{INT, LONG};

const ENTRIES: usize = 3;

impl Generator {
    pub(super) fn program(mut self, name: &str) -> String {
        let design = self.design.clone();
        let classes = self.classes();
        self.call_counts.fill(0);
        let entries: String = (0..ENTRIES).map(|entry| self.entry(entry)).collect();
        let calls: String = (0..ENTRIES).map(|entry| format!("case {entry} -> entry{entry}(a, b, c);\n")).collect();
        let (mut fields, mut resets) = (String::new(), String::new());
        for field in design.fields.iter().filter(|field| field.holder.is_none()) {
            fields += &self.field(field);
            if field.kind != FieldKind::Final {
                resets += &format!("{} = {};\n", field.name, self.within(Scope::closed(), |g| g.new_value(field.ty)));
            }
        }
        let (inputs, members) = (&self.inputs, &self.declarations);
        let (oddities, declarations, assignments) = (inputs.oddity_count(), &inputs.declarations, &inputs.assignments);
        format!(
            "import java.lang.invoke.*;\nimport java.nio.*;\nimport java.util.*;\n\
             public class {name} extends Program {{\n\
             public static final int SETTING = setting;\npublic static final boolean IS_SET = SETTING != 0;\n{fields}{declarations}{members}{classes}{entries}\
             public {name}() {{ super({ENTRIES}, {oddities}, MethodHandles.lookup()); }}\n\
             public void reset() {{\n{resets}}}\n\
             public void vary() {{\n{assignments}}}\n\
             public void enter(int entry, int a, int b, long c) throws Throwable {{\nswitch (entry) {{\n{calls}}}\n}}\n\
             }}\n"
        )
    }

    /// Between them the entries call every method, most of them from several places and with different arguments.
    fn entry(&mut self, entry: usize) -> String {
        let design = self.design.clone();
        self.scope = Scope { callable_methods: design.methods.len(), repeats: 1, ..Scope::default() };
        self.scope.declare("a", INT, Access::Final);
        self.scope.declare("b", INT, Access::Assignable);
        self.scope.declare("c", LONG, Access::Assignable);
        let mut body = self.statements(2, 2);
        for (index, method) in design.methods.iter().enumerate() {
            let is_last_chance = entry == ENTRIES - 1 && self.call_counts[index] == 0;
            if is_last_chance || self.one_in(2) {
                body += &match design.classes[method.holder].role {
                    Role::Initializing => self.catching_linkage_errors(|g| g.call_statement(index)),
                    _ => self.call_statement(index),
                };
                body += "\n";
            }
        }
        let count = self.random.u32(..3);
        body += &(self.statements(count, 1) + &self.observations(1));
        format!("static void entry{entry}(int a, int b, long c) throws Throwable {{\n{body}}}\n")
    }
}
