//! HPROF 1.0.2, the binary format of HotSpot's heap dumps. Numbers are big-endian, and an identifier has eight bytes.

use std::io::{self, Write};
use std::time::SystemTime;

use davit_layout::BasicType;

#[derive(Clone, Copy)]
pub enum Record {
    Text = 0x01,
    LoadClass = 0x02,
    Frame = 0x04,
    Trace = 0x05,
    Segment = 0x1c,
    End = 0x2c,
}

/// What a segment consists of.
#[derive(Clone, Copy)]
pub enum Entry {
    FrameRoot = 0x03,
    StickyClassRoot = 0x05,
    ThreadRoot = 0x08,
    Class = 0x20,
    Instance = 0x21,
    ReferenceArray = 0x22,
    PrimitiveArray = 0x23,
    OtherRoot = 0xff,
}

pub fn type_code(value_type: BasicType) -> u8 {
    // In the order of `BasicType`.
    [4, 8, 5, 9, 10, 11, 6, 7, 2][value_type as usize]
}

pub fn value_size(value_type: BasicType) -> usize {
    if value_type == BasicType::Reference { size_of::<u64>() } else { value_type.size() as usize }
}

/// Bytes that are being put together.
#[derive(Default)]
pub struct Bytes(pub Vec<u8>);

impl Bytes {
    /// The low `size` bytes of `value`.
    pub fn number(&mut self, size: usize, value: u64) -> &mut Self {
        self.0.extend(&value.to_be_bytes()[size_of::<u64>() - size..]);
        self
    }

    pub fn u8(&mut self, value: u8) -> &mut Self {
        self.number(1, value.into())
    }

    pub fn u16(&mut self, value: usize) -> &mut Self {
        self.number(2, value as u64)
    }

    pub fn u32(&mut self, value: usize) -> &mut Self {
        self.number(4, value as u64)
    }

    pub fn id(&mut self, value: u64) -> &mut Self {
        self.number(8, value)
    }
}

/// The most that a record can hold.
pub const LONGEST_RECORD: usize = u32::MAX as usize;
const BATCH_SIZE: usize = 1 << 20;

pub struct Writer<W> {
    out: W,
    /// Entries that wait for their segment, or the part of a long one that has not been written yet.
    batch: Bytes,
    is_in_long_entry: bool,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        out.write_all(&Bytes(b"JAVA PROFILE 1.0.2\0".into()).u32(size_of::<u64>()).id(now).0)?;
        Ok(Self { out, batch: Bytes::default(), is_in_long_entry: false })
    }

    fn header(&mut self, record: Record, length: usize) -> io::Result<()> {
        self.out.write_all(&Bytes::default().u8(record as u8).u32(0).u32(length).0)
    }

    /// Writes a record, which must come before any entry.
    pub fn record(&mut self, record: Record, body: &Bytes) -> io::Result<()> {
        self.header(record, body.0.len())?;
        self.out.write_all(&body.0)
    }

    fn write_batch(&mut self) -> io::Result<()> {
        if !self.is_in_long_entry && !self.batch.0.is_empty() {
            self.header(Record::Segment, self.batch.0.len())?;
        }
        self.out.write_all(&self.batch.0).map(|()| self.batch.0.clear())
    }

    /// Begins an entry, whose body the caller adds.
    pub fn entry(&mut self, entry: Entry) -> io::Result<&mut Bytes> {
        if self.is_in_long_entry || self.batch.0.len() >= BATCH_SIZE {
            self.write_batch()?;
            self.is_in_long_entry = false;
        }
        Ok(self.batch.u8(entry as u8))
    }

    /// Writes an entry that ends with numbers of `size` bytes. However many they are, it takes little memory.
    pub fn array_entry(
        &mut self,
        entry: Entry,
        head: &Bytes,
        size: usize,
        elements: impl ExactSizeIterator<Item = u64>,
    ) -> io::Result<()> {
        let length = 1 + head.0.len() + size * elements.len();
        if length < BATCH_SIZE {
            self.entry(entry)?;
        } else {
            self.write_batch()?;
            self.header(Record::Segment, length)?;
            self.batch.u8(entry as u8);
            self.is_in_long_entry = true;
        }
        self.batch.0.extend(&head.0);
        for element in elements {
            if self.batch.number(size, element).0.len() >= BATCH_SIZE && self.is_in_long_entry {
                self.write_batch()?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write_batch()?;
        self.header(Record::End, 0)?;
        self.out.flush()
    }
}
