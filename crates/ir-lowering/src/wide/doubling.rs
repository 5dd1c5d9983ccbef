//! Does two iterations at once on the 512-bit registers of AVX-512, where every lane is on its own.
//!
//! A body qualifies if it is one sequence of lane-wise instructions, repeated for consecutive vectors of each stream.
//! The loop on 256 bits then does the odd iteration, and all of them if the streams are too near to each other.

use super::encode::Instruction;
use super::registers::Virtual;
use super::{Address, Stream, VECTOR_BYTES};

pub struct Doubling {
    /// How many instructions deal with one vector of each stream.
    sequence_len: usize,
    /// Each store with each other access. They must be at the same address, or two vectors apart or more.
    pub hazards: Vec<[Address; 2]>,
}

impl Doubling {
    pub fn of(body: &[Instruction<Virtual>], streams: &[Stream]) -> Option<Self> {
        let stride = streams[0].stride;
        let repeats = usize::try_from(stride / i64::from(VECTOR_BYTES)).ok().filter(|&repeats| repeats > 0)?;
        let is_regular = stride % i64::from(VECTOR_BYTES) == 0 && streams.iter().all(|stream| stream.stride == stride);
        if !is_regular || body.is_empty() || !body.len().is_multiple_of(repeats) {
            return None;
        }
        let sequence = &body[..body.len() / repeats];
        let repetition = |number: usize| {
            let renumber = move |register| match register {
                Virtual::Result(index) => Virtual::Result(index + number * sequence.len()),
                input => input,
            };
            sequence.iter().map(move |it| it.map(renumber).displaced(number as i32 * VECTOR_BYTES))
        };
        if !sequence.iter().all(Instruction::is_lanewise) || !(0..repeats).flat_map(repetition).eq(body.iter().copied())
        {
            return None;
        }
        let stores =
            sequence.iter().filter(|it| matches!(it, Instruction::Store { .. })).filter_map(Instruction::address);
        let pairs = stores.flat_map(|store| sequence.iter().filter_map(move |other| Some([store, other.address()?])));
        Some(Self { sequence_len: sequence.len(), hazards: pairs.filter(|[store, other]| store != other).collect() })
    }

    /// The same instructions, with each repetition as far on as vectors of twice the size need.
    pub fn spread(&self, body: &[Instruction<u8>]) -> Vec<Instruction<u8>> {
        let displaced =
            |(index, it): (usize, &Instruction<u8>)| it.displaced((index / self.sequence_len) as i32 * VECTOR_BYTES);
        body.iter().enumerate().map(displaced).collect()
    }
}
