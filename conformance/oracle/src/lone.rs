//! A case of one op or chain, alone in a graph: its layouts, poisoned gaps, aliasing and companion node.

use ggml_harness_vocabulary::{Output, Program, Result, Slot, Step, Verdict};

use crate::case::{Case, Layout};
use crate::formats::{self, Codebooks, Type};
use crate::judge::{Accuracy, Judge, Judgement, Node, Reading, read};
use crate::numbers::{Precision, Shape, Tensor};
use crate::op::{Computation, Draw, Expected, Graph};
use crate::{Execute, args};

/// NaN in every float type and -1 in every integer type, so that reading a gap spoils the result.
const POISON: u8 = 0xFF;
/// Finite, so that an op applied to a destination's gap changes it.
const CANARY: u8 = 0x7B;
/// Of one operand with its gaps.
const MOST_BYTES: usize = 1 << 30;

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
        let op = case.op;
        let inputs = (computation.inputs)(case, &mut Draw::new(case.int("seed") as u64, codebooks));
        let mut program = Program::default();
        let mut operands = Vec::new();
        for (name, tensor) in inputs.iter() {
            let is_written = op.written.contains(&name) || (case.in_place() && op.operands[0] == name);
            let fill = if is_written { CANARY } else { POISON };
            let slot = operand(&mut program, name, tensor, case.layout(name), fill)?;
            if let Some(buffer_type) = case.option("buffer").filter(|_| op.weights == Some(name)) {
                program.push(Step::Buffer { slot, buffer_type });
            }
            operands.push((name, slot));
        }

        let mut graph = Graph::new(&mut program, &operands, case.in_place());
        let output = (computation.call)(case, &mut graph);
        let alias = case.option("alias").map(|name| graph.input(name));
        let outputs: Vec<Slot> = [output].into_iter().chain(graph.into_further_outputs()).collect();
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
        Ok(Self { node: Node::new(case.clone(), computation, inputs), program, outputs })
    }

    /// What a backend with this precision may answer.
    pub fn reference(&self, precision: &Precision) -> Expected {
        self.node.reference(precision)
    }

    pub(crate) fn judge(&self, judge: &Judge, execute: &mut Execute) -> Result<Judgement> {
        let case = &self.node.case;
        let mut answer = Judgement::of_outcome(execute("", &self.program)?.outcome);
        if let (Ok(first), 2) = (&answer, case.int("runs")) {
            let repeats = |second: &[Output]| {
                first.iter().zip(second).all(|(first, second)| is_same(first, second, judge.codebooks))
            };
            answer = match Judgement::of_outcome(execute("", &self.program)?.outcome) {
                Ok(second) if !repeats(&second) => Err(Judgement::nondeterministic().into()),
                second => second,
            };
        }
        Ok(match answer {
            Ok(outputs) => judge.node(&self.node, &self.read(&outputs, judge.precision, judge.codebooks)).0,
            Err(failure) => judge.explain(case, *failure),
        })
    }

    /// Nothing unless every output can be read.
    pub fn accuracy(&self, outputs: &[Output], codebooks: &Codebooks) -> Option<Accuracy> {
        let (strict, mut pooled) = (Precision::named("f32").expect("it is built in"), Accuracy::default());
        for (reading, expected) in
            self.read(outputs, strict, codebooks).iter().zip(self.node.expected(strict).outputs())
        {
            pooled.pool(Accuracy::of(reading.as_ref().ok()?, expected));
        }
        Some(pooled)
    }

    fn read(&self, outputs: &[Output], precision: &'static Precision, codebooks: &Codebooks) -> Vec<Reading> {
        let reading = |(slot, expected): (&Slot, &Expected)| {
            let missing = || Judgement::new(Verdict::Error, "the worker returned no output");
            let output = outputs.iter().find(|output| output.slot == *slot).ok_or_else(missing)?;
            let before = output.root.and_then(|root| self.program.data(root));
            read(output, (expected.ty, expected.shape), before, codebooks)
        };
        self.outputs.iter().zip(self.node.expected(precision).outputs()).map(reading).collect()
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
    let term = dense(program, "companion", &Tensor::from_values(Type::F32, [1; 4], &[1.0]));
    let sum = program.call("ggml_add", args![term, term]);
    program.push(Step::Output(sum));
}

fn owner(
    program: &mut Program,
    name: &'static str,
    ty: Type,
    [n0, n1, n2, n3]: Shape,
    bytes: Vec<u8>,
) -> Slot {
    let slot = program.call("ggml_new_tensor_4d", args![ty, n0, n1, n2, n3]);
    program.push(Step::Data { slot, name, bytes });
    slot
}

fn dense(program: &mut Program, name: &'static str, tensor: &Tensor) -> Slot {
    owner(program, name, tensor.ty, tensor.shape, tensor.bytes.clone())
}

fn operand(
    program: &mut Program,
    name: &'static str,
    tensor: &Tensor,
    layout: Layout,
    fill: u8,
) -> Result<Slot, String> {
    if layout == Layout::DENSE {
        return Ok(dense(program, name, tensor));
    }
    let ty = tensor.ty;
    let (placement, size) = layout
        .place(ty, tensor.shape)
        .ok_or_else(|| format!("`{name}` is {ty}, and a block cannot be transposed"))?;
    if size > MOST_BYTES {
        return Err(format!("`{name}` takes {size} bytes with its gaps, and the limit is {MOST_BYTES}"));
    }
    let mut memory = vec![fill; size];
    placement.scatter(&tensor.bytes, &mut memory);
    let parent = owner(program, name, ty, [size / ty.block_bytes() * ty.block_len(), 1, 1, 1], memory);

    let order = layout.order.map(usize::from);
    let [n0, n1, n2, n3] = order.map(|dimension| tensor.shape[dimension]);
    let [_, nb1, nb2, nb3] = order.map(|dimension| placement.strides[dimension]);
    let view = program.call("ggml_view_4d", args![parent, n0, n1, n2, n3, nb1, nb2, nb3, placement.offset]);
    Ok(match order {
        [0, 1, 2, 3] => view,
        [d0, d1, d2, d3] => program.call("ggml_permute", args![view, d0, d1, d2, d3]),
    })
}
