//! What a reference returns: not one answer, but all that are acceptable.

use std::rc::Rc;

use crate::defect::Imitation;
use crate::formats::Type;
use crate::numbers::{Approx, Shape, Tensor};

/// Why a check rejects an output.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// The flat index of the element to show.
    pub index: usize,
    pub want: String,
}

/// What the indices of each row must pick, for a program that checks them without the judge.
pub(crate) struct Ranking {
    /// The rows that are ranked, each of this length.
    pub scores: Vec<f64>,
    pub length: usize,
    /// Each row's scores, of which the first `count` are the right picks in order.
    pub sorted: Vec<f64>,
    pub count: usize,
    /// If not, the picks may come in any order, and `sorted` descends.
    pub is_ordered: bool,
}

type Check = Box<dyn Fn(&Tensor) -> Result<(), Violation>>;

pub struct Expected {
    pub ty: Type,
    pub shape: Shape,
    /// Each element before it is rounded to `ty`. Empty if only checks judge the output.
    pub values: Vec<Approx>,
    pub(crate) checks: Vec<Check>,
    pub(crate) ranking: Option<Rc<Ranking>>,
    pub(crate) next: Option<Box<Expected>>,
}

impl Expected {
    /// The judge adds the rounding to `ty`, so an error of zero asks for the nearest value.
    pub fn within(ty: Type, shape: Shape, values: Vec<Approx>) -> Self {
        assert_eq!(values.len(), shape.iter().product::<usize>(), "one value for each element of {shape:?}");
        Self { ty, shape, values, checks: Vec::new(), ranking: None, next: None }
    }

    /// Each element from its index.
    pub fn each(ty: Type, shape: Shape, element: impl FnMut([usize; 4]) -> Approx) -> Self {
        Self::within(ty, shape, crate::numbers::tabulate(shape, element))
    }

    /// For an op with several right answers, or an output that is too large to compute.
    pub fn such_that(
        ty: Type,
        shape: Shape,
        check: impl Fn(&Tensor) -> Result<(), Violation> + 'static,
    ) -> Self {
        Self { ty, shape, values: Vec::new(), checks: vec![Box::new(check)], ranking: None, next: None }
    }

    /// A further condition on the output as a whole.
    pub fn and(mut self, check: impl Fn(&Tensor) -> Result<(), Violation> + 'static) -> Self {
        self.checks.push(Box::new(check));
        self
    }

    /// What is expected of the next [`Graph::also_output`](super::Graph::also_output).
    pub fn then(mut self, further: Self) -> Self {
        self.next = Some(Box::new(match self.next.take() {
            Some(next) => next.then(further),
            None => further,
        }));
        self
    }

    /// Imitates a defect in storing a type. Any op can have one, so no single reference knows of it.
    pub(crate) fn imitating(mut self, imitation: Imitation) -> Self {
        match (imitation, self.ty) {
            (Imitation::F16Overflow, Type::F16) => {
                let overflowing = self.values.iter_mut().filter(|value| value.most() >= 65520.0);
                overflowing.for_each(|value| *value = Approx::ANY);
            }
            // A group's scale is its peak over 6, and from 248 it rounds into E4M3's top binade.
            (Imitation::Nvfp4TopScales, Type::NVFP4) => {
                let is_struck = |group: &&mut [Approx]| group.iter().any(|x| x.value.abs() >= 6.0 * 247.99);
                self.values.chunks_mut(16).filter(is_struck).for_each(|group| group.fill(Approx::ANY));
            }
            _ => {}
        }
        self
    }

    /// Real operands may be infinite, which leaves a bound undefined. Only the node's own output is read, and
    /// its memory held no poison by which to tell what was left unwritten.
    pub(crate) fn for_real_operands(mut self, op: &str) -> Self {
        for it in self.values.iter_mut().filter(|it| !it.value.is_finite() || it.error.is_nan()) {
            // A pool starts from the least finite number, which hides a key as well as minus infinity does.
            *it = if it.value.is_infinite() && !op.starts_with("POOL") {
                Approx::exact(it.value)
            } else {
                Approx::ANY
            };
        }
        self.checks.retain(|_| op != "GATED_DELTA_NET");
        Self { next: None, ..self }
    }

    pub(crate) fn outputs(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |expected| expected.next.as_deref())
    }
}
