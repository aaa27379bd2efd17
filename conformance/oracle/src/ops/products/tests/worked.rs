//! Values worked out by hand.

use crate::case::Case;
use crate::formats::{Codebooks, Type, integer_blocks};
use crate::numbers::{Precision, Tensor};
use crate::op::Inputs;
use crate::ops::worked::{accepts, counting, evaluate, expected};

fn of(case: &str, a: &[f64], b: &[f64]) -> Vec<f64> {
    evaluate(case, &[("a", a), ("b", b)])
}

#[test]
fn mul_mat_takes_each_row_with_each_row() {
    let got = of("MUL_MAT(k=2,m=3,n=2)", &counting(6), &[1.0, 10.0, -1.0, 0.0]);
    assert_eq!(got, [21.0, 43.0, 65.0, -1.0, -3.0, -5.0]);
}

#[test]
fn neighbouring_matrices_share_their_weights_in_both_batch_dimensions() {
    let want = [1, 1, 2, 2, 1, 1, 2, 2, 1, 1, 2, 2, 3, 3, 4, 4, 3, 3, 4, 4, 3, 3, 4, 4].map(f64::from);
    for op in ["MUL_MAT", "OUT_PROD"] {
        assert_eq!(of(&format!("{op}(bs=[2,2],nr=[2,3])"), &counting(4), &[1.0; 24]), want, "{op}");
    }
}

#[test]
fn repacked_weights_meet_activations_with_a_fourth_dimension() {
    let case: Case = "MUL_MAT(type_a=q4_0,k=32,m=8,nr=[1,2],buffer=CPU_REPACK)".parse().unwrap();
    // Row j has j + 1 ones, and none where the pilot is.
    let codes: Vec<i8> = (0..256).map(|i| i8::from(i % 32 <= i / 32)).collect();
    let a = Tensor::from_bytes(
        Type::Q4_0,
        [32, 8, 1, 1],
        integer_blocks(Type::Q4_0, &codes),
        &Codebooks::default(),
    );
    let values: Vec<f64> =
        (0..64).map(|i| if i % 32 == 31 { 127.0 } else { f64::from(1 + i / 32) }).collect();
    let inputs = Inputs::new("a", a).with("b", Tensor::from_values(Type::F32, [32, 1, 1, 2], &values));
    let expected =
        (case.op.computation.as_ref().unwrap().reference)(&case, &inputs, Precision::named("cpu").unwrap());
    assert_eq!(expected.shape, [8, 1, 1, 2]);
    assert!(accepts(&expected, &[1, 2, 3, 4, 5, 6, 7, 8, 2, 4, 6, 8, 10, 12, 14, 16].map(f64::from)));
    assert!(expected.values.iter().all(|value| value.error == 0.0));
}

#[test]
fn each_slot_takes_its_expert_and_minus_one_takes_none() {
    let case = "MUL_MAT_ID(n=2,experts=4,used=4,b_rows=2,skips=1)";
    let ids = [3.0, 0.0, 1.0, 2.0, 1.0, -1.0, 0.0, 3.0];
    let got = evaluate(case, &[("a", &[1.0, 10.0, 100.0, 1000.0]), ("b", &counting(4)), ("ids", &ids)]);
    assert_eq!(got, [1000.0, 2.0, 10.0, 200.0, 30.0, 0.0, 3.0, 4000.0]);
}

#[test]
fn a_source_hint_forbids_rounding_the_activations() {
    let x = 1.0 + 1.0 / 4096.0;
    let rounded_is_right = |hint| {
        accepts(&expected(&format!("MUL_MAT(type_a=f16,src={hint})"), &[("a", &[1.0]), ("b", &[x])]), &[1.0])
    };
    assert_eq!(
        ["default", "q8", "f16", "bf16", "f32"].map(rounded_is_right),
        [true, true, true, false, false]
    );
}

#[test]
fn out_prod_sums_outer_products() {
    let got = of("OUT_PROD(m=3,n=2,k=2)", &counting(6), &[1.0, 0.0, 10.0, -1.0]);
    assert_eq!(got, [41.0, 52.0, 63.0, -4.0, -5.0, -6.0]);
}

#[test]
fn conv_1d_keeps_each_batch_together() {
    let expected =
        expected("ggml_conv_1d(type_a=f16,oc=2,batch=2)", &[("a", &[1.0, 10.0]), ("b", &[1.0, 2.0])]);
    assert!(accepts(&expected, &[1.0, 10.0, 2.0, 20.0]));
    assert!(!accepts(&expected, &[1.0, 2.0, 10.0, 20.0]));
}

#[test]
fn a_window_is_strided_padded_and_dilated() {
    // Over 0 1 2 3 4 5 0, the taps meet (0, 2), (2, 4) and (4, 0).
    let got = of("ggml_conv_1d(in=5,kernel=2,stride=2,pad=1,dilation=2)", &[1.0, 10.0], &counting(5));
    assert_eq!(got, [20.0, 42.0, 4.0]);
    assert_eq!(of("ggml_conv_1d_ph(in=2,kernel=3)", &[1.0, 10.0, 100.0], &[1.0, 2.0]), [210.0, 21.0]);
}

#[test]
fn conv_2d_sums_over_channels_and_depthwise_does_not() {
    let (kernel, input) = ([1.0, 10.0, 100.0, 1000.0], counting(8));
    assert_eq!(of("CONV_2D(in=[2,2],ic=2,kernel=[1,2])", &kernel, &input), [7531.0, 8642.0]);
    assert_eq!(of("CONV_2D_DW(in=[2,2],ic=2,kernel=[1,2])", &kernel, &input), [31.0, 42.0, 7500.0, 8600.0]);
    let interleaved = [1.0, 5.0, 2.0, 6.0, 3.0, 7.0, 4.0, 8.0];
    let got =
        of("CONV_2D_DW(in=[2,2],ic=2,kernel=[1,2],order=cwhn)", &[1.0, 100.0, 10.0, 1000.0], &interleaved);
    assert_eq!(got, [31.0, 42.0, 7500.0, 8600.0]);
}

#[test]
fn a_transposed_convolution_stamps_its_kernel() {
    let got = of("CONV_TRANSPOSE_1D(in=2,kernel=3,stride=2)", &counting(3), &[1.0, 10.0]);
    assert_eq!(got, [1.0, 2.0, 13.0, 20.0, 30.0]);
    assert_eq!(of("CONV_TRANSPOSE_2D(in=[2,1],stride=3)", &[2.0], &[1.0, 10.0]), [2.0, 0.0, 0.0, 20.0]);
}

#[test]
fn ssm_conv_puts_channels_innermost() {
    let got = of("SSM_CONV(in=3,ic=2,kernel=2)", &[1.0, 10.0, 100.0, 1000.0], &counting(6));
    assert_eq!(got, [21.0, 5400.0, 32.0, 6500.0]);
}

#[test]
fn windows_become_rows_and_rows_are_added_back() {
    let rows =
        evaluate("IM2COL(is_2d=0,in=[2,1],ic=2,kernel=[2,1],pad=[1,0],stride=[2,1])", &[("b", &counting(4))]);
    assert_eq!(rows, [0.0, 1.0, 0.0, 3.0, 2.0, 0.0, 4.0, 0.0]);
    // 1 2 3 and 4 5 6, two apart, make 1 2 7 5 6, which loses both ends.
    assert_eq!(evaluate("COL2IM_1D(in=2,kernel=3,stride=2,pad=1)", &[("a", &counting(6))]), [2.0, 7.0, 5.0]);
}

#[test]
fn a_case_outside_the_contract_or_the_limit_is_refused() {
    let cause = |case: &str| case.parse::<Case>().unwrap_err().to_string();
    assert!(cause("CONV_2D(in=[4,4],kernel=[3,3],dilation=[1,2])").contains("holds the dilated kernel"));
    assert!(cause("CONV_3D(pad=[2000000000,2000000000,2000000000])").contains("the limit is"));
    assert!(cause("MUL_MAT(k=2000000000,m=2000000000,n=2000000000)").contains("the limit is"));
    assert!(cause("MUL_MAT(hint=hadamard,k=6,m=6)").contains("power of two"));
    assert!(cause("MUL_MAT_ID(experts=2,used=3)").contains("at most once"));
}
