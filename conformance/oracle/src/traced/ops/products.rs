//! Matrix products and convolutions.

use super::{Decoder, ratios};
use crate::case::Value;

/// A `ggml_prec`, as a case spells it. `GGML_PREC_F32` was 1 until May 2025.
pub(super) fn hint(d: &Decoder, position: usize) -> Option<&'static str> {
    let hints = [(0, "default"), (1, "f32"), (10, "f32"), (15, "bf16"), (20, "f16"), (30, "q8"), (40, "q4")];
    hints.into_iter().find(|(number, _)| *number == d.int(position)).map(|(_, word)| word)
}

pub(super) fn matrices(d: &mut Decoder) -> Option<()> {
    match d.case.op.name {
        "MUL_MAT" => {
            let (acc, kind, src) = (hint(d, 0)?, d.word(1, &["none", "hadamard"])?, hint(d, 3)?);
            d.bind(&["a", "b"])?.fit().set("acc", acc).set("hint", kind).set("src", src)
        }
        "MUL_MAT_ID" => {
            let (acc, src) = (hint(d, 0)?, hint(d, 3)?);
            d.bind(&["a", "b", "ids"])?.fit().set("acc", acc).set("src", src)
        }
        "OUT_PROD" => {
            let ([m, k, a2, a3], [n, _, b2, b3]) = (d.bind(&["a", "b"])?.of("a"), d.of("b"));
            d.types(&[("type_a", "a"), ("type_b", "b")]).set("m", m).set("n", n).set("k", k);
            d.set("bs", [a2, a3]).set("nr", ratios([b2, b3], [a2, a3]))
        }
        _ => {
            let [columns, n, n2, n3] = d.bind(&["a", "b"])?.of("b");
            d.set("n", n).set("columns", columns).set("batches", [n2, n3])
        }
    };
    Some(())
}

/// Sets the strides, paddings and dilations, which are the first parameters in this order.
fn set_window(d: &mut Decoder, signal: &[usize], kernel: &[usize]) {
    let dims = signal.len();
    let value = |numbers: Vec<i64>| if dims == 1 { Value::Int(numbers[0]) } else { Value::Ints(numbers) };
    for (key, sizes) in [("in", signal), ("kernel", kernel)] {
        d.set(key, value(sizes.iter().map(|size| *size as i64).collect()));
    }
    for (number, key) in ["stride", "pad", "dilation"].into_iter().enumerate() {
        let numbers: Vec<i64> = (0..dims).map(|dimension| d.int(number * dims + dimension)).collect();
        // A window of one dimension has zeros for the second.
        let numbers = numbers.into_iter().map(|it| if key == "pad" { it } else { it.max(1) });
        if d.case.get(key).is_some() {
            d.set(key, value(numbers.collect()));
        }
    }
}

/// IM2COL and its gradient, whose form for one dimension orders its tensors differently.
fn set_gathering(d: &mut Decoder, signal: [usize; 4]) {
    let ([k0, k1, ..], is_2d) = (d.of("taps"), d.int(6) == 1);
    let [n0, n1, channels, batch] = if is_2d { signal } else { [signal[0], 1, signal[1], signal[2]] };
    set_window(d, &[n0, n1], &[k0, if is_2d { k1 } else { 1 }]);
    let [pad, _] = d.case.sizes("pad");
    if !is_2d {
        d.set("pad", [pad, 0]);
    }
    d.types(&[("type_kernel", "taps")]).set("is_2d", is_2d).set("ic", channels).set("batch", batch);
}

pub(super) fn windows(d: &mut Decoder) -> Option<()> {
    let (name, ty, output) = (d.case.op.name, d.output_type(), d.shape);
    match name {
        "IM2COL" => {
            let signal = d.bind(&["taps", "b"])?.of("b");
            set_gathering(d.set("type", ty).types(&[("type_b", "b")]), signal);
        }
        "IM2COL_BACK" => set_gathering(d.bind(&["a", "taps"])?.types(&[("type_a", "a")]), output),
        "IM2COL_3D" => {
            let (kernel, signal, [channels]) = (d.bind(&["taps", "b"])?.of("taps"), d.of("b"), d.sizes([9])?);
            set_window(d, &signal[..3], &kernel[..3]);
            d.set("type", ty).types(&[("type_b", "b"), ("type_kernel", "taps")]);
            d.set("ic", channels).set("batch", signal[3].checked_div(channels)?);
        }
        "COL2IM_1D" => {
            let ([rows, positions, ..], [channels]) = (d.bind(&["a"])?.of("a"), d.sizes([1])?);
            d.types(&[("type", "a")]).set("in", positions).set("kernel", rows.checked_div(channels)?);
            d.ints(0, &["stride", "ic", "pad"]);
        }
        "SSM_CONV" => {
            let ([length, channels, batch, _], kernel) = (d.bind(&["b", "a"])?.of("b"), d.of("a")[0]);
            d.types(&[("type_a", "a"), ("type_b", "b")]).set("in", length).set("kernel", kernel);
            d.set("ic", channels).set("batch", batch);
        }
        _ => return convolution(d.bind(&["a", "b"])?.types(&[("type_a", "a"), ("type_b", "b")])),
    }
    Some(())
}

fn convolution(d: &mut Decoder) -> Option<()> {
    let (a, b) = (d.of("a"), d.of("b"));
    match d.case.op.name {
        "CONV_2D" => {
            set_window(d, &b[..2], &a[..2]);
            d.set("ic", b[2]).set("oc", a[3]).set("batch", b[3])
        }
        // The operands are read in the order of their elements, wherever their channels lie in memory.
        "CONV_2D_DW" => {
            set_window(d, &b[..2], &a[..2]);
            d.set("ic", b[2]).set("batch", b[3])
        }
        "CONV_3D" => {
            set_window(d, &b[..3], &a[..3]);
            d.ints(9, &["ic", "batch", "oc"])
        }
        "CONV_TRANSPOSE_1D" => {
            set_window(d, &b[..1], &a[..1]);
            (d.int(1) == 0 && d.int(2) == 1).then_some(d)?.set("ic", a[2]).set("oc", a[1])
        }
        "CONV_TRANSPOSE_2D" => {
            d.set("in", [b[0], b[1]]).set("kernel", [a[0], a[1]]).ints(0, &["stride"]);
            d.set("ic", a[3]).set("oc", a[2]).set("batch", b[3])
        }
        _ => return None,
    };
    Some(())
}
