//! Runs inner loops on the 256-bit vectors of AVX2, which Cranelift does not have.
//!
//! A loop qualifies if it is counted, has no branch and no safepoint, and its 128-bit vectors come in *pairs* that go
//! through the same operations. It becomes a routine after the method's code, which makes no frame and calls nothing. The
//! method computes the first addresses and the number of iterations, so the routine has no scalar code but its count and a [`Tally`].
//! Any other loop is left to Cranelift. With AVX-512, the routine may begin with a loop that is [doubled](doubling).
//!
//! ```text
//! routine(buffer, end):   buffer: | the address of each stream | the end of the doubled loop | 256 bits for each input ...
//! ```
//!
//! It may use `ir`, and nothing of Cranelift.

mod doubling;
mod encode;
mod pairs;
mod registers;
mod select;
mod tally;

use davit_ir::cfg::Loop;
use davit_ir::op::{Access, Binary, Location, Op, Relation, Test, Type, Unary, basic_type};
use davit_ir::strides::Strides;
use davit_ir::{Block, Element, Graph, Terminator, Value};
use rustc_hash::FxHashMap;

use doubling::Doubling;
use tally::Tally;

/// Where routines begin.
pub const ALIGNMENT: usize = crate::placement::CACHE_LINE as usize;
/// `int3`
pub const PADDING: u8 = 0xcc;
const HALF_BYTES: i32 = 16;
pub const VECTOR_BYTES: i32 = 2 * HALF_BYTES;
pub const DOUBLED_END_OFFSET: u32 = offset_of_stream(encode::STREAM_REGISTERS.len());
/// Pairing takes quadratic time, and larger loops run out of registers.
const MAX_NODES: usize = 400;

/// What a register holds as the routine begins.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Parts([Value; 2]),
    /// The same in both halves.
    Constant(u128),
    /// An `Int` by which lanes are shifted.
    Count(Value),
}

/// An address that moves on in each iteration.
#[derive(Clone, Copy, PartialEq)]
pub struct Stream {
    pub access: Access,
    pub base: Value,
    pub index: Value,
    stride: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Address {
    pub stream: usize,
    pub displacement: i32,
}

pub struct WideLoop {
    /// The loop runs while the first is less. One of them moves by two to the power of `step_shift`.
    pub bounds: [Value; 2],
    pub step_shift: u32,
    /// The header's scalar parameters, with their steps.
    pub counters: Vec<(Value, i64)>,
    /// One more scalar parameter, to which the routine's result belongs.
    pub tally: Option<Tally>,
    /// The other parameters. They are the first inputs, and the routine leaves their last values in the buffer.
    pub carried: Vec<[Value; 2]>,
    /// The nodes of the body that make up the streams.
    pub scalars: Vec<Value>,
    pub streams: Vec<Stream>,
    pub inputs: Vec<Input>,
    /// The stride of the slowest stream. The routine's `end` is this times the iterations.
    pub unit: i64,
    pub doubling: Option<Doubling>,
    pub exit: Block,
    pub code: Vec<u8>,
}

pub const fn offset_of_stream(index: usize) -> u32 {
    (index * size_of::<u64>()) as u32
}

pub fn offset_of_half(input: usize, half: usize) -> i32 {
    DOUBLED_END_OFFSET as i32 + (1 + 2 * input + half) as i32 * HALF_BYTES
}

pub fn buffer_size(wide_loop: &WideLoop) -> u32 {
    offset_of_half(wide_loop.inputs.len(), 0) as u32
}

fn is_vector(graph: &Graph, value: Value) -> bool {
    let node = &graph[value];
    let data = if let Op::Store { .. } = node.op { node.args.last().copied().unwrap_or(value) } else { value };
    matches!(graph[data].ty, Type::Vector(_))
}

/// Enters the stream of a load or a store in the list.
fn address_of(strides: Strides, access: Value, streams: &mut Vec<Stream>) -> Option<Address> {
    let (graph, node) = (strides.graph, &strides.graph[access]);
    let (access, stride, sum) = (node.op.access()?, strides.of_address(node)?, &graph[node.args[1]]);
    let (access, index) = match (access.location, sum.op) {
        (Location::RawData, Op::Binary(Binary::Add)) if let Some(constant) = graph.as_integer(sum.args[1]) => {
            (access.displaced(i16::try_from(constant).ok()?.into()), sum.args[0])
        }
        _ => (access.displaced(0), node.args[1]),
    };
    let Access { location: Location::Indexed { displacement }, element } = access else { return None };
    let size = basic_type(element).size();
    // Elements of one size have the same addresses.
    let element = [Element::Byte, Element::Short, Element::Int, Element::Long][size.ilog2() as usize];
    let access = Access { location: Location::Indexed { displacement: 0 }, element };
    let stream = Stream { access, base: node.args[0], index, stride };
    if !streams.contains(&stream) {
        streams.push(stream);
    }
    let stream = streams.iter().position(|&known| known == stream)?;
    (stride != 0).then_some(Address { stream, displacement: displacement.checked_mul(size as i32)? })
}

impl WideLoop {
    pub fn of(graph: &Graph, shape: &Loop, has_avx512: bool) -> Option<Self> {
        let (&[header, body], strides) = (&shape.blocks[..], Strides { graph, blocks: &shape.blocks }) else {
            return None;
        };
        let Terminator::Branch(condition, [first, exit]) = graph[header].terminator else { return None };
        let is_plain = first == body && graph[header].nodes.is_empty() && graph[body].nodes.len() <= MAX_NODES;
        if !is_plain || condition.test != (Test { relation: Relation::Less, negated: false }) {
            return None;
        }
        let tally = graph[header].params.iter().find_map(|&param| Tally::of(strides, param));
        let is_tallied = |value: Value| tally.as_ref().is_some_and(|it| it.param == value || it.nodes.contains(&value));
        // Nothing collects before the loop has ended.
        let nodes = graph[body].nodes.iter().filter(|&&value| graph[value].op != Op::KeepAlive && !is_tallied(value));
        let (vectors, scalars): (Vec<_>, Vec<_>) = nodes.partition(|&&value| is_vector(graph, value));
        let is_index = |&value: &Value| {
            use {Binary::*, Unary::*};
            let is_linear =
                matches!(graph[value].op, Op::Binary(Add | Sub | Mul | Shl) | Op::Unary(Convert | ZeroExtend | Negate));
            is_linear && strides.of(value).is_some()
        };
        if vectors.is_empty() || !scalars.iter().all(is_index) {
            return None;
        }
        let (parts, counters): (Vec<_>, Vec<_>) = graph[header]
            .params
            .iter()
            .filter(|&&param| !is_tallied(param))
            .partition(|&&param| is_vector(graph, param));
        let counters =
            counters.into_iter().map(|param| Some((param, strides.of(param)?))).collect::<Option<Vec<_>>>()?;
        let step = strides.of(condition.args[0])?.checked_sub(strides.of(condition.args[1])?)?;
        let (carried, []) = parts.as_chunks() else { return None };
        if step <= 0 || step.count_ones() != 1 || graph[condition.args[0]].ty != Type::Int {
            return None;
        }

        let (mut streams, mut addresses) = (Vec::new(), FxHashMap::default());
        for &access in vectors.iter().filter(|&&value| graph[value].op.access().is_some()) {
            addresses.insert(access, address_of(strides, access, &mut streams)?);
        }
        let unit = streams.iter().map(|stream| stream.stride).min_by_key(|stride| stride.unsigned_abs())?;
        let scale =
            |stream: &Stream| [1, 2, 4, 8].iter().position(|&scale| unit.checked_mul(scale) == Some(stream.stride));
        let scales = streams.iter().map(scale).collect::<Option<Vec<_>>>()?;
        let pairs = pairs::find(strides, carried, &vectors, &addresses)?;
        let masks = tally.as_ref().map_or(&[][..], |tally| &tally.masks);
        let (inputs, instructions) = select::select(strides, &pairs, carried, masks, &vectors, &addresses)?;
        let routine =
            encode::Routine { inputs: inputs.len(), carried: carried.len(), scales, unit: unit.try_into().ok()? };
        let doubling = if has_avx512 && carried.is_empty() { Doubling::of(&instructions, &streams) } else { None };
        let body = registers::allocate(inputs.len(), &instructions)?;
        let code = routine.encode(&body, doubling.as_ref().map(|doubling| doubling.spread(&body)).as_deref())?;
        let (bounds, step_shift, carried) = (condition.args, step.ilog2(), carried.to_vec());
        Some(Self {
            bounds,
            step_shift,
            counters,
            tally,
            carried,
            scalars,
            streams,
            inputs,
            unit,
            doubling,
            exit,
            code,
        })
    }
}
