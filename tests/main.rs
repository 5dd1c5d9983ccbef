//! Tests of the `davit` command. Most compare it with HotSpot on the same class files, so no output is stored.

mod agent;
mod attach;
mod barriers;
mod beyond_hotspot;
mod cache;
mod debugger;
#[cfg(target_os = "linux")]
mod exhaustion;
mod explain;
mod flags;
mod flight_recorder;
mod foreign;
mod heap;
mod home;
mod inspection;
mod intrinsics;
mod jmx;
mod jni;
mod jvmti;
mod launcher;
mod layers;
mod logging;
mod math;
mod passes;
mod process;
mod programs;
mod redefinition;
mod support;
mod tiers;
mod vectors;
