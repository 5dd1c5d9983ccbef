//! Finds the JDK to run on.

use std::path::{Path, PathBuf};
use std::{env, fs};

use davit_platform::places;
use davit_runtime::release::SUPPORTED;

use crate::Error;

/// In a folder of `--make-home`, a link to the installed JDK. Davit also knows such a folder by it.
pub const MARKER: &str = ".davit-jdk";

/// The JDK that a folder of `--make-home` stands over. Any other home is its own.
pub fn installed_jdk(home: &Path) -> PathBuf {
    fs::canonicalize(home.join(MARKER)).unwrap_or(home.to_owned())
}

pub struct Jdk {
    pub home: PathBuf,
    /// Its feature release, such as 17.
    pub release: u16,
}

/// A supported JDK: the first there is of `chosen`, the one that the running executable lies in,
/// `JAVA_HOME`, that of the `java` on `PATH`, and the system's own choice.
pub fn find(chosen: Option<&Path>) -> Result<Jdk, Error> {
    let home = chosen
        .map(Path::to_owned)
        .or_else(|| home_of_command(&env::current_exe().ok()?))
        .or_else(|| env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from))
        .or_else(home_of_java_on_path)
        .or_else(places::system_java_home);
    let home = places::home_in(home.ok_or_else(|| refusal("No JDK found"))?);
    match (feature_version(&home), fs::canonicalize(&home)) {
        (Some(version), _) if !SUPPORTED.contains(&version) => {
            Err(refusal(&format!("{} is JDK {version}, which Davit does not support", home.display())))
        }
        (Some(release), Ok(home)) if home.join("lib/modules").is_file() => Ok(Jdk { home, release }),
        _ => Err(refusal(&format!("{} is not a JDK", home.display()))),
    }
}

fn refusal(problem: &str) -> Error {
    let releases = SUPPORTED.map(|release| release.to_string()).join(" or ");
    let advice = "(on Debian, openjdk-17-jdk-headless) and set JAVA_HOME or --java-home to it";
    Error::new(format!("{problem}; install OpenJDK {releases} {advice}"))
}

/// The JDK in whose `bin` a command lies.
fn home_of_command(command: &Path) -> Option<PathBuf> {
    let home = command.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    home.join("release").is_file().then(|| home.to_owned())
}

/// Skips a `java` that is in no JDK, as Davit itself is when it is installed under that name.
fn home_of_java_on_path() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).find_map(|folder| home_of_command(&fs::canonicalize(folder.join("java")).ok()?))
}

fn feature_version(home: &Path) -> Option<u16> {
    let release = fs::read_to_string(home.join("release")).ok()?;
    let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
    let mut numbers = version.strip_prefix("1.").unwrap_or(version).split(|letter: char| !letter.is_ascii_digit());
    numbers.next()?.parse().ok()
}
