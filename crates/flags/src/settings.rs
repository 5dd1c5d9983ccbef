//! The flags that have HotSpot's names, as a running VM shows them and lets them be changed.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::flag::{OtherFlag, Setter};
use crate::table::UNPROVIDED;
use crate::{FLAGS, Flag, Flags, Options, Spelling, meaningless};

/// Where a flag's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    /// The VM has worked it out from the machine or from other options.
    Ergonomic,
    CommandLine,
    Management,
}

/// A flag's value in one VM.
#[derive(Debug)]
pub struct Setting {
    pub name: &'static str,
    pub type_name: &'static str,
    pub value: String,
    pub origin: Origin,
    /// Whether it can be changed while the VM runs.
    pub is_manageable: bool,
}

/// The last text that each flag was given, and by whom.
#[derive(Debug, Default)]
pub(crate) struct Given(Mutex<BTreeMap<&'static str, (String, Origin)>>);

impl Given {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<&'static str, (String, Origin)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, name: &'static str, text: String, origin: Origin) {
        self.lock().insert(name, (text, origin));
    }

    fn get(&self, name: &str) -> Option<(String, Origin)> {
        self.lock().get(name).cloned()
    }
}

fn honoured() -> impl Iterator<Item = &'static Flag> {
    FLAGS.iter().filter(|flag| flag.spelling == Spelling::HotSpot)
}

pub(crate) fn hotspot_names<'a>() -> impl Iterator<Item = &'a str> {
    OtherFlag::all().map(|flag| -> &'a str { flag.name }).chain(honoured().map(|flag| flag.name))
}

impl Options {
    /// Whether an option has set the flag with this name of HotSpot's.
    pub fn is_given(&self, name: &str) -> bool {
        self.given.lock().contains_key(name)
    }

    /// Every product flag of this release of the JDK, and any other that was given, in the order of their names.
    pub fn settings(&self, release: u16) -> Vec<Setting> {
        let defaults = Flags::default();
        let honoured = honoured().map(|flag| {
            let value = (flag.get)(&self.flags);
            let otherwise = if value == (flag.get)(&defaults) { Origin::Default } else { Origin::Ergonomic };
            let origin = self.given.get(flag.name).map_or(otherwise, |(_, origin)| origin);
            let is_manageable = matches!(flag.setter, Setter::Manageable(_));
            Setting { name: flag.name, type_name: flag.type_name, value, origin, is_manageable }
        });
        let others = OtherFlag::all().filter(|flag| flag.exists_in(release) || self.is_given(flag.name));
        let mut settings: Vec<_> = honoured.chain(others.filter_map(|flag| self.setting_of(flag))).collect();
        settings.sort_by_key(|setting| setting.name);
        settings
    }

    fn setting_of(&self, OtherFlag { name, product, reason, .. }: OtherFlag) -> Option<Setting> {
        let default = product.map(|(_, default)| default);
        let given = self.given.get(name).filter(|(value, _)| reason.is_none() || default == Some(value));
        let (value, origin) = given.or_else(|| Some((default?.to_owned(), Origin::Default)))?;
        let type_name = product.map_or(if value.parse::<bool>().is_ok() { "bool" } else { "ccstr" }, |it| it.0);
        Some(Setting { name, type_name, value, origin, is_manageable: meaningless::MANAGEABLE.contains(&name) })
    }

    /// Changes a manageable flag while the VM runs, or says why not.
    pub fn manage(&self, name: &str, text: &str) -> Result<(), String> {
        let bad_value = |expected| format!("{name} takes {expected}");
        if let Some(Flag { name, setter: Setter::Manageable(set), .. }) = Flag::find(Spelling::HotSpot, name) {
            set(&self.flags, text).map_err(bad_value)?;
            self.given.record(name, text.to_owned(), Origin::Management);
        } else if let Some(flag) = OtherFlag::find(name)
            && meaningless::MANAGEABLE.contains(&name)
        {
            self.given.record(flag.name, flag.parse(text).map_err(bad_value)?, Origin::Management);
        } else {
            return Err(format!("{name} cannot be changed while the VM runs"));
        }
        Ok(())
    }

    /// A sentence on each option that asks for something and does not get it.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let unprovided = UNPROVIDED.iter().filter_map(|row| {
            let (name, (_, default), reason) = (row.0.name, row.0.product?, row.0.reason?);
            let (value, _) = self.given.get(name)?;
            (value != default).then(|| format!("{name} has no effect, since Davit {reason}"))
        });
        unprovided.chain(self.other_warnings.iter().cloned())
    }
}
