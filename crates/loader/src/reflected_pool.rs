//! The constant pool that the class library sees, through which it parses annotations.
//!
//! A `Method` keeps the bytes of its annotations and parses them later, perhaps after a redefinition. So an index never
//! changes its meaning: the pool is the original's, followed by whatever the annotations of later revisions need.

use std::borrow::Cow;

use davit_classfile::{Attribute, Constant, annotation_constants};
use rustc_hash::FxHashMap;

use crate::pointer::Storage;
use crate::{Klass, Revision, Symbol};

#[derive(Default)]
pub(crate) struct AddedConstants {
    /// Each with its tag.
    entries: Vec<(u8, Constant<'static>)>,
    /// By tag and content.
    indices: FxHashMap<(u8, Vec<u8>), u16>,
    storage: Storage,
}

impl Klass {
    /// One more than the highest index.
    pub fn reflected_pool_size(&self) -> u16 {
        let added = self.additions.get().map_or(0, |additions| additions.constants.lock().entries.len());
        self.original.pool.count() + added as u16
    }

    /// A constant with its tag.
    pub fn reflected_constant(&self, index: u16) -> Option<(u8, Constant<'_>)> {
        let pool = &self.original.pool;
        match index.checked_sub(pool.count()) {
            None => pool.tag(index).zip(pool.get(index)),
            Some(added) => self.additions.get()?.constants.lock().entries.get(usize::from(added)).copied(),
        }
    }
}

/// The content of a constant that an annotation can name.
fn content(constant: Constant) -> Option<Vec<u8>> {
    Some(match constant {
        Constant::Utf8(text) => text.to_vec(),
        Constant::Integer(value) => value.to_be_bytes().into(),
        Constant::Float(value) => value.to_be_bytes().into(),
        Constant::Long(value) => value.to_be_bytes().into(),
        Constant::Double(value) => value.to_be_bytes().into(),
        _ => return None,
    })
}

impl Revision {
    /// One of its attributes of annotations, with indices into the reflected pool. `None` if that pool is full.
    pub fn reflected_annotations<'b>(&self, attribute: Attribute, body: &'b [u8]) -> Option<Cow<'b, [u8]>> {
        if self.is_original() {
            return Some(body.into());
        }
        let mut moved = body.to_vec();
        for offset in annotation_constants(attribute, body) {
            let index = self.reflected_index(u16::from_be_bytes([body[offset], body[offset + 1]]))?;
            moved[offset..][..2].copy_from_slice(&index.to_be_bytes());
        }
        Some(moved.into())
    }

    /// An index that is of no use to an annotation becomes zero, which the class library refuses too.
    fn reflected_index(&self, index: u16) -> Option<u16> {
        let key_in = |revision: &Self| revision.pool.tag(index).zip(content(revision.pool.get(index)?));
        let Some(key) = key_in(self) else { return Some(0) };
        if key_in(&self.holder.original).as_ref() == Some(&key) {
            return Some(index);
        }
        let added = &mut *self.holder.additions.get_or_init(Box::default).constants.lock();
        if let Some(&known) = added.indices.get(&key) {
            return Some(known);
        }
        let fresh = usize::from(self.holder.original.pool.count()) + added.entries.len();
        let fresh = u16::try_from(fresh).ok().filter(|&fresh| fresh < u16::MAX)?;
        let constant = match self.pool.get(index)? {
            Constant::Utf8(text) => Constant::Utf8(Symbol(added.storage.keep(text.to_vec()))),
            number => number,
        };
        added.entries.push((key.0, constant));
        added.indices.insert(key, fresh);
        Some(fresh)
    }
}
