//! `CDS`. Davit has no class data archive, so the JDK builds everything itself.

use davit_runtime::Mutator;

use super::nothing;

natives! {
    "jdk/internal/misc/CDS" {
        "isDumpingClassList0()Z" => |_: &mut Mutator| false,
        "isDumpingArchive0()Z" => |_: &mut Mutator| false,
        "isSharingEnabled0()Z" => |_: &mut Mutator| false,
        "getCDSConfigStatus()I" => |_: &mut Mutator| 0,
        "initializeFromArchive(Ljava/lang/Class;)V" => nothing,
        "getRandomSeedForDumping()J" => |_: &mut Mutator| 0_i64,
    }
}
