//! Numbers, strings and records as bytes.

/// The first byte of a string.
pub const NULL_STRING: u8 = 0;
const UTF8_STRING: u8 = 3;
const UTF16_STRING: u8 = 4;

/// The most that the size of a record can say.
pub const MAX_RECORD_SIZE: usize = (1 << 28) - 1;

pub trait Encode {
    /// Seven bits in each byte, lowest first, but all eight in the ninth.
    fn integer(&mut self, value: u64);

    fn text(&mut self, text: &str);

    /// A Java string, which may have surrogates that UTF-8 cannot hold.
    fn utf16(&mut self, units: impl ExactSizeIterator<Item = u16>);

    /// An event: its size, the id of its type, and what `body` adds. One that is too large is left out.
    fn record(&mut self, type_id: u64, body: impl FnOnce(&mut Self));
}

impl Encode for Vec<u8> {
    fn integer(&mut self, mut value: u64) {
        for _ in 0..8 {
            if value < 0x80 {
                break;
            }
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    fn text(&mut self, text: &str) {
        self.push(UTF8_STRING);
        self.integer(text.len() as u64);
        self.extend(text.as_bytes());
    }

    fn utf16(&mut self, units: impl ExactSizeIterator<Item = u16>) {
        self.push(UTF16_STRING);
        self.integer(units.len() as u64);
        for unit in units {
            self.integer(unit.into());
        }
    }

    fn record(&mut self, type_id: u64, body: impl FnOnce(&mut Self)) {
        let start = self.len();
        self.push(0);
        self.integer(type_id);
        body(self);
        let size = self.len() - start;
        if size < 0x80 {
            self[start] = size as u8;
        } else if size + 3 <= MAX_RECORD_SIZE {
            let digit = |index: usize| ((size + 3) >> (7 * index)) as u8;
            self.splice(start..=start, [digit(0) | 0x80, digit(1) | 0x80, digit(2) | 0x80, digit(3)]);
        } else {
            self.truncate(start);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_takes_up_to_nine_bytes() {
        let mut bytes = Vec::new();
        for value in [127, 128, u64::MAX] {
            bytes.integer(value);
        }
        assert_eq!(bytes, [[0x7f, 0x80, 0x01].as_slice(), &[0xff; 9]].concat());
    }

    #[test]
    fn the_size_of_a_record_counts_itself() {
        let record = |length| {
            let mut bytes = Vec::new();
            bytes.record(9, |bytes| bytes.extend(vec![0; length]));
            bytes
        };
        assert_eq!(record(125)[..2], [127, 9]);
        assert_eq!((&record(126)[..5], record(126).len()), ([0x83, 0x81, 0x80, 0, 9].as_slice(), 131));
    }
}
