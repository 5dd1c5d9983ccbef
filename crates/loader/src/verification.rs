//! Runs the verifier on a loaded class, and answers its questions by loading others.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use davit_classfile::{ClassFile, ConstantPool, Member, MemberKind, MemberRef};
use davit_verifier::{Class, Hierarchy, LoadFailed};
use rustc_hash::FxHashMap;

use crate::error::failure;
use crate::pointer::Pointer;
use crate::verdict::{Transcript, Verdict};
use crate::{Error, Host, KlassRef, Result, Symbol, load_class};

pub(crate) fn verify(host: &mut dyn Host, klass: KlassRef) -> Result<()> {
    let member = |access, name, descriptor, attributes| Member { access, name, descriptor, attributes };
    let fields = klass.fields.iter().map(|field| member(field.access, field.name, field.descriptor, field.attributes));
    let methods =
        klass.methods.iter().map(|method| member(method.access, method.name, method.descriptor, method.attributes));
    if let Some(verdict) = Verdict::stored(klass) {
        let mut hierarchy = LoadingHierarchy::new(host, klass);
        match verdict.still_holds(klass, &mut hierarchy) {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            // The verifier would have come to the same question.
            Err(LoadFailed) => return Err(hierarchy.error.unwrap_or(Error::Pending)),
        }
    }
    verify_members(host, klass, &klass.original.pool, fields.collect(), methods.collect())?.store(klass);
    Ok(())
}

/// Verifies a class file that is to take the place of the class's own.
pub(crate) fn verify_file(host: &mut dyn Host, klass: KlassRef, file: &ClassFile<'static>) -> Result<()> {
    verify_members(host, klass, &file.pool, file.fields.clone(), file.methods.clone()).map(drop)
}

fn verify_members(
    host: &mut dyn Host,
    klass: KlassRef,
    pool: &ConstantPool<'static>,
    fields: Vec<Member<'static>>,
    methods: Vec<Member<'static>>,
) -> Result<Transcript> {
    let class = Class {
        pool: Pointer::to(pool).unbounded(),
        access: klass.access,
        name: klass.name,
        super_name: klass.superclass.map(|superclass| superclass.name),
        interface_names: klass.interfaces.iter().map(|interface| interface.name).collect(),
        fields,
        methods,
    };
    let (registry, start, mut transcript) = (host.registry(), Instant::now(), Transcript::default());
    let mut loader = LoadingHierarchy::new(host, klass);
    let outcome = davit_verifier::verify(&class, &mut transcript.of(&mut loader));
    registry.verifying_time.add(start.elapsed().saturating_sub(loader.loading_time));
    registry.verified_classes.fetch_add(1, Relaxed);
    outcome.map(|()| transcript).map_err(|error| match error {
        davit_verifier::Error::Rejected(message) => failure!(VERIFY, "{message}"),
        davit_verifier::Error::Malformed(message) => failure!(CLASS_FORMAT, "{message}"),
        davit_verifier::Error::LoadFailed => loader.error.unwrap_or(Error::Pending),
    })
}

struct LoadingHierarchy<'h, 'a> {
    host: &'h mut dyn Host,
    klass: KlassRef,
    /// Classes that the loader may not find by name: this one if it is hidden, and common superclasses.
    known: FxHashMap<Symbol<'a>, KlassRef>,
    error: Option<Error>,
    loading_time: Duration,
}

type Answer<T> = std::result::Result<T, LoadFailed>;

impl<'h, 'a> LoadingHierarchy<'h, 'a> {
    fn new(host: &'h mut dyn Host, klass: KlassRef) -> Self {
        let known = [(klass.name, klass)].into_iter().collect();
        Self { host, klass, known, error: None, loading_time: Duration::ZERO }
    }

    fn load(&mut self, name: Symbol<'a>) -> Answer<KlassRef> {
        if let Some(known) = self.known.get(&name).copied().or_else(|| self.klass.loader.loaded_class(name)) {
            return Ok(known);
        }
        let (start, loaded) = (Instant::now(), load_class(self.host, self.klass.loader, name));
        self.loading_time += start.elapsed();
        loaded.map_err(|error| {
            self.error = Some(error);
            LoadFailed
        })
    }
}

impl<'a> Hierarchy<'a> for LoadingHierarchy<'_, 'a> {
    fn is_interface(&mut self, name: Symbol<'a>) -> Answer<bool> {
        Ok(self.load(name)?.is_interface())
    }

    fn is_subclass(&mut self, name: Symbol<'a>, ancestor: Symbol<'a>) -> Answer<bool> {
        Ok(self.load(name)?.is_subtype_of(self.load(ancestor)?))
    }

    fn common_superclass(&mut self, first: Symbol<'a>, second: Symbol<'a>) -> Answer<Symbol<'a>> {
        let (first, second) = (self.load(first)?, self.load(second)?);
        let shared = first.ancestry().filter(|ancestor| !ancestor.is_interface() && second.is_subtype_of(*ancestor));
        // A superclass is of no use if this loader means another class by its name.
        let mut usable =
            shared.filter(|&ancestor| self.klass.loader.loaded_class(ancestor.name).is_none_or(|own| own == ancestor));
        let Some(common) = usable.next() else { return Ok("java/lang/Object".into()) };
        self.known.entry(common.name).or_insert(common);
        Ok(common.name)
    }

    fn is_inherited_protected(&mut self, member: &MemberRef<'a>) -> bool {
        let Some(superclass) = self.klass.ancestry().skip(1).find(|ancestor| ancestor.name == member.class) else {
            return false;
        };
        let found = match member.kind {
            MemberKind::Field => {
                superclass.find_field(member.name, member.descriptor).map(|field| (field.access, field.holder))
            }
            _ => superclass.find_method(member.name, member.descriptor).map(|method| (method.access, method.holder)),
        };
        found.is_some_and(|(access, holder)| access.is_protected() && holder.package != self.klass.package)
    }
}
