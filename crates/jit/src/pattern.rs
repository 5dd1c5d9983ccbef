//! Patterns over `Class::method`, in which `*` stands for any text.

use davit_loader::MethodRef;

#[derive(Clone, Debug, Default)]
pub struct Patterns(Vec<String>);

impl Patterns {
    /// HotSpot's other spelling, `java/lang/String.hashCode`, is understood too.
    pub fn add(&mut self, pattern: &str) {
        self.add_spelt(pattern, pattern.contains('/'));
    }

    /// In a compile command, a lone dot also stands before the method, as in `Main.run`.
    pub fn add_from_command(&mut self, pattern: &str) {
        self.add_spelt(pattern, pattern.contains('/') || pattern.matches('.').count() == 1);
    }

    fn add_spelt(&mut self, pattern: &str, may_be_dotted: bool) {
        let spelt = match pattern.rsplit_once('.').filter(|_| may_be_dotted && !pattern.contains("::")) {
            Some((class, method)) => format!("{}::{method}", class.replace('/', ".")),
            None => pattern.to_owned(),
        };
        self.0.push(spelt);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn match_method(&self, method: MethodRef) -> bool {
        !self.is_empty() && self.match_name(&method.to_string())
    }

    fn match_name(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| matches(pattern, name))
    }
}

impl<T: AsRef<str>> FromIterator<T> for Patterns {
    fn from_iter<I: IntoIterator<Item = T>>(patterns: I) -> Self {
        let mut all = Self::default();
        patterns.into_iter().for_each(|pattern| all.add(pattern.as_ref()));
        all
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = name.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)).is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_stand_for_any_text() {
        let name = "java.lang.String::hashCode";
        let fits = |pattern| Patterns::from_iter([pattern]).match_name(name);
        assert!(
            [name, "*", "java.lang.String::hash*", "*String::*Code", "java/lang/String.hashCode"].into_iter().all(fits)
        );
        assert!(!["", "java.lang.String", "*::hash", "*Code*Code", "String::*"].into_iter().any(fits));
    }

    #[test]
    fn a_command_may_put_a_dot_before_the_method() {
        let mut patterns = Patterns::default();
        patterns.add_from_command("*.run");
        assert!(patterns.match_name("Main::run") && !patterns.match_name("Main::main"));
    }
}
