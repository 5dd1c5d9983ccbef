//! Fields that are null until they are first needed.
//!
//! Beside such a field `f` lie the bounds `fStart` and `fEnd` of the part that is in use. Code relies on those, as a
//! collection does, to know that the field is set, so its safety does not show in any test of the field itself.

use super::Generator;
use super::design::{Field, FieldKind};
use super::scope::{Access, Scope};
use super::types::Type;

impl Generator {
    /// The most that the field's end reaches.
    fn capacity(&self, field: &Field) -> u32 {
        if let Type::Array(array) = field.ty { self.design.arrays[array].length.min(20) } else { 8 }
    }

    /// Declares the field, its bounds, the method that makes its value, and one that goes through the part in use.
    pub(super) fn lazy_field_members(&mut self, field: &Field) -> String {
        let (name, ty) = (&field.name, self.design.name(field.ty));
        let value = self.within(Scope { class: field.holder, ..Scope::closed() }, |g| g.new_value(field.ty));
        let walk = self.within(Scope { class: field.holder, ..Scope::closed() }, |g| {
            g.lazy_field_loop(name, g.capacity(field), |g| g.observation(name.clone(), field.ty) + "\n")
        });
        format!(
            "public {ty} {name};\npublic int {name}Start, {name}End;\n\
             public {ty} {name}() {{\nif ({name} == null) {name} = {value};\nreturn {name};\n}}\n\
             public void {name}Walk() {{\n{walk}\n}}\n"
        )
    }

    /// What the constructor that takes `count` does for the field. Another object would fill its own fields in turn.
    pub(super) fn lazy_field_filling(&self, field: &Field) -> String {
        let name = &field.name;
        match field.ty {
            Type::Class(_) | Type::Object | Type::Function => String::new(),
            Type::Array(array) if self.design.arrays[array].element.is_reference() => String::new(),
            _ => format!("{name}();\n{name}End = {} - (count & 1);\n", self.capacity(field)),
        }
    }

    pub(super) fn lazy_field_statement(&mut self, depth: u32) -> Option<String> {
        let design = self.design.clone();
        let field = self.pick_from(design.fields.iter().filter(|field| field.kind == FieldKind::Lazy))?;
        let (owner, class, capacity) = (self.fresh_name("v"), Type::Class(field.holder?), self.capacity(field));
        if !self.scope.can_afford(2 * capacity) {
            return None;
        }
        let is_own = self.scope.variables.iter().any(|own| own.name == "this" && design.is_subtype(own.ty, class));
        let object = if is_own && !self.one_in(4) { "this".into() } else { self.expression(class, 1) };
        let place = format!("{owner}.{}", field.name);
        let code = match self.random.u8(..12) {
            0 => format!("if ({}) {{ {place} = null; {place}Start = {place}End = 0; }}", self.condition(0)),
            1 => format!("if ({place}Start < {place}End && {}) {place}Start++;", self.condition(0)),
            2..5 => format!("{place}();\nif ({place}End < {capacity}) {place}End++;"),
            5 => {
                let test = self.pick(&[" != null", "End > 0"]);
                format!("if ({place}{test}) {{\n{}}}", self.use_lazy_value(&place, field.ty, depth))
            }
            // The callers of one method give it old and new objects, full and empty ones.
            6..9 => {
                let name = design.name(class);
                let receivers = [owner.clone(), format!("new {name}()"), format!("new {name}(noise)")];
                [(); 2].map(|()| format!("{}.{}Walk();", self.pick(&receivers), field.name)).join("\n")
            }
            _ => self.lazy_field_loop(&place, capacity, |g| g.use_lazy_value(&place, field.ty, depth)),
        };
        Some(format!("{} {owner} = {object};\n{code}", design.name(class)))
    }

    fn lazy_field_loop(&mut self, place: &str, capacity: u32, body: impl FnOnce(&mut Self) -> String) -> String {
        let counter = self.fresh_name("i");
        let header = match self.random.u8(..4) {
            0 => format!("int {counter} = {place}End - 1; {counter} >= {place}Start; {counter}--"),
            1 => format!("int {counter} = 0; {counter} < {place}End; {counter}++"),
            _ => format!("int {counter} = {place}Start; {counter} < {place}End; {counter}++"),
        };
        format!("for ({header}) {{\n{}}}", self.loop_body(&counter, capacity, body))
    }

    fn use_lazy_value(&mut self, place: &str, ty: Type, depth: u32) -> String {
        self.nested(|g| {
            let first = g.observation(place.into(), ty);
            g.scope.declare(place, ty, Access::ReadOnly);
            format!("{first}\n{}", if g.random.bool() { g.block(depth) } else { String::new() })
        })
    }
}
