//! Cranelift IR as text, with comments that lead back to the bytecode and the source.

use std::fmt::{Result, Write};

use cranelift_codegen::CompiledCode;
use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_codegen::ir::{Block, Function, Inst, Value};
use cranelift_codegen::write::{FuncWriter, PlainWriter, decorate_function};
use cranelift_entity::SecondaryMap;
use davit_ir::{Environment, Graph, Listing, Position};

use crate::code::Listings;
use crate::lower::Lowered;

struct Annotator<'a> {
    lowered: &'a Lowered,
    graph: &'a Graph,
    env: &'a dyn Environment,
    last: Option<Position>,
}

pub fn annotated(function: &Function, lowered: &Lowered, graph: &Graph, env: &dyn Environment) -> String {
    let mut text = String::new();
    for (index, symbol) in lowered.symbols.iter().enumerate() {
        text += &match *symbol {
            crate::code::Symbol::Method(method) => format!("; u0:{index} is {}\n", comment(&env.method_name(method))),
            symbol => format!("; u0:{index} is {symbol:?}\n"),
        };
    }
    decorate_function(&mut Annotator { lowered, graph, env, last: None }, &mut text, function).expect("strings grow");
    text
}

/// The function's lines, without the source location that starts each instruction's.
pub fn listing(function: &Function, lowered: &Lowered) -> Listing {
    let line = |line: &str| match line.strip_prefix('@').and_then(|line| line.split_once(' ')) {
        Some((mark, instruction)) => {
            let mark = usize::from_str_radix(mark, 16).ok().and_then(|mark| lowered.marks.get(mark));
            (format!("    {}", instruction.trim_start()), mark.map(|mark| mark.position))
        }
        None => (line.trim_start().to_owned(), None),
    };
    function.display().to_string().lines().map(line).collect()
}

pub fn listings(before: Listing, function: &Function, compiled: &CompiledCode, lowered: &Lowered) -> Listings {
    let ranges = compiled.buffer.get_srclocs_sorted().iter();
    let origins = ranges
        .filter_map(|range| Some((range.start..range.end, lowered.marks.get(range.loc.bits() as usize)?.position)));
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
        let position = self.lowered.marks[function.srcloc(inst).bits() as usize].position;
        if self.last.replace(position) != Some(position) {
            let at = self.graph[position];
            write!(out, "{:indent$}; bci {}", "", at.bci)?;
            self.env.source_line(at.method, at.bci).map_or(Ok(()), |line| write!(out, ", line {line}"))?;
            at.caller.map_or(Ok(()), |_| write!(out, " in {}", comment(&self.env.method_name(at.method))))?;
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
