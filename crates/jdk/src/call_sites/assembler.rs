//! Writes the class files of call sites. Their code has no loop, and jumps only to places with an empty operand stack.

use davit_classfile::bytecode::{Kind, opcode};
use davit_classfile::{AccessFlags, FieldType, MethodDescriptor, Symbol};
use rustc_hash::FxHashMap;

pub const OBJECT: &str = "java/lang/Object";

/// The oldest version in which code may call an interface's static and private methods.
const VERSION: u16 = 52;

/// No code here needs more operands than this, beside the arguments of one call.
const SPARE_OPERANDS: usize = 16;

/// The tags of constants (JVMS 4.4).
mod tag {
    pub const UTF8: u8 = 1;
    pub const LONG: u8 = 5;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD: u8 = 9;
    pub const METHOD: u8 = 10;
    pub const INTERFACE_METHOD: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
}

pub trait Text: AsRef<[u8]> {}

impl<T: AsRef<[u8]>> Text for T {}

pub struct ClassBuilder {
    /// The bytes of each constant, and its index.
    indices: FxHashMap<Vec<u8>, u16>,
    constants: Vec<u8>,
    constant_count: usize,
    /// From the flags to the interfaces.
    declaration: Vec<u16>,
    fields: Vec<[u16; 4]>,
    methods: Vec<Vec<u8>>,
    is_too_large: bool,
}

fn bytes_of(words: &[u16]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

fn attribute(name: u16, body: &[u8]) -> Vec<u8> {
    [&name.to_be_bytes()[..], &(body.len() as u32).to_be_bytes(), body].concat()
}

/// `(parameters)result`.
pub fn descriptor<'a>(parameters: impl IntoIterator<Item = &'a [u8]>, result: impl Text) -> Vec<u8> {
    let mut descriptor = vec![b'('];
    parameters.into_iter().for_each(|parameter| descriptor.extend(parameter));
    [&descriptor, &b")"[..], result.as_ref()].concat()
}

impl ClassBuilder {
    /// A final, synthetic subclass of `Object`.
    pub fn new(name: impl Text, interfaces: &[Symbol]) -> Self {
        let (indices, constants, declaration, fields, methods) = Default::default();
        let mut class =
            Self { indices, constants, constant_count: 1, declaration, fields, methods, is_too_large: false };
        let access = AccessFlags::FINAL | AccessFlags::SUPER | AccessFlags::SYNTHETIC;
        let mut declaration = vec![access.bits(), class.class(name), class.class(OBJECT), interfaces.len() as u16];
        declaration.extend(interfaces.iter().map(|interface| class.class(interface.0)));
        Self { declaration, ..class }
    }

    fn constant(&mut self, tag: u8, parts: &[&[u8]]) -> u16 {
        *self.indices.entry([&[tag][..], &parts.concat()].concat()).or_insert_with_key(|bytes| {
            let index = self.constant_count as u16;
            self.constants.extend(bytes);
            self.constant_count += if tag == tag::LONG { 2 } else { 1 };
            index
        })
    }

    fn text(&mut self, text: impl Text) -> u16 {
        let text = text.as_ref();
        self.is_too_large |= text.len() > u16::MAX.into();
        self.constant(tag::UTF8, &[&(text.len() as u16).to_be_bytes(), text])
    }

    fn named(&mut self, tag: u8, text: impl Text) -> u16 {
        let text = self.text(text);
        self.constant(tag, &[&text.to_be_bytes()])
    }

    fn class(&mut self, name: impl Text) -> u16 {
        self.named(tag::CLASS, name)
    }

    fn member(&mut self, tag: u8, class: impl Text, name: impl Text, descriptor: impl Text) -> u16 {
        let [name, descriptor] = [self.text(name), self.text(descriptor)].map(u16::to_be_bytes);
        let parts = [self.class(class), self.constant(tag::NAME_AND_TYPE, &[&name, &descriptor])];
        self.constant(tag, &[&bytes_of(&parts)])
    }

    pub fn add_field(&mut self, access: AccessFlags, name: impl Text, descriptor: impl Text) {
        let field = [access.bits(), self.text(name), self.text(descriptor), 0];
        self.fields.push(field);
    }

    pub fn add_method(
        &mut self,
        access: AccessFlags,
        name: impl Text,
        descriptor: impl Text,
        write: impl FnOnce(&mut Code),
    ) {
        let locals = MethodDescriptor(Symbol(descriptor.as_ref())).parameter_slots() + usize::from(!access.is_static());
        let mut code = Code { class: self, bytes: Vec::new(), locals, widest_call: 0, targets: Vec::new() };
        write(&mut code);
        let Code { bytes, locals, widest_call, targets, .. } = code;
        self.is_too_large |= bytes.len() > i16::MAX as usize;
        let mut body = bytes_of(&[(widest_call + SPARE_OPERANDS) as u16, locals as u16]);
        body.extend((bytes.len() as u32).to_be_bytes().into_iter().chain(bytes));
        body.extend(bytes_of(&[0, u16::from(!targets.is_empty())]));
        if !targets.is_empty() {
            body.extend(attribute(self.text("StackMapTable"), &stack_map(&targets)));
        }
        let header = bytes_of(&[access.bits(), self.text(name), self.text(descriptor), 1]);
        let method = [header, attribute(self.text("Code"), &body)].concat();
        self.methods.push(method);
    }

    /// The class file, unless it would pass a limit of the format.
    pub fn finish(self) -> Option<Vec<u8>> {
        let constant_count = u16::try_from(self.constant_count).ok().filter(|_| !self.is_too_large)?;
        let parts = [
            bytes_of(&[0xcafe, 0xbabe, 0, VERSION, constant_count]),
            self.constants,
            bytes_of(&self.declaration),
            bytes_of(&[&[self.fields.len() as u16], self.fields.as_flattened(), &[self.methods.len() as u16]].concat()),
            self.methods.concat(),
            bytes_of(&[0]),
        ];
        Some(parts.concat())
    }
}

/// A `same_frame_extended` (JVMS 4.7.4) for each of these ascending offsets.
fn stack_map(targets: &[usize]) -> Vec<u8> {
    const SAME_FRAME_EXTENDED: u8 = 251;
    let (mut table, mut start) = (bytes_of(&[targets.len() as u16]), 0);
    for &target in targets {
        table.push(SAME_FRAME_EXTENDED);
        table.extend(((target - start) as u16).to_be_bytes());
        start = target + 1;
    }
    table
}

/// The code of a method that is being written.
pub struct Code<'c> {
    class: &'c mut ClassBuilder,
    bytes: Vec<u8>,
    locals: usize,
    widest_call: usize,
    targets: Vec<usize>,
}

/// A local variable.
#[derive(Clone, Copy)]
pub struct Local(Kind, usize);

impl Local {
    pub const THIS: Self = Self(Kind::Reference, 0);

    /// The parameters of a method, of which the first has the index `first`.
    pub fn parameters(descriptor: MethodDescriptor, first: usize) -> Vec<Self> {
        let place = |next: &mut usize, kind: Kind| Some(Self(kind, std::mem::replace(next, *next + kind.slots())));
        descriptor.parameters().map(FieldType::kind).scan(first, place).collect()
    }
}

/// How far the opcode for a kind is from that for `int`.
fn kind_offset(kind: Kind) -> u8 {
    match kind {
        Kind::Int => 0,
        Kind::Long => 1,
        Kind::Float => 2,
        Kind::Double => 3,
        Kind::Reference => 4,
    }
}

impl Code<'_> {
    pub fn op(&mut self, opcode: u8) {
        self.bytes.push(opcode);
    }

    fn op_with(&mut self, opcode: u8, operand: u16) {
        self.bytes.push(opcode);
        self.bytes.extend(operand.to_be_bytes());
    }

    fn access_local(&mut self, int_opcode: u8, Local(kind, index): Local) {
        match u8::try_from(index) {
            Ok(index) => self.bytes.extend([int_opcode + kind_offset(kind), index]),
            Err(_) => {
                self.op(opcode::WIDE);
                self.op_with(int_opcode + kind_offset(kind), index as u16);
            }
        }
    }

    pub fn load(&mut self, local: Local) {
        self.access_local(opcode::ILOAD, local);
    }

    /// Stores the top operand in a new local.
    pub fn keep(&mut self, kind: Kind) -> Local {
        let local = Local(kind, self.locals);
        self.locals += kind.slots();
        self.access_local(opcode::ISTORE, local);
        local
    }

    pub fn give_back(&mut self, result: Option<FieldType>) {
        self.op(result.map_or(opcode::RETURN, |result| opcode::IRETURN + kind_offset(result.kind())));
    }

    pub fn int(&mut self, value: i16) {
        self.op_with(opcode::SIPUSH, value as u16);
    }

    pub fn long(&mut self, value: i64) {
        let index = self.class.constant(tag::LONG, &[&value.to_be_bytes()]);
        self.op_with(opcode::LDC2_W, index);
    }

    /// `text` is in modified UTF-8.
    pub fn string(&mut self, text: impl Text) {
        let index = self.class.named(tag::STRING, text);
        self.op_with(opcode::LDC_W, index);
    }

    /// An instruction whose operand is a class.
    pub fn with_class(&mut self, opcode: u8, name: impl Text) {
        let index = self.class.class(name);
        self.op_with(opcode, index);
    }

    pub fn field(&mut self, opcode: u8, class: impl Text, name: impl Text, descriptor: impl Text) {
        let index = self.class.member(tag::FIELD, class, name, descriptor);
        self.op_with(opcode, index);
    }

    /// Calls a method of a class.
    pub fn call(&mut self, opcode: u8, class: impl Text, name: impl Text, descriptor: impl Text) {
        self.invoke(opcode, false, class, name, descriptor);
    }

    pub fn invoke(
        &mut self,
        opcode: u8,
        is_of_interface: bool,
        class: impl Text,
        name: impl Text,
        descriptor: impl Text,
    ) {
        let slots = MethodDescriptor(Symbol(descriptor.as_ref())).parameter_slots();
        self.widest_call = self.widest_call.max(slots);
        let index = self.class.member(
            if is_of_interface { tag::INTERFACE_METHOD } else { tag::METHOD },
            class,
            name,
            descriptor,
        );
        self.op_with(opcode, index);
        if opcode == opcode::INVOKEINTERFACE {
            self.bytes.extend([slots as u8 + 1, 0]);
        }
    }

    /// Returns a truth value unless `branch` is taken. Only the method's parameters can be used afterwards.
    pub fn return_unless(&mut self, branch: u8, value: bool) {
        const SKIPPED_BYTES: u16 = 5;
        self.op_with(branch, SKIPPED_BYTES);
        self.bytes.extend([opcode::ICONST_0 + u8::from(value), opcode::IRETURN]);
        self.targets.push(self.bytes.len());
    }
}
