//! A case of one op or chain, alone in a graph: its layouts, poisoned gaps, aliasing and companion node.

mod operands;
#[cfg(test)]
mod tests;
mod tiles;

use ggml_harness_vocabulary::{Output, Program, Result, Slot, Step, Verdict};

use self::tiles::Whole;
use crate::case::Case;
use crate::formats::{self, Codebooks, Type};
use crate::judge::{Accuracy, Judge, Judgement, Node, Reading, elements};
use crate::numbers::{Precision, Tensor};
use crate::op::{Computation, Draw, Expected, Graph, Inputs};
use crate::{Execute, args, gradient};

/// The copies of a tile by which an answer's accuracy is measured.
const MOST_MEASURED_COPIES: usize = 16;

pub struct LoneNode {
    pub(crate) node: Node,
    pub program: Program,
    /// In the order of the reference's outputs.
    pub(crate) outputs: Vec<Slot>,
}

impl LoneNode {
    pub(crate) fn new(
        case: &Case,
        computation: &'static Computation,
        codebooks: &Codebooks,
    ) -> Result<Self, String> {
        let mut draw = Draw::new(case.int("seed") as u64, codebooks);
        let inputs = (computation.inputs)(&case.tile(), &mut draw);
        if case.is_gradient() {
            let inputs = gradient::with_upstream(case, inputs, &mut draw)?;
            return Self::of(Node::new(case.clone(), &gradient::COMPUTATION, inputs), draw);
        }
        Self::of(Node::new(case.clone(), computation, inputs), draw)
    }

    /// With a traced program's operands in the place of the case's own.
    pub(crate) fn with_operands(case: &Case, inputs: Inputs, codebooks: &Codebooks) -> Result<Self, String> {
        Self::of(Node::traced(case.clone(), inputs), Draw::new(0, codebooks))
    }

    fn of(node: Node, mut draw: Draw) -> Result<Self, String> {
        let (Node { case, computation, inputs, .. }, op) = (&node, node.case.op);
        let mut program = Program::default();
        program.heavy_seconds = case.seconds() as u32;
        let mut operands = Vec::new();
        for (name, tensor) in inputs.iter() {
            let slot = operands::add(&mut program, case, name, tensor, &mut draw)?;
            if let Some(buffer_type) = case.option("buffer").filter(|_| op.weights == Some(name)) {
                program.push(Step::Buffer { slot, buffer_type });
            }
            operands.push((name, slot));
        }

        let mut graph = Graph::new(&mut program, &operands, case.in_place());
        let output = (computation.call)(case, &mut graph);
        let alias = case.option("alias").map(|name| graph.input(name));
        let mut outputs: Vec<Slot> = [output].into_iter().chain(graph.into_further_outputs()).collect();
        if let Some(source) = alias {
            program.push(Step::Alias { slot: output, source });
        }
        for &slot in &outputs {
            program.push(Step::Output(slot));
        }
        let threads = case.size("threads");
        if threads > 1 {
            add_companion(&mut program);
        }
        program.push(Step::Run { threads });
        outputs.truncate(if node.is_traced { 1 } else { usize::MAX });
        Ok(Self { node, program, outputs })
    }

    /// What a backend with this precision may answer.
    pub fn reference(&self, precision: &Precision) -> Expected {
        self.node.reference(precision)
    }

    /// A case that its own data leaves inconclusive is decided by its op's retests.
    pub(crate) fn judge(&self, judge: &Judge, execute: &mut Execute) -> Result<Judgement> {
        let mut judgement = self.judge_as("", judge, execute)?;
        let retests = if judgement.verdict.is_right() && !self.node.is_traced && !self.node.case.is_gradient()
        {
            (self.node.case.op.retests)(&self.node.case)
        } else {
            Vec::new()
        };
        if judgement.verdict != Verdict::Inconclusive && retests.first() != Some(&self.node.case) {
            return Ok(judgement);
        }
        // A retest that is itself inconclusive leaves its share of the terms untested.
        let mut verdicts = Vec::from_iter(retests.contains(&self.node.case).then_some(judgement.verdict));
        for case in retests.into_iter().filter(|retest| *retest != self.node.case) {
            let Ok(retest) = Self::new(&case, self.node.computation, judge.codebooks) else { continue };
            let further = retest.judge_as(&case.difference_from(&self.node.case), judge, execute)?;
            if further.verdict.is_finding() {
                return Ok(Judgement { shown_by: Some(case), ..further });
            }
            verdicts.push(further.verdict);
        }
        if !verdicts.is_empty() && verdicts.iter().all(|verdict| *verdict == Verdict::Pass) {
            judgement.verdict = Verdict::Pass;
        }
        Ok(judgement)
    }

    /// `mode` names the program among those of the case that is being judged.
    fn judge_as(&self, mode: &str, judge: &Judge, execute: &mut Execute) -> Result<Judgement> {
        let mut answer = Judgement::of_outcome(execute(mode, &self.program)?.outcome);
        if let (Ok(first), 2) = (&answer, self.node.case.int("runs")) {
            let repeats = |second: &[Output]| {
                first.iter().zip(second).all(|(first, second)| is_same(first, second, judge.codebooks))
            };
            answer = match Judgement::of_outcome(execute(mode, &self.program)?.outcome) {
                Ok(second) if !repeats(&second) => Err(Judgement::nondeterministic().into()),
                second => second,
            };
        }
        let outputs = match answer {
            Ok(outputs) => outputs,
            Err(failure) => return Ok(judge.explain(&self.node.case, *failure)),
        };
        let wholes = self.read(&outputs, judge.precision, judge.codebooks);
        if self.node.case.is_tiled() {
            return Ok(match wholes.into_iter().collect::<Result<Vec<_>, _>>() {
                Ok(wholes) => tiles::judge(judge, &self.node, &wholes),
                Err(unreadable) => judge.explain(&self.node.case, *unreadable),
            });
        }
        let decoded = |it: Whole| Tensor::from_bytes(it.ty, it.shape, it.bytes.into_owned(), judge.codebooks);
        let readings: Vec<Reading> = wholes.into_iter().map(|whole| whole.map(decoded)).collect();
        Ok(judge.node(&self.node, &readings).0)
    }

    /// Nothing unless every output can be read.
    pub fn accuracy(&self, outputs: &[Output], codebooks: &Codebooks) -> Option<Accuracy> {
        let (strict, mut pooled) = (Precision::named("f32").expect("it is built in"), Accuracy::default());
        for (whole, expected) in
            self.read(outputs, strict, codebooks).iter().zip(self.node.expected(strict).outputs())
        {
            let mut copies = whole.as_ref().ok()?.copies(codebooks).take(MOST_MEASURED_COPIES);
            pooled.pool(Accuracy::of(&copies.next()?.1, expected));
            // Further copies have the same inputs, so their rows are no further evidence.
            copies.for_each(|(_, copy)| pooled.pool(Accuracy::of(&copy, expected).without_rows()));
        }
        Some(pooled)
    }

    fn read<'a>(
        &self,
        outputs: &'a [Output],
        precision: &'static Precision,
        codebooks: &Codebooks,
    ) -> Vec<Result<Whole<'a>, Box<Judgement>>> {
        let whole = |(slot, expected): (&Slot, &Expected)| {
            let missing = || Judgement::new(Verdict::Error, "the worker returned no output");
            let output = outputs.iter().find(|output| output.slot == *slot).ok_or_else(missing)?;
            let before = output.root.and_then(|root| self.program.data(root));
            let (ty, tile, shape) =
                (expected.ty, expected.shape, self.node.case.whole_shape(None, expected.shape));
            Ok(Whole { bytes: elements(output, (ty, shape), before, codebooks)?, ty, tile, shape })
        };
        self.outputs.iter().zip(self.node.expected(precision).outputs()).map(whole).collect()
    }
}

/// Quantised blocks are compared by value, since the codes under a scale of zero mean nothing.
fn is_same(first: &Output, second: &Output, codebooks: &Codebooks) -> bool {
    let size = first.memory.len();
    let has_blocks = |ty: &Type| ty.is_quantized() && size.is_multiple_of(ty.block_bytes());
    let quantised = Type::from_name(&first.type_name).filter(has_blocks);
    first == second
        || quantised.filter(|_| size == second.memory.len()).is_some_and(|ty| {
            let [first, second] =
                [first, second].map(|output| formats::decode(ty, &output.memory, codebooks));
            first.iter().zip(second).all(|(&a, b)| a == b || (a.is_nan() && b.is_nan()))
        })
}

/// ggml runs a graph on as many threads as its widest node asks for. Alone, an op that asks for one
/// would get one, while in a model it gets them all. An unrelated ADD asks for all.
fn add_companion(program: &mut Program) {
    let term = operands::owner(program, "companion", (Type::F32, [1; 4]), 1_f32.to_le_bytes().into(), None);
    let sum = program.call("ggml_add", args![term, term]);
    program.push(Step::Output(sum));
}
