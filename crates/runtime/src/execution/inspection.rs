//! What tools may ask of the compilers of a running VM.

use std::ops::Range;
use std::time::Duration;

use crate::thread::Mutator;
use crate::tool_interface::CodeDescription;

pub trait CompilerInspection {
    /// Cheap enough to be asked for many times a second.
    fn activity(&self) -> CompilerActivity;

    /// All code in the cache, oldest first.
    fn installed_code(&self, thread: &Mutator) -> Vec<InstalledCode>;

    /// All code in the cache, for profilers. Its methods are good until the next collection.
    fn describe_code(&self, thread: &Mutator) -> Vec<CodeDescription>;

    /// Shows how the compiled methods that match are compiled, and changes none of them. The error says why it cannot.
    fn list(&self, thread: &mut Mutator, pattern: &str, format: ListingFormat) -> Result<Listings, String>;

    /// Puts the present values of the manageable flags into effect.
    fn flags_changed(&self, thread: &Mutator);
}

#[derive(Clone, Debug, Default)]
pub struct CompilerActivity {
    pub compilations: u64,
    pub failures: u64,
    /// The compilations that were dropped because the program changed meanwhile.
    pub outdated: u64,
    pub time: Duration,
    pub last: Option<CompiledMethod>,
    pub last_failed: Option<CompiledMethod>,
}

#[derive(Clone, Debug)]
pub struct CompiledMethod {
    /// The class's internal name, a space and the method's name.
    pub name: String,
    pub bytecode_size: usize,
    pub is_for_loop: bool,
}

pub struct InstalledCode {
    pub id: u32,
    pub level: u32,
    /// Whether no new frame enters it.
    pub is_retired: bool,
    /// As in `java.lang.String.length()I`.
    pub method: String,
    pub addresses: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListingFormat {
    /// The HTML page of `--explain`.
    Page,
    Clif,
}

#[derive(Default)]
pub struct Listings {
    /// For each method, a name for a file and its text.
    pub files: Vec<(String, String)>,
    /// Why other methods that match have none.
    pub remarks: Vec<String>,
}
