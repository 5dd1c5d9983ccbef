//! Tests of the `davit` command. Most compare it with HotSpot on the same class files, so no output is stored.

mod agent;
mod home;
mod foreign;
mod jni;
mod launcher;
mod logging;
mod programs;
mod support;
