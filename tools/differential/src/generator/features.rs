//! Each program leaves some features out and leans on others. That brings the parts of one feature together far more
//! often than an even mix would.

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    /// What every program has.
    Basic,
    Arithmetic,
    Copies,
    EdgeLoops,
    Exceptions,
    Initializers,
    Lambdas,
    LazyFields,
    Locks,
    MethodHandles,
    OldClasses,
    Plugins,
    TypeTests,
    VarHandles,
    VectorLoops,
}

pub struct Features([u32; Feature::VectorLoops as usize + 1]);

impl Features {
    pub fn new(random: &mut Rng) -> Self {
        let mut weights = std::array::from_fn(|_| [0, 0, 0, 0, 1, 1, 4][random.usize(..7)]);
        weights[Feature::Basic as usize] = 1;
        Self(weights)
    }

    /// The factor on the weights of the feature's rules.
    pub fn weight(&self, feature: Feature) -> u32 {
        self.0[feature as usize]
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.weight(feature) > 0
    }
}
