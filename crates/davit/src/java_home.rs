//! Finds the JDK to run on.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Error;

const SUPPORTED_VERSION: u32 = 17;
const ADVICE: &str = "install OpenJDK 17 (on Debian, openjdk-17-jdk-headless) and set JAVA_HOME or --java-home to it";

/// The home of a supported JDK: `chosen`, or else `JAVA_HOME`, or else that of the `java` on `PATH`.
pub fn find(chosen: Option<&Path>) -> Result<PathBuf, Error> {
    let refusal = |problem: String| Error::new(format!("{problem}; {ADVICE}"));
    let from_environment = || env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let home = chosen.map(Path::to_owned).or_else(from_environment).or_else(home_of_java_on_path);
    let home = home.ok_or_else(|| refusal("No JDK found".into()))?;
    match (feature_version(&home), fs::canonicalize(&home)) {
        (Some(SUPPORTED_VERSION), Ok(home)) if home.join("lib/modules").is_file() => Ok(home),
        (Some(version), _) if version != SUPPORTED_VERSION => {
            Err(refusal(format!("{} is JDK {version}, which Davit does not support", home.display())))
        }
        _ => Err(refusal(format!("{} is not a JDK", home.display()))),
    }
}

/// Skips a `java` that is in no JDK, as Davit itself is when it is installed under that name.
fn home_of_java_on_path() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let commands = env::split_paths(&path).filter_map(|folder| fs::canonicalize(folder.join("java")).ok());
    commands.filter_map(|java| Some(java.parent()?.parent()?.to_owned())).find(|home| home.join("release").is_file())
}

fn feature_version(home: &Path) -> Option<u32> {
    let release = fs::read_to_string(home.join("release")).ok()?;
    let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
    version
        .strip_prefix("1.")
        .unwrap_or(version)
        .split(|character: char| !character.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}
