//! `CDS`. Davit has no class data archive. A module graph from the cache is in place before the JDK asks for it.

use davit_runtime::Mutator;

use super::nothing;

natives! {
    "jdk/internal/misc/CDS" {
        "isDumpingClassList0()Z" => |_: &mut Mutator| false,
        "isDumpingArchive0()Z" => |_: &mut Mutator| false,
        "isSharingEnabled0()Z" => |_: &mut Mutator| false,
        "getCDSConfigStatus()I" => |_: &mut Mutator| 0,
        "initializeFromArchive(Ljava/lang/Class;)V" => nothing,
        "defineArchivedModules(Ljava/lang/ClassLoader;Ljava/lang/ClassLoader;)V" => nothing,
        "getRandomSeedForDumping()J" => |_: &mut Mutator| 0_i64,
    }
}
