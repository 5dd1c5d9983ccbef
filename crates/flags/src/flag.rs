//! The rows of the [table](crate::table), and the macro that makes its honoured ones.

use crate::table::UNPROVIDED;
use crate::value::{Value, parse_size};
use crate::{FLAGS, Flags, meaningless};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// `-XX:+Name`, `-XX:-Name` or `-XX:Name=value`.
    HotSpot,
    /// `--name` or `--name=value`.
    Davit,
}

/// A flag that Davit honours.
pub struct Flag {
    pub name: &'static str,
    pub spelling: Spelling,
    pub type_name: &'static str,
    pub help: &'static str,
    /// The flag's value as text.
    pub get: fn(&Flags) -> String,
    pub(crate) setter: Setter,
}

/// Sets a value, or describes the values that would do.
pub(crate) enum Setter {
    Fixed(fn(&mut Flags, &str) -> Result<(), String>),
    /// The flag can change while the VM runs.
    Manageable(fn(&Flags, &str) -> Result<(), String>),
}

impl Flag {
    pub fn find(spelling: Spelling, name: &str) -> Option<&'static Self> {
        FLAGS.iter().find(|flag| flag.spelling == spelling && flag.name == name)
    }

    pub fn is_boolean(&self) -> bool {
        self.type_name == bool::TYPE_NAME
    }

    /// How the flag is written, as in `-XX:NewRatio=<value>`.
    pub fn usage(&self) -> String {
        match (self.spelling, self.is_boolean()) {
            (Spelling::HotSpot, true) => format!("-XX:[+-]{}", self.name),
            (Spelling::HotSpot, false) => format!("-XX:{}=<value>", self.name),
            (Spelling::Davit, true) => format!("--{}", self.name),
            (Spelling::Davit, false) => format!("--{}=<value>", self.name),
        }
    }

    pub(crate) fn set(&self, flags: &mut Flags, text: &str) -> Result<(), String> {
        match self.setter {
            Setter::Fixed(set) => set(flags, text),
            Setter::Manageable(set) => set(flags, text),
        }
    }
}

/// A flag of HotSpot that Davit does not honour.
#[derive(Clone, Copy)]
pub(crate) struct OtherFlag {
    pub name: &'static str,
    /// Its type and HotSpot's default. A flag that is diagnostic, experimental or of an older JDK has neither.
    pub product: Option<(&'static str, &'static str)>,
    /// The releases of the JDK that have it, separated by commas, unless all do.
    pub releases: Option<&'static str>,
    /// Why it is not provided, as the end of a sentence about Davit. `None` if it has no meaning here.
    pub reason: Option<&'static str>,
}

impl OtherFlag {
    pub fn all() -> impl Iterator<Item = Self> {
        UNPROVIDED.iter().map(|row| row.0).chain(meaningless::flags())
    }

    pub fn find(name: &str) -> Option<Self> {
        Self::all().find(|flag| flag.name == name)
    }

    pub fn exists_in(&self, release: u16) -> bool {
        self.releases.is_none_or(|releases| releases.split(',').any(|known| known.parse() == Ok(release)))
    }

    /// The value as it is read back, with a size in bytes, or a description of the values that would do.
    pub fn parse(&self, text: &str) -> Result<String, String> {
        let (value, expected) = match self.product.map(|(type_name, _)| type_name) {
            None | Some("ccstr" | "ccstrlist") => return Ok(text.to_owned()),
            Some("bool") => (text.to_ascii_lowercase().parse::<bool>().ok().map(|it| it.text()), bool::EXPECTED),
            Some("double") => (text.parse::<f64>().ok().map(|it| it.text()), f64::EXPECTED),
            Some(_) => {
                let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
                (parse_size(digits).map(|number| format!("{sign}{number}")), u32::EXPECTED)
            }
        };
        value.ok_or_else(|| expected.to_owned())
    }
}

pub(crate) struct Unprovided(pub OtherFlag);

impl Unprovided {
    pub const fn new(name: &'static str, type_name: &'static str, value: &'static str, reason: &'static str) -> Self {
        Self(OtherFlag { name, product: Some((type_name, value)), releases: None, reason: Some(reason) })
    }
}

/// Makes `Flags`, `ManageableFlags` and `FLAGS`. A row is a flag's help, name, field, type, default and perhaps range.
macro_rules! flags {
    (
        fixed { $(#[doc = $help:literal] $spelling:ident $name:literal $field:ident: $type:ty = $default:expr $(, $range:expr)?;)* }
        manageable { $(#[doc = $live_help:literal] $live_name:literal $live_field:ident: $live_type:ty = $live_default:expr $(, $live_range:expr)?;)* }
    ) => {
        #[derive(Debug)]
        pub struct Flags {
            $(#[doc = $help] pub $field: $type,)*
            manageable: RwLock<ManageableFlags>,
        }

        /// The flags that can change while the VM runs.
        #[derive(Clone, Debug)]
        pub struct ManageableFlags {
            $(#[doc = $live_help] pub $live_field: $live_type,)*
        }

        impl Default for Flags {
            fn default() -> Self {
                Self { $($field: $default,)* manageable: RwLock::new(ManageableFlags { $($live_field: $live_default,)* }) }
            }
        }

        impl Flags {
            pub fn manageable(&self) -> RwLockReadGuard<'_, ManageableFlags> {
                self.manageable.read().unwrap_or_else(PoisonError::into_inner)
            }
        }

        pub static FLAGS: &[Flag] = &[
            $(Flag {
                name: $name,
                spelling: Spelling::$spelling,
                type_name: <$type>::TYPE_NAME,
                help: $help.trim_ascii(),
                get: |flags| flags.$field.text(),
                setter: Setter::Fixed(|flags, text| flags!(@assign flags.$field, $type, text $(, $range)?)),
            },)*
            $(Flag {
                name: $live_name,
                spelling: Spelling::HotSpot,
                type_name: <$live_type>::TYPE_NAME,
                help: $live_help.trim_ascii(),
                get: |flags| flags.manageable().$live_field.text(),
                setter: Setter::Manageable(|flags, text| {
                    let mut manageable = flags.manageable.write().unwrap_or_else(PoisonError::into_inner);
                    let mut changed = manageable.clone();
                    flags!(@assign changed.$live_field, $live_type, text $(, $live_range)?)?;
                    *manageable = changed;
                    Ok(())
                }),
            },)*
        ];
    };
    (@assign $place:expr, $type:ty, $text:ident $(, $range:expr)?) => {
        if $place.assign($text) $(&& $range.contains(&$place))? {
            Ok(())
        } else {
            Err([<$type>::EXPECTED.to_owned(), $(format!("from {} to {}", $range.start(), $range.end()))?].join(" "))
        }
    };
}

pub(crate) use flags;
