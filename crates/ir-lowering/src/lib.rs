//! Lowering of SSA through Cranelift to machine code.
