//! What the cache keeps of a verification that has passed: the questions about other classes, and their answers.
//!
//! The verifier is a function of the class file and of those answers. So asking again, in the same order, loads the same
//! classes and proves the same result.

use davit_cache::{Digest, Kind, Name, Scope, store};
use davit_classfile::{MemberKind, MemberRef};
use davit_verifier::{Hierarchy, LoadFailed};
use serde::{Deserialize, Serialize};

use crate::{KlassRef, Symbol};

#[derive(Clone, Serialize, Deserialize)]
enum Fact<Text> {
    IsInterface(Text, bool),
    IsSubclass([Text; 2], bool),
    /// The two classes, and then the answer.
    CommonSuperclass([Text; 3]),
    IsInheritedProtected {
        class_name_and_descriptor: [Text; 3],
        is_field: bool,
        answer: bool,
    },
}

/// A stored name. A program may have computed those of its own classes, so they are not copied.
#[derive(Serialize, Deserialize)]
enum Spelling {
    OwnName,
    InFile { start: u32, length: u16 },
    OfJdk(Vec<u8>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Verdict(Vec<Fact<Spelling>>);

/// The facts of a verification that is under way.
#[derive(Default)]
pub(crate) struct Transcript(Vec<Fact<Symbol<'static>>>);

fn name(file: Digest) -> Name {
    Name { subject: file, kind: Kind::Verdict, part: 0 }
}

/// Whether a class file has been verified before, and so has passed its format checks.
pub(crate) fn is_stored(file: Digest) -> bool {
    store().is_some_and(|store| store.parts(file, Kind::Verdict, 0..=0).next().is_some())
}

impl<Text> Fact<Text> {
    fn respell<'a, Other>(&'a self, spell: impl Fn(&'a Text) -> Option<Other>) -> Option<Fact<Other>> {
        let three = |[first, second, third]: &'a [Text; 3]| Some([spell(first)?, spell(second)?, spell(third)?]);
        Some(match self {
            Self::IsInterface(name, answer) => Fact::IsInterface(spell(name)?, *answer),
            Self::IsSubclass([name, ancestor], answer) => Fact::IsSubclass([spell(name)?, spell(ancestor)?], *answer),
            Self::CommonSuperclass(names) => Fact::CommonSuperclass(three(names)?),
            &Self::IsInheritedProtected { ref class_name_and_descriptor, is_field, answer } => {
                Fact::IsInheritedProtected {
                    class_name_and_descriptor: three(class_name_and_descriptor)?,
                    is_field,
                    answer,
                }
            }
        })
    }
}

impl Spelling {
    fn of(text: Symbol, klass: KlassRef) -> Option<Self> {
        let (file, length) = (klass.original.bytes, text.len().try_into().ok()?);
        if file.as_ptr_range().contains(&text.as_ptr()) {
            Some(Self::InFile { start: (text.as_ptr().addr() - file.as_ptr().addr()).try_into().ok()?, length })
        } else if text == klass.name {
            Some(Self::OwnName)
        } else {
            text.starts_with(b"java/").then(|| Self::OfJdk(text.to_vec()))
        }
    }

    fn text(&self, klass: KlassRef) -> Option<Symbol<'_>> {
        match self {
            Self::OwnName => Some(klass.name),
            &Self::InFile { start, length } => {
                klass.original.bytes.get(start as usize..start as usize + usize::from(length)).map(Symbol)
            }
            Self::OfJdk(text) => Some(Symbol(text)),
        }
    }
}

impl Verdict {
    pub fn stored(klass: KlassRef) -> Option<Self> {
        store()?.get(name(klass.file_digest))
    }

    pub fn still_holds<'a>(&'a self, klass: KlassRef, hierarchy: &mut dyn Hierarchy<'a>) -> Result<bool, LoadFailed> {
        for fact in &self.0 {
            let holds = match fact.respell(|spelling| spelling.text(klass)) {
                None => false,
                Some(Fact::IsInterface(name, answer)) => hierarchy.is_interface(name)? == answer,
                Some(Fact::IsSubclass([name, ancestor], answer)) => hierarchy.is_subclass(name, ancestor)? == answer,
                Some(Fact::CommonSuperclass([first, second, answer])) => {
                    hierarchy.common_superclass(first, second)? == answer
                }
                Some(Fact::IsInheritedProtected { class_name_and_descriptor, is_field, answer }) => {
                    let [class, name, descriptor] = class_name_and_descriptor;
                    let kind = if is_field { MemberKind::Field } else { MemberKind::Method };
                    let member = MemberRef { kind, class_index: 0, name_and_type_index: 0, class, name, descriptor };
                    hierarchy.is_inherited_protected(&member) == answer
                }
            };
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Transcript {
    /// A hierarchy that answers as `hierarchy` does, and notes that here.
    pub fn of<'t>(&'t mut self, hierarchy: &'t mut dyn Hierarchy<'static>) -> impl Hierarchy<'static> {
        Transcribing { hierarchy, facts: &mut self.0 }
    }

    /// The class has passed.
    pub fn store(self, klass: KlassRef) {
        let Some(store) = store() else { return };
        let facts = self.0.iter().map(|fact| fact.respell(|&text| Spelling::of(text, klass)));
        if let Some(facts) = facts.collect() {
            store.put(Scope::Program, name(klass.file_digest), &Verdict(facts));
        }
    }
}

struct Transcribing<'t> {
    hierarchy: &'t mut dyn Hierarchy<'static>,
    facts: &'t mut Vec<Fact<Symbol<'static>>>,
}

type Text = Symbol<'static>;

impl Hierarchy<'static> for Transcribing<'_> {
    fn is_interface(&mut self, name: Text) -> Result<bool, LoadFailed> {
        self.hierarchy.is_interface(name).inspect(|&answer| self.facts.push(Fact::IsInterface(name, answer)))
    }

    fn is_subclass(&mut self, name: Text, ancestor: Text) -> Result<bool, LoadFailed> {
        let answer = self.hierarchy.is_subclass(name, ancestor);
        answer.inspect(|&answer| self.facts.push(Fact::IsSubclass([name, ancestor], answer)))
    }

    fn common_superclass(&mut self, first: Text, second: Text) -> Result<Text, LoadFailed> {
        let answer = self.hierarchy.common_superclass(first, second);
        answer.inspect(|&answer| self.facts.push(Fact::CommonSuperclass([first, second, answer])))
    }

    fn is_inherited_protected(&mut self, member: &MemberRef<'static>) -> bool {
        let answer = self.hierarchy.is_inherited_protected(member);
        self.facts.push(Fact::IsInheritedProtected {
            class_name_and_descriptor: [member.class, member.name, member.descriptor],
            is_field: member.kind == MemberKind::Field,
            answer,
        });
        answer
    }
}
