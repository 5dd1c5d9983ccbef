//! Devirtualization, inlining and intrinsics.

use davit_ir::Environment;
use davit_ir::op::Reason;
use davit_testkit::{BASELINE, Program};

use crate::support::{assert_counts, built, count, returned};

fn call_sides(receivers: &str) -> Program {
    Program::new("(LShape;)I", &format!("aload_0, invokevirtual Shape.sides ()I {receivers}, ireturn"))
}

#[test]
fn a_method_that_nothing_overrides_is_inlined_on_an_assumption() {
    let program = Program::new("(LPoint;)I", "aload_0, invokevirtual Point.getX ()I, ireturn");
    assert_eq!(returned(&built(&program)), "Load(a)");
    assert!(program.env.has_assumptions());
    assert_eq!(*program.env.inlining.borrow(), ["Point::getX: trivial"]);
}

#[test]
fn a_receiver_of_exactly_known_class_needs_no_assumption() {
    let program = Program::new("()I", "new Square, invokevirtual Shape.sides ()I, ireturn");
    assert_eq!(returned(&built(&program)), "Int(4)");
    assert!(!program.env.has_assumptions());
}

#[test]
fn profiled_receivers_are_inlined_behind_a_guard() {
    let monomorphic = built(&call_sides("@Square=100"));
    assert_counts(&monomorphic, &[("Deoptimize(ReceiverClass)", 1), ("Branch", 0), ("Call", 0)]);
    assert_eq!(returned(&monomorphic), "Int(4)");
    let bimorphic = built(&call_sides("@Square=60 @Triangle=40"));
    assert_counts(&bimorphic, &[("Deoptimize(ReceiverClass)", 1), ("Branch", 1), ("Call", 0)]);
}

#[test]
fn a_guard_on_the_receiver_that_keeps_failing_becomes_a_virtual_call() {
    let mut program = call_sides("@Square=100");
    program.env.failing.push(Reason::ReceiverClass);
    assert_counts(&built(&program), &[("Deoptimize", 0), ("Branch", 1), ("VirtualTarget", 1)]);
}

#[test]
fn a_path_that_was_taken_once_is_left_out_only_of_a_long_loop() {
    for (iterations, calls) in [(10, 1), (1000, 0)] {
        let code = format!(
            "head: iload_1, ifle done @taken=100 @not_taken={}
             aload_0, invokevirtual Lazy.prepare ()V, iinc 1 -1, goto head
             done: return",
            100 * iterations
        );
        assert_counts(&built(&Program::new("(LLazy;I)V", &code)), &[("Call", calls)]);
    }
}

#[test]
fn other_calls_are_dispatched() {
    assert_eq!(returned(&built(&call_sides(""))), "Call(VirtualTarget(ClassOf(a)), a)");
    assert_eq!(returned(&built(&call_sides("@Square=100").with(BASELINE))), "Call(Site(site0), a)");
    let program = Program::new("(LSized;)I", "aload_0, invokeinterface Sized.size ()I, ireturn");
    assert_eq!(returned(&built(&program)), "Call(InterfaceTarget(ClassOf(a)), a)");
}

#[test]
fn a_small_method_is_inlined_into_itself_twice() {
    let program = Program::new("()V", "invokestatic Test.run ()V, return");
    assert_eq!(count(&built(&program), "Call"), 1);
    assert_eq!(*program.env.inlining.borrow(), ["Test::run: trivial", "Test::run: trivial", "Test::run: recursive"]);
}

#[test]
fn a_larger_method_is_inlined_into_itself_once() {
    let program = Program::new("()V", &format!("{} invokestatic Test.run ()V, return", "iconst_0, pop, ".repeat(40)));
    assert_eq!(count(&built(&program), "Call"), 1);
    assert_eq!(*program.env.inlining.borrow(), ["Test::run: hot", "Test::run: recursive"]);
}

#[test]
fn an_intrinsic_replaces_its_call() {
    let program = Program::new("(II)I", "iload_0, iload_1, invokestatic java/lang/Math.max (II)I, ireturn");
    assert_eq!(returned(&built(&program)), "Max(a, b)");
}

#[test]
fn an_intrinsic_declines_the_arguments_that_it_does_not_cover() {
    let power = |exponent| {
        let code = format!("dload_0, {exponent}, i2d, invokestatic java/lang/Math.pow (DD)D, dreturn");
        built(&Program::new("(D)D", &code))
    };
    assert_eq!(returned(&power("iconst_2")), "Mul(a, a)");
    assert_counts(&power("iconst_3"), &[("Mul", 0), ("Call", 1)]);

    let copy = |descriptor| {
        let code = "aload_0, iconst_0, aload_1, iconst_0, iload_2
                    invokestatic java/lang/System.arraycopy (Ljava/lang/Object;ILjava/lang/Object;II)V, return";
        built(&Program::new(descriptor, code))
    };
    assert_counts(&copy("([I[II)V"), &[("CopyElements(Int)", 1), ("Call", 0)]);
    assert_counts(&copy("([I[JI)V"), &[("CopyElements", 0), ("Call", 1)]);
}

#[test]
fn an_intrinsic_whose_guard_keeps_failing_is_called() {
    let mut program =
        Program::new("(JJ)J", "lload_0, lload_2, invokestatic java/lang/Math.multiplyExact (JJ)J, lreturn");
    assert_counts(&built(&program), &[("Deoptimize(Intrinsic)", 1), ("Call", 0)]);
    program.env.failing.push(Reason::Intrinsic);
    assert_counts(&built(&program), &[("Deoptimize", 0), ("Call", 1)]);
}

#[test]
fn objects_constructor_is_called_only_to_register_a_finalizer() {
    let calls = |class| {
        let code = format!("new {class}, invokespecial java/lang/Object.<init> ()V, return");
        count(&built(&Program::new("()V", &code)), "Call")
    };
    assert_eq!([calls("Point"), calls("Finalizable")], [0, 1]);
}
