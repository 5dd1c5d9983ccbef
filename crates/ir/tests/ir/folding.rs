//! Constant folding, algebra, value numbering, and the tests that the builder decides.

use davit_testkit::Program;

use crate::support::{assert_counts, built, returned};

#[track_caller]
fn assert_folds(descriptor: &str, code: &str, expected: &str) {
    assert_eq!(returned(&built(&Program::new(descriptor, code))), expected, "{code}");
}

/// `code` leaves an `int`, and may use the parameters `int a` and `int b`.
#[track_caller]
fn assert_int(code: &str, expected: &str) {
    assert_folds("(II)I", &format!("{code}, ireturn"), expected);
}

#[test]
fn constants_fold_as_java_computes() {
    assert_int("ldc 2147483647, iconst_1, iadd", "Int(-2147483648)");
    assert_int("ldc -2147483648, iconst_m1, idiv", "Int(-2147483648)");
    assert_int("bipush -7, iconst_2, idiv", "Int(-3)");
    assert_int("bipush -7, iconst_2, irem", "Int(-1)");
    assert_int("iconst_1, bipush 33, ishl", "Int(2)");
    assert_int("iconst_m1, bipush 28, iushr", "Int(15)");
    assert_int("sipush 200, i2b", "Int(-56)");
    assert_int("iconst_m1, i2c", "Int(65535)");
    assert_folds("()J", "lconst_1, bipush 33, lshl, lreturn", "Long(8589934592)");
}

#[test]
fn identities_disappear() {
    assert_int("iload_0, iconst_0, iadd, iconst_1, imul, iconst_m1, iand", "a");
    assert_int("iload_0, iload_0, ixor", "Int(0)");
    assert_int("iload_0, bipush 32, ishl", "a");
    assert_int("iload_0, i2l, l2i", "a");
}

#[test]
fn constants_move_right_and_combine() {
    assert_int("iconst_2, iload_0, iadd, iconst_5, isub", "Add(a, Int(-3))");
    assert_int("iload_0, bipush 8, imul", "Shl(a, Int(3))");
}

#[test]
fn opposite_shifts_rotate_only_if_they_cover_the_word() {
    assert_int("iload_0, iconst_5, ishl, iload_0, bipush 27, iushr, ior", "RotateLeft(a, Int(5))");
    assert_int("iload_0, iconst_5, ishl, iload_0, bipush 26, iushr, ior", "Or(Shl(a, Int(5)), Ushr(a, Int(26)))");
}

#[test]
fn division_by_a_power_of_two_shifts_only_what_is_not_negative() {
    assert_int("iload_0, i2c, iconst_4, idiv", "Shr(Narrow(Char)(a), Int(2))");
    assert_int("iload_0, iconst_4, idiv", "Div(a, Int(4))");
    assert_int("iload_0, iconst_4, irem", "Rem(a, Int(4))");
}

#[test]
fn floating_point_folds_only_where_that_is_exact() {
    assert_folds("(F)F", "fload_0, fconst_2, fdiv, freturn", &format!("Mul(a, Float({}))", 0.5f32.to_bits()));
    assert_folds("(F)F", "fload_0, iconst_3, i2f, fdiv, freturn", &format!("Div(a, Float({}))", 3f32.to_bits()));
    // Neither holds for all values: -0.0 + 0.0 is 0.0, and NaN - NaN is NaN.
    assert_folds("(F)F", "fload_0, fconst_0, fadd, freturn", "Add(a, Float(0))");
    assert_folds("(F)F", "fload_0, fload_0, fsub, freturn", "Sub(a, a)");
}

#[test]
fn division_by_zero_throws_instead_of_folding() {
    let graph = built(&Program::new("()I", "iconst_1, iconst_0, idiv, ireturn"));
    assert_counts(&graph, &[("Raise(DivisionByZero)", 1), ("Return", 0)]);
}

#[test]
fn a_value_is_reused_only_where_it_dominates() {
    assert_int("iload_0, iload_1, imul, iload_0, iload_1, imul, isub", "Int(0)");
    let code = "iload_0, ifeq other, iload_0, iload_1, imul, ireturn, other: iload_0, iload_1, imul, ireturn";
    assert_counts(&built(&Program::new("(II)I", code)), &[("Mul", 2)]);
}

#[test]
fn a_test_that_has_been_passed_is_not_repeated() {
    let code = "iload_0, ifge other, iload_0, ifge never, iconst_1, ireturn
                never: iconst_2, ireturn
                other: iconst_3, ireturn";
    assert_folds("(I)I", code, "Int(1) or Int(3)");
}

#[test]
fn a_number_may_differ_from_itself_only_if_it_is_floating_point() {
    let tail = "differs, iconst_1, ireturn, differs: iconst_0, ireturn";
    assert_folds("(I)I", &format!("iload_0, iload_0, if_icmpne {tail}"), "Int(1)");
    assert_folds("(F)I", &format!("fload_0, fload_0, fcmpl, ifne {tail}"), "Int(0) or Int(1)");
}

#[test]
fn type_tests_fold_by_what_is_known_of_the_class() {
    assert_folds("()Z", "new Square, instanceof Sized, ireturn", "Int(1)");
    assert_folds("()Z", "new Triangle, instanceof Sized, ireturn", "Int(0)");
    assert_folds("()Z", "aconst_null, instanceof Shape, ireturn", "Int(0)");
    assert_folds("(LSquare;)Z", "aload_0, instanceof Shape, ireturn", "Select(a, Null, Int(1), Int(0))");
}

#[test]
fn a_new_array_has_the_length_that_it_was_given() {
    assert_int("iload_0, newarray int, arraylength", "a");
}
