//! The verifier, on assembled classes and a mock class hierarchy.

mod flow;
mod handlers;
mod instructions;
mod objects;
mod subroutines;
mod support;
