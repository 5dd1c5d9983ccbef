//! What the JDK expects of a VM.
