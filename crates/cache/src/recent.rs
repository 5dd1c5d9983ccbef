//! The records that a run keeps at hand for itself.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::Name;
use crate::name::Key;

/// When they take more than this, they are all dropped.
const CAPACITY: usize = 2 << 20;

#[derive(Default)]
pub(crate) struct Recent {
    records: BTreeMap<Key, (Name, Vec<u8>)>,
    bytes: usize,
}

impl Recent {
    pub fn put(&mut self, name: Name, bytes: Vec<u8>) {
        if self.bytes > CAPACITY {
            *self = Self::default();
        }
        self.bytes += bytes.len();
        self.bytes -= self.records.insert(name.key(), (name, bytes)).map_or(0, |(_, replaced)| replaced.len());
    }

    pub fn get(&self, name: Name) -> Option<Vec<u8>> {
        self.records.get(&name.key()).filter(|record| record.0 == name).map(|record| record.1.clone())
    }

    /// The part and the size of each record with one of these keys.
    pub fn parts(&self, keys: RangeInclusive<Key>) -> Vec<(u64, u32)> {
        self.records.range(keys).map(|(key, (_, bytes))| (key.part(), bytes.len() as u32)).collect()
    }
}
