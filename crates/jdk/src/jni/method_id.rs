//! `jmethodID`s, which may outlive their methods: a profiler keeps those of its samples, and asks for their names later.

use davit_loader::MethodRef;
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// How many methods have been [retired](MethodId::retire) at each compressed address.
static GENERATIONS: RwLock<FxHashMap<u32, usize>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

/// A method's compressed address, and above that a count which tells it from those that had the address before.
/// The lowest bit is zero, and left to JVMTI.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct MethodId(usize);

impl MethodId {
    pub fn of(method: MethodRef) -> Self {
        Self::at(method.compressed())
    }

    fn at(address: u32) -> Self {
        let generation = GENERATIONS.read().get(&address).copied().unwrap_or(0);
        Self((generation << u32::BITS | address as usize) << 1)
    }

    fn address(self) -> u32 {
        (self.0 >> 1) as u32
    }

    pub fn bits(self) -> usize {
        self.0
    }

    /// For JNI, whose callers vouch that the method is still loaded. Only they can make an ID out of bits.
    pub(super) fn method(self) -> MethodRef {
        assert!(self.address() != 0, "C code has passed null for a method");
        // SAFETY: the ID was made of a method, which C code keeps loaded while it uses the ID.
        unsafe { MethodRef::from_compressed(self.address()) }
    }

    /// The method, unless the ID is null or has been retired.
    ///
    /// # Safety
    /// The bits are zero or those of an ID, whose method has not been freed without being retired.
    pub unsafe fn resolve(bits: usize) -> Option<MethodRef> {
        let address = Self(bits).address();
        // SAFETY: an ID that has not been retired is that of a live method.
        (address != 0 && Self::at(address).0 == bits).then(|| unsafe { MethodRef::from_compressed(address) })
    }

    /// Ends the validity of the IDs of methods that are about to be freed.
    pub fn retire(methods: impl IntoIterator<Item = MethodRef>) {
        let mut generations = GENERATIONS.write();
        for method in methods {
            *generations.entry(method.compressed()).or_default() += 1;
        }
    }
}
