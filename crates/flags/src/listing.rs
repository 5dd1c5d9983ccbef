//! Flags and their values as text, in HotSpot's formats.

use crate::{Options, Origin, Setting};

impl Setting {
    /// The option that would give the flag this value.
    pub fn as_option(&self) -> String {
        let Self { name, type_name, value, .. } = self;
        match (*type_name, value.as_str()) {
            ("bool", "true") => format!("-XX:+{name}"),
            ("bool", _) => format!("-XX:-{name}"),
            _ => format!("-XX:{name}={value}"),
        }
    }
}

impl Options {
    /// The flags that were given or chosen for this machine, on one line.
    pub fn chosen_flags(&self, release: u16) -> String {
        let chosen = self.settings(release).into_iter().filter(|setting| setting.origin != Origin::Default);
        chosen.map(|setting| setting.as_option() + " ").collect()
    }

    /// A line for each flag.
    pub fn flag_table(&self, release: u16) -> String {
        let row = |Setting { name, type_name, value, origin, is_manageable }| {
            let kind = if is_manageable { "manageable" } else { "product" };
            let origin = match origin {
                Origin::Default => "default",
                Origin::Ergonomic => "ergonomic",
                Origin::CommandLine => "command line",
                Origin::Management => "management",
            };
            format!("{type_name:>9} {name:<40} = {value:<40} {{{kind}}} {{{origin}}}\n")
        };
        std::iter::once("[Global flags]\n".to_owned()).chain(self.settings(release).into_iter().map(row)).collect()
    }
}
