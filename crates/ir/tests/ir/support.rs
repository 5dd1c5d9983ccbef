//! Questions that tests ask of a graph.

use davit_ir::cfg::Cfg;
use davit_ir::op::Op;
use davit_ir::validate::validate;
use davit_ir::{Graph, Terminator, Value};
use davit_testkit::Program;

/// The graph as the builder leaves it, validated.
pub fn built(program: &Program) -> Graph {
    let graph = program.build();
    assert_eq!(validate(&graph, &program.env), Ok(()), "{graph}");
    graph
}

/// The graph just before and just after the first run of a pass. Every stage is validated.
pub fn around(program: &Program, pass: &str) -> [Graph; 2] {
    let mut stages = Vec::new();
    program.compile_observing(|name, graph| {
        assert_eq!(validate(graph, &program.env), Ok(()), "after {name}:\n{graph}");
        stages.push((name.to_owned(), graph.clone()));
    });
    let index = stages.iter().position(|stage| stage.0 == pass).expect("the pass has run");
    [stages[index - 1].1.clone(), stages[index].1.clone()]
}

/// How many lines of the graph's listing contain `text`.
pub fn count(graph: &Graph, text: &str) -> usize {
    graph.listing().iter().filter(|(line, _)| line.contains(text)).count()
}

/// How many of the lines that are in a loop contain `text`.
pub fn count_in_loops(graph: &Graph, text: &str) -> usize {
    let cfg = Cfg::new(graph);
    let (loops, mut blocks) = (cfg.loops(), cfg.order.iter());
    let (mut is_in_loop, mut count) = (false, 0);
    for (line, _) in graph.listing() {
        if line.starts_with("block") {
            is_in_loop = loops.innermost[*blocks.next().unwrap()].is_some();
        }
        count += usize::from(is_in_loop && line.contains(text));
    }
    count
}

pub fn loop_count(graph: &Graph) -> usize {
    Cfg::new(graph).loops().all.len()
}

#[track_caller]
pub fn assert_counts(graph: &Graph, expected: &[(&str, usize)]) {
    let found: Vec<_> = expected.iter().map(|&(text, _)| (text, count(graph, text))).collect();
    assert_eq!(found, expected, "\n{graph}");
}

/// Asserts how many lines contain `text` before the pass and after it.
#[track_caller]
pub fn assert_pass(program: &Program, pass: &str, text: &str, expected: [usize; 2]) {
    let [before, after] = around(program, pass);
    assert_eq!([count(&before, text), count(&after, text)], expected, "{text} in\n{before}\nand in\n{after}");
}

/// Asserts how many lines in loops contain `text` before the pass and after it.
#[track_caller]
pub fn assert_pass_in_loops(program: &Program, pass: &str, text: &str, expected: [usize; 2]) {
    let [before, after] = around(program, pass);
    let found = [count_in_loops(&before, text), count_in_loops(&after, text)];
    assert_eq!(found, expected, "{text} in the loops of\n{before}\nand of\n{after}");
}

/// What the method returns, as in `Add(a, Int(3))`, where its parameters are `a`, `b` and so on. Several returns are
/// joined by `or`.
pub fn returned(graph: &Graph) -> String {
    let mut results = Vec::new();
    for block in Cfg::new(graph).order {
        if let Terminator::Return(Some(value)) = graph[block].terminator {
            results.push(expression(graph, value));
        }
    }
    results.sort();
    results.join(" or ")
}

fn expression(graph: &Graph, value: Value) -> String {
    let node = &graph[value];
    let name = match node.op {
        Op::Constant(constant) => return format!("{constant:?}"),
        Op::Parameter => {
            let index = graph[Graph::ENTRY].params.iter().position(|&param| param == value);
            return index.map_or("phi".into(), |index| char::from(b'a' + index as u8).into());
        }
        Op::Binary(op) => format!("{op:?}"),
        Op::Unary(op) => format!("{op:?}"),
        op => format!("{op:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
    };
    let args: Vec<_> = node.args.iter().map(|&arg| expression(graph, arg)).collect();
    format!("{name}({})", args.join(", "))
}
