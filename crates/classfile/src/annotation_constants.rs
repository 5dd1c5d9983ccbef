//! Where annotations name their constants (JVMS 4.7.16 to 4.7.22), for whoever moves them to another pool.

use crate::error::Result;
use crate::{Attribute, Reader};

/// The offset of each constant pool index in the body of an attribute of annotations, as far as that can be read.
pub fn annotation_constants(attribute: Attribute, body: &[u8]) -> Vec<usize> {
    let mut scan = Scan { length: body.len(), reader: Reader::new(body), offsets: Vec::new() };
    _ = scan.attribute(attribute);
    scan.offsets
}

struct Scan<'a> {
    length: usize,
    reader: Reader<'a>,
    offsets: Vec<usize>,
}

impl Scan<'_> {
    fn attribute(&mut self, attribute: Attribute) -> Result<()> {
        let lists = match attribute {
            Attribute::AnnotationDefault => return self.values(1, false),
            Attribute::RuntimeVisibleParameterAnnotations => self.reader.u8()?,
            _ => 1,
        };
        for _ in 0..lists {
            for _ in 0..self.reader.u16()? {
                if attribute == Attribute::RuntimeVisibleTypeAnnotations {
                    self.skip_target()?;
                }
                self.index()?;
                let count = self.reader.u16()?;
                self.values(count, true)?;
            }
        }
        Ok(())
    }

    fn index(&mut self) -> Result<()> {
        let offset = self.length - self.reader.rest().len();
        self.reader.u16()?;
        self.offsets.push(offset);
        Ok(())
    }

    /// Skips a type annotation's `target_info` and `type_path`.
    fn skip_target(&mut self) -> Result<()> {
        let size = match self.reader.u8()? {
            0x13..=0x15 => 0,
            0x00 | 0x01 | 0x16 => 1,
            0x40 | 0x41 => 6 * usize::from(self.reader.u16()?),
            0x47..=0x4b => 3,
            _ => 2,
        };
        self.reader.bytes(size)?;
        let steps = self.reader.u8()?;
        self.reader.bytes(2 * usize::from(steps)).map(drop)
    }

    fn values(&mut self, count: u16, have_names: bool) -> Result<()> {
        // For each open annotation or array: how many values are left, and whether they have names.
        let mut open = vec![(count, have_names)];
        while let Some((left, have_names)) = open.pop() {
            if left == 0 {
                continue;
            }
            open.push((left - 1, have_names));
            if have_names {
                self.index()?;
            }
            let tag = self.reader.u8()?;
            if tag != b'[' {
                self.index()?;
            }
            match tag {
                b'@' | b'[' => open.push((self.reader.u16()?, tag == b'@')),
                b'e' => self.index()?,
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_values_are_found_and_a_cut_ends_the_search() {
        // @A(x = {E.Y, @B})
        let body = [0, 1, 0, 9, 0, 1, 0, 9, b'[', 0, 2, b'e', 0, 9, 0, 9, b'@', 0, 9, 0, 0];
        assert_eq!(annotation_constants(Attribute::RuntimeVisibleAnnotations, &body), [2, 6, 12, 14, 17]);
        assert_eq!(annotation_constants(Attribute::RuntimeVisibleAnnotations, &body[..15]), [2, 6, 12]);
    }
}
