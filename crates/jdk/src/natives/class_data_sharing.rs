//! `CDS`. Davit has no class data archive, so the JDK builds everything itself.

use davit_runtime::Thread;

use super::nothing;

natives! {
    "jdk/internal/misc/CDS" {
        "isDumpingClassList0()Z" => |_: &mut Thread| false,
        "isDumpingArchive0()Z" => |_: &mut Thread| false,
        "isSharingEnabled0()Z" => |_: &mut Thread| false,
        "getCDSConfigStatus()I" => |_: &mut Thread| 0,
        "initializeFromArchive(Ljava/lang/Class;)V" => nothing,
        "getRandomSeedForDumping()J" => |_: &mut Thread| 0_i64,
    }
}
