use super::super::worked::{assert_close, evaluate, inputs};

const A: (&str, &[f64]) = ("a", &[3.0, -3.0, 5.0, 5.0]);
const NORMED: [f64; 4] = [1.0, -1.0, 1.0, 1.0];

fn norm_times(keys: &str, w: &[f64]) -> Vec<f64> {
    evaluate(&format!("RMS_NORM+MUL(ne=[2,2,1,1],eps=0,{keys})"), &[A, ("w", w)])
}

#[test]
fn each_form_of_the_operand_gives_its_worked_value() {
    assert_close(&norm_times("form_w=row", &[2.0, 3.0]), &[2.0, -3.0, 2.0, 3.0], 1e-12);
    assert_close(&norm_times("form_w=column", &[2.0, 3.0]), &[2.0, -2.0, 3.0, 3.0], 1e-12);
    assert_close(&norm_times("form_w=itself", &[9.0; 4]), &[1.0; 4], 1e-12);
    assert_close(&norm_times("form_w=apart", &[3.0; 4]), &[10.0, 8.0, 10.0, 10.0], 1e-12);
    let longer = norm_times("form_w=split,swap_w=1", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
    assert_close(&longer, &[1.0, -2.0, 3.0, -4.0, 5.0, 6.0, 7.0, 8.0], 1e-12);
}

#[test]
fn an_intermediate_that_is_kept_is_judged() {
    let both = [NORMED.map(|x| 2.0 * x), NORMED].concat();
    for keys in ["miss=output", "miss=read_again", "miss=read_through_view", "inplace=1"] {
        assert_close(&norm_times(keys, &[2.0; 4]), &both, 1e-12);
    }
}

#[test]
fn a_chain_is_its_ops_one_after_another() {
    let rope = "mode=neox,n_dims=4,heads_tokens_batches=[2,3,1],max_pos=512";
    let chain = format!("RMS_NORM+MUL+ROPE({rope},eps=0.1,form_w=row)");
    let x = inputs(&chain, &[]);
    let normed = evaluate("RMS_NORM(ne=[4,2,3,1],eps=0.1)", &[("a", &x["a"].values)]);
    let weighted =
        evaluate("MUL(broadcast=1,ne=[4,1,1,1],nr=[1,2,3,1])", &[("a", &normed), ("b", &x["w"].values)]);
    let rotated = evaluate(&format!("ROPE({rope})"), &[("a", &weighted), ("pos", &x["pos"].values)]);
    assert_close(&evaluate(&chain, &[]), &rotated, 1e-5);
}

#[test]
fn a_cache_keeps_the_rows_that_no_token_names() {
    let given = [A, ("cache", &[7.0; 6][..]), ("ids", &[2.0, 0.0][..])];
    let got = evaluate("RMS_NORM+SET_ROWS(ne=[2,1,2,1],eps=0,spare=1)", &given);
    assert_close(&got, &[1.0, 1.0, 7.0, 7.0, 1.0, -1.0], 1e-12);
}

#[test]
fn a_router_s_bias_moves_the_choice_and_not_the_weights() {
    let logits = [1.0_f64, 2.0, 5.0].map(f64::ln);
    let given: [(_, &[f64]); 2] = [("logits", &logits), ("bias", &[0.25, 0.0, 0.0])];
    let got = evaluate("SOFT_MAX+ARGSORT+GET_ROWS(experts=3,used=2,bias=1,normalise=1,scale=6)", &given);
    assert_close(&got, &[5.0, 1.0, 2.0, 0.0], 1e-6);
}
