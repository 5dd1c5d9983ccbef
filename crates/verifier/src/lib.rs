//! Bytecode verification (JVMS 4.9, 4.10): by stack maps, and by type inference for classes too old to have them.
//!
//! Both share one pass of static checks and one description of what each instruction does to a frame.
//!
//! Invariants: subroutines are [inlined](inline_subroutines) first, so nothing after this crate meets `jsr` or `ret`.
//! Work and memory are bounded by a budget that grows with the size of the code.
//!
//! It may use `classfile`. All that it knows of other classes comes through a [`Hierarchy`].

#![forbid(unsafe_code)]

mod effects;
mod error;
mod frame;
mod handlers;
mod inference;
mod members;
mod stack_map;
mod structure;
mod subroutines;
mod type_checking;
mod types;

use davit_classfile::{AccessFlags, Code, ConstantPool, Member, MemberRef, Reader, Symbol};

pub use crate::error::{Error, LoadFailed};
use crate::error::{Fault, Result, fault};
use crate::subroutines::Inlined;
pub use crate::subroutines::inline_subroutines;
use crate::types::Types;

/// The only version whose classes may be checked either way.
const TRANSITIONAL_VERSION: u16 = 50;

/// The steps that any class may take to verify, and those added for each byte of its code. The largest compiler
/// output needs a small part of this.
const BASE_BUDGET: usize = 1 << 26;
const BUDGET_PER_BYTE: usize = 1 << 9;

/// What the verifier asks about other classes. Names are never those of arrays, and naming a class may load it.
pub trait Hierarchy<'a> {
    fn is_interface(&mut self, name: Symbol<'a>) -> std::result::Result<bool, LoadFailed>;

    /// Whether the class `name` is `ancestor` or extends it.
    fn is_subclass(&mut self, name: Symbol<'a>, ancestor: Symbol<'a>) -> std::result::Result<bool, LoadFailed>;

    /// The nearest class that both types are or extend.
    fn common_superclass(
        &mut self,
        first: Symbol<'a>,
        second: Symbol<'a>,
    ) -> std::result::Result<Symbol<'a>, LoadFailed>;

    /// Whether `member` is named through a superclass of the class being verified, and is a protected member from
    /// another run-time package.
    fn is_inherited_protected(&mut self, member: &MemberRef<'a>) -> bool;
}

/// A class that has passed its format checks.
pub struct Class<'a> {
    pub pool: &'a ConstantPool<'a>,
    pub access: AccessFlags,
    /// The name that the class file gives itself.
    pub name: Symbol<'a>,
    pub super_name: Option<Symbol<'a>>,
    pub interface_names: Vec<Symbol<'a>>,
    pub fields: Vec<Member<'a>>,
    pub methods: Vec<Member<'a>>,
}

pub fn verify<'a>(class: &Class<'a>, hierarchy: &mut dyn Hierarchy<'a>) -> std::result::Result<(), Error> {
    let mut types = Types::new(class, hierarchy);
    let version = class.pool.major_version();
    if version >= TRANSITIONAL_VERSION {
        match verify_methods(class, &mut types, false) {
            Err(Error::Rejected(_) | Error::Malformed(_)) if version == TRANSITIONAL_VERSION => {}
            outcome => return outcome,
        }
    }
    verify_methods(class, &mut types, true)
}

fn verify_methods<'a>(class: &Class<'a>, types: &mut Types<'a, '_>, infer: bool) -> std::result::Result<(), Error> {
    let mut budget = BASE_BUDGET;
    for method in &class.methods {
        let Some(original) = method.code(class.pool) else { continue };
        budget += BUDGET_PER_BYTE * original.bytecode.len();
        let locate = |fault: Fault, bci| fault.locate(class.name, method, original.bytecode, bci);
        let inlined = if infer { subroutines::inline(class.pool, &original) } else { Ok(None) };
        let inlined = inlined.map_err(|(fault, bci)| locate(fault, bci))?;
        let code = inlined.as_ref().and_then(|inlined| Code::parse(&mut Reader::new(&inlined.attribute)).ok());
        let code = code.unwrap_or(original);
        let mut verifier = Verifier { class, method, code, inlined: inlined.as_ref(), types, bci: 0, budget };
        let outcome = verifier.verify(infer);
        let bci = inlined.as_ref().map_or(verifier.bci, |inlined| inlined.original_offset(verifier.bci));
        outcome.map_err(|fault| locate(fault, bci))?;
        budget = verifier.budget;
    }
    Ok(())
}

/// The verification of one method.
struct Verifier<'v, 'a, 'h> {
    class: &'v Class<'a>,
    method: &'v Member<'a>,
    code: Code<'v>,
    inlined: Option<&'v Inlined>,
    types: &'v mut Types<'a, 'h>,
    /// The current instruction, at which any fault is reported.
    bci: u32,
    budget: usize,
}

impl Verifier<'_, '_, '_> {
    fn verify(&mut self, infer: bool) -> Result<()> {
        let starts = self.check_structure()?;
        if infer { self.infer_types() } else { self.check_types(&starts) }
    }

    /// Accounts for work that is not linear in the size of the code.
    fn charge(&mut self, steps: usize) -> Result<()> {
        self.budget = self.budget.checked_sub(steps).ok_or_else(|| fault!("Method is too complex to verify"))?;
        Ok(())
    }

    /// Accounts for types that are kept until the method is done, which bounds the memory that they take.
    fn charge_memory(&mut self, slots: usize) -> Result<()> {
        self.charge(8 * slots)
    }
}
