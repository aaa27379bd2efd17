//! The maximum or the average of each window, and the gradient of either.

use std::ops::Range;

use ggml_harness_vocabulary::Arg;

use super::total::{Total, data, keep_conclusive, terms};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Shape, Tensor, U, gamma, tabulate};
use crate::op::{Definition, Expected, Inputs, Key, Violation};
use crate::ops::extents::{change, elements, numbers};
use crate::ops::types::FLOATS;

pub fn ops() -> Vec<Definition> {
    vec![pool_1d(), pool_2d(), pool_2d_back()]
}

/// How windows slide along one dimension.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    kernel: usize,
    stride: usize,
    pad: usize,
    /// 1 if the padding is given as `pad` and a half, which adds one more at the far end.
    half: usize,
}

impl Axis {
    fn of(case: &Case, dimension: usize) -> Self {
        let number = |key, absent| {
            case.get(key)
                .and_then(|value| value.ints().get(dimension))
                .map_or(absent, |&number| number as usize)
        };
        Self {
            extent: number("ne", 1),
            kernel: number("kernel", 1),
            stride: number("stride", 1),
            pad: number("pad", 0),
            half: number("half", 0),
        }
    }

    fn padded(self) -> usize {
        self.extent + 2 * self.pad + self.half
    }

    /// ggml says nothing of a window that lies wholly in the padding.
    fn is_valid(self) -> bool {
        self.half <= 1 && self.pad + self.half < self.kernel && self.kernel <= self.padded()
    }

    fn outputs(self) -> usize {
        self.padded().saturating_sub(self.kernel) / self.stride + 1
    }

    /// The part of a window that is inside the input.
    fn window(self, output: usize) -> Range<usize> {
        let start = output * self.stride;
        start.saturating_sub(self.pad)..(start + self.kernel - self.pad).min(self.extent)
    }
}

struct Windows {
    across: Axis,
    down: Axis,
    output: Shape,
}

impl Windows {
    fn of(case: &Case) -> Self {
        let (across, down, [.., n2, n3]) = (Axis::of(case, 0), Axis::of(case, 1), case.shape("ne"));
        Self { across, down, output: [across.outputs(), down.outputs(), n2, n3] }
    }

    /// With its padding.
    fn area(&self) -> usize {
        self.across.kernel * self.down.kernel
    }

    /// The flat positions of the inputs of one output.
    fn positions(&self, [o0, o1, i2, i3]: [usize; 4]) -> impl Iterator<Item = usize> + Clone + use<> {
        let (width, columns) = (self.across.extent, self.across.window(o0));
        let first_row = self.down.extent * (i2 + self.output[2] * i3);
        self.down
            .window(o1)
            .flat_map(move |row| columns.clone().map(move |column| column + width * (first_row + row)))
    }
}

fn pooling(name: &'static str, dimensions: usize) -> Definition {
    let kernel = Key::sizes("kernel", dimensions);
    let keys = [
        Key::cell("type", &FLOATS),
        Key::cell("pool", &["max", "avg"]),
        Key::shape("ne").typically([7, 5, 2, 3]),
        if dimensions == 1 { kernel.typically(3_i64) } else { kernel.typically([4, 3]) },
        Key::ints("stride", dimensions, 1..=4),
        Key::ints("pad", dimensions, 0..=3),
    ];
    let halves = (dimensions == 2).then(|| Key::ints("half", 2, 0..=1).quiet());
    Definition::new(name, keys.into_iter().chain(halves).chain([data()]))
        .cost(|c| {
            let Windows { across, down, output } = Windows::of(c);
            let reads = [across.kernel.min(across.extent), down.kernel.min(down.extent), elements(output), 1];
            elements(c.shape("ne")).max(elements(output)).max(elements(reads) / 4)
        })
        .adjust(move |c| {
            let axes = |c: &Case| [0, 1].map(|dimension| Axis::of(c, dimension));
            let drawn = axes(c);
            change(c, "pad", |d, pad| pad % drawn[d].kernel as i64);
            if dimensions == 2 {
                let fitted = axes(c);
                change(c, "half", |d, half| half * i64::from(fitted[d].pad + 1 < fitted[d].kernel));
            }
            let fitted = axes(c);
            change(c, "kernel", |d, kernel| kernel.min(fitted[d].padded() as i64));
            keep_conclusive(c, numbers(c, "kernel").iter().product::<i64>() as usize);
        })
        .require("`kernel` is wider than `pad`, and fits in the padded input", |c| {
            Axis::of(c, 0).is_valid() && Axis::of(c, 1).is_valid()
        })
}

fn takes_maximum(case: &Case) -> bool {
    case.word("pool") == "max"
}

fn pool_constant(case: &Case) -> &'static str {
    if takes_maximum(case) { "GGML_OP_POOL_MAX" } else { "GGML_OP_POOL_AVG" }
}

fn maximum(a: &Tensor, positions: impl Iterator<Item = usize>) -> f64 {
    positions.map(|position| a.values[position]).fold(f64::NEG_INFINITY, f64::max)
}

/// In every backend, an average in two dimensions counts the padding, and one in one does not.
fn forward(name: &'static str, dimensions: usize) -> Definition {
    pooling(name, dimensions)
        .inputs(&["a"], |c, draw| Inputs::new("a", terms(c, draw, c.ty("type"), c.shape("ne"))))
        .reference(move |c, x, p| {
            let (a, windows, takes_maximum) = (&x["a"], Windows::of(c), takes_maximum(c));
            Expected::each(Type::F32, windows.output, |output| {
                let positions = windows.positions(output);
                if takes_maximum {
                    return Approx::exact(maximum(a, positions));
                }
                let count =
                    if dimensions == 1 { windows.across.window(output[0]).len() } else { windows.area() };
                let terms = positions.map(|position| a.values[position]);
                if p.scales_each_term {
                    let scale = p.divide(1.0, count as f64);
                    return Approx::sum(terms.map(|term| scale * term));
                }
                p.divide(Total::of(terms), count as f64)
            })
        })
        .share(3)
}

fn pool_1d() -> Definition {
    forward("POOL_1D", 1)
        .call(|c, g| {
            g.op(
                "ggml_pool_1d",
                args![g.input("a"), pool_constant(c), c.int("kernel"), c.int("stride"), c.int("pad")],
            )
        })
        .always("pool=avg,ne=[1500,3,2,1],kernel=1500")
        .always("pool=max,ne=[1500,3,2,1],kernel=1500,data=negative")
}

fn arguments_2d(case: &Case) -> Vec<Arg> {
    let [x, y] = [0, 1].map(|dimension| Axis::of(case, dimension));
    let pad = |axis: Axis| axis.pad as f32 + axis.half as f32 / 2.0;
    args![pool_constant(case), x.kernel, y.kernel, x.stride, y.stride, pad(x), pad(y)]
}

fn pool_2d() -> Definition {
    forward("POOL_2D", 2).call(|c, g| g.op("ggml_pool_2d", [args![g.input("a")], arguments_2d(c)].concat()))
}

/// `a` is the input of the forward op, and `grad` is the gradient of its output.
fn pool_2d_back() -> Definition {
    pooling("POOL_2D_BACK", 2)
        .inputs(&["grad", "a"], |c, draw| {
            let family = if c.word("data") == "exact" { "uniform" } else { c.word("data") };
            let grad = terms(c, draw, Type::F32, Windows::of(c).output);
            Inputs::new("grad", grad).with("a", draw.tensor(c.ty("type"), c.shape("ne"), family))
        })
        .call(|c, g| {
            g.op("ggml_pool_2d_back", [args![g.input("grad"), g.input("a")], arguments_2d(c)].concat())
        })
        .reference(|c, x, p| {
            let (windows, grad, a) = (Windows::of(c), &x["grad"], &x["a"]);
            if takes_maximum(c) { to_maxima(&windows, grad, a) } else { spread(&windows, grad, a.shape, p) }
        })
        .share(3)
}

/// A kernel may divide each term or their sum, so each term carries the error of a division.
fn spread(windows: &Windows, grad: &Tensor, shape: Shape, p: &Precision) -> Expected {
    let mut totals = vec![(Total::default(), 0.0); elements(shape)];
    for (positions, &grad) in
        tabulate(grad.shape, |output| windows.positions(output)).into_iter().zip(&grad.values)
    {
        let share = p.divide(grad, windows.area() as f64);
        for position in positions {
            totals[position].0.add(share.value);
            totals[position].1 += share.error;
        }
    }
    let values = totals.into_iter().map(|(total, error)| total.rounding().widened(error));
    Expected::within(Type::F32, shape, values.collect())
}

/// Tied maxima may share a window's gradient in any way, but each plane keeps its total.
fn to_maxima(windows: &Windows, grad: &Tensor, a: &Tensor) -> Expected {
    let mut totals = vec![Some(Total::default()); a.values.len()];
    for (positions, &grad) in
        tabulate(grad.shape, |output| windows.positions(output)).into_iter().zip(&grad.values)
    {
        let largest = maximum(a, positions.clone());
        let maxima = positions.filter(|&position| a.values[position] == largest);
        let is_tie = maxima.clone().nth(1).is_some();
        for position in maxima {
            match &mut totals[position] {
                Some(total) if !is_tie => total.add(grad),
                total => *total = None,
            }
        }
    }
    let (plane, area) = (a.shape[0] * a.shape[1], windows.area());
    // No element gets more terms than a window has positions, and a share of a tie is rounded too.
    let plane_total = |grads: &[f64]| {
        let size: f64 = grads.iter().map(|grad| grad.abs()).sum();
        Approx::new(grads.iter().sum(), gamma(area.min(grads.len()) as f64 + 2.0, U) * size)
    };
    let plane_totals: Vec<Approx> =
        grad.values.chunks(grad.shape[0] * grad.shape[1]).map(plane_total).collect();
    let values = totals.into_iter().map(|total| total.map_or(Approx::ANY, Total::bound)).collect();
    Expected::within(Type::F32, a.shape, values).and(move |got| {
        for (number, (got, want)) in got.values.chunks(plane).zip(&plane_totals).enumerate() {
            let keeps_total = (got.iter().sum::<f64>() - want.value).abs() <= want.error;
            if !keeps_total {
                return Err(Violation {
                    index: number * plane,
                    want: format!("a plane that sums to {}", want.value),
                });
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use crate::ops::worked::{accepts, counting, dot, evaluate, expected, scattered};

    #[test]
    fn worked_values() {
        let of = |case| evaluate(case, &[("a", &[-1., -5., -3., -7.])]);
        assert_eq!(of("POOL_1D(pool=max,ne=[4,1,1,1],kernel=2,stride=2,pad=1)"), [-1., -3., -7.]);
        assert_eq!(of("POOL_1D(pool=avg,ne=[4,1,1,1],kernel=2,stride=2,pad=1)"), [-1., -4., -7.]);
        assert_eq!(of("POOL_2D(pool=avg,ne=[2,2,1,1],kernel=[2,2],pad=[1,0])"), [-1., -4., -3.]);
        assert_eq!(of("POOL_2D(pool=max,ne=[2,2,1,1],kernel=[2,2],half=[1,1])"), [-1., -5., -3., -7.]);
    }

    #[test]
    fn the_backward_op_is_the_adjoint_of_the_forward_op() {
        let x: Vec<f64> = counting(60).iter().map(|x| x * 37.0 % 61.0).collect();
        for pool in ["max", "avg"] {
            let keys = format!("(pool={pool},ne=[6,5,2,1],kernel=[4,2],stride=[1,2],pad=[2,1])");
            let forward = evaluate(&format!("POOL_2D{keys}"), &[("a", &x)]);
            let y = scattered(forward.len());
            let backward = evaluate(&format!("POOL_2D_BACK{keys}"), &[("grad", &y), ("a", &x)]);
            assert_eq!(dot(&forward, &y), dot(&x, &backward), "{pool}");
        }
    }

    #[test]
    fn either_tied_maximum_may_take_the_gradient_but_not_both() {
        let back =
            expected("POOL_2D_BACK(ne=[3,1,1,1],kernel=[3,1])", &[("grad", &[4.]), ("a", &[7., 1., 7.])]);
        assert!(accepts(&back, &[4., 0., 0.]) && accepts(&back, &[0., 0., 4.]));
        assert!(!accepts(&back, &[4., 0., 4.]) && !accepts(&back, &[0., 4., 0.]));
    }
}
