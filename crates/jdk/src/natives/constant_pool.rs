//! `jdk.internal.reflect.ConstantPool`, through which the class library reads the constants of annotations.

use davit_classfile::{Constant, ConstantPool, MemberKind, MemberRef, Symbol};
use davit_loader::{KlassRef, RevisionRef};
use davit_runtime::known::{self, KnownClass, KnownField};
use davit_runtime::native::{NativeCall, Parameter, Unused};
use davit_runtime::{
    Handle, Loadable, Mutator, Reference, Result, Value, construction, mirror, resolve, strings, throw, throwables,
};

use crate::classes::reflection::{new_executable, new_field};
use crate::types::Class;

natives! {
    "java/lang/Class" {
        "getConstantPool()Ljdk/internal/reflect/ConstantPool;" => pool_of,
    }
    "jdk/internal/reflect/ConstantPool" {
        "getSize0(Ljava/lang/Object;)I" =>
            |_: &mut Mutator, _: Unused, Class(klass)| klass.map_or(0, |klass| klass.reflected_pool_size()),
        "getTagAt0(Ljava/lang/Object;I)B" =>
            |_: &mut Mutator, it: Entry| it.klass.reflected_constant(it.index).map_or(0, |(tag, _)| tag) as i8,
        "getIntAt0(Ljava/lang/Object;I)I" => |thread: &mut Mutator, it| number(thread, it, Value::Int(0)),
        "getLongAt0(Ljava/lang/Object;I)J" => |thread: &mut Mutator, it| number(thread, it, Value::Long(0)),
        "getFloatAt0(Ljava/lang/Object;I)F" => |thread: &mut Mutator, it| number(thread, it, Value::Float(0.0)),
        "getDoubleAt0(Ljava/lang/Object;I)D" => |thread: &mut Mutator, it| number(thread, it, Value::Double(0.0)),
        "getUTF8At0(Ljava/lang/Object;I)Ljava/lang/String;" =>
            |thread: &mut Mutator<'s>, it: Entry| it.read(thread, text).and_then(|it| strings::from_symbol(thread, it)),
        "getStringAt0(Ljava/lang/Object;I)Ljava/lang/String;" => string,
        "getClassAt0(Ljava/lang/Object;I)Ljava/lang/Class;" => class::<true>,
        "getClassAtIfLoaded0(Ljava/lang/Object;I)Ljava/lang/Class;" => class::<false>,
        "getMethodAt0(Ljava/lang/Object;I)Ljava/lang/reflect/Member;" => method::<true>,
        "getMethodAtIfLoaded0(Ljava/lang/Object;I)Ljava/lang/reflect/Member;" => method::<false>,
        "getFieldAt0(Ljava/lang/Object;I)Ljava/lang/reflect/Field;" => field::<true>,
        "getFieldAtIfLoaded0(Ljava/lang/Object;I)Ljava/lang/reflect/Field;" => field::<false>,
        "getClassRefIndexAt0(Ljava/lang/Object;I)I" =>
            |thread: &mut Mutator, it: Entry| it.member(thread).map(|member| member.class_index),
        "getNameAndTypeRefIndexAt0(Ljava/lang/Object;I)I" =>
            |thread: &mut Mutator, it: Entry| it.member(thread).map(|member| member.name_and_type_index),
        "getMemberRefInfoAt0(Ljava/lang/Object;I)[Ljava/lang/String;" => member_names,
        "getNameAndTypeRefInfoAt0(Ljava/lang/Object;I)[Ljava/lang/String;" => name_and_type,
    }
}

static POOL: KnownClass = KnownClass::new("jdk/internal/reflect/ConstantPool");
/// Holds the mirror of the pool's class, which the natives get as their first argument.
static OWNER: KnownField<Reference> = POOL.field("constantPoolOop");

const OUT_OF_BOUNDS: &str = "Constant pool index out of bounds";
const WRONG_TYPE: &str = "Wrong type at constant pool index";

/// The arguments of a native that reads one constant.
#[derive(Clone, Copy)]
struct Entry {
    klass: KlassRef,
    /// All but the constants of annotations are read from this.
    original: RevisionRef,
    index: u16,
}

impl<'s> Parameter<'s> for Entry {
    fn take(thread: &mut Mutator<'s>, call: NativeCall<'s>, receiver: usize) -> Result<Self> {
        let (Class(klass), index) = (Class::take(thread, call, receiver + 1)?, i32::take(thread, call, receiver + 2)?);
        Self::new(thread, klass.expect("only classes have pools"), index)
    }
}

impl Entry {
    fn new(thread: &mut Mutator, klass: KlassRef, index: i32) -> Result<Self> {
        match u16::try_from(index) {
            Ok(index) if (1..klass.reflected_pool_size()).contains(&index) => {
                Ok(Self { klass, original: klass.original(), index })
            }
            _ => Err(throw(thread, throwables::ILLEGAL_ARGUMENT, OUT_OF_BOUNDS)),
        }
    }

    /// What `select` makes of the constant. It returns `None` for a constant of the wrong kind, and that throws.
    fn read<'e, T>(&'e self, thread: &mut Mutator, select: impl FnOnce(Constant<'e>) -> Option<T>) -> Result<T> {
        let selected = self.klass.reflected_constant(self.index).and_then(|(_, constant)| select(constant));
        selected.ok_or_else(|| throw(thread, throwables::ILLEGAL_ARGUMENT, WRONG_TYPE))
    }

    fn member(&self, thread: &mut Mutator) -> Result<MemberRef<'_>> {
        self.read(thread, |_| self.original.pool().member(self.index))
    }

    /// The class at `index`, if it is loaded or may be.
    fn class_at(self, thread: &mut Mutator, index: u16, may_load: bool) -> Result<Option<KlassRef>> {
        let name = self.read(thread, |_| self.original.pool().class_name(index))?;
        if may_load {
            resolve::class(thread, self.original, index).map(Some)
        } else {
            Ok(self.original.resolved_class(index).or_else(|| self.klass.loader.loaded_class(name)))
        }
    }

    fn member_of_kind(&self, thread: &mut Mutator, is_field: bool) -> Result<MemberRef<'_>> {
        let member = self.original.pool().member(self.index);
        self.read(thread, |_| member.filter(|member| (member.kind == MemberKind::Field) == is_field))
    }
}

fn pool_of<'s>(thread: &mut Mutator<'s>, class: Class) -> Result<Option<Handle<'s>>> {
    let Some(klass) = class.declared() else { return Ok(None) };
    let (owner, class) = (mirror::of(thread, klass)?, POOL.load(thread)?);
    let pool = construction::instantiate(thread, class)?;
    thread.get(pool).set_reference(&OWNER, Some(thread.get(owner)));
    Ok(Some(pool))
}

/// A number of the same type as `model`.
fn number(thread: &mut Mutator, entry: Entry, model: Value) -> Result<Value<'static>> {
    entry.read(thread, |constant| match (constant, model) {
        (Constant::Integer(value), Value::Int(_)) => Some(value.into()),
        (Constant::Long(value), Value::Long(_)) => Some(value.into()),
        (Constant::Float(value), Value::Float(_)) => Some(value.into()),
        (Constant::Double(value), Value::Double(_)) => Some(value.into()),
        _ => None,
    })
}

fn text(constant: Constant<'_>) -> Option<Symbol<'_>> {
    if let Constant::Utf8(text) = constant { Some(text) } else { None }
}

/// A text whose index no format check has seen.
pub(super) fn utf8<'s>(thread: &mut Mutator<'s>, pool: &ConstantPool, index: u16) -> Result<Handle<'s>> {
    let problem = if index < pool.count() { WRONG_TYPE } else { OUT_OF_BOUNDS };
    let text = pool.utf8(index).ok_or_else(|| throw(thread, throwables::ILLEGAL_ARGUMENT, problem))?;
    strings::from_symbol(thread, text)
}

fn string<'s>(thread: &mut Mutator<'s>, entry: Entry) -> Result<Handle<'s>> {
    let text = entry.read(thread, |constant| if let Constant::String(text) = constant { Some(text) } else { None })?;
    strings::intern_symbol(thread, text)
}

fn class<'s, const MAY_LOAD: bool>(thread: &mut Mutator<'s>, entry: Entry) -> Result<Option<Handle<'s>>> {
    entry.class_at(thread, entry.index, MAY_LOAD)?.map(|klass| mirror::of(thread, klass)).transpose()
}

fn method<'s, const MAY_LOAD: bool>(thread: &mut Mutator<'s>, entry: Entry) -> Result<Option<Handle<'s>>> {
    let member = entry.member_of_kind(thread, false)?;
    let Some(holder) = entry.class_at(thread, member.class_index, MAY_LOAD)? else { return Ok(None) };
    let method = holder.find_method(member.name, member.descriptor);
    let method = method.ok_or_else(|| throw(thread, throwables::NO_SUCH_METHOD, member.name))?;
    new_executable(thread, method).map(Some)
}

fn field<'s, const MAY_LOAD: bool>(thread: &mut Mutator<'s>, entry: Entry) -> Result<Option<Handle<'s>>> {
    let member = entry.member_of_kind(thread, true)?;
    let Some(holder) = entry.class_at(thread, member.class_index, MAY_LOAD)? else { return Ok(None) };
    let field = holder.find_field(member.name, member.descriptor);
    let field = field.ok_or_else(|| throw(thread, throwables::NO_SUCH_FIELD, member.name))?;
    new_field(thread, field).map(Some)
}

fn string_array<'s>(thread: &mut Mutator<'s>, texts: &[Symbol]) -> Result<Handle<'s>> {
    construction::new_array_from(thread, known::string::CLASS.get(), texts.iter().copied(), strings::from_symbol)
}

fn member_names<'s>(thread: &mut Mutator<'s>, entry: Entry) -> Result<Handle<'s>> {
    let member = entry.member(thread)?;
    string_array(thread, &[member.class, member.name, member.descriptor])
}

fn name_and_type<'s>(thread: &mut Mutator<'s>, entry: Entry) -> Result<Handle<'s>> {
    let (name, descriptor) = entry.read(thread, |_| entry.original.pool().name_and_type(entry.index))?;
    string_array(thread, &[name, descriptor])
}
