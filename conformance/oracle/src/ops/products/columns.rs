//! Gathering a signal's windows into rows, and adding such rows back into a signal.

use ggml_harness_vocabulary::Arg;

use super::window::{Form, Window, count, patches};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Shape, Tensor};
use crate::op::{Definition, Draw, Expected, Inputs, Key, MODERATE_FAMILIES};
use crate::ops::types::{FLOATS, exactly};

const PLANAR: Form = Form { mixes_channels: false, ..Form::general(2) };
const SOLID: Form = Form { dims: 3, ..PLANAR };

pub(super) fn ops() -> Vec<Definition> {
    vec![im2col(), im2col_3d(), im2col_back(), col2im_1d()]
}

/// IM2COL and its gradient have a form for one dimension, which orders its tensors differently.
fn planar_or_linear(name: &'static str, types: impl IntoIterator<Item = Key>) -> Definition {
    const SECOND_DIMENSION: [(&str, usize); 3] = [("in", 1), ("kernel", 1), ("pad", 0)];
    PLANAR
        .op(name, types.into_iter().chain([Key::cell("is_2d", &[true, false])]))
        .key(Key::one_of("data", &MODERATE_FAMILIES))
        .require("without `is_2d`, `in` and `kernel` end in 1 and `pad` ends in 0", |c| {
            c.flag("is_2d") || SECOND_DIMENSION.iter().all(|&(key, flat)| c.sizes::<2>(key)[1] == flat)
        })
        .adjust(|c| {
            PLANAR.adjust(c);
            if !c.flag("is_2d") {
                SECOND_DIMENSION.iter().for_each(|&(key, flat)| c.set(key, [c.sizes::<2>(key)[0], flat]));
            }
        })
}

/// The kernel, the signal and the rows.
fn planar_shapes(case: &Case) -> [Shape; 3] {
    let w = PLANAR.window(case);
    let shape = |[n0, n1, _]: [usize; 3], outer| {
        if case.flag("is_2d") { [n0, n1, w.channels, outer] } else { [n0, w.channels, outer, 1] }
    };
    let (row, [p0, p1, _]) = (count(w.kernel) * w.channels, w.positions);
    let rows = if case.flag("is_2d") { [row, p0, p1, w.batch] } else { [row, p0, w.batch, 1] };
    [shape(w.kernel, 1), shape(w.signal, w.batch), rows]
}

fn gathering_types() -> [Key; 3] {
    let halves = [Type::F32, Type::F16];
    [Key::cell("type", &FLOATS), Key::cell("type_b", &halves), Key::cell("type_kernel", &halves)]
}

/// The kernel's type decides nothing, so it is varied only where ggml's own callers vary it.
fn is_gathering_cell(case: &Case) -> bool {
    case.ty("type_kernel") == Type::F32 || case.ty("type") == Type::F16
}

/// Only the kernel's shape is used.
fn with_kernel(case: &Case, draw: &mut Draw, kernel: Shape, name: &'static str, shape: Shape) -> Inputs {
    Inputs::new(name, draw.tensor(case.ty(&format!("type_{name}")), shape, case.word("data")))
        .with("taps", draw.uniform(case.ty("type_kernel"), kernel, -1.0, 1.0))
}

fn gathered(case: &Case, w: &Window, signal: &Tensor, shape: Shape) -> Expected {
    let (map, plane_len) = (w.sources(), count(w.signal));
    let batches = signal.values.chunks(plane_len * w.channels);
    let rows = batches.flat_map(|planes| exactly(&patches(&map, count(w.kernel), planes, plane_len)));
    Expected::within(case.ty("type"), shape, rows.collect())
}

fn im2col() -> Definition {
    planar_or_linear("IM2COL", gathering_types())
        .cells_where(is_gathering_cell)
        .inputs(&["b"], |c, draw| {
            let [kernel, signal, _] = planar_shapes(c);
            with_kernel(c, draw, kernel, "b", signal)
        })
        .call(|c, g| {
            let (tensors, rest) =
                (args![g.input("taps"), g.input("b")], args![c.flag("is_2d"), c.ty("type")]);
            g.op("ggml_im2col", [tensors, PLANAR.window(c).arguments(), rest].concat())
        })
        .reference(|c, x, _| gathered(c, &PLANAR.window(c), &x["b"], planar_shapes(c)[2]))
        .share(4)
}

fn im2col_3d() -> Definition {
    SOLID
        .op("IM2COL_3D", gathering_types())
        .cells_where(is_gathering_cell)
        .key(Key::one_of("data", &MODERATE_FAMILIES))
        .inputs(&["b"], |c, draw| {
            let w = SOLID.window(c);
            with_kernel(
                c,
                draw,
                w.shape(w.kernel, w.channels, 1),
                "b",
                w.shape(w.signal, w.channels, w.batch),
            )
        })
        .call(|c, g| {
            let w = SOLID.window(c);
            let leading = args![g.input("taps"), g.input("b"), w.channels];
            g.op("ggml_im2col_3d", [leading, w.arguments(), args![c.ty("type")]].concat())
        })
        .reference(|c, x, _| {
            let w = SOLID.window(c);
            let [p0, p1, p2] = w.positions;
            gathered(c, &w, &x["b"], [count(w.kernel) * w.channels, p0, p1, p2 * w.batch])
        })
}

/// The adjoint of gathering: each element of the signal is the sum of all that was taken from it.
fn scattered(w: &Window, rows: &Tensor, shape: Shape) -> Expected {
    let (map, taps) = (w.visitors(), count(w.kernel));
    let mut values = Vec::with_capacity(shape.iter().product());
    for rows in rows.values.chunks(count(w.positions) * w.channels * taps) {
        for channel in 0..w.channels {
            values.extend(map.chunks(taps).map(|visitors| {
                let term = |(tap, position): (usize, &Option<usize>)| {
                    position.map(|position| rows[(position * w.channels + channel) * taps + tap].into())
                };
                Approx::sum(visitors.iter().enumerate().filter_map(term))
            }));
        }
    }
    Expected::within(rows.ty, shape, values)
}

fn im2col_back() -> Definition {
    let types = [Key::cell("type_a", &[Type::F32]), Key::cell("type_kernel", &[Type::F32, Type::F16])];
    planar_or_linear("IM2COL_BACK", types)
        .inputs(&["a"], |c, draw| {
            let [kernel, _, rows] = planar_shapes(c);
            with_kernel(c, draw, kernel, "a", rows)
        })
        .call(|c, g| {
            let signal = Arg::Longs(planar_shapes(c)[1].map(|extent| extent as i64));
            let (leading, w) = (args![g.input("a"), g.input("taps"), signal], PLANAR.window(c));
            g.op("ggml_im2col_back", [leading, w.arguments(), args![c.flag("is_2d")]].concat())
        })
        .reference(|c, x, _| scattered(&PLANAR.window(c), &x["a"], planar_shapes(c)[1]))
}

fn col2im_1d() -> Definition {
    let form = Form { dims: 1, has_dilation: false, has_batch: false, is_transposed: true, ..PLANAR };
    form.op("COL2IM_1D", [Key::cell("type", &FLOATS)])
        .key(Key::one_of("data", &MODERATE_FAMILIES))
        .inputs(&["a"], |c, draw| {
            let shape = [c.size("kernel") * c.size("ic"), c.size("in"), 1, 1];
            Inputs::new("a", draw.tensor(c.ty("type"), shape, c.word("data")))
        })
        .call(|c, g| g.op("ggml_col2im_1d", args![g.input("a"), c.int("stride"), c.int("ic"), c.int("pad")]))
        .reference(move |c, x, _| {
            let w = form.window(c);
            scattered(&w, &x["a"], w.shape(w.signal, w.channels, 1))
        })
}
