//! Asks a stored compilation's questions again, and learns what its ids stand for in this VM.

use std::fmt;

use davit_cache::Digest;
use davit_ir::environment::CallTarget;
use davit_ir::op::{Constant, Location};
use davit_ir::{ClassId, Environment, FieldId, Kind, MethodId, ObjectId, SiteId};
use davit_ir_lowering::MachineCode;
use davit_ir_lowering::code::Symbol;
use davit_loader::{KlassRef, MethodRef};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Conditions;
use super::facts::{Answer, Callee, Fact, Id, Question, Summary};
use crate::compiler::environment::Compilation;
use crate::stored;

/// Why stored code cannot be used.
pub enum Miss {
    /// The program has yet to load, initialize or link something, or has gone another way.
    NotYet(Question, Option<Subject>),
    /// The VM's answer to a question is not the stored one.
    Differs(Question, Option<Subject>),
    Changed(Subject),
    Damaged,
}

#[derive(Clone, Copy)]
pub enum Subject {
    Class(KlassRef),
    Method(MethodRef),
}

impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Class(class) => class.fmt(out),
            Self::Method(method) => method.fmt(out),
        }
    }
}

impl Miss {
    /// Names what the code waits for, if it may be of use later in this run.
    pub fn obstacle(&self) -> Option<Digest> {
        match self {
            Self::NotYet(question, _) => Some(Digest::of(question)),
            // The JDK gives a method handle another form once it has been called often.
            Self::Changed(Subject::Class(class)) if class.name().starts_with(b"java/lang/invoke/LambdaForm$") => {
                Some(Digest::of_bytes(class.name().0))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        use Question as Q;
        let (Self::NotYet(question, subject) | Self::Differs(question, subject)) = self else {
            return match self {
                Self::Changed(subject) => write!(out, "{subject} has changed"),
                _ => write!(out, "its record is damaged"),
            };
        };
        let subject = fmt::from_fn(|out| subject.map_or(Ok(()), |subject| subject.fmt(out)));
        match (question, matches!(self, Self::NotYet(..))) {
            (Q::IsInitialized(_), _) => write!(out, "{subject} is not initialized yet"),
            (Q::ProfiledClass(_), _) => write!(out, "the class of a receiver is not initialized yet"),
            (Q::AssumeUniqueTarget(..) | Q::AssumeNoSubclass(_), _) => write!(out, "{subject} has other subclasses"),
            (Q::FieldAt(_, bci) | Q::CallAt(_, bci), true) => {
                write!(out, "bytecode {bci} of {subject} is not linked yet")
            }
            (Q::FieldAt(_, bci) | Q::CallAt(_, bci), _) => {
                write!(out, "bytecode {bci} of {subject} is linked otherwise")
            }
            (Q::ClassAt(_, index) | Q::ConstantAt(_, index) | Q::InternedAt(_, index), true) => {
                write!(out, "constant {index} of {subject} is not resolved yet")
            }
            (Q::Method(_), true) => write!(out, "a class in the signature of {subject} is not loaded yet"),
            (Q::ConstantField(..) | Q::ConstantElement(..), true) => {
                write!(out, "a constant in a {subject} is not set yet")
            }
            (Q::ConstantField(..) | Q::ConstantElement(..), _) => write!(out, "a constant in a {subject} differs"),
            (_, true) => write!(out, "the VM cannot yet answer {question:?} {subject}"),
            _ => write!(out, "the VM has another answer to {question:?} {subject}"),
        }
    }
}

pub struct Replay<'e, 't, 's> {
    env: &'e Compilation<'t, 's>,
    conditions: &'e Conditions,
    /// This VM's id for each stored one. Different ids stay different, which the compiler has counted on.
    own_ids: FxHashMap<Id, Id>,
    taken: FxHashSet<Id>,
}

macro_rules! translations {
    ($($name:ident $variant:ident $type:ty,)*) => {$(
        fn $name(&self, stored: $type) -> Option<$type> {
            if let Id::$variant(own) = self.own_ids.get(&Id::$variant(stored))? { Some(*own) } else { None }
        }
    )*};
}

fn answer(value: impl Summary) -> Option<Answer> {
    Some(Answer::of(&value))
}

/// What `ask` gives, if need be after `prepare`.
fn prepared<T>(ask: impl Fn() -> Option<T>, prepare: impl FnOnce()) -> Option<T> {
    ask().or_else(|| {
        prepare();
        ask()
    })
}

impl<'e, 't, 's> Replay<'e, 't, 's> {
    /// Succeeds if every fact holds. `env` has then made the code's sites and assumptions.
    pub(super) fn run(env: &'e Compilation<'t, 's>, conditions: &'e Conditions) -> Result<Self, Miss> {
        let mut replay = Self { env, conditions, own_ids: FxHashMap::default(), taken: FxHashSet::default() };
        // A compilation names its own method first.
        replay.bind(Id::Method(MethodId::from_u32(0)), Id::Method(env.root_id()))?;
        conditions.facts.iter().try_for_each(|fact| replay.check(fact))?;
        if env.assumes_anything() && !conditions.has_states {
            return Err(Miss::Changed(Subject::Method(env.method_named(env.root_id()))));
        }
        Ok(replay)
    }

    translations! {
        class Class ClassId,
        method Method MethodId,
        field Field FieldId,
        object Object ObjectId,
        site Site SiteId,
    }

    fn check(&mut self, Fact { question, answer: stored }: &Fact) -> Result<(), Miss> {
        let not_yet = |replay: &Self| Miss::NotYet(question.clone(), replay.subject_of(question));
        let differs = |replay: &Self| Miss::Differs(question.clone(), replay.subject_of(question));
        let own = self.ask(question).ok_or_else(|| not_yet(self))?;
        if own.rest != stored.rest || own.ids.len() != stored.ids.len() {
            return Err(differs(self));
        }
        for (&stored, &own) in stored.ids.iter().zip(&own.ids).filter(|&(&stored, _)| stored != Id::Unknown) {
            if own == Id::Unknown {
                return Err(not_yet(self));
            } else if !self.bind(stored, own)? {
                return Err(differs(self));
            }
        }
        Ok(())
    }

    /// Says whether the two ids can stand for each other.
    fn bind(&mut self, stored: Id, own: Id) -> Result<bool, Miss> {
        if let Some(&known) = self.own_ids.get(&stored) {
            return Ok(known == own);
        }
        match (stored, own) {
            (Id::Class(stored), Id::Class(own)) => {
                let class = self.env.class_named(own);
                if stored::key_of(class).map(|key| key.short())
                    != Some(self.conditions.classes[stored.as_u32() as usize])
                {
                    return Err(Miss::Changed(Subject::Class(class)));
                }
            }
            (Id::Method(stored), Id::Method(own)) => {
                let method = self.env.method_named(own);
                if stored::identity_of(method) != Some(self.conditions.methods[stored.as_u32() as usize]) {
                    return Err(Miss::Changed(Subject::Class(method.holder)));
                }
            }
            _ if std::mem::discriminant(&stored) != std::mem::discriminant(&own) => return Ok(false),
            _ => {}
        }
        self.own_ids.insert(stored, own);
        Ok(self.taken.insert(own))
    }

    fn target(&self, Callee { method, dispatch, class }: Callee) -> Option<CallTarget> {
        let (method, class) = (self.method(method)?, self.class(class)?);
        Some(CallTarget { method, dispatch, class, checks_receiver: false, appendix: None })
    }

    fn ask(&self, question: &Question) -> Option<Answer> {
        use Question as Q;
        let env = self.env;
        match *question {
            Q::Method(method) => answer(env.method(self.method(method)?)),
            Q::ProfiledClass(name) => answer(env.find_class(name)?),
            Q::Inlined(method) => {
                env.report_inlining(0, 0, self.method(method)?, Ok("stored"));
                answer(())
            }
            Q::ClassAt(method, index) => {
                let method = self.method(method)?;
                answer(prepared(|| env.class_at(method, index), || env.anticipate_class(method, index))?)
            }
            Q::ConstantAt(method, index) => {
                let method = self.method(method)?;
                answer(prepared(|| env.constant_at(method, index), || env.anticipate_class(method, index))?)
            }
            Q::InternedAt(method, index) => answer(env.interner_at(self.method(method)?, index).map(drop)?),
            Q::FieldAt(method, bci) => {
                let method = self.method(method)?;
                answer(prepared(|| env.field_at(method, bci), || env.anticipate_member(method, bci))?)
            }
            Q::CallAt(method, bci) => {
                let method = self.method(method)?;
                answer(prepared(|| env.call_at(method, bci), || env.anticipate_member(method, bci))?)
            }
            Q::Site(method, bci, profiles) => answer(env.site(self.method(method)?, bci, profiles)),
            Q::Class(class) => answer(env.class(self.class(class)?)),
            Q::IsInitialized(class) => answer(env.is_initialized(self.class(class)?).then_some(())?),
            Q::IsSubtype(class, of) => answer(env.is_subtype(self.class(class)?, self.class(of)?)),
            Q::Component(array) => answer(env.component(self.class(array)?)?),
            Q::ArrayOf(component) => {
                let component = self.class(component)?;
                answer(prepared(|| env.array_of(component), || env.anticipate_array(component))?)
            }
            Q::PrimitiveArray(element) => answer(env.primitive_array(element)),
            Q::InstanceHolder(field) => answer(env.instance_holder(self.field(field)?)?),
            Q::Mirror(class) => answer(env.mirror(self.class(class)?)),
            Q::Payload(class) => answer(env.payload(self.class(class)?)?),
            Q::ExceptionClass(fault) => answer(env.exception_class(fault)?),
            Q::ClonedFields(class) => answer(env.cloned_fields(self.class(class)?)?),
            Q::Select(class, callee) => answer(env.select(self.class(class)?, &self.target(callee)?)?),
            Q::AssumeUniqueTarget(class, callee) => {
                answer(env.assume_unique_target(self.class(class)?, &self.target(callee)?)?)
            }
            Q::AssumeNoSubclass(class) => answer(env.assume_no_subclass(self.class(class)?).then_some(())?),
            Q::ClassOf(object) => answer(env.class_of(self.object(object)?)),
            Q::MirroredClass(object) => answer(env.mirrored_class(self.object(object)?)?),
            Q::ArrayLength(array) => answer(env.array_length(self.object(array)?)?),
            Q::ConstantField(object, field) => answer(env.constant_field(self.object(object)?, self.field(field)?)?),
            Q::ConstantElement(array, index) => answer(env.constant_element(self.object(array)?, index)?),
            Q::ConstantAnswer(leaf, ref arguments) => {
                let arguments = arguments.iter().map(|&object| self.object(object)).collect::<Option<Vec<_>>>()?;
                answer(env.constant_answer(leaf, &arguments)?)
            }
            Q::KnownField(field) => answer(env.find_known_field(field)?),
            Q::BoxCache { is_of_ints } => answer(env.box_cache(if is_of_ints { Kind::Int } else { Kind::Long })?),
            Q::HandleTarget(handle) => answer(env.handle_target(self.object(handle)?)?),
            Q::MemberTarget(member) => answer(env.member_target(self.object(member)?)?),
        }
    }

    fn subject_of(&self, question: &Question) -> Option<Subject> {
        use Question as Q;
        Some(match *question {
            Q::Method(method)
            | Q::ClassAt(method, _)
            | Q::ConstantAt(method, _)
            | Q::InternedAt(method, _)
            | Q::FieldAt(method, _)
            | Q::CallAt(method, _) => Subject::Method(self.env.method_named(self.method(method)?)),
            Q::IsInitialized(class) | Q::AssumeUniqueTarget(class, _) | Q::AssumeNoSubclass(class) => {
                Subject::Class(self.env.class_named(self.class(class)?))
            }
            Q::ConstantField(object, _) | Q::ConstantElement(object, _) => {
                Subject::Class(self.env.class_named(self.env.class_of(self.object(object)?)))
            }
            _ => return None,
        })
    }

    /// Gives stored code this VM's ids.
    pub fn translate(&self, code: &mut MachineCode) -> Option<()> {
        for relocation in &mut code.relocations {
            match &mut relocation.symbol {
                Symbol::Class(class) | Symbol::SubtypeSelector(class) => *class = self.class(*class)?,
                Symbol::Method(method) | Symbol::Profile(method) => *method = self.method(*method)?,
                Symbol::Site(site) | Symbol::CallSelector(site) => *site = self.site(*site)?,
                Symbol::Object(object) => *object = self.object(*object)?,
                Symbol::SelectorCache
                | Symbol::MonitorTable
                | Symbol::Stub(_)
                | Symbol::Leaf(_)
                | Symbol::Routine(_)
                | Symbol::Own(_)
                | Symbol::Library(_) => {}
            }
        }
        for constant in &mut code.frames.constants {
            match constant {
                Constant::Class(class) => *class = self.class(*class)?,
                Constant::Method(method) => *method = self.method(*method)?,
                Constant::Site(site) => *site = self.site(*site)?,
                Constant::Object(object) => *object = self.object(*object)?,
                Constant::Int(_) | Constant::Long(_) | Constant::Float(_) | Constant::Double(_) | Constant::Null => {}
            }
        }
        for removed in &mut code.frames.virtuals {
            removed.class = self.class(removed.class)?;
            if let Some(payload) = &mut removed.payload {
                payload.array = self.class(payload.array)?;
                if let Location::Field { id, .. } = &mut payload.field.location {
                    *id = self.field(*id)?;
                }
            }
        }
        for position in code.frames.positions.values_mut() {
            position.method = self.method(position.method)?;
        }
        Some(())
    }
}
