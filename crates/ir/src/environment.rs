//! What the compiler may ask about the running program.
//!
//! Classes, methods and objects appear as small numbers that mean something only within one compilation, so neither
//! the SSA nor the machine code holds an address. No question loads a class or runs Java code.
//!
//! An answer of `None`, and one of `false` to `is_initialized` or an `assume_` question, says only that nothing is known.
//! The code must be right even if that changes, and stored code is reused without asking such a question again.

use std::rc::Rc;

use cranelift_entity::entity_impl;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::op::{Access, ClassProperty, Constant, Fault, Reason};
use crate::{Element, Kind};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $prefix:literal,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}
pub(crate) use ids;

ids! {
    ClassId "class",
    MethodId "method",
    FieldId "field",
    /// An object on the heap. Different ids are different objects.
    ObjectId "object",
    /// A call site: an instruction that the runtime dispatches or performs. Compiled code calls it as it would a
    /// method.
    SiteId "site",
    /// A native routine that neither collects nor throws.
    LeafId "leaf",
}

/// The declared type of a parameter, result or field.
#[derive(Clone, Copy, Debug)]
pub struct Declared {
    pub element: Element,
    /// The class, if it is loaded and the verifier vouches for it, as it does not for interfaces.
    pub class: Option<ClassId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Handler {
    pub start: u32,
    pub end: u32,
    pub target: u32,
    /// The constant-pool index of the class caught; zero catches everything.
    pub class: u16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum InlineHint {
    #[default]
    None,
    Always,
    Never,
}

pub struct MethodInfo {
    pub holder: ClassId,
    pub is_static: bool,
    pub is_synchronized: bool,
    pub is_constructor: bool,
    pub is_caller_sensitive: bool,
    /// Whether it only passes on a reflective call, so that `Reflection.getCallerClass` skips its frame.
    pub is_transparent: bool,
    /// Whether stack walks read its locals, so that its calls always need a frame state.
    pub shows_locals: bool,
    pub inline_hint: InlineHint,
    /// The receiver, if any, comes first.
    pub parameters: SmallVec<[Declared; 4]>,
    pub result: Option<Declared>,
    /// Zero for a method without bytecode.
    pub code_size: u32,
    pub intrinsic: Option<crate::build::Intrinsic>,
    pub leaf: Option<Leaf>,
}

/// A method's bytecode, and its profile as it stood when first asked for.
pub struct Body {
    pub code: Vec<u8>,
    pub max_locals: u16,
    pub handlers: Vec<Handler>,
    /// Laid out as [`davit_layout::profile`] says; empty if the method has never run.
    pub profile: Vec<u32>,
    pub invocations: u32,
}

/// A native routine that stands in for a method, and takes the same arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    pub id: LeafId,
    pub writes: Writes,
    /// Whether it may do nothing and return [`Leaf::DECLINED`], leaving the work to the method itself.
    pub may_decline: bool,
    /// Whether it declines now and then whatever its arguments are, so that a guard against that would fail.
    pub declines_regularly: bool,
}

impl Leaf {
    pub const DECLINED: i64 = i64::MIN;
}

/// The memory that an operation may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Writes {
    Nothing,
    Arrays,
    Anything,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct ClassInfo {
    pub is_interface: bool,
    /// No other class is or will be a subtype.
    pub is_final: bool,
    /// Instances can be made by bumping a pointer: it is concrete and small.
    pub is_plain: bool,
    pub has_finalizer: bool,
    /// Instances mean nothing to the collector beyond their fields, so they may be replaced by them.
    pub is_replaceable: bool,
    pub is_root: bool,
    pub instance_size: u32,
    /// Where subtypes list it in their display; zero if they do not.
    pub display_index: u8,
    /// For an array class, the type of the elements.
    pub element: Option<Element>,
}

impl ClassInfo {
    pub fn has(&self, property: ClassProperty) -> bool {
        match property {
            ClassProperty::Array => self.element.is_some(),
            ClassProperty::ReferenceArray => self.element == Some(Element::Reference),
            ClassProperty::Finalizer => self.has_finalizer,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FieldInfo {
    pub id: FieldId,
    pub holder: ClassId,
    pub offset: u32,
    pub declared: Declared,
    pub is_volatile: bool,
    /// Whether every read has to be made, though it orders nothing else.
    pub is_polled: bool,
    /// The leaf that reads it, given the object, if a load is not always enough.
    pub loaded_by: Option<Leaf>,
    pub is_final: bool,
}

/// The array in which a vector, a mask or a shuffle of the vector API keeps its lanes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Payload {
    /// The type of the lanes in compiled code. A mask's are integers, and its array is of booleans.
    pub element: Element,
    pub lanes: u8,
    pub is_mask: bool,
    pub array: ClassId,
    pub field: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Dispatch {
    Direct,
    Virtual { index: u32 },
    Interface,
}

/// A linked call site.
#[derive(Clone, Copy, Debug)]
pub struct CallTarget {
    pub method: MethodId,
    pub dispatch: Dispatch,
    /// The class or interface that the site names.
    pub class: ClassId,
    /// Whether a direct call has yet to check that its receiver is a `class`.
    pub checks_receiver: bool,
    /// A last argument that linkage supplied.
    pub appendix: Option<Constant>,
}

/// What an instruction takes from the operand stack and leaves on it.
pub struct StackEffect {
    pub operands: SmallVec<[Kind; 4]>,
    pub result: Option<Element>,
}

/// Fields of the JDK's classes that the compiler reads on its own account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum KnownField {
    HandleForm,
    FormEntry,
    MemberMethod,
    MethodTarget,
    IntegerValue,
    LongValue,
    Referent,
    Discovered,
    MirroredKlass,
    MirrorModifiers,
    MirrorComponent,
}

pub trait Environment {
    fn method(&self, method: MethodId) -> Rc<MethodInfo>;
    fn body(&self, method: MethodId) -> Rc<Body>;
    /// As in `java.lang.String::hashCode`.
    fn method_name(&self, method: MethodId) -> String;
    fn source_line(&self, method: MethodId, bci: u32) -> Option<u32>;
    /// The number of SSA nodes in the method's own optimized code, if it has any.
    fn optimized_size(&self, method: MethodId) -> Option<u32>;
    /// Whether a speculation of this kind at this instruction has failed too often to be made again.
    fn keeps_failing(&self, method: MethodId, bci: u32, reason: Reason) -> bool;
    /// The class that a type profile's cell names, if it is still loaded.
    fn profiled_class(&self, cell: u32) -> Option<ClassId>;
    fn report_inlining(&self, depth: usize, bci: u32, callee: MethodId, verdict: Result<&'static str, &'static str>);

    // The next four give `None` while the instruction's constant-pool entry is unresolved.
    fn class_at(&self, method: MethodId, index: u16) -> Option<ClassId>;
    fn constant_at(&self, method: MethodId, index: u16) -> Option<Constant>;
    fn field_at(&self, method: MethodId, bci: u32) -> Option<FieldInfo>;
    fn call_at(&self, method: MethodId, bci: u32) -> Option<CallTarget>;

    /// The effect of an instruction that names a constant-pool entry, whether resolved or not.
    fn stack_effect(&self, method: MethodId, bci: u32) -> StackEffect;
    /// A call site that performs the instruction, and records receivers in the profile if asked to.
    fn site(&self, method: MethodId, bci: u32, profiles: bool) -> SiteId;

    fn class(&self, class: ClassId) -> ClassInfo;
    fn is_initialized(&self, class: ClassId) -> bool;
    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool;
    fn component(&self, array: ClassId) -> Option<ClassId>;
    fn array_of(&self, component: ClassId) -> Option<ClassId>;
    fn primitive_array(&self, element: Element) -> ClassId;
    /// The class whose instances have the field, unless that is static.
    fn instance_holder(&self, field: FieldId) -> Option<ClassId>;
    fn mirror(&self, class: ClassId) -> ObjectId;
    /// The payload of the instances, if this is an initialized class of vectors, masks or shuffles.
    fn payload(&self, class: ClassId) -> Option<Payload>;
    /// The class of the exception for a fault, if that has been initialized.
    fn exception_class(&self, fault: Fault) -> Option<ClassId>;
    /// All the fields of an instance, if copying them is all that `Object.clone` does.
    fn cloned_fields(&self, class: ClassId) -> Option<Vec<FieldInfo>>;
    /// The method that a call selects for a receiver of exactly this class, unless that is an error.
    fn select(&self, receiver: ClassId, target: &CallTarget) -> Option<MethodId>;
    /// The one method that a call selects for all loaded subtypes of `bound`. The code then depends on that.
    fn assume_unique_target(&self, bound: ClassId, target: &CallTarget) -> Option<MethodId>;
    /// Whether `class` has no loaded subclass. If so, the code depends on that.
    fn assume_no_subclass(&self, class: ClassId) -> bool;
    /// Whether the code depends on anything so far, and so could be invalidated while it runs.
    fn has_assumptions(&self) -> bool;

    fn class_of(&self, object: ObjectId) -> ClassId;
    /// The class, other than a primitive one, that a `java.lang.Class` stands for.
    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId>;
    fn array_length(&self, array: ObjectId) -> Option<i32>;
    /// The field's value, if it will not change.
    fn constant_field(&self, object: ObjectId, field: FieldId) -> Option<Constant>;
    /// The element's value, if it will not change.
    fn constant_element(&self, array: ObjectId, index: i32) -> Option<Constant>;
    /// The `int` that a leaf gives for these objects, if it always gives the same.
    fn constant_answer(&self, leaf: LeafId, arguments: &[ObjectId]) -> Option<i32>;
    fn known_field(&self, field: KnownField) -> FieldInfo;
    /// The array of preallocated boxes for `Int` or `Long`, the first of which holds -128.
    fn box_cache(&self, kind: Kind) -> Option<ObjectId>;
    /// The method that `invokeBasic` runs for this method handle.
    fn handle_target(&self, handle: ObjectId) -> Option<MethodId>;
    /// The call that `linkToVirtual` or `linkToInterface` makes for this `MemberName`.
    fn member_target(&self, member: ObjectId) -> Option<CallTarget>;
}
