//! Choosing among the methods of one name by the values of the arguments (JLS 15.12.2, without variable arity).

use davit_classfile::FieldType;
use davit_jdk::Typed;
use davit_layout::BasicType;
use davit_loader::{KlassRef, MethodRef, Symbol, load_class};
use davit_runtime::{Mutator, Result, Value as VmValue, loading, throw, throwables};

use super::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Static,
    Instance,
    Constructor,
}

#[derive(Clone, Copy)]
pub enum Type {
    Null,
    Primitive(BasicType),
    Class(KlassRef),
}

impl Type {
    /// A type in the descriptor of `method`.
    pub fn declared(thread: &mut Mutator, method: MethodRef, declared: FieldType) -> Result<Self> {
        match declared.class_name() {
            Some(name) => loading(thread, |host| load_class(host, method.holder.loader, name)).map(Self::Class),
            None => Ok(BasicType::from_descriptor(declared.0[0]).map_or(Self::Null, Self::Primitive)),
        }
    }

    fn of(thread: &Mutator, Typed(value_type, value): Typed) -> Self {
        match value {
            VmValue::Reference(object) => thread.get_nullable(object).map_or(Self::Null, |it| Self::Class(it.klass())),
            _ => Self::Primitive(value_type),
        }
    }

    fn is_subtype_of(self, other: Self) -> bool {
        use BasicType::{Boolean, Char};
        match (self, other) {
            (Self::Null, Self::Class(_)) => true,
            (Self::Class(class), Self::Class(other)) => class.is_subtype_of(other),
            (Self::Primitive(from), Self::Primitive(to)) if from == Boolean || to == Char => from == to,
            (Self::Primitive(Char), Self::Primitive(BasicType::Short)) => false,
            // The types are declared from narrowest to widest.
            (Self::Primitive(from), Self::Primitive(to)) => from as u8 <= to as u8,
            _ => false,
        }
    }

    /// `value` as this type, if widening, or boxing where that is allowed, makes it one.
    pub fn admit<'s>(self, thread: &mut Mutator<'s>, value: &Value, may_box: bool) -> Result<Option<VmValue<'s>>> {
        let mut value = value.to_vm(thread);
        if may_box && matches!(self, Self::Class(_)) {
            value = Typed(BasicType::Reference, value.boxed(thread)?.into());
        }
        match self {
            _ if !Self::of(thread, value).is_subtype_of(self) => Ok(None),
            Self::Primitive(wanted) => value.widened(thread, wanted).map(Some),
            _ => Ok(Some(value.1)),
        }
    }
}

struct Candidate<'s> {
    method: MethodRef,
    parameters: Vec<Type>,
    arguments: Vec<VmValue<'s>>,
}

impl<'s> Candidate<'s> {
    fn new(thread: &mut Mutator<'s>, method: MethodRef, values: &[Value], may_box: bool) -> Result<Option<Self>> {
        let mut candidate = Self { method, parameters: Vec::new(), arguments: Vec::new() };
        for (declared, value) in method.signature().parameters().zip(values) {
            let parameter = Type::declared(thread, method, declared)?;
            let Some(argument) = parameter.admit(thread, value, may_box)? else { return Ok(None) };
            candidate.parameters.push(parameter);
            candidate.arguments.push(argument);
        }
        Ok(Some(candidate))
    }

    fn is_as_specific_as(&self, other: &Self) -> bool {
        self.parameters.iter().zip(&other.parameters).all(|(own, &other)| own.is_subtype_of(other))
    }
}

/// The method to call, and `values` as its arguments.
pub fn choose<'s>(
    thread: &mut Mutator<'s>,
    class: KlassRef,
    name: &str,
    kind: Kind,
    values: &[Value],
) -> Result<(MethodRef, Vec<VmValue<'s>>)> {
    let encoded = Symbol::encode(name.encode_utf16());
    let interfaces = class.all_interfaces.iter().copied().filter(|_| kind == Kind::Instance);
    let holders = class.ancestry().filter(|&holder| kind != Kind::Constructor || holder == class).chain(interfaces);
    let is_wanted = |method: &MethodRef| {
        method.name() == Symbol(&encoded)
            && method.name().starts_with(b"<") == (kind == Kind::Constructor)
            && method.access.is_public()
            && method.access.is_static() == (kind == Kind::Static)
            && method.parameter_types().len() == values.len()
    };
    let methods: Vec<_> = holders.flat_map(|holder| holder.methods()).filter(is_wanted).collect();
    let mut problem = "no public method takes these arguments";
    for may_box in [false, true] {
        let candidates =
            methods.iter().filter_map(|&method| Candidate::new(thread, method, values, may_box).transpose());
        let mut candidates = candidates.collect::<Result<Vec<_>>>()?;
        if let Some(best) = candidates.iter().position(|it| candidates.iter().all(|other| it.is_as_specific_as(other)))
        {
            let Candidate { method, arguments, .. } = candidates.swap_remove(best);
            return Ok((method, arguments));
        } else if !candidates.is_empty() {
            problem = "the arguments fit several methods equally well";
            break;
        }
    }
    Err(throw(thread, throwables::NO_SUCH_METHOD, format_args!("{class}.{name}: {problem}")))
}
