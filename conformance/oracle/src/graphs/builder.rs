//! Builds a pass from the op definitions, and keeps the weights and the state that passes share.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::Side;
use sha2::{Digest, Sha256};

use super::schedule::Batch;
use super::script::{GraphNode, Id, Kind, Pass, Resident, Rows, Value};
use crate::case::{Case, Layout};
use crate::formats::{Codebooks, Style, Type};
use crate::numbers::{Shape, Tensor};
use crate::op::{Draw, Forms};
use crate::ops;

/// The family of a product that promises random signs and no more. `uniform` also promises evenly
/// spread activations, and a gate's are mostly near zero.
const RANDOM_SIGNS: &str = "ranged";

pub(super) struct Builder<'a> {
    pub case: &'a Case,
    /// Where new weights and state live.
    pub side: Side,
    codebooks: &'a Codebooks,
    pub residents: Vec<Resident>,
    values: Vec<Value>,
    inputs: BTreeMap<Id, Tensor>,
    nodes: usize,
}

/// Builds the graph of the batch at this index.
pub(super) type Build = fn(&mut Builder, &[Batch], usize) -> Option<Rows>;

/// An op with each parameter at its simplest. A node's operands give it its types and sizes.
pub(super) fn op(name: &str) -> Case {
    Case::simplest(ops::named(name).unwrap_or_else(|cause| panic!("{cause}")))
}

fn dense_strides(ty: Type, shape: Shape) -> [usize; 4] {
    Layout::DENSE.place(ty, shape).expect("every type can be dense").0.strides
}

impl<'a> Builder<'a> {
    pub fn new(case: &'a Case, codebooks: &'a Codebooks) -> Self {
        let (residents, values, inputs) = Default::default();
        Self { case, side: Side::Host, codebooks, residents, values, inputs, nodes: 0 }
    }

    pub fn pass(&mut self, batches: &[Batch], index: usize, build: Build) -> Pass {
        self.nodes = 0;
        let rows = build(self, batches, index);
        let (values, inputs) = (std::mem::take(&mut self.values), std::mem::take(&mut self.inputs));
        Pass { batch: batches[index].clone(), values, inputs, rows }
    }

    /// Data depends on its name alone, so that leaving a node out changes no other.
    pub fn draw(&self, name: &str) -> Draw<'a> {
        let hash = Sha256::digest(format!("{} {name}", self.case.int("seed")));
        Draw::new(u64::from_le_bytes(*hash.first_chunk().expect("SHA-256 has 32 bytes")), self.codebooks)
    }

    pub fn value(&self, id: Id) -> &Value {
        &self.values[id.0]
    }

    pub fn shape(&self, id: Id) -> Shape {
        self.value(id).shape
    }

    fn push(&mut self, value: Value) -> Id {
        self.values.push(value);
        Id(self.values.len() - 1)
    }

    fn owner(&mut self, ty: Type, shape: Shape, kind: Kind) -> Id {
        let root = Id(self.values.len());
        self.push(Value { ty, shape, root, strides: dense_strides(ty, shape), offset: 0, kind })
    }

    fn resident(&mut self, name: &str, is_weight: bool, make: impl FnOnce(&mut Draw) -> Tensor) -> Id {
        let index = self.residents.iter().position(|resident| resident.name == name).unwrap_or_else(|| {
            let tensor = make(&mut self.draw(name));
            self.residents.push(Resident { name: name.to_owned(), tensor, side: self.side, is_weight });
            self.residents.len() - 1
        });
        let tensor = &self.residents[index].tensor;
        self.owner(tensor.ty, tensor.shape, Kind::Resident(index))
    }

    /// An f32 weight.
    pub fn vector(&mut self, name: &str, shape: Shape, low: f64, high: f64) -> Id {
        self.resident(name, true, |draw| draw.uniform(Type::F32, shape, low, high))
    }

    /// A weight of the case's type, with values of order 1. Rows that are not whole blocks get Q8_0.
    pub fn matrix(&mut self, name: &str, shape: Shape) -> Id {
        let ty = Some(self.case.ty("type")).filter(|ty| shape[0].is_multiple_of(ty.block_len()));
        self.resident(name, true, |draw| match ty.unwrap_or(Type::Q8_0) {
            ty if ty.is_quantized() => draw.blocks(ty, shape, Style::Realistic),
            ty => draw.uniform(ty, shape, -1.0, 1.0),
        })
    }

    /// Zeros at first. A pass writes it at most once.
    pub fn state(&mut self, name: &str, ty: Type, shape: Shape) -> Id {
        self.resident(name, false, |draw| super::contents::zeros(ty, shape, draw.codebooks))
    }

    pub fn input(&mut self, name: &'static str, tensor: Tensor) -> Id {
        let id = self.owner(tensor.ty, tensor.shape, Kind::Input(name));
        self.inputs.insert(id, tensor);
        id
    }

    pub fn indices(&mut self, name: &'static str, ty: Type, indices: impl IntoIterator<Item = usize>) -> Id {
        let values: Vec<f64> = indices.into_iter().map(|index| index as f64).collect();
        self.input(name, Tensor::from_values(ty, [values.len(), 1, 1, 1], &values))
    }

    fn derived(
        &mut self,
        of: Id,
        function: &'static str,
        numbers: Vec<usize>,
        change: impl FnOnce(&mut Value),
    ) -> Id {
        let mut value = Value { kind: Kind::View { of, function, numbers }, ..*self.value(of) };
        change(&mut value);
        self.push(value)
    }

    /// `strides`, of the last three dimensions, and `offset` count elements.
    pub fn view(&mut self, of: Id, shape: Shape, strides: [usize; 3], offset: usize) -> Id {
        let ty = self.value(of).ty;
        let ([nb1, nb2, nb3], offset) = (strides.map(|stride| ty.row_bytes(stride)), ty.row_bytes(offset));
        self.derived(of, "ggml_view_4d", [shape, [nb1, nb2, nb3, offset]].concat(), |value| {
            (value.shape, value.strides) = (shape, [ty.block_bytes(), nb1, nb2, nb3]);
            value.offset += offset;
        })
    }

    pub fn reshape(&mut self, of: Id, shape: Shape) -> Id {
        self.derived(of, "ggml_reshape_4d", shape.into(), |value| {
            (value.shape, value.strides) = (shape, dense_strides(value.ty, shape));
        })
    }

    /// Dimension `d` moves to `axes[d]`.
    pub fn permute(&mut self, of: Id, axes: [usize; 4]) -> Id {
        self.derived(of, "ggml_permute", axes.into(), |value| {
            let (shape, strides) = (value.shape, value.strides);
            for (from, to) in axes.into_iter().enumerate() {
                (value.shape[to], value.strides[to]) = (shape[from], strides[from]);
            }
        })
    }

    fn new_node(&mut self, mut case: Case, operands: &[(&'static str, Id)]) -> Kind {
        let forms = operands.iter().map(|&(name, id)| (name, self.value(id).ty, self.shape(id)));
        let fit = case.op.computation.as_ref().expect("a graph has no graph as a node").fit;
        fit(&mut case, &Forms(forms.collect()));
        case.set("threads", self.case.size("threads"));
        self.nodes += 1;
        Kind::Node(GraphNode {
            number: self.nodes - 1,
            case,
            operands: operands.to_vec(),
            pinned: None,
            is_output: false,
        })
    }

    pub fn typed_node(&mut self, op: Case, operands: &[(&'static str, Id)], ty: Type, shape: Shape) -> Id {
        let kind = self.new_node(op, operands);
        self.owner(ty, shape, kind)
    }

    pub fn node(&mut self, op: Case, operands: &[(&'static str, Id)], shape: Shape) -> Id {
        self.typed_node(op, operands, Type::F32, shape)
    }

    /// A node whose result is `dst`, which is dense and all of its memory.
    fn writing(&mut self, op: Case, dst: Id, others: &[(&'static str, Id)]) -> Id {
        let kind = self.new_node(op, &[others, &[("dst", dst)]].concat());
        self.push(Value { kind, ..*self.value(dst) })
    }

    pub fn node_mut(&mut self, id: Id) -> &mut GraphNode {
        let Kind::Node(node) = &mut self.values[id.0].kind else { panic!("{id:?} is no node") };
        node
    }

    pub fn unary(&mut self, name: &str, a: Id) -> Id {
        self.unary_with(op(name), a)
    }

    pub fn unary_with(&mut self, op: Case, a: Id) -> Id {
        self.node(op, &[("a", a)], self.shape(a))
    }

    pub fn binary(&mut self, name: &str, a: Id, b: Id) -> Id {
        self.node(op(name), &[("a", a), ("b", b)], self.shape(a))
    }

    /// A product with `a`. Only weights promise random signs, and not those with an offset, whose
    /// blocks may be of one sign. Any other product is held to the worst case.
    pub fn product(&self, name: &str, a: Id) -> Case {
        let Value { ty, kind, .. } = self.value(a);
        let is_weight = matches!(kind, Kind::Resident(index) if self.residents[*index].is_weight);
        op(name).and("data", if is_weight && !ty.has_offset() { RANDOM_SIGNS } else { "one_signed" })
    }

    pub fn mul_mat(&mut self, a: Id, b: Id) -> Id {
        let [_, n1, n2, n3] = self.shape(b);
        self.node(self.product("MUL_MAT", a), &[("a", a), ("b", b)], [self.shape(a)[1], n1, n2, n3])
    }

    /// `x` times a new matrix with so many rows.
    pub fn project(&mut self, name: &str, x: Id, rows: usize) -> Id {
        let matrix = self.matrix(name, [self.shape(x)[0], rows, 1, 1]);
        self.mul_mat(matrix, x)
    }

    pub fn get_rows(&mut self, a: Id, ids: Id) -> Id {
        let [rows, n2, n3, _] = self.shape(ids);
        self.node(op("GET_ROWS"), &[("a", a), ("ids", ids)], [self.shape(a)[0], rows, n2, n3])
    }

    pub fn set_rows(&mut self, dst: Id, src: Id, ids: Id) -> Id {
        self.writing(op("SET_ROWS"), dst, &[("src", src), ("ids", ids)])
    }

    pub fn cast(&mut self, a: Id, ty: Type) -> Id {
        let dst = self.owner(ty, self.shape(a), Kind::Scratch);
        self.writing(op("CPY"), dst, &[("a", a)])
    }
}
