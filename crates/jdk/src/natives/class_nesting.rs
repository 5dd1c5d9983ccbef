//! `java.lang.Class`: how classes enclose one another, share a nest or are sealed.

use davit_classfile::Attribute;
use davit_classfile::attribute::InnerClass;
use davit_loader::{KlassRef, Revision, RevisionRef, are_nestmates, nest_host};
use davit_runtime::{
    Handle, Mutator, Result, Thrown, construction, exception, known, loading, mirror, resolve, strings, throw,
    throwables,
};

use crate::types::{Class, class_array};

natives! {
    "java/lang/Class" {
        "getDeclaringClass0()Ljava/lang/Class;" => declaring_class,
        "getDeclaredClasses0()[Ljava/lang/Class;" => declared_classes,
        "getSimpleBinaryName0()Ljava/lang/String;" => simple_name,
        "getEnclosingMethod0()[Ljava/lang/Object;" => enclosing_method,
        "getNestHost0()Ljava/lang/Class;" => host_of_nest,
        "getNestMembers0()[Ljava/lang/Class;" => nest_members,
        "getPermittedSubclasses0()[Ljava/lang/Class;" => permitted_subclasses,
    }
    "jdk/internal/reflect/Reflection" {
        "areNestMates(Ljava/lang/Class;Ljava/lang/Class;)Z" => share_a_nest,
    }
}

fn revision_of(thread: &Mutator, class: Class) -> Option<RevisionRef> {
    class.declared().map(|klass| thread.keep_revision(klass.revision()))
}

fn inner_classes(revision: &Revision) -> impl Iterator<Item = InnerClass> {
    revision.attributes().inner_classes(revision.pool())
}

/// Whether a constant of `revision` names `klass`.
fn names(revision: RevisionRef, index: u16, klass: KlassRef) -> bool {
    revision.pool().class_name(index) == Some(klass.name())
}

/// Checks that `outer` counts `inner` among its members.
fn check_membership(thread: &mut Mutator, outer: KlassRef, inner: KlassRef) -> Result<()> {
    let revision = thread.keep_revision(outer.revision());
    let is_listed =
        |entry: &InnerClass| names(revision, entry.inner_index, inner) && names(revision, entry.outer_index, outer);
    match inner_classes(&revision).find(is_listed) {
        Some(entry) if resolve::class(thread, revision, entry.inner_index)? == inner => Ok(()),
        _ => Err(throw(
            thread,
            throwables::INCOMPATIBLE_CLASS_CHANGE,
            format_args!("{outer} and {inner} disagree on InnerClasses attribute"),
        )),
    }
}

fn declaring_class<'s>(thread: &mut Mutator<'s>, class: Class) -> Result<Option<Handle<'s>>> {
    let Some(revision) = revision_of(thread, class) else { return Ok(None) };
    let Some(entry) = revision.inner_class_entry().filter(|entry| entry.outer_index != 0) else { return Ok(None) };
    let outer = resolve::class(thread, revision, entry.outer_index)?;
    check_membership(thread, outer, revision.holder)?;
    mirror::of(thread, outer).map(Some)
}

fn declared_classes<'s>(thread: &mut Mutator<'s>, class: Class) -> Result<Handle<'s>> {
    let mut members = Vec::new();
    if let Some(revision) = revision_of(thread, class) {
        for entry in inner_classes(&revision).filter(|entry| names(revision, entry.outer_index, revision.holder)) {
            members.push(resolve::class(thread, revision, entry.inner_index)?);
        }
    }
    class_array(thread, &members)
}

fn simple_name<'s>(thread: &mut Mutator<'s>, class: Class) -> Result<Option<Handle<'s>>> {
    let Some(revision) = revision_of(thread, class) else { return Ok(None) };
    let name = revision.inner_class_entry().and_then(|entry| revision.pool().utf8(entry.name_index));
    name.map(|name| strings::intern_symbol(thread, name)).transpose()
}

/// The enclosing class, and the name and descriptor of the enclosing method if there is one.
fn enclosing_method<'s>(thread: &mut Mutator<'s>, class: Class) -> Result<Option<Handle<'s>>> {
    let Some(revision) = revision_of(thread, class) else { return Ok(None) };
    let Some([class_index, method_index]) = revision.attributes().enclosing_method(revision.pool()) else {
        return Ok(None);
    };
    let enclosing = resolve::class(thread, revision, class_index)?;
    let mut parts = [Some(mirror::of(thread, enclosing)?), None, None];
    if let Some((name, descriptor)) = revision.pool().name_and_type(method_index) {
        parts[1] = Some(strings::from_symbol(thread, name)?);
        parts[2] = Some(strings::from_symbol(thread, descriptor)?);
    }
    construction::new_sparse_array_from(thread, known::object::CLASS.get(), parts, |thread, part| {
        Ok(thread.get_nullable(part).map(|part| thread.handle(part)))
    })
    .map(Some)
}

fn host_of_nest<'s>(thread: &mut Mutator<'s>, Class(klass): Class) -> Result<Option<Handle<'s>>> {
    let host = klass.map(|klass| loading(thread, |host| nest_host(host, klass))).transpose()?;
    host.map(|host| mirror::of(thread, host)).transpose()
}

fn share_a_nest(thread: &mut Mutator, Class(first): Class, Class(second): Class) -> Result<bool> {
    first.zip(second).map_or(Ok(false), |(first, second)| loading(thread, |host| are_nestmates(host, first, second)))
}

/// The classes in an attribute of `klass`, less those that cannot be loaded.
fn listed_classes(thread: &mut Mutator, klass: KlassRef, attribute: Attribute) -> Result<Option<Vec<KlassRef>>> {
    let revision = thread.keep_revision(klass.revision());
    let Some(indices) = revision.attributes().classes(revision.pool(), attribute) else { return Ok(None) };
    let mut classes = Vec::new();
    for index in indices.iter() {
        match resolve::class(thread, revision, index) {
            Ok(listed) => classes.extend(Class(Some(listed)).declared()),
            Err(Thrown) if exception::is_pending(thread, throwables::LINKAGE) => _ = thread.take_exception(),
            Err(thrown) => return Err(thrown),
        }
    }
    Ok(Some(classes))
}

fn nest_members<'s>(thread: &mut Mutator<'s>, Class(klass): Class) -> Result<Option<Handle<'s>>> {
    let Some(klass) = klass else { return Ok(None) };
    let own_host = loading(thread, |host| nest_host(host, klass))?;
    let mut members = vec![own_host];
    for member in listed_classes(thread, own_host, Attribute::NestMembers)?.unwrap_or_default() {
        if loading(thread, |host| nest_host(host, member))? == own_host {
            members.push(member);
        }
    }
    class_array(thread, &members).map(Some)
}

fn permitted_subclasses<'s>(thread: &mut Mutator<'s>, Class(klass): Class) -> Result<Option<Handle<'s>>> {
    let permitted = klass.map_or(Ok(None), |klass| listed_classes(thread, klass, Attribute::PermittedSubclasses))?;
    permitted.map(|permitted| class_array(thread, &permitted)).transpose()
}
