//! Resolving a reference before its first use, for code from the cache that takes it to be resolved.
//!
//! That is done only where no program can tell: no class is loaded, no loader is called, no failure is remembered and no
//! loader gets a new constraint. Otherwise the reference is left as it is.

use davit_classfile::bytecode::InvokeKind;
use davit_classfile::{Attribute, FieldType, MethodDescriptor};

use crate::access::check_class_access;
use crate::constraints::disputable_name;
use crate::{FieldAccess, Host, KlassRef, MethodRef, Registry, RevisionRef, Symbol, resolve_call, resolve_field};

impl Registry {
    /// The class that `referrer` has found by this name, or is sure to find without a call of its loader.
    fn evident_class(&self, referrer: KlassRef, name: Symbol) -> Option<KlassRef> {
        if let Some(known) = self.loaded_type(referrer.loader, name).ok()? {
            return Some(known);
        }
        let class = self.loaded_type(self.boot_loader(), name).ok()??;
        (referrer.loader.kind.is_builtin() && class.module() == self.java_base()).then_some(class)
    }

    pub fn anticipate_class(&self, referrer: RevisionRef, index: u16) -> Option<KlassRef> {
        if let Some(class) = referrer.resolved_class(index) {
            return Some(class);
        }
        let (holder, name) = (referrer.holder, referrer.pool.class_name(index)?);
        let class = if index == referrer.this_index { holder } else { self.evident_class(holder, name)? };
        check_class_access(holder, class).ok()?;
        referrer.set_class(index, class).ok()
    }

    /// Whether a member of `holder` with these types can be resolved for `referrer` with no effect on anything else.
    fn resolves_quietly<'a>(
        &self,
        referrer: KlassRef,
        holder: KlassRef,
        is_private: bool,
        types: impl IntoIterator<Item = FieldType<'a>>,
    ) -> bool {
        let has_nest_host = |class: KlassRef| {
            let claim = class.original.attributes.index(&class.original.pool, Attribute::NestHost);
            class.nest_host.get().is_some()
                || claim.is_none_or(|index| self.anticipate_class(class.original(), index).is_some())
        };
        let loaders = [referrer.loader, holder.loader];
        let is_settled = |name| loaders.iter().all(|loader| loader.loaded_class(name).is_some());
        // The built-in loaders agree on every name that they share.
        let adds_no_constraint = loaders[0] == loaders[1]
            || loaders.iter().all(|loader| loader.kind.is_builtin())
            || types.into_iter().filter_map(disputable_name).all(is_settled);
        adds_no_constraint && (!is_private || referrer == holder || has_nest_host(referrer) && has_nest_host(holder))
    }

    pub fn anticipate_field(
        &self,
        host: &mut dyn Host,
        user: MethodRef,
        index: u16,
        access: FieldAccess,
    ) -> Option<()> {
        let member = user.pool().member(index)?;
        let class = self.anticipate_class(user.revision(), member.class_index)?;
        let field = class.find_field(member.name, member.descriptor)?;
        if !self.resolves_quietly(user.holder, field.holder, field.access.is_private(), [FieldType(member.descriptor)])
        {
            return None;
        }
        resolve_field(host, user, index, access).ok().map(drop)
    }

    pub fn anticipate_call(
        &self,
        host: &mut dyn Host,
        referrer: RevisionRef,
        index: u16,
        kind: InvokeKind,
    ) -> Option<()> {
        let member = referrer.pool.member(index)?;
        let class = self.anticipate_class(referrer, member.class_index)?;
        let method =
            class.polymorphic_method(member.name).or_else(|| class.find_method(member.name, member.descriptor))?;
        // The compiler takes an intrinsic that has been linked to have been called, and so its class to be initialized.
        if method.access.is_static() && !method.holder.is_initialized() {
            return None;
        }
        let signature = MethodDescriptor(method.descriptor);
        let types = signature.parameters().chain(signature.result());
        if !self.resolves_quietly(referrer.holder, method.holder, method.access.is_private(), types) {
            return None;
        }
        resolve_call(host, referrer, index, kind).ok().map(drop)
    }
}
