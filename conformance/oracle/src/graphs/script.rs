//! A graph case as plain data: the tensors that last, and the graph of each pass.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::{Program, Route, Side};

use super::builder::Builder;
use super::lowering::{self, Mode};
use super::schedule::{self, Batch};
use super::{models, random};
use crate::case::Case;
use crate::formats::{Codebooks, Type};
use crate::numbers::{Shape, Tensor};
use crate::op::Computation;

pub struct Script {
    pub(crate) case: Case,
    pub(super) residents: Vec<Resident>,
    pub(super) passes: Vec<Pass>,
    pub(super) route: Route,
    pub(super) threads: usize,
    /// Each pass is first started with an abort callback that asks for a stop at this call.
    pub(super) interrupt: Option<usize>,
}

/// A weight, or state that passes write.
pub(super) struct Resident {
    pub name: String,
    pub tensor: Tensor,
    pub side: Side,
    pub is_weight: bool,
}

/// A position among a pass's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id(pub usize);

pub(super) struct Pass {
    pub batch: Batch,
    /// In the order in which they are computed.
    pub values: Vec<Value>,
    pub inputs: BTreeMap<Id, Tensor>,
    pub rows: Option<Rows>,
}

/// A block's result, which has one row for each token of the batch.
pub(super) struct Rows {
    pub result: Id,
    /// A token's row depends on no later token.
    pub is_causal: bool,
    /// Each token's chosen experts. Rounding may change a close choice, and with it the whole row.
    pub choices: Vec<Id>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Value {
    pub ty: Type,
    pub shape: Shape,
    /// The owner of its memory, and where it lies there, in bytes.
    pub root: Id,
    pub strides: [usize; 4],
    pub offset: usize,
    pub kind: Kind,
}

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    Resident(usize),
    Input(&'static str),
    /// Memory for a copy to fill.
    Scratch,
    View {
        of: Id,
        function: &'static str,
        numbers: Vec<usize>,
    },
    Node(GraphNode),
}

#[derive(Clone, PartialEq)]
pub(super) struct GraphNode {
    /// Its name in reports.
    pub number: usize,
    /// The op's parameters, with the operands' types and shapes.
    pub case: Case,
    pub operands: Vec<(&'static str, Id)>,
    pub pinned: Option<Side>,
    pub is_output: bool,
}

impl GraphNode {
    pub fn computation(&self) -> &'static Computation {
        self.case.op.computation.as_ref().expect("a graph has no graph as a node")
    }
}

/// A node's op and that of the first node to read it, which is what a backend fuses by.
pub(super) type Joint = (&'static str, &'static str);

impl Script {
    pub fn new(case: &Case, codebooks: &Codebooks) -> Self {
        let mut builder = Builder::new(case, codebooks);
        let batches = schedule::batches(case);
        let build = if case.word("model") == "random" { random::build } else { models::build };
        let passes = (0..batches.len()).map(|index| builder.pass(&batches, index, build)).collect();
        Self {
            case: case.clone(),
            residents: builder.residents,
            passes,
            route: match case.word("route") {
                "allocator" => Route::Alone(Side::Device),
                _ => Route::Scheduler { pipelined: case.flag("pipelined") },
            },
            threads: case.size("threads"),
            interrupt: Some(case.size("interrupt")).filter(|&call| call > 0),
        }
    }

    /// Every pass, as a real program runs it. At its end the last pass's graph is still allocated.
    pub fn program(&self) -> Program {
        lowering::lower(self, &Mode::real(self)).program
    }
}

impl std::ops::Index<Id> for Pass {
    type Output = Value;

    fn index(&self, id: Id) -> &Value {
        &self.values[id.0]
    }
}

impl Pass {
    pub fn nodes(&self) -> impl Iterator<Item = (Id, &GraphNode)> {
        (0..self.values.len()).filter_map(|index| Some((Id(index), self.node(Id(index))?)))
    }

    pub fn node(&self, id: Id) -> Option<&GraphNode> {
        if let Kind::Node(node) = &self[id].kind { Some(node) } else { None }
    }

    /// Whether a node can be read after the pass, which disturbs nothing.
    pub fn is_result(&self, id: Id) -> bool {
        self.node(id).is_some_and(|node| node.is_output)
            || matches!(self[self[id].root].kind, Kind::Resident(_))
    }

    /// The node that last wrote the memory under `id`, before `reader`.
    pub fn writer(&self, id: Id, reader: Id) -> Option<Id> {
        (self[id].root.0..reader.0)
            .rev()
            .map(Id)
            .find(|&other| self[other].root == self[id].root && self.node(other).is_some())
    }

    pub fn joints(&self) -> BTreeMap<Id, Joint> {
        let mut joints = BTreeMap::new();
        for (id, node) in self.nodes() {
            joints.insert(id, (node.case.op.name, ""));
            for writer in node.operands.iter().filter_map(|&(_, operand)| self.writer(operand, id)) {
                if let Some((_, reader @ "")) = joints.get_mut(&writer) {
                    *reader = node.case.op.name;
                }
            }
        }
        joints
    }
}
