//! Java-level SSA and its optimization passes.
