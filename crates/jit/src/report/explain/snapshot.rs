//! A page that shows one moment, for a method whose history has not been followed.

use std::fmt::Display;

use davit_loader::MethodRef;
use davit_runtime::vm;

use super::html;
use crate::code::Code;

pub struct Snapshot(String);

impl Snapshot {
    pub fn of(method: MethodRef) -> Self {
        Self(html::beginning(&method.describe()))
    }

    pub fn note(&mut self, compilation: Option<u32>, text: impl Display) {
        self.0 += &html::event(vm().started.elapsed(), compilation, &text.to_string());
    }

    pub fn note_code(&mut self, code: &Code) {
        self.note(None, format_args!("in use: #{}, {}", code.id, super::summary(code)));
    }

    /// The whole page, which ends with what [`Stages::render`](super::Stages::render) has made.
    pub fn finish(self, compilation: &str) -> String {
        self.0 + compilation
    }
}
