//! The cache: the files in which one run leaves its work for the next.
//!
//! It keeps *records* under [names](Name), and knows nothing of what they mean. Whoever reads one checks that it still
//! applies.
//!
//! # Invariants
//! - Any fault is a miss. A record that is returned is the one that was stored under that name, by the same build of Davit
//!   in the same setting.
//! - Nothing is read that a user other than this one or root could have written.
//! - A run sees the records that were there when it began, and those that it has put in [`Scope::Run`].
//!
//! Of Davit's crates it uses only `platform`.

#![forbid(unsafe_code)]

mod archive;
mod folder;
mod name;
mod recent;
mod shelf;
mod store;

pub use folder::{Contents, Folder, default_path};
pub use name::{Digest, Kind, Name};
pub use store::{Config, Scope, Store, store};
