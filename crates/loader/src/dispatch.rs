//! Method selection (JVMS 5.4.6), and the slow paths behind the [selector cache](davit_layout::selector).

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use davit_classfile::Version;
use davit_layout::selector::{CACHE, UNCACHED};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::error::{failure, require};
use crate::lookup::MemberKey;
use crate::{Error, KlassRef, MethodRef, Result};

/// How a resolved call finds its target. A target may be abstract, and then calling it is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// A static, special, private or final method, or a method handle intrinsic.
    Direct(MethodRef),
    /// The target is at `index` in the receiver's vtable.
    Virtual { method: MethodRef, index: u32 },
    /// Every `invokeinterface`, and an `invokevirtual` that resolves to an interface's method.
    Interface(InterfaceCall),
    /// A signature polymorphic method, which the class library links to an [adapter](crate::Adapter).
    Polymorphic(MethodRef),
}

impl Call {
    /// The method that the reference resolved to.
    pub fn method(self) -> MethodRef {
        match self {
            Self::Direct(method) | Self::Virtual { method, .. } | Self::Polymorphic(method) => method,
            Self::Interface(call) => call.method,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InterfaceCall {
    /// The type that the call names, which the receiver must have. It is a class for an `invokevirtual`.
    pub interface: KlassRef,
    /// A method of `interface`, of one of its superinterfaces, or of `Object`. It may be private.
    pub method: MethodRef,
    pub selector: u32,
}

/// What a selector asks: the target of a method called through a type, or with no method, a subtype test.
type Question = (KlassRef, Option<MethodRef>);

#[derive(Default)]
struct Selectors {
    by_question: FxHashMap<Question, u32>,
    free: Vec<u32>,
    /// Every selection so far, so that two that collide in the cache stay cheap.
    selections: FxHashMap<(KlassRef, KlassRef, MethodRef), MethodRef>,
}

/// Global, as the cache is.
static SELECTORS: LazyLock<RwLock<Selectors>> = LazyLock::new(RwLock::default);

fn selector_for(question: Question) -> u32 {
    let Selectors { by_question, free, .. } = &mut *SELECTORS.write();
    if let Some(&selector) = by_question.get(&question) {
        return selector;
    }
    // With none free, the selectors in use are exactly 1 to their count.
    let selector = free.pop().unwrap_or(by_question.len() as u32 + 1);
    if selector != UNCACHED {
        by_question.insert(question, selector);
    }
    selector
}

/// Drops all that is known of dead classes, whose addresses are about to be used again.
pub(crate) fn forget_dead_classes() {
    let Selectors { by_question, free, selections } = &mut *SELECTORS.write();
    free.extend(by_question.extract_if(|(klass, _), _| klass.is_dead()).map(|(_, selector)| selector));
    selections.retain(|(receiver, ..), _| !receiver.is_dead());
    CACHE.clear();
}

impl InterfaceCall {
    pub fn new(interface: KlassRef, method: MethodRef) -> Self {
        let method = method.identity();
        let selector = match (interface == method.holder, method.selector.load(Relaxed)) {
            (false, _) => selector_for((interface, Some(method))),
            (true, 0) => {
                let selector = selector_for((interface, Some(method)));
                method.selector.store(selector, Relaxed);
                selector
            }
            (true, selector) => selector,
        };
        Self { interface, method, selector }
    }

    /// The target for a receiver of this class, which is not abstract. It is left in the selector cache.
    #[inline]
    pub fn select(self, receiver: KlassRef) -> Result<MethodRef> {
        match CACHE.get(receiver.narrow(), self.selector) {
            // SAFETY: the cache holds methods of the receiver's supertypes, and is cleared when classes are unloaded.
            Some(target) => Ok(unsafe { MethodRef::from_compressed(target) }),
            None => self.select_and_cache(receiver),
        }
    }

    #[cold]
    fn select_and_cache(self, receiver: KlassRef) -> Result<MethodRef> {
        let key = (receiver, self.interface, self.method);
        let known = SELECTORS.read().selections.get(&key).copied();
        let target = match known {
            Some(target) => target,
            None => {
                let target = self.search(receiver)?;
                SELECTORS.write().selections.insert(key, target);
                target
            }
        };
        CACHE.insert(receiver.narrow(), self.selector, target.compressed());
        Ok(target)
    }

    fn search(self, receiver: KlassRef) -> Result<MethodRef> {
        let Self { interface, method, .. } = self;
        require!(
            receiver.is_subtype_of(interface),
            INCOMPATIBLE_CHANGE,
            "Class {receiver} does not implement the requested interface {interface}"
        );
        if method.access.is_private() {
            return Ok(method);
        }
        let key = MemberKey::of(&method);
        let target = match receiver.class_method(key) {
            Some(target) => target,
            None => match default_method(receiver, key) {
                Err(conflict) if !interface.is_interface() || reports_conflicts_through_interfaces(receiver) => {
                    return Err(conflict);
                }
                found => found.ok().flatten().ok_or_else(|| method.abstract_method_error(receiver))?,
            },
        };
        require!(
            target.access.is_public() || !interface.is_interface(),
            ILLEGAL_ACCESS,
            "'{}'",
            target.signature().describe(&receiver.external_name(), target.name)
        );
        if target.access.is_abstract() { Err(method.abstract_method_error(receiver)) } else { Ok(target) }
    }
}

/// Whether an `invokeinterface` that finds conflicting default methods says so. Before JDK 25 it finds no method, and
/// throws `AbstractMethodError`, a subclass of the specified error. The version of `Object` tells the JDK.
fn reports_conflicts_through_interfaces(receiver: KlassRef) -> bool {
    receiver.ancestry().last().is_some_and(|object| object.version.major >= Version::JAVA_25)
}

/// The one default method that `klass` inherits for `key`, if there is one.
pub(crate) fn default_method(klass: KlassRef, key: MemberKey) -> Result<Option<MethodRef>> {
    let mut defaults = klass.maximally_specific(key);
    defaults.retain(|method| !method.access.is_abstract());
    let names = || defaults.iter().map(|method| format!(" {}.{}", method.holder.name, method.name)).collect::<String>();
    require!(defaults.len() <= 1, INCOMPATIBLE_CHANGE, "Conflicting default methods:{}", names());
    Ok(defaults.pop())
}

impl MethodRef {
    /// How this instance method is called on a receiver that is known to be an instance of its holder.
    #[inline]
    pub fn virtual_call(self) -> Call {
        match self.vtable_index() {
            Some(index) => Call::Virtual { method: self, index },
            None if self.holder.is_interface() && self.is_virtual() => {
                Call::Interface(InterfaceCall::new(self.holder, self))
            }
            None => Call::Direct(self),
        }
    }

    /// The target of a virtual or interface call of this method on a receiver of the given class.
    #[inline]
    pub fn select(self, receiver: KlassRef) -> Result<MethodRef> {
        match self.virtual_call() {
            Call::Virtual { index, .. } => Ok(receiver.vtable[index as usize]),
            Call::Interface(call) => call.select(receiver),
            _ => Ok(self),
        }
    }

    /// Like [`Self::select`], but it names conflicting default methods on every JDK, as native reflection does.
    pub fn select_reflectively(self, receiver: KlassRef) -> Result<MethodRef> {
        let key = MemberKey::of(&self);
        self.select(receiver).or_else(|error| match receiver.class_method(key) {
            Some(_) => Err(error),
            None => default_method(receiver, key).and(Err(error)),
        })
    }

    /// The error for a call of this method that finds nothing to run in `receiver`.
    pub fn abstract_method_error(self, receiver: KlassRef) -> Error {
        let declaration = self.signature().describe_without_class(self.name);
        let modifier = if self.access.is_abstract() { "abstract " } else { "" };
        let selected = receiver.class_method(MemberKey::of(&self)).filter(|&selected| selected != self);
        let selected = selected.filter(|selected| selected.access.is_abstract());
        let selected = selected.map(|selected| format!(" Selected method is 'abstract {}'.", selected.describe()));
        failure!(
            ABSTRACT_METHOD,
            "Receiver class {receiver} does not define or inherit an implementation of the resolved method \
             '{modifier}{declaration}' of {} {}.{}",
            self.holder.external_kind(),
            self.holder,
            selected.unwrap_or_default()
        )
    }
}

impl KlassRef {
    /// The selector that asks whether a class is a subtype of this one.
    pub fn subtype_selector(self) -> u32 {
        if self.header.subtype_selector.load(Relaxed) == 0 {
            self.header.subtype_selector.store(selector_for((self, None)), Relaxed);
        }
        self.header.subtype_selector.load(Relaxed)
    }

    /// Like [`Self::is_subtype_of`], and leaves the answer in the selector cache.
    pub fn cache_subtype_test(self, other: KlassRef) -> bool {
        let answer = self.is_subtype_of(other);
        CACHE.insert(self.narrow(), other.subtype_selector(), answer.into());
        answer
    }
}
