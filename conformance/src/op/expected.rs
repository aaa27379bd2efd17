//! What a reference returns: not one answer, but all that are acceptable.

use crate::formats::Type;
use crate::numbers::{Approx, Shape, Tensor};

/// Why a check rejects an output.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// The flat index of the element to show.
    pub index: usize,
    pub want: String,
}

type Check = Box<dyn Fn(&Tensor) -> Result<(), Violation>>;

pub struct Expected {
    pub ty: Type,
    pub shape: Shape,
    /// Each element before it is rounded to `ty`. Empty if only checks judge the output.
    pub values: Vec<Approx>,
    pub(crate) checks: Vec<Check>,
    pub(crate) next: Option<Box<Expected>>,
}

impl Expected {
    /// The judge adds the rounding to `ty`, so an error of zero asks for the nearest value.
    pub fn within(ty: Type, shape: Shape, values: Vec<Approx>) -> Self {
        assert_eq!(values.len(), shape.iter().product::<usize>(), "one value for each element of {shape:?}");
        Self { ty, shape, values, checks: Vec::new(), next: None }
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
        Self { ty, shape, values: Vec::new(), checks: vec![Box::new(check)], next: None }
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

    /// Accepts anything for an element of an f16 output that may round to infinity.
    pub(crate) fn except_f16_overflows(mut self) -> Self {
        if self.ty == Type::F16 {
            self.values
                .iter_mut()
                .filter(|value| value.most() >= 65520.0)
                .for_each(|value| *value = Approx::ANY);
        }
        self
    }

    pub(crate) fn outputs(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |expected| expected.next.as_deref())
    }
}
