//! Writes a constant pool (JVMS 4.4).

pub const FIELD: u8 = 9;
pub const METHOD: u8 = 10;
pub const INTERFACE_METHOD: u8 = 11;

pub fn push_u16s(bytes: &mut Vec<u8>, values: impl IntoIterator<Item = u16>) {
    bytes.extend(values.into_iter().flat_map(u16::to_be_bytes));
}

#[derive(Default)]
pub struct Pool {
    entries: Vec<Vec<u8>>,
}

impl Pool {
    fn intern(&mut self, tag: u8, body: &[u8]) -> u16 {
        let entry = [&[tag], body].concat();
        let index = self.entries.iter().position(|known| *known == entry).unwrap_or(self.entries.len());
        if index == self.entries.len() {
            self.entries.push(entry);
        }
        index as u16 + 1
    }

    fn pair(&mut self, tag: u8, indices: [u16; 2]) -> u16 {
        self.intern(tag, indices.map(u16::to_be_bytes).as_flattened())
    }

    pub fn utf8(&mut self, text: &str) -> u16 {
        self.intern(1, &[&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat())
    }

    pub fn integer(&mut self, value: i32) -> u16 {
        self.intern(3, &value.to_be_bytes())
    }

    pub fn class(&mut self, name: &str) -> u16 {
        let name = self.utf8(name);
        self.intern(7, &name.to_be_bytes())
    }

    /// `path` is as in `java/lang/Object.<init>`.
    pub fn member(&mut self, tag: u8, path: &str, descriptor: &str) -> u16 {
        let (class, name) = path.split_once('.').expect("a member is written Class.name");
        let (class, parts) = (self.class(class), [self.utf8(name), self.utf8(descriptor)]);
        let name_and_type = self.pair(12, parts);
        self.pair(tag, [class, name_and_type])
    }

    /// Appends a list that holds one attribute, or none if `body` is `None`.
    pub fn push_attributes(&mut self, bytes: &mut Vec<u8>, name: &str, body: Option<&[u8]>) {
        let Some(body) = body else { return push_u16s(bytes, [0]) };
        push_u16s(bytes, [1, self.utf8(name)]);
        bytes.extend((body.len() as u32).to_be_bytes());
        bytes.extend(body);
    }

    pub fn write(&self, bytes: &mut Vec<u8>) {
        push_u16s(bytes, [self.entries.len() as u16 + 1]);
        bytes.extend(self.entries.concat());
    }
}
