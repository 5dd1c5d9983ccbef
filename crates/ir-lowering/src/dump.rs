//! Cranelift IR as text, with comments that lead back to the bytecode and the source.

use std::fmt::{Result, Write};

use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_codegen::ir::{Block, Function, Inst, Value};
use cranelift_codegen::write::{FuncWriter, PlainWriter, decorate_function};
use cranelift_entity::SecondaryMap;
use davit_ir::{Environment, Graph, Listing, Position};

use crate::assembly::Assembly;
use crate::code::{Listings, Symbol};
use crate::lower::{Lowered, SourceLocation};

struct Annotator<'a> {
    lowered: &'a Lowered,
    graph: &'a Graph,
    env: &'a dyn Environment,
    last: Option<Position>,
}

pub fn annotated(function: &Function, lowered: &Lowered, graph: &Graph, env: &dyn Environment) -> String {
    let mut text = legend(lowered, env);
    decorate_function(&mut Annotator { lowered, graph, env, last: None }, &mut text, function).expect("strings grow");
    text
}

/// A comment line for each external name, which says what it stands for.
fn legend(lowered: &Lowered, env: &dyn Environment) -> String {
    let mut text = String::new();
    for (index, symbol) in lowered.symbols.iter().enumerate() {
        text += &match *symbol {
            Symbol::Method(method) => format!("; u0:{index} is {}\n", comment(&env.method_name(method))),
            symbol => format!("; u0:{index} is {symbol:?}\n"),
        };
    }
    text
}

/// Each line of the function, without the source location that starts an instruction's, and what that stands for.
fn lines<'a>(function: &Function, lowered: &'a Lowered) -> Vec<(String, Option<&'a SourceLocation>)> {
    let mut lines = Vec::new();
    for line in function.display().to_string().lines() {
        match line.strip_prefix('@').and_then(|line| line.split_once(' ')) {
            Some((index, instruction)) => {
                let location =
                    usize::from_str_radix(index, 16).ok().and_then(|index| lowered.source_locations.get(index));
                lines.push((format!("    {}", instruction.trim_start()), location));
            }
            None => lines.push((line.trim_start().to_owned(), None)),
        }
    }
    lines
}

/// The function, with comments on what Cranelift IR cannot say: PC descriptors, and the fences that will be weakened.
pub fn with_descriptors(function: &Function, lowered: &Lowered, env: &dyn Environment) -> String {
    let mut text = legend(lowered, env);
    let mut last_descriptor = None;
    for (line, location) in lines(function, lowered) {
        text += line.trim_end();
        if let Some(SourceLocation { replacement: Some(fence), .. }) = location {
            text += &format!("  ; {}", fence.mnemonic());
        }
        if let Some(&SourceLocation { descriptor: Some(index), .. }) = location
            && last_descriptor != Some(index)
        {
            last_descriptor = Some(index);
            let descriptor = &lowered.descriptors[index as usize];
            text += &format!(
                "  ; {:?}, references in slots {:?}",
                descriptor.kind,
                lowered.frames.references_at(descriptor)
            );
            if let Some(slots @ [_, ..]) = lowered.frames.primitives_at(descriptor) {
                text += &format!(", primitives in {slots:?}");
            }
            if let Some(state) = &descriptor.state {
                text += &format!(", state of {} values", state.entries.len());
            }
        }
        text.push('\n');
    }
    text
}

/// The function's lines, each with the bytecode that it stems from.
pub fn listing(function: &Function, lowered: &Lowered) -> Listing {
    lines(function, lowered).into_iter().map(|(line, location)| (line, location.map(|it| it.position))).collect()
}

pub fn listings(before: Listing, function: &Function, assembly: &Assembly, lowered: &Lowered) -> Listings {
    let ranges = assembly.locations.iter();
    let origins =
        ranges.map(|(range, location)| (range.clone(), lowered.source_locations[*location as usize].position));
    Listings { lowered: before, cleaned: listing(function, lowered), origins: origins.collect() }
}

/// A method's name may hold a line break, which would end the comment.
fn comment(name: &str) -> String {
    name.escape_debug().to_string()
}

impl FuncWriter for Annotator<'_> {
    fn write_block_header(&mut self, out: &mut dyn Write, function: &Function, block: Block, indent: usize) -> Result {
        self.last = None;
        PlainWriter.write_block_header(out, function, block, indent)
    }

    fn write_instruction(
        &mut self,
        out: &mut dyn Write,
        function: &Function,
        aliases: &SecondaryMap<Value, Vec<Value>>,
        inst: Inst,
        indent: usize,
    ) -> Result {
        let position = self.lowered.source_locations[function.srcloc(inst).bits() as usize].position;
        if self.last.replace(position) != Some(position) {
            let at = self.graph[position];
            write!(out, "{:indent$}; bci {}", "", at.bci)?;
            if let Some(line) = self.env.source_line(at.method, at.bci) {
                write!(out, ", line {line}")?;
            }
            if at.caller.is_some() {
                write!(out, " in {}", comment(&self.env.method_name(at.method)))?;
            }
            writeln!(out)?;
        }
        PlainWriter.write_instruction(out, function, aliases, inst, indent)
    }

    fn write_entity_definition(
        &mut self,
        out: &mut dyn Write,
        function: &Function,
        entity: AnyEntity,
        value: &dyn std::fmt::Display,
    ) -> Result {
        PlainWriter.write_entity_definition(out, function, entity, value)
    }
}
