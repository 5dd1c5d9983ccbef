//! What optimized code assumes about the rest of the program.
//!
//! Only a class whose initialization has begun can have instances, so the others do not count as subclasses yet.

use davit_ir::ObjectId;
use davit_loader::{KlassRef, MethodRef, State};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::{Mutator, Reference};

use super::Code;

pub static CALL_SITE: KnownClass = KnownClass::new("java/lang/invoke/CallSite");
static TARGET: KnownField<Reference> = CALL_SITE.field("target");

/// A hierarchy with more classes than this is not searched.
const SEARCH_LIMIT: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub enum Assumption {
    /// Every instance of `bound` has `target` at `index` in its vtable.
    UniqueTarget { bound: KlassRef, index: u32, target: MethodRef },
    /// Every instance of the class is of exactly that class.
    NoSubclass(KlassRef),
    /// No other thread closes a memory scope of this class, so its state need not be read for each access.
    ScopesStayOpen(KlassRef),
    CallSiteTarget {
        site: ObjectId,
        /// The site's identity hash.
        hash: i32,
        target: ObjectId,
    },
}

/// What has to change for an assumption to fail. Code is listed under it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Class(KlassRef),
    /// The call sites that have this identity hash, which unlike an address does not change.
    CallSite(i32),
}

/// The classes that instances of `bound` can have, unless there are too many to look at.
pub fn instantiable(bound: KlassRef) -> impl Iterator<Item = Option<KlassRef>> {
    let (mut work, mut seen) = (vec![bound], 0);
    let classes = std::iter::from_fn(move || {
        let class = work.pop()?;
        seen += 1;
        work.extend(class.subtypes(SEARCH_LIMIT));
        Some((seen <= SEARCH_LIMIT).then_some(class))
    });
    classes.filter(|class| {
        class.is_none_or(|class| class.state() >= State::BeingInitialized && !class.access.is_abstract())
    })
}

impl Assumption {
    pub fn subject(&self) -> Subject {
        match *self {
            Self::UniqueTarget { bound, .. } | Self::NoSubclass(bound) | Self::ScopesStayOpen(bound) => {
                Subject::Class(bound)
            }
            Self::CallSiteTarget { hash, .. } => Subject::CallSite(hash),
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        let objects = match *self {
            Self::CallSiteTarget { site, target, .. } => Some([site, target]),
            _ => None,
        };
        objects.into_iter().flatten()
    }

    /// Whether it allows instances of a subclass of its subject.
    pub fn admits(&self, class: KlassRef) -> bool {
        match *self {
            Self::UniqueTarget { index, target, .. } => class.vtable()[index as usize] == target,
            Self::NoSubclass(only) => class == only,
            Self::ScopesStayOpen(_) | Self::CallSiteTarget { .. } => true,
        }
    }

    pub fn holds(&self, thread: &Mutator, code: &Code) -> bool {
        match *self {
            Self::UniqueTarget { bound, .. } | Self::NoSubclass(bound) => {
                instantiable(bound).all(|class| class.is_some_and(|class| self.admits(class)))
            }
            Self::ScopesStayOpen(_) => true,
            Self::CallSiteTarget { site, target, .. } => {
                let object =
                    |object| thread.load_root(code.objects[object].as_ref().expect("each assumed object has a root"));
                object(site).and_then(|site| site.reference(&TARGET)) == object(target)
            }
        }
    }
}
