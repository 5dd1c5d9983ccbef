//! What `-XX:CompileCommand`, `-XX:CompileCommandFile` and `-XX:CompileOnly` say of single methods.

use davit_flags::Flags;
use davit_loader::MethodRef;
use davit_runtime::{Result, console};

use super::pattern::{Pattern, Patterns};

#[derive(Default)]
pub struct Directives {
    excluded: Patterns,
    only: Patterns,
    pub inlined: Patterns,
    pub not_inlined: Patterns,
    pub blackholes: Patterns,
    pub printed: Patterns,
    /// Factors for the thresholds, of which the last that matches counts.
    scalings: Vec<(Pattern, f64)>,
    /// Whether the command `quiet` has been given.
    is_quiet: bool,
}

impl Directives {
    /// A command that cannot be understood gives a warning.
    pub fn new(flags: &Flags) -> Self {
        let file = flags.compile_command_file.as_ref().and_then(|path| {
            let contents = std::fs::read(path);
            if let Err(error) = &contents {
                console::warn(format_args!("cannot read {}: {error}", path.display()));
            }
            contents.ok()
        });
        let file = String::from_utf8_lossy(file.as_deref().unwrap_or_default());
        let commands = flags.compile_command.iter().flat_map(|text| text.lines());
        let mut directives = Self::default();
        for command in commands.chain(file.trim_start_matches('\u{feff}').lines()) {
            if let Err(problem) = directives.obey(command) {
                console::warn(format_args!("the compile command \"{}\" {problem}", command.trim()));
            }
        }
        let names = flags.compile_only.iter().flat_map(|list| list.split(',')).filter(|name| !name.is_empty());
        for name in names {
            directives.only.add(Pattern::from_compile_only(name));
        }
        directives
    }

    /// HotSpot's other commands tune what Davit does not have.
    fn obey(&mut self, command: &str) -> Result<(), &'static str> {
        let text = command.split('#').next().unwrap_or_default();
        let words: Vec<_> = text.split([',', ' ', '\t']).filter(|word| !word.is_empty()).collect();
        let Some((verb, words)) = words.split_first() else { return Ok(()) };
        let verb = verb.to_ascii_lowercase();
        let pattern = || Pattern::from_command(words).ok_or("names no method");
        let patterns = match verb.as_str() {
            "exclude" => &mut self.excluded,
            "compileonly" => &mut self.only,
            "inline" => &mut self.inlined,
            "dontinline" => &mut self.not_inlined,
            "blackhole" => {
                // JMH uses blackholes only if the VM confirms the command in this way.
                if !self.is_quiet {
                    let method = pattern()?.0.to_string().replace('.', "/").replace("::", ".");
                    console::output()
                        .write_line(format_args!("CompileCommand: blackhole {method} bool blackhole = true"));
                }
                &mut self.blackholes
            }
            "quiet" => {
                self.is_quiet = true;
                return Ok(());
            }
            "print" => &mut self.printed,
            "compilethresholdscaling" => return self.add_scaling(pattern()?),
            "option" => {
                let (pattern, rest) = pattern()?;
                return match rest.iter().position(|word| *word == "CompileThresholdScaling") {
                    Some(name) => self.add_scaling((pattern, &rest[name + 1..])),
                    None => Ok(()),
                };
            }
            _ => return Ok(()),
        };
        let (pattern, rest) = pattern()?;
        if rest != ["false"] {
            patterns.add(pattern);
        }
        Ok(())
    }

    fn add_scaling(&mut self, (pattern, rest): (Pattern, &[&str])) -> Result<(), &'static str> {
        match rest.first().and_then(|factor| factor.parse().ok()) {
            Some(0.0) => self.excluded.add(pattern),
            Some(factor) if factor > 0.0 => self.scalings.push((pattern, factor)),
            _ => return Err("needs a factor, such as 0.5"),
        }
        Ok(())
    }

    pub fn excludes(&self, method: MethodRef) -> bool {
        !self.only.is_empty() && !self.only.match_method(method) || self.excluded.match_method(method)
    }

    pub fn scaling(&self, method: MethodRef) -> Option<f64> {
        self.scalings.iter().rfind(|(pattern, _)| pattern.matches(method)).map(|&(_, factor)| factor)
    }

    /// The lowest factor that any method has.
    pub fn least_scaling(&self) -> f64 {
        self.scalings.iter().map(|&(_, factor)| factor).fold(1.0, f64::min)
    }
}
