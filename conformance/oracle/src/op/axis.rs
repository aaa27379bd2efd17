//! An extent along which an op computes each part on its own, so that the data may repeat along it.

use crate::case::Case;

#[derive(Clone)]
pub struct Axis {
    pub(crate) key: &'static str,
    pub(crate) component: usize,
    /// Its dimension in the outputs, and in each operand that `operands` leaves out.
    usual: Option<usize>,
    operands: Vec<(&'static str, Option<usize>)>,
    /// The operand whose values are places along it.
    pub(crate) chooser: Option<&'static str>,
    pub(crate) applies: Condition,
}

type Condition = std::sync::Arc<dyn Fn(&Case) -> bool + Send + Sync>;

impl Axis {
    /// A tensor's extent in `dimension` is 1, or a multiple of the key's number.
    pub fn new(key: &'static str, component: usize, dimension: impl Into<Option<usize>>) -> Self {
        let applies = std::sync::Arc::new(|_: &Case| true);
        Self { key, component, usual: dimension.into(), operands: Vec::new(), chooser: None, applies }
    }

    /// The rows, planes and volumes of the key `ne`.
    pub fn of_rows() -> [Self; 3] {
        [1, 2, 3].map(|dimension| Self::new("ne", dimension, dimension))
    }

    /// These operands have it in another dimension.
    pub fn at(mut self, dimension: impl Into<Option<usize>>, operands: &[&'static str]) -> Self {
        let dimension = dimension.into();
        self.operands.extend(operands.iter().map(|operand| (*operand, dimension)));
        self
    }

    /// These operands do not have it.
    pub fn not_in(self, operands: &[&'static str]) -> Self {
        self.at(None, operands)
    }

    pub fn chosen_by(self, operand: &'static str) -> Self {
        Self { chooser: Some(operand), ..self.not_in(&[operand]) }
    }

    pub fn only_if(self, applies: impl Fn(&Case) -> bool + Send + Sync + 'static) -> Self {
        Self { applies: std::sync::Arc::new(applies), ..self }
    }

    /// An output has no name.
    pub(crate) fn dimension(&self, operand: Option<&str>) -> Option<usize> {
        let listed = self.operands.iter().find(|(name, _)| Some(*name) == operand);
        listed.map_or(self.usual, |(_, dimension)| *dimension)
    }
}

/// What each value of an axis's chooser takes while it is drawn for the whole case.
pub const ID_BYTES: usize = 32;

/// What a case asks of the device, however cheap it is to judge.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub input_bytes: f64,
    pub output_bytes: f64,
    /// The multiplications in its sums.
    pub products: f64,
    /// No kernel that works in tiles takes it, so each product costs several times more.
    pub is_row_by_row: bool,
}

impl Load {
    /// Each figure from its factors.
    pub fn of<const I: usize, const O: usize, const P: usize>(
        input_bytes: [usize; I],
        output_bytes: [usize; O],
        products: [usize; P],
    ) -> Self {
        let [input_bytes, output_bytes, products] = [&input_bytes[..], &output_bytes, &products]
            .map(|factors| factors.iter().map(|factor| *factor as f64).product());
        Self { input_bytes, output_bytes, products, is_row_by_row: false }
    }
}
