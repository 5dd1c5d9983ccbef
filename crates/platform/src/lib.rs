//! All that differs by OS or CPU.
