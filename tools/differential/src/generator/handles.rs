//! Calls through method handles, and accesses through variable handles.

use super::Generator;
use super::design::{FieldKind, Method};
use super::types::{BOOLEAN, INT, LONG, Primitive, Type};

impl Generator {
    /// A static field that holds a handle. The compiler knows the handle only if the field is final.
    fn declare_handle(&mut self, class: &str, value: &str) -> String {
        let (name, modifier) = (self.fresh_name("h"), self.pick(&["final ", "final ", ""]));
        self.declarations += &format!(
            "public static {modifier}{class} {name};\n\
             static {{ try {{ {name} = {value}; }} catch (Exception e) {{ throw new AssertionError(e); }} }}\n"
        );
        name
    }

    fn class_literal(&self, ty: Type) -> String {
        self.design.name(ty) + ".class"
    }

    /// Often an input, which is null at times.
    fn handle_receiver(&mut self, ty: Type) -> String {
        let input = if self.random.bool() { self.input(ty) } else { None };
        input.unwrap_or_else(|| self.expression(ty, 0))
    }

    pub(super) fn call_through_handle(&mut self, method: &Method, mut arguments: Vec<String>) -> String {
        let types: Vec<_> =
            [method.result].iter().chain(&method.parameters).map(|&ty| self.class_literal(ty)).collect();
        let mut value = format!(
            "MethodHandles.lookup().{}(C{}.class, \"{}\", MethodType.methodType({}))",
            if method.is_static { "findStatic" } else { "findVirtual" },
            method.holder,
            method.name,
            types.join(", ")
        );
        if self.one_in(4) {
            value = format!("Adapters.{}({value})", self.pick(&["boxing", "guarded", "padded", "throughCallSite"]));
        }
        let mut handle = self.declare_handle("MethodHandle", &value);
        if !method.is_static {
            let receiver = self.handle_receiver(Type::Class(method.holder));
            if self.one_in(3) { handle += &format!(".bindTo({receiver})") } else { arguments.insert(0, receiver) }
        }
        let invoke = self.pick(&["invokeExact", "invokeExact", "invoke"]);
        format!("(({}) {handle}.{invoke}({}))", self.design.name(method.result), arguments.join(", "))
    }

    /// A variable handle, its coordinates, and its variable's type.
    fn variable_handle(&mut self) -> Option<(String, Vec<String>, Type)> {
        let design = self.design.clone();
        if self.random.bool() {
            let array = self.any_array_type();
            let value = format!("MethodHandles.arrayElementVarHandle({})", self.class_literal(Type::Array(array)));
            let coordinates = vec![self.handle_receiver(Type::Array(array)), self.index(array)];
            return Some((value, coordinates, design.arrays[array].element));
        }
        let fields = design.fields.iter().filter(|field| matches!(field.kind, FieldKind::Plain | FieldKind::Volatile));
        let field = self.pick_from(fields.filter(|field| !field.is_static || field.holder.is_none()))?;
        let (name, ty) = (&field.name, self.class_literal(field.ty));
        let (finder, holder, coordinates) = match field.holder {
            Some(class) => ("findVarHandle", format!("C{class}.class"), vec![self.handle_receiver(Type::Class(class))]),
            None => ("findStaticVarHandle", "MethodHandles.lookup().lookupClass()".into(), Vec::new()),
        };
        Some((format!("MethodHandles.lookup().{finder}({holder}, \"{name}\", {ty})"), coordinates, field.ty))
    }

    pub(super) fn variable_handle_access(&mut self) -> Option<String> {
        let (value, mut arguments, ty) = self.variable_handle()?;
        // Each mode comes with its number of operands and its result.
        let mut modes = vec![("getAndSet", 1, Some(ty))];
        modes.extend(["get", "getVolatile", "getAcquire", "getOpaque"].map(|mode| (mode, 0, Some(ty))));
        modes.extend(["set", "setVolatile", "setRelease", "setOpaque"].map(|mode| (mode, 1, None)));
        // These compare bits, and those of a NaN are not specified.
        if !matches!(ty, Type::Primitive(Primitive::Float | Primitive::Double)) {
            modes.extend([("compareAndSet", 2, Some(BOOLEAN)), ("compareAndExchange", 2, Some(ty))].repeat(2));
        }
        if [INT, LONG, Type::Primitive(Primitive::Byte), Type::Primitive(Primitive::Short)].contains(&ty) {
            modes.extend(["getAndAdd", "getAndAdd", "getAndBitwiseXor"].map(|mode| (mode, 1, Some(ty))));
        }
        let (handle, (mode, operands, result)) = (self.declare_handle("VarHandle", &value), self.pick(&modes));
        arguments.extend((0..operands).map(|_| self.expression(ty, 0)));
        let access = format!("{handle}.{mode}({})", arguments.join(", "));
        Some(match result {
            Some(result) => self.observation(format!("(({}) {access})", self.design.name(result)), result),
            None => access + ";",
        })
    }
}
