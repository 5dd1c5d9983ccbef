//! The types of flag values, and their text.

use std::path::PathBuf;

pub trait Value {
    /// What `-XX:+PrintFlagsFinal` calls the type.
    const TYPE_NAME: &str;
    /// What a valid value looks like, for error messages.
    const EXPECTED: &str;

    /// Takes a value from the command line, and returns whether the text is a valid one.
    #[must_use]
    fn assign(&mut self, text: &str) -> bool;

    fn text(&self) -> String;
}

/// A whole number with an optional suffix for a power of 1,024, in either letter case.
pub fn parse_size(text: &str) -> Option<u64> {
    let power = ['k', 'm', 'g', 't'].iter().position(|&unit| text.ends_with([unit, unit.to_ascii_uppercase()]));
    let (digits, shift) = power.map_or((text, 0), |power| (&text[..text.len() - 1], 10 * (power + 1)));
    let number = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16),
        None => digits.parse(),
    };
    number.ok()?.checked_mul(1 << shift)
}

macro_rules! scalar_values {
    ($($type:ty, $name:literal, $expected:literal, $parse:expr;)*) => {$(
        impl Value for $type {
            const TYPE_NAME: &str = $name;
            const EXPECTED: &str = $expected;

            fn assign(&mut self, text: &str) -> bool {
                let parse: fn(&str) -> Option<Self> = $parse;
                let Some(value) = parse(text) else { return false };
                *self = value;
                true
            }

            fn text(&self) -> String {
                format!("{self:?}")
            }
        }
    )*};
}

scalar_values! {
    bool, "bool", "a + or - before the name", |text| text.to_ascii_lowercase().parse().ok();
    u32, "uint", "a whole number", |text| parse_size(text)?.try_into().ok();
    i32, "int", "a whole number", |text| text.parse().ok();
    usize, "size_t", "a size (such as 512m)", |text| parse_size(text)?.try_into().ok();
    f64, "double", "a number", |text| text.parse().ok();
}

/// Each use of the flag adds an item, unless its text is empty.
impl Value for Vec<String> {
    const TYPE_NAME: &str = "ccstrlist";
    const EXPECTED: &str = "some text";

    fn assign(&mut self, text: &str) -> bool {
        if !text.is_empty() {
            self.push(text.to_owned());
        }
        true
    }

    fn text(&self) -> String {
        self.join(" ")
    }
}

impl Value for Option<PathBuf> {
    const TYPE_NAME: &str = "ccstr";
    const EXPECTED: &str = "a path";

    fn assign(&mut self, text: &str) -> bool {
        *self = if text.is_empty() { None } else { Some(text.into()) };
        true
    }

    fn text(&self) -> String {
        self.as_ref().map(|path| path.display().to_string()).unwrap_or_default()
    }
}

/// Which rare paths `--stress` forces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stress {
    pub gc: bool,
    pub deopt: bool,
}

impl Stress {
    pub fn any(self) -> bool {
        self.gc || self.deopt
    }
}

impl Value for Stress {
    const TYPE_NAME: &str = "ccstrlist";
    const EXPECTED: &str = "gc, deopt or gc,deopt";

    fn assign(&mut self, text: &str) -> bool {
        for mode in text.split(',') {
            match mode {
                "gc" => self.gc = true,
                "deopt" => self.deopt = true,
                _ => return false,
            }
        }
        true
    }

    fn text(&self) -> String {
        let modes = match (self.gc, self.deopt) {
            (true, true) => "gc,deopt",
            (true, false) => "gc",
            (false, true) => "deopt",
            (false, false) => "",
        };
        modes.to_owned()
    }
}
