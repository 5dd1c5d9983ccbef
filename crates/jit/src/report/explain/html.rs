//! The markup of a page. All text passes through [`Escaped`], since the program chooses its names and strings.

use std::fmt::{self, Display, Write};
use std::time::Duration;

struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '<' | '>' | '&' | '"' => write!(out, "&#{};", u32::from(letter)),
            _ if letter.is_control() => write!(out, "{}", letter.escape_default()),
            _ => out.write_char(letter),
        })
    }
}

#[derive(PartialEq)]
pub struct Line {
    pub text: String,
    /// The bytecode that the line stems from, as `method:offset/` for each frame from the outermost. Empty for none.
    pub origin: String,
}

pub struct Column {
    pub title: String,
    pub remark: String,
    pub is_open: bool,
    pub lines: Vec<Line>,
}

pub fn beginning(title: &str) -> String {
    let (title, style, script) = (Escaped(title), include_str!("page.css"), include_str!("page.js"));
    format!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n<title>{title}</title>\n<style>\n{style}</style>\n\
         <script>\n{script}</script>\n<header>\n<h1>{title}</h1>\n\
         <p>Click a line to find it in the other columns, a heading to fold its column, or an event to see its code.\n\
         <ol id=history></ol>\n</header>\n"
    )
}

pub fn event(time: Duration, compilation: Option<u32>, text: &str) -> String {
    let number = compilation.map(|id| format!("#{id}")).unwrap_or_default();
    let (time, text) = (time.as_millis(), Escaped(text));
    format!("<li class=event data-code=\"{number}\"><time>{time} ms</time><b>{number}</b>{text}</li>\n")
}

pub fn compilation(id: u32, columns: &[Column]) -> String {
    let column = |Column { title, remark, is_open, lines }: &Column| {
        let line = |line: &Line| format!("<div data-at=\"{}\">{}</div>\n", Escaped(&line.origin), Escaped(&line.text));
        let (state, lines) = (if *is_open { "" } else { " class=folded" }, lines.iter().map(line).collect::<String>());
        let (title, remark) = (Escaped(title), Escaped(remark));
        format!("<section{state}><button>{title} <small>{remark}</small></button><code>\n{lines}</code></section>\n")
    };
    format!("<main hidden data-code=\"#{id}\">\n{}</main>\n", columns.iter().map(column).collect::<String>())
}
