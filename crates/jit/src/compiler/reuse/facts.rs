//! The questions that the compiler has asked, and their answers, in a form that another VM can check.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use davit_ir::build::Intrinsic;
use davit_ir::environment::{CallTarget, ClassInfo, Declared, Dispatch, FieldInfo, KnownField, MethodInfo, Payload};
use davit_ir::op::{Constant, Fault, Location};
use davit_ir::{ClassId, Element, FieldId, LeafId, MethodId, ObjectId, SiteId};
use rustc_hash::FxHasher;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::stored::classes::ClassName;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fact {
    pub question: Question,
    pub answer: Answer,
}

/// Unless it says otherwise, each stands for the method of the `Environment` that has its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Question {
    Method(MethodId),
    ProfiledClass(ClassName),
    /// A method whose code has been copied in.
    Inlined(MethodId),
    ClassAt(MethodId, u16),
    ConstantAt(MethodId, u16),
    /// A string literal that the program had interned itself. Resolving it any sooner would show.
    InternedAt(MethodId, u16),
    FieldAt(MethodId, u32),
    CallAt(MethodId, u32),
    Site(MethodId, u32, bool),
    Class(ClassId),
    IsInitialized(ClassId),
    IsSubtype(ClassId, ClassId),
    Component(ClassId),
    ArrayOf(ClassId),
    PrimitiveArray(Element),
    InstanceHolder(FieldId),
    Mirror(ClassId),
    Payload(ClassId),
    ExceptionClass(Fault),
    ClonedFields(ClassId),
    Select(ClassId, Callee),
    AssumeUniqueTarget(ClassId, Callee),
    AssumeNoSubclass(ClassId),
    ClassOf(ObjectId),
    MirroredClass(ObjectId),
    ArrayLength(ObjectId),
    ConstantField(ObjectId, FieldId),
    ConstantElement(ObjectId, i32),
    ConstantAnswer(LeafId, SmallVec<[ObjectId; 2]>),
    KnownField(KnownField),
    BoxCache {
        is_of_ints: bool,
    },
    HandleTarget(ObjectId),
    MemberTarget(ObjectId),
}

/// As much of a [`CallTarget`] as selection goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Callee {
    pub method: MethodId,
    pub dispatch: Dispatch,
    pub class: ClassId,
}

impl From<&CallTarget> for Callee {
    fn from(&CallTarget { method, dispatch, class, .. }: &CallTarget) -> Self {
        Self { method, dispatch, class }
    }
}

/// The ids in an answer, which differ from one VM to another, and a hash of all else.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Answer {
    pub ids: SmallVec<[Id; 3]>,
    pub rest: [u8; 8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Id {
    /// A declared class that is not loaded. Code that was made without it is right with it too.
    Unknown,
    Class(ClassId),
    Method(MethodId),
    Field(FieldId),
    Object(ObjectId),
    Site(SiteId),
}

impl Answer {
    pub fn of(value: &impl Summary) -> Self {
        let mut answer = Self::default();
        value.add_to(&mut answer);
        answer
    }

    fn add_plain(&mut self, value: impl Hash) {
        let mut hasher = FxHasher::default();
        (u64::from_le_bytes(self.rest), value).hash(&mut hasher);
        self.rest = hasher.finish().to_le_bytes();
    }
}

/// What can be an answer. Each takes its value apart in full, so that a new field cannot be forgotten.
pub trait Summary {
    fn add_to(&self, answer: &mut Answer);
}

macro_rules! summaries {
    ($($type:ty => |$value:pat_param, $answer:pat_param| $body:expr;)*) => {$(
        impl Summary for $type {
            fn add_to(&self, $answer: &mut Answer) {
                let $value = self;
                $body
            }
        }
    )*};
}

summaries! {
    () => |(), _| ();
    bool => |value, answer| answer.add_plain(value);
    i32 => |value, answer| answer.add_plain(value);
    ClassInfo => |info, answer| answer.add_plain(info);
    ClassId => |&class, answer| answer.ids.push(Id::Class(class));
    MethodId => |&method, answer| answer.ids.push(Id::Method(method));
    ObjectId => |&object, answer| answer.ids.push(Id::Object(object));
    SiteId => |&site, answer| answer.ids.push(Id::Site(site));
    Vec<FieldInfo> => |fields, answer| fields.iter().for_each(|field| field.add_to(answer));
}

impl Summary for Constant {
    fn add_to(&self, answer: &mut Answer) {
        match self {
            Self::Object(object) => object.add_to(answer),
            Self::Class(_) | Self::Method(_) | Self::Site(_) => unreachable!("only the compiler makes {self:?}"),
            Self::Int(_) | Self::Long(_) | Self::Float(_) | Self::Double(_) | Self::Null => answer.add_plain(self),
        }
    }
}

impl Summary for Declared {
    fn add_to(&self, answer: &mut Answer) {
        let Self { element, class } = *self;
        answer.add_plain(element);
        if element == Element::Reference {
            answer.ids.push(class.map_or(Id::Unknown, Id::Class));
        }
    }
}

impl Summary for FieldInfo {
    fn add_to(&self, answer: &mut Answer) {
        let Self { id, holder, offset, declared, is_volatile, is_polled, loaded_by, is_final } = *self;
        answer.ids.extend([Id::Field(id), Id::Class(holder)]);
        declared.add_to(answer);
        answer.add_plain((offset, is_volatile, is_polled, loaded_by, is_final));
    }
}

impl Summary for CallTarget {
    fn add_to(&self, answer: &mut Answer) {
        let Self { method, dispatch, class, checks_receiver, appendix } = *self;
        answer.ids.extend([Id::Method(method), Id::Class(class)]);
        answer.add_plain((dispatch, checks_receiver, appendix.is_some()));
        appendix.inspect(|appendix| appendix.add_to(answer));
    }
}

impl Summary for Payload {
    fn add_to(&self, answer: &mut Answer) {
        let Self { element, lanes, is_mask, array, field } = *self;
        let Location::Field { id, offset } = field.location else { unreachable!("the payload is in a field") };
        answer.ids.extend([Id::Class(array), Id::Field(id)]);
        answer.add_plain((element, lanes, is_mask, offset, field.element));
    }
}

impl Summary for Rc<MethodInfo> {
    fn add_to(&self, answer: &mut Answer) {
        let MethodInfo {
            holder,
            is_static,
            is_synchronized,
            is_constructor,
            is_caller_sensitive,
            is_transparent,
            shows_locals,
            inline_hint,
            ref parameters,
            result,
            code_size,
            intrinsic,
            leaf,
        } = **self;
        holder.add_to(answer);
        parameters.iter().chain(&result).for_each(|declared| declared.add_to(answer));
        answer.add_plain([
            is_static,
            is_synchronized,
            is_constructor,
            is_caller_sensitive,
            is_transparent,
            shows_locals,
        ]);
        // Which intrinsic of a kind it is follows from the method's name.
        answer.add_plain((inline_hint, code_size, leaf, intrinsic.as_ref().map(std::mem::discriminant)));
        if let Some(Intrinsic::Downcall(field)) = intrinsic {
            field.add_to(answer);
        }
    }
}
