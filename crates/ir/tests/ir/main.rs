//! The builder, the passes and the validator, on assembled bytecode and a mock environment.

mod building;
mod calls;
mod escape;
mod folding;
mod loops;
mod memory;
mod passes;
mod support;
mod validation;
