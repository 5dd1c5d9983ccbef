//! What safe code must not be able to do. Each case is refused by the compiler, for the reason in the file beside it.

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/misuse/cases/*.rs");
}
