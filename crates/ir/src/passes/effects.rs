//! Which memory a set of blocks, such as a loop, may write.

use smallvec::SmallVec;

use crate::environment::Writes;
use crate::op::{Access, Location, Op};
use crate::{Block, Graph};

#[derive(Default)]
pub(super) struct Effects {
    pub anything: bool,
    arrays: bool,
    stores: SmallVec<[Access; 8]>,
}

impl Effects {
    pub fn of(graph: &Graph, blocks: &[Block]) -> Self {
        let mut effects = Self::default();
        for op in blocks.iter().flat_map(|&block| &graph[block].nodes).map(|&value| graph[value].op) {
            effects.anything |= op.clobbers() == Writes::Anything;
            effects.arrays |= op.clobbers() == Writes::Arrays;
            if let Op::Store { access, .. } = op
                && !effects.stores.contains(&access)
            {
                effects.stores.push(access);
            }
        }
        effects
    }

    /// Whether a load is certain to read the same before and after the blocks.
    pub fn preserves(&self, access: Access) -> bool {
        let is_clobbered = self.anything || self.arrays && access.location == Location::Element;
        is_tracked(access) && !is_clobbered && !self.stores.contains(&access)
    }
}

/// Whether alias analysis can tell this access from others.
pub(super) fn is_tracked(access: Access) -> bool {
    matches!(access.location, Location::Field { .. } | Location::Element)
}
