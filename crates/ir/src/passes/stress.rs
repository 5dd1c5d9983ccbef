//! `--stress=deopt`: has about one guard in twenty fail within its first thousand runs.

use std::hash::BuildHasher;

use davit_layout::method::SITE_RUNS_OFFSET;
use rustc_hash::FxBuildHasher;

use super::Context;
use crate::op::{Access, Binary, Constant, Failure, Location, Op, Reason, Relation, Test, Type};
use crate::{Element, Graph};

const ONE_IN: u64 = 20;
const RUNS: u64 = 1000;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    let Some(seed) = context.choices.stress_seed else { return false };
    for block in graph.blocks.keys() {
        for value in std::mem::take(&mut graph[block].nodes) {
            let draw = FxBuildHasher.hash_one((seed, value)) >> 8;
            if matches!(graph[value].op, Op::Guard(_, Failure::Deoptimize(_))) && draw.is_multiple_of(ONE_IN) {
                let position = graph[value].position;
                let call_site = graph.constant(Constant::Site(context.env.site(
                    graph[position].method,
                    graph[position].bci,
                    false,
                )));
                let offset = graph.integer(Type::Long, SITE_RUNS_OFFSET.into());
                let (one, failing_run) = (graph.int(1), graph.int((draw / ONE_IN % RUNS) as i32));
                let access = Access { location: Location::Raw, element: Element::Int };
                let mut append = |op, ty, args: &[_]| graph.append(block, position, op, ty, args);
                let runs = append(Op::Load(access), Type::Int, &[call_site, offset]);
                let more = append(Op::Binary(Binary::Add), Type::Int, &[runs, one]);
                append(Op::Store { access, marks_card: false }, Type::Void, &[call_site, offset, more]);
                let differs = Test { relation: Relation::Equal, negated: true };
                let guard =
                    append(Op::Guard(differs, Failure::Deoptimize(Reason::Stress)), Type::Void, &[runs, failing_run]);
                graph[guard].state = graph[value].state.clone();
            }
            graph[block].nodes.push(value);
        }
    }
    false
}
