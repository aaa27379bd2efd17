use ggml_harness_vocabulary::{Answer, Outcome};

use super::*;
use crate::generate::{Stream, probes};
use crate::numbers::{Shape, tabulate};
use crate::op::Inputs;
use crate::ops;

fn prepared(case: &Case) -> LoneNode {
    LoneNode::new(case, case.op.computation.as_ref().unwrap(), &Codebooks::default()).unwrap()
}

fn whole_inputs(lone: &LoneNode) -> Inputs {
    lone.node.inputs.iter().fold(Inputs::default(), |inputs, (name, tile)| {
        let shape = lone.node.case.whole_shape(Some(name), tile.shape);
        let bytes = operands::tiling(tile.ty, tile.shape, shape).repeat(&tile.bytes);
        inputs.with(name, Tensor::from_bytes(tile.ty, shape, bytes, &Codebooks::default()))
    })
}

fn repeated(tile: &Expected, shape: Shape) -> Vec<f64> {
    let [n0, n1, n2, n3] = tile.shape;
    tabulate(shape, |[i0, i1, i2, i3]| {
        tile.values[i0 % n0 + n0 * (i1 % n1 + n1 * (i2 % n2 + n2 * (i3 % n3)))].value
    })
}

#[test]
fn along_every_axis_the_reference_of_the_whole_is_that_of_the_tile_repeated() {
    let p = Precision::named("cpu").unwrap();
    for op in ops::all().iter().filter(|op| !op.axes.is_empty()) {
        let mut cells = probes(op);
        cells.retain(|probe| probe.types().all(|ty| !ty.needs_codebooks()));
        let (stream, mut tried) = (Stream::new(op, 3), vec![0; op.axes.len()]);
        for (number, probe) in (16..2000).zip(cells.iter().cycle().step_by(7)) {
            let case = stream.draw(number, probe).and("period", 2 + number as usize % 2);
            let is_used = |axis| case.repeating_axes().any(|(other, _)| std::ptr::eq(axis, other));
            let is_wanted = op.axes.iter().zip(&tried).any(|(axis, count)| *count < 5 && is_used(axis));
            if !is_wanted || case.check().is_err() || case.cost() > 30_000 {
                continue;
            }
            op.axes.iter().zip(&mut tried).for_each(|(axis, count)| *count += usize::from(is_used(axis)));
            let Ok(lone) = LoneNode::new(&case, op.computation.as_ref().unwrap(), &Codebooks::default())
            else {
                continue;
            };
            let whole = (lone.node.computation.reference)(&case, &whole_inputs(&lone), p);
            for (tile, whole) in lone.reference(p).outputs().zip(whole.outputs()) {
                assert_eq!(case.whole_shape(None, tile.shape), whole.shape, "{case}");
                let values = if tile.values.is_empty() { Vec::new() } else { repeated(tile, whole.shape) };
                let agrees = |(a, b): (&f64, &crate::numbers::Approx)| {
                    *a == b.value || (a - b.value).abs() <= b.error || a.is_nan()
                };
                assert!(values.iter().zip(&whole.values).all(agrees), "{case}");
            }
            if tried.iter().all(|count| *count >= 5) {
                break;
            }
        }
        // A chain may fix an extent at 1.
        assert!(tried.iter().all(|count| *count > 0) || op.name.contains('+'), "{}: {tried:?}", op.name);
    }
}

/// Judges the answers of `kernel`, which gets each program's case and whole operands.
fn judged(name: &str, profile: &str, kernel: impl Fn(&Case, &Inputs) -> (Shape, Vec<f64>)) -> Judgement {
    let (case, codebooks): (Case, _) = (name.parse().unwrap(), Codebooks::default());
    let judge =
        Judge { precision: Precision::named(profile).unwrap(), defects: Vec::new(), codebooks: &codebooks };
    let mut execute = |mode: &str, _: &Program| -> Result<Answer> {
        let retests = (case.op.retests)(&case);
        let lone =
            prepared(retests.iter().find(|retest| retest.difference_from(&case) == mode).unwrap_or(&case));
        let (shape, values) = kernel(&lone.node.case, &whole_inputs(&lone));
        let strides = std::array::from_fn(|d| 4 * shape[..d].iter().product::<usize>());
        let (slot, memory) = (lone.outputs[0], formats::encode(Type::F32, &values));
        let output = Output { slot, root: None, type_name: "f32".into(), shape, strides, offset: 0, memory };
        Ok(Outcome::Computed { outputs: vec![output] }.into())
    };
    prepared(&case).judge(&judge, &mut execute).unwrap()
}

fn half(x: f64) -> f64 {
    formats::round_to(Type::F16, x)
}

/// Keeps its sums in f16, and leaves out the terms for which `drops` holds of the row and the index.
fn product(drops: impl Fn(usize, usize) -> bool) -> impl Fn(&Case, &Inputs) -> (Shape, Vec<f64>) {
    move |_, x| {
        let shape = [x["a"].shape[1], x["b"].shape[1], 1, 1];
        let sum = |[i, j, ..]: Shape| {
            let terms = x["a"].row(i, 0, 0).iter().zip(x["b"].row(j, 0, 0)).enumerate();
            terms
                .filter(|(t, (w, _))| **w != 0.0 && !drops(i, *t))
                .fold(0.0, |sum, (_, (w, x))| half(sum + half(*w) * half(*x)))
        };
        (shape, tabulate(shape, sum))
    }
}

#[test]
fn with_f16_sums_any_one_dropped_product_of_a_long_row_is_wrong() {
    for ty in ["f16", "q4_0", "q4_K", "q6_K", "iq4_xs"] {
        // CUDA may sum in f16 only above 8 tokens.
        let name = format!("MUL_MAT(type_a={ty},k=4096,m=16,n=9)");
        assert_eq!(judged(&name, "cuda", product(|_, _| false)).verdict, Verdict::Pass, "{ty}");
        for index in [0, 16, 37, 2049, 4095] {
            let judgement = judged(&name, "cuda", product(|_, t| t == index));
            assert_eq!(judgement.verdict, Verdict::Wrong, "{name} without {index}");
        }
    }
}

#[test]
fn one_wrong_row_among_the_copies_of_a_tile_is_found_and_placed() {
    let name = "MUL_MAT(type_a=f16,k=8,m=100,n=30,data=pilot,period=13)";
    assert_eq!(judged(name, "cpu", product(|_, _| false)).verdict, Verdict::Pass);
    let mismatch = judged(name, "cpu", product(|row, t| row == 99 && t == 7)).mismatch.unwrap();
    assert_eq!((mismatch.element[0], mismatch.shape, mismatch.wrong_elements), (99, [100, 30, 1, 1], 30));
}

/// An online softmax with its weights and sums in f16, which never sees the key `dropped`.
fn attention(dropped: usize) -> impl Fn(&Case, &Inputs) -> (Shape, Vec<f64>) {
    move |case, x| {
        let (q, k) = (&x["q"], &x["k"]);
        let v = x.get("v").cloned().unwrap_or_else(|| k.row_starts(case.size("dv")));
        let (dv, heads, mut all) = (v.shape[0], q.shape[2], Vec::new());
        for head in 0..heads {
            let (mut top, mut total, mut sums) = (f64::NEG_INFINITY, 0.0, vec![0.0; dv]);
            for key in (0..k.shape[1]).filter(|key| *key != dropped) {
                let product: f64 = q.row(0, head, 0).iter().zip(k.row(key, 0, 0)).map(|(q, k)| q * k).sum();
                let logit = product * f64::from(case.real("scale"));
                let (kept, weight) =
                    ((top - top.max(logit)).exp(), half(0.123 * (logit - top.max(logit)).exp()));
                sums.iter_mut()
                    .zip(v.row(key, 0, 0))
                    .for_each(|(sum, v)| *sum = half(half(*sum * kept) + weight * v));
                (top, total) = (top.max(logit), total * kept + weight);
            }
            all.extend(sums.iter().map(|sum| sum / total));
        }
        ([dv, heads, 1, 1], all)
    }
}

#[test]
fn with_f16_sums_any_one_dropped_key_of_a_long_context_is_wrong() {
    for keys in ["type_k=f16,type_v=f16,dk=32", "type_k=q4_1,type_v=q4_1,dk=32", "dk=48,latent=1"] {
        let name = format!("FLASH_ATTN_EXT({keys},keys=4096,dv=32,group=4,prec=default,scale=0.125)");
        assert_eq!(judged(&name, "cuda", attention(usize::MAX)).verdict, Verdict::Pass, "{keys}");
        for key in [0, 1000, 4095] {
            let judgement = judged(&name, "cuda", attention(key));
            assert_eq!(judgement.verdict, Verdict::Wrong, "{keys} without {key}");
            assert_eq!(judgement.shown_by.unwrap().word("data"), "spread");
        }
    }
}
