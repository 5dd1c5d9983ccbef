//! A command's parameters, and the reading of its line: words apart by spaces, quotes, and `name=value`.

use std::fmt::Write;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Boolean,
    Integer,
    Text,
    /// Any words, which the command reads itself. Its other parameters then serve only for help.
    Words,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Boolean => "BOOLEAN",
            Self::Integer => "INT",
            Self::Text => "STRING",
            Self::Words => "STRING SET",
        }
    }
}

pub(crate) struct Parameter {
    pub name: &'static str,
    pub description: &'static str,
    pub kind: Kind,
    pub default: Option<&'static str>,
    /// Whether it is given by its name, and not by its place.
    pub is_option: bool,
    pub is_mandatory: bool,
}

impl Parameter {
    pub const fn option(name: &'static str, kind: Kind, description: &'static str) -> Self {
        Self { name, description, kind, default: None, is_option: true, is_mandatory: false }
    }

    pub const fn switch(name: &'static str, description: &'static str) -> Self {
        Self::option(name, Kind::Boolean, description).or("false")
    }

    pub const fn argument(name: &'static str, description: &'static str) -> Self {
        Self { name, description, kind: Kind::Text, default: None, is_option: false, is_mandatory: true }
    }

    pub const fn words(name: &'static str, description: &'static str) -> Self {
        Self { kind: Kind::Words, ..Self::argument(name, description).optional() }
    }

    pub const fn optional(self) -> Self {
        Self { is_mandatory: false, ..self }
    }

    pub const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    fn check(&self, value: Option<&str>) -> Result<String, String> {
        let name = self.name;
        let malformed =
            |kind, text| Err(format!("{kind} parsing error in command argument '{name}'. Could not parse: {text}."));
        match (self.kind, value.unwrap_or_default()) {
            (Kind::Boolean, "") => Ok("true".into()),
            (Kind::Boolean, text) if text.to_ascii_lowercase().parse::<bool>().is_ok() => Ok(text.to_ascii_lowercase()),
            (Kind::Boolean, text) => malformed("Boolean", text),
            (Kind::Integer, text) if text.parse::<i64>().is_err() => malformed("Integer", text),
            (_, text) => Ok(text.into()),
        }
    }
}

/// The values that a line gives, each of its parameter's kind.
pub(crate) struct Arguments {
    values: Vec<(&'static Parameter, Option<String>)>,
    words: Vec<String>,
}

impl Arguments {
    pub fn parse(parameters: &'static [Parameter], words: &[String]) -> Result<Self, String> {
        if parameters.is_empty() && !words.is_empty() {
            return Err("The argument list of this diagnostic command should be empty.".into());
        }
        let mut values: Vec<_> = parameters.iter().map(|parameter| (parameter, None)).collect();
        if parameters.iter().any(|parameter| parameter.kind == Kind::Words) {
            return Ok(Self { values, words: words.into() });
        }
        for word in words {
            let (key, value) = word.split_once('=').map_or((&**word, None), |(key, value)| (key, Some(value)));
            // A misspelt option must not become the name of a file.
            let looks_like_option = word.starts_with('-') && word.parse::<f64>().is_err();
            if let Some((option, slot)) = values.iter_mut().find(|(known, _)| known.is_option && known.name == key) {
                if slot.replace(option.check(value)?).is_some() {
                    return Err("Duplicates in diagnostic command arguments".into());
                }
            } else if !looks_like_option
                && let Some((next, slot)) = values.iter_mut().find(|(known, slot)| !known.is_option && slot.is_none())
            {
                *slot = Some(next.check(Some(word))?);
            } else {
                return Err(format!("Unknown argument '{key}' in diagnostic command."));
            }
        }
        match values.iter().find(|(parameter, value)| parameter.is_mandatory && value.is_none()) {
            Some((missing, _)) => Err(format!("The argument '{}' is mandatory.", missing.name)),
            None => Ok(Self { values, words: Vec::new() }),
        }
    }

    /// The value that was given, or else the default.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (parameter, value) = self.values.iter().find(|(known, _)| known.name == name).expect("it is in the table");
        value.as_deref().or(parameter.default)
    }

    /// The value of a parameter that is mandatory or has a default.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).expect("it is mandatory or has a default")
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name) == "true"
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.get(name).map(|text| text.parse().expect("it has been checked"))
    }

    /// All the words, for a command that takes [`Kind::Words`].
    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// Each name with its value, leaving out defaults.
    pub fn given(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().filter_map(|(parameter, value)| Some((parameter.name, value.as_deref()?)))
    }
}

/// Splits a line at the spaces outside quotes, and takes the quotes away.
pub(crate) fn words(line: &str) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for letter in line.chars() {
        match quote {
            Some(open) if letter == open => quote = None,
            None if letter == '"' || letter == '\'' => {
                quote = Some(letter);
                word.get_or_insert_default();
            }
            None if letter.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(letter),
        }
    }
    if quote.is_some() {
        return Err("Format error in diagnostic command arguments: a quote is not closed".into());
    }
    words.extend(word);
    Ok(words)
}

/// The part of a command's help that follows from its parameters.
pub(crate) fn describe(command: &str, parameters: &[Parameter]) -> String {
    let (options, arguments): (Vec<_>, Vec<_>) = parameters.iter().partition(|parameter| parameter.is_option);
    let mut text = format!("Syntax : {command}{}", if options.is_empty() { "" } else { " [options]" });
    for Parameter { name, is_mandatory, .. } in &arguments {
        text += &if *is_mandatory { format!(" <{name}>") } else { format!(" [<{name}>]") };
    }
    text.push('\n');
    for (heading, group) in [("Arguments:", arguments), ("Options: (each is <key> or <key>=<value>)", options)] {
        if !group.is_empty() {
            _ = writeln!(text, "\n{heading}");
        }
        for Parameter { name, description, kind, default, is_mandatory, .. } in group {
            let (optional, default) =
                (if *is_mandatory { "" } else { "[optional]" }, default.unwrap_or("no default value"));
            _ = writeln!(text, "\t{name} : {optional} {description} ({}, {default})", kind.name());
        }
    }
    text
}
