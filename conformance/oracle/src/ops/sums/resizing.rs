//! Resizing. The mode applies to the first two dimensions, and the others take the nearest plane.
//!
//! A kernel finds a pixel's place in the source in f32. The error of that place moves each weight
//! by at most the filter's slope, and may move a nearest pixel across a boundary that it lies on.

use ggml_harness_vocabulary::Arg;

use crate::args;
use crate::case::Case;
use crate::defect::Imitation;
use crate::numbers::{Approx, Precision, Shape, TINY, Tensor, U, gamma, tabulate, times};
use crate::op::{Definition, Expected, Inputs, Key, Violation};
use crate::ops::extents::elements;
use crate::ops::types::FLOATS;

const MODES: [&str; 3] = ["nearest", "bilinear", "bicubic"];
const ALIGN_CORNERS: usize = 1 << 8;
const ANTIALIAS: usize = 1 << 9;

pub fn ops() -> Vec<Definition> {
    vec![interpolate(), upscale()]
}

fn resizing(
    name: &'static str,
    keys: impl IntoIterator<Item = Key>,
    target: fn(&Case) -> Shape,
) -> Definition {
    let first = [Key::cell("type", &FLOATS), Key::cell("mode", &MODES), Key::shape("ne")];
    Definition::new(name, first.into_iter().chain(keys))
        .key(Key::one_of("data", &["uniform", "uniform", "positive", "negative", "ties", "large"]))
        .cost(move |c| {
            let (from, to) = (c.shape("ne"), target(c));
            elements(from).max(elements([from[0].max(to[0]), from[1].max(to[1]), to[2], to[3]]))
        })
        .inputs(&["a"], |c, draw| Inputs::new("a", draw.tensor(c.ty("type"), c.shape("ne"), c.word("data"))))
        .reference(move |c, x, p| resized(c, &x["a"], target(c), p))
}

fn interpolate() -> Definition {
    let keys = [
        Key::cell("align_corners", &[false, true]).quiet(),
        Key::cell("antialias", &[false, true]).quiet(),
        Key::shape("to").typically([11, 2, 3, 3]),
    ];
    resizing("UPSCALE", keys, |c| c.shape("to"))
        .cells_where(|c| !c.flag("antialias") || c.word("mode") == "bilinear")
        .call(|c, g| {
            let [n0, n1, n2, n3] = c.shape("to");
            let flags = c.size("align_corners") * ALIGN_CORNERS + c.size("antialias") * ANTIALIAS;
            g.op("ggml_interpolate", args![g.input("a"), n0, n1, n2, n3, mode_number(c) + flags])
        })
        .share(6)
}

fn upscale() -> Definition {
    let target = |c: &Case| times(c.shape("ne"), [c.size("factor"), c.size("factor"), 1, 1]);
    resizing("ggml_upscale", [Key::int("factor", 2..=8)], target)
        .call(|c, g| {
            g.op("ggml_upscale", args![g.input("a"), c.int("factor"), Arg::added(mode_number(c), 0)])
        })
        .share(1)
}

fn mode_number(case: &Case) -> usize {
    MODES.iter().position(|&mode| mode == case.word("mode")).expect("the key holds a listed mode")
}

/// One dimension, on which `steps` pixels of the output span `span` pixels of the source.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    span: usize,
    steps: usize,
    /// Where in its own cell a pixel lies.
    centre: f64,
}

/// A source pixel and its weight.
type Tap = (usize, Approx);

impl Axis {
    fn new(from: usize, to: usize, aligns_corners: bool) -> Self {
        let ends = usize::from(aligns_corners && from > 1 && to > 1);
        Self {
            extent: from,
            span: from - ends,
            steps: to - ends,
            centre: if aligns_corners { 0.0 } else { 0.5 },
        }
    }

    /// `position` in units of the source, through a scale that is itself rounded.
    fn scaled(self, position: f64, p: &Precision) -> Approx {
        p.divide(position, p.divide(self.steps as f64, self.span as f64))
    }

    /// The pixels that may be taken, the right one first. A whole factor leaves no choice.
    fn nearest(self, output: usize, p: &Precision) -> Vec<usize> {
        let right = output * self.span / self.steps;
        let mut choices = vec![right];
        if !self.steps.is_multiple_of(self.span) {
            let place = self.scaled(output as f64, p);
            let ends =
                [-place.error, place.error].map(|off| ((place.value + off) as usize).min(self.extent - 1));
            choices.extend(ends.into_iter().filter(|&end| end != right));
        }
        choices
    }

    /// `weight` of the distance to each pixel within `reach`, including those past an edge.
    fn around(
        self,
        output: usize,
        reach: f64,
        p: &Precision,
        weight: impl Fn(Approx) -> Approx,
    ) -> Vec<(i64, Approx)> {
        let place = self.scaled(output as f64 + self.centre, p) - self.centre;
        // The subtraction from a pixel's position is rounded at the size of either.
        let error = place.error + U * (place.most() + 2.0 * reach);
        let pixels =
            (place.value - reach - error).ceil() as i64..=(place.value + reach + error).floor() as i64;
        pixels.map(|pixel| (pixel, weight(Approx::new((pixel as f64 - place.value).abs(), error)))).collect()
    }

    /// Pixels past an edge repeat the edge.
    fn clamped(self, taps: Vec<(i64, Approx)>) -> Vec<Tap> {
        taps.into_iter()
            .map(|(pixel, weight)| (pixel.clamp(0, self.extent as i64 - 1) as usize, weight))
            .collect()
    }

    /// A triangle as wide as a step of the output, cut at the edges and scaled to sum to 1.
    fn antialiased(self, output: usize, p: &Precision) -> Vec<Tap> {
        let reach = self.scaled(1.0, p).clamp(1.0, f64::INFINITY);
        let mut taps = self.around(output, reach.most(), p, |distance| triangle(p.divide(distance, reach)));
        taps.retain(|(pixel, _)| (0..self.extent as i64).contains(pixel));
        let normalised = |end: f64| -> Vec<Tap> {
            let is_taken = |pixel: i64| (pixel + 1) as f64 <= end;
            let total = Approx::sum(taps.iter().filter(|tap| is_taken(tap.0)).map(|(_, weight)| *weight));
            let share = |pixel, weight| match is_taken(pixel) {
                false => Approx::exact(0.0),
                // All that is left of the filter may be one weight of almost nothing.
                true if end.is_finite() && total.value <= 2.0 * total.error => Approx::new(0.5, 0.5),
                true => p.divide(weight, total),
            };
            taps.iter().map(|&(pixel, weight)| (pixel as usize, share(pixel, weight))).collect()
        };
        if !p.imitates(Imitation::ShortFilter) {
            return normalised(f64::INFINITY);
        }
        // A pixel that the triangle's end cuts is left out. Rounding decides which, if the axis is scaled.
        let end = self.scaled(output as f64, p) + reach;
        let doubt = if self.steps == self.span { 0.0 } else { end.error };
        let either = |((pixel, a), (_, b)): (Tap, Tap)| {
            (
                pixel,
                Approx::new(
                    a.value.midpoint(b.value),
                    (a.value - b.value).abs() / 2.0 + a.error.max(b.error),
                ),
            )
        };
        normalised(end.value - doubt).into_iter().zip(normalised(end.value + doubt)).map(either).collect()
    }
}

fn triangle(distance: Approx) -> Approx {
    Approx::new((1.0 - distance.value).max(0.0), distance.error + 2.0 * U)
}

/// Keys' cubic convolution kernel with a = -3/4, in factored form.
fn cubic(distance: Approx) -> Approx {
    const STEEPEST: f64 = 1.35;
    // By Horner's rule at a distance near 2, the roundings are of about 1.5, 2.25, 4.5, 1.5 and 3,
    // and later steps multiply them by 4, 4, 2, 2 and 1.
    const EVALUATION: f64 = 32.0 * U;
    let d = distance.value;
    let value = match d {
        ..1.0 => (d - 1.0) * (1.25 * d * d - d - 1.0),
        1.0..2.0 => -0.75 * (d - 1.0) * (d - 2.0) * (d - 2.0),
        _ => 0.0,
    };
    Approx::new(value, STEEPEST * distance.error + EVALUATION)
}

/// The weighted sum over one plane. A kernel may sum the products of the weights as well.
fn filtered(a: &Tensor, across: &[Tap], down: &[Tap], [i2, i3]: [usize; 2]) -> Approx {
    let (mut value, mut least_size, mut most_size) = (0.0, 0.0, 0.0);
    for &(row, row_weight) in down {
        let row = a.row(row, i2, i3);
        for &(column, weight) in across {
            let term = row[column] * weight.value * row_weight.value;
            value += term;
            least_size += term.abs();
            most_size += row[column].abs() * weight.most() * row_weight.most();
        }
    }
    let roundings = 2.0 * (across.len() * down.len()) as f64 + 4.0;
    Approx::new(value, most_size - least_size + gamma(roundings, U) * most_size + TINY)
}

fn resized(case: &Case, a: &Tensor, to: Shape, p: &Precision) -> Expected {
    let is_set = |flag| case.get(flag).is_some() && case.flag(flag);
    let axis = |d: usize| Axis::new(a.shape[d], to[d], d < 2 && is_set("align_corners"));
    let (mode, antialias) = (case.word("mode"), is_set("antialias"));
    let nearest = [0, 1, 2, 3].map(|d| {
        let (axis, outputs) = (axis(d), if d < 2 && mode != "nearest" { 0 } else { to[d] });
        (0..outputs).map(|output| axis.nearest(output, p)).collect::<Vec<_>>()
    });
    let taps = [0, 1].map(|d| {
        let (axis, outputs) = (axis(d), if mode == "nearest" { 0 } else { to[d] });
        let of = |output| match mode {
            "bicubic" => axis.clamped(axis.around(output, 2.0, p, cubic)),
            _ if antialias => axis.antialiased(output, p),
            _ => axis.clamped(axis.around(output, 1.0, p, triangle)),
        };
        (0..outputs).map(of).collect::<Vec<_>>()
    });

    let mut choices = Vec::new();
    any_of(a, to, |[o0, o1, o2, o3]| {
        choices.clear();
        for (&i2, &i3) in pairs(&nearest[2][o2], &nearest[3][o3]) {
            if mode == "nearest" {
                let pixels = pairs(&nearest[0][o0], &nearest[1][o1]);
                choices.extend(pixels.map(|(&i0, &i1)| Approx::exact(a.at([i0, i1, i2, i3]))));
            } else {
                choices.push(filtered(a, &taps[0][o0], &taps[1][o1], [i2, i3]));
            }
        }
        if let [only] = choices[..] { Ok(only) } else { Err(choices.clone()) }
    })
}

fn pairs<'a>(first: &'a [usize], second: &'a [usize]) -> impl Iterator<Item = (&'a usize, &'a usize)> {
    first.iter().flat_map(move |first| second.iter().map(move |second| (first, second)))
}

/// `element` gives one answer, or several of which the first is the best.
fn any_of(
    a: &Tensor,
    shape: Shape,
    element: impl FnMut([usize; 4]) -> Result<Approx, Vec<Approx>>,
) -> Expected {
    let (mut values, mut open) = (Vec::new(), Vec::new());
    for (index, answers) in tabulate(shape, element).into_iter().enumerate() {
        values.push(answers.unwrap_or_else(|choices| {
            open.push((index, choices));
            Approx::ANY
        }));
    }
    Expected::within(a.ty, shape, values).and(move |got| {
        let is_met = |index: usize, choice: &Approx| (got.values[index] - choice.value).abs() <= choice.error;
        match open.iter().find(|(index, choices)| !choices.iter().any(|choice| is_met(*index, choice))) {
            Some((index, choices)) => {
                Err(Violation { index: *index, want: (choices[0].value as f32).to_string() })
            }
            None => Ok(()),
        }
    })
}

#[cfg(test)]
mod tests {
    use crate::ops::worked::{accepts, counting, expected};

    fn gives(keys: &str, a: &[f64], output: &[f64]) -> bool {
        let case = format!("UPSCALE({keys},ne=[{},1,1,1],to=[{},1,1,1])", a.len(), output.len());
        accepts(&expected(&case, &[("a", a)]), output)
    }

    #[test]
    fn worked_values() {
        assert!(gives("mode=nearest", &[1., 2.], &[1., 1., 1., 2., 2.]));
        assert!(gives("mode=bilinear", &[0., 4.], &[0., 1., 3., 4.]));
        assert!(gives("mode=bilinear,align_corners=1", &[0., 4.], &[0., 1., 2., 3., 4.]));
        assert!(gives("mode=bilinear", &[0., 7., 14., 21.], &[3.5, 17.5]));
        // Weights of 3, 3 and 1, the fourth being past the edge.
        assert!(gives("mode=bilinear,antialias=1", &[0., 7., 14., 21.], &[5., 16.]));
        assert!(gives("mode=bicubic", &[0., 256.], &[-27., 58., 198., 283.]));
        assert!(!gives("mode=bicubic", &[0., 256.], &[-27., 58.01, 198., 283.]));
    }

    #[test]
    fn every_mode_keeps_a_constant_and_an_image_of_the_same_size() {
        for mode in ["mode=nearest", "mode=bilinear", "mode=bilinear,antialias=1", "mode=bicubic"] {
            for align in 0..2 {
                let keys = format!("{mode},align_corners={align}");
                assert!(gives(&keys, &[3.; 7], &[3.; 17]) && gives(&keys, &[3.; 17], &[3.; 4]), "{keys}");
                assert!(gives(&keys, &counting(9), &counting(9)), "{keys}");
            }
        }
    }

    #[test]
    fn only_a_pixel_on_a_rounded_boundary_has_a_choice() {
        let of = |output: &[f64]| gives("mode=nearest", &counting(6), output);
        assert!(of(&[1., 2., 4., 5.]) && of(&[1., 2., 3., 5.]));
        assert!(!of(&[1., 2., 5., 5.]) && !of(&[1., 3., 4., 5.]));
        assert!(!gives("mode=nearest", &[1., 2.], &[1., 1., 1., 1., 2., 2.]));
    }
}
