//! What a program declares: its classes, fields and methods, without their code.

use fastrand::Rng;

use super::features::{Feature, Features};
use super::types::{ArrayType, INT, LONG, Primitive, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Its instances are the program's data.
    Data,
    /// A subclass that is loaded again and again, and dropped. No variable has its type.
    Plugin,
    /// It has only static members, and an initializer that runs any code and may fail.
    Initializing,
}

pub struct Class {
    pub role: Role,
    pub parent: Option<usize>,
    pub is_function: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FieldKind {
    Plain,
    Volatile,
    Final,
    /// Null until it is first needed.
    Lazy,
    /// A static field that the loader makes final, and that its own class assigns as old class files may.
    Reassigned,
}

pub struct Field {
    pub name: String,
    /// `None` stands for the program's outer class.
    pub holder: Option<usize>,
    pub is_static: bool,
    pub kind: FieldKind,
    pub ty: Type,
}

/// A method calls only those before it.
pub struct Method {
    pub name: String,
    pub holder: usize,
    pub is_static: bool,
    /// The subclasses that override it.
    pub overriders: Vec<usize>,
    pub parameters: Vec<Type>,
    pub result: Type,
}

#[derive(Default)]
pub struct Design {
    pub classes: Vec<Class>,
    pub arrays: Vec<ArrayType>,
    /// The types that variables have. They are few, so that values meet.
    pub types: Vec<Type>,
    pub fields: Vec<Field>,
    pub methods: Vec<Method>,
    pub initializers_may_fail: bool,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

impl Design {
    pub fn new(random: &mut Rng, features: &Features) -> Self {
        let mut design = Self::default();
        design.add_classes(random, features);
        design.add_types(random, features);
        design.add_fields(random, features);
        design.add_methods(random);
        design
    }

    fn add_classes(&mut self, random: &mut Rng, features: &Features) {
        let data_count = random.usize(1..5);
        for index in 0..data_count {
            let parent = (index > 0 && random.u8(..4) > 0).then(|| random.usize(..index));
            let is_function = features.has(Feature::Lambdas) && random.u8(..3) == 0;
            self.classes.push(Class { role: Role::Data, parent, is_function });
        }
        if features.has(Feature::Plugins) {
            let parent = Some(random.usize(..data_count));
            self.classes.push(Class { role: Role::Plugin, parent, is_function: false });
        }
        if features.has(Feature::Initializers) {
            let first = self.classes.len();
            self.initializers_may_fail = random.u8(..4) > 0;
            for index in first..first + random.usize(2..4) {
                let parent = (index > first && random.u8(..5) > 0).then(|| random.usize(first..index));
                self.classes.push(Class { role: Role::Initializing, parent, is_function: false });
            }
        }
    }

    fn add_types(&mut self, random: &mut Rng, features: &Features) {
        self.types = vec![INT, INT, LONG, Type::Primitive(pick(random, &Primitive::ALL)), Type::Class(0)];
        self.types.extend(self.classes_in(Role::Data).into_iter().skip(1).filter(|_| random.bool()).map(Type::Class));
        self.types.extend(features.has(Feature::Lambdas).then_some(Type::Function));
        self.types.extend(features.has(Feature::TypeTests).then_some(Type::Object));
        let boxed = Type::Boxed(pick(random, &Primitive::ALL));
        self.types
            .push(pick(random, &[Type::Boxed(Primitive::Int), Type::Boxed(Primitive::Long), boxed, Type::String]));
        for index in 0..random.usize(2..5) {
            let element = match random.u8(..5) {
                0 if index > 0 => pick(random, &self.types),
                _ => Type::Primitive(pick(random, &Primitive::ALL)),
            };
            let is_long = !element.is_reference() && (index == 0 || random.u8(..3) == 0);
            let most = if element.is_reference() { 4 } else { 10 };
            let length = if is_long { random.u32(64..73) } else { random.u32(1..=most) };
            self.arrays.push(ArrayType { element, length });
            self.types.push(Type::Array(index));
        }
    }

    fn add_field(&mut self, holder: Option<usize>, is_static: bool, kind: FieldKind, ty: Type) {
        let prefix = match kind {
            FieldKind::Reassigned => "reassigned",
            _ if is_static => "s",
            _ => "f",
        };
        self.fields.push(Field { name: format!("{prefix}{}", self.fields.len()), holder, is_static, kind, ty });
    }

    fn add_fields(&mut self, random: &mut Rng, features: &Features) {
        use FieldKind::*;
        for ty in self.types.clone() {
            self.add_field(None, true, pick(random, &[Plain, Plain, Final]), ty);
        }
        for class in self.classes_in(Role::Data) {
            self.add_field(Some(class), false, Plain, INT);
            for _ in 0..random.u8(..3) {
                let ty = pick(random, &self.types);
                // A constructor that made objects of the program's classes might never end.
                let kind = if self.holds_objects(ty) { Lazy } else { pick(random, &[Plain, Plain, Final, Volatile]) };
                self.add_field(Some(class), false, kind, ty);
            }
            if features.has(Feature::LazyFields) && (class == 0 || random.bool()) {
                let references: Vec<_> = self.types.iter().copied().filter(|ty| ty.is_reference()).collect();
                self.add_field(Some(class), false, Lazy, pick(random, &references));
            }
            if features.has(Feature::OldClasses) {
                let ty = Some(pick(random, &self.types)).filter(|&ty| !self.holds_objects(ty));
                self.add_field(Some(class), true, Reassigned, ty.unwrap_or(INT));
            }
        }
        for class in self.classes_in(Role::Initializing) {
            self.add_field(Some(class), true, Plain, INT);
            self.add_field(Some(class), true, pick(random, &[Plain, Final]), pick(random, &self.types));
        }
    }

    fn add_methods(&mut self, random: &mut Rng) {
        let data = self.classes_in(Role::Data);
        let mut holders: Vec<_> = (0..random.u8(3..6)).map(|_| pick(random, &data).min(pick(random, &data))).collect();
        holders.extend(self.classes_in(Role::Initializing));
        random.shuffle(&mut holders);
        for holder in holders {
            let is_static = self.classes[holder].role == Role::Initializing || random.u8(..4) == 0;
            let subclasses = (holder + 1..self.classes.len()).filter(|&class| self.is_subclass(class, holder));
            self.methods.push(Method {
                name: format!("m{}", self.methods.len()),
                holder,
                is_static,
                overriders: subclasses.filter(|_| !is_static && random.u8(..3) == 0).collect(),
                parameters: (0..random.u8(..3)).map(|_| pick(random, &self.types)).collect(),
                result: if random.bool() { INT } else { pick(random, &self.types) },
            });
        }
    }

    /// Whether making a value of this type may run a constructor of the program.
    fn holds_objects(&self, ty: Type) -> bool {
        match ty {
            Type::Class(_) | Type::Object | Type::Function => true,
            Type::Array(array) => self.holds_objects(self.arrays[array].element),
            _ => false,
        }
    }

    pub fn classes_in(&self, role: Role) -> Vec<usize> {
        (0..self.classes.len()).filter(|&class| self.classes[class].role == role).collect()
    }

    pub fn is_subclass(&self, class: usize, ancestor: usize) -> bool {
        class == ancestor || self.classes[class].parent.is_some_and(|parent| self.is_subclass(parent, ancestor))
    }

    /// Whether a value of type `ty` can stand for one of type `wanted` without conversion.
    pub fn is_subtype(&self, ty: Type, wanted: Type) -> bool {
        match (ty, wanted) {
            (Type::Class(class), Type::Class(ancestor)) => self.is_subclass(class, ancestor),
            (Type::Class(class), Type::Function) => self.classes[class].is_function,
            _ => ty == wanted || wanted == Type::Object && ty.is_reference(),
        }
    }

    pub fn instance_fields(&self, class: usize) -> impl Iterator<Item = &Field> {
        let is_inherited = move |field: &Field| field.holder.is_some_and(|holder| self.is_subclass(class, holder));
        self.fields.iter().filter(move |field| !field.is_static && is_inherited(field))
    }

    pub fn name(&self, ty: Type) -> String {
        match ty {
            Type::Primitive(primitive) => primitive.name().into(),
            Type::Boxed(primitive) => primitive.box_name().into(),
            Type::Object => "Object".into(),
            Type::String => "String".into(),
            Type::Function => "Function".into(),
            Type::Class(class) => format!("C{class}"),
            Type::Array(array) => self.name(self.arrays[array].element) + "[]",
        }
    }
}
