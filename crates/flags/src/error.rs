//! Why an option was refused.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    #[error("Unrecognized option: {option}{}", hint(.suggestion))]
    Unrecognized { option: String, suggestion: Option<String> },
    #[error("Unrecognized VM option '{name}'{}", hint(.suggestion))]
    UnrecognizedFlag { name: String, suggestion: Option<String> },
    #[error("Invalid option {option}: {name} takes {expected}")]
    BadValue { option: String, name: &'static str, expected: String },
    #[error("Unsupported option {option}: {reason}")]
    Unsupported { option: String, reason: &'static str },
    #[error("Initial heap size set to a larger value than the maximum heap size")]
    InitialHeapTooLarge,
}

fn hint(suggestion: &Option<String>) -> String {
    suggestion.as_ref().map(|name| format!("\nDid you mean '{name}'?")).unwrap_or_default()
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub(crate) fn closest<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> Option<&'c str> {
    let word = word.to_lowercase();
    let scored = candidates.map(|name| (strsim::normalized_damerau_levenshtein(&word, &name.to_lowercase()), name));
    scored.filter(|(similarity, _)| *similarity >= 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
