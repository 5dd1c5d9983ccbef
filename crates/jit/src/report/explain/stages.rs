//! Gathers the stages of one compilation, and ties each of their lines to the bytecode that it stems from.

use davit_ir::{Graph, Listing, MethodId, Position};
use davit_ir_lowering::MachineCode;

use super::html::{self, Column, Line};
use super::{bytecode, disassembly};
use crate::code::names::{Decision, Names};

#[derive(Default)]
pub struct Stages {
    /// Each form of the SSA, with the pass that made it and then those that left it as it was.
    forms: Vec<(Listing, Vec<String>)>,
}

fn origin(graph: &Graph, position: Position) -> String {
    let at = graph[position];
    at.caller.map(|caller| origin(graph, caller)).unwrap_or_default() + &step(at.method, at.bci)
}

fn step(method: MethodId, bci: u32) -> String {
    format!("{}:{bci}/", method.as_u32())
}

impl Stages {
    pub fn after_pass(&mut self, pass: &str, graph: &Graph) {
        let listing = graph.listing();
        match self.forms.last_mut() {
            Some((previous, passes)) if *previous == listing => passes.push(pass.to_owned()),
            _ => self.forms.push((listing, vec![pass.to_owned()])),
        }
    }

    /// The compilation's part of a page.
    pub fn render(self, id: u32, graph: &Graph, machine: &MachineCode, names: &Names) -> String {
        let lines = |listing: &Listing| {
            let line = |(text, position): &(String, Option<Position>)| Line {
                text: with_names(text, names),
                origin: position.map(|position| origin(graph, position)).unwrap_or_default(),
            };
            listing.iter().map(line).collect()
        };
        let mut columns = Vec::from(source_columns(graph[Graph::START].method, names));
        for (index, (listing, passes)) in self.forms.iter().enumerate() {
            let (title, is_open) = (format!("SSA after {}", passes[0]), index + 1 == self.forms.len());
            let remark = if passes.len() > 1 { format!("unchanged by {}", passes[1..].join(", ")) } else { "".into() };
            columns.push(Column { title, remark, is_open, lines: lines(listing) });
        }
        if let Some(listings) = &machine.listings {
            let later = [
                ("Cranelift IR", "as lowered", true, &listings.lowered),
                ("Cranelift IR", "after Cranelift's clean-ups; its optimizer is off", false, &listings.cleaned),
                ("Machine code", "before linking", true, &machine_listing(machine, &listings.origins)),
            ];
            let column = |(title, remark, is_open, listing): (&str, &str, _, _)| Column {
                title: title.into(),
                remark: remark.into(),
                is_open,
                lines: lines(listing),
            };
            columns.extend(later.map(column));
        }
        html::compilation(id, &columns)
    }
}

/// Adds a comment that says what the line's `class3` or `method5` stands for.
fn with_names(text: &str, names: &Names) -> String {
    let named = |word: &str| {
        let number = |prefix| word.strip_prefix(prefix)?.parse().ok();
        let class = number("class").and_then(|number| names.classes.values().nth(number)).map(ToString::to_string);
        class.or_else(|| names.methods.values().nth(number("method")?).map(ToString::to_string))
    };
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words.filter_map(named).fold(text.to_owned(), |text, name| format!("{text} ; {name}"))
}

/// The inlining tree, and the bytecode of the method and of all that was inlined into it.
fn source_columns(root: MethodId, names: &Names) -> [Column; 2] {
    let (mut tree, mut code) = (Vec::new(), Vec::new());
    let mut list = |method: MethodId, call: &str| {
        code.push(Line { text: names.methods[method].describe(), origin: call.to_owned() });
        let line = |(bci, text): (Option<u32>, _)| Line {
            text,
            origin: bci.map(|bci| call.to_owned() + &step(method, bci)).unwrap_or_default(),
        };
        code.extend(bytecode::listing(names.methods[method]).into_iter().chain([(None, String::new())]).map(line));
    };
    list(root, "");
    // The methods that are open at the current decision, each with the origin of its call.
    let mut scopes = vec![(root, String::new())];
    for &Decision { depth, bci, callee, verdict } in &names.decisions {
        scopes.truncate(depth);
        let origin = scopes.last().map(|(caller, call)| call.clone() + &step(*caller, bci)).unwrap_or_default();
        let outcome = verdict.map_or_else(|why| format!("called: {why}"), |why| format!("inlined: {why}"));
        let text = format!("{:indent$}@{bci} {}  {outcome}", "", names.methods[callee], indent = 2 * (depth - 1));
        if verdict.is_ok() {
            list(callee, &origin);
            scopes.push((callee, origin.clone()));
        }
        tree.push(Line { text, origin });
    }
    let remark = if tree.is_empty() { "no calls" } else { "" }.into();
    [
        Column { title: "Inlining".into(), remark, is_open: !tree.is_empty(), lines: tree },
        Column { title: "Bytecode".into(), remark: String::new(), is_open: true, lines: code },
    ]
}

fn machine_listing(machine: &MachineCode, origins: &[(std::ops::Range<u32>, Position)]) -> Listing {
    let mut instructions = disassembly::listing(&machine.bytes).peekable();
    let mut listing = Listing::new();
    while let Some((offset, text)) = instructions.next() {
        let bytes = offset..instructions.peek().map_or(u32::MAX, |next| next.0);
        let relocated = machine.relocations.iter().filter(|relocation| bytes.contains(&relocation.offset));
        let comment: String = relocated.map(|relocation| format!(" ; {:?}", relocation.symbol)).collect();
        let origin = origins.get(origins.partition_point(|(range, _)| range.end <= offset));
        let position = origin.filter(|(range, _)| range.contains(&offset)).map(|&(_, position)| position);
        listing.push((format!("{offset:04x}  {text}{comment}"), position));
    }
    listing
}
