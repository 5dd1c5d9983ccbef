//! Expressions of any type, and the variables, fields and elements that they read and statements assign.

use super::Generator;
use super::design::{Field, FieldKind, Role};
use super::scope::Access;
use super::types::{BOOLEAN, Primitive, Type};

impl Generator {
    /// An expression whose operators are nested at most `depth` deep.
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> String {
        let Some(inner) = depth.checked_sub(1) else { return self.atom(ty) };
        match ty {
            BOOLEAN => self.condition(inner),
            Type::Primitive(primitive) => self.number(primitive, inner),
            _ => self.reference(ty, inner),
        }
    }

    fn atom(&mut self, ty: Type) -> String {
        let found = match self.random.u8(..12) {
            0 => None,
            1 => self.input(ty),
            2 | 3 => self.static_field(ty, false),
            _ => self.variable(ty).or_else(|| self.static_field(ty, false)),
        };
        found.unwrap_or_else(|| self.new_value(ty))
    }

    pub(super) fn new_value(&mut self, ty: Type) -> String {
        match ty {
            Type::Primitive(primitive) => self.literal(primitive),
            _ => self.new_reference(ty),
        }
    }

    pub(super) fn any_type(&mut self) -> Type {
        self.pick(&self.design.clone().types)
    }

    pub(super) fn widened(&self, code: String, ty: Type, wanted: Type) -> String {
        if ty == wanted { code } else { format!("(({}) {code})", self.design.name(wanted)) }
    }

    fn variable(&mut self, wanted: Type) -> Option<String> {
        let mut variables = self.scope.variables.clone();
        variables.retain(|variable| self.design.is_subtype(variable.ty, wanted));
        // Later ones are likelier, so that a value is used near where it is made.
        let index = self.random.choice(0..variables.len())?.max(self.random.usize(..variables.len()));
        let variable = variables.swap_remove(index);
        Some(self.widened(variable.name, variable.ty, wanted))
    }

    fn is_assignable(&self, field: &Field) -> bool {
        match field.kind {
            FieldKind::Plain | FieldKind::Volatile => true,
            FieldKind::Reassigned => field.holder == self.scope.class,
            FieldKind::Final | FieldKind::Lazy => false,
        }
    }

    fn static_field(&mut self, ty: Type, to_assign: bool) -> Option<String> {
        let design = self.design.clone();
        let is_usable = |field: &&Field| {
            let is_ready = !self.scope.is_closed && field.holder.is_none_or(|holder| self.may_use_class(holder));
            field.is_static && field.ty == ty && is_ready && (!to_assign || self.is_assignable(field))
        };
        let fields: Vec<_> = design.fields.iter().filter(is_usable).collect();
        self.pick_from(fields).map(qualified_name)
    }

    fn instance_field(&mut self, ty: Type, depth: u32, to_assign: bool) -> Option<String> {
        let design = self.design.clone();
        let is_usable =
            |field: &&Field| !field.is_static && field.ty == ty && (!to_assign || self.is_assignable(field));
        let fields: Vec<_> = design.fields.iter().filter(is_usable).collect();
        let field = self.pick_from(fields)?;
        Some(format!("{}.{}", self.expression(Type::Class(field.holder?), depth), selector(field)))
    }

    pub(super) fn read_heap(&mut self, ty: Type, depth: u32) -> Option<String> {
        if self.random.bool() { self.instance_field(ty, depth, false) } else { self.element_of_type(ty, depth) }
    }

    pub(super) fn assignable(&mut self, ty: Type) -> Option<String> {
        match self.random.u8(..6) {
            0 => self.static_field(ty, true),
            1 | 2 => self.instance_field(ty, 0, true),
            3 => self.element_of_type(ty, 0),
            _ => {
                let variables = self.scope.variables.clone().into_iter();
                let assignable =
                    variables.filter(|variable| variable.ty == ty && variable.access == Access::Assignable);
                self.pick_from(assignable).map(|variable| variable.name)
            }
        }
    }

    /// Reads or assigns a static field of the current class or a superclass.
    pub(super) fn use_own_static(&mut self) -> Option<String> {
        let (design, class) = (self.design.clone(), self.scope.class?);
        let is_own = |field: &&Field| field.is_static && field.holder.is_some_and(|own| design.is_subclass(class, own));
        let field = self.pick_from(design.fields.iter().filter(is_own))?;
        if self.is_assignable(field) && !self.is_in(Role::Plugin) && self.random.bool() {
            return Some(format!("{} = {};", qualified_name(field), self.expression(field.ty, 1)));
        }
        Some(self.observation(qualified_name(field), field.ty))
    }

    /// A primitive that depends on the value of `code`. It does not make an object escape.
    pub(super) fn measure(&mut self, code: String, ty: Type) -> (String, Primitive) {
        let design = self.design.clone();
        match ty {
            Type::Primitive(primitive) => (code, primitive),
            Type::Boxed(primitive) => (format!("{code}.{}Value()", primitive.name()), primitive),
            Type::String => {
                (format!("{code}.{}", self.pick(&["length()", "hashCode()", "indexOf('1')"])), Primitive::Int)
            }
            Type::Array(_) if self.one_in(8) => (format!("{code}.length"), Primitive::Int),
            Type::Array(array) => {
                let element = format!("{code}[{}]", self.index(array));
                self.measure(element, design.arrays[array].element)
            }
            Type::Class(class) => {
                let fields = design.instance_fields(class).filter(|field| field.kind != FieldKind::Lazy);
                let field = self.pick_from(fields).expect("every class has a plain field");
                self.measure(format!("{code}.{}", field.name), field.ty)
            }
            Type::Function | Type::Object => (self.type_test(&code), Primitive::Boolean),
        }
    }

    /// A statement that adds the value of `code`, or a part of it, to the program's result.
    pub(super) fn observation(&mut self, code: String, ty: Type) -> String {
        if ty.is_reference() && self.one_in(4) {
            return format!("see((Object) {code});");
        }
        format!("see({});", self.measure(code, ty).0)
    }
}

pub fn qualified_name(field: &Field) -> String {
    field.holder.map_or(field.name.clone(), |holder| format!("C{holder}.{}", field.name))
}

/// A lazy field is read through the method that makes its value.
fn selector(field: &Field) -> String {
    if field.kind == FieldKind::Lazy { format!("{}()", field.name) } else { field.name.clone() }
}
