//! Tier policy, compiler threads, the code cache and deoptimization.
