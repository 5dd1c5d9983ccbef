//! One method to compile, and the classes that it may use.

use davit_ir::passes::{self, Choices};
use davit_ir::{Graph, build};

use crate::class::OBJECT;
use crate::{Class, MockEnvironment};

pub const OPTIMIZING: build::Options = build::Options {
    optimizes: true,
    is_debuggable: false,
    profiles: false,
    speculates: true,
    fails_guards: false,
    max_inline_size: 35,
    hot_inline_size: 325,
    loop_entry: None,
};

pub const BASELINE: build::Options =
    build::Options { optimizes: false, profiles: true, speculates: false, ..OPTIMIZING };

/// The ids of classes and fields, which golden files show, follow this order.
fn library() -> Vec<Class> {
    vec![
        Class::new(OBJECT).method("<init> ()V", "return").native("clone ()Ljava/lang/Object;"),
        Class::new("final java/lang/Class"),
        Class::new("java/lang/Throwable"),
        Class::new("final java/lang/Integer").field("final value I").native("static valueOf (I)Ljava/lang/Integer;"),
        Class::new("final java/lang/Math")
            .native("static max (II)I")
            .native("static pow (DD)D")
            .native("static multiplyExact (JJ)J"),
        Class::new("final java/lang/System").native("static arraycopy (Ljava/lang/Object;ILjava/lang/Object;II)V"),
        Class::new("final jdk/internal/misc/Unsafe")
            .native("putReferenceRelease (Ljava/lang/Object;JLjava/lang/Object;)V")
            .native("getAndSetReference (Ljava/lang/Object;JLjava/lang/Object;)Ljava/lang/Object;")
            .native("compareAndSetReference (Ljava/lang/Object;JLjava/lang/Object;Ljava/lang/Object;)Z")
            .native("getAndAddInt (Ljava/lang/Object;JI)I")
            .native("fullFence ()V"),
        Class::new("Point")
            .field("x I")
            .field("y I")
            .field("next LPoint;")
            .field("volatile flag I")
            .field("volatile shared LPoint;")
            .field("final origin LPoint;")
            .field("static escaped LPoint;")
            .method("getX ()I", "aload_0, getfield Point.x I, ireturn")
            .native("static opaque ()V"),
        Class::new("abstract interface Sized").method("abstract size ()I", ""),
        Class::new("abstract Shape").method("abstract sides ()I", ""),
        Class::new("Square").extends("Shape").implements("Sized").method("sides ()I", "iconst_4, ireturn"),
        Class::new("final Triangle").extends("Shape").method("sides ()I", "iconst_3, ireturn"),
        Class::new("Finalizable").method("finalize ()V", "invokestatic Point.opaque ()V, return"),
        Class::new("final Lazy").field("ready I").method(
            "prepare ()V",
            "aload_0, getfield Lazy.ready I, ifne done @taken=5000 @not_taken=1, invokestatic Point.opaque ()V
             done: return",
        ),
    ]
}

/// The static method `Test.run`. Nothing verifies it, so it may leave out stack maps and the calls of constructors.
pub struct Program {
    pub env: MockEnvironment,
    pub options: build::Options,
    /// The passes to skip.
    pub disabled: Vec<String>,
    pub stress_seed: Option<u32>,
}

impl Program {
    pub fn new(descriptor: &str, code: &str) -> Self {
        let mut classes = library();
        classes.push(Class::new("Test").method(&format!("static run {descriptor}"), code));
        Self { env: MockEnvironment::new(&classes), options: OPTIMIZING, disabled: Vec::new(), stress_seed: None }
    }

    pub fn with(self, options: build::Options) -> Self {
        Self { options, ..self }
    }

    /// The graph as the builder leaves it.
    pub fn build(&self) -> Graph {
        build::build(&self.env, self.env.method_named("Test", "run"), self.options).expect("the method is small")
    }

    /// The graph after all passes. `observe` sees it after each.
    pub fn compile_observing(&self, mut observe: impl FnMut(&str, &Graph)) -> Graph {
        let build::Options { optimizes, speculates, .. } = self.options;
        let choices = Choices {
            optimizes,
            speculates,
            stress_seed: self.stress_seed,
            disabled: &self.disabled,
            ..Choices::default()
        };
        let mut graph = self.build();
        passes::run(&mut graph, &self.env, choices, &mut observe);
        graph
    }

    /// The graph after all passes.
    pub fn compile(&self) -> Graph {
        self.compile_observing(|_, _| {})
    }
}
