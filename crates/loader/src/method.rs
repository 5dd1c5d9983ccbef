//! A method of a loaded class.

use std::fmt;
use std::sync::atomic::Ordering::{self, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use davit_classfile::{AccessFlags, Attributes, Code, FieldType, Member, MethodDescriptor, Reader};
use davit_layout::{BasicType, MethodHeader};

use crate::pointer::Pointer;
use crate::{Annotations, Config, Intrinsic, KlassRef, Origin, Symbol};

pub type MethodRef = Pointer<Method>;

/// Where the bytecode starts in the body of a `Code` attribute.
const BYTECODE_OFFSET: usize = 8;

pub(crate) const NO_VTABLE_INDEX: u32 = u32::MAX;

/// How many argument types fit in a word, at four bits each.
const PACKED_ARGUMENTS: usize = 16;

#[repr(C)]
pub struct Method {
    pub header: MethodHeader,
    pub holder: KlassRef,
    interpreter_code: AtomicPtr<u8>,
    pub max_stack: u16,
    pub max_locals: u16,
    pub access: AccessFlags,
    /// The slots that the arguments take in a frame, receiver included.
    pub argument_slots: u16,
    /// How many arguments there are, receiver included.
    pub argument_words: u16,
    /// `None` for `void`.
    pub result_type: Option<BasicType>,
    pub intrinsic: Option<Intrinsic>,
    pub annotations: Annotations,
    code_length: u16,
    pub(crate) vtable_index: u32,
    /// An interface method's selector when it is called through its own interface; zero until one is needed.
    pub(crate) selector: AtomicU32,
    packed_argument_types: u64,
    native_function: AtomicUsize,
    jni_address: AtomicUsize,
    pub(crate) name: Symbol<'static>,
    pub(crate) descriptor: Symbol<'static>,
    pub(crate) attributes: Attributes<'static>,
    /// The body of the `Code` attribute, with subroutines inlined; empty if there is none.
    code: &'static [u8],
}

/// Where the stub of a JNI call finds a method's class and its C function.
impl Method {
    pub const HOLDER_OFFSET: usize = std::mem::offset_of!(Self, holder);
    pub const JNI_ADDRESS_OFFSET: usize = std::mem::offset_of!(Self, jni_address);
}

pub(crate) fn basic_type(field_type: FieldType) -> BasicType {
    field_type.0.first().and_then(|&first| BasicType::from_descriptor(first)).unwrap_or(BasicType::Reference)
}

impl Method {
    pub(crate) fn new(config: &Config, holder: KlassRef, member: &Member<'static>, code: &'static [u8]) -> Self {
        let has_receiver = !member.access.is_static();
        let mut packed_argument_types = if has_receiver { BasicType::Reference as u64 } else { 0 };
        let (mut argument_slots, mut argument_words) = (u16::from(has_receiver), u16::from(has_receiver));
        let mut parameters = MethodDescriptor(member.descriptor).parameters();
        for parameter in parameters.by_ref().map(basic_type) {
            packed_argument_types |= (parameter as u64).unbounded_shl(4 * u32::from(argument_words));
            argument_slots = argument_slots.saturating_add(1 + u16::from(parameter.size() == 8));
            argument_words += 1;
        }
        let mut reader = Reader::new(code);
        let (max_stack, max_locals, code_length) = (reader.u16(), reader.u16(), reader.u32());
        Self {
            header: MethodHeader {
                entry: config.interpreter_entry.into(),
                invocation_limit: config.invocation_limit.into(),
                back_edge_limit: config.back_edge_limit.into(),
                ..MethodHeader::default()
            },
            holder,
            interpreter_code: AtomicPtr::default(),
            max_stack: max_stack.unwrap_or(0),
            max_locals: max_locals.unwrap_or(argument_slots),
            access: member.access,
            argument_slots,
            argument_words,
            result_type: parameters.result().map(basic_type),
            intrinsic: None,
            annotations: Annotations::empty(),
            code_length: code_length.unwrap_or(0) as u16,
            vtable_index: NO_VTABLE_INDEX,
            selector: AtomicU32::default(),
            packed_argument_types,
            native_function: AtomicUsize::default(),
            jni_address: AtomicUsize::default(),
            name: member.name,
            descriptor: member.descriptor,
            attributes: member.attributes,
            code,
        }
    }

    #[inline]
    pub fn name(&self) -> Symbol<'_> {
        self.name
    }

    #[inline]
    pub fn descriptor(&self) -> Symbol<'_> {
        self.descriptor
    }

    /// The interpreter's rewritten code; null until the method first runs.
    #[inline]
    pub fn interpreter_code(&self, ordering: Ordering) -> *mut u8 {
        self.interpreter_code.load(ordering)
    }

    /// # Safety
    /// `code` is the interpreter's cells for this method, just after its profile, and lives as long as the method.
    pub unsafe fn set_interpreter_code(&self, code: *mut u8) {
        self.interpreter_code.store(code, Release);
    }

    /// What the runtime calls for a native method; zero until it is bound.
    #[inline]
    pub fn native_function(&self) -> usize {
        self.native_function.load(Acquire)
    }

    /// # Safety
    /// `address` is zero, or a function of the runtime's type for natives that returns this method's result.
    pub unsafe fn set_native_function(&self, address: usize) {
        self.native_function.store(address, Release);
    }

    /// The C function behind a JNI method; zero until it is bound.
    #[inline]
    pub fn jni_address(&self) -> usize {
        self.jni_address.load(Acquire)
    }

    /// # Safety
    /// `address` is a C function with this method's JNI signature, or else the method is not bound to call it.
    pub unsafe fn set_jni_address(&self, address: usize) {
        self.jni_address.store(address, Release);
    }

    pub fn attributes(&self) -> Attributes<'_> {
        self.attributes
    }

    /// The bytecode, which is empty for an abstract or native method. Linked code has no `jsr` or `ret`.
    #[inline]
    pub fn bytecode(&self) -> &[u8] {
        self.code.get(BYTECODE_OFFSET..BYTECODE_OFFSET + usize::from(self.code_length)).unwrap_or_default()
    }

    /// The bytecode with its handlers and debugging tables; all empty for an abstract or native method.
    #[inline]
    pub fn code(&self) -> Code<'_> {
        Code::parse(&mut Reader::new(self.code)).unwrap_or_default()
    }

    pub fn line_at(&self, bci: u32) -> Option<u16> {
        self.code().line_at(self.pool(), bci)
    }

    #[inline]
    pub fn signature(&self) -> MethodDescriptor<'_> {
        MethodDescriptor(self.descriptor)
    }

    /// The type of each argument, receiver first.
    #[inline]
    pub fn argument_types(&self) -> impl ExactSizeIterator<Item = BasicType> {
        use BasicType::*;
        const TYPES: [BasicType; 9] = [Boolean, Byte, Char, Short, Int, Long, Float, Double, Reference];
        let (packed, count) = (self.packed_argument_types, usize::from(self.argument_words));
        let packed_parameters = PACKED_ARGUMENTS - usize::from(!self.access.is_static());
        let mut unpacked = self.signature().parameters().skip(packed_parameters);
        (0..count).map(
            #[inline(always)]
            move |index| {
                if index < PACKED_ARGUMENTS {
                    TYPES[((packed >> (4 * index) & 15) as usize).min(TYPES.len() - 1)]
                } else {
                    unpacked.next().map_or(Reference, basic_type)
                }
            },
        )
    }

    /// Whether there is an argument with this index, and it is a reference.
    #[inline]
    pub fn takes_reference_at(&self, index: usize) -> bool {
        if index < PACKED_ARGUMENTS {
            self.packed_argument_types >> (4 * index) & 15 == BasicType::Reference as u64
        } else {
            self.argument_types().nth(index) == Some(BasicType::Reference)
        }
    }

    /// The type of each parameter, without the receiver.
    #[inline]
    pub fn parameter_types(&self) -> impl ExactSizeIterator<Item = BasicType> {
        let mut types = self.argument_types();
        if !self.access.is_static() {
            types.next();
        }
        types
    }

    pub fn is_constructor(&self) -> bool {
        self.name == "<init>"
    }

    /// Whether the VM has made the method for a call site to be linked to.
    pub fn is_adapter(&self) -> bool {
        self.holder.origin == Origin::CallSite && self.access.is_static()
    }

    /// Whether stack traces leave the method out.
    pub fn is_hidden(&self) -> bool {
        self.annotations.contains(Annotations::HIDDEN)
    }

    /// Whether the method may override others and be overridden.
    #[inline]
    pub(crate) fn is_virtual(&self) -> bool {
        !self.access.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE) && !self.name.starts_with(b"<")
    }

    /// The method's index in the vtables of its holder's subclasses, unless no class can override it.
    #[inline]
    pub fn vtable_index(&self) -> Option<u32> {
        (self.vtable_index != NO_VTABLE_INDEX).then_some(self.vtable_index)
    }

    /// The method's position among its holder's, which no redefinition changes.
    pub fn index(&self) -> usize {
        let (identity, originals) = (Pointer::to(self).identity(), self.holder.methods);
        if identity.as_revised().is_none() {
            return (identity.address() - originals.as_ptr() as usize) / size_of::<Self>();
        }
        originals.len() + self.holder.added_methods().iter().take_while(|&&added| added != identity).count()
    }

    /// An instruction of the method as stack traces spell it: `a.B.run(B.java:7)`.
    pub fn describe_place(&self, bci: u32) -> String {
        let source = match (self.source_file(), self.line_at(bci)) {
            _ if self.access.is_native() => "Native Method".into(),
            (Some(file), Some(line)) => format!("{file}:{line}"),
            (Some(file), None) => file.to_string(),
            (None, _) => "Unknown Source".into(),
        };
        format!("{}.{}({source})", self.holder, self.name)
    }

    /// The method as error messages spell it: `void a.B.run(int)`.
    pub fn describe(&self) -> String {
        self.signature().describe(&self.holder.external_name(), self.name)
    }
}

/// `a.B::run`, as the compilation log and method patterns spell it.
impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}::{}", self.holder, self.name)
    }
}
