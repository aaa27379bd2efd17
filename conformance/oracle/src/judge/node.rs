//! A node: an op with its keys and its operands' values, and what the reference accepts for it.

use std::cell::RefCell;
use std::rc::Rc;

use crate::case::Case;
use crate::defect::Imitation;
use crate::formats::Type;
use crate::numbers::{Precision, TINY, Tensor};
use crate::op::{Computation, Expected, Inputs};
use crate::ops::products;

/// Random nudges partly cancel in an op that mixes elements. In any other, a factor of 1 is exact.
const MARGIN: f64 = 2.0;
/// Up to this, a row's sum of squares stays within f32.
const LARGEST: f64 = 1e15;

/// An operand as the backend had it. One that was not read is the reference's value, with `nudged`
/// copies that lie at the ends of its bound.
pub(crate) struct Operand {
    pub tensor: Tensor,
    pub nudged: Vec<Tensor>,
}

impl Operand {
    /// A kernel may read an earlier node's denormals as zeros, and a norm then magnifies the difference.
    fn allow_flushing(&mut self) {
        let (Tensor { ty, shape, values, .. }, is_denormal) =
            (&self.tensor, |x: f64| x != 0.0 && x.abs() < TINY);
        if *ty == Type::F32 && self.nudged.is_empty() && values.iter().copied().any(is_denormal) {
            let flushed: Vec<f64> = values.iter().map(|&x| if is_denormal(x) { 0.0 } else { x }).collect();
            self.nudged.push(Tensor::from_values(*ty, *shape, &flushed));
        }
    }
}

/// A program hides a key with minus infinity, or with the least number that it has.
pub(crate) fn is_mask(value: f64) -> bool {
    value <= f64::from(f32::MIN) / 2.0
}

type Variation = (*const Precision, Option<Imitation>);

pub(crate) struct Node {
    pub case: Case,
    pub computation: &'static Computation,
    /// Those of the case's tile, as is the reference.
    pub inputs: Inputs,
    /// For each operand that was not read, the inputs with that one nudged.
    nudged: Vec<Vec<Inputs>>,
    /// Subjects of one precision profile share a reference.
    references: RefCell<Vec<(Variation, Rc<Expected>)>>,
    /// Its operands are a real program's.
    pub is_traced: bool,
    /// The node that the backend computed, if this is a piece of it.
    whole: Option<Case>,
}

impl Node {
    pub fn new(case: Case, computation: &'static Computation, inputs: Inputs) -> Self {
        Self {
            case,
            computation,
            inputs,
            nudged: Vec::new(),
            references: RefCell::default(),
            is_traced: false,
            whole: None,
        }
    }

    pub fn traced(case: Case, inputs: Inputs) -> Self {
        let computation = case.op.computation.as_ref().expect("a traced node is no whole graph");
        Self { is_traced: true, ..Self::new(case, computation, inputs) }
    }

    pub fn piece_of(self, whole: Case) -> Self {
        Self { whole: Some(whole), ..self }
    }

    /// As for [`Self::is_in_contract`], but a real program adds its masks to any operand.
    pub fn is_usable_in_a_trace(tensor: &Tensor) -> bool {
        tensor.values.iter().all(|value| value.abs() <= LARGEST || is_mask(*value))
    }

    pub fn with_operands(
        case: Case,
        computation: &'static Computation,
        mut operands: Vec<(&'static str, Operand)>,
    ) -> Self {
        operands.iter_mut().for_each(|(_, operand)| operand.allow_flushing());
        let with = |changed: &str, nudged: &Tensor| {
            operands.iter().fold(Inputs::default(), |inputs, (name, operand)| {
                inputs.with(name, if *name == changed { nudged } else { &operand.tensor }.clone())
            })
        };
        let unread = operands.iter().filter(|(_, operand)| !operand.nudged.is_empty());
        let nudged =
            unread.map(|(name, operand)| operand.nudged.iter().map(|it| with(name, it)).collect()).collect();
        let inputs =
            operands.into_iter().fold(Inputs::default(), |inputs, (name, it)| inputs.with(name, it.tensor));
        Self { nudged, ..Self::new(case, computation, inputs) }
    }

    /// Whether the op has a promise to keep. A chain of products can outgrow that.
    pub fn is_in_contract(&self) -> bool {
        let is_usable = |name: &str, tensor: &Tensor| {
            name == "mask"
                || tensor.ty.is_quantized()
                || tensor.values.iter().all(|value| value.abs() <= LARGEST)
        };
        self.inputs.iter().all(|(name, tensor)| is_usable(name, tensor))
    }

    pub(super) fn has_exact_operands(&self) -> bool {
        self.nudged.is_empty()
    }

    pub fn expected(&self, precision: &'static Precision) -> Rc<Expected> {
        self.kept((precision, None), || self.reference(precision))
    }

    /// What a backend may answer that has this defect and no other.
    pub(super) fn expected_with(&self, precision: &'static Precision, imitation: Imitation) -> Rc<Expected> {
        let imitate = || self.reference(&precision.imitating(imitation)).imitating(imitation);
        self.kept((precision, Some(imitation)), imitate)
    }

    fn kept(&self, variation: Variation, compute: impl FnOnce() -> Expected) -> Rc<Expected> {
        let mut references = self.references.borrow_mut();
        if let Some((_, expected)) = references.iter().find(|(other, _)| *other == variation) {
            return expected.clone();
        }
        let expected = Rc::new(compute());
        references.push((variation, expected.clone()));
        expected
    }

    /// The op's own reference, widened by how far the operands that were not read can move it.
    /// An op that is judged by a predicate must meet it however they are nudged.
    pub fn reference(&self, precision: &Precision) -> Expected {
        let tile = self.case.tile();
        let precision = &*products::on_its_path(precision, self.whole.as_ref().unwrap_or(&self.case));
        let reference = |inputs: &Inputs| (self.computation.reference)(&tile, inputs, precision);
        let mut expected = reference(&self.inputs);
        if self.is_traced {
            return expected.for_real_operands(self.case.op.name);
        }
        if expected.values.is_empty() {
            expected.checks.extend(self.nudged.iter().flatten().flat_map(|inputs| reference(inputs).checks));
            return expected;
        }
        for nudges in &self.nudged {
            expected.checks.clear();
            let mut moves = vec![0.0_f64; expected.values.len()];
            for other in nudges.iter().map(reference) {
                for ((most, at), other) in moves.iter_mut().zip(&expected.values).zip(other.values) {
                    // A nudge may also end an exactness that the first bound rested on.
                    *most = most.max((other.value - at.value).abs() + (other.error - at.error).max(0.0));
                }
            }
            let row = expected.shape[0];
            for (values, moves) in expected.values.chunks_mut(row).zip(moves.chunks(row)) {
                // An element whose nudges all cancelled by chance takes its row's mean.
                let mean = moves.iter().sum::<f64>() / row as f64;
                values
                    .iter_mut()
                    .zip(moves)
                    .for_each(|(value, most)| *value = value.widened(MARGIN * most.max(mean)));
            }
        }
        expected
    }
}
