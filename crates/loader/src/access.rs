//! Access control (JVMS 5.4.4): packages, modules, protected members and nests.

use davit_classfile::{AccessFlags, Attribute};

use crate::error::{OUT_OF_MEMORY, failure, require};
use crate::pointer::Pointer;
use crate::{Error, FieldRef, Host, Klass, KlassRef, MethodRef, Package, Result, resolve_class};

/// Why code in one package cannot use a class.
pub(crate) enum Obstacle {
    NotPublic,
    /// The end of a sentence that starts with "because".
    Module(String),
}

pub(crate) fn obstacle(from: Pointer<Package>, klass: &Klass) -> Option<Obstacle> {
    let (module, owner) = (from.module, klass.module());
    if from == klass.package {
        None
    } else if !klass.access.is_public() {
        Some(Obstacle::NotPublic)
    } else if module == owner {
        None
    } else if !module.reads(&owner) {
        Some(Obstacle::Module(format!("{module} does not read {owner}")))
    } else if !klass.package.is_exported_to(&module) {
        Some(Obstacle::Module(format!("{owner} does not export {} to {module}", klass.package.name().dotted())))
    } else {
        None
    }
}

pub fn check_class_access(referrer: KlassRef, klass: KlassRef) -> Result<()> {
    let klass = klass.innermost();
    match obstacle(referrer.package, &klass).filter(|_| !referrer.is_reflection_accessor && !klass.is_array()) {
        None => Ok(()),
        Some(Obstacle::NotPublic) => Err(failure!(
            ILLEGAL_ACCESS,
            "failed to access class {klass} from class {referrer} ({})",
            klass.describe_origins(&referrer)
        )),
        Some(Obstacle::Module(reason)) => Err(failure!(
            ILLEGAL_ACCESS,
            "class {referrer} (in {}) cannot access class {klass} (in {}) because {reason}",
            referrer.module(),
            klass.module()
        )),
    }
}

/// Whether `referrer` may use a member of `holder` that it names through the class `through`.
fn can_access_member(
    host: &mut dyn Host,
    referrer: KlassRef,
    through: KlassRef,
    holder: KlassRef,
    access: AccessFlags,
) -> Result<bool> {
    if access.is_public() || referrer == holder || referrer.is_reflection_accessor {
        return Ok(true);
    } else if access.is_private() {
        return are_nestmates(host, referrer, holder);
    }
    let is_related = access.is_static() || through.is_subtype_of(referrer) || referrer.is_subtype_of(through);
    let is_subclass = !referrer.is_interface() && referrer.is_subtype_of(holder);
    Ok(referrer.package == holder.package || access.is_protected() && is_subclass && is_related)
}

fn modifiers(access: AccessFlags) -> String {
    let words =
        [(access.is_abstract(), "abstract "), (access.is_protected(), "protected "), (access.is_private(), "private ")];
    words.into_iter().filter_map(|(is_set, word)| is_set.then_some(word)).collect()
}

pub(crate) fn check_field_access(
    host: &mut dyn Host,
    referrer: KlassRef,
    through: KlassRef,
    field: FieldRef,
) -> Result<()> {
    require!(
        can_access_member(host, referrer, through, field.holder, field.access)?,
        ILLEGAL_ACCESS,
        "class {referrer} tried to access {}field {field} ({}){}",
        modifiers(field.access),
        referrer.describe_origins(&field.holder),
        nest_problems(host, field.access, [referrer, field.holder])
    );
    Ok(())
}

pub(crate) fn check_method_access(
    host: &mut dyn Host,
    referrer: KlassRef,
    through: KlassRef,
    method: MethodRef,
) -> Result<()> {
    // An array's `clone` is public, though it is `Object`'s (JLS 10.7).
    let is_array_clone = through.is_array() && method.name == "clone";
    require!(
        is_array_clone || can_access_member(host, referrer, through, method.holder, method.access)?,
        ILLEGAL_ACCESS,
        "class {referrer} tried to access {}method '{}' ({}){}",
        modifiers(method.access),
        method.describe(),
        referrer.describe_origins(&method.holder),
        nest_problems(host, method.access, [referrer, method.holder])
    );
    Ok(())
}

pub fn are_nestmates(host: &mut dyn Host, first: KlassRef, second: KlassRef) -> Result<bool> {
    Ok(nest_host(host, first)? == nest_host(host, second)?)
}

/// The host of a class's nest. A class whose claim to a nest is not borne out is its own host.
pub fn nest_host(host: &mut dyn Host, klass: KlassRef) -> Result<KlassRef> {
    if let Some(&known) = klass.nest_host.get() {
        return Ok(known);
    }
    let confirmed = claimed_nest_host(host, klass)?.unwrap_or(klass);
    Ok(*klass.nest_host.get_or_init(|| confirmed))
}

/// The host that a class claims, or why the claim is not borne out. Only a `VirtualMachineError` is thrown.
fn claimed_nest_host(host: &mut dyn Host, klass: KlassRef) -> Result<std::result::Result<KlassRef, String>> {
    let Some(index) =
        klass.original.attributes.index(&klass.original.pool, Attribute::NestHost).filter(|_| !klass.is_hidden)
    else {
        return Ok(Ok(klass));
    };
    let claimed = match resolve_class(host, klass.original(), index) {
        Ok(claimed) => claimed,
        Err(error) => {
            let cause = match &error {
                Error::Failure(failure) => (failure.class != OUT_OF_MEMORY).then(|| failure.to_string()),
                Error::Pending => host.pending_ordinary_exception(),
            };
            let (cause, name) = (cause.ok_or(error)?, klass.original.pool.class_name(index).unwrap_or_default());
            host.clear_pending();
            return Ok(Err(format!("Nest host resolution of {klass} with host {name} failed: {cause}")));
        }
    };
    let problem = if claimed.package != klass.package {
        "types are in different packages"
    } else if claimed.is_array() {
        "host is not an instance class"
    } else if !claimed.lists(Attribute::NestMembers, &klass.name) {
        "current type is not listed as a nest member"
    } else {
        return Ok(Ok(claimed));
    };
    let (own, other) = (klass.loader, claimed.loader);
    Ok(Err(format!("Type {klass} (loader: {own}) is not a nest member of type {claimed} (loader: {other}): {problem}")))
}

/// The end of the message for a refused access, which says why the classes are not in the nests that they claim.
fn nest_problems(host: &mut dyn Host, access: AccessFlags, classes: [KlassRef; 2]) -> String {
    let classes = classes.into_iter().filter(|_| access.is_private());
    let problems: Vec<_> = classes.filter_map(|klass| claimed_nest_host(host, klass).ok()?.err()).collect();
    if problems.is_empty() { String::new() } else { format!(", ({})", problems.join(", ")) }
}

impl Klass {
    /// Whether `name` stands in the class's `NestMembers` or `PermittedSubclasses`.
    pub(crate) fn lists(&self, attribute: Attribute, name: &[u8]) -> bool {
        let pool = &self.original.pool;
        let mut indices = self.original.attributes.classes(pool, attribute).unwrap_or_default().iter();
        indices.any(|index| pool.class_name(index).is_some_and(|listed| listed.0 == name))
    }
}
