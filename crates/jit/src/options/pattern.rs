//! Patterns over `Class::method`, in which `*` stands for any text. The start of a descriptor may follow.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use davit_loader::MethodRef;

#[derive(Debug)]
pub struct Pattern {
    name: String,
    descriptor: String,
    has_matched: AtomicBool,
}

impl Pattern {
    /// HotSpot's other spelling, `java/lang/String.hashCode`, is understood too.
    fn new(text: &str) -> Self {
        Self::spelt(text, |name| name.contains('/'))
    }

    fn spelt(text: &str, ends_in_dotted_method: fn(&str) -> bool) -> Self {
        let (name, descriptor) = text.split_at(text.find('(').unwrap_or(text.len()));
        let name = match name.rsplit_once('.').filter(|_| !name.contains("::") && ends_in_dotted_method(name)) {
            Some((class, method)) => format!("{}::{method}", class.replace('/', ".")),
            // The name of a hidden class has a slash of its own.
            None if name.contains("/0x") => name.to_owned(),
            None => name.replace('/', "."),
        };
        Self { name, descriptor: descriptor.replace('.', "/"), has_matched: AtomicBool::new(false) }
    }

    /// The pattern at the start of a compile command's words, and the words after it. The class, the method and the
    /// descriptor may each be a word, and a lone dot may stand before the method, as in `Main.run`.
    pub fn from_command<'w>(words: &'w [&'w str]) -> Option<(Self, &'w [&'w str])> {
        let is_name =
            |word: &str| !word.starts_with('(') && word.parse::<f64>().is_err() && word.parse::<bool>().is_err();
        let (mut text, mut rest) = match *words {
            [class, method] if !class.contains("::") && is_name(method) => (format!("{class}::{method}"), &[][..]),
            [class, method, ref rest @ ..] if !class.contains(['.', ':']) && is_name(method) => {
                (format!("{class}::{method}"), rest)
            }
            [whole, ref rest @ ..] => (whole.to_owned(), rest),
            [] => return None,
        };
        if let [descriptor, after @ ..] = rest
            && descriptor.starts_with('(')
        {
            (text, rest) = (text + descriptor, after);
        }
        Some((Self::spelt(&text, Self::has_dotted_method), rest))
    }

    /// An item of `-XX:CompileOnly`, in which either the class or the method may be left out.
    pub fn from_compile_only(text: &str) -> Self {
        let mut pattern = Self::spelt(text, Self::has_dotted_method);
        match pattern.name.find("::") {
            None => pattern.name += "::*",
            Some(0) => pattern.name.insert(0, '*'),
            Some(_) => {}
        }
        pattern
    }

    fn has_dotted_method(name: &str) -> bool {
        name.contains('/') || name.matches('.').count() == 1
    }

    pub fn matches(&self, method: MethodRef) -> bool {
        let fits =
            method.descriptor().starts_with(self.descriptor.as_bytes()) && self.matches_name(&method.to_string());
        self.has_matched.fetch_or(fits, Relaxed);
        fits
    }

    /// Whether it has ever matched, if only a method that has been unloaded since.
    pub fn has_matched(&self) -> bool {
        self.has_matched.load(Relaxed)
    }

    fn matches_name(&self, name: &str) -> bool {
        let mut pieces = self.name.split('*');
        let Some(rest) = name.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
        let Some(last) = pieces.next_back() else { return rest.is_empty() };
        pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)).is_some_and(|rest| rest.ends_with(last))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.name, self.descriptor)
    }
}

#[derive(Debug, Default)]
pub struct Patterns(Vec<Pattern>);

impl Patterns {
    pub fn add(&mut self, pattern: Pattern) {
        self.0.push(pattern);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pattern> {
        self.0.iter()
    }

    pub fn match_method(&self, method: MethodRef) -> bool {
        self.0.iter().any(|pattern| pattern.matches(method))
    }
}

impl<T: AsRef<str>> FromIterator<T> for Patterns {
    fn from_iter<I: IntoIterator<Item = T>>(patterns: I) -> Self {
        Self(patterns.into_iter().map(|pattern| Pattern::new(pattern.as_ref())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_stand_for_any_text() {
        let name = "java.lang.String::hashCode";
        let fits = |pattern| Pattern::new(pattern).matches_name(name);
        assert!(
            [name, "*", "java.lang.String::hash*", "*String::*Code", "java/lang/String.hashCode"].into_iter().all(fits)
        );
        assert!(!["", "java.lang.String", "*::hash", "*Code*Code", "String::*"].into_iter().any(fits));
    }

    #[test]
    fn a_command_has_several_spellings() {
        let read = |text: &str| {
            let words: Vec<_> = text.split(',').collect();
            Pattern::from_command(&words).map(|(pattern, rest)| format!("{pattern} {}", rest.join(" "))).unwrap()
        };
        assert_eq!(read("*.run"), "*::run ");
        assert_eq!(read("a/b/C,run"), "a.b.C::run ");
        assert_eq!(read("a.C,run"), "a.C::run ");
        assert_eq!(read("C.run,false"), "C::run false");
        assert_eq!(read("a/b/C.run,(La/D;)V,0.5"), "a.b.C::run(La/D;)V 0.5");
        assert_eq!(read("a.b.C::run(La.D;),0.5"), "a.b.C::run(La/D;) 0.5");
    }

    #[test]
    fn compile_only_may_leave_out_a_part() {
        let read =
            ["a/b/C", "a/b/C.run", ".run", "::run", "C::run"].map(|text| Pattern::from_compile_only(text).to_string());
        assert_eq!(read, ["a.b.C::*", "a.b.C::run", "*::run", "*::run", "C::run"]);
    }
}
