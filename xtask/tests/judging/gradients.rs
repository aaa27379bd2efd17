use crate::run::run;

#[test]
fn right_gradients_pass_and_ggmls_wrong_ones_are_found() {
    let right = run("conform --grad -o MUL,SILU,RMS_NORM,MUL_MAT").gave(0, "Passed");
    assert!(right.record()["totals"]["pass"].as_u64().unwrap() > 100 && right.findings().is_empty());
    run("conform --grad -o ROPE").gave(0, "1 expectation");
    run("conform --grad -o ROPE --no-expectations").gave(1, "n_offs=2");
}

#[test]
fn an_op_with_no_gradient_is_not_green() {
    run("conform --grad -o GELU,SGN").gave(4, "");
    run("replay SQR(type=f16,gradient_of=a)").gave(2, "needs an f32 operand");
}
