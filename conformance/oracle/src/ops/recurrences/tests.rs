use ggml_harness_vocabulary::Verdict;

use super::super::worked::{assert_close, evaluate, expected, inputs};
use crate::formats::Type;
use crate::judge::compare;
use crate::numbers::Tensor;

type Given<'a> = Vec<(&'a str, &'a [f64])>;

const STATE: (&str, &[f64]) = ("state", &[1.0, 2.0, 3.0, 4.0]);

fn one_token(rest: Given<'static>) -> Given<'static> {
    [vec![STATE, ("k", &[1.0, 2.0]), ("v", &[10.0, 100.0]), ("q", &[1.0, -1.0])], rest].concat()
}

#[test]
fn wkv6_reads_the_state_before_the_token_and_gated_attention_after_it() {
    let decay: (_, &[f64]) = ("decay", &[0.5, 0.25]);
    let state = [10.5, 101.0, 20.75, 201.0];
    let wkv6 = evaluate("RWKV_WKV6(head_size=2)", &one_token(vec![decay, ("bonus", &[3.0, 1.0])]));
    assert_eq!(wkv6, [&[8.0, 98.0], &state[..]].concat());
    let gated = evaluate("GATED_LINEAR_ATTN(head_size=2,scale=2)", &one_token(vec![decay]));
    assert_eq!(gated, [&[-20.5, -200.0], &state[..]].concat());
}

#[test]
fn wkv7_has_a_row_for_each_value_element() {
    let given = one_token(vec![("decay", &[0.5, 0.25]), ("a", &[1.0, 1.0]), ("b", &[0.0, 2.0])]);
    assert_eq!(evaluate("RWKV_WKV7(head_size=2)", &given), [-16.0, -113.5, 10.5, 26.5, 101.5, 215.0]);
}

#[test]
fn a_full_delta_step_recalls_the_value_for_its_unit_key() {
    let key: &[f64] = &[0.5, -0.5, 0.5, 0.5];
    let given: Given = vec![("k", key), ("q", key), ("v", &[2.0, 4.0, -6.0, 8.0]), ("beta", &[1.0])];
    let got = evaluate("GATED_DELTA_NET(head_size=4,gates=per_element)", &given);
    assert_close(&got[..4], &[1.0, 2.0, -3.0, 4.0], 1e-12);
}

#[test]
fn the_scan_starts_from_the_state_that_its_id_names() {
    let given: Given = vec![
        STATE,
        ("ids", &[1.0]),
        ("dt", &[32.0]),
        ("rate", &[0.0, -1.0 / 32.0]),
        ("x", &[0.25]),
        ("b", &[1.0, 2.0]),
        ("c", &[1.0, -1.0]),
    ];
    let second = 4.0 / std::f64::consts::E + 16.0;
    assert_close(
        &evaluate("SSM_SCAN(rates=per_element,d_state=2,spare=1)", &given),
        &[11.0 - second, 11.0, second],
        1e-12,
    );
}

#[test]
fn a_sequence_may_be_split_at_any_token() {
    const TOKENS: usize = 5;
    const OUTPUTS_PER_TOKEN: usize = 6;
    let square = |op: &str| format!("{op}head_size=3,memory=long,heads_tokens_sequences=[2,TOKENS,1])");
    let cases = [
        (square("RWKV_WKV6("), "k v q decay"),
        (square("RWKV_WKV7("), "k v q decay a b"),
        (square("GATED_LINEAR_ATTN("), "k v q decay"),
        (square("GATED_DELTA_NET(gates=per_element,"), "k v q gate beta"),
        ("SSM_SCAN(d_state=4,head_size=3,groups_tokens_sequences=[2,TOKENS,1])".to_owned(), "x dt b c"),
    ];
    for (pattern, per_token) in cases {
        let name = |tokens: usize| pattern.replace("TOKENS", &tokens.to_string());
        let (all, whole) = (inputs(&name(TOKENS), &[]), evaluate(&name(TOKENS), &[]));
        let part = |tokens: std::ops::Range<usize>, state: &[f64]| {
            let operands = all.iter().map(|(operand, Tensor { values, .. })| match values.len() / TOKENS {
                _ if operand == "state" => (operand, state),
                each if per_token.split(' ').any(|name| name == operand) => {
                    (operand, &values[tokens.start * each..tokens.end * each])
                }
                _ => (operand, &values[..]),
            });
            evaluate(&name(tokens.len()), &operands.collect::<Given>())
        };
        for split in 1..TOKENS {
            let first = part(0..split, &all["state"].values);
            let (outputs, state) = first.split_at(split * OUTPUTS_PER_TOKEN);
            assert_close(&[outputs, &part(split..TOKENS, state)].concat(), &whole, 1e-4);
        }
    }
}

#[test]
fn a_delta_snapshot_is_an_earlier_state_and_may_be_left_out_only_past_the_slots() {
    let verdict = |tokens: usize, snapshots: &[f64]| {
        // With no decay and a full step, the state is the last value.
        let (ones, zeros, values) = (&[1.0; 3][..tokens], &[0.0; 3][..tokens], &[5.0, 6.0, 7.0][..tokens]);
        let given: Given = vec![("q", ones), ("k", ones), ("beta", ones), ("gate", zeros), ("v", values)];
        let want =
            expected(&format!("GATED_DELTA_NET(snapshots=2,heads_tokens_sequences=[1,{tokens},1])"), &given);
        let bits = |&value: &f64| if value.is_nan() { [0xFF; 4] } else { (value as f32).to_le_bytes() };
        let bytes = values.iter().chain(snapshots).flat_map(bits).collect();
        compare(&Tensor::from_bytes(Type::F32, want.shape, bytes, &Default::default()), &want).verdict
    };
    let unwritten = f64::NAN;
    for (tokens, snapshots) in
        [(1, [5.0, unwritten]), (2, [6.0, 5.0]), (3, [7.0, 6.0]), (3, [7.0, unwritten])]
    {
        assert_eq!(verdict(tokens, &snapshots), Verdict::Pass, "{snapshots:?}");
    }
    for (tokens, snapshots) in
        [(1, [5.0, 0.0]), (2, [6.0, unwritten]), (3, [7.0, 5.0]), (3, [unwritten, 6.0])]
    {
        assert_eq!(verdict(tokens, &snapshots), Verdict::Wrong, "{snapshots:?}");
    }
}

#[test]
fn replaying_a_token_is_running_it_first() {
    let both = "GATED_DELTA_NET(head_size=2,heads_tokens_sequences=[1,2,1])";
    let (x, whole) = (inputs(both, &[]), evaluate(both, &[]));
    let token = |operand, token| x[operand].row(0, token, 0);
    let gate_and_beta = [token("gate", 0), token("beta", 0)].concat();
    let state = ("state", &x["state"].values[..]);
    let of_token = |number| ["q", "k", "v", "gate", "beta"].map(|name| (name, token(name, number))).to_vec();
    let pending: Given = vec![
        state,
        ("pending_k", token("k", 0)),
        ("pending_v", token("v", 0)),
        ("pending_gates", &gate_and_beta),
        ("replays", &[1.0]),
    ];
    let given = [of_token(1), pending].concat();
    assert_eq!(evaluate("ggml_gated_delta_net_ext(head_size=2,keep=0)", &given), whole[2..]);
    let first = evaluate("GATED_DELTA_NET(head_size=2)", &[of_token(0), vec![state]].concat());
    assert_eq!(
        evaluate("ggml_gated_delta_net_ext(head_size=2,keep=1)", &given),
        [&whole[2..4], &first[2..]].concat()
    );
}

#[test]
fn the_solution_leaves_no_residual() {
    let case = "SOLVE_TRI(n=6,columns=3,batches=[2,2])";
    let (given, solved) = (inputs(case, &[]), evaluate(case, &[]));
    let product = crate::numbers::tabulate([3, 6, 2, 2], |[column, row, i2, i3]| {
        let matrix = &solved[18 * (i2 + 2 * i3)..];
        given["a"].row(row, i2, i3).iter().enumerate().map(|(k, a)| a * matrix[3 * k + column]).sum()
    });
    assert_close(&product, &given["b"].values, 1e-12);
}
