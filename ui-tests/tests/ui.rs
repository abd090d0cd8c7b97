//! Each file in `fail` is a mistake, beside the errors it gives. Each file in `pass` must build and run.
//!
//! After a change to a message or to rustc, rewrite the expected errors with `TRYBUILD=overwrite` and read the diff.

#[test]
fn diagnostics_and_hygiene() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/fail/*.rs");
    cases.pass("tests/pass/*.rs");
}
