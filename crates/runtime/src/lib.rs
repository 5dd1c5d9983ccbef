//! Threads, safepoints, monitors, exceptions and calls into Java.
