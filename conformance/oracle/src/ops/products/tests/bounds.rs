//! The bounds against simulated kernels: each legal one passes, and a small fault does not.

use ggml_harness_vocabulary::Verdict;

use crate::case::Case;
use crate::formats::{Codebooks, Type, round_to};
use crate::judge::compare;
use crate::numbers::{Activations, F16Accumulator, Precision, Staging, Tensor};
use crate::op::{Expected, Inputs};
use crate::ops::products::{Hints, Signs, mul_mat};
use crate::ops::types::floats_and_quantised;
use crate::ops::worked;

const FAMILIES: [&str; 8] =
    ["uniform", "pilot", "lattice", "one_hot", "jitter", "ranged", "large", "one_signed"];

/// A kernel, from weights and activations to its output.
type Path<'a> = dyn Fn(&[f64], &[f64]) -> Vec<f64> + 'a;

fn cpu() -> Precision {
    Precision::named("cpu").unwrap().clone()
}

fn gpu(staging: Staging, f16_accumulator: F16Accumulator) -> Precision {
    let mut p = cpu();
    p.products.activations = Activations::Q8_1;
    p.products.staging = vec![staging];
    p.products.f16_accumulator = f16_accumulator;
    p
}

fn prepare(keys: &str, p: &Precision) -> (Inputs, Expected) {
    let case: Case = format!("MUL_MAT({keys})").parse().unwrap();
    let inputs = crate::ops::worked::inputs(&case.to_string(), &[]);
    let expected = (case.op.computation.as_ref().unwrap().reference)(&case, &inputs, p);
    (inputs, expected)
}

fn verdict(expected: &Expected, output: &[f64]) -> Verdict {
    compare(&Tensor::from_values(Type::F32, expected.shape, output), expected).verdict
}

fn rounded(ty: Type, values: &[f64]) -> Vec<f64> {
    values.iter().map(|&x| round_to(ty, x)).collect()
}

fn eight_bit(values: &[f64], to_code: fn(f64) -> f64) -> Vec<f64> {
    let block = |values: &[f64]| -> Vec<f64> {
        let step = round_to(Type::F32, values.iter().fold(0.0_f64, |peak, x| peak.max(x.abs())) / 127.0);
        values
            .iter()
            .map(|x| if step == 0.0 { 0.0 } else { to_code(x / step) * round_to(Type::F16, step) })
            .collect()
    };
    values.chunks(32).flat_map(block).collect()
}

/// One running sum for each element, which is the least accurate order that a kernel uses.
fn kernel(k: usize, a: &[f64], b: &[f64], accumulator: Type) -> Vec<f64> {
    let dot = |a: &[f64], b: &[f64]| {
        a.iter().zip(b).fold(0.0, |sum, (a, b)| round_to(accumulator, sum + round_to(accumulator, a * b)))
    };
    b.chunks(k).flat_map(|b| a.chunks(k).map(move |a| dot(a, b))).collect()
}

#[test]
fn every_legal_path_stays_inside_its_bound() {
    let (half, tf32) = (gpu(Staging::F16, F16Accumulator::Always), gpu(Staging::Tf32, F16Accumulator::Never));
    let cut = |values: &[f64]| -> Vec<f64> {
        values.iter().map(|&x| f32::from_bits((x as f32).to_bits() & !0x1fff).into()).collect()
    };
    for (family, k) in FAMILIES.into_iter().flat_map(|family| [32, 96, 1024].map(|k| (family, k))) {
        let check = |ty: &str, p: &Precision, path: &Path<'_>| {
            let keys = format!("type_a={ty},k={k},m=24,n=12,data={family}");
            let (x, expected) = prepare(&keys, p);
            assert!(
                !verdict(&expected, &path(&x["a"].values, &x["b"].values)).is_finding(),
                "{keys} in {p:?}"
            );
        };
        check("f32", &cpu(), &|a, b| kernel(k, a, b, Type::F32));
        check("bf16", &cpu(), &|a, b| kernel(k, a, &rounded(Type::BF16, b), Type::F32));
        check("f32", &tf32, &|a, b| kernel(k, &cut(a), &cut(b), Type::F32));
        for ty in ["q4_1", "q8_0"] {
            check(ty, &cpu(), &|a, b| kernel(k, a, &eight_bit(b, f64::round), Type::F32));
        }
        for ty in ["f32", "q4_0", "q5_1"] {
            check(ty, &half, &|a, b| kernel(k, &rounded(Type::F16, a), &rounded(Type::F16, b), Type::F16));
        }
    }
}

#[test]
fn unsigned_codes_may_meet_the_sum_of_the_unquantised_activations() {
    for family in FAMILIES {
        let keys = format!("type_a=q4_0,k=128,m=16,n=9,data={family}");
        let (x, expected) = prepare(&keys, &gpu(Staging::Tf32, F16Accumulator::Never));
        let (a, b) = (&x["a"], &x["b"].values);
        let scales = crate::formats::scales_and_offsets(a.ty, &a.bytes, &Codebooks::default());
        let biases: Vec<f64> = scales.iter().map(|(scale, _)| 8.0 * scale).collect();
        let unsigned: Vec<f64> = a.values.iter().enumerate().map(|(i, w)| w + biases[i / 32]).collect();
        let sums: Vec<f64> = b.chunks(32).map(|block| round_to(Type::F16, block.iter().sum())).collect();
        let (biased, excess) = (
            kernel(128, &unsigned, &eight_bit(b, f64::round), Type::F32),
            kernel(4, &biases, &sums, Type::F32),
        );
        let output: Vec<f64> = biased.iter().zip(excess).map(|(biased, excess)| biased - excess).collect();
        assert!(!verdict(&expected, &output).is_finding(), "{keys}");
    }
}

#[test]
fn one_dropped_product_shows_in_every_type() {
    for ty in floats_and_quantised().into_iter().filter(|ty| !ty.needs_codebooks()) {
        // Its weights span 13 bits, which leaves an f32 room for one block.
        let k = if ty == Type::IQ4XS { 256 } else { 4096 };
        let (x, expected) = prepare(&format!("type_a={ty},k={k},m=5,n=3,data=pilot"), &cpu());
        let mut output = kernel(k, &x["a"].values, &x["b"].values, Type::F64);
        assert_eq!(verdict(&expected, &output), Verdict::Pass, "{ty}");
        let products = x["a"].row(4, 0, 0).iter().zip(x["b"].row(2, 0, 0)).map(|(a, b)| (a * b).abs());
        output[14] -= products.filter(|&product| product > 0.0).fold(f64::INFINITY, f64::min);
        assert_eq!(verdict(&expected, &output), Verdict::Wrong, "{ty}");
    }
}

#[test]
fn exactness_is_proven_for_each_profile_and_hint() {
    let half = gpu(Staging::F16, F16Accumulator::Always);
    let is_exact = |keys: &str, p: &Precision| {
        prepare(&format!("type_a=q4_0,m=5,n=3,{keys}"), p).1.values.iter().all(|value| value.error == 0.0)
    };
    assert!(is_exact("k=4096,data=lattice", &cpu()) && !is_exact("k=4096,data=lattice", &half));
    assert!(is_exact("k=2048,data=pilot", &half) && !is_exact("k=4096,data=pilot", &half));
    assert!(is_exact("k=4096,data=pilot,acc=f32", &half));
    assert!(!is_exact("k=32,data=uniform", &cpu()));
}

#[test]
fn a_quantiser_that_cuts_instead_of_rounding_is_caught() {
    for family in ["jitter", "uniform"] {
        let (x, expected) = prepare(&format!("type_a=q8_0,k=256,m=40,n=30,data={family}"), &cpu());
        let with = |to_code| kernel(256, &x["a"].values, &eight_bit(&x["b"].values, to_code), Type::F32);
        assert_eq!(verdict(&expected, &with(f64::round)), Verdict::Pass, "{family}");
        assert_eq!(verdict(&expected, &with(f64::trunc)), Verdict::Wrong, "{family}");
    }
}

#[test]
fn the_slope_shows_a_common_factor_that_no_element_does() {
    let (_, expected) = prepare("type_a=q4_0,k=256,m=40,n=30", &cpu());
    let output: Vec<f64> = expected.values.iter().map(|want| want.value * 1.005).collect();
    assert!(output.iter().zip(&expected.values).all(|(got, want)| (got - want.value).abs() < want.error));
    assert_eq!(verdict(&expected, &output), Verdict::Wrong);
}

#[test]
fn the_slope_allows_for_weights_that_share_a_mean() {
    let case = "MUL_MAT_ID(type_a=q4_K,k=256,m=80,experts=4,used=2,seed=2485706981)";
    let b = worked::inputs(case, &[])["b"].values.clone();
    let step = b.iter().fold(0.0_f64, |peak, x| peak.max(x.abs())) / 127.0;
    let quantised: Vec<f64> = b.iter().map(|x| (x / step).round() * step).collect();
    assert!(worked::accepts(&worked::expected(case, &[]), &worked::evaluate(case, &[("b", &quantised)])));
}

#[test]
fn freivalds_check_names_the_one_wrong_element() {
    let (x, expected) = prepare("type_a=q4_K,k=256,m=70,n=65,bs=[2,1],data=pilot", &cpu());
    assert!(expected.values.is_empty());
    let right: Vec<f64> =
        mul_mat(&cpu(), &x["a"], &x["b"], Hints::NONE, Signs::Random).iter().map(|y| y.value).collect();
    assert_eq!(verdict(&expected, &right), Verdict::Pass);
    for fault in [1.0, 0.25, 1e20, f64::NAN] {
        let mut output = right.clone();
        output[69 + 70 * (3 + 65)] += fault;
        let judgement = compare(&Tensor::from_values(Type::F32, expected.shape, &output), &expected);
        assert_eq!(judgement.mismatch.map(|mismatch| mismatch.element), Some([69, 3, 1, 0]), "{fault}");
    }
}

#[test]
fn only_the_bound_for_any_signs_holds_for_constant_data() {
    let constant = |value| Tensor::from_values(Type::F32, [1 << 20, 1, 1, 1], &vec![value; 1 << 20]);
    let (a, b) = (constant(0.1), constant(1.0));
    let got = kernel(1 << 20, &a.values, &b.values, Type::F32)[0];
    let holds = |signs| {
        let want = mul_mat(&cpu(), &a, &b, Hints::NONE, signs)[0];
        (got - want.value).abs() <= want.error
    };
    assert!(holds(Signs::Any) && !holds(Signs::Random));
}

#[test]
fn a_subnormal_scale_may_be_rounded_to_f16_before_it_meets_its_code() {
    use crate::ops::products::{arithmetic::Arithmetic, dots::Dots, weights::Matrix};

    let (scale, code) = (2.49 / 16_777_216.0, 43.0);
    let weights = [scale * code];
    let holds = |profile| {
        let arithmetic = Arithmetic::of_floats(Precision::named(profile).unwrap(), Type::IQ2XS);
        let weights = Matrix::decoded(&weights, &weights);
        let bound =
            Dots { k: 1, weights, activations: &[1.0], arithmetic: &arithmetic }.bounded(Signs::Any)[0];
        (crate::formats::round_to(Type::F16, scale) * code - bound.value).abs() <= bound.error
    };
    assert_eq!(["vulkan", "cpu"].map(holds), [true, false]);
}
