//! Convolutions, whether one op or a composite constructor. Each is modelled as its function.

use ggml_harness_vocabulary::Arg;

use super::arithmetic::Arithmetic;
use super::dots::{Dots, transposed};
use super::weights::Matrix;
use super::window::{Form, Padding, Stride, Window, count, patches};
use super::{data, sparse};
use crate::args;
use crate::case::Case;
use crate::defect::Imitation;
use crate::formats::Type;
use crate::numbers::{Approx, Shape, Tensor};
use crate::op::{Axis, Definition, Draw, Expected, Inputs, Key, Load};
use crate::ops::types::FLOATS;

const DEPTHWISE_1D: Form = Form { mixes_channels: false, has_batch: false, ..Form::general(1) };
const DEPTHWISE_2D: Form = Form { mixes_channels: false, ..Form::general(2) };

const fn unpadded(dims: usize, stride: Stride) -> Form {
    Form { stride, padding: Padding::None, has_dilation: false, ..Form::general(dims) }
}

pub(super) fn ops() -> Vec<Definition> {
    let all = Window::arguments;
    let without_padding = |w: &Window| w.arguments().into_iter().step_by(2).collect();
    let none = |_: &Window| Vec::new();
    let half_padded = |form| Form { padding: Padding::HalfKernel, ..form };
    let transposed_1d = Form { is_transposed: true, has_batch: false, ..unpadded(1, Stride::Each) };
    let transposed_2d = Form { is_transposed: true, ..unpadded(2, Stride::Shared) };
    let composites: [(_, _, Arguments); 9] = [
        ("ggml_conv_1d", Form::general(1), all),
        ("ggml_conv_1d_ph", half_padded(Form::general(1)), without_padding),
        ("ggml_conv_1d_dw", DEPTHWISE_1D, all),
        ("ggml_conv_1d_dw_ph", half_padded(DEPTHWISE_1D), without_padding),
        ("ggml_conv_2d", Form::general(2), all),
        ("ggml_conv_2d_sk_p0", unpadded(2, Stride::Kernel), none),
        ("ggml_conv_2d_s1_ph", half_padded(unpadded(2, Stride::One)), none),
        ("ggml_conv_2d_dw", DEPTHWISE_2D, all),
        ("ggml_conv_3d", Form::general(3), |w| [args![w.channels], w.arguments()].concat()),
    ];
    let direct = [
        // The CPU takes patches in rounds of 16 MB.
        convolution("CONV_2D", "ggml_conv_2d_direct", Form::general(2), all)
            .always("in=[67,59],ic=61,oc=2,kernel=[3,3],batch=2,pad=[1,1],data=pilot,threads=3")
            .share(4),
        convolution("CONV_3D", "ggml_conv_3d_direct", Form::general(3), |w| {
            [w.arguments(), args![w.channels, w.batch, w.out_channels]].concat()
        })
        .always("in=[19,17,15],ic=17,oc=2,kernel=[3,3,3],batch=2,pad=[1,1,1],data=pilot,threads=3")
        .share(3),
        convolution("CONV_TRANSPOSE_1D", "ggml_conv_transpose_1d", transposed_1d, all),
        convolution("CONV_TRANSPOSE_2D", "ggml_conv_transpose_2d_p0", transposed_2d, |w| args![w.stride[0]]),
        depthwise_direct(),
        ssm_conv(),
    ];
    let composites =
        composites.map(|(name, form, arguments)| convolution(name, name, form, arguments).share(1));
    direct.into_iter().chain(composites).collect()
}

/// What a constructor takes after the kernel and the input.
type Arguments = fn(&Window) -> Vec<Arg>;

fn definition(name: &'static str, form: Form) -> Definition {
    let types = [Key::cell("type_a", &FLOATS), Key::cell("type_b", &[Type::F32, Type::F16])];
    let is_cell = |c: &Case| c.ty("type_b") == Type::F32 || c.ty("type_a") == Type::F16;
    let op = form.op(name, types).cells_where(is_cell);
    if !is_plain(form) {
        return op.key(data::key()).retests(data::pilot_retest);
    }
    op.key(data::filter_key())
        .retests(move |c| sparse::filter_retests(c, count(form.window(c).kernel) * c.size("ic")))
}

/// Each output channel has a filter of its own over all the input channels, and these filters follow one another.
fn is_plain(form: Form) -> bool {
    form.mixes_channels && !form.is_transposed
}

fn operands(case: &Case, draw: &mut Draw, a: Shape, b: Shape) -> Inputs {
    let (a, b) = ((case.ty("type_a"), a), (case.ty("type_b"), b));
    let [a, b] = match case.word("data") {
        "spread" => sparse::filter_operands(case, draw, a, b),
        family => data::operands(draw, family, a, b),
    };
    Inputs::new("a", a).with("b", b)
}

fn shapes(form: Form, w: &Window) -> [Shape; 3] {
    let (input, output) = if form.is_transposed { (w.positions, w.signal) } else { (w.signal, w.positions) };
    let kernel = match form {
        Form { is_transposed: true, .. } => w.shape(w.kernel, w.out_channels, w.channels),
        Form { mixes_channels: true, .. } => w.shape(w.kernel, w.channels, w.out_channels),
        _ => w.shape(w.kernel, 1, w.channels),
    };
    [kernel, w.shape(input, w.channels, w.batch), w.shape(output, w.out_channels, w.batch)]
}

fn convolution(name: &'static str, function: &'static str, form: Form, arguments: Arguments) -> Definition {
    let out_channels = Axis::new("oc", 0, form.dims).at(form.dims + 1, &["a"]).not_in(&["b"]);
    definition(name, form)
        // A known defect mixes batches with channels.
        .axes((is_plain(form) && form.dims < 3).then(|| out_channels.only_if(|c| c.size("batch") == 1)))
        .load(move |c| {
            let w = form.window(c);
            let (places, terms) = (count(w.positions), count(w.kernel) * w.channels);
            let mixing = if form.mixes_channels { w.out_channels } else { 1 };
            Load::of(
                [4, terms, places + mixing, w.batch],
                [4, places, w.out_channels, w.batch],
                [terms, places, mixing, w.batch],
            )
        })
        .inputs(&["a", "b"], move |c, draw| {
            let [a, b, _] = shapes(form, &form.window(c));
            operands(c, draw, a, b)
        })
        .call(move |c, g| {
            g.op(function, [args![g.input("a"), g.input("b")], arguments(&form.window(c))].concat())
        })
        .reference(move |c, x, p| {
            let (a, b, w) = (&x["a"], &x["b"], form.window(c));
            // A composite gathers its patches in f16. They are its product's weights, and the filter is
            // converted to suit them.
            let gathers_f16 = name == function && a.ty != Type::BF16;
            let mut arithmetic = Arithmetic::of_floats(p, if gathers_f16 { Type::F16 } else { a.ty });
            arithmetic.has_sparse_weights = data::is_sparse(c);
            if gathers_f16 {
                arithmetic.stage_in_f16();
            }
            let mut values = convolve(c, form, &arithmetic, &a.values, &b.values);
            if p.imitates(Imitation::MixesBatchesAndChannels) {
                values =
                    transposed(&values.chunks(w.positions[0]).collect::<Vec<_>>(), w.batch, w.out_channels)
                        .concat();
            }
            Expected::within(if name == "CONV_2D" { b.ty } else { Type::F32 }, shapes(form, &w)[2], values)
        })
}

/// Each output channel's plane, for each batch. The operands are in ggml's order.
fn convolve(case: &Case, form: Form, arithmetic: &Arithmetic, kernel: &[f64], input: &[f64]) -> Vec<Approx> {
    let w = form.window(case);
    let taps = count(w.kernel);
    let (map, plane_len, kernel) = if form.is_transposed {
        let by_output = transposed(&kernel.chunks(taps).collect::<Vec<_>>(), w.channels, w.out_channels);
        (w.visitors(), count(w.positions), by_output.concat())
    } else {
        (w.sources(), count(w.signal), kernel.to_vec())
    };
    // Output channels that are made of the same input channels form a group.
    let (inputs, outputs) = if form.mixes_channels { (w.channels, w.out_channels) } else { (1, 1) };
    let groups = input.chunks(inputs * plane_len).zip(kernel.chunks(taps * inputs * outputs).cycle());
    let planes = groups.flat_map(|(planes, kernel)| {
        let (weights, activations) =
            (Matrix::decoded(kernel, kernel), &patches(&map, taps, planes, plane_len));
        let by_place = Dots { k: taps * inputs, weights, activations, arithmetic }.bounded(data::signs(case));
        transposed(&by_place, map.len() / taps, outputs)
    });
    planes.collect()
}

/// With `order=cwhn` both operands have their channels innermost, which has a kernel of its own.
fn depthwise_direct() -> Definition {
    let is_cwhn = |c: &Case| c.word("order") == "cwhn";
    definition("CONV_2D_DW", DEPTHWISE_2D)
        .key(Key::cell("order", &["whcn", "cwhn"]))
        .inputs(&["a", "b"], move |c, draw| {
            let [a @ [kw, kh, _, channels], b @ [w, h, _, n], _] =
                shapes(DEPTHWISE_2D, &DEPTHWISE_2D.window(c));
            if is_cwhn(c) {
                operands(c, draw, [channels, 1, kw, kh], [channels, w, h, n])
            } else {
                operands(c, draw, a, b)
            }
        })
        .call(move |c, g| {
            let mut tensors = args![g.input("a"), g.input("b")];
            if is_cwhn(c) {
                for (tensor, axes) in tensors.iter_mut().zip([[3_i64, 2, 0, 1], [2, 0, 1, 3]]) {
                    let arguments = [tensor.clone()].into_iter().chain(axes.map(Arg::from));
                    *tensor = g.call("ggml_permute", arguments.collect()).into();
                }
            }
            g.op("ggml_conv_2d_dw_direct", [tensors, DEPTHWISE_2D.window(c).arguments()].concat())
        })
        .reference(move |c, x, p| {
            let (a, b, w) = (&x["a"], &x["b"], DEPTHWISE_2D.window(c));
            let planar = |tensor: &Tensor, extents| {
                if is_cwhn(c) {
                    transposed(&tensor.values, count(extents), w.channels)
                } else {
                    tensor.values.clone()
                }
            };
            let (kernel, input) = (planar(a, w.kernel), planar(b, w.signal));
            let values = convolve(c, DEPTHWISE_2D, &Arithmetic::of_floats(p, a.ty), &kernel, &input);
            Expected::within(b.ty, shapes(DEPTHWISE_2D, &w)[2], values)
        })
        .share(4)
}

/// A depthwise convolution along each sequence, whose output has its channels innermost.
fn ssm_conv() -> Definition {
    let form = Form { mixes_channels: false, ..unpadded(1, Stride::One) };
    definition("SSM_CONV", form)
        .axes([Axis::new("ic", 0, 0).at(1, &["a", "b"])])
        .inputs(&["a", "b"], move |c, draw| {
            let w = form.window(c);
            operands(c, draw, [w.kernel[0], w.channels, 1, 1], shapes(form, &w)[1])
        })
        .call(|_, g| g.op("ggml_ssm_conv", args![g.input("b"), g.input("a")]))
        .reference(move |c, x, p| {
            let (a, b, w) = (&x["a"], &x["b"], form.window(c));
            let planes = convolve(c, form, &Arithmetic::of_floats(p, a.ty), &a.values, &b.values);
            let tokens = w.positions[0];
            Expected::within(
                Type::F32,
                [w.channels, tokens, w.batch, 1],
                transposed(&planes, w.channels, tokens),
            )
        })
        .share(3)
}
