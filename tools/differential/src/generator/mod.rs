//! Makes a random Java program from a seed.
//!
//! A [`Design`] declares the classes, fields and methods. Their code is then drawn from tables of [`Rule`]s, by type.
//! Every expression has exactly the static type that was asked for, and a statement takes a line of its own, so that
//! stack traces tell statements apart. A program always ends, and seldom throws until the driver makes its
//! [inputs] unusual.

mod arrays;
mod calls;
mod classes;
mod design;
mod edge_loops;
mod features;
mod handles;
mod initializers;
mod inputs;
mod lazy_fields;
mod loops;
mod numbers;
mod places;
mod program;
mod references;
mod scope;
mod statements;
mod types;
mod vector_loops;

use std::rc::Rc;

use fastrand::Rng;

use self::design::Design;
use self::features::{Feature, Features};
use self::inputs::Inputs;
use self::scope::Scope;

pub fn class_name(seed: u64) -> String {
    format!("P{seed}")
}

/// The edited source differs from the other in the methods of one class.
pub fn source(seed: u64, is_edited: bool) -> String {
    let mut random = Rng::with_seed(seed);
    let features = Features::new(&mut random);
    let design = Rc::new(Design::new(&mut random, &features));
    let edited_class = is_edited.then(|| design.methods[seed as usize % design.methods.len()].holder);
    let generator = Generator {
        random,
        features,
        method_costs: Vec::new(),
        call_counts: vec![0; design.methods.len()],
        design,
        scope: Scope::closed(),
        inputs: Inputs::default(),
        declarations: String::new(),
        name_count: 0,
        edited_class,
    };
    generator.program(&class_name(seed))
}

/// One way to make a piece of code: its weight, its feature, and a function that gives `None` where it does not apply.
type Rule<Request> = (u32, Feature, fn(&mut Generator, Request) -> Option<String>);

struct Generator {
    random: Rng,
    features: Features,
    design: Rc<Design>,
    scope: Scope,
    inputs: Inputs,
    /// Static members that statements have asked for.
    declarations: String,
    /// For each method so far, about how many statements a call runs.
    method_costs: Vec<u32>,
    /// For each method, how many calls to it have been written.
    call_counts: Vec<u32>,
    name_count: u32,
    edited_class: Option<usize>,
}

impl Generator {
    /// Draws rules until one applies. Each table has a basic rule that always does.
    fn apply<Request: Copy>(&mut self, rules: &[Rule<Request>], request: Request) -> String {
        let weights: Vec<_> =
            rules.iter().map(|&(weight, feature, _)| weight * self.features.weight(feature)).collect();
        loop {
            let (mut ticket, mut index) = (self.random.u32(..weights.iter().sum::<u32>()), 0);
            while ticket >= weights[index] {
                ticket -= weights[index];
                index += 1;
            }
            if let Some(code) = rules[index].2(self, request) {
                return code;
            }
        }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn pick_from<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        self.random.choice(choices.into_iter().collect::<Vec<_>>())
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn fresh_name(&mut self, prefix: &str) -> String {
        self.name_count += 1;
        format!("{prefix}{}", self.name_count)
    }
}
