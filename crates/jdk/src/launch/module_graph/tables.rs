//! What the JDK told the VM while it built the boot layer: each module's packages, reads and exports.

use davit_loader::{ExportTarget, ModuleDescriptor, ModuleRef, Symbol};
use davit_runtime::{Handle, Mutator, Obj, Result, loading};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::classes::loaders::{MODULE, module_record};
use crate::natives::module::define_record;

#[derive(Serialize, Deserialize)]
pub struct Tables(Vec<Module>);

#[derive(Serialize, Deserialize)]
struct Module {
    /// The index of its `java.lang.Module` in the graph.
    object: usize,
    descriptor: ModuleDescriptor,
    packages: Vec<Vec<u8>>,
    reads: Vec<Target>,
    /// Each with the index of its package.
    exports: Vec<(usize, Target)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Target {
    Everyone,
    AllUnnamed,
    Module(usize),
}

impl Tables {
    /// Fails if a module of the graph knows one that is not in it.
    pub fn capture(objects: &[Obj]) -> Option<Self> {
        let records = objects.iter().enumerate().filter(|(_, object)| MODULE.is_instance(**object));
        let records = records.filter_map(|(index, &object)| Some((module_record(object)?, index)));
        let records: Vec<_> = records.filter(|(module, _)| module.name.is_some()).collect();
        let indices: FxHashMap<ModuleRef, usize> = records.iter().map(|record| record.0).zip(0..).collect();
        let target = |target| match target {
            ExportTarget::Everyone => Some(Target::Everyone),
            ExportTarget::AllUnnamed => Some(Target::AllUnnamed),
            ExportTarget::Module(module) => indices.get(&module).copied().map(Target::Module),
        };
        let describe = |&(module, object): &(ModuleRef, usize)| {
            let mut packages = module.loader.packages();
            packages.retain(|package| package.module == module);
            let exports = packages.iter().enumerate().flat_map(|(index, package)| {
                package.export_targets().into_iter().map(move |to| Some((index, target(to)?)))
            });
            Some(Module {
                object,
                descriptor: module.descriptor()?.clone(),
                packages: packages.iter().map(|package| package.name().to_vec()).collect(),
                reads: module.read_targets().into_iter().map(target).collect::<Option<_>>()?,
                exports: exports.collect::<Option<_>>()?,
            })
        };
        records.iter().map(describe).collect::<Option<_>>().map(Self)
    }

    pub fn restore(&self, thread: &mut Mutator, objects: &[Handle]) -> Result<()> {
        let define = |module: &Module| {
            define_record(thread, objects[module.object], module.descriptor.clone(), &module.packages)
        };
        let records: Vec<_> = self.0.iter().map(define).collect::<Result<_>>()?;
        let target = |target| match target {
            Target::Everyone => ExportTarget::Everyone,
            Target::AllUnnamed => ExportTarget::AllUnnamed,
            Target::Module(index) => ExportTarget::Module(records[index]),
        };
        for (module, record) in self.0.iter().zip(&records) {
            module.reads.iter().for_each(|&read| record.add_reads(target(read)));
            for &(package, to) in &module.exports {
                loading(thread, |_| record.add_exports(Symbol(&module.packages[package]), target(to)))?;
            }
        }
        Ok(())
    }
}
