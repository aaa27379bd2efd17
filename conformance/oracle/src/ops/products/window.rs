//! A kernel sliding over a signal of up to three dimensions, which every convolution is made of.

use ggml_harness_vocabulary::Arg;

use super::steering::{Dice, cut_back};
use crate::case::{Case, Value};
use crate::numbers::{Shape, tabulate};
use crate::op::{Definition, Key};

/// How an op's keys describe its window.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub dims: usize,
    pub stride: Stride,
    pub padding: Padding,
    pub has_dilation: bool,
    pub has_batch: bool,
    /// The op has a key `oc`, for its output's channels.
    pub mixes_channels: bool,
    /// The key `in` counts the window's positions, and the signal is the output.
    pub is_transposed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stride {
    Each,
    Shared,
    One,
    Kernel,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Padding {
    Each,
    None,
    HalfKernel,
}

pub(super) struct Window {
    pub dims: usize,
    pub signal: [usize; 3],
    pub kernel: [usize; 3],
    pub positions: [usize; 3],
    pub stride: [usize; 3],
    pub padding: [usize; 3],
    dilation: [usize; 3],
    pub channels: usize,
    pub out_channels: usize,
    pub batch: usize,
}

fn numbers(values: &[usize]) -> Value {
    match values {
        [value] => (*value).into(),
        _ => Value::Ints(values.iter().map(|&value| value as i64).collect()),
    }
}

/// A key's numbers, with `rest` for any that it or the op lacks.
fn triple(case: &Case, key: &str, rest: usize) -> [usize; 3] {
    let given = case.get(key).map_or(&[][..], Value::ints);
    std::array::from_fn(|d| given.get(d).map_or(rest, |&number| number as usize))
}

impl Form {
    pub const fn general(dims: usize) -> Self {
        Self {
            dims,
            stride: Stride::Each,
            padding: Padding::Each,
            has_dilation: true,
            has_batch: true,
            mixes_channels: true,
            is_transposed: false,
        }
    }

    /// A definition with this form's keys after `cells`, and its sizes in hand.
    pub fn op(self, name: &'static str, cells: impl IntoIterator<Item = Key>) -> Definition {
        let dims = self.dims;
        let typical = |values: [usize; 3]| numbers(&values[..dims]);
        let keys = [
            Some(Key::sizes("in", dims).typically(typical([8, 6, 5]))),
            Some(Key::size("ic").typically(3_i64)),
            self.mixes_channels.then(|| Key::size("oc").typically(4_i64)),
            Some(Key::sizes("kernel", dims).at_most([300, 33, 9][dims - 1]).typically(typical([3, 2, 2]))),
            self.has_batch.then(|| Key::size("batch").typically(2_i64)),
            (self.stride == Stride::Each).then(|| Key::ints("stride", dims, 1..=4)),
            (self.stride == Stride::Shared).then(|| Key::int("stride", 1..=4)),
            (self.padding == Padding::Each).then(|| Key::ints("pad", dims, 0..=4)),
            self.has_dilation.then(|| Key::ints("dilation", dims, 1..=3)),
        ];
        Definition::new(name, cells.into_iter().chain(keys.into_iter().flatten()))
            .require("the padded signal holds the dilated kernel", move |c| self.window(c).fits())
            .adjust(move |c| self.adjust(c))
            .cost(move |c| self.window(c).cost(self))
    }

    pub fn window(self, case: &Case) -> Window {
        let (given, kernel, dilation) =
            (triple(case, "in", 1), triple(case, "kernel", 1), triple(case, "dilation", 1));
        let stride = match self.stride {
            Stride::Kernel => kernel,
            Stride::Shared => [case.size("stride"); 3],
            Stride::Each | Stride::One => triple(case, "stride", 1),
        };
        let padding =
            if self.padding == Padding::HalfKernel { kernel.map(|k| k / 2) } else { triple(case, "pad", 0) };
        let span = |d: usize| dilation[d] * (kernel[d] - 1) + 1;
        let (signal, positions) = if self.is_transposed {
            let length = |d: usize| ((given[d] - 1) * stride[d] + span(d)).saturating_sub(2 * padding[d]);
            (std::array::from_fn(length), given)
        } else {
            let count =
                |d: usize| (given[d] + 2 * padding[d] + stride[d]).saturating_sub(span(d)) / stride[d];
            (given, std::array::from_fn(count))
        };
        let channels = case.size("ic");
        let (out_channels, batch) = (triple(case, "oc", channels)[0], triple(case, "batch", 1)[0]);
        let dims = self.dims;
        Window { dims, signal, kernel, positions, stride, padding, dilation, channels, out_channels, batch }
    }

    pub fn adjust(self, case: &mut Case) {
        let dice = &mut Dice::of(case);
        let set = |case: &mut Case, key: &str, values: [usize; 3]| {
            if let Some(count) = case.get(key).map(|value| value.ints().len()) {
                case.set(key, numbers(&values[..count]));
            }
        };
        let mut is_changed = false;
        // The windows of real models, which have kernels of their own.
        if dice.one_in(5) {
            let size = [1, 3, 3, 4][dice.within(0, 3)];
            set(case, "kernel", [size; 3]);
            set(case, "stride", [dice.within(1, 2); 3]);
            set(case, "pad", [size / 2; 3]);
            set(case, "dilation", [1; 3]);
            is_changed = true;
        }
        if dice.one_in(4) {
            set(case, "ic", [if dice.one_in(6) { 128 } else { dice.tiled(4, 40) }; 3]);
            set(case, "oc", [dice.tiled(1, 20); 3]);
            is_changed = true;
        }
        if is_changed {
            cut_back(case, &[&["in", "batch"]]);
        }
        let window = self.window(case);
        if window.fits() {
            return;
        }
        let (mut given, mut dilation) = (triple(case, "in", 1), window.dilation);
        for d in (0..3).filter(|&d| window.signal[d].min(window.positions[d]) == 0) {
            if window.kernel[d] > 4 {
                dilation[d] = 1;
            }
            let (span, padding) = (dilation[d] * (window.kernel[d] - 1), 2 * window.padding[d]);
            given[d] += if self.is_transposed { padding } else { span.saturating_sub(padding) };
        }
        set(case, "in", given);
        set(case, "dilation", dilation);
        cut_back(case, &[&["batch", "oc", "ic"]]);
    }
}

pub(super) fn count(extents: [usize; 3]) -> usize {
    extents.iter().product()
}

impl Window {
    fn fits(&self) -> bool {
        !self.signal.contains(&0) && !self.positions.contains(&0)
    }

    /// In floats, since a typed padding or stride can take it past any integer.
    fn cost(&self, form: Form) -> usize {
        let [signal, taps, positions] = [self.signal, self.kernel, self.positions]
            .map(|extents| extents.iter().map(|&n| n.max(1) as f64).product::<f64>());
        let [channels, out_channels, batch] =
            [self.channels, self.out_channels, self.batch].map(|n| n as f64);
        let places = if form.is_transposed { signal } else { positions };
        let mixing = if form.mixes_channels { out_channels } else { 1.0 };
        let patches = places * taps * channels * batch * (0.3 + mixing / 128.0);
        let operands =
            (signal + positions + 8.0) * channels.max(out_channels) * batch + taps * channels * mixing;
        (patches + operands / 3.0) as usize
    }

    /// The dimensions of a window come first, and two more follow them as far as four allow.
    pub fn shape(&self, [n0, n1, n2]: [usize; 3], inner: usize, outer: usize) -> Shape {
        match self.dims {
            1 => [n0, inner, outer, 1],
            2 => [n0, n1, inner, outer],
            _ => [n0, n1, n2, inner * outer],
        }
    }

    /// Each stride, then each padding, then each dilation, as ggml's constructors take them.
    pub fn arguments(&self) -> Vec<Arg> {
        let all = [&self.stride, &self.padding, &self.dilation].map(|each| &each[..self.dims]);
        all.concat().into_iter().map(Arg::from).collect()
    }

    /// For each position and each tap, the element of the signal under it, unless that is padding.
    pub fn sources(&self) -> Vec<Option<usize>> {
        self.map(self.positions, self.signal, |d, position, tap| {
            (position * self.stride[d] + tap * self.dilation[d]).checked_sub(self.padding[d])
        })
    }

    /// For each element of the signal and each tap, the position that puts the tap there, if any does.
    pub fn visitors(&self) -> Vec<Option<usize>> {
        self.map(self.signal, self.positions, |d, element, tap| {
            let start = (element + self.padding[d]).checked_sub(tap * self.dilation[d])?;
            start.is_multiple_of(self.stride[d]).then(|| start / self.stride[d])
        })
    }

    fn map(
        &self,
        from: [usize; 3],
        to: [usize; 3],
        along: impl Fn(usize, usize, usize) -> Option<usize>,
    ) -> Vec<Option<usize>> {
        let every = |[n0, n1, n2]: [usize; 3]| tabulate([n0, n1, n2, 1], |index| index);
        let taps = every(self.kernel);
        let target = |place: [usize; 4], tap: &[usize; 4]| {
            (0..3).rev().try_fold(0, |flat, d| {
                along(d, place[d], tap[d]).filter(|&index| index < to[d]).map(|index| flat * to[d] + index)
            })
        };
        every(from).into_iter().flat_map(|place| taps.iter().map(move |tap| target(place, tap))).collect()
    }
}

/// One row for each place in `map`: what each tap meets in each of `planes`, or zero.
pub(super) fn patches(map: &[Option<usize>], taps: usize, planes: &[f64], plane_len: usize) -> Vec<f64> {
    let mut rows = Vec::with_capacity(map.len() * (planes.len() / plane_len));
    for place in map.chunks(taps) {
        for plane in planes.chunks(plane_len) {
            rows.extend(place.iter().map(|index| index.map_or(0.0, |index| plane[index])));
        }
    }
    rows
}
