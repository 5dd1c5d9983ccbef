//! Davit, a Java virtual machine.
